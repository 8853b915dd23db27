//! Runs many cases: side by side where the CPU allows, and again alone where it did not.

use super::{
    case::Case,
    commands::Programs,
    cpu_budget::{CpuBudget, cores},
    options::{Options, USAGE},
    rules::{self, Findings},
    summary::{self, Summary},
    trial::Trial,
};
use crate::Goodput;
use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    path::PathBuf,
    process::ExitCode,
    sync::Mutex,
    thread,
};

/// After a longer wait for a CPU, the link and the programs were not what the case describes.
const MAX_LAG_SECONDS: f64 = 0.1;

#[derive(Debug, Clone, Default)]
pub(super) struct Verdict {
    pub findings: Findings,
    /// Why the trial proves nothing either way. Any violations are then only suspected.
    pub disturbance: Option<String>,
    pub finished: bool,
    pub transcript: String,
}

impl Verdict {
    fn of(case: &Case, programs: &Programs, budget: &CpuBudget, must_finish: bool) -> Self {
        match catch_unwind(AssertUnwindSafe(|| Trial::run(case, programs, budget))) {
            Ok(trial) => Self::judge(&trial, must_finish),
            Err(_) => Self { disturbance: Some("the lab failed".into()), ..Self::default() },
        }
    }

    /// A violation stands if the machine's lag cannot explain it.
    fn judge(trial: &Trial, must_finish: bool) -> Self {
        let lag = trial.lag_seconds;
        let certain = rules::check(trial, must_finish, lag);
        // A mishap that came late was another mishap.
        let stands = !certain.violations.is_empty()
            && (lag <= MAX_LAG_SECONDS || trial.case.mishap.is_none());
        let findings = if stands { certain } else { rules::check(trial, must_finish, 0.0) };
        let in_doubt = !stands && (lag > MAX_LAG_SECONDS || !findings.violations.is_empty());
        let lagged = in_doubt.then(|| format!("the machine lagged by {:.0} ms", lag * 1e3));
        Self {
            findings,
            disturbance: lost_frames(trial).or(lagged),
            finished: rules::failure(trial).is_none(),
            transcript: trial.transcript.clone(),
        }
    }
}

fn lost_frames(trial: &Trial) -> Option<String> {
    let (missed, dropped) = (trial.recording.missed_frames, trial.relay_drops);
    (missed + dropped > 0)
        .then(|| format!("the recorder missed {missed} frames and the relay lost {dropped}"))
}

pub(crate) fn side_by_side<T: Sync>(items: &[T], jobs: usize, work: impl Fn(&T) + Sync) {
    let queue = Mutex::new(items.iter());
    let next = || queue.lock().unwrap().next();
    thread::scope(|scope| {
        for _ in 0..jobs.min(items.len()) {
            scope.spawn(|| std::iter::from_fn(next).for_each(&work));
        }
    });
}

/// The benchmark. `built` is the goodput to judge unless the arguments name another.
pub fn main(built: Option<PathBuf>) -> ExitCode {
    let options = match Options::from_args(built) {
        Ok(options) if !options.cases.is_empty() => options,
        Ok(_) => {
            eprintln!("{USAGE}");
            return ExitCode::SUCCESS;
        }
        Err(error) => {
            eprintln!("{error}\n{USAGE}");
            return ExitCode::from(2);
        }
    };
    if options.list {
        summary::list(&options.cases);
        return ExitCode::SUCCESS;
    }
    let (programs, budget) = (&options.programs, CpuBudget::new());
    let (summary, disturbed) = (Mutex::new(Summary::start(&options)), Mutex::new(Vec::new()));
    side_by_side(&options.cases, options.jobs, |(name, case)| {
        let real =
            case.with_real_programs().map(|real| Verdict::of(&real, programs, &budget, true));
        let must_finish = real.as_ref().is_some_and(|real| real.finished);
        let ours = Verdict::of(case, programs, &budget, must_finish);
        if ours.disturbance.is_some() && options.rerun {
            disturbed.lock().unwrap().push((name.clone(), case.clone(), real, must_finish));
        } else {
            summary.lock().unwrap().add(name, case, ours, real);
        }
    });
    let mut summary = summary.into_inner().unwrap();
    for (name, case, real, must_finish) in disturbed.into_inner().unwrap() {
        summary.reruns += 1;
        summary.add(&name, &case, Verdict::of(&case, programs, &budget, must_finish), real);
    }
    summary.finish()
}

/// For tests: runs the cases with goodput alone, and panics unless each finishes with the right
/// counts and leaves its server idle. Rates and times are not checked.
pub fn check_counts(goodput: &Goodput, cases: &[(String, Case)]) {
    let programs = Programs { goodput: goodput.clone(), newest: Default::default() };
    let (budget, failures) = (CpuBudget::new(), Mutex::new(Vec::new()));
    side_by_side(cases, 8 * cores(), |(name, case)| {
        let trial = Trial::run(case, &programs, &budget);
        let mut findings = rules::check(&trial, !case.ends_early(), 0.0);
        findings.violations.retain(|violation| !violation.rule.is_timed());
        let (disturbance, transcript) = (lost_frames(&trial), trial.transcript);
        if !findings.violations.is_empty() || disturbance.is_some() {
            let verdict = Verdict { findings, disturbance, ..Verdict::default() };
            failures.lock().unwrap().push(summary::failure(name, case, &verdict) + &transcript);
        }
    });
    let failures = failures.into_inner().unwrap();
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}
