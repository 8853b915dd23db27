//! Asks for the next message without sleeping, where it comes sooner than a thread wakes.

use super::{GiveUp, receive_all};
use crate::{ByteStream, Worker};
use std::{
    io,
    time::{Duration, Instant},
};

/// Longer than a peer takes that has to be woken itself.
const LIMIT: Duration = Duration::from_micros(150);
const MAX_SKIPPED: u32 = 4096;

/// A spin in vain costs CPU, and on a core that the peer shares it costs time. So each doubles the
/// messages that are awaited asleep.
pub struct Spin {
    is_allowed: bool,
    skipped: u32,
    to_skip: u32,
    spun: Duration,
}

impl Spin {
    /// For a stream that has its group to itself; more might outnumber the cores.
    pub fn of(worker: &Worker) -> Self {
        let is_allowed = cfg!(target_os = "linux") && worker.job().streams == 1;
        // The first messages often wait for the start of the test.
        Self { is_allowed, skipped: 0, to_skip: 8, spun: Duration::ZERO }
    }

    pub fn never() -> Self {
        Self { is_allowed: false, skipped: 0, to_skip: 0, spun: Duration::ZERO }
    }

    /// As [`receive_all`].
    pub fn receive_all(
        &mut self,
        stream: &dyn ByteStream,
        buffer: &mut [u8],
        give_up: GiveUp,
    ) -> io::Result<bool> {
        if !self.is_allowed || self.to_skip > 0 {
            self.to_skip = self.to_skip.saturating_sub(1);
            return receive_all(stream, buffer, give_up);
        }
        let (began, mut waited) = (Instant::now(), Duration::ZERO);
        let read = loop {
            match stream.receive(buffer, false) {
                Err(error) if os::is_retry(&error) => waited = began.elapsed(),
                read => break read?,
            }
            if waited >= LIMIT {
                break 0;
            }
        };
        self.spun += waited.min(LIMIT);
        if waited >= LIMIT {
            self.skipped = (2 * self.skipped).clamp(4, MAX_SKIPPED);
            self.to_skip = self.skipped;
        } else {
            // So it takes many hits to make up for one miss.
            self.skipped -= self.skipped.div_ceil(32);
        }
        Ok(read == buffer.len() || receive_all(stream, &mut buffer[read..], give_up)?)
    }

    /// Keeps the spinning so far from being taken for a shortage of CPU.
    pub fn report(&mut self, worker: &mut Worker) {
        worker.report.spun += std::mem::take(&mut self.spun);
    }
}
