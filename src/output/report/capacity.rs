//! A capacity search as a section, while it runs and once it has ended.

use super::{
    plot,
    section::{Block, Plot, Section},
};
use crate::output::{
    Table,
    capacity::{HEADINGS, cells},
};
use analysis::capacity::Step;

/// `result` is that of `output::capacity`.
pub fn section(title: String, steps: &[Step], result: Option<&str>) -> Section {
    let (mut table, rows) = (Table::new("Steps"), Vec::from_iter(steps.iter().map(cells)));
    for (column, heading) in HEADINGS.into_iter().enumerate() {
        let cells = rows.iter().map(|row| Some(row[column].clone()));
        match column {
            1..=4 => table.number_column(heading, cells),
            _ => table.text_column(heading, cells),
        }
    }
    let lines = result.into_iter().flat_map(str::lines).filter(|line| !line.is_empty());
    let sentence = |line: &str| match Vec::from_iter(
        line.split("  ").map(str::trim).filter(|part| !part.is_empty()),
    )[..]
    {
        [name, figure, meaning] => format!("{name}: {figure} ({meaning})"),
        ref parts => parts.join(" "),
    };
    let text = lines.map(sentence).map(Block::Paragraph);
    let mut section =
        Section { title, text: text.collect(), tables: vec![table], ..Section::default() };
    section.add(Plot::Curve, plot::capacity(steps));
    section
}
