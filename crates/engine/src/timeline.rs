//! When a group's intervals end. Times are arguments, in nanoseconds.

use crate::Job;
use model::Interval;

/// The most intervals that a result keeps. Beyond it, neighbours are joined.
const MAX_INTERVALS: usize = 10_000;

#[derive(Debug)]
pub(crate) struct Timeline {
    omit: u64,
    time: Option<u64>,
    interval: Option<u64>,
    /// The start of the warm-up and, after it, of the measured period.
    pub zero: u64,
    pub warming_up: bool,
    /// Where the current interval began.
    opened: u64,
}

/// An interval that has just ended, in seconds since [`Timeline::zero`].
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Span {
    pub start: f64,
    pub end: f64,
    pub omitted: bool,
}

impl Timeline {
    pub fn new(job: &Job, origin: u64) -> Self {
        let nanos = |time: std::time::Duration| time.as_nanos() as u64;
        Self {
            omit: nanos(job.omit),
            time: job.time.map(nanos),
            interval: job.interval.map(nanos).filter(|interval| *interval > 0),
            zero: origin,
            warming_up: !job.omit.is_zero(),
            opened: origin,
        }
    }

    /// When the current interval should end. There is no tick at the planned end, so that the
    /// last interval takes in the few milliseconds of draining.
    pub fn next_tick(&self) -> Option<u64> {
        let regular = self.interval.map(|interval| {
            // A tick handled very late does not leave a sliver before the next.
            let next = (self.opened - self.zero + interval / 2) / interval * interval + interval;
            let at_end = !self.warming_up
                && self.time.is_some_and(|time| next.abs_diff(time) <= interval / 20);
            if at_end { next + interval } else { next }
        });
        let tick = if self.warming_up {
            Some(regular.map_or(self.omit, |at| at.min(self.omit)))
        } else {
            regular
        };
        Some(self.zero + tick?)
    }

    /// Ends the current interval at `now`, and with it the warm-up if that is due.
    pub fn close(&mut self, now: u64) -> Span {
        let now = now.max(self.opened);
        let seconds = |at: u64| (at - self.zero) as f64 / 1e9;
        let span =
            Span { start: seconds(self.opened), end: seconds(now), omitted: self.warming_up };
        self.opened = now;
        if self.warming_up && now - self.zero >= self.omit {
            (self.zero, self.warming_up) = (now, false);
        }
        span
    }
}

/// Adds an interval to those kept, at half the resolution whenever there are too many.
pub fn keep_interval(kept: &mut Vec<Interval>, interval: Interval) {
    if kept.len() >= MAX_INTERVALS {
        let join = |pair: &[Interval]| {
            pair.get(1).map_or_else(|| pair[0].clone(), |next| pair[0].joined(next))
        };
        *kept = kept.chunks(2).map(join).collect();
    }
    kept.push(interval);
}

#[cfg(test)]
mod tests {
    use super::*;
    use model::{Basis, Direction, Plan};
    use std::time::Duration;

    const SECOND: u64 = 1_000_000_000;

    fn ticks_in_seconds(omit_millis: u64, time: u64, count: usize) -> Vec<(f64, bool)> {
        let plan = Plan {
            omit: Duration::from_millis(omit_millis),
            time: Some(Duration::from_secs(time)),
            ..Plan::default()
        };
        let mut timeline = Timeline::new(&Job::sending(Direction::Up, &plan), 7 * SECOND);
        let close = |_| {
            let span = timeline.close(timeline.next_tick().unwrap());
            (span.end, span.omitted)
        };
        (0..count).map(close).collect()
    }

    #[test]
    fn times_start_again_after_the_warm_up_and_skip_the_planned_end() {
        assert_eq!(
            ticks_in_seconds(1500, 2, 4),
            [(1.0, true), (1.5, true), (1.0, false), (3.0, false)]
        );
    }

    #[test]
    fn an_endless_test_keeps_a_bounded_number_of_intervals_and_every_byte() {
        let mut kept = Vec::new();
        for n in 0..35_000 {
            keep_interval(&mut kept, Interval::new(n.into(), (n + 1).into(), 10, Basis::Receiver));
        }
        assert!(kept.len() <= MAX_INTERVALS);
        assert_eq!(kept.iter().map(|interval| interval.bytes).sum::<u64>(), 350_000);
    }
}
