//! What a lab's network is like, as data. `docs/lab.md` lists the keys.

use model::{Direction, units};
use serde::{Deserialize, Deserializer, de::Error};
use std::{collections::BTreeMap, time::Duration};

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Scenario {
    /// Routers in a row; the first one shapes. With none, the hosts share a plain veth pair.
    pub routers: u8,
    /// Several clients share a bridge in front of the first router.
    pub clients: u8,
    /// Added to the round trip, half in each direction.
    #[serde(deserialize_with = "time")]
    pub delay: Duration,
    /// The MTU of every interface.
    pub link_mtu: u32,
    /// Whether batches cross links whole. Unless set: only on a plain pair.
    pub offloads: Option<bool>,
    /// TCP congestion control for every connection, whatever a program asks for before it connects.
    pub congestion: Option<String>,
    /// The clients hide behind the first router's address and cannot be connected to.
    pub nat: bool,
    /// The NAT's outside addresses, which new flows take in turn.
    pub nat_addresses: u8,
    /// Equal-cost links between the second and third routers. A flow's ports choose one.
    pub paths: u8,
    /// The last of those links drops this percentage of its packets at random.
    #[serde(deserialize_with = "percent")]
    pub bad_path_loss: Option<f64>,
    pub tunnel: Option<Tunnel>,
    /// Whether [`Lab::target`](super::Lab::target) is an IPv6 address. Every link carries both.
    pub ipv6: bool,
    /// The first router sends no ICMP errors, which makes a small `mtu` a black hole.
    pub silent_router: bool,
    pub client_sysctl: BTreeMap<String, String>,
    pub server_sysctl: BTreeMap<String, String>,
    /// In a scenario's text, a key of [`Shape`] at the top level is the default for both of these.
    pub up: Shape,
    pub down: Shape,
}

/// What the first router does to one direction.
#[derive(Debug, Clone, PartialEq, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Shape {
    /// Bits of Ethernet frames per second.
    #[serde(deserialize_with = "rate")]
    pub rate: Option<u64>,
    pub queue: Option<Queue>,
    /// What may pass at once after an idle time. Unless set, 4 ms of the rate.
    pub burst_bytes: Option<u64>,
    /// The rate at which that burst passes, which makes a large one an allowance.
    #[serde(deserialize_with = "rate")]
    pub peak_rate: Option<u64>,
    pub varying: Option<VaryingRate>,
    /// Drops each nth test datagram.
    pub drop_every: Option<u32>,
    /// Sends each nth test datagram twice.
    pub duplicate_every: Option<u32>,
    /// Drops this percentage of all packets at random.
    #[serde(deserialize_with = "percent")]
    pub loss: Option<f64>,
    pub burst_loss: Option<BurstLoss>,
    pub outage: Option<Outage>,
    pub reorder: Option<Reorder>,
    /// Rewrites each packet's DSCP to this.
    pub dscp: Option<u8>,
    pub ecn: Option<Ecn>,
    /// Drops what exceeds this rate of IP packets, with no queue.
    #[serde(deserialize_with = "rate")]
    pub policer: Option<u64>,
    /// The same for each pair of ports.
    #[serde(deserialize_with = "rate")]
    pub flow_policer: Option<u64>,
    /// The largest packet that the router forwards. The hosts' interfaces do not show it.
    pub mtu: Option<u32>,
    /// Further nftables rules.
    pub rules: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(untagged)]
pub enum Queue {
    Packets(u32),
    Time(#[serde(deserialize_with = "time")] Duration),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tunnel {
    /// Between the second and third routers, which takes 50 bytes from the MTU.
    Vxlan,
    /// `ssh -L` from the client to the server, which ends TCP at both.
    Ssh,
}

/// After the link's own rate come these, in a cycle.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct VaryingRate {
    #[serde(deserialize_with = "rates")]
    pub rates: Vec<u64>,
    #[serde(deserialize_with = "time")]
    pub every: Duration,
}

/// Each packet has a chance to begin a time in which all are dropped.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BurstLoss {
    #[serde(rename = "chance", deserialize_with = "required_percent")]
    pub chance_percent: f64,
    #[serde(deserialize_with = "time")]
    pub length: Duration,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Outage {
    #[serde(deserialize_with = "time")]
    pub at: Duration,
    #[serde(deserialize_with = "time")]
    pub length: Duration,
    /// From the start of one to the start of the next. Unless set, there is only one.
    #[serde(default, deserialize_with = "optional_time")]
    pub every: Option<Duration>,
}

/// A random share of the frames is held longer than the rest.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reorder {
    #[serde(rename = "share", deserialize_with = "required_percent")]
    pub share_percent: f64,
    #[serde(deserialize_with = "time")]
    pub by: Duration,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Ecn {
    /// Every packet leaves as not ECN-capable.
    Clear,
    /// Every packet leaves marked "congestion experienced".
    Ce,
}

impl Default for Scenario {
    fn default() -> Self {
        Self {
            routers: 1,
            clients: 1,
            delay: Duration::ZERO,
            link_mtu: 1500,
            offloads: None,
            congestion: None,
            nat: false,
            nat_addresses: 1,
            paths: 1,
            bad_path_loss: None,
            tunnel: None,
            ipv6: false,
            silent_router: false,
            client_sysctl: BTreeMap::new(),
            server_sysctl: BTreeMap::new(),
            up: Shape::default(),
            down: Shape::default(),
        }
    }
}

impl Scenario {
    const SHAPE_KEYS: [&str; 17] = [
        "rate",
        "queue",
        "burst_bytes",
        "peak_rate",
        "varying",
        "drop_every",
        "duplicate_every",
        "loss",
        "burst_loss",
        "outage",
        "reorder",
        "dscp",
        "ecn",
        "policer",
        "flow_policer",
        "mtu",
        "rules",
    ];

    pub fn parse(text: &str) -> Result<Self, String> {
        Self::from_table(text.parse().map_err(|error: toml::de::Error| error.to_string())?)
    }

    /// For a scenario that is part of a larger file.
    pub fn from_table(mut table: toml::Table) -> Result<Self, String> {
        let shared = Self::SHAPE_KEYS.iter().filter_map(|key| table.remove_entry(*key));
        let shared: toml::Table = shared.collect();
        for direction in ["up", "down"] {
            let own = table.entry(direction).or_insert_with(|| toml::Table::new().into());
            let own = own.as_table_mut().ok_or(format!("`{direction}` must be a table"))?;
            for (key, value) in &shared {
                own.entry(key).or_insert_with(|| value.clone());
            }
        }
        let scenario: Self = table.try_into().map_err(|error| error.to_string())?;
        scenario.check().map(|()| scenario)
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        let shapes = [&self.up, &self.down];
        let any = |test: fn(&Shape) -> bool| shapes.into_iter().any(test);
        let routed = self.nat || self.silent_router || any(|shape| *shape != Shape::default());
        let fault = if self.routers > 30 || !(1..=200).contains(&self.clients) {
            "a lab has at most 30 routers, and 1 to 200 clients"
        } else if self.routers == 0 && (routed || self.clients > 1) {
            "shaping, dropping, NAT and several clients need a router"
        } else if any(|s| s.rate.is_none() && (s.queue.is_some() || s.burst_bytes.is_some())) {
            "a queue or a burst needs a rate"
        } else if any(|s| s.drop_every == Some(0) || s.duplicate_every == Some(0)) {
            "drop_every and duplicate_every start at 1"
        } else if any(|s| {
            s.peak_rate.is_some() && (s.burst_bytes.is_none() || s.peak_rate <= s.rate)
        }) {
            "peak_rate needs burst_bytes, and must be above the rate"
        } else if any(|s| s.varying.is_some() && (s.rate.is_none() || s.peak_rate.is_some())) {
            "varying needs a rate, and no peak_rate"
        } else if any(|s| s.varying.as_ref().is_some_and(|varying| varying.every.is_zero()))
            || any(|s| s.outage.is_some_and(|o| o.every.is_some_and(|every| every <= o.length)))
        {
            "`every` must be above 0, and above an outage's length"
        } else if any(|s| s.dscp > Some(63)) {
            "dscp is from 0 to 63"
        } else if !(1..=16).contains(&self.paths) || !(1..=16).contains(&self.nat_addresses) {
            "paths and nat_addresses are from 1 to 16"
        } else if self.nat_addresses > 1 && !self.nat {
            "nat_addresses needs nat"
        } else if self.bad_path_loss.is_some() && self.paths == 1 {
            "bad_path_loss needs several paths"
        } else if (self.paths > 1 || self.tunnel == Some(Tunnel::Vxlan)) && self.routers < 3 {
            "paths and a VXLAN tunnel need 3 routers"
        } else if self.tunnel == Some(Tunnel::Vxlan) && self.link_mtu < 1280 + VXLAN_OVERHEAD_BYTES
        {
            "a VXLAN tunnel must leave IPv6 an MTU of 1280"
        } else if self.paths > 1 && self.tunnel == Some(Tunnel::Vxlan) {
            "paths and a VXLAN tunnel cannot be combined"
        } else {
            return Ok(());
        };
        Err(fault.into())
    }

    pub fn shape(&self, direction: Direction) -> &Shape {
        match direction {
            Direction::Up => &self.up,
            Direction::Down => &self.down,
        }
    }

    pub fn has_offloads(&self) -> bool {
        self.offloads.unwrap_or(self.routers == 0)
    }

    /// The largest packet that crosses the whole path.
    pub fn path_mtu(&self, direction: Direction) -> u32 {
        let overhead = if self.tunnel == Some(Tunnel::Vxlan) { VXLAN_OVERHEAD_BYTES } else { 0 };
        self.shape(direction).mtu.unwrap_or(u32::MAX).min(self.link_mtu - overhead)
    }

    pub(crate) fn ip_header_bytes(&self) -> u32 {
        if self.ipv6 { 40 } else { 20 }
    }

    /// The payload rate of TCP that fills the link. Panics if it has no rate.
    pub fn tcp_bits_per_second(&self, direction: Direction) -> f64 {
        const TCP_AND_TIMESTAMPS: u32 = 32;
        let headers = self.ip_header_bytes() + TCP_AND_TIMESTAMPS;
        self.payload_rate(direction, self.path_mtu(direction) - headers, headers)
    }

    /// The same for UDP datagrams of this size.
    pub fn udp_bits_per_second(&self, direction: Direction, payload_bytes: u32) -> f64 {
        const UDP: u32 = 8;
        self.payload_rate(direction, payload_bytes, self.ip_header_bytes() + UDP)
    }

    fn payload_rate(&self, direction: Direction, payload: u32, headers: u32) -> f64 {
        let rate = self.shape(direction).rate.expect("the scenario has no rate") as f64;
        rate * f64::from(payload) / f64::from(payload + headers + ETHERNET_HEADER_BYTES)
    }
}

pub(crate) const ETHERNET_HEADER_BYTES: u32 = 14;
pub(super) const VXLAN_OVERHEAD_BYTES: u32 = 50;

fn time<'de, D: Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
    units::parse_time(&String::deserialize(input)?).map_err(Error::custom)
}

fn rate<'de, D: Deserializer<'de>>(input: D) -> Result<Option<u64>, D::Error> {
    units::parse_rate(&String::deserialize(input)?).map(Some).map_err(Error::custom)
}

fn optional_time<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Duration>, D::Error> {
    time(input).map(Some)
}

fn rates<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<u64>, D::Error> {
    let texts = Vec::<String>::deserialize(input)?;
    texts.iter().map(|text| units::parse_rate(text).map_err(Error::custom)).collect()
}

fn percent<'de, D: Deserializer<'de>>(input: D) -> Result<Option<f64>, D::Error> {
    required_percent(input).map(Some)
}

fn required_percent<'de, D: Deserializer<'de>>(input: D) -> Result<f64, D::Error> {
    units::parse_percent(&String::deserialize(input)?).map_err(Error::custom)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_direction_overrides_the_shared_keys() {
        let scenario = Scenario::parse("rate='100M'\nqueue='20ms'\nup={rate='10M', queue=5}");
        let Scenario { up, down, .. } = scenario.unwrap();
        assert_eq!((up.rate, up.queue), (Some(10_000_000), Some(Queue::Packets(5))));
        let queue = Queue::Time(Duration::from_millis(20));
        assert_eq!((down.rate, down.queue), (Some(100_000_000), Some(queue)));
    }

    #[test]
    fn a_mistake_is_refused_by_name() {
        for (text, named) in [
            ("rte='1M'", "rte"),
            ("up.delay='1ms'", "delay"),
            ("rate='fast'", "fast"),
            ("routers=0\nrate='1M'", "need a router"),
            ("queue=10", "needs a rate"),
            ("drop_every=0", "start at 1"),
            ("rate='2M'\npeak_rate='1M'\nburst_bytes=9000", "above the rate"),
            ("varying={rates=['1M'], every='1s'}", "needs a rate"),
            ("outage={at='0s', length='2s', every='1s'}", "outage's length"),
            ("paths=2", "3 routers"),
            ("nat_addresses=2", "needs nat"),
        ] {
            let error = Scenario::parse(text).unwrap_err();
            assert!(error.contains(named), "{text}: {error}");
        }
    }

    #[test]
    fn the_truth_leaves_out_headers() {
        let scenario = Scenario::parse("rate='1514k'").unwrap();
        assert_eq!(scenario.tcp_bits_per_second(Direction::Up), 1_448_000.0);
        assert_eq!(scenario.udp_bits_per_second(Direction::Down, 1472), 1_472_000.0);
    }
}
