//! What `test --repeat`, `sweep` and `compare` do once their flags are read.

mod args;

pub use args::{RepeatArgs, StudyArgs};

use super::{Exit, Failure, Outcome, OutputArgs, add_credentials, interrupt, storage};
use crate::output::{
    self,
    study::{ProgressView, series_text, warnings},
};
use model::{
    Warning,
    series::{Design, Series},
};
use runner::{
    measure,
    storage::{Recorder, has_failed_to_save},
    study::{Study, StudyEvent},
};

fn prepare(
    asked: StudyArgs,
    args: &RepeatArgs,
    recorder: Recorder,
) -> Result<(Study, Vec<Warning>), Failure> {
    let mut doubts = asked.settings.warnings();
    let study = match &args.resume {
        None => {
            args.design(asked).and_then(|design| Study::new(session::new_id(), design, recorder))
        }
        Some(id) => {
            let stored = storage::load_study(id).map_err(Failure::failed)?;
            let design = args.resumed_design(asked, stored.design.clone());
            design.and_then(|design| Study::resume(Series { design, ..stored }, recorder))
        }
    };
    let mut study = study.map_err(Failure::usage)?;
    for warning in study.requests_mut().flat_map(|request| &request.warnings) {
        if !doubts.contains(warning) {
            doubts.push(warning.clone());
        }
    }
    output::warn_all(&doubts);
    // Each user is asked once, not once for each cell.
    let mut passwords = std::collections::HashMap::new();
    for request in study.requests_mut() {
        let password = passwords.entry(request.plan.username.clone()).or_insert(None);
        request.plan.password = password.take();
        add_credentials(request)?;
        password.clone_from(&request.plan.password);
    }
    Ok((study, doubts))
}

/// `doubts` were printed before the study began.
fn print(series: &Series, doubts: &[Warning], output: &OutputArgs) {
    if output.json_stream {
        output::say(output::json_line(&StudyEvent::Series(series)));
    } else if output.json {
        output::print_json(series);
    } else if series.runs().next().is_some() {
        output::say(format_args!("\n{}", output::hints_once(&series_text(series))));
    }
    let is_new = |warning: &&String| !doubts.iter().any(|doubt| warning.ends_with(&doubt.message));
    warnings(series).iter().filter(is_new).for_each(output::warn);
}

fn command_of(design: &Design) -> &'static str {
    match design.targets.len() {
        _ if !design.vary.is_empty() => "sweep",
        1 => "test",
        _ => "compare",
    }
}

fn outcome(series: &Series, saved: bool) -> Outcome {
    let id = &series.id;
    if series.cut_short {
        let command = command_of(&series.design);
        return Err(Failure::failed(match saved {
            true => format!("interrupted; go on with: goodput {command} --resume {id}"),
            false => "interrupted".into(),
        }));
    }
    if saved && !series.directions().is_empty() {
        output::note(format_args!("Saved as {id}. For plots: goodput report {id} -o report.html"));
    }
    match &series.error {
        Some(error) => Err(Failure::failed(model::text::printable(error, 1000))),
        None if series.checks_passed() => Ok(Exit::Measured),
        None => Ok(Exit::CheckFailed),
    }
}

pub fn run(asked: Result<StudyArgs, Failure>, args: &RepeatArgs, output: &OutputArgs) -> Outcome {
    let recorder = storage::recorder(!output.no_save);
    let (study, doubts) =
        asked.and_then(|asked| prepare(asked, args, recorder)).inspect_err(|failure| {
            let empty =
                Series::new(session::new_id(), jiff::Timestamp::now(), Design::default(), vec![]);
            let (error, error_code) = (Some(failure.to_string()), Some(failure.code));
            print(&Series { error, error_code, ..empty }, &[], output);
        })?;
    let cancel = interrupt();
    let mut view = ProgressView::new(study.series());
    let series = study.run(&mut measure, &cancel, &mut |event| {
        match event {
            StudyEvent::Recorded { .. } | StudyEvent::Series(_) => {}
            _ if output.json_stream => output::say(output::json_line(event)),
            _ => {}
        }
        // The bar would be drawn among the lines of the stream.
        if !output.json_stream {
            view.show(event);
        }
        if output::has_failed() {
            cancel.cancel();
        }
    });
    print(&series, &doubts, output);
    outcome(&series, recorder.is_enabled() && !has_failed_to_save(&series.warnings))
}
