//! The kind of a failure, for programs. `docs/json.md` lists the names.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ErrorCode {
    /// The name has no address of the IP version asked for.
    UnknownHost,
    /// Nothing listens at that port.
    Refused,
    /// There is no route, or a firewall rejects the connection.
    Unreachable,
    /// The far end did not answer a step in time.
    TimedOut,
    /// Datagrams were sent, and none got through.
    UdpUnanswered,
    /// The server may take the test later.
    Busy,
    /// The server does not grant the test, or the file.
    Denied,
    /// The login failed, or the server's identity could not be verified.
    Authentication,
    /// The protocol, the peer or this build cannot do what was asked.
    Unsupported,
    /// The peer said something that its protocol does not allow.
    Protocol,
    /// The peer closed or reset the connection.
    Closed,
    /// The connection failed in another way.
    Lost,
    /// The peer ended the test early.
    Terminated,
    /// No data moved for too long.
    Stalled,
    /// A data stream broke.
    StreamFailed,
    /// A port that is needed is taken.
    PortInUse,
    /// A socket option could not be set.
    SocketSetUp,
    /// Something failed on this host, such as a file or an address.
    Local,
    /// It was stopped before it had a result.
    Interrupted,
    /// Nothing was delivered, or nothing is stored that fits.
    NoData,
    /// What was asked for makes no sense.
    Usage,
    /// A later goodput gave a code that this one does not know.
    #[serde(other)]
    Other,
}

#[test]
fn a_code_from_a_later_version_is_read() {
    let codes: Vec<ErrorCode> = serde_json::from_str(r#"["timed-out", "on-fire"]"#).unwrap();
    assert_eq!(codes, [ErrorCode::TimedOut, ErrorCode::Other]);
}
