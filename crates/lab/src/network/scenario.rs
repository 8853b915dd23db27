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
    /// Drops each nth test datagram.
    pub drop_every: Option<u32>,
    /// Sends each nth test datagram twice.
    pub duplicate_every: Option<u32>,
    /// Drops this percentage of all packets at random.
    #[serde(deserialize_with = "percent")]
    pub loss: Option<f64>,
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
            silent_router: false,
            client_sysctl: BTreeMap::new(),
            server_sysctl: BTreeMap::new(),
            up: Shape::default(),
            down: Shape::default(),
        }
    }
}

impl Scenario {
    const SHAPE_KEYS: [&str; 10] = [
        "rate",
        "queue",
        "burst_bytes",
        "drop_every",
        "duplicate_every",
        "loss",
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

    /// The payload rate of TCP over IPv4 that fills the link. Panics if it has no rate.
    pub fn tcp_bits_per_second(&self, direction: Direction) -> f64 {
        const IP_TCP_AND_TIMESTAMPS: u32 = 52;
        let mtu = self.shape(direction).mtu.unwrap_or(self.link_mtu);
        self.payload_rate(direction, mtu - IP_TCP_AND_TIMESTAMPS, IP_TCP_AND_TIMESTAMPS)
    }

    /// The same for UDP datagrams of this size.
    pub fn udp_bits_per_second(&self, direction: Direction, payload_bytes: u32) -> f64 {
        const IP_AND_UDP: u32 = 28;
        self.payload_rate(direction, payload_bytes, IP_AND_UDP)
    }

    fn payload_rate(&self, direction: Direction, payload: u32, headers: u32) -> f64 {
        let rate = self.shape(direction).rate.expect("the scenario has no rate") as f64;
        rate * f64::from(payload) / f64::from(payload + headers + ETHERNET_HEADER_BYTES)
    }
}

pub(crate) const ETHERNET_HEADER_BYTES: u32 = 14;

fn time<'de, D: Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
    units::parse_time(&String::deserialize(input)?).map_err(Error::custom)
}

fn rate<'de, D: Deserializer<'de>>(input: D) -> Result<Option<u64>, D::Error> {
    units::parse_rate(&String::deserialize(input)?).map(Some).map_err(Error::custom)
}

fn percent<'de, D: Deserializer<'de>>(input: D) -> Result<Option<f64>, D::Error> {
    units::parse_percent(&String::deserialize(input)?).map(Some).map_err(Error::custom)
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
