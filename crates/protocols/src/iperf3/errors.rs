//! The ways in which an iperf3 test fails. `peer` is the other end, and `step` what was awaited.

use model::{Role, units::format_duration};
use session::{Error, ErrorCode, Refusal};
use std::{io, net::SocketAddr, time::Duration};
use wire::iperf3::{ErrorCode as WireCode, ProtocolError};

pub(super) fn closed(peer: Role, step: &str) -> Error {
    let peer = peer.name();
    let message = format!("the {peer} closed the connection while goodput waited for {step}");
    Error::new(ErrorCode::Closed, message)
}

pub(super) fn closed_after_login() -> Error {
    Error::new(
        ErrorCode::Authentication,
        "the server closed the connection after the login: authentication failed; check the user \
         name, the password, the key, both clocks and --pkcs1-padding",
    )
}

pub(super) fn lost(peer: Role, source: &io::Error) -> Error {
    let code = match source.kind() {
        io::ErrorKind::ConnectionReset | io::ErrorKind::BrokenPipe => ErrorCode::Closed,
        _ => ErrorCode::Lost,
    };
    Error::new(
        code,
        format!("lost the connection to the {}: {}", peer.name(), os::describe(source)),
    )
}

pub(super) fn not_iperf3(peer: Role, source: &ProtocolError) -> Error {
    Error::protocol(format!(
        "the {} does not follow the iperf3 protocol: {source}; check the port and the kind of target",
        peer.name()
    ))
}

pub(super) fn busy() -> Error {
    let message =
        "the server is busy running a test, or does not allow this address; try again later";
    Error::new(ErrorCode::Busy, message)
}

/// An iperf3 server's refusal.
pub(super) fn refused(code: WireCode, errno: i32) -> Error {
    let reason = match (code.meaning(), errno) {
        (Some(meaning), _) => meaning.into(),
        (None, 0) => format!("its error number is {}", code.0),
        (None, errno) => format!("its error number is {}, with errno {errno}", code.0),
    };
    let login = code == WireCode::AUTHENTICATION;
    let code = if login { ErrorCode::Authentication } else { ErrorCode::Denied };
    Error::new(code, format!("the server refused the test: {reason}"))
}

pub(super) fn terminated(by: Role) -> Error {
    Error::new(ErrorCode::Terminated, format!("the {} has terminated the test early", by.name()))
}

pub(super) fn udp_set_up(address: SocketAddr, waited: Duration) -> Error {
    let message = format!(
        "UDP set-up with {address} got no answer in {}; a firewall may block UDP to that port, or \
         the one set-up datagram was lost",
        format_duration(waited)
    );
    Error::new(ErrorCode::UdpUnanswered, message)
}

/// The nearest of iperf3's codes. `None` is "busy", which has none.
pub(super) fn wire_code(error: &Error) -> Option<WireCode> {
    Some(match (error.refusal(), error.code()) {
        (Some(Refusal::Streams(_)), _) => WireCode::STREAM_COUNT,
        (Some(Refusal::Duration(_)), _) => WireCode::DURATION,
        (Some(Refusal::Rate(_)), _) => WireCode::RATE_LIMIT,
        (Some(Refusal::Block(_)), _) => WireCode::BLOCK_SIZE,
        (Some(Refusal::Authentication), _) => WireCode::AUTHENTICATION,
        (Some(Refusal::OtherAddress(_)), _) => WireCode::STREAM_SET_UP,
        (Some(_), _) | (_, ErrorCode::Local | ErrorCode::Interrupted) => return None,
        (_, ErrorCode::Protocol) => WireCode::BAD_PARAMETERS,
        (_, ErrorCode::SocketSetUp) => WireCode::CANNOT_LISTEN,
        (_, ErrorCode::Stalled | ErrorCode::TimedOut) => WireCode::NO_DATA,
        _ => WireCode::STREAM_SET_UP,
    })
}

/// `program` is that of a goodput server.
pub(super) fn no_transactions(plan: &model::Plan, program: Option<&str>) -> Error {
    let flag = plan.workload.name();
    Error::unsupported(match program {
        Some(program) => format!(
            "the server's {} is too old to answer --{flag}; update it",
            model::text::printable(program, 40)
        ),
        None => format!(
            "iperf3 cannot answer --{flag}; run 'goodput serve' there, or for --rr over TCP test \
             iperf2://HOST against 'iperf -s'"
        ),
    })
}
