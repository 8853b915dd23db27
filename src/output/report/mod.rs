//! Stored studies and runs as HTML, SVG, Markdown or CSV.

mod before_after;
#[cfg(feature = "web")]
pub mod capacity;
pub mod csv;
mod diagnosis;
pub mod html;
pub mod markdown;
mod mesh;
#[cfg(feature = "web")]
mod pages;
mod plot;
mod runs;
pub mod section;
mod selection;
mod watch;

#[cfg(feature = "web")]
pub use mesh::running as running_mesh;
#[cfg(feature = "web")]
pub use pages::{trend_of, view_of};
pub use plot::to_svg;
pub use selection::Selection;

use model::{Metric, Run, series::Series};
use section::Section;

/// A path gets its history if it was measured on `min_days`. The studies must be of `metric` already.
pub fn sections(selection: &Selection, min_days: usize, metric: Option<Metric>) -> Vec<Section> {
    let Selection { diagnoses, watches, meshes, studies, runs, .. } = selection;
    let mut sections = Vec::new();
    sections.extend(diagnoses.iter().map(diagnosis::section));
    sections.extend(watches.iter().map(watch::section));
    sections.extend(mesh::comparison(meshes));
    sections.extend(meshes.iter().map(mesh::section));
    // A sweep tries bad settings on purpose, which says nothing about the path.
    let plain =
        || studies.iter().filter(|study| study.design.vary.is_empty()).flat_map(Series::runs);
    let is_one_study = studies.len() == 1 && runs.is_empty();
    let sides = before_after::sides(plain().chain(runs), "label").filter(|_| !is_one_study);
    let compared = sides.as_ref().and_then(|sides| before_after::section(sides, metric));
    let is_drawn =
        |run: &Run| sides.iter().flatten().flat_map(|side| &side.1).any(|one| one.id == run.id);
    let plots = compared.is_none() || !runs.iter().all(is_drawn);
    sections.extend(compared);
    sections.extend(studies.iter().map(section::study));
    // Of several, how they differ comes first.
    let (list, is_few) =
        ((!runs.is_empty()).then(|| runs::list(runs, plots)), runs.len() <= runs::MAX_RUNS_IN_FULL);
    let in_full = runs.iter().filter(|_| is_few).map(runs::in_full);
    match runs.len() {
        ..=2 => sections.extend(in_full.chain(list)),
        _ => sections.extend(list.into_iter().chain(in_full)),
    }
    sections.extend(section::paths(plain().chain(runs), min_days, metric));
    sections
}

/// `series` comes from `analysis::study::group`. One tag with two values is a before and after.
pub fn sections_by_tags(series: &Series, metric: Option<Metric>) -> Vec<Section> {
    let sides = match &series.design.vary[..] {
        [tag] if tag.values.len() == 2 => before_after::sides(series.runs(), &tag.name),
        _ => None,
    };
    let compared = sides.and_then(|sides| before_after::section(&sides, metric));
    compared.into_iter().chain([section::conditions(series)]).collect()
}
