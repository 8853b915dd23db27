//! Why an iperf3 test failed, in words for the user.

use crate::{auth::AuthError, server::Refusal};
use model::{Role, units::format_time};
use os::{connect::ConnectError, describe, options::OptionError};
use std::{io, net::SocketAddr, time::Duration};
use wire::iperf3::{ErrorCode, ProtocolError};

fn time(duration: &Duration) -> String {
    format_time(duration.as_secs_f64())
}

fn explain(code: &ErrorCode, errno: &i32) -> String {
    match (code.meaning(), errno) {
        (Some(meaning), _) => meaning.into(),
        (None, 0) => format!("its error number is {}", code.0),
        (None, errno) => format!("its error number is {}, with errno {errno}", code.0),
    }
}

/// `peer` is the role of the other end, and `step` what was being waited for.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Connect(#[from] ConnectError),
    #[error(transparent)]
    Option(#[from] OptionError),
    #[error(transparent)]
    Auth(#[from] AuthError),
    #[error("no password for the login; set GOODPUT_PASSWORD")]
    NoPassword,
    #[error("the {} said nothing for {} while goodput waited for {step}", peer.name(), time(waited))]
    Silent { peer: Role, step: &'static str, waited: Duration },
    #[error("the {} closed the connection while goodput waited for {step}", peer.name())]
    Closed { peer: Role, step: &'static str },
    #[error(
        "the server closed the connection after the login: authentication failed; check the user name, the password, the key, both clocks and --pkcs1-padding"
    )]
    ClosedAfterLogin,
    #[error("lost the connection to the {}: {}", peer.name(), describe(source))]
    Lost { peer: Role, source: io::Error },
    #[error("the {} does not follow the iperf3 protocol: {source}; check the port and the kind of target", peer.name())]
    Protocol { peer: Role, source: ProtocolError },
    #[error("the server is busy running a test, or does not allow this address; try again later")]
    Busy,
    #[error("the server refused the test: {}", explain(code, errno))]
    Server { code: ErrorCode, errno: i32 },
    /// A goodput server's own words.
    #[error("{0}")]
    Refused(String),
    /// This server will not run a test for someone else.
    #[error("{0}")]
    Denied(String),
    /// This server's limits ended the test.
    #[error(transparent)]
    Limit(#[from] Refusal),
    #[error("the {} has terminated the test early", .0.name())]
    Terminated(Role),
    #[error(
        "UDP set-up with {address} got no answer in {}; a firewall may block UDP to that port, or the one set-up datagram was lost",
        time(waited)
    )]
    UdpSetUp { address: SocketAddr, waited: Duration },
    #[error("cannot listen for SCTP on port {port}: {}", describe(source))]
    SctpListen { port: u16, source: io::Error },
    #[error("the client opened {opened} of {wanted} streams in time; a firewall may block them")]
    MissingStreams { opened: usize, wanted: usize },
    #[error("no data moved for {}; the {} or the path has gone", time(waited), peer.name())]
    Stalled { peer: Role, waited: Duration },
    #[error("a data stream failed: {0}")]
    Stream(String),
    #[error("cannot set up the test: {}", describe(.0))]
    Resources(#[from] io::Error),
    #[error("interrupted before the test began")]
    Interrupted,
}
