//! Whether UDP passes at all.

use super::{
    mtu::working_mss,
    path::{Path, tried},
};
use crate::reading::UdpReading;
use model::{
    Direction,
    diagnosis::{Experiment, Purpose},
};

#[derive(Debug, Clone, Copy)]
pub struct Blocked {
    pub tries: usize,
    pub both_ways: bool,
}

fn arrived(experiment: &Experiment) -> bool {
    let udp = UdpReading::of(&experiment.run, experiment.direction);
    udp.is_some_and(|udp| udp.lost < udp.datagrams)
}

/// Whether datagrams were sent and none came, as opposed to a server that refused the test.
fn got_no_reply(experiment: &Experiment) -> bool {
    let counted = UdpReading::of(&experiment.run, experiment.direction).is_some();
    !arrived(experiment) && (counted || experiment.udp_unanswered)
}

fn idle_probes(all: &[Experiment]) -> impl Iterator<Item = &Experiment> {
    all.iter().filter(|experiment| experiment.purpose == Purpose::Idle)
}

/// Once in each direction. A second time if nothing came, which one lost datagram can cause, or
/// an end or a filter that does not take the ECN bits of the first.
pub fn is_worth_trying(all: &[Experiment], direction: Direction) -> bool {
    let mut own = tried(all, direction, Purpose::Idle);
    let own_count = tried(all, direction, Purpose::Idle).count();
    let never_set_up =
        idle_probes(all).filter(|e| got_no_reply(e) && e.run.flows().count() == 0).count();
    // Its results travel by TCP, and may have been too large for the path.
    let was_too_large = |e: &Experiment| e.run.error.is_some() && e.run.plan.mss_bytes.is_none();
    let may_fit =
        working_mss(all).is_some() && tried(all, direction, Purpose::Idle).all(was_too_large);
    match (own.next(), own.next()) {
        _ if never_set_up >= 2 => false,
        _ if may_fit && own_count < 3 => true,
        (None, _) => true,
        (Some(first), None) => {
            got_no_reply(first) || (!arrived(first) && first.run.plan.tos.is_some())
        }
        _ => false,
    }
}

pub fn passes(path: &Path) -> bool {
    path.tried(Purpose::Idle).any(arrived)
}

pub(super) fn blocked(path: &Path) -> Option<Blocked> {
    // Where set-up failed twice, the other direction was not tried.
    let own = |e: &&Experiment| e.direction == path.direction || e.run.flows().count() == 0;
    let tries = idle_probes(path.experiments()).filter(own).filter(|e| got_no_reply(e)).count();
    let both_ways = !idle_probes(path.experiments()).any(arrived);
    (!passes(path) && tries >= 2).then_some(Blocked { tries, both_ways })
}
