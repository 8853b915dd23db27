//! Stored studies and runs as HTML, SVG, Markdown or CSV.

pub mod csv;
mod diagnosis;
pub mod html;
pub mod markdown;
#[cfg(feature = "web")]
mod pages;
mod plot;
pub mod section;
mod selection;

#[cfg(feature = "web")]
pub use pages::{page_of, trend_of};
pub use plot::to_svg;
pub use selection::Selection;

use super::Unit;
use model::series::Series;
use section::Section;

/// A path gets its history if it was measured on `min_days`.
pub fn sections(selection: &Selection, min_days: usize, unit: Option<Unit>) -> Vec<Section> {
    let Selection { diagnoses, studies, runs, .. } = selection;
    let mut sections = Vec::new();
    sections.extend(diagnoses.iter().map(|found| diagnosis::section(found, unit)));
    sections.extend(studies.iter().map(|study| section::study(study, unit)));
    sections.extend((!runs.is_empty()).then(|| section::runs(runs, unit)));
    // A sweep tries bad settings on purpose, which says nothing about the path.
    let plain = studies.iter().filter(|study| study.design.vary.is_empty());
    let runs = plain.flat_map(Series::runs).chain(runs);
    sections.extend(section::paths(runs, min_days, unit));
    sections
}
