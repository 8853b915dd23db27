//! A watch: what light probes saw of some paths, for as long as it ran.

use crate::{Directions, ErrorCode, Target, Warning};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, net::IpAddr};

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Watch {
    pub schema: u32,
    pub id: String,
    /// When it began.
    #[schemars(with = "crate::schema::DateTime")]
    pub time: Timestamp,
    pub seconds: f64,
    /// As `--time` and `--budget` gave them.
    pub asked_seconds: Option<f64>,
    pub budget_bits_per_second: Option<u64>,
    /// False while it runs, and for ever if it was killed.
    pub finished: bool,
    pub source: String,
    pub targets: Vec<Target>,
    pub label: Option<String>,
    pub tags: BTreeMap<String, String>,
    pub error: Option<String>,
    pub error_code: Option<ErrorCode>,
    pub warnings: Vec<Warning>,
    /// Of the probes and trains, as Ethernet frames.
    pub sent_bytes: u64,
    pub received_bytes: u64,
    /// One for each target.
    pub paths: Vec<WatchedPath>,
    pub events: Vec<WatchEvent>,
    /// Those that only the history has, of a watch with very many.
    pub omitted_events: u64,
    /// Only the history has it.
    pub timeline: Vec<WatchSample>,
}

impl Watch {
    pub const SCHEMA: u32 = 1;
    pub const MAX_TARGETS: usize = 16;
}

/// What answers the probes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum WatchMethod {
    Goodput,
    /// The host, to ICMP echo requests.
    Ping,
    /// The host, to TCP's handshake.
    Connect,
}

/// A target's totals, and what was last normal for it.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct WatchedPath {
    pub target: Target,
    /// `None` while it has not been reached.
    pub method: Option<WatchMethod>,
    pub probes: u64,
    pub lost: u64,
    pub round_trip_seconds: Option<f64>,
    pub up_bits_per_second: Option<f64>,
    pub down_bits_per_second: Option<f64>,
    /// The trains met no queue, so the path is at least as fast as that rate.
    pub up_is_lower_bound: Option<bool>,
    pub down_is_lower_bound: Option<bool>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum EventKind {
    #[default]
    Outage,
    Loss,
    Latency,
    Rate,
    Route,
}

impl EventKind {
    pub const ALL: [Self; 5] = [Self::Outage, Self::Loss, Self::Latency, Self::Rate, Self::Route];

    pub fn name(self) -> &'static str {
        match self {
            Self::Outage => "outage",
            Self::Loss => "loss",
            Self::Latency => "latency",
            Self::Rate => "rate",
            Self::Route => "route",
        }
    }
}

/// Of the figures, it has those of its kind.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct WatchEvent {
    pub kind: EventKind,
    pub target: Target,
    /// `None` where the far end cannot tell.
    pub direction: Option<Directions>,
    /// When it began.
    #[schemars(with = "crate::schema::DateTime")]
    pub time: Timestamp,
    pub seconds: f64,
    /// It had not ended when the watch did, or was last saved.
    pub ongoing: bool,
    /// It lasted so long that it is now taken as normal.
    pub became_normal: bool,
    /// The host answered, and its server did not.
    pub server_down: Option<bool>,
    pub loss_percent: Option<f64>,
    pub round_trip_seconds: Option<f64>,
    pub normal_round_trip_seconds: Option<f64>,
    pub bits_per_second: Option<f64>,
    pub normal_bits_per_second: Option<f64>,
    /// The first hop that changed, and the routers that it was and is.
    pub hop: Option<u8>,
    pub from: Option<IpAddr>,
    pub to: Option<IpAddr>,
}

/// One stretch of one path's timeline. Single precision keeps a day small.
#[derive(Debug, Clone, Copy, PartialEq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct WatchSample {
    /// An index into the targets.
    pub path: usize,
    /// Seconds since the watch began.
    pub start: u32,
    pub end: u32,
    pub probes: u32,
    pub lost: u32,
    pub median_seconds: Option<f32>,
    pub max_seconds: Option<f32>,
    /// The median of those of its trains that met a queue.
    pub up_bits_per_second: Option<f32>,
    pub down_bits_per_second: Option<f32>,
}
