//! `goodput test nuttcp://`.

use crate::support::*;
use lab::{Host, Lab};
use model::{Basis, Direction, Run};

/// Settings, and the bytes that each direction moves if they fix them.
const PLANS: &[(&str, Option<u64>)] = &[
    ("--up --bytes 1M", Some(1 << 20)),
    ("--down --bytes 1M", Some(1 << 20)),
    ("--up --bytes 1000003 --streams 3", Some(1_000_003)),
    ("--down --bytes 3000000 --streams 4 --window 256K --mss 1200", Some(3_000_000)),
    ("--both --blocks 10 --length 1000 --dscp 46 --no-delay --copy", Some(10_000)),
    ("--up --time 0.3 --streams 3", None),
    ("--up --time 0.5 --rate 8M --interval 0.2", None),
    ("--down --time 0.5 --rate 8M --interval 0.2", None),
    ("--udp --up --blocks 50 --length 1000 --rate 4M", Some(50_000)),
    ("--udp --down --blocks 50 --length 1000 --rate 4M", Some(50_000)),
    ("--udp --up --blocks 50 --length 1000 --rate 4M --streams 3", Some(50_000)),
    ("--udp --down --blocks 50 --length 1000 --rate 4M --streams 3", Some(50_000)),
    ("--udp --up --time 0.5 --length 2000 --interval 0.2", None),
    ("--udp --down --time 0.5 --length 2000 --interval 0.2", None),
];

fn assert_measured(port: u16, (settings, bytes): (&str, Option<u64>), program: &str) {
    let line = format!("test nuttcp://127.0.0.1:{port} --json {settings}");
    let run: Run = lab::goodput!().run(line).success().parse();
    let server = run.server.as_ref().unwrap();
    assert!(server.program.as_ref().unwrap().starts_with(program), "{server:?}");
    assert!(run.is_complete(), "{run:#?}");
    assert!(bytes.is_some() || (server.cpu.is_some() && run.client.cpu.is_some()), "{run:#?}");
    for direction in run.plan.direction.each() {
        let total = total(&run, *direction);
        assert_eq!((total.basis, total.sent_bytes), (Basis::Receiver, total.received_bytes));
        assert!(bytes.is_none_or(|bytes| total.sent_bytes == Some(bytes)), "{total:#?}");
        assert!(total.bits_per_second > 0.0, "{total:#?}");
        assert_eq!(total.udp.as_ref().map(|udp| udp.lost), run.plan.is_udp().then_some(Some(0)));
        let intervals = &run.flow(*direction).unwrap().intervals;
        assert!(intervals.iter().all(|interval| interval.basis != Basis::Sender), "{intervals:?}");
        assert!(intervals.len() >= 2 || !settings.contains("--interval"), "{intervals:?}");
    }
}

#[test]
fn every_plan_agrees_with_a_real_server() {
    each(PLANS, |plan| {
        assert_measured(Host::local().nuttcp_server("").port, **plan, "nuttcp 6.1.2")
    });
}

#[test]
fn every_plan_agrees_with_goodput() {
    let server = lab::goodput!().serve("");
    let duplex = [("--duplex --bytes 1M", Some(1 << 20)), ("--duplex --udp --time 0.3", None)];
    let shared = format!("--both --bytes 1M --data-port {}", server.iperf2_port);
    assert_measured(server.nuttcp_port, (&shared, Some(1 << 20)), "goodput");
    each(PLANS.iter().chain(&duplex), |plan| {
        assert_measured(server.nuttcp_port, **plan, "goodput")
    });
}

#[test]
fn a_real_server_that_is_deaf_for_a_moment_still_runs_both_directions() {
    let (goodput, server) = (lab::goodput!(), Host::local().nuttcp_server(""));
    let line = format!("test nuttcp://127.0.0.1:{} --json --duplex --bytes 1M", server.port);
    let run = goodput.run(line).success().json();
    assert_eq!([&run["up"]["received_bytes"], &run["down"]["received_bytes"]], [1 << 20; 2]);
}

#[test]
fn what_the_protocol_cannot_do_is_refused_or_warned_of() {
    let (goodput, server) = (lab::goodput!(), Host::local().nuttcp_server(""));
    let test = |settings| {
        goodput.run(format!("test nuttcp://127.0.0.1:{} --json {settings}", server.port))
    };
    for (settings, flag) in [
        ("--down --congestion reno", "--congestion"),
        ("--down --fq-rate 1M", "--fq-rate"),
        ("--down --rate 500", "--rate"),
        ("--udp --up --omit 1", "--omit"),
    ] {
        let out = test(settings);
        assert!(out.code != 0 && (out.stdout + &out.stderr).contains(flag), "{settings}");
    }
    // 2,000,003 is prime, so no buffer size makes it a whole number of buffers.
    let run: Run = test("--down --bytes 2000003").success().parse();
    assert!(codes(&run).contains(&"setting-adjusted"), "{run:#?}");
    assert!(total(&run, Direction::Down).received_bytes >= Some(2_000_003));
}

#[test]
fn a_data_port_that_the_server_cannot_have_is_named() {
    let lab = Lab::new("routers=0");
    let server = lab.server.spawn("nuttcp -S --nofork --single-threaded");
    server.wait_for_tcp(5000);
    let _taken = lab.server.tcp_listener((lab.server.ipv4(), 5001));
    let goodput = lab::goodput!().on(&lab.client);
    let out =
        goodput.run(format!("test nuttcp://{} --bytes 1M --data-port 5001", lab.server.ipv4()));
    assert!(out.expect_code(1).stderr.contains("--data-port"));
}
