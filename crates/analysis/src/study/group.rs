//! Lays out runs made under conditions that a person changed by hand, as if they were a sweep.

use super::{set_differences, summarize_cell};
use model::{
    Metric, Run,
    series::{Cell, Design, Series, Vary},
};

/// Stands for the value of a tag that a run lacks.
pub const MISSING: &str = "(none)";

fn position_or_push<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    list.iter().position(|known| *known == item).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}

/// The tag `label` falls back on the run's label.
pub fn tag_value<'a>(run: &'a Run, tag: &str) -> &'a str {
    let label = run.label.as_ref().filter(|_| tag == "label");
    run.tags.get(tag).or(label).map_or(MISSING, String::as_str)
}

/// One cell for each target under each combination of `tags` that occurs, in the order in which
/// they were first run. Differences are from the first target, or with only one target from the
/// first combination.
pub fn group(mut runs: Vec<Run>, tags: &[String], metric: Metric) -> Series {
    runs.sort_by_key(|run| run.time);
    let time = runs.first().map(|run| run.time).unwrap_or_default();
    let vary = tags.iter().map(|name| Vary { name: name.clone(), values: Vec::new() }).collect();
    let mut design = Design { vary, metric, ..Design::default() };
    let mut cells = std::collections::BTreeMap::new();
    for run in runs {
        let values = tags.iter().map(|tag| tag_value(&run, tag).to_owned());
        let place: Vec<_> = (design.vary.iter_mut().zip(values.clone()))
            .map(|(vary, value)| position_or_push(&mut vary.values, value))
            .collect();
        let target = position_or_push(&mut design.targets, run.target.clone());
        let new = || Cell::new(run.target.clone(), tags.iter().cloned().zip(values).collect());
        cells.entry((place, target)).or_insert_with(new).runs.push(run);
    }
    let mut series = Series::new(String::new(), time, design, cells.into_values().collect());
    for cell in &mut series.cells {
        summarize_cell(cell, metric);
        // These runs need not share a plan, so no one plan's limits apply to them all.
        cell.checks.clear();
    }
    match series.design.targets.len() {
        1 => set_differences(&mut series.cells, metric),
        _ => super::compare_targets(&mut series),
    }
    series
}
