//! One rule for each cause. A rule looks at one direction and gives a finding or nothing.

mod application;
mod bufferbloat;
mod competing;
mod cpu;
mod link_rate;
mod local_link;
pub(super) mod mtu;
pub(super) mod path_loss;
mod per_flow;
mod policer;
mod receiver_drops;
pub(super) mod udp_blocked;
mod unknown;
mod wifi;
mod window;

pub(super) use application::{is_slow as is_application_slow, is_too_short};
pub(super) use competing::{is_congested, is_shared};

use super::{Draft, Path};
use model::Role;

const RULES: [fn(&Path) -> Option<Draft>; 17] = [
    mtu::rule,
    |path| local_link::rule(path, Role::Client),
    |path| local_link::rule(path, Role::Server),
    |path| wifi::rule(path, Role::Client),
    |path| wifi::rule(path, Role::Server),
    window::receive_window,
    window::send_buffer,
    cpu::rule,
    per_flow::rule,
    policer::rule,
    competing::rule,
    path_loss::rule,
    bufferbloat::rule,
    udp_blocked::rule,
    receiver_drops::rule,
    application::beside_tcp,
    application::alone,
];

fn faults(path: &Path) -> Vec<Draft> {
    // A stream that moved nothing has no figures to reason from.
    let rules = if path.one.stalled() { &RULES[..1] } else { &RULES[..] };
    rules.iter().filter_map(|rule| rule(path)).collect()
}

pub(super) fn is_explained(path: &Path) -> bool {
    faults(path).iter().any(|draft| draft.explains_rate)
}

/// Every finding for a direction: at least one.
pub(super) fn explain(path: &Path) -> Vec<Draft> {
    let mut drafts = faults(path);
    if !drafts.iter().any(|draft| draft.explains_rate) {
        match link_rate::rule(path) {
            // It says that nothing is wrong.
            Some(_) if !drafts.is_empty() => {}
            Some(healthy) => drafts.push(healthy),
            None => drafts.push(unknown::finding(path)),
        }
    }
    drafts
}
