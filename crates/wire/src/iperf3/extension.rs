//! What two goodputs add to the iperf3 protocol. `docs/extension.md` is the specification.

use model::{Cpu, Direction, Event, Interval, Latency, Link, Plan, Side, Target, Workload};
use serde::{Deserialize, Serialize};

pub const VERSION: u32 = 1;
/// The key of the extension in the parameters and in the results.
pub const KEY: &str = "goodput";

/// The client's offer, in its parameters: what iperf3's own keys cannot say exactly.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Offer {
    pub version: u32,
    pub program: Option<String>,
    pub time_seconds: Option<f64>,
    pub omit_seconds: Option<f64>,
    pub interval_seconds: Option<f64>,
    /// Total over the streams.
    pub rate_bits_per_second: Option<u64>,
    /// Whether `len` was chosen by the user rather than being the default.
    pub fixed_length: bool,
    pub copy: bool,
    pub exclusive: bool,
    /// Whether the client wants a latency probe.
    pub probe: bool,
    /// How long the client waits for data that stands still, if its user chose that.
    pub max_outage_seconds: Option<f64>,
    /// Whether the client says `alive` each second while it receives datagrams.
    pub heartbeat: bool,
    /// In place of a test with this client, one against another host.
    pub relay: Option<Box<Relay>>,
    /// In place of a transfer, requests for the server to answer.
    pub transactions: Option<TransactionOffer>,
    /// A number that a request/response test shares with its load.
    pub part_of: Option<u32>,
    /// In place of a test, the probes of a watch.
    pub watch: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct TransactionOffer {
    pub workload: Workload,
    pub request_bytes: u32,
    pub response_bytes: u32,
    pub per_second: Option<f64>,
}

/// What a server can do beyond the first release of the extension.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Features {
    /// Its probe can tell the time.
    pub clock: bool,
    pub transactions: bool,
    pub watch: bool,
}

impl Features {
    pub const ALL: Self = Self { clock: true, transactions: true, watch: true };
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Relay {
    pub target: Target,
    pub plan: Plan,
    /// Whether to wait for `go` once the streams are open.
    #[serde(default)]
    pub hold: bool,
}

pub type Token = [u8; 16];

/// A message that may come between any two of iperf3's own.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "note", rename_all = "lowercase")]
pub enum Note {
    /// The server accepts the extension and the test.
    Welcome {
        version: u32,
        program: String,
        token: Token,
        intervals: bool,
        /// The cookie with which to open the probe's connection.
        probe: Option<String>,
        #[serde(default)]
        features: Features,
    },
    Queued {
        position: u32,
    },
    /// The server refuses or ends the test, and closes.
    Refused {
        reason: String,
    },
    Intervals {
        direction: Direction,
        omitted: bool,
        intervals: Vec<Interval>,
    },
    /// This end's senders have finished. The count includes the warm-up; the time does not.
    Sent {
        datagrams: u64,
        seconds: f64,
    },
    /// The server has counted a timed upload, though the client's own messages have not got through.
    Received {
        side: Box<Side>,
    },
    /// This end was interrupted, and asks to finish now.
    Stop,
    /// The server asks for proof of its token, before it relays a test.
    Challenge {
        nonce: Token,
    },
    Proof {
        proof: Vec<u8>,
    },
    /// From a relayed test.
    Event {
        event: Box<Event>,
    },
    /// The relayed test has started, and its sender waits a moment for `go`.
    Holding,
    Go,
    /// The relayed test is still running, or the client is still receiving.
    Alive,
    /// A watch has begun, and may use this much each way.
    Watching {
        max_bits_per_second: u64,
    },
    /// From a later version.
    #[serde(other)]
    Unknown,
}

/// One end's full account, in its results.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    pub sent: Option<Side>,
    pub received: Option<Side>,
    pub cpu: Option<Cpu>,
    pub link: Option<Link>,
    pub host: Option<model::Host>,
    pub latency: Option<Latency>,
    /// Whether the server ran another test at the same time.
    pub overlapped: bool,
}

/// No data datagram starts like this: its microseconds would be over a million.
pub(super) const HELLO_MAGIC: &[u8] = b"goodput1";

/// Opens a UDP stream. Unlike iperf3's hello it says which, so it can be sent again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct StreamHello {
    pub token: Token,
    pub index: u16,
}

impl StreamHello {
    pub fn encode(&self) -> Vec<u8> {
        [HELLO_MAGIC, &self.token, &self.index.to_be_bytes()].concat()
    }

    pub fn parse(datagram: &[u8]) -> Option<Self> {
        let (token, rest) = datagram.strip_prefix(HELLO_MAGIC)?.split_first_chunk()?;
        Some(Self { token: *token, index: u16::from_be_bytes(*rest.first_chunk()?) })
    }
}
