//! Lets a fast stream's data gather, so that its reader wakes for a batch and not for each packet.

use crate::{
    ack_thinning::{self, AckThinning},
    counts::Counts,
};
use os::{Socket, tcp_info, tcp_queue};
use std::{ops::RangeInclusive, time::Duration};

/// Below about 500 Mbit/s, every packet is counted as it comes.
const FAST_BYTES_PER_NANO: f64 = 0.0625;
/// Shorter than a busy sender's turn on its core, so that one stream of many is seen to be fast.
const PERIOD_NANOS: u64 = 500_000;
const REVIEW_NANOS: u64 = 5_000_000;
const WAIT_NANOS: RangeInclusive<u64> = 50_000..=1_000_000;
const MAX_BYTES: u64 = 4 << 20;

pub(crate) struct Batching<'a> {
    socket: Option<&'a Socket>,
    thinning: &'a AckThinning,
    /// The bytes that end a wait early; 1 while batching is off.
    threshold: u64,
    /// What the socket has been told.
    low_watermark: u64,
    wait: Duration,
    /// Whether nothing has been read since the last wait.
    is_dry: bool,
    /// The time and the count when the rate was last taken.
    period: Option<(u64, u64)>,
}

impl<'a> Batching<'a> {
    pub fn new(socket: Option<&'a Socket>, thinning: &'a AckThinning) -> Self {
        os::timer::minimize_slack();
        Self {
            socket: socket.filter(|_| tcp_queue::HAS_BATCHES),
            thinning,
            threshold: 1,
            low_watermark: 1,
            wait: Duration::ZERO,
            is_dry: false,
            period: None,
        }
    }

    /// Waits for a batch if batching is on. Returns whether the read must still wait itself.
    pub fn wait(&mut self) -> bool {
        let is_thinning = self.thinning.is_on();
        let Some(socket) = self.socket.filter(|_| is_thinning || self.threshold > 1) else {
            return true;
        };
        if std::mem::replace(&mut self.is_dry, true) {
            // The pause that has begun is no part of the next rate.
            self.period = None;
            self.set(1);
            return true;
        }
        if is_thinning {
            // The threshold is kept for the periods in between.
            self.apply(1);
            std::thread::sleep(ack_thinning::PAUSE);
        } else {
            self.apply(self.threshold);
            tcp_queue::await_batch(socket, self.wait);
        }
        false
    }

    /// After a read of `bytes`.
    pub fn follow(&mut self, bytes: u64, counts: &Counts) {
        self.is_dry = false;
        let (Some(socket), Some(first), Some(now)) = (self.socket, counts.first_at, counts.last_at)
        else {
            return;
        };
        self.thinning.follow(bytes, now);
        let (since, bytes_then) = *self.period.get_or_insert((now, counts.bytes));
        if now - since < if self.threshold > 1 { REVIEW_NANOS } else { PERIOD_NANOS } {
            return;
        }
        self.period = Some((now, counts.bytes));
        let rate = (counts.bytes - bytes_then) as f64 / (now - since) as f64;
        if rate < FAST_BYTES_PER_NANO {
            return self.set(1);
        }
        self.wait = max_wait(now - first);
        let round_trip = tcp_info::read(socket).and_then(|info| info.min_rtt);
        let in_flight = round_trip.map_or(u64::MAX, |time| (rate * time.as_nanos() as f64) as u64);
        let buffer = socket.recv_buffer_size().map_or(0, |size| size as u64);
        self.set(spare_room(buffer, in_flight));
    }

    /// One above 1 takes effect with the next wait.
    fn set(&mut self, threshold: u64) {
        self.threshold = threshold;
        if threshold == 1 {
            self.apply(1);
        }
    }

    fn apply(&mut self, bytes: u64) {
        if std::mem::replace(&mut self.low_watermark, bytes) != bytes {
            self.socket = self
                .socket
                .filter(|socket| tcp_queue::set_receive_low_watermark(socket, bytes as u32));
        }
    }
}

impl Drop for Batching<'_> {
    fn drop(&mut self) {
        self.set(1);
    }
}

/// The last bytes are counted up to one wait late, so it is a small share of the time so far.
fn max_wait(elapsed_nanos: u64) -> Duration {
    Duration::from_nanos((elapsed_nanos / 1000).clamp(*WAIT_NANOS.start(), *WAIT_NANOS.end()))
}

/// Waiting data comes out of the window, which is about half of the buffer. So a batch takes
/// what the path does not need, and next to nothing where the window may be the limit.
fn spare_room(buffer: u64, in_flight: u64) -> u64 {
    1 << (buffer / 4).saturating_sub(in_flight).max(buffer / 128).clamp(1, MAX_BYTES).ilog2()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_leaves_the_window_to_a_path_that_needs_it() {
        assert_eq!(spare_room(6 << 20, 100_000), 1 << 20);
        assert_eq!(spare_room(6 << 20, 3 << 20), 32 << 10);
        assert_eq!(spare_room(0, u64::MAX), 1);
    }

    #[test]
    fn a_wait_is_a_thousandth_of_the_time_so_far() {
        let waits = [1, 300, 10_000].map(|millis| max_wait(millis * 1_000_000).as_micros());
        assert_eq!(waits, [50, 300, 1000]);
    }
}
