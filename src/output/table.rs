//! A table of text, for the terminal and for reports.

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

    pub fn text_column(&mut self, heading: &str, cells: impl Iterator<Item = Option<String>>) {
        self.add(heading, false, cells.collect());
    }

    pub fn number_column(&mut self, heading: &str, cells: impl Iterator<Item = Option<String>>) {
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
