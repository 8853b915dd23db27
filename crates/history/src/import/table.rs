//! Rows and numbers of delimited text, also after a spreadsheet has saved it.

use csv::{ByteRecord, ReaderBuilder};
use model::text::printable;
use std::io::Read;

pub(super) const DELIMITERS: [char; 4] = [',', ';', '\t', '|'];

/// Split into cells, a row takes many times its length.
const MAX_ROW_BYTES: u64 = 1 << 20;
const TOO_LONG: &str = "the row is longer than 1 MiB; a quote may be left open";

type Row = (usize, Result<Vec<String>, String>);

/// The rows that are not empty, each with its line number in `text`. One that is too long ends them.
pub(super) fn rows(text: &str, delimiter: char) -> impl Iterator<Item = Row> {
    let mut reader = ReaderBuilder::new()
        .delimiter(delimiter as u8)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes().take(0));
    let (mut record, mut ended) = (ByteRecord::new(), false);
    let next = move || {
        reader.get_mut().set_limit(MAX_ROW_BYTES);
        // Flexible rows in memory cannot fail to read.
        (!ended && reader.read_byte_record(&mut record).ok()?).then_some(())?;
        ended = reader.get_ref().limit() == 0;
        let cells = || record.iter().map(|cell| String::from_utf8_lossy(cell).into()).collect();
        let cells: Result<Vec<String>, _> = if ended { Err(TOO_LONG.into()) } else { Ok(cells()) };
        Some((record.position()?.line() as usize, cells))
    };
    let is_blank = |cells: &Vec<String>| cells.iter().all(|cell| cell.trim().is_empty());
    std::iter::from_fn(next).filter(move |(_, cells)| !cells.as_ref().is_ok_and(is_blank))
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
