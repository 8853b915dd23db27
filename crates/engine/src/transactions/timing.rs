//! When a stream's requests are due, how long it waits for them, and its count of them.

use crate::{Worker, pacer::Oversleep, worker::Shared};
use std::{
    io,
    sync::{Arc, OnceLock, atomic::Ordering},
    time::{Duration, Instant},
};

/// How long requests that are on their way are awaited after a stop.
const WAIT_AFTER_STOP: Duration = Duration::from_millis(700);

/// The test's times, for either thread of a stream.
pub(super) struct Clock {
    shared: Arc<Shared>,
    pub start: Instant,
    measured_from: Instant,
    planned_end: Option<Instant>,
    stopped: OnceLock<Instant>,
}

impl Clock {
    /// Waits for the group to start.
    pub fn start(worker: &Worker) -> Self {
        worker.wait_for_start();
        let (shared, job) = (worker.shared.clone(), worker.job());
        let start = shared.epoch + Duration::from_nanos(shared.started.get().copied().unwrap_or(0));
        let measured_from = start + job.omit;
        let planned_end = job.time.map(|time| measured_from + time);
        Self { shared, start, measured_from, planned_end, stopped: OnceLock::new() }
    }

    /// Ends the requests now, as the session's stop does.
    pub fn stop(&self) {
        self.stopped.get_or_init(Instant::now);
    }

    /// From when no more requests are due, if that is known yet.
    pub fn end(&self) -> Option<Instant> {
        if self.shared.stop.load(Ordering::Relaxed) {
            self.stop();
        }
        self.planned_end.into_iter().chain(self.stopped.get().copied()).min()
    }

    pub fn is_stopped(&self) -> bool {
        self.end();
        self.stopped.get().is_some()
    }

    pub fn is_due(&self, at: Instant) -> bool {
        self.end().is_none_or(|end| at < end)
    }

    /// Whether the end is more than `wait` ago, or a stop long enough.
    pub fn is_past_end(&self, wait: Duration) -> bool {
        self.end().is_some_and(|end| Instant::now() > end + wait)
            || self.stopped.get().is_some_and(|at| at.elapsed() > WAIT_AFTER_STOP)
    }

    /// Whether even a reliable stream's responses are awaited no longer.
    pub fn is_over(&self) -> bool {
        self.is_past_end(self.shared.job.timeout)
    }

    /// Sleeps, and spins for the last microseconds, since lateness counts as latency. Returns false
    /// at once if the requests end before `due`.
    pub fn await_due(&self, due: Instant, gap: Duration, oversleep: &mut Oversleep) -> bool {
        let margin = oversleep.margin(gap.as_nanos().min(1 << 40) as u64, self.shared.job.streams);
        let wake = due.checked_sub(Duration::from_nanos(margin)).unwrap_or(due);
        while let Some(left) = wake.checked_duration_since(Instant::now()) {
            if !self.is_due(due) {
                return false;
            }
            os::timer::park(left.min(crate::IO_TIMEOUT));
            if let Some(late) = Instant::now().checked_duration_since(wake) {
                oversleep.record(late.as_nanos() as u64);
            }
        }
        while Instant::now() < due {
            os::timer::spin();
        }
        self.is_due(due) && !self.is_stopped() && !self.is_over()
    }

    pub fn is_measured(&self, due: Instant) -> bool {
        due >= self.measured_from
    }
}

pub(super) fn oversleep() -> Oversleep {
    os::timer::minimize_slack();
    Oversleep::new(os::timer::MIN_SLEEP.as_nanos() as u64)
}

/// Evenly spaced times, numbered from 1.
#[derive(Debug, Clone, Copy)]
pub(super) struct Schedule {
    pub first: Instant,
    pub gap_seconds: f64,
}

impl Schedule {
    pub fn gap(&self) -> Duration {
        Duration::from_secs_f64(self.gap_seconds)
    }

    pub fn due(&self, number: u64) -> Instant {
        self.first + Duration::from_secs_f64((number - 1) as f64 * self.gap_seconds)
    }

    fn count_before(&self, time: Instant) -> u64 {
        let seconds = time.saturating_duration_since(self.first).as_secs_f64();
        let near = (seconds / self.gap_seconds) as u64;
        (near.max(1)..near + 3).take_while(|number| self.due(*number) < time).last().unwrap_or(0)
    }

    /// How many after the first `skipped` were due in the measured period.
    pub fn measured_after(&self, skipped: u64, clock: &Clock) -> u64 {
        let before = skipped.max(self.count_before(clock.measured_from));
        self.count_before(clock.end().unwrap_or_else(Instant::now)).saturating_sub(before)
    }
}

/// What one stream has asked and had answered.
pub(super) struct Account<'a> {
    worker: &'a mut Worker,
    clock: &'a Clock,
    request_bytes: u64,
    /// Of the measured period.
    pub due: u64,
    answered: u64,
    last_answer: Option<Instant>,
    least: Option<Duration>,
    /// When the first request since the last response was due.
    waiting_since: Option<Instant>,
}

impl<'a> Account<'a> {
    pub fn new(worker: &'a mut Worker, clock: &'a Clock, request_bytes: usize) -> Self {
        let (due, answered, last_answer, least, waiting_since) = Default::default();
        let request_bytes = request_bytes as u64;
        Self { worker, clock, request_bytes, due, answered, last_answer, least, waiting_since }
    }

    /// Takes one request from the job's amount, if it has one. False once that is used up.
    pub fn claim(&self) -> bool {
        self.worker.claim(self.request_bytes) > 0
    }

    pub fn sleep_until(&self, time: Instant) -> bool {
        self.worker.sleep_until(time)
    }

    pub fn await_response(&mut self, due: Instant) {
        self.waiting_since.get_or_insert(due.max(self.last_answer.unwrap_or(due)));
    }

    pub fn asked(&mut self, due: Instant) {
        self.due += u64::from(self.clock.is_measured(due));
        self.await_response(due);
    }

    /// Records a response that has just come, and gives its round trip.
    pub fn answered(&mut self, due: Instant) -> Duration {
        let now = Instant::now();
        let round_trip = now.saturating_duration_since(due);
        self.worker.job().round_trips.iter().for_each(|all| all.record(round_trip));
        self.worker.count(self.request_bytes);
        self.answered += u64::from(self.clock.is_measured(due));
        self.least = Some(self.least.map_or(round_trip, |least| least.min(round_trip)));
        (self.last_answer, self.waiting_since) = (Some(now), None);
        round_trip
    }

    /// As for data, an outage is waited out once something has moved.
    pub fn has_stalled(&self) -> bool {
        let job = self.worker.job();
        let limit = if self.last_answer.is_some() { job.max_outage } else { job.timeout };
        self.waiting_since.is_some_and(|since| since.elapsed() > limit)
    }

    /// Books what is unanswered and the stream's end. That is its last response, but a schedule's
    /// last request was due a round trip before.
    pub fn close(self, result: io::Result<()>, scheduled: bool) -> io::Result<()> {
        let (clock, stalled) = (self.clock, self.has_stalled());
        if scheduled && result.is_ok() && !stalled {
            clock.planned_end.inspect(|end| _ = self.worker.sleep_until(*end));
        }
        let now = Instant::now();
        let transit = self.least.filter(|_| scheduled).unwrap_or_default();
        let last = self.last_answer.map_or(clock.start, |at| at - transit);
        let end = self.worker.shared.nanos(last.max(clock.end().map_or(now, |end| end.min(now))));
        self.worker.slot.ended.get_or_init(|| (end, None));
        self.worker.report.unanswered = self.due.saturating_sub(self.answered);
        match result {
            // Stopping a stream breaks it.
            Err(_) if self.worker.is_stopped() => Ok(()),
            Ok(()) if stalled => Err(io::ErrorKind::TimedOut.into()),
            result => result,
        }
    }
}

#[cfg(test)]
#[test]
fn a_schedule_has_exactly_its_rate_in_a_whole_second() {
    let first = Instant::now();
    for per_second in [1, 3, 7, 49, 100, 1000, 99_999] {
        let schedule = Schedule { first, gap_seconds: 1.0 / f64::from(per_second) };
        let counts =
            [0, 1, 10].map(|seconds| schedule.count_before(first + Duration::from_secs(seconds)));
        assert_eq!(counts, [0, 1, 10].map(|seconds| seconds * per_second as u64));
    }
}
