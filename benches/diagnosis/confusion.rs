//! What was planted against what was found first.

use crate::{gains::Gain, support::case::Case};
use analysis::stats::median;
use lab::bench::{Report, Table};
use model::{
    Direction,
    diagnosis::{Cause, Conclusion, Experiment, Purpose},
};
use std::collections::BTreeMap;

/// Of the written scenarios, and of drawn ones.
const RIGHT_PERCENT: [f64; 2] = [95.0, 92.0];
const MAX_WRONG_PERCENT: f64 = 2.0;
/// For one direction of a steady path, and of an unsteady one.
const MAX_SECONDS: [f64; 2] = [25.0, 45.0];
const UNSTEADY: [Cause; 5] = [
    Cause::VariableRate,
    Cause::Outages,
    Cause::UnequalPaths,
    Cause::BurstAllowance,
    Cause::CompetingTraffic,
];

pub struct Trial<'a> {
    pub case: &'a Case,
    pub conclusion: Conclusion,
    /// Of the direction that took longer, without --app and --via.
    seconds: f64,
    pub gain: Option<Gain>,
}

impl<'a> Trial<'a> {
    pub fn new(case: &'a Case, conclusion: Conclusion, experiments: &[Experiment]) -> Self {
        use Purpose::{Application, ApplicationStreams, FarSegment, ReturnPath, Via};
        let seconds = |way| {
            let own =
                experiments.iter().filter(|e| (e.direction == way) != (e.purpose == ReturnPath));
            let own = own.filter(|e| {
                ![Application, ApplicationStreams, Via, FarSegment].contains(&e.purpose)
            });
            own.map(|experiment| experiment.elapsed_seconds).sum()
        };
        let seconds = Direction::ALL.map(seconds).into_iter().fold(0.0, f64::max);
        Self { case, conclusion, seconds, gain: None }
    }

    pub fn is_right(&self) -> bool {
        self.case.is_met_by(&self.conclusion)
    }

    fn is_wrong(&self) -> bool {
        !self.is_right() && self.causes().first().is_some_and(|cause| *cause != Cause::Unknown)
    }

    /// Without the notes.
    fn causes(&self) -> Vec<Cause> {
        let findings = self.conclusion.findings.iter().filter(|finding| !finding.note);
        findings.map(|finding| finding.cause).collect()
    }

    pub fn found(&self) -> String {
        names(&self.causes(), ", ")
    }
}

fn names(causes: &[Cause], separator: &str) -> String {
    causes.iter().map(|cause| cause.name()).collect::<Vec<_>>().join(separator)
}

pub fn print(trials: &[Trial], are_drawn: bool, report: &mut Report) {
    if trials.is_empty() {
        return;
    }
    report.heading("First findings");
    let mut rows: BTreeMap<_, Vec<&Trial>> = BTreeMap::new();
    for trial in trials {
        let planted = &trial.case.expect[..];
        // Few drawn pairs come twice, so they share a row.
        let shown = if are_drawn && planted.len() > 1 { &[] } else { planted };
        rows.entry((planted.len(), shown)).or_default().push(trial);
    }
    let mut table = Table::new(["Planted", "Runs", "Right", "Found first"]);
    for ((_, planted), trials) in rows {
        let mut found: BTreeMap<_, usize> = BTreeMap::new();
        for trial in &trials {
            *found.entry(trial.causes().first().map_or("nothing", |c| c.name())).or_default() += 1;
        }
        let found: Vec<_> = found.iter().map(|(name, count)| format!("{name} {count}")).collect();
        let right = trials.iter().filter(|trial| trial.is_right()).count();
        table.row([
            if planted.is_empty() { "two causes".into() } else { names(planted, " + ") },
            trials.len().to_string(),
            right.to_string(),
            found.join(", "),
        ]);
    }
    report.print(table);
    for trial in trials.iter().filter(|trial| !trial.is_right()) {
        let Case { name, expect, args, server, cross, lab, .. } = trial.case;
        let (planted, lab) = (names(expect, " + "), toml::Value::Table(lab.clone()));
        let found = trial.found();
        report.print(format!("{name} ({planted}) gave {found}: {args} {server} {cross:?} {lab}"));
    }
    accuracy(trials, RIGHT_PERCENT[usize::from(are_drawn)], report);
    times(trials, report);
}

fn accuracy(trials: &[Trial], right_percent: f64, report: &mut Report) {
    let count = |test: &dyn Fn(&Trial) -> bool| trials.iter().filter(|trial| test(trial)).count();
    let mut table = Table::new(["Figure", "Result", "Target"]);
    let mut row = |name: &str, part: usize, all: usize, (at_least, target): (bool, f64)| {
        let percent = 100.0 * part as f64 / all.max(1) as f64;
        let verdict =
            report.verdict(name, if at_least { percent >= target } else { percent <= target });
        table.row([
            name.into(),
            format!("{part} of {all}, {percent:.1}%"),
            format!("{target}%, {verdict}"),
        ]);
    };
    let (all, healthy) = (trials.len(), count(&|trial| trial.case.is_healthy()));
    row("First finding right", count(&|trial| trial.is_right()), all, (true, right_percent));
    row(
        "A wrong cause, or healthy with a fault",
        count(&|trial| trial.is_wrong()),
        all,
        (false, MAX_WRONG_PERCENT),
    );
    let alarms = count(&|trial| trial.case.is_false_alarm(&trial.conclusion));
    row("Healthy paths called faulty or shared", alarms, healthy, (false, MAX_WRONG_PERCENT));
    report.print(table);
    let double = |trial: &Trial| trial.case.expect.len() > 1;
    let both =
        count(&|t| double(t) && t.case.expect.iter().all(|cause| t.causes().contains(cause)));
    let unplanted = trials.iter().filter(|trial| {
        trial
            .conclusion
            .findings
            .iter()
            .any(|f| f.is_fault() && !trial.case.expect.contains(&f.cause))
    });
    let unplanted: Vec<_> =
        unplanted.map(|trial| format!("{} ({})", trial.case.name, trial.found())).collect();
    report.print(format!(
        "Both of two faults named: {both} of {}. Runs that name a fault that was not planted: {}. {}",
        count(&double),
        unplanted.len(),
        unplanted.join(", ")
    ));
}

fn times(trials: &[Trial], report: &mut Report) {
    let mut table = Table::new(["A direction", "Median", "Longest", "Over the target", "Target"]);
    for ((name, is_unsteady), target) in
        [("Steady", false), ("Unsteady", true)].into_iter().zip(MAX_SECONDS)
    {
        let is_own =
            |t: &&Trial| t.case.expect.iter().any(|cause| UNSTEADY.contains(cause)) == is_unsteady;
        let times: Vec<_> = trials.iter().filter(is_own).map(|trial| trial.seconds).collect();
        let Some(usual) = median(&times) else { continue };
        let over = times.iter().filter(|seconds| **seconds > target).count();
        table.row([
            name.into(),
            format!("{usual:.1} s"),
            format!("{:.1} s", times.iter().copied().fold(0.0, f64::max)),
            format!("{over} of {}", times.len()),
            format!("{target} s, {}", report.verdict(&format!("{name} paths' time"), over == 0)),
        ]);
    }
    report.print(table);
}
