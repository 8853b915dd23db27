//! The line that says a result was saved, and how it compares with its path's past.

use analysis::predict::Comparison;
use model::{
    Direction, Metric,
    text::counted,
    units::{format_percent, three_digits},
};
use runner::storage::Saved;

pub fn saved_line(saved: &Saved) -> String {
    let sentence =
        |(index, (direction, metric, comparison)): (usize, &(Direction, Metric, Comparison))| {
            let name = match (metric, direction) {
                (Metric::Latency, _) => "Round trip",
                (Metric::Transactions, _) => "Transactions",
                (_, Direction::Up) => "Up",
                (_, Direction::Down) => "Down",
            };
            format!(" {name}: {}.", describe(comparison, *metric, index > 0))
        };
    let comparison: String = match saved.comparisons.as_deref() {
        Some([]) => " It is the first run of its kind on this path.".into(),
        comparisons => comparisons.into_iter().flatten().enumerate().map(sentence).collect(),
    };
    format!("Saved as {}.{comparison}", saved.id)
}

fn describe(comparison: &Comparison, metric: Metric, follows: bool) -> String {
    // The sentence before has said which runs.
    let past = match (comparison.runs, follows && metric == Metric::Latency) {
        (1, true) => "the earlier one".into(),
        (_, true) => "the earlier median".into(),
        (1, _) => "the one earlier run on this path".into(),
        (runs, _) => format!("the median of {} on this path", counted(runs as u64, "earlier run")),
    };
    let change = match comparison.change_percent {
        percent if percent.abs() < 0.05 => "the same as".into(),
        percent if percent >= 200.0 => format!("{} times", three_digits(1.0 + percent / 100.0)),
        percent if percent > 0.0 => format!("{} above", format_percent(percent)),
        percent => format!("{} below", format_percent(-percent)),
    };
    let (verdict, caveat) = match (comparison.unusual, comparison.change_percent < 0.0) {
        (Some(true), true) if metric == Metric::Latency => ("unusually short, ", ""),
        (Some(true), false) if metric == Metric::Latency => ("unusually long, ", ""),
        (Some(true), true) => ("unusually slow, ", ""),
        (Some(true), false) => ("unusually fast, ", ""),
        (Some(false), _) if comparison.is_small() => ("as usual, ", ""),
        (Some(false), _) if metric == Metric::Latency => ("", ", within their spread"),
        (Some(false), _) => ("", ", which vary too much to call that unusual"),
        (None, _) => ("", ""),
    };
    format!("{verdict}{change} {past} ({}){caveat}", metric.format(comparison.median))
}

#[cfg(test)]
#[test]
fn case_56_only_a_rate_near_the_median_is_as_usual() {
    let said = |rate| {
        describe(
            &Comparison::of(rate, &[70.0, 100.0, 130.0, 85.0, 115.0]).unwrap(),
            Metric::Rate,
            false,
        )
    };
    assert!(said(102.0).starts_with("as usual, 2.00% above"), "{}", said(102.0));
    assert!(said(132.9).starts_with("32.9% above") && said(132.9).contains("vary too much"));
}
