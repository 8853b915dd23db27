//! `goodput nuttcp` as a client, and as a server.

use crate::support::*;
use lab::{Host, Lab, Signal};
use std::net::TcpStream;

#[test]
fn every_mode_agrees_with_a_real_server() {
    let (goodput, server) = (lab::goodput!(), Host::local().nuttcp_server(""));
    let one_at_a_time = |mode: &&(&str, Option<f64>)| {
        // A real server in the foreground runs one test at a time.
        let server = Host::local().nuttcp_server("");
        let out = goodput.run(to_port(server.port, &format!("-b-1 {}", mode.0))).success();
        assert_totals_agree(&out.stdout, **mode);
    };
    each(MODES, one_at_a_time);
    let out = goodput.run(to_port(server.port, "-n1 -r -u -l5")).success();
    assert_eq!(drops(&out.stdout), (0, 1));
}

#[test]
fn every_mode_agrees_with_a_real_client() {
    let server = drop_in_server(&lab::goodput!(), "-S");
    each(MODES, |mode| {
        let line = to_port(server.port, &format!("-b-1 {}", mode.0));
        assert_totals_agree(&real(&Host::local(), &line).success().stdout, **mode);
    });
}

#[test]
fn every_mode_agrees_with_itself() {
    let goodput = lab::goodput!();
    let server = drop_in_server(&goodput, "-S");
    each(MODES, |mode| {
        let out = goodput.run(to_port(server.port, &format!("-b-1 {}", mode.0))).success();
        assert_totals_agree(&out.stdout, **mode);
    });
}

#[test]
fn lines_have_the_layout_of_the_original() {
    let goodput = lab::goodput!();
    let cases = [
        "-n1m",
        "-n1m -fparse -Ihome",
        "-r -n1m",
        "-n1m -f-rtt -f-retrans",
        "-T0.5 -i0.2 -R8m -frunningtotal",
        "-u -n9 -l1k -fxmitstats",
        "-u -r -n9 -l1k -fparse",
        "-u -T0.5 -i0.2 -l1k -fparse -frunningtotal -fxmitstats",
        "-u -r -T1 -i0.9 -l1k -f-drops -Ihome",
        "-v -n1m -c5",
        "-v -r -u -n9 -l1k -fparse",
    ];
    let left_out = ["I/O calls", "io_calls", "avail", "cpu_seconds"];
    let lines = |text: &str| {
        let mut lines: Vec<_> = (shape(text).lines())
            .filter(|line| !left_out.iter().any(|words| line.contains(words)))
            .map(|line| line.split(" Ni+Nd").next().unwrap().split(" memory=").next().unwrap())
            .map(str::to_owned)
            .collect();
        lines.dedup();
        lines
    };
    let printed = |is_ours: bool, args: &str| {
        let server = Host::local().nuttcp_server("");
        let line = to_port(server.port, args);
        let out = if is_ours { goodput.run(line) } else { real(&Host::local(), &line) };
        lines(&out.success().stdout)
    };
    each(cases, |args| assert_eq!(printed(true, args), printed(false, args)));
}

#[test]
fn a_one_shot_server_ignores_health_checks_and_ends_after_a_test() {
    let server = drop_in_server(&lab::goodput!(), "-1");
    drop(TcpStream::connect(("127.0.0.1", server.port)).unwrap());
    let out = real(&Host::local(), &to_port(server.port, "-n1m")).success();
    assert_eq!(before(&out.stdout, " MB /"), 1.0);
    server.wait().success();
}

#[test]
fn a_server_goes_to_the_background_once_it_listens() {
    let lab = Lab::new("routers=0");
    lab::goodput!().on(&lab.server).run("nuttcp -1").success();
    let out = real(&lab.client, &format!("nuttcp -n1m {}", lab.server.ipv4())).success();
    assert_eq!(before(&out.stdout, " MB /"), 1.0);
}

#[test]
fn ipv6_works_in_both_roles() {
    let (lab, goodput) = (Lab::new("routers=0"), lab::goodput!());
    let ours = drop_in_server(&goodput.on(&lab.server), "-S -6");
    let theirs = lab.server.nuttcp_server("-6");
    let line = |port, args| format!("nuttcp -P{port} -n16 -l1k {args} {}", lab.server.ipv6());
    for args in ["-t", "-r -u"] {
        for out in [
            real(&lab.client, &line(ours.port, args)),
            goodput.on(&lab.client).run(line(theirs.port, args)),
        ] {
            assert_eq!(before(&out.success().stdout, " MB /"), 0.0156);
        }
    }
}

#[test]
fn a_failure_is_named_and_never_exits_zero() {
    let goodput = lab::goodput!();
    for (args, words) in [("-n1", "refused"), ("-xt", "-xt is not supported"), ("-Rx", "-R: 'x'")] {
        let out = goodput.run(to_port(lab::free_port(), args)).expect_code(1);
        assert!(out.stdout.is_empty() && out.stderr.contains(words), "{}", out.stderr);
    }
}

#[test]
fn an_interrupted_client_prints_what_was_measured() {
    let goodput = lab::goodput!();
    each(["-t", "-r", "-t -u", "-r -u"], |args| {
        let server = drop_in_server(&goodput, "-1");
        let client = goodput.spawn(to_port(server.port, &format!("{args} -T50 -R2m -l1k -i0.1")));
        client.wait_for_lines(" MB /", 2);
        let out = client.stop(Signal::Interrupt).expect_code(1);
        assert!(out.stdout.contains("*** transfer interrupted ***"), "{}", out.stdout);
        let result = out.stdout.lines().next_back().unwrap();
        assert!(result.contains("%TX") && before(result, " MB /") > 0.0, "{}", out.stdout);
        server.wait();
    });
}

#[test]
fn jitter_and_the_congestion_window_have_nuttcp_8s_columns_in_both_directions() {
    let goodput = lab::goodput!();
    let server = goodput.serve("");
    let start = |(args, column)| {
        let ports = format!("-P{} -p{}", server.nuttcp_port, lab::free_port());
        (goodput.spawn(format!("nuttcp {ports} -T1 -R5m {args} 127.0.0.1")), column)
    };
    let cases = [
        ("-j -i.3", " msMaxJitter"),
        ("-j -i.3 -r", " msMaxJitter"),
        ("-fcwnd -i.3", " KB-cwnd"),
        ("-fcwnd -r", " KB-cwnd"),
    ];
    for (client, column) in cases.map(start) {
        let output = client.wait().success();
        let figure =
            |line: &str| line.split_once(column)?.0.rsplit(' ').next()?.parse::<f64>().ok();
        let lines = Vec::from_iter(output.stdout.lines().filter(|line| !line.is_empty()));
        let has_figure = |line: &&str| figure(line).is_some_and(|figure| figure > 0.0);
        assert!(!lines.is_empty() && lines.iter().all(has_figure), "{output:?}");
    }
}
