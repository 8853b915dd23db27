//! `goodput history import`.

use super::print;
use crate::{
    cli::{Exit, Failure},
    output::note,
};
use history::{
    Store,
    import::{Found, Hints, ReadError, parse, read_text},
};
use jiff::{Timestamp, tz::TimeZone};
use model::{
    Direction, ErrorCode, Request, Run, Target,
    settings::Settings,
    text::{counted, printable},
    units::format_count,
};
use schemars::JsonSchema;
use serde::Serialize;
use std::{
    fs::File,
    io, mem,
    path::{Path, PathBuf},
};

/// Runs to a transaction: few enough that a test which ends meanwhile soon gets its turn.
const BATCH_RUNS: usize = 1000;
/// Long runs fill a transaction sooner, so that few are in memory at once.
const BATCH_INTERVALS: usize = 20_000;
/// Of each file's notes, and of its errors, only so many are kept and shown.
const MAX_MESSAGES: usize = 20;
const UNSAID: &str = "What a file may leave unsaid";

#[derive(Debug, clap::Args)]
pub struct ImportArgs {
    /// Files of up to 2 GiB each; - is standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Give the imported runs this label
    #[arg(long, value_name = "TEXT")]
    label: Option<String>,
    /// Give the imported runs this tag; may be repeated
    #[arg(long = "tag", value_name = "K=V")]
    tags: Vec<String>,
    /// The server of tests that name none, such as nuttcp's
    #[arg(long, value_name = "HOST[:PORT]", help_heading = UNSAID)]
    server: Option<Target>,
    /// Which port is the server's [default: the program's usual one, else the one below 32768]
    #[arg(long, value_name = "N", help_heading = UNSAID)]
    server_port: Option<u16>,
    /// Tests that show no direction went to the server (iperf's CSV: it is a 2.0 server's log)
    #[arg(long, conflicts_with = "down", help_heading = UNSAID)]
    up: bool,
    /// Tests that show no direction came from the server (iperf's CSV: rows that name it first)
    #[arg(long, help_heading = UNSAID)]
    down: bool,
    /// Each iperf2 connection was a test of its own, not one of parallel streams
    #[arg(long, help_heading = UNSAID)]
    separate: bool,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct ImportSummary {
    imported: u64,
    already_stored: u64,
    /// Results, or whole files, that could not be read.
    unreadable: u64,
    /// The first of `errors`.
    error: Option<String>,
    error_code: Option<ErrorCode>,
    errors: Vec<String>,
    notes: Vec<String>,
}

pub fn run(args: &ImportArgs, json: bool) -> Result<Exit, Failure> {
    let mut names = Settings::default();
    let given = args.label.iter().map(|label| ("label", label));
    for (name, value) in given.chain(args.tags.iter().map(|tag| ("tag", tag))) {
        names.set(name, value).map_err(Failure::usage)?;
    }
    let names = names.request(Target::default()).map_err(Failure::usage)?;
    let store = crate::cli::storage::HISTORY.create()?;
    let mut summary = ImportSummary::default();
    for file in &args.files {
        import_file(&store, file, args, &names, &mut summary)?;
    }
    if summary.imported + summary.already_stored + summary.unreadable == 0
        && !summary.notes.is_empty()
    {
        summary.fail("none of these tests began, so there is nothing to import".into());
    }
    summary.error = summary.errors.first().cloned();
    summary.error_code = summary.error_code.or(summary.error.as_ref().map(|_| ErrorCode::NoData));
    summary.notes.iter().for_each(|text| note(format_args!("note: {text}")));
    summary.errors.iter().for_each(|text| note(format_args!("goodput: {text}")));
    print(json, &summary, &summary.text());
    Ok(if summary.unreadable == 0 { Exit::Measured } else { Exit::Failed })
}

fn read(file: &Path) -> Result<(String, Timestamp), ReadError> {
    if file == Path::new("-") {
        return Ok((read_text(io::stdin().lock())?, Timestamp::now()));
    }
    let file = File::open(file)?;
    let written = file.metadata()?.modified().ok().and_then(|time| time.try_into().ok());
    Ok((read_text(file)?, written.unwrap_or_else(Timestamp::now)))
}

fn import_file(
    store: &Store,
    file: &Path,
    args: &ImportArgs,
    names: &Request,
    summary: &mut ImportSummary,
) -> Result<(), history::Error> {
    let name = printable(&file.display().to_string(), 1000);
    let (text, written) = match read(file) {
        Ok(read) => read,
        Err(error) => {
            summary.error_code =
                summary.error_code.or(summary.errors.is_empty().then_some(ErrorCode::Local));
            summary.fail(format!("cannot read {name}: {error}"));
            return Ok(());
        }
    };
    let hints = Hints {
        zone: TimeZone::system(),
        written,
        server: args.server.clone(),
        server_port: args.server_port,
        direction: args.up.then_some(Direction::Up).or(args.down.then_some(Direction::Down)),
        separate: args.separate,
    };
    let (mut batch, mut batch_intervals, mut stored) = (Vec::new(), 0, Ok(()));
    let (mut runs, mut notes, mut errors) = (0, 0, 0);
    let recognised = parse(&text, &hints, &mut |found| match found {
        Found::Run(mut run) => {
            runs += 1;
            run.label = names.label.clone().or(run.label);
            run.tags.extend(names.tags.clone());
            batch_intervals += run.flows().map(|(_, flow)| flow.intervals.len()).sum::<usize>();
            batch.extend(stored.is_ok().then_some(*run));
            if batch.len() == BATCH_RUNS || batch_intervals >= BATCH_INTERVALS {
                batch_intervals = 0;
                stored = summary.store(store, &mem::take(&mut batch));
            }
        }
        Found::Diagnosis(mut diagnosis) => {
            runs += 1;
            diagnosis.label = names.label.clone().or(diagnosis.label);
            diagnosis.tags.extend(names.tags.clone());
            if stored.is_ok() {
                stored =
                    store.import_diagnosis(&diagnosis).map(|added| summary.count(added.into(), 1));
            }
        }
        Found::Watch(mut watch) => {
            runs += 1;
            watch.label = names.label.clone().or(watch.label);
            watch.tags.extend(names.tags.clone());
            if stored.is_ok() {
                stored = store.import_watch(&watch).map(|added| summary.count(added.into(), 1));
            }
        }
        Found::Mesh(mut mesh) => {
            runs += 1;
            mesh.label = names.label.clone().or(mesh.label);
            mesh.tags.extend(names.tags.clone());
            if stored.is_ok() {
                stored = store.import_mesh(&mesh).map(|added| summary.count(added.into(), 1));
            }
        }
        Found::Note { line, message } => {
            notes += 1;
            summary
                .notes
                .extend((notes <= MAX_MESSAGES).then(|| format!("{name}:{line}: {message}")));
        }
        Found::Unreadable { line, message } => {
            (errors, summary.unreadable) = (errors + 1, summary.unreadable + 1);
            let error = || format!("{name}:{line}: {}", printable(&message, 400));
            summary.errors.extend((errors <= MAX_MESSAGES).then(error));
        }
    });
    stored?;
    summary.store(store, &batch)?;
    let more = |count: usize, what| {
        let more = count.checked_sub(MAX_MESSAGES).filter(|more| *more > 0)?;
        Some(format!("{name}: {} not shown", counted(more as u64, what)))
    };
    summary.notes.extend(more(notes, "further note"));
    summary.errors.extend(more(errors, "further error"));
    if runs + errors == 0 && !recognised {
        summary.fail(format!(
            "{name} holds no result that goodput can read; it reads its own exports, and the \
             text, JSON and CSV that iperf3, iperf and nuttcp write"
        ));
    }
    Ok(())
}

impl ImportSummary {
    fn fail(&mut self, error: String) {
        self.unreadable += 1;
        self.errors.push(error);
    }

    fn store(&mut self, store: &Store, runs: &[Run]) -> Result<(), history::Error> {
        self.count(store.import(runs)?, runs.len());
        Ok(())
    }

    fn count(&mut self, added: usize, offered: usize) {
        self.imported += added as u64;
        self.already_stored += (offered - added) as u64;
    }

    fn text(&self) -> String {
        let mut text = format!("Imported {}", counted(self.imported, "run"));
        for (count, what) in
            [(self.already_stored, "already stored"), (self.unreadable, "unreadable")]
        {
            if count > 0 {
                text += &format!("; {} {what}", format_count(count));
            }
        }
        text + "."
    }
}
