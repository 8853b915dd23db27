//! goodput's own CSV: the totals of one run in each row.

use super::{Findings, Hints, table};
use crate::columns::{CSV_FORMAT, Column, Kind, columns};
use jiff::{Timestamp, civil::DateTime};
use model::{Direction, Run, text::printable};
use serde_json::{Value, json};

/// How far down the heading may be, below a title or a warning.
const MAX_HEADER_LINE: usize = 20;
const REQUIRED: [&str; 3] = ["id", "time", "target"];

fn name_of(heading: &str) -> String {
    heading.trim().trim_matches('"').trim().to_lowercase().replace([' ', '-'], "_")
}

fn is_header<'a>(cells: impl Iterator<Item = &'a str>) -> bool {
    let names: Vec<_> = cells.take(1000).map(name_of).collect();
    REQUIRED.iter().all(|required| names.iter().any(|name| name == required))
}

/// False if `text` has no heading of this format.
pub(super) fn parse(text: &str, hints: &Hints, findings: &mut Findings) -> bool {
    let mut offset = 0;
    for (above, line) in text.split_inclusive('\n').take(MAX_HEADER_LINE).enumerate() {
        let mut delimiters = table::DELIMITERS.into_iter();
        if let Some(delimiter) = delimiters.find(|d| is_header(line.split(*d))) {
            read_rows(&text[offset..], above, delimiter, hints, findings);
            return true;
        }
        offset += line.len();
    }
    false
}

fn read_rows(
    text: &str,
    lines_above: usize,
    delimiter: char,
    hints: &Hints,
    findings: &mut Findings,
) {
    let columns = columns();
    // Where each column stands. Joined exports repeat the heading, perhaps in another order.
    let (mut places, mut width): (Vec<(&Column, usize)>, _) = (Vec::new(), 0);
    // A label keeps its own spaces, unless the heading shows that every cell was given some.
    let padded =
        text.lines().next().is_some_and(|heading| heading.contains(&format!("{delimiter} ")));
    for (line, cells) in table::rows(text, delimiter) {
        let mut cells = match cells {
            Ok(cells) => cells,
            Err(message) => return findings.unreadable(lines_above + line, message),
        };
        if padded {
            cells.iter_mut().for_each(|cell| *cell = cell.trim().to_owned());
        }
        if is_header(cells.iter().map(String::as_str)) {
            let place = |column: &Column| cells.iter().position(|c| name_of(c) == column.name);
            places = columns.iter().filter_map(|column| Some((column, place(column)?))).collect();
            width = cells.len();
            if cells.iter().filter(|cell| !cell.trim().is_empty()).count() > places.len() {
                findings.leave_out(lines_above + line, "columns that goodput's export lacks");
            }
        } else if cells.iter().filter(|cell| !cell.trim().is_empty()).count() > 1 {
            let run = match cells.iter().skip(width).all(|cell| cell.trim().is_empty()) {
                true => read_run(&places, &cells, delimiter, hints),
                false => Err("it has more cells than the heading; quote text with commas".into()),
            };
            findings.run(lines_above + line, run);
        }
    }
}

fn read_run(
    places: &[(&Column, usize)],
    cells: &[String],
    delimiter: char,
    hints: &Hints,
) -> Result<Run, String> {
    let mut run = json!({
        "schema": Run::SCHEMA, "role": "client", "source": "", "plan": {}, "tags": {},
        "cut_short": false, "warnings": [], "checks": [], "client": {}, "imported_from": CSV_FORMAT,
    });
    for (column, place) in places {
        match cells.get(*place) {
            Some(cell) if !cell.trim().is_empty() => {
                let value = read_cell(column, cell, delimiter, hints);
                column.put(&mut run, value.map_err(|why| format!("{}: {why}", column.name))?);
            }
            // Some programs leave out a row's empty last cells, but these are never empty.
            None if ["role", "cut_short"].contains(&&*column.name) => {
                return Err("the row is cut off".into());
            }
            _ => {}
        }
    }
    let measured =
        Direction::ALL.map(Direction::name).into_iter().filter(|way| !run[way].is_null());
    for way in measured {
        if let Some(name) = ["bits_per_second", "seconds"].iter().find(|n| run[way][n].is_null()) {
            return Err(format!("{way}_{name} is missing"));
        }
    }
    serde_json::from_value(run).map_err(|error| error.to_string())
}

fn read_cell(column: &Column, cell: &str, delimiter: char, hints: &Hints) -> Result<Value, String> {
    let name = column.name.as_str();
    let not = |what: &str| format!("'{}' is not {what}", printable(cell, 60));
    Ok(match column.kind {
        Kind::Text if name == "time" => {
            let local = |time: DateTime| time.to_zoned_datetime(hints.zone.clone());
            let time: Result<Timestamp, _> = cell
                .trim()
                .parse()
                .or_else(|_| Ok::<_, jiff::Error>(local(cell.trim().parse()?)?.timestamp()));
            json!(time.map_err(|_| not("a time such as 2026-03-01T14:30:00Z"))?)
        }
        Kind::Text if ["label", "error"].contains(&name) => Column::unescaped(cell).into(),
        Kind::Text
            if ["transport", "direction", "role", "error_code"].contains(&name)
                || name.ends_with("basis") =>
        {
            cell.trim().to_lowercase().into()
        }
        Kind::Text => Column::unescaped(cell.trim()).into(),
        Kind::Number if name.ends_with("seconds") || name.ends_with("per_second") => {
            table::number(cell, delimiter)?.into()
        }
        Kind::Number => table::whole_number(cell)?.into(),
        Kind::Switch => match cell.trim().to_lowercase().as_str() {
            "true" | "yes" | "1" => true.into(),
            "false" | "no" | "0" => false.into(),
            _ => return Err(not("true or false")),
        },
        Kind::Object => serde_json::from_str(cell)
            .ok()
            .filter(Value::is_object)
            .ok_or_else(|| not("a JSON object"))?,
    })
}
