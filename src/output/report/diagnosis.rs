//! A stored diagnosis as a section of a report.

use super::section::{Block, Section};
use crate::output::{
    Table, Unit,
    diagnosis::{finding_title, verdict},
    history::format::local_time,
};
use model::{
    diagnosis::{Diagnosis, Finding, Segment},
    units::format_rate,
};

fn finding(number: usize, finding: &Finding) -> Vec<Block> {
    let mut blocks = vec![
        Block::Heading(format!("{number}. {}", finding_title(finding))),
        Block::Paragraph(format!("Evidence: {}", finding.evidence)),
    ];
    blocks.extend(finding.gain.iter().map(|gain| Block::Paragraph(format!("Gain: {gain}"))));
    let advice = finding.advice.lines().filter(|line| !line.trim().is_empty());
    blocks.extend(advice.map(|line| match line.starts_with(char::is_whitespace) {
        true => Block::Preformatted(line.trim().into()),
        false => Block::Paragraph(line.into()),
    }));
    blocks
}

fn segments(segments: &[Segment], unit: Unit) -> Table {
    let mut table = Table::new(format!("Segments, one TCP stream in {}", unit.name));
    let each = || segments.iter();
    table.text_column("to", each().map(|segment| Some(segment.target.to_string())));
    table.text_column("direction", each().map(|segment| Some(segment.direction.name().into())));
    table.number_column("from the client", each().map(|s| Some(unit.number(s.bits_per_second?))));
    table.number_column("segment alone", each().map(|s| Some(unit.number(s.own_bits_per_second?))));
    table.text_column(
        "limit",
        each().map(|segment| segment.bottleneck.then(|| "bottleneck".into())),
    );
    table.text_column("note", each().map(|segment| segment.note.clone()));
    table
}

pub fn section(diagnosis: &Diagnosis) -> Section {
    let conclusion = &diagnosis.conclusion;
    let rates = [conclusion.up_bits_per_second, conclusion.down_bits_per_second];
    let unit = Unit::choose(model::Metric::Rate, rates.into_iter().flatten());
    let mut text = vec![Block::Paragraph(verdict(conclusion, format_rate))];
    text.extend((1..).zip(&conclusion.findings).flat_map(|(number, f)| finding(number, f)));
    let mut notes = Vec::from_iter(diagnosis.error.iter().map(|error| format!("Failed: {error}")));
    notes.extend(diagnosis.cut_short.then(|| "The diagnosis was cut short.".into()));
    notes.extend(conclusion.not_checked.iter().map(|what| format!("Not checked: {what}")));
    notes.extend(diagnosis.warnings.iter().map(|warning| format!("Warning: {}", warning.message)));
    let tags = diagnosis.tags.iter().map(|(name, value)| format!("{name}={value}"));
    let facts = format!("Diagnosis {} of {}", diagnosis.id, local_time(diagnosis.time));
    let table = (!conclusion.segments.is_empty()).then(|| segments(&conclusion.segments, unit));
    Section {
        title: format!("Diagnosis of {} from {}", diagnosis.target, diagnosis.source),
        facts: diagnosis.label.iter().cloned().chain(tags).fold(facts, |a, b| a + ", " + &b),
        text,
        tables: table.into_iter().collect(),
        notes,
        figures: Vec::new(),
    }
}
