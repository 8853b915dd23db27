//! A link that takes smaller packets than the hosts send. If nothing tells them, TCP hangs.

use super::path::{Path, tried};
use crate::reading::TcpReading;
use model::{
    Direction, ErrorCode, Role, Run,
    diagnosis::{Experiment, Purpose},
};

#[derive(Debug, Clone, Copy)]
pub enum Mtu {
    /// Packets of the first size vanish, and those of the second pass.
    BlackHole {
        lost: u32,
        fits: u32,
        /// They vanish on the way back, where only the results are that large.
        on_return: bool,
    },
    Reduced(u32),
}

/// Tunnels and PPPoE leave this much or more, and all software copes with that.
const MIN_NORMAL_MTU: u32 = 1400;
pub const ETHERNET_MTU: u32 = 1500;
/// The sizes to try, down to what every IPv4 host must take.
const SMALLER_MTUS: [u32; 4] = [1400, 1280, 1000, 576];

/// IP's and TCP's headers without options, which is what an MSS leaves out.
fn header_bytes(run: &Run) -> u32 {
    if run.client.address.is_some_and(|address| address.is_ipv6()) { 60 } else { 40 }
}

fn passed(experiment: &Experiment) -> bool {
    let tcp = TcpReading::of(&experiment.run, experiment.direction);
    let moved = tcp.is_some_and(|tcp| !tcp.stalled());
    experiment.purpose == Purpose::SmallPackets && moved && experiment.run.is_complete()
}

/// Whether UDP and TCP both ran their time, and then the ends could not exchange their results.
pub fn lost_results(all: &[Experiment], direction: Direction) -> bool {
    let lost = |Experiment { run, .. }: &Experiment| {
        let ran = run.flow(direction).zip(run.plan.time).is_some_and(|(flow, time)| {
            flow.total.bits_per_second > 0.0 && flow.total.seconds >= 0.8 * time.as_secs_f64()
        });
        ran && run.error.is_some()
    };
    let first = |purpose| tried(all, direction, purpose).next().is_some_and(lost);
    first(Purpose::Idle) && first(Purpose::OneStream)
}

/// Whether small datagrams passed, and then TCP's first data never came. iperf2's clock starts
/// only with that, so the test has no figures.
pub fn never_began(all: &[Experiment], direction: Direction) -> bool {
    let first = |purpose| tried(all, direction, purpose).next().map(|e| &e.run);
    first(Purpose::Idle).is_some_and(Run::is_complete)
        && first(Purpose::OneStream).is_some_and(|run| run.error_code == Some(ErrorCode::TimedOut))
}

/// The MSS that got data through after the usual one did not.
pub fn working_mss(all: &[Experiment]) -> Option<u32> {
    all.iter().find(|experiment| passed(experiment))?.run.plan.mss_bytes
}

fn traced_mtu(path: &Path) -> Option<u32> {
    path.experiments().iter().find_map(|experiment| experiment.run.route.as_ref()?.path_mtu)
}

/// The next MSS to try after a stall.
pub fn next_mss(all: &[Experiment], direction: Direction) -> Option<u32> {
    let headers = header_bytes(&all.last()?.run);
    let failed =
        tried(all, direction, Purpose::SmallPackets).filter_map(|e| e.run.plan.mss_bytes).min();
    let sizes = SMALLER_MTUS.map(|mtu| mtu - headers);
    sizes.into_iter().find(|mss| failed.is_none_or(|failed| *mss < failed))
}

/// The size of TCP's packets, where the path made them unusually small.
pub fn reduced_mtu(path: &Path) -> Option<u32> {
    const TIMESTAMP_BYTES: u32 = 12;
    let run = path.one.run;
    let sampled = path.one.flow.intervals.iter().rev().find_map(|i| i.tcp?.path_mtu);
    // A small window also makes segments small, so their size alone is only a hint.
    let hinted = path.one.mss_bytes().map(|mss| mss + header_bytes(run) + TIMESTAMP_BYTES);
    let own = [Role::Client, Role::Server].map(|role| path.link(role).and_then(|link| link.mtu));
    let known = sampled.into_iter().chain(traced_mtu(path)).chain(own.into_iter().flatten());
    let smallest = known.filter(|mtu| *mtu > 0).min()?;
    let in_effect = hinted.is_none_or(|size| size <= smallest);
    (smallest < MIN_NORMAL_MTU && in_effect && run.plan.mss_bytes.is_none()).then_some(smallest)
}

pub(super) fn of(path: &Path) -> Option<Mtu> {
    let Some(test) = path.tried(Purpose::SmallPackets).find(|experiment| passed(experiment)) else {
        return reduced_mtu(path).map(Mtu::Reduced);
    };
    let lost = path.link(path.sender()).and_then(|link| link.mtu).unwrap_or(ETHERNET_MTU);
    let fits = test.run.plan.mss_bytes? + header_bytes(&test.run);
    Some(Mtu::BlackHole { lost, fits, on_return: lost_results(path.experiments(), path.direction) })
}
