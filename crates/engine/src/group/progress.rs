//! What a running group has counted so far.

use super::Group;
use crate::counts::Counts;
use model::Progress;
use std::{sync::atomic::Ordering, time::Duration};

/// What one stream has counted, warm-up included.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct StreamProgress {
    /// Once it is set, the counts are final.
    pub done: bool,
    pub bytes: u64,
    pub datagrams: u64,
    pub highest: u64,
    pub reordered: u64,
    /// Datagrams that the sending host dropped.
    pub dropped: u64,
    pub jitter: Option<Duration>,
}

impl Group {
    pub fn progress(&self) -> Progress {
        // In this order: a stream's error and counts are final once it is done.
        let (done, failed) = (self.is_done(), self.error().is_some());
        let elapsed = self.shared.started.get().map(|at| self.instant(*at).elapsed());
        let mut progress = Progress { done, failed, elapsed, ..Progress::default() };
        for stream in &self.streams {
            let counts = stream.slot.counts.read();
            progress.bytes += counts.bytes;
            progress.delivered_bytes += stream.delivered(&counts);
            progress.measured_bytes += stream.measured_bytes(&counts);
            progress.datagrams += counts.datagrams;
            progress.accounted_datagrams =
                progress.accounted_datagrams.saturating_add(stream.accounted_datagrams(&counts));
            progress.last_data = progress.last_data.max(counts.last_at.map(|at| self.instant(at)));
        }
        if let Some((tail, _)) = &self.tail {
            (progress.in_tail, progress.tail_over) = (tail.has_moved(), tail.is_over());
        }
        let timeline = self.timeline.as_ref().filter(|timeline| !timeline.warming_up);
        progress.measured = timeline.map(|timeline| self.instant(timeline.zero).elapsed());
        progress
    }

    /// In the order in which the streams were added.
    pub fn stream_progress(&self) -> impl Iterator<Item = StreamProgress> {
        self.streams.iter().map(|stream| {
            let done = stream.slot.done.load(Ordering::Acquire);
            let Counts { bytes, datagrams, highest, reordered, dropped, jitter_nanos, .. } =
                stream.slot.counts.read();
            let jitter = jitter_nanos.map(Duration::from_nanos);
            StreamProgress { done, bytes, datagrams, highest, reordered, dropped, jitter }
        })
    }
}
