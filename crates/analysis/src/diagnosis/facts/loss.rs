//! Packets lost while the path is far from full.

use super::{
    outages,
    path::{Path, is_overloaded},
    reordering::Reordering,
};
use crate::{reading::UdpReading, stats::Estimate};
use model::{UdpStats, diagnosis::Purpose};

/// Fewer separate losses than this may be one accident.
pub const MIN_EVENTS: f64 = 4.0;
/// From this share on, calls and long paths suffer even where TCP here does not.
const HEAVY_SHARE: f64 = 0.0015;

#[derive(Debug, Clone, Copy)]
pub struct Loss {
    pub share: Estimate,
    pub sign: Sign,
    /// The share that TCP retransmitted, where that is clearly less.
    pub spared_tcp: Option<Estimate>,
}

#[derive(Debug, Clone, Copy)]
pub enum Sign {
    Datagrams {
        lost: u64,
        sent: u64,
    },
    /// TCP paced at this rate, well below what it can do, retransmitted so many.
    GentleStream {
        rate: f64,
        retransmits: u64,
    },
}

impl Loss {
    pub fn is_heavy(&self) -> bool {
        self.share.value >= HEAVY_SHARE
    }
}

/// What one pair of ports lost in the path, outages aside.
#[derive(Debug, Clone, Copy)]
pub struct FlowLoss {
    pub lost: f64,
    /// One stall or one burst of other traffic drops many at once, and counts as one.
    pub events: f64,
    pub sent: f64,
    /// It ran near the ceiling, where only the absence of loss says anything.
    pub is_heavy_load: bool,
}

fn of_step(step: &UdpReading) -> Vec<FlowLoss> {
    let lost = step.lost_in_path() as f64;
    let outage = outages::in_step(step).map_or(0.0, |outage| outage.lost as f64);
    // Without intervals, only loss in step after step or stream after stream shows that it is steady.
    let moments = step.lossy_intervals().map_or(2.0 * step.run.plan.streams as f64, |n| n as f64);
    let streams: Vec<_> = step.flow.streams.iter().filter_map(|s| s.measure.udp.as_ref()).collect();
    if streams.len() < 2 || outage > 0.0 {
        let (lost, sent) = ((lost - outage).max(0.0), step.datagrams as f64 - outage);
        let moments = if outage > 0.0 { moments / 2.0 - 1.0 } else { moments };
        return vec![FlowLoss {
            lost,
            events: lost.min(moments.max(0.0)),
            sent,
            is_heavy_load: false,
        }];
    }
    // Losses at many moments are independent, however many fall in each interval.
    let is_spread = moments >= 5.0 * step.seconds;
    let flow = |udp: &UdpStats| {
        let by_hosts = [udp.dropped_by_receiver, udp.dropped_by_sender].into_iter().flatten();
        let own = by_hosts.fold(udp.lost?, u64::saturating_sub) as f64;
        let own = own.min(lost);
        let runs = udp.loss_bursts.map_or(own, |bursts| own.min(bursts.count as f64));
        let events = if is_spread { runs } else { runs * (moments / lost.max(1.0)).min(1.0) };
        let sent = udp.received? as f64 + udp.lost? as f64;
        Some(FlowLoss { lost: own, events, sent, is_heavy_load: false })
    };
    streams.into_iter().filter_map(flow).collect()
}

/// Each flow of the UDP steps that left the path plenty of room.
pub fn flows(path: &Path, is_shared: bool) -> Vec<FlowLoss> {
    let max_rate = path.ceiling.map_or(f64::INFINITY, |step| step.plateau);
    let mut steps = path.udp(Purpose::Ceiling);
    steps.retain(|step| {
        path.is_steady
            && step.sent < 0.7 * max_rate
            && (path.ceiling.is_some() || !is_overloaded(step))
    });
    steps.extend(path.light());
    // A queue that others keep full, or that a fall in the rate fills, drops a share of everything.
    steps.retain(|step| {
        let queued = step.stats.delay_variation.is_none_or(|spread| spread.p99_seconds > 0.005);
        let crowded = (is_shared || !path.is_steady) && (queued || path.met_standing_queue(step));
        !crowded && step.lost < step.datagrams && !step.burst
    });
    let clean = path.near_ceiling().into_iter().filter(|step| step.lost == 0);
    let clean = clean.map(|step| FlowLoss {
        lost: 0.0,
        events: 0.0,
        sent: step.datagrams as f64,
        is_heavy_load: true,
    });
    steps.iter().flat_map(of_step).chain(clean).collect()
}

/// Of the flows under light load.
pub fn total(flows: &[FlowLoss]) -> FlowLoss {
    let sum =
        |pick: fn(&FlowLoss) -> f64| flows.iter().filter(|f| !f.is_heavy_load).map(pick).sum();
    FlowLoss {
        lost: sum(|flow| flow.lost),
        events: sum(|flow| flow.events),
        sent: sum(|flow| flow.sent),
        is_heavy_load: false,
    }
}

/// The least that TCP retransmitted. Some of it may be its own doing, so this bounds the path's loss.
pub fn least_retransmitted(path: &Path) -> Option<Estimate> {
    let kinds = [Purpose::OneStream, Purpose::SeveralStreams, Purpose::GentleStream];
    let pooled = |kind| {
        let counts = path.all_tcp(kind).into_iter().filter_map(|tcp| tcp.retransmits());
        counts.reduce(|a, b| (a.0 + b.0, a.1 + b.1)).and_then(|(n, of)| Estimate::share(n, of))
    };
    kinds.into_iter().filter_map(pooled).min_by(|a, b| a.high.total_cmp(&b.high))
}

pub(super) fn of(path: &Path, flows: &[FlowLoss], reordering: Option<Reordering>) -> Option<Loss> {
    // TCP takes a late packet for a lost one.
    let of_tcp = || from_tcp(path).filter(|_| reordering.is_none() && outages::of(path).is_none());
    from_udp(path, flows).or_else(of_tcp)
}

/// What even the better of unequal paths lose. A little may be a bad flow that was lucky.
pub(super) fn of_all_paths(path: &Path, better: &[FlowLoss]) -> Option<Loss> {
    from_udp(path, better).filter(|loss| loss.share.low >= HEAVY_SHARE)
}

fn from_udp(path: &Path, flows: &[FlowLoss]) -> Option<Loss> {
    let FlowLoss { lost, events, sent, .. } =
        Some(total(flows)).filter(|all| all.events >= MIN_EVENTS)?;
    // Losses that come together say no more than one.
    let share = Estimate::share(events, sent * events / lost)?;
    let spared = |tcp: &Estimate| tcp.high < share.low && tcp.value < share.value / 4.0;
    let sign = Sign::Datagrams { lost: lost as u64, sent: sent as u64 };
    Some(Loss { share, sign, spared_tcp: least_retransmitted(path).filter(spared) })
}

fn from_tcp(path: &Path) -> Option<Loss> {
    let gentle = path.tcp(Purpose::GentleStream)?;
    let (retransmits, sent) = gentle.retransmits()?;
    let share = Estimate::share(retransmits, sent)?;
    let queue = gentle.loaded_rtt().zip(path.rtt).is_some_and(|(now, rtt)| now > 1.3 * rtt + 0.005);
    let is_steady = share.value > 0.25 * path.one.retransmit_share()?.min(0.01);
    let samples = gentle.flow.intervals.iter().filter_map(|interval| interval.tcp);
    let moments = samples.clone().filter(|tcp| tcp.retransmits > 0).count();
    let is_spread = samples.count() < 4 || moments >= 3;
    let sign = Sign::GentleStream { rate: gentle.rate, retransmits: retransmits as u64 };
    (retransmits >= MIN_EVENTS && is_steady && is_spread && !queue).then_some(Loss {
        share,
        sign,
        spared_tcp: None,
    })
}
