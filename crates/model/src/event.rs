//! What a running test tells its listeners: terminal, JSON stream, drop-ins and history.

use crate::{Direction, ErrorCode, Interval, Plan, Role, Run, Target};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::net::SocketAddr;

/// Serialised, each is one line of `--json-stream`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "event", content = "data", rename_all = "lowercase")]
#[expect(clippy::large_enum_variant, reason = "nearly every event is an interval")]
#[schemars(rename = "RunEvent")]
pub enum Event {
    /// The server runs other tests first; 1 is next.
    Queued {
        position: u32,
    },
    /// No server took the test, and `--retry` will ask again.
    Retrying(Retry),
    /// Data begins to flow. `--both` has one for each direction.
    Started(Box<Started>),
    Interval(IntervalEvent),
    /// In place of intervals that the receiver has not reported: nothing has been acknowledged for
    /// so long.
    Stalled {
        direction: Direction,
        seconds: f64,
    },
    /// Always the last event, also after a failure.
    Finished(Box<Run>),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Retry {
    pub error: String,
    pub error_code: ErrorCode,
    pub seconds_left: f64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Started {
    /// The id of the coming [`Run`].
    pub id: String,
    pub role: Role,
    pub target: Target,
    /// With what goodput chose filled in, such as the datagram size or a file's size.
    pub plan: Plan,
    /// The two ends of the control connection, or else of the first stream.
    pub local_address: Option<SocketAddr>,
    pub remote_address: Option<SocketAddr>,
    pub streams: Vec<StreamEnds>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct StreamEnds {
    pub id: u32,
    pub direction: Direction,
    pub local_address: Option<SocketAddr>,
    pub remote_address: Option<SocketAddr>,
    /// This end's buffers and segment size as the stream began.
    pub send_buffer_bytes: Option<u64>,
    pub receive_buffer_bytes: Option<u64>,
    pub mss_bytes: Option<u32>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "LiveInterval")]
pub struct IntervalEvent {
    pub direction: Direction,
    /// Part of the warm-up. Times start again at 0 after it.
    pub omitted: bool,
    #[serde(flatten)]
    pub total: Interval,
    /// In the order of [`Started::streams`]; empty where the far end supplied the figures.
    pub streams: Vec<Interval>,
}
