//! How threads tell a session that something happened.

use crate::Cancel;
use std::{
    sync::{Arc, Condvar, Mutex, PoisonError},
    time::{Duration, Instant},
};

/// Wakes one waiting session. A wake-up while nobody waits is remembered. Clones share it.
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

    /// Waits to be woken, until `deadline` and for at most [`Cancel::CHECK_EVERY`].
    pub fn wait(&self, deadline: Option<Instant>) {
        let left =
            deadline.map_or(Duration::MAX, |at| at.saturating_duration_since(Instant::now()));
        let woken = self.0.0.lock().unwrap_or_else(PoisonError::into_inner);
        let waited =
            self.0.1.wait_timeout_while(woken, left.min(Cancel::CHECK_EVERY), |woken| !*woken);
        *waited.unwrap_or_else(PoisonError::into_inner).0 = false;
    }
}
