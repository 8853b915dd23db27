//! An interface's counters, speed and gateway, as far as Linux's tables give them.

use super::Drops;
use model::Link;
use std::{fs, net::Ipv4Addr};

pub(super) fn drops(name: &str, _index: Option<u32>) -> Option<Drops> {
    drops_in(&table("dev"), name)
}

pub(super) fn hardware(name: &str, index: Option<u32>) -> Link {
    Link {
        wifi: index.and_then(|index| crate::wifi::read(name, index)),
        gateway: gateway(&table("route"), name).and_then(|ip| neighbour(&table("arp"), ip)),
        ..crate::ethernet::read(name)
    }
}

/// One of Linux's network tables; empty elsewhere. Unlike /sys, /proc follows the namespace.
fn table(name: &str) -> String {
    fs::read_to_string(format!("/proc/net/{name}")).unwrap_or_default()
}

fn rows(table: &str) -> impl Iterator<Item = Vec<&str>> {
    table.lines().map(|line| line.split_whitespace().collect())
}

fn drops_in(table: &str, interface: &str) -> Option<Drops> {
    let (_, counters) = table
        .lines()
        .filter_map(|line| line.split_once(':'))
        .find(|(name, _)| name.trim() == interface)?;
    let counters: Vec<u64> = counters.split_whitespace().map_while(|n| n.parse().ok()).collect();
    // Each direction lists bytes, packets, errors, drops and four more.
    let faults = |at: usize| Some(counters.get(at + 2)? + counters.get(at + 3)?);
    Some(Drops {
        receive: faults(0)?,
        send: faults(8)?,
        errors: counters.get(2)? + counters.get(10)?,
    })
}

fn gateway(routes: &str, interface: &str) -> Option<Ipv4Addr> {
    rows(routes).find_map(|row| match row[..] {
        [name, "00000000", gateway, ..] if name == interface => {
            Some(u32::from_str_radix(gateway, 16).ok()?.to_ne_bytes().into())
        }
        _ => None,
    })
}

fn neighbour(arp: &str, ip: Ipv4Addr) -> Option<String> {
    rows(arp).find_map(|row| match row[..] {
        [address, _, flags, hardware, ..] if address.parse() == Ok(ip) && flags != "0x0" => {
            Some(hardware.to_owned())
        }
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_and_drops_are_summed_for_the_named_interface() {
        let table = "Inter-| Receive\n  eth0: 9 9 1 2 0 0 0 0 9 9 30 40 0 0 0 0\n eth01: 9 9 5 5 0 0 0 0 9 9 5 5 0 0 0 0\n";
        assert_eq!(drops_in(table, "eth0"), Some(Drops { receive: 3, send: 70, errors: 31 }));
        assert_eq!(drops_in(table, "wlan0"), None);
    }

    #[test]
    fn the_gateway_is_named_by_its_hardware_address() {
        let router = Ipv4Addr::new(192, 168, 1, 1);
        let routes =
            format!("wlan0\t00000000\t{:08X}\t0003\n", u32::from_ne_bytes(router.octets()));
        assert_eq!(gateway(&routes, "wlan0"), Some(router));
        let arp = "192.168.1.1 0x1 0x2 02:00:00:00:00:01 * wlan0\n";
        assert_eq!(neighbour(arp, router).as_deref(), Some("02:00:00:00:00:01"));
    }
}
