//! What one end has counted so far, while data flows.

use std::time::{Duration, Instant};

/// What one end does in one direction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Work {
    Send,
    Receive,
}

impl Work {
    pub const ALL: [Self; 2] = [Self::Send, Self::Receive];
}

/// How far the streams of one direction have come, warm-up included unless said otherwise.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Progress {
    pub bytes: u64,
    /// For a TCP sender, acknowledged bytes; else the same as `bytes`.
    pub delivered_bytes: u64,
    pub measured_bytes: u64,
    pub datagrams: u64,
    /// For a receiver: the datagrams that have arrived or been assigned to the warm-up. It equals
    /// the number sent once nothing is outstanding.
    pub accounted_datagrams: u64,
    /// Time since the start; `None` before that.
    pub elapsed: Option<Duration>,
    /// Time since the warm-up ended; `None` before that.
    pub measured: Option<Duration>,
    /// When data last moved.
    pub last_data: Option<Instant>,
    /// Whether data has moved since the time was up.
    pub in_tail: bool,
    /// Whether what is still under way after the time would add nothing to the figure.
    pub tail_over: bool,
    /// Whether every stream has ended.
    pub done: bool,
    /// Whether any stream has failed.
    pub failed: bool,
}
