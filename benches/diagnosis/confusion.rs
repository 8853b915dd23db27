//! What was planted against what was found first.

use crate::{gains::Gain, support::case::Case};
use analysis::stats::median;
use lab::bench::{Report, Table};
use model::diagnosis::{Cause, Conclusion};
use std::collections::BTreeMap;

const RIGHT_PERCENT: f64 = 95.0;
const MAX_SECONDS: f64 = 60.0;

pub struct Trial<'a> {
    pub case: &'a Case,
    pub conclusion: Conclusion,
    pub seconds: f64,
    pub gain: Option<Gain>,
}

impl Trial<'_> {
    fn is_right(&self) -> bool {
        self.case.is_met_by(&self.conclusion)
    }

    fn causes(&self) -> Vec<Cause> {
        self.conclusion.findings.iter().map(|finding| finding.cause).collect()
    }
}

fn names(causes: &[Cause], separator: &str) -> String {
    causes.iter().map(|cause| cause.name()).collect::<Vec<_>>().join(separator)
}

pub fn print(trials: &[Trial], report: &mut Report) {
    if trials.is_empty() {
        return;
    }
    report.heading("First findings");
    let mut rows: BTreeMap<_, Vec<&Trial>> = BTreeMap::new();
    for trial in trials {
        let planted = &trial.case.expect;
        rows.entry((planted.len(), planted)).or_default().push(trial);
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
            names(planted, " + "),
            trials.len().to_string(),
            right.to_string(),
            found.join(", "),
        ]);
    }
    report.print(table);
    for trial in trials.iter().filter(|trial| !trial.is_right()) {
        report.print(format!("Wrong: {} gave {}.", trial.case.name, names(&trial.causes(), ", ")));
    }
    targets(trials, report);
}

fn targets(trials: &[Trial], report: &mut Report) {
    let count = |test: &dyn Fn(&Trial) -> bool| trials.iter().filter(|trial| test(trial)).count();
    let right = count(&|trial| trial.is_right());
    let percent = 100.0 * right as f64 / trials.len() as f64;
    let verdict = report.verdict("the first finding", percent >= RIGHT_PERCENT);
    report.print(format!(
        "First finding right: {right} of {}, {percent:.1}% (target {RIGHT_PERCENT}%: {verdict}).",
        trials.len()
    ));
    let alarms = count(&|trial| trial.case.is_false_alarm(&trial.conclusion));
    let verdict = report.verdict("no fault on a healthy path", alarms == 0);
    let healthy = count(&|trial| trial.case.is_healthy());
    report.print(format!(
        "Healthy paths called faulty or shared: {alarms} of {healthy} (target 0: {verdict})."
    ));
    let double = |trial: &Trial| trial.case.expect.len() > 1;
    let both =
        count(&|t| double(t) && t.case.expect.iter().all(|cause| t.causes().contains(cause)));
    let unplanted =
        |t: &Trial| t.causes().iter().any(|c| c.is_fault() && !t.case.expect.contains(c));
    report.print(format!(
        "Both of two faults named: {both} of {}. Runs that also name a fault that was not planted: {}.",
        count(&double),
        count(&unplanted)
    ));
    let times: Vec<_> = trials.iter().map(|trial| trial.seconds).collect();
    let longest = times.iter().copied().fold(0.0, f64::max);
    let verdict = report.verdict("under a minute", longest < MAX_SECONDS);
    let usual = median(&times).unwrap_or_default();
    report.print(format!(
        "Time: median {usual:.0} s, longest {longest:.0} s (target {MAX_SECONDS} s: {verdict})."
    ));
}
