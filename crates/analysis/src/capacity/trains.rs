//! The available bandwidth: the highest rate at which a short train builds no queue.

use super::{Phase, Step, Verdict};
use crate::reading::UdpReading;

const MAX_TRAINS: usize = 7;

pub(super) fn judge(reading: &UdpReading, background_loss: f64) -> Verdict {
    // A short queue is full at once, and then shows as loss.
    let expected = (background_loss + 0.002) * reading.datagrams as f64;
    if reading.saw_queueing() == Some(true) {
        Verdict::Delay
    } else if reading.lost_in_path() as f64 > expected + 3.0 * expected.sqrt() + 1.0 {
        Verdict::Loss
    } else {
        Verdict::Passed
    }
}

fn trains(steps: &[Step]) -> impl Iterator<Item = &Step> {
    steps.iter().filter(|step| step.phase == Phase::Train)
}

/// The highest rate that met no queue, and the lowest above it that met one.
pub(super) fn bounds(steps: &[Step], capacity: &Step) -> (Option<f64>, Option<f64>) {
    if capacity.delay_rise_seconds.is_none() {
        return (None, None);
    }
    let rates = |failed| {
        trains(steps).filter(move |s| s.failed() == failed).map(|step| step.bits_per_second)
    };
    let free = rates(false).fold(0.0, f64::max);
    (Some(free), rates(true).filter(|rate| *rate > free).reduce(f64::min))
}

/// `None` when there have been enough trains, or the receiver cannot time them.
pub(super) fn next_rate(steps: &[Step], capacity: &Step) -> Option<f64> {
    let (free, queued) = bounds(steps, capacity);
    let (free, whole, count) = (free?, capacity.sent_bits_per_second, trains(steps).count());
    match (count, queued) {
        (0, _) => Some(whole),
        (MAX_TRAINS.., _) | (_, None) => None,
        // Mostly the whole is free, and the first train only stood at the very edge.
        (1, _) => Some(0.96 * whole),
        (2, _) if free == 0.0 => Some(0.92 * whole),
        (_, Some(queued)) => (free < 0.94 * queued).then(|| free.midpoint(queued)),
    }
}
