//! Other traffic in the same queue.
//!
//! A link of our own delivers the same however hard it is overloaded, and has no queue below that
//! rate. On a shared one, sending more wins a larger share, and a queue forms well below it.

use super::{
    path::{Path, is_congested},
    queue,
    reordering::Reordering,
};
use crate::{
    reading::UdpReading,
    stats::{Estimate, median},
};
use model::diagnosis::Purpose;

#[derive(Debug, Clone, Copy)]
pub struct Sharing {
    pub sign: Sign,
    /// What the other traffic leaves.
    pub free: Option<f64>,
    /// Whether one stream takes that, so that nothing else need be holding it.
    pub fills_the_rest: bool,
}

#[derive(Debug, Clone, Copy)]
pub enum Sign {
    /// Even light traffic waited this long.
    StandingQueue(f64),
    /// UDP at this rate, which is below the ceiling, already waited or was dropped.
    EarlyQueue { sent: f64, queue: Option<f64> },
}

/// A milder overload that delivered clearly less than the hardest, and the hardest.
fn unequal_overloads<'a>(path: &Path<'a>) -> Option<(UdpReading<'a>, UdpReading<'a>)> {
    let hard = path.ceiling.filter(|step| !step.burst)?;
    let mut milder = path.full_sized();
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
    if !path.has_delays() {
        return queue_beside_tcp(path);
    }
    let light = path.light();
    let queues =
        light.iter().map(|step| step.queue().filter(|_| step.saw_queueing() == Some(true)));
    let least = queues.collect::<Option<Vec<_>>>()?.into_iter().reduce(f64::min)?;
    (light.len() >= 2 && least > 0.004 && path.has_gap()).then_some(least)
}

/// The least queue that TCP met, if it met one at three rates that were all short of the path's.
fn queue_beside_tcp(path: &Path) -> Option<f64> {
    let (rtt, ceiling) = (path.rtt?, path.ceiling?);
    let tests = [path.one, path.several?, path.tcp(Purpose::GentleStream)?];
    let times = tests.iter().map(|tcp| tcp.loaded_rtt()).collect::<Option<Vec<_>>>()?;
    let times = Estimate::within(times[0], &times);
    let is_standing = times.low > 1.3 * rtt + 0.003 && times.steadiness() > 0.85;
    (is_standing && path.best_tcp() < 0.85 * ceiling.plateau).then_some(times.low - rtt)
}

fn early_queue(path: &Path, is_reordered: bool) -> Option<Sign> {
    let near = path.near_ceiling();
    // Steady loss also troubles every step, but builds no queue and does not grow with the rate.
    let light = path.light();
    let streams = light.iter().flat_map(|step| &step.flow.streams);
    let worst_stream = streams.filter_map(|stream| stream.measure.udp.as_ref()?.loss_percent());
    let losses =
        light.iter().map(UdpReading::loss).chain(worst_stream.map(|percent| percent / 200.0));
    let quiet_loss = losses.fold(0.0, f64::max);
    // After any loss a plain iperf3 server waits for a moment, which looks like a queue draining.
    let lossy = light.iter().filter(|step| step.lost > 0);
    let quiet_drain = lossy.map(UdpReading::drain).reduce(f64::max).unwrap_or(0.0);
    let queued = |step: &UdpReading| {
        let drained = step.drain() - quiet_drain > 0.01 * step.seconds;
        let grew = if step.rise().is_some() { step.queued_share() > 0.01 } else { drained };
        let more_loss = step.loss() > 0.015 + 2.0 * quiet_loss;
        let waited = step.saw_queueing().filter(|_| !is_reordered);
        is_congested(step) && (waited.unwrap_or(grew) || more_loss)
    };
    let overloads = path.overloads();
    // Spikes of delay trouble every step too, but leave each overload the same rate.
    let is_own_link = queue::spikes(path).is_some()
        && overloads.iter().any(|hard| {
            let as_much = |mild: &UdpReading| {
                mild.sent < 0.75 * hard.sent && (mild.plateau / hard.plateau - 1.0).abs() < 0.01
            };
            overloads.iter().any(as_much)
        });
    let is_shared = near.len() >= 2
        && !is_own_link
        && near.iter().all(|step| queued(step) && !step.burst)
        && (unequal_overloads(path).is_some() || path.has_gap());
    // What a bucket lets through at first also favours the harder of two short steps.
    let lasting = median(&Vec::from_iter(path.udp(Purpose::Sustained).iter().map(|s| s.plateau)));
    let wins_more = |step: &&UdpReading| lasting.is_none_or(|rate| rate > 1.03 * step.plateau);
    let last = near.last().filter(|_| is_shared).filter(wins_more)?;
    Some(Sign::EarlyQueue { sent: last.sent, queue: last.queue().filter(|queue| *queue > 0.002) })
}

/// Beside X on a link C, a rate R arrives as R·C/(R+X).
fn free_rate(path: &Path) -> Option<f64> {
    let (mild, hard) = unequal_overloads(path)?;
    let excess = |step: &UdpReading| step.sent / step.plateau;
    let link = (hard.sent - mild.sent) / (excess(&hard) - excess(&mild));
    let other = link * excess(&hard) - hard.sent;
    (link >= hard.plateau && link < 4.0 * hard.plateau && other > 0.0 && other < link)
        .then_some(link - other)
}

pub(super) fn of(path: &Path, reordering: Option<Reordering>) -> Option<Sharing> {
    // Late packets raise the mean delay just as a queue does.
    let standing = standing_queue(path).filter(|_| reordering.is_none());
    let sign =
        standing.map(Sign::StandingQueue).or_else(|| early_queue(path, reordering.is_some()))?;
    let queued = path.tcp_queue().zip(path.rtt).is_some_and(|(q, rtt)| q > 0.003 + 0.2 * rtt);
    Some(Sharing { sign, free: free_rate(path), fills_the_rest: queued || standing.is_some() })
}
