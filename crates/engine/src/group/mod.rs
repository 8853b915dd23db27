//! The streams of one direction at one end, from their threads to their final count.

mod progress;
mod streams;

pub use progress::StreamProgress;

use crate::{
    ByteStream, Job, Notify, Origin, Work,
    outcome::{self, Outcome},
    sampler::{Sampler, StreamKind},
    tcp_monitor,
    timeline::{Timeline, keep_interval},
    worker::{Shared, ThreadReport},
};
use model::{Interval, IntervalEvent, StreamEnds, UdpSample};
use std::{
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
    timeline: Option<Timeline>,
    next_sample: u64,
    intervals: Vec<Interval>,
}

impl Group {
    /// `notify` is woken whenever a stream ends.
    pub fn new(job: Job, notify: Notify) -> Self {
        let shared = Shared {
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
            timeline: None,
            next_sample: 0,
            intervals,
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
        let tick_due = self.next_tick().is_some_and(|tick| now >= tick);
        if tick_due || now >= self.next_sample {
            self.sample_tcp(now);
            self.next_sample =
                now + ((now - started) / 4).clamp(*SAMPLE_NANOS.start(), *SAMPLE_NANOS.end());
        }
        if tick_due {
            self.close_interval(now, on_interval);
        }
        Some(
            self.instant(
                self.next_tick().map_or(self.next_sample, |tick| tick.min(self.next_sample)),
            ),
        )
    }

    /// Once the streams have ended, only `finish` closes an interval.
    fn next_tick(&self) -> Option<u64> {
        let ended = !self.streams.is_empty() && self.is_done();
        self.timeline.as_ref().filter(|_| !ended)?.next_tick()
    }

    fn sample_tcp(&mut self, now: u64) {
        let since_start = Duration::from_nanos(
            now.saturating_sub(self.shared.started.get().copied().unwrap_or(0)),
        );
        self.streams.iter_mut().for_each(|stream| stream.sample_tcp(since_start));
    }

    fn close_interval(&mut self, now: u64, on_interval: &mut dyn FnMut(IntervalEvent)) {
        let Some(timeline) = &mut self.timeline else { return };
        let span = timeline.close(now);
        let streams: Vec<_> = self
            .streams
            .iter_mut()
            .map(|stream| stream.close_interval(span.start, span.end))
            .collect();
        if span.omitted && !timeline.warming_up {
            self.streams.iter_mut().for_each(Sampler::begin_measuring);
        }
        let Some(total) =
            total_interval(&streams).filter(|total| total.end > total.start || total.bytes > 0)
        else {
            return;
        };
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
    /// warm-up. Without that, a path that went dead halfway would keep its early rate.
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
        let ends: Vec<_> =
            self.streams.iter().map(|stream| ended_at(stream).unwrap_or(0).max(floor)).collect();
        let end = ends.iter().copied().max().unwrap_or(floor);
        self.sample_tcp(end);
        self.close_interval(end, on_interval);
        let measured =
            |end: u64| Duration::from_nanos(if measuring { (end - zero).max(1000) } else { 0 });
        let busy = Duration::from_nanos(
            end.saturating_sub(self.shared.started.get().copied().unwrap_or(end)),
        );
        let streams = self
            .streams
            .iter()
            .zip(&report)
            .zip(ends)
            .map(|((stream, report), end)| (stream, report, measured(end)));
        outcome::assemble(
            &self.shared.job,
            &streams.collect::<Vec<_>>(),
            std::mem::take(&mut self.intervals),
            busy,
        )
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
