//! The kind of a failure, for programs. `docs/json.md` lists the names.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ErrorCode {
    UnknownHost,
    /// Nothing listens at that port.
    Refused,
    Unreachable,
    /// The far end did not answer, or did not open what it should have.
    TimedOut,
    /// Datagrams were sent, and none got through.
    UdpUnanswered,
    /// The server may take the test later.
    Busy,
    /// The server does not grant the test.
    Denied,
    Authentication,
    /// The protocol or the peer cannot do what the plan asks.
    Unsupported,
    /// The peer said something that its protocol does not allow.
    Protocol,
    /// The peer closed or reset the connection.
    Closed,
    /// The connection failed in another way.
    Lost,
    /// The peer ended the test early.
    Terminated,
    Stalled,
    StreamFailed,
    /// Another port might work.
    PortInUse,
    /// A socket could not be set up as the plan asks.
    SocketSetUp,
    /// This host lacks something, such as a descriptor or a file.
    Local,
    Interrupted,
    /// Nothing was delivered, or nothing is stored that answers the question.
    NoData,
    /// The command line is wrong.
    Usage,
    /// Also a code that a later version stored or sent.
    #[serde(other)]
    Other,
}

#[test]
fn a_code_from_a_later_version_is_read() {
    let codes: Vec<ErrorCode> = serde_json::from_str(r#"["timed-out", "on-fire"]"#).unwrap();
    assert_eq!(codes, [ErrorCode::TimedOut, ErrorCode::Other]);
}
