//! The record of a diagnosis: what was tried on a path, and what it showed.

use crate::{Direction, Request, Role, Run, Target, Warning};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Diagnosis {
    pub schema: u32,
    pub id: String,
    #[schemars(with = "crate::schema::DateTime")]
    pub time: Timestamp,
    /// The name of the host that asked.
    pub source: String,
    pub target: Target,
    pub label: Option<String>,
    pub tags: BTreeMap<String, String>,
    pub error: Option<String>,
    pub error_code: Option<crate::ErrorCode>,
    /// It was stopped, so the findings rest on fewer experiments than were planned.
    pub cut_short: bool,
    pub warnings: Vec<Warning>,
    #[serde(flatten)]
    pub conclusion: Conclusion,
    /// In the order run. The rules can be applied to them again.
    pub experiments: Vec<Experiment>,
}

impl Diagnosis {
    pub const SCHEMA: u32 = 1;

    /// A record with nothing tried yet.
    pub fn new(id: String, time: Timestamp, source: String, request: &Request) -> Self {
        Self {
            schema: Self::SCHEMA,
            id,
            time,
            source,
            target: request.target.clone(),
            label: request.label.clone(),
            tags: request.tags.clone(),
            error: None,
            error_code: None,
            cut_short: false,
            warnings: Vec::new(),
            conclusion: Conclusion::default(),
            experiments: Vec::new(),
        }
    }
}

/// What the rules make of the experiments.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Conclusion {
    pub verdict: Verdict,
    /// The steady rate of one TCP stream.
    pub up_bits_per_second: Option<f64>,
    pub down_bits_per_second: Option<f64>,
    /// With nothing queued.
    pub rtt_seconds: Option<f64>,
    /// Most important first.
    pub findings: Vec<Finding>,
    /// Nearest first, ending with the target. Empty without a server along the way.
    pub segments: Vec<Segment>,
    /// Sentences on what could not be looked at, and why.
    pub not_checked: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Healthy,
    /// Nothing is wrong, but other traffic takes a part.
    Shared,
    Faulty,
    #[default]
    Unknown,
}

impl Conclusion {
    pub fn sentence(&self) -> &'static str {
        use Cause::{Application, HostSetting, ReceiverCpu, SenderCpu};
        let first = self.findings.first().map(|finding| finding.cause);
        match (self.verdict, first) {
            (Verdict::Faulty, Some(Application | SenderCpu | ReceiverCpu | HostSetting)) => {
                "The network is not the limit"
            }
            (Verdict::Healthy, _) => "The path is healthy",
            (Verdict::Shared, _) => "The path is shared with other traffic",
            (Verdict::Faulty, _) => "The path has a fault",
            (Verdict::Unknown, _) => "The evidence does not decide",
        }
    }
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    /// The path is full and nothing is wrong.
    LinkRate,
    LocalLink,
    Wifi,
    CompetingTraffic,
    ReceiveWindow,
    SendBuffer,
    PathLoss,
    Policer,
    PerFlowLimit,
    Bufferbloat,
    Mtu,
    UdpBlocked,
    SenderCpu,
    ReceiverCpu,
    ReceiverDrops,
    Application,
    VariableRate,
    Outages,
    UnequalPaths,
    Reordering,
    ReturnPath,
    BurstAllowance,
    UdpLoss,
    DscpRewritten,
    EcnCleared,
    HostSetting,
    Unknown,
}

impl Cause {
    /// As in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::LinkRate => "link-rate",
            Self::LocalLink => "local-link",
            Self::Wifi => "wifi",
            Self::CompetingTraffic => "competing-traffic",
            Self::ReceiveWindow => "receive-window",
            Self::SendBuffer => "send-buffer",
            Self::PathLoss => "path-loss",
            Self::Policer => "policer",
            Self::PerFlowLimit => "per-flow-limit",
            Self::Bufferbloat => "bufferbloat",
            Self::Mtu => "mtu",
            Self::UdpBlocked => "udp-blocked",
            Self::SenderCpu => "sender-cpu",
            Self::ReceiverCpu => "receiver-cpu",
            Self::ReceiverDrops => "receiver-drops",
            Self::Application => "application",
            Self::VariableRate => "variable-rate",
            Self::Outages => "outages",
            Self::UnequalPaths => "unequal-paths",
            Self::Reordering => "reordering",
            Self::ReturnPath => "return-path",
            Self::BurstAllowance => "burst-allowance",
            Self::UdpLoss => "udp-loss",
            Self::DscpRewritten => "dscp-rewritten",
            Self::EcnCleared => "ecn-cleared",
            Self::HostSetting => "host-setting",
            Self::Unknown => "unknown",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub cause: Cause,
    /// It is so, but costs nothing that was measured.
    #[serde(default)]
    pub note: bool,
    /// `None` for what holds in both directions.
    pub direction: Option<Direction>,
    /// One line, without a full stop.
    pub summary: String,
    pub evidence: String,
    /// What fixing it should gain.
    pub gain: Option<String>,
    /// The rate of one TCP stream, or of the application, once it is fixed.
    pub expected_bits_per_second: Option<f64>,
    /// Sentences, with each of `commands` on an indented line of its own.
    pub advice: String,
    pub commands: Vec<Remedy>,
}

impl Finding {
    pub fn is_fault(&self) -> bool {
        !self.note
            && !matches!(self.cause, Cause::LinkRate | Cause::CompetingTraffic | Cause::Unknown)
    }
}

/// A shell command that should fix a finding. goodput never runs it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Remedy {
    /// `None` for a router on the way.
    pub at: Option<Role>,
    pub command: String,
}

/// The stretch of the path that ends at `target`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Segment {
    pub target: Target,
    pub direction: Direction,
    /// One TCP stream between the client and `target`.
    pub bits_per_second: Option<f64>,
    /// The same from the server before it, where that server would run the test.
    pub own_bits_per_second: Option<f64>,
    pub bottleneck: bool,
    /// `target` itself, not the path to it, limited the test that ended on it.
    pub host_limited: bool,
    pub note: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Experiment {
    pub purpose: Purpose,
    pub direction: Direction,
    /// With setting up and ending the test.
    pub elapsed_seconds: f64,
    /// Whether the run failed because its datagrams got no answer.
    #[serde(default)]
    pub udp_unanswered: bool,
    pub run: Run,
}

/// The question that an experiment asks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Purpose {
    /// Low-rate UDP before any load: does it pass, and is something queued already?
    Idle,
    OneStream,
    SeveralStreams,
    /// TCP in smaller packets, after full ones moved nothing.
    SmallPackets,
    /// TCP well below its rate: does it still lose packets?
    GentleStream,
    /// UDP at rising rates, until the path is overloaded.
    Ceiling,
    /// UDP just below the ceiling: is all of that free, and does it last?
    NearCeiling,
    /// Many small datagrams on many pairs of ports, far below the ceiling.
    Loss,
    /// UDP above the ceiling for some seconds, after tests disagreed: does the path's rate move?
    Sustained,
    /// TCP the other way, after the acknowledgements queued there.
    ReturnPath,
    Application,
    ApplicationStreams,
    /// From the client to a server along the way.
    Via,
    /// From a server along the way to the next.
    FarSegment,
}
