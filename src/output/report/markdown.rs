//! A report's tables and findings as Markdown.

use super::section::{Block, Section};
use crate::output::Table;

/// `text` with nothing left in it that Markdown would act on within a line.
fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '<' => escaped.push_str("&lt;"),
            '&' => escaped.push_str("&amp;"),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '$' => {
                escaped.extend(['\\', character]);
            }
            c => escaped.push(if c.is_control() { ' ' } else { c }),
        }
    }
    escaped
}

fn table(table: &Table) -> String {
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let columns = || table.columns.iter();
    let mut text = format!("{}:\n\n", escape(&table.caption));
    text += &line(columns().map(|column| escape(&column.heading)).collect());
    text += &line(columns().map(|c| if c.is_numeric { "--:" } else { "---" }.into()).collect());
    for row in 0..table.rows() {
        text += &line(columns().map(|column| escape(&column.cells[row])).collect());
    }
    text
}

fn block(block: &Block) -> String {
    match block {
        Block::Heading(text) => format!("### {}\n", escape(text)),
        Block::Paragraph(text) => format!("{}\n", escape(text)),
        Block::Preformatted(text) => text
            .lines()
            .map(|line| format!("    {}\n", model::text::printable(line, usize::MAX)))
            .collect(),
    }
}

pub fn document(title: &str, sections: &[Section]) -> String {
    let mut blocks = vec![format!("# {}\n", escape(title))];
    for section in sections {
        blocks.push(format!("## {}\n\n{}\n", escape(&section.title), escape(&section.facts)));
        blocks.extend(section.text.iter().map(block));
        blocks.extend(section.tables.iter().filter(|table| table.rows() > 0).map(table));
        let notes = section.notes.iter().map(|note| format!("- {}\n", escape(note)));
        blocks.extend(notes.reduce(|a, b| a + &b));
    }
    blocks.join("\n")
}
