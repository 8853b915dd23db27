//! A limit on each connection: several streams together get more than any single flow can.

use super::{competing, cpu, path_loss, window};
use crate::diagnosis::{Draft, Path, draft::percent};
use model::{
    Role,
    diagnosis::{Cause, Purpose},
    units::format_rate,
};

/// What shows that the network, and not TCP's own caution, holds one flow down.
fn evidence(path: &Path) -> Option<String> {
    let several = path.several?;
    if let Some(udp) = path.ceiling.filter(|udp| several.rate > 1.3 * udp.plateau) {
        // A limit on UDP alone would leave one TCP stream faster than it.
        return (path.one.rate < 1.3 * udp.plateau)
            .then(|| format!("One flow of UDP was held to {} too.", format_rate(udp.plateau)));
    }
    let other = window::is_limiting(path) || cpu::rule(path).is_some();
    if other || competing::is_shared(path) || path_loss::rule(path).is_some() {
        return None;
    }
    // Bursts that overflow a short queue cost TCP few packets, since it backs off and stays off.
    let lost = path.one.retransmit_share().filter(|share| *share > 0.01)?;
    let each = several.rate / f64::from(several.run.plan.streams);
    let level = (0.7..1.4).contains(&(each / path.one.rate)) || path.one.rate < 0.6 * several.rate;
    let clean = path.tcp(Purpose::GentleStream)?.retransmit_share()? < 0.1 * lost;
    let unqueued = path.tcp_queue().zip(path.rtt).is_some_and(|(q, rtt)| q < 0.002 + 0.1 * rtt);
    (path.scales() && level && clean && unqueued).then(|| {
        format!(
            "It retransmitted {} of its packets with no queue, and none at half the rate.",
            percent(lost)
        )
    })
}

pub(super) fn is_limiting(path: &Path) -> bool {
    evidence(path).is_some()
}

pub(super) fn rule(path: &Path) -> Option<Draft> {
    let (seen, several) = (evidence(path)?, path.several?);
    let (one, streams) = (format_rate(path.one.rate), several.run.plan.streams);
    let summary = "Something on the way limits each connection".to_owned();
    let evidence =
        format!("One stream got {one} and {streams} got {}. {seen}", format_rate(several.rate));
    let draft = Draft::new(path, Cause::PerFlowLimit, summary, evidence);
    Some(
        draft
            .expected_rate(path.one.rate, Some(several.rate))
            .min_weight(0.35)
            .command(
                Some(Role::Client),
                "Use several connections",
                path.test_command(&format!("--streams {streams}")),
            )
            .advise("Or ask who runs the network about a per-flow policy, or a bonded link."),
    )
}
