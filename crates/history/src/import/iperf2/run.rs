//! The transfers of one iperf2 test, as a run.

use super::{
    Transfer,
    row::{Datagrams, Row},
};
use crate::import::{Hints, derived_id};
use jiff::SignedDuration;
use model::{
    Basis, DatagramsReceived, Direction, Directions, Flow, Interval, Plan, Request, Role, Run,
    Scheme, Side, StreamCount, Target, Transport, UdpSample, units::time_from_seconds,
};

/// Only a receiver's last UDP row counts datagrams.
fn by_receiver(transfer: &Transfer) -> bool {
    let counted = |row: &Row| row.udp.is_some_and(|udp| udp.total.is_some());
    transfer.by_server || transfer.total().is_some_and(counted)
}

pub(super) fn of(test: &[Transfer], hints: &Hints) -> Run {
    let (first, row) = (&test[0], test[0].first());
    let [up, down] = Direction::ALL.map(|direction| flow(test, direction));
    let mut target =
        Target::new(Scheme::Iperf2, first.server.ip().to_string(), first.server.port());
    target.port.take_if(|port| [0, Scheme::Iperf2.default_port()].contains(port));
    let is_udp = test.iter().any(|transfer| transfer.last().udp.is_some());
    let plan = Plan {
        transport: if is_udp { Transport::Udp } else { Transport::Tcp },
        direction: match (&up, &down) {
            (Some(_), Some(_)) => Directions::Duplex,
            (None, _) => Directions::Down,
            (_, None) => Directions::Up,
        },
        time: time_from_seconds(first.last().end.round().max(1.0)),
        streams: up.iter().chain(&down).map(|f| f.streams.len() as u32).max().unwrap_or(1),
        // The rate that was asked for is not in the file; what flowed is the nearest to it.
        rate_bits_per_second: (up.as_ref().or(down.as_ref()).filter(|_| is_udp))
            .map(|flow| (flow.total.bits_per_second as u64).max(1)),
        ..Plan::default()
    };
    let elapsed = SignedDuration::from_secs(row.end as i64);
    let time = row.time.and_then(|time| time.checked_sub(elapsed).ok());
    let identity = test.iter().map(Transfer::last).fold(String::from("iperf2"), |text, row| {
        text + &format!(" {} {} {} {}", row.stamp, row.ends[0], row.ends[1], row.bytes)
    });
    let by_server = |t: &Transfer| t.direction == Direction::Up && by_receiver(t);
    let mut run = Run::new(
        derived_id(&identity),
        time.unwrap_or(hints.written),
        if test.iter().all(by_server) { Role::Server } else { Role::Client },
        first.client.ip().to_string(),
        &Request::new(target, plan),
    );
    run.imported_from = Some("iperf2-csv".into());
    run.client.address = Some(first.client);
    run.end_mut(Role::Server).address = Some(first.server);
    run.end_mut(run.role).program = Some("iperf2".into());
    run.cut_short = test.iter().any(|transfer| transfer.total().is_none());
    (run.up, run.down) = (up, down);
    if time.is_none() {
        run.warn("import-time-unknown", "iperf wrote no date, so this is the file's");
    }
    if !is_udp && !test.iter().any(by_receiver) {
        let message = "iperf's CSV does not say which end counted; the bytes stand as the sender's";
        run.warn("import-basis-unknown", message);
    }
    run
}

fn flow(test: &[Transfer], direction: Direction) -> Option<Flow> {
    let side = |basis| {
        let transfers: Vec<_> = (test.iter())
            .filter(|t| t.direction == direction && by_receiver(t) == (basis == Basis::Receiver))
            .collect();
        let streams: Vec<_> = transfers.iter().map(|transfer| count(transfer, basis)).collect();
        let seconds = streams.iter().map(|stream| stream.seconds).reduce(f64::max)?;
        Some(Side { streams, seconds, intervals: intervals(&transfers, basis), ..Side::default() })
    };
    Flow::from_sides(side(Basis::Sender).as_ref(), side(Basis::Receiver).as_ref())
}

fn count(transfer: &Transfer, basis: Basis) -> StreamCount {
    let add = |bytes: u64, row: &Row| bytes.saturating_add(row.bytes);
    let (bytes, seconds) = match transfer.total() {
        Some(total) => (total.bytes, total.seconds()),
        None => (transfer.rows.iter().fold(0, add), transfer.last().end - transfer.first().start),
    };
    let udp = transfer.total().and_then(|total| total.udp).filter(|_| basis == Basis::Receiver);
    StreamCount {
        id: transfer.first().id.unwrap_or(0) as u32,
        bytes,
        seconds,
        received: udp.and_then(|udp| {
            Some(DatagramsReceived {
                datagrams: udp.total?.saturating_sub(udp.lost),
                missing: Some(udp.lost),
                reordered: Some(udp.reordered),
                jitter_seconds: (udp.total? > udp.lost).then_some(udp.jitter_seconds),
                ..DatagramsReceived::default()
            })
        }),
        ..StreamCount::default()
    }
}

/// The streams' intervals added up, as far as every stream has them.
fn intervals(transfers: &[&Transfer], basis: Basis) -> Vec<Interval> {
    let interval = |index: usize| {
        let rows: Vec<&Row> = transfers
            .iter()
            .map(|transfer| transfer.intervals().get(index))
            .collect::<Option<_>>()?;
        let bytes = rows.iter().fold(0u64, |sum, row| sum.saturating_add(row.bytes));
        let sum = |count: fn(Datagrams) -> Option<u64>| {
            rows.iter().try_fold(0u64, |sum, row| Some(sum.saturating_add(count(row.udp?)?)))
        };
        let jitters = rows.iter().filter_map(|row| Some(row.udp?.jitter_seconds));
        let received = basis == Basis::Receiver;
        let udp = sum(|udp| Some(udp.total?.saturating_sub(udp.lost))).map(|datagrams| UdpSample {
            datagrams,
            lost: sum(|udp| Some(udp.lost)).filter(|_| received),
            reordered: sum(|udp| Some(udp.reordered)).filter(|_| received),
            jitter_seconds: received.then(|| jitters.sum::<f64>() / rows.len() as f64),
            batch_jitter_seconds: None,
        });
        let first = rows.first()?;
        Some(Interval { udp, ..Interval::new(first.start, first.end, bytes, basis) })
    };
    (0..).map_while(interval).filter(|interval| interval.end > interval.start).collect()
}
