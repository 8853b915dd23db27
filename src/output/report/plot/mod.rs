//! The plots. Each is a function from results to figures, and `to_svg` makes text of those.

mod axis;
#[cfg(feature = "web")]
mod capacity;
mod chart;
mod distribution;
mod heat_map;
mod intervals;
mod mesh;
mod over_time;
mod pairs;
mod rows;
mod svg;
mod sweep;
mod timeline;

use crate::output::{
    Unit,
    study::{Entry, Grid},
};
#[cfg(feature = "web")]
pub use capacity::capacity;
pub use distribution::distribution;
pub use heat_map::heat_maps;
pub use intervals::over_time;
pub use mesh::mesh;
use model::{Direction, Run, series::Summary};
pub use over_time::{by_day, in_order};
pub use pairs::{Pair, before_and_after};
pub use rows::{bars, spread};
use std::collections::BTreeMap;
pub use svg::{Figure, STYLE, escape, to_svg};
pub use sweep::curves;
pub use timeline::timeline;

/// One direction of some runs, under one name and colour. Their transactions count as up.
pub struct RunGroup<'a> {
    pub name: String,
    pub direction: Direction,
    pub runs: Vec<&'a Run>,
}

/// Of one kind for one study, so that a sweep of many settings still gives a usable page.
const MAX_PANELS: usize = 24;

fn axis_title(unit: Unit) -> String {
    format!("{} ({})", unit.noun(), unit.name)
}

/// "window=8K: 1.311 ± 0.020 Mbit/s, 3 runs".
fn tooltip(label: &str, summary: &Summary, unit: Unit) -> String {
    let runs = model::text::counted(summary.n as u64, "run");
    format!("{label}: {} {}, {runs}", unit.mean_and_margin(summary), unit.name)
}

/// The top of an axis that shows every mean, and error bars as far as they leave the means legible.
fn highest_shown(grid: &Grid, unit: Unit) -> f64 {
    let (_, mean) = axis::extent(grid.measured().map(|(_, summary)| summary.mean));
    let (_, bar) = axis::extent(grid.measured().filter_map(|(_, summary)| Some(summary.ci95?[1])));
    unit.scale(bar.min(mean * 1.25).max(mean))
}

/// The entries that share all values except along `drawn`, each set with what it shares in words.
fn panels<'g, 'a>(grid: &'g Grid<'a>, drawn: &[usize]) -> Vec<(String, Vec<&'g Entry<'a>>)> {
    let others = || (0..grid.dimensions.len()).filter(|d| !drawn.contains(d));
    let mut panels: BTreeMap<Vec<usize>, Vec<&Entry>> = BTreeMap::new();
    for entry in &grid.entries {
        panels.entry(others().map(|d| entry.place[d]).collect()).or_default().push(entry);
    }
    let all = panels.len();
    let named = panels.into_values().take(MAX_PANELS).zip(1..).map(|(entries, number)| {
        let cut = if all > MAX_PANELS { format!(" ({number} of {all})") } else { String::new() };
        match grid.label_along(entries[0], others()) {
            shared if shared.is_empty() => (shared, entries),
            shared => (format!(": {shared}{cut}"), entries),
        }
    });
    named.collect()
}
