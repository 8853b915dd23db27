//! The best setting of a sweep, and the cheapest that is as good.

use super::difference;
use model::{
    Direction, Metric,
    series::{Cell, Choice, Series, Summary},
    settings::SETTINGS,
    units,
};

/// A steady link makes a loss of 0.1% certain, but it is no reason to pay for more.
const NEGLIGIBLE_PERCENT: f64 = 1.0;

/// Two erratic runs are within noise of anything, which must not make a slow setting the cheapest.
const MAX_NOISE_PERCENT: f64 = 10.0;

/// A setting's value in bytes, bit/s, seconds or as a count; `None` if it is not an amount.
/// A rate or time of 0 means no limit, and so is infinite.
pub fn magnitude(name: &str, value: &str) -> Option<f64> {
    let unlimited_at_zero = |amount: f64| if amount == 0.0 { f64::INFINITY } else { amount };
    match SETTINGS.iter().find(|setting| setting.name == name)?.value? {
        "SIZE" => Some(units::parse_size(value).ok()? as f64),
        "RATE" => Some(unlimited_at_zero(units::parse_rate(value).ok()? as f64)),
        "TIME" if name == "omit" => Some(units::parse_time(value).ok()?.as_secs_f64()),
        "TIME" => Some(unlimited_at_zero(units::parse_time(value).ok()?.as_secs_f64())),
        "N" => value.trim().parse().ok(),
        _ => None,
    }
}

/// The product of the varied amounts: for streams and window, the memory that they take.
fn cost(cell: &Cell) -> f64 {
    cell.varied.iter().filter_map(|(name, value)| magnitude(name, value)).product()
}

/// Whether `other` cannot be told from `best`, or falls short by too little to matter.
fn is_as_good(best: &Summary, other: &Summary) -> bool {
    difference(best, other).map_or(other.mean == best.mean, |difference| {
        let within_noise = difference.beyond_noise == Some(false);
        difference.percent.abs()
            <= if within_noise { MAX_NOISE_PERCENT } else { NEGLIGIBLE_PERCENT }
    })
}

pub fn choices(series: &Series) -> Vec<Choice> {
    if series.design.vary.is_empty() {
        return Vec::new();
    }
    let targets = series.design.targets.len();
    let each = (0..targets).flat_map(|target| Direction::ALL.map(|direction| (target, direction)));
    each.filter_map(|(target, direction)| {
        let cells = series.cells.iter().enumerate().skip(target).step_by(targets);
        choose(cells, series.design.metric, direction)
    })
    .collect()
}

fn choose<'a>(
    cells: impl Iterator<Item = (usize, &'a Cell)>,
    metric: Metric,
    direction: Direction,
) -> Option<Choice> {
    let merit =
        |summary: &Summary| if metric.higher_is_better() { summary.mean } else { -summary.mean };
    // The fastest UDP rate is no use to someone who also set a limit on loss.
    let passes = |cell: &Cell| cell.checks.iter().all(|c| c.passed || c.direction != direction);
    // A host that tests itself measures its loopback.
    let is_loopback = |cell: &Cell| {
        let mut sources = cell.runs.iter().filter_map(|run| run.plan.from.as_ref());
        cell.varied.contains_key("from") && sources.any(|from| from.is_same_server(&cell.target))
    };
    let candidates: Vec<_> = cells
        .filter(|(_, cell)| passes(cell) && !is_loopback(cell))
        .filter_map(|(index, cell)| Some((index, cell, cell.summary(direction)?)))
        .collect();
    let (best, cell, top) =
        candidates.iter().rev().max_by(|a, b| merit(a.2).total_cmp(&merit(b.2)))?;
    let (cheapest, ..) = candidates
        .iter()
        .filter(|(.., summary)| is_as_good(top, summary))
        .min_by(|a, b| cost(a.1).total_cmp(&cost(b.1)).then(merit(b.2).total_cmp(&merit(a.2))))?;
    Some(Choice { target: cell.target.clone(), direction, best: *best, cheapest: *cheapest })
}
