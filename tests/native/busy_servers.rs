//! Port ranges, `--retry`, error codes, and the advice for iperf3's flags.

use lab::{Host, Process, Signal, free_port, free_ports};

/// A real iperf3 server on that port, and a client that keeps it busy.
fn busy_iperf3(port: u16) -> [Process; 2] {
    let server = iperf3(port);
    let client = Host::local().spawn(format!("iperf3 -c 127.0.0.1 -p {port} -t 0 -b 100k"));
    server.wait_for_line("connected to");
    [server, client]
}

fn iperf3(port: u16) -> Process {
    let server = Host::local().spawn(format!("iperf3 -s --forceflush -p {port}"));
    server.wait_for_tcp(port);
    server
}

#[test]
fn a_range_passes_closed_and_busy_ports_and_the_history_names_the_one_that_ran() {
    let (goodput, first) = (lab::goodput!(), free_ports(4));
    let (_busy, _free, unused) = (busy_iperf3(first + 1), iperf3(first + 2), iperf3(first + 3));
    for host in ["127.0.0.1", "[::1]"] {
        let line = format!("test {host}:{first}-{} -n 64K --json", first + 2);
        let run = goodput.run(line).success().json();
        let stored = goodput.run(format!("history show {} --json", run["id"].as_str().unwrap()));
        assert_eq!(stored.json()["target"], format!("iperf3://{host}:{}", first + 2));
        assert!(run["error_code"].is_null() && run["up"]["sent_bytes"] == 65_536, "{run}");
    }
    assert!(!unused.stdout().contains("Accepted"));
    let failed = goodput.run(format!("test 127.0.0.1:{first}-{} -J", first + 1));
    assert_eq!(failed.expect_code(1).json()["error_code"], "busy");
}

#[test]
fn the_second_direction_takes_another_port_if_it_must() {
    let first = free_ports(2);
    let one_off = Host::local().spawn(format!("iperf3 -s -1 -p {first}"));
    one_off.wait_for_tcp(first);
    let _next = iperf3(first + 1);
    let line = format!("test 127.0.0.1:{first}-{} --both -n 64K -J", first + 1);
    let run = lab::goodput!().run(line).success().json();
    assert_eq!(run["target"], format!("iperf3://127.0.0.1:{first}"));
    assert!(run["down"].is_object() && run["warnings"].to_string().contains("other-port"), "{run}");
}

#[test]
fn a_range_works_for_iperf2_and_nuttcp() {
    let (goodput, first) = (lab::goodput!(), free_ports(3));
    let (port, data) = (first + 1, first + 2);
    for (server, target) in [
        ("iperf -s -p", "iperf2://@"),
        ("iperf -s -u -p", "iperf2://@ --udp"),
        ("nuttcp -S --nofork -P", &format!("nuttcp://@ --data-port {data}")),
    ] {
        let process = Host::local().spawn(format!("{server} {port}"));
        if server.contains("-u") {
            process.wait_for_udp(port)
        } else {
            process.wait_for_tcp(port)
        }
        let target = target.replace('@', &format!("127.0.0.1:{first}-{port}"));
        let run = goodput.run(format!("test {target} -t 0.3 --rate 1M -J")).success().json();
        assert!(run["target"].as_str().unwrap().ends_with(&format!(":{port}")), "{run}");
    }
}

#[test]
fn retry_waits_until_a_busy_server_is_free_or_its_time_is_over() {
    let (goodput, port) = (lab::goodput!(), free_port());
    let [_server, other] = busy_iperf3(port);
    let retry =
        |time| goodput.spawn(format!("test 127.0.0.1:{port} -n 64K --json-stream --retry {time}"));
    let [patient, stopped, hasty] = ["50s", "50s", "100ms"].map(retry);
    let code =
        |output: lab::Output| output.json_lines().pop().unwrap()["data"]["error_code"].clone();
    assert_eq!(code(hasty.wait().expect_code(1)), "busy");
    stopped.wait_for_line("retrying");
    assert_eq!(code(stopped.stop(Signal::Interrupt).expect_code(1)), "interrupted");
    patient.wait_for_line("retrying");
    other.stop(Signal::Interrupt);
    assert!(code(patient.wait().success()).is_null());
}

#[test]
fn a_goodput_server_is_busy_or_denies_in_each_protocol_and_only_busy_is_retried() {
    let goodput = lab::goodput!();
    let server = goodput.serve("--max-tests 1 --max-streams 1");
    let targets =
        [("iperf3", server.port), ("iperf2", server.iperf2_port), ("nuttcp", server.nuttcp_port)];
    let code = |line: String| goodput.run(line).expect_code(1).json()["error_code"].clone();
    assert_eq!(code(format!("test 127.0.0.1:{} -P 2 -J --retry 1h", server.port)), "denied");
    let other =
        goodput.spawn(format!("test 127.0.0.1:{} -t 0 --rate 100k --json-stream", server.port));
    other.wait_for_line("started");
    for (scheme, port) in targets {
        assert_eq!(code(format!("test {scheme}://127.0.0.1:{port} -t 1 -J")), "busy", "{scheme}");
    }
}

#[test]
fn every_command_gives_a_code_beside_its_error() {
    let (goodput, closed) = (lab::goodput!(), format!("127.0.0.1:{}", free_port()));
    let taken = Host::local().iperf3_server("");
    let serve = format!("serve --bind 127.0.0.1 --only iperf3 --port {}", taken.port);
    let cases = [
        ("test @", "refused"),
        ("test http://@/", "refused"),
        ("test @ --repeat 2", "refused"),
        ("sweep @ --vary streams=1,2 --repeat 1", "refused"),
        ("compare @ iperf2://@ --repeat 2", "refused"),
        ("diagnose @", "refused"),
        ("capacity @", "refused"),
        ("trace 127.0.0.1 -6", "unknown-host"),
        ("predict @ --size 1G", "no-data"),
        ("history show zzzz", "no-data"),
        (&serve, "port-in-use"),
        ("test @ --streams 0", "usage"),
        ("test @ -R", "usage"),
        ("sweep @ --vary nonsense=1", "usage"),
        ("test 127.0.0.1:9-1", "usage"),
    ];
    let start = |(line, code): (&str, _)| (goodput.spawn(line.replace('@', &closed) + " -J"), code);
    for (process, code) in cases.map(start) {
        let output = process.wait().expect_code(if code == "usage" { 2 } else { 1 });
        let document = output.json();
        assert!(document["error"].is_string() && document["error_code"] == code, "{output:?}");
    }
}

#[test]
fn a_flag_of_iperf3_is_answered_with_what_to_type() {
    for (line, advice) in [
        ("test nas -R", "type '--down'"),
        ("test nas -uR", "type '--down'"),
        ("test nas -b10M", "type '--rate <RATE>' (Limit in bit/s, in total"),
        ("sweep nas --bitrate=1M", "type '--rate <RATE>'"),
        ("test nas -p 5202", "write the target as HOST:PORT"),
        ("test -c nas", "type 'goodput test HOST'"),
        ("diagnose nas --reverse", "type '--down'"),
        ("diagnose nas -b 1M", "'goodput iperf3' takes it"),
        ("serve -B ::1", "type '--bind <ADDR>'"),
        ("serve -D", "'goodput iperf3' takes it"),
        ("test nas --revers", "unexpected argument"),
    ] {
        let output = lab::goodput!().run(line).expect_code(2);
        assert!(output.stderr.contains(advice), "{output:?}");
    }
}
