//! iperf2's CSV, which has rows but no tests: this module works out which rows belong together.
//!
//! A row does not say which of its ends is the server, nor which end wrote it. Version 2.1 and
//! later put the sender first and number transfers from 1. Version 2.0 puts the writer first,
//! numbers transfers by socket (3 and up), and sends only towards the server.

mod row;
mod run;

use super::{Found, Hints, Sink, checked};
use model::{Direction, Scheme};
use row::Row;
use std::{
    collections::{HashMap, HashSet},
    net::SocketAddr,
};

/// Systems take clients' ports from here up.
const FIRST_EPHEMERAL_PORT: u16 = 32_768;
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
        Some(self.last()).filter(|row| row.start == 0.0)
    }

    fn intervals(&self) -> &[Row] {
        &self.rows[..self.rows.len() - usize::from(self.total().is_some())]
    }

    fn continues_with(&self, row: &Row) -> bool {
        let last = self.last();
        let waited = row.time.zip(last.time).map(|(now, then)| now.as_second() - then.as_second());
        let finished = self.rows.len() > 1 && last.start == 0.0;
        !finished
            && waited.is_some_and(|waited| (waited as f64 - (row.end - last.end)).abs() <= 3.0)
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
        if hints.separate || numbered_alike || row.udp.is_some() != first.first().udp.is_some() {
            return false;
        }
        let (own, theirs) = (self.last(), first.last());
        let ends_together = match own.time.zip(theirs.time) {
            Some((own_time, their_time)) => {
                ((own_time.as_second() - their_time.as_second()).abs() as f64) < own.end / 2.0
            }
            None => {
                let near =
                    |o: &Self| o.client.port().abs_diff(self.client.port()) <= MAX_PORT_DISTANCE;
                let alike = (own.end - theirs.end).abs() <= 0.25 * own.end;
                alike && (row.udp.is_some() || others.iter().any(near))
            }
        };
        row.line < last_line || ends_together
    }
}

pub(super) fn parse(text: &str, hints: &Hints, sink: Sink) {
    let mut rows = Vec::new();
    for (line, text) in (1..).zip(text.lines()) {
        match Row::parse(line, text, &hints.zone) {
            Some(Ok(row)) => rows.push(row),
            Some(Err(message)) => sink(Found::Unreadable { line, message }),
            None => {}
        }
    }
    // Sums are worked out from the streams, unless --sum-only left nothing else.
    if rows.iter().any(|row| row.id.is_some()) {
        rows.retain(|row| row.id.is_some());
    }
    let mut noted = HashSet::new();
    let mut note = |line, message: &'static str| {
        if noted.insert(message) {
            sink(Found::Note { line, message: message.into() });
        }
    };
    let mut tests: Vec<Vec<Transfer>> = Vec::new();
    for transfer in transfers(rows, hints, &mut note) {
        let row = transfer.first();
        if row.time.is_none() {
            note(row.line, "iperf wrote no date (2.1.8 needs -i for that); using the file's");
        }
        let open = if row.time.is_some() { MAX_OPEN_TESTS } else { 1 };
        match tests.iter_mut().rev().take(open).find(|test| transfer.belongs_with(test, hints)) {
            Some(test) => {
                if row.time.is_none() && row.id != test[0].first().id {
                    let message = "taking undated connections for parallel streams; if they \
                                   were tests of their own, delete the run and add --separate";
                    note(row.line, message);
                }
                test.push(transfer);
            }
            None => tests.push(vec![transfer]),
        }
    }
    for test in tests {
        sink(checked(test[0].first().line, Ok(run::of(&test, hints))));
    }
}

fn transfers(
    rows: Vec<Row>,
    hints: &Hints,
    note: &mut impl FnMut(usize, &'static str),
) -> Vec<Transfer> {
    let sender_first = rows.iter().any(|row| row.has_offset || matches!(row.id, Some(1 | 2)));
    let mut partners: HashMap<SocketAddr, HashSet<SocketAddr>> = HashMap::new();
    for [one, other] in rows.iter().map(|row| row.ends) {
        partners.entry(one).or_default().insert(other);
        partners.entry(other).or_default().insert(one);
    }
    let server_likeness = |end: SocketAddr| {
        let port = end.port();
        let known = (Some(port) == hints.server_port, port == Scheme::Iperf2.default_port());
        (port != 0, known, port < FIRST_EPHEMERAL_PORT, partners[&end].len())
    };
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
        let server_first = server_likeness(first) > server_likeness(second);
        if server_likeness(first) == server_likeness(second) {
            note(
                row.line,
                "taking the second address for the server; --server-port says otherwise",
            );
        }
        let reverse = server_first && (sender_first || hints.direction == Some(Direction::Down));
        if server_first && !sender_first && hints.direction.is_none() && row.udp.is_none() {
            note(row.line, "taking this for a 2.0 server's log; for a reverse test, add --down");
        }
        let reverse = reverse && hints.direction != Some(Direction::Up);
        latest.insert(key, transfers.len());
        transfers.push(Transfer {
            client: if server_first { second } else { first },
            server: if server_first { first } else { second },
            direction: if reverse { Direction::Down } else { Direction::Up },
            by_server: server_first && !reverse,
            rows: vec![row],
        });
    }
    transfers
}
