//! Every failure is one clear line or one JSON document, and exits 1.

use crate::support::{
    Program::{DropIn, Real},
    concurrently, strict_json,
};
use lab::{Output, Signal};
use std::{io::Write, net::TcpListener, process::Stdio};

#[track_caller]
fn assert_one_error(output: Output, text: &str) {
    let output = output.expect_code(1);
    let errors: Vec<_> =
        output.stderr.lines().filter(|line| !line.starts_with("warning: ")).collect();
    assert!(
        matches!(errors[..], [line] if line.starts_with("iperf3: ") && line.contains(text)),
        "{output:?}"
    );
}

#[track_caller]
fn assert_json_error(output: Output, text: &str) -> serde_json::Value {
    let document = strict_json(&output.expect_code(1));
    assert!(document["error"].as_str().is_some_and(|error| error.contains(text)), "{document}");
    assert!(
        document["start"].is_object()
            && document["intervals"].is_array()
            && document["end"].is_object()
    );
    document
}

#[test]
fn a_bad_flag_is_refused_by_name() {
    let port = lab::free_port();
    for (flags, message) in [
        ("--sctp --nstreams 65536", "--nstreams: '65536' is not a number from 0 to 65535"),
        ("--nonsense", "unknown option '--nonsense'"),
        ("--b 1", "'--b' is ambiguous"),
        ("-t", "-t needs a value"),
        ("-t -1", "-t: '-1' is not"),
        ("-P 129", "-P: '129' is not a number from 1 to 128"),
        ("-p 0", "-p: '0'"),
        ("-b 10X", "-b: '10X'"),
        ("-b 1M/0", "-b: '1M/0'"),
        ("-i 0.01", "-i: '0.01'"),
        ("-f x", "-f: 'x'"),
        ("-l 2M", "-l: '2M'"),
        ("-u -l 8", "-l must be from 16"),
        ("-t 1 -n 1M", "-t and -n cannot be used together"),
        ("-R --bidir", "-R and --bidir cannot be used together"),
        ("-u -F file", "-u and -F cannot be used together"),
        ("-s", "-s and -c cannot be used together"),
        ("-D", "-D is for the server only"),
        ("--rcv-timeout 500", "--rcv-timeout needs -R"),
        ("--username me", "go together"),
    ] {
        assert_one_error(DropIn.client(port, flags).wait(), message);
        assert_json_error(DropIn.client(port, &format!("-J {flags}")).wait(), message);
    }
    assert_one_error(DropIn.run(""), "-s for a server or -c HOST");
    assert_one_error(DropIn.run("-s -u"), "-u is for the client only");
}

#[test]
fn a_refused_port_fails_in_every_layout() {
    let run = |flags| DropIn.client(lab::free_port(), flags).wait();
    assert_one_error(run(""), "error - unable to connect to server");
    assert_json_error(run("-J"), "unable to connect to server");
    let lines = run("--json-stream").expect_code(1).json_lines();
    assert_eq!(lines.iter().map(|line| &line["event"]).collect::<Vec<_>>(), ["error", "end"]);
}

#[test]
fn files_that_cannot_be_used_are_named() {
    let server = DropIn.server("");
    for flag in ["-F", "-I", "--logfile"] {
        let output = DropIn.client(server.port, &format!("{flag} /nonexistent/file")).wait();
        assert_one_error(output, "/nonexistent/file");
    }
}

#[test]
fn a_peer_that_sends_garbage_or_closes_is_an_error() {
    concurrently(&["HTTP/1.1 400 Bad Request\r\n\r\n", ""], |reply| {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let client = DropIn.client(listener.local_addr().unwrap().port(), "-J");
        listener.accept().unwrap().0.write_all(reply.as_bytes()).unwrap();
        assert_json_error(client.wait(), "");
    });
}

#[test]
fn a_busy_iperf3_server_is_reported_in_iperf3s_words() {
    let server = Real.server("");
    let first = Real.client(server.port, "-t0 -b1M");
    first.wait_for_line("connected to");
    assert_one_error(DropIn.client(server.port, "-t1").wait(), "the server is busy running a test");
}

#[test]
fn an_interrupted_client_and_its_server_both_print_what_was_measured() {
    concurrently(&[(DropIn, Real), (Real, DropIn), (DropIn, DropIn)], |&(client, server)| {
        let serving = server.server("-1");
        let running = client.client(serving.port, "-t0 -b5M -i0.2");
        running.wait_for_lines("bits/sec", 2);
        let (stopped, served) = (running.stop(Signal::Interrupt), serving.wait());
        assert!(
            stopped.stdout.contains("sender") && served.stdout.contains("receiver"),
            "{stopped:?}\n{served:?}"
        );
        assert!(served.stderr.contains("the client has terminated"), "{served:?}");
        if client == DropIn {
            assert!(!stopped.stdout.contains("iperf Done."));
            assert_one_error(stopped, "interrupt - the client has terminated");
        }
        if server == DropIn {
            served.expect_code(1);
        }
    });
}

#[test]
fn a_server_that_stops_or_dies_leaves_the_client_one_document_with_figures() {
    let cases = [
        (Real, Signal::Interrupt, "the server has terminated"),
        (DropIn, Signal::Terminate, "the server has terminated"),
        (Real, Signal::Kill, ""),
    ];
    concurrently(&cases, |&(server, signal, message)| {
        let server = server.server("-i0.2");
        let client = DropIn.client(server.port, "-J -t0 -b5M -R");
        server.wait_for_lines("bits/sec", 2);
        server.stop(signal);
        let document = assert_json_error(client.wait(), message);
        assert!(document["end"]["sum_received"]["bytes"].as_u64() > Some(0), "{document}");
    });
}

#[test]
fn a_receiver_gives_up_on_a_frozen_server_after_its_timeout() {
    let server = Real.server("");
    let client = DropIn.client(server.port, "-R -t0 -b5M --rcv-timeout 1000");
    client.wait_for_line("connected to");
    server.signal(Signal::Stop);
    assert_one_error(client.wait(), "error - ");
}

#[test]
fn an_endless_test_stops_when_nobody_reads_its_output() {
    let server = Real.server("-1");
    let mut command = DropIn.client_command(server.port, "-t0 -b1M -i0.1");
    let mut client = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    drop(client.stdout.take());
    server.wait();
    assert_eq!(client.wait().unwrap().code(), Some(1));
}
