//! The table and the conclusion of a self-test.

use model::{
    Run,
    units::{format_rate, three_digits},
};
use os::features::Feature;

pub fn heading() -> String {
    format!(
        "Testing this machine against itself over loopback.\n\n{:<26}{:<28}Offloads off",
        "", "Tuned (the default)"
    )
}

pub fn row(name: &str, tuned: &Run, without_offloads: &Run) -> String {
    format!("{name:<26}{:<28}{}", cell(tuned), cell(without_offloads))
}

fn cell(run: &Run) -> String {
    let Some(total) = run.up.as_ref().map(|flow| &flow.total) else { return String::new() };
    let per_second =
        total.udp.as_ref().and_then(|udp| udp.received).map(|count| count as f64 / total.seconds);
    let datagrams = per_second.map(|rate| format!(" ({} M/s)", three_digits(rate / 1e6)));
    format_rate(total.bits_per_second) + &datagrams.unwrap_or_default()
}

/// `runs` are the cells of the table, row by row: TCP, then UDP.
pub fn conclusion(runs: &[Run], features: &[Feature]) -> String {
    let rate = |index: usize| {
        runs.get(index)
            .and_then(|run| run.up.as_ref())
            .map_or("?".into(), |flow| format_rate(flow.total.bits_per_second))
    };
    let mut lines = vec![format!(
        "\nWith one stream, this machine can measure at most about {} of TCP and {} of UDP.",
        rate(0),
        rate(2)
    )];
    if features.iter().any(|feature| feature.name == "udp-gso" && feature.found) {
        lines.push(format!(
            "That UDP figure needs batches that loopback never splits; one datagram at a time gives {}.",
            rate(3)
        ));
    }
    lines.push(
        "Both ends shared its CPUs, and no network card was involved.\n\nKernel features:".into(),
    );
    let line = |feature: &Feature| {
        format!(
            "  {:<8}{:<12}{}",
            if feature.found { "found" } else { "missing" },
            feature.name,
            feature.purpose
        )
    };
    lines.extend(features.iter().map(line));
    lines.join("\n")
}
