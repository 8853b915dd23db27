//! The ways in which an iperf2 test fails.

use model::{Role, Transport, units::format_duration};
use session::{Error, ErrorCode};
use std::{io, net::SocketAddr, time::Duration};

pub fn refused(reason: impl std::fmt::Display) -> Error {
    Error::denied(format!("the server refused the test: {reason}"))
}

pub fn udp_port_closed(address: SocketAddr) -> Error {
    let message = format!(
        "nothing listens on UDP at {address}; an iperf2 server takes UDP only when started with -u"
    );
    Error::new(ErrorCode::Refused, message)
}

pub fn broken(peer: Role, source: &io::Error) -> Error {
    let message = format!("the {} broke off the test: {}", peer.name(), os::describe(source));
    Error::new(ErrorCode::Closed, message)
}

pub fn closed_at_once() -> Error {
    let message = "the server closed the connection without sending; it may be refusing the test";
    Error::new(ErrorCode::Closed, message)
}

pub fn no_datagrams(waited: Duration) -> Error {
    let message = format!(
        "no datagram came from the server within {}: it has no -u, a firewall drops UDP, or it \
         refuses to send",
        format_duration(waited)
    );
    Error::new(ErrorCode::TimedOut, message)
}

pub fn ended_early(peer: Role) -> Error {
    Error::new(ErrorCode::Terminated, format!("the {} ended the test early", peer.name()))
}

pub fn silent(step: &str, waited: Duration) -> Error {
    Error::new(ErrorCode::TimedOut, wire::iperf2::silence(step, waited))
}

pub fn no_connect_back(transport: Transport, port: u16, waited: Duration) -> Error {
    let message = format!(
        "the server did not connect back to {} port {port} within {}. A firewall or NAT on the way \
         blocks it, or the server refuses to. Let that port in, or use a server that sends on the \
         client's own connection: iperf 2.1 or later, or goodput",
        transport.name(),
        format_duration(waited)
    );
    Error::new(ErrorCode::TimedOut, message)
}
