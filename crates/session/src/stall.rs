//! The one rule for when a direction's data has stopped moving.

use crate::Error;
use engine::Job;
use model::{Plan, Progress, Role, Work};
use std::time::{Duration, Instant};

const MAX_GAP_SECONDS: f64 = 600.0;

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

    pub fn check(&self, job: &Job, far_end: Role) -> Result<(), Error> {
        match self.idle > job.timeout {
            true => Err(Error::stalled(job.work, far_end, job.timeout)),
            false => Ok(()),
        }
    }
}

/// iperf3 paces in whole blocks, on every stream at once.
fn expected_gap(job: &Job) -> Duration {
    let block = job.length_bytes.unwrap_or(Plan::DEFAULT_BLOCK_BYTES);
    let bits = 8.0 * f64::from(block) * f64::from(job.burst.unwrap_or(1)) * f64::from(job.streams);
    let rate = job.rate_bits_per_second.filter(|_| job.work == Work::Receive);
    Duration::from_secs_f64(rate.map_or(0.0, |rate| bits / rate.max(1) as f64).min(MAX_GAP_SECONDS))
}
