//! Says why a path is slow: which experiment to run next, and what those so far show.
//!
//! `facts` condenses the experiments of one direction. Each file in `causes` is one rule over those.

pub mod browser;
mod causes;
mod draft;
mod facts;
mod not_checked;
mod planner;
mod remedy;
mod segments;
mod spec;

pub use planner::{DiagnosisSpec, Trial, next_trial};
pub use spec::DiagnoseFlags;

use draft::Draft;
use facts::{Facts, path::Path};
use model::{
    Direction,
    diagnosis::{Cause, Conclusion, Experiment, Finding, Purpose, Verdict},
};

/// One direction's experiments and what they show. `None` until one stream has been measured.
fn examine(experiments: &[Experiment], direction: Direction) -> Option<(Path<'_>, Facts)> {
    let mut path = Path::of(experiments, direction)?;
    let facts = Facts::of(&mut path);
    Some((path, facts))
}

/// Applies the rules. Too few experiments give `unknown`, never a guess.
pub fn conclude(experiments: &[Experiment]) -> Conclusion {
    let (paths, facts): (Vec<_>, Vec<_>) =
        Direction::ALL.iter().filter_map(|way| examine(experiments, *way)).unzip();
    let findings = findings(&facts);
    let rate = |way| facts.iter().find(|facts| facts.direction == way).map(|facts| facts.user_rate);
    Conclusion {
        verdict: verdict(&findings),
        up_bits_per_second: rate(Direction::Up),
        down_bits_per_second: rate(Direction::Down),
        rtt_seconds: paths.first().and_then(|path| path.rtt),
        segments: focus(&paths, &findings).map_or(Vec::new(), segments::of),
        not_checked: not_checked::of(paths.iter().zip(&facts)),
        findings,
    }
}

/// The dearest first, and each thing once.
fn findings(directions: &[Facts]) -> Vec<Finding> {
    let slowest = directions.iter().map(Facts::rate).fold(f64::INFINITY, f64::min);
    let mut drafts: Vec<(Draft, f64)> = Vec::new();
    for facts in directions {
        for draft in causes::explain(facts) {
            // Every path ends at some host's CPU. That is no fault beside a far slower direction.
            let cause = draft.finding.cause;
            let is_host =
                matches!(cause, Cause::SenderCpu | Cause::ReceiverCpu | Cause::HostSetting);
            let is_ample = is_host && facts.rate() > 1e9 && facts.rate() > 2.0 * slowest;
            drafts.push((if is_ample { draft.note() } else { draft }, facts.rate()));
        }
    }
    drafts.sort_by(|(a, a_rate), (b, b_rate)| {
        b.weight.total_cmp(&a.weight).then(a_rate.total_cmp(b_rate))
    });
    let mut findings: Vec<Finding> = Vec::new();
    for (Draft { finding, .. }, _) in drafts {
        let same = findings.iter_mut().find(|other| {
            let is_alike = other.summary == finding.summary || finding.cause == Cause::LinkRate;
            other.cause == finding.cause && is_alike && (other.note || !finding.note)
        });
        match same {
            Some(both) if both.cause == Cause::LinkRate => {
                *both = causes::healthy(directions).finding
            }
            Some(both) if both.direction.is_none() || both.commands.is_empty() => {
                both.direction = None
            }
            _ => findings.push(finding),
        }
    }
    // One direction's tests can show a fault in the other.
    let faulty =
        Vec::from_iter(findings.iter().filter(|f| f.is_fault()).filter_map(|f| f.direction));
    let is_outdated = |f: &Finding| f.direction.is_some_and(|way| faulty.contains(&way));
    findings.retain(|finding| finding.cause != Cause::LinkRate || !is_outdated(finding));
    findings
}

fn verdict(findings: &[Finding]) -> Verdict {
    let has = |cause| findings.iter().any(|finding| finding.cause == cause);
    if findings.iter().any(Finding::is_fault) {
        Verdict::Faulty
    } else if has(Cause::CompetingTraffic) {
        Verdict::Shared
    } else if has(Cause::LinkRate) && !has(Cause::Unknown) {
        Verdict::Healthy
    } else {
        Verdict::Unknown
    }
}

/// The direction of the first finding that has one, in which segments are compared.
fn focus<'a, 'b>(paths: &'b [Path<'a>], findings: &[Finding]) -> Option<&'b Path<'a>> {
    let direction =
        findings.iter().filter(|finding| !finding.note).find_map(|finding| finding.direction);
    let slowest = || paths.iter().min_by(|a, b| a.one.rate.total_cmp(&b.one.rate));
    let measured = paths.iter().find(|path| path.tried(Purpose::Via).next().is_some());
    measured.or(paths.iter().find(|path| Some(path.direction) == direction)).or_else(slowest)
}
