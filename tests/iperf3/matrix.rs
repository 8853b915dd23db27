//! Every kind of test, with real iperf3 at one end and goodput at the other. The two ends must
//! report the same totals.

use crate::support::{
    Program::{DropIn, Real},
    concurrently, one_test,
};
use lab::Signal;
use model::{Direction, Directions, Role, Run};
use serde_json::Value;

const STREAM_RATE: u64 = 8_000_000;
/// A whole number of blocks and of datagrams for each of four streams.
const AMOUNT: u64 = 2 << 20;
const DATAGRAM: u64 = 1024;

#[derive(Debug, Clone, Copy)]
struct Case {
    udp: bool,
    directions: Directions,
    streams: u64,
    timed: bool,
    ipv6: bool,
    omit: bool,
}

fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for udp in [false, true] {
        for directions in [Directions::Up, Directions::Down, Directions::Duplex] {
            let plain = Case { udp, directions, streams: 1, timed: true, ipv6: false, omit: false };
            cases.extend([Case { omit: true, ..plain }, Case { ipv6: true, ..plain }]);
            for streams in [1, 4] {
                cases.extend([true, false].map(|timed| Case { streams, timed, ..plain }));
            }
        }
    }
    cases
}

/// The bytes of one direction, as one end reports them.
#[derive(Debug, Clone, Copy, PartialEq)]
struct Totals {
    sent: u64,
    received: u64,
}

impl Case {
    fn host(&self) -> &'static str {
        if self.ipv6 { "::1" } else { "127.0.0.1" }
    }

    /// The same settings in either program's words.
    fn flags(&self, [udp, down, duplex, time, bytes, omit]: [&str; 6]) -> String {
        let chosen = [
            (self.udp, format!("{udp} {DATAGRAM}")),
            (self.directions == Directions::Down, down.into()),
            (self.directions == Directions::Duplex, duplex.into()),
            (self.timed, format!("{time} 1")),
            (!self.timed, format!("{bytes} {AMOUNT}")),
            (self.omit, format!("{omit} 1")),
        ];
        chosen.into_iter().filter_map(|(on, flag)| on.then_some(flag + " ")).collect()
    }

    fn iperf3_client(&self) -> String {
        let flags = self.flags(["-u -l", "-R", "--bidir", "-t", "-n", "-O"]);
        format!("-J -c {} -P {} -b {STREAM_RATE} {flags}", self.host(), self.streams)
    }

    fn iperf3_server(&self) -> String {
        format!("-J -B {}", self.host())
    }

    fn goodput_test(&self, port: u16) -> String {
        let flags =
            self.flags(["--udp --length", "--down", "--duplex", "--time", "--bytes", "--omit"]);
        let host = if self.ipv6 { "[::1]" } else { self.host() };
        let rate = STREAM_RATE * self.streams;
        format!("test {host}:{port} --json --streams {} --rate {rate} {flags}", self.streams)
    }

    fn iperf3_totals(&self, document: &Value, direction: Direction) -> Totals {
        let streams = self.streams as usize * self.directions.each().len();
        assert_eq!(document["end"]["streams"].as_array().unwrap().len(), streams);
        let reverse = self.directions == Directions::Duplex && direction == Direction::Down;
        let suffix = if reverse { "_bidir_reverse" } else { "" };
        let bytes = |sum| document["end"][format!("{sum}{suffix}")]["bytes"].as_u64().unwrap();
        Totals { sent: bytes("sum_sent"), received: bytes("sum_received") }
    }

    fn run_totals(&self, run: &Run, direction: Direction) -> Totals {
        assert!(run.is_complete(), "{run:?}");
        let flow = run.flow(direction).unwrap();
        assert_eq!(flow.streams.len() as u64, self.streams);
        Totals {
            sent: flow.total.sent_bytes.unwrap(),
            received: flow.total.received_bytes.unwrap(),
        }
    }

    /// `real` is the role of real iperf3, whose `document` this is.
    fn check(&self, real: Role, document: &Value, ours: impl Fn(Direction) -> Totals) {
        for &direction in self.directions.each() {
            let (theirs, ours) = (self.iperf3_totals(document, direction), ours(direction));
            let context = format!("{direction:?}: iperf3 has {theirs:?}, goodput {ours:?}");
            // iperf3's server prints before it has the client's figures.
            let we_send = real.receives() == direction;
            if real == Role::Client || we_send {
                assert_eq!(theirs.received, ours.received, "{context}");
            }
            // Each end times the warm-up itself, and goodput counts from the receiver's boundary.
            if (real == Role::Client || !we_send) && !(self.omit && self.udp) {
                // From 3.16 a server's threads still send between its summary and its results.
                let sends_on =
                    real == Role::Server && theirs.sent < ours.sent && Real.version() >= 16;
                match sends_on {
                    true => lab::assert_near(theirs.sent as f64, ours.sent as f64, 0.2),
                    // What crossed the server's boundary can make the receiver's count the larger.
                    false if real == Role::Server && self.omit => {
                        assert_eq!(theirs.sent.max(ours.received), ours.sent, "{context}")
                    }
                    false => assert_eq!(theirs.sent, ours.sent, "{context}"),
                }
            }
            // iperf3's threads can also be stopped between a send and its count.
            let uncounted = if we_send {
                0
            } else {
                self.streams * if self.udp { DATAGRAM } else { 128 << 10 }
            };
            assert!(ours.received > 0, "{context}");
            assert!(self.omit || ours.received <= ours.sent + uncounted, "{context}");
            if !self.timed && we_send && real == Role::Server {
                assert_eq!(ours.sent, AMOUNT, "{context}");
            }
        }
    }
}

#[test]
fn goodput_test_agrees_with_an_iperf3_server() {
    let goodput = lab::goodput!();
    concurrently(&cases(), |case| {
        let server = Real.server(&format!("-1 {}", case.iperf3_server()));
        let run: Run = goodput.run(case.goodput_test(server.port)).success().parse();
        case.check(Role::Server, &server.wait().success().json(), |way| case.run_totals(&run, way));
    });
}

#[test]
fn goodput_serve_agrees_with_an_iperf3_client() {
    let goodput = lab::goodput!();
    concurrently(&cases(), |case| {
        let server = goodput.serve(&format!("--json --bind {}", case.host()));
        let document = Real.client(server.port, &case.iperf3_client()).wait().success().json();
        server.wait_for_line("\"schema\"");
        let run: Run = server.stop(Signal::Terminate).parse();
        case.check(Role::Client, &document, |way| case.run_totals(&run, way));
    });
}

#[test]
fn the_drop_in_client_agrees_with_an_iperf3_server() {
    concurrently(&cases(), |case| {
        let ends = one_test(DropIn, &case.iperf3_client(), Real, &case.iperf3_server());
        let ours = ends.client.json();
        case.check(Role::Server, &ends.server.json(), |way| case.iperf3_totals(&ours, way));
    });
}

#[test]
fn the_drop_in_server_agrees_with_an_iperf3_client() {
    concurrently(&cases(), |case| {
        let ends = one_test(Real, &case.iperf3_client(), DropIn, &case.iperf3_server());
        let ours = ends.server.json();
        case.check(Role::Client, &ends.client.json(), |way| case.iperf3_totals(&ours, way));
    });
}

#[test]
fn up_then_down_is_two_tests_to_an_iperf3_server() {
    concurrently(&["", "--udp"], |protocol| {
        let server = Real.server("-J");
        let line =
            format!("test 127.0.0.1:{} --json --both --time 1 --rate 8M {protocol}", server.port);
        let run: Run = lab::goodput!().run(line).success().parse();
        server.wait_for_lines("cpu_utilization_percent", 2);
        let output = server.stop(Signal::Terminate).stdout;
        let mut documents = serde_json::Deserializer::from_str(&output).into_iter::<Value>();
        let mut next = |sum| documents.next().unwrap().unwrap()["end"][sum]["bytes"].as_u64();
        assert_eq!(next("sum_received"), run.up.unwrap().total.received_bytes);
        assert_eq!(next("sum_sent"), run.down.unwrap().total.sent_bytes);
    });
}

#[test]
fn goodput_serve_gives_iperf3_its_output_on_request() {
    let server = lab::goodput!().serve("");
    let client = Real.client(server.port, "-J -n1M --get-server-output").wait().success();
    assert!(
        client.json()["server_output_text"].as_str().is_some_and(|text| text.contains("bit")),
        "{client:?}"
    );
}

#[test]
fn socket_flags_work_with_iperf3_at_either_end() {
    let cases = [
        "-N -M1000 -w64K -C reno -S0x20 -Z --repeating-payload -A0,0",
        "--fq-rate 20M --pacing-timer 500 --connect-timeout 30000 --snd-timeout 30000 -4 -B127.0.0.1",
        "-u -b5M/10 -l1200 --dont-fragment --udp-counters-64bit --dscp af41",
        "-u -R -b5M -l1200 --udp-counters-64bit --rcv-timeout 30000",
    ];
    concurrently(&cases, |flags| {
        for (client, server) in [(DropIn, Real), (Real, DropIn)] {
            let port = lab::free_ports(2);
            let ends =
                one_test(client, &format!("-J -t1 -b5M -P2 --cport {port} {flags}"), server, "-J");
            let (client, server) = (ends.client.json(), ends.server.json());
            assert_eq!(server["start"]["connected"][1]["remote_port"], port + 1);
            assert!(client["end"]["sum_received"]["bytes"].as_u64() > Some(0), "{ends:?}");
            if flags.contains("reno") {
                assert_eq!(client["end"]["sender_tcp_congestion"], "reno");
                assert_eq!(client["end"]["receiver_tcp_congestion"], "reno");
            }
        }
    });
}
