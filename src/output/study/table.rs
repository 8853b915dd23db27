//! Tables of text, and the table of a series' summaries.

use super::{Entry, Grid, Unit};
use model::{CheckKind, series::Difference, units::format_percent};

/// Stands for a figure that was not measured.
const ABSENT: &str = "-";

#[derive(Default)]
pub struct Table {
    pub caption: String,
    pub columns: Vec<Column>,
}

pub struct Column {
    pub heading: String,
    pub is_numeric: bool,
    pub cells: Vec<String>,
}

impl Table {
    pub fn new(caption: impl Into<String>) -> Self {
        Self { caption: caption.into(), columns: Vec::new() }
    }

    /// Adds a column, unless it has nothing in it.
    fn add(&mut self, heading: &str, is_numeric: bool, cells: Vec<Option<String>>) {
        if cells.iter().any(Option::is_some) {
            let absent = if is_numeric { ABSENT } else { "" };
            let cells = cells.into_iter().map(|cell| cell.unwrap_or(absent.into())).collect();
            self.columns.push(Column { heading: heading.into(), is_numeric, cells });
        }
    }

    pub fn words(&mut self, heading: &str, cells: impl Iterator<Item = Option<String>>) {
        self.add(heading, false, cells.collect());
    }

    pub fn numbers(&mut self, heading: &str, cells: impl Iterator<Item = Option<String>>) {
        self.add(heading, true, cells.collect());
    }

    pub fn rows(&self) -> usize {
        self.columns.first().map_or(0, |column| column.cells.len())
    }

    /// Aligned columns under their headings, for a terminal.
    pub fn text(&self) -> String {
        let mut lines = vec![String::new(); self.rows() + 1];
        for column in &self.columns {
            let cells = || [&column.heading].into_iter().chain(&column.cells);
            let width = cells().map(|cell| cell.chars().count()).max().unwrap_or(0);
            for (line, cell) in lines.iter_mut().zip(cells()) {
                *line += &match column.is_numeric {
                    true => format!("{cell:>width$}  "),
                    false => format!("{cell:<width$}  "),
                };
            }
        }
        let lines = lines.iter().map(|line| format!("{}\n", line.trim_end()));
        format!("{}\n{}", self.caption, lines.collect::<String>())
    }
}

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

fn median_loss(entry: &Entry) -> Option<String> {
    let runs = entry.cell.complete_runs();
    let losses: Vec<_> =
        runs.filter_map(|r| CheckKind::MaxLoss.figure(r, entry.direction)).collect();
    analysis::stats::median(&losses).map(format_percent)
}

fn role(grid: &Grid, entry: &Entry) -> Option<String> {
    super::notes::contested_choices(grid).filter(|c| c.direction == entry.direction).find_map(|c| {
        match (c.best == entry.index, c.cheapest == entry.index) {
            (true, _) => Some("best".into()),
            (_, true) => Some("cheapest".into()),
            _ => None,
        }
    })
}

/// One row for each direction of each cell.
pub fn summary_table(grid: &Grid, unit: Unit) -> Table {
    let mut table = Table::new(format!("{} in {}", grid.subject(), unit.name));
    let entries = || grid.entries.iter();
    for (d, dimension) in grid.dimensions.iter().enumerate() {
        table.words(&dimension.name, entries().map(|e| Some(dimension.values[e.place[d]].clone())));
    }
    table.numbers("runs", entries().map(|e| Some(e.summary.map_or(0, |s| s.n).to_string())));
    if entries().any(|entry| entry.cell.failed > 0) {
        table.numbers("failed", entries().map(|entry| Some(entry.cell.failed.to_string())));
    }
    type Figure = fn(&model::series::Summary) -> Option<f64>;
    let figures: [(&str, Figure); 6] = [
        ("mean", |s| Some(s.mean)),
        ("±95%", |s| Some(s.ci95?[1] - s.mean)),
        ("median", |s| Some(s.median)),
        ("min", |s| Some(s.min)),
        ("max", |s| Some(s.max)),
        ("stddev", |s| s.stddev),
    ];
    for (heading, figure) in figures {
        let shown = |e: &Entry| Some(unit.number_like(figure(e.summary?)?, e.summary?.mean));
        table.numbers(heading, entries().map(shown));
    }
    table.numbers("loss", entries().map(median_loss));
    let difference = |entry: &Entry| entry.summary?.difference.as_ref().map(difference_text);
    table.numbers("vs first", entries().map(|entry| Some(difference(entry)?.0)));
    let remark = |entry: &Entry| {
        let verdict = difference(entry).map(|(_, verdict)| verdict.to_owned());
        [verdict, role(grid, entry)].into_iter().flatten().reduce(|a, b| format!("{a}, {b}"))
    };
    table.words("", entries().map(remark));
    table
}
