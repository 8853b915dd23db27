//! goodput's measurements in the terms of iperf3's reports, for both text and JSON.

use model::{Basis, Interval, Measure, units::rate_of};

/// What one line of a report says.
#[derive(Debug, Clone, Copy, Default)]
pub struct Row {
    pub start: f64,
    pub end: f64,
    pub bytes: u64,
    pub retransmits: Option<u64>,
    /// Datagrams sent; at a receiver, those that arrived and those that were lost.
    pub packets: Option<u64>,
    pub lost: Option<u64>,
    pub jitter_ms: Option<f64>,
}

impl Row {
    pub fn of_interval(interval: &Interval) -> Self {
        let udp = interval.udp.as_ref();
        Self {
            start: interval.start,
            end: interval.end,
            bytes: interval.bytes,
            retransmits: interval.tcp.map(|tcp| tcp.retransmits),
            packets: udp.map(|udp| udp.datagrams.saturating_add(udp.lost.unwrap_or(0))),
            lost: udp.and_then(|udp| udp.lost),
            jitter_ms: udp.and_then(|udp| jitter_ms(udp.jitter_seconds, udp.batch_jitter_seconds)),
        }
    }

    /// The sender's total. iperf3 gives it a jitter and a loss of 0.
    pub fn sent(measure: &Measure) -> Option<Self> {
        Some(Self {
            start: 0.0,
            end: measure.sender_seconds.unwrap_or(measure.seconds),
            bytes: measure.sent_bytes?,
            retransmits: measure.tcp.as_ref().and_then(|tcp| tcp.retransmits),
            packets: measure.udp.as_ref().and_then(|udp| udp.sent),
            lost: Some(0),
            jitter_ms: Some(0.0),
        })
    }

    pub fn received(measure: &Measure) -> Option<Self> {
        let udp = measure.udp.as_ref();
        Some(Self {
            start: 0.0,
            end: measure.seconds,
            bytes: measure.received_bytes.filter(|_| measure.basis == Basis::Receiver)?,
            retransmits: None,
            packets: udp.and_then(|udp| Some(udp.received?.saturating_add(udp.lost?))),
            lost: udp.and_then(|udp| udp.lost),
            jitter_ms: udp.and_then(|udp| jitter_ms(udp.jitter_seconds, udp.batch_jitter_seconds)),
        })
    }

    pub fn seconds(&self) -> f64 {
        self.end - self.start
    }

    pub fn bits_per_second(&self) -> f64 {
        rate_of(self.bytes, self.seconds())
    }

    pub fn lost_percent(&self) -> Option<f64> {
        Some(100.0 * self.lost? as f64 / self.packets?.max(1) as f64)
    }
}

fn jitter_ms(of_datagrams: Option<f64>, of_batches: Option<f64>) -> Option<f64> {
    of_datagrams.or(of_batches).map(|seconds| seconds * 1000.0)
}
