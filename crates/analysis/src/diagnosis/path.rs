//! Everything that the experiments show about one direction.

use super::draft::shell_word;
use crate::reading::{TcpReading, UdpReading};
use model::{
    Direction, Link, Role,
    diagnosis::{Experiment, Purpose},
};

/// TCP's headers are a little larger than UDP's.
const TCP_PER_UDP: f64 = 0.98;
/// TCP that gets this share of a path has filled it.
const FULL_UTILISATION: f64 = 0.85;
/// A step of which less than this arrives has overloaded the path beyond any doubt.
const HARD_OVERLOAD: f64 = 0.67;

pub(super) struct Path<'a> {
    all: &'a [Experiment],
    pub direction: Direction,
    /// The latest test of one stream.
    pub one: TcpReading<'a>,
    pub several: Option<TcpReading<'a>>,
    /// With nothing queued.
    pub rtt: Option<f64>,
    /// The UDP step that shows the most that the path carries.
    pub ceiling: Option<UdpReading<'a>>,
}

/// The experiments of one kind in one direction, in order.
pub(super) fn tried(
    all: &[Experiment],
    direction: Direction,
    purpose: Purpose,
) -> impl DoubleEndedIterator<Item = &Experiment> {
    all.iter().filter(move |e| e.direction == direction && e.purpose == purpose)
}

/// The minimum RTT to the target in any experiment.
pub(super) fn base_rtt(all: &[Experiment]) -> Option<f64> {
    let target = &all.first()?.run.target;
    let flows = all.iter().filter(|e| e.run.target == *target && e.run.plan.from.is_none());
    let times = flows.flat_map(|e| {
        let idle = e.run.flow(e.direction).and_then(|flow| flow.latency?.before());
        let tcp = TcpReading::of(&e.run, e.direction).and_then(|tcp| tcp.base_rtt());
        tcp.into_iter().chain(idle.map(|idle| idle.median_seconds))
    });
    times.filter(|time| *time > 0.0).reduce(f64::min)
}

pub(super) fn is_overloaded(step: &UdpReading) -> bool {
    step.plateau < 0.94 * step.sent && step.loss() + step.queued_share() > 0.04
}

pub(super) fn is_hard_overload(step: &UdpReading) -> bool {
    is_overloaded(step) && step.plateau < HARD_OVERLOAD * step.sent
}

pub(super) fn is_sender_limited(step: &UdpReading) -> bool {
    step.sent < 0.8 * step.asked && !is_overloaded(step)
}

/// Whether other programs kept the sender from the rate asked, so that the step tried less.
pub(super) fn is_cpu_starved(step: &UdpReading) -> bool {
    step.sent < 0.9 * step.asked && step.flow.sender.waiting_percent.is_some_and(|w| w >= 30)
}

pub(super) fn is_dropped_by_receiver(step: &UdpReading) -> bool {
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
        let mut path = Self { all, direction, one, several, rtt: base_rtt(all), ceiling: None };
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
        let run = &self.tried(purpose).rfind(|e| e.run.is_complete())?.run;
        TcpReading::of(run, self.direction)
    }

    pub fn udp(&self, purpose: Purpose) -> Vec<UdpReading<'a>> {
        let runs = self.tried(purpose).map(|e| &e.run).filter(|run| run.is_complete());
        runs.filter_map(|run| UdpReading::of(run, self.direction)).collect()
    }

    /// The steps just below the ceiling that reached their rate.
    pub fn near_ceiling(&self) -> Vec<UdpReading<'a>> {
        let mut steps = self.udp(Purpose::NearCeiling);
        steps.retain(|step| !is_cpu_starved(step) || is_overloaded(step));
        steps
    }

    /// The steps that the path, not the receiver, could not carry.
    pub fn overloads(&self) -> Vec<UdpReading<'a>> {
        let mut steps = [self.udp(Purpose::Ceiling), self.udp(Purpose::NearCeiling)].concat();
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

    /// The most that the path was seen to carry, as TCP payload. `None` if only one stream was tried.
    pub fn max_rate(&self) -> Option<f64> {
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

    /// An end's interface, for a command.
    pub fn interface(&self, role: Role) -> String {
        self.link(role).map_or("IFACE".into(), |link| shell_word(&link.interface))
    }

    /// The command that tests this direction again, with more flags.
    pub fn test_command(&self, flags: &str) -> String {
        let target = shell_word(&self.one.run.target.to_string());
        format!("goodput test {target} --{} {flags}", self.direction.name())
    }
}
