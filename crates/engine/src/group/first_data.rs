//! The time that a receiver's first data took, which its clock has missed.

use super::Group;
use crate::{
    Origin, Work,
    sampler::{Reading, Sampler, StreamKind},
    worker::{FIRST_BURST_NANOS, ThreadReport},
};
use std::time::Duration;

/// What a sender may take to get going.
const MAX_START_DELAY: u64 = 150_000_000;

impl Group {
    /// In nanoseconds, for a measured period that ends at `end`.
    ///
    /// The first data may come in a lump: from a tunnel, or from sockets that filled while others
    /// were still connecting. That is timed at the rate of the rest, but cannot have begun before
    /// the streams were open. Data that waited for a retransmit, or came far later than the round
    /// trip explains, was on its way all that time.
    pub(super) fn missed_time(
        &self,
        end: u64,
        readings: &[Reading],
        reports: &[ThreadReport],
    ) -> u64 {
        let (job, as_nanos) = (self.job(), |time: Duration| time.as_nanos() as u64);
        let longest = |pick: fn(&Sampler) -> Option<Duration>| {
            self.streams.iter().filter_map(pick).max().map(as_nanos)
        };
        let head_start = longest(|stream| stream.head_start);
        let applies = job.work == Work::Receive
            && job.omit.is_zero()
            && (job.origin == Origin::FirstData || head_start.is_some())
            && self.streams.iter().all(|stream| matches!(stream.kind, StreamKind::Bytes(_)));
        if !applies {
            return 0;
        }
        let (nanos, bytes) = self.measured(end, readings);
        let zero = end - nanos;
        let in_burst = |stream: &Sampler| {
            stream.slot.counts.read().first_at.is_some_and(|at| at <= zero + FIRST_BURST_NANOS)
        };
        let first = || self.streams.iter().zip(reports).filter(|(stream, _)| in_burst(stream));
        let burst: u64 = first().map(|(_, report)| report.first_burst_bytes).sum();
        let took = nanos as f64 * burst as f64 / bytes.saturating_sub(burst).max(1) as f64;
        let open_for = zero + head_start.unwrap_or(0);
        let lump = (took as u64).saturating_sub(2 * FIRST_BURST_NANOS).min(open_for);

        let round_trip = longest(|stream| stream.idle_rtt).unwrap_or(0);
        let started = self.shared.started.get().copied().unwrap_or(zero);
        let late = zero.saturating_sub(started + round_trip);
        let was_lost = burst > 0 && first().all(|(_, report)| report.began_with_gap);
        if was_lost || late > round_trip + MAX_START_DELAY { lump.max(late) } else { lump }
    }
}
