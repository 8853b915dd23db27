//! Whether a goodput server is, after a test, as it was before.

use super::{
    case::{Case, MishapKind, Protocol},
    commands::{Programs, SHORT_TIMEOUT_SECONDS},
};
use crate::{Lab, Process, check::poll};
use model::Role;
use std::{thread, time::Duration};

/// How long a goodput server has to return to idle: its default timeout and two seconds, as
/// `docs/server.md` states, and one to spare.
const IDLE_SECONDS: f64 = 13.0;
/// The same after a client that has vanished, which the server cannot tell from an outage.
const OUTAGE_SECONDS: f64 = 63.0;
/// A server opens these for its first test and shares them among all: they hold the payload.
const SHARED_PIPES: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Holdings {
    threads: usize,
    pipes: usize,
    other_descriptors: usize,
}

/// `None` once the process has ended.
fn holdings(server: &Process) -> Option<Holdings> {
    let usage = server.is_running().then(|| server.usage())?;
    let (pipes, other_descriptors) = usage.pipes_and_other_descriptors();
    Some(Holdings { threads: usage.threads(), pipes, other_descriptors })
}

/// A server listens before it has started all of its threads, so this waits until none is running.
pub(super) fn settled_holdings(server: &Process) -> Holdings {
    let mut last = None;
    server.wait_for("the server to settle", || {
        thread::sleep(Duration::from_millis(30));
        let now = holdings(server).filter(|_| server.usage().is_asleep());
        std::mem::replace(&mut last, now).filter(|last| Some(*last) == now)
    })
}

/// Runs a small test on the server's own loopback.
pub(super) fn next_test_error(case: &Case, programs: &Programs, lab: &Lab) -> Option<String> {
    let Case { ends, plan, .. } = case;
    let udp = plan.udp && ends.protocol == Protocol::Iperf2;
    let host = if case.server_args().contains("-6") { "[::1]" } else { "127.0.0.1" };
    let output = programs.goodput.on(&lab.server).spawn(format!(
        "test {}://{host} --no-save --blocks 2 --length 1000 --timeout 5 {}",
        ends.protocol.scheme(),
        if udp { "--udp" } else { "" }
    ));
    let output = output.wait();
    (output.code != 0).then(|| format!("it fails the next test: {}", output.stderr.trim()))
}

/// Waits for the server to return to idle, and says how it differs if it does not.
pub(super) fn residue(
    case: &Case,
    server: &Process,
    idle: Holdings,
    queue_seconds: f64,
) -> Option<String> {
    // Only iperf2's UDP has no connection that the kernel closes for a client that was killed.
    let is_killed = case.has_mishap(MishapKind::Kill, Role::Client);
    // After a long outage, TCP waits about as long again before it tries.
    let backs_off = case.scenario().up.outage.is_some_and(|outage| outage.length.as_secs() > 3);
    let vanished =
        backs_off || is_killed && case.plan.udp && case.ends.protocol == Protocol::Iperf2;
    // A suspended client's test runs to its end, and then has its timeout and the time to drain.
    let suspended = case.has_mishap(MishapKind::Suspend, Role::Client);
    let rest = case.plan.seconds.filter(|_| suspended).map_or(0, |all| all + SHORT_TIMEOUT_SECONDS);
    let seconds = if vanished { OUTAGE_SECONDS } else { IDLE_SECONDS + f64::from(rest) };
    let limit = Duration::from_secs_f64(seconds + queue_seconds);
    let is_idle = |now: Holdings| {
        now.threads <= idle.threads
            && now.other_descriptors <= idle.other_descriptors
            && now.pipes <= idle.pipes + SHARED_PIPES
    };
    poll(limit, || holdings(server).is_none_or(is_idle).then_some(()));
    match holdings(server) {
        None => Some("it has ended".into()),
        Some(now) if is_idle(now) => None,
        Some(now) => Some(format!("after {limit:.0?} it has {now:?}; idle, {idle:?}")),
    }
}
