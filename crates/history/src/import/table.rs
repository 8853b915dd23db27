//! Rows and numbers of delimited text, also after a spreadsheet has saved it.

use csv::ReaderBuilder;
use model::text::printable;

pub(super) const DELIMITERS: [char; 4] = [',', ';', '\t', '|'];

/// The rows that are not empty, each with its line number in `text`.
pub(super) fn rows(text: &str, delimiter: char) -> impl Iterator<Item = (usize, Vec<String>)> {
    let reader = ReaderBuilder::new()
        .delimiter(delimiter as u8)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    // Flexible rows of valid UTF-8 in memory cannot fail to read.
    reader.into_records().flatten().filter_map(|record| {
        let line = record.position()?.line() as usize;
        let cells: Vec<_> = record.iter().map(String::from).collect();
        cells.iter().any(|cell| !cell.trim().is_empty()).then_some((line, cells))
    })
}

/// A number that is not negative. Where commas do not part the cells, one may be its decimal mark.
pub(super) fn number(cell: &str, delimiter: char) -> Result<f64, String> {
    let cell = cell.trim();
    let parsed = match delimiter {
        ',' => cell.parse(),
        _ => cell.replacen(',', ".", 1).parse(),
    };
    parsed
        .ok()
        .filter(|number: &f64| number.is_finite() && *number >= 0.0)
        .ok_or_else(|| format!("'{}' is not a plain number such as 1234.5", printable(cell, 40)))
}

/// A whole number. "1.234" may be a thousand and more, so it is refused rather than guessed.
pub(super) fn whole_number(cell: &str) -> Result<u64, String> {
    let cell = cell.trim();
    let digits = [".0", ".00", ",0", ",00"].iter().find_map(|zeros| cell.strip_suffix(zeros));
    digits.unwrap_or(cell).parse().map_err(|_| {
        format!("'{}' is not a whole number written in full, such as 1234", printable(cell, 40))
    })
}
