//! What at either end held one stream back: a buffer, or a CPU.

use super::{
    path::{Path, is_cpu_starved, is_sender_limited},
    sharing::Sharing,
};
use crate::reading::UdpReading;
use model::{Role, diagnosis::Purpose};

const MIN_LIMITED_SHARE: f64 = 0.4;

#[derive(Debug, Clone, Copy)]
pub enum Limit {
    /// TCP moves one window each round trip, so a small buffer at either end caps it.
    Buffer { end: Role, bytes: u64, sign: BufferSign },
    /// A thread ran, and waited for a core, for these shares of the time.
    Busy { end: Role, used: f64, waited: f64 },
    /// The receiver's window was large enough, but closed for this share of the time.
    SlowReader { closed: f64 },
    /// The sender fell short by itself, with no queue that would show a slow link.
    PausedSender,
}

#[derive(Debug, Clone, Copy)]
pub enum BufferSign {
    /// The sender waited for it this share of the time.
    Waited(f64),
    /// As much was in flight as it allows.
    Filled,
    /// No loss, no queue, and more streams got more.
    Inferred,
}

impl Limit {
    /// Whether it rests on there being no loss, which the sender did not report.
    pub fn is_inferred(self) -> bool {
        matches!(self, Self::Buffer { sign: BufferSign::Inferred, .. })
    }

    /// The end whose CPU it is.
    pub fn busy_end(self, sender: Role) -> Option<Role> {
        match self {
            Self::Buffer { .. } => None,
            Self::Busy { end, .. } => Some(end),
            Self::SlowReader { .. } => Some(sender.other()),
            Self::PausedSender => Some(sender),
        }
    }
}

pub(super) fn of(path: &Path, sharing: Option<&Sharing>) -> Option<Limit> {
    buffer(path, sharing.is_some_and(|sharing| sharing.fills_the_rest)).or_else(|| cpu(path))
}

/// The bytes that one stream kept in flight.
pub(super) fn in_flight(path: &Path) -> Option<f64> {
    let rtt = path.one.loaded_rtt().or(path.rtt)?;
    Some(path.one.rate / 8.0 * rtt)
}

/// The handshake may have offered more than a buffer that was set after it can hold.
fn offered_window(path: &Path) -> Option<u64> {
    let buffer = path.one.flow.receiver.buffer_bytes.unwrap_or(u64::MAX);
    Some(path.one.stats()?.receive_window_bytes?.min(buffer))
}

/// The share of the time in which a large enough window was closed, as the receiver did not read.
fn closed_window(path: &Path) -> Option<f64> {
    let unused = offered_window(path)? as f64 > 4.0 * in_flight(path)?;
    path.one.window_limited().filter(|share| *share >= MIN_LIMITED_SHARE && unused)
}

fn buffer(path: &Path, fills_the_rest: bool) -> Option<Limit> {
    let one = &path.one;
    // A window also fills when it is large and the path's queue holds it. That costs nothing.
    let costs_rate = match path.max_rate() {
        Some(max_rate) => one.rate < 0.9 * max_rate && !fills_the_rest,
        None => path.tcp_queue().zip(path.rtt).is_some_and(|(queue, rtt)| queue < 0.15 * rtt),
    };
    if !costs_rate || one.is_busy(Role::Client) || one.is_busy(Role::Server) {
        return None;
    }
    let (used, offered) = (in_flight(path)?, offered_window(path));
    // A busy end lengthens the round trip. What would fill the path without that is not too little.
    if path.max_rate().zip(path.rtt).is_some_and(|(rate, rtt)| used > 3.0 * rate / 8.0 * rtt) {
        return None;
    }
    let limit = |end: Role, sign| {
        let bytes = offered.filter(|_| end == path.receiver()).unwrap_or(used as u64);
        Limit::Buffer { end, bytes, sign }
    };
    let (Some(window), Some(buffer)) = (one.window_limited(), one.buffer_limited()) else {
        return infer_end(path).map(|end| limit(end, BufferSign::Inferred));
    };
    // The kernel's clocks miss much of the wait when it paces or holds back a part-filled segment,
    // so the bytes in flight count as evidence too.
    let sign = |share| if share >= 0.1 { BufferSign::Waited(share) } else { BufferSign::Filled };
    if (window >= MIN_LIMITED_SHARE && window >= buffer)
        || offered.is_some_and(|bytes| used >= 0.8 * bytes as f64)
    {
        closed_window(path).is_none().then(|| limit(path.receiver(), sign(window)))
    } else {
        let is_full = buffer >= MIN_LIMITED_SHARE || fills_send_buffer(path);
        is_full.then(|| limit(path.sender(), sign(buffer)))
    }
}

/// A kernel that may still grow its send buffer keeps it over three times what is in flight.
fn fills_send_buffer(path: &Path) -> bool {
    let buffer = path.one.flow.sender.buffer_bytes.zip(in_flight(path));
    buffer.is_some_and(|(buffer, used)| used >= 0.42 * buffer as f64)
}

/// Without the sender's counters: no loss, no queue, and each further stream adds as much again.
fn infer_end(path: &Path) -> Option<Role> {
    const MIN_WINDOW_BYTES: f64 = 8192.0;
    let (used, several) = (in_flight(path)?, path.several?);
    let lossless = path.one.retransmit_share().is_none_or(|share| share < 0.001);
    let idle = path.tcp_queue().zip(path.rtt).is_none_or(|(queue, rtt)| queue < 0.2 * rtt + 0.002);
    let is_level = path.one.rate_range().steadiness() > 0.7;
    if !(lossless && idle && is_level)
        || several.rate < 1.15 * path.one.rate
        || used < MIN_WINDOW_BYTES
    {
        return None;
    }
    // A kernel that may still grow its receive buffer keeps it several times what is in flight.
    match path.one.flow.receiver.buffer_bytes.map(|buffer| used >= 0.35 * buffer as f64) {
        Some(true) => Some(path.receiver()),
        // A file server may just be slow, and UDP is needed to rule out a limit on each flow.
        _ if path.ceiling.is_none_or(|udp| udp.plateau < 1.15 * path.one.rate) => None,
        Some(false) => Some(path.sender()),
        None => fills_send_buffer(path).then(|| path.sender()),
    }
}

fn cpu(path: &Path) -> Option<Limit> {
    let (one, is_paused) = (&path.one, sender_is_paused(path));
    // With one test alone, a reader that is slow to acknowledge looks like a queue.
    let closed = closed_window(path).filter(|_| path.has_gap() || path.several.is_none());
    if path.is_full() && !is_paused && closed.is_none() {
        return None;
    }
    let load = |role: &Role| one.cpu(*role).unwrap_or(0.0) + one.waiting(*role);
    let ends = [path.receiver(), path.sender()].into_iter();
    // Soft interrupts are not counted to a thread, so less will do where more threads get more.
    let is_busy = |role: &Role| one.is_busy(*role) || (path.scales() && load(role) >= 0.65);
    let busiest = ends.filter(is_busy).max_by(|a, b| load(a).total_cmp(&load(b)));
    let busy =
        |end| Limit::Busy { end, used: one.cpu(end).unwrap_or(0.0), waited: one.waiting(end) };
    (busiest.map(busy))
        .or(closed.map(|closed| Limit::SlowReader { closed }))
        .or(is_paused.then_some(Limit::PausedSender))
}

fn sender_is_paused(path: &Path) -> bool {
    let as_slow_as_tcp = |step: &UdpReading| {
        is_sender_limited(step) && !is_cpu_starved(step) && step.sent < 1.3 * path.one.rate
    };
    let stuck = path.udp(Purpose::Ceiling).last().is_some_and(as_slow_as_tcp);
    let no_queue = path.tcp_queue().is_some_and(|queue| queue < 0.002);
    stuck && no_queue && path.ceiling.is_none() && path.is_steady
}
