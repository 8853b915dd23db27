//! Pairs the intervals of the two directions of `--bidir`, which iperf3 reports as one.

use model::{Direction, Interval, IntervalEvent, TcpSample, UdpSample};
use std::collections::VecDeque;

/// Each direction has its own clock, but one that is further behind than this has ended.
const MAX_LAG_SECONDS: f64 = 2.0;

#[derive(Default)]
pub struct IntervalPairs {
    waiting: [VecDeque<IntervalEvent>; 2],
    latest: [Option<IntervalEvent>; 2],
}

impl IntervalPairs {
    pub fn push(&mut self, event: &IntervalEvent) {
        self.waiting[event.direction as usize].push_back(event.clone());
    }

    /// The next whole tick, up first. With `at_end`, nothing is waited for.
    pub fn pop(&mut self, directions: &[Direction], at_end: bool) -> Option<Vec<IntervalEvent>> {
        let lead = self.waiting.iter().find_map(VecDeque::front)?.clone();
        let is_whole = directions.iter().all(|way| !self.waiting[*way as usize].is_empty());
        let later = self.waiting.iter().flat_map(|queue| queue.iter().skip(1));
        let lag: f64 = later.map(|event| event.total.end - event.total.start).sum();
        if !(is_whole || at_end || lag > MAX_LAG_SECONDS) {
            return None;
        }
        // Scripts expect both sums in every interval, so a direction that has ended gets zeros.
        let next = |direction: &Direction| {
            let index = *direction as usize;
            let idle = || self.latest[index].as_ref().map(|latest| idle_after(latest, &lead));
            self.latest[index] = self.waiting[index].pop_front().or_else(idle);
            self.latest[index].clone()
        };
        Some(directions.iter().filter_map(next).collect())
    }
}

fn idle_after(latest: &IntervalEvent, other: &IntervalEvent) -> IntervalEvent {
    let idle = |latest: &Interval| Interval {
        tcp: latest.tcp.map(|tcp| TcpSample { retransmits: 0, ..tcp }),
        udp: latest.udp.map(|udp| UdpSample { datagrams: 0, lost: udp.lost.and(Some(0)), ..udp }),
        ..Interval::new(other.total.start, other.total.end, 0, latest.basis)
    };
    IntervalEvent {
        direction: latest.direction,
        omitted: other.omitted,
        total: idle(&latest.total),
        streams: latest.streams.iter().map(idle).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use model::{Basis, Direction::*};

    fn push(pairs: &mut IntervalPairs, direction: Direction, second: u8, bytes: u64) {
        let total = Interval::new(second.into(), f64::from(second + 1), bytes, Basis::Receiver);
        pairs.push(&IntervalEvent { direction, omitted: false, total, streams: Vec::new() });
    }

    fn pop(pairs: &mut IntervalPairs, at_end: bool) -> Option<Vec<u64>> {
        let tick = pairs.pop(&Direction::ALL, at_end)?;
        Some(tick.iter().map(|event| event.total.bytes).collect())
    }

    #[test]
    fn a_late_direction_is_waited_for_and_one_that_ended_is_not() {
        let mut pairs = IntervalPairs::default();
        (0..2).for_each(|second| push(&mut pairs, Down, second, 20));
        assert_eq!(pop(&mut pairs, false), None);
        push(&mut pairs, Up, 0, 10);
        assert_eq!(pop(&mut pairs, false), Some(vec![10, 20]));
        (2..5).for_each(|second| push(&mut pairs, Down, second, 20));
        assert_eq!(pop(&mut pairs, false), Some(vec![0, 20]));
        assert_eq!(pop(&mut pairs, false), None);
        assert_eq!(pop(&mut pairs, true), Some(vec![0, 20]));
    }
}
