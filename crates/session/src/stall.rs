//! The one rule for when a direction's data has stopped moving.

use crate::Error;
use engine::Job;
use model::{Plan, Progress, Role, Work};
use std::time::{Duration, Instant};

const MAX_GAP_SECONDS: f64 = 600.0;
/// How far past its planned end a test waits for an outage to pass.
const MAX_OVERRUN: Duration = Duration::from_secs(20);
/// Less than any full segment: a header may pass where data cannot.
const MIN_SEGMENT_BYTES: u64 = 536;

#[derive(Debug, Default)]
pub(crate) struct StallTimer {
    /// The most bytes seen delivered, and since when.
    last: Option<(u64, Instant)>,
    idle: Duration,
}

impl StallTimer {
    pub fn update(&mut self, job: &Job, progress: &Progress, now: Instant) {
        // With all delivered, a sender waits for its pacer or its file, and not for the path.
        let holds_back = job.work == Work::Send
            && progress.delivered_bytes >= progress.bytes
            && (job.rate_bits_per_second.is_some() || job.file.is_some());
        let running = progress.elapsed.is_some() && !progress.done && !holds_back;
        let unmoved = self.last.filter(|(bytes, _)| running && *bytes >= progress.delivered_bytes);
        let (_, since) = *self.last.insert(unmoved.unwrap_or((progress.delivered_bytes, now)));
        self.idle = now.saturating_duration_since(since).saturating_sub(expected_gap(job));
    }

    /// How long nothing has moved, beyond the gaps that a low rate explains.
    pub fn idle(&self) -> Duration {
        self.idle
    }

    /// An outage is waited out, unless nothing has moved yet, the test is long over, or it keeps
    /// `others_waiting`.
    pub fn check(
        &self,
        job: &Job,
        progress: &Progress,
        far_end: Role,
        others_waiting: bool,
    ) -> Result<(), Error> {
        let never_moved = progress.delivered_bytes < MIN_SEGMENT_BYTES;
        let overdue = job
            .time
            .zip(progress.elapsed)
            .is_some_and(|(time, elapsed)| elapsed > job.omit + time + MAX_OVERRUN);
        let limit =
            if never_moved || overdue || others_waiting { job.timeout } else { job.max_outage };
        if self.idle <= limit {
            return Ok(());
        }
        let waited = if overdue { self.idle } else { limit };
        let error = Error::stalled(job.work, far_end, waited);
        Err(match never_moved {
            true => error.map(|text| {
                format!(
                    "{text}. Small packets passed, so the path may drop large ones (an MTU black \
                     hole): try a smaller --mss or --length, or 'goodput diagnose'"
                )
            }),
            false => error,
        })
    }
}

/// iperf3 paces in whole blocks, on every stream at once.
fn expected_gap(job: &Job) -> Duration {
    let block = job.length_bytes.unwrap_or(Plan::DEFAULT_BLOCK_BYTES);
    let bits = 8.0 * f64::from(block) * f64::from(job.burst.unwrap_or(1)) * f64::from(job.streams);
    let rate = job.rate_bits_per_second.filter(|_| job.work == Work::Receive);
    Duration::from_secs_f64(rate.map_or(0.0, |rate| bits / rate.max(1) as f64).min(MAX_GAP_SECONDS))
}
