//! iperf2's CSV, which has rows but no tests: this module works out which rows belong together.
//!
//! A row does not say which of its ends is the server, nor which end wrote it. Version 2.1 and
//! later put the sender first and number transfers from 1. Version 2.0 puts the writer first,
//! numbers transfers by socket (3 and up), and sends only towards the server.

mod row;
mod test;

use super::{Findings, Hints, derived_id, findings::Assumption, log::MORE_COLUMNS};
use model::{Direction, Scheme};
use row::Row;
use std::{
    cmp::Ordering,
    collections::{HashMap, HashSet},
    net::SocketAddr,
};

/// Connections made together get ports about this close.
const MAX_PORT_DISTANCE: u16 = 64;
/// How many of the latest tests a transfer may join; a server's tests can overlap.
const MAX_OPEN_TESTS: usize = 16;

/// The rows of one connection in one direction, as one end counted them.
struct Transfer {
    client: SocketAddr,
    server: SocketAddr,
    direction: Direction,
    /// The server counted, as a 2.0 row shows by naming it first.
    by_server: bool,
    is_by_2_0_client: bool,
    is_udp: bool,
    rows: Vec<Row>,
}

impl Transfer {
    fn first(&self) -> &Row {
        &self.rows[0]
    }

    fn last(&self) -> &Row {
        &self.rows[self.rows.len() - 1]
    }

    /// The row for the whole transfer; `None` if it was cut short.
    fn total(&self) -> Option<&Row> {
        Some(self.last()).filter(|row| row.sample.start == 0.0)
    }

    fn intervals(&self) -> &[Row] {
        &self.rows[..self.rows.len() - usize::from(self.total().is_some())]
    }

    fn continues_with(&self, row: &Row) -> bool {
        let last = self.last();
        let waited = row.time.zip(last.time).map(|(now, then)| now.as_second() - then.as_second());
        let (earlier, later) = (&last.sample, &row.sample);
        let finished = self.rows.len() > 1 && earlier.start == 0.0;
        let in_step = |waited| (waited as f64 - (later.end - earlier.end)).abs() <= 3.0;
        // 2.2 may date a total, and the interval before it, at the start of the test.
        let follows = later.start > 0.0 && later.start == earlier.end;
        let sums_up = later.start == 0.0 && earlier.start > 0.0 && later.end >= earlier.end;
        !finished && (follows || sums_up || waited.is_some_and(in_step))
    }

    /// Whether `self`, which comes later in the file, is part of the test that `others` began.
    fn belongs_with(&self, others: &[Self], hints: &Hints) -> bool {
        let (first, row) = (&others[0], self.first());
        // A 2.1.8 client does not know its own address in the reverse half of a two-way test.
        let same_client = self.client.ip() == first.client.ip() || self.client.port() == 0;
        if !same_client || self.server != first.server || others.len() >= 1024 {
            return false;
        }
        let last_line = others.iter().map(|other| other.last().line).max().unwrap_or(0);
        let same_connection = |other: &&Self| {
            other.first().id == row.id && (other.client == self.client || self.client.port() == 0)
        };
        let same_kind = |o: &Self| (o.direction, o.by_server) == (self.direction, self.by_server);
        if others.iter().any(|other| same_connection(&other)) {
            return !others.iter().filter(same_connection).any(same_kind);
        }
        let numbered_alike = others.iter().any(|other| other.first().id == row.id);
        if hints.separate || numbered_alike || self.is_udp != first.is_udp {
            return false;
        }
        let (own, theirs) = (self.last(), first.last());
        let ends_together = match own.time.zip(theirs.time) {
            Some((own_time, their_time)) => {
                ((own_time.as_second() - their_time.as_second()).abs() as f64)
                    < own.sample.end / 2.0
            }
            None => {
                let near =
                    |o: &Self| o.client.port().abs_diff(self.client.port()) <= MAX_PORT_DISTANCE;
                let alike = (own.sample.end - theirs.sample.end).abs() <= 0.25 * own.sample.end;
                alike && (self.is_udp || others.iter().any(near))
            }
        };
        row.line < last_line || ends_together
    }
}

pub(super) fn parse(text: &str, hints: &Hints, findings: &mut Findings) {
    let mut rows: Vec<Row> = Vec::new();
    let mut heading = None;
    for (line, text) in (1..).zip(text.lines()) {
        match Row::parse(line, text, heading, &hints.zone) {
            Some(Ok(row)) if is_sum_of(&row, &rows) => {
                findings.leave_out(line, "iperf's rows of sums (the streams are added up anew)");
            }
            Some(Ok(row)) => {
                if row.has_more {
                    findings.leave_out(line, MORE_COLUMNS);
                }
                rows.push(row);
            }
            Some(Err(message)) => findings.unreadable(line, message),
            None => heading = row::layout_of_heading(text).or(heading),
        }
    }
    let mut tests: Vec<Vec<Transfer>> = Vec::new();
    for transfer in transfers(rows, hints, findings) {
        let row = transfer.first();
        let open = if row.time.is_some() { MAX_OPEN_TESTS } else { 1 };
        match tests.iter_mut().rev().take(open).find(|test| transfer.belongs_with(test, hints)) {
            Some(test) => {
                if row.time.is_none() && row.id != test[0].first().id {
                    let message = "taking undated connections for parallel streams; if they \
                                   were tests of their own, delete the run and add --separate";
                    findings.note(row.line, message);
                }
                test.push(transfer);
            }
            None => tests.push(vec![transfer]),
        }
    }
    let mut first_with_identity = HashMap::new();
    for transfers in tests {
        let (mut test, mut identity) = (test::of(&transfers), test::identity(&transfers));
        let row = transfers[0].first();
        // A server that starts over with a running client can write the same within a second.
        let details = (row.id, row.sample.bits_per_second);
        if *first_with_identity.entry(derived_id(&identity)).or_insert(details) != details {
            identity += &format!(" {details:?}");
        }
        test.assumptions
            .extend((row.time.is_some() && !row.has_offset).then_some(Assumption::LocalZone));
        drop(transfers);
        test.finish("csv", &identity, hints, findings);
    }
}

/// Sums are worked out from the streams, unless `--sum-only` left none above them.
fn is_sum_of(row: &Row, above: &[Row]) -> bool {
    let has_same_hosts = |stream: &Row| {
        row.ends.iter().any(|end| stream.ends.iter().any(|other| other.ip() == end.ip()))
    };
    let is_near = |stream: &Row| {
        let apart = row.time.zip(stream.time).map(|(a, b)| (a.as_second() - b.as_second()).abs());
        apart.is_none_or(|apart| apart as f64 <= stream.sample.end + 1.0)
    };
    row.id.is_none()
        && above
            .last()
            .is_some_and(|last| last.id.is_some() && has_same_hosts(last) && is_near(last))
}

/// The connections of 2.0's UDP clients, each as client and server. Such a client writes its own
/// row as if for TCP, and then the server's report with the ends swapped.
fn reported_connections(rows: &[Row]) -> HashSet<[SocketAddr; 2]> {
    let key = |row: &Row| (row.ends, row.id);
    let plain: HashSet<_> = rows.iter().filter(|row| !row.is_udp).map(key).collect();
    let swapped =
        rows.iter().filter(|row| row.is_udp).map(|row| ([row.ends[1], row.ends[0]], row.id));
    swapped.filter(|key| plain.contains(key)).map(|(ends, _)| ends).collect()
}

fn count_partners(rows: &[Row]) -> HashMap<SocketAddr, u32> {
    let mut pairs: Vec<_> =
        rows.iter().map(|row| row.ends).map(|[a, b]| [a.min(b), a.max(b)]).collect();
    pairs.sort_unstable();
    pairs.dedup();
    let mut partners = HashMap::new();
    pairs.into_iter().flatten().for_each(|end| *partners.entry(end).or_default() += 1);
    partners
}

fn transfers(rows: Vec<Row>, hints: &Hints, findings: &mut Findings) -> Vec<Transfer> {
    let is_from_2_1 = |row: &Row| {
        let is_senders = row.is_udp && row.sample.loss.is_none();
        row.has_offset || matches!(row.id, Some(1 | 2)) || row.time.is_none() || is_senders
    };
    let sender_first = rows.iter().any(is_from_2_1);
    let reported = reported_connections(&rows);
    let partners = count_partners(&rows);
    let server_likeness =
        |end: SocketAddr| (hints.server_likeness(end.port(), Scheme::Iperf2), partners[&end]);
    let mut transfers: Vec<Transfer> = Vec::new();
    let mut latest: HashMap<_, usize> = HashMap::new();
    for row in rows {
        let key = (row.ends, row.id);
        if let Some(&open) = latest.get(&key).filter(|open| transfers[**open].continues_with(&row))
        {
            transfers[open].rows.push(row);
            continue;
        }
        let [first, second] = row.ends;
        let is_report = row.is_udp && reported.contains(&[second, first]);
        let is_reported = is_report || reported.contains(&row.ends);
        let server_first = match server_likeness(first).cmp(&server_likeness(second)) {
            _ if is_reported => is_report,
            // In 2.0, only a server counts datagrams.
            Ordering::Equal => row.is_udp && !sender_first,
            order => order.is_gt(),
        };
        let (client, server) = if server_first { (second, first) } else { (first, second) };
        let is_named =
            |port| port == Scheme::Iperf2.default_port() || Some(port) == hints.server_port;
        if !is_reported && (!is_named(server.port()) || server.port() == client.port()) {
            let message = "a row does not say which end is the server, so its ports decide; \
                           --server-port N says otherwise";
            findings.note(row.line, message);
        }
        let may_be_reverse = server_first && !is_reported;
        if may_be_reverse && !sender_first && hints.direction.is_none() && !row.is_udp {
            let message = "taking this for a 2.0 server's log; for a reverse test, add --down";
            findings.note(row.line, message);
        }
        let reverse =
            may_be_reverse && hints.direction.map_or(sender_first, |way| way == Direction::Down);
        latest.insert(key, transfers.len());
        transfers.push(Transfer {
            client,
            server,
            direction: if reverse { Direction::Down } else { Direction::Up },
            by_server: server_first && !reverse,
            is_by_2_0_client: !sender_first && !server_first,
            is_udp: row.is_udp || is_reported,
            rows: vec![row],
        });
    }
    transfers
}
