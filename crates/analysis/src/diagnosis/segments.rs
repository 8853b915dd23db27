//! Which stretch of the path limits, from tests that end at servers along it.

use super::{draft::percent, facts::path::Path};
use crate::reading::TcpReading;
use model::{
    Role, Target,
    diagnosis::{Experiment, Purpose, Segment},
    units::format_rate,
};

/// Two rates this close are taken to have the same limit.
const SAME_LIMIT_RATIO: f64 = 0.82;

fn rate(experiment: &Experiment) -> Option<f64> {
    let tcp = TcpReading::of(&experiment.run, experiment.direction)?;
    (experiment.run.is_complete() || tcp.stalled()).then_some(tcp.rate)
}

pub(super) fn of(path: &Path) -> Vec<Segment> {
    let whole = path.one.rate;
    let mut segments: Vec<_> = path.tried(Purpose::Via).map(|via| to_via(path, via)).collect();
    if segments.is_empty() {
        return segments;
    }
    segments.push(segment(path, &path.one.run.target, Some(whole)));
    for far in path.tried(Purpose::FarSegment) {
        let Some(segment) = segments.iter_mut().find(|s| s.target == far.run.target) else {
            continue;
        };
        segment.own_bits_per_second = rate(far);
        if let (Some(error), None) = (&far.run.error, &segment.note) {
            segment.note = Some(format!("Not measured on its own: {error}"));
        }
    }
    // The limit lies before the first server that is no faster than the whole path, and after the
    // last one that is. Where a server between those two told nothing, it cannot be placed.
    let is_slow = |rate: Option<f64>| rate.is_some_and(|rate| SAME_LIMIT_RATIO * rate <= whole);
    let tells = |s: &Segment| s.bits_per_second.is_some() && !s.host_limited;
    let after_fast =
        segments.iter().rposition(|s| s.bits_per_second.is_some_and(|r| !is_slow(Some(r))));
    let first = after_fast.map_or(0, |index| index + 1);
    let Some(span) = segments[first..].iter().position(tells) else { return segments };
    let suspects = &mut segments[first..=first + span];
    // A segment that is fast on its own is cleared, whatever its ends can do.
    let cleared = |s: &Segment| s.own_bits_per_second.is_some_and(|r| !is_slow(Some(r)));
    let alone = suspects.len() == 1;
    let mut open: Vec<_> = suspects.iter_mut().filter(|s| alone || !cleared(s)).collect();
    match &mut open[..] {
        [only] => only.bottleneck = true,
        [.., last] => {
            let note = "The limit is here or in the segment before, whose server could not tell";
            last.note.get_or_insert(note.into());
        }
        [] => {}
    }
    segments
}

fn segment(path: &Path, target: &Target, bits_per_second: Option<f64>) -> Segment {
    Segment {
        target: target.clone(),
        direction: path.direction,
        bits_per_second,
        own_bits_per_second: None,
        bottleneck: false,
        host_limited: false,
        note: None,
    }
}

fn to_via(path: &Path, via: &Experiment) -> Segment {
    let mut segment = segment(path, &via.run.target, rate(via));
    let Some(tcp) = TcpReading::of(&via.run, via.direction).filter(|_| rate(via).is_some()) else {
        segment.note = via.run.error.as_ref().map(|error| format!("Not measured: {error}"));
        return segment;
    };
    let cpu = tcp.cpu(Role::Server).filter(|_| tcp.is_busy(Role::Server));
    segment.note = if tcp.rate < SAME_LIMIT_RATIO * path.one.rate {
        Some(format!(
            "It forwards {} but manages less as the end of a test, so its own CPU or software is \
             the limit of that test",
            format_rate(path.one.rate)
        ))
    } else {
        cpu.map(|cpu| {
            let busy = percent((cpu + tcp.waiting(Role::Server)).min(1.0));
            format!("Its own CPU was busy {busy} of the time, so the way to it may be faster")
        })
    };
    segment.host_limited = segment.note.is_some();
    segment
}
