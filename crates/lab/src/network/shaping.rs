//! A scenario's rates and faults as `tc` commands and nftables rules for the first router.
//!
//! Shaping is on the router because a queue on the sender pushes back on the socket, which a real
//! bottleneck does not.

use super::{
    DATAGRAMS, Queue, Scenario,
    scenario::ETHERNET_HEADER_BYTES,
    topology::{Place, client_place, exit_device},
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

/// Input for `tc -batch`; none for a direction with no rate.
pub(super) fn queue_commands(scenario: &Scenario, direction: Direction) -> Option<String> {
    let (shape, device) = (scenario.shape(direction), exit_device(direction));
    let rate = shape.rate?;
    let frame = u64::from(scenario.link_mtu + ETHERNET_HEADER_BYTES);
    let burst = shape.burst_bytes.unwrap_or(bytes_in(BURST, rate).max(2 * frame));
    let fifo = match shape.queue {
        Some(Queue::Packets(packets)) => format!("pfifo limit {packets}"),
        Some(Queue::Time(time)) => format!("bfifo limit {}", bytes_in(time, rate).max(frame)),
        None => {
            let bytes = bytes_in(DEFAULT_QUEUE + scenario.delay, rate);
            format!("bfifo limit {}", bytes.max(MIN_DEFAULT_QUEUE_FRAMES * frame))
        }
    };
    Some(format!(
        "qdisc add dev {device} root handle 1: tbf rate {rate}bit burst {burst} limit {frame}\n\
         qdisc add dev {device} parent 1:1 {fifo}\n"
    ))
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
        let rules = rules(scenario, direction);
        lines.extend(rules.iter().map(|rule| format!("add rule inet lab {name} {rule}")));
        lines.extend(duplication(scenario, direction));
    }
    if scenario.nat {
        let outside = exit_device(Direction::Up);
        lines.push("add chain inet lab hide { type nat hook postrouting priority 100; }".into());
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
    let drops = [
        shape.drop_every.map(every),
        shape.loss.map(|percent| format!("numgen random mod 1000000 < {:.0}", percent * 1e4)),
        shape.flow_policer.map(|rate| format!("meter {name}_flows {{ {flow} {} }}", over(rate))),
        shape.policer.map(over),
    ];
    let drops = drops.into_iter().flatten().map(|test| format!("{test} counter name {name} drop"));
    drops.chain(shape.rules.iter().cloned()).collect()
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
