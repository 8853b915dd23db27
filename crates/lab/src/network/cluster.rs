//! Hosts on two switches, with ports of one rate and faults that are known.
//!
//! Host n is `10.78.0.0/16` plus n + 1. The switches are bridges in a namespace of their own, which
//! does all shaping and dropping. The controller's port is not shaped.

use super::shaping::at_random;
use crate::{Goodput, Host, Process};
use std::{
    fmt::Write,
    net::{Ipv4Addr, Ipv6Addr},
};

/// As a host sees it, or the first group.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Way {
    Sending,
    Receiving,
    Both,
}

/// Rates are in bit/s on the wire.
#[derive(Debug, Clone, PartialEq)]
pub enum PlantedFault {
    SlowPort {
        host: usize,
        way: Way,
        rate: u64,
    },
    LossyPort {
        host: usize,
        way: Way,
        percent: f64,
    },
    SlowPair {
        from: usize,
        to: usize,
        rate: u64,
    },
    /// These hosts are on the second switch.
    Uplink {
        group: Vec<usize>,
        rate: u64,
    },
}

pub struct Cluster {
    pub hosts: Vec<Host>,
    pub controller: Host,
    switch: Host,
}

fn address(place: usize) -> Ipv4Addr {
    Ipv4Addr::from_bits(Ipv4Addr::new(10, 78, 0, 1).to_bits() + place as u32)
}

fn hardware_address(place: usize) -> String {
    format!("02:78:00:00:{:02x}:{:02x}", place >> 8, place & 255)
}

/// 20 ms of queue, and a bucket that a late timer does not overflow.
fn token_bucket(device: &str, rate: u64) -> String {
    let (burst, limit) = ((rate / 8 / 100).max(3028), (rate / 8 / 50).max(16 * 1514));
    format!("qdisc add dev {device} root tbf rate {rate}bit burst {burst} limit {limit}\n")
}

/// Has what arrives at `device`, and fits a u32 match, pass a shaper of its own.
fn shape_arrivals(device: &str, matching: &str, shaper: &str, rate: u64) -> String {
    let redirect = format!("u32 match {matching} action mirred egress redirect dev {shaper}");
    token_bucket(shaper, rate)
        + &format!("filter add dev {device} parent ffff: protocol ip prio 1 {redirect}\n")
}

impl Cluster {
    pub const TOKEN: &str = "correct-horse";

    pub fn new(count: usize, port_rate: u64, congestion: &str, faults: &[PlantedFault]) -> Self {
        let switch = Host::isolated(None);
        switch.sysctl("net.ipv6.conf.default.disable_ipv6", "1");
        let mut hosts =
            Vec::from_iter((0..=count).map(|place| {
                Host::isolated(Some(&switch)).at(address(place), Ipv6Addr::LOCALHOST)
            }));
        let (mut links, mut queues) = (String::new(), String::new());
        let mut rules = "add table bridge lab\nadd chain bridge lab forward { type filter hook forward priority 0; }\n".to_owned();
        let (mut rates, mut second) = (vec![[port_rate; 2]; count], &Vec::new());
        let (mut shapers, mut filters) =
            (Vec::from_iter((0..count).map(|host| format!("in{host}"))), String::new());
        for fault in faults {
            let sides = |way| [Way::Receiving, Way::Sending].map(|other| way != other);
            match fault {
                PlantedFault::SlowPort { host, way, rate } => {
                    rates[*host]
                        .iter_mut()
                        .zip(sides(*way))
                        .filter(|side| side.1)
                        .for_each(|side| *side.0 = *rate);
                }
                PlantedFault::LossyPort { host, way, percent } => {
                    for (side, _) in
                        ["saddr", "daddr"].into_iter().zip(sides(*way)).filter(|side| side.1)
                    {
                        // Once, at the switch that has the host's port.
                        let port = if side == "saddr" { "iifname" } else { "oifname" };
                        writeln!(
                            rules,
                            "add rule bridge lab forward {port} port{host} ip {side} {} {} drop",
                            address(*host),
                            at_random(*percent)
                        )
                        .unwrap();
                    }
                }
                PlantedFault::SlowPair { from, to, rate } => {
                    shapers.push(format!("pair{from}-{to}"));
                    filters += &shape_arrivals(
                        &format!("port{from}"),
                        &format!("ip dst {}", address(*to)),
                        &format!("pair{from}-{to}"),
                        *rate,
                    );
                }
                PlantedFault::Uplink { group, rate } => {
                    second = group;
                    queues += &(token_bucket("uplink0", *rate) + &token_bucket("uplink1", *rate));
                }
            }
        }
        links += "link add uplink0 type veth peer name uplink1\n";
        for side in 0..2 {
            writeln!(
                links,
                "link add switch{side} up type bridge\nlink set uplink{side} master switch{side} up"
            )
            .unwrap();
        }
        shapers.iter().for_each(|shaper| writeln!(links, "link add {shaper} up type ifb").unwrap());
        for (place, host) in hosts.iter().enumerate() {
            let (side, hardware) = (u8::from(second.contains(&place)), hardware_address(place));
            writeln!(
                links,
                "link add port{place} type veth peer name eth0 address {hardware} netns {}",
                host.process_id()
            )
            .unwrap();
            writeln!(links, "link set port{place} master switch{side} up").unwrap();
        }
        (0..count).for_each(|host| writeln!(queues, "qdisc add dev port{host} ingress").unwrap());
        queues += &filters;
        for (host, [sending, receiving]) in rates.into_iter().enumerate() {
            let port = format!("port{host}");
            queues += &(token_bucket(&port, receiving)
                + &shape_arrivals(&port, "u32 0 0", &shapers[host], sending));
        }
        switch.configure("ip -batch -", &links);
        switch.configure("tc -batch -", &queues);
        switch.nft(&rules);
        for (place, host) in hosts.iter().enumerate() {
            // Single packets, so that loss and the shapers are as on a wire.
            let mut script = format!(
                "link set lo up\nlink set eth0 gso_max_segs 1 addrgenmode none\nlink set eth0 up\n\
                 address add {}/16 dev eth0 noprefixroute\nroute add 10.78.0.0/16 dev eth0 congctl {congestion}\n",
                address(place)
            );
            // The kernel's table of learned neighbours is too small for all namespaces together.
            for other in (0..=count).filter(|other| *other != place) {
                writeln!(
                    script,
                    "neighbour replace {} lladdr {} dev eth0",
                    address(other),
                    hardware_address(other)
                )
                .unwrap();
            }
            host.configure("ip -batch -", &script);
        }
        let controller = hosts.pop().expect("the controller");
        Self { hosts, controller, switch }
    }

    pub fn names(&self) -> Vec<String> {
        self.hosts.iter().map(|host| host.ipv4().to_string()).collect()
    }

    /// From now on, the switches drop what fits an nftables match.
    pub fn drop_matching(&self, matching: &str) {
        self.switch.nft(&format!("add rule bridge lab forward {matching} drop\n"));
    }

    /// Starts `goodput serve` on each host, with [`Self::TOKEN`] and all of them as allowed targets.
    pub fn serve(&self, goodput: &Goodput) -> Vec<Process> {
        let serve = |host| {
            let mut command =
                goodput.on(host).command("serve -4 --only iperf3 --allow-target 10.78.0.0/16");
            Process::spawn(command.env("GOODPUT_TOKEN", Self::TOKEN))
        };
        let servers = Vec::from_iter(self.hosts.iter().map(serve));
        servers.iter().for_each(|server| server.wait_for_tcp(5201));
        servers
    }

    /// Runs `goodput ARGS` on the controller, with the token.
    pub fn control(&self, goodput: &Goodput, args: &str) -> Process {
        Process::spawn(goodput.on(&self.controller).command(args).env("GOODPUT_TOKEN", Self::TOKEN))
    }
}
