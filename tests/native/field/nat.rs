//! UDP that leaves a NAT from another address than the control connection.

use crate::support::*;
use lab::{Direction, Direction::Up, Lab};

/// The client's TCP comes from `.1` of the network, and its UDP from `.3`. The server is `.2`.
fn behind_nat(network: &str, serve: &str) -> (Pair, Lab) {
    let lab = Lab::new("routers = 0");
    for (host, number) in [(&lab.client, 1), (&lab.client, 3), (&lab.server, 2)] {
        host.run(format!("ip address add {network}.{number}/24 dev eth0")).success();
    }
    lab.client.nft(&format!(
        "table ip nat {{
            chain out {{
                type nat hook postrouting priority srcnat; meta l4proto udp snat to {network}.3
            }}
        }}"
    ));
    let mut pair = Pair::in_lab(&lab, serve);
    pair.address = format!("{network}.2");
    (pair, lab)
}

const PRIVATE: &str = "192.168.7";
const PUBLIC: &str = "198.51.100";

#[test]
fn case_37_udp_from_another_address_works_wherever_the_server_may_send() {
    let cases =
        [(PRIVATE, "", true), (PUBLIC, "--allow-unverified-udp", true), (PUBLIC, "", false)];
    in_parallel(cases, |(network, serve, may_send)| {
        let (pair, _lab) = behind_nat(network, serve);
        for direction in Direction::ALL.into_iter().filter(|way| may_send || *way == Up) {
            let run = pair.test(&format!("--udp --streams 2 --blocks 20 --{}", direction.name()));
            assert_eq!(udp(&run, direction).received, Some(20));
            let reverse = if direction == Up { "" } else { "-R" };
            let real = pair.iperf3(&format!("-u -P 2 -k 20 -J {reverse}")).wait().success().json();
            assert!(real["end"]["sum_received"]["bytes"].as_u64() > Some(0), "{real}");
        }
    });
}

#[test]
fn case_37_an_unproved_public_address_is_sent_no_data_and_told_why() {
    let (pair, lab) = behind_nat(PUBLIC, "");
    let capture = lab::Capture::start(&lab.client);
    for direction in ["--down", "--duplex"] {
        let output = pair.spawn(&format!("--udp --time 1 {direction}")).wait();
        assert_fails(output, 1, "UDP came from 198.51.100.3");
    }
    pair.iperf3("-u -R -P 2").wait().expect_code(1);
    assert!(pair.served(3).error.unwrap().contains("UDP came from 198.51.100.3"));
    assert!(capture.finish().iter().all(|frame| !frame.is_udp || frame.frame_bytes < 100));
}

#[test]
fn case_37_holds_for_nuttcp_on_a_port_of_its_own_and_on_a_shared_one() {
    let (pair, _lab) = behind_nat(PUBLIC, "");
    let (control, address) = (pair.server.nuttcp_port, &pair.address);
    in_parallel([7000, pair.server.iperf2_port], |port| {
        let line = format!("nice nuttcp -P{control} -p{port} -u -n20 {address}");
        let out = pair.host.run(line).success().stdout;
        assert!(out.contains(" 0 / 20 drop/pkt"), "{out}");
    });
    let run = test(&pair.client, &pair.targets()[2], "--udp --streams 2 --blocks 20");
    assert_eq!(udp(&run, Up).received, Some(20));
}
