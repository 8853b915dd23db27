//! Runs the tests that a capacity search or a diagnosis asks for.

use analysis::{
    capacity::{Capacity, Options, Phase, Search, Step},
    diagnosis::{Brief, Trial, conclude, next_trial},
};
use engine::Cancel;
use model::{
    Event, Interval, Request, Run,
    diagnosis::{Diagnosis, Experiment, Purpose, Verdict},
};
use runner::measure;
use serde::Serialize;
use std::{
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Instant,
};

/// What has just been learnt. Serialised, each is one line of `--json-stream`.
#[derive(Debug, Serialize)]
#[serde(tag = "event", content = "data", rename_all = "lowercase")]
pub enum Progress<'a> {
    /// The server runs other tests first; 1 is next.
    Queued {
        position: u32,
    },
    /// The rate that a search starts from.
    Tcp {
        bits_per_second: Option<f64>,
    },
    Step(&'a Step),
    Experiment(&'a Experiment),
}

/// Measures until the test ends, `cancel` is set, or `has_seen_enough` of the intervals so far.
fn measure_until(
    request: &Request,
    cancel: &Cancel,
    on_progress: &mut dyn FnMut(Progress),
    has_seen_enough: impl Fn(&[Interval]) -> bool,
) -> Run {
    let (own, mut intervals) = (Cancel::new(), Vec::new());
    let (running, ended) = mpsc::channel::<()>();
    thread::scope(|scope| {
        let relayed = own.clone();
        scope.spawn(move || {
            while ended.recv_timeout(Cancel::CHECK_EVERY) == Err(RecvTimeoutError::Timeout) {
                if cancel.is_cancelled() {
                    relayed.cancel();
                }
            }
        });
        let _running = running;
        measure(request, &own, &mut |event| match event {
            Event::Queued { position } => on_progress(Progress::Queued { position: *position }),
            Event::Interval(interval) => {
                intervals.push(interval.total.clone());
                if has_seen_enough(&intervals) {
                    own.cancel();
                }
            }
            _ => {}
        })
    })
}

pub fn find_capacity(
    request: &Request,
    options: Options,
    cancel: &Cancel,
    on_progress: &mut dyn FnMut(Progress),
) -> Capacity {
    let mut search = Search::new(request.clone(), options);
    while let Some(attempt) = search.next_attempt() {
        let run = measure_until(&attempt.request, cancel, on_progress, |intervals| {
            attempt.should_stop(intervals)
        });
        if cancel.is_cancelled() {
            break;
        }
        if let Some(step) = search.record(&attempt, &run) {
            on_progress(Progress::Step(step));
        } else if attempt.phase == Phase::Tcp && search.next_attempt().is_some() {
            on_progress(Progress::Tcp { bits_per_second: search.tcp_bits_per_second() });
        }
    }
    search.finish(cancel.is_cancelled())
}

/// Never fails: what went wrong is in the diagnosis.
pub fn diagnose(
    brief: &Brief,
    cancel: &Cancel,
    on_progress: &mut dyn FnMut(Progress),
) -> Diagnosis {
    let (now, host) = (jiff::Timestamp::now(), os::process::host_name());
    let mut diagnosis = Diagnosis::new(protocols::new_id(), now, host, &brief.request);
    while let Some(trial) = next_trial(brief, &diagnosis.experiments) {
        let experiment = run_trial(&trial, cancel, on_progress);
        if cancel.is_cancelled() {
            diagnosis.cut_short = true;
            break;
        }
        on_progress(Progress::Experiment(&experiment));
        diagnosis.experiments.push(experiment);
    }
    diagnosis.conclusion = conclude(&diagnosis.experiments);
    if diagnosis.cut_short && diagnosis.conclusion.verdict == Verdict::Healthy {
        diagnosis.conclusion.verdict = Verdict::Unknown;
    }
    if diagnosis.conclusion.findings.is_empty() {
        let mut runs = diagnosis.experiments.iter().map(|experiment| &experiment.run);
        let error = runs.clone().find(|run| !run.plan.is_udp()).or(runs.next());
        let stopped = "the diagnosis was stopped before anything was measured";
        diagnosis.error = error.and_then(|run| run.error.clone()).or(Some(stopped.into()));
    }
    let runs = diagnosis.experiments.iter().filter(|e| e.purpose != Purpose::FarSegment);
    let overlaps = runs.flat_map(|e| &e.run.warnings).find(|w| w.code == "overlapped");
    diagnosis.warnings.extend(overlaps.cloned());
    diagnosis
}

fn run_trial(trial: &Trial, cancel: &Cancel, on_progress: &mut dyn FnMut(Progress)) -> Experiment {
    let began = Instant::now();
    let run = measure_until(&trial.request, cancel, on_progress, |seen| trial.should_stop(seen));
    let elapsed_seconds = began.elapsed().as_secs_f64();
    Experiment { purpose: trial.purpose, direction: trial.direction, elapsed_seconds, run }
}
