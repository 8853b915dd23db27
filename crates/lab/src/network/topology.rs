//! Namespaces, links, addresses and routes.
//!
//! Link n is `10.77.n.0/24` and `fd77:n::/64`, counted from the clients. Its end nearer the
//! clients is host 1 and its other end host 2; further clients are hosts 11, 12 and so on. No
//! namespace has a default route, nor any link to the machine's own network.

use super::{Scenario, Tunnel, relay::Relay, scenario::VXLAN_OVERHEAD_BYTES};
use crate::{Host, wait_until};
use model::Direction;
use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    time::Duration,
};

pub(crate) const HOST_DEVICE: &str = "eth0";
/// The link between the second and third routers, which may be a tunnel or one of several.
const CORE_LINK: u8 = 2;
/// The number of the link under a tunnel. Further equal-cost links follow it.
const EXTRA_LINKS: u8 = 100;

/// The router's interface by which traffic in this direction leaves.
pub(super) fn exit_device(direction: Direction) -> &'static str {
    match direction {
        Direction::Up => "to-server",
        Direction::Down => "to-client",
    }
}

pub(super) struct Topology {
    pub clients: Vec<Host>,
    pub routers: Vec<Host>,
    pub server: Host,
    pub relay: Option<Relay>,
}

/// One interface's place on a link.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub link: u8,
    pub host: u8,
}

impl Place {
    fn ipv4(self) -> Ipv4Addr {
        Ipv4Addr::new(10, 77, self.link, self.host)
    }

    fn ipv6(self) -> Ipv6Addr {
        Ipv6Addr::new(0xfd77, self.link.into(), 0, 0, 0, 0, 0, self.host.into())
    }

    pub fn addresses(self) -> [IpAddr; 2] {
        [self.ipv4().into(), self.ipv6().into()]
    }

    fn hardware_address(self) -> String {
        format!("02:77:00:00:{:02x}:{:02x}", self.link, self.host)
    }
}

/// A namespace, and the `ip` commands that will set it up once all links exist.
struct Node {
    host: Host,
    script: String,
    devices: Vec<String>,
}

impl Node {
    fn new(sibling: Option<&Node>, place: Place) -> Self {
        let host = Host::isolated(sibling.map(|node| &node.host)).at(place.ipv4(), place.ipv6());
        // Duplicate address detection would leave IPv6 unusable for a second or two.
        host.sysctl("net.ipv6.conf.default.accept_dad", "0");
        Self { host, script: "link set lo up\n".into(), devices: Vec::new() }
    }

    fn ip(&mut self, command: String) {
        self.script += &(command + "\n");
    }

    fn join(&mut self, device: &str, other: &mut Node, other_device: &str, mtu: u32) {
        let peer = format!("name {other_device} mtu {mtu} netns {}", other.host.process_id());
        self.host.configure(&format!("ip link add {device} mtu {mtu} type veth peer {peer}"), "");
        self.devices.push(device.into());
        other.devices.push(other_device.into());
    }

    /// Neighbours are fixed, so that no first packet waits for ARP or is lost to it.
    fn address(&mut self, device: &str, place: Place, neighbours: &[Place]) {
        self.ip(format!("link set {device} address {} up", place.hardware_address()));
        self.ip(format!("address add {}/24 dev {device}", place.ipv4()));
        self.ip(format!("address add {}/64 dev {device} nodad", place.ipv6()));
        for neighbour in neighbours {
            let hardware = neighbour.hardware_address();
            for address in neighbour.addresses() {
                self.ip(format!("neighbour replace {address} lladdr {hardware} dev {device}"));
            }
        }
    }

    fn route(&mut self, link: u8, via: Place) {
        self.ip(format!("route add 10.77.{link}.0/24 via {}", via.ipv4()));
        self.ip(format!("route add fd77:{link:x}::/64 via {}", via.ipv6()));
    }

    /// Routes to one host, which outrank the link's own and so can carry options.
    fn route_to_host(&mut self, to: Place, via: Place, device: &str, options: &str) {
        for (to, via) in to.addresses().into_iter().zip(via.addresses()) {
            let via = if to == via { String::new() } else { format!("via {via}") };
            self.ip(format!("route add {to} {via} dev {device} {options}"));
        }
    }

    fn start(self, scenario: &Scenario) -> Host {
        self.host.configure("ip -batch -", &self.script);
        for device in self.devices.iter().filter(|_| !scenario.has_offloads()) {
            let off = "tso off gso off gro off tx-udp-segmentation off";
            self.host.configure(&format!("ethtool -K {device} {off}"), "");
        }
        self.host
    }
}

impl Topology {
    pub fn build(scenario: &Scenario) -> Self {
        let last = scenario.routers;
        let (near, far) = (|link| Place { link, host: 1 }, |link| Place { link, host: 2 });
        let client_places: Vec<_> = (0..scenario.clients).map(client_place).collect();
        let mut server = Node::new(None, far(last));
        let mut clients: Vec<_> =
            client_places.iter().map(|place| Node::new(Some(&server), *place)).collect();
        let mut routers: Vec<_> =
            (0..last).map(|link| Node::new(Some(&server), far(link))).collect();
        let reorders = scenario.up.reorder.is_some() || scenario.down.reorder.is_some();
        let mut wire =
            (reorders || !scenario.delay.is_zero()).then(|| Node::new(Some(&server), far(last)));
        link(scenario, &mut clients, &mut routers, wire.as_mut(), &mut server);

        let congestion = scenario.congestion.as_ref().map(|name| format!("congctl {name}"));
        let congestion = congestion.unwrap_or_default();
        for (client, place) in clients.iter_mut().zip(&client_places) {
            client.address(HOST_DEVICE, *place, &[far(0)]);
            (1..=last).for_each(|link| client.route(link, far(0)));
            client.route_to_host(far(last), far(0), HOST_DEVICE, &congestion);
            client.ip(format!("route add 224.0.0.0/4 dev {HOST_DEVICE}"));
        }
        server.address(HOST_DEVICE, far(last), &[near(last)]);
        (0..last).for_each(|link| server.route(link, near(last)));
        let nat_places = nat_places(scenario);
        for place in client_places.iter().chain(&nat_places) {
            server.route_to_host(*place, near(last), HOST_DEVICE, &congestion);
        }
        server.ip(format!("route add 224.0.0.0/4 dev {HOST_DEVICE}"));

        let (up, down) = (exit_device(Direction::Up), exit_device(Direction::Down));
        for (link, router) in (0..).zip(&mut routers) {
            let behind = if link == 0 { client_places.clone() } else { vec![near(link)] };
            router.address(down, far(link), &behind);
            router.address(up, near(link + 1), &[far(link + 1)]);
            (0..link).for_each(|to| router.route(to, near(link)));
            (link + 2..=last).for_each(|to| router.route(to, far(link + 1)));
            router.host.sysctl("net.ipv4.ip_forward", "1");
            router.host.sysctl("net.ipv6.conf.all.forwarding", "1");
        }
        if let Some(second) = routers.get_mut(1) {
            for place in nat_places.iter().skip(1) {
                second.route_to_host(*place, near(1), down, "");
            }
        }
        if scenario.paths > 1 {
            add_equal_cost_links(scenario, &mut routers);
        }
        // An MTU on the route, unlike one on a link, narrows both directions unseen by either end.
        if let Some(mtu) = scenario.up.mtu {
            routers[0].route_to_host(far(last), far(1), up, &format!("mtu lock {mtu}"));
        }
        for (mtu, place) in client_places.iter().filter_map(|p| Some((scenario.down.mtu?, *p))) {
            routers[0].route_to_host(place, place, down, &format!("mtu lock {mtu}"));
        }

        let start = |node: Node| node.start(scenario);
        let topology = Self {
            clients: clients.into_iter().map(start).collect(),
            routers: routers.into_iter().map(start).collect(),
            server: start(server),
            relay: wire.map(|wire| Relay::start(start(wire), scenario)),
        };
        for client in &topology.clients {
            wait_for_path(client, &topology.server, scenario.delay);
        }
        topology
    }
}

pub(super) fn client_place(index: u8) -> Place {
    Place { link: 0, host: if index == 0 { 1 } else { 10 + index } }
}

/// The outside addresses of the NAT, if there is one. The first is the router's own.
pub(super) fn nat_places(scenario: &Scenario) -> Vec<Place> {
    let place = |index| Place { link: 1, host: if index == 0 { 1 } else { 100 + index } };
    (0..scenario.nat_addresses).filter(|_| scenario.nat).map(place).collect()
}

/// The interface, at both of its routers, of each equal-cost link but the first.
pub(super) fn path_device(path: u8) -> String {
    format!("path{path}")
}

fn add_equal_cost_links(scenario: &Scenario, routers: &mut [Node]) {
    const ADDRESSES_PROTOCOL_AND_PORTS: &str = "0x37";
    let [_, second, third, ..] = routers else { panic!("several paths need 3 routers") };
    let extra: Vec<_> =
        (1..scenario.paths).map(|path| (EXTRA_LINKS + path, path_device(path))).collect();
    for (_, device) in &extra {
        second.join(device, third, device, scenario.link_mtu);
    }
    let ends = [(second, 1, CORE_LINK + 1..=scenario.routers), (third, 2, 0..=CORE_LINK - 1)];
    for (router, host, beyond) in ends {
        let other_end = |link| Place { link, host: 3 - host };
        for (link, device) in &extra {
            router.address(device, Place { link: *link, host }, &[other_end(*link)]);
        }
        let hops = |version: usize| -> String {
            let links = extra.iter().map(|(link, _)| *link).chain([CORE_LINK]);
            links
                .map(|link| format!(" nexthop via {}", other_end(link).addresses()[version]))
                .collect()
        };
        for link in beyond {
            router.ip(format!("route replace 10.77.{link}.0/24{}", hops(0)));
            router.ip(format!("route replace fd77:{link:x}::/64{}", hops(1)));
        }
        // Policy 1 would take the sending socket's own hash, which crosses a veth pair and which
        // TCP changes after a timeout.
        for family in ["ipv4", "ipv6"] {
            let hash = format!("net.{family}.fib_multipath_hash");
            router.host.sysctl(&format!("{hash}_fields"), ADDRESSES_PROTOCOL_AND_PORTS);
            router.host.sysctl(&format!("{hash}_policy"), "3");
        }
        router.host.sysctl("net.ipv4.icmp_errors_use_inbound_ifaddr", "1");
    }
}

/// The tunnel's devices take the usual names, so that addresses and routes are as on any link.
fn join_by_vxlan(near: &mut Node, far: &mut Node, mtu: u32) {
    const UNDERLAY: &str = "underlay";
    near.join(UNDERLAY, far, UNDERLAY, mtu);
    for (router, host, direction) in [(near, 1, Direction::Up), (far, 2, Direction::Down)] {
        let [own, other] = [host, 3 - host].map(|host| Place { link: EXTRA_LINKS, host });
        router.address(UNDERLAY, own, &[other]);
        router.ip(format!(
            "link add {} mtu {} type vxlan id 77 dstport 4789 local {} remote {}",
            exit_device(direction),
            mtu - VXLAN_OVERHEAD_BYTES,
            own.ipv4(),
            other.ipv4()
        ));
    }
}

/// Makes the veth pairs. The relay's namespace, if any, splits the last link.
fn link(
    scenario: &Scenario,
    clients: &mut [Node],
    routers: &mut [Node],
    mut wire: Option<&mut Node>,
    server: &mut Node,
) {
    let mtu = scenario.link_mtu;
    let (up, down) = (exit_device(Direction::Up), exit_device(Direction::Down));
    let mut routers = routers.iter_mut();
    let (mut last, mut device) = match clients {
        [client] => (client, HOST_DEVICE),
        clients => {
            let router = routers.next().expect("several clients need a router");
            router.ip(format!("link add {down} mtu {mtu} type bridge mcast_snooping 0"));
            for (index, client) in clients.iter_mut().enumerate() {
                client.join(HOST_DEVICE, router, &format!("port{index}"), mtu);
                router.ip(format!("link set port{index} master {down} up"));
            }
            (router, up)
        }
    };
    if let Some(wire) = &mut wire {
        [up, down].iter().for_each(|device| wire.ip(format!("link set {device} up")));
        wire.host.sysctl("net.ipv6.conf.default.disable_ipv6", "1");
    }
    for (link, next) in (u8::from(scenario.clients > 1)..).zip(routers.chain(wire)) {
        if link == CORE_LINK && scenario.tunnel == Some(Tunnel::Vxlan) {
            join_by_vxlan(last, next, mtu);
        } else {
            last.join(device, next, down, mtu);
        }
        (last, device) = (next, up);
    }
    last.join(device, server, HOST_DEVICE, mtu);
}

/// The kernel starts a link's queue a moment after the link comes up, and drops until then.
fn wait_for_path(client: &Host, server: &Host, delay: Duration) {
    let addresses = |host: &Host| [IpAddr::from(host.ipv4()), host.ipv6().into()];
    for (near, far) in addresses(client).into_iter().zip(addresses(server)) {
        let sockets = [client.udp_socket((near, 0)), server.udp_socket((far, 0))];
        let addresses = sockets.each_ref().map(|socket| socket.local_addr().expect("an address"));
        let mut heard = [false; 2];
        wait_until("the lab's links to carry packets", || {
            for (end, socket) in sockets.iter().enumerate() {
                let _ = socket.set_read_timeout(Some(Duration::from_millis(1)));
                let _ = socket.send_to(&[], addresses[1 - end]);
                heard[end] |= socket.recv(&mut []).is_ok();
            }
            heard == [true; 2]
        });
        // Probes still on their way would reach the test's own counters.
        std::thread::sleep(delay);
    }
}
