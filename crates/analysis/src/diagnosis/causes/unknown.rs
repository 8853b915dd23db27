//! No rule applies: say what was seen, and what would decide.

use super::application;
use crate::diagnosis::{Draft, Path, draft::percent};
use model::{diagnosis::Cause, units::format_rate};

pub(super) fn finding(path: &Path) -> Draft {
    let run = path.one.run;
    let mut evidence = format!("One TCP stream got {}.", format_rate(path.one.rate));
    let max_rate = path.max_rate().filter(|_| path.has_gap());
    evidence
        .extend(max_rate.map(|max_rate| format!(" The path carried {}.", format_rate(max_rate))));
    let retransmitted = path.one.retransmit_share();
    evidence.extend(
        retransmitted.map(|share| format!(" It retransmitted {} of its packets.", percent(share))),
    );
    let ours = |end: &model::End| end.program.as_ref().is_some_and(|p| p.starts_with("goodput"));
    let advice = if path.one.stalled() {
        "It connected, but no data came in packets of any size. Look for a firewall or a proxy that \
         holds the data back."
            .into()
    } else if application::is_too_short(&path.one) {
        "The file ended too soon to show a rate. Name a larger one.".into()
    } else if !run.target.scheme.is_peer() {
        "A limit in the server, a small window and packet loss look alike from here. Run 'goodput \
         serve' on that host and diagnose it with --app: that tells them apart."
            .into()
    } else if path.several.is_none() {
        "One test cannot tell. 'goodput diagnose' adds several streams and UDP.".into()
    } else if !run.server.as_ref().is_some_and(ours) {
        "With goodput as the server, both ends' counters would decide.".into()
    } else {
        let paced =
            format!("--fq-rate {}k", (0.9 * max_rate.unwrap_or(path.one.rate) / 1e3) as u64);
        format!(
            "If '{}' reaches that rate, TCP's bursts overflow a short queue. If not, diagnose with \
             --time 15, in case TCP only needs longer.",
            path.test_command(&paced)
        )
    };
    let summary = "No cause was found for this rate".to_owned();
    Draft::new(path, Cause::Unknown, summary, evidence).min_weight(0.02).advise(advice)
}
