//! A watch as a section of a report.

use super::{
    plot,
    section::{Block, Plot, Section},
};
use crate::output::{
    Table,
    history::format::local_time,
    watch::{clock_time, depth, direction, length, summary},
};
use model::{text::counted, watch::Watch};

const MAX_LISTED_EVENTS: usize = 500;

pub fn section(watch: &Watch) -> Section {
    let all = watch.events.len();
    let mut table = Table::new(match all {
        ..=MAX_LISTED_EVENTS => counted(all as u64, "event"),
        _ => format!(
            "The last {MAX_LISTED_EVENTS} of {all} events; 'goodput history show' lists all"
        ),
    });
    let each = || watch.events[all.saturating_sub(MAX_LISTED_EVENTS)..].iter();
    table.text_column("time", each().map(|event| Some(clock_time(event))));
    table.text_column(
        "target",
        each().map(|event| (watch.targets.len() > 1).then(|| event.target.to_string())),
    );
    table.text_column("kind", each().map(|event| Some(event.kind.name().into())));
    table.text_column("direction", each().map(|event| direction(event).map(String::from)));
    table.number_column("length", each().map(length));
    table.text_column("depth", each().map(|event| Some(depth(event))));
    let targets = Vec::from_iter(watch.targets.iter().map(ToString::to_string));
    let mut section = Section {
        title: format!("Watch of {}", targets.join(", ")),
        facts: format!("Watch {} from {}", watch.id, local_time(watch.time)),
        text: summary(watch).lines().map(|line| Block::Paragraph(line.into())).collect(),
        tables: Vec::from_iter((all > 0).then_some(table)),
        notes: watch
            .warnings
            .iter()
            .map(|warning| format!("Warning: {}", warning.message))
            .collect(),
        ..Section::default()
    };
    section
        .add(Plot::Time, (0..watch.targets.len()).filter_map(|path| plot::timeline(watch, path)));
    section
}
