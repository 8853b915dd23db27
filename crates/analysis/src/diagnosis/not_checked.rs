//! What could not be looked at, so that silence about it is not taken for health.

use super::facts::{
    Facts,
    application::is_too_short,
    path::{Path, is_cpu_starved},
    udp,
};
use model::{
    Role,
    diagnosis::{Experiment, Purpose},
};

const NO_UDP: &str = "the path's ceiling, a policer, competing traffic, outages and unequal paths";

pub(super) fn of<'a>(directions: impl Iterator<Item = (&'a Path<'a>, &'a Facts)>) -> Vec<String> {
    let mut all = Vec::new();
    for gap in directions.flat_map(|(path, facts)| gaps(path, facts)) {
        if !all.contains(&gap) {
            all.push(gap);
        }
    }
    all
}

fn gaps(path: &Path, facts: &Facts) -> Vec<String> {
    let (run, way) = (path.one.run, path.direction.name());
    let failure = |purpose| {
        let last: &Experiment = path.tried(purpose).next_back()?;
        last.run.error.as_deref().filter(|_| last.run.flows().next().is_none())
    };
    let (mut gaps, lacks_ceiling) = (Vec::new(), path.ceiling.is_none() && path.is_steady);
    if !run.target.scheme.is_peer() {
        gaps.push(format!(
            "Loss, {NO_UDP}, and TCP without the application: those need a test server at the far \
             end (goodput serve)."
        ));
    } else if !udp::passes(path) {
        gaps.push(match failure(Purpose::Idle) {
            Some(error) => format!("With UDP, {NO_UDP}: {error}."),
            None if path.tried(Purpose::Idle).next().is_none() => format!("Without UDP: {NO_UDP}."),
            None => format!("With UDP, {NO_UDP}: no UDP test gave a result."),
        });
    } else if let Some(error) = failure(Purpose::Loss) {
        gaps.push(format!("Loss, outages and unequal paths {way}: {error}."));
    } else if let Some(error) = failure(Purpose::Ceiling).filter(|_| lacks_ceiling) {
        gaps.push(format!("The path's ceiling: {error}."));
    } else if lacks_ceiling && path.udp(Purpose::Ceiling).iter().any(is_cpu_starved) {
        gaps.push(format!("With UDP, {NO_UDP} {way}: the sender was too busy to fill the path."));
    } else if !path.has_delays() {
        gaps.push(format!(
            "Queueing delay and the receiver's own drops {way}: only goodput reports them."
        ));
    }
    if run.plan.tos.is_some() && !facts.marks.were_read {
        gaps.push(format!(
            "Whether the DSCP arrives {way}: that takes UDP between two goodputs, to one on Linux."
        ));
    }
    if path.one.window_limited().is_none() {
        gaps.push(format!(
            "TCP's own account of what limited it {way}: the {} does not give it.",
            path.sender().name()
        ));
    }
    for role in [Role::Client, Role::Server] {
        let link = path.link(role);
        if link.is_none_or(|link| link.speed_bits_per_second.is_none() && link.wifi.is_none()) {
            gaps.push(format!("The {}'s own link: its speed is not reported.", role.name()));
        }
    }
    if path.one.cpu(Role::Server).is_none() {
        gaps.push("The server's CPU: it is not reported.".into());
    }
    let small_packets = failure(Purpose::SmallPackets);
    gaps.extend(
        small_packets.map(|error| format!("An MTU black hole, with smaller packets: {error}.")),
    );
    gaps.extend(failure(Purpose::SeveralStreams).map(|error| format!("Several streams: {error}.")));
    gaps.extend(failure(Purpose::Application).map(|error| format!("The application: {error}.")));
    let files = path.tcp(Purpose::Application).into_iter().chain([path.one]);
    if files.into_iter().any(|tcp| is_too_short(&tcp)) {
        gaps.push(
            "The application: the file ended too soon to show a rate; name a larger one.".into(),
        );
    }
    gaps
}
