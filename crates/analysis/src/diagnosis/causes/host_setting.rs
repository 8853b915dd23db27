//! A host that is set up so that it cannot keep up.

use crate::diagnosis::{
    Draft, Facts,
    facts::{end::End, host::Setting},
    remedy::{Fix, interface},
};
use model::{
    diagnosis::Cause,
    text::printable,
    units::{format_count, format_rate},
};

/// Just below a busy CPU, whose finding these explain.
const BEHIND_CPU: f64 = 0.34;

pub(super) fn rule(facts: &Facts) -> impl Iterator<Item = Draft> {
    facts.host_settings.iter().map(|(role, setting)| {
        let draft = finding(facts, facts.end(*role), setting).unsettles_rate();
        draft.gain("A higher rate, if the path has room.")
    })
}

fn finding(facts: &Facts, end: &End, setting: &Setting) -> Draft {
    let (name, port) = (end.name(), interface(end));
    let draft = |summary: &str, seen: String, weight| {
        let evidence = format!("One stream got {}. {seen}", format_rate(facts.rate()));
        Draft::new(facts, Cause::HostSetting, format!("The {name}'s {summary}"), evidence)
            .min_weight(weight)
    };
    let lost = |place: &str, drops: &u64, retransmits: &u64| {
        let [drops, retransmits] = [*drops, *retransmits].map(format_count);
        format!("{place} dropped {drops} packets, and the sender retransmitted {retransmits}.")
    };
    match setting {
        Setting::Quota { allowed, throttled } => {
            let seen = format!(
                "The quota is {allowed}% of a core, and ran out in {throttled}% of its periods."
            );
            draft("CPU quota holds it back", seen, 0.9).advise(
                "Raise the CPU limit of its container or service (docker --cpus, Kubernetes \
                 limits.cpu, systemd CPUQuota).",
            )
        }
        Setting::SoftInterrupts(percent) => {
            let seen = format!("One core spent {percent}% of its time in soft interrupts.");
            draft("network interrupts fill one core", seen, 0.85).advise(format!(
                "Keep the program off that core with --affinity, and spread several streams over \
                 more queues (ethtool -L {port})."
            ))
        }
        Setting::Backlog { drops, retransmits } => draft(
            "kernel drops packets from a full backlog",
            lost("Its backlog", drops, retransmits),
            0.85,
        )
        .fix(end, "Lengthen it", Fix::Backlog),
        Setting::Ring { drops, retransmits, size, max_size } => {
            let seen = format!(
                "{} Its ring holds {size} of a possible {max_size}.",
                lost(&port, drops, retransmits)
            );
            let draft = draft("network card drops packets that it has no room for", seen, 0.85);
            match size < max_size {
                true => draft.fix(end, "Enlarge the ring", Fix::Ring(*max_size)),
                false => draft
                    .advise("Turn on flow control at both ends of the cable, or pace the sender."),
            }
        }
        Setting::OffloadsOff(names) => {
            let list = Vec::from_iter(names.iter().map(|name| name.to_uppercase())).join(" and ");
            let seen = format!(
                "Its CPU was the limit, and {port} has {list} off, so it handles each packet singly."
            );
            draft("offloads are turned off", seen, BEHIND_CPU).fix(
                end,
                "Turn them on",
                Fix::Offloads(names.clone()),
            )
        }
        Setting::Governor(governor, percent) => {
            let governor = printable(governor, 40);
            let seen = format!(
                "Under the governor '{governor}', its busy core ran at {percent}% of its highest clock."
            );
            draft("CPU runs slowly to save power", seen, BEHIND_CPU).fix(
                end,
                "Change the governor",
                Fix::Governor,
            )
        }
        Setting::NumaNode { thread, card } => {
            let seen =
                format!("Its busy thread ran on node {thread}, and {port} is on node {card}.");
            draft("thread runs on another NUMA node than its network card", seen, BEHIND_CPU).advise(format!(
                "Start goodput, and the real workload, on the card's node: numactl --cpunodebind={card}."
            ))
        }
    }
}
