//! A scenario's rates and faults as `tc` commands and nftables rules for the first router.
//!
//! Shaping is on the router because a queue on the sender pushes back on the socket, which a real
//! bottleneck does not.

use super::{
    DATAGRAMS, Ecn, Queue, Scenario,
    scenario::ETHERNET_HEADER_BYTES,
    topology::{Place, client_place, exit_device, nat_places},
};
use model::Direction;
use std::time::Duration;

const BURST: Duration = Duration::from_millis(4);
/// Beyond the delay, so that the default queue holds a whole window and cubic can fill the link.
const DEFAULT_QUEUE: Duration = Duration::from_millis(20);
const MIN_DEFAULT_QUEUE_FRAMES: u64 = 16;

fn bytes_in(time: Duration, bits_per_second: u64) -> u64 {
    (time.as_secs_f64() * bits_per_second as f64 / 8.0) as u64
}

impl Scenario {
    fn frame_bytes(&self) -> u64 {
        (self.link_mtu + ETHERNET_HEADER_BYTES).into()
    }

    fn default_burst_bytes(&self, rate: u64) -> u64 {
        bytes_in(BURST, rate).max(2 * self.frame_bytes())
    }

    /// What the token bucket holds while the link has this rate.
    pub(crate) fn burst_bytes(&self, direction: Direction, rate: u64) -> u64 {
        self.shape(direction).burst_bytes.unwrap_or(self.default_burst_bytes(rate))
    }

    /// What the queue holds when it is full of whole frames. 0 for a direction with no rate.
    pub(crate) fn queue_bytes(&self, direction: Direction) -> u64 {
        let (shape, frame) = (self.shape(direction), self.frame_bytes());
        let Some(rate) = shape.rate else { return 0 };
        match shape.queue {
            Some(Queue::Packets(packets)) => u64::from(packets) * frame,
            Some(Queue::Time(time)) => bytes_in(time, rate).max(frame),
            None => {
                bytes_in(DEFAULT_QUEUE + self.delay, rate).max(MIN_DEFAULT_QUEUE_FRAMES * frame)
            }
        }
    }

    /// The kind of queue, and its limit in that kind's unit.
    fn fifo(&self, direction: Direction) -> (&'static str, u64) {
        match self.shape(direction).queue {
            Some(Queue::Packets(packets)) => ("pfifo", packets.into()),
            _ => ("bfifo", self.queue_bytes(direction)),
        }
    }
}

/// Input for `tc -batch`; none for a direction with no rate.
pub(super) fn queue_commands(scenario: &Scenario, direction: Direction) -> Option<String> {
    let bucket = token_bucket(scenario, direction, scenario.shape(direction).rate?);
    let ((kind, limit), device) = (scenario.fifo(direction), exit_device(direction));
    Some(format!("qdisc add {bucket}\nqdisc add dev {device} parent 1:1 {kind} limit {limit}\n"))
}

/// The arguments of `tc qdisc add` or `change`. A change passes `limit` on to the queue.
pub(super) fn token_bucket(scenario: &Scenario, direction: Direction, rate: u64) -> String {
    let (device, burst) = (exit_device(direction), scenario.burst_bytes(direction, rate));
    let (_, limit) = scenario.fifo(direction);
    let peak = scenario.shape(direction).peak_rate;
    let peak =
        peak.map(|peak| format!("peakrate {peak}bit mtu {}", scenario.default_burst_bytes(peak)));
    let peak = peak.unwrap_or_default();
    format!("dev {device} root handle 1: tbf rate {rate}bit burst {burst} limit {limit} {peak}")
}

/// Drops everything in one direction for a time, which the kernel keeps.
pub(super) fn begin_outage(direction: Direction, length: Duration) -> String {
    let (name, timeout) = (direction.name(), timeout(length));
    format!("add element inet lab {name}_outage {{ ipv4 {timeout}, ipv6 {timeout} }}\n")
}

fn timeout(length: Duration) -> String {
    format!("timeout {}ms", length.as_millis().max(1))
}

pub(super) fn at_random(percent: f64) -> String {
    match (percent * 1e4).round() {
        // nftables refuses a limit that no number reaches.
        1e6.. => "numgen random mod 2 >= 0".into(),
        millionths => format!("numgen random mod 1000000 < {millionths}"),
    }
}

/// For the router at either end of the bad one among equal-cost links.
pub(super) fn bad_path_ruleset(device: &str, loss_percent: f64) -> String {
    format!(
        "add table inet lab\n\
         add counter inet lab bad_path\n\
         add chain inet lab forward {{ type filter hook forward priority 0; }}\n\
         add rule inet lab forward oifname {device:?} {} counter name bad_path drop\n",
        at_random(loss_percent)
    )
}

/// Each direction has a chain, and a counter of its planned drops, under its own name.
pub(super) fn ruleset(scenario: &Scenario) -> String {
    let mut lines = vec![
        "add table inet lab".to_owned(),
        "add chain inet lab forward { type filter hook forward priority 0; }".to_owned(),
    ];
    for direction in Direction::ALL {
        let (name, device) = (direction.name(), exit_device(direction));
        // Both devices are named because a bridge may show its own traffic to this hook.
        let devices = format!("iifname != {device:?} oifname {device:?}");
        lines.push(format!("add chain inet lab {name}"));
        lines.push(format!("add counter inet lab {name}"));
        lines.push(format!("add rule inet lab forward {devices} jump {name}"));
        let shape = scenario.shape(direction);
        if shape.outage.is_some() || shape.burst_loss.is_some() {
            let set = "{ type nf_proto; flags dynamic, timeout; }";
            lines.push(format!("add set inet lab {name}_outage {set}"));
        }
        let rules = rules(scenario, direction);
        lines.extend(rules.iter().map(|rule| format!("add rule inet lab {name} {rule}")));
        lines.extend(duplication(scenario, direction));
    }
    if scenario.nat {
        let outside = exit_device(Direction::Up);
        lines.push("add chain inet lab hide { type nat hook postrouting priority 100; }".into());
        if scenario.nat_addresses > 1 {
            lines.extend(address_pool(scenario));
        }
        lines.push(format!("add rule inet lab hide oifname {outside:?} masquerade random"));
        lines.push("insert rule inet lab down ct state new drop".into());
    }
    if scenario.silent_router {
        lines.push("add chain inet lab own { type filter hook output priority 0; }".into());
        lines.push(
            "add rule inet lab own icmp type { destination-unreachable, time-exceeded } drop"
                .into(),
        );
        lines.push("add rule inet lab own icmpv6 type < 128 drop".into());
    }
    lines.join("\n") + "\n"
}

fn rules(scenario: &Scenario, direction: Direction) -> Vec<String> {
    let (shape, name) = (scenario.shape(direction), direction.name());
    let over = |rate: u64| format!("limit rate over {} bytes/second", rate / 8);
    let flow = "th sport . th dport";
    let burst = |chance, length| {
        format!("{} add @{name}_outage {{ meta nfproto {} }}", at_random(chance), timeout(length))
    };
    let drops = [
        (shape.outage.is_some() || shape.burst_loss.is_some())
            .then(|| format!("meta nfproto @{name}_outage")),
        shape.burst_loss.map(|loss| burst(loss.chance_percent, loss.length)),
        shape.drop_every.map(every),
        shape.loss.map(at_random),
        shape.flow_policer.map(|rate| format!("meter {name}_flows {{ {flow} {} }}", over(rate))),
        shape.policer.map(over),
    ];
    let drops = drops.into_iter().flatten().map(|test| format!("{test} counter name {name} drop"));
    let dscp =
        shape.dscp.map(|dscp| ["ip", "ip6"].map(|family| format!("{family} dscp set {dscp}")));
    // `ip6 ecn set` writes a single byte, and on Linux 7.3 has no effect.
    let ecn = shape.ecn.map(|ecn| if ecn == Ecn::Ce { 3 } else { 0 }).map(|bits| {
        let ipv6 = format!("meta nfproto ipv6 @nh,0,16 set @nh,0,16 & 0xffcf | {}", bits << 4);
        [format!("ip ecn set {bits}"), ipv6]
    });
    let marks = dscp.into_iter().chain(ecn).flatten();
    drops.chain(marks).chain(shape.rules.iter().cloned()).collect()
}

fn address_pool(scenario: &Scenario) -> [String; 2] {
    let (outside, count) = (exit_device(Direction::Up), scenario.nat_addresses);
    [(0, "ipv4", "ip"), (1, "ipv6", "ip6")].map(|(version, protocol, family)| {
        let pool = nat_places(scenario).into_iter().enumerate();
        let pool: Vec<_> =
            pool.map(|(turn, place)| format!("{turn} : {}", place.addresses()[version])).collect();
        format!(
            "add rule inet lab hide oifname {outside:?} meta nfproto {protocol} \
             snat {family} to numgen inc mod {count} map {{ {} }}",
            pool.join(", ")
        )
    })
}

fn every(nth: u32) -> String {
    format!("{DATAGRAMS} numgen inc mod {nth} == {}", nth - 1)
}

/// `dup` exists only in the tables of one IP version, and must be told the next hop.
fn duplication(scenario: &Scenario, direction: Direction) -> Vec<String> {
    let Some(nth) = scenario.shape(direction).duplicate_every else { return Vec::new() };
    let (name, device) = (direction.name(), exit_device(direction));
    let hops: Vec<_> = match direction {
        Direction::Up => {
            vec![(Place { link: scenario.routers, host: 2 }, Place { link: 1, host: 2 })]
        }
        Direction::Down => (0..scenario.clients).map(client_place).map(|to| (to, to)).collect(),
    };
    let mut lines = Vec::new();
    for (version, family) in ["ip", "ip6"].into_iter().enumerate() {
        lines.push(format!("add table {family} lab"));
        lines.push(format!(
            "add chain {family} lab {name} {{ type filter hook forward priority 10; }}"
        ));
        lines.extend(hops.iter().map(|(to, via)| {
            let (to, via) = (to.addresses()[version], via.addresses()[version]);
            let copy = format!("{} dup to {via} device {device:?}", every(nth));
            format!("add rule {family} lab {name} {family} daddr {to} {copy}")
        }));
    }
    lines
}
