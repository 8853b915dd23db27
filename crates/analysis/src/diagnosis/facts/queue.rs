//! How long a load makes packets wait, and on which way.

use super::path::{Path, is_hard_overload, probe_rtt, tried};
use crate::reading::{TcpReading, UdpReading};
use model::{Direction, diagnosis::Purpose};

/// An acknowledgement of 66 bytes for each two segments.
pub const ACKNOWLEDGEMENT_SHARE: f64 = 66.0 / (2.0 * 1448.0);

/// What a load adds to the round trip on its own way.
#[derive(Debug, Clone, Copy)]
pub struct Queue {
    pub by_tcp: Option<f64>,
    /// BBR keeps queues short, so it takes UDP to see what another sender would do.
    pub by_overload: Option<f64>,
}

/// TCP's acknowledgements fill the way back.
#[derive(Debug, Clone, Copy)]
pub struct ReturnQueue {
    /// How long they waited there, where that is long.
    pub seconds: Option<f64>,
    /// What one stream got that way.
    pub rate: Option<f64>,
}

fn depth(step: &UdpReading) -> f64 {
    step.rise().zip(step.queue()).map_or(step.drain(), |(rise, mean)| rise.max(mean))
}

/// What a TCP test added on its own way, and on the way back.
fn added(path: &Path, tcp: &TcpReading) -> Option<(f64, f64)> {
    // A probe that is lost waits for its retransmission, which is not a queue.
    let own = tcp.loaded_rtt()?;
    let peak = tcp.stats().and_then(|stats| stats.max_rtt_seconds).unwrap_or(own);
    let both = (probe_rtt(tcp.flow).map_or(own, |probe| probe.min(peak)) - path.rtt?).max(0.0);
    let back = match tcp.flow.latency.and_then(|latency| latency.added) {
        Some(added) if path.direction == Direction::Up => added.down_seconds,
        Some(added) => added.up_seconds,
        // What a queue that UDP overflowed cannot hold is on the other way.
        None => {
            let mut full = path.overloads();
            full.retain(|step| path.is_steady && is_hard_overload(step) && step.loss() > 0.2);
            let most = full.iter().map(depth).reduce(f64::max);
            most.map_or(0.0, |most| both - 1.5 * most - 0.01)
        }
    };
    let back = back.clamp(0.0, both);
    Some((both - back, back))
}

fn tcp_added(path: &Path) -> Vec<(f64, f64)> {
    path.several.iter().chain([&path.one]).filter_map(|tcp| added(path, tcp)).collect()
}

pub(super) fn under_load(path: &Path) -> Option<Queue> {
    let rtt = path.rtt?;
    let by_overload = path.overloads().into_iter().filter_map(|step| {
        let own_queue_only =
            probe_rtt(step.flow).is_some_and(|time| time - rtt < 0.15 * depth(&step));
        (!own_queue_only).then(|| depth(&step))
    });
    Some(Queue {
        by_tcp: tcp_added(path).into_iter().map(|(own, _)| own).reduce(f64::max),
        by_overload: by_overload.reduce(f64::max),
    })
}

/// How long light traffic was held up at times, if a call would feel it.
pub(super) fn spikes(path: &Path) -> Option<f64> {
    path.light_delay_spread().filter(|time| *time > 0.06)
}

/// The longest wait on the way back, in a test where that was the longer one.
pub fn return_wait(path: &Path) -> Option<f64> {
    let waits = tcp_added(path).into_iter().filter(|(own, back)| *back > own.max(0.015));
    waits.map(|(_, back)| back).reduce(f64::max)
}

pub fn return_rate(path: &Path) -> Option<f64> {
    let back = path.direction.other();
    let kinds = [Purpose::OneStream, Purpose::ReturnPath];
    let mut tests = kinds.into_iter().flat_map(|kind| tried(path.experiments(), back, kind));
    let rate = |tcp: TcpReading| Some(tcp.flow.total.bits_per_second).filter(|_| !tcp.stalled());
    tests.find_map(|test| TcpReading::of(&test.run, back).and_then(rate))
}

pub(super) fn on_return(path: &Path) -> Option<ReturnQueue> {
    let (seconds, rate) = (return_wait(path), return_rate(path));
    let needed = ACKNOWLEDGEMENT_SHARE * path.max_rate().unwrap_or(path.one.rate);
    let is_timed = path.one.flow.latency.is_some_and(|latency| latency.added.is_some());
    let is_full = match (seconds, rate) {
        (Some(_), Some(rate)) => rate < 2.5 * needed,
        (Some(_), None) => is_timed,
        // Behind a short queue they are dropped, and TCP sends in bursts.
        (None, rate) => path.has_gap() && rate.is_some_and(|rate| rate < 0.7 * needed),
    };
    is_full.then_some(ReturnQueue { seconds, rate })
}
