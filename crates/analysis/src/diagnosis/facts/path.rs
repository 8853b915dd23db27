//! The experiments of one direction, and the most that they show the path to carry.

use crate::reading::{TcpReading, UdpReading};
use model::{
    Direction, Flow, LatencySource, Link, Role,
    diagnosis::{Experiment, Purpose},
};

/// TCP's headers are a little larger than UDP's.
const TCP_PER_UDP: f64 = 0.98;
/// TCP that gets this share of a path has filled it.
const FULL_UTILISATION: f64 = 0.85;
/// A step of which less than this arrives has overloaded the path beyond any doubt.
const HARD_OVERLOAD: f64 = 0.67;

pub struct Path<'a> {
    all: &'a [Experiment],
    pub direction: Direction,
    /// The latest test of one stream.
    pub one: TcpReading<'a>,
    pub several: Option<TcpReading<'a>>,
    /// With nothing queued.
    pub rtt: Option<f64>,
    /// The UDP step that shows the most that the path carries.
    pub ceiling: Option<UdpReading<'a>>,
    /// Whether one test's rate may be compared with another's.
    pub is_steady: bool,
}

/// The experiments of one kind in one direction, in order.
pub fn tried(
    all: &[Experiment],
    direction: Direction,
    purpose: Purpose,
) -> impl DoubleEndedIterator<Item = &Experiment> {
    all.iter().filter(move |e| e.direction == direction && e.purpose == purpose)
}

/// The minimum RTT to the target in any experiment.
pub fn base_rtt(all: &[Experiment]) -> Option<f64> {
    let target = &all.first()?.run.target;
    let flows = all.iter().filter(|e| e.run.target == *target && e.run.plan.from.is_none());
    let times = flows.flat_map(|e| {
        let idle = e.run.flow(e.direction).and_then(|flow| flow.latency?.before());
        let tcp = TcpReading::of(&e.run, e.direction).and_then(|tcp| tcp.base_rtt());
        tcp.into_iter().chain(idle.map(|idle| idle.median_seconds))
    });
    times.filter(|time| *time > 0.0).reduce(f64::min)
}

pub fn is_overloaded(step: &UdpReading) -> bool {
    step.plateau < 0.94 * step.sent && step.loss() + step.queued_share() > 0.04
}

pub fn is_hard_overload(step: &UdpReading) -> bool {
    is_overloaded(step) && step.plateau < HARD_OVERLOAD * step.sent
}

pub fn is_sender_limited(step: &UdpReading) -> bool {
    step.sent < 0.8 * step.asked && !is_overloaded(step)
}

/// Whether other programs kept the sender from the rate asked, so that the step tried less.
pub fn is_cpu_starved(step: &UdpReading) -> bool {
    step.sent < 0.9 * step.asked && step.flow.sender.waiting_percent.is_some_and(|w| w >= 30)
}

pub fn met_outage(step: &UdpReading) -> bool {
    step.longest_gap().is_some_and(|seconds| seconds >= 0.08)
}

/// The round trip of other packets beside a load. With a queue for each flow it stays short,
/// however long the load's own packets wait.
pub fn probe_rtt(flow: &Flow) -> Option<f64> {
    let latency = flow.latency.filter(|latency| latency.source == LatencySource::Probe)?;
    Some(latency.loaded?.median_seconds)
}

pub fn is_dropped_by_receiver(step: &UdpReading) -> bool {
    step.loss() > 0.01 && 2 * step.dropped_by_receiver() > step.lost
}

impl<'a> Path<'a> {
    /// `None` until one stream has been measured.
    pub fn of(all: &'a [Experiment], direction: Direction) -> Option<Self> {
        let latest = |purpose| {
            tried(all, direction, purpose).rev().find_map(|e| {
                let usable = |tcp: &TcpReading| e.run.is_complete() || tcp.stalled();
                TcpReading::of(&e.run, direction).filter(usable)
            })
        };
        let (one, several) = (latest(Purpose::OneStream)?, latest(Purpose::SeveralStreams));
        let mut path = Self {
            all,
            direction,
            one,
            several,
            rtt: base_rtt(all),
            ceiling: None,
            is_steady: true,
        };
        path.ceiling = path.find_ceiling();
        Some(path)
    }

    pub fn experiments(&self) -> &'a [Experiment] {
        self.all
    }

    pub fn tried(&self, purpose: Purpose) -> impl DoubleEndedIterator<Item = &'a Experiment> + 'a {
        tried(self.all, self.direction, purpose)
    }

    pub fn tcp(&self, purpose: Purpose) -> Option<TcpReading<'a>> {
        self.all_tcp(purpose).pop()
    }

    pub fn udp(&self, purpose: Purpose) -> Vec<UdpReading<'a>> {
        let runs = self.tried(purpose).map(|e| &e.run).filter(|run| run.is_complete());
        runs.filter_map(|run| UdpReading::of(run, self.direction)).collect()
    }

    /// The steps in datagrams as large as TCP's packets, each on one pair of ports. A short
    /// one that met an outage says nothing of the rate.
    pub fn full_sized(&self) -> Vec<UdpReading<'a>> {
        let mut steps = [self.udp(Purpose::Ceiling), self.udp(Purpose::NearCeiling)].concat();
        steps.retain(|step| !met_outage(step));
        steps.extend(self.udp(Purpose::Sustained));
        steps
    }

    /// Whether the receiver times each datagram, as only goodput does.
    pub fn has_delays(&self) -> bool {
        [self.light(), self.full_sized()].concat().iter().any(|step| step.queue().is_some())
    }

    /// The steps that asked little of the path.
    pub fn light(&self) -> Vec<UdpReading<'a>> {
        [self.udp(Purpose::Idle), self.udp(Purpose::Loss)].concat()
    }

    /// The 99th percentile of light traffic's delay above the least, in the step where it was lowest.
    pub fn light_delay_spread(&self) -> Option<f64> {
        let spreads = self.udp(Purpose::Loss).into_iter().filter_map(|s| s.stats.delay_variation);
        spreads.map(|spread| spread.p99_seconds).reduce(f64::min)
    }

    /// The complete TCP tests of one kind, in order.
    pub fn all_tcp(&self, purpose: Purpose) -> Vec<TcpReading<'a>> {
        let runs = self.tried(purpose).map(|e| &e.run).filter(|run| run.is_complete());
        runs.filter_map(|run| TcpReading::of(run, self.direction)).collect()
    }

    /// The steps just below the ceiling that reached their rate.
    pub fn near_ceiling(&self) -> Vec<UdpReading<'a>> {
        let mut steps = self.udp(Purpose::NearCeiling);
        steps.retain(|step| !met_outage(step) && (!is_cpu_starved(step) || is_overloaded(step)));
        steps
    }

    /// The steps that the path, not the receiver, could not carry.
    pub fn overloads(&self) -> Vec<UdpReading<'a>> {
        let mut steps = self.full_sized();
        steps.retain(|s| is_overloaded(s) && !is_dropped_by_receiver(s) && s.plateau > 0.0);
        steps
    }

    fn find_ceiling(&self) -> Option<UdpReading<'a>> {
        let by_plateau = |a: &UdpReading, b: &UdpReading| a.plateau.total_cmp(&b.plateau);
        let overloads = self.overloads();
        // While a token bucket lasts, anything passes.
        let drained = overloads.iter().copied().filter(|step| step.burst).min_by(by_plateau);
        // Steady loss looks like a small overload, so only a hard one proves that there was any.
        let proved = overloads.iter().any(is_hard_overload);
        let highest = || overloads.iter().copied().max_by(by_plateau).filter(|_| proved);
        // The sender's own link pushes back in place of dropping, and its queue shows as delay.
        let own_link = |step: &UdpReading| {
            let cpu = step.flow.sender.busiest_thread_percent.unwrap_or(0);
            let queued = step.queue().is_none_or(|queue| queue > 4.0 * step.datagram_seconds());
            let waiting = step.flow.sender.waiting_percent.unwrap_or(0);
            is_sender_limited(step) && cpu + waiting < 70 && queued
        };
        drained.or_else(highest).or_else(|| self.udp(Purpose::Ceiling).pop().filter(own_link))
    }

    /// What one stream got before anything was adjusted for it.
    pub fn user_rate(&self) -> f64 {
        let first =
            self.tried(Purpose::OneStream).find_map(|e| TcpReading::of(&e.run, e.direction));
        first.filter(TcpReading::stalled).unwrap_or(self.one).rate
    }

    pub fn sender(&self) -> Role {
        self.one.sender()
    }

    pub fn receiver(&self) -> Role {
        self.sender().other()
    }

    pub fn best_tcp(&self) -> f64 {
        self.several.map_or(0.0, |several| several.rate).max(self.one.rate)
    }

    /// The most that the path was seen to carry, as TCP payload. `None` if only one stream was
    /// tried, or the path has no one rate.
    pub fn max_rate(&self) -> Option<f64> {
        self.is_steady.then_some(())?;
        let passed = || self.udp(Purpose::Ceiling).iter().map(|s| s.plateau).reduce(f64::max);
        let udp = self.ceiling.map(|step| step.plateau).or_else(passed).map(|r| TCP_PER_UDP * r);
        // Streams that recover from loss hand over data in lumps, which can read as too fast.
        let agrees = |udp: &f64| self.ceiling.is_some() && self.best_tcp() < 1.3 * udp;
        let tcp = self.several.map(|_| self.best_tcp());
        udp.filter(agrees).or(udp.into_iter().chain(tcp).reduce(f64::max))
    }

    /// Whether one stream is known to get clearly less than the path carries.
    pub fn has_gap(&self) -> bool {
        self.max_rate().is_some_and(|max_rate| self.one.rate < FULL_UTILISATION * max_rate)
    }

    /// How much one stream's own packets added to the round trip.
    pub fn tcp_queue(&self) -> Option<f64> {
        Some((self.one.loaded_rtt()? - self.rtt?).max(0.0))
    }

    /// Whether a step met a queue that was there before it, which its own delays do not show.
    pub fn met_standing_queue(&self, step: &UdpReading) -> bool {
        probe_rtt(step.flow).zip(self.rtt).is_some_and(|(now, least)| now > 1.05 * least + 0.003)
    }

    /// Whether one stream is known to fill the network: it gets what UDP gets or, without that
    /// figure, it keeps a queue and more streams gain nothing.
    pub fn is_full(&self) -> bool {
        let queue = self.tcp_queue().zip(self.rtt);
        let queued = queue.is_some_and(|(queue, rtt)| queue > (0.1 * rtt).max(0.002));
        !self.has_gap() && (self.ceiling.is_some() || queued)
    }

    /// Whether several streams got clearly more than one.
    pub fn scales(&self) -> bool {
        self.best_tcp() > 1.4 * self.one.rate
    }

    pub fn link(&self, role: Role) -> Option<&'a Link> {
        self.one.run.end(role)?.link.as_ref()
    }
}

/// Whether a step met a queue or, where delay is unknown, lost more than chance would.
pub fn is_congested(step: &UdpReading) -> bool {
    let waited =
        step.queue().is_some_and(|queue| queue > 0.003) && step.saw_queueing() == Some(true);
    let in_path = step.lost_in_path() as f64 / step.datagrams as f64;
    waited || (step.queue().is_none() && step.queued_share() > 0.01) || in_path > 0.015
}
