//! Notices when a direction's data has stopped moving.

use engine::{Group, Work};
use std::time::{Duration, Instant};

#[derive(Debug)]
pub struct StallWatch {
    delivered: u64,
    since: Instant,
}

impl Default for StallWatch {
    fn default() -> Self {
        Self { delivered: 0, since: Instant::now() }
    }
}

impl StallWatch {
    /// How long `group` has moved nothing, beyond the gaps that a low rate explains. A UDP
    /// sender never stalls, since it cannot know.
    pub fn idle(&mut self, group: &Group) -> Duration {
        let (progress, job) = (group.progress(), group.job());
        let nothing_owed = job.work == Work::Send
            && progress.delivered_bytes >= progress.bytes
            && job.rate_bits_per_second.is_some();
        if progress.delivered_bytes != self.delivered || nothing_owed || group.is_done() {
            *self = Self { delivered: progress.delivered_bytes, since: Instant::now() };
        }
        // iperf3 paces in whole blocks, on every stream at once.
        let block = job.length_bytes.unwrap_or(model::Plan::DEFAULT_BLOCK_BYTES);
        let turn_bits =
            8.0 * f64::from(block) * f64::from(job.burst.unwrap_or(1)) * f64::from(job.streams);
        let gap = job
            .rate_bits_per_second
            .filter(|_| job.work == Work::Receive)
            .map_or(0.0, |rate| turn_bits / rate.max(1) as f64);
        self.since.elapsed().saturating_sub(Duration::from_secs_f64(gap.min(600.0)))
    }
}
