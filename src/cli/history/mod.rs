//! `goodput history`: its arguments, and the subcommands that need no file of their own.

mod export;
mod filter;
mod import;
mod list;
pub mod location;

pub use filter::FilterArgs;
pub use import::ImportSummary;

use super::{Exit, Failure, Outcome, OutputArgs, mesh, storage::HISTORY, test::run_request};
use crate::output::{
    self,
    history::{diff::Diff, show},
    mesh::Comparison,
    study::series_text,
};
use export::ExportArgs;
use history::{Document, Edit, Filter, Kinds, Store, Stored};
use import::ImportArgs;
use list::ListArgs;
use model::{Plan, Request, Role, settings::validate, text::counted};
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Debug, clap::Args)]
#[command(args_conflicts_with_subcommands = true, after_help = IDS)]
pub struct HistoryArgs {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print one JSON document
    #[arg(long, short = 'J', global = true, help_heading = None)]
    json: bool,
    #[command(flatten)]
    unit: super::UnitFlag,
    #[command(flatten)]
    list: ListArgs,
}

const IDS: &str = "An ID may be shortened to its first characters; 'last' is the newest run.\n\
                   GOODPUT_HISTORY names the file in which runs are kept.";

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// List stored runs, newest first (the default)
    List(ListArgs),
    /// List stored repeats, sweeps and comparisons
    Studies,
    /// Show a run, a study, a diagnosis, a watch or a mesh in full
    Show {
        /// An id, its first characters, or 'last'
        id: String,
    },
    /// Show what changed from one run to another, in settings, route and result; or between two meshes
    Diff {
        /// The run to compare with
        #[arg(value_name = "ID")]
        first: String,
        /// The run that may have changed
        #[arg(value_name = "ID")]
        second: String,
    },
    /// Run a stored test or mesh again, with its target, settings, label and tags
    Rerun {
        /// An id, its first characters, or 'last'
        id: String,
        /// Print one JSON event to a line, as the test runs
        #[arg(long, conflicts_with = "json")]
        json_stream: bool,
        /// Leave the new run out of the history
        #[arg(long)]
        no_save: bool,
    },
    /// Change the label or the tags of a run, or of all runs of a study
    #[command(group = clap::ArgGroup::new("change").args(["label", "tags", "untag"]).required(true).multiple(true))]
    Edit {
        /// An id, its first characters, or 'last'
        id: String,
        /// The new label; an empty one removes it
        #[arg(long, value_name = "TEXT")]
        label: Option<String>,
        /// A tag to add or replace; may be repeated
        #[arg(long = "tag", value_name = "K=V")]
        tags: Vec<String>,
        /// The name of a tag to remove; may be repeated
        #[arg(long, value_name = "K")]
        untag: Vec<String>,
    },
    /// Add results from goodput's exports, or the text, JSON or CSV of iperf3, iperf and nuttcp
    Import(ImportArgs),
    /// Write runs as JSON Lines or CSV, oldest first
    Export(ExportArgs),
    /// Delete runs or whole studies, by id or by filter
    Delete {
        /// Ids of runs or studies
        #[arg(value_name = "ID", conflicts_with = "FilterArgs")]
        ids: Vec<String>,
        /// Confirm deleting by filter
        #[arg(long)]
        yes: bool,
        #[command(flatten)]
        filter: FilterArgs,
    },
    /// Print where the history file is
    Path,
}

#[derive(Serialize, JsonSchema)]
pub struct Edited {
    /// How many runs.
    edited: u64,
}

#[derive(Serialize, JsonSchema)]
pub struct Deleted {
    /// How many runs.
    deleted: u64,
}

#[derive(Serialize, JsonSchema)]
pub struct HistoryPath<'a> {
    path: &'a str,
}

pub fn run(args: HistoryArgs) -> Outcome {
    let json = args.json;
    match args.action.unwrap_or(Action::List(args.list)) {
        Action::List(args) => list::runs(&HISTORY.open()?, &args, json)?,
        Action::Studies => list::studies(&HISTORY.open()?, json)?,
        Action::Show { id } => show(&HISTORY.open()?, &id, json)?,
        Action::Diff { first, second } => {
            let store = HISTORY.open()?;
            if let Document::Mesh(_) = store.document(&first)? {
                let [first, second] = [store.named_mesh(&first)?, store.named_mesh(&second)?]
                    .map(runner::mesh::concluded);
                let comparison = Comparison::of(&first, &second);
                print(json, &comparison, &comparison.text());
                return Ok(Exit::Measured);
            }
            let (first, second) = (store.run(&first)?, store.run(&second)?);
            let diff = Diff::of(&first, &second);
            print(json, &diff, diff.text(&first, &second).trim_end());
        }
        Action::Rerun { id, json_stream, no_save } => {
            let (store, output) = (HISTORY.open()?, OutputArgs { json, json_stream, no_save });
            if let Ok(Stored::Study(id)) = store.identify(&id) {
                let advice = format!("'goodput history list --study {id}' lists its runs");
                return Err(Failure::usage(format!("{id} is a study, not one test; {advice}")));
            }
            if let Document::Mesh(earlier) = store.document(&id)? {
                let earlier = mesh::stored(&earlier.id)?;
                let again = runner::mesh::again(&earlier).map_err(Failure::failed)?;
                return mesh::run_mesh(again, Some(earlier), &output);
            }
            return run_request(request_of(&store, &id)?, &output);
        }
        Action::Edit { id, label, tags, untag } => {
            let edit = Edit::new(label.as_deref(), &tags, &untag).map_err(Failure::usage)?;
            let edited = HISTORY.open()?.edit(&id, &edit)? as u64;
            print(json, &Edited { edited }, &format!("Changed {}.", counted(edited, "run")));
        }
        Action::Import(args) => return import::run(&args, json),
        Action::Export(args) => export::run(&HISTORY.open()?, &args, json)?,
        Action::Delete { ids, yes, filter } => {
            let deleted = delete(&HISTORY.open()?, &ids, &filter, yes)? as u64;
            print(json, &Deleted { deleted }, &format!("Deleted {}.", counted(deleted, "run")));
        }
        Action::Path => {
            let path = HISTORY.path()?.display().to_string();
            print(json, &HistoryPath { path: &path }, &path);
        }
    }
    Ok(Exit::Measured)
}

pub(super) fn print(json: bool, document: &impl Serialize, text: &str) {
    if json { output::print_json(document) } else { output::say(text) }
}

fn show(store: &Store, id: &str, json: bool) -> Result<(), Failure> {
    match store.identify(id)? {
        Stored::Run(id) => match store.document(&id)? {
            Document::Run(run) => print(json, &run, &show::text(&run)),
            Document::Diagnosis(found) => print(json, &found, &show::diagnosis_text(&found)),
            Document::Watch(watch) => print(json, &watch, &show::watch_text(&watch)),
            Document::Mesh(mesh) => {
                let mesh = runner::mesh::concluded(*mesh);
                print(json, &mesh, &show::mesh_text(&mesh));
            }
        },
        Stored::Study(id) => {
            let mut series = store.study(&id)?;
            runner::study::conclude(&mut series);
            print(json, &series, series_text(&series).trim_end());
        }
    }
    Ok(())
}

pub fn request_of(store: &Store, id: &str) -> Result<Request, Failure> {
    let run = store.run(id)?;
    if run.role == Role::Server {
        let message =
            format!("run {} is a server's record; run the test again from its client", run.id);
        return Err(Failure::failed(message));
    }
    let mut request = run.request();
    if store.was_imported(&run.id)? {
        make_safe(&mut request.plan, &run.id)?;
    }
    validate(&request.target, &request.plan).map_err(Failure::failed)?;
    Ok(request)
}

/// Someone else's file must not choose which files are sent or overwritten, nor what ssh runs.
pub fn make_safe(plan: &mut Plan, id: &str) -> Result<(), Failure> {
    let dropped = [
        ("input file", plan.input.take().is_some()),
        ("--output", plan.output.take().is_some()),
        ("--ssh-option", !std::mem::take(&mut plan.ssh_options).is_empty()),
    ];
    for (name, _) in dropped.into_iter().filter(|(_, was_set)| *was_set) {
        output::warn(format_args!("the run was imported, so its {name} is left out"));
    }
    let length_fits = (1..=Plan::MAX_BLOCK_BYTES).contains(&plan.block_bytes());
    match length_fits && (1..=Plan::MAX_STREAMS).contains(&plan.streams) {
        true => Ok(()),
        false => Err(Failure::failed(format!(
            "run {id} has more streams or a larger length than goodput runs"
        ))),
    }
}

fn delete(store: &Store, ids: &[String], filter: &FilterArgs, yes: bool) -> Result<usize, Failure> {
    if ids.is_empty() && filter.is_empty() {
        let message = "name the runs to delete, by id or with a filter such as --until 90d";
        return Err(Failure::usage(message));
    }
    if ids.is_empty() {
        let ids = store.ids(&Filter { kinds: Kinds::All, ..filter.filter(store)? })?;
        if !yes && !ids.is_empty() {
            let runs = counted(ids.len() as u64, "run");
            return Err(Failure::usage(format!("that would delete {runs}; add --yes to do it")));
        }
        return Ok(store.delete(&ids)?);
    }
    Ok(store.delete_named(ids)?)
}
