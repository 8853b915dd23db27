//! The record of one test, the same for every kind of target.

use crate::{
    Check, Direction, ErrorCode, Flow, Host, LatencySource, Plan, Request, Target, Transactions,
    Work,
};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, net::SocketAddr};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    #[default]
    Client,
    Server,
}

impl Role {
    /// The direction in which this end sends.
    pub fn sends(self) -> Direction {
        match self {
            Self::Client => Direction::Up,
            Self::Server => Direction::Down,
        }
    }

    /// The direction in which this end receives.
    pub fn receives(self) -> Direction {
        self.other().sends()
    }

    pub fn work(self, direction: Direction) -> Work {
        if direction == self.sends() { Work::Send } else { Work::Receive }
    }

    pub fn other(self) -> Self {
        match self {
            Self::Client => Self::Server,
            Self::Server => Self::Client,
        }
    }

    pub fn sender_of(direction: Direction) -> Self {
        match direction {
            Direction::Up => Self::Client,
            Direction::Down => Self::Server,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Client => "client",
            Self::Server => "server",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Run {
    pub schema: u32,
    pub id: String,
    /// When the test began.
    #[schemars(with = "crate::schema::DateTime")]
    pub time: Timestamp,
    /// Which end made this record.
    pub role: Role,
    /// The host that asked for the test: its name at the client, its address at the server.
    pub source: String,
    pub target: Target,
    pub plan: Plan,
    pub label: Option<String>,
    pub tags: BTreeMap<String, String>,
    pub error: Option<String>,
    pub error_code: Option<ErrorCode>,
    /// The test began but did not run to its end.
    pub cut_short: bool,
    pub warnings: Vec<Warning>,
    pub checks: Vec<Check>,
    pub client: End,
    pub server: Option<End>,
    pub up: Option<Flow>,
    pub down: Option<Flow>,
    /// With these, `up` and `down` are the load that ran beside them.
    pub transactions: Option<Transactions>,
    pub route: Option<Route>,
    /// The format that an imported run came from.
    pub imported_from: Option<String>,
}

impl Run {
    pub const SCHEMA: u32 = 1;

    /// A record with nothing measured yet.
    pub fn new(id: String, time: Timestamp, role: Role, source: String, request: &Request) -> Self {
        Self {
            schema: Self::SCHEMA,
            id,
            time,
            role,
            source,
            target: request.target.clone(),
            plan: request.plan.clone(),
            label: request.label.clone(),
            tags: request.tags.clone(),
            error: None,
            error_code: None,
            cut_short: false,
            warnings: request.warnings.clone(),
            checks: Vec::new(),
            client: End::default(),
            server: None,
            up: None,
            down: None,
            transactions: None,
            route: None,
            imported_from: None,
        }
    }

    /// The request that would repeat this run.
    pub fn request(&self) -> Request {
        Request {
            target: self.target.clone(),
            plan: self.plan.clone(),
            label: self.label.clone(),
            tags: self.tags.clone(),
            credentials: None,
            warnings: Vec::new(),
        }
    }

    /// The server that ran the test for `--from`, as it was typed.
    pub fn relay(&self) -> Option<String> {
        self.plan.from.as_ref().map(Target::server_name)
    }

    pub fn flow(&self, direction: Direction) -> Option<&Flow> {
        match direction {
            Direction::Up => self.up.as_ref(),
            Direction::Down => self.down.as_ref(),
        }
    }

    pub fn flow_mut(&mut self, direction: Direction) -> &mut Option<Flow> {
        match direction {
            Direction::Up => &mut self.up,
            Direction::Down => &mut self.down,
        }
    }

    /// The directions that were measured, up first.
    pub fn flows(&self) -> impl Iterator<Item = (Direction, &Flow)> {
        Direction::ALL.into_iter().filter_map(|d| Some((d, self.flow(d)?)))
    }

    pub fn end(&self, role: Role) -> Option<&End> {
        match role {
            Role::Client => Some(&self.client),
            Role::Server => self.server.as_ref(),
        }
    }

    pub fn end_mut(&mut self, role: Role) -> &mut End {
        match role {
            Role::Client => &mut self.client,
            Role::Server => self.server.get_or_insert_default(),
        }
    }

    /// Notes why the run failed, unless that is known already.
    pub fn fail(&mut self, code: ErrorCode, error: String) {
        if self.error.is_none() {
            (self.error, self.error_code) = (Some(error), Some(code));
        }
    }

    /// Whether its round trip is TCP's estimate, and not one that goodput timed.
    pub fn has_estimated_latency(&self, direction: Direction) -> bool {
        let latency = self.flow(direction).and_then(|flow| flow.latency);
        self.transactions.is_none() && latency.is_some_and(|it| it.source != LatencySource::Probe)
    }

    pub fn has_figures(&self) -> bool {
        self.flows().next().is_some() || self.transactions.is_some()
    }

    /// Whether the test ran to its end, so that its figures may join statistics.
    pub fn is_complete(&self) -> bool {
        self.error.is_none() && !self.cut_short && self.has_figures()
    }

    /// Why the run is no measurement, if it is none. Only datagrams that were sent and all lost
    /// make a rate of 0 one.
    pub fn lack_of_data(&self) -> Option<String> {
        match &self.transactions {
            Some(transactions) if transactions.count > 0 => return None,
            Some(_) if !self.cut_short => {
                return Some("no request was answered in the measured time".into());
            }
            _ => {}
        }
        let is_empty = |(_, flow): &(Direction, &Flow)| {
            let datagrams = flow.total.udp.as_ref().and_then(|udp| udp.sent.or(udp.lost));
            flow.total.bits_per_second == 0.0 && datagrams.unwrap_or(0) == 0
        };
        match self.flows().find(is_empty) {
            Some((direction, _)) if !self.cut_short => Some(format!(
                "no data was delivered {} in the measured time: the sender sent none, or the path \
                 passed none",
                if direction == Direction::Up { "to the server" } else { "to the client" }
            )),
            _ => (self.flows().all(|flow| is_empty(&flow)))
                .then(|| "the test was stopped before anything was measured".into()),
        }
    }

    /// Adds a warning, unless the same one is there already.
    pub fn warn(&mut self, code: &str, message: impl Into<String>) {
        let warning = Warning { code: code.into(), message: message.into() };
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Warning {
    /// Stable and kebab-case; `docs/json.md` lists them.
    pub code: String,
    pub message: String,
}

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct End {
    /// Name and, where known, version: "goodput 0.1.0", "iperf3".
    pub program: Option<String>,
    pub address: Option<SocketAddr>,
    pub cpu: Option<Cpu>,
    pub link: Option<Link>,
    pub host: Option<Host>,
}

/// CPU time over elapsed time; 100 is one whole core.
#[derive(Debug, Clone, Copy, PartialEq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Cpu {
    pub total_percent: f64,
    pub user_percent: Option<f64>,
    pub system_percent: Option<f64>,
    /// How many cores the test could use.
    pub cores: Option<u32>,
}

/// The interface that carried the test at one end.
#[derive(Debug, Clone, PartialEq, Eq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Link {
    pub interface: String,
    /// The prefix of the local address: "192.168.1.0/24".
    pub network: Option<String>,
    /// Hardware address of the interface's gateway, which tells equal prefixes apart.
    pub gateway: Option<String>,
    /// Packets that the interface dropped or found damaged during the test, of any traffic.
    pub receive_drops: Option<u64>,
    pub send_drops: Option<u64>,
    /// Of those, the ones that the hardware counted as errors, which points at a cable or port.
    pub errors: Option<u64>,
    /// What the port negotiated, and the most that it can.
    pub speed_bits_per_second: Option<u64>,
    pub full_duplex: Option<bool>,
    pub supported_bits_per_second: Option<u64>,
    pub mtu: Option<u32>,
    pub wifi: Option<Wifi>,
    /// Those of "tso", "gso" and "gro" that are turned off.
    pub offloads_off: Option<Vec<String>>,
    /// The card's receive ring in packets, and the most that it can be set to.
    pub receive_ring: Option<u32>,
    pub max_receive_ring: Option<u32>,
    pub numa_node: Option<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Wifi {
    pub frequency_megahertz: Option<u32>,
    pub signal_dbm: Option<i32>,
    /// The radio's link rate when sending, of which about half is usable.
    pub bits_per_second: Option<u64>,
    pub receive_bits_per_second: Option<u64>,
}

impl Wifi {
    /// Below this, radios fall back to slow modulations and retry often.
    pub const WEAK_DBM: i32 = -70;

    pub fn band(&self) -> Option<&'static str> {
        Some(match self.frequency_megahertz? {
            0..1000 => "900 MHz",
            1000..3000 => "2.4 GHz",
            3000..5925 => "5 GHz",
            5925..10_000 => "6 GHz",
            _ => "60 GHz",
        })
    }
}

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Route {
    pub hops: Vec<Hop>,
    pub path_mtu: Option<u32>,
    /// Whether the last hop is the target itself.
    pub reached: bool,
    /// Where `path_mtu` is less than this host's own link takes.
    pub mtu_drop: Option<MtuDrop>,
}

/// Larger packets reach one hop and not the other. Hop 0 is the host that traced.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct MtuDrop {
    pub after_hop: u8,
    pub before_hop: u8,
    /// Whether a router said so. If none does, it is a black hole.
    pub announced: bool,
}

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Hop {
    pub ttl: u8,
    /// `None` for a hop that never answered.
    pub address: Option<std::net::IpAddr>,
    pub name: Option<String>,
    /// The median over the answered probes.
    pub rtt_seconds: Option<f64>,
    /// The share of probes unanswered, from 0 to 1.
    pub loss: f64,
    pub probes: u32,
}
