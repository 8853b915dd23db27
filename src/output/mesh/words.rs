//! What a mesh found, in sentences.

use crate::output::summary::check_line;
use model::{
    Metric,
    mesh::{Fault, Mesh, Pair, Pattern, Scope, Suspect, Traffic},
    settings,
    text::counted,
    units::{format_percent, format_rate, format_time},
};
use std::collections::BTreeMap;

/// The rest are in the JSON.
pub(super) const MAX_SUSPECTS: usize = 20;
const MAX_NAMES: usize = 12;
const MAX_LINES: usize = 5;
const MAX_UNIFORM_SPREAD: f64 = 1.5;

pub fn title(mesh: &Mesh) -> String {
    let others = || counted(mesh.hosts.len() as u64 - 1, "host");
    match (mesh.pattern, mesh.hub.as_deref().unwrap_or_default()) {
        (Pattern::Pairs, _) => format!("Mesh of {} hosts", mesh.hosts.len()),
        (Pattern::To, hub) => format!("{} sending to {hub} together", others()),
        (Pattern::From, hub) => format!("{hub} sending to {} together", others()),
        (Pattern::AtOnce, _) => format!("{} hosts sending and receiving at once", mesh.hosts.len()),
    }
}

pub(super) fn flags(mesh: &Mesh) -> String {
    let mut settings = settings::of_plan(&mesh.plan);
    settings.retain(|(name, _)| !["up", "identity", "ssh-option"].contains(name));
    settings::flags(&settings)
}

pub fn facts(mesh: &Mesh) -> String {
    format!("{}, each with {}", counted(mesh.pairs.len() as u64, "pair"), flags(mesh))
}

pub(super) fn names<T: AsRef<str>>(all: &[T]) -> String {
    let shown = Vec::from_iter(all.iter().take(MAX_NAMES).map(AsRef::as_ref)).join(", ");
    match all.len().saturating_sub(MAX_NAMES) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

fn arrow(pair: &Pair) -> String {
    format!("{} to {}", pair.from, pair.to)
}

/// In words, and as the highest figure over the lowest.
fn extent(mesh: &Mesh, metric: Metric) -> Option<(String, f64)> {
    let is_judged = mesh.judges();
    let figures =
        mesh.pairs.iter().filter(|pair| is_judged(pair)).filter_map(|pair| pair.figures.of(metric));
    let ends = [figures.clone().reduce(f64::min)?, figures.reduce(f64::max)?];
    let [low, high] = ends.map(|figure| metric.format(figure));
    Some((if low == high { low } else { format!("{low} to {high}") }, ends[1] / ends[0]))
}

fn total(mesh: &Mesh) -> Option<String> {
    let together = mesh.together?;
    let total = together.transactions_per_second.map(|rate| Metric::Transactions.format(rate));
    let shares = mesh.pairs.iter().filter_map(|pair| pair.share_percent);
    Some(format!(
        "Total: {}, over the {} in which all {} ran. Fairness: {:.3} (1 is equal shares), with shares from {} to {}.",
        total.or(mesh.total_bits_per_second.map(format_rate))?,
        format_time(together.seconds),
        shares.clone().count(),
        together.fairness,
        format_percent(shares.clone().reduce(f64::min)?),
        format_percent(shares.reduce(f64::max)?),
    ))
}

/// The answer in one line, if there is one.
pub fn headline(mesh: &Mesh) -> Option<String> {
    if mesh.pattern != Pattern::Pairs {
        return total(mesh);
    }
    let metric = mesh.judged_metric();
    let noun = if metric == Metric::Latency { "a round trip of " } else { "" };
    let ((extent, spread), measured) =
        (extent(mesh, metric)?, mesh.pairs.iter().filter(|pair| pair.is_measured()).count());
    let is_probed = mesh.plan.is_udp()
        || mesh.pairs.iter().any(|pair| pair.loss_probe.is_some_and(|probe| probe.packets > 0));
    let loss = if is_probed && mesh.common_loss_percent.is_none() {
        ", and no host was found to lose packets"
    } else {
        ""
    };
    let alone = if 4 * mesh.fine_alone as usize >= measured { " on its own" } else { "" };
    Some(match (mesh.suspects.len(), mesh.uniform) {
        (0, Some(true)) if spread > MAX_UNIFORM_SPREAD => {
            format!(
                "No suspect: the pairs have {noun}{extent}, and noise can account for that spread."
            )
        }
        (0, Some(true)) if measured < mesh.pairs.len() => format!(
            "{} of {} could not be measured. The rest are uniform, with {noun}{extent}{alone}.",
            mesh.pairs.len() - measured,
            counted(mesh.pairs.len() as u64, "pair")
        ),
        (0, Some(true)) => {
            format!("The mesh is uniform: each pair has {noun}{extent}{alone}{loss}.")
        }
        (0, Some(false)) => format!(
            "No host, link or pair is bad enough to name, but the pairs differ: {noun}{extent}."
        ),
        (0, None) => "No suspect so far; what is missing may hide one.".into(),
        (count, _) => format!("{}:", counted(count as u64, "suspect")),
    })
}

/// "b is slow when sending".
pub(super) fn accusation(suspect: &Suspect) -> String {
    let (host, peer) =
        (suspect.host.as_deref().unwrap_or_default(), suspect.peer.as_deref().unwrap_or_default());
    let fault = match (suspect.fault, suspect.scope) {
        (Fault::Slow, Scope::Link) => "is thin",
        (Fault::Slow, _) => "is slow",
        (Fault::Lossy, _) => "is lossy",
        (Fault::Blocked, _) => "passes no test",
        (Fault::Shared, _) => "is shared: it carries one pair, but not all at once",
    };
    let groups = Vec::from_iter(suspect.groups.iter().map(|group| format!("({})", names(group))));
    match (suspect.scope, suspect.direction) {
        (Scope::Host, Traffic::Sending) => format!("{host} {fault} when sending"),
        (Scope::Host, Traffic::Receiving) => format!("{host} {fault} when receiving"),
        (Scope::Host, Traffic::Both) => format!("{host} {fault}, sending and receiving"),
        (Scope::Pair, Traffic::Both) => format!("The path between {host} and {peer} {fault}"),
        (Scope::Pair, _) => format!("The path from {host} to {peer} {fault}"),
        (Scope::Link, Traffic::Both) => {
            format!("The link between {} {fault}", groups.join(" and "))
        }
        (Scope::Link, _) => format!("The link from {} {fault}", groups.join(" to ")),
    }
}

/// What is wrong, the evidence, and what to run next.
pub fn suspect_lines(mesh: &Mesh, suspect: &Suspect) -> [String; 3] {
    let server =
        if mesh.plan.ssh.is_some() { ", with a server started at the other end" } else { "" };
    [
        format!("{}.", accusation(suspect)),
        format!("Evidence: {}.", suspect.evidence),
        format!("To look closer, run on {}{server}: {}", suspect.run_on, suspect.command),
    ]
}

fn failures(mesh: &Mesh) -> Vec<String> {
    let mut by_reason: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for failure in &mesh.failures {
        by_reason.entry((failure.direction, &failure.error)).or_default().push(&failure.host);
    }
    let mut lines = Vec::from_iter(by_reason.iter().map(|((direction, error), hosts)| {
        let what = match direction {
            Traffic::Sending => "could not send",
            Traffic::Receiving => "could not receive",
            Traffic::Both
                if mesh
                    .pairs
                    .iter()
                    .any(|pair| pair.is_measured() && hosts.contains(&pair.from.as_str())) =>
            {
                "dropped out"
            }
            Traffic::Both => "could not take part",
        };
        format!("{} {what}: {error}", names(hosts))
    }));
    let is_said = |pair: &Pair| {
        let is_suspect = pair.error_code.is_some_and(|code| !analysis::mesh::is_refusal(code))
            && mesh.suspects.iter().any(|suspect| suspect.fault == Fault::Blocked);
        is_suspect || mesh.failures.iter().any(|failure| failure.covers(pair))
    };
    let mut by_reason: BTreeMap<_, Vec<String>> = BTreeMap::new();
    for (pair, error) in mesh
        .pairs
        .iter()
        .filter_map(|pair| Some((pair, pair.error.as_ref().filter(|_| !is_said(pair))?)))
    {
        by_reason.entry(error).or_default().push(arrow(pair));
    }
    lines.extend(
        by_reason
            .iter()
            .take(MAX_LINES)
            .map(|(error, pairs)| format!("{} failed: {error}", names(pairs))),
    );
    let more = by_reason.values().skip(MAX_LINES).map(Vec::len).sum::<usize>() as u64;
    lines.extend(
        (more > 0).then(|| {
            format!("{} failed too; the JSON has each reason.", counted(more, "other pair"))
        }),
    );
    lines
}

fn checks(mesh: &Mesh) -> Vec<String> {
    let checked = mesh.pairs.iter().filter(|pair| !pair.checks.is_empty());
    let failed = Vec::from_iter(checked.clone().filter(|pair| !pair.checks_passed()));
    let line = |pair: &&Pair| {
        let check = pair.checks.iter().find(|check| !check.passed)?;
        Some(format!(
            "  {}: {}",
            arrow(pair),
            check_line(check, &mesh.plan)
                .replace(", up was", ", and it was")
                .trim_start_matches("Check FAILED: ")
        ))
    };
    let count = match (failed.len(), counted(checked.count() as u64, "pair")) {
        (0, all) if all.starts_with("0 ") => return Vec::new(),
        (0, all) => format!("The checks passed for all {all}."),
        (count, all) => format!(
            "A check FAILED for {count} of {all}{}:",
            if count > MAX_LINES { ", among them" } else { "" }
        ),
    };
    [count].into_iter().chain(failed.iter().take(MAX_LINES).filter_map(line)).collect()
}

/// All that follows the suspects.
pub fn findings(mesh: &Mesh) -> Vec<String> {
    let mut lines = Vec::new();
    let more = mesh.suspects.len().saturating_sub(MAX_SUSPECTS) as u64;
    lines.extend((more > 0).then(|| format!("The JSON has {}.", counted(more, "further suspect"))));
    if mesh.fine_alone > 0 && mesh.suspects.iter().all(|suspect| suspect.fault != Fault::Shared) {
        lines.push(format!(
            "{} looked slow at first, and not when run alone: they share a link or a CPU with other \
             tests, or the trouble passed. The figures are those of the runs alone.",
            counted(mesh.fine_alone.into(), "pair")
        ));
    }
    if mesh.unconfirmed > 0 && !mesh.cut_short {
        lines.push(format!(
            "{} looked bad beside others and, at the limit of {}, did not run alone, so those figures \
             may be too poor. To run them: goodput mesh --resume {} --rechecks {}",
            counted(mesh.unconfirmed.into(), "more pair"),
            counted(mesh.max_rechecks.into(), "recheck"),
            mesh.id,
            mesh.max_rechecks.saturating_add(mesh.unconfirmed.saturating_mul(2))
        ));
    }
    lines.extend(mesh.common_loss_percent.map(|percent| match mesh.suspects.len() {
        0 => format!("All paths lose packets: {} in all.", format_percent(percent)),
        _ => format!(
            "The paths without a suspect lose {} of their packets too.",
            format_percent(percent)
        ),
    }));
    let is_slow = |suspect: &Suspect| suspect.fault == Fault::Slow;
    if mesh.plan.direction == model::Directions::Duplex && mesh.suspects.iter().any(is_slow) {
        lines.push("A slow direction also holds up the other's ACKs. Without --duplex, each is measured apart.".into());
    }
    if mesh.hosts.len() <= 3 && mesh.suspects.iter().any(|suspect| suspect.scope == Scope::Pair) {
        lines.push(
            "With so few hosts, the fault of a path may be that of the host at either end.".into(),
        );
    }
    let short = mesh.pairs.iter().filter(|pair| pair.has_warning("rate-not-reached")).count();
    lines.extend((short > 0).then(|| {
        format!(
            "In {}, the sender did not reach --rate: its CPU or its own link set the figure.",
            counted(short as u64, "pair")
        )
    }));
    let probes = || mesh.pairs.iter().filter_map(|pair| pair.loss_probe);
    if probes().next().is_some() && probes().all(|probe| probe.packets == 0) {
        lines.push("Loss was not checked: no probe could be run.".into());
    }
    let by_cpu = mesh
        .pairs
        .iter()
        .filter(|pair| pair.warnings.iter().any(|code| code.ends_with("-cpu")))
        .count();
    lines.extend((by_cpu > 0).then(|| {
        format!("In {}, a saturated CPU may have set the rate.", counted(by_cpu as u64, "pair"))
    }));
    lines.extend(checks(mesh));
    lines.extend(failures(mesh));
    lines.extend(mesh.cut_short.then(|| "The mesh is unfinished.".into()));
    lines
}
