//! Paths that change, reorder, rewrite, split or tunnel, checked by what single datagrams meet.

use goodput_lab::{Direction, Lab, Process, TIMEOUT, wait_until, without_sendfile};
use std::{
    collections::BTreeSet,
    io::{Read, Write},
    net::{Ipv6Addr, UdpSocket},
    time::{Duration, Instant},
};

const PORT: u16 = 7000;

fn receiver(lab: &Lab) -> UdpSocket {
    let socket = lab.server.udp_socket(lab.target(PORT));
    socket.set_read_timeout(Some(TIMEOUT)).unwrap();
    socket
}

/// A new flow to the receiver.
fn sender(lab: &Lab) -> UdpSocket {
    let socket = lab.client.udp_socket((Ipv6Addr::UNSPECIFIED, 0));
    socket.connect(lab.target(PORT)).unwrap();
    socket
}

fn send(socket: &UdpSocket, numbers: std::ops::Range<u8>, bytes: usize) {
    numbers.for_each(|number| assert_eq!(socket.send(&vec![number; bytes]).unwrap(), bytes));
}

fn receive(socket: &UdpSocket, count: usize) -> Vec<u8> {
    let mut first = [0];
    (0..count).map(|_| socket.recv(&mut first).map(|_| first[0]).unwrap()).collect()
}

fn queue(lab: &Lab) -> String {
    lab.router().run("tc qdisc show dev to-server").success().stdout
}

#[test]
fn a_queue_may_hold_many_seconds() {
    let lab = Lab::new("rate='256k'\nqueue='8s'");
    let (_receiver, sender) = (receiver(&lab), sender(&lab));
    send(&sender, 0..150, 1472);
    assert_eq!(lab.queue_drops(Direction::Up), 0);
    (0..10).for_each(|_| send(&sender, 0..150, 1472));
    assert!(lab.queue_drops(Direction::Up) > 0);
}

#[test]
fn a_burst_of_loss_takes_every_packet_until_it_ends() {
    let lab = Lab::new("up.burst_loss={chance='20%', length='60s'}");
    let (receiver, sender) = (receiver(&lab), sender(&lab));
    send(&sender, 0..150, 100);
    let passed = 150 - lab.dropped(Direction::Up) as u8;
    assert!(passed < 100);
    assert_eq!(receive(&receiver, passed.into()), Vec::from_iter(0..passed));
}

#[test]
fn reordering_holds_a_share_back_and_loses_none() {
    let lab = Lab::new("up.reorder={share='20%', by='300ms'}");
    let (receiver, sender) = (receiver(&lab), sender(&lab));
    send(&sender, 0..100, 100);
    let mut arrived = receive(&receiver, 100);
    assert!(!arrived.is_sorted());
    arrived.sort();
    assert_eq!(arrived, Vec::from_iter(0..100));
}

#[test]
fn an_outage_waits_for_the_timeline_and_may_return() {
    let lab = Lab::new("up.outage={at='0s', length='150ms', every='400ms'}");
    let (receiver, sender) = (receiver(&lab), sender(&lab));
    let passes = || {
        let before = lab.dropped(Direction::Up);
        send(&sender, 0..1, 100);
        lab.dropped(Direction::Up) == before && receive(&receiver, 1) == [0]
    };
    assert!(passes());
    lab.start_timeline();
    for expected in [false, true, false, true] {
        wait_until("the path to change", || passes() == expected);
    }
}

#[test]
fn a_rate_varies_in_a_cycle_and_keeps_its_queue() {
    let lab = Lab::new("rate='8M'\nqueue=7\nvarying={rates=['2M'], every='200ms'}");
    lab.start_timeline();
    for rate in ["rate 2Mbit", "rate 8Mbit", "rate 2Mbit"] {
        wait_until(rate, || queue(&lab).contains(rate));
    }
    assert!(queue(&lab).contains("limit 7p"), "{}", queue(&lab));
}

#[test]
fn a_burst_allowance_passes_at_the_peak_rate() {
    // At the rate itself these datagrams would take two minutes.
    let lab = Lab::new("rate='8k'\nburst_bytes=130000\npeak_rate='4M'\nqueue=200");
    let (receiver, sender) = (receiver(&lab), sender(&lab));
    let start = Instant::now();
    send(&sender, 0..80, 1472);
    receive(&receiver, 80);
    assert!((Duration::from_millis(230)..TIMEOUT).contains(&start.elapsed()));
}

#[test]
fn only_the_flows_on_the_bad_path_lose_packets() {
    for ipv6 in [false, true] {
        let lab = Lab::new(format!("routers=3\npaths=2\nbad_path_loss='100%'\nipv6={ipv6}"));
        let _receiver = receiver(&lab);
        let lost = || {
            let before = lab.bad_path_drops(Direction::Up);
            send(&sender(&lab), 0..4, 100);
            lab.bad_path_drops(Direction::Up) - before
        };
        let mut outcomes = BTreeSet::new();
        wait_until("a flow on each path", || outcomes.insert(lost()) && outcomes.len() == 2);
        assert_eq!(outcomes, [0, 4].into());
    }
}

#[test]
fn dscp_and_ecn_are_rewritten() {
    for (family, ipv6, ecn, seen) in [("ip", false, "ce", "ce"), ("ip6", true, "clear", "not-ect")]
    {
        let lab = Lab::new(format!("dscp=10\necn='{ecn}'\nipv6={ipv6}"));
        let rewritten = format!("{family} dscp 10 {family} ecn {seen}");
        let rewritten = lab.drop_matching(Direction::Up, &rewritten);
        let ping = format!("ping -n -c 1 -W 0.1 -Q 0xba {}", lab.target(PORT).ip());
        lab.client.run(ping).expect_code(1);
        assert_eq!(rewritten.packets(), 1);
    }
}

#[test]
fn new_flows_take_the_outside_addresses_in_turn() {
    for (routers, ipv6) in [(1, false), (2, true)] {
        let lab = Lab::new(format!("nat=true\nnat_addresses=3\nrouters={routers}\nipv6={ipv6}"));
        let receiver = receiver(&lab);
        let source = |sender: UdpSocket| {
            send(&sender, 0..1, 100);
            let (_, from) = receiver.recv_from(&mut [0]).unwrap();
            receiver.send_to(&[9], from).unwrap();
            sender.set_read_timeout(Some(TIMEOUT)).unwrap();
            assert_eq!(receive(&sender, 1), [9]);
            from.ip()
        };
        let sources = BTreeSet::from([(); 3].map(|()| sender(&lab)).map(source));
        assert_eq!(sources.len(), 3);
        assert!(sources.iter().all(|source| source.is_ipv6() == ipv6));
    }
}

#[test]
fn a_vxlan_tunnel_takes_50_bytes_of_the_mtu() {
    let lab = Lab::new("routers=3\ntunnel='vxlan'");
    assert_eq!(lab.scenario.path_mtu(Direction::Up), 1450);
    let ping = |bytes| format!("ping -n -c 1 -M do -s {bytes} {}", lab.server.ipv4());
    lab.client.run(ping(1422)).success();
    assert!(lab.client.run(ping(1423)).expect_code(1).stdout.contains("mtu = 1450"));
}

#[test]
fn an_ssh_tunnel_ends_tcp() {
    let lab = Lab::new("tunnel='ssh'");
    let direct = lab.count(Direction::Up, &format!("tcp dport {PORT}"));
    let listener = lab.server.tcp_listener(([127, 0, 0, 1], PORT));
    lab.client.tcp_connect(lab.target(PORT)).write_all(b"through").unwrap();
    let mut text = String::new();
    listener.accept().unwrap().0.read_to_string(&mut text).unwrap();
    assert_eq!((text.as_str(), direct.packets()), ("through", 0));
}

#[test]
fn with_offloads_a_batch_crosses_the_router_whole() {
    for offloads in [true, false] {
        let lab = Lab::new(format!("offloads={offloads}"));
        let batches = lab.count(Direction::Up, "meta length > 1500");
        let listener = lab.server.tcp_listener(lab.target(PORT));
        lab.client.tcp_connect(lab.target(PORT)).write_all(&[0; 10_000]).unwrap();
        listener.accept().unwrap().0.read_exact(&mut [0; 10_000]).unwrap();
        assert_eq!(batches.packets() > 0, offloads);
    }
}

#[test]
fn an_iperf3_without_sendfile_sends_only_by_copying() {
    let lab = Lab::new("rate='10M'");
    for (flag, sends) in [("", true), ("-Z", false)] {
        let server = lab.server.iperf3_server("-1");
        let line = format!("iperf3 -c {} -p {} -n 128K {flag}", lab.server.ipv4(), server.port);
        let output = Process::spawn(without_sendfile(&mut lab.client.command(line))).wait();
        assert_eq!(output.code == 0, sends, "{output:?}");
    }
}
