//! A path with no one rate: it varies, or falls once an allowance is spent.

use crate::diagnosis::{Draft, Facts, draft::shell_word, facts::variation::Variation};
use model::{
    diagnosis::Cause,
    units::{format_rate, format_size},
};

pub(super) fn rule(facts: &Facts) -> Option<Draft> {
    let draft = match facts.variation? {
        Variation::Varying { low, high, within_test, may_be_higher } => {
            varying(facts, low, high, within_test, may_be_higher)
        }
        Variation::Allowance { peak, sustained, bytes, refills } => {
            allowance(facts, peak, sustained, bytes, refills)
        }
    };
    Some(draft.unsettles_rate().min_weight(0.75))
}

fn varying(facts: &Facts, low: f64, high: f64, within_test: bool, may_be_higher: bool) -> Draft {
    let [low, high, tcp] = [low, high, facts.rate()].map(format_rate);
    let (seen, suspects) = match within_test {
        true => (
            format!(
                "Under a steady, heavy load of UDP, what arrived moved between {low} and {high}."
            ),
            "",
        ),
        false => (
            format!(
                "One test got {high} through, and another only {low} with UDP overloading the path."
            ),
            ", or equal-cost paths of unlike rates",
        ),
    };
    let more = if may_be_higher { " or more" } else { "" };
    let summary = format!("The path's rate varies, between {low} and {high}{more}");
    Draft::new(facts, Cause::VariableRate, summary, format!("{seen} One TCP stream got {tcp}."))
        .gain(format!("A rate that can be planned with. The lowest seen was {low}."))
        .advise(format!(
            "Look for a radio or power-line link, or other traffic that comes and goes{suspects}. \
             'goodput watch {}' shows when the rate falls.",
            shell_word(&facts.target.to_string())
        ))
}

fn allowance(facts: &Facts, peak: f64, sustained: f64, bytes: f64, refills: bool) -> Draft {
    let [peak, sustained] = [peak, sustained].map(format_rate);
    let size = format_size(bytes as u64);
    let summary = format!("The path is fast only at first, and then keeps to {sustained}");
    let mut evidence = format!(
        "Data passed at up to {peak} until it was about {size} ahead of {sustained}. From then \
         on it got that rate."
    );
    evidence.extend(refills.then_some(" After a rest, a short burst passed again."));
    Draft::new(facts, Cause::BurstAllowance, summary, evidence)
        .gain(format!("Up to {peak} for long transfers too."))
        .advise(format!(
            "A shaper grants a burst. Plan large transfers with {sustained}, since short speed \
             tests show more, or ask who runs the network for a higher sustained rate."
        ))
}
