//! The six rules, applied to one trial.

mod figures;
#[cfg(test)]
mod tests;

use super::{
    case::{MishapKind, Program, Protocol},
    mishap::DISK_BYTES,
    output::{Figure, Report},
    trial::Trial,
};
use model::{Basis, Role};
use std::fmt;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rule {
    Capacity,
    Rate,
    Intervals,
    Bytes,
    Loss,
    Completion,
    Time,
    ExitCode,
    IdleServer,
}

impl Rule {
    pub const ALL: [Self; 9] = [
        Self::Capacity,
        Self::Rate,
        Self::Intervals,
        Self::Bytes,
        Self::Loss,
        Self::Completion,
        Self::Time,
        Self::ExitCode,
        Self::IdleServer,
    ];

    /// Whether a busy machine can break it.
    pub fn is_timed(self) -> bool {
        matches!(self, Self::Capacity | Self::Rate | Self::Intervals | Self::Time)
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Capacity => "rule 1, capacity",
            Self::Rate => "rule 2, rate",
            Self::Intervals => "rule 2, intervals",
            Self::Bytes => "rule 2, bytes",
            Self::Loss => "rule 3, loss",
            Self::Completion => "rule 4, completion",
            Self::Time => "rule 5, time",
            Self::ExitCode => "rule 5, exit code",
            Self::IdleServer => "rule 6, idle server",
        })
    }
}

#[derive(Debug, Clone)]
pub(super) struct Violation {
    pub rule: Rule,
    pub detail: String,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Findings {
    pub violations: Vec<Violation>,
    /// For each rate that was compared, the width of the truth as a share of it.
    pub truth_widths: Vec<f64>,
    /// Rates that were not, because the result says that it cannot know.
    pub excused_rates: usize,
}

impl Findings {
    fn add(&mut self, rule: Rule, detail: String) {
        self.violations.push(Violation { rule, detail });
    }
}

/// `lag_seconds` is how far the machine may have put any clock out.
pub(super) fn check(trial: &Trial, must_finish: bool, lag_seconds: f64) -> Findings {
    let mut findings = Findings::default();
    for (role, report) in judged_reports(trial) {
        for figure in judged_figures(trial, role, report) {
            figures::check(trial, role, report, figure, lag_seconds, &mut findings);
        }
    }
    if let Some(reason) = failure(trial).filter(|_| must_finish && !real_peer_is_the_cause(trial)) {
        findings.add(Rule::Completion, reason);
    }
    if is_judged(trial, Role::Client) {
        check_time(trial, lag_seconds, &mut findings);
        check_exit_code(trial, &mut findings);
    }
    if let Some(residue) = &trial.server_residue {
        findings.add(Rule::IdleServer, residue.clone());
    }
    findings
}

/// goodput's ends, or both where there is none.
fn is_judged(trial: &Trial, role: Role) -> bool {
    let ends = trial.case.ends;
    ends.program(role).is_goodput() || !ends.program(role.other()).is_goodput()
}

fn reports(trial: &Trial) -> impl Iterator<Item = (Role, &Report)> {
    let reports = [Role::Client, Role::Server].into_iter().zip(&trial.reports);
    reports.filter_map(|(role, report)| Some((role, report.as_ref()?)))
}

fn judged_reports(trial: &Trial) -> impl Iterator<Item = (Role, &Report)> {
    // The nuttcp drop-in's server prints nothing, but its count is what the client shows.
    let Trial { case, .. } = trial;
    let relayed = (case.ends.protocol, case.ends.server) == (Protocol::Nuttcp, Program::DropIn)
        && case.plan.directions() == [Role::Server.receives()]
        && !case.ends_early();
    reports(trial).filter(move |(role, _)| is_judged(trial, *role) || relayed)
}

/// The real programs are held only to what they give as the receiver's.
fn judged_figures<'a>(
    trial: &Trial,
    role: Role,
    report: &'a Report,
) -> impl Iterator<Item = &'a Figure> {
    let is_goodput = trial.case.ends.program(role).is_goodput();
    report.figures.iter().filter(move |figure| is_goodput || figure.basis == Basis::Receiver)
}

/// Why the test did not finish, if it did not.
pub(super) fn failure(trial: &Trial) -> Option<String> {
    let Some(client) = &trial.client else {
        return Some(format!("the client was still running after {:.1} s", trial.client_seconds));
    };
    if let Some((role, error)) =
        reports(trial).find_map(|(role, report)| Some((role, report.error.as_ref()?)))
    {
        return Some(format!("the {} says: {error}", role.name()));
    }
    if client.code != 0 {
        return Some(format!(
            "exit code {}: {}",
            client.code,
            client.stderr.lines().last().unwrap_or_default()
        ));
    }
    let is_measured = |(role, report)| {
        judged_figures(trial, role, report).any(|figure| figure.bits_per_second > 0.0)
    };
    // Of an iperf2 upload only the server knows, and its log may be blocked or split by stream.
    let unread = trial.case.has_mishap(MishapKind::BlockedOutput, Role::Server)
        || reports(trial).any(|(_, report)| report.figures.is_empty());
    let unknown = unread && trial.case.ends.protocol == Protocol::Iperf2;
    (!unknown && !reports(trial).any(is_measured)).then(|| "no rate was measured".into())
}

/// A real program crashed, or the path happened to lose a set-up datagram, which they send once.
fn real_peer_is_the_cause(trial: &Trial) -> bool {
    let (ends, traffic) = (trial.case.ends, &trial.recording.traffic);
    let lost_setup = model::Direction::ALL.into_iter().any(|way| {
        traffic.at_sender(way).setup_datagrams > traffic.at_receiver(way).setup_datagrams
    });
    let never_began = traffic.first_departure(trial.case.plan.directions()).is_none();
    let client_crashed = trial.client.as_ref().is_some_and(|client| client.code > 128);
    (trial.server_died && !ends.server.is_goodput())
        || (client_crashed && !ends.client.is_goodput())
        || (lost_setup && never_began && !ends.are_both_goodput())
}

fn check_time(trial: &Trial, lag_seconds: f64, findings: &mut Findings) {
    if trial.case.has_mishap(MishapKind::Suspend, Role::Client) {
        return;
    }
    let truth = trial.truth();
    let (seconds, bound) = (truth.test_seconds(), truth.bound_seconds(trial.router_drops > 0));
    if trial.client.is_none() || trial.client_seconds > seconds + bound + 10.0 * lag_seconds {
        let verb = if trial.client.is_some() { "ended" } else { "was still running" };
        let took = trial.client_seconds;
        findings.add(Rule::Time, format!("the client {verb} after {took:.1} s; its time is {seconds:.1} s and the bound {bound:.1} s"));
    }
}

fn check_exit_code(trial: &Trial, findings: &mut Findings) {
    let (case, Some(client)) = (&trial.case, &trial.client) else { return };
    let report = trial.reports[0].clone().unwrap_or_default();
    let is_measured =
        |way| report.figures.iter().any(|f| f.direction == way && f.bits_per_second > 0.0);
    let downloaded =
        trial.recording.traffic.at_receiver(Role::Client.receives()).acknowledged.total();
    let fault = match client.code {
        1 => return,
        0 if report.error.is_some() => "with an error",
        0 if !case.plan.directions().iter().all(|way| is_measured(*way)) => "with no rate above 0",
        0 if case.has_mishap(MishapKind::FullDisk, Role::Client) && downloaded > 2 * DISK_BYTES => {
            "though the disk was full"
        }
        0 => return,
        _ if case.has_mishap(MishapKind::Kill, Role::Client) => return,
        _ => client.stderr.lines().last().unwrap_or("and no message"),
    };
    findings.add(Rule::ExitCode, format!("exit code {} {fault}", client.code));
}
