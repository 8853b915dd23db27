//! Writes stored records as JSON or CSV.

pub use crate::columns::text_cell;
use crate::columns::{Column, columns};
use std::io::{self, Write};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// Each whole record on a line.
    JsonLines,
    /// The whole records as one array.
    Json,
    /// One row of totals for each run.
    Csv,
}

pub struct Exporter<W> {
    out: W,
    format: Format,
    columns: Vec<Column>,
    is_empty: bool,
}

impl<W: Write> Exporter<W> {
    pub fn new(format: Format, mut out: W) -> io::Result<Self> {
        let columns = columns();
        match format {
            Format::JsonLines => {}
            Format::Json => write!(out, "[")?,
            Format::Csv => write_row(&mut out, columns.iter().map(|column| column.name.clone()))?,
        }
        Ok(Self { out, format, columns, is_empty: true })
    }

    /// Writes one run, given as the JSON that the store keeps.
    pub fn write(&mut self, record: &str) -> io::Result<()> {
        let comma = if std::mem::take(&mut self.is_empty) { "" } else { "," };
        match self.format {
            Format::JsonLines => writeln!(self.out, "{record}"),
            Format::Json => write!(self.out, "{comma}\n{record}"),
            Format::Csv => {
                let run = serde_json::from_str(record)?;
                write_row(&mut self.out, self.columns.iter().map(|column| column.cell(&run)))
            }
        }
    }

    pub fn finish(mut self) -> io::Result<()> {
        if self.format == Format::Json {
            writeln!(self.out, "\n]")?;
        }
        self.out.flush()
    }
}

/// Also quotes a cell with a semicolon or a tab, which the `csv` crate would leave bare: a
/// spreadsheet that splits there would find the start of a formula behind it.
pub fn write_row(out: &mut impl Write, cells: impl IntoIterator<Item = String>) -> io::Result<()> {
    let quoted =
        cells.into_iter().map(|cell| match cell.contains([',', ';', '\t', '"', '\r', '\n']) {
            true => format!("\"{}\"", cell.replace('"', "\"\"")),
            false => cell,
        });
    writeln!(out, "{}", quoted.collect::<Vec<_>>().join(","))
}
