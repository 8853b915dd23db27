//! Another program at the far end.

use crate::support::*;
use lab::{Direction::Down, Host, Process, Server};
use serde_json::Value;
use std::{fs, process::Command};

/// Starts a server whose command ends with its port option.
fn listening(command: &mut Command) -> Server {
    let port = lab::free_port();
    let process = Process::spawn(command.arg(port.to_string()));
    process.wait_for_tcp(port);
    Server { process, port }
}

fn iperf3_without_sendfile() -> Server {
    listening(lab::without_sendfile(&mut lab::command("iperf3 -s -1 -B 127.0.0.1 -p")))
}

/// The parameters as the real server read them. The command's `PORT` is replaced.
fn parameters_of(command: &str) -> Value {
    let server = Host::local().iperf3_server("-1 --debug");
    lab::goodput!().run(command.replace("PORT", &server.port.to_string())).success();
    let log = server.wait().stdout;
    let (_, rest) = log.split_once("get_parameters:").unwrap_or_else(|| panic!("{log}"));
    serde_json::Deserializer::from_str(rest).into_iter().next().unwrap().unwrap()
}

#[test]
fn case_32_an_iperf3_without_sendfile_gives_its_rate() {
    let (goodput, server) = (lab::goodput!(), iperf3_without_sendfile());
    let run = test(&goodput, &format!("127.0.0.1:{}", server.port), "--down --bytes 1M");
    assert_eq!(flow(&run, Down).total.received_bytes, Some(1 << 20));

    let server = iperf3_without_sendfile();
    let output = goodput.run(format!("iperf3 -c 127.0.0.1 -p {} -R -n 1M -J", server.port));
    assert_eq!(output.success().json()["end"]["sum_received"]["bytes"], 1 << 20);
}

#[test]
fn case_32_a_peer_is_asked_only_for_what_the_user_asked() {
    let asked = |command| {
        let parameters = parameters_of(command);
        ["zerocopy", "skip_rx_copy", "gso", "gro"].map(|key| parameters.get(key).is_some())
    };
    assert_eq!(asked("test 127.0.0.1:PORT --bytes 1K"), [false; 4]);
    assert_eq!(asked("test 127.0.0.1:PORT --udp --blocks 2"), [false; 4]);
    assert_eq!(asked("iperf3 -c 127.0.0.1 -p PORT -n 1K"), [false; 4]);
    assert_eq!(asked("iperf3 -c 127.0.0.1 -p PORT -n 1K -Z"), [true, false, false, false]);
    assert_eq!(
        asked("iperf3 -c 127.0.0.1 -p PORT -n 1K --skip-rx-copy"),
        [false, true, false, false]
    );
}

#[test]
fn case_32_a_test_that_moved_nothing_fails() {
    let (goodput, server) = (lab::goodput!(), iperf3_without_sendfile());
    goodput.run(format!("iperf3 -c 127.0.0.1 -p {} -R -Z -t 1", server.port)).expect_code(1);

    // This server has nothing to send.
    for flags in ["", "--json"] {
        let server = Host::local().iperf3_server("-1 -F /dev/null");
        let line = format!("test 127.0.0.1:{} --down --time 1 {flags}", server.port);
        let output = goodput.run(line).expect_code(1);
        assert!(output.stderr.contains("no data was delivered to the client"), "{output:?}");
    }
}

#[test]
fn case_32_udp_that_is_all_lost_is_still_a_result() {
    in_parallel(lab::Direction::ALL, |direction| {
        let lab = lab::Lab::new("");
        let pair = Pair::in_lab(&lab, "");
        lab.drop_datagrams(direction, 0..100_000);
        let run = pair.test(&format!("--udp --time 0.5 --{}", direction.name()));
        assert_eq!(udp(&run, direction).loss_percent(), Some(100.0));
    });
}

#[test]
fn case_33_a_download_from_iperf3_holds_the_real_clients_bytes() {
    const BYTES: usize = 1 << 20;
    let goodput = lab::goodput!();
    let [original, copy] = ["original", "copy"].map(|name| goodput.folder().join(name));
    let content: Vec<_> = (0..2 * BYTES).map(|index| (index % 251) as u8).collect();
    fs::write(&original, &content).unwrap();
    let download = |server_flags: &str, command: &str| {
        let server = Host::local().iperf3_server(&format!("-1 {server_flags}"));
        let command = command.replace("PORT", &server.port.to_string());
        goodput.run(format!("{command} {}", copy.display())).success();
        fs::read(&copy).unwrap()
    };
    for command in [
        "test 127.0.0.1:PORT --down --bytes 1M --output",
        "iperf3 -c 127.0.0.1 -p PORT -R -n 1M -Z -F",
    ] {
        let zeros = download("", command).iter().filter(|byte| **byte == 0).count();
        assert!(zeros < BYTES / 100, "{command}: {zeros} zeros in a random payload");
        let file = download(&format!("-F {}", original.display()), command);
        assert!(file == content[..BYTES], "{command}: the file differs");
    }
}

#[test]
fn case_34_gsro_is_passed_on_with_the_sizes_that_iperf3_would_give() {
    for (length, batch) in [(1400, 46 * 1400), (100, 128 * 100)] {
        let sent =
            parameters_of(&format!("iperf3 -c 127.0.0.1 -p PORT -u -k 2 -l {length} --gsro"));
        let keys = ["gso", "gso_dg_size", "gso_bf_size", "gro", "gro_bf_size"];
        assert_eq!(keys.map(|key| sent[key].as_u64()), [1, length, batch, 1, 65_507].map(Some));
    }
}

#[test]
fn case_35_a_congestion_control_that_the_server_lacks_costs_a_warning() {
    let (goodput, here) = (lab::goodput!(), Host::local());
    let lacking = |mut command| listening(lab::without_congestion_controls(&mut command));
    let serve = lacking(goodput.command("serve --json --only iperf3 --bind 127.0.0.1 --port"));
    let drop_in = lacking(goodput.command("iperf3 -s -B 127.0.0.1 -p"));
    for server in [&serve, &drop_in] {
        here.run(format!("iperf3 -c 127.0.0.1 -p {} -R -n 1M -C reno", server.port)).success();
        server.wait_for_line("congestion control 'reno': this kernel does not have it");
    }
    let real = lacking(lab::command("iperf3 -s -B 127.0.0.1 -p"));
    for server in [&serve, &real] {
        let target = format!("127.0.0.1:{}", server.port);
        let run = test(&goodput, &target, "--down --bytes 1M --congestion reno");
        assert!(warning(&run, "setting-ignored").is_some_and(|text| text.ends_with("not reno")));
    }
}

#[test]
fn case_38_two_nuttcp_udp_downloads_to_one_port_are_both_right() {
    let (pair, port) = (Pair::local(""), lab::free_port());
    let control = pair.server.nuttcp_port;
    in_parallel([100, 150], |count| {
        let line = format!("nice nuttcp -P{control} -p{port} -u -r -n{count} -l1k -R1m 127.0.0.1");
        let out = pair.host.run(line).success().stdout;
        assert!(out.contains(&format!(" 0 / {count} drop/pkt")), "{out}");
    });
}

#[test]
fn case_38_so_are_tcp_downloads_that_start_together() {
    let (pair, port) = (Pair::local(""), lab::free_port());
    let control = pair.server.nuttcp_port;
    in_parallel(1..=8, |megabytes| {
        let line = format!("nuttcp -P{control} -p{port} -r -n{megabytes}m 127.0.0.1");
        let out = pair.host.run(line).success().stdout;
        assert!(out.contains(&format!(" {megabytes}.0000 MB /")), "{out}");
    });
}

#[test]
fn a_window_that_real_iperf3_refuses_for_udp_is_not_blamed_on_a_firewall() {
    let iperf3 = lab::Host::local().iperf3_server("");
    let line = format!("test 127.0.0.1:{} --udp --time 1 --window 500M", iperf3.port);
    let said = lab::goodput!().run(line).expect_code(1).stderr;
    assert!(said.contains("did not grant the window"), "{said}");
}
