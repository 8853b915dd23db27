//! TCP moves one window each round trip, so a small buffer at either end caps it.

use super::{competing, path_loss};
use crate::diagnosis::{Draft, Path, draft::percent};
use model::{
    Role,
    diagnosis::Cause,
    units::{format_count, format_rate, format_size, format_time},
};

const MIN_LIMITED_SHARE: f64 = 0.4;
const MIB: u64 = 1 << 20;
const UNSCALED_WINDOW_BYTES: u64 = 65_535;

/// The bytes that one stream kept in flight.
pub(super) fn in_flight(path: &Path) -> Option<f64> {
    let rtt = path.one.loaded_rtt().or(path.rtt)?;
    Some(path.one.rate / 8.0 * rtt)
}

/// A window also fills when it is large and the path's queue holds it. That costs nothing.
fn costs_rate(path: &Path) -> bool {
    let little_queue =
        path.tcp_queue().zip(path.rtt).is_some_and(|(queue, rtt)| queue < 0.15 * rtt);
    match path.max_rate() {
        Some(max_rate) => path.one.rate < 0.9 * max_rate && !competing::fills_the_rest(path),
        None => little_queue,
    }
}

/// Whether the window was large enough, and closed only because the receiver did not read.
pub(super) fn receiver_is_slow(path: &Path) -> bool {
    let offered = path.one.stats().and_then(|tcp| tcp.receive_window_bytes);
    let unused =
        offered.zip(in_flight(path)).is_some_and(|(window, used)| window as f64 > 4.0 * used);
    path.one.window_limited().is_some_and(|share| share >= MIN_LIMITED_SHARE) && unused
}

/// Which end's buffer limits, with the evidence.
fn limiting_end(path: &Path) -> Option<(Role, String)> {
    let one = &path.one;
    if !costs_rate(path) || one.is_busy(Role::Client) || one.is_busy(Role::Server) {
        return None;
    }
    let (Some(window), Some(buffer)) = (one.window_limited(), one.buffer_limited()) else {
        return infer_end(path);
    };
    // The kernel's clocks miss much of the wait when it paces or holds back a part-filled segment,
    // so the bytes in flight count as evidence too.
    let used = in_flight(path)?;
    let offered = one.stats().and_then(|tcp| tcp.receive_window_bytes);
    let seen = |share: f64, what: &str| match share >= 0.1 {
        true => format!("The sender waited for {what} {} of the time.", percent(share)),
        false => format!("The sender kept as much in flight as {what} allows."),
    };
    if (window >= MIN_LIMITED_SHARE && window >= buffer)
        || offered.is_some_and(|n| used >= 0.8 * n as f64)
    {
        (!receiver_is_slow(path)).then(|| (path.receiver(), seen(window, "the window")))
    } else {
        let full = buffer >= MIN_LIMITED_SHARE || fills_send_buffer(path);
        full.then(|| (path.sender(), seen(buffer, "its buffer")))
    }
}

/// A kernel that may still grow its send buffer keeps it over three times what is in flight.
fn fills_send_buffer(path: &Path) -> bool {
    let buffer = path.one.flow.sender.buffer_bytes.zip(in_flight(path));
    buffer.is_some_and(|(buffer, used)| used >= 0.42 * buffer as f64)
}

/// Without the sender's counters: no loss, no queue, and each further stream adds as much again.
fn infer_end(path: &Path) -> Option<(Role, String)> {
    const MIN_WINDOW_BYTES: f64 = 8192.0;
    let (used, several) = (in_flight(path)?, path.several?);
    let lossless = path.one.retransmit_share().is_none_or(|share| share < 0.0005);
    let idle = path.tcp_queue().zip(path.rtt).is_none_or(|(queue, rtt)| queue < 0.2 * rtt + 0.002);
    if !lossless || !idle || several.rate < 1.15 * path.one.rate || used < MIN_WINDOW_BYTES {
        return None;
    }
    // A kernel that may still grow its receive buffer keeps it several times what is in flight.
    let own = path.one.flow.receiver.buffer_bytes.map(|buffer| used >= 0.35 * buffer as f64);
    let end = match own {
        Some(true) => path.receiver(),
        // A file server may just be slow, and UDP is needed to rule out a limit on each flow.
        _ if path.ceiling.is_none_or(|udp| udp.plateau < 1.15 * path.one.rate) => return None,
        Some(false) => path.sender(),
        None if fills_send_buffer(path) => path.sender(),
        None => return None,
    };
    let rate = format_rate(several.rate);
    Some((end, format!("One stream built no queue, and {} got {rate}.", several.run.plan.streams)))
}

pub(super) fn is_limiting(path: &Path) -> bool {
    limiting_end(path).is_some()
}

pub(super) fn receive_window(path: &Path) -> Option<Draft> {
    let (end, seen) = limiting_end(path).filter(|(end, _)| *end == path.receiver())?;
    let offered = path.one.stats().and_then(|tcp| tcp.receive_window_bytes);
    let draft = finding(path, end, offered.unwrap_or(in_flight(path)? as u64), &seen)?;
    if offered != Some(UNSCALED_WINDOW_BYTES) {
        return Some(draft);
    }
    let scaling = || "sysctl -w net.ipv4.tcp_window_scaling=1".to_owned();
    let lead = "A window of exactly 65,535 bytes means that window scaling is off, or that a \
                firewall removes it. On the client";
    Some(draft.command(Some(Role::Client), lead, scaling()).command(
        Some(Role::Server),
        "And on the server",
        scaling(),
    ))
}

pub(super) fn send_buffer(path: &Path) -> Option<Draft> {
    let (end, seen) = limiting_end(path).filter(|(end, _)| *end == path.sender())?;
    finding(path, end, in_flight(path)? as u64, &seen)
}

fn finding(path: &Path, end: Role, window_bytes: u64, seen: &str) -> Option<Draft> {
    let (cause, what, setting) = match end == path.receiver() {
        true => (Cause::ReceiveWindow, "receive window", "tcp_rmem='4096 131072"),
        false => (Cause::SendBuffer, "send buffer", "tcp_wmem='4096 16384"),
    };
    let (rtt, name) = (path.rtt?, end.name());
    let mut evidence = format!(
        "{seen} {} in flight allows {} at {}.",
        format_size(window_bytes),
        format_rate(8.0 * window_bytes as f64 / rtt),
        format_time(rtt),
    );
    // With no ceiling found, the path is at least as fast as what was seen, and may be far faster.
    let link = path.ceiling.map(|udp| udp.on_the_wire(udp.plateau));
    let needed =
        link.unwrap_or(4.0 * path.best_tcp().max(path.max_rate().unwrap_or(0.0))) / 8.0 * rtt;
    if let Some(link) = link {
        let bytes = format_count(needed as u64);
        evidence += &format!(" This {} path needs {bytes} bytes in flight.", format_rate(link));
    }
    // The kernel keeps half for its own use, and recovering from a loss takes a second window.
    let limit = ((4.0 * needed) as u64).max(4 * window_bytes).next_multiple_of(MIB).max(4 * MIB);
    let limit = limit.min(i32::MAX as u64);
    let free = competing::free_rate(path).or(path.max_rate());
    let summary = format!("The {name}'s {what} is too small");
    let mut draft = Draft::new(path, cause, summary, evidence)
        .expected_rate(path.one.rate, free)
        .min_weight(if free.is_some() { 0.1 } else { 0.5 });
    if path.ceiling.is_none() {
        draft.finding.gain =
            Some(free.map_or("A higher rate, if the path has room.".into(), |r| {
                format!("At least {} instead of {}.", format_rate(r), format_rate(path.one.rate))
            }));
    }
    if path_loss::rule(path).is_some() {
        draft.finding.expected_bits_per_second = None;
        draft.finding.gain =
            Some("A higher rate; the whole path's once the loss is fixed too.".into());
    }
    if path.one.run.plan.window_bytes.is_some() {
        return Some(draft.advise(format!(
            "--window sets it, and turns the kernel's own tuning off. Leave it out, or give at \
             least {}.",
            format_size(limit / 2)
        )));
    }
    let lead = format!("Let the {name}'s kernel grow it (Linux)");
    Some(
        draft
            .command(Some(end), lead, format!("sysctl -w net.ipv4.{setting} {limit}'"))
            .advise("Until then, several streams each get a window of their own."),
    )
}
