//! The path passes nothing for moments at a time.

use crate::diagnosis::{Draft, Facts, draft::shell_word};
use model::{
    diagnosis::Cause,
    text::counted,
    units::{format_rate, format_time},
};

pub(super) fn rule(facts: &Facts) -> Option<Draft> {
    let outages = facts.outages?;
    let (lost, watched) = (format_time(outages.seconds), format_time(outages.watched));
    let (summary, evidence) = match outages.count.zip(outages.longest) {
        Some((count, longest)) => (
            format!("The path drops out, for up to {} at a time", format_time(longest)),
            format!(
                "In {watched} of light UDP, {} took {lost} in all.",
                counted(count as u64, "outage")
            ),
        ),
        None => (
            "The path drops out for moments at a time".into(),
            format!(
                "In {watched} of light UDP, every pair of ports lost as many datagrams, which \
                 random loss does not do. They add up to {lost}."
            ),
        ),
    };
    let evidence = format!("{evidence} One TCP stream got {}.", format_rate(facts.rate()));
    let draft = Draft::new(facts, Cause::Outages, summary, evidence).unsettles_rate();
    Some(
        draft
            .min_weight(0.8)
            .gain("No gaps in calls, and no TCP that starts again from slow.")
            .advise(format!(
                "Look for a radio that scans or roams, a port that flaps, or a route that changes. \
             'goodput watch {}' gives the time of each, to match with the devices' logs.",
                shell_word(&facts.target.to_string())
            )),
    )
}
