//! Packets lost while the path is far from full: a bad cable, optic or radio, or a filter on UDP.

use crate::diagnosis::{
    Draft, Facts,
    draft::percent,
    facts::{
        Fill,
        loss::{Loss, Sign},
    },
    remedy::Fix,
};
use crate::stats::Estimate;
use model::{
    diagnosis::Cause,
    units::{format_count, format_rate, format_time},
};

/// BBR takes loss for congestion only well above this.
const BBR_LOSS_TOLERANCE: f64 = 0.03;

pub(super) fn rule(facts: &Facts) -> Option<Draft> {
    let loss = facts.loss?;
    let [low, high] = [loss.share.low, loss.share.high].map(percent);
    let evidence = match loss.sign {
        Sign::Datagrams { lost, sent } => format!(
            "{} of {} datagrams were lost at rates with room to spare, which means {low} to {high}.",
            format_count(lost),
            format_count(sent),
        ),
        Sign::GentleStream { rate, retransmits } => {
            format!(
                "Even at {}, TCP retransmitted {retransmits} packets, which means {low} to {high}.",
                format_rate(rate)
            )
        }
    };
    Some(match loss.spared_tcp {
        Some(tcp) => udp_alone(facts, loss, tcp.value, evidence),
        None => all_packets(facts, loss, evidence),
    })
}

fn udp_alone(facts: &Facts, loss: Loss, retransmitted: f64, mut evidence: String) -> Draft {
    evidence += &format!(" TCP retransmitted {} of its packets.", percent(retransmitted));
    if !facts.receiver().is_goodput {
        evidence += " The server does not say whether its own socket dropped them.";
    }
    let summary =
        format!("The path loses {} of UDP, far more than of TCP", percent(loss.share.value));
    let draft = Draft::new(facts, Cause::UdpLoss, summary, evidence)
        .gain("Calls, games and QUIC without that loss.")
        .advise("Look for a firewall's flood protection, or a rule that gives UDP a lower class.");
    if loss.is_heavy() { draft.min_weight(0.27) } else { draft.note() }
}

/// What a stream that halves its rate at each loss gets (Mathis and others, 1997).
fn allowed_rate(facts: &Facts, share: f64) -> Option<f64> {
    let rtt = facts.rtt.filter(|_| !facts.one.has_bbr)?;
    Some(1.22 * 8.0 * 1448.0 / (rtt * share.sqrt()))
}

/// Whether so much loss accounts for a stream that stays below the path's rate.
fn slows_tcp(facts: &Facts, share: Estimate, max_rate: f64) -> bool {
    let holds = |share, below: f64| allowed_rate(facts, share).is_some_and(|rate| rate < below);
    match facts.fill == Fill::Short || share.value >= 0.0005 {
        true => share.value > 0.01 || holds(share.high, 3.0 * max_rate),
        // A short queue would explain it too, so even the least loss that fits must do so.
        false => facts.rate() < 0.75 * max_rate && holds(share.low, 1.3 * max_rate),
    }
}

fn all_packets(facts: &Facts, loss: Loss, mut evidence: String) -> Draft {
    let is_held = facts.limit.is_some() || facts.policer.is_some() || facts.flow_limit.is_some();
    let is_lesser =
        !loss.is_heavy() && (facts.reordering.is_some() || facts.return_queue.is_some());
    let is_alone = !is_held && !is_lesser;
    let reachable =
        facts.reachable().filter(|rate| is_alone && slows_tcp(facts, loss.share, *rate));
    evidence += &format!(" One TCP stream got {}", format_rate(facts.rate()));
    evidence += &match facts.rtt.filter(|_| reachable.is_some() && !facts.one.has_bbr) {
        Some(rtt) => format!(
            ": it slows down at each loss, and at {} regains its speed slowly.",
            format_time(rtt)
        ),
        None if facts.fill == Fill::Full && loss.is_heavy() => {
            ", so the loss costs it little here, but calls and longer paths suffer.".into()
        }
        None => ".".into(),
    };
    let summary =
        format!("The path loses {} of packets even when it is not full", percent(loss.share.value));
    let draft = Draft::new(facts, Cause::PathLoss, summary, evidence)
        .gain("No more lost packets, and no pauses to retransmit them.");
    if reachable.is_none() && !loss.is_heavy() {
        return draft
            .note()
            .advise("So little does no harm here. A longer or faster path would feel it.");
    }
    let mut draft = draft.expected_rate(facts.rate(), reachable).min_weight(0.3).advise(
        "Look for a bad cable, optic or radio link: check each port's error counters, and add \
         --via servers to find the segment.",
    );
    // Without UDP the path's rate is unknown, but loss this heavy is reason enough.
    if reachable.is_some() || (facts.ceiling.is_none() && is_alone) {
        draft = draft.unsettles_rate();
    }
    let sender = facts.sender();
    if reachable.is_some()
        && !facts.one.has_bbr
        && loss.share.value < BBR_LOSS_TOLERANCE
        && sender.may_run_linux()
    {
        let what = format!(
            "Until it is found, use BBR on the {}, which tolerates such loss",
            sender.name()
        );
        draft = draft.fix(sender, what, Fix::Bbr);
    }
    draft
}
