//! Other traffic in the same queue.

use crate::diagnosis::{Draft, Facts, draft::again, facts::sharing::Sign};
use model::{
    diagnosis::Cause,
    units::{format_rate, format_time},
};

pub(super) fn rule(facts: &Facts) -> Option<Draft> {
    let (sharing, max_rate) = (facts.sharing?, facts.max_rate?);
    let forced = format_rate(facts.ceiling.map_or(facts.best_tcp(), |(udp, _)| udp));
    let mut evidence = format!("One TCP stream got {}. ", format_rate(facts.rate()));
    evidence += &match sharing.sign {
        Sign::StandingQueue(queue) => format!(
            "A higher offered load got {forced}, and even light traffic queued for {}.",
            format_time(queue)
        ),
        Sign::EarlyQueue { sent, queue } => {
            let trouble = queue.map_or("was not carried in full".into(), |queue| {
                format!("queued for {}", format_time(queue))
            });
            format!(
                "UDP forced {forced} through, yet at {} it already {trouble}.",
                format_rate(sent)
            )
        }
    };
    evidence.extend(sharing.free.map(|free| format!(" So about {} is free.", format_rate(free))));
    let summary = "Other traffic shares the slowest link".to_owned();
    let mut draft = Draft::new(facts, Cause::CompetingTraffic, summary, evidence)
        .unsettles_rate()
        .expected_rate(facts.rate(), Some(max_rate))
        .gain(format!(
            "At least {} without the other traffic.",
            format_rate(max_rate.max(facts.rate()))
        ))
        .min_weight(0.1)
        .advise(format!(
            "Find the other traffic at the router, or test at a quieter time; '{}' shows how much \
             is free.",
            again(facts, "capacity", "")
        ));
    // A fault that holds one stream even below its share comes first.
    if !sharing.fills_the_rest {
        draft.weight = draft.weight.min(0.3);
    }
    Some(draft)
}
