//! The line that says a result was saved, and how it compares with its path's past.

use analysis::predict::Comparison;
use model::{
    Direction,
    text::counted,
    units::{format_percent, format_rate},
};
use runner::storage::Saved;

pub fn saved_line(saved: &Saved) -> String {
    let sentence = |(direction, comparison): &(Direction, Comparison)| {
        let name = if *direction == Direction::Up { "Up" } else { "Down" };
        format!(" {name}: {}.", describe(comparison))
    };
    let comparison: String = match saved.comparisons.as_deref() {
        Some([]) => " It is the first run of its kind on this path.".into(),
        comparisons => comparisons.into_iter().flatten().map(sentence).collect(),
    };
    format!("Saved as {}.{comparison}", saved.id)
}

fn describe(comparison: &Comparison) -> String {
    let past = match comparison.runs {
        1 => "the one earlier run on this path".into(),
        runs => format!("the median of {} on this path", counted(runs as u64, "earlier run")),
    };
    let change = match comparison.change_percent {
        percent if percent.abs() < 0.05 => "the same as".into(),
        percent if percent > 0.0 => format!("{} above", format_percent(percent)),
        percent => format!("{} below", format_percent(-percent)),
    };
    let (verdict, caveat) = match comparison.unusual {
        Some(true) if comparison.change_percent < 0.0 => ("unusually slow, ", ""),
        Some(true) => ("unusually fast, ", ""),
        Some(false) if comparison.is_small() => ("as usual, ", ""),
        Some(false) => ("", ", which vary too much to call that unusual"),
        None => ("", ""),
    };
    let median = format_rate(comparison.median_bits_per_second);
    format!("{verdict}{change} {past} ({median}){caveat}")
}

#[cfg(test)]
#[test]
fn case_56_only_a_rate_near_the_median_is_as_usual() {
    let said = |rate| describe(&Comparison::of(rate, &[70.0, 100.0, 130.0, 85.0, 115.0]).unwrap());
    assert!(said(102.0).starts_with("as usual, 2.00% above"), "{}", said(102.0));
    assert!(said(132.9).starts_with("32.9% above") && said(132.9).contains("vary too much"));
}
