//! What the runs of a study add up to.

mod choice;
mod group;
mod outliers;

use crate::stats;
pub use choice::magnitude;
pub use group::{MISSING, group, tag_value};
use model::{
    Check, Direction, Metric,
    series::{Cell, Design, Difference, Series, Summary},
};

/// A difference is more than noise if chance would give it less often than this.
const SIGNIFICANCE: f64 = 0.05;

/// With fewer runs, an interval is too often tight by luck to stop on it.
pub const MIN_RUNS_UNTIL: usize = 5;

/// Works out everything in `series` that follows from its runs.
pub fn analyse(series: &mut Series) {
    series.cells.iter_mut().for_each(|cell| summarize_cell(cell, series.design.metric));
    compare_targets(series);
    series.choices = choice::choices(series);
    series.cut_short = series.cells.iter().any(|cell| runs_due(&series.design, cell) > 0);
}

/// Brings one cell's summaries, count of failures and checks up to date with its runs.
pub fn summarize_cell(cell: &mut Cell, metric: Metric) {
    cell.failed = cell.attempts().filter(|run| !run.is_complete()).count();
    for direction in Direction::ALL {
        *cell.summary_mut(direction) = summarize(cell, metric, direction);
    }
    let median = |kind: model::CheckKind, direction| {
        let figures = cell.complete_runs().filter_map(|run| kind.figure(run, direction));
        stats::median(&figures.collect::<Vec<_>>())
    };
    cell.checks = cell.runs.first().map(|run| Check::all(&run.plan, median)).unwrap_or_default();
}

fn summarize(cell: &Cell, metric: Metric, direction: Direction) -> Option<Summary> {
    let (runs, rates): (Vec<_>, Vec<_>) = cell.figures(metric, direction).unzip();
    Some(Summary {
        outliers: outliers::outliers(&rates).into_iter().map(|i| runs[i].id.clone()).collect(),
        drift_percent: outliers::drift_percent(&rates),
        ..stats::summarize(&rates)?
    })
}

fn compare_targets(series: &mut Series) {
    for same_settings in series.cells.chunk_by_mut(|one, other| one.varied == other.varied) {
        if series.design.targets.first() == Some(&same_settings[0].target) {
            set_differences(same_settings, series.design.metric);
        }
    }
}

/// Gives every cell but the first its difference from the first.
fn set_differences(cells: &mut [Cell], metric: Metric) {
    let Some((first, others)) = cells.split_first_mut() else { return };
    for direction in Direction::ALL {
        let Some(base) = first.summary(direction) else { continue };
        // TCP's estimate and a probe differ on one path, which is no difference between two.
        let is_alike = |cell: &&mut Cell| {
            metric != Metric::Latency
                || cell.has_estimated_latency(direction) == first.has_estimated_latency(direction)
        };
        for summary in others
            .iter_mut()
            .filter(is_alike)
            .filter_map(|cell| cell.summary_mut(direction).as_mut())
        {
            summary.difference = difference(base, summary);
        }
    }
}

/// How `other` differs from `base`. Nothing is a percentage of a mean of 0.
pub fn difference(base: &Summary, other: &Summary) -> Option<Difference> {
    let percent = |rate: f64| 100.0 * rate / base.mean;
    let test = stats::welch(base, other);
    (base.mean > 0.0).then(|| Difference {
        percent: percent(other.mean - base.mean),
        ci95_percent: test.map(|test| test.ci95.map(percent)),
        p_value: test.map(|test| test.p_value),
        beyond_noise: is_beyond_noise(base, other),
    })
}

/// Whether two means differ by more than chance explains. It takes two runs on each side to tell.
pub fn is_beyond_noise(one: &Summary, other: &Summary) -> Option<bool> {
    stats::welch(one, other).map(|test| test.p_value < SIGNIFICANCE)
}

/// Whether every direction of a summarized cell has an interval within `percent` of its mean.
pub fn has_converged(cell: &Cell, percent: f64) -> bool {
    let mut summaries = [&cell.up, &cell.down].into_iter().flatten().peekable();
    // No loss in any run is as certain as it gets, though it has no percentage.
    let is_tight = |summary: &Summary| {
        summary.margin_percent().map_or(summary.stddev == Some(0.0), |margin| margin <= percent)
    };
    summaries.peek().is_some() && summaries.all(is_tight)
}

/// How many more runs a summarized cell may need.
pub fn runs_due(design: &Design, cell: &Cell) -> usize {
    let settled = design.until_percent.is_some_and(|percent| {
        cell.complete_runs().count() >= MIN_RUNS_UNTIL && has_converged(cell, percent)
    });
    if settled { 0 } else { (design.repeat as usize).saturating_sub(cell.attempts().count()) }
}

#[cfg(test)]
mod tests;
