//! A fast start that gives way to a steady, lower rate, as behind a token bucket.

use super::{by_second, rate_over};
use crate::stats::median;
use model::{Basis, Flow, Interval};

/// Rates are in bit/s.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Burst {
    /// What passed before the rate fell, and how much of that was beyond the later rate.
    pub bytes: f64,
    pub excess_bytes: f64,
    /// Of the fastest second.
    pub peak: f64,
    pub sustained: f64,
}

impl Burst {
    /// `None` unless at least two steady seconds followed it.
    pub fn of(flow: &Flow) -> Option<Self> {
        let mut seconds = by_second(&flow.intervals);
        let end = flow.total.sender_seconds.unwrap_or(flow.total.seconds);
        seconds.retain(|one| one.basis != Basis::Sender && one.start.midpoint(one.end) < end);
        let rates = Vec::from_iter(seconds.iter().map(|one| one.bits_per_second));
        let last = median(&rates[rates.len().checked_sub(3)?..][usize::from(rates.len() < 5)..])?;
        let is_fast = |rate: &f64| *rate > 1.3 * last;
        // The first second may be mostly slow start.
        let fast = 1 + rates[1..].iter().take_while(|rate| is_fast(rate)).count();
        // The fall overflows a queue, and TCP takes a moment to recover.
        let (head, rest) = seconds.split_at(fast + usize::from(seconds.len() - fast > 3));
        let sustained = rate_over(&Vec::from_iter(rest)).filter(|rate| *rate > 0.0)?;
        let level = |one: &&Interval| (one.bits_per_second / sustained - 1.0).abs() < 0.2;
        let is_steady = rest.len() >= 2 && 4 * rest.iter().filter(level).count() >= 3 * rest.len();
        let burst = Self {
            bytes: seconds[..fast].iter().map(|one| one.bytes as f64).sum(),
            excess_bytes: head.iter().map(|one| excess(one, sustained)).sum(),
            peak: rates[..fast].iter().copied().fold(0.0, f64::max),
            sustained,
        };
        (is_steady && burst.peak > 1.5 * sustained && burst.excess_bytes > 0.0).then_some(burst)
    }

    /// How long the excess would have taken at the sustained rate.
    pub fn seconds_won(&self) -> f64 {
        8.0 * self.excess_bytes / self.sustained
    }
}

fn excess(interval: &Interval, rate: f64) -> f64 {
    interval.bytes as f64 - rate / 8.0 * (interval.end - interval.start)
}

/// The furthest that a flow got ahead of `rate`, in bytes.
pub fn lead_bytes(flow: &Flow, rate: f64) -> f64 {
    let delivered = flow.intervals.iter().filter(|one| one.basis != Basis::Sender);
    let leads = delivered.scan(0.0, |lead, one| {
        *lead += excess(one, rate);
        Some(*lead)
    });
    leads.fold(((flow.total.bits_per_second - rate) / 8.0 * flow.total.seconds).max(0.0), f64::max)
}

#[cfg(test)]
#[test]
fn only_a_fast_start_before_a_steady_rest_is_a_burst() {
    let burst = |megabits: &[u64]| {
        let second = |(n, rate): (u32, &u64)| {
            Interval::new(n.into(), (n + 1).into(), rate * 125_000, Basis::Receiver)
        };
        let mut flow =
            Flow { intervals: (0..).zip(megabits).map(second).collect(), ..Flow::default() };
        flow.total.seconds = megabits.len() as f64;
        Burst::of(&flow).map(|it| [it.peak / 1e6, it.sustained / 1e6, it.excess_bytes / 1e6])
    };
    assert_eq!(burst(&[100, 80, 2, 10, 10, 10, 10]), Some([100.0, 10.0, 19.0]));
    assert_eq!(burst(&[10, 100, 100, 100, 100, 100, 20, 20]), Some([100.0, 20.0, 48.75]));
    assert_eq!(burst(&[90, 10, 10]), Some([90.0, 10.0, 10.0]));
    for none in [&[60, 10, 50, 20, 40, 10, 30][..], &[5, 95, 95, 95], &[95, 95, 0, 0], &[95, 10]] {
        assert_eq!(burst(none), None, "{none:?}");
    }
}
