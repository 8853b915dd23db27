//! The ways in which a nuttcp test fails.

use model::{Role, units::format_duration};
use session::{Error, ErrorCode};
use std::time::Duration;
use wire::nuttcp::ControlError;

const NO_DATAGRAM: &str = "no datagram arrived";
const CHOOSE_PORT: &str = "choose another with --data-port (nuttcp's -p)";

pub fn silent(what: &str, waited: Duration) -> Error {
    let message = format!("gave up after waiting {} for {what}", format_duration(waited));
    Error::new(ErrorCode::TimedOut, message)
}

pub fn closed(peer: Role, what: &str) -> Error {
    let message = format!("the {} closed the control connection before {what}", peer.name());
    Error::new(ErrorCode::Closed, message)
}

/// The protocol has no codes: nuttcp sends its system's words, which differ between C libraries.
fn from_peer(otherwise: ErrorCode, message: String) -> Error {
    let known = [(" in use", ErrorCode::PortInUse), (NO_DATAGRAM, ErrorCode::UdpUnanswered)];
    let code = known.into_iter().find(|(words, _)| message.contains(words));
    Error::new(code.map_or(otherwise, |(_, code)| code), message)
}

pub fn reported(peer: Role, error: &str) -> Error {
    from_peer(ErrorCode::Terminated, format!("the {} reported: {error}", peer.name()))
}

pub fn handshake(error: ControlError) -> Error {
    let refused = matches!(error, ControlError::Refused(_));
    let code = if refused { Error::denied(&error).code() } else { ErrorCode::Protocol };
    from_peer(code, error.to_string())
}

pub fn data_port(port: u16, cause: Error) -> Error {
    let (code, reason) = match cause.code() {
        // A client that reads these words tries another port.
        ErrorCode::PortInUse => (ErrorCode::PortInUse, "already in use".into()),
        _ => (ErrorCode::Unreachable, cause.to_string()),
    };
    Error::new(code, format!("data port {port}: {reason}; {CHOOSE_PORT}"))
}

pub fn no_connection(port: u16) -> Error {
    let message = format!(
        "no data connection arrived on port {port}; a firewall or NAT may block it (nuttcp's -F \
         connects the other way)"
    );
    Error::new(ErrorCode::Unreachable, message)
}

pub fn no_datagrams(port: u16) -> Error {
    let message = format!(
        "{NO_DATAGRAM} on UDP port {port}; a firewall or NAT may block it. Open the port, or \
         {CHOOSE_PORT}"
    );
    Error::new(ErrorCode::UdpUnanswered, message)
}
