//! Runs what a form asked for, and publishes what a terminal would have shown.

use super::{
    job_state::{JobResult, JobState},
    readings::{Reading, plotted},
    server_job::ServerJob,
};
use crate::output::{
    self, live,
    report::{self, Selection, view_of},
    study::{self, series_text},
};
use analysis::{capacity, diagnosis::DiagnosisSpec};
use engine::Cancel;
use model::{Event, IntervalEvent, Request, Warning, mesh::Mesh};
use runner::{
    Progress, measure,
    mesh::MeshEvent,
    storage::{History, Recorder, has_failed_to_save},
    study::{Study, StudyEvent},
    watch,
};
use serde_json::json;
use std::sync::{Arc, Mutex, PoisonError};

pub enum Job {
    Test(Box<Request>),
    Diagnose(Box<DiagnosisSpec>),
    Study(Box<Study>),
    Capacity(Box<Request>, capacity::Options),
    Watch(Vec<Request>, watch::Options),
    Mesh(Box<Mesh>),
    Serve(ServerJob),
}

impl Job {
    pub fn run(self, jobs: &Arc<JobState>, history: History, cancel: &Cancel) -> JobResult {
        let recorder = history.recorder(true);
        match self {
            Self::Test(request) => test(&request, jobs, recorder, cancel),
            Self::Diagnose(spec) => diagnosis(&spec, jobs, recorder, cancel),
            Self::Study(design) => study(*design, jobs, cancel),
            Self::Capacity(request, options) => search(&request, options, jobs, cancel),
            Self::Watch(requests, options) => follow(&requests, options, jobs, history, cancel),
            Self::Mesh(design) => mesh(*design, jobs, recorder, cancel),
            Self::Serve(flags) => {
                JobResult { id: None, error: flags.serve(jobs, recorder, cancel).err() }
            }
        }
    }
}

/// Tells the page what its chart and its figures need.
pub fn publish_event(jobs: &JobState, event: &Event) {
    match event {
        Event::Queued { position } => step(jobs, live::queue_line(*position)),
        Event::Retrying(retry) => step(jobs, live::retry_line(retry)),
        Event::Started(started) => jobs.publish("started", started),
        Event::Interval(interval) => {
            let mut data = json!(IntervalEvent { streams: Vec::new(), ..interval.clone() });
            data["page"] =
                json!({"reading": Reading::of_interval(interval), "plotted": plotted(interval)});
            jobs.publish("interval", &data);
        }
        Event::Stalled { direction, seconds } => {
            let reading = Reading::of_stall(*direction, *seconds);
            jobs.publish(
                "stalled",
                &json!({"direction": direction, "seconds": seconds, "page": reading}),
            );
        }
        Event::Finished(run) => {
            let [up, down] = [&run.up, &run.down].map(|flow| flow.as_ref().map(|flow| &flow.total));
            let page = Reading::of_run(run);
            jobs.publish(
                "result",
                &json!({"id": run.id, "up": up, "down": down, "checks": run.checks, "page": page}),
            );
        }
    }
}

/// What the job is at, for the log and beside the state.
fn step(jobs: &JobState, text: String) {
    jobs.publish("step", &json!({"text": text}));
    jobs.log(text);
}

/// The findings have them too.
fn log_warnings(jobs: &JobState, warnings: &[Warning]) {
    warnings.iter().for_each(|warning| jobs.log(format_args!("Warning: {}", warning.message)));
}

fn show(jobs: &JobState, selection: Selection) {
    jobs.show(move || Ok(view_of(&selection)));
}

fn test(request: &Request, jobs: &JobState, recorder: Recorder, cancel: &Cancel) -> JobResult {
    let mut run = measure(request, cancel, &mut |event| {
        publish_event(jobs, event);
        match event {
            Event::Started(started) => jobs.log(live::headline(started)),
            Event::Interval(interval) => jobs.log(live::interval_line(interval)),
            Event::Stalled { direction, seconds } => {
                jobs.log(live::stall_line(*direction, *seconds))
            }
            _ => {}
        }
    });
    let saved = recorder.record(&mut run);
    if run.has_figures() {
        jobs.log(format_args!("\n{}", output::summary(&run)));
        show(jobs, Selection { runs: vec![run.clone()], ..Selection::default() });
    }
    log_warnings(jobs, &run.warnings);
    let has_failed_check = run.checks.iter().any(|check| !check.passed);
    if let Some(saved) = saved.as_ref().filter(|_| run.error.is_none()) {
        step(jobs, output::saved_line(saved));
    }
    failed_checks(jobs, has_failed_check);
    JobResult { id: saved.map(|_| run.id), error: run.error }
}

fn failed_checks(jobs: &JobState, has_any: bool) {
    if has_any {
        jobs.publish("check-failed", &json!({}));
    }
}

fn diagnosis(
    spec: &DiagnosisSpec,
    jobs: &JobState,
    recorder: Recorder,
    cancel: &Cancel,
) -> JobResult {
    jobs.log(format_args!("Diagnosing {}", spec.request.target));
    let mut diagnosis = runner::diagnose(spec, cancel, &mut |progress| match progress {
        Progress::Queued { position } => step(jobs, live::queue_line(position)),
        Progress::Experiment(experiment) => step(jobs, output::diagnosis::experiment(experiment)),
        _ => {}
    });
    if diagnosis.error.is_some() {
        return JobResult { id: None, error: diagnosis.error };
    }
    let saved = recorder.record_diagnosis(&mut diagnosis);
    jobs.log(format_args!("\n{}", output::diagnosis::describe(&diagnosis)));
    log_warnings(jobs, &diagnosis.warnings);
    step(jobs, saved.as_ref().map(output::saved_line).unwrap_or_default());
    let id = saved.map(|_| diagnosis.id.clone());
    show(jobs, Selection { diagnoses: vec![diagnosis], ..Selection::default() });
    JobResult { id, error: None }
}

fn study(study: Study, jobs: &JobState, cancel: &Cancel) -> JobResult {
    let names = study::cell_names(study.series());
    let series = study.run(&mut measure, cancel, &mut |event| match event {
        StudyEvent::Test(event) => publish_event(jobs, event),
        StudyEvent::Progress(progress) => jobs.publish("progress", progress),
        StudyEvent::Recorded { progress, run } => {
            let warmup = if progress.warmup { " warm-up" } else { "" };
            let (done, total, name) = (progress.done, progress.total, &names[progress.cell]);
            let head = format!("[{done}/{total}] {name}");
            jobs.log(format_args!("{}{warmup}: {}", head.trim_end(), output::one_line(run)));
        }
        StudyEvent::Study(_) | StudyEvent::Series(_) => {}
    });
    let measured = !series.directions().is_empty();
    if measured {
        jobs.log(format_args!("\n{}", series_text(&series).trim_end()));
    }
    study::warnings(&series).iter().for_each(|text| jobs.log(format_args!("Warning: {text}")));
    failed_checks(jobs, !series.checks_passed());
    let saved = measured && !has_failed_to_save(&series.warnings);
    let result = JobResult { id: saved.then(|| series.id.clone()), error: series.error.clone() };
    if measured {
        show(jobs, Selection { studies: vec![series], ..Selection::default() });
    }
    result
}

fn search(
    request: &Request,
    options: capacity::Options,
    jobs: &JobState,
    cancel: &Cancel,
) -> JobResult {
    let show = |steps: Vec<capacity::Step>, result: Option<String>| {
        let title = format!("Capacity {}, {}", options.direction.name(), request.target);
        jobs.show(move || {
            Ok(vec![report::capacity::section(title.clone(), &steps, result.as_deref())])
        });
    };
    let mut steps = Vec::new();
    let found = runner::find_capacity(request, options, cancel, &mut |progress| match progress {
        Progress::Queued { position } => step(jobs, live::queue_line(position)),
        Progress::Tcp { bits_per_second } => {
            jobs.log(output::capacity::heading(&request.target, options, bits_per_second))
        }
        Progress::Step(step) => {
            jobs.log(output::capacity::step(step));
            steps.push(step.clone());
            show(steps.clone(), None);
        }
        _ => {}
    });
    found.warnings.iter().for_each(|warning| jobs.warn(&warning.message));
    if let Some(result) = output::capacity::result(&found) {
        jobs.log(&result);
        show(steps, Some(result));
        step(jobs, "A search is not kept in the history. Download its report to keep it.".into());
    }
    JobResult { id: None, error: found.error }
}

fn follow(
    requests: &[Request],
    options: watch::Options,
    jobs: &JobState,
    history: History,
    cancel: &Cancel,
) -> JobResult {
    let show = |id: &str| {
        let ids = [id.to_owned()];
        jobs.show(move || {
            let mut selection = Selection::of_ids(&history.open()?, &ids)?;
            // The page says whether it runs, which the history cannot know.
            selection.watches.iter_mut().for_each(|watch| watch.finished = true);
            Ok(view_of(&selection))
        });
    };
    let options = watch::Options { is_followed: true, ..options };
    let seen = watch::watch(requests, options, history.recorder(true), cancel, &mut |progress| {
        match progress {
            watch::Progress::Event(event) | watch::Progress::Ongoing(event) => {
                step(jobs, output::watch::event_words(event))
            }
            watch::Progress::Learned(path) => step(jobs, output::watch::learned_line(path)),
            watch::Progress::Warning(warning) => jobs.warn(&warning.message),
            watch::Progress::Saved(id) => show(id),
            watch::Progress::Watch(_) => {}
        }
    });
    let is_saved = seen.error.is_none() && !has_failed_to_save(&seen.warnings);
    if seen.error.is_none() {
        jobs.log(format_args!("\n{}", output::watch::summary(&seen)));
    }
    if is_saved {
        show(&seen.id);
    }
    JobResult { id: is_saved.then_some(seen.id), error: seen.error }
}

fn mesh(mesh: Mesh, jobs: &JobState, recorder: Recorder, cancel: &Cancel) -> JobResult {
    let so_far = Arc::new(Mutex::new(mesh.clone()));
    let mesh = runner::mesh::run(mesh, recorder, cancel, &mut |event| {
        let mut mesh = so_far.lock().unwrap_or_else(PoisonError::into_inner);
        match event {
            MeshEvent::Mesh(_) => {}
            MeshEvent::Progress(progress)
                if progress.stage.is_alone() && progress.pair.is_none() => {}
            MeshEvent::Progress(progress) => {
                let pair = progress
                    .pair
                    .map(|place| (mesh.pairs[place].from.clone(), mesh.pairs[place].to.clone()));
                let text = output::mesh::progress_line(progress, pair.as_ref());
                jobs.publish(
                    "step",
                    &json!({"text": text, "done": progress.done, "total": progress.total}),
                );
            }
            MeshEvent::Pair { index, pair, .. } => {
                mesh.pairs[*index].clone_from(pair);
                let so_far = so_far.clone();
                jobs.show(move || {
                    let mesh = so_far.lock().unwrap_or_else(PoisonError::into_inner).clone();
                    Ok(vec![report::running_mesh(&mesh)])
                });
            }
        }
    });
    jobs.publish("step", &json!({"text": ""}));
    jobs.log(output::mesh::mesh_text(&mesh));
    log_warnings(jobs, &mesh.warnings);
    failed_checks(jobs, mesh.error.is_none() && !mesh.cut_short && !mesh.checks_passed());
    let result = JobResult {
        id: (!has_failed_to_save(&mesh.warnings)).then(|| mesh.id.clone()),
        error: mesh.error.clone(),
    };
    show(jobs, Selection { meshes: vec![mesh], ..Selection::default() });
    result
}
