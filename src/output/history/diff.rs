//! `goodput history diff`: what changed from one run to another.

use super::format::{local_time, sanitized};
use crate::output::Table;
use history::NetworkPath;
use model::{
    Direction, Role, Run,
    units::{format_asked_size, format_count, format_percent, format_rate, format_time},
};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Section {
    Settings,
    Route,
    Result,
}

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "RunDiff")]
pub struct Diff {
    first: String,
    second: String,
    /// Whatever the direction.
    same_path: bool,
    changes: Vec<Change>,
}

#[derive(Debug, Serialize, JsonSchema)]
struct Change {
    section: Section,
    name: String,
    first: Value,
    second: Value,
    /// Results only: from the first to the second.
    percent: Option<f64>,
}

type Facts = Vec<(String, Value)>;

fn settings(run: &Run) -> Facts {
    let mut facts = vec![("target".into(), json!(run.target)), ("label".into(), json!(run.label))];
    facts.extend(run.tags.iter().map(|(name, value)| (format!("tags.{name}"), json!(value))));
    if let Value::Object(plan) = json!(run.plan) {
        facts.extend(plan);
    }
    facts
}

fn route(run: &Run) -> Facts {
    let mut facts = vec![("source".into(), json!(run.source))];
    for role in [Role::Client, Role::Server] {
        let Some(end) = run.end(role) else { continue };
        let link = end.link.as_ref();
        let own = [
            ("program", json!(end.program)),
            ("address", json!(end.address.map(|address| address.ip()))),
            ("interface", json!(link.map(|link| &link.interface))),
            ("network", json!(link.map(|link| &link.network))),
            ("gateway", json!(link.map(|link| &link.gateway))),
        ];
        facts.extend(own.map(|(name, value)| (format!("{}.{name}", role.name()), value)));
    }
    if let Some(route) = &run.route {
        facts.push(("hops".into(), json!(route.hops.len())));
        facts.extend(route.hops.iter().map(|hop| (format!("hop.{}", hop.ttl), json!(hop.address))));
        facts.push(("path_mtu".into(), json!(route.path_mtu)));
    }
    facts
}

fn result(run: &Run) -> Facts {
    let mut facts = Facts::new();
    for (direction, flow) in run.flows() {
        let (total, tcp, udp) = (&flow.total, flow.total.tcp.as_ref(), flow.total.udp.as_ref());
        let own = [
            ("bits_per_second", json!(total.bits_per_second)),
            ("basis", json!(total.basis)),
            ("received_bytes", json!(total.received_bytes)),
            ("seconds", json!(total.seconds)),
            ("startup_seconds", json!(flow.startup.map(|startup| startup.total_seconds()))),
            ("retransmits", json!(tcp.map(|tcp| tcp.retransmits))),
            (
                "round_trip_seconds",
                json!(flow.latency.and_then(|it| Some(it.loaded?.median_seconds))),
            ),
            ("rtt_seconds", json!(tcp.map(|tcp| tcp.rtt_seconds))),
            ("congestion", json!(tcp.map(|tcp| &tcp.congestion))),
            ("highest_jitter_seconds", json!(flow.max_jitter_seconds())),
            ("loss_percent", json!(udp.map(|udp| udp.loss_percent()))),
            ("jitter_seconds", json!(udp.map(|udp| udp.jitter_seconds))),
        ];
        facts.extend(own.map(|(name, value)| (format!("{}.{name}", direction.name()), value)));
    }
    if let Some(all) = &run.transactions {
        let own = [
            ("per_second", json!(all.per_second)),
            ("lost", json!(all.lost)),
            ("median_seconds", json!(all.median_seconds)),
            ("p99_seconds", json!(all.p99_seconds)),
        ];
        facts.extend(own.map(|(name, value)| (format!("transactions.{name}"), value)));
    }
    let codes: Vec<_> = run.warnings.iter().map(|warning| &warning.code).collect();
    let outcome = [
        ("error", json!(run.error)),
        ("cut_short", json!(run.cut_short)),
        ("warnings", json!(codes)),
    ];
    facts.extend(outcome.map(|(name, value)| (name.into(), value)));
    facts
}

fn changes(section: Section, first: Facts, mut second: Facts) -> impl Iterator<Item = Change> {
    let mut pairs = Vec::new();
    for (name, value) in first {
        let place = second.iter().position(|(other, _)| *other == name);
        pairs.push((name, value, place.map_or(Value::Null, |place| second.remove(place).1)));
    }
    pairs.extend(second.into_iter().map(|(name, value)| (name, Value::Null, value)));
    pairs.into_iter().filter(|(_, one, other)| one != other).map(move |(name, first, second)| {
        let base = first.as_f64().filter(|base| *base > 0.0 && section == Section::Result);
        let percent = base.zip(second.as_f64()).map(|(base, new)| 100.0 * (new / base - 1.0));
        Change { section, name, first, second, percent }
    })
}

impl Diff {
    pub fn of(first: &Run, second: &Run) -> Self {
        let section =
            |section, facts: fn(&Run) -> Facts| changes(section, facts(first), facts(second));
        let path = |run| NetworkPath::of(run, Direction::Up);
        Self {
            first: first.id.clone(),
            second: second.id.clone(),
            same_path: path(first) == path(second),
            changes: section(Section::Settings, settings)
                .chain(section(Section::Route, route))
                .chain(section(Section::Result, result))
                .collect(),
        }
    }

    pub fn text(&self, first: &Run, second: &Run) -> String {
        let named = |run: &Run| format!("{} ({})", run.id, local_time(run.time));
        let path = if self.same_path { "the same path" } else { "different paths" };
        let mut text = format!("From {} to {}, on {path}\n", named(first), named(second));
        let untraced = first.route.is_none() || second.route.is_none();
        for (section, title) in [
            (Section::Settings, "Settings"),
            (Section::Route, "Route"),
            (Section::Result, "Result"),
        ] {
            let rows = || self.changes.iter().filter(|change| change.section == section);
            let mut table = Table::new("");
            table.text_column(title, rows().map(|change| Some(plain_name(&change.name))));
            table.text_column(&self.first, rows().map(|c| Some(value_text(&c.name, &c.first))));
            table.text_column(&self.second, rows().map(|c| Some(value_text(&c.name, &c.second))));
            table.number_column("Change", rows().map(|change| change.percent.map(signed_percent)));
            text += &match table.rows() {
                0 if section == Section::Route && untraced => {
                    format!("\n{title}: the same ends; test with --trace to compare the hops\n")
                }
                0 => format!("\n{title}: the same\n"),
                _ => table.text(),
            };
        }
        text
    }
}

pub fn signed_percent(percent: f64) -> String {
    match percent.abs() {
        size if size < 0.01 => format_percent(size),
        size => format!("{}{}", if percent < 0.0 { '-' } else { '+' }, format_percent(size)),
    }
}

/// A JSON name without its unit, which the values show.
fn plain_name(name: &str) -> String {
    if let Some(tag) = name.strip_prefix("tags.") {
        return format!("tag {}", sanitized(tag));
    }
    let name = name.replace(".bits_per_second", ".rate").replace(".seconds", ".time");
    let name = name.replace(".rtt_seconds", ".round_trip_as_TCP_estimates_it");
    let units = ["_bits_per_second", "_seconds", "_bytes", "_percent"];
    let bare = units.iter().find_map(|unit| name.strip_suffix(unit));
    bare.unwrap_or(&name).replace(['.', '_'], " ")
}

fn value_text(name: &str, value: &Value) -> String {
    match (value, value.as_f64()) {
        (_, Some(number)) if name.ends_with("bits_per_second") => format_rate(number),
        (_, Some(number)) if name.ends_with("seconds") => format_time(number),
        (_, Some(number)) if name.ends_with("bytes") => format_asked_size(number as u64),
        (_, Some(number)) if name.ends_with("percent") => format_percent(number),
        (_, Some(number)) => format_count(number as u64),
        (Value::String(text), _) => sanitized(text),
        (Value::Bool(on), _) => if *on { "yes" } else { "no" }.into(),
        (Value::Array(items), _) if !items.is_empty() => {
            items.iter().map(|item| value_text("", item)).collect::<Vec<_>>().join(", ")
        }
        _ => "-".into(),
    }
}
