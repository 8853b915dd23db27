//! The reports that `goodput ui` shows and offers for download.

use super::{
    html,
    section::{self, Section},
    sections,
    selection::Selection,
};
use history::{Error, Store};
use model::Run;

/// What `goodput report ID...` writes as HTML.
pub fn page_of(store: &Store, ids: &[String]) -> Result<String, Error> {
    Ok(html::page("Network test report", &sections(&Selection::of_ids(store, ids)?, 2, None, None)))
}

/// Each path's rate from day to day.
pub fn trend_of(runs: &[Run]) -> String {
    let mut sections = section::paths(runs.iter(), 1, None, None);
    if sections.is_empty() {
        let (title, facts) = ("No trend".into(), "No complete run matches.".into());
        sections.push(Section { title, facts, ..Section::default() });
    }
    html::page("Trend", &sections)
}
