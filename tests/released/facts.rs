//! What a build was seen to offer, as a set that later builds may only add to.
//!
//! A file has a line `SUBJECT | PLACE | ITEM ITEM...` for each place. In a JSON document the place
//! is the path of an object, and an item is `name:type`, or the name alone if it was null.

use crate::{read, releases};
use serde_json::Value;
use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

/// A recording keeps what held in every one of these runs.
const RECORDED_RUNS: usize = 3;

/// Whether these have a value depends on the machine's load. Their names must be there, and what
/// they hold is checked when they do. The recorded history checks them with fixed values.
const LOAD_DEPENDENT: &str = "warnings findings not_checked outliers notes commands latency idle \
    loaded pacing jitter_seconds batch_jitter_seconds delay_rise_seconds queue_delay_seconds \
    dropped_by_receiver lost_in_path waiting_percent busiest_thread_percent best cheapest \
    available_bits_per_second background_loss_percent seconds_left";

#[derive(Default)]
pub struct Facts(BTreeSet<[String; 3]>);

impl Facts {
    pub fn add(&mut self, subject: &str, place: &str, item: impl ToString) {
        self.0.insert([subject.into(), place.into(), item.to_string().replace(' ', "_")]);
    }

    pub fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// The names and types in a document.
    pub fn add_json(&mut self, subject: &str, document: &Value) {
        self.add_value(subject, "", "$", document);
    }

    fn add_value(&mut self, subject: &str, place: &str, name: &str, value: &Value) {
        let types: &[&str] = match value {
            Value::Null => &[],
            Value::Bool(_) => &["boolean"],
            // iperf3's format writes 2.0 as 2.
            Value::Number(n) if n.is_f64() || subject.starts_with("iperf3") => &["number"],
            Value::Number(_) => &["number", "integer"],
            Value::String(_) => &["string"],
            Value::Array(_) => &["array"],
            Value::Object(_) => &["object"],
        };
        self.add(subject, place, name);
        types.iter().for_each(|kind| self.add(subject, place, format!("{name}:{kind}")));
        if let Value::Array(items) = value {
            let name = format!("{name}[]");
            items.iter().for_each(|item| self.add_value(subject, place, &name, item));
        } else if let Value::Object(fields) = value {
            let inner = if place.is_empty() { name.into() } else { format!("{place}.{name}") };
            fields.iter().for_each(|(name, field)| self.add_value(subject, &inner, name, field));
        }
    }

    fn has(&self, subject: &str, place: &str, item: &str) -> bool {
        self.0.contains(&[subject, place, item].map(String::from))
    }

    /// Whether the fact lies within a load-dependent value that is null or empty this time.
    fn excuses(&self, [subject, place, item]: &[String; 3]) -> bool {
        let name = item.split(':').next().unwrap();
        let steps: Vec<_> = place.split('.').chain([name]).collect();
        steps.iter().enumerate().any(|(depth, step)| {
            let (parent, bare) = (steps[..depth].join("."), step.trim_end_matches("[]"));
            let has = |item: &str| self.has(subject, &parent, item);
            let is_set = ["boolean", "number", "string", "array", "object"]
                .iter()
                .any(|kind| has(&format!("{step}:{kind}")));
            LOAD_DEPENDENT.split(' ').any(|listed| listed == bare) && has(bare) && !is_set
        })
    }

    pub fn write(&self, folder: &Path, file: &str) {
        let mut lines = BTreeMap::<_, String>::new();
        for [subject, place, item] in &self.0 {
            let stronger = match item.strip_suffix(":number") {
                Some(name) => vec![format!("{name}:integer")],
                None => ["boolean", "number", "string", "array", "object"]
                    .map(|kind| format!("{item}:{kind}"))
                    .into(),
            };
            if !stronger.iter().any(|other| self.has(subject, place, other)) {
                *lines.entry((subject, place)).or_default() += &format!(" {item}");
            }
        }
        let line = |((subject, place), items)| format!("{subject} | {place} |{items}\n");
        fs::write(folder.join(file), lines.into_iter().map(line).collect::<String>()).unwrap();
    }

    /// Fails with every recorded fact that no longer holds.
    pub fn assert_covers(&self, file: &str) {
        assert_all_hold(file, |fact| self.0.contains(fact) || self.excuses(fact));
    }
}

pub fn assert_all_hold(file: &str, holds: impl Fn(&[String; 3]) -> bool) {
    for release in releases() {
        let (text, mut lost) = (read(&release, file), String::new());
        assert!(!text.is_empty(), "{file} is empty");
        for line in text.lines() {
            let parts: Vec<_> = line.splitn(3, " | ").collect();
            let fails = |item: &&str| !holds(&[parts[0], parts[1], item].map(String::from));
            let items: Vec<_> = parts[2].split(' ').filter(fails).collect();
            if !items.is_empty() {
                lost += &format!("{} | {} | {}\n", parts[0], parts[1], items.join(" "));
            }
        }
        assert!(lost.is_empty(), "this build lacks, of {}:\n{lost}", release.join(file).display());
    }
}

pub fn record(folder: &Path, file: &str, observe: impl Fn() -> Facts) {
    let runs = (0..RECORDED_RUNS).map(|_| observe().0);
    Facts(runs.reduce(|all, run| &all & &run).unwrap()).write(folder, file);
}

#[test]
fn a_lost_name_a_changed_type_and_a_new_null_are_noticed() {
    let of = |document| {
        let mut facts = Facts::default();
        facts.add_json("test", &document);
        facts
    };
    use serde_json::json;
    let released = of(json!({"up": {"bytes": 1}, "latency": {"samples": 2}}));
    for (current, compatible) in [
        (json!({"up": {"bytes": 7, "new": 1}, "latency": {"samples": 3}}), true),
        (json!({"up": {"bytes": 1}, "latency": null}), true),
        (json!({"up": {"bytes": 1}}), false),
        (json!({"up": {"bytes": 1}, "latency": {"count": 2}}), false),
        (json!({"up": {"bytes": 1}, "latency": 2}), false),
        (json!({"up": {"bytes": 1.5}, "latency": null}), false),
        (json!({"up": null, "latency": null}), false),
    ] {
        let facts = of(current.clone());
        let holds = released.0.iter().all(|fact| facts.0.contains(fact) || facts.excuses(fact));
        assert_eq!(holds, compatible, "{current}");
    }
}
