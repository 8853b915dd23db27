//! What changed from one mesh to another.

use super::words::{accusation, facts, names};
use crate::output::{
    Table,
    history::{diff::signed_percent, format::local_time},
};
use model::{
    Metric,
    mesh::{Mesh, Suspect},
    text::{counted, printable},
};
use schemars::JsonSchema;
use serde::Serialize;
use std::collections::HashMap;

/// Single short tests differ by less for no reason.
const NOTABLE_PERCENT: f64 = 15.0;
const MAX_ROWS: usize = 20;

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "MeshDiff")]
pub struct Comparison<'a> {
    first: &'a str,
    second: &'a str,
    /// The pattern and the plan.
    same_settings: bool,
    metric: Metric,
    added_hosts: Vec<&'a str>,
    removed_hosts: Vec<&'a str>,
    new_suspects: Vec<&'a Suspect>,
    /// Only those whose hosts the second mesh measured.
    cleared_suspects: Vec<&'a Suspect>,
    /// How many pairs both have run.
    compared: usize,
    /// Those that changed notably or failed in one mesh, the greatest change first.
    changes: Vec<Change<'a>>,
    #[serde(skip)]
    meshes: [&'a Mesh; 2],
}

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "PairChange")]
struct Change<'a> {
    from: &'a str,
    to: &'a str,
    first: Option<f64>,
    second: Option<f64>,
    percent: Option<f64>,
}

fn only_in<'a>(one: &'a Mesh, other: &Mesh) -> (Vec<&'a str>, Vec<&'a Suspect>) {
    let hosts = one.hosts.iter().filter(|host| !other.hosts.contains(host)).map(String::as_str);
    let is_new = |suspect: &&Suspect| {
        other.suspects.iter().all(|same| accusation(same) != accusation(suspect))
    };
    (hosts.collect(), one.suspects.iter().filter(is_new).collect())
}

impl<'a> Comparison<'a> {
    pub fn of(first: &'a Mesh, second: &'a Mesh) -> Self {
        let metric = second.judged_metric();
        let earlier: HashMap<_, _> = first
            .pairs
            .iter()
            .filter(|pair| !pair.is_due())
            .map(|pair| ((&pair.from, &pair.to), pair))
            .collect();
        let both = second.pairs.iter().filter(|pair| !pair.is_due()).filter_map(|pair| {
            let (first, second) = (earlier.get(&(&pair.from, &pair.to))?, pair.figures.of(metric));
            let first = Some(first.figures.of(metric))
                .filter(|figure| figure.is_some() || first.error.is_some())?;
            let percent = first
                .filter(|first| *first > 0.0)
                .zip(second)
                .map(|(first, second)| 100.0 * (second / first - 1.0));
            Some(Change { from: &pair.from, to: &pair.to, first, second, percent })
        });
        let mut changes = Vec::from_iter(both);
        let compared = changes.len();
        changes.retain(|one| {
            one.percent.map_or(one.first != one.second, |percent| percent.abs() >= NOTABLE_PERCENT)
        });
        let size = |one: &Change| {
            one.percent.map_or(f64::INFINITY, |percent| (1.0 + percent / 100.0).ln().abs())
        };
        changes.sort_by(|a, b| size(b).total_cmp(&size(a)));
        let ((added_hosts, new_suspects), (removed_hosts, mut cleared_suspects)) =
            (only_in(second, first), only_in(first, second));
        let took_part = |host: &String| {
            second.hosts.contains(host)
                && second.failures.iter().all(|failure| failure.host != *host)
        };
        let is_judged = !second.cut_short && second.pattern == first.pattern;
        cleared_suspects.retain(|one| {
            is_judged
                && one
                    .host
                    .iter()
                    .chain(&one.peer)
                    .chain(one.groups.iter().flatten())
                    .all(took_part)
        });
        let same_settings = (first.pattern, &first.hub) == (second.pattern, &second.hub)
            && super::words::flags(first) == super::words::flags(second);
        Self {
            first: &first.id,
            second: &second.id,
            same_settings,
            metric,
            added_hosts,
            removed_hosts,
            new_suspects,
            cleared_suspects,
            compared,
            changes,
            meshes: [first, second],
        }
    }

    pub fn title(&self) -> String {
        let [first, second] =
            self.meshes.map(|mesh| format!("{} ({})", mesh.id, local_time(mesh.time)));
        format!("From mesh {first} to mesh {second}")
    }

    pub fn sentences(&self) -> Vec<String> {
        let ([first, second], mut lines) = (self.meshes, Vec::new());
        if !self.same_settings {
            lines.push(format!(
                "They were not run alike. First: {}, {}. Then: {}, {}.",
                super::title(first),
                facts(first),
                super::title(second),
                facts(second)
            ));
        }
        for (what, hosts) in
            [("New hosts", &self.added_hosts), ("Hosts that are gone", &self.removed_hosts)]
        {
            lines.extend((!hosts.is_empty()).then(|| format!("{what}: {}.", names(hosts))));
        }
        let is_alike = first.judged_metric() == self.metric;
        for (what, figures, metric) in [
            ("A healthy pair", first.typical.zip(second.typical).filter(|_| is_alike), self.metric),
            (
                "The total",
                first.total_bits_per_second.zip(second.total_bits_per_second),
                Metric::Rate,
            ),
        ] {
            lines.extend(figures.map(|(then, now)| {
                let change = signed_percent(100.0 * (now / then - 1.0));
                format!("{what}: {}, then {} ({change}).", metric.format(then), metric.format(now))
            }));
        }
        lines.extend(self.new_suspects.iter().map(|one| format!("New: {}.", accusation(one))));
        lines.extend(
            self.cleared_suspects
                .iter()
                .map(|one| format!("No longer found: {}.", accusation(one))),
        );
        lines.push(match (self.changes.len(), counted(self.compared as u64, "pair")) {
            _ if self.compared == 0 => "No pair has the same figure measured in both.".into(),
            (0, all) => format!("None of {all} changed by {NOTABLE_PERCENT}% or more."),
            (count, all) => {
                format!("{count} of {all} changed by {NOTABLE_PERCENT}% or more, or failed in one.")
            }
        });
        lines
    }

    pub fn table(&self) -> Table {
        let mut table = Table::new(if self.changes.len() > MAX_ROWS {
            "The greatest changes"
        } else {
            "Changes"
        });
        let each = || self.changes.iter().take(MAX_ROWS);
        let figure = |figure: Option<f64>| {
            Some(figure.map_or("failed".into(), |figure| self.metric.format(figure)))
        };
        table.text_column("from", each().map(|one| Some(one.from.into())));
        table.text_column("to", each().map(|one| Some(one.to.into())));
        table.number_column(self.first, each().map(|one| figure(one.first)));
        table.number_column(self.second, each().map(|one| figure(one.second)));
        table.number_column("change", each().map(|one| one.percent.map(signed_percent)));
        table
    }

    pub fn text(&self) -> String {
        let table =
            (!self.changes.is_empty()).then(|| format!("\n{}", self.table().text().trim_end()));
        let lines = [self.title()]
            .into_iter()
            .chain(self.sentences())
            .map(|line| printable(&line, usize::MAX));
        Vec::from_iter(lines.chain(table)).join("\n")
    }
}
