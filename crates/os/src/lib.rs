//! Sockets, counters and timers. Each file is one feature, with its fast path beside a portable
//! fallback. All of goodput's `unsafe` is here, and nothing here knows a protocol.
//!
//! Internal to goodput: nothing here is a stable interface.

#![allow(unsafe_code)]

pub mod bluetooth;
pub mod browser;
pub mod connect;
pub mod cpu;
pub mod daemon;
#[cfg(not(windows))]
mod ethernet;
pub mod fd_pass;
pub mod features;
pub mod host;
pub mod link;
pub mod listen;
pub mod multicast;
pub mod numa;
pub mod options;
pub mod ping;
pub mod process;
pub mod replace;
pub mod sctp;
#[cfg(any(linux_kernel, target_os = "macos"))]
mod sys;
pub mod tcp_info;
pub mod tcp_queue;
pub mod timer;
pub mod trace;
pub mod udp_port;
pub mod udp_receive;
pub mod udp_send;
pub mod wait;
#[cfg(not(windows))]
mod wifi;
#[cfg(windows)]
mod winsock;
pub mod zero_copy;

#[cfg(not(windows))]
pub use socket2::Socket;
use std::{io, net::SocketAddr};
#[cfg(windows)]
pub use winsock::Socket;

/// Whether a call only ran out of time or was interrupted, so that it may be tried again.
pub fn is_retry(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted)
}

/// An IPv4 address that a dual-stack socket shows as IPv6, as plain IPv4.
pub fn canonical(address: SocketAddr) -> SocketAddr {
    match address.ip().to_canonical() {
        ip if ip.is_ipv4() => SocketAddr::new(ip, address.port()),
        _ => address,
    }
}

pub fn local_address(socket: &Socket) -> Option<SocketAddr> {
    socket.local_addr().ok()?.as_socket().map(canonical)
}

pub fn remote_address(socket: &Socket) -> Option<SocketAddr> {
    socket.peer_addr().ok()?.as_socket().map(canonical)
}

/// The system's words for an error, without Rust's "(os error N)".
pub fn describe(error: &io::Error) -> String {
    #[cfg(windows)]
    if let Some(words) = winsock::posix_message(error) {
        return words.into();
    }
    let text = error.to_string();
    // Windows ends its own in a full stop.
    text.split_once(" (os error").map_or(&*text, |(words, _)| words.trim_end_matches('.')).into()
}

/// As [`describe`], for an error in connecting or binding to `address`.
pub fn describe_at(address: SocketAddr, error: &io::Error) -> String {
    use io::ErrorKind::{AddrNotAvailable, HostUnreachable, InvalidInput, NetworkUnreachable};
    match (address, error.kind()) {
        (
            SocketAddr::V6(v6),
            InvalidInput | AddrNotAvailable | HostUnreachable | NetworkUnreachable,
        ) if v6.ip().is_unicast_link_local() && v6.scope_id() == 0 => {
            let cause = describe(error);
            format!("{cause}; a link-local address needs its interface, as in {}%eth0", v6.ip())
        }
        _ => describe(error),
    }
}
