//! The end of a test.

use crate::support::*;
use lab::{
    Direction::{self, Down, Up},
    Lab,
};
use std::time::Duration;

/// Each protocol against goodput, and the real servers that keep their own time.
fn target(lab: &Lab, pair: &Pair, index: usize) -> (String, Option<lab::Server>) {
    let (scheme, server) = match index {
        0..3 => return (pair.targets()[index].clone(), None),
        3 => ("iperf2", lab.server.iperf2_server("")),
        _ => ("nuttcp", lab.server.nuttcp_server("")),
    };
    (format!("{scheme}://{}:{}", pair.address, server.port), Some(server))
}

#[test]
fn case_23_and_24_streams_that_wait_to_retransmit_neither_lower_the_rate_nor_fail_the_test() {
    let cases = (0..3).flat_map(|index| Direction::ALL.map(|direction| (index, direction)));
    in_parallel(cases.chain([(3, Up), (4, Up)]), |(index, direction)| {
        let lab = Lab::new("rate = '5M' \n queue = '20ms'");
        let pair = Pair::in_lab(&lab, "");
        let (target, _server) = target(&lab, &pair, index);
        let run =
            test(&pair.client, &target, &format!("--streams 32 --time 3 --{}", direction.name()));
        let share = flow(&run, direction).total.bits_per_second
            / lab.scenario.tcp_bits_per_second(direction);
        // Loosely, since so many streams also waste some of the link. It used to be about half.
        assert!((0.8..1.02).contains(&share), "{target} {direction:?}: {share}");
    });
}

#[test]
fn what_waits_behind_a_lost_segment_at_the_end_of_the_warm_up_is_not_measured() {
    in_parallel([(Up, false), (Down, false), (Up, true), (Down, true)], |(direction, real)| {
        let lab =
            Lab::new("rate = '2M' \n queue = '500ms' \n delay = '10ms' \n congestion = 'bbr'");
        let (pair, iperf3) = (Pair::in_lab(&lab, ""), lab.server.iperf3_server(""));
        let port = if real { iperf3.port } else { pair.server.port };
        let flags = format!("--streams 8 --time 2 --omit 1 --{}", direction.name());
        let run = test(&pair.client, &format!("{}:{port}", pair.address), &flags);
        let share = flow(&run, direction).total.bits_per_second
            / lab.scenario.tcp_bits_per_second(direction);
        assert!(share < 1.03, "{direction:?}, real {real}: {share}");
    });
}

#[test]
fn case_25_a_delayed_acknowledgement_is_not_part_of_a_paced_tests_time() {
    let lab = Lab::new("");
    let pair = Pair::in_lab(&lab, "");
    // One small write every 20 ms, so that the last is always alone.
    let run = test(&pair.client, &pair.targets()[1], "--rate 400K --length 1000 --time 1");
    let total = &flow(&run, Up).total;
    assert_eq!(total.received_bytes, total.sent_bytes);
    assert!((0.99..1.035).contains(&total.seconds), "{total:?}");
}

#[test]
fn case_26_paced_streams_that_take_turns_send_the_buffers_that_fit_the_time() {
    let cases = [
        ("--streams 128 --time 1 --rate 100K --length 4096", 4 * 4096),
        ("--udp --streams 32 --time 1 --rate 100K --length 1250", 10 * 1250),
    ];
    in_parallel(
        cases.iter().flat_map(|case| Direction::ALL.map(|way| (case, way))),
        |((flags, bytes), way)| {
            let lab = Lab::new("");
            let pair = Pair::in_lab(&lab, "");
            let run = test(&pair.client, &pair.targets()[2], &format!("{flags} --{}", way.name()));
            let total = &flow(&run, way).total;
            assert_eq!(total.received_bytes, Some(*bytes), "{flags} {way:?}");
            assert!(total.seconds < 2.0, "{flags} {way:?}: {total:?}");
        },
    );
}

#[test]
fn case_28_a_test_through_a_tunnel_that_holds_megabytes_ends_soon_with_the_receivers_figure() {
    in_parallel([Up, Down], |direction| {
        let lab = Lab::new("rate = '1M' \n tunnel = 'ssh'");
        let server = lab::goodput!().on(&lab.server).serve("");
        let line =
            format!("test {} --json --time 3 --{}", lab.target(server.port), direction.name());
        let output = lab::goodput!().on(&lab.client).run(line).success();
        // Draining the tunnel would take over 20 s.
        assert!(output.elapsed < Duration::from_secs(15), "{:?}", output.elapsed);
        let total = flow(&output.parse(), direction).total.clone();
        assert_eq!(total.basis, model::Basis::Receiver);
        assert!((0.7e6..1e6).contains(&total.bits_per_second), "{total:?}");
    });
}

#[test]
fn case_36_the_iperf3_drop_in_has_no_receiver_line_without_the_receivers_figure() {
    let lab = Lab::new("rate = '1M'");
    let server = lab.server.iperf3_server("");
    let line =
        format!("iperf3 -c {} -p {} -t 60 -i 0.1 --forceflush", lab.server.ipv4(), server.port);
    let client = lab::goodput!().on(&lab.client).spawn(line);
    client.wait_for_lines("bits/sec", 3);
    server.process.stop(lab::Signal::Kill);
    let stdout = client.wait().expect_code(1).stdout;
    assert!(stdout.lines().any(|line| line.ends_with("sender")), "{stdout}");
    assert!(!stdout.lines().any(|line| line.ends_with("receiver")), "{stdout}");
}
