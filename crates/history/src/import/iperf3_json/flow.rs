//! One direction of an iperf3 result.
//!
//! Totals are built from the streams, because versions 3.7 to 3.10 write both directions' sums
//! under one key. iperf3 writes 0 for a count that it never got: a server lacks the client's,
//! and an interrupted test has only its own intervals.

use super::{Document, address, count, flows_in, given, interval, items};
use crate::import::builder::warn_of_tail;
use model::{
    Basis, Direction, Flow, Measure, Role, Run, Side, StreamCount, TcpStats, UdpStats,
    text::printable, units::rate_of,
};
use serde_json::Value;

/// True if the bytes received had to be worked out from the datagrams.
pub(super) fn add(
    run: &mut Run,
    document: &Document,
    direction: Direction,
    finished: bool,
) -> bool {
    let (intervals, of_intervals) = interval::all(run, &document.intervals, direction);
    let is_counted = of_intervals.as_ref().is_some_and(|total| total.basis == Basis::Receiver);
    let flow = match finished {
        true if run.plan.is_udp() => datagram_flow(run, document, direction),
        true => byte_flow(run, document, direction),
        false => of_intervals.map(|total| Flow { total, ..Flow::default() }),
    };
    let Some(mut flow) = flow else { return false };
    let (own, buffer) = match run.role.sends() == direction {
        true => (&mut flow.sender, "sndbuf_actual"),
        false => (&mut flow.receiver, "rcvbuf_actual"),
    };
    own.buffer_bytes = given(&document.start[buffer]);
    if let Some(tcp) = &mut flow.total.tcp {
        tcp.mss_bytes = given(&document.start["tcp_mss_default"]).or(run.plan.mss_bytes);
    }
    let lacks_sum = receivers_sum(run, document, direction).is_null();
    let is_derived =
        finished && run.plan.is_udp() && flow.total.basis == Basis::Receiver && lacks_sum;
    *run.flow_mut(direction) = Some(Flow { intervals, ..flow });
    warn_of_tail(run, direction);
    is_derived && !is_counted
}

fn sum(streams: &[&Value], name: &str) -> Option<u64> {
    streams.iter().try_fold(0u64, |sum, stream| Some(sum.saturating_add(count(&stream[name])?)))
}

fn mean(streams: &[&Value], name: &str) -> Option<f64> {
    let sum: Option<f64> = streams.iter().map(|stream| stream[name].as_f64()).sum();
    Some(sum? / streams.len() as f64)
}

/// The time that iperf3 divided by. A receiver's own `seconds` is the sender's time.
fn seconds(figures: &Value) -> Option<f64> {
    let (bytes, rate) = (figures["bytes"].as_f64()?, figures["bits_per_second"].as_f64()?);
    match rate > 0.0 {
        true => Some((bytes * 8.0 / rate * 1e6).round() / 1e6),
        false => Some(figures["end"].as_f64()? - figures["start"].as_f64()?),
    }
}

/// Whether the document holds the count of the end that has `role`.
fn knows(run: &Run, role: Role) -> bool {
    run.role == Role::Client || role == Role::Server
}

/// Each stream's final figures under `key`, for the streams that flow in `direction`.
fn final_figures<'a>(
    run: &Run,
    document: &'a Document,
    key: &str,
    way: Direction,
) -> Vec<&'a Value> {
    let streams = items(&document.end["streams"]).iter().map(|stream| &stream[key]);
    streams.filter(|figures| flows_in(run, figures["sender"].as_bool(), way)).collect()
}

fn stream_count(document: &Document, index: usize, figures: &Value) -> Option<StreamCount> {
    let connections = items(&document.start["connected"]);
    let connection = connections.iter().find(|c| c["socket"] == figures["socket"]);
    Some(StreamCount {
        id: index as u32 + 1,
        local_address: connection.and_then(|connection| address(connection, "local")),
        remote_address: connection.and_then(|connection| address(connection, "remote")),
        bytes: count(&figures["bytes"])?,
        seconds: seconds(figures)?,
        ..StreamCount::default()
    })
}

fn byte_flow(run: &Run, document: &Document, direction: Direction) -> Option<Flow> {
    let side = |key: &str, role: Role| {
        let figures = final_figures(run, document, key, direction);
        let streams = figures.into_iter().enumerate().map(|(index, figures)| {
            let tcp = tcp_stats(figures, &document.end);
            Some(StreamCount { tcp, ..stream_count(document, index, figures)? })
        });
        let streams: Vec<_> = streams.collect::<Option<_>>()?;
        let seconds = streams.iter().map(|stream| stream.seconds).reduce(f64::max)?;
        knows(run, role).then(|| Side { streams, seconds, ..Side::default() })
    };
    let sender = Role::sender_of(direction);
    Flow::from_sides(side("sender", sender).as_ref(), side("receiver", sender.other()).as_ref())
}

fn tcp_stats(sender: &Value, end: &Value) -> Option<TcpStats> {
    // In a two-way test, the far sender's windows and times are this end's, mislabelled.
    let own = |name: &str| count(&sender[name]).filter(|n| *n > 0 && sender["sender"] != false);
    let time = |name: &str| own(name).map(|microseconds| microseconds as f64 / 1e6);
    Some(TcpStats {
        retransmits: Some(count(&sender["retransmits"])?),
        rtt_seconds: time("mean_rtt"),
        min_rtt_seconds: time("min_rtt"),
        max_rtt_seconds: time("max_rtt"),
        congestion_window_bytes: own("max_snd_cwnd"),
        receive_window_bytes: own("max_snd_wnd"),
        congestion: end["sender_tcp_congestion"].as_str().map(|name| printable(name, 40)),
        ..TcpStats::default()
    })
}

fn receivers_sum<'a>(run: &Run, document: &'a Document, direction: Direction) -> &'a Value {
    let reverse_of_two = run.plan.direction.each().len() == 2 && direction == Direction::Down;
    &document.end[if reverse_of_two { "sum_received_bidir_reverse" } else { "sum_received" }]
}

fn datagram_flow(run: &Run, document: &Document, direction: Direction) -> Option<Flow> {
    let streams = final_figures(run, document, "udp", direction);
    let receivers_sum = receivers_sum(run, document, direction);
    let each = streams.iter().enumerate().map(|(index, figures)| {
        let StreamCount { id, local_address, remote_address, .. } =
            stream_count(document, index, figures)?;
        let receiver = if streams.len() == 1 { receivers_sum } else { &Value::Null };
        let measure = datagram_measure(run, direction, &[figures], receiver)?;
        Some(model::StreamResult { id, local_address, remote_address, measure })
    });
    Some(Flow {
        total: datagram_measure(run, direction, &streams, receivers_sum)?,
        streams: each.collect::<Option<_>>()?,
        ..Flow::default()
    })
}

/// A stream's `bytes` are the sender's. `receiver` is the receiver's sum, which versions before
/// 3.11 lack; there the bytes received follow from the datagrams not lost.
fn datagram_measure(
    run: &Run,
    direction: Direction,
    streams: &[&Value],
    receiver: &Value,
) -> Option<Measure> {
    let size = run.plan.length_bytes?;
    let sender_seconds = streams.iter().filter_map(|figures| seconds(figures)).reduce(f64::max)?;
    let sent = knows(run, Role::sender_of(direction));
    let received = knows(run, Role::sender_of(direction).other());
    let (packets, lost) = (sum(streams, "packets")?, sum(streams, "lost_packets")?);
    let sent_bytes = sum(streams, "bytes").filter(|_| sent);
    let not_lost = packets.saturating_sub(lost).saturating_mul(size.into());
    let received_bytes = received.then(|| count(&receiver["bytes"]).unwrap_or(not_lost));
    let seconds = seconds(receiver).filter(|_| received).unwrap_or(sender_seconds);
    Some(Measure {
        bits_per_second: rate_of(received_bytes.or(sent_bytes)?, seconds),
        basis: if received { Basis::Receiver } else { Basis::Sender },
        sent_bytes,
        received_bytes,
        seconds,
        sender_seconds: sent.then_some(sender_seconds),
        tcp: None,
        udp: Some(UdpStats {
            sent: sent_bytes.map(|bytes| bytes / u64::from(size)),
            received: received_bytes.map(|bytes| bytes / u64::from(size)),
            lost: received.then_some(lost),
            jitter_seconds: mean(streams, "jitter_ms").filter(|_| received).map(|ms| ms / 1e3),
            // Only the receiver knows, and it does not tell the sender.
            reordered: sum(streams, "out_of_order").filter(|_| run.role.receives() == direction),
            datagram_bytes: Some(size),
            ..UdpStats::default()
        }),
    })
}
