//! One direction of a TCP test.

use super::{by_second, rate_over};
use crate::stats::Estimate;
use model::{Basis, DataPath, Direction, Flow, Role, Run, TcpStats};

const DEFAULT_MSS_BYTES: u32 = 1448;

#[derive(Debug, Clone, Copy)]
pub struct TcpReading<'a> {
    pub run: &'a Run,
    pub flow: &'a Flow,
    pub direction: Direction,
    /// Over the later half of the test, which leaves out slow start and a token bucket's burst.
    pub rate: f64,
}

/// After the sender stops, streams end one by one and the path is no longer full.
fn end_of_load(run: &Run, flow: &Flow) -> f64 {
    run.plan.time.map_or(f64::MAX, |time| time.as_secs_f64()).min(flow.total.seconds)
}

impl<'a> TcpReading<'a> {
    pub fn of(run: &'a Run, direction: Direction) -> Option<Self> {
        let flow = run.flow(direction).filter(|_| !run.plan.is_udp())?;
        let end = end_of_load(run, flow);
        let late = |interval: &&model::Interval| {
            interval.start >= 0.45 * end && interval.start.midpoint(interval.end) < end
        };
        let late: Vec<_> = flow.intervals.iter().filter(late).collect();
        // What waited behind a loss arrives in a lump, which must not open the time that counts.
        let is_lump = |at: &usize| {
            rate_over(&late[at + 1..]).is_some_and(|rest| late[*at].bits_per_second > 1.15 * rest)
        };
        let lumps = (0..late.len() / 3).rfind(is_lump).map_or(0, |at| at + 1);
        let steady = rate_over(&late[lumps..]).filter(|rate| late.len() >= 3 && *rate > 0.0);
        Some(Self { run, flow, direction, rate: steady.unwrap_or(flow.total.bits_per_second) })
    }

    /// The rate, between those of the slowest and the fastest second after slow start.
    pub fn rate_range(&self) -> Estimate {
        let end = end_of_load(self.run, self.flow);
        let settled = (0.4 + 16.0 * self.base_rtt().unwrap_or(0.0)).min(0.45 * end);
        let mut intervals = self.flow.intervals.clone();
        intervals.retain(|one| {
            one.basis != Basis::Sender && one.start >= settled && one.start.midpoint(one.end) < end
        });
        let from_each = (0..intervals.len()).map(|at| &intervals[at..intervals.len().min(at + 10)]);
        let rates = from_each.filter_map(|next| Some(by_second(next).first()?.bits_per_second));
        Estimate::within(self.rate, &rates.collect::<Vec<_>>())
    }

    pub fn stats(&self) -> Option<&'a TcpStats> {
        self.flow.total.tcp.as_ref()
    }

    pub fn sender(&self) -> Role {
        Role::sender_of(self.direction)
    }

    pub fn data_path(&self, role: Role) -> &'a DataPath {
        if role == self.sender() { &self.flow.sender } else { &self.flow.receiver }
    }

    pub fn mss_bytes(&self) -> Option<u32> {
        self.stats()?.mss_bytes
    }

    /// Whether next to nothing arrived.
    pub fn stalled(&self) -> bool {
        let bytes = self.flow.total.bits_per_second / 8.0 * self.flow.total.seconds;
        bytes < 2.0 * f64::from(DEFAULT_MSS_BYTES) && self.flow.total.seconds >= 0.5
    }

    /// The minimum RTT seen.
    pub fn base_rtt(&self) -> Option<f64> {
        let idle = self.flow.latency.and_then(|latency| latency.before());
        let connect = || self.flow.startup?.connect_seconds;
        let kernel = self.stats().and_then(|tcp| tcp.base_rtt_seconds);
        kernel.or(idle.map(|idle| idle.median_seconds)).or_else(connect)
    }

    /// The round trip of the test's own packets.
    pub fn loaded_rtt(&self) -> Option<f64> {
        let probe_rtt = || Some(self.flow.latency?.loaded?.median_seconds);
        self.stats().and_then(|tcp| tcp.rtt_seconds).or_else(probe_rtt)
    }

    /// The segments that were retransmitted, and all that were sent.
    pub fn retransmits(&self) -> Option<(f64, f64)> {
        let retransmits = self.stats()?.retransmits? as f64;
        let bytes = self.flow.total.bits_per_second / 8.0 * self.flow.total.seconds;
        let segments = bytes / f64::from(self.mss_bytes().unwrap_or(DEFAULT_MSS_BYTES));
        (segments > 0.0).then_some((retransmits, segments + retransmits))
    }

    pub fn retransmit_share(&self) -> Option<f64> {
        self.retransmits().map(|(retransmits, sent)| retransmits / sent)
    }

    /// The share of the time in which the receiver's window held the sender back.
    pub fn window_limited(&self) -> Option<f64> {
        self.share_of_time(self.stats()?.receive_window_limited_seconds?)
    }

    pub fn buffer_limited(&self) -> Option<f64> {
        self.share_of_time(self.stats()?.send_buffer_limited_seconds?)
    }

    fn share_of_time(&self, seconds: f64) -> Option<f64> {
        let whole = self.flow.total.sender_seconds.unwrap_or(self.flow.total.seconds);
        (whole > 0.0).then(|| (seconds / whole).min(1.0))
    }

    /// The share of a core that an end's busiest thread used.
    pub fn cpu(&self, role: Role) -> Option<f64> {
        // Of another program only the total is known. With one stream, that is one thread.
        let total = || self.run.end(role)?.cpu.filter(|_| self.run.plan.streams == 1);
        let thread = self.data_path(role).busiest_thread_percent.map(f64::from);
        thread.or_else(|| Some(total()?.total_percent)).map(|percent| percent / 100.0)
    }

    /// The share of the time that it wanted a core and other programs had them.
    pub fn waiting(&self, role: Role) -> f64 {
        self.data_path(role).waiting_percent.map_or(0.0, |percent| f64::from(percent) / 100.0)
    }

    /// Whether an end's thread hardly ever waited for the network.
    pub fn is_busy(&self, role: Role) -> bool {
        self.cpu(role).is_some_and(|cpu| cpu + self.waiting(role) >= 0.8)
    }
}
