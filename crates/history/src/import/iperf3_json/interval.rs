//! The intervals of an iperf3 result.

use super::flows_in;
use crate::import::{
    Findings,
    builder::{STREAM_INTERVALS, TCP_INTERVALS},
    log::OMITTED,
};
use model::{Basis, Direction, Interval, Measure, Run, TcpSample, TcpStats, UdpSample, UdpStats};
use serde::Deserialize;

#[derive(Deserialize)]
pub(in crate::import) struct Report {
    #[serde(default)]
    streams: Box<[Figures]>,
}

/// One stream's. Counts are floats, because old versions print large ones so.
#[derive(Deserialize)]
struct Figures {
    start: Option<f64>,
    end: Option<f64>,
    bytes: Option<f64>,
    retransmits: Option<f64>,
    snd_cwnd: Option<f64>,
    snd_wnd: Option<f64>,
    rtt: Option<f64>,
    rttvar: Option<f64>,
    pmtu: Option<f64>,
    reorder: Option<f64>,
    packets: Option<f64>,
    lost_packets: Option<f64>,
    jitter_ms: Option<f64>,
    omitted: Option<bool>,
    sender: Option<bool>,
}

type Pick = fn(&Figures) -> Option<f64>;

fn sum(streams: &[&Figures], pick: Pick) -> Option<u64> {
    let count = |stream| pick(stream).filter(|count| *count >= 0.0).map(|count| count as u64);
    streams.iter().try_fold(0u64, |sum, stream| Some(sum.saturating_add(count(stream)?)))
}

fn mean(streams: &[&Figures], pick: Pick) -> Option<f64> {
    Some(streams.iter().map(|stream| pick(stream)).sum::<Option<f64>>()? / streams.len() as f64)
}

fn interval(streams: &[&Figures], basis: Basis) -> Option<Interval> {
    let first = streams.first()?;
    let (start, end) = (first.start?, first.end?);
    let tcp = || {
        Some(TcpSample {
            retransmits: sum(streams, |s| s.retransmits)?,
            rtt_seconds: mean(streams, |s| s.rtt)? / 1e6,
            rtt_variation_seconds: mean(streams, |s| s.rttvar).map(|micros| micros / 1e6),
            congestion_window_bytes: sum(streams, |s| s.snd_cwnd)?,
            receive_window_bytes: sum(streams, |s| s.snd_wnd),
            path_mtu: sum(&streams[..1], |s| s.pmtu).and_then(|mtu| mtu.try_into().ok()),
            reorder_events: sum(streams, |s| s.reorder),
        })
    };
    // A datagram that comes after its interval makes the count negative.
    let lost = sum(streams, |s| s.lost_packets.map(|lost| lost.max(0.0)));
    let udp = sum(streams, |s| s.packets).map(|packets| UdpSample {
        datagrams: packets.saturating_sub(lost.unwrap_or(0)),
        lost,
        jitter_seconds: mean(streams, |s| s.jitter_ms).map(|ms| ms / 1e3),
        ..UdpSample::default()
    });
    let interval = Interval::new(start, end, sum(streams, |s| s.bytes)?, basis);
    (end > start).then(|| Interval { tcp: tcp(), udp, ..interval })
}

/// The intervals of one direction, and what they add up to.
pub(super) fn all(
    run: &Run,
    reports: &[Report],
    way: Direction,
) -> (Vec<Interval>, Option<Measure>) {
    let basis = if run.role.sends() == way { Basis::Sender } else { Basis::Receiver };
    let (mut intervals, mut retransmits) =
        (Vec::<Interval>::new(), (basis == Basis::Sender).then_some(0u64));
    for report in reports {
        let counts = |s: &&Figures| flows_in(run, s.sender, way) && s.omitted != Some(true);
        let streams: Vec<_> = report.streams.iter().filter(counts).collect();
        // A server whose client was interrupted reports its last interval twice.
        let is_new = |next: &Interval| intervals.last().is_none_or(|last| next.end > last.end);
        if let Some(next) = interval(&streams, basis).filter(is_new) {
            let more = sum(&streams, |s| s.retransmits);
            retransmits = retransmits.zip(more).map(|(sum, more)| sum.saturating_add(more));
            intervals.push(next);
        }
    }
    let whole = intervals.iter().cloned().reduce(|whole, next| whole.joined(&next));
    let total = whole.map(|whole| {
        let of = |end, count| (basis == end).then_some(count);
        Measure {
            bits_per_second: whole.bits_per_second,
            basis,
            sent_bytes: of(Basis::Sender, whole.bytes),
            received_bytes: of(Basis::Receiver, whole.bytes),
            seconds: whole.end - whole.start,
            sender_seconds: None,
            tcp: retransmits.map(|_| TcpStats { retransmits, ..TcpStats::default() }),
            udp: whole.udp.map(|udp| UdpStats {
                sent: of(Basis::Sender, udp.datagrams),
                received: of(Basis::Receiver, udp.datagrams),
                lost: udp.lost,
                jitter_seconds: udp.jitter_seconds,
                ..UdpStats::default()
            }),
        }
    });
    (intervals, total)
}

pub(super) fn name_unused(line: usize, reports: &[Report], findings: &mut Findings) {
    let any = |has: fn(&Figures) -> bool| reports.iter().flat_map(|r| &r.streams).any(has);
    let has_parallel = |report: &Report| {
        let alike =
            |first: &Figures| report.streams.iter().filter(|s| s.sender == first.sender).count();
        report.streams.first().is_some_and(|first| alike(first) > 1)
    };
    for (is_there, figures) in [
        (any(|s| s.omitted == Some(true)), OMITTED),
        (any(|s| s.retransmits.is_some() && s.rtt.and(s.snd_cwnd).is_none()), TCP_INTERVALS),
        (reports.iter().any(has_parallel), STREAM_INTERVALS),
    ] {
        if is_there {
            findings.leave_out(line, figures);
        }
    }
}
