//! Rules 1 to 3, which judge each figure of a report.

use super::{Findings, Rule};
use crate::{
    Tunnel,
    comparison::{
        case::{MishapKind, Protocol},
        output::{Figure, Report},
        traffic::MIN_DATA_BYTES,
        trial::Trial,
        truth::RateRange,
    },
};
use model::{Basis, Role};

const RATE_TOLERANCE: f64 = 0.03;
/// For rounding in what the programs print.
const CAPACITY_TOLERANCE: f64 = 0.01;
/// Warnings by which a result says why its rate cannot be known.
const EXPLANATIONS: [&str; 1] = ["approximate-count"];

/// One figure of one report.
struct Claim<'a> {
    trial: &'a Trial,
    role: Role,
    report: &'a Report,
    figure: &'a Figure,
    lag_share: f64,
}

pub(super) fn check(
    trial: &Trial,
    role: Role,
    report: &Report,
    figure: &Figure,
    lag_seconds: f64,
    findings: &mut Findings,
) {
    let claim = Claim {
        trial,
        role,
        report,
        figure,
        lag_share: 2.0 * lag_seconds / figure.seconds.max(f64::EPSILON),
    };
    if figure.has_rate {
        claim.check_capacity(findings);
        claim.check_rate(findings);
    }
    claim.check_bytes(findings);
    claim.check_loss(findings);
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
        // An outage takes the last of them.
        let keeps_up = trial.case.plan.directions().len() == 1
            && trial.scenario.tunnel != Some(Tunnel::Ssh)
            && trial.scenario.up.outage.is_none();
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
