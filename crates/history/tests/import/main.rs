//! Reading files, on text written for the purpose. `tests/history` has the real programs' output.

mod damage;
mod iperf2_csv;
mod iperf2_text;
mod iperf3_json;
mod iperf3_text;
mod nuttcp_text;
mod sessions;

use goodput_history::import::{Found, Hints, parse};
use jiff::tz::TimeZone;
use model::{Basis, Direction, Run};

const IPERF3: &str = include_str!("../samples/iperf3.txt");
const IPERF2: &str = include_str!("../samples/iperf2.txt");
const NUTTCP: &str = include_str!("../samples/nuttcp.txt");

#[derive(Debug, Default)]
struct Import {
    /// Oldest first.
    runs: Vec<Run>,
    notes: String,
    errors: String,
}

fn hints() -> Hints {
    Hints::new(TimeZone::UTC, "2026-06-01T00:00:00Z".parse().unwrap())
}

fn read_with(text: &str, hints: &Hints) -> Import {
    let mut import = Import::default();
    parse(text, hints, &mut |found| match found {
        Found::Run(run) => import.runs.push(*run),
        Found::Note { line, message } => import.notes += &format!("{line}: {message}\n"),
        Found::Unreadable { line, message } => import.errors += &format!("{line}: {message}\n"),
        Found::Diagnosis(_) | Found::Watch(_) | Found::Mesh(_) => panic!("not a run"),
    });
    import.runs.sort_by_key(|run| run.time);
    import
}

#[track_caller]
fn read(text: &str) -> Import {
    let import = read_with(text, &hints());
    assert_eq!(import.errors, "");
    import
}

/// Each run in a few words: `client TCP x2 up 906 received`, with the rate in Mbit/s.
fn outlines(import: &Import) -> Vec<String> {
    let flow = |(direction, flow): (Direction, &model::Flow)| {
        let basis = if flow.total.basis == Basis::Sender { "sent" } else { "received" };
        let megabits = (flow.total.bits_per_second / 1e4).round() / 100.0;
        format!(" {} {megabits} {basis}", direction.name())
    };
    let outline = |run: &Run| {
        let (role, transport) = (run.role.name(), run.plan.transport.name());
        let flows: String = run.flows().map(flow).collect();
        let end = if run.cut_short { ", cut short" } else { "" };
        format!("{role} {transport} x{}{flows}{end}", run.plan.streams)
    };
    import.runs.iter().map(outline).collect()
}

fn warns(run: &Run, code: &str) -> bool {
    run.warnings.iter().any(|warning| warning.code == code)
}

#[track_caller]
fn assert_says(text: &str, words: &str) {
    assert!(text.contains(words), "no '{words}' in:\n{text}");
}
