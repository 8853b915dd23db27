//! Meshes as sections of a report.

use super::{
    plot,
    section::{Block, Plot, Section},
};
use crate::output::{
    history::format::local_time,
    mesh::{Comparison, facts, findings, headline, is_small, suspect_lines, table, title, unit_of},
};
use model::mesh::Mesh;

pub fn section(mesh: &Mesh) -> Section {
    let mut text = Vec::from_iter(headline(mesh).map(Block::Paragraph));
    for (number, suspect) in (1..).zip(&mesh.suspects) {
        let [accusation, evidence, advice] = suspect_lines(mesh, suspect);
        text.extend([
            Block::Heading(format!("{number}. {accusation}")),
            Block::Paragraph(evidence),
            Block::Paragraph(advice),
        ]);
    }
    let warnings = mesh.warnings.iter().map(|warning| format!("Warning: {}", warning.message));
    let label = mesh.label.as_ref().map(|label| format!(": {label}")).unwrap_or_default();
    let mut section = Section {
        title: title(mesh) + &label,
        facts: format!("Mesh {} of {}: {}", mesh.id, local_time(mesh.time), facts(mesh)),
        text,
        tables: Vec::from_iter((is_small(mesh) && mesh.has_figures()).then(|| table(mesh))),
        notes: findings(mesh).into_iter().chain(warnings).collect(),
        ..Section::default()
    };
    section.add(Plot::HeatMap, plot::mesh(mesh, unit_of(mesh)));
    section
}

/// The figures so far. Nobody is accused before the bad pairs have run alone.
#[cfg(feature = "web")]
pub fn running(mesh: &Mesh) -> Section {
    let mut section = Section { title: title(mesh), facts: "So far".into(), ..Section::default() };
    section.add(Plot::HeatMap, plot::mesh(mesh, unit_of(mesh)));
    section
}

/// Of exactly two meshes with a host in common.
pub fn comparison(meshes: &[Mesh]) -> Option<Section> {
    let [one, other] = meshes else { return None };
    one.hosts.iter().find(|host| other.hosts.contains(host))?;
    let comparison = if one.time <= other.time {
        Comparison::of(one, other)
    } else {
        Comparison::of(other, one)
    };
    Some(Section {
        title: "What changed".into(),
        facts: comparison.title(),
        notes: comparison.sentences(),
        tables: Vec::from_iter(Some(comparison.table()).filter(|table| table.rows() > 0)),
        ..Section::default()
    })
}
