//! Chooses each experiment from what the earlier ones showed.

use super::{
    causes, conclude,
    draft::Symptom,
    examine,
    facts::{
        Facts, Fill, loss, mtu, outages,
        path::{
            Path, base_rtt, is_congested, is_cpu_starved, is_dropped_by_receiver, is_hard_overload,
            is_overloaded, is_sender_limited, met_outage, tried,
        },
        policing, queue, udp, unequal,
        variation::{self, SUSTAINED_SECONDS, Variation},
    },
    focus,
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
/// The time for one direction. Experiments that only add certainty keep within the first, and
/// those that decide between tests that disagree within the second.
const STEADY_SECONDS: f64 = 25.0;
const UNSTEADY_SECONDS: f64 = 45.0;
/// ECT(0) in the TOS byte.
const ECN_CAPABLE: u8 = 0b10;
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

    /// How long one more test could be and still end within `budget`.
    fn seconds_left(&self, budget: f64) -> f64 {
        let is_own =
            |e: &&Experiment| (e.direction == self.direction) != (e.purpose == Purpose::ReturnPath);
        let own = || self.done.iter().filter(is_own);
        let planned =
            |e: &Experiment| Some(e.run.plan.time.filter(|_| e.run.is_complete())?.as_secs_f64());
        let overheads = own().filter_map(|e| Some(e.elapsed_seconds - planned(e)?));
        budget - own().map(|e| e.elapsed_seconds).sum::<f64>() - overheads.fold(0.3, f64::max)
    }

    fn trial(&self, purpose: Purpose, request: Request) -> Trial {
        let stall_timeout_seconds = 1.5 + 8.0 * self.rtt;
        Trial { purpose, direction: self.direction, request, stall_timeout_seconds }
    }

    /// Long enough for slow start to end in the first half.
    fn tcp(&self, purpose: Purpose, base: &Request, streams: u32) -> Trial {
        let seconds = self.spec.tcp_seconds.unwrap_or(match purpose {
            Purpose::SeveralStreams if base.target.scheme.is_peer() => {
                (1.8 + 14.0 * self.rtt).clamp(2.5, 7.0)
            }
            _ => (2.0 + 22.0 * self.rtt).clamp(3.0, 7.0),
        });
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
        if may_use_udp && udp::is_worth_trying(self.done, self.direction) {
            return Some(self.idle());
        }
        if self.count(Purpose::OneStream) == 0 {
            return Some(self.tcp(Purpose::OneStream, base, 1));
        }
        let Some((path, facts)) = examine(self.done, self.direction) else {
            let signs = [mtu::lost_results, mtu::never_began];
            return signs
                .iter()
                .any(|sign| sign(self.done, self.direction))
                .then(|| self.after_stall())?;
        };
        if path.one.stalled() {
            return self.after_stall();
        }
        if self.count(Purpose::SeveralStreams) == 0 {
            let mut trial = self.tcp(Purpose::SeveralStreams, base, STREAMS);
            trial.request.plan.trace = mtu::reduced_mtu(&path).is_some_and(|mtu| mtu < 1280);
            return Some(trial);
        }
        if facts.dead_ports.is_some() {
            return None;
        }
        let udp_passes = may_use_udp && udp::passes(&path);
        let survey = || {
            self.ceiling(&path).or_else(|| self.near(&path)).or_else(|| self.loss(&path, &facts))
        };
        // A server may limit the streams, and another program's set-up fails at one lost datagram.
        let has_surveyed = !path.udp(Purpose::Loss).is_empty() || self.count(Purpose::Loss) >= 3;
        let decide = || {
            (udp_passes.then(|| self.sustained(&path, &facts)).flatten())
                .or_else(|| self.one_stream_again(&path, &facts))
                .or_else(|| self.return_path(&path, &facts))
                .or_else(|| udp_passes.then(|| self.more_loss(&path, &facts)).flatten())
                .or_else(|| self.paced_tcp(&path, &facts))
        };
        (udp_passes && !has_surveyed).then(survey).flatten().or_else(decide)
    }

    fn idle(&self) -> Trial {
        let rate = 100.0 * 8.0 * f64::from(SMALL_DATAGRAM_BYTES);
        let mut trial = self.udp(Purpose::Idle, rate, 0.8, Some(SMALL_DATAGRAM_BYTES));
        // Windows cannot mark, and only goodput's extension says what arrived.
        let can_mark = !cfg!(windows) && trial.request.target.scheme == Scheme::Iperf3;
        if can_mark && self.count(Purpose::Idle) == 0 {
            *trial.request.plan.tos.get_or_insert(0) |= ECN_CAPABLE;
        }
        trial
    }

    /// Smaller and smaller packets, and then one stream again in the size that passed.
    fn after_stall(&self) -> Option<Trial> {
        let base = &self.spec.request;
        if mtu::working_mss(self.done).is_some() {
            let again = self.count(Purpose::OneStream) < 2;
            return again.then(|| self.tcp(Purpose::OneStream, base, 1));
        }
        let mut request = tcp_request(base, self.direction, 0.5 + 4.0 * self.rtt);
        request.plan.mss_bytes = Some(mtu::next_mss(self.done, self.direction)?);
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
        let seconds =
            for_enough.min(2.0).max(if path.has_delays() { seconds } else { seconds.max(1.0) });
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
            Some(last)
                if met_outage(last) && steps.iter().filter(|s| met_outage(s)).count() < 3 =>
            {
                last.asked
            }
            Some(last) if is_hard_overload(last) && !is_invalid(last) => return None,
            Some(last) if is_cpu_starved(last) && starved <= 3 => 1.4 * last.asked,
            Some(last) if is_sender_limited(last) => return None,
            Some(last) if is_dropped_by_receiver(last) && last.loss() > 0.1 => return None,
            Some(last) if is_overloaded(last) => (1.75 * last.plateau).max(1.2 * last.asked),
            Some(last) => 2.6 * last.asked,
        };
        Some(self.full_sized(path, Purpose::Ceiling, rate, 0.7))
    }

    /// Trouble here is what marks a shared path, so it is tried again before it is believed.
    fn near(&self, path: &Path) -> Option<Trial> {
        let ceiling = path.ceiling?;
        let steps = path.near_ceiling();
        let troubled = steps.last().is_some_and(is_congested);
        let wanted = match steps.len() {
            _ if self.count(Purpose::NearCeiling) >= 4 => false,
            0 => true,
            1 => troubled,
            _ => false,
        };
        wanted.then(|| self.full_sized(path, Purpose::NearCeiling, 0.92 * ceiling.plateau, 1.0))
    }

    /// Small datagrams give more of them to count in the same time, and many pairs of ports take
    /// each of several equal-cost paths. It is also the rest in which a token bucket refills.
    fn light_load(&self, path: &Path, facts: &Facts, seconds: f64) -> Trial {
        const MAX_DATAGRAMS_PER_SECOND: f64 = 10_000.0;
        let overloads = path.overloads().into_iter().filter(is_hard_overload);
        let slowest = overloads
            .flat_map(|step| [step.levels(), vec![step.plateau]].concat())
            .filter(|rate| *rate > 0.0)
            .reduce(f64::min);
        let share = if facts.sharing.is_some() { 0.15 } else { 0.35 };
        let room = share * slowest.or(facts.max_rate).unwrap_or(facts.rate());
        let frame_bits = 8.0 * (f64::from(SMALL_DATAGRAM_BYTES) + DATAGRAM_OVERHEAD_BYTES);
        let per_second = (room / frame_bits).clamp(20.0, MAX_DATAGRAMS_PER_SECOND);
        let rate = per_second * 8.0 * f64::from(SMALL_DATAGRAM_BYTES);
        let seconds = (10.0 * seconds).floor() / 10.0;
        let mut trial = self.udp(Purpose::Loss, rate, seconds, Some(SMALL_DATAGRAM_BYTES));
        // Another program sets its streams up one by one, and nuttcp counts them together.
        let failed = || path.tried(Purpose::Loss).filter(|e| !e.run.is_complete());
        let max_streams = match trial.request.target.scheme {
            _ if failed().count() > 1 || failed().any(|e| !e.udp_unanswered) => 1,
            Scheme::Nuttcp => 1,
            _ if failed().count() > 0 => 8,
            Scheme::Iperf3 if facts.end(Role::Server).is_goodput => 32,
            _ => 12,
        };
        trial.request.plan.streams = ((per_second / 50.0) as u32).clamp(1, max_streams);
        trial
    }

    /// Long enough to meet an outage that comes every few seconds.
    fn loss(&self, path: &Path, facts: &Facts) -> Option<Trial> {
        // The tests that decide come after it.
        let is_plain = facts.fill == Fill::Full && facts.disagreement.is_none();
        let left = self.seconds_left(STEADY_SECONDS) - if is_plain { 0.0 } else { 5.0 };
        Some(self.light_load(path, facts, left.clamp(3.2, 4.5)))
    }

    fn more_loss(&self, path: &Path, facts: &Facts) -> Option<Trial> {
        let (tries, flows) =
            (self.count(Purpose::Loss), loss::flows(path, facts.sharing.is_some()));
        let is_settled =
            facts.outages.is_some() || facts.unequal.is_some() || facts.variation.is_some();
        if is_settled || tries >= 3 + usize::from(path.udp(Purpose::Loss).len() == 1) {
            return None;
        }
        let is_explained = causes::is_rate_explained(facts);
        let seen = loss::total(&flows);
        let is_odd = unequal::is_suspected(&flows)
            || (tries == 1 && !is_explained && outages::is_suspected(path));
        let may_matter = seen.lost > 0.0007 * seen.sent || (facts.fill.has_gap() && !is_explained);
        let retransmitted = facts.one.retransmit_share.is_some_and(|share| share > 0.0);
        let is_thin = seen.events < 3.0 * loss::MIN_EVENTS
            && may_matter
            && (seen.events > 0.0 || retransmitted);
        let is_open = !causes::unexplained(facts).is_empty();
        let seconds =
            self.seconds_left(if is_odd || is_open { UNSTEADY_SECONDS } else { STEADY_SECONDS });
        ((is_odd || is_thin) && seconds >= 2.0)
            .then(|| self.light_load(path, facts, seconds.min(5.0)))
    }

    /// Where tests disagree, or something is claimed that a change of rate would mimic.
    fn sustained(&self, path: &Path, facts: &Facts) -> Option<Trial> {
        let ceiling = path
            .ceiling
            .map(|step| step.plateau)
            .or_else(|| path.udp(Purpose::Sustained).first().map(|step| step.plateau))?;
        let (tries, steps) = (self.count(Purpose::Sustained), path.udp(Purpose::Sustained));
        // Another program gives one figure for each test, so it gets several short ones.
        let (count, seconds) = if path.has_delays() {
            (1, SUSTAINED_SECONDS as f64)
        } else {
            (SUSTAINED_SECONDS, 1.0)
        };
        let is_held =
            facts.limit.is_some() || facts.return_queue.is_some() || facts.reordering.is_some();
        let is_lossy = facts.loss.is_some_and(|loss| loss.is_heavy() && loss.spared_tcp.is_none());
        let is_suspected = !is_held && !is_lossy && variation::is_suspected(path);
        let is_wanted = facts.outages.is_none()
            && facts.unequal.is_none()
            && (tries > 0
                || facts.disagreement.is_some()
                || facts.sharing.is_some()
                || is_suspected);
        let was_too_low =
            matches!(facts.variation, Some(Variation::Varying { may_be_higher: true, .. }));
        let is_open = variation::may_outlast(path) || was_too_low;
        let rounds = if is_open || tries > count { 2 } else { 1 };
        let rate = (1.25 * variation::highest(path).max(path.best_tcp()))
            .clamp(1.5 * ceiling, 12.0 * ceiling);
        let raise = if was_too_low && tries == count { 3.0 } else { 1.0 };
        let rate = steps.last().map_or(rate, |last| raise * last.asked);
        (is_wanted && tries < rounds * count && self.seconds_left(UNSTEADY_SECONDS) >= seconds)
            .then(|| self.full_sized(path, Purpose::Sustained, rate, seconds))
    }

    /// It gives the rate once an allowance is spent, and shows one that has risen again.
    fn one_stream_again(&self, path: &Path, facts: &Facts) -> Option<Trial> {
        let is_wanted = match facts.variation {
            Some(Variation::Varying { within_test, .. }) => !within_test,
            Some(Variation::Allowance { .. }) => true,
            None => causes::unexplained(facts).contains(&Symptom::Disagreement),
        };
        let trial = self.tcp(Purpose::OneStream, &self.spec.request, 1);
        let fits = self.seconds_left(UNSTEADY_SECONDS) >= trial.request.plan.time?.as_secs_f64();
        let is_new = variation::repeated(path).is_none() && self.count(Purpose::OneStream) < 3;
        (is_wanted && is_new && fits).then_some(trial)
    }

    fn return_path(&self, path: &Path, facts: &Facts) -> Option<Trial> {
        let back = self.direction.other();
        let is_new = tried(self.done, back, Purpose::ReturnPath).next().is_none();
        let is_open = (facts.fill == Fill::Short || facts.disagreement.is_some())
            && !causes::is_rate_explained(facts);
        let is_wanted = queue::return_wait(path).is_some() || is_open;
        let base = &self.spec.request;
        (is_wanted && is_new && base.target.scheme.is_peer() && queue::return_rate(path).is_none())
            .then(|| {
                let mut request = tcp_request(base, back, 1.5);
                request.plan.mss_bytes = mtu::working_mss(self.done);
                Trial { direction: back, ..self.trial(Purpose::ReturnPath, request) }
            })
    }

    /// For loss that UDP did not explain, or that may hit UDP alone.
    fn paced_tcp(&self, path: &Path, facts: &Facts) -> Option<Trial> {
        let (tries, retransmitted) =
            (self.count(Purpose::GentleStream), facts.one.retransmit_share?);
        let is_explained = causes::is_rate_explained(facts);
        let is_queued =
            path.tcp_queue().zip(path.rtt).is_none_or(|(queue, rtt)| queue > 0.1 * rtt + 0.001);
        let of_udp = facts.loss.filter(|loss| matches!(loss.sign, loss::Sign::Datagrams { .. }));
        let is_wanted = match of_udp.filter(|loss| loss.is_heavy() && loss.spared_tcp.is_none()) {
            Some(_) if tries == 0 => {
                facts.fill != Fill::Short
                    || is_queued
                    || facts.policer.is_some()
                    || facts.flow_limit.is_some()
            }
            Some(udp) => {
                tries < 3
                    && loss::least_retransmitted(path)
                        .is_some_and(|tcp| tcp.value < udp.share.value / 4.0)
            }
            None => {
                // A stream that fills a queue also loses a little by overflowing it.
                let is_lossy = retransmitted > if path.is_full() { 0.003 } else { 0.0005 };
                // Another program gives no delays, which would tell a policer from a queue.
                let may_be_policed = !facts.receiver().is_goodput
                    && retransmitted > 0.03
                    && (!is_queued || policing::is_unqueued(path) == Some(true));
                let is_open = path.ceiling.is_none() || path.has_gap() || may_be_policed;
                tries == 0 && is_lossy && is_open && !is_explained
            }
        };
        let base = &self.spec.request;
        let seconds = self.spec.tcp_seconds.unwrap_or(2.0 + 10.0 * self.rtt).min(3.0);
        (is_wanted
            && base.target.scheme.is_peer()
            && self.seconds_left(UNSTEADY_SECONDS) >= seconds)
            .then(|| {
                let mut trial = self.tcp(Purpose::GentleStream, base, 1);
                let (plan, rate) = (&mut trial.request.plan, (0.5 * path.one.rate).max(50e3));
                plan.time = Some(Duration::from_secs_f64((4.0 * seconds).ceil() / 4.0));
                plan.rate_bits_per_second = Some(rate as u64);
                // Writes of about a millisecond are too small a burst to overflow anything.
                plan.length_bytes = Some((rate / 8e3).clamp(1448.0, 16_384.0) as u32);
                trial
            })
    }

    fn application(&self) -> Option<Trial> {
        let (app, (_, facts)) = (self.spec.app.as_ref()?, examine(self.done, self.direction)?);
        let slow = facts.application.is_some_and(|app| app.is_slow);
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
