//! Closes in on the capacity.
//!
//! An overloaded path delivers at its own rate, so a failed step does not just bound the answer but
//! names it. That makes the search short, and keeps a deep queue or a token bucket from passing
//! for a faster link. One failure may be an accident; it takes two to end the search.

use super::{Limit, Phase, Step, Verdict};
use crate::reading::UdpReading;

const MAX_STEPS: usize = 24;
const MAX_CONFIRMATIONS: usize = 4;
/// How far below a ceiling to aim, and how near to it is near enough.
const MARGIN: f64 = 0.996;
const RESOLUTION: f64 = 0.988;
/// Cautious near TCP's rate, which is usually right; bolder once it has proved far too low.
const GROWTH: [f64; 4] = [1.15, 1.4, 2.0, 2.5];
const SMALL_OVERLOAD: f64 = 1.06;

pub(super) enum Move<'a> {
    Try(Phase, f64),
    Found(&'a Step, Limit),
    GiveUp,
}

pub(super) fn judge(reading: &UdpReading, allowed_loss: f64, phase: Phase) -> Verdict {
    // A queue that keeps growing will overflow, however deep it is.
    const GROWING_SHARE: f64 = 0.008;
    let expected = allowed_loss * reading.datagrams as f64;
    // A short step has few datagrams, and chance alone moves their loss.
    let chance = if phase == Phase::Confirm { 0.0 } else { 2.0 * expected.sqrt() };
    let growing = reading.rise().is_some_and(|rise| rise > 0.002) || reading.rise().is_none();
    if reading.lost as f64 > expected + chance {
        match 2 * reading.dropped_by_receiver() > reading.lost {
            true => Verdict::ReceiverDrops,
            false => Verdict::Loss,
        }
    } else if growing && reading.queued_share() > GROWING_SHARE {
        Verdict::Delay
    } else if reading.sent < 0.99 * reading.asked {
        Verdict::SenderLimited
    } else {
        Verdict::Passed
    }
}

/// The most that a failed step leaves possible.
fn ceiling(step: &Step) -> f64 {
    step.received_bits_per_second.min(0.995 * step.sent_bits_per_second)
}

/// The failures that still count, in order: those that nothing faster has passed since, and those
/// that another one confirms.
fn valid_failures(steps: &[Step]) -> Vec<&Step> {
    let is_valid = |(index, step): &(usize, &Step)| {
        let superseded = |later: &Step| {
            later.phase != Phase::Train
                && !later.failed()
                && later.sent_bits_per_second > 1.02 * ceiling(step)
        };
        let agrees = |(other_index, other): (usize, &Step)| {
            other_index != *index
                && is_overload(other)
                && (ceiling(other) / ceiling(step) - 1.0).abs() < 0.03
        };
        is_overload(step)
            && (!steps[index + 1..].iter().any(superseded) || steps.iter().enumerate().any(agrees))
    };
    steps.iter().enumerate().filter(is_valid).map(|(_, step)| step).collect()
}

fn is_overload(step: &Step) -> bool {
    step.phase != Phase::Train && step.failed()
}

/// Beside other traffic X on a link C, a rate R arrives as R·C/(R+X), so R over what arrives is a
/// straight line in R. Two failures give the rate at which it is 1.
fn free_of_other_traffic(one: &Step, other: &Step) -> Option<f64> {
    let excess = |step: &Step| step.sent_bits_per_second / ceiling(step) - 1.0;
    let span = one.sent_bits_per_second - other.sent_bits_per_second;
    let slope = (excess(one) - excess(other)) / span;
    let clear = span.abs() > 0.03 * one.sent_bits_per_second && excess(one) > 0.015;
    (clear && slope > 0.0).then(|| one.sent_bits_per_second - excess(one) / slope)
}

fn fastest_passed(steps: &[Step], up_to: f64) -> Option<&Step> {
    let passed = |step: &&Step| {
        step.phase != Phase::Train && !step.failed() && step.sent_bits_per_second <= up_to
    };
    let by_rate = |a: &&Step, b: &&Step| a.sent_bits_per_second.total_cmp(&b.sent_bits_per_second);
    steps.iter().filter(passed).max_by(by_rate)
}

pub(super) fn best_so_far(steps: &[Step]) -> Option<f64> {
    let up_to = valid_failures(steps).last().map_or(f64::INFINITY, |step| ceiling(step));
    fastest_passed(steps, up_to).map(|step| step.sent_bits_per_second)
}

pub(super) fn advance(steps: &[Step], start: f64, max_rate: f64) -> Move<'_> {
    let steps = &steps[..steps.iter().take_while(|step| step.phase != Phase::Train).count()];
    let Some(last) = steps.last() else { return Move::Try(Phase::Bracket, start) };
    let failures = valid_failures(steps);
    let count = |wanted: &dyn Fn(&Step) -> bool| steps.iter().filter(|step| wanted(step)).count();
    let confirmations = count(&|step| step.phase == Phase::Confirm);
    // A sender that stalled has not tried the rate, but one that is at its limit cannot do better.
    let sender_stalled = last.verdict == Verdict::SenderLimited && !failures.is_empty();
    if last.phase == Phase::Confirm && !last.failed() && !(sender_stalled && confirmations < 3) {
        return Move::Found(last, limit(last, &failures, max_rate));
    }
    if steps.len() >= MAX_STEPS || confirmations >= MAX_CONFIRMATIONS {
        return Move::GiveUp;
    }
    if last.phase == Phase::Confirm && sender_stalled {
        return Move::Try(Phase::Confirm, last.bits_per_second);
    }
    let Some(latest) = failures.last() else { return grow(steps, max_rate) };
    if last.verdict == Verdict::Loss && steps.iter().all(Step::failed) {
        return Move::Try(Phase::Background, ceiling(last) / 2.0);
    }
    let high = ceiling(latest);
    let low = fastest_passed(steps, high).map_or(0.0, |step| step.sent_bits_per_second);
    let since = &steps[steps.iter().rposition(|step| std::ptr::eq(step, *latest)).unwrap_or(0)..];
    let refined = since.iter().filter(|step| step.phase == Phase::Refine && !step.failed());
    // By the rate asked, or a sender that keeps falling short would never end this.
    let tried = refined.map(|step| step.bits_per_second).reduce(f64::max);
    let low = low.max(tried.unwrap_or(0.0)).min(MARGIN * high);
    if low < RESOLUTION * high {
        let shared = failures.iter().rev().nth(1).and_then(|f| free_of_other_traffic(latest, f));
        let rate = match shared {
            _ if tried.is_some() => low.midpoint(high),
            Some(free) => MARGIN * free.clamp(low.midpoint(0.5 * high).max(low), high),
            None => MARGIN * high,
        };
        return Move::Try(Phase::Refine, rate.max(low * 1.004));
    }
    let probes = since[1..].iter().filter(|step| step.phase == Phase::Bracket).count();
    let corroborated = failures.iter().filter(|step| ceiling(step) < 1.06 * high).count() >= 2;
    if !corroborated && probes < 2 {
        let overload = high * SMALL_OVERLOAD.powi(1 + 2 * probes as i32);
        return Move::Try(Phase::Bracket, overload.min(max_rate));
    }
    Move::Try(Phase::Confirm, low)
}

fn grow(steps: &[Step], max_rate: f64) -> Move<'_> {
    let Some(best) = fastest_passed(steps, f64::INFINITY) else { return Move::GiveUp };
    let asked = steps.iter().filter(|s| !s.failed()).map(|s| s.bits_per_second).fold(0.0, f64::max);
    // A busy sender falls short at any rate, but sends more when asked for more.
    let at_its_limit = steps.split_last().is_some_and(|(last, earlier)| {
        let as_fast = |step: &Step| 1.05 * step.sent_bits_per_second > last.sent_bits_per_second;
        last.sent_bits_per_second < 0.7 * last.bits_per_second && earlier.iter().any(as_fast)
    });
    if at_its_limit {
        return Move::Try(Phase::Confirm, best.sent_bits_per_second);
    }
    if asked >= max_rate {
        return Move::Try(Phase::Confirm, max_rate);
    }
    let passes = steps.iter().filter(|step| !step.failed()).count();
    Move::Try(Phase::Bracket, asked * GROWTH[passes.min(GROWTH.len()) - 1])
}

fn limit(confirmed: &Step, failures: &[&Step], max_rate: f64) -> Limit {
    match failures.last().map(|step| step.verdict) {
        Some(Verdict::ReceiverDrops) => Limit::Receiver,
        Some(_) if confirmed.sent_bits_per_second < 0.98 * confirmed.bits_per_second => {
            Limit::Sender
        }
        Some(_) => Limit::Path,
        None if confirmed.bits_per_second >= max_rate && confirmed.verdict == Verdict::Passed => {
            Limit::MaxRate
        }
        None => Limit::Sender,
    }
}
