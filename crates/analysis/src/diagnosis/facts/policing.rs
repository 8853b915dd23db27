//! Rate limits that drop without queueing: on all traffic, or on each connection.

use super::{
    path::{Path, is_hard_overload},
    variation,
};
use crate::stats::{Estimate, median};
use model::diagnosis::Purpose;

#[derive(Debug, Clone, Copy)]
pub struct Policer {
    pub rate: f64,
    pub sign: Sign,
}

#[derive(Debug, Clone, Copy)]
pub enum Sign {
    /// UDP at this rate passed at first, and was then cut with no added delay.
    Cut { sent: f64 },
    /// UDP at this rate overloaded the path, and queued only so long.
    Unqueued { sent: f64, queue: f64 },
    /// An overload got the first rate after a rest, and the second when repeated at once.
    Rested { first: f64, later: f64 },
    /// TCP lost heavily with no queue, and nothing at a lower rate.
    Tcp,
}

#[derive(Debug, Clone, Copy)]
pub enum FlowLimit {
    /// One flow of UDP was held to this rate too.
    Udp(f64),
    /// One stream retransmitted this share with no queue, and nothing at half the rate.
    Tcp(f64),
}

pub(super) fn from_udp(path: &Path) -> Option<Policer> {
    // A queue that others keep full drops an overload, and adds nothing to its delay either.
    let udp = path.ceiling.filter(|udp| !path.met_standing_queue(udp))?;
    // The scatter that this path and these hosts add anyway.
    let quiet = [path.udp(Purpose::Loss), path.udp(Purpose::NearCeiling)].concat();
    let noise = quiet.iter().filter_map(|step| step.queue()).reduce(f64::min).unwrap_or(0.0);
    let unqueued = |queue: &f64| *queue < 1.5 * noise + 3.0 * udp.datagram_seconds();
    let overloads = path.overloads();
    let hard = overloads.iter().filter(|step| is_hard_overload(step));
    let queue = hard.filter_map(|step| step.queue()).reduce(f64::min);
    let sign = if udp.burst && udp.rise().is_some_and(|rise| rise < 0.002 + noise) {
        Sign::Cut { sent: udp.sent }
    } else {
        Sign::Unqueued { sent: udp.sent, queue: queue.filter(unqueued).filter(|_| noise < 0.001)? }
    };
    Some(Policer { rate: udp.plateau, sign })
}

/// Whether several streams kept no queue. One stream's test holds the bucket's burst, which does.
pub fn is_unqueued(path: &Path) -> Option<bool> {
    let several = path.several?;
    let min_rtt = several.stats().and_then(|tcp| tcp.min_rtt_seconds).or(several.loaded_rtt())?;
    Some(several.loaded_rtt()?.midpoint(min_rtt) < 1.1 * path.rtt? + 0.001)
}

/// Where UDP cannot tell, or is not policed.
pub(super) fn from_tcp(path: &Path) -> Option<Policer> {
    let (several, rate) = (path.several?, path.best_tcp());
    let lost = several.retransmit_share().filter(|share| *share > 0.03)?;
    let unqueued = is_unqueued(path)?;
    let gentle = path.tcp(Purpose::GentleStream).and_then(|tcp| tcp.retransmit_share());
    let stops = gentle.is_some_and(|share| share < 0.1 * lost);
    let capped = !path.scales() || path.ceiling.is_some_and(|udp| several.rate > 0.6 * udp.plateau);
    let timed = path.ceiling.filter(|udp| udp.queue().is_some());
    let is_below_link = timed.is_none_or(|udp| rate < 0.6 * udp.plateau);
    // A short queue looks much the same, but lets no burst through.
    let is_bucket = several.loaded_rtt()? < 1.1 * path.rtt? + 0.001
        || path.ceiling.is_none_or(|udp| variation::highest(path) > 1.25 * rate.min(udp.plateau));
    let is_policed = unqueued && stops && capped && is_below_link && is_bucket;
    is_policed.then_some(Policer { rate, sign: Sign::Tcp })
}

/// Where the receiver gives only totals: like overloads in a row, of which the first got more.
pub(super) fn from_totals(path: &Path) -> Option<Policer> {
    let rates = Vec::from_iter(path.udp(Purpose::Sustained).iter().map(|step| step.plateau));
    let (&first, rest) = rates.split_first().filter(|_| rates.len() >= 4 && !path.has_delays())?;
    let later = Estimate::within(median(rest)?, rest);
    let several = path.several?;
    let is_lossy = several.retransmit_share()? > 0.03;
    (is_lossy && later.steadiness() > 0.9 && first > 1.15 * later.value)
        .then_some(Policer { rate: several.rate, sign: Sign::Rested { first, later: later.value } })
}

/// `is_open` if nothing else is known to hold one stream down.
pub(super) fn of_each_flow(path: &Path, is_open: bool) -> Option<FlowLimit> {
    let several = path.several?;
    if let Some(udp) = path.ceiling.filter(|udp| several.rate > 1.3 * udp.plateau) {
        // A limit on UDP alone would leave one TCP stream faster than it.
        return (path.one.rate < 1.3 * udp.plateau).then_some(FlowLimit::Udp(udp.plateau));
    }
    // Bursts that overflow a short queue cost TCP few packets, since it backs off and stays off.
    // Slow start's overshoot can cost as many as the path holds, once.
    let (retransmits, sent) = path.one.retransmits()?;
    let overshoot =
        path.one.rate / 8.0 * path.rtt? / f64::from(path.one.mss_bytes().unwrap_or(1448));
    let lost = path.one.retransmit_share().filter(|_| retransmits - overshoot > 0.01 * sent)?;
    let each = several.rate / f64::from(several.run.plan.streams);
    let level = (0.7..1.4).contains(&(each / path.one.rate)) || path.one.rate < 0.6 * several.rate;
    let clean = path.tcp(Purpose::GentleStream)?.retransmit_share()? < 0.1 * lost;
    let unqueued = path.tcp_queue().zip(path.rtt).is_some_and(|(q, rtt)| q < 0.002 + 0.1 * rtt);
    (is_open && path.scales() && level && clean && unqueued).then_some(FlowLimit::Tcp(lost))
}
