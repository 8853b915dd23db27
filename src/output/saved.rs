//! The line that says a result was saved, and how it compares with its path's past.

use analysis::predict::Standing;
use model::{
    Direction,
    text::counted,
    units::{format_percent, format_rate},
};
use runner::storage::Saved;

pub fn saved_line(saved: &Saved) -> String {
    let sentence = |(direction, standing): &(Direction, Standing)| {
        let name = if *direction == Direction::Up { "Up" } else { "Down" };
        format!(" {name}: {}.", describe(standing))
    };
    let comparison: String = match saved.standings.as_deref() {
        Some([]) => " It is the first run of its kind on this path.".into(),
        standings => standings.into_iter().flatten().map(sentence).collect(),
    };
    format!("Saved as {}.{comparison}", saved.id)
}

fn describe(standing: &Standing) -> String {
    let past = match standing.runs {
        1 => "the one earlier run on this path".into(),
        runs => format!("the median of {} on this path", counted(runs as u64, "earlier run")),
    };
    let change = match standing.change_percent {
        percent if percent.abs() < 0.05 => "the same as".into(),
        percent if percent > 0.0 => format!("{} above", format_percent(percent)),
        percent => format!("{} below", format_percent(-percent)),
    };
    let verdict = match standing.unusual {
        Some(true) if standing.change_percent < 0.0 => "unusually slow, ",
        Some(true) => "unusually fast, ",
        Some(false) => "as usual, ",
        None => "",
    };
    format!("{verdict}{change} {past} ({})", format_rate(standing.median_bits_per_second))
}
