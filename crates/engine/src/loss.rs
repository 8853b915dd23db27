//! Tells new, late and duplicate datagrams apart by their sequence numbers.

use crate::Sequence;
use model::LossBursts;

/// How far back duplicates are recognised, in datagrams.
const WINDOW: u64 = 1 << 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Arrival {
    InOrder,
    /// Fills a gap; holds the full sequence number.
    Late(u64),
    Duplicate,
}

pub(crate) struct LossMeter {
    highest: u64,
    /// One bit for each of the last `WINDOW` numbers, set once it has arrived.
    seen: Box<[u64; WINDOW as usize / 64]>,
    /// Numbers up to `highest` that have not arrived.
    gaps: u64,
    /// The bursts among the numbers up to `tallied`, and the length of one that is still open there.
    bursts: LossBursts,
    tallied: u64,
    open_burst: u64,
}

impl LossMeter {
    pub fn new() -> Self {
        let (seen, bursts) = (Box::new([0; WINDOW as usize / 64]), LossBursts::default());
        Self { highest: 0, seen, gaps: 0, bursts, tallied: 0, open_burst: 0 }
    }

    /// Leaves the numbers up to `last` out of the bursts.
    pub fn omit_up_to(&mut self, last: u64) {
        (self.bursts, self.open_burst) = Default::default();
        self.tallied = self.tallied.max(last);
    }

    /// The bursts below the highest number.
    pub fn finish(mut self) -> LossBursts {
        self.tally(self.highest);
        self.bursts
    }

    /// Takes the numbers up to `last` as arrived or lost for good.
    fn tally(&mut self, last: u64) {
        while self.tallied < last.min(self.highest) {
            let next = self.tallied + 1;
            let word = self.seen[(next % WINDOW / 64) as usize] >> (next % 64);
            let arrived = word & 1 == 1;
            let run = u64::from(if arrived { word.trailing_ones() } else { word.trailing_zeros() });
            let run = run.min(64 - next % 64).min(last.min(self.highest) - self.tallied);
            match arrived {
                true => self.bursts = self.bursts.with(std::mem::take(&mut self.open_burst)),
                false => self.open_burst += run,
            }
            self.tallied += run;
        }
        self.open_burst += last.saturating_sub(self.tallied);
        self.tallied = self.tallied.max(last);
    }

    pub fn highest(&self) -> u64 {
        self.highest
    }

    #[inline]
    pub fn record(&mut self, sequence: Sequence) -> Arrival {
        let number = match sequence {
            Sequence::None => return Arrival::InOrder,
            Sequence::Wide(number) => number,
            // The number nearest to the highest that has these low bits.
            Sequence::Narrow(low) => {
                let step = low.wrapping_sub(self.highest as u32) as i32;
                self.highest.saturating_add_signed(step.into())
            }
        };
        if number > self.highest {
            self.skip_to(number);
            self.mark(number);
            return Arrival::InOrder;
        }
        // Beyond the window only one thing is certain: with no gap, it cannot be new.
        let is_new =
            number > 0 && self.gaps > 0 && (self.highest - number >= WINDOW || self.mark(number));
        if !is_new {
            return Arrival::Duplicate;
        }
        self.gaps -= 1;
        Arrival::Late(number)
    }

    /// Forgets the old numbers whose bits the skipped numbers now own.
    #[inline]
    fn skip_to(&mut self, number: u64) {
        if number.saturating_sub(self.tallied) > WINDOW {
            // A word at a time, so that most datagrams skip this.
            self.tally(number - WINDOW + 63);
        }
        let skipped = number - self.highest - 1;
        if skipped >= WINDOW {
            self.seen.fill(0);
        } else {
            let mut next = self.highest + 1;
            while next < number {
                let bits = (64 - next % 64).min(number - next);
                self.seen[(next % WINDOW / 64) as usize] &=
                    !((u64::MAX >> (64 - bits)) << (next % 64));
                next += bits;
            }
        }
        self.gaps += skipped;
        self.highest = number;
    }

    /// Sets a number's bit, and returns whether it was clear.
    #[inline]
    fn mark(&mut self, number: u64) -> bool {
        let (word, bit) = (&mut self.seen[(number % WINDOW / 64) as usize], 1 << (number % 64));
        let was_clear = *word & bit == 0;
        *word |= bit;
        was_clear
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};
    use std::collections::HashSet;

    #[test]
    fn a_duplicate_does_not_hide_a_loss() {
        let mut meter = LossMeter::new();
        let arrivals = [1, 3, 3, 1, 5, 2, 2].map(|n| meter.record(Sequence::Narrow(n)));
        use Arrival::*;
        assert_eq!(arrivals, [InOrder, InOrder, Duplicate, Duplicate, InOrder, Late(2), Duplicate]);
        assert_eq!(meter.gaps, 1);
    }

    #[test]
    fn field_case_10_passing_two_to_the_32_shows_no_loss_or_reordering() {
        let start = (1u64 << 32) - 1000;
        let mut meter = LossMeter { highest: start, ..LossMeter::new() };
        for number in start + 1..start + 2000 {
            assert_eq!(meter.record(Sequence::Narrow(number as u32)), Arrival::InOrder);
        }
        assert_eq!((meter.highest, meter.gaps), (start + 1999, 0));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn the_meter_agrees_with_a_set_of_all_numbers(
            start in prop_oneof![Just(0u64), (1u64 << 32) - 500..1 << 32],
            steps in prop::collection::vec(prop_oneof![8 => -20i64..20, 1 => 0i64..200_000], 1..400),
        ) {
            let mut meter = LossMeter { highest: start, tallied: start, ..LossMeter::new() };
            let (mut seen, mut highest) = (HashSet::new(), start);
            for step in steps {
                let number = highest.saturating_add_signed(step).max(start + 1);
                let expected = match (seen.insert(number), number > highest) {
                    (false, _) => Arrival::Duplicate,
                    (true, true) => Arrival::InOrder,
                    (true, false) => Arrival::Late(number),
                };
                highest = highest.max(number);
                prop_assert_eq!(meter.record(Sequence::Narrow(number as u32)), expected);
                prop_assert_eq!(meter.gaps, highest - start - seen.len() as u64);
            }
            let mut arrived = Vec::from_iter(seen.into_iter().chain([start]));
            arrived.sort_unstable();
            let gaps = arrived.windows(2).map(|pair| pair[1] - pair[0] - 1);
            prop_assert_eq!(meter.finish(), gaps.fold(LossBursts::default(), LossBursts::with));
        }

        #[test]
        fn no_numbers_make_more_arrive_than_were_sent(numbers in prop::collection::vec(prop_oneof![0u64..9, any::<u64>(), Just(u64::MAX)], 1..100)) {
            let mut meter = LossMeter::new();
            let new = numbers.iter().filter(|n| meter.record(Sequence::Wide(**n)) != Arrival::Duplicate).count();
            prop_assert_eq!(new as u64 + meter.gaps, meter.highest);
        }
    }
}
