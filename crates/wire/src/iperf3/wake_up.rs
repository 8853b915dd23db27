//! Wakes an iperf3 client that has received its whole amount and not noticed.
//!
//! From 3.16 its streams run on threads, and its main loop looks at their count only when a
//! timer or the control connection wakes it. It would divide the amount by up to a second too
//! much. Repeating the "running" state changes nothing else.

use model::Progress;
use std::time::{Duration, Instant};

#[derive(Debug)]
pub(super) struct WakeUp {
    amount_bytes: u64,
    due: Option<Instant>,
    count: u32,
}

impl WakeUp {
    /// Time for the client's threads to read what has been delivered.
    const FIRST_AFTER: Duration = Duration::from_millis(2);
    const MAX_COUNT: u32 = 5;

    pub fn new(amount_bytes: u64) -> Self {
        Self { amount_bytes, due: None, count: 0 }
    }

    /// `Ok` if one is to be sent now, or else when to call again.
    pub fn poll(
        &mut self,
        sending: Option<Progress>,
        round_trip: Duration,
        now: Instant,
    ) -> Result<(), Option<Instant>> {
        if self.count >= Self::MAX_COUNT {
            return Err(None);
        } else if sending.is_some_and(|progress| progress.delivered_bytes < self.amount_bytes) {
            return Err(Some(now + 2 * Self::FIRST_AFTER));
        } else if now < *self.due.get_or_insert(now + Self::FIRST_AFTER) {
            return Err(self.due);
        }
        // Far apart, since one that crosses the client's end signal makes it end twice.
        self.due = Some(now + (2 * round_trip + Duration::from_millis(20)) * (1 << self.count));
        self.count += 1;
        Ok(())
    }
}
