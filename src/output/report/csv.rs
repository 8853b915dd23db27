//! A report as one CSV table: a row for each direction of each cell, always in base units.

use crate::output::study::{Entry, Grid};
use history::export::{text_cell, write_row};
use model::{
    Metric,
    mesh::Mesh,
    series::{Series, Summary},
};
use std::io;

type Figure = fn(&Summary) -> Option<f64>;

/// What the headings of a metric's figures end in.
fn unit_of(metric: Metric) -> &'static str {
    match metric {
        Metric::Rate => "bits_per_second",
        Metric::Latency => "latency_seconds",
        Metric::Loss => "loss_percent",
        Metric::Retransmits => "retransmits",
        Metric::Transactions => "transactions_per_second",
    }
}

/// A heading that ends in `_` is followed by the unit.
const FIGURES: [(&str, Figure); 11] = [
    ("mean_", |s| Some(s.mean)),
    ("median_", |s| Some(s.median)),
    ("min_", |s| Some(s.min)),
    ("max_", |s| Some(s.max)),
    ("stddev_", |s| s.stddev),
    ("ci95_low_", |s| Some(s.ci95?[0])),
    ("ci95_high_", |s| Some(s.ci95?[1])),
    ("outliers", |s| Some(s.outliers.len() as f64)),
    ("drift_percent", |s| s.drift_percent),
    ("difference_percent", |s| Some(s.difference?.percent)),
    ("p_value", |s| s.difference?.p_value),
];

fn row(series: &Series, entry: &Entry, varied: &[&String]) -> Vec<String> {
    let value = |name: &&String| entry.cell.varied.get(*name).map_or("", String::as_str);
    let (time, target) = (series.time.to_string(), entry.cell.target.to_string());
    let words = [series.id.as_str(), &time, &target].into_iter().chain(varied.iter().map(value));
    let mut row: Vec<_> = words.chain([entry.direction.name()]).map(text_cell).collect();
    row.extend(
        [entry.summary.map_or(0, |s| s.n), entry.cell.failed].map(|count| count.to_string()),
    );
    let figures = FIGURES.iter().map(|(_, figure)| Some(figure(entry.summary?)?.to_string()));
    let beyond_noise = entry.summary.and_then(|summary| summary.difference?.beyond_noise);
    row.extend(figures.chain([beyond_noise.map(|b| b.to_string())]).map(Option::unwrap_or_default));
    let others =
        others(series.design.metric).map(|metric| entry.median_of(metric, entry.direction));
    row.extend(others.map(|median| median.map(|median| median.to_string()).unwrap_or_default()));
    row
}

fn others(metric: Metric) -> impl Iterator<Item = Metric> {
    Metric::ALL.into_iter().filter(move |other| *other != metric)
}

/// A row for each pair.
pub fn pairs(meshes: &[Mesh]) -> io::Result<String> {
    let mut out = Vec::new();
    let headings = ["id", "time", "from", "to"].into_iter().chain(Metric::ALL.map(unit_of));
    write_row(
        &mut out,
        headings.chain(["runs_alone", "checks_passed", "error"]).map(String::from),
    )?;
    for (mesh, pair) in
        meshes.iter().flat_map(|mesh| mesh.pairs.iter().map(move |pair| (mesh, pair)))
    {
        let names =
            [&mesh.id, &mesh.time.to_string(), &pair.from, &pair.to].map(|text| text_cell(text));
        let figures =
            Metric::ALL.map(|metric| pair.figures.of(metric).map(|figure| figure.to_string()));
        let passed = (!pair.checks.is_empty()).then(|| pair.checks_passed().to_string());
        let rest =
            [Some(pair.runs_alone.to_string()), passed, pair.error.as_deref().map(text_cell)];
        write_row(
            &mut out,
            names.into_iter().chain(figures.into_iter().chain(rest).map(Option::unwrap_or_default)),
        )?;
    }
    String::from_utf8(out).map_err(io::Error::other)
}

/// The columns of varied settings are named `prefix` and the setting, to keep clear of the rest.
/// Every series is of `metric`.
pub fn table(all: &[Series], metric: Metric, prefix: &str) -> io::Result<String> {
    let mut varied = Vec::new();
    for vary in all.iter().flat_map(|series| &series.design.vary) {
        if !varied.contains(&&vary.name) {
            varied.push(&vary.name);
        }
    }
    let mut headings = ["id", "time", "target"].map(String::from).to_vec();
    headings.extend(varied.iter().map(|name| format!("{prefix}{name}")));
    let named = |heading: &str| {
        heading.to_owned() + if heading.ends_with('_') { unit_of(metric) } else { "" }
    };
    let figures = FIGURES.iter().map(|(heading, _)| *heading).chain(["beyond_noise"]);
    headings.extend(["direction", "n", "failed"].into_iter().chain(figures).map(named));
    headings.extend(others(metric).map(|other| format!("median_{}", unit_of(other))));
    let mut out = Vec::new();
    write_row(&mut out, headings)?;
    for series in all {
        for entry in &Grid::new(series).entries {
            write_row(&mut out, row(series, entry, &varied))?;
        }
    }
    String::from_utf8(out).map_err(io::Error::other)
}
