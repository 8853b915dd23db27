//! The streams of one direction at one end, from their threads to their final count.

mod first_data;
mod latency;
mod progress;
mod streams;

pub use progress::StreamProgress;

use crate::{
    ByteStream, Job, Notify, Origin, Work,
    outcome::{self, Outcome},
    round_trips::Tally,
    sampler::{Reading, Sampler, StreamKind},
    tail::{self, Tail},
    tcp_monitor,
    timeline::{Timeline, keep_interval},
    worker::{Shared, ThreadReport},
};
use model::{Interval, IntervalEvent, StreamEnds, UdpSample};
use std::{
    cell::OnceCell,
    fs::File,
    io,
    sync::{Arc, atomic::Ordering},
    thread::JoinHandle,
    time::{Duration, Instant},
};

/// A receiver's clock waits this long for the first data before it starts without it.
const FIRST_DATA_WAIT: u64 = 1_000_000_000;
/// TCP's gauges are sampled this often, and at first more often, so that short tests have some.
const SAMPLE_NANOS: std::ops::RangeInclusive<u64> = 5_000_000..=100_000_000;

/// Dropping a group stops its threads and waits for them.
pub struct Group {
    shared: Arc<Shared>,
    notify: Notify,
    streams: Vec<Sampler>,
    threads: Vec<JoinHandle<ThreadReport>>,
    output: Option<File>,
    /// Where the threads are kept, as the first stream decided.
    node: OnceCell<Option<os::numa::Node>>,
    timeline: Option<Timeline>,
    next_sample: u64,
    intervals: Vec<Interval>,
    /// Set once the time is up, with the losses that do not count as the tail's.
    tail: Option<(Tail<Vec<Reading>>, u64)>,
    /// Whether the sender has been told to stop before its time.
    ending_early: bool,
    /// Of the current interval, and the transactions of the measured ones before it.
    recent_round_trips: Tally,
    round_trips: Tally,
}

impl Group {
    /// `notify` is woken whenever a stream ends.
    pub fn new(job: Job, notify: Notify) -> Self {
        let shared = Shared {
            ack_thinning: crate::ack_thinning::AckThinning::new(job.streams),
            budget: job.amount_bytes.unwrap_or(0).into(),
            job,
            epoch: Instant::now(),
            started: Default::default(),
            stop: false.into(),
            round_robin: Default::default(),
        };
        let (streams, threads, intervals) = Default::default();
        Self {
            shared: Arc::new(shared),
            notify,
            streams,
            threads,
            output: None,
            node: OnceCell::new(),
            timeline: None,
            next_sample: 0,
            intervals,
            tail: None,
            ending_early: false,
            recent_round_trips: Tally::default(),
            round_trips: Tally::default(),
        }
    }

    pub fn job(&self) -> &Job {
        &self.shared.job
    }

    pub fn stream_ends(&self) -> impl Iterator<Item = StreamEnds> {
        self.streams.iter().map(|stream| stream.ends.clone())
    }

    /// Starts the clock and lets the senders go. Only the first call counts.
    pub fn start(&mut self) {
        if self.shared.started.get().is_some() {
            return;
        }
        let now = *self.shared.started.get_or_init(|| self.shared.now());
        self.next_sample = now + SAMPLE_NANOS.start();
        self.threads.iter().for_each(|thread| thread.thread().unpark());
    }

    /// Tells the streams to end. Receivers first take what has already arrived.
    pub fn stop(&self) {
        if self.shared.stop.swap(true, Ordering::Relaxed) {
            return;
        }
        for (stream, thread) in self.streams.iter().zip(&self.threads) {
            thread.thread().unpark();
            match (&stream.kind, self.job().work) {
                _ if stream.slot.done.load(Ordering::Acquire) => {}
                (StreamKind::Bytes(bytes), Work::Receive) => bytes.finish_receiving(),
                (StreamKind::Bytes(bytes), Work::Send) if self.job().close_when_done => {
                    bytes.finish_sending()
                }
                (StreamKind::Datagrams(socket), Work::Receive) => socket.finish_receiving(),
                _ => {}
            }
        }
    }

    /// Whether every stream has ended.
    pub fn is_done(&self) -> bool {
        self.streams.iter().all(|stream| stream.slot.done.load(Ordering::Acquire))
    }

    /// Why a stream ended, if one failed.
    pub fn error(&self) -> Option<&io::Error> {
        self.streams.iter().find_map(|stream| stream.slot.error.get())
    }

    fn instant(&self, nanos: u64) -> Instant {
        self.shared.epoch + Duration::from_nanos(nanos)
    }

    /// Fixes the origin once it is known; with `force`, now.
    fn fix_origin(&mut self, now: u64, force: bool) {
        let (None, Some(&started)) = (&self.timeline, self.shared.started.get()) else { return };
        let first_data =
            self.streams.iter().filter_map(|stream| stream.slot.counts.read().first_at).min();
        let origin = match (self.job().origin, first_data) {
            (Origin::FirstData, Some(first)) => first,
            (Origin::FirstData, None) if !force && now < started + FIRST_DATA_WAIT => return,
            (_, first) => first.map_or(started, |first| first.min(started)),
        };
        self.timeline = Some(Timeline::new(self.job(), origin));
    }

    /// Samples the streams, reports an interval if one has ended, and says when to call again.
    pub fn poll(&mut self, on_interval: &mut dyn FnMut(IntervalEvent)) -> Option<Instant> {
        let started = *self.shared.started.get()?;
        let now = self.shared.now();
        self.fix_origin(now, false);
        let next_reading = self.follow_tail(now);
        let tick_due = self.next_tick().is_some_and(|tick| now >= tick);
        if tick_due || now >= self.next_sample {
            self.sample_tcp(now);
            if self.job().transactions {
                self.collect_round_trips();
            }
            self.next_sample =
                now + ((now - started) / 4).clamp(*SAMPLE_NANOS.start(), *SAMPLE_NANOS.end());
        }
        if tick_due {
            let readings = self.read();
            let (at, bytes) = self.measured(now, &readings);
            if let Some((tail, _)) = &mut self.tail {
                tail.sample(at, bytes, readings.clone(), true);
            }
            self.close_interval(now, readings, on_interval);
        }
        let due = self.next_tick().into_iter().chain(next_reading).fold(self.next_sample, u64::min);
        Some(self.instant(due))
    }

    /// Once the streams have ended, only `finish` closes an interval. None ends within a tail
    /// that will be left out.
    fn next_tick(&self) -> Option<u64> {
        let ended = !self.streams.is_empty() && self.is_done();
        let held = self.tail.as_ref().is_some_and(|(tail, _)| tail.is_diluting());
        self.timeline.as_ref().filter(|_| !ended && !held)?.next_tick()
    }

    fn read(&self) -> Vec<Reading> {
        self.streams.iter().map(Sampler::read).collect()
    }

    /// The time and the bytes of the measured period, at `now`.
    fn measured(&self, now: u64, readings: &[Reading]) -> (u64, u64) {
        let zero = self.timeline.as_ref().map_or(now, |timeline| timeline.zero);
        let each = self.streams.iter().zip(readings);
        (now.saturating_sub(zero), each.map(|(stream, one)| stream.measured_delivery(one)).sum())
    }

    /// The far end has been told to stop sending, so what still comes is a tail.
    pub fn expect_end(&mut self) {
        self.ending_early = true;
    }

    /// Reads the counts while a tail lasts, and says when that is next due.
    fn follow_tail(&mut self, now: u64) -> Option<u64> {
        let (job, timeline) = (self.job(), self.timeline.as_ref().filter(|it| !it.warming_up)?);
        let receives = job.work == Work::Receive;
        let applies = job.amount_bytes.is_none()
            && job.file.is_none()
            && (receives || (job.await_delivery && job.stop_at_time))
            && self.streams.iter().all(|stream| matches!(stream.kind, StreamKind::Bytes(_)));
        let planned = job.time.map(|time| timeline.zero + time.as_nanos() as u64);
        let begins = if self.ending_early && receives { Some(now) } else { planned };
        if now < begins.filter(|_| applies && !self.is_done())? {
            return begins;
        }
        let (paced, readings) = (job.rate_bits_per_second, self.read());
        let (at, bytes) = self.measured(now, &readings);
        let losses = self.streams.iter().map(Sampler::losses).sum();
        match &mut self.tail {
            Some((tail, losses_before)) => {
                tail.sample(at, bytes, readings, false);
                tail.lossy |= losses > *losses_before;
                if !receives && tail.is_over() {
                    self.stop();
                }
            }
            // A retransmit that the receiver waits for may follow a gap of long before.
            None => {
                self.tail =
                    Some((Tail::new(at, bytes, readings, paced), if receives { 0 } else { losses }))
            }
        }
        Some(now + tail::SAMPLE_NANOS)
    }

    fn sample_tcp(&mut self, now: u64) {
        let since_start = Duration::from_nanos(
            now.saturating_sub(self.shared.started.get().copied().unwrap_or(0)),
        );
        self.streams.iter_mut().for_each(|stream| stream.sample_tcp(since_start));
    }

    fn close_interval(
        &mut self,
        now: u64,
        readings: Vec<Reading>,
        on_interval: &mut dyn FnMut(IntervalEvent),
    ) {
        let Some(timeline) = &mut self.timeline else { return };
        let span = timeline.close(now);
        let streams: Vec<_> = self
            .streams
            .iter_mut()
            .zip(readings)
            .map(|(stream, reading)| stream.close_interval(reading, span.start, span.end))
            .collect();
        if span.omitted && !timeline.warming_up {
            self.streams.iter_mut().for_each(Sampler::begin_measuring);
        }
        let Some(mut total) =
            total_interval(&streams).filter(|total| total.end > total.start || total.bytes > 0)
        else {
            return;
        };
        self.add_latency(&mut total, span.omitted);
        if !span.omitted {
            keep_interval(&mut self.intervals, total.clone());
        }
        on_interval(IntervalEvent {
            direction: self.shared.job.direction,
            omitted: span.omitted,
            total,
            streams,
        });
    }

    fn join(&mut self) -> Vec<ThreadReport> {
        self.stop();
        self.threads.drain(..).map(|thread| thread.join().unwrap_or_default()).collect()
    }

    /// Stops the streams, reports the last interval and returns this end's count.
    ///
    /// A sender's time ends with its last stream. A receiver's ends with its last data, but is
    /// at least `sent_for`: the time that the sender is known to have been sending after the
    /// warm-up. Without that, a path that went dead halfway would keep its early rate. Either
    /// leaves out a tail that only waited for retransmits.
    pub fn finish(
        mut self,
        sent_for: Duration,
        on_interval: &mut dyn FnMut(IntervalEvent),
    ) -> Outcome {
        let report = self.join();
        let now = self.shared.now();
        self.fix_origin(now, true);
        let ended_at = |stream: &Sampler| {
            stream.slot.ended.get().map(|(at, _)| *at).or(stream.slot.counts.read().last_at)
        };
        let zero = self.timeline.as_ref().map_or(now, |timeline| timeline.zero);
        let measuring = self.timeline.as_ref().is_some_and(|timeline| !timeline.warming_up);
        let floor = match self.job().work {
            Work::Receive if measuring => zero + sent_for.as_nanos() as u64,
            _ => zero,
        };
        let data_end = self.streams.iter().filter_map(ended_at).max().unwrap_or(0);
        let mut ends: Vec<_> =
            self.streams.iter().map(|stream| ended_at(stream).unwrap_or(0).max(floor)).collect();
        let last = ends.iter().copied().max().unwrap_or(floor);
        let readings = self.read();
        let (at, bytes) = self.measured(last, &readings);
        let cut = self.tail.take().and_then(|(tail, _)| tail.cut(at, bytes));
        let tail_cut = cut.is_some();
        let (end, readings) = cut.map_or((last, readings), |cut| (zero + cut.at, cut.readings));
        let counted_until = data_end.min(end);
        let end = end.max(counted_until + self.missed_time(counted_until, &readings, &report));
        ends.iter_mut().for_each(|own| *own = if *own == last { end } else { end.min(*own) });
        self.sample_tcp(last);
        self.close_interval(end, readings, on_interval);
        let measured =
            |end: u64| Duration::from_nanos(if measuring { (end - zero).max(1000) } else { 0 });
        let busy = Duration::from_nanos(
            last.saturating_sub(self.shared.started.get().copied().unwrap_or(last)),
        );
        let streams = self
            .streams
            .iter()
            .zip(&report)
            .zip(ends)
            .map(|((stream, report), end)| (stream, report, measured(end)));
        let mut outcome = outcome::assemble(
            &self.shared.job,
            &streams.collect::<Vec<_>>(),
            std::mem::take(&mut self.intervals),
            busy,
        );
        outcome.side.transactions = self.transactions(&outcome.side, &report);
        Outcome { tail_cut, ..outcome }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.join();
    }
}

fn total_interval(streams: &[Interval]) -> Option<Interval> {
    let first = streams.first()?;
    let basis = streams.iter().map(|stream| stream.basis).max()?;
    let mut total =
        Interval::new(first.start, first.end, streams.iter().map(|s| s.bytes).sum(), basis);
    total.tcp = tcp_monitor::total(&streams.iter().filter_map(|s| s.tcp).collect::<Vec<_>>());
    total.udp = UdpSample::total(&streams.iter().filter_map(|s| s.udp).collect::<Vec<_>>());
    Some(total)
}
