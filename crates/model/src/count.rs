//! What one end counted in one direction, and how two ends' counts become a [`Flow`].

use crate::{
    Basis, DataPath, DelayVariation, Flow, Interval, Latency, LossBursts, Marks, Measure, Pacing,
    StreamResult, TcpStats, UdpStats, units::rate_of,
};
use serde::{Deserialize, Serialize};
use std::net::SocketAddr;

/// One end's account of one direction. Two goodputs exchange it; for any other peer, a session
/// fills in what that peer reported and leaves the rest `None`.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Side {
    pub streams: Vec<StreamCount>,
    /// The measured period, from the common start to the end of the last stream.
    pub seconds: f64,
    #[serde(skip)]
    pub intervals: Vec<Interval>,
    pub path: DataPath,
    pub pacing: Option<Pacing>,
    pub latency: Option<Latency>,
    #[serde(skip)]
    pub transactions: Option<crate::Transactions>,
}

impl Side {
    pub fn bytes(&self) -> u64 {
        self.streams.iter().fold(0, |sum, stream| sum.saturating_add(stream.bytes))
    }
}

/// One stream's counts over the measured period, with the omitted warm-up apart.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StreamCount {
    pub id: u32,
    #[serde(skip)]
    pub local_address: Option<SocketAddr>,
    #[serde(skip)]
    pub remote_address: Option<SocketAddr>,
    pub bytes: u64,
    /// Bytes of the warm-up. `None` where the peer does not say.
    pub omitted_bytes: Option<u64>,
    /// At most how many bytes waited behind a lost segment until after the warm-up.
    #[serde(skip)]
    pub early_bytes: u64,
    pub seconds: f64,
    /// Of a sender's `bytes`, those that the far end has acknowledged.
    pub acknowledged_bytes: Option<u64>,
    pub tcp: Option<TcpStats>,
    pub sent: Option<DatagramsSent>,
    pub received: Option<DatagramsReceived>,
}

#[derive(Debug, Clone, Copy, PartialEq, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct DatagramsSent {
    pub datagrams: u64,
    pub omitted: u64,
    /// Of `datagrams`, those that the sending host refused to pass on.
    pub dropped: Option<u64>,
    pub datagram_bytes: Option<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct DatagramsReceived {
    /// Distinct datagrams.
    pub datagrams: u64,
    /// Gaps below the highest sequence number seen, which leaves out tail loss. `None` where
    /// datagrams carry no number.
    pub missing: Option<u64>,
    /// How many datagrams, arrived or not, this end assigned to the warm-up.
    pub omitted: Option<u64>,
    pub omitted_missing: u64,
    /// The last datagrams, which came or not after this end had stopped counting.
    #[serde(skip)]
    pub uncounted: u64,
    pub reordered: Option<u64>,
    pub duplicated: Option<u64>,
    /// Dropped at the socket. `None` where unknown, as after an overflow under GRO.
    pub dropped: Option<u64>,
    pub overflowed: Option<bool>,
    pub delay_rise_seconds: Option<f64>,
    pub queue_delay_seconds: Option<f64>,
    pub jitter_seconds: Option<f64>,
    pub batch_jitter_seconds: Option<f64>,
    pub max_jitter_seconds: Option<f64>,
    pub delay_variation: Option<DelayVariation>,
    /// Among the `missing`.
    pub loss_bursts: Option<LossBursts>,
    pub marks: Option<Marks>,
}

impl Flow {
    /// Joins the two ends' accounts, preferring the receiver's. `None` if neither measured
    /// anything.
    pub fn from_sides(sender: Option<&Side>, receiver: Option<&Side>) -> Option<Self> {
        let [sender, receiver] = [sender, receiver].map(|side| side.filter(|s| s.seconds > 0.0));
        let lead = receiver.or(sender)?;
        let counterpart = |side: &'_ Side, id| side.streams.iter().find(|s| s.id == id).cloned();
        let streams: Vec<_> = (lead.streams.iter())
            .map(|stream| {
                let sent = sender.and_then(|side| counterpart(side, stream.id));
                let received = receiver.map(|_| stream);
                let known = |pick: fn(&StreamCount) -> Option<SocketAddr>| {
                    pick(stream).or(sent.as_ref().and_then(pick))
                };
                StreamResult {
                    id: stream.id,
                    local_address: known(|count| count.local_address),
                    remote_address: known(|count| count.remote_address),
                    measure: stream_measure(stream, sent.as_ref(), received),
                }
            })
            .collect();
        let measures: Vec<_> = streams.iter().map(|stream| &stream.measure).collect();
        let total = total_measure(&measures, lead.seconds, sender.map(|side| side.seconds))?;
        Some(Self {
            total,
            streams,
            intervals: until(intervals(sender, receiver), lead.seconds, receiver.map(Side::bytes)),
            sender: sender.map(|side| side.path.clone()).unwrap_or_default(),
            receiver: receiver.map(|side| side.path.clone()).unwrap_or_default(),
            pacing: sender.and_then(|side| side.pacing),
            latency: sender.into_iter().chain(receiver).find_map(|side| side.latency),
            ..Self::default()
        })
    }
}

/// The receiver's intervals where there are any, each with the sender's TCP state of that time
/// and the better round trip of the two.
fn intervals(sender: Option<&Side>, receiver: Option<&Side>) -> Vec<Interval> {
    let sent = sender.map_or(&[][..], |side| &side.intervals);
    let mut received = receiver.map(|side| side.intervals.clone()).unwrap_or_default();
    if received.is_empty() {
        return sent.to_vec();
    }
    for (interval, sent) in received.iter_mut().zip(sent) {
        if (interval.start - sent.start).abs() < (sent.end - sent.start) / 2.0 {
            interval.tcp = sent.tcp;
            interval.latency =
                interval.latency.into_iter().chain(sent.latency).min_by_key(|one| one.source);
        }
    }
    received
}

/// Leaves out the time after the data, in which an end only waited to be told that it was over,
/// or for the acknowledgement of what had been `received`.
fn until(mut intervals: Vec<Interval>, seconds: f64, received: Option<u64>) -> Vec<Interval> {
    let counted = intervals.iter().fold(0u64, |sum, one| sum.saturating_add(one.bytes));
    let had_arrived = |one: &Interval| match one.basis {
        Basis::Receiver => true,
        Basis::Acknowledged => received >= Some(counted),
        Basis::Sender => false,
    };
    while intervals.last().is_some_and(|last| last.start >= seconds && last.bytes == 0) {
        intervals.pop();
    }
    while let [.., before, last] = &mut intervals[..]
        && last.start >= seconds
        && had_arrived(last)
    {
        *before = before.joined(last);
        intervals.pop();
    }
    let overhangs =
        |last: &&mut Interval| last.start < seconds && last.end > seconds && had_arrived(last);
    if let Some(last) = intervals.last_mut().filter(overhangs) {
        (last.end, last.bits_per_second) = (seconds, rate_of(last.bytes, seconds - last.start));
    }
    intervals
}

fn stream_measure(
    lead: &StreamCount,
    sent: Option<&StreamCount>,
    received: Option<&StreamCount>,
) -> Measure {
    let (basis, bytes) = match (received, lead.acknowledged_bytes) {
        (Some(_), _) => (Basis::Receiver, lead.bytes),
        (None, Some(acknowledged)) => (Basis::Acknowledged, acknowledged),
        (None, None) => (Basis::Sender, lead.bytes),
    };
    let udp = udp_stats(sent.and_then(|s| s.sent), received.and_then(|r| r.received));
    // Each end times the warm-up by its own clock. Moving the sender's boundary to the
    // receiver's makes both count the same bytes.
    let sent_bytes = sent.map(|sent| {
        let aligned = match (&udp, sent.sent) {
            (Some(udp), Some(own)) if udp.sent != Some(own.datagrams) => {
                udp.sent.zip(udp.datagram_bytes).map(|(n, size)| n.saturating_mul(size.into()))
            }
            (Some(_), _) => None,
            (None, _) => (sent.omitted_bytes.zip(received.and_then(|r| r.omitted_bytes)))
                .map(|(own, theirs)| sent.bytes.saturating_add(own).saturating_sub(theirs)),
        };
        aligned.unwrap_or(sent.bytes)
    });
    Measure {
        bits_per_second: rate_of(bytes, lead.seconds),
        basis,
        sent_bytes,
        received_bytes: (basis != Basis::Sender).then_some(bytes),
        seconds: lead.seconds,
        sender_seconds: sent.map(|sent| sent.seconds),
        tcp: sent.and_then(|sent| sent.tcp.clone()),
        udp,
    }
}

fn udp_stats(sent: Option<DatagramsSent>, received: Option<DatagramsReceived>) -> Option<UdpStats> {
    if sent.is_none() && received.is_none() {
        return None;
    }
    let count = sent.map(|sent| match received.and_then(|received| received.omitted) {
        Some(omitted) => sent.datagrams.saturating_add(sent.omitted).saturating_sub(omitted),
        None => sent.datagrams,
    });
    let lost = received.and_then(|received| match count {
        Some(count) => {
            Some(count.saturating_sub(received.datagrams).saturating_sub(received.uncounted))
        }
        None => received.missing,
    });
    // A host's counter that exceeds the loss counted something else, such as duplicates.
    let within_loss = |dropped: Option<u64>| dropped.filter(|n| lost.is_none_or(|lost| *n <= lost));
    let by_sender = within_loss(sent.and_then(|sent| sent.dropped));
    let by_receiver = within_loss(received.and_then(|received| received.dropped));
    let in_path = || lost?.checked_sub(by_sender?)?.checked_sub(by_receiver?);
    Some(UdpStats {
        sent: count,
        received: received.map(|received| received.datagrams),
        lost,
        dropped_by_sender: by_sender,
        lost_in_path: in_path(),
        dropped_by_receiver: by_receiver,
        reordered: received.and_then(|received| received.reordered),
        duplicated: received.and_then(|received| received.duplicated),
        jitter_seconds: received.and_then(|received| received.jitter_seconds),
        batch_jitter_seconds: received.and_then(|received| received.batch_jitter_seconds),
        delay_rise_seconds: received.and_then(|received| received.delay_rise_seconds),
        queue_delay_seconds: received.and_then(|received| received.queue_delay_seconds),
        receiver_overflowed: received.and_then(|received| received.overflowed),
        datagram_bytes: sent.and_then(|sent| sent.datagram_bytes),
        max_jitter_seconds: received.and_then(|received| received.max_jitter_seconds),
        delay_variation: received.and_then(|received| received.delay_variation),
        marks: received.and_then(|received| received.marks),
        // What is lost beyond the gaps was lost at the end, in one burst.
        loss_bursts: received.and_then(|received| {
            Some(received.loss_bursts?.with(lost?.saturating_sub(received.missing.unwrap_or(0))))
        }),
    })
}

/// A sum is known only if every part is.
fn sum<T>(parts: &[&T], pick: impl Fn(&T) -> Option<u64>) -> Option<u64> {
    parts.iter().try_fold(0u64, |sum, part| Some(sum.saturating_add(pick(part)?)))
}

/// The mean of the parts that are known.
pub(crate) fn mean<T>(parts: &[&T], pick: impl Fn(&T) -> Option<f64>) -> Option<f64> {
    let known: Vec<_> = parts.iter().filter_map(|part| pick(part)).collect();
    (!known.is_empty()).then(|| known.iter().sum::<f64>() / known.len() as f64)
}

fn total_measure(
    streams: &[&Measure],
    seconds: f64,
    sender_seconds: Option<f64>,
) -> Option<Measure> {
    let basis = streams.iter().map(|stream| stream.basis).max()?;
    let sent_bytes = sum(streams, |stream| stream.sent_bytes);
    let received_bytes = sum(streams, |stream| stream.received_bytes);
    let tcp: Vec<_> = streams.iter().filter_map(|stream| stream.tcp.as_ref()).collect();
    let udp: Vec<_> = streams.iter().filter_map(|stream| stream.udp.as_ref()).collect();
    Some(Measure {
        bits_per_second: rate_of(received_bytes.or(sent_bytes)?, seconds),
        basis,
        sent_bytes,
        received_bytes,
        seconds,
        sender_seconds,
        tcp: total_tcp(&tcp),
        udp: total_udp(&udp),
    })
}

fn total_tcp(streams: &[&TcpStats]) -> Option<TcpStats> {
    let first = streams.first()?;
    let each = |pick: fn(&TcpStats) -> Option<f64>| streams.iter().filter_map(move |s| pick(s));
    Some(TcpStats {
        retransmits: sum(streams, |s| s.retransmits),
        rtt_seconds: mean(streams, |s| s.rtt_seconds),
        min_rtt_seconds: each(|s| s.min_rtt_seconds).reduce(f64::min),
        max_rtt_seconds: each(|s| s.max_rtt_seconds).reduce(f64::max),
        base_rtt_seconds: each(|s| s.base_rtt_seconds).reduce(f64::min),
        congestion_window_bytes: sum(streams, |s| s.congestion_window_bytes),
        receive_window_bytes: sum(streams, |s| s.receive_window_bytes),
        receive_window_limited_seconds: mean(streams, |s| s.receive_window_limited_seconds),
        send_buffer_limited_seconds: mean(streams, |s| s.send_buffer_limited_seconds),
        reorder_events: sum(streams, |s| s.reorder_events),
        mss_bytes: first.mss_bytes,
        congestion: first.congestion.clone(),
        slow_start: streams.iter().filter_map(|s| s.slow_start).min(),
    })
}

fn total_udp(streams: &[&UdpStats]) -> Option<UdpStats> {
    Some(UdpStats {
        datagram_bytes: streams.first()?.datagram_bytes,
        sent: sum(streams, |s| s.sent),
        received: sum(streams, |s| s.received),
        lost: sum(streams, |s| s.lost),
        dropped_by_sender: sum(streams, |s| s.dropped_by_sender),
        lost_in_path: sum(streams, |s| s.lost_in_path),
        dropped_by_receiver: sum(streams, |s| s.dropped_by_receiver),
        reordered: sum(streams, |s| s.reordered),
        duplicated: sum(streams, |s| s.duplicated),
        jitter_seconds: mean(streams, |s| s.jitter_seconds),
        batch_jitter_seconds: mean(streams, |s| s.batch_jitter_seconds),
        delay_rise_seconds: mean(streams, |s| s.delay_rise_seconds),
        queue_delay_seconds: mean(streams, |s| s.queue_delay_seconds),
        receiver_overflowed: streams.iter().filter_map(|s| s.receiver_overflowed).max(),
        max_jitter_seconds: streams.iter().filter_map(|s| s.max_jitter_seconds).reduce(f64::max),
        delay_variation: (streams.iter().filter_map(|s| s.delay_variation))
            .reduce(DelayVariation::worst),
        marks: streams.iter().filter_map(|s| s.marks).reduce(Marks::plus),
        loss_bursts: (streams.iter())
            .try_fold(LossBursts::default(), |sum, s| Some(sum.plus(s.loss_bursts?))),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn side(stream: StreamCount) -> Side {
        Side {
            seconds: 2.0,
            streams: vec![StreamCount { seconds: 2.0, ..stream }],
            ..Side::default()
        }
    }

    fn udp(sent: DatagramsSent, received: DatagramsReceived) -> UdpStats {
        let sender = side(StreamCount { sent: Some(sent), ..StreamCount::default() });
        let receiver = side(StreamCount { received: Some(received), ..StreamCount::default() });
        Flow::from_sides(Some(&sender), Some(&receiver)).unwrap().total.udp.unwrap()
    }

    #[test]
    fn the_best_count_sets_the_rate() {
        let mut sender = side(StreamCount { bytes: 1000, ..StreamCount::default() });
        let receiver = side(StreamCount { bytes: 500, ..StreamCount::default() });
        let rate = |sender: &Side, receiver| {
            let total = Flow::from_sides(Some(sender), receiver).unwrap().total;
            (total.basis, total.bits_per_second)
        };
        assert_eq!(rate(&sender, None), (Basis::Sender, 4000.0));
        sender.streams[0].acknowledged_bytes = Some(750);
        assert_eq!(rate(&sender, None), (Basis::Acknowledged, 3000.0));
        assert_eq!(rate(&sender, Some(&receiver)), (Basis::Receiver, 2000.0));
        assert_eq!(Flow::from_sides(None, None), None);
    }

    #[test]
    fn loss_includes_the_tail_and_is_split_by_place() {
        let stats = udp(
            DatagramsSent { datagrams: 100, dropped: Some(2), ..Default::default() },
            DatagramsReceived {
                datagrams: 80,
                missing: Some(10),
                dropped: Some(3),
                ..Default::default()
            },
        );
        assert_eq!((stats.lost, stats.lost_in_path), (Some(20), Some(15)));
    }

    #[test]
    fn an_unknown_part_leaves_the_path_loss_unknown() {
        let stats = udp(
            DatagramsSent { datagrams: 100, dropped: Some(0), ..Default::default() },
            DatagramsReceived { datagrams: 80, ..Default::default() },
        );
        assert_eq!((stats.lost, stats.lost_in_path), (Some(20), None));
    }

    #[test]
    fn the_warm_up_ends_at_the_same_datagram_for_both_ends() {
        let stats = udp(
            DatagramsSent { datagrams: 100, omitted: 50, ..Default::default() },
            DatagramsReceived { datagrams: 103, omitted: Some(47), ..Default::default() },
        );
        assert_eq!((stats.sent, stats.lost), (Some(103), Some(0)));
    }
}
