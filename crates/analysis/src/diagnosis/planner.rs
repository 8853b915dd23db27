//! Chooses each experiment from what the earlier ones showed.

use super::{
    causes::{self, mtu, path_loss, udp_blocked},
    conclude, focus,
    path::{
        Path, base_rtt, is_cpu_starved, is_dropped_by_receiver, is_hard_overload, is_overloaded,
        is_sender_limited, tried,
    },
};
use crate::reading::{
    DATAGRAM_OVERHEAD_BYTES, TcpReading, UdpReading, small_burst, tcp_request, udp_request,
};
use model::{
    Direction, Interval, Request, Role, Scheme, Secret,
    diagnosis::{Experiment, Purpose},
};
use std::time::Duration;

const STREAMS: u32 = 4;
const SMALL_DATAGRAM_BYTES: u32 = 160;
const MAX_CEILING_STEPS: usize = 8;
/// After this long in one direction, experiments that only add certainty are left out.
const DIRECTION_SECONDS: f64 = 22.0;
/// Above this, a host that is busy with TCP cannot overload the path with UDP either.
const MAX_UDP_RATE: f64 = 2.5e9;

/// What to diagnose. Each request holds the user's settings for its target.
#[derive(Debug, Clone, Default)]
pub struct DiagnosisSpec {
    pub request: Request,
    pub app: Option<Request>,
    /// Nearest first.
    pub vias: Vec<Request>,
    pub no_udp: bool,
    /// Of each TCP test. `None` chooses by the round trip.
    pub tcp_seconds: Option<f64>,
    /// Lets a server along the way test the segment after it.
    pub token: Option<Secret>,
}

#[derive(Debug, Clone)]
pub struct Trial {
    pub purpose: Purpose,
    pub direction: Direction,
    pub request: Request,
    stall_timeout_seconds: f64,
}

impl Trial {
    /// Whether TCP has moved nothing for so long that waiting for its timeout would tell no more.
    pub fn should_stop(&self, intervals: &[Interval]) -> bool {
        !self.request.plan.is_udp()
            && intervals.last().is_some_and(|last| last.end >= self.stall_timeout_seconds)
            && intervals.iter().all(|interval| interval.bytes == 0)
    }
}

/// `None` when there is nothing more to learn, or the target cannot be tested.
pub fn next_trial(spec: &DiagnosisSpec, done: &[Experiment]) -> Option<Trial> {
    if done.iter().any(is_fatal) {
        return None;
    }
    let rtt = base_rtt(done).unwrap_or(0.0);
    let planner = |direction| Planner { spec, done, direction, rtt };
    let directions = spec.request.plan.direction.each();
    // An application is tried downwards where it can be: an upload writes at the far end.
    (directions.iter().find_map(|direction| planner(*direction).network()))
        .or_else(|| planner(*directions.last()?).application())
        .or_else(|| {
            let paths: Vec<_> = directions.iter().filter_map(|d| Path::of(done, *d)).collect();
            planner(focus(&paths, &conclude(done).findings)?.direction).segments()
        })
}

/// Whether an experiment shows that there is no server to talk to.
fn is_fatal(experiment: &Experiment) -> bool {
    let run = &experiment.run;
    let unanswered = run.server.as_ref().is_none_or(|server| server.program.is_none());
    experiment.purpose == Purpose::Idle
        && run.target.scheme == Scheme::Iperf3
        && run.error.is_some()
        && unanswered
}

struct Planner<'a> {
    spec: &'a DiagnosisSpec,
    done: &'a [Experiment],
    direction: Direction,
    rtt: f64,
}

impl Planner<'_> {
    fn count(&self, purpose: Purpose) -> usize {
        tried(self.done, self.direction, purpose).count()
    }

    fn has_time(&self) -> bool {
        let own = self.done.iter().filter(|e| e.direction == self.direction);
        own.map(|e| e.elapsed_seconds).sum::<f64>() < DIRECTION_SECONDS
    }

    fn trial(&self, purpose: Purpose, request: Request) -> Trial {
        let stall_timeout_seconds = 1.5 + 8.0 * self.rtt;
        Trial { purpose, direction: self.direction, request, stall_timeout_seconds }
    }

    /// Long enough for slow start to end in the first half.
    fn tcp(&self, purpose: Purpose, base: &Request, streams: u32) -> Trial {
        let seconds = self.spec.tcp_seconds.unwrap_or((2.0 + 25.0 * self.rtt).clamp(3.0, 7.0));
        let mut request = tcp_request(base, self.direction, (4.0 * seconds).ceil() / 4.0);
        request.plan.streams = streams;
        request.plan.mss_bytes = mtu::working_mss(self.done).or(base.plan.mss_bytes);
        self.trial(purpose, request)
    }

    fn udp(&self, purpose: Purpose, rate: f64, seconds: f64, bytes: Option<u32>) -> Trial {
        let mut request = udp_request(&self.spec.request, self.direction, rate, seconds);
        request.plan.length_bytes = bytes;
        // The results travel by TCP, and must fit through a black hole as well.
        let has_control = request.target.scheme == Scheme::Iperf3;
        request.plan.mss_bytes = mtu::working_mss(self.done).filter(|_| has_control);
        // Blocked UDP shows only as a wait that runs out.
        let enough = Duration::from_secs_f64(3.0 + 10.0 * self.rtt);
        if purpose == Purpose::Idle {
            request.plan.timeout = request.plan.timeout.min(enough);
        }
        self.trial(purpose, request)
    }

    fn network(&self) -> Option<Trial> {
        let base = &self.spec.request;
        let may_use_udp = base.target.scheme.is_peer() && !self.spec.no_udp;
        if may_use_udp && udp_blocked::is_worth_trying(self.done, self.direction) {
            let rate = 100.0 * 8.0 * f64::from(SMALL_DATAGRAM_BYTES);
            return Some(self.udp(Purpose::Idle, rate, 0.8, Some(SMALL_DATAGRAM_BYTES)));
        }
        if self.count(Purpose::OneStream) == 0 {
            return Some(self.tcp(Purpose::OneStream, base, 1));
        }
        let path = Path::of(self.done, self.direction)?;
        if path.one.stalled() {
            return self.after_stall(&path);
        }
        if self.count(Purpose::SeveralStreams) == 0 {
            let mut trial = self.tcp(Purpose::SeveralStreams, base, STREAMS);
            trial.request.plan.trace = mtu::is_reduced(&path);
            return Some(trial);
        }
        let udp_passes = may_use_udp && udp_blocked::passes(&path);
        let udp = || self.ceiling(&path).or_else(|| self.near(&path)).or_else(|| self.loss(&path));
        udp_passes.then(udp).flatten().or_else(|| self.paced_tcp(&path))
    }

    /// Smaller and smaller packets, and then one stream again in the size that passed.
    fn after_stall(&self, path: &Path) -> Option<Trial> {
        let base = &self.spec.request;
        if mtu::working_mss(self.done).is_some() {
            let again = self.count(Purpose::OneStream) < 2;
            return again.then(|| self.tcp(Purpose::OneStream, base, 1));
        }
        let mut request = tcp_request(base, self.direction, 0.5 + 4.0 * self.rtt);
        request.plan.mss_bytes = Some(mtu::next_mss(path)?);
        // If these packets are lost too, so will the results.
        request.plan.timeout = Duration::from_secs_f64(1.5 + 8.0 * self.rtt);
        Some(self.trial(Purpose::SmallPackets, request))
    }

    fn full_sized(&self, path: &Path, purpose: Purpose, rate: f64, seconds: f64) -> Trial {
        const MAX_DATAGRAM_BYTES: u32 = 8948;
        let known = self.done.iter().filter(|e| e.purpose == Purpose::OneStream);
        let other_way = known.filter_map(|e| TcpReading::of(&e.run, e.direction)?.mss_bytes());
        let bytes = path
            .one
            .mss_bytes()
            .or(mtu::working_mss(self.done))
            .or(other_way.min())
            .filter(|n| *n <= MAX_DATAGRAM_BYTES);
        let for_enough = 250.0 * 8.0 * f64::from(bytes.unwrap_or(1448)) / rate;
        let no_delay_data = path.udp(Purpose::Idle).iter().all(|step| step.queue().is_none());
        let seconds =
            for_enough.min(2.0).max(if no_delay_data { seconds.max(1.0) } else { seconds });
        let mut trial = self.udp(purpose, rate, (10.0 * seconds).round() / 10.0, bytes);
        // A sender that must wait for a core at each wake-up gets further with fewer of them.
        if path.udp(Purpose::Ceiling).iter().any(is_cpu_starved) {
            trial.request.plan.burst = small_burst(rate);
        }
        trial
    }

    fn ceiling(&self, path: &Path) -> Option<Trial> {
        let steps = path.udp(Purpose::Ceiling);
        let busy = [Role::Client, Role::Server].iter().any(|role| path.one.is_busy(*role));
        let failures = self.count(Purpose::Ceiling) - steps.len();
        if (busy && path.one.rate > MAX_UDP_RATE)
            || failures > 1
            || steps.len() >= MAX_CEILING_STEPS
        {
            return None;
        }
        let starved = steps.iter().filter(|step| is_cpu_starved(step)).count();
        let is_invalid = |step: &UdpReading| {
            is_cpu_starved(step) && step.plateau < path.best_tcp() && starved <= 3
        };
        let rate = match steps.last() {
            None => 1.25 * path.best_tcp(),
            Some(last) if is_hard_overload(last) && !is_invalid(last) => return None,
            Some(last) if is_cpu_starved(last) && starved <= 3 => 1.4 * last.asked,
            Some(last) if is_sender_limited(last) => return None,
            Some(last) if is_dropped_by_receiver(last) && last.loss() > 0.1 => return None,
            Some(last) if is_overloaded(last) => (1.75 * last.plateau).max(1.2 * last.asked),
            Some(last) => 2.2 * last.asked,
        };
        Some(self.full_sized(path, Purpose::Ceiling, rate, 0.7))
    }

    /// Trouble here is what marks a shared path, so it is tried again before it is believed.
    fn near(&self, path: &Path) -> Option<Trial> {
        let ceiling = path.ceiling?;
        let steps = path.near_ceiling();
        let troubled = steps.last().is_some_and(causes::is_congested);
        let wanted = match steps.len() {
            _ if self.count(Purpose::NearCeiling) >= 4 => false,
            0 => true,
            1 => troubled,
            _ => false,
        };
        // A token bucket that TCP emptied may need some seconds of UDP to run dry.
        let lossy = path.one.retransmit_share().is_some_and(|share| share > 0.002);
        let seconds =
            if path.has_gap() && lossy && !troubled && !ceiling.burst { 2.5 } else { 1.0 };
        wanted.then(|| self.full_sized(path, Purpose::NearCeiling, 0.92 * ceiling.plateau, seconds))
    }

    /// Small datagrams give more of them to count in the same time.
    fn loss(&self, path: &Path) -> Option<Trial> {
        const MAX_DATAGRAMS_PER_SECOND: f64 = 10_000.0;
        let wanted = match self.count(Purpose::Loss) {
            0 => true,
            1 | 2 => self.has_time() && path_loss::is_inconclusive(path),
            _ => false,
        };
        let max_rate =
            path.max_rate()?.min(path.ceiling.map_or(f64::INFINITY, |step| step.plateau));
        let share = if causes::is_shared(path) { 0.15 } else { 0.45 };
        let frame_bits = 8.0 * (f64::from(SMALL_DATAGRAM_BYTES) + DATAGRAM_OVERHEAD_BYTES);
        let per_second = (share * max_rate / frame_bits).min(MAX_DATAGRAMS_PER_SECOND);
        let rate = per_second * 8.0 * f64::from(SMALL_DATAGRAM_BYTES);
        let seconds = if per_second < 4000.0 { 2.0 } else { 1.2 };
        wanted.then(|| self.udp(Purpose::Loss, rate, seconds, Some(SMALL_DATAGRAM_BYTES)))
    }

    /// For loss that UDP did not explain.
    fn paced_tcp(&self, path: &Path) -> Option<Trial> {
        // A stream that fills a queue also loses a little by overflowing it.
        let usual = if path.is_full() { 0.003 } else { 0.0005 };
        let lossy = path.one.retransmit_share().is_some_and(|share| share > usual);
        let open = match path.ceiling {
            Some(_) => path.has_gap() && !causes::is_explained(path),
            None => !causes::is_explained(path),
        };
        let peer = self.spec.request.target.scheme.is_peer();
        (peer && lossy && open && self.count(Purpose::GentleStream) == 0).then(|| {
            let mut trial = self.tcp(Purpose::GentleStream, &self.spec.request, 1);
            let rate = (0.5 * path.one.rate).max(50e3);
            trial.request.plan.rate_bits_per_second = Some(rate as u64);
            // Writes of about a millisecond are too small a burst to overflow anything.
            trial.request.plan.length_bytes = Some((rate / 8e3).clamp(1448.0, 16_384.0) as u32);
            trial
        })
    }

    fn application(&self) -> Option<Trial> {
        let (app, path) = (self.spec.app.as_ref()?, Path::of(self.done, self.direction)?);
        let slow = causes::is_application_slow(&path);
        match (self.count(Purpose::Application), self.count(Purpose::ApplicationStreams)) {
            (0, _) => Some(self.tcp(Purpose::Application, app, 1)),
            (_, 0) if slow => Some(self.tcp(Purpose::ApplicationStreams, app, STREAMS)),
            _ => None,
        }
    }

    fn segments(&self) -> Option<Trial> {
        let vias = &self.spec.vias;
        if let Some(via) = vias.get(self.count(Purpose::Via)) {
            return Some(self.tcp(Purpose::Via, via, 1));
        }
        let index = self.count(Purpose::FarSegment);
        let (from, token) = (vias.get(index)?, self.spec.token.clone()?);
        let to = vias.get(index + 1).unwrap_or(&self.spec.request);
        let mut trial = self.tcp(Purpose::FarSegment, to, 1);
        let plan = &mut trial.request.plan;
        (plan.from, plan.token) = (Some(from.target.clone()), Some(token));
        (plan.bind, plan.device, plan.affinity) = (None, None, Vec::new());
        Some(trial)
    }
}
