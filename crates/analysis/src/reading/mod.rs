//! What one short test says about a path: the figures that the search and the rules reason from.

mod burst;
mod tcp;
mod udp;

pub use burst::{Burst, lead_bytes};
pub use tcp::TcpReading;
pub use udp::UdpReading;

use model::{Directions, Interval, Plan, Request, Transport, units::rate_of};
use std::time::Duration;

/// Ethernet, IPv4 and UDP headers.
pub const DATAGRAM_OVERHEAD_BYTES: f64 = 42.0;

fn rate_over(intervals: &[&Interval]) -> Option<f64> {
    let bytes = intervals.iter().fold(0u64, |sum, interval| sum.saturating_add(interval.bytes));
    let seconds: f64 = intervals.iter().map(|interval| interval.end - interval.start).sum();
    (seconds > 0.0).then(|| rate_of(bytes, seconds))
}

/// The intervals, joined until each is about a second long. A shorter rest is left out.
pub fn by_second(intervals: &[Interval]) -> Vec<Interval> {
    let is_long = |one: &Interval| one.end - one.start >= 0.9;
    let mut joined: Vec<Interval> = Vec::new();
    for next in intervals {
        match joined.last_mut().filter(|last| !is_long(last)) {
            Some(last) => *last = last.joined(next),
            None => joined.push(next.clone()),
        }
    }
    joined.retain(is_long);
    joined
}

fn timed(base: &Request, direction: model::Direction, seconds: f64, interval: Duration) -> Request {
    let mut request = base.clone();
    request.plan.direction = match direction {
        model::Direction::Up => Directions::Up,
        model::Direction::Down => Directions::Down,
    };
    request.plan.time = Some(Duration::from_millis((seconds * 1e3).round() as u64));
    request.plan.interval = Some(interval);
    request
}

/// `base` as a TCP test with intervals fine enough for a [`TcpReading`].
pub fn tcp_request(base: &Request, direction: model::Direction, seconds: f64) -> Request {
    let mut request = timed(base, direction, seconds, Duration::from_millis(250));
    request.plan.length_bytes = None;
    request
}

/// `base` as a UDP test for a [`UdpReading`].
pub fn udp_request(
    base: &Request,
    direction: model::Direction,
    bits_per_second: f64,
    seconds: f64,
) -> Request {
    let mut request = timed(base, direction, seconds, Plan::MIN_INTERVAL);
    let plan = &mut request.plan;
    (plan.transport, plan.congestion, plan.mss_bytes) = (Transport::Udp, None, None);
    plan.rate_bits_per_second = Some((bits_per_second as u64).max(1));
    request
}

/// Two milliseconds of full datagrams, and few enough for a queue of ten. `None` at rates where
/// the engine's own batches are as large.
pub fn small_burst(bits_per_second: f64) -> Option<u32> {
    let per_millisecond = bits_per_second / 1e3 / (8.0 * 1448.0);
    (per_millisecond < 80.0).then(|| ((2.0 * per_millisecond) as u32).clamp(2, 8))
}
