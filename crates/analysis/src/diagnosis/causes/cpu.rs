//! A host that is never idle while the network still has room.

use super::window;
use crate::{
    diagnosis::{
        Draft, Path,
        draft::percent,
        path::{is_cpu_starved, is_sender_limited},
    },
    reading::UdpReading,
};
use model::{
    Role,
    diagnosis::{Cause, Purpose},
    units::format_rate,
};

pub(super) fn rule(path: &Path) -> Option<Draft> {
    if path.is_full() && !sender_is_paused(path) {
        return None;
    }
    let one = &path.one;
    let load = |role: &Role| one.cpu(*role).unwrap_or(0.0) + one.waiting(*role);
    let ends = [path.receiver(), path.sender()].into_iter();
    let busiest = ends.filter(|role| one.is_busy(*role)).max_by(|a, b| load(a).total_cmp(&load(b)));
    let (end, seen) = match busiest {
        Some(end) => (end, use_of_cpu(path, end)),
        None if window::receiver_is_slow(path) && path.has_gap() => (
            path.receiver(),
            format!(
                "Its window is large enough, but was closed {} of the time because it did not read.",
                percent(one.window_limited()?)
            ),
        ),
        None if sender_is_paused(path) => {
            let seen = "It could not send UDP at the rate asked either, though nothing was queued \
                        or lost: something pauses it, such as a CPU quota.";
            (path.sender(), seen.into())
        }
        None => return None,
    };
    let cause = if end == path.sender() { Cause::SenderCpu } else { Cause::ReceiverCpu };
    let summary = format!("The {}'s CPU is the limit, not the network", end.name());
    let evidence = format!("One stream got {}. {seen}", format_rate(one.rate));
    let draft = Draft::new(path, cause, summary, evidence).min_weight(0.35);
    // On a busy host the rate wanders, so only a clear gain is promised.
    let alone = one.rate.max(one.flow.total.bits_per_second);
    if let Some(several) = path.several.filter(|several| several.rate > 1.5 * alone) {
        let command = path.test_command(&format!("--streams {}", several.run.plan.streams));
        let lead = "Spread the work over more threads";
        return Some(draft.expected_rate(one.rate, Some(several.rate)).command(
            Some(Role::Client),
            lead,
            command,
        ));
    }
    Some(draft.gain("Unknown: the path is faster than this host can show.").advise(format!(
        "On the {}, stop other work, lift any CPU quota and check the offloads (ethtool -k {}). \
         'goodput selftest' there shows the most that it can do.",
        end.name(),
        path.interface(end),
    )))
}

fn use_of_cpu(path: &Path, end: Role) -> String {
    let used = percent(path.one.cpu(end).unwrap_or(0.0));
    match path.one.waiting(end) {
        waiting if waiting >= 0.15 => format!(
            "Its thread ran {used} of the time, and waited {} for a core that other programs had.",
            percent(waiting)
        ),
        _ => format!("Its thread used {used} of a core."),
    }
}

/// A sender that falls short by itself, with no queue that would show a slow link.
fn sender_is_paused(path: &Path) -> bool {
    let as_slow_as_tcp = |step: &UdpReading| {
        is_sender_limited(step) && !is_cpu_starved(step) && step.sent < 1.3 * path.one.rate
    };
    let stuck = path.udp(Purpose::Ceiling).last().is_some_and(as_slow_as_tcp);
    let no_queue = path.tcp_queue().is_some_and(|queue| queue < 0.002);
    stuck && no_queue && path.ceiling.is_none() && !window::is_limiting(path)
}
