//! What a plan's settings do, between two goodputs.

use crate::support::*;
use lab::{
    Direction::{self, Down, Up},
    Host, Lab,
};
use model::Basis;

#[test]
fn both_ends_agree_on_every_transport_direction_and_ip_version() {
    let transports = ["", "--mptcp", "--udp --rate 20M"];
    in_parallel(
        transports.iter().flat_map(|t| ["--up", "--down", "--duplex"].map(|d| (t, d))),
        |(transport, direction)| {
            for (bind, host, length) in [
                ("127.0.0.1", "127.0.0.1", "--bytes 289600"),
                ("::1", "[::1]", "--time 0.3 --omit 0.2 --rate 20M --streams 3"),
            ] {
                let mut pair = Pair::local(&format!("--bind {bind}"));
                pair.address = host.into();
                let (client, server) =
                    (pair.test(&format!("{transport} {direction} {length}")), pair.served(1));
                assert_eq!(client.flows().count(), if direction == "--duplex" { 2 } else { 1 });
                assert_eq!(warning(&client, "mptcp-fallback"), None);
                for (direction, flow) in client.flows() {
                    let total = &flow.total;
                    assert_eq!(total, &server.flow(direction).unwrap().total);
                    assert_eq!(
                        (total.basis, total.sent_bytes),
                        (Basis::Receiver, total.received_bytes),
                        "{transport} {length}"
                    );
                    assert_eq!(
                        total.received_bytes,
                        Some(flow.intervals.iter().map(|interval| interval.bytes).sum())
                    );
                    assert!(
                        client.plan.bytes.is_none_or(|bytes| total.received_bytes == Some(bytes))
                    );
                }
            }
        },
    );
}

#[test]
fn sixteen_clients_at_once_each_get_their_own_counts() {
    let pair = Pair::local("");
    in_parallel(1..=16u64, |n| {
        let (blocks, reverse) = (40 + n, n % 8 >= 4);
        let received = match (n % 2 == 0, n % 4 < 2) {
            (udp, true) => {
                let flags = format!(
                    "--blocks {blocks} --length 1000 --rate 500k {} {}",
                    if udp { "--udp" } else { "" },
                    if reverse { "--down" } else { "" }
                );
                pair.test(&flags).flows().next().unwrap().1.total.received_bytes
            }
            (udp, false) => {
                let result = pair
                    .iperf3(&format!(
                        "-k {blocks} -l 1000 -b 500k -J {}",
                        if udp { "-u" } else { "" }
                    ))
                    .wait()
                    .success()
                    .json();
                result["end"]["sum_received"]["bytes"].as_u64()
            }
        };
        assert_eq!(received, Some(blocks * 1000), "client {n}");
    });
}

#[test]
fn both_runs_one_direction_after_the_other() {
    let pair = Pair::local("");
    let run = pair.test("--both --blocks 3 --length 5K");
    assert_eq!(
        Direction::ALL.map(|direction| flow(&run, direction).total.received_bytes),
        [Some(15 * 1024); 2]
    );
    assert!(pair.served(1).flows().count() == 1 && pair.served(2).flows().count() == 1);
}

#[test]
fn zero_copy_is_the_default_and_copy_turns_it_off() {
    let pair = Pair::local("");
    for (flags, methods) in [
        ("--rate 100M", ["sendfile", "discard"]),
        ("--copy", ["copy", "copy"]),
        ("--udp --rate 0", ["gso", "gro"]),
        ("--udp --rate 0 --copy", ["copy", "copy"]),
        ("--udp --rate 50M", ["copy", "copy"]),
    ] {
        let run = pair.test(&format!("--bytes 500K {flags}"));
        let flow = flow(&run, Up);
        assert_eq!(
            [&flow.sender, &flow.receiver].map(|path| path.method.as_deref()),
            methods.map(Some),
            "{flags}"
        );
    }
}

#[test]
fn a_call_that_the_kernel_refuses_falls_back_to_a_plain_one() {
    let pair = Pair::local("");
    for (fault, flags) in [
        ("splice:error=EINVAL", ""),
        ("tee:error=ENOSYS", ""),
        ("tee:retval=4096", ""),
        ("sendmmsg:error=ENOSYS", "--udp --rate 0 --copy"),
    ] {
        let call = fault.split(':').next().unwrap();
        let binary = pair.client.binary().display();
        let strace = format!("strace -f -o /dev/null -e trace={call} -e inject={fault} {binary}");
        let run: model::Run = Host::local()
            .run(format!("{strace} test {} --json --no-save --bytes 144800 {flags}", pair.target()))
            .success()
            .parse();
        assert_eq!(
            (flow(&run, Up).sender.method.as_deref(), flow(&run, Up).total.received_bytes),
            (Some("copy"), Some(144_800))
        );
    }
}

#[test]
fn datagrams_above_the_mtu_are_fragmented_unless_that_is_forbidden() {
    let lab = Lab::new("routers = 0");
    let pair = Pair::in_lab(&lab, "");
    assert_eq!(udp(&pair.test("--udp --rate 0 --length 4000 --blocks 20"), Up).received, Some(20));
    assert_fails(pair.spawn("--udp --length 4000 --dont-fragment").wait(), 1, "Message too long");
}

#[test]
fn socket_settings_reach_the_wire_in_both_directions() {
    let lab = Lab::new("");
    let pair = Pair::in_lab(&lab, "");
    let marked =
        Direction::ALL.map(|direction| lab.count(direction, "ip dscp af41 ip length > 500"));
    let run = pair.test(&format!("--both --bytes 200K --mss 600 --congestion reno --no-delay --dscp af41 --device eth0 --bind {} --affinity 0", lab.client.ipv4()));
    for (direction, marked) in Direction::ALL.into_iter().zip(marked) {
        let tcp = flow(&run, direction).total.tcp.clone().unwrap();
        assert_eq!((tcp.congestion.as_deref(), tcp.mss_bytes), (Some("reno"), Some(588)));
        assert!(marked.packets() >= 200 * 1024 / 600);
    }
    let link = run.server.unwrap().link.unwrap();
    assert_eq!(
        (link.interface.as_str(), link.mtu, link.full_duplex, link.gateway),
        ("eth0", Some(1500), Some(true), None)
    );
}

#[test]
fn the_window_sets_what_is_in_flight_at_either_end() {
    in_parallel([(Up, 32), (Up, 512), (Down, 512)], |(direction, kibibytes)| {
        let lab = Lab::new("delay = '40ms' \n congestion = 'reno'");
        let run = Pair::in_lab(&lab, "")
            .test(&format!("--time 1.5 --window {kibibytes}K --{}", direction.name()));
        let tcp = flow(&run, direction).total.tcp.clone().unwrap();
        let offered = tcp.receive_window_bytes.unwrap() / 1024;
        assert!(
            (kibibytes / 2..=2 * kibibytes).contains(&offered),
            "{offered}K offered for {kibibytes}K"
        );
        assert!(
            tcp.receive_window_limited_seconds.unwrap() + tcp.send_buffer_limited_seconds.unwrap()
                > 0.1,
            "{tcp:?}"
        );
        assert!(tcp.rtt_seconds >= Some(0.04));
    });
}

#[test]
fn a_path_that_passes_no_data_is_total_loss_and_not_an_error() {
    let lab = Lab::new("");
    let pair = Pair::in_lab(&lab, "");
    lab.drop_matching(Up, lab::DATAGRAMS);
    let run = pair.test("--udp --time 0.5");
    assert_eq!(
        (
            flow(&run, Up).total.bits_per_second,
            udp(&run, Up).loss_percent(),
            udp(&run, Up).jitter_seconds
        ),
        (0.0, Some(100.0), None)
    );
}

#[test]
fn an_unknown_congestion_control_is_refused_over_mptcp_too() {
    let pair = Pair::local("");
    for transport in ["", "--mptcp"] {
        let line = format!("test 127.0.0.1:{} --congestion CUBIC {transport}", pair.server.port);
        let stderr = pair.client.run(line).expect_code(1).stderr;
        assert!(stderr.contains("CUBIC"), "{stderr}");
    }
}
