//! A limit on each connection: several streams together get more than any single flow can.

use crate::diagnosis::{
    Draft, Facts,
    draft::{again, percent},
    facts::policing::FlowLimit,
};
use model::{Role, diagnosis::Cause, units::format_rate};

pub(super) fn rule(facts: &Facts) -> Option<Draft> {
    let seen = match facts.flow_limit? {
        FlowLimit::Udp(rate) => format!("One flow of UDP was held to {} too.", format_rate(rate)),
        FlowLimit::Tcp(lost) => format!(
            "It retransmitted {} of its packets with no queue, and none at half the rate.",
            percent(lost)
        ),
    };
    let several = facts.several.as_ref()?;
    let ([one, all], streams) =
        ([facts.rate(), several.rate.value].map(format_rate), several.streams);
    let summary = "Something on the way limits each connection".to_owned();
    let evidence = format!("One stream got {one} and {streams} got {all}. {seen}");
    let command = again(facts, "test", &format!("--streams {streams}"));
    // A short test of several streams is still spending their buckets.
    let lasting = several.rate.value.min(f64::from(streams) * facts.rate());
    Some(
        Draft::new(facts, Cause::PerFlowLimit, summary, evidence)
            .unsettles_rate()
            .expected_rate(facts.rate(), Some(lasting))
            .min_weight(0.35)
            .command(Some(Role::Client), "Use several connections", command)
            .advise("Or ask who runs the network about a per-flow policy, or a bonded link."),
    )
}
