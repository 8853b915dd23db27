//! Runs what a form asked for, and tells the desk what a terminal would have shown.

use super::{
    desk::{Desk, Ending},
    serving::ServeFlags,
};
use crate::{
    diagnose::{self, Progress},
    memory::Recorder,
    render,
    study::{Study, StudyEvent, present, series_text},
};
use analysis::diagnosis::Brief;
use engine::Cancel;
use model::{Event, IntervalEvent, Request, Run, Warning};
use runner::measure;
use serde_json::json;
use std::sync::Arc;

pub enum Job {
    Test(Box<Request>),
    Diagnose(Box<Brief>),
    Study(Box<Study>),
    Serve(ServeFlags),
}

impl Job {
    pub fn run(self, desk: &Arc<Desk>, cancel: &Cancel) -> Ending {
        match self {
            Self::Test(request) => test(&request, desk, cancel),
            Self::Diagnose(brief) => diagnosis(&brief, desk, cancel),
            Self::Study(design) => study(*design, desk, cancel),
            Self::Serve(flags) => Ending { id: None, error: flags.serve(desk, cancel).err() },
        }
    }
}

/// Tells the page what its chart and its figures need.
pub fn draw(desk: &Desk, event: &Event) {
    match event {
        Event::Queued { position } => queued(desk, *position),
        Event::Started(started) => desk.tell("started", started),
        Event::Interval(interval) => {
            desk.tell("interval", &IntervalEvent { streams: Vec::new(), ..interval.clone() });
        }
        Event::Finished(run) => result(desk, run),
    }
}

fn result(desk: &Desk, run: &Run) {
    let [up, down] = [&run.up, &run.down].map(|flow| flow.as_ref().map(|flow| &flow.total));
    desk.tell("result", &json!({"id": run.id, "up": up, "down": down, "checks": run.checks}));
}

fn queued(desk: &Desk, position: u32) {
    desk.log(format_args!("Waiting for the server: number {position} in its queue"));
}

fn warn(desk: &Desk, warnings: &[Warning]) {
    warnings.iter().for_each(|warning| desk.log(format_args!("Warning: {}", warning.message)));
}

fn test(request: &Request, desk: &Desk, cancel: &Cancel) -> Ending {
    let mut run = measure(request, cancel, &mut |event| {
        draw(desk, event);
        match event {
            Event::Started(started) => desk.log(render::headline(started)),
            Event::Interval(interval) => desk.log(render::interval_line(interval)),
            _ => {}
        }
    });
    let saved = Recorder::new(true).record(&mut run);
    if run.flows().next().is_some() {
        desk.log(format_args!("\n{}", render::summary(&run)));
    }
    warn(desk, &run.warnings);
    saved.iter().filter(|_| run.error.is_none()).for_each(|line| desk.log(line));
    Ending { id: saved.map(|_| run.id), error: run.error }
}

fn diagnosis(brief: &Brief, desk: &Desk, cancel: &Cancel) -> Ending {
    desk.log(format_args!("Diagnosing {}", brief.request.target));
    let mut diagnosis = diagnose::diagnose(brief, cancel, &mut |progress| match progress {
        Progress::Queued { position } => queued(desk, position),
        Progress::Experiment(experiment) => desk.log(diagnose::experiment(experiment)),
        _ => {}
    });
    if diagnosis.error.is_some() {
        return Ending { id: None, error: diagnosis.error };
    }
    let saved = Recorder::new(true).record_diagnosis(&mut diagnosis);
    desk.log(format_args!("\n{}", diagnose::describe(&diagnosis)));
    warn(desk, &diagnosis.warnings);
    saved.iter().for_each(|line| desk.log(line));
    Ending { id: saved.map(|_| diagnosis.id), error: None }
}

fn study(study: Study, desk: &Desk, cancel: &Cancel) -> Ending {
    let names = present::cell_names(study.series());
    let series = study.run(&mut measure, cancel, &mut |event| match event {
        StudyEvent::Test(event) => draw(desk, event),
        StudyEvent::Progress(progress) => desk.tell("progress", progress),
        StudyEvent::Recorded { progress, run } => {
            let warmup = if progress.warmup { ", warm-up" } else { "" };
            let (done, total, name) = (progress.done, progress.total, &names[progress.cell]);
            desk.log(format_args!("[{done}/{total}] {name}{warmup}: {}", render::one_line(run)));
        }
        StudyEvent::Study(_) | StudyEvent::Series(_) => {}
    });
    let measured = !series.directions().is_empty();
    if measured {
        desk.log(format_args!("\n{}", series_text(&series, None).trim_end()));
    }
    present::warnings(&series).iter().for_each(|text| desk.log(format_args!("Warning: {text}")));
    let saved = series.warnings.iter().all(|warning| warning.code != "not-saved");
    Ending { id: (measured && saved).then_some(series.id), error: series.error }
}
