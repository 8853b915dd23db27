//! TCP passes and UDP does not.

use crate::diagnosis::{Draft, Facts};
use model::{Capability, diagnosis::Cause};

pub(super) fn rule(facts: &Facts) -> Option<Draft> {
    let blocked = facts.udp_blocked?;
    let port = match facts.target.scheme.can(Capability::DataPorts) {
        true => "the data ports".to_owned(),
        false => format!("port {}", facts.target.port_or_default()),
    };
    let evidence =
        format!("TCP works, but {} tries with small datagrams got nothing through.", blocked.tries);
    let draft = Draft::new(facts, Cause::UdpBlocked, "UDP is blocked".into(), evidence)
        .min_weight(0.25)
        .gain("UDP tests, and perhaps calls, games and QUIC, which may be blocked in the same way.")
        .advise(format!(
            "Allow UDP to and from {port} in the firewalls of both hosts and on the way."
        ));
    Some(if blocked.both_ways { draft.both_ways() } else { draft })
}
