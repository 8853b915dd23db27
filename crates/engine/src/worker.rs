//! What a stream's thread has: its job, its limits, its pacer and its counters.

use crate::{
    Job,
    ack_thinning::AckThinning,
    counts::{Counts, SharedCounts},
    delay::DelayMeter,
    pacer::{Oversleep, Pacer},
    round_robin::{self, RoundRobin},
};
use hdrhistogram::Histogram;
use os::{Socket, cpu::CpuTime};
use portable_atomic::AtomicU64;
use std::{
    io,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

/// What all the streams of a group share.
pub(crate) struct Shared {
    pub job: Job,
    /// The zero of every time in nanoseconds.
    pub epoch: Instant,
    pub started: OnceLock<u64>,
    pub stop: AtomicBool,
    /// What is left of the job's amount.
    pub budget: AtomicU64,
    pub round_robin: RoundRobin,
    pub ack_thinning: AckThinning,
}

impl Shared {
    pub fn nanos(&self, at: Instant) -> u64 {
        at.saturating_duration_since(self.epoch).as_nanos() as u64
    }

    pub fn now(&self) -> u64 {
        self.nanos(Instant::now())
    }
}

/// What a stream's thread shares with the sampler.
#[derive(Default)]
pub(crate) struct Slot {
    pub counts: SharedCounts,
    /// The highest sequence number of the warm-up; later arrivals up to it are not counted.
    pub omitted_up_to: AtomicU64,
    pub done: AtomicBool,
    /// When a sender ended, and how many of its bytes were acknowledged by then.
    pub ended: OnceLock<(u64, Option<u64>)>,
    pub error: OnceLock<io::Error>,
}

pub(crate) const FIRST_BURST_NANOS: u64 = 5_000_000;

/// What a thread leaves behind.
#[derive(Default)]
pub(crate) struct ThreadReport {
    pub method: Option<&'static str>,
    pub cpu: Option<CpuTime>,
    pub waited: Option<Duration>,
    pub gap_errors: Option<Histogram<u32>>,
    /// Whether drops at this host were counted, each as one datagram.
    pub knows_drops: bool,
    pub delay: Option<Box<DelayMeter>>,
    pub max_jitter_seconds: Option<f64>,
    pub loss_bursts: Option<model::LossBursts>,
    pub marks: Option<model::Marks>,
    pub core: Option<model::Core>,
    pub numa_node: Option<u32>,
    pub thinned_acks_percent: Option<u32>,
    /// Requests that were never answered.
    pub unanswered: u64,
    /// The bytes that came within [`FIRST_BURST_NANOS`] of the first.
    pub first_burst_bytes: u64,
    /// Whether those waited for a segment that was lost.
    pub began_with_gap: bool,
    /// Time spent spinning for the clock or for a message, which is not a shortage of CPU.
    pub spun: Duration,
    pub output_error: Option<String>,
}

/// Given to a stream's loop, the engine's own or one passed to `Group::add_custom`.
pub struct Worker {
    pub(crate) shared: Arc<Shared>,
    pub(crate) slot: Arc<Slot>,
    pub(crate) counts: Counts,
    pub(crate) report: ThreadReport,
    pub(crate) index: u32,
    /// What is left of this stream's part of a split amount.
    own_budget: Option<AtomicU64>,
    pacer: Option<Pacer>,
    oversleep: Oversleep,
    precise: bool,
    _ticks: os::timer::HighResolution,
}

impl Worker {
    pub(crate) fn new(shared: Arc<Shared>, slot: Arc<Slot>, index: u32) -> Self {
        let (counts, report) = Default::default();
        let (job, streams) = (&shared.job, u64::from(shared.job.streams));
        // In whole writes or datagrams, so that rounding up happens once and not on every stream.
        let unit = job.length_bytes.map_or(1, u64::from);
        let before = |index: u64, total: u64| {
            let units = total.div_ceil(unit);
            (units / streams * index + index.min(units % streams)).saturating_mul(unit).min(total)
        };
        let part = |total: u64| {
            before(u64::from(index) % streams + 1, total)
                - before(u64::from(index) % streams, total)
        };
        let own_budget = job.amount_bytes.filter(|_| job.split_amount).map(|n| part(n).into());
        Self {
            shared,
            slot,
            counts,
            report,
            index,
            own_budget,
            pacer: None,
            oversleep: Oversleep::new(os::timer::MIN_SLEEP.as_nanos() as u64),
            precise: false,
            _ticks: os::timer::HighResolution::hold(),
        }
    }

    pub fn job(&self) -> &Job {
        &self.shared.job
    }

    /// Names how the data is moved, for the result.
    pub fn set_method(&mut self, method: &'static str) {
        self.report.method = Some(method);
    }

    /// Blocks until the group starts or is stopped.
    pub fn wait_for_start(&self) {
        while self.shared.started.get().is_none() && !self.is_stopped() {
            thread::park();
        }
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.shared.stop.load(Ordering::Relaxed)
    }

    fn after_start(&self, time: Duration) -> Option<u64> {
        Some(self.shared.started.get()?.saturating_add(time.as_nanos() as u64))
    }

    fn planned_end(&self) -> Option<u64> {
        let job = self.job();
        self.after_start(job.omit + job.time.filter(|_| job.stop_at_time)?)
    }

    /// Streams that take turns end when there is nothing left to claim, not at a moment.
    fn deadline(&self) -> Option<u64> {
        self.planned_end().filter(|_| self.job().turn_bytes.is_none())
    }

    /// Whether a peer that keeps the same time by its own clock may have closed by now.
    pub(crate) fn is_near_end(&self, round_trip: Duration) -> bool {
        let margin = (2 * round_trip + Duration::from_millis(100)).as_nanos() as u64;
        self.planned_end().is_some_and(|end| self.shared.now() + margin >= end)
    }

    /// Whether the session said stop, or the job's time is up.
    pub fn should_stop(&self) -> bool {
        self.is_stopped() || self.deadline().is_some_and(|deadline| self.shared.now() >= deadline)
    }

    /// Takes up to `wanted` bytes from the amount that the streams share; 0 when it is used up.
    pub fn claim(&self, wanted: u64) -> u64 {
        let job = self.job();
        if let Some(turn) = job.turn_bytes {
            return self.claim_in_turn(wanted, turn.max(1).into());
        }
        let warming_up = !job.omit.is_zero()
            && self.after_start(job.omit).is_none_or(|end| self.shared.now() < end);
        if job.amount_bytes.is_none() || warming_up {
            return wanted;
        }
        let take = |left: u64| Some(left.saturating_sub(wanted));
        let budget = self.own_budget.as_ref().unwrap_or(&self.shared.budget);
        let left = budget.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take);
        left.unwrap_or(0).min(wanted)
    }

    fn claim_in_turn(&self, wanted: u64, turn: u64) -> u64 {
        let (job, sent) = (self.job(), self.counts.bytes);
        // A paced test is the turns that begin within its time.
        let paced = job.rate_bits_per_second.zip(job.time.filter(|_| job.stop_at_time)).map(
            |(rate, time)| {
                let bytes = rate as f64 / 8.0 * (job.omit + time).as_secs_f64();
                ((bytes / turn as f64).ceil() as u64).saturating_mul(turn)
            },
        );
        let all = job.amount_bytes.into_iter().chain(paced).min();
        let share = all.map(|all| round_robin::share(all, turn, self.index, job.streams));
        let wanted = (sent + wanted).min(share.unwrap_or(u64::MAX));
        let time_is_up = self.planned_end().is_some_and(|end| self.shared.now() >= end);
        self.shared.round_robin.allow(wanted, turn, time_is_up).saturating_sub(sent)
    }

    /// Counts bytes that were moved just now.
    pub fn count(&mut self, bytes: u64) {
        self.counts.bytes += bytes;
        self.publish(self.shared.now());
    }

    pub(crate) fn publish(&mut self, moved_at: u64) {
        if moved_at <= *self.counts.first_at.get_or_insert(moved_at) + FIRST_BURST_NANOS {
            self.report.first_burst_bytes = self.counts.bytes;
        }
        self.counts.last_at = self.counts.last_at.max(Some(moved_at));
        self.slot.counts.write(self.counts);
    }

    /// Makes [`Self::pace`] spin for the last microseconds and allow almost no catching up.
    pub(crate) fn pace_precisely(&mut self) {
        self.precise = true;
        os::timer::minimize_slack();
    }

    /// Waits until the job's rate allows `bytes` more. Returns false if it is time to stop.
    pub fn pace(&mut self, bytes: u64) -> bool {
        self.await_turn(bytes) && {
            self.paced(bytes, self.shared.now());
            true
        }
    }

    /// Waits for the next send, of `bytes`, without booking it.
    pub(crate) fn await_turn(&mut self, bytes: u64) -> bool {
        if let (None, Some(rate)) = (&self.pacer, self.job().stream_rate()) {
            // Streams take turns, so that their sends do not leave as one burst.
            let turn = bytes as f64 * 8e9 / rate * f64::from(self.index % self.job().streams)
                / f64::from(self.job().streams);
            // TCP's own pacing and window smooth what is written in a rush.
            let slack = if self.precise { 0 } else { 20_000_000 };
            self.pacer =
                Some(Pacer::new(rate, self.shared.now().saturating_add(turn as u64), slack));
        }
        self.wait_until_due(0);
        !self.should_stop()
    }

    pub(crate) fn paced(&mut self, bytes: u64, at: u64) {
        if let Some(pacer) = &mut self.pacer {
            pacer.sent(bytes, at);
        }
    }

    /// Waits out the gap after the last send, which belongs to the time that sending took.
    /// The streams share the rate, so after its last send each waits only for its own part.
    pub(crate) fn finish_gap(&mut self) {
        let gap = self.pacer.as_ref().map_or(0, Pacer::gap);
        self.wait_until_due(gap - gap / u64::from(self.job().streams));
    }

    fn wait_until_due(&mut self, early: u64) {
        let Some(pacer) = &self.pacer else { return };
        let due = pacer.due().saturating_sub(early).min(self.deadline().unwrap_or(u64::MAX));
        let margin = if self.precise {
            self.oversleep.margin(pacer.gap().min(1 << 40), self.job().streams)
        } else {
            0
        };
        let wake = due.saturating_sub(margin);
        let mut now = self.shared.now();
        while now < wake {
            if self.is_stopped() {
                return;
            }
            os::timer::park(Duration::from_nanos(wake - now));
            now = self.shared.now();
            if now >= wake {
                self.oversleep.record(now - wake);
            }
        }
        self.report.spun += Duration::from_nanos(due.saturating_sub(now));
        while now < due {
            os::timer::spin();
            now = self.shared.now();
        }
    }

    /// Waits until the far end has acknowledged all that was written to `socket`, or the session
    /// says stop.
    pub(crate) fn await_delivery(&mut self, socket: &Socket) -> io::Result<()> {
        let segments = 2 * u64::from(os::options::mss(socket).unwrap_or(0));
        let mut nearly_done = None;
        self.await_zero(socket, Duration::MAX, || {
            let left = os::tcp_queue::unacknowledged(socket)?;
            if left <= segments {
                nearly_done.get_or_insert((Instant::now(), left));
            }
            Some(left)
        })?;
        // The far end delays its last acknowledgement, by 40 ms or more. In a timed test those
        // segments are timed at the stream's own rate, and a round trip.
        if let (Some((at, left)), Some(started), Some(_), false) =
            (nearly_done, self.shared.started.get(), self.job().time, self.is_stopped())
        {
            let (at, sent) = (self.shared.nanos(at), self.counts.bytes);
            let rest = at.saturating_sub(*started) as f64 * left as f64
                / sent.saturating_sub(left).max(1) as f64;
            let round_trip = os::tcp_info::read(socket).and_then(|info| info.min_rtt);
            let end = at + (rest as u64).max(round_trip.unwrap_or_default().as_nanos() as u64);
            self.slot.ended.get_or_init(|| (end.min(self.shared.now()), Some(sent)));
        }
        Ok(())
    }

    /// Waits until nothing is `outstanding`, or it has not shrunk for `timeout`.
    pub(crate) fn await_zero(
        &self,
        socket: &Socket,
        timeout: Duration,
        mut outstanding: impl FnMut() -> Option<u64>,
    ) -> io::Result<()> {
        let began = Instant::now();
        let (mut min_bytes, mut progressed) = (u64::MAX, began);
        while let Some(left @ 1..) = outstanding() {
            if let Some(error) = socket.take_error()? {
                return Err(error);
            } else if left < min_bytes {
                (min_bytes, progressed) = (left, Instant::now());
            } else if progressed.elapsed() > timeout {
                return Err(io::ErrorKind::TimedOut.into());
            }
            if self.is_stopped() {
                break;
            }
            // Looking less often as time passes keeps the error a fixed share of the time.
            thread::park_timeout(
                (began.elapsed() / 16).clamp(Duration::from_micros(20), Duration::from_millis(1)),
            );
        }
        Ok(())
    }

    /// Notes the end of sending, with what `socket` has had acknowledged. Only the first call counts.
    pub fn end_sending(&mut self, socket: Option<&Socket>) {
        let waiting = socket.and_then(os::tcp_queue::unacknowledged);
        let acknowledged = waiting.map(|waiting| self.counts.bytes.saturating_sub(waiting));
        self.slot.ended.get_or_init(|| (self.shared.now(), acknowledged));
    }

    /// The same for datagrams. A thread that wakes after its deadline has not been sending meanwhile.
    pub(crate) fn end_datagrams(&mut self) {
        let due = self.deadline().unwrap_or(u64::MAX).max(self.counts.last_at.unwrap_or(0));
        self.slot.ended.get_or_init(|| (self.shared.now().min(due), None));
    }

    pub(crate) fn into_report(self) -> ThreadReport {
        ThreadReport { gap_errors: self.pacer.map(|pacer| pacer.gap_errors), ..self.report }
    }
}
