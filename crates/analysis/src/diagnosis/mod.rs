//! Says why a path is slow: which experiment to run next, and what those so far show.
//!
//! `path` condenses the experiments of one direction. Each file in `causes` is one rule over that.

mod causes;
mod draft;
mod not_checked;
mod path;
mod planner;
mod segments;

pub use planner::{DiagnosisSpec, Trial, next_trial};

use draft::Draft;
use model::{
    Direction, Run,
    diagnosis::{Cause, Conclusion, Experiment, Finding, Purpose, Verdict},
};
use path::Path;

/// Applies the rules. Too few experiments give `unknown`, never a guess.
pub fn conclude(experiments: &[Experiment]) -> Conclusion {
    let paths: Vec<_> = Direction::ALL.iter().filter_map(|d| Path::of(experiments, *d)).collect();
    let slowest = paths.iter().map(|path| path.one.rate).fold(f64::INFINITY, f64::min);
    let mut drafts: Vec<(Draft, f64)> = Vec::new();
    for path in &paths {
        for mut draft in causes::explain(path) {
            // Every path ends at some host's CPU. That is no fault beside a far slower direction.
            let cpu = matches!(draft.finding.cause, Cause::SenderCpu | Cause::ReceiverCpu);
            if cpu && path.one.rate > 1e9 && path.one.rate > 2.0 * slowest {
                draft.weight = -1.0;
            }
            drafts.push((draft, path.one.rate));
        }
    }
    drafts.sort_by(|(a, a_rate), (b, b_rate)| {
        b.weight.total_cmp(&a.weight).then(a_rate.total_cmp(b_rate))
    });
    let verdict = verdict(drafts.iter().filter(|(d, _)| d.weight >= 0.0).map(|(d, _)| &d.finding));
    let mut findings: Vec<Finding> = Vec::new();
    for (Draft { finding, .. }, _) in drafts {
        let same = |other: &Finding| other.direction.is_none() && other.summary == finding.summary;
        if !findings.iter().any(same) {
            findings.push(finding);
        }
    }
    let rate = |direction| paths.iter().find(|p| p.direction == direction).map(Path::user_rate);
    Conclusion {
        verdict,
        up_bits_per_second: rate(Direction::Up),
        down_bits_per_second: rate(Direction::Down),
        rtt_seconds: paths.first().and_then(|path| path.rtt),
        segments: focus(&paths, &findings).map_or(Vec::new(), segments::of),
        not_checked: not_checked::of(&paths),
        findings,
    }
}

/// What a single TCP test can tell, such as one from a browser.
pub fn conclude_from_run(run: &Run) -> Conclusion {
    let experiments = run.flows().map(|(direction, flow)| Experiment {
        udp_unanswered: false,
        purpose: Purpose::OneStream,
        direction,
        elapsed_seconds: flow.total.seconds,
        run: run.clone(),
    });
    conclude(&experiments.collect::<Vec<_>>())
}

fn verdict<'a>(findings: impl Iterator<Item = &'a Finding>) -> Verdict {
    let causes: Vec<_> = findings.map(|finding| finding.cause).collect();
    if causes.iter().any(|cause| cause.is_fault()) {
        Verdict::Faulty
    } else if causes.contains(&Cause::CompetingTraffic) {
        Verdict::Shared
    } else if causes.is_empty() || causes.contains(&Cause::Unknown) {
        Verdict::Unknown
    } else {
        Verdict::Healthy
    }
}

/// The direction of the first finding that has one, in which segments are compared.
fn focus<'a, 'b>(paths: &'b [Path<'a>], findings: &[Finding]) -> Option<&'b Path<'a>> {
    let direction = findings.iter().find_map(|finding| finding.direction);
    let slowest = || paths.iter().min_by(|a, b| a.one.rate.total_cmp(&b.one.rate));
    let measured = paths.iter().find(|path| path.tried(Purpose::Via).next().is_some());
    measured.or(paths.iter().find(|path| Some(path.direction) == direction)).or_else(slowest)
}
