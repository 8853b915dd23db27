//! The six rules, applied to one trial.

use super::{
    case::{MishapKind, Program, Protocol},
    mishap::DISK_BYTES,
    output::{Figure, Report},
    traffic::MIN_DATA_BYTES,
    trial::Trial,
    truth::RateRange,
};
use crate::Tunnel;
use model::{Basis, Role};
use std::fmt;

const RATE_TOLERANCE: f64 = 0.03;
/// For rounding in what the programs print.
const CAPACITY_TOLERANCE: f64 = 0.01;
/// Warnings by which a result says why its rate cannot be known.
const EXPLANATIONS: [&str; 1] = ["approximate-count"];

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
            let claim = Claim {
                trial,
                role,
                report,
                figure,
                lag_share: 2.0 * lag_seconds / figure.seconds,
            };
            claim.check_capacity(&mut findings);
            claim.check_rate(&mut findings);
            claim.check_bytes(&mut findings);
            claim.check_loss(&mut findings);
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
        && case.plan.directions() == [Role::Server.receives()];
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
    let unread = trial.case.has_mishap(MishapKind::BlockedOutput, Role::Server)
        || reports(trial).any(|(_, report)| report.figures.is_empty());
    (!reports(trial).any(is_measured) && !(unread && trial.case.ends.protocol == Protocol::Iperf2))
        .then(|| "no rate was measured".into())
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

/// One figure of one report.
struct Claim<'a> {
    trial: &'a Trial,
    role: Role,
    report: &'a Report,
    figure: &'a Figure,
    lag_share: f64,
}

fn megabits(bits_per_second: f64) -> String {
    format!("{:.3}", bits_per_second / 1e6)
}

impl Claim<'_> {
    fn describe(&self) -> String {
        let Figure { direction, bits_per_second, basis, seconds, .. } = self.figure;
        let (role, way, rate) = (self.role.name(), direction.name(), megabits(*bits_per_second));
        format!("the {role} gives {way} {rate} Mbit/s over {seconds:.3} s ({basis:?})")
    }

    /// Whether the report presents the test as one that ran to its end.
    fn is_complete(&self) -> bool {
        let exited_well = self.trial.client.as_ref().is_some_and(|client| client.code == 0);
        // Not every server's output can show that its client went away.
        let may_be_partial = self.role == Role::Server && self.trial.case.ends_early();
        exited_well && self.report.error.is_none() && !self.report.cut_short && !may_be_partial
    }

    /// A tunnel acknowledges what it has not delivered, and a TCP sender's count is its buffers'.
    fn cannot_know(&self) -> bool {
        let (Figure { basis, .. }, trial) = (self.figure, self.trial);
        (*basis != Basis::Receiver && trial.scenario.tunnel == Some(Tunnel::Ssh))
            || (*basis == Basis::Sender && !trial.case.plan.udp && !self.report.warnings.is_empty())
    }

    fn check_capacity(&self, findings: &mut Findings) {
        let Figure { direction, bits_per_second, basis, seconds, .. } = *self.figure;
        let capacity = self.trial.truth().capacity(direction, seconds);
        let is_above = bits_per_second > capacity * (1.0 + CAPACITY_TOLERANCE + self.lag_share);
        if is_above && basis != Basis::Sender && !self.cannot_know() {
            findings.add(
                Rule::Capacity,
                format!("{}; the link carries {}", self.describe(), megabits(capacity)),
            );
        }
    }

    fn check_rate(&self, findings: &mut Findings) {
        let (Figure { direction, bits_per_second, basis, intervals, .. }, trial) =
            (*self.figure, self.trial);
        let interrupted =
            self.role == Role::Client && trial.case.has_mishap(MishapKind::Interrupt, Role::Client);
        if !self.is_complete() && !interrupted {
            return;
        }
        if self.cannot_know()
            || self.report.warnings.iter().any(|code| EXPLANATIONS.contains(&code.as_str()))
        {
            findings.excused_rates += 1;
            return;
        }
        let is_senders = basis == Basis::Sender && trial.case.plan.udp;
        let truth = if is_senders {
            trial.truth().departed(direction)
        } else {
            trial.truth().delivered(direction)
        };
        let mut truth = truth.unwrap_or(RateRange { low: 0.0, high: 0.0 });
        if !is_senders {
            truth.low *= self.share_not_overflowed();
        }
        findings.truth_widths.extend((truth.high > 0.0).then(|| 1.0 - truth.low / truth.high));
        let tolerance = RATE_TOLERANCE + self.lag_share;
        let is_true = |rate: f64| {
            (truth.low * (1.0 - tolerance)..=truth.high * (1.0 + tolerance)).contains(&rate)
        };
        let range = format!("{} to {}", megabits(truth.low), megabits(truth.high));
        if !is_true(bits_per_second) {
            let nearest = bits_per_second.clamp(truth.low, truth.high);
            let error = 100.0 * (bits_per_second / nearest - 1.0);
            findings.add(
                Rule::Rate,
                format!("{}; the truth is {range} ({error:+.1}%)", self.describe()),
            );
        }
        // Acknowledgments lag behind delivery by the way back, which only a one-way test leaves free.
        let keeps_up =
            trial.case.plan.directions().len() == 1 && trial.scenario.tunnel != Some(Tunnel::Ssh);
        let Some((mean, _)) =
            intervals.filter(|(_, of)| *of == basis || (*of == Basis::Acknowledged && keeps_up))
        else {
            return;
        };
        let agrees = (mean - bits_per_second).abs() <= tolerance * bits_per_second;
        if !agrees && !is_true(mean) {
            findings.add(
                Rule::Intervals,
                format!(
                    "{} and intervals of {}; the truth is {range}",
                    self.describe(),
                    megabits(mean)
                ),
            );
        }
    }

    /// The least share of the datagrams that reached the host and also fitted in its sockets.
    fn share_not_overflowed(&self) -> f64 {
        let arrived = self.trial.recording.traffic.at_receiver(self.figure.direction);
        let dropped =
            self.trial.socket_drops[self.figure.direction as usize] * arrived.largest_batch;
        // A warm-up holds at most half of the test, and perhaps none of the drops.
        let weight = if self.trial.case.plan.omit_seconds > 0 { 2.0 } else { 1.0 };
        (1.0 - weight * dropped as f64 / arrived.datagrams.max(1) as f64).max(0.0)
    }

    fn check_bytes(&self, findings: &mut Findings) {
        let (Figure { direction, basis, .. }, case) = (*self.figure, &self.trial.case);
        let Some(bytes) =
            self.figure.bytes.filter(|_| basis != Basis::Sender && !self.cannot_know())
        else {
            return;
        };
        let arrived = self.trial.recording.traffic.at_receiver(direction);
        // A stream's header, or iperf2's final datagram, may be counted as payload.
        let extra = if case.plan.udp && case.ends.protocol == Protocol::Iperf2 {
            arrived.largest_packet_bytes
        } else {
            MIN_DATA_BYTES
        };
        let is_exact = case.ends.are_both_goodput() && !case.plan.udp && self.is_complete();
        let fault = match case.plan.total_bytes() {
            _ if bytes > arrived.payload.total() + extra * u64::from(case.plan.streams) => {
                format!("{} arrived", arrived.payload.total())
            }
            Some(amount) if is_exact && bytes != amount => format!("{amount} were asked for"),
            _ => return,
        };
        findings.add(Rule::Bytes, format!("{} and {bytes} bytes; {fault}", self.describe()));
    }

    fn check_loss(&self, findings: &mut Findings) {
        let (Figure { direction, lost_datagrams, basis, .. }, trial) = (*self.figure, self.trial);
        let applies =
            trial.case.plan.udp && trial.case.ends.are_both_goodput() && !trial.case.ends_early();
        if !applies || !self.is_complete() || (basis == Basis::Sender && self.role == Role::Server)
        {
            return;
        }
        let traffic = &trial.recording.traffic;
        let (sent, arrived) = (traffic.at_sender(direction), traffic.at_receiver(direction));
        let in_path = sent.datagrams as i64 - arrived.datagrams as i64;
        let overflows = trial.socket_drops[direction as usize] as i64;
        // The kernel counts a batch as one drop, and only the programs know where a warm-up ends.
        let least = if trial.case.plan.omit_seconds > 0 { 0 } else { in_path + overflows };
        let most = in_path + overflows * arrived.largest_batch as i64;
        if !lost_datagrams.is_some_and(|lost| (least..=most).contains(&lost)) {
            let lost = lost_datagrams.map_or("no count of".into(), |lost| lost.to_string());
            findings.add(Rule::Loss, format!(
                "{} and {lost} lost; of {} sent the path lost {in_path}, and the sockets dropped {overflows}",
                self.describe(), sent.datagrams
            ));
        }
    }
}

#[cfg(test)]
mod tests;
