//! Client and server sessions, which join `wire` to `engine`, with the server's admission and
//! limits. Nothing here prints: a [`Watcher`] hears what happens.
//!
//! Internal to goodput: nothing here is a stable interface.

pub mod advice;
pub mod auth;
mod client;
pub mod http;
pub mod iperf2;
pub mod iperf3;
pub mod ndt7;
pub mod nuttcp;
mod record;
pub mod rfcomm;
pub mod server;
mod stall;
mod write;

pub use client::run_client;
pub use record::{RunBuilder, Watcher, new_id};
pub use stall::StallWatch;
pub use write::write_all;

/// Bytes from the system's secure generator.
pub(crate) fn random<const N: usize>() -> std::io::Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|error| std::io::Error::other(error.to_string()))?;
    Ok(bytes)
}

/// The kernel's estimate of a connection's round-trip time, or a cautious guess without one.
pub(crate) fn round_trip(socket: &os::Socket) -> std::time::Duration {
    os::tcp_info::read(socket).map_or(std::time::Duration::from_millis(50), |info| info.rtt)
}

/// A panic in one session must not take the shared state with it.
pub(crate) fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
