//! A link that takes smaller packets than the hosts send. If nothing tells them, TCP hangs.

use crate::{
    diagnosis::{Draft, Path, draft::percent},
    reading::TcpReading,
};
use model::{
    Role,
    diagnosis::{Cause, Experiment, Purpose},
    units::format_rate,
};

/// Tunnels and PPPoE leave this much or more, and all software copes with that.
const MIN_NORMAL_MTU: u32 = 1400;
const ETHERNET_MTU: u32 = 1500;
/// The sizes to try, down to what every IPv4 host must take.
const SMALLER_MTUS: [u32; 4] = [1400, 1280, 1000, 576];

/// IP's and TCP's headers without options, which is what an MSS leaves out.
fn header_bytes(run: &model::Run) -> u32 {
    if run.client.address.is_some_and(|address| address.is_ipv6()) { 60 } else { 40 }
}

fn passed(experiment: &Experiment) -> bool {
    let tcp = TcpReading::of(&experiment.run, experiment.direction);
    experiment.purpose == Purpose::SmallPackets && tcp.is_some_and(|tcp| !tcp.stalled())
}

/// The MSS that got data through after the usual one did not.
pub(in crate::diagnosis) fn working_mss(all: &[Experiment]) -> Option<u32> {
    all.iter().find(|experiment| passed(experiment))?.run.plan.mss_bytes
}

fn traced_mtu(path: &Path) -> Option<u32> {
    path.experiments().iter().find_map(|experiment| experiment.run.route.as_ref()?.path_mtu)
}

/// The next MSS to try after a stall.
pub(in crate::diagnosis) fn next_mss(path: &Path) -> Option<u32> {
    let headers = header_bytes(path.one.run);
    let failed = path.tried(Purpose::SmallPackets).filter_map(|e| e.run.plan.mss_bytes).min();
    let sizes = SMALLER_MTUS.map(|mtu| mtu - headers);
    sizes.into_iter().find(|mss| failed.is_none_or(|failed| *mss < failed))
}

/// The size of TCP's packets, where the path made them unusually small.
fn reduced_mtu(path: &Path) -> Option<u32> {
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

pub(in crate::diagnosis) fn is_reduced(path: &Path) -> bool {
    reduced_mtu(path).is_some()
}

pub(super) fn rule(path: &Path) -> Option<Draft> {
    black_hole(path).or_else(|| small_packets(path))
}

fn black_hole(path: &Path) -> Option<Draft> {
    let passing_test = path.tried(Purpose::SmallPackets).find(|experiment| passed(experiment))?;
    let fits = passing_test.run.plan.mss_bytes? + header_bytes(&passing_test.run);
    let own = path.link(path.sender()).and_then(|link| link.mtu).unwrap_or(ETHERNET_MTU);
    let evidence = format!(
        "TCP connected but moved nothing in packets of {own} bytes. In packets of {fits} it got {}.",
        format_rate(path.one.rate)
    );
    let summary = "Full-sized packets are lost: an MTU black hole".to_owned();
    let command = format!("ip link set dev {} mtu {}", path.interface(Role::Client), fits);
    Some(
        Draft::new(path, Cause::Mtu, summary, evidence)
            .expected_rate(0.0, Some(path.one.rate))
            .min_weight(1.0)
            .secondary()
            .advise(
                "A link on the way takes smaller packets, and the ICMP message that says so does \
                 not arrive. Let it through the firewalls, or clamp the MSS on the router. \
                 'goodput trace' finds the exact size.",
            )
            .command(Some(Role::Client), "Until then, on the client", command),
    )
}

fn small_packets(path: &Path) -> Option<Draft> {
    const FRAME_AND_HEADER_BYTES: (f64, f64) = (14.0, 52.0);
    let mtu = reduced_mtu(path)?;
    let (frame, headers) = FRAME_AND_HEADER_BYTES;
    let useful = |mtu: u32| (f64::from(mtu) - headers) / (f64::from(mtu) + frame);
    let cost = 1.0 - useful(mtu) / useful(ETHERNET_MTU);
    let summary = format!("The path takes packets of only {mtu} bytes");
    let evidence = format!(
        "TCP has adjusted to that, but spends {} more of the link on headers than at \
         {ETHERNET_MTU} bytes. Larger UDP datagrams are cut in pieces or dropped.",
        percent(cost)
    );
    Some(
        Draft::new(path, Cause::Mtu, summary, evidence)
            .secondary()
            .min_weight(cost.max(0.05))
            .gain(format!("About {}, and no fragments.", format_rate(path.one.rate / (1.0 - cost))))
            .advise("If no tunnel needs it so small, raise the MTU of that link; 'goodput trace' shows the route."),
    )
}
