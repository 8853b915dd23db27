//! A server whose log or descriptors give out.

use crate::support::*;
use lab::{Goodput, Host, Process, Signal};
use std::{
    io::{Read, Write},
    os::unix::net::UnixStream,
};

/// An output that takes no more, like a pipe that nobody reads, and its reading end.
fn full_output() -> (UnixStream, std::os::fd::OwnedFd) {
    let (reader, mut writer) = UnixStream::pair().unwrap();
    writer.set_nonblocking(true).unwrap();
    while writer.write(&[b'\n'; 1024]).is_ok() {}
    writer.set_nonblocking(false).unwrap();
    (reader, writer.into())
}

/// Each server's command, which ends with its port option, and its protocol.
const SERVERS: [(&str, &str); 4] = [
    ("serve --only iperf3 --bind 127.0.0.1 --port", "iperf3"),
    ("iperf3 -s -B 127.0.0.1 -p", "iperf3"),
    ("iperf -s -B 127.0.0.1 -p", "iperf2"),
    ("nuttcp -S --nofork -P", "nuttcp"),
];

#[test]
fn case_43_a_full_log_stops_neither_tests_nor_sigterm() {
    in_parallel(SERVERS, |(command, scheme)| {
        let (goodput, port, (_unread, log)) = (lab::goodput!(), lab::free_port(), full_output());
        let mut shell = Host::local().command("sh -c");
        shell.arg(format!("exec \"$0\" {command} {port} 2>&1")).arg(goodput.binary());
        let server = Process::spawn_with_stdout(&mut shell, log);
        server.wait_for_tcp(port);
        // A refusal goes to standard error.
        let mut garbage = Host::local().tcp_connect(([127, 0, 0, 1], port));
        garbage.write_all(&[0xff; 64]).unwrap();
        drop(garbage);
        for _ in 0..3 {
            test(&goodput, &format!("{scheme}://127.0.0.1:{port}"), "--bytes 1K");
        }
        server.stop(Signal::Terminate).success();
    });
}

#[test]
fn case_43_a_client_whose_output_is_full_runs_its_test_and_loses_no_line() {
    let clients = [
        ("test 127.0.0.1:{3} --no-save --time 0.3 --interval 0.1 --rate 1M", "Testing TCP"),
        ("iperf3 -c 127.0.0.1 -p {3} -n 1M", "iperf Done."),
        ("iperf -c 127.0.0.1 -p {2} -n 1M", "Bytes"),
        ("nuttcp -v -P{n} -n1m 127.0.0.1", "Mbps"),
    ];
    in_parallel(clients, |(line, printed)| {
        let (pair, (mut unread, output)) = (Pair::local(""), full_output());
        let ports = [
            ("{3}", pair.server.port),
            ("{2}", pair.server.iperf2_port),
            ("{n}", pair.server.nuttcp_port),
        ];
        let line = ports
            .iter()
            .fold(line.to_owned(), |line, (name, port)| line.replace(name, &port.to_string()));
        let client = Process::spawn_with_stdout(&mut pair.client.command(&line), output);
        assert!(pair.served(1).is_complete(), "{line}");
        let mut text = String::new();
        unread.read_to_string(&mut text).unwrap();
        client.wait().success();
        assert!(text.contains(printed), "{line}: {}", text.trim());
    });
}

#[test]
fn case_43_the_lines_that_were_not_written_are_counted() {
    let (goodput, port, (_unread, log)) = (lab::goodput!(), lab::free_port(), full_output());
    let mut command = goodput.command(format!("{} {port} --json", SERVERS[0].0));
    let server = Process::spawn_with_stdout(&mut command, log);
    server.wait_for_line("At the other end");
    for _ in 0..3 {
        test(&goodput, &format!("127.0.0.1:{port}"), "--bytes 1K");
    }
    let stderr = server.stop(Signal::Terminate).success().stderr;
    assert!(stderr.contains("dropped 3 lines of the log"), "{stderr}");
}

#[test]
fn case_43_a_one_off_server_keeps_its_result_for_a_late_reader() {
    let (goodput, port, (mut reader, log)) = (lab::goodput!(), lab::free_port(), full_output());
    let mut command = goodput.command(format!("{} {port} --json --one-off", SERVERS[0].0));
    let server = Process::spawn_with_stdout(&mut command, log);
    drop(command);
    server.wait_for_tcp(port);
    test(&goodput, &format!("127.0.0.1:{port}"), "--bytes 1K");
    assert!(server.try_wait_within(std::time::Duration::from_millis(1500)).is_none());
    let mut text = String::new();
    reader.read_to_string(&mut text).unwrap();
    assert!(serde_json::from_str::<model::Run>(&text).unwrap().is_complete());
    server.wait().success();
}

fn running(goodput: &Goodput, target: &str, flags: &str) -> Process {
    let line = format!("test {target} --time 600 --rate 1M --json-stream --interval 100ms {flags}");
    let client = goodput.spawn(line);
    client.wait_for_line(r#""event":"interval""#);
    client
}

#[test]
fn case_44_a_test_that_the_descriptor_limit_has_no_room_for_is_refused_by_name() {
    let (goodput, port, here) = (lab::goodput!(), lab::free_port(), Host::local());
    let ports = format!("--port {port} --iperf2-port {port} --nuttcp-port {port}");
    let binary = goodput.binary().display();
    let server =
        here.spawn(format!("prlimit --nofile=128:128 {binary} serve --bind 127.0.0.1 {ports}"));
    server.wait_for_line("Listening");
    let target = format!("127.0.0.1:{port}");
    let first = running(&goodput, &target, "--streams 64");
    for (scheme, flags) in [
        ("iperf3", "--streams 64"),
        ("iperf3", "--streams 64 --udp"),
        ("iperf2", "--streams 64 --down"),
        ("nuttcp", "--streams 64"),
    ] {
        let output = goodput.run(format!("test {scheme}://{target} --time 1 {flags}"));
        assert_fails(output, 1, "too few file descriptors");
    }
    let real = here.run(format!("iperf3 -c 127.0.0.1 -p {port} -P 64")).expect_code(1);
    assert!(real.stderr.contains("busy"), "{real:?}");
    test(&goodput, &target, "--streams 8 --bytes 1M");
    assert_eq!(finished(&first.stop(Signal::Interrupt).success()).error, None);
    test(&goodput, &target, "--streams 64 --bytes 1M");
}

#[test]
fn case_44_streams_are_limited_in_total_but_not_those_of_waiting_tests() {
    let pair = Pair::local("--max-total-streams 6");
    let first = running(&pair.client, &pair.target(), "--duplex --streams 2");
    for target in pair.targets() {
        let output = pair.client.run(format!("test {target} --down --streams 3 --time 1"));
        assert_fails(output, 1, "streams in all tests together is 6");
    }
    pair.test("--streams 2 --bytes 1K");
    let waiting = pair.spawn("--streams 6 --bytes 1M --exclusive --json-stream");
    waiting.wait_for_line(r#""event":"queued""#);
    first.stop(Signal::Interrupt).success();
    waiting.wait().success();

    // iperf does not say how many streams will come.
    pair.host.run(format!("iperf -c 127.0.0.1 -p {} -P 32 -t 1 -b 1M", pair.server.iperf2_port));
    pair.server.wait_for("a fourth refusal", || {
        let log = pair.server.stdout() + &pair.server.stderr();
        (log.matches("streams in all tests together is 6").count() > 3).then_some(())
    });
}

#[test]
fn case_44_the_systemd_units_limits_fit_the_default_ones() {
    let unit = include_str!("../../../packaging/goodput.service");
    let setting = |name| -> usize {
        unit.lines().find_map(|line| line.strip_prefix(name)).unwrap().parse().unwrap()
    };
    let limits = protocols::server::Limits::default();
    // A test has a session and a probe; a stream a socket, a listener and the two ends of a pipe.
    let others = 2 * limits.tests + limits.pending + 32;
    assert!(limits.total_streams + others <= setting("TasksMax="));
    assert!(4 * limits.total_streams + others <= setting("LimitNOFILE="));
}
