//! A report as one CSV table: a row for each direction of each cell, rates always in bit/s.

use crate::output::study::{Entry, Grid};
use history::export::{text_cell, write_row};
use model::series::{Series, Summary};
use std::io;

type Figure = fn(&Summary) -> Option<f64>;

const FIGURES: [(&str, Figure); 11] = [
    ("mean_bits_per_second", |s| Some(s.mean)),
    ("median_bits_per_second", |s| Some(s.median)),
    ("min_bits_per_second", |s| Some(s.min)),
    ("max_bits_per_second", |s| Some(s.max)),
    ("stddev_bits_per_second", |s| s.stddev),
    ("ci95_low_bits_per_second", |s| Some(s.ci95?[0])),
    ("ci95_high_bits_per_second", |s| Some(s.ci95?[1])),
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
    row
}

/// The columns of varied settings are named `prefix` and the setting, to keep clear of the rest.
pub fn table(all: &[Series], prefix: &str) -> io::Result<String> {
    let mut varied = Vec::new();
    for vary in all.iter().flat_map(|series| &series.design.vary) {
        if !varied.contains(&&vary.name) {
            varied.push(&vary.name);
        }
    }
    let mut headings = ["id", "time", "target"].map(String::from).to_vec();
    headings.extend(varied.iter().map(|name| format!("{prefix}{name}")));
    let figures = FIGURES.iter().map(|(heading, _)| *heading).chain(["beyond_noise"]);
    headings.extend(["direction", "n", "failed"].into_iter().chain(figures).map(String::from));
    let mut out = Vec::new();
    write_row(&mut out, headings)?;
    for series in all {
        for entry in &Grid::new(series).entries {
            write_row(&mut out, row(series, entry, &varied))?;
        }
    }
    String::from_utf8(out).map_err(io::Error::other)
}
