//! TCP's acknowledgements fill a thin way back, and the data waits for them.

use crate::diagnosis::{Draft, Facts, facts::queue::ACKNOWLEDGEMENT_SHARE};
use model::{
    diagnosis::Cause,
    units::{format_rate, format_time},
};

pub(super) fn rule(facts: &Facts) -> Option<Draft> {
    let queue = facts.return_queue?;
    let (way, back) = (facts.direction.name(), facts.direction.other().name());
    let mut evidence = format!("One TCP stream got {} {way}", format_rate(facts.rate()));
    evidence.extend(facts.ceiling.map(|(udp, _)| {
        format!(", where UDP, which needs no acknowledgements, got {}", format_rate(udp))
    }));
    evidence.push('.');
    evidence.extend(
        queue.seconds.map(|time| format!(" They waited {} on the way {back}.", format_time(time))),
    );
    evidence.extend(queue.rate.map(|rate| format!(" TCP gets {} {back}.", format_rate(rate))));
    let summary =
        format!("The way {back} is too thin for the acknowledgements of a transfer {way}");
    let draft = Draft::new(facts, Cause::ReturnPath, summary, evidence).unsettles_rate();
    let draft = match facts.reachable() {
        Some(rate) => draft.expected_rate(facts.rate(), Some(rate)).min_weight(0.5),
        None if queue.seconds > Some(0.1) => {
            draft.min_weight(0.3).gain("A short round trip during transfers.")
        }
        None => draft.note().gain("Room on that way for other traffic."),
    };
    let needed = ACKNOWLEDGEMENT_SHARE * facts.max_rate.unwrap_or(facts.rate());
    Some(draft.advise(format!(
        "They can take {}, so the way {back} needs that much free. Until then, have the router \
         before it thin them out (cake's ack-filter). Shaping the way {way} does not help.",
        format_rate(needed)
    )))
}
