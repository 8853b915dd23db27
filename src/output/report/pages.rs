//! The reports that `goodput ui` shows.

use super::{
    runs,
    section::{self, Section},
    sections,
    selection::Selection,
};
use history::{NetworkPath, Setup};
use model::{Direction, Run};

/// What `goodput report` writes, but a single run is not listed as well.
pub fn view_of(selection: &Selection) -> Vec<Section> {
    let Selection { runs, studies, diagnoses, watches, meshes, .. } = selection;
    let ([run], 0) = (&runs[..], studies.len() + diagnoses.len() + watches.len() + meshes.len())
    else {
        return sections(selection, 2, None);
    };
    let mut section = runs::in_full(run);
    section.add_intervals(&runs::groups(&[run], &[String::new()]));
    vec![section]
}

/// Each path's rate from day to day; with `like`, only those that it measured, as it did.
pub fn trend_of(runs: &[Run], like: Option<&Run>) -> Vec<Section> {
    let kind = |run| (NetworkPath::of(run, Direction::Up), Setup::of(run));
    let alike = runs.iter().filter(|run| like.is_none_or(|like| kind(run) == kind(like)));
    let mut sections = section::paths(alike, 1, None);
    if sections.is_empty() {
        let facts = "There is no complete run of this kind. Those of a sweep do not count.".into();
        sections.push(Section { title: "No trend".into(), facts, ..Section::default() });
    }
    sections
}
