//! Other traffic in the same queue.
//!
//! A link of our own delivers the same however hard it is overloaded, and has no queue below that
//! rate. On a shared one, sending more wins a larger share, and a queue forms well below it.

use super::policer;
use crate::{
    diagnosis::{Draft, Path},
    reading::UdpReading,
};
use model::{
    diagnosis::{Cause, Purpose},
    units::{format_rate, format_time},
};

/// Whether a step met a queue or, where delay is unknown, lost more than chance would.
pub(in crate::diagnosis) fn is_congested(step: &UdpReading) -> bool {
    let waited =
        step.queue().is_some_and(|queue| queue > 0.003) && step.saw_queueing() == Some(true);
    let in_path = step.lost_in_path() as f64 / step.datagrams as f64;
    waited || (step.queue().is_none() && step.queued_share() > 0.01) || in_path > 0.015
}

/// A milder overload that delivered clearly less than the hardest, and the hardest.
fn unequal_overloads<'a>(path: &Path<'a>) -> Option<(UdpReading<'a>, UdpReading<'a>)> {
    let hard = path.ceiling.filter(|step| !step.burst)?;
    let mut milder = [path.udp(Purpose::Ceiling), path.udp(Purpose::NearCeiling)].concat();
    milder.retain(|step| {
        is_congested(step)
            && step.sent < 0.85 * hard.sent
            && step.plateau < 0.96 * hard.plateau
            && step.plateau < 0.99 * step.sent
    });
    milder.into_iter().min_by(|a, b| a.sent.total_cmp(&b.sent)).map(|mild| (mild, hard))
}

/// The least queue that two or more light steps met. Bulk TCP keeps one standing all the time.
fn standing_queue(path: &Path) -> Option<f64> {
    let light = [path.udp(Purpose::Idle), path.udp(Purpose::Loss)].concat();
    let queues =
        light.iter().map(|step| step.queue().filter(|_| step.saw_queueing() == Some(true)));
    let least = queues.collect::<Option<Vec<_>>>()?.into_iter().reduce(f64::min)?;
    (light.len() >= 2 && least > 0.004 && path.has_gap()).then_some(least)
}

pub(in crate::diagnosis) fn is_shared(path: &Path) -> bool {
    standing_queue(path).is_some() || queues_below_ceiling(path)
}

fn queues_below_ceiling(path: &Path) -> bool {
    let near = path.near_ceiling();
    // Steady loss also troubles every step, but builds no queue and does not grow with the rate.
    let quiet_loss = path.udp(Purpose::Idle).iter().map(UdpReading::loss).fold(0.0, f64::max);
    let quiet_loss =
        path.udp(Purpose::Loss).iter().map(UdpReading::loss).fold(quiet_loss, f64::max);
    let queued = |step: &UdpReading| {
        let more_loss = step.loss() > 0.015 + 2.0 * quiet_loss;
        is_congested(step)
            && (step.saw_queueing().unwrap_or(step.queued_share() > 0.01) || more_loss)
    };
    near.len() >= 2
        && near.iter().all(|step| queued(step) && !step.burst)
        && (unequal_overloads(path).is_some() || path.has_gap())
        && policer::from_udp(path).is_none()
}

/// What the other traffic leaves. Beside X on a link C, a rate R arrives as R·C/(R+X).
pub(super) fn free_rate(path: &Path) -> Option<f64> {
    let (mild, hard) = unequal_overloads(path).filter(|_| is_shared(path))?;
    let excess = |step: &UdpReading| step.sent / step.plateau;
    let link = (hard.sent - mild.sent) / (excess(&hard) - excess(&mild));
    let other = link * excess(&hard) - hard.sent;
    (link >= hard.plateau && link < 4.0 * hard.plateau && other > 0.0 && other < link)
        .then_some(link - other)
}

/// Whether one stream takes what the others leave, so that nothing else need be holding it.
pub(super) fn fills_the_rest(path: &Path) -> bool {
    let queued = path.tcp_queue().zip(path.rtt).is_some_and(|(q, rtt)| q > 0.003 + 0.2 * rtt);
    (is_shared(path) && queued) || standing_queue(path).is_some()
}

pub(super) fn rule(path: &Path) -> Option<Draft> {
    let max_rate = path.max_rate().filter(|_| is_shared(path))?;
    let mut evidence = format!("One TCP stream got {}. ", format_rate(path.one.rate));
    evidence += &match standing_queue(path) {
        Some(queue) => format!(
            "A higher offered load got {}, and even light traffic queued for {}.",
            format_rate(max_rate),
            format_time(queue)
        ),
        None => {
            let near = path.near_ceiling().pop()?;
            let trouble = match near.queue() {
                Some(queue) if queue > 0.002 => format!("queued for {}", format_time(queue)),
                _ => "was not carried in full".into(),
            };
            let [forced, sent] = [path.ceiling?.plateau, near.sent].map(format_rate);
            format!("UDP forced {forced} through, yet at {sent} it already {trouble}.")
        }
    };
    evidence.extend(free_rate(path).map(|free| format!(" About {} is free.", format_rate(free))));
    let summary = "Other traffic shares the slowest link".to_owned();
    let target = crate::diagnosis::draft::shell_word(&path.one.run.target.to_string());
    let mut draft = Draft::new(path, Cause::CompetingTraffic, summary, evidence)
        .expected_rate(path.one.rate, Some(max_rate))
        .gain(format!(
            "At least {} without the other traffic.",
            format_rate(max_rate.max(path.one.rate))
        ))
        .min_weight(0.1)
        .advise(format!(
            "Nothing is broken. Find the other traffic at the router, or test at a quieter time; \
             'goodput capacity {target} --{}' shows how much is free.",
            path.direction.name()
        ));
    // A fault that holds one stream even below its share comes first.
    if !fills_the_rest(path) {
        draft.weight = draft.weight.min(0.3);
    }
    Some(draft)
}
