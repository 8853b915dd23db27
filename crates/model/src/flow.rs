//! What was measured in one direction. `count` builds it from what each end counted.

use crate::{Core, Latency, LatencySample, LatencySource, count::mean, units::rate_of};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::net::SocketAddr;

/// Whose count a rate is, best first.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Default, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Basis {
    #[default]
    Receiver,
    Acknowledged,
    Sender,
}

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Flow {
    #[serde(flatten)]
    pub total: Measure,
    pub streams: Vec<StreamResult>,
    /// The measured period only: a warm-up that was omitted is not here.
    pub intervals: Vec<Interval>,
    pub latency: Option<Latency>,
    pub sender: DataPath,
    pub receiver: DataPath,
    pub pacing: Option<Pacing>,
    /// File transfers only: the time before the rate's clock started.
    pub startup: Option<Startup>,
    /// File transfers only: whether the far end's disk is in the figure.
    pub far_disk: Option<bool>,
}

impl Flow {
    /// The highest jitter at any time. Of another program, only that at the end of each interval is known.
    pub fn max_jitter_seconds(&self) -> Option<f64> {
        let udp = self.total.udp.as_ref()?;
        let samples = self.intervals.iter().filter_map(|interval| interval.udp);
        let earlier = samples.filter_map(|udp| udp.jitter_seconds.or(udp.batch_jitter_seconds));
        Some(
            earlier
                .chain(udp.max_jitter_seconds)
                .fold(udp.jitter_seconds.or(udp.batch_jitter_seconds)?, f64::max),
        )
    }

    /// Each interval whose loss is known, with that in percent. A gap shows only when the next
    /// datagram comes, so an interval with none before such a gap lost all.
    pub fn loss_by_interval(&self) -> Vec<(&Interval, f64)> {
        let sample =
            |interval: &Interval| interval.udp.filter(|_| interval.basis == Basis::Receiver);
        let seen =
            self.intervals.iter().filter_map(|one| sample(one)?.lost).fold(0, u64::saturating_add);
        let mut gap_follows = self.total.udp.as_ref().is_some_and(|udp| udp.lost > Some(seen));
        let loss = |interval| {
            let udp = sample(interval)?;
            if udp.datagrams == 0 {
                return gap_follows.then_some((interval, 100.0));
            }
            gap_follows = udp.lost > Some(0);
            Some((interval, udp.loss_percent()?))
        };
        let mut losses: Vec<_> = self.intervals.iter().rev().filter_map(loss).collect();
        losses.reverse();
        losses
    }
}

/// The figures of one stream, or of all streams together.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Measure {
    pub bits_per_second: f64,
    pub basis: Basis,
    pub sent_bytes: Option<u64>,
    /// With basis `acknowledged`, the bytes that the far end acknowledged.
    pub received_bytes: Option<u64>,
    /// The time that `bits_per_second` is over.
    pub seconds: f64,
    /// How long the sender sent.
    pub sender_seconds: Option<f64>,
    pub tcp: Option<TcpStats>,
    pub udp: Option<UdpStats>,
}

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct StreamResult {
    pub id: u32,
    /// As the end that made the record saw them.
    pub local_address: Option<SocketAddr>,
    pub remote_address: Option<SocketAddr>,
    #[serde(flatten)]
    pub measure: Measure,
}

/// How one end moved the data.
#[derive(Debug, Clone, PartialEq, Eq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct DataPath {
    /// "sendfile", "discard", "gso", "gro", "copy" or "file".
    pub method: Option<String>,
    /// The socket buffer that the kernel granted, as it reports it (Linux doubles the request).
    pub buffer_bytes: Option<u64>,
    /// Where a window was asked for, how much of it was granted.
    pub granted_window_bytes: Option<u64>,
    /// CPU use of the busiest stream thread, in whole percent of a core.
    pub busiest_thread_percent: Option<u32>,
    /// The largest share of the time that a stream thread was ready to run but had no CPU.
    pub waiting_percent: Option<u32>,
    /// Where the busiest stream thread used over half of one.
    pub core: Option<Core>,
    /// The network card's NUMA node, where the stream threads were kept on it.
    pub numa_node: Option<u32>,
    /// Of a TCP receiver that tried it: the share of the bytes that it acknowledged in batches.
    pub thinned_acks_percent: Option<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Pacing {
    pub asked_bits_per_second: u64,
    pub achieved_bits_per_second: f64,
    /// How far the gaps between sends were from the planned gap.
    pub median_error_seconds: Option<f64>,
    pub p99_error_seconds: Option<f64>,
}

/// The steps before a file's data flows, each as its own duration.
#[derive(Debug, Clone, Copy, PartialEq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Startup {
    pub connect_seconds: Option<f64>,
    /// TLS or SSH handshake, and logging in.
    pub login_seconds: Option<f64>,
    /// From asking for the file to its first byte.
    pub first_byte_seconds: Option<f64>,
}

impl Startup {
    pub fn total_seconds(&self) -> f64 {
        [self.connect_seconds, self.login_seconds, self.first_byte_seconds].iter().flatten().sum()
    }
}

/// The sender's TCP counters over the measured period.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TcpStats {
    pub retransmits: Option<u64>,
    /// The mean of the kernel's smoothed round-trip time, sampled during the test.
    pub rtt_seconds: Option<f64>,
    /// The lowest and highest of those samples.
    pub min_rtt_seconds: Option<f64>,
    pub max_rtt_seconds: Option<f64>,
    /// The kernel's minimum RTT: the path with empty queues.
    pub base_rtt_seconds: Option<f64>,
    /// The largest congestion window sampled, and the largest window the receiver offered.
    pub congestion_window_bytes: Option<u64>,
    pub receive_window_bytes: Option<u64>,
    pub receive_window_limited_seconds: Option<f64>,
    pub send_buffer_limited_seconds: Option<f64>,
    pub reorder_events: Option<u64>,
    pub mss_bytes: Option<u32>,
    pub congestion: Option<String>,
    /// Whether slow start took more than a fifth of the measured period.
    pub slow_start: Option<bool>,
}

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct UdpStats {
    pub sent: Option<u64>,
    /// Distinct datagrams: duplicates are not counted here.
    pub received: Option<u64>,
    pub lost: Option<u64>,
    pub dropped_by_sender: Option<u64>,
    pub lost_in_path: Option<u64>,
    pub dropped_by_receiver: Option<u64>,
    pub reordered: Option<u64>,
    pub duplicated: Option<u64>,
    pub jitter_seconds: Option<f64>,
    /// Jitter between batches, where GRO hid the arrival times of single datagrams.
    pub batch_jitter_seconds: Option<f64>,
    /// The median one-way delay of the last quarter of the datagrams, less that of the first.
    pub delay_rise_seconds: Option<f64>,
    /// The mean one-way delay above the lowest.
    pub queue_delay_seconds: Option<f64>,
    /// Whether the receiver's socket overflowed; known even where GRO hides by how much.
    pub receiver_overflowed: Option<bool>,
    pub datagram_bytes: Option<u32>,
    /// The highest that either of the two was at any time.
    pub max_jitter_seconds: Option<f64>,
    pub delay_variation: Option<DelayVariation>,
    pub loss_bursts: Option<LossBursts>,
    /// Read only in a test that marks its packets.
    pub marks: Option<Marks>,
}

/// The DSCP and ECN bits of the datagrams as they arrived.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Marks {
    pub datagrams: u64,
    /// How many had another DSCP than they were sent with, and the DSCP of the last of those.
    pub dscp_changed: u64,
    pub changed_to: Option<u8>,
    /// How many had either ECN bit set, and how many both.
    pub ecn_capable: u64,
    pub congestion_experienced: u64,
}

impl Marks {
    /// Counts datagrams that were sent with one TOS byte and arrived with the other.
    #[inline]
    pub fn record(&mut self, sent: u8, arrived: u8, datagrams: u64) {
        self.datagrams += datagrams;
        if arrived >> 2 != sent >> 2 {
            self.dscp_changed += datagrams;
            self.changed_to = Some(arrived >> 2);
        }
        self.ecn_capable += datagrams * u64::from(arrived & 3 != 0);
        self.congestion_experienced += datagrams * u64::from(arrived & 3 == 3);
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            datagrams: self.datagrams.saturating_add(other.datagrams),
            dscp_changed: self.dscp_changed.saturating_add(other.dscp_changed),
            changed_to: other.changed_to.or(self.changed_to),
            ecn_capable: self.ecn_capable.saturating_add(other.ecn_capable),
            congestion_experienced: (self.congestion_experienced)
                .saturating_add(other.congestion_experienced),
        }
    }
}

/// One-way delay above the least (RFC 5481). Over several streams, each figure is the worst.
#[derive(Debug, Clone, Copy, PartialEq, Default, Serialize, Deserialize, JsonSchema)]
pub struct DelayVariation {
    pub median_seconds: f64,
    pub p99_seconds: f64,
    pub max_seconds: f64,
}

impl DelayVariation {
    pub(crate) fn worst(self, other: Self) -> Self {
        Self {
            median_seconds: self.median_seconds.max(other.median_seconds),
            p99_seconds: self.p99_seconds.max(other.p99_seconds),
            max_seconds: self.max_seconds.max(other.max_seconds),
        }
    }
}

/// Runs of a stream's datagrams that were all lost, a single one included.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize, JsonSchema)]
pub struct LossBursts {
    pub count: u64,
    /// In datagrams.
    pub longest: u64,
}

impl LossBursts {
    /// With one more burst, unless that is empty.
    pub fn with(self, datagrams: u64) -> Self {
        self.plus(Self { count: u64::from(datagrams > 0), longest: datagrams })
    }

    pub(crate) fn plus(self, other: Self) -> Self {
        let count = self.count.saturating_add(other.count);
        Self { count, longest: self.longest.max(other.longest) }
    }
}

pub(crate) fn loss_percent(lost: u64, received: u64) -> Option<f64> {
    let expected = lost as f64 + received as f64;
    (expected > 0.0).then(|| 100.0 * lost as f64 / expected)
}

impl UdpStats {
    pub fn loss_percent(&self) -> Option<f64> {
        loss_percent(self.lost?, self.received?)
    }
}

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Interval {
    /// Seconds since the measured period began.
    pub start: f64,
    pub end: f64,
    pub bytes: u64,
    pub bits_per_second: f64,
    pub basis: Basis,
    pub tcp: Option<TcpSample>,
    pub udp: Option<UdpSample>,
    pub latency: Option<LatencySample>,
    /// In a request/response test, how many ended in it. `bytes` are then their requests.
    pub transactions: Option<u64>,
}

impl Interval {
    pub fn new(start: f64, end: f64, bytes: u64, basis: Basis) -> Self {
        let bits_per_second = rate_of(bytes, end - start);
        Self { start, end, bytes, bits_per_second, basis, ..Self::default() }
    }

    pub fn transactions_per_second(&self) -> Option<f64> {
        Some(self.transactions.filter(|_| self.end > self.start)? as f64 / (self.end - self.start))
    }

    /// The median round trip. Imported and older runs have only TCP's estimate at the interval's end.
    pub fn round_trip(&self) -> Option<(LatencySource, f64)> {
        let is_fresh = |tcp: &TcpSample| {
            self.bytes > 0 && self.transactions.is_none() && tcp.rtt_seconds > 0.0
        };
        let estimate = self.tcp.filter(is_fresh).map(|tcp| (LatencySource::Tcp, tcp.rtt_seconds));
        self.latency.map(|latency| (latency.source, latency.median_seconds)).or(estimate)
    }

    /// This interval and the one after it, as one.
    pub fn joined(&self, next: &Self) -> Self {
        let mut joined =
            Self::new(self.start, next.end, self.bytes.saturating_add(next.bytes), self.basis);
        joined.tcp = next.tcp.map(|tcp| TcpSample {
            retransmits: tcp.retransmits.saturating_add(self.tcp.map_or(0, |t| t.retransmits)),
            ..tcp
        });
        joined.udp = next.udp.map(|udp| UdpSample {
            jitter_seconds: udp.jitter_seconds,
            batch_jitter_seconds: udp.batch_jitter_seconds,
            ..udp.plus(&self.udp.unwrap_or_default())
        });
        joined.latency = self.latency.into_iter().chain(next.latency).reduce(LatencySample::joined);
        joined.transactions =
            self.transactions.into_iter().chain(next.transactions).reduce(u64::saturating_add);
        joined
    }
}

/// A sender's TCP state at the end of an interval. Over several streams, counts and windows
/// are summed and times averaged.
#[derive(Debug, Clone, Copy, PartialEq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TcpSample {
    /// During the interval.
    pub retransmits: u64,
    pub rtt_seconds: f64,
    /// This and `path_mtu` are left out where the system lacks them: an older goodput at the
    /// other end would refuse a `null`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rtt_variation_seconds: Option<f64>,
    pub congestion_window_bytes: u64,
    pub receive_window_bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path_mtu: Option<u32>,
    pub reorder_events: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct UdpSample {
    /// Sent or received, as the interval's basis says.
    pub datagrams: u64,
    /// Gaps that opened during the interval. A late datagram may still fill one.
    pub lost: Option<u64>,
    pub reordered: Option<u64>,
    pub jitter_seconds: Option<f64>,
    pub batch_jitter_seconds: Option<f64>,
}

impl UdpSample {
    pub fn loss_percent(&self) -> Option<f64> {
        loss_percent(self.lost?, self.datagrams)
    }

    /// Several streams' samples as one: counts summed, jitter averaged.
    pub fn total(streams: &[Self]) -> Option<Self> {
        let parts: Vec<_> = streams.iter().collect();
        Some(Self {
            jitter_seconds: mean(&parts, |s| s.jitter_seconds),
            batch_jitter_seconds: mean(&parts, |s| s.batch_jitter_seconds),
            ..streams.iter().copied().reduce(|sum, next| sum.plus(&next))?
        })
    }

    /// The counts of both, with this one's jitter.
    fn plus(&self, other: &Self) -> Self {
        let add = |one: Option<u64>, other: Option<u64>| {
            one.into_iter().chain(other).reduce(u64::saturating_add)
        };
        Self {
            datagrams: self.datagrams.saturating_add(other.datagrams),
            lost: add(self.lost, other.lost),
            reordered: add(self.reordered, other.reordered),
            ..*self
        }
    }
}
