use crate::support::*;
use lab::{
    Direction::{self, Down, Up},
    Host, Lab, Signal,
};
use std::{
    io::Write,
    net::{TcpListener, TcpStream},
};

#[test]
fn case_01_two_clients_at_once_both_finish_and_both_are_told() {
    let pair = Pair::local("");
    let first = pair.running("--rate 1M --time 0");
    let second = pair.test("--bytes 100K");
    let first = finished(&first.stop(Signal::Interrupt).success());
    for run in [first, second, pair.served(1), pair.served(2)] {
        assert!(run.up.is_some() && warning(&run, "overlapped").is_some(), "{run:#?}");
    }
    assert_eq!(warning(&pair.test("--bytes 100K"), "overlapped"), None);
}

#[test]
fn case_02_a_vanished_client_is_freed_and_others_never_notice() {
    let flags =
        ["", "--down", "--udp", "--udp --down", "iperf3", "iperf3 -R", "iperf3 -u", "iperf3 -u -R"];
    in_parallel(flags, |flags| {
        let lab = Lab::new("clients = 2");
        let pair = Pair::in_lab(&lab, "--timeout 2");
        let other = pair.client.on(&lab.clients[1]);
        // Both ways, because the first download opens the payload, which then stays open.
        test(&other, &pair.target(), "--bytes 100K --duplex");
        let held = || (pair.server.usage().threads(), pair.server.usage().descriptors());
        lab::wait_until("the server to be idle", || held().0 == 2);
        let idle = held();
        let client = match flags.strip_prefix("iperf3") {
            None => pair.running(&format!("--rate 1M --time 600 --timeout 2 {flags}")),
            Some(flags) => {
                pair.iperf3(&format!("-b 1M -l 1000 -t 600 -i 0.1 --forceflush {flags}"))
            }
        };
        client.wait_for_line(if flags.starts_with("iperf3") { "bits/sec" } else { "interval" });
        lab.cut_off(&lab.client);
        assert_eq!(
            flow(&test(&other, &pair.target(), "--bytes 100K"), Up).total.received_bytes,
            Some(102_400)
        );
        lab::wait_until("the server to let go", || held() == idle);
        let lost = [pair.served(2), pair.served(3)].into_iter().find(|run| run.cut_short).unwrap();
        assert!(lost.error.is_some() && lost.flows().next().is_some(), "{flags}: {lost:#?}");
        if !flags.starts_with("iperf3") {
            assert!(finished(&client.wait().expect_code(1)).cut_short);
        }
    });
}

#[test]
fn case_03_health_checks_are_neither_counted_nor_logged() {
    let pair = Pair::local("--one-off");
    let ports = [pair.server.port, pair.server.iperf2_port, pair.server.nuttcp_port];
    let connect = |port| TcpStream::connect((Host::local().ipv4(), port)).unwrap();
    let _silent = ports.map(connect);
    for port in ports.repeat(20) {
        drop(connect(port));
        connect(port).write_all(b"GET /health HTTP/1.0\r\n\r\n").unwrap();
    }
    pair.test("--bytes 1K");
    let log = pair.server.wait().success();
    assert_eq!((log.json_lines().len(), log.stderr.lines().count()), (1, 4), "{}", log.stderr);
}

#[test]
fn case_04_a_server_that_accepts_and_stays_silent_is_given_up_on() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let output =
        lab::goodput!().run(format!("test {} --timeout 0.5", listener.local_addr().unwrap()));
    assert_fails(output, 1, "said nothing for 500 ms while goodput waited for its greeting");
}

#[test]
fn case_12_a_lost_udp_set_up_is_repeated_or_named() {
    in_parallel([(Up, false), (Down, false), (Up, true), (Down, true)], |(lost, real_server)| {
        let lab = Lab::new("");
        let (pair, iperf3) = (Pair::in_lab(&lab, ""), lab.server.iperf3_server(""));
        let dropped = lab.drop_setup_datagrams(lost, 1);
        let flags = "--udp --duplex --streams 2 --blocks 20 --rate 10M --timeout 2";
        if real_server {
            assert_fails(
                pair.client.run(format!("test {}:{} {flags}", pair.address, iperf3.port)),
                1,
                "UDP set-up",
            );
        } else {
            let run = pair.test(flags);
            assert_eq!(
                Direction::ALL.map(|direction| udp(&run, direction).received),
                [Some(20); 2]
            );
        }
        assert_eq!(dropped.packets(), 1);
    });
}

#[test]
fn case_16_json_is_one_document_whatever_fails() {
    let goodput = lab::goodput!();
    for (arguments, code) in [
        (format!("127.0.0.1:{}", lab::free_port()), 1),
        ("nas --streams 0".into(), 2),
        ("gopher://nas".into(), 2),
    ] {
        let document = goodput.run(format!("test {arguments} --json")).expect_code(code).json();
        assert!(document["error"].is_string() && document["up"].is_null(), "{document}");
    }
}

#[test]
fn case_18_duplex_with_eight_streams_always_ends() {
    let (pair, iperf3) = (Pair::local(""), Host::local().iperf3_server(""));
    in_parallel(["goodput", "real client", "real server"], |case| {
        for _ in 0..8 {
            match case {
                "goodput" => drop(pair.test("--duplex --streams 8 --bytes 4M")),
                "real client" => drop(pair.iperf3("--bidir -P 8 -n 4M").wait().success()),
                _ => drop(test(
                    &pair.client,
                    &format!("127.0.0.1:{}", iperf3.port),
                    "--duplex --streams 8 --bytes 4M",
                )),
            }
        }
    });
}

#[test]
fn case_20_ctrl_c_at_either_end_leaves_both_with_what_was_measured() {
    let cases = ["--up", "--down --udp", "--duplex"]
        .into_iter()
        .flat_map(|flags| [(flags, true), (flags, false)]);
    in_parallel(cases, |(flags, at_client)| {
        let pair = Pair::local("");
        let client = pair.running(&format!("--rate 5M --time 600 {flags}"));
        if at_client { &client } else { &pair.server }.signal(if at_client {
            Signal::Interrupt
        } else {
            Signal::Terminate
        });
        let ours = finished(&client.wait().expect_code(i32::from(!at_client)));
        let theirs = pair.served(1);
        assert!(ours.cut_short && theirs.cut_short && ours.flows().next().is_some());
        for (direction, flow) in ours.flows() {
            assert_eq!(flow.total, theirs.flow(direction).unwrap().total);
            assert!(flow.total.received_bytes > Some(0) && flow.total.seconds < 60.0);
        }
    });
}

#[test]
fn case_20_also_holds_beside_the_real_iperf3() {
    let pair = Pair::local("");
    let real_client = pair.iperf3("-b 5M -l 1000 -t 600 -i 0.1 --forceflush");
    real_client.wait_for_line("bits/sec");
    real_client.stop(Signal::Interrupt);
    assert!(pair.served(1).cut_short && pair.served(1).up.is_some());

    let real_server = Host::local().iperf3_server("--forceflush");
    let client = pair.client.spawn(format!(
        "test 127.0.0.1:{} --rate 5M --time 600 --interval 100ms",
        real_server.port
    ));
    client.wait_for_line("0.1 s");
    let text = client.stop(Signal::Interrupt).success().stdout;
    assert!(text.contains("the server acknowledged") && text.contains("cut short"), "{text}");
    real_server.process.wait_for_line("the client has terminated");
}

#[test]
fn case_22_a_client_behind_nat_can_receive() {
    let lab = Lab::new("nat = true");
    let pair = Pair::in_lab(&lab, "");
    let [iperf3, iperf2, nuttcp] = pair.targets();
    for (target, flags) in [
        (&iperf3, "--duplex"),
        (&iperf3, "--duplex --udp --rate 10M"),
        (&iperf2, "--down"),
        (&nuttcp, "--down"),
    ] {
        let run = test(&pair.client, target, &format!("--bytes 128K {flags}"));
        assert!(flow(&run, Down).total.received_bytes >= Some(128 * 1024), "{target} {flags}");
    }
    pair.iperf3("-u -R -k 20 -b 10M").wait().success();
}

#[test]
fn a_path_that_dies_keeps_neither_its_early_rate_nor_a_passed_check() {
    in_parallel(
        (0..3).flat_map(|protocol| [(protocol, ""), (protocol, "--udp")]),
        |(protocol, flags)| {
            let lab = Lab::new("");
            let pair = Pair::in_lab(&lab, "");
            let target = &pair.targets()[protocol];
            let flags = format!(
                "--down --rate 4M --time 8 --timeout 3 --interval 100ms --min-rate 1k --json-stream {flags}"
            );
            let client = pair.client.spawn(format!("test {target} {flags}"));
            client.wait_for_line(r#""event":"interval""#);
            lab.cut_off(&lab.server);
            let run = finished(&client.wait().expect_code(1));
            assert!(
                flow(&run, Down).total.bits_per_second < 3e6 && !run.checks[0].passed,
                "{target} {flags}: {run:#?}"
            );
        },
    );
}
