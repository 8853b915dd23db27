//! Runs many cases: side by side where the CPU allows, and again alone where it did not.

use super::{
    case::{Case, Protocol},
    commands::Programs,
    options::{Options, USAGE},
    rules::{self, Findings},
    summary::{self, Summary},
    trial::Trial,
};
use crate::{Goodput, Tunnel};
use model::Role;
use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    path::PathBuf,
    process::ExitCode,
    sync::{Condvar, Mutex},
    thread,
};

/// After a longer wait for a CPU, the link and the programs were not what the case describes.
const MAX_LAG_SECONDS: f64 = 0.1;
/// Of the machine, for the estimated needs of the cases that run at once.
const CPU_SHARE: f64 = 0.75;

#[derive(Debug, Clone, Default)]
pub(super) struct Verdict {
    pub findings: Findings,
    /// Why the trial proves nothing either way. Any violations are then only suspected.
    pub disturbance: Option<String>,
    pub finished: bool,
    pub transcript: String,
}

impl Verdict {
    fn of(case: &Case, programs: &Programs, must_finish: bool) -> Self {
        match catch_unwind(AssertUnwindSafe(|| Trial::run(case, programs))) {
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

pub(super) fn cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

/// The cores that a case is likely to keep busy, with the lab's own work.
fn cpu_estimate(case: &Case) -> f64 {
    const PACKETS_PER_CORE_SECOND: f64 = 50_000.0;
    let (plan, scenario) = (&case.plan, case.scenario());
    let bits = |way: &model::Direction| {
        let link = scenario.shape(*way).rate.unwrap_or_default() as f64;
        let paced = plan.total_bits_per_second().map_or(f64::INFINITY, |rate| rate as f64);
        if plan.udp { paced } else { paced.min(link) }
    };
    let packet_bytes = plan.length_bytes.filter(|_| plan.udp).unwrap_or(1400);
    let packets = plan.directions().iter().map(bits).sum::<f64>() / 8.0 / f64::from(packet_bytes);
    let relayed = !scenario.delay.is_zero() || scenario.tunnel == Some(Tunnel::Ssh);
    // A real nuttcp paces by spinning.
    let sender = case.ends.program(Role::sender_of(plan.directions()[0]));
    let spins = case.ends.protocol == Protocol::Nuttcp
        && plan.kilobits_per_second.is_some()
        && !sender.is_goodput();
    0.04 + f64::from(plan.streams) / 1000.0
        + packets / PACKETS_PER_CORE_SECOND * if relayed { 1.5 } else { 1.0 }
        + if spins { 0.7 } else { 0.0 }
}

/// Admits trials while their estimates fit. One that needs it all runs alone.
struct CpuBudget {
    /// In thousandths of a core.
    total: u32,
    used: Mutex<u32>,
    released: Condvar,
}

impl CpuBudget {
    fn new() -> Self {
        Self {
            total: (1000.0 * CPU_SHARE * cores() as f64) as u32,
            used: 0.into(),
            released: Condvar::new(),
        }
    }

    fn run<T>(&self, case: &Case, work: impl FnOnce() -> T) -> T {
        let needed = ((1000.0 * cpu_estimate(case)) as u32).min(self.total);
        let is_full = |used: &mut u32| *used + needed > self.total;
        *self.released.wait_while(self.used.lock().unwrap(), is_full).unwrap() += needed;
        let result = catch_unwind(AssertUnwindSafe(work));
        *self.used.lock().unwrap() -= needed;
        self.released.notify_all();
        result.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

fn side_by_side<T: Sync>(items: &[T], jobs: usize, work: impl Fn(&T) + Sync) {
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
        let real = case
            .with_real_programs()
            .map(|real| budget.run(&real, || Verdict::of(&real, programs, true)));
        let must_finish = real.as_ref().is_some_and(|real| real.finished);
        let ours = budget.run(case, || Verdict::of(case, programs, must_finish));
        if ours.disturbance.is_some() && options.rerun {
            disturbed.lock().unwrap().push((name.clone(), case.clone(), real, must_finish));
        } else {
            summary.lock().unwrap().add(name, case, ours, real);
        }
    });
    let mut summary = summary.into_inner().unwrap();
    for (name, case, real, must_finish) in disturbed.into_inner().unwrap() {
        summary.reruns += 1;
        summary.add(&name, &case, Verdict::of(&case, programs, must_finish), real);
    }
    summary.finish()
}

/// For tests: runs the cases with goodput alone, and panics unless each finishes with the right
/// counts and leaves its server idle. Rates and times are not checked.
pub fn check_counts(goodput: &Goodput, cases: &[(String, Case)]) {
    let programs = Programs { goodput: goodput.clone(), newest: Default::default() };
    let (budget, failures) = (CpuBudget::new(), Mutex::new(Vec::new()));
    side_by_side(cases, 8 * cores(), |(name, case)| {
        let trial = budget.run(case, || Trial::run(case, &programs));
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
