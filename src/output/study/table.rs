//! The table of a series' summaries.

use super::{Entry, Grid};
use crate::output::{Table, Unit};
use model::{Direction, Metric, series::Difference};

/// "+1.25%", with what the runs say about it in `verdict`.
pub fn difference_text(difference: &Difference) -> (String, &'static str) {
    let decimals = if difference.percent.abs() < 9.995 { 2 } else { 1 };
    let verdict = match difference.beyond_noise {
        Some(true) => "beyond noise",
        Some(false) => "within noise",
        None => "noise unknown",
    };
    (format!("{:+.decimals$}%", difference.percent), verdict)
}

/// The medians of the other metrics. Beside transactions, a load's have a column for each direction.
fn add_other_metrics(table: &mut Table, grid: &Grid) {
    let has_transactions = grid.series.runs().any(|run| run.plan.has_transactions());
    for metric in Metric::ALL.into_iter().filter(|metric| *metric != grid.metric()) {
        let is_of_load = matches!(metric, Metric::Rate | Metric::Retransmits);
        let directions: &[_] = match (has_transactions, is_of_load) {
            (true, true) if grid.is_of_transactions() => &Direction::ALL.map(Some),
            (true, false) if !grid.is_of_transactions() => &[Some(Direction::Up)],
            _ => &[None],
        };
        for direction in directions {
            let name = Unit::choose(metric, []).noun();
            let way = direction.filter(|_| is_of_load).map(|way| format!(" {}", way.name()));
            let median =
                |entry: &Entry| entry.median_of(metric, direction.unwrap_or(entry.direction));
            let cells = grid.entries.iter().map(|entry| Some(metric.format(median(entry)?)));
            table.number_column(&format!("{name}{}", way.unwrap_or_default()), cells);
        }
    }
}

fn role(grid: &Grid, entry: &Entry) -> Option<String> {
    super::notes::choices_with_alternatives(grid)
        .filter(|c| c.direction == entry.direction)
        .find_map(|c| match (c.best == entry.index, c.cheapest == entry.index) {
            (true, _) => Some("best".into()),
            (_, true) => Some("cheapest".into()),
            _ => None,
        })
}

/// One row for each direction of each cell.
pub fn summary_table(grid: &Grid, unit: Unit) -> Table {
    let mut table = Table::new(unit.caption(&grid.subject()));
    let entries = || grid.entries.iter();
    for (d, dimension) in grid.dimensions.iter().enumerate() {
        table.text_column(
            &dimension.name,
            entries().map(|e| Some(dimension.values[e.place[d]].clone())),
        );
    }
    let has_failures = entries().any(|entry| entry.cell.failed > 0);
    let has_repeats = grid.measured().any(|(_, summary)| summary.n > 1);
    if has_repeats || has_failures {
        table.number_column(
            "runs",
            entries().map(|e| Some(e.summary.map_or(0, |s| s.n).to_string())),
        );
    }
    if has_failures {
        table.number_column("failed", entries().map(|entry| Some(entry.cell.failed.to_string())));
    }
    type Figure = fn(&model::series::Summary) -> Option<f64>;
    let single: [(&str, Figure); 1] = [("measured", |s| Some(s.mean))];
    let statistics: [(&str, Figure); 6] = [
        ("mean", |s| Some(s.mean)),
        ("±95%", |s| Some(s.ci95?[1] - s.mean)),
        ("median", |s| Some(s.median)),
        ("min", |s| Some(s.min)),
        ("max", |s| Some(s.max)),
        ("stddev", |s| s.stddev),
    ];
    for (heading, figure) in if has_repeats { &statistics[..] } else { &single } {
        let shown = |e: &Entry| Some(unit.number_like(figure(e.summary?)?, e.summary?.mean));
        table.number_column(heading, entries().map(shown));
    }
    add_other_metrics(&mut table, grid);
    let difference = |entry: &Entry| entry.summary?.difference.as_ref().map(difference_text);
    table.number_column("vs first", entries().map(|entry| Some(difference(entry)?.0)));
    let remark = |entry: &Entry| {
        let verdict = difference(entry).map(|(_, verdict)| verdict.to_owned());
        [verdict, role(grid, entry)].into_iter().flatten().reduce(|a, b| format!("{a}, {b}"))
    };
    table.text_column("", entries().map(remark));
    table
}
