//! Multicast between namespaces on one bridge, with Debian's iperf as sender and as receiver.

use crate::support::*;
use lab::{GoodputServer, Host, Lab};
use model::{Basis, Run};
use std::net::IpAddr;

const BRIDGE: &str = "clients = 4";

fn join(host: &Host, flags: &str) -> GoodputServer {
    let server = lab::goodput!().on(host).serve(&format!("--json {flags}"));
    server.wait_for("the join", || server.stderr().contains("multicast group").then_some(()));
    server
}

fn send(host: &Host, group: &str, port: u16, flags: &str) -> Run {
    let group = if group.contains(':') { format!("[{group}]") } else { group.into() };
    lab::goodput!().on(host).run(format!("test {group}:{port} --json {flags}")).success().parse()
}

fn address(host: &Host, group: &str) -> IpAddr {
    if group.contains(':') { host.ipv6().into() } else { host.ipv4().into() }
}

fn family(group: &str) -> &'static str {
    if group.contains(':') { "-V" } else { "" }
}

#[test]
fn every_receiver_counts_what_goodput_sent() {
    each(&["239.1.1.1", "ff15::1"], |group| {
        let lab = Lab::new(BRIDGE);
        let native = join(&lab.clients[1], &format!("--join {group}"));
        let port = native.iperf2_port;
        // Two of them share a host.
        let others =
            [(Iperf::Real, 2), (Iperf::DropIn, 3), (Iperf::DropIn, 3)].map(|(iperf, index)| {
                let flags = format!("-s -u -p {port} -f b {} -B {group}%eth0", family(group));
                let receiver = iperf.spawn(&lab.clients[index], &flags);
                receiver.wait_for_line("Server listening");
                receiver
            });
        let run = send(&lab.client, group, port, "--blocks 40 --length 1000 --device eth0");
        assert_eq!(
            (run.up.as_ref().unwrap().total.basis, udp(&run.up).sent, udp(&run.up).lost),
            (Basis::Sender, Some(40), None)
        );
        for receiver in &others {
            let total = totals(receiver, 1).remove(0);
            assert_eq!((total.bytes, total.loss), (40_000, Some((0, 40))), "{}", receiver.stdout());
        }
        let served = logged(&native, 1).remove(0);
        assert_eq!((served.target.host.as_str(), received(&served.up)), (*group, 40_000));
        assert_eq!((udp(&served.up).lost, udp(&served.up).duplicated), (Some(0), Some(0)));
    });
}

#[test]
fn a_receiver_keeps_several_senders_apart_and_answers_none() {
    each(&["239.1.1.2", "ff15::2"], |group| {
        let lab = Lab::new(BRIDGE);
        let receiver = join(&lab.client, &format!("--join {group} --device eth0"));
        let senders = [(Iperf::Real, 1, 500), (Iperf::Real, 2, 700), (Iperf::DropIn, 3, 900)];
        each(&senders, |(iperf, index, length)| {
            let (host, port) = (&lab.clients[*index], receiver.iperf2_port);
            let capture = lab::Capture::start(host);
            let flags = format!(
                "-c {group}%eth0 -p {port} -u {} -f b -l {length} -t 0.5 -b 100pps",
                family(group)
            );
            let sent = figures(&iperf.run(host, &flags).success().stdout)[0].bytes;
            let runs = logged(&receiver, 3);
            let run =
                runs.iter().find(|run| run.source == address(host, group).to_string()).unwrap();
            assert_eq!((received(&run.up), udp(&run.up).lost), (sent, Some(0)), "{iperf:?}");
            assert_eq!(
                (udp(&run.up).reordered, udp(&run.up).datagram_bytes),
                (Some(0), Some(*length))
            );
            assert!(capture.finish().iter().all(|frame| !frame.is_udp || frame.frame_bytes > 500));
        });
    });
}

#[test]
fn a_source_specific_join_receives_only_its_source() {
    each(&["232.1.1.1", "ff35::8000:1"], |group| {
        let lab = Lab::new(BRIDGE);
        let (wanted, other) = (&lab.clients[2], &lab.clients[3]);
        let source = address(wanted, group);
        let native = join(&lab.client, &format!("--join {group} --source {source} --device eth0"));
        let port = native.iperf2_port;
        let flags = format!("-s -u -p {port} -f b -B {group}%eth0 -H {source}");
        let drop_in = Iperf::DropIn.spawn(&lab.clients[1], &flags);
        drop_in.wait_for_line(&format!("(S,G)={source},{group}"));
        send(other, group, port, "--blocks 5 --length 500 --device eth0");
        send(wanted, group, port, "--blocks 7 --length 500 --device eth0");
        assert_eq!(
            (received(&logged(&native, 1)[0].up), totals(&drop_in, 1)[0].bytes),
            (3500, 3500)
        );
        assert_eq!(native.stop(lab::Signal::Terminate).json_lines().len(), 1);
    });
}

#[test]
fn the_ttl_is_1_unless_chosen() {
    each(&[("239.1.1.3", "ip ttl"), ("ff15::3", "ip6 hoplimit")], |(group, field)| {
        let lab = Lab::new("routers = 0");
        let receiver = join(&lab.server, &format!("--join {group} --device eth0"));
        let rules = [1, 7, 9]
            .map(|ttl| format!("add rule inet hops in udp length 508 {field} {ttl} counter\n"));
        lab.server.nft(&format!("add table inet hops\nadd chain inet hops in {{ type filter hook prerouting priority 0; }}\n{}", rules.concat()));
        let port = receiver.iperf2_port;
        send(&lab.client, group, port, "--blocks 1 --length 500");
        send(&lab.client, group, port, "--blocks 2 --length 500 --ttl 7");
        Iperf::DropIn
            .run(&lab.client, &format!("-c {group} -p {port} -u -l 500 -n 1500 -T 9"))
            .success();
        logged(&receiver, 3);
        let counted = lab.server.nft("list table inet hops");
        // Each test ends with three final datagrams.
        for (ttl, packets) in [(1, 4), (7, 5), (9, 6)] {
            assert!(
                counted.contains(&format!("{field} {ttl} counter packets {packets} ")),
                "{counted}"
            );
        }
    });
}

#[test]
fn the_interface_can_be_chosen_and_must_be_without_a_route() {
    let (lab, group) = (Lab::new("routers = 0"), "239.1.1.4");
    for host in [&lab.client, &lab.server] {
        for step in
            ["route del 224.0.0.0/4", "link add side type veth peer name far", "link set side up"]
        {
            host.run(format!("ip {step}")).success();
        }
        host.run("ip address add 10.99.0.1/24 dev side").success();
    }
    let goodput = lab::goodput!();
    for command in [format!("test {group}"), format!("serve --join {group}")] {
        let error = goodput.on(&lab.client).run(command).expect_code(1).stderr;
        assert!(error.contains("name the interface"), "{error}");
    }
    let receiver = join(&lab.server, &format!("--join {group} --device eth0"));
    let port = receiver.iperf2_port;
    let elsewhere =
        Iperf::DropIn.spawn(&lab.server, &format!("-s -u -p {port} -f b -B {group}%side"));
    elsewhere.wait_for_line("w/iface side");
    send(&lab.client, group, port, "--blocks 3 --length 500 --device side");
    send(&lab.client, group, port, "--blocks 4 --length 500 --device eth0");
    assert_eq!(received(&logged(&receiver, 1)[0].up), 2000);
    assert!(!elsewhere.stop(lab::Signal::Terminate).stdout.contains("connected"));
}

#[test]
fn loss_is_counted_but_not_what_was_sent_before_the_join() {
    let (lab, group) = (Lab::new(BRIDGE), "239.1.1.5");
    let early = join(&lab.clients[1], &format!("--join {group}"));
    let port = early.iperf2_port;
    lab.clients[1].nft("add table ip lossy\nadd chain ip lossy in { type filter hook prerouting priority 0; }\nadd rule ip lossy in udp length 508 @th,64,32 { 3, 4, 9 } drop");
    let flags = "--time 0 --length 500 --interval 0.2 --json-stream";
    let sender = lab::goodput!().on(&lab.client).spawn(format!("test {group}:{port} {flags}"));
    sender.wait_for_lines("\"interval\"", 8);
    let late = Iperf::DropIn.spawn(&lab.clients[2], &format!("-s -u -p {port} -f b -B {group}"));
    late.wait_for_line("connected with");
    sender.stop(lab::Signal::Interrupt);
    assert_eq!(udp(&logged(&early, 1)[0].up).lost, Some(3));
    assert_eq!(totals(&late, 1)[0].loss.unwrap().0, 0);
    late.wait_for("the warning", || late.stderr().contains("not counted as lost").then_some(()));
}
