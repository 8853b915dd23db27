//! One row of `iperf -y C`.

use crate::import::table::{self, number, whole_number};
use jiff::{
    Timestamp,
    civil::DateTime,
    tz::{Offset, TimeZone},
};
use model::text::printable;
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
    pub start: f64,
    pub end: f64,
    pub bytes: u64,
    pub bits_per_second: f64,
    pub udp: Option<Datagrams>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Datagrams {
    pub jitter_seconds: f64,
    pub lost: u64,
    /// `None` in a sender's last row.
    pub total: Option<u64>,
    pub reordered: u64,
}

impl Row {
    /// The row's own interval has one decimal; its rate gives the time exactly.
    pub fn seconds(&self) -> f64 {
        match self.bits_per_second > 0.0 {
            true => self.bytes as f64 * 8.0 / self.bits_per_second,
            false => self.end - self.start,
        }
    }

    /// `None` for a line that is no row of iperf2's: one with neither its time nor its addresses.
    pub fn parse(line: usize, text: &str, zone: &TimeZone) -> Option<Result<Self, String>> {
        let ip = |cell: &str| {
            let address = cell.trim().trim_matches('"').split('%').next()?;
            address.parse().ok().map(|ip: IpAddr| ip.to_canonical())
        };
        let starts_a_row = |delimiter: &char| {
            let cells: Vec<_> = text.split(*delimiter).take(4).collect();
            let is_time = |cell: &str| time(cell.trim().trim_matches('"'), zone).is_some();
            matches!(cells[..], [_, one, _, other] if ip(one).and(ip(other)).is_some())
                || (cells.len() > 1 && is_time(cells[0]))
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
        Some(ips.and_then(|ips| Self::of(line, &cells, ips.into(), delimiter, zone)))
    }

    fn of(
        line: usize,
        cells: &[String],
        ips: [IpAddr; 2],
        delimiter: char,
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
        let has_decimals = |index| cell(index).is_ok_and(|c| c.contains(['.', ',']));
        let is_udp = cells.len() == 14 || (has_decimals(figures + 2) && !has_decimals(figures + 3));
        let datagrams = || -> Result<_, String> {
            let unsigned = |index| cell(index).map(|c| Some(c).filter(|c| !c.starts_with('-')));
            let count = |index| unsigned(index)?.map(whole_number).transpose();
            Ok(Datagrams {
                jitter_seconds: number(cell(figures + 2)?, delimiter)? / 1e3,
                lost: count(figures + 3)?.unwrap_or(0),
                total: count(figures + 4)?,
                reordered: count(figures + 6)?.unwrap_or(0),
            })
        };
        let (stamp, time) = time(cell(0)?, zone).ok_or_else(|| {
            let shown = printable(&cells[0], 40);
            format!("'{shown}' is not iperf's time, such as 20260301143000; import the original")
        })?;
        let row = Self {
            line,
            time: Some(time).filter(|_| !stamp.starts_with("19")),
            stamp,
            has_offset: cells[0].contains(':'),
            ends: [(ips[0], port(2)?).into(), (ips[1], port(4)?).into()],
            id: Some(cell(5)?).filter(|id| !id.starts_with('-')).map(whole_number).transpose()?,
            start: number(start, delimiter)?,
            end: number(end, delimiter)?,
            bytes: whole_number(cell(figures)?)?,
            bits_per_second: whole_number(cell(figures + 1)?)? as f64,
            udp: is_udp.then(datagrams).transpose()?,
        };
        // This also catches a last row that lost digits when the file was cut.
        match row.end >= row.start
            && (row.seconds() - (row.end - row.start)).abs() <= 0.11 + row.end / 100.0
        {
            true => Ok(row),
            false => Err("its bytes, interval and rate do not agree".into()),
        }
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
