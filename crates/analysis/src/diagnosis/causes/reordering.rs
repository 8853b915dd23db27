//! Packets that arrive out of order. TCP may take them for lost, and calls must wait for them.

use crate::diagnosis::{Draft, Facts, draft::percent};
use model::{
    diagnosis::Cause,
    units::{format_rate, format_time},
};

/// A call's buffer rides out less than this.
const HARMFUL_LATENESS_SECONDS: f64 = 0.008;

pub(super) fn rule(facts: &Facts) -> Option<Draft> {
    let reordering = facts.reordering?;
    let share = percent(reordering.share.value);
    let mut evidence = match reordering.from_tcp {
        true => format!("TCP's sender saw a packet overtaken for {share} of those it sent"),
        false => format!("{share} of the datagrams were overtaken"),
    };
    evidence.extend(
        reordering.lateness.map(|time| {
            format!(", and under light load the latest came {} late", format_time(time))
        }),
    );
    evidence += &format!(". One TCP stream got {}.", format_rate(facts.rate()));
    let draft =
        Draft::new(facts, Cause::Reordering, "Packets arrive out of order".into(), evidence);
    let draft = draft.gain("An even delay, and no needless retransmits.").advise(
        "Look for a router or bonded link that spreads one connection's packets over several \
         paths, and have it balance by flow.",
    );
    let is_cause = facts.limit.is_none() && facts.loss.is_none_or(|loss| !loss.is_heavy());
    let is_late = reordering
        .lateness
        .map_or(reordering.share.value > 0.02, |time| time > HARMFUL_LATENESS_SECONDS);
    Some(match facts.reachable().filter(|_| is_cause) {
        Some(rate) => {
            draft.unsettles_rate().expected_rate(facts.rate(), Some(rate)).min_weight(0.3)
        }
        None if is_late => draft.unsettles_rate().min_weight(0.29),
        None => draft.note(),
    })
}
