//! One row of `iperf -y C`.

use crate::import::{
    builder::{Loss, Sample},
    ip_address,
    table::{self, number, whole_number},
};
use jiff::{
    Timestamp,
    civil::DateTime,
    tz::{Offset, TimeZone},
};
use model::{Basis, text::printable};
use std::net::{IpAddr, SocketAddr};

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Row {
    pub line: usize,
    /// The time as written, to the second, which no time zone changes.
    pub stamp: String,
    /// When the row was written. Without `-i`, 2.1.8 writes the year 1970.
    pub time: Option<Timestamp>,
    /// Only versions from 2.1.9 write the time's offset.
    pub has_offset: bool,
    pub ends: [SocketAddr; 2],
    /// `None` for a sum over streams.
    pub id: Option<u64>,
    pub sample: Sample,
    pub is_udp: bool,
    pub reordered: Option<u64>,
    /// Which end has such cells, if only one does.
    pub columns_of: Option<Basis>,
    /// It has cells that a sample has no place for.
    pub has_more: bool,
}

/// The TCP rows of 2.2 with `-e`: how many cells each kind has, and the name of its eleventh.
const LAYOUTS: [(usize, &str); 4] =
    [(17, "writecnt"), (19, "readcnt"), (25, "ttavg"), (23, "bbcnt")];
/// The name of a UDP row's eleventh cell.
const JITTER: &str = "jitter";

/// The number of columns and the eleventh's name, if `text` is a heading of 2.2.
pub(super) fn layout_of_heading(text: &str) -> Option<(usize, &'static str)> {
    let names = || text.split(table::DELIMITERS).map(|name| name.trim().trim_matches('"'));
    let eleventh = names().nth(10)?;
    let mut known = LAYOUTS.into_iter().map(|(_, name)| name).chain([JITTER]);
    let name = known.find(|name| eleventh.eq_ignore_ascii_case(name))?;
    Some((names().filter(|name| !name.is_empty()).count(), name))
}

impl Row {
    /// `None` for a line that is no row of iperf2's: one with neither its time nor its addresses.
    pub fn parse(
        line: usize,
        text: &str,
        heading: Option<(usize, &str)>,
        zone: &TimeZone,
    ) -> Option<Result<Self, String>> {
        let ip = |cell: &str| ip_address(cell.trim().trim_matches('"'));
        let starts_a_row = |delimiter: &char| {
            // A spreadsheet quotes the numbers that it wrote with commas.
            let is_quoted = text.starts_with('"') && text.contains(*delimiter);
            let quoted = is_quoted.then(|| table::rows(text, *delimiter).next()?.1.ok()).flatten();
            let cells: Vec<_> = match &quoted {
                Some(cells) => cells.iter().take(4).map(String::as_str).collect(),
                None => text.split(*delimiter).take(4).collect(),
            };
            let is_time = |cell: &str| time(cell.trim().trim_matches('"'), zone).is_some();
            matches!(cells[..], [_, one, _, other] if ip(one).and(ip(other)).is_some())
                || (cells.len() > 1 && is_time(cells[0]) && !text.contains("/sec"))
        };
        let delimiter = table::DELIMITERS.into_iter().find(starts_a_row)?;
        let mut cells = match table::rows(text, delimiter).next()?.1 {
            Ok(cells) => cells,
            Err(message) => return Some(Err(message)),
        };
        while cells.last().is_some_and(|cell| cell.trim().is_empty()) {
            cells.pop();
        }
        let [first, second] = [1, 3].map(|index| cells.get(index).and_then(|cell| ip(cell)));
        let ips = first.zip(second).ok_or_else(|| "the row lacks one of its addresses".to_owned());
        Some(ips.and_then(|ips| Self::of(line, &cells, ips.into(), delimiter, heading, zone)))
    }

    fn of(
        line: usize,
        cells: &[String],
        ips: [IpAddr; 2],
        delimiter: char,
        heading: Option<(usize, &str)>,
        zone: &TimeZone,
    ) -> Result<Self, String> {
        let cell = |index: usize| cells.get(index).map(|c| c.trim()).ok_or("the row is cut off");
        let port = |index| -> Result<u16, String> {
            whole_number(cell(index)?)?.try_into().map_err(|_| "a port is above 65535".into())
        };
        // With -e, 2.1.9 adds figures to TCP rows too, and 2.2 gives start and end a cell each.
        let (start, end, figures) = match cell(6)?.split_once('-') {
            Some((start, end)) => (start, end, 7),
            None => (cell(6)?, cell(7)?, 8),
        };
        let heading = heading.filter(|(length, _)| figures == 8 && *length == cells.len());
        let has_decimals =
            |index| cell(index).is_ok_and(|c| c.contains(['.', ',']) && whole_number(c).is_err());
        let has_jitter = has_decimals(figures + 2) && !has_decimals(figures + 3);
        let is_udp = heading.map_or(cells.len() == 14 || has_jitter, |(_, name)| name == JITTER);
        let (stamp, time) = time(cell(0)?, zone).ok_or_else(|| {
            let shown = printable(&cells[0], 40);
            format!("'{shown}' is not iperf's time, such as 20260301143000; import the original")
        })?;
        let (start, end) = (number(start, delimiter)?, number(end, delimiter)?);
        let bytes = whole_number(cell(figures)?)?;
        let bits_per_second = whole_number(cell(figures + 1)?)? as f64;
        // The row's own interval has one decimal; its rate gives the time exactly.
        let seconds = match bits_per_second > 0.0 {
            true => bytes as f64 * 8.0 / bits_per_second,
            false => end - start,
        };
        // This also catches a last row that lost digits when the file was cut.
        if end < start || (seconds - (end - start)).abs() > 0.11 + end / 100.0 {
            return Err("its bytes, interval and rate do not agree".into());
        }
        let mut row = Self {
            line,
            time: Some(time).filter(|_| !stamp.starts_with("19")),
            stamp,
            has_offset: cells[0].contains(':'),
            ends: [(ips[0], port(2)?).into(), (ips[1], port(4)?).into()],
            id: Some(cell(5)?).filter(|id| !id.starts_with('-')).map(whole_number).transpose()?,
            sample: Sample { start, end, seconds, bytes, bits_per_second, ..Sample::default() },
            is_udp,
            reordered: None,
            columns_of: None,
            has_more: cells.len() > figures + if is_udp { 7 } else { 2 },
        };
        // iperf writes -1 or nan for a figure that it lacks.
        let known = |offset: usize| {
            cell(figures + offset).map(|c| Some(c).filter(|c| !c.starts_with('-') && *c != "nan"))
        };
        let count = |offset| known(offset)?.map(whole_number).transpose();
        let mut layouts = heading.into_iter().chain(LAYOUTS).filter(|_| figures == 8);
        let layout = layouts.find(|(length, _)| *length == cells.len()).map(|(_, name)| name);
        if is_udp {
            let jitter = known(2)?.map(|cell| number(cell, delimiter)).transpose()?;
            let (lost, jitter_seconds) = (count(3)?.unwrap_or(0), jitter.map(|ms| ms / 1e3));
            row.sample.loss = count(4)?.map(|total| Loss { lost, total, jitter_seconds });
            row.reordered = count(6)?;
            row.columns_of = match row.sample.loss {
                None => Some(Basis::Sender),
                Some(_) => (lost > 0 || jitter > Some(0.0)).then_some(Basis::Receiver),
            };
        } else if layout == Some("writecnt") {
            let small = |offset| count(offset).map(|n| n.and_then(|n| u32::try_from(n).ok()));
            let measured = |offset| small(offset).map(|n| n.filter(|n| *n > 0));
            row.sample.retransmits = small(4)?;
            row.sample.window_bytes = measured(5)?.map(|kibibytes| kibibytes.saturating_mul(1024));
            (row.sample.rtt_microseconds, row.columns_of) = (measured(7)?, Some(Basis::Sender));
        } else if layout == Some("bbcnt") {
            return Err(crate::import::log::BOUNCEBACK.into());
        } else if layout.is_some() {
            row.columns_of = Some(Basis::Receiver);
        }
        Ok(row)
    }
}

/// `20260301143000`, with `.123` under -e, and from 2.1.9 with `+0100:` in front.
fn time(cell: &str, zone: &TimeZone) -> Option<(String, Timestamp)> {
    let (zone, local) = match cell.split_once(':') {
        Some((offset, local)) => {
            let offset = i32::from(offset.parse::<i16>().ok()?);
            let seconds = offset / 100 * 3600 + offset % 100 * 60;
            (TimeZone::fixed(Offset::from_seconds(seconds).ok()?), local)
        }
        None => (zone.clone(), cell),
    };
    let stamp = local.split(['.', ',']).next().filter(|stamp| stamp.len() == 14)?;
    let time = DateTime::strptime("%Y%m%d%H%M%S", stamp).ok()?.to_zoned_datetime(zone).ok()?;
    Some((stamp.to_owned(), time.timestamp()))
}
