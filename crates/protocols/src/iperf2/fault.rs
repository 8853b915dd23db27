//! Why a session ended early, in words for the user.

use crate::server::Refusal;
use model::units::format_time;
use os::connect::ConnectError;
use std::{io, net::SocketAddr, time::Duration};

fn time(duration: &Duration) -> String {
    format_time(duration.as_secs_f64())
}

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("interrupted before the test began")]
    Interrupted,
    /// A plan that iperf2 cannot express, or a request that this server does not grant.
    #[error("{0}")]
    Impossible(String),
    #[error(transparent)]
    Limit(#[from] Refusal),
    #[error(transparent)]
    Connect(ConnectError),
    #[error("the server refused the test: {0}")]
    Refused(String),
    #[error("nothing listens on UDP at {0}; an iperf2 server takes UDP only when started with -u")]
    UdpPortClosed(SocketAddr),
    #[error("the {peer} broke off the test: {}", os::describe(source))]
    Broken { peer: &'static str, source: io::Error },
    #[error("the server closed the connection without sending; it may be refusing the test")]
    ClosedAtOnce,
    #[error(
        "no datagram came from the server within {}: it has no -u, a firewall drops UDP, or it \
         refuses to send",
        time(.0)
    )]
    NoDatagrams(Duration),
    #[error("the {0} ended the test early")]
    EndedEarly(&'static str),
    #[error("no data {step} for {}; the {peer} or the path has stopped", time(waited))]
    Stalled { step: &'static str, peer: &'static str, waited: Duration },
    #[error("the server did not {step} within {}; is it an iperf2 server?", time(waited))]
    Silent { step: &'static str, waited: Duration },
    #[error(
        "no server report within {}: the server has no -u, a firewall drops UDP, or the server \
         refused the test",
        time(.0)
    )]
    NoReport(Duration),
    #[error(
        "the server did not connect back to {transport} port {port} within {}. A firewall or NAT \
         on the way blocks it, or the server refuses to. Let that port in, or use a server that \
         sends on the client's own connection: iperf 2.1 or later, or goodput",
        time(waited)
    )]
    NoConnectBack { transport: &'static str, port: u16, waited: Duration },
    #[error("cannot connect back to the client: {0}")]
    ConnectBack(ConnectError),
    #[error("{}", os::describe(.0))]
    Local(#[from] io::Error),
}

impl From<ConnectError> for Fault {
    fn from(error: ConnectError) -> Self {
        match error {
            ConnectError::Stopped => Self::Interrupted,
            error => Self::Connect(error),
        }
    }
}

impl Fault {
    /// A failure of this host, with what was being tried.
    pub(super) fn cannot(what: impl std::fmt::Display) -> impl FnOnce(io::Error) -> Self {
        move |error| Self::Impossible(format!("cannot {what}: {}", os::describe(&error)))
    }
}
