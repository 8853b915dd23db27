use crate::support::*;
use lab::{Host, Lab, Signal};
use std::{io::Write, net::TcpListener};

#[test]
fn wrong_usage_is_one_line_and_exit_2() {
    let goodput = lab::goodput!();
    for (arguments, words) in [
        ("test", "<TARGET>"),
        ("test nas --streems 2", "--streams"),
        ("test nas --rate fast", "--rate: 'fast' is not a rate"),
        ("test nas --time -1", "--time"),
        ("test nas --up --down", "--up and --down"),
        ("test nas:port", "port is not a number"),
        ("serve --allow everyone", "prefix"),
        ("tset nas", "'test'"),
    ] {
        assert_fails(goodput.run(arguments), 2, words);
    }
    assert!(!goodput.run("test ftp://me:hunter2@nas:0/").expect_code(2).stderr.contains("hunter2"));
}

#[test]
fn a_host_that_cannot_be_reached_is_one_line_and_exit_1() {
    // In the lab, so that the name look-up cannot leave this machine.
    let lab = Lab::new("");
    let client = lab::goodput!().on(&lab.client);
    assert_fails(
        client.run("test no-such-host.invalid --timeout 2"),
        1,
        "cannot find the host 'no-such-host.invalid'",
    );
    assert_fails(
        client.run(format!("test {}:5202", lab.server.ipv4())),
        1,
        "'goodput serve --port 5202' or 'iperf3 -s -p 5202'",
    );
    lab.cut_off(&lab.server);
    assert_fails(
        client.run(format!("test {} --timeout 0.3", lab.server.ipv4())),
        1,
        "no answer from",
    );
}

#[test]
fn a_closed_5201_leads_to_the_protocol_that_answers() {
    let lab = Lab::new("");
    let (goodput, address) = (lab::goodput!().on(&lab.client), lab.server.ipv4());
    assert_fails(
        goodput.run(format!("test {address}")),
        1,
        "start a server there with 'goodput serve' or 'iperf3 -s'",
    );
    let iperf2 = lab.server.spawn("iperf -s");
    iperf2.wait_for_tcp(5001);
    assert_fails(
        goodput.run(format!("test {address}")),
        1,
        &format!("try 'goodput test iperf2://{address}'"),
    );
}

#[test]
fn a_peer_that_sends_garbage_or_dies_is_one_line_and_exit_1() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let client = lab::goodput!().spawn(format!("test {}", listener.local_addr().unwrap()));
    let (mut connection, _) = listener.accept().unwrap();
    connection.write_all(b"SSH-2.0-OpenSSH_9.2\r\n").unwrap();
    assert_fails(client.wait(), 1, "does not follow the iperf3 protocol");

    for flags in ["", "--down", "--udp"] {
        let pair = Pair::local("");
        let client = pair.running(&format!("--time 600 --rate 1M {flags}"));
        pair.server.signal(Signal::Kill);
        assert_fails(client.wait(), 1, "the server closed the connection");
    }
}

#[test]
fn a_setting_that_the_kernel_refuses_is_named() {
    let pair = Pair::local("");
    assert_fails(
        pair.spawn("--congestion warp").wait(),
        1,
        "congestion control 'warp': this kernel does not have it; try one of",
    );
    assert_fails(pair.spawn("--affinity 1000").wait(), 1, "CPU 1000");
    assert_fails(pair.spawn("--device none0").wait(), 1, "device 'none0'");
}

#[test]
fn a_pipe_gets_plain_lines_and_the_summary_leads_with_the_receiver() {
    let text =
        Pair::local("").spawn("--time 0.4 --interval 200ms --rate 8M").wait().success().stdout;
    let lines: Vec<_> = text.lines().collect();
    assert!(
        lines[0].starts_with("Testing TCP up to iperf3://127.0.0.1")
            && lines[1].contains(" s  up "),
        "{text}"
    );
    let summary = text.split("\n\n").nth(1).unwrap();
    assert!(
        summary.starts_with("Up:")
            && summary.lines().next().unwrap().contains("the server received"),
        "{text}"
    );
    assert!(!text.contains(['\x1b', '\r']));
}

#[test]
fn a_terminal_gets_a_bar_and_a_graph() {
    let pair = Pair::local("");
    let line = format!(
        "stty cols 100; {} test {} --time 0.6 --interval 100ms --rate 8M --no-save",
        pair.client.binary().display(),
        pair.target()
    );
    let screen = lab::run(lab::command("script -qe /dev/null -c").arg(line).env("TERM", "xterm"))
        .success()
        .stdout;
    assert!(screen.contains('░') && screen.contains("% up ") && screen.contains("Up:"), "{screen}");
}

#[test]
fn checks_decide_the_exit_code_and_an_unmeasured_figure_fails() {
    let pair = Pair::local("");
    for (checks, code) in [
        ("--min-rate 1k", 0),
        ("--min-rate 9T", 3),
        ("--udp --rate 10M --max-loss 1%", 0),
        ("--max-loss 1%", 3),
    ] {
        let text = pair.spawn(&format!("--bytes 20K {checks}")).wait().expect_code(code).stdout;
        assert_eq!(text.contains("Check FAILED"), code == 3, "{text}");
    }
}

#[test]
fn the_json_has_the_fixed_names_and_null_for_what_was_not_measured() {
    let pair = Pair::local("");
    let run = pair
        .spawn("--json --udp --blocks 5 --rate 10M --label a --tag k=v")
        .wait()
        .success()
        .json();
    let has = |value: &serde_json::Value, names: &str| {
        names.split(' ').for_each(|name| assert!(value.get(name).is_some(), "{name}"))
    };
    has(
        &run,
        "schema id time role source target plan tags error cut_short warnings checks client server up down",
    );
    has(&run["server"], "program address cpu link");
    has(
        &run["up"],
        "bits_per_second basis sent_bytes received_bytes seconds streams intervals latency tcp udp",
    );
    has(&run["up"]["intervals"][0], "start end bytes bits_per_second basis");
    has(
        &run["up"]["udp"],
        "sent received lost dropped_by_sender lost_in_path dropped_by_receiver reordered duplicated jitter_seconds",
    );
    assert!(run["down"].is_null() && run["up"]["tcp"].is_null() && run["tags"]["k"] == "v");
    let events = pair.spawn("--json-stream --bytes 1K").wait().success().json_lines();
    assert_eq!(
        events.iter().map(|line| line["event"].as_str().unwrap()).collect::<Vec<_>>(),
        ["started", "interval", "finished"]
    );
}

#[test]
fn a_closed_pipe_ends_the_test_quietly() {
    let pair = Pair::local("");
    let line = format!(
        "{} test {} --time 600 --interval 100ms --rate 1M --no-save | head -n 1",
        pair.client.binary().display(),
        pair.target()
    );
    assert!(!lab::run(lab::command("sh -c").arg(line)).success().stderr.contains("panic"));
}

#[test]
fn selftest_measures_each_case_with_and_without_offloads() {
    let goodput = lab::goodput!();
    let document = goodput.run("selftest --time 100ms --json").success().json();
    let runs = document["runs"].as_array().unwrap();
    assert!(
        runs.len() == 6 && runs.iter().all(|run| run["up"]["received_bytes"].as_u64() > Some(0))
    );
    assert_eq!(document["features"]["sendfile"], true);
    assert!(
        goodput.run("selftest --time 100ms").success().stdout.contains("can measure at most about")
    );
}

#[test]
fn help_completions_and_man_pages_come_from_the_flags() {
    let goodput = lab::goodput!();
    for arguments in ["test --help", "completions bash", "completions fish", "man test"] {
        assert!(
            goodput.run(arguments).success().stdout.replace("\\-", "-").contains("min-rate"),
            "{arguments}"
        );
    }
    goodput.run(format!("man --output {}", goodput.folder().display())).success();
    assert!(goodput.folder().join("goodput-serve.1").exists());
}

#[test]
fn a_link_named_for_a_tool_acts_as_that_tool() {
    let pair = Pair::local("");
    let link = pair.client.folder().join("iperf3");
    std::os::unix::fs::symlink(pair.client.binary(), &link).unwrap();
    for program in [&link, pair.client.binary()] {
        let output = Host::local().run(format!(
            "{} -c 127.0.0.1 -p {} -n 1K",
            program.display(),
            pair.server.port
        ));
        assert!(output.success().stdout.contains("iperf Done."));
    }
}
