//! `goodput history list` and `goodput history studies`.

use super::FilterArgs;
use crate::{
    cli::Failure,
    output::{
        history::list::{run_table, study_table},
        print_json, say,
    },
};
use history::{Filter, Kinds, Store};

/// What fits a terminal. JSON has every run, since a script cannot read that some are missing.
const SHOWN_BY_DEFAULT: u64 = 30;

#[derive(Debug, clap::Args)]
pub struct ListArgs {
    /// Only the newest N; 0 for all [default: 30, and all with --json]
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<u64>,
    #[command(flatten)]
    filter: FilterArgs,
}

pub fn runs(store: &Store, args: &ListArgs, json: bool) -> Result<(), Failure> {
    let limit = args.limit.or((!json).then_some(SHOWN_BY_DEFAULT)).filter(|limit| *limit > 0);
    let filter = Filter { limit, kinds: Kinds::All, ..args.filter.filter(store)? };
    let entries = store.list(&filter)?;
    if json {
        print_json(&entries);
    } else if entries.is_empty() {
        say(match args.filter.is_empty() {
            true => "No runs are stored yet. 'goodput test HOST' makes one.",
            false => "No stored run matches.",
        });
    } else {
        say(run_table(&entries, store.count(&filter)?).text().trim_end());
    }
    Ok(())
}

pub fn studies(store: &Store, json: bool) -> Result<(), Failure> {
    let studies = store.studies()?;
    if json {
        print_json(&studies);
    } else if studies.is_empty() {
        say("No studies are stored yet. 'goodput test HOST --repeat 5' makes one.");
    } else {
        say(study_table(&studies).text().trim_end());
    }
    Ok(())
}
