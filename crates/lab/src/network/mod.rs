//! Clients, routers and a server in network namespaces, joined by a link whose truth is known.

mod capture;
mod cluster;
mod episode;
mod relay;
mod scenario;
mod shaping;
mod ssh_tunnel;
mod timeline;
mod topology;

pub use capture::{Arrival, Capture};
pub use cluster::{Cluster, PlantedFault, Way};
pub use episode::Trouble;
pub use scenario::{BurstLoss, Ecn, Outage, Queue, Reorder, Scenario, Shape, Tunnel, VaryingRate};
pub(crate) use topology::HOST_DEVICE;

use crate::{Host, check::number_after};
use model::Direction;
use relay::Relay;
use ssh_tunnel::SshTunnel;
use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr},
    ops::Range,
    sync::{
        Mutex,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
};
use timeline::Timeline;
use topology::{Topology, exit_device, path_device};

/// An nftables match for a test's datagrams: UDP with a payload of 100 bytes or more.
pub const DATAGRAMS: &str = "udp length >= 108";
/// The same for smaller ones, which set a test up or end it.
pub const SETUP_DATAGRAMS: &str = "udp length 9-107";

/// A running network. It goes when this and the processes on its hosts are dropped.
pub struct Lab {
    /// First, so that it stops before the links go.
    timeline: Mutex<Option<Timeline>>,
    /// The first of `clients`.
    pub client: Host,
    pub clients: Vec<Host>,
    /// From the clients onwards. Each one's address is the one that faces them.
    pub routers: Vec<Host>,
    pub server: Host,
    pub scenario: Scenario,
    relay: Option<Relay>,
    counters: AtomicU32,
    ssh_tunnels: Mutex<Vec<SshTunnel>>,
}

/// How many packets a rule has matched.
#[derive(Debug)]
pub struct Counter {
    router: Host,
    name: String,
}

impl Counter {
    pub fn packets(&self) -> u64 {
        number_after("packets", &self.router.nft(&format!("list counter inet lab {}", self.name)))
    }
}

impl Lab {
    /// Builds the scenario in this TOML text.
    #[track_caller]
    pub fn new(scenario: impl AsRef<str>) -> Self {
        match Scenario::parse(scenario.as_ref()) {
            Ok(scenario) => Self::build(scenario),
            Err(error) => panic!("bad scenario: {error}"),
        }
    }

    #[track_caller]
    pub fn build(scenario: Scenario) -> Self {
        scenario.check().expect("bad scenario");
        let Topology { clients, routers, server, relay } = Topology::build(&scenario);
        for client in &clients {
            scenario.client_sysctl.iter().for_each(|(name, value)| client.sysctl(name, value));
        }
        scenario.server_sysctl.iter().for_each(|(name, value)| server.sysctl(name, value));
        if let Some(router) = routers.first() {
            router.nft(&shaping::ruleset(&scenario));
            let queues = Direction::ALL.map(|way| shaping::queue_commands(&scenario, way));
            for commands in queues.iter().flatten() {
                router.configure("tc -batch -", commands);
            }
        }
        if let Some(loss) = scenario.bad_path_loss {
            let ruleset = shaping::bad_path_ruleset(&path_device(scenario.paths - 1), loss);
            routers[1..=2].iter().for_each(|router| drop(router.nft(&ruleset)));
        }
        let client = clients[0].clone();
        let (counters, timeline, ssh_tunnels) = Default::default();
        Self { client, clients, routers, server, scenario, relay, counters, timeline, ssh_tunnels }
    }

    /// Starts the clock of the scenario's `outage` and `varying`. Until then the path is steady.
    pub fn start_timeline(&self) {
        *self.timeline.lock().unwrap() = Some(Timeline::start(self.router(), &self.scenario));
    }

    pub fn stop_timeline(&self) {
        self.timeline.lock().unwrap().take();
    }

    /// Where the client reaches this port of the server: by the scenario's IP version, and through
    /// its SSH tunnel, which the first call for a port opens.
    pub fn target(&self, port: u16) -> SocketAddr {
        let server: IpAddr =
            if self.scenario.ipv6 { self.server.ipv6().into() } else { self.server.ipv4().into() };
        if self.scenario.tunnel != Some(Tunnel::Ssh) {
            return (server, port).into();
        }
        let mut tunnels = self.ssh_tunnels.lock().unwrap();
        if !tunnels.iter().any(|tunnel| tunnel.port == port) {
            tunnels.push(SshTunnel::open(&self.client, &self.server, server, port));
        }
        (Ipv4Addr::LOCALHOST, port).into()
    }

    pub fn close_ssh_tunnels(&self) {
        self.ssh_tunnels.lock().unwrap().clear();
    }

    /// The router that shapes and drops.
    #[track_caller]
    pub fn router(&self) -> &Host {
        self.routers.first().expect("this lab has no router")
    }

    /// Packets dropped by the scenario's `drop_every`, losses, outages and policers.
    pub fn dropped(&self, direction: Direction) -> u64 {
        Counter { router: self.router().clone(), name: direction.name().into() }.packets()
    }

    /// Packets dropped by the scenario's `bad_path_loss`.
    pub fn bad_path_drops(&self, direction: Direction) -> u64 {
        let router = self.routers[if direction == Direction::Up { 1 } else { 2 }].clone();
        Counter { router, name: "bad_path".into() }.packets()
    }

    /// Packets of any kind that did not fit in the queue.
    pub fn queue_drops(&self, direction: Direction) -> u64 {
        let line = format!("tc -s qdisc show dev {} root", exit_device(direction));
        number_after("dropped", &self.router().configure(&line, ""))
    }

    /// How long a frame that came now would wait in the queue.
    pub fn queue_seconds(&self, direction: Direction) -> f64 {
        let line = format!("tc -s -json qdisc show dev {} root", exit_device(direction));
        let shown: serde_json::Value =
            serde_json::from_str(&self.router().configure(&line, "")).unwrap();
        let rate = self.scenario.shape(direction).rate.expect("this direction has no rate");
        8.0 * shown[0]["backlog"].as_f64().unwrap() / rate as f64
    }

    /// Frames that the delay relay lost by falling behind. Unless 0, the link was not as planned.
    pub fn relay_drops(&self) -> u64 {
        self.relay.as_ref().map_or(0, Relay::drops)
    }

    /// From now on, counts what reaches the router and fits an nftables match.
    pub fn count(&self, direction: Direction, matching: &str) -> Counter {
        self.add_rule("insert", direction, matching, "")
    }

    /// From now on, drops what fits an nftables match.
    pub fn drop_matching(&self, direction: Direction, matching: &str) -> Counter {
        self.add_rule("add", direction, matching, "drop")
    }

    /// Drops these of the test datagrams to come, numbered from 0.
    pub fn drop_datagrams(&self, direction: Direction, numbers: Range<u32>) -> Counter {
        self.drop_numbered(direction, DATAGRAMS, numbers)
    }

    /// Drops the next `count` set-up datagrams.
    pub fn drop_setup_datagrams(&self, direction: Direction, count: u32) -> Counter {
        self.drop_numbered(direction, SETUP_DATAGRAMS, 0..count)
    }

    fn drop_numbered(&self, direction: Direction, matching: &str, numbers: Range<u32>) -> Counter {
        assert!(!numbers.is_empty(), "nothing to drop");
        let range = format!("{}-{}", numbers.start, numbers.end - 1);
        self.drop_matching(direction, &format!("{matching} numgen inc mod {} {range}", u32::MAX))
    }

    /// From now on, the router drops everything to and from this host, as if it had vanished.
    pub fn cut_off(&self, host: &Host) {
        let addresses = [("ip", host.ipv4().to_string()), ("ip6", host.ipv6().to_string())];
        let rules = addresses.iter().flat_map(|(family, address)| {
            ["saddr", "daddr"]
                .map(|end| format!("insert rule inet lab forward {family} {end} {address} drop\n"))
        });
        self.router().nft(&rules.collect::<String>());
    }

    fn add_rule(&self, verb: &str, direction: Direction, matching: &str, verdict: &str) -> Counter {
        let name = format!("rule{}", self.counters.fetch_add(1, Relaxed));
        let chain = direction.name();
        self.router().nft(&format!(
            "add counter inet lab {name}\n\
             {verb} rule inet lab {chain} {matching} counter name {name} {verdict}\n"
        ));
        Counter { router: self.router().clone(), name }
    }
}
