//! Wakes an iperf3 client that has received its whole amount and not noticed.
//!
//! From 3.16 its streams run on threads, and its main loop looks at their count only when a
//! timer or the control connection wakes it. It would divide the amount by up to a second too
//! much. Repeating the "running" state changes nothing else.

use super::{Error, control::Control};
use engine::Group;
use std::time::{Duration, Instant};
use wire::iperf3::State;

#[derive(Debug, Default)]
pub(super) struct Nudge {
    due: Option<Instant>,
    count: u32,
}

impl Nudge {
    /// Time for the client's threads to read what has been delivered.
    const FIRST_AFTER: Duration = Duration::from_millis(2);
    const MAX: u32 = 5;

    /// Sends a nudge if one is due, and says when to call again.
    pub fn poll(
        &mut self,
        sending: Option<&Group>,
        control: &mut Control,
    ) -> Result<Option<Instant>, Error> {
        let now = Instant::now();
        let has_more = |group: &Group| {
            group.job().amount_bytes.is_none_or(|amount| group.progress().delivered_bytes < amount)
        };
        if self.count >= Self::MAX {
            return Ok(None);
        } else if sending.is_some_and(has_more) {
            return Ok(Some(now + 2 * Self::FIRST_AFTER));
        } else if *self.due.get_or_insert(now + Self::FIRST_AFTER) <= now {
            control.send(State::TestRunning)?;
            // Far apart, since one that crosses the client's end signal makes it end twice.
            self.due = Some(
                now + (2 * control.round_trip() + Duration::from_millis(20)) * (1 << self.count),
            );
            self.count += 1;
        }
        Ok(self.due)
    }
}
