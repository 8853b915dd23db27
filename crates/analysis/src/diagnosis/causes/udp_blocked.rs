//! TCP passes and UDP does not.

use crate::{
    diagnosis::{Draft, Path, path::tried},
    reading::UdpReading,
};
use model::{
    Capability, Direction,
    diagnosis::{Cause, Experiment, Purpose},
};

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

/// Once in each direction, and a second time after no reply, which one lost datagram can cause.
pub(in crate::diagnosis) fn is_worth_trying(all: &[Experiment], direction: Direction) -> bool {
    let mut own = tried(all, direction, Purpose::Idle);
    let never_set_up =
        idle_probes(all).filter(|e| got_no_reply(e) && e.run.flows().count() == 0).count();
    match (own.next(), own.next()) {
        _ if never_set_up >= 2 => false,
        (None, _) => true,
        (Some(first), None) => got_no_reply(first),
        _ => false,
    }
}

pub(in crate::diagnosis) fn passes(path: &Path) -> bool {
    path.tried(Purpose::Idle).any(arrived)
}

pub(super) fn rule(path: &Path) -> Option<Draft> {
    let target = &path.one.run.target;
    // Where set-up failed twice, the other direction was not tried.
    let own = |e: &&Experiment| e.direction == path.direction || e.run.flows().count() == 0;
    let unanswered_tries =
        idle_probes(path.experiments()).filter(own).filter(|e| got_no_reply(e)).count();
    if passes(path) || unanswered_tries < 2 {
        return None;
    }
    let port = match target.scheme.can(Capability::DataPorts) {
        true => "the data ports".to_owned(),
        false => format!("port {}", target.port_or_default()),
    };
    let evidence = format!(
        "TCP works, but {unanswered_tries} tries with small datagrams got nothing through."
    );
    let draft = Draft::new(path, Cause::UdpBlocked, "UDP is blocked".into(), evidence)
        .secondary()
        .min_weight(0.25)
        .gain("UDP tests, and perhaps calls, games and QUIC, which may be blocked in the same way.")
        .advise(format!(
            "Allow UDP to and from {port} in the firewalls of both hosts and on the way."
        ));
    Some(if idle_probes(path.experiments()).any(arrived) { draft } else { draft.both_ways() })
}
