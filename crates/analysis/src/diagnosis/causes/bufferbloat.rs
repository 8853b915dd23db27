//! A queue so deep that any transfer makes everything else wait.

use crate::diagnosis::{Draft, Facts, facts::variation::Variation, remedy::shaper};
use model::{
    diagnosis::Cause,
    units::{format_rate, format_time},
};

/// Calls and games suffer from more added delay than this.
const MAX_QUEUE_DELAY_SECONDS: f64 = 0.1;

pub(super) fn rule(facts: &Facts) -> Option<Draft> {
    let (queue, rtt) = (facts.queue?, facts.rtt?);
    // A queue of one round trip is what TCP needs to keep a link full, so that much is no fault.
    let harmless = MAX_QUEUE_DELAY_SECONDS.max(1.5 * rtt + 0.03);
    // What light traffic meets too is not the load's doing.
    let harmless = harmless + facts.delay_spikes.filter(|_| facts.sharing.is_none()).unwrap_or(0.0);
    let loads = [(queue.by_tcp, "A TCP transfer"), (queue.by_overload, "A short overload")];
    let (added, load) = loads
        .into_iter()
        .find_map(|(added, load)| Some((added.filter(|time| *time > harmless)?, load)))?;
    let summary = format!("A deep queue adds {} of delay under load", format_time(added));
    let evidence = format!(
        "The round trip is {} when idle. {load} made it {} by queueing on the way {}.",
        format_time(rtt),
        format_time(rtt + added),
        facts.direction.name(),
    );
    let draft = Draft::new(facts, Cause::Bufferbloat, summary, evidence).min_weight(0.28);
    // A shaper holds the queue only while it is the slowest link.
    let (rate, cost) = match facts.variation {
        Some(Variation::Varying { low, .. }) => (low, "whatever the path has above it"),
        Some(Variation::Allowance { sustained, .. }) => (sustained, "the bursts"),
        None => (facts.max_rate.unwrap_or(facts.rate()), "about 5% of the rate"),
    };
    Some(
        draft
            .gain(format!(
                "A round trip under {} during transfers, held to {}. That costs {cost}.",
                format_time(rtt + 0.03),
                format_rate(rate)
            ))
            .advise("Turn on SQM (cake or fq_codel) at that rate on the router before the slowest link.")
            .command(None, "On a Linux router without those", shaper("IFACE", rate)),
    )
}
