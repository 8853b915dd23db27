//! The flags that choose stored runs.

use history::{Filter, Moment, Store, TargetFilter};
use jiff::ZonedDateTime;
use runner::storage::parse_tag;

#[derive(Debug, Clone, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Which runs")]
pub struct FilterArgs {
    /// Runs to this host or address; a port, scheme or path must match if given
    #[arg(long, value_name = "TARGET")]
    target: Option<TargetFilter>,
    /// Runs with exactly this label
    #[arg(long, value_name = "TEXT")]
    label: Option<String>,
    /// Runs with each of these words, in any case, in their id, target, source, label or tags
    #[arg(long, value_name = "WORDS", value_parser = parse_words)]
    search: Option<String>,
    /// Runs with this tag (band=5GHz, or band for any value); may be repeated
    #[arg(long = "tag", value_name = "K=V", value_parser = parse_tag)]
    tags: Vec<(String, Option<String>)>,
    /// Runs from this date or time on (2026-03-01, '2026-03-01 14:30', yesterday, 7d)
    #[arg(long, value_name = "DATE", value_parser = parse_moment)]
    since: Option<Moment>,
    /// Runs up to and including this date or time
    #[arg(long, value_name = "DATE", value_parser = parse_moment)]
    until: Option<Moment>,
    /// Runs of this repeat, sweep or comparison
    #[arg(long, value_name = "ID")]
    study: Option<String>,
}

impl FilterArgs {
    /// Whether no flag was given.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn filter(&self, store: &Store) -> Result<Filter, history::Error> {
        Ok(Filter {
            target: self.target.clone(),
            label: self.label.clone(),
            search: self.search.clone(),
            tags: self.tags.clone(),
            since: self.since.map(|moment| moment.start),
            before: self.until.map(|moment| moment.end),
            study: self.study.as_deref().map(|id| store.resolve_study(id)).transpose()?,
            ..Filter::default()
        })
    }
}

/// None would match every run, which `delete` must not do for a variable that a script left unset.
fn parse_words(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() { Err("give at least one word") } else { Ok(text.into()) }
}

fn parse_moment(text: &str) -> Result<Moment, String> {
    Moment::parse(text, &ZonedDateTime::now())
}
