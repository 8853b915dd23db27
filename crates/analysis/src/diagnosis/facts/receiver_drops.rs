//! Datagrams that crossed the network and then found no room in the receiver's socket.

use super::path::{Path, is_dropped_by_receiver};
use crate::reading::UdpReading;
use model::diagnosis::Purpose;

/// Of the slowest step that had any.
#[derive(Debug, Clone, Copy)]
pub struct ReceiverDrops {
    pub sent: f64,
    pub dropped: u64,
    pub share: f64,
    pub buffer_bytes: Option<u64>,
}

pub(super) fn of(path: &Path) -> Option<ReceiverDrops> {
    let share = |step: &UdpReading| step.dropped_by_receiver() as f64 / step.datagrams as f64;
    let mut dropping = [path.full_sized(), path.udp(Purpose::Loss)].concat();
    dropping.retain(|step| share(step) > 0.01 || is_dropped_by_receiver(step));
    // No buffer helps a receiver that has no time left, and at such rates any is in that state.
    dropping.retain(|step| {
        let thread = &step.flow.receiver;
        let load = thread.busiest_thread_percent.unwrap_or(0) + thread.waiting_percent.unwrap_or(0);
        step.sent < 1e9 || load < 90
    });
    let slowest = dropping.iter().min_by(|a, b| a.sent.total_cmp(&b.sent))?;
    // One stall proves little, and any host drops UDP far above the rate that TCP reaches.
    let repeated = dropping.len() >= 2 || slowest.lossy_intervals().is_some_and(|count| count >= 4);
    (repeated && slowest.sent <= 1.3 * path.best_tcp()).then(|| ReceiverDrops {
        sent: slowest.sent,
        dropped: slowest.dropped_by_receiver(),
        share: share(slowest),
        buffer_bytes: slowest.flow.receiver.buffer_bytes,
    })
}
