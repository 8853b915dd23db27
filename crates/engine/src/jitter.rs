//! Interarrival jitter as RFC 3550 defines it (section 6.4.1 and appendix A.8).

#[derive(Debug, Default)]
pub(crate) struct JitterMeter {
    last_transit: Option<i64>,
    jitter_nanos: Option<f64>,
    pub max_nanos: f64,
}

impl JitterMeter {
    /// Only changes in transit time count, so the two clocks may differ by any amount.
    #[inline]
    pub fn record(&mut self, sent_nanos: i64, arrived_nanos: i64) {
        let transit = arrived_nanos.wrapping_sub(sent_nanos);
        if let Some(last) = self.last_transit.replace(transit) {
            let change = transit.wrapping_sub(last).unsigned_abs() as f64;
            let jitter = self.jitter_nanos.get_or_insert(0.0);
            *jitter += (change - *jitter) / 16.0;
            self.max_nanos = self.max_nanos.max(*jitter);
        }
    }

    /// `None` until there are two datagrams to compare.
    pub fn nanos(&self) -> Option<u64> {
        self.jitter_nanos.map(|jitter| jitter.round() as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};

    fn jitter_after_each(delays: &[i64], clock_offset: i64) -> Vec<Option<u64>> {
        let mut meter = JitterMeter::default();
        let each = delays.iter().zip(0..).map(|(delay, n)| {
            meter.record(n * 1_000_000 + clock_offset, n * 1_000_000 + delay);
            meter.nanos()
        });
        each.collect()
    }

    #[test]
    fn each_change_moves_the_estimate_by_a_sixteenth() {
        assert_eq!(jitter_after_each(&[0, 1600, 0, 0], 0), [None, Some(100), Some(194), Some(182)]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn field_case_11_clocks_hours_apart_give_the_same_jitter_from_the_start(
            delays in prop::collection::vec(0i64..50_000_000, 1..100),
            hours in -500_000i64..500_000,
        ) {
            prop_assert_eq!(jitter_after_each(&delays, hours * 3_600_000_000_000), jitter_after_each(&delays, 0));
        }
    }
}
