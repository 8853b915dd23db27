//! The search for the highest UDP rate that a path carries, and for how much of that is free.
//!
//! [`Search`] says which test to run next and takes its result, so it can be tried on a model.

mod bracket;
mod record;
mod trains;

pub use record::{Capacity, Limit, Phase, Step, Verdict};

use crate::reading::{TcpReading, UdpReading, small_burst, tcp_request, udp_request};
use model::{
    Direction, Interval, Request, Run,
    units::{format_percent, format_rate},
};

/// Where to start when TCP told nothing.
const DEFAULT_START_RATE: f64 = 1e6;
const DEFAULT_DATAGRAM_BYTES: u32 = 1448;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Options {
    pub direction: Direction,
    pub max_bits_per_second: Option<u64>,
    pub loss_percent: f64,
    /// `None` chooses by the rate and the peer.
    pub step_seconds: Option<f64>,
}

/// A test that the search wants.
#[derive(Debug, Clone)]
pub struct Attempt {
    pub phase: Phase,
    pub request: Request,
    /// Loss, from 0 to 1, that is heavy enough to stop the test at once.
    heavy_loss: f64,
}

impl Attempt {
    /// Whether to stop a long step because it has lost heavily for a while.
    pub fn should_stop(&self, intervals: &[Interval]) -> bool {
        const MIN_LOSSY_INTERVALS: usize = 5;
        let planned = self.request.plan.time.map_or(0.0, |time| time.as_secs_f64());
        let heavy = |interval: &&Interval| {
            let loss = interval.udp.and_then(|udp| udp.loss_percent());
            loss.is_some_and(|percent| percent > 100.0 * self.heavy_loss)
        };
        // This step is there to measure loss, however heavy.
        self.phase != Phase::Background
            && intervals.last().is_some_and(|last| last.end + 0.5 < planned)
            && intervals.iter().rev().take_while(heavy).count() >= MIN_LOSSY_INTERVALS
    }
}

#[derive(Debug, Clone)]
pub struct Search {
    base: Request,
    options: Options,
    tcp_tried: bool,
    mss_bytes: Option<u32>,
    failures_in_a_row: u32,
    result: Capacity,
}

impl Search {
    pub fn new(base: Request, options: Options) -> Self {
        let result = Capacity::new(base.target.clone(), options);
        Self { base, options, tcp_tried: false, mss_bytes: None, failures_in_a_row: 0, result }
    }

    /// `None` once the search is over.
    pub fn next_attempt(&self) -> Option<Attempt> {
        let direction = self.options.direction;
        let heavy_loss = 0.1 + self.allowed_loss();
        if !self.tcp_tried {
            let mut request = tcp_request(&self.base, direction, 1.5);
            request.plan.rate_bits_per_second = self.options.max_bits_per_second;
            // A paced sender writes whole blocks, and a large one would be a burst above the limit.
            request.plan.length_bytes = (self.options.max_bits_per_second)
                .map(|rate| (rate / 8000).clamp(1024, 128 * 1024) as u32);
            return Some(Attempt { phase: Phase::Tcp, request, heavy_loss });
        }
        if self.result.error.is_some() {
            return None;
        }
        let (phase, rate) =
            match bracket::advance(&self.result.steps, self.start(), self.max_rate()) {
                bracket::Move::Try(phase, rate) => (phase, rate),
                bracket::Move::Found(step, _) => {
                    (Phase::Train, trains::next_rate(&self.result.steps, step)?)
                }
                bracket::Move::GiveUp => return None,
            };
        let rate = rate.min(self.max_rate());
        let mut request = udp_request(&self.base, direction, rate, self.seconds(phase, rate));
        request.plan.length_bytes = self.base.plan.length_bytes.or(self.mss_bytes);
        // A sender that must wait for a core at each wake-up gets further with fewer of them.
        let short = self.result.steps.iter().filter(|s| s.verdict == Verdict::SenderLimited);
        request.plan.burst = (short.count() >= 2).then(|| small_burst(rate)).flatten();
        Some(Attempt { phase, request, heavy_loss })
    }

    fn max_rate(&self) -> f64 {
        self.options.max_bits_per_second.map_or(f64::INFINITY, |rate| rate as f64)
    }

    fn start(&self) -> f64 {
        self.result.tcp_bits_per_second.map_or(DEFAULT_START_RATE, |rate| 0.95 * rate)
    }

    fn seconds(&self, phase: Phase, rate: f64) -> f64 {
        const MIN_DATAGRAMS: f64 = 300.0;
        let bytes = self.result.datagram_bytes.unwrap_or(DEFAULT_DATAGRAM_BYTES);
        // Without the delay, only a longer step tells a full queue from a fast link.
        let no_delay_data =
            self.result.steps.first().is_some_and(|s| s.delay_rise_seconds.is_none());
        let enough = MIN_DATAGRAMS * 8.0 * f64::from(bytes) / rate;
        let chosen =
            (10.0 * enough.clamp(if no_delay_data { 1.0 } else { 0.6 }, 1.5)).round() / 10.0;
        let step = self.options.step_seconds.unwrap_or(chosen);
        match phase {
            Phase::Train => step.min(0.5),
            Phase::Confirm => 3.0 * step,
            Phase::Background => 2.0 * step,
            _ => step,
        }
    }

    /// The loss, from 0 to 1, of steps that were clearly below the capacity.
    fn background(&self) -> Option<f64> {
        let quiet = |step: &&Step| step.verdict == Verdict::Passed && step.phase != Phase::Train;
        let steps = self.result.steps.iter().filter(quiet);
        let (lost, sent) = steps.fold((0.0, 0.0), |(lost, sent), step| {
            let in_path = step.lost_in_path.unwrap_or(step.lost);
            (lost + in_path as f64, sent + step.sent as f64)
        });
        (sent > 0.0).then(|| lost / sent)
    }

    /// The threshold counts from the background loss where that alone would come near it.
    fn allowed_loss(&self) -> f64 {
        let threshold = self.options.loss_percent / 100.0;
        threshold + self.background().filter(|loss| *loss > threshold / 2.0).unwrap_or(0.0)
    }

    /// Takes the result of `attempt`, and gives the step that it became.
    pub fn record(&mut self, attempt: &Attempt, run: &Run) -> Option<&Step> {
        if attempt.phase == Phase::Tcp {
            self.record_tcp(run);
            return None;
        }
        let reading = UdpReading::of(run, self.options.direction);
        let Some(reading) = reading.filter(|reading| reading.lost < reading.datagrams) else {
            // A foreign server's set-up hangs on one datagram, which a lossy path may drop.
            self.failures_in_a_row += 1;
            if self.failures_in_a_row >= 2 {
                let nothing = "no datagram arrived: a firewall may block UDP, or the path may not \
                               take this size; try a smaller --length";
                self.result.error = Some(run.error.clone().unwrap_or(nothing.into()));
                self.result.error_code = run.error_code.or(Some(model::ErrorCode::UdpUnanswered));
            }
            return None;
        };
        self.failures_in_a_row = 0;
        self.result.datagram_bytes = Some(reading.datagram_bytes);
        let verdict = match attempt.phase {
            Phase::Background => Verdict::Passed,
            Phase::Train => trains::judge(&reading, self.background().unwrap_or(0.0)),
            phase => bracket::judge(&reading, self.allowed_loss(), phase),
        };
        self.result.steps.push(Step::new(attempt.phase, &reading, verdict));
        self.result.steps.last()
    }

    fn record_tcp(&mut self, run: &Run) {
        self.tcp_tried = true;
        let reading = TcpReading::of(run, self.options.direction).filter(|tcp| !tcp.stalled());
        self.result.tcp_bits_per_second = reading.map(|tcp| tcp.rate);
        // TCP has found how large a packet the path takes.
        self.mss_bytes =
            reading.and_then(|tcp| tcp.mss_bytes()).filter(|n| *n < DEFAULT_DATAGRAM_BYTES);
        // An iperf2 server takes either TCP or UDP. Any other that fails TCP will fail UDP.
        let udp_may_work = run.target.scheme == model::Scheme::Iperf2 || run.flows().count() > 0;
        self.result.error = run.error.clone().filter(|_| !udp_may_work);
        self.result.error_code = run.error_code.filter(|_| !udp_may_work);
    }

    pub fn tcp_bits_per_second(&self) -> Option<f64> {
        self.result.tcp_bits_per_second
    }

    /// `stopped` says that the user ended the search.
    pub fn finish(self, stopped: bool) -> Capacity {
        let steps = self.result.steps.clone();
        let end = bracket::advance(&steps, self.start(), self.max_rate());
        let (background, mut result) = (self.background(), self.result);
        result.background_loss_percent = background.map(|loss| 100.0 * loss);
        result.cut_short = stopped || (result.error.is_some() && !steps.is_empty());
        if let bracket::Move::Found(step, limit) = end {
            (result.bits_per_second, result.limit) = (Some(step.sent_bits_per_second), Some(limit));
            if trains::next_rate(&steps, step).is_none() {
                (result.available_bits_per_second, result.available_below_bits_per_second) =
                    trains::bounds(&steps, step);
            }
            if step.delay_rise_seconds.is_none() {
                result.warn(
                    "no-delay",
                    "the available bandwidth was not measured, and the receiver's own drops count \
                     as the path's: only goodput reports those. Try --down, or run goodput there",
                );
            }
        } else if let Some(rate) = bracket::best_so_far(&steps) {
            result.bits_per_second = Some(rate);
            result.warn("not-confirmed", "no longer step confirmed this rate, so it is rough");
        } else if result.error.is_none() {
            result.error_code = Some(if stopped {
                model::ErrorCode::Interrupted
            } else {
                model::ErrorCode::NoData
            });
            result.error = Some(match steps.last().filter(|_| !stopped) {
                Some(last) => format!(
                    "no rate passed, down to {}; the path may be overloaded already",
                    format_rate(last.bits_per_second)
                ),
                None => "the search was stopped before any rate passed".into(),
            });
        }
        let threshold = self.options.loss_percent;
        if let Some(loss) = result.background_loss_percent.filter(|loss| *loss > threshold) {
            let message = format!(
                "the path loses {} even far below its capacity, so no rate meets --loss {}; the \
                 threshold was counted on top of that loss",
                format_percent(loss),
                format_percent(threshold),
            );
            result.warn("background-loss", message);
        }
        result
    }
}

#[cfg(test)]
mod tests;
