//! A policer drops what exceeds a rate. A link would queue it first.

use super::{path_loss, per_flow};
use crate::diagnosis::{Draft, Path, draft::percent, path::is_hard_overload};
use model::{
    diagnosis::{Cause, Purpose},
    units::{format_rate, format_time},
};

/// The policed rate, and what shows it.
fn evidence(path: &Path) -> Option<(f64, String)> {
    let timed = path.ceiling.filter(|udp| udp.queue().is_some());
    let for_tcp_alone =
        |(rate, _): &(f64, String)| timed.is_none_or(|udp| *rate < 0.6 * udp.plateau);
    from_udp(path).or_else(|| from_tcp(path).filter(for_tcp_alone))
}

pub(super) fn from_udp(path: &Path) -> Option<(f64, String)> {
    let udp = path.ceiling?;
    let (rate, sent) = (format_rate(udp.plateau), format_rate(udp.sent));
    // The scatter that this path and these hosts add anyway.
    let quiet = [path.udp(Purpose::Loss), path.udp(Purpose::NearCeiling)].concat();
    let noise = quiet.iter().filter_map(|step| step.queue()).reduce(f64::min).unwrap_or(0.0);
    let unqueued = |queue: f64| queue < 1.5 * noise + 3.0 * udp.datagram_seconds();
    let overloads = path.overloads();
    let hard = overloads.iter().filter(|step| is_hard_overload(step));
    let queue = hard.filter_map(|step| step.queue()).reduce(f64::min);
    let seen = if udp.burst && udp.rise().is_some_and(|rise| rise < 0.002 + noise) {
        format!("UDP at {sent} passed at first, and was then cut to {rate} with no added delay.")
    } else if let Some(queue) = queue.filter(|queue| unqueued(*queue) && noise < 0.001) {
        format!("Of {sent} of UDP, {rate} arrived, with only {} of queueing.", format_time(queue))
    } else {
        return None;
    };
    Some((udp.plateau, seen))
}

/// Where UDP cannot tell: heavy loss with no queue, which stops at a lower rate.
fn from_tcp(path: &Path) -> Option<(f64, String)> {
    let several = path.several?;
    let lost = several.retransmit_share().filter(|share| *share > 0.03)?;
    let min_rtt = several.stats().and_then(|tcp| tcp.min_rtt_seconds).or(several.loaded_rtt())?;
    let unqueued = several.loaded_rtt()?.midpoint(min_rtt) < 1.1 * path.rtt? + 0.001;
    let gentle = path.tcp(Purpose::GentleStream).and_then(|tcp| tcp.retransmit_share());
    let stops = gentle.is_some_and(|share| share < 0.1 * lost);
    let capped = !path.scales() || path.ceiling.is_some_and(|udp| several.rate > 0.6 * udp.plateau);
    (unqueued && stops && capped && path_loss::rule(path).is_none()).then(|| {
        let rate = path.best_tcp();
        (
            rate,
            format!("TCP lost packets above {} with no queue, and none below.", format_rate(rate)),
        )
    })
}

pub(super) fn rule(path: &Path) -> Option<Draft> {
    let (rate, mut evidence) = evidence(path).filter(|_| !per_flow::is_limiting(path))?;
    let tcp = format_rate(path.one.rate);
    if path.one.rate > 1.5 * rate {
        let summary = format!("A policer holds UDP to {}", format_rate(rate));
        let draft = Draft::new(path, Cause::Policer, summary, format!("{evidence} TCP got {tcp}."));
        let advice = "Ask who runs the network about its limit on UDP, or use TCP.";
        return Some(draft.secondary().min_weight(0.25).gain("UDP as fast as TCP.").advise(advice));
    }
    if let Some(share) = path.one.retransmit_share() {
        evidence += &format!(
            " One TCP stream got {tcp} and retransmitted {} of its packets.",
            percent(share)
        );
    }
    let summary = format!("A policer drops what exceeds {}", format_rate(rate));
    let sender = path.sender();
    let command = super::bufferbloat::shaper(&path.interface(sender), 0.97 * rate);
    let mut draft = Draft::new(path, Cause::Policer, summary, evidence)
        .min_weight(0.4)
        .gain(format!(
            "A steady {} without loss; more needs a higher limit.",
            format_rate(0.92 * rate)
        ))
        .advise("Ask who runs the network to raise the limit, or to shape in place of policing.")
        .command(
            Some(sender),
            format!("Until then, stay just below it on the {}", sender.name()),
            command,
        );
    draft.finding.expected_bits_per_second = Some(0.92 * rate);
    Some(draft)
}
