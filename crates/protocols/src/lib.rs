//! The test protocols in both roles, and the server that they share. Each agrees on a test, opens
//! its streams and hands them to `session`. Nothing here prints.
//!
//! Internal to goodput: nothing here is a stable interface.

pub mod advice;
pub mod auth;
pub mod http;
pub mod iperf2;
pub mod iperf3;
pub mod ndt7;
pub mod nuttcp;
mod registry;
pub mod rfcomm;
mod sctp;
pub mod server;
mod write;

pub use registry::{Client, NativeClient, locate};
pub use write::write_all;

/// What arrives is offered to each in turn, so one that is less particular comes later.
const PROTOCOLS: &[&dyn registry::Protocol] =
    &[&ndt7::Ndt7, &nuttcp::Nuttcp, &iperf3::Iperf3, &rfcomm::Rfcomm, &iperf2::Iperf2];

/// Keeps a NAT from forgetting a control connection, which is idle throughout a test.
const CONTROL_KEEPALIVE: os::options::Keepalive = os::options::Keepalive {
    idle: Some(std::time::Duration::from_secs(2)),
    interval: Some(std::time::Duration::from_secs(2)),
    count: Some(127),
};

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
