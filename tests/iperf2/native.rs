//! `iperf2://` targets against Debian's server, and Debian's client against `goodput serve`.

use crate::support::*;
use lab::Host;
use model::{Basis, Direction, Directions};

const HERE: &str = "127.0.0.1";

#[test]
fn a_plain_tcp_upload_counts_what_was_acknowledged() {
    let server = Iperf::Real.serve(&Host::local(), "-f b");
    let run = measured(&lab::goodput!(), HERE, server.port, "--time 0.5 --rate 40M --streams 2");
    let up = &run.up.as_ref().unwrap().total;
    let at_server: u64 = totals(&server.process, 2).iter().map(|total| total.bytes).sum();
    assert_eq!(
        (up.basis, up.sent_bytes, up.received_bytes),
        (Basis::Acknowledged, Some(at_server), Some(at_server))
    );
    assert_eq!(
        run.up.as_ref().unwrap().intervals.iter().map(|one| one.bytes).sum::<u64>(),
        at_server
    );
    assert_eq!(run.up.unwrap().sender.method.as_deref(), Some("sendfile"));
    assert_eq!(run.server.unwrap().program.as_deref(), Some("iperf 2.1.8"));
}

#[test]
fn every_direction_of_both_transports_against_debian_s_server() {
    let directions = [("down", 1), ("up", 1), ("both", 2), ("duplex", 2)];
    each(&directions, |(direction, flows)| {
        each(&[("", "--rate 20M"), ("-u", "--udp")], |(udp, flags)| {
            let server = Iperf::Real.serve(&Host::local(), &format!("-f b {udp}"));
            let flags = format!("--{direction} --time 0.5 {flags}");
            let run = measured(&lab::goodput!(), HERE, server.port, &flags);
            let mut theirs: Vec<_> =
                totals(&server.process, *flows).iter().map(|t| t.bytes).collect();
            let mut ours: Vec<_> =
                run.flows().map(|(_, f)| f.total.received_bytes.unwrap()).collect();
            theirs.sort();
            ours.sort();
            assert_eq!(ours, theirs, "{flags}");
            assert!(!run.cut_short && !warns(&run, "connect-back"), "{run:?}");
            for (direction, flow) in run.flows() {
                let acknowledged = udp.is_empty() && direction == Direction::Up;
                assert_eq!(flow.total.basis == Basis::Acknowledged, acknowledged, "{flags}");
                assert!(flow.total.udp.iter().all(|udp| udp.lost == Some(0)), "{flags}");
            }
        });
    });
}

#[test]
fn two_goodputs_make_the_same_record_at_both_ends() {
    each(&["--up", "--down", "--duplex", "--up --udp", "--down --udp"], |flags| {
        let goodput = lab::goodput!();
        let server = goodput.serve("--json");
        let flags = format!("{flags} --bytes 147000 --streams 4 --rate 10M");
        let run = measured(&goodput, HERE, server.iperf2_port, &flags);
        let theirs = logged(&server, 1).remove(0);
        assert_eq!((theirs.plan.streams, theirs.plan.direction), (4, run.plan.direction));
        assert_eq!(theirs.client.program.as_deref(), Some("goodput"));
        for (direction, flow) in run.flows() {
            let far = &theirs.flow(direction).unwrap().total;
            assert_eq!(flow.total.received_bytes, Some(147_000), "{flags}");
            assert_eq!(far.received_bytes.or(far.sent_bytes), Some(147_000), "{flags}");
        }
    });
}

#[test]
fn the_server_logs_each_of_debian_s_tests_as_one_run() {
    let cases = [
        ("-n 1M -P 3", Directions::Up, 3),
        ("-n 1M -R", Directions::Down, 1),
        ("-n 1M -r -L", Directions::Both, 1),
        ("-n 1M -d -L", Directions::Duplex, 1),
    ];
    each(&cases, |(flags, direction, streams)| {
        let server = lab::goodput!().serve("--json");
        let flags = flags.replace("-L", &format!("-L {}", lab::free_port()));
        let _client = Iperf::Real
            .spawn(&Host::local(), &format!("-c {HERE} -p {} {flags}", server.iperf2_port));
        let run = logged(&server, 1).remove(0);
        assert_eq!((run.plan.direction, run.plan.streams), (*direction, *streams));
        assert_eq!(run.client.program.as_deref(), Some("iperf 2.1.8"));
        assert!(run.is_complete(), "{run:?}");
        for direction in direction.each() {
            assert_eq!(received(&run.flow(*direction).cloned()), u64::from(*streams) * MEBIBYTE);
        }
    });
}

#[test]
fn a_client_on_the_wrong_port_is_served() {
    let server = lab::goodput!().serve("--json");
    each(&["-n 1M", "-u -t 0.2"], |flags| {
        Iperf::Real.run(&Host::local(), &format!("-c {HERE} -p {} {flags}", server.port));
    });
    assert!(logged(&server, 2).iter().all(|run| run.is_complete() && received(&run.up) > 0));
}

#[test]
fn a_server_that_reads_only_part_of_each_datagram_does_not_lower_the_result() {
    let server = Iperf::Real.serve(&Host::local(), "-u");
    let flags = "--udp --length 4000 --blocks 20 --rate 2M";
    let run = measured(&lab::goodput!(), HERE, server.port, flags);
    assert!(received(&run.up) == 80_000 && warns(&run, "server-truncates"), "{run:?}");
}

#[test]
fn a_setting_that_iperf2_cannot_honour_is_refused_or_warned_of() {
    let goodput = lab::goodput!();
    let server = goodput.serve("");
    let refused = [
        ("--udp --omit 1", "--omit"),
        ("--down --bytes 2GiB", "less than 2 GiB"),
        ("--down --udp --time 0", "cannot stop a server"),
        ("--down --udp --rate 0", "unlimited rate"),
    ];
    each(&refused, |(flags, words)| {
        let error = error_of(test(&goodput, HERE, server.iperf2_port, flags));
        assert!(error.contains(words), "{error}");
    });
    each(&["--window 64K", "--down --congestion reno", "--down --no-delay"], |flags| {
        let run = measured(&goodput, HERE, server.iperf2_port, &format!("--bytes 1M {flags}"));
        assert!(warns(&run, "setting-not-sent"), "{flags}");
    });
}

#[test]
fn udp_to_a_tcp_server_says_that_it_needs_its_u() {
    let server = Iperf::Real.serve(&Host::local(), "");
    each(&["--up", "--down", "--streams 2"], |flags| {
        let output = test(&lab::goodput!(), HERE, server.port, &format!("--udp {flags}"));
        let run: model::Run = output.expect_code(1).parse();
        assert!(run.flows().count() == 0 && run.error.unwrap().contains("started with -u"));
    });
}
