//! A host's settings, where the measurements show that they cost.

use super::{end::fills_port, limit::Limit, path::Path};
use model::Role;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Setting {
    /// In percent: of a core, and of the periods in which it ran out.
    Quota {
        allowed: u32,
        throttled: u32,
    },
    /// One core spent this percentage of its time in soft interrupts.
    SoftInterrupts(u32),
    /// It dropped so many packets, while the sender retransmitted so many.
    Backlog {
        drops: u64,
        retransmits: u64,
    },
    Ring {
        drops: u64,
        retransmits: u64,
        size: u32,
        max_size: u32,
    },
    OffloadsOff(Vec<String>),
    /// Under this governor the busy core ran at this percentage of its highest clock.
    Governor(String, u32),
    NumaNode {
        thread: u32,
        card: u32,
    },
}

pub(super) fn of(path: &Path, limit: Option<Limit>) -> Vec<(Role, Setting)> {
    let busy = limit.and_then(|limit| limit.busy_end(path.sender()));
    let of_end = |role| {
        let is_busy = busy == Some(role);
        let mut found = vec![quota(path, role, is_busy), soft_interrupts(path, role)];
        if role == path.receiver() {
            found.extend([backlog(path), ring(path)]);
        }
        // These make each byte dearer, which costs only where its own work fills the CPU.
        if is_busy && path.one.cpu(role) >= Some(0.5) {
            found.extend([offloads(path, role), governor(path, role), numa_node(path, role)]);
        }
        found.into_iter().flatten().map(move |setting| (role, setting))
    };
    [Role::Client, Role::Server].into_iter().flat_map(of_end).collect()
}

fn quota(path: &Path, role: Role, is_busy: bool) -> Option<Setting> {
    let host = path.one.run.end(role)?.host.as_ref()?;
    let throttled = host.throttled_percent.filter(|percent| *percent >= 50)?;
    let allowed = host.cpu_quota_percent?;
    // A sender that is paused cannot overload the path, so only that shows it to be full.
    let is_full = path.ceiling.is_some_and(|udp| udp.lost_in_path() > 0) && !path.has_gap();
    (is_busy || !is_full).then_some(Setting::Quota { allowed, throttled })
}

fn soft_interrupts(path: &Path, role: Role) -> Option<Setting> {
    let percent = path.one.run.end(role)?.host.as_ref()?.softirq_percent?;
    let is_port_full = fills_port(path, Role::Client) || fills_port(path, Role::Server);
    (percent >= 90 && !is_port_full).then_some(Setting::SoftInterrupts(percent))
}

/// The counters are of all traffic, so they count only if they account for what TCP lost.
fn retransmits_for(path: &Path, drops: u64) -> Option<u64> {
    let retransmits = path.one.stats()?.retransmits?;
    let is_port_full = fills_port(path, Role::Client) || fills_port(path, Role::Server);
    // One drop may be a whole batch of segments.
    (drops >= 50 && retransmits >= drops / 2 && drops >= retransmits / 4 && !is_port_full)
        .then_some(retransmits)
}

fn backlog(path: &Path) -> Option<Setting> {
    let drops = path.one.run.end(path.receiver())?.host.as_ref()?.backlog_drops?;
    Some(Setting::Backlog { drops, retransmits: retransmits_for(path, drops)? })
}

fn ring(path: &Path) -> Option<Setting> {
    let link = path.link(path.receiver())?;
    let drops = link.receive_drops?.saturating_sub(link.errors?);
    let (size, max_size) = (link.receive_ring?, link.max_receive_ring?);
    Some(Setting::Ring { drops, retransmits: retransmits_for(path, drops)?, size, max_size })
}

fn offloads(path: &Path, role: Role) -> Option<Setting> {
    let link = path.link(role)?;
    let mut off = link.offloads_off.clone()?;
    // Many cards lack TSO, and GSO does most of its work. A virtual link needs no GRO.
    match role == path.sender() {
        true if off.iter().any(|name| name == "gso") => {
            off.retain(|name| name == "tso" || name == "gso")
        }
        false if link.receive_ring.is_some() => off.retain(|name| name == "gro"),
        _ => off.clear(),
    }
    (!off.is_empty()).then_some(Setting::OffloadsOff(off))
}

fn governor(path: &Path, role: Role) -> Option<Setting> {
    let core = path.one.data_path(role).core.as_ref()?;
    let name = core.governor.clone().filter(|name| name != "performance")?;
    Some(Setting::Governor(name, core.frequency_percent.filter(|percent| *percent < 70)?))
}

fn numa_node(path: &Path, role: Role) -> Option<Setting> {
    let (thread, card) =
        (path.one.data_path(role).core.as_ref()?.numa_node?, path.link(role)?.numa_node?);
    (thread != card).then_some(Setting::NumaNode { thread, card })
}
