//! What makes two runs comparable: the same path, measured with the same setup.

use model::{Direction, Directions, End, Link, Plan, Role, Run, Scheme, Transport, Workload};
use schemars::JsonSchema;
use serde::Serialize;
use std::{collections::BTreeMap, fmt};

/// The way from one host to another, in one direction.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, JsonSchema)]
pub struct NetworkPath {
    /// The client.
    pub source: String,
    /// The link of the end that made the record.
    pub interface: Option<String>,
    pub network: Option<String>,
    pub gateway: Option<String>,
    /// The server's address, or its name where the run does not know the address.
    pub address: String,
    pub direction: Direction,
}

impl NetworkPath {
    pub fn of(run: &Run, direction: Direction) -> Self {
        let local = run.end(run.role);
        let link = local.and_then(|end| end.link.as_ref());
        Self {
            // Servers that run tests for others may well share a host name.
            source: run.relay().unwrap_or(run.source.clone()),
            interface: link.map(|link| link.interface.clone()).filter(|name| !name.is_empty()),
            // An imported run knows no link, but its own address still tells networks apart.
            network: link.map_or_else(|| local.and_then(ip_of), |link| link.network.clone()),
            gateway: link.and_then(|link| link.gateway.clone()),
            address: server_address(run),
            direction,
        }
    }

    /// Whether the path leaves its host by `link`.
    pub fn uses(&self, link: &Link) -> bool {
        // The gateway's hardware address is known only while the neighbour table holds it.
        let gateways = self.gateway.as_ref().zip(link.gateway.as_ref());
        self.interface.as_ref() == Some(&link.interface)
            && self.network == link.network
            && gateways.is_none_or(|(then, now)| then == now)
    }
}

impl fmt::Display for NetworkPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let link: Vec<_> = [&self.interface, &self.network]
            .into_iter()
            .filter_map(Option::as_deref)
            .filter(|part| *part != self.source)
            .collect();
        f.write_str(&self.source)?;
        if !link.is_empty() {
            write!(f, " ({})", link.join(", "))?;
        }
        let arrow = if self.direction == Direction::Up { "->" } else { "<-" };
        write!(f, " {arrow} {}", self.address)
    }
}

fn ip_of(end: &End) -> Option<String> {
    Some(end.address?.ip().to_canonical().to_string())
}

pub(crate) fn server_address(run: &Run) -> String {
    run.end(Role::Server).and_then(ip_of).unwrap_or_else(|| host_key(&run.target.host))
}

/// One spelling for each name or address.
pub(crate) fn host_key(host: &str) -> String {
    match host.parse::<std::net::IpAddr>() {
        Ok(address) => address.to_canonical().to_string(),
        Err(_) => host.trim_end_matches('.').to_lowercase(),
    }
}

/// The service that a run measured, and those of its settings that bear on the rate.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Setup {
    pub scheme: Scheme,
    pub port: u16,
    /// Flag names with their values (empty for a switch). Defaults are left out, so that a
    /// setting added by a later release does not part old runs from new ones.
    pub settings: BTreeMap<String, String>,
}

impl Setup {
    pub fn of(run: &Run) -> Self {
        Self {
            scheme: run.target.scheme,
            port: run.target.port_or_default(),
            settings: Self::settings_of(&run.plan),
        }
    }

    pub fn settings_of(plan: &Plan) -> BTreeMap<String, String> {
        fn text(value: Option<impl ToString>) -> Option<String> {
            value.map(|value| value.to_string())
        }
        let switch = |on: bool| on.then(String::new);
        let usual_block = |length: &u32| !plan.is_udp() && *length == plan.usual_block_bytes();
        let settings = [
            ("udp", switch(plan.is_udp())),
            ("mptcp", switch(plan.transport == Transport::Mptcp)),
            ("sctp", switch(plan.is_sctp())),
            ("rr", switch(plan.workload == Workload::Rr)),
            ("crr", switch(plan.workload == Workload::Crr)),
            ("request", text(plan.request_bytes)),
            ("response", text(plan.response_bytes)),
            ("per-second", text(plan.per_second)),
            ("load", text(plan.load.map(Directions::name))),
            ("duplex", switch(plan.direction == Directions::Duplex)),
            ("streams", text(Some(plan.streams).filter(|streams| *streams != 1))),
            ("rate", text(plan.rate_bits_per_second)),
            ("fq-rate", text(plan.fq_rate_bits_per_second)),
            ("length", text(plan.length_bytes.filter(|length| !usual_block(length)))),
            ("window", text(plan.window_bytes)),
            ("mss", text(plan.mss_bytes)),
            ("congestion", plan.congestion.clone()),
            ("dscp", text(plan.tos.map(|tos| tos >> 2).filter(|dscp| *dscp != 0))),
            ("no-delay", switch(plan.no_delay)),
            ("copy", switch(plan.copy)),
        ];
        settings.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
    }
}
