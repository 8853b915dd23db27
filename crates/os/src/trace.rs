//! Probes whose ICMP answers can be read without privileges, and the names of addresses.
//!
//! Which probes to send, and what the answers mean for a route, is left to the caller.

use std::net::{IpAddr, SocketAddr};

/// The port that traceroute uses, which firewalls know and nothing listens on.
pub const TRACE_PORT: u16 = 33_434;

/// What the network, or this host's kernel, said about a probe.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    /// Its hop limit ran out at a router.
    Expired,
    /// It arrived: nothing listens on its port, or it was a ping.
    PortClosed,
    /// There is no way on, or a firewall refused it.
    Unreachable,
    /// The next link carries packets of at most this size.
    TooBig { mtu: u32 },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Answer {
    pub verdict: Verdict,
    /// `None` when this host refused to send the probe.
    pub from: Option<IpAddr>,
    /// The start of the probe's payload. RFC 792 lets a router quote none of it.
    pub quoted: Vec<u8>,
}

pub use probing::Prober;

/// The name that the system's resolver has for `address`. It may block for many seconds.
pub fn name_of(address: IpAddr) -> Option<String> {
    probing::name_of(SocketAddr::new(address, 0))
}

#[cfg_attr(windows, path = "trace/windows.rs")]
#[cfg_attr(not(windows), path = "trace/unix.rs")]
mod probing;
