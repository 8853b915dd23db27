//! One rule for each cause. A rule reads the facts of one direction, and never another rule.

mod application;
mod bufferbloat;
mod competing;
mod cpu;
mod host_setting;
mod link_rate;
mod local_link;
mod loss;
mod marks;
mod mtu;
mod outages;
mod per_flow;
mod policer;
mod receiver_drops;
mod reordering;
mod return_path;
mod udp_blocked;
mod unequal_paths;
mod unknown;
mod variation;
mod wifi;
mod window;

pub(super) use link_rate::healthy;

use super::{Draft, Facts, draft::Symptom, facts::Fill};
use model::Role;

const RULES: &[fn(&Facts) -> Option<Draft>] = &[
    |facts| local_link::rule(facts, facts.end(Role::Client)),
    |facts| local_link::rule(facts, facts.end(Role::Server)),
    |facts| wifi::rule(facts, facts.end(Role::Client)),
    |facts| wifi::rule(facts, facts.end(Role::Server)),
    outages::rule,
    variation::rule,
    unequal_paths::rule,
    return_path::rule,
    window::rule,
    cpu::rule,
    per_flow::rule,
    policer::rule,
    competing::rule,
    reordering::rule,
    loss::rule,
    bufferbloat::rule,
    udp_blocked::rule,
    receiver_drops::rule,
    marks::dscp,
    marks::ecn,
    application::rule,
];

fn drafts(facts: &Facts) -> Vec<Draft> {
    let mut drafts = Vec::from_iter(mtu::rule(facts));
    // A stream that moved nothing has no figures to reason from.
    if !facts.one.stalled {
        drafts.extend(RULES.iter().filter_map(|rule| rule(facts)));
        drafts.extend(host_setting::rule(facts));
    }
    drafts
}

fn open_symptoms(facts: &Facts, drafts: &[Draft]) -> Vec<Symptom> {
    let seen = [
        (Symptom::Shortfall, matches!(facts.fill, Fill::Short | Fill::Unknown)),
        (Symptom::Disagreement, facts.disagreement.is_some()),
        (Symptom::DelaySpikes, facts.delay_spikes.is_some()),
    ];
    let is_open = |symptom: &Symptom| !drafts.iter().any(|d| d.accounts_for.contains(symptom));
    seen.into_iter().filter_map(|(symptom, is)| is.then_some(symptom)).filter(is_open).collect()
}

/// What no cause accounts for so far.
pub(super) fn unexplained(facts: &Facts) -> Vec<Symptom> {
    open_symptoms(facts, &drafts(facts))
}

/// Whether a cause accounts for what one stream gets.
pub(super) fn is_rate_explained(facts: &Facts) -> bool {
    drafts(facts).iter().any(|draft| draft.accounts_for.contains(&Symptom::Shortfall))
}

/// Every finding for a direction: at least one that is no note.
pub(super) fn explain(facts: &Facts) -> Vec<Draft> {
    let mut drafts = drafts(facts);
    let open = open_symptoms(facts, &drafts);
    if !open.is_empty() {
        drafts.push(unknown::finding(facts, &open));
    } else if drafts.iter().all(|draft| draft.finding.note) {
        drafts.push(healthy(std::slice::from_ref(facts)));
    }
    drafts
}
