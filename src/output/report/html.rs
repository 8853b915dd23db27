//! A report as one HTML page that loads nothing and runs no script.

use super::{
    plot::{STYLE, escape},
    section::{Block, Section},
};
use crate::output::Table;

/// What fits across a phone.
const MAX_NARROW_CHARS: usize = 36;

fn width(table: &Table) -> usize {
    let widest =
        |cells: &mut dyn Iterator<Item = &String>| cells.map(|cell| cell.chars().count() + 2).max();
    table
        .columns
        .iter()
        .filter_map(|column| widest(&mut column.cells.iter().chain([&column.heading])))
        .sum()
}

fn table(table: &Table) -> String {
    let row = |tag: &str, row: Option<usize>| {
        let cells = table.columns.iter().map(|column| {
            let class = if column.is_numeric { " class=\"number\"" } else { "" };
            let text = row.map_or(&column.heading, |row| &column.cells[row]);
            // On a phone, a cell stands beside its heading.
            let label = row
                .filter(|_| !text.is_empty())
                .map(|_| format!(" data-label=\"{}\"", escape(&column.heading)));
            format!("<{tag}{}{class}>{}</{tag}>", label.unwrap_or_default(), escape(text))
        });
        format!("<tr>{}</tr>\n", cells.collect::<String>())
    };
    format!(
        "<table{}>\n<caption>{}</caption>\n<thead>{}</thead>\n<tbody>\n{}</tbody>\n</table>\n",
        if width(table) > MAX_NARROW_CHARS { " class=\"broad\"" } else { "" },
        escape(&table.caption),
        row("th", None),
        (0..table.rows()).map(|index| row("td", Some(index))).collect::<String>()
    )
}

fn block(block: &Block) -> String {
    let (tag, text) = match block {
        Block::Heading(text) => ("h3", text),
        Block::Paragraph(text) => ("p", text),
        Block::Preformatted(text) => ("pre", text),
    };
    format!("<{tag}>{}</{tag}>\n", text.lines().map(escape).collect::<Vec<_>>().join("\n"))
}

fn section(section: &Section) -> String {
    let scrolling = |content: String| format!("<div class=\"scroll\">\n{content}</div>\n");
    let notes = section.notes.iter().map(|note| format!("<li>{}</li>\n", escape(note)));
    let notes = notes.reduce(|a, b| a + &b).map(|items| format!("<ul>\n{items}</ul>\n"));
    let tables = section.tables.iter().map(table).map(scrolling).collect::<String>();
    let figures = section.figures.iter().map(|(_, figure)| figure.to_html());
    let figures = figures.collect::<String>();
    // A long table would push the pictures out of sight.
    let long = section.tables.iter().any(|table| table.rows() > 16);
    format!(
        "<section>\n<h2>{}</h2>\n<p class=\"facts\">{}</p>\n{}{}{}</section>\n",
        escape(&section.title),
        escape(&section.facts),
        section.text.iter().map(block).collect::<String>(),
        notes.unwrap_or_default(),
        if long { figures + &tables } else { tables + &figures }
    )
}

/// For what stands within an element of the class `report`.
pub fn style() -> String {
    format!("{}{STYLE}\n", include_str!("report.css"))
}

pub fn fragment(sections: &[Section]) -> String {
    sections.iter().map(section).collect()
}

pub fn page(title: &str, sections: &[Section]) -> String {
    format!(
        "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <meta http-equiv=\"Content-Security-Policy\" \
         content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <title>{title}</title>\n<style>\n{style}</style>\n</head>\n<body class=\"report\">\n<h1>{title}</h1>\n\
         <p class=\"facts\">Written by {program}</p>\n{sections}</body>\n</html>\n",
        title = escape(title),
        style = include_str!("page.css").to_owned() + &style(),
        program = model::PROGRAM,
        sections = fragment(sections),
    )
}
