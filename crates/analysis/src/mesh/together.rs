//! The total of senders that ran together, over the time in which all were running.

use model::{Interval, mesh::Together};

/// Left out at the start, while the senders find their shares and a shaper's burst is used up.
const SETTLING_SECONDS: f64 = 1.0;
const MAX_SETTLING_SHARE: f64 = 0.25;
/// Left out at the end, where the first to stop may already be draining.
const END_SECONDS: f64 = 0.1;
const MIN_SECONDS: f64 = 0.2;

/// What one sender delivered, and when by the controller's clock.
pub struct Delivery {
    /// When its measured time began, and how far off that may be.
    pub start_seconds: f64,
    pub uncertainty_seconds: f64,
    /// How long it sent.
    pub seconds: f64,
    pub intervals: Vec<Interval>,
}

impl Delivery {
    /// Bytes or transactions a second between two of the controller's times.
    fn rate(&self, [start, end]: [f64; 2]) -> f64 {
        let within = |interval: &Interval| {
            let (from, to) =
                (self.start_seconds + interval.start, self.start_seconds + interval.end);
            let share = ((to.min(end) - from.max(start)) / (to - from).max(1e-9)).max(0.0);
            share * interval.transactions.unwrap_or(interval.bytes) as f64
        };
        self.intervals.iter().map(within).sum::<f64>() / (end - start)
    }
}

/// With each sender's bytes or transactions a second. `None` if they hardly ran at the same time.
pub fn together(deliveries: &[Delivery]) -> Option<(Together, Vec<f64>)> {
    let starts = deliveries.iter().map(|one| one.start_seconds);
    let all_running = deliveries.iter().map(|one| one.start_seconds + one.uncertainty_seconds);
    let start = all_running.reduce(f64::max)?;
    let ends =
        deliveries.iter().map(|one| one.start_seconds + one.seconds - one.uncertainty_seconds);
    let end = ends.reduce(f64::min)? - END_SECONDS;
    let start = start + SETTLING_SECONDS.min(MAX_SETTLING_SHARE * (end - start)).max(0.0);
    if end - start < MIN_SECONDS {
        return None;
    }
    let rates = Vec::from_iter(deliveries.iter().map(|one| one.rate([start, end])));
    let (sum, squares) =
        rates.iter().fold((0.0, 0.0), |(sum, squares), rate| (sum + rate, squares + rate * rate));
    let together = Together {
        seconds: end - start,
        start_spread_seconds: starts.clone().reduce(f64::max)? - starts.reduce(f64::min)?,
        fairness: sum * sum / (rates.len() as f64 * squares),
        transactions_per_second: None,
    };
    (sum > 0.0).then_some((together, rates))
}

#[cfg(test)]
#[test]
fn a_head_start_adds_nothing_to_the_total() {
    // A link of 1000 B/s, which the first has to itself for 2 s, and the second for the last 2 s.
    let delivery = |start_seconds: f64, bytes: [u64; 6]| {
        let second = |(start, bytes): (u32, u64)| {
            Interval::new(start.into(), (start + 1).into(), bytes, model::Basis::Receiver)
        };
        Delivery {
            start_seconds,
            uncertainty_seconds: 0.0,
            seconds: 6.0,
            intervals: (0..).zip(bytes).map(second).collect(),
        }
    };
    let first = || delivery(0.0, [1000, 1000, 750, 750, 750, 750]);
    let (all, rates) =
        together(&[first(), delivery(2.0, [250, 250, 250, 250, 1000, 1000])]).unwrap();
    assert_eq!(Vec::from_iter(rates.iter().map(|rate| rate.round())), [750.0, 250.0]);
    assert!((all.fairness - 0.8).abs() < 1e-9 && all.start_spread_seconds == 2.0);
    assert!(together(&[first(), delivery(6.0, [1000; 6])]).is_none());
}
