//! Runs the tests that a diagnosis asks for.

use crate::{
    measure::Measured,
    progress::{Progress, measure_until},
};
use analysis::diagnosis::{DiagnosisSpec, Trial, conclude, next_trial};
use engine::Cancel;
use model::{
    Scheme,
    diagnosis::{Diagnosis, Experiment, Purpose, Verdict},
};
use session::ErrorCode;
use std::time::Instant;

/// Never fails: what went wrong is in the diagnosis.
pub fn diagnose(
    spec: &DiagnosisSpec,
    cancel: &Cancel,
    on_progress: &mut dyn FnMut(Progress),
) -> Diagnosis {
    let (now, host) = (jiff::Timestamp::now(), os::process::host_name());
    let mut diagnosis = Diagnosis::new(session::new_id(), now, host, &spec.request);
    while let Some(trial) = next_trial(spec, &diagnosis.experiments) {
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
        diagnosis.error_code =
            error.and_then(|run| run.error_code).or(Some(ErrorCode::Interrupted));
    }
    let runs = diagnosis.experiments.iter().filter(|e| e.purpose != Purpose::FarSegment);
    let overlaps = runs.flat_map(|e| &e.run.warnings).find(|w| w.code == "overlapped");
    diagnosis.warnings.extend(overlaps.cloned());
    diagnosis
}

fn run_trial(trial: &Trial, cancel: &Cancel, on_progress: &mut dyn FnMut(Progress)) -> Experiment {
    let began = Instant::now();
    let Measured { run, error } =
        measure_until(&trial.request, cancel, on_progress, |seen| trial.should_stop(seen));
    let elapsed_seconds = began.elapsed().as_secs_f64();
    let udp_unanswered = match error.map(|error| error.code()) {
        Some(ErrorCode::UdpUnanswered) => true,
        // It has no control connection, so datagrams are all that it waits for.
        Some(ErrorCode::TimedOut) => run.plan.is_udp() && run.target.scheme == Scheme::Iperf2,
        _ => false,
    };
    let Trial { purpose, direction, .. } = *trial;
    Experiment { purpose, direction, elapsed_seconds, udp_unanswered, run }
}
