//! Runs what a form asked for, and publishes what a terminal would have shown.

use super::{
    job_state::{JobResult, JobState},
    server_job::ServerJob,
};
use crate::output::{
    self, live,
    study::{self, series_text},
};
use analysis::diagnosis::DiagnosisSpec;
use engine::Cancel;
use model::{Event, IntervalEvent, Request, Run, Warning};
use runner::{
    Progress, measure,
    storage::{Recorder, has_failed_to_save},
    study::{Study, StudyEvent},
};
use serde_json::json;
use std::sync::Arc;

pub enum Job {
    Test(Box<Request>),
    Diagnose(Box<DiagnosisSpec>),
    Study(Box<Study>),
    Serve(ServerJob),
}

impl Job {
    pub fn run(self, jobs: &Arc<JobState>, recorder: Recorder, cancel: &Cancel) -> JobResult {
        match self {
            Self::Test(request) => test(&request, jobs, recorder, cancel),
            Self::Diagnose(spec) => diagnosis(&spec, jobs, recorder, cancel),
            Self::Study(design) => study(*design, jobs, cancel),
            Self::Serve(flags) => {
                JobResult { id: None, error: flags.serve(jobs, recorder, cancel).err() }
            }
        }
    }
}

/// Tells the page what its chart and its figures need.
pub fn publish_event(jobs: &JobState, event: &Event) {
    match event {
        Event::Queued { position } => queued(jobs, *position),
        Event::Retrying(retry) => jobs.log(live::retry_line(retry)),
        Event::Started(started) => jobs.publish("started", started),
        Event::Interval(interval) => {
            jobs.publish("interval", &IntervalEvent { streams: Vec::new(), ..interval.clone() });
        }
        Event::Stalled { .. } => {}
        Event::Finished(run) => result(jobs, run),
    }
}

fn result(jobs: &JobState, run: &Run) {
    let [up, down] = [&run.up, &run.down].map(|flow| flow.as_ref().map(|flow| &flow.total));
    jobs.publish("result", &json!({"id": run.id, "up": up, "down": down, "checks": run.checks}));
}

fn queued(jobs: &JobState, position: u32) {
    jobs.log(live::queue_line(position));
}

fn warn(jobs: &JobState, warnings: &[Warning]) {
    warnings.iter().for_each(|warning| jobs.log(format_args!("Warning: {}", warning.message)));
}

fn test(request: &Request, jobs: &JobState, recorder: Recorder, cancel: &Cancel) -> JobResult {
    let mut run = measure(request, cancel, &mut |event| {
        publish_event(jobs, event);
        match event {
            Event::Started(started) => jobs.log(live::headline(started)),
            Event::Interval(interval) => jobs.log(live::interval_line(interval)),
            _ => {}
        }
    });
    let saved = recorder.record(&mut run);
    if run.has_figures() {
        jobs.log(format_args!("\n{}", output::summary(&run)));
    }
    warn(jobs, &run.warnings);
    saved
        .iter()
        .filter(|_| run.error.is_none())
        .for_each(|saved| jobs.log(output::saved_line(saved)));
    JobResult { id: saved.map(|_| run.id), error: run.error }
}

fn diagnosis(
    spec: &DiagnosisSpec,
    jobs: &JobState,
    recorder: Recorder,
    cancel: &Cancel,
) -> JobResult {
    jobs.log(format_args!("Diagnosing {}", spec.request.target));
    let mut diagnosis = runner::diagnose(spec, cancel, &mut |progress| match progress {
        Progress::Queued { position } => queued(jobs, position),
        Progress::Experiment(experiment) => jobs.log(output::diagnosis::experiment(experiment)),
        _ => {}
    });
    if diagnosis.error.is_some() {
        return JobResult { id: None, error: diagnosis.error };
    }
    let saved = recorder.record_diagnosis(&mut diagnosis);
    jobs.log(format_args!("\n{}", output::diagnosis::describe(&diagnosis)));
    warn(jobs, &diagnosis.warnings);
    saved.iter().for_each(|saved| jobs.log(output::saved_line(saved)));
    JobResult { id: saved.map(|_| diagnosis.id), error: None }
}

fn study(study: Study, jobs: &JobState, cancel: &Cancel) -> JobResult {
    let names = study::cell_names(study.series());
    let series = study.run(&mut measure, cancel, &mut |event| match event {
        StudyEvent::Test(event) => publish_event(jobs, event),
        StudyEvent::Progress(progress) => jobs.publish("progress", progress),
        StudyEvent::Recorded { progress, run } => {
            let warmup = if progress.warmup { ", warm-up" } else { "" };
            let (done, total, name) = (progress.done, progress.total, &names[progress.cell]);
            jobs.log(format_args!("[{done}/{total}] {name}{warmup}: {}", output::one_line(run)));
        }
        StudyEvent::Study(_) | StudyEvent::Series(_) => {}
    });
    let measured = !series.directions().is_empty();
    if measured {
        jobs.log(format_args!("\n{}", series_text(&series, None).trim_end()));
    }
    study::warnings(&series).iter().for_each(|text| jobs.log(format_args!("Warning: {text}")));
    let saved = !has_failed_to_save(&series.warnings);
    JobResult { id: (measured && saved).then_some(series.id), error: series.error }
}
