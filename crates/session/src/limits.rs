//! Why a server refuses a test, and holding a running one to the server's limits.

use crate::ErrorCode;
use model::units::{format_duration, format_rate};
use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::{Duration, Instant},
};

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("the server is busy: its limit of tests at once is {0}; try again later")]
    Busy(usize),
    #[error("the server's limit of tests at once from one address is {0}; try again later")]
    BusyAddress(usize),
    #[error("the server's limit of streams is {0}")]
    Streams(u32),
    #[error(
        "the server's limit of streams in all tests together is {0}; use fewer, or try again later"
    )]
    TotalStreams(usize),
    #[error("the server has too few file descriptors left; use fewer streams, or try again later")]
    Descriptors,
    #[error("the server's limit on a test's duration is {}", format_duration(*.0))]
    Duration(Duration),
    #[error("the server's limit on a test's rate is {}; set --rate within it, or for requests --per-second", format_rate(*.0 as f64))]
    Rate(u64),
    #[error("the server's limit on the block size is {}", model::units::format_asked_size((*.0).into()))]
    Block(u32),
    #[error("the server does not allow this address")]
    Address,
    #[error(
        "authentication failed: the server needs a valid iperf3 login; check the user name, the password, the server's key and both clocks"
    )]
    Authentication,
    #[error(
        "the server sends UDP to a public address only after a TCP handshake; use the iperf3 protocol"
    )]
    Unverified,
    #[error(
        "UDP came from {0}, not from the address of the control connection, as behind a NAT with several addresses; the server sends to such a public address only with --allow-unverified-udp"
    )]
    OtherAddress(std::net::IpAddr),
    #[error("the server is shutting down")]
    Stopping,
    #[error("the client did not wait for its turn")]
    Left,
}

impl Refusal {
    pub fn code(&self) -> ErrorCode {
        match self {
            Self::Busy(_) | Self::BusyAddress(_) | Self::Stopping | Self::Left => ErrorCode::Busy,
            Self::TotalStreams(_) | Self::Descriptors => ErrorCode::Busy,
            Self::Authentication => ErrorCode::Authentication,
            _ => ErrorCode::Denied,
        }
    }
}

/// Holds a test to a duration and a rate, whatever it declared.
#[derive(Debug, Clone)]
pub struct Limiter {
    duration: Duration,
    bits_per_second: u64,
    rate_window: Duration,
    began: Instant,
    /// When the current rate window began, and the bytes moved by then.
    window: (Instant, u64),
    /// How many tests wait in the server's queue.
    pub waiting: Arc<AtomicUsize>,
}

impl Limiter {
    /// The rate is averaged over `rate_window`.
    pub fn new(
        duration: Duration,
        bits_per_second: u64,
        rate_window: Duration,
        now: Instant,
    ) -> Self {
        Self {
            duration,
            bits_per_second,
            rate_window,
            began: now,
            window: (now, 0),
            waiting: Arc::default(),
        }
    }

    pub(crate) fn keeps_others_waiting(&self) -> bool {
        self.waiting.load(Ordering::Relaxed) > 0
    }

    /// Call it often, with the bytes moved so far in the busier direction.
    pub fn check(&mut self, bytes: u64, now: Instant) -> Result<(), Refusal> {
        // A test of exactly the longest duration still has to set up and drain.
        const GRACE: Duration = Duration::from_secs(2);
        // iperf3 paces in blocks of 128 KiB, so a window may catch more than its share.
        const SLACK_BYTES: f64 = 256.0 * 1024.0;
        if now - self.began > self.duration + GRACE {
            return Err(Refusal::Duration(self.duration));
        }
        let elapsed = now - self.window.0;
        let seconds = elapsed.max(self.rate_window).as_secs_f64();
        let allowed = self.bits_per_second as f64 / 8.0 * 1.1 * seconds + SLACK_BYTES;
        if bytes.saturating_sub(self.window.1) as f64 > allowed {
            return Err(Refusal::Rate(self.bits_per_second));
        } else if elapsed >= self.rate_window {
            self.window = (now, bytes);
        }
        Ok(())
    }
}
