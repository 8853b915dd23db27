//! The tables of stored runs and studies.

use super::format::{local_time, sanitized, tags_text};
use crate::output::Table;
use history::{Entry, StudyEntry};
use model::{
    text::counted,
    units::{format_count, format_rate},
};

pub fn run_table(entries: &[Entry], matching: u64) -> Table {
    let caption = match entries.len() as u64 {
        listed if listed < matching => {
            let (listed, matching) = (format_count(listed), format_count(matching));
            format!("The newest {listed} of {matching} runs; --limit 0 lists all")
        }
        listed => counted(listed, "run"),
    };

    let mut table = Table::new(caption);
    let each = || entries.iter();
    table.text_column("ID", each().map(|entry| Some(entry.id.clone())));
    table.text_column("Time", each().map(|entry| Some(local_time(entry.time))));
    table.text_column("From", each().map(|entry| entry.from.as_deref().map(sanitized)));
    table.text_column("Target", each().map(|entry| Some(target(entry))));
    table.number_column("Up", each().map(|entry| entry.up_bits_per_second.map(format_rate)));
    table.number_column("Down", each().map(|entry| entry.down_bits_per_second.map(format_rate)));
    table.text_column("Note", each().map(note));
    table.text_column("Study", each().map(|entry| entry.study.clone()));
    table.text_column("Label", each().map(|entry| entry.label.as_deref().map(sanitized)));
    table.text_column("Tags", each().map(|entry| tags_text(&entry.tags)));
    table
}

pub fn target(entry: &Entry) -> String {
    match entry.hosts {
        Some(hosts) => {
            let first = entry.target.trim_start_matches("iperf3://");
            format!("{} and {} more", sanitized(first), hosts.saturating_sub(1))
        }
        None => sanitized(&entry.target),
    }
}

/// What sets a run apart from a complete TCP test made from here.
pub fn note(entry: &Entry) -> Option<String> {
    let notes = [
        (entry.kind != "run").then(|| entry.kind.clone()),
        entry.workload.as_ref().map(|workload| match entry.transactions_per_second {
            Some(rate) => format!("{workload} {}", model::Metric::Transactions.format(rate)),
            None => workload.clone(),
        }),
        (entry.outcome != "complete").then(|| {
            match (entry.kind.as_str(), entry.outcome.as_str()) {
                // It may be running still.
                ("watch" | "mesh", "cut-short") => "unfinished".into(),
                (_, outcome) => outcome.replace('-', " "),
            }
        }),
        entry.check_failed.then(|| "check failed".into()),
        (entry.transport != "tcp").then(|| entry.transport.to_uppercase()),
        (entry.role == "server").then(|| format!("from {}", sanitized(&entry.source))),
    ];
    notes.into_iter().flatten().reduce(|all, note| format!("{all}, {note}"))
}

pub fn study_table(studies: &[StudyEntry]) -> Table {
    let mut table = Table::new("Repeats, sweeps and comparisons");
    let each = || studies.iter();
    let joined = |words: &[String]| (!words.is_empty()).then(|| sanitized(&words.join(" ")));
    table.text_column("ID", each().map(|study| Some(study.id.clone())));
    table.text_column("Time", each().map(|study| Some(local_time(study.time))));
    table.number_column("Runs", each().map(|study| Some(format_count(study.runs.into()))));
    table.text_column("Varied", each().map(|study| joined(&study.varied)));
    table.text_column("Targets", each().map(|study| joined(&study.targets)));
    table
}
