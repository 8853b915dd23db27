//! Where a timed byte stream's measured period ends. Times are arguments, in nanoseconds.
//!
//! What is in flight when the time is up is normally counted. But after loss a few streams wait
//! seconds to retransmit while the link is idle, and that time says nothing of the path. The
//! period then ends at the moment after the planned end that had the best mean rate. That is a
//! true count over a true time, so it is never more than the path delivered.

/// How often the counts are read once the time is up.
pub(crate) const SAMPLE_NANOS: u64 = 10_000_000;
/// A tail may cost this share of the rate before it is left out.
const TOLERANCE: f64 = 0.01;
/// A tail that wastes less time than this is taken for a busy host's, and its data is counted,
/// unless there was loss and either it holds only a few windows or no host is that slow.
const MAX_HOST_PAUSE_NANOS: f64 = 250e6;
const MAX_STRAGGLER_BYTES: u64 = 256 * 1024;
const MIN_HOST_BYTES_PER_NANO: f64 = 250e6 / 8e9;
/// How long the rate has to have been falling before the rest is not waited for.
const MAX_FALLING_NANOS: u64 = 1_000_000_000;
/// A queue or a proxy may hold far more than this, which would tell nothing new.
const MAX_NANOS: u64 = 3_000_000_000;

#[derive(Debug)]
pub(crate) struct Checkpoint<T> {
    /// Since the measured period began.
    pub at: u64,
    bytes: u64,
    pub readings: T,
}

#[derive(Debug)]
pub(crate) struct Tail<T> {
    began: u64,
    bytes_at_start: u64,
    best: Checkpoint<T>,
    /// The latest sample.
    now: u64,
    bytes: u64,
    /// Of a paced stream, in bytes a nanosecond.
    paced_rate: Option<f64>,
    pub lossy: bool,
}

fn rate(bytes: u64, nanos: u64) -> f64 {
    bytes as f64 / nanos.max(1) as f64
}

impl<T> Tail<T> {
    pub fn new(at: u64, bytes: u64, readings: T, paced_bits_per_second: Option<u64>) -> Self {
        let (best, paced_rate) = (
            Checkpoint { at, bytes, readings },
            paced_bits_per_second.map(|bits| bits as f64 / 8e9),
        );
        Self { began: at, bytes_at_start: bytes, best, now: at, bytes, paced_rate, lossy: false }
    }

    /// With `settled`, an interval ends here, so the period can no longer end before.
    pub fn sample(&mut self, at: u64, bytes: u64, readings: T, settled: bool) {
        (self.now, self.bytes) = (at, bytes);
        if settled || rate(bytes, at) >= rate(self.best.bytes, self.best.at) {
            self.best = Checkpoint { at, bytes, readings };
        }
    }

    /// Whether data has moved since the time was up, which shows that the path is alive.
    pub fn has_moved(&self) -> bool {
        self.bytes > self.bytes_at_start
    }

    fn dilutes(&self, end: u64, bytes: u64) -> bool {
        // A paced sender's last block is ahead of its time until its gap has passed.
        let best = rate(self.best.bytes, self.best.at).min(self.paced_rate.unwrap_or(f64::MAX));
        let rest = bytes.saturating_sub(self.best.bytes);
        let wasted =
            end.saturating_sub(self.best.at) as f64 - rest as f64 / best.max(f64::MIN_POSITIVE);
        let waited_to_retransmit = wasted > MAX_HOST_PAUSE_NANOS
            || (self.lossy && (rest <= MAX_STRAGGLER_BYTES || best < MIN_HOST_BYTES_PER_NANO));
        rate(bytes, end) < (1.0 - TOLERANCE) * best && waited_to_retransmit
    }

    pub fn is_diluting(&self) -> bool {
        self.dilutes(self.now, self.bytes)
    }

    /// Whether waiting for the rest would add nothing to the figure.
    pub fn is_over(&self) -> bool {
        let fell = self.is_diluting() && self.now - self.best.at > MAX_FALLING_NANOS;
        self.has_moved() && (fell || self.now - self.began > MAX_NANOS)
    }

    /// Where to end a period whose data ended at `end` with `bytes`, if not there.
    pub fn cut(self, end: u64, bytes: u64) -> Option<Checkpoint<T>> {
        (end > self.best.at && self.dilutes(end, bytes)).then_some(self.best)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};

    const MILLI: u64 = 1_000_000;

    /// A test of 2 s at 1000 bytes a millisecond, and then `arrivals` for each 10 ms.
    fn tail(arrivals: &[u64], lossy: bool) -> (Tail<()>, u64, u64) {
        let (mut at, mut bytes) = (2000 * MILLI, 2_000_000);
        let mut tail = Tail { lossy, ..Tail::new(at, bytes, (), None) };
        for more in arrivals {
            (at, bytes) = (at + SAMPLE_NANOS, bytes + more);
            tail.sample(at, bytes, (), false);
        }
        (tail, at, bytes)
    }

    #[test]
    fn a_queue_that_drains_at_the_links_rate_is_counted_but_not_awaited_for_ever() {
        let (draining, end, bytes) = tail(&[10_000; 200], true);
        assert!(!draining.is_over() && draining.cut(end, bytes).is_none());
        assert!(tail(&[10_000; 301], true).0.is_over());
    }

    #[test]
    fn a_retransmit_on_an_idle_link_is_left_out_and_a_busy_hosts_pause_is_not() {
        let arrivals = [[10_000; 5].as_slice(), &[0; 19], &[1448]].concat();
        let cut_at = |lossy| {
            let (tail, end, bytes) = tail(&arrivals, lossy);
            tail.cut(end, bytes).map(|cut| cut.at / MILLI)
        };
        assert_eq!([cut_at(true), cut_at(false)], [Some(2050), None]);
    }

    #[test]
    fn a_dead_path_is_left_to_the_stall_rule() {
        assert!(!tail(&[0; 1000], true).0.is_over());
    }

    #[test]
    fn the_gap_after_a_paced_senders_last_block_is_part_of_its_time() {
        // Four blocks of 4096 bytes at 40 kbit/s take 3277 ms.
        let tail = Tail::new(3000 * MILLI, 16_384, (), Some(40_000));
        assert!(tail.cut(3277 * MILLI, 16_384).is_none());
    }

    proptest! {
            #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

            #[test]
            fn no_tail_takes_the_rate_above_the_links_or_far_below_that_of_the_planned_time(
                arrivals in prop::collection::vec(prop_oneof![Just(0u64), Just(10_000), 0u64..10_000], 0..400),
            ) {
                let (tail, end, bytes) = tail(&arrivals, true);
                let (end, bytes) = tail.cut(end, bytes).map_or((end, bytes), |cut| (cut.at, cut.bytes));

    prop_assert!((0.99..=1.0).contains(&(rate(bytes, end) * 1000.0)));
            }
        }
}
