//! How to measure. `settings` builds a plan from what a user typed.

use crate::{Secret, Target, units::seconds};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, path::PathBuf, time::Duration};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Transport {
    #[default]
    Tcp,
    Mptcp,
    Udp,
    Sctp,
    /// Bluetooth, which an `rfcomm://` target implies.
    Rfcomm,
}

impl Transport {
    pub fn is_ip(self) -> bool {
        self != Self::Rfcomm
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Tcp => "TCP",
            Self::Mptcp => "MPTCP",
            Self::Udp => "UDP",
            Self::Sctp => "SCTP",
            Self::Rfcomm => "RFCOMM",
        }
    }
}

/// Up is from client to server, at whichever end it is said.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    Up,
    Down,
}

impl Direction {
    pub const ALL: [Self; 2] = [Self::Up, Self::Down];

    pub fn other(self) -> Self {
        Self::ALL[1 - self as usize]
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Up => "up",
            Self::Down => "down",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Directions {
    #[default]
    Up,
    Down,
    /// Up, then down.
    Both,
    /// Up and down at once.
    Duplex,
}

impl Directions {
    pub fn each(self) -> &'static [Direction] {
        match self {
            Self::Up => &[Direction::Up],
            Self::Down => &[Direction::Down],
            Self::Both | Self::Duplex => &Direction::ALL,
        }
    }

    pub fn includes(self, direction: Direction) -> bool {
        self.each().contains(&direction)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Up => "up",
            Self::Down => "down",
            Self::Both => "both",
            Self::Duplex => "duplex",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum IpVersion {
    Ipv4,
    Ipv6,
}

/// What the streams do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Workload {
    #[default]
    Bulk,
    /// Requests and responses on streams that stay open.
    Rr,
    /// The same with a new connection for each request.
    Crr,
}

impl Workload {
    pub fn name(self) -> &'static str {
        match self {
            Self::Bulk => "bulk",
            Self::Rr => "rr",
            Self::Crr => "crr",
        }
    }
}

/// What fills the stream.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Payload {
    /// Incompressible, because some links compress.
    #[default]
    Random,
    /// `0123456789`, repeated.
    Digits,
    /// The characters from space to `~`, repeated.
    Printable,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Plan {
    pub transport: Transport,
    pub direction: Directions,
    pub workload: Workload,
    pub request_bytes: Option<u32>,
    pub response_bytes: Option<u32>,
    /// Requests over all streams, sent whether or not the earlier ones were answered.
    pub per_second: Option<f64>,
    /// One TCP stream each way beside the transactions.
    pub load: Option<Directions>,
    /// Tests with the same number are parts of one, which a goodput server runs together.
    #[serde(skip)]
    pub part_of: Option<u32>,
    /// With no time and no amount, a test runs until it is stopped or its file ends.
    #[serde(rename = "time_seconds", with = "seconds::optional")]
    #[schemars(with = "Option<f64>")]
    pub time: Option<Duration>,
    /// Total over the streams of one direction, like `blocks`.
    pub bytes: Option<u64>,
    pub blocks: Option<u64>,
    pub streams: u32,
    /// Total over the streams of one direction. `None` is unlimited.
    pub rate_bits_per_second: Option<u64>,
    /// Blocks sent back to back between two waits of the pacer.
    pub burst: Option<u32>,
    /// Size of a write, a datagram's payload or a request. `None` lets goodput choose.
    pub length_bytes: Option<u32>,
    pub window_bytes: Option<u32>,
    pub mss_bytes: Option<u32>,
    pub congestion: Option<String>,
    pub no_delay: bool,
    /// Kernel pacing, for each stream.
    pub fq_rate_bits_per_second: Option<u64>,
    /// The whole TOS or traffic-class byte: DSCP × 4, plus ECN.
    pub tos: Option<u8>,
    pub flow_label: Option<u32>,
    pub dont_fragment: bool,
    pub ip_version: Option<IpVersion>,
    pub bind: Option<String>,
    pub device: Option<String>,
    /// How many streams each SCTP association asks for. As in iperf3, data uses only the first.
    pub sctp_streams: Option<u16>,
    /// Local addresses of a multi-homed SCTP association, beside `bind`.
    pub sctp_bind: Vec<String>,
    /// Source port of the first stream; each further stream takes the next.
    pub local_port: Option<u16>,
    /// Where data has its own ports, that of the first stream; each further stream takes the next.
    pub data_port: Option<u16>,
    pub affinity: Vec<usize>,
    pub server_affinity: Option<usize>,
    /// The longest wait for any one step.
    #[serde(rename = "timeout_seconds", with = "seconds")]
    #[schemars(with = "f64")]
    pub timeout: Duration,
    /// How long data may stand still, if that was chosen. See [`Self::max_outage`].
    #[serde(rename = "max_outage_seconds", with = "seconds::optional")]
    #[schemars(with = "Option<f64>")]
    pub max_outage: Option<Duration>,
    #[serde(rename = "omit_seconds", with = "seconds")]
    #[schemars(with = "f64")]
    pub omit: Duration,
    /// `None` makes the whole test one interval.
    #[serde(rename = "interval_seconds", with = "seconds::optional")]
    #[schemars(with = "Option<f64>")]
    pub interval: Option<Duration>,
    /// Plain reads and writes: no `sendfile`, discarding, GSO or GRO.
    pub copy: bool,
    pub payload: Payload,
    /// Ask a goodput server to run nothing else meanwhile.
    pub exclusive: bool,
    /// Keep asking a busy server for this long.
    #[serde(rename = "retry_seconds", with = "seconds::optional")]
    #[schemars(with = "Option<f64>")]
    pub retry: Option<Duration>,
    /// Hop limit of multicast datagrams.
    pub ttl: Option<u8>,
    /// A file to send in place of the payload.
    pub input: Option<PathBuf>,
    /// A file that keeps what is received.
    pub output: Option<PathBuf>,
    /// Where `output` is written until the test has succeeded.
    #[serde(skip)]
    pub temporary_output: Option<PathBuf>,
    pub username: Option<String>,
    #[serde(skip)]
    pub password: Option<Secret>,
    pub server_key: Option<PathBuf>,
    pub pkcs1_padding: bool,
    pub identity: Option<PathBuf>,
    pub ssh_options: Vec<String>,
    pub ca_file: Option<PathBuf>,
    pub trace: bool,
    pub min_rate_bits_per_second: Option<u64>,
    pub max_loss_percent: Option<f64>,
    #[serde(rename = "max_latency_seconds", with = "seconds::optional")]
    #[schemars(with = "Option<f64>")]
    pub max_latency: Option<Duration>,
    #[serde(rename = "max_jitter_seconds", with = "seconds::optional")]
    #[schemars(with = "Option<f64>")]
    pub max_jitter: Option<Duration>,
    /// A goodput server that runs the test in this host's place, and its token.
    pub from: Option<Target>,
    #[serde(skip)]
    pub token: Option<Secret>,
    /// With `from`: that server holds its sender back until `Started` has been handled here.
    #[serde(skip)]
    pub hold_start: bool,
    /// Start a server over SSH first, at this destination; empty for the target's host.
    pub ssh: Option<String>,
}

impl Plan {
    pub const DEFAULT_TIME: Duration = Duration::from_secs(10);
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
    /// TCP doubles its wait between retransmits, so this outlasts an outage of about 50 s.
    pub const DEFAULT_MAX_OUTAGE: Duration = Duration::from_secs(60);
    pub const DEFAULT_UDP_RATE: u64 = 1_000_000;
    /// The size of a TCP block when `length_bytes` does not say.
    pub const DEFAULT_BLOCK_BYTES: u32 = 128 * 1024;
    /// The same for an SCTP message, as in iperf3.
    pub const DEFAULT_MESSAGE_BYTES: u32 = 64 * 1024;
    /// Linux takes no smaller SCTP segment on every kind of path, and iperf3 sets none.
    pub const MIN_SCTP_SEGMENT_BYTES: u32 = 512;
    /// For `hold_start`. After a second, a receiver would start its clock without data.
    pub const MAX_HOLD: Duration = Duration::from_millis(800);
    pub const MAX_STREAMS: u32 = 128;
    pub const MAX_BLOCK_BYTES: u32 = 1024 * 1024;
    pub const MAX_WINDOW_BYTES: u32 = 512 * 1024 * 1024;
    pub const DATAGRAM_BYTES: std::ops::RangeInclusive<u32> = 16..=65_507;
    pub const MIN_INTERVAL: Duration = Duration::from_millis(100);
    /// Of a request and of a response. It is also the least that iperf2's bounceback takes.
    pub const DEFAULT_TRANSACTION_BYTES: u32 = 64;
    pub const PER_SECOND: std::ops::RangeInclusive<f64> = 0.001..=1e6;

    pub fn has_transactions(&self) -> bool {
        self.workload != Workload::Bulk
    }

    /// Of a request and of its response, which is as long unless that is said.
    pub fn transaction_bytes(&self) -> [u32; 2] {
        let request = self.request_bytes.unwrap_or(Self::DEFAULT_TRANSACTION_BYTES);
        [request, self.response_bytes.unwrap_or(request)]
    }

    /// The directions that carry a bulk transfer.
    pub fn bulk_directions(&self) -> &'static [Direction] {
        let directions = if self.has_transactions() { self.load } else { Some(self.direction) };
        directions.map_or(&[], Directions::each)
    }

    /// Whether the timeout is the user's own, which then also holds for data that stands still.
    pub fn has_own_timeout(&self) -> bool {
        self.timeout != Self::DEFAULT_TIMEOUT || self.max_outage.is_some()
    }

    /// How long data that has been flowing may stand still.
    pub fn max_outage(&self) -> Duration {
        let usual = if self.has_own_timeout() { self.timeout } else { Self::DEFAULT_MAX_OUTAGE };
        self.max_outage.unwrap_or(usual)
    }

    /// Sets the timeout as the user's own, also if it is as long as the default.
    pub fn set_timeout(&mut self, timeout: Duration) {
        self.timeout = timeout;
        self.max_outage = (timeout == Self::DEFAULT_TIMEOUT).then_some(timeout);
    }

    pub fn is_udp(&self) -> bool {
        self.transport == Transport::Udp
    }

    /// Multipath TCP too.
    pub fn is_tcp(&self) -> bool {
        matches!(self.transport, Transport::Tcp | Transport::Mptcp)
    }

    pub fn is_sctp(&self) -> bool {
        self.transport == Transport::Sctp
    }

    pub fn is_rfcomm(&self) -> bool {
        self.transport == Transport::Rfcomm
    }

    pub fn block_bytes(&self) -> u32 {
        self.length_bytes.unwrap_or(self.usual_block_bytes())
    }

    pub fn usual_block_bytes(&self) -> u32 {
        if self.is_sctp() { Self::DEFAULT_MESSAGE_BYTES } else { Self::DEFAULT_BLOCK_BYTES }
    }

    /// The bytes to move in each direction, whether asked for as bytes or as blocks.
    pub fn amount_bytes(&self) -> Option<u64> {
        let of_blocks = |blocks: u64| blocks.saturating_mul(self.block_bytes().into());
        self.bytes.or(self.blocks.map(of_blocks))
    }
}

impl Default for Plan {
    fn default() -> Self {
        Self {
            transport: Transport::Tcp,
            direction: Directions::Up,
            workload: Workload::Bulk,
            request_bytes: None,
            response_bytes: None,
            per_second: None,
            load: None,
            part_of: None,
            time: None,
            bytes: None,
            blocks: None,
            streams: 1,
            rate_bits_per_second: None,
            burst: None,
            length_bytes: None,
            window_bytes: None,
            mss_bytes: None,
            congestion: None,
            no_delay: false,
            fq_rate_bits_per_second: None,
            tos: None,
            flow_label: None,
            dont_fragment: false,
            ip_version: None,
            bind: None,
            device: None,
            sctp_streams: None,
            sctp_bind: Vec::new(),
            local_port: None,
            data_port: None,
            affinity: Vec::new(),
            server_affinity: None,
            timeout: Self::DEFAULT_TIMEOUT,
            max_outage: None,
            omit: Duration::ZERO,
            interval: Some(Duration::from_secs(1)),
            copy: false,
            payload: Payload::Random,
            exclusive: false,
            retry: None,
            ttl: None,
            input: None,
            output: None,
            temporary_output: None,
            username: None,
            password: None,
            server_key: None,
            pkcs1_padding: false,
            identity: None,
            ssh_options: Vec::new(),
            ca_file: None,
            trace: false,
            min_rate_bits_per_second: None,
            max_loss_percent: None,
            max_latency: None,
            max_jitter: None,
            from: None,
            token: None,
            hold_start: false,
            ssh: None,
        }
    }
}

/// Everything that one measurement needs: where, how, and what to call it.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct Request {
    pub target: Target,
    pub plan: Plan,
    pub label: Option<String>,
    pub tags: BTreeMap<String, String>,
    /// For an FTP or HTTP URL that has no password of its own.
    pub credentials: Option<crate::Credentials>,
    /// About its settings, and so known before the test starts.
    pub warnings: Vec<crate::Warning>,
}

impl Request {
    pub fn new(target: Target, plan: Plan) -> Self {
        Self { target, plan, ..Self::default() }
    }
}
