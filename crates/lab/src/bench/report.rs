//! A benchmark's output: Markdown, ready for the docs, and an exit code that tells of misses.

use std::{
    fmt::{self, Display},
    fs,
    io::{self, Write},
    process::ExitCode,
};

#[derive(Debug)]
pub struct Report {
    missed: Vec<String>,
}

impl Report {
    /// Begins with the machine that the figures are from.
    pub fn start() -> Self {
        let read = |path| fs::read_to_string(path).unwrap_or_default();
        let processors = read("/proc/cpuinfo");
        let model = processors.lines().find_map(|line| line.strip_prefix("model name"));
        let model = model.map_or("unknown CPU", |text| text.trim_start_matches(['\t', ' ', ':']));
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let report = Self { missed: Vec::new() };
        let kernel = read("/proc/sys/kernel/osrelease");
        report.print(format!("{model}, {cores} cores, Linux {}", kernel.trim()));
        report
    }

    pub fn heading(&self, title: &str) {
        self.print(format!("### {title}"));
    }

    /// A paragraph or a table.
    pub fn print(&self, block: impl Display) {
        // A reader that has gone is no reason to panic.
        let _ = writeln!(io::stdout(), "{block}\n");
    }

    /// Notes the outcome of a target, and gives the word for its table.
    pub fn verdict(&mut self, target: &str, met: bool) -> String {
        if !met {
            self.missed.push(target.into());
        }
        if met { "met" } else { "**missed**" }.into()
    }

    pub fn finish(self) -> ExitCode {
        if self.missed.is_empty() {
            self.print("Every target that was measured is met.");
            return ExitCode::SUCCESS;
        }
        self.print(format!("Missed: {}.", self.missed.join("; ")));
        ExitCode::FAILURE
    }
}

/// A Markdown table whose columns also line up in a terminal.
#[derive(Debug)]
pub struct Table {
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(titles: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { rows: vec![titles.into_iter().map(Into::into).collect()] }
    }

    #[track_caller]
    pub fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        let cells: Vec<_> = cells.into_iter().collect();
        assert_eq!(cells.len(), self.rows[0].len(), "a row must have a cell for each title");
        self.rows.push(cells);
    }
}

impl Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let width = |column: usize| self.rows.iter().map(|row| row[column].chars().count()).max();
        let widths: Vec<_> = (0..self.rows[0].len()).filter_map(width).collect();
        let rule: Vec<_> = widths.iter().map(|width| "-".repeat(*width)).collect();
        let line = |row: &Vec<String>| {
            let cells = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}"));
            format!("| {} |", cells.collect::<Vec<_>>().join(" | "))
        };
        let rows = [&self.rows[0], &rule].into_iter().chain(&self.rows[1..]);
        f.write_str(&rows.map(line).collect::<Vec<_>>().join("\n"))
    }
}
