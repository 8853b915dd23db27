//! How threads tell a session that something happened.

use std::{
    sync::{
        Arc, Condvar, Mutex, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

/// A request to stop early. Clones share it.
#[derive(Debug, Clone, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    /// The longest that a wait may go without looking at its `Cancel`.
    pub const CHECK_EVERY: Duration = Duration::from_millis(50);

    pub fn new() -> Self {
        Self::default()
    }

    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    /// Sleeps, and returns false if cancelled meanwhile.
    pub fn sleep(&self, time: Duration) -> bool {
        let end = Instant::now() + time;
        while !self.is_cancelled() {
            match end.checked_duration_since(Instant::now()) {
                Some(left) => std::thread::sleep(left.min(Self::CHECK_EVERY)),
                None => return true,
            }
        }
        false
    }
}

/// Wakes one waiting session. A ring while nobody waits is remembered. Clones share it.
#[derive(Debug, Clone, Default)]
pub struct Notify(Arc<(Mutex<bool>, Condvar)>);

impl Notify {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn wake(&self) {
        *self.0.0.lock().unwrap_or_else(PoisonError::into_inner) = true;
        self.0.1.notify_all();
    }

    /// Waits for a ring, until `deadline` and for at most [`Cancel::CHECK_EVERY`].
    pub fn wait(&self, deadline: Option<Instant>) {
        let left =
            deadline.map_or(Duration::MAX, |at| at.saturating_duration_since(Instant::now()));
        let rung = self.0.0.lock().unwrap_or_else(PoisonError::into_inner);
        let waited =
            self.0.1.wait_timeout_while(rung, left.min(Cancel::CHECK_EVERY), |rung| !*rung);
        *waited.unwrap_or_else(PoisonError::into_inner).0 = false;
    }
}
