//! The transfers of one iperf2 test, as the streams of a run.

use super::{Transfer, row::Row};
use crate::import::{
    builder::{Count, Stream, Test},
    findings::Assumption,
};
use jiff::SignedDuration;
use model::{Basis, Direction, Role, Scheme, Transport};

/// Which end counted, if the rows show it.
fn basis(transfer: &Transfer) -> Option<Basis> {
    let by_columns = transfer.rows.iter().rev().find_map(|row| row.columns_of);
    // Only a receiver's total counts datagrams.
    let counted = transfer.total().and_then(|total| total.sample.loss?.jitter_seconds);
    (transfer.by_server || counted.is_some()).then_some(Basis::Receiver).or(by_columns)
}

/// What tells the test from every other. It must not change, or a file would import twice.
pub(super) fn identity(transfers: &[Transfer]) -> String {
    transfers.iter().map(Transfer::last).fold(String::from("iperf2"), |text, row| {
        text + &format!(" {} {} {} {}", row.stamp, row.ends[0], row.ends[1], row.sample.bytes)
    })
}

pub(super) fn of(transfers: &[Transfer]) -> Test {
    let (first, row) = (&transfers[0], transfers[0].first());
    let is_servers = |t: &Transfer| basis(t) == Some(server_basis(t.direction));
    let elapsed = SignedDuration::from_secs(row.sample.end as i64);
    let mut test = Test {
        line: row.line,
        scheme: Scheme::Iperf2,
        role: if transfers.iter().all(is_servers) { Role::Server } else { Role::Client },
        time: row.time.and_then(|time| time.checked_sub(elapsed).ok()),
        client: Some(first.client),
        server: Some(first.server),
        ..Test::default()
    };
    if transfers.iter().any(|transfer| transfer.last().is_udp) {
        test.plan.transport = Transport::Udp;
    } else if transfers.iter().all(is_unmarked_udp) {
        test.plan.transport = Transport::Udp;
        test.assumptions.push(Assumption::Udp);
    } else if transfers.iter().any(|transfer| basis(transfer).is_none()) {
        test.assumptions.push(Assumption::Basis);
    }
    for transfer in transfers {
        let (id, direction) = (transfer.first().id.map(|id| id as u32), transfer.direction);
        let basis = basis(transfer).unwrap_or(Basis::Sender);
        let is_other_end = |stream: &Stream| {
            (stream.id, stream.direction) == (id, direction) && stream.count(basis).is_empty()
        };
        let at = test.streams.iter().position(is_other_end).unwrap_or_else(|| {
            test.streams.push(Stream::new(id, direction));
            test.streams.len() - 1
        });
        *test.streams[at].count_mut(basis) = count(transfer, basis);
        if basis == Basis::Receiver {
            test.streams[at].reordered = transfer.total().and_then(|total| total.reordered);
        }
    }
    test
}

/// TCP writes whole buffers, which are multiples of 8 KiB by default.
fn is_unmarked_udp(transfer: &Transfer) -> bool {
    const DEFAULT_DATAGRAM_BYTES: u64 = 1470;
    let bytes = transfer.last().sample.bytes;
    transfer.is_by_2_0_client
        && bytes.is_multiple_of(DEFAULT_DATAGRAM_BYTES)
        && !bytes.is_multiple_of(8192)
}

fn server_basis(direction: Direction) -> Basis {
    if direction == Direction::Up { Basis::Receiver } else { Basis::Sender }
}

fn count(transfer: &Transfer, basis: Basis) -> Count {
    // A sender's rows have the receiver's columns, with only its own count in them.
    let sample = |row: &Row| {
        let mut sample = row.sample;
        sample.sent = sample.loss.take_if(|_| basis == Basis::Sender).map(|loss| loss.total);
        sample
    };
    Count {
        intervals: transfer.intervals().iter().map(sample).collect(),
        total: transfer.total().map(sample),
    }
}
