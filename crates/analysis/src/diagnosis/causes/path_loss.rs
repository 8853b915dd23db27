//! Packets lost while the path is far from full: a bad cable, optic or radio.

use super::competing;
use crate::{
    diagnosis::{Draft, Path, draft::percent, path::is_overloaded},
    reading::UdpReading,
};
use model::{
    diagnosis::{Cause, Purpose},
    units::{format_count, format_rate, format_time},
};

/// Fewer separate losses than this may be one accident.
const MIN_LOSS_EVENTS: usize = 4;

#[derive(Default)]
struct LossCount {
    lost: u64,
    sent: u64,
    events: usize,
}

/// The loss in the UDP steps that left the path plenty of room.
fn loss_count(path: &Path) -> LossCount {
    let max_rate = path.ceiling.map_or(f64::INFINITY, |step| step.plateau);
    let mut light_steps = path.udp(Purpose::Ceiling);
    light_steps.retain(|step| {
        step.sent < 0.7 * max_rate && (path.ceiling.is_some() || !is_overloaded(step))
    });
    let shared = competing::is_shared(path);
    let mut loss_count = LossCount::default();
    for step in [path.udp(Purpose::Idle), path.udp(Purpose::Loss), light_steps].concat() {
        // A queue that others keep full drops a share of everything.
        let crowded = step.saw_queueing() != Some(false) && shared;
        if crowded || step.lost == step.datagrams || step.burst {
            continue;
        }
        loss_count.lost += step.lost_in_path();
        loss_count.sent += step.datagrams;
        loss_count.events += events(&step);
    }
    loss_count
}

/// One stall or one burst of other traffic drops many at once, and counts as one.
fn events(step: &UdpReading) -> usize {
    let lost = usize::try_from(step.lost_in_path()).unwrap_or(usize::MAX);
    // Without intervals, only loss in step after step shows that it is steady.
    lost.min(step.lossy_intervals().unwrap_or(2))
}

/// Whether more datagrams might decide it.
pub(in crate::diagnosis) fn is_inconclusive(path: &Path) -> bool {
    let events = loss_count(path).events;
    let retransmitted = path.one.retransmit_share().is_some_and(|share| share > 0.0);
    let unexplained = || retransmitted && path.has_gap() && !super::is_explained(path);
    events < MIN_LOSS_EVENTS && (events > 0 || unexplained())
}

/// The share lost, and what shows it.
fn evidence(path: &Path) -> Option<(f64, String)> {
    let LossCount { lost, sent, events } = loss_count(path);
    let share = lost as f64 / sent.max(1) as f64;
    // Loss that TCP never meets is at the receiving program's socket, or hits UDP alone.
    let segments = path.one.rate / 8.0 * path.one.flow.total.seconds / 1448.0;
    let spared =
        path.one.retransmit_share().is_some_and(|r| r < 0.1 * share && share * segments > 10.0);
    if events >= MIN_LOSS_EVENTS && !spared {
        let (lost, sent) = (format_count(lost), format_count(sent));
        return Some((
            share,
            format!("{lost} of {sent} datagrams were lost at rates with room to spare."),
        ));
    }
    let gentle = path.tcp(Purpose::GentleStream)?;
    let (share, retransmitted) = (gentle.retransmit_share()?, gentle.stats()?.retransmits?);
    let queue = gentle.loaded_rtt().zip(path.rtt).is_some_and(|(now, rtt)| now > 1.3 * rtt + 0.005);
    let steady = share > 0.25 * path.one.retransmit_share()?.min(0.01);
    (retransmitted >= MIN_LOSS_EVENTS as u64 && steady && !queue).then(|| {
        (
            share,
            format!(
                "Even at {}, TCP retransmitted {retransmitted} packets.",
                format_rate(gentle.rate)
            ),
        )
    })
}

pub(super) fn rule(path: &Path) -> Option<Draft> {
    // BBR takes loss for congestion only well above this.
    const BBR_LOSS_TOLERANCE: f64 = 0.03;
    let (share, mut evidence) = evidence(path)?;
    let congestion = path.one.stats().and_then(|tcp| tcp.congestion.as_deref());
    let has_bbr = congestion.is_some_and(|name| name.starts_with("bbr"));
    let (rate, sender) = (path.one.rate, path.sender());
    evidence += &format!(" One TCP stream got {}", format_rate(rate));
    evidence += &match (path.rtt, path.has_gap()) {
        (Some(rtt), true) if !has_bbr => format!(
            ": it slows down at each loss, and at {} regains its speed slowly.",
            format_time(rtt)
        ),
        (_, false) => {
            ", so the loss costs it little here, but calls and longer paths suffer.".into()
        }
        _ => ".".into(),
    };
    let summary = format!("The path loses {} of packets even when it is not full", percent(share));
    let max_rate = path.max_rate().filter(|_| path.has_gap());
    let mut draft = Draft::new(path, Cause::PathLoss, summary, evidence)
        .expected_rate(rate, max_rate)
        .min_weight(0.3)
        .advise(
            "Look for a bad cable, optic or radio link: check each port's error counters \
             (ip -s link), and add --via servers to find the segment.",
        );
    if super::window::is_limiting(path) {
        draft.weight = 0.3;
        draft.finding.expected_bits_per_second = None;
        draft.finding.gain = None;
    } else if max_rate.is_some() && !has_bbr && share < BBR_LOSS_TOLERANCE {
        let lead = format!(
            "BBR tolerates such loss far better. Until it is found, on the {}",
            sender.name()
        );
        draft = draft.command(
            Some(sender),
            lead,
            "sysctl -w net.ipv4.tcp_congestion_control=bbr".into(),
        );
    }
    draft
        .finding
        .gain
        .get_or_insert("No more lost packets, and no pauses to retransmit them.".into());
    Some(draft)
}
