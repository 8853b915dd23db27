//! When to send next, for a given rate. Time is an argument, in nanoseconds.
//!
//! Every wake-up is a little late. Ignoring that would lower the rate, and making it up at once
//! would be a burst that small queues drop. So small debts are repaid slowly, and a real stall
//! is written off.

use hdrhistogram::Histogram;

/// Lateness beyond this, and beyond the slack, is a stall, and is not made up.
const MAX_DEBT: f64 = 50e6;
/// This many late sends may go back to back: few enough for a queue of ten packets.
const SLACK_GAPS: f64 = 3.0;
/// How much faster than the rate a debt is repaid.
const REPAY_FACTOR: f64 = 1.05;

#[derive(Debug)]
pub(crate) struct Pacer {
    nanos_per_byte: f64,
    /// The least lateness that may be made up at once.
    slack: f64,
    planned: f64,
    earliest: f64,
    /// When the last send happened, and the gap that should follow it.
    last: Option<(u64, f64)>,
    pub gap_errors: Histogram<u32>,
}

impl Pacer {
    pub fn new(bits_per_second: f64, start: u64, slack: u64) -> Self {
        const MAX_ERROR: u64 = 1_000_000_000;
        Self {
            nanos_per_byte: 8e9 / bits_per_second,
            slack: slack as f64,
            planned: start as f64,
            earliest: start as f64,
            last: None,
            gap_errors: Histogram::new_with_bounds(16, MAX_ERROR, 2)
                .expect("the bounds are constant and valid"),
        }
    }

    /// When the next send may happen.
    pub fn due(&self) -> u64 {
        self.planned.max(self.earliest) as u64
    }

    /// The planned gap after the last send.
    pub fn gap(&self) -> u64 {
        self.last.map_or(0, |(_, gap)| gap as u64)
    }

    pub fn sent(&mut self, bytes: u64, now: u64) {
        let gap = bytes as f64 * self.nanos_per_byte;
        if let Some((then, planned_gap)) = self.last.replace((now, gap)) {
            self.gap_errors
                .saturating_record((now.saturating_sub(then) as f64 - planned_gap).abs() as u64);
        }
        let now = now as f64;
        let slack = self.slack.max(SLACK_GAPS * gap);
        if now - self.planned > MAX_DEBT.max(slack) {
            self.planned = now;
        }
        self.planned += gap;
        self.earliest = self.earliest.max(now - slack) + gap / REPAY_FACTOR;
    }
}

/// Learns how late sleeps end, so that a wait can sleep almost all the way and spin the rest.
#[derive(Debug)]
pub(crate) struct Oversleep {
    nanos: u64,
    /// What the system's timer cannot resolve.
    shortest_sleep: u64,
}

impl Oversleep {
    const MAX_NANOS: u64 = 100_000;

    pub fn new(shortest_sleep: u64) -> Self {
        Self { nanos: 20_000, shortest_sleep }
    }

    /// How long before the due time to stop sleeping. Capping it at a share of the gap caps
    /// the CPU that spinning takes, but a gap too short to sleep in is spun whole.
    pub fn margin(&self, gap: u64, streams: u32) -> u64 {
        if gap < self.shortest_sleep {
            return self.shortest_sleep;
        }
        self.nanos.max(self.shortest_sleep).min(gap * 3 / 10 / u64::from(streams))
    }

    /// Four steps up for each one down settle where four sleeps in five end in time.
    pub fn record(&mut self, late: u64) {
        let step = (self.nanos / 64).max(50);
        self.nanos = match late > self.nanos {
            true => (self.nanos + 4 * step).min(Self::MAX_NANOS),
            false => self.nanos.saturating_sub(step),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};

    const GAP: u64 = 100_000;
    const SLACK: u64 = 3 * GAP;

    /// The times of sends at one every 100 µs, each late by its own amount.
    fn send_times(lateness: impl IntoIterator<Item = u64>) -> Vec<u64> {
        let mut pacer = Pacer::new(100e6, 0, SLACK);
        let mut now = 0;
        let times = lateness.into_iter().map(|late| {
            now = pacer.due().max(now) + late;
            pacer.sent(1250, now);
            now
        });
        times.collect()
    }

    #[test]
    fn late_wake_ups_do_not_lower_the_rate() {
        let times = send_times((0..10_001).map(|n| if n % 1000 == 1 { 3_000_000 } else { 60_000 }));
        assert_eq!(times[10_000] - times[0], 10_000 * GAP);
    }

    #[test]
    fn a_slow_stream_keeps_its_rate_when_every_wake_up_is_milliseconds_late() {
        let (mut pacer, mut now) = (Pacer::new(1e6, 0, 0), 0);
        for _ in 0..1000 {
            now = pacer.due().max(now) + 4_000_000;
            pacer.sent(1250, now);
        }
        assert_eq!(pacer.due(), 10_000_000_000);
    }

    #[test]
    fn a_stall_is_not_followed_by_a_burst() {
        let times = send_times((0..100).map(|n| if n == 50 { 1_000_000_000 } else { 0 }));
        assert!(times[50..].windows(2).all(|pair| pair[1] - pair[0] == GAP));
    }

    #[test]
    fn the_margin_settles_just_above_most_oversleeps() {
        let mut oversleep = Oversleep::new(0);
        for n in 0..5000 {
            oversleep.record(5_000 + n * 7919 % 5_000);
        }
        assert!((8_000..11_000).contains(&oversleep.margin(1_000_000, 1)), "{oversleep:?}");
        assert_eq!(oversleep.margin(10_000, 1), 3_000);
    }

    #[test]
    fn a_coarse_timer_is_not_trusted_with_a_short_gap() {
        let margins =
            [100_000, 2_000_000, 10_000_000].map(|gap| Oversleep::new(1_000_000).margin(gap, 1));
        assert_eq!(margins, [1_000_000, 600_000, 1_000_000]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 64, ..ProptestConfig::default() })]

        #[test]
        fn no_lateness_leads_to_more_than_the_repay_rate_or_to_running_ahead(
            lateness in prop::collection::vec(prop_oneof![9 => 0u64..50_000, 1 => 0u64..50_000_000], 200),
        ) {
            let times = send_times(lateness);
            for (first, start) in times.iter().enumerate() {
                prop_assert!(*start >= first as u64 * GAP);
                for (sends, end) in times[first..].iter().enumerate() {
                    prop_assert!((end - start + SLACK + 1) as f64 >= (sends as u64 * GAP) as f64 / REPAY_FACTOR);
                }
            }
        }
    }
}
