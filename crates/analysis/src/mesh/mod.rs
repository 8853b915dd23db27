//! A mesh: which tests to run, and which host, pair or link its figures point at.

mod groups;
mod loss;
mod matrix;
mod planner;
mod schedule;
mod speed;
mod survey;
mod suspects;
mod together;

pub use matrix::Cell;
pub use planner::{Batch, Stage, default_rechecks, next_batch, record_alone, record_probe};
pub use schedule::{cells, rounds};
pub use survey::is_refusal;
pub use together::{Delivery, together};

use crate::stats::median;
use loss::Count;
use matrix::cover;
use model::{
    ErrorCode,
    mesh::{HostFailure, Mesh, Pair, Pattern, Traffic},
    text::counted,
};
use survey::Survey;

/// Fewer losses than this on all healthy paths together are not worth a word.
const MIN_COMMON_LOSSES: f64 = 10.0;

/// Notes a host that cannot take part, and closes those of its pairs that have no figures.
pub fn add_failure(mesh: &mut Mesh, mut failure: HostFailure) {
    if let Some(place) = mesh.failures.iter().position(|earlier| earlier.host == failure.host) {
        let earlier = mesh.failures.remove(place);
        if earlier.direction != failure.direction {
            failure.direction = Traffic::Both;
        }
    }
    for pair in mesh.pairs.iter_mut().filter(|pair| !pair.is_measured() && failure.covers(pair)) {
        pair.error = Some(format!("{} did not take part", failure.host));
        pair.error_code = Some(failure.error_code);
    }
    mesh.failures.push(failure);
}

/// Gives a host the failure of all its tests as a sender, or as a receiver, so that the reason
/// stands once. Those with the most such tests come first, as they account for the others'.
pub fn attribute_failures(mesh: &mut Mesh) {
    loop {
        let is_open = |pair: &&Pair| {
            pair.is_measured() || !mesh.failures.iter().any(|failure| failure.covers(pair))
        };
        let mut lines = vec![[(0, 0, None); 2]; mesh.hosts.len()];
        for (pair, (from, to)) in
            mesh.pairs.iter().zip(mesh.ends().unwrap_or_default()).filter(|(pair, _)| is_open(pair))
        {
            for (host, side) in [(from, 0), (to, 1)] {
                let (all, failed, example) = &mut lines[host][side];
                (*all, *failed, *example) =
                    (*all + 1, *failed + usize::from(pair.error.is_some()), example.or(Some(pair)));
            }
        }
        let sides = lines.iter().zip(&mesh.hosts).flat_map(|(line, host)| {
            [Traffic::Sending, Traffic::Receiving]
                .into_iter()
                .zip(line)
                .map(move |(direction, line)| (host, direction, line))
        });
        let failed = sides.filter(|(.., (all, failed, _))| *failed > 1 && all == failed);
        let worst =
            failed.min_by_key(|(_, direction, (all, ..))| (std::cmp::Reverse(*all), *direction));
        let Some((host, direction, (.., Some(Pair { error: Some(error), error_code, .. })))) =
            worst
        else {
            return;
        };
        let (host, error, error_code) =
            (host.clone(), error.clone(), error_code.unwrap_or(ErrorCode::Other));
        add_failure(mesh, HostFailure { host, direction, error, error_code });
    }
}

/// Works out the suspects and the error of a mesh that has stopped.
pub fn conclude(mesh: &mut Mesh) {
    if mesh.pattern == Pattern::Pairs {
        attribute_failures(mesh);
        mesh.cut_short = next_batch(mesh).is_some();
        judge(mesh);
    }
    let failed = mesh.pairs.iter().filter(|pair| pair.error.is_some());
    let unexplained =
        failed.filter(|pair| !mesh.failures.iter().any(|failure| failure.covers(pair)));
    let error = match (mesh.failures.first(), unexplained.clone().next()) {
        (Some(failure), _) => {
            let hosts = counted(mesh.hosts.len() as u64, "host");
            Some((
                format!("{} of {hosts} could not take part in full", mesh.failures.len()),
                Some(failure.error_code),
            ))
        }
        (None, Some(pair)) => {
            let pairs = counted(mesh.pairs.len() as u64, "pair");
            Some((
                format!("{} of {pairs} could not be measured", unexplained.count()),
                pair.error_code,
            ))
        }
        _ => None,
    };
    (mesh.error, mesh.error_code) = error.map_or((None, None), |(error, code)| (Some(error), code));
}

fn judge(mesh: &mut Mesh) {
    let survey = Survey::new(mesh);
    let findings = survey.findings();
    let blamed = cover(mesh.hosts.len(), findings.iter().flat_map(|finding| &finding.places));
    let (metric, common_loss) = (mesh.judged_metric(), loss::background(&survey.losses));
    let (mut typical, mut fine_alone, mut is_even) = (None, 0, None);
    if let Some(speeds) = &survey.speeds {
        let samples = speeds.samples.iter();
        let usual = samples
            .clone()
            .filter(|(_, one)| speeds.is_usual(one.merit) && !speeds.is_slow(one.merit));
        typical = median(&Vec::from_iter(
            usual.filter_map(|(cell, _)| survey.pair(cell)?.figures.of(metric)),
        ));
        fine_alone = samples.clone().filter(|(_, one)| speeds.is_fine_alone(*one)).count() as u32;
        is_even = (samples.clone().count() > 1)
            .then(|| samples.clone().all(|(_, one)| speeds.is_usual(one.merit)));
    }
    let unconfirmed = survey
        .pairs()
        .filter(|(cell, pair)| pair.runs_alone == 0 && survey.looks_bad(*cell, common_loss))
        .count() as u32;
    let clean = Count::sum(survey.losses.iter().filter(|(cell, _)| blamed.get(*cell).is_none()));
    let suspects = survey.suspects(&findings, typical);
    mesh.uniform = match suspects.is_empty() {
        true => is_even.filter(|_| unconfirmed == 0 && !mesh.cut_short),
        false => Some(false),
    };
    mesh.common_loss_percent = (clean.lost >= MIN_COMMON_LOSSES).then(|| 100.0 * clean.share());
    (mesh.suspects, mesh.typical, mesh.fine_alone, mesh.unconfirmed) =
        (suspects, typical, fine_alone, unconfirmed);
}

#[cfg(test)]
mod tests;
