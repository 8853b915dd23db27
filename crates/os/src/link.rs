//! The local interfaces: their addresses, and what they dropped.

use ipnet::IpNet;
use model::Link;
use std::{
    fs,
    net::{IpAddr, Ipv4Addr},
};

/// This host's addresses that others could dial, IPv4 first.
pub fn reachable_addresses() -> Vec<IpAddr> {
    let interfaces = if_addrs::get_if_addrs().unwrap_or_default();
    let usable =
        interfaces.iter().filter(|i| i.is_oper_up() && !i.is_loopback() && !i.is_link_local());
    let mut addresses: Vec<_> = usable.map(|interface| interface.ip()).collect();
    addresses.sort_by_key(IpAddr::is_ipv6);
    addresses
}

/// The link that traffic to `remote` would leave by. Nothing is sent.
pub fn toward(remote: std::net::SocketAddr) -> Option<Link> {
    let socket = crate::connect::open(remote, model::Transport::Udp).ok()?;
    socket.connect(&remote.into()).ok()?;
    Some(LinkWatch::start(crate::local_address(&socket)?.ip())?.finish())
}

/// Watches the interface that holds a local address, from now until [`Self::finish`].
#[derive(Debug, Clone)]
pub struct LinkWatch {
    interface: String,
    index: Option<u32>,
    network: IpNet,
    drops: Option<Drops>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Drops {
    receive: u64,
    send: u64,
    errors: u64,
}

impl LinkWatch {
    pub fn start(local: IpAddr) -> Option<Self> {
        let holds =
            |i: &if_addrs::Interface| i.ip() == local || (i.is_loopback() && local.is_loopback());
        let interface = if_addrs::get_if_addrs().ok()?.into_iter().find(holds)?;
        let prefix = match &interface.addr {
            if_addrs::IfAddr::V4(address) => address.prefixlen,
            if_addrs::IfAddr::V6(address) => address.prefixlen,
        };
        let network = IpNet::new(interface.ip(), prefix).ok()?.trunc();
        Some(Self {
            drops: drops(&table("dev"), &interface.name),
            index: interface.index,
            interface: interface.name,
            network,
        })
    }

    pub fn finish(&self) -> Link {
        let both = self.drops.zip(drops(&table("dev"), &self.interface));
        let port = crate::ethernet::read(&self.interface);
        Link {
            errors: both.and_then(|(before, after)| after.errors.checked_sub(before.errors)),
            speed_bits_per_second: port.speed_bits_per_second,
            full_duplex: port.full_duplex,
            supported_bits_per_second: port.supported_bits_per_second,
            mtu: port.mtu,
            wifi: self.index.and_then(|index| crate::wifi::read(&self.interface, index)),
            interface: self.interface.clone(),
            network: Some(self.network.to_string()),
            gateway: gateway(&table("route"), &self.interface)
                .and_then(|ip| neighbour(&table("arp"), ip)),
            receive_drops: both
                .and_then(|(before, after)| after.receive.checked_sub(before.receive)),
            send_drops: both.and_then(|(before, after)| after.send.checked_sub(before.send)),
        }
    }
}

/// One of Linux's network tables; empty elsewhere. Unlike /sys, /proc follows the namespace.
fn table(name: &str) -> String {
    fs::read_to_string(format!("/proc/net/{name}")).unwrap_or_default()
}

fn rows(table: &str) -> impl Iterator<Item = Vec<&str>> {
    table.lines().map(|line| line.split_whitespace().collect())
}

fn drops(table: &str, interface: &str) -> Option<Drops> {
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
        assert_eq!(drops(table, "eth0"), Some(Drops { receive: 3, send: 70, errors: 31 }));
        assert_eq!(drops(table, "wlan0"), None);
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
