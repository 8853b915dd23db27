//! A policer drops what exceeds a rate. A link would queue it first.

use crate::diagnosis::{
    Draft, Facts,
    draft::percent,
    facts::policing::{Policer, Sign},
    remedy::Fix,
};
use model::{
    diagnosis::Cause,
    units::{format_rate, format_time},
};

pub(super) fn rule(facts: &Facts) -> Option<Draft> {
    let Policer { rate, sign } = facts.policer?;
    let [limit, tcp] = [rate, facts.rate()].map(format_rate);
    let mut evidence = match sign {
        Sign::Cut { sent } => format!(
            "UDP at {} passed at first, and was then cut to {limit} with no added delay.",
            format_rate(sent)
        ),
        Sign::Unqueued { sent, queue } => format!(
            "Of {} of UDP, {limit} arrived, with only {} of queueing.",
            format_rate(sent),
            format_time(queue)
        ),
        Sign::Rested { first, later } => format!(
            "A second of UDP got {} after a rest and {} when repeated, as from a token bucket. \
             Several TCP streams kept to {limit}.",
            format_rate(first),
            format_rate(later)
        ),
        Sign::Tcp => format!("TCP lost packets above {limit} with no queue, and none below."),
    };
    if facts.one.rate.low > 1.5 * rate {
        let summary = format!("A policer holds UDP to {limit}");
        let draft =
            Draft::new(facts, Cause::Policer, summary, format!("{evidence} TCP got {tcp}."));
        let advice = "Ask who runs the network about its limit on UDP, or use TCP.";
        return Some(
            draft.unsettles_rate().min_weight(0.25).gain("UDP as fast as TCP.").advise(advice),
        );
    }
    if let Some(share) = facts.one.retransmit_share {
        evidence += &format!(
            " One TCP stream got {tcp} and retransmitted {} of its packets.",
            percent(share)
        );
    }
    let (summary, sender) = (format!("A policer drops what exceeds {limit}"), facts.sender());
    let what = format!("Until then, shape the {}'s traffic to just below it", sender.name());
    let mut draft = Draft::new(facts, Cause::Policer, summary, evidence)
        .unsettles_rate()
        .min_weight(0.4)
        .gain(format!(
            "A steady {} without loss; more needs a higher limit.",
            format_rate(0.92 * rate)
        ))
        .advise("Ask who runs the network to raise the limit, or to shape in place of policing.")
        .fix(sender, what, Fix::Shaper(0.97 * rate));
    draft.finding.expected_bits_per_second = Some(0.92 * rate);
    Some(draft)
}
