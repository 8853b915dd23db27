//! The situations in which today's tools hang or print a wrong number, in iperf2's protocol.

use crate::support::*;
use lab::{Direction, Host, Lab, Signal};
use model::Run;
use std::{net::UdpSocket, time::Duration};

const HERE: &str = "127.0.0.1";

#[test]
fn a_second_client_is_served_and_both_runs_say_that_they_overlapped() {
    let goodput = lab::goodput!();
    let server = goodput.serve("--json");
    let target = format!("iperf2://{HERE}:{}", server.iperf2_port);
    let first = goodput.spawn(format!("test {target} --time 0 --rate 1M --json-stream"));
    first.wait_for_line("\"interval\"");
    measured(&goodput, HERE, server.iperf2_port, "--udp --time 0.2");
    first.stop(Signal::Interrupt);
    assert!(logged(&server, 2).iter().all(|run| warns(run, "overlapped")));
}

#[test]
fn a_client_that_vanishes_is_dropped_within_the_timeout() {
    each(&["", "-R", "-u"], |flags| {
        let lab = Lab::new("");
        let server = lab::goodput!().on(&lab.server).serve("--json --timeout 1");
        let idle = server
            .wait_for("the signal thread", || Some(server.usage().threads()).filter(|n| *n > 1));
        let target = format!("-c {} -p {}", lab.server.ipv4(), server.iperf2_port);
        let client =
            Iperf::Real.spawn(&lab.client, &format!("{target} -t 50 -b 2M -l 1400 -i 0.2 {flags}"));
        client.wait_for_lines("bits/sec", 2);
        lab.cut_off(&lab.client);
        let run = logged(&server, 1).remove(0);
        assert!(run.cut_short && run.error.unwrap().contains("for 1.00 s"), "{flags}");
        lab::wait_until("the threads to end", || server.usage().threads() <= idle);
    });
}

#[test]
fn a_server_that_accepts_and_stays_silent_is_given_up_on_by_name_of_the_step() {
    let listener = Host::local().tcp_listener(([127, 0, 0, 1], 0));
    let datagrams = UdpSocket::bind((HERE, 0)).unwrap();
    let (tcp, udp) =
        (listener.local_addr().unwrap().port(), datagrams.local_addr().unwrap().port());
    let cases = [
        (tcp, "--time 50", "no data was acknowledged"),
        (tcp, "--bytes 1K", "did not close the connection"),
        (tcp, "--down", "did not start sending"),
        (udp, "--udp --time 0.1", "no server report"),
        (udp, "--udp --down", "no datagram came"),
    ];
    each(&cases, |(port, flags, words)| {
        let output = test(&lab::goodput!(), HERE, *port, &format!("--timeout 1 {flags}"));
        assert!(output.elapsed < Duration::from_secs(20));
        let error = error_of(output);
        assert!(error.contains(words), "{error}");
    });
}

#[test]
fn an_amount_is_exact_and_a_slow_link_s_intervals_show_what_was_delivered() {
    let lab = Lab::new("rate = '512k'");
    let server = Iperf::Real.serve(&lab.server, "-f b");
    let goodput = lab::goodput!().on(&lab.client);
    let run = measured(&goodput, lab.server.ipv4(), server.port, "--bytes 200K --congestion reno");
    assert_eq!((received(&run.up), totals(&server.process, 1)[0].bytes), (204_800, 204_800));
    let (up, link) = (run.up.unwrap(), lab.scenario.tcp_bits_per_second(Direction::Up));
    assert!(up.total.bits_per_second < 1.05 * link, "the time includes delivery: {up:?}");
    let whole = &up.intervals[..up.intervals.len() - 1];
    assert!(
        whole.len() >= 2
            && whole.iter().all(|one| one.bytes > 0 && one.bits_per_second < 2.0 * link),
        "{whole:?}"
    );
}

#[test]
fn fast_udp_stops_within_one_datagram_of_the_amount() {
    let goodput = lab::goodput!();
    let server = goodput.serve("");
    each(&["--up", "--down"], |direction| {
        let flags = format!("{direction} --udp --rate 1G --bytes 1M");
        let run = measured(&goodput, HERE, server.iperf2_port, &flags);
        assert_eq!(
            run.flows().next().unwrap().1.total.udp.as_ref().unwrap().sent,
            Some(MEBIBYTE.div_ceil(1470))
        );
    });
}

#[test]
fn both_ends_show_the_datagrams_dropped_on_the_path_tail_included() {
    let cases = [
        (Iperf::Real, Direction::Up),
        (Iperf::DropIn, Direction::Up),
        (Iperf::DropIn, Direction::Down),
    ];
    each(&cases, |(server, direction)| {
        let lab = Lab::new("");
        let server = server.serve(&lab.server, "-u -f b");
        let dropped = lab.drop_datagrams(*direction, 90..100);
        let flags = format!("--udp --blocks 100 --rate 2M --{}", direction.name());
        let run =
            measured(&lab::goodput!().on(&lab.client), lab.server.ipv4(), server.port, &flags);
        let stats = udp(&run.flow(*direction).cloned()).clone();
        assert_eq!((stats.sent, stats.lost, dropped.packets()), (Some(100), Some(10), 10));
        let at_server = totals(&server.process, 1)[0].loss;
        assert_eq!(at_server, (*direction == Direction::Up).then_some((10, 100)));
    });
}

#[test]
fn a_lost_first_or_final_datagram_does_not_stop_the_test() {
    // The report has 128 bytes, so it is a datagram to the router, and a request of 76 is set-up.
    each(&["request", "first", "final", "report"], |lost| {
        let lab = Lab::new("");
        let goodput = lab::goodput!();
        let server = goodput.on(&lab.server).serve("");
        let (dropped, direction) = match *lost {
            "request" => (lab.drop_setup_datagrams(Direction::Up, 1), "--down"),
            "first" => (lab.drop_datagrams(Direction::Up, 0..1), "--up"),
            "final" => (lab.drop_datagrams(Direction::Up, 20..21), "--up"),
            _ => (lab.drop_datagrams(Direction::Down, 0..1), "--up"),
        };
        let flags = format!("--udp --blocks 20 {direction}");
        let run = measured(&goodput.on(&lab.client), lab.server.ipv4(), server.iperf2_port, &flags);
        let stats = run.flows().next().unwrap().1.total.udp.clone().unwrap();
        assert_eq!((dropped.packets(), stats.lost), (1, Some((*lost == "first").into())), "{lost}");
    });
}

#[test]
fn duplicates_do_not_hide_loss() {
    let lab = Lab::new("up.duplicate_every = 10");
    let server = lab::goodput!().on(&lab.server).serve("--json");
    lab.drop_matching(Direction::Up, "udp length >= 108 @th,64,32 { 5, 55 }");
    let run = measured(
        &lab::goodput!().on(&lab.client),
        lab.server.ipv4(),
        server.iperf2_port,
        "--udp --blocks 100 --rate 4M",
    );
    let at_server = logged(&server, 1).remove(0);
    assert_eq!((udp(&run.up).lost, udp(&at_server.up).lost), (Some(2), Some(2)));
    assert!(udp(&at_server.up).duplicated.unwrap() >= 8);
}

#[test]
fn an_overflow_at_the_receiver_is_counted_apart() {
    let goodput = lab::goodput!();
    let server = Iperf::Real.serve(&Host::local(), "-u");
    let flags = "--udp --down --time 2 --rate 5M --window 16K --interval 0.2 --json-stream";
    let client = goodput.spawn(format!("test iperf2://{HERE}:{} {flags}", server.port));
    client.wait_for_line("\"interval\"");
    client.signal(Signal::Stop);
    std::thread::sleep(Duration::from_millis(300));
    client.signal(Signal::Continue);
    let run: Run =
        serde_json::from_value(client.wait().json_lines().pop().unwrap()["data"].take()).unwrap();
    assert!(
        udp(&run.down).lost > Some(0) && udp(&run.down).receiver_overflowed == Some(true),
        "{run:?}"
    );
}

#[test]
fn loss_after_a_warm_up_covers_the_measured_period_only() {
    let lab = Lab::new("");
    let server = Iperf::Real.serve(&lab.server, "-u");
    let dropped = lab.drop_datagrams(Direction::Down, 2..7);
    let run = measured(
        &lab::goodput!().on(&lab.client),
        lab.server.ipv4(),
        server.port,
        "--udp --down --omit 1 --time 0.5",
    );
    assert_eq!((dropped.packets(), udp(&run.down).lost), (5, Some(0)));
    assert_eq!(udp(&run.down).sent, udp(&run.down).received);
}

#[test]
fn duplex_on_eight_streams_always_ends() {
    let goodput = lab::goodput!();
    let server = goodput.serve("");
    for _ in 0..10 {
        let run = measured(&goodput, HERE, server.iperf2_port, "--duplex --streams 8 --bytes 1M");
        assert_eq!((received(&run.up), received(&run.down)), (MEBIBYTE, MEBIBYTE));
    }
}

#[test]
fn ctrl_c_at_either_end_leaves_both_with_a_result_marked_as_cut_short() {
    let cases = ["--up", "--down", "--udp"].map(|flags| [(flags, true), (flags, false)]);
    each(cases.as_flattened(), |(flags, at_client)| {
        let goodput = lab::goodput!();
        let server = goodput.serve("--json");
        let target = format!("iperf2://{HERE}:{}", server.iperf2_port);
        let client = goodput.spawn(format!(
            "test {target} {flags} --time 50 --rate 2M --interval 0.2 --json-stream"
        ));
        client.wait_for_lines("\"interval\"", 3);
        if *at_client { &client } else { &server.process }.signal(Signal::Interrupt);
        let last = client.wait().json_lines().pop().unwrap()["data"].take();
        for run in [serde_json::from_value::<Run>(last).unwrap(), logged(&server, 1).remove(0)] {
            assert!(run.cut_short && run.flows().count() == 1, "{flags} {at_client}: {run:?}");
        }
    });
}

#[test]
fn behind_nat_reverse_and_two_way_tests_need_no_inbound_connection() {
    let lab = Lab::new("nat = true");
    each(&["--down", "--duplex", "--down --udp", "--duplex --udp"], |flags| {
        let goodput = lab::goodput!();
        let server = goodput.on(&lab.server).serve("");
        let flags = format!("{flags} --bytes 29400");
        let run = measured(&goodput.on(&lab.client), lab.server.ipv4(), server.iperf2_port, &flags);
        assert!(run.flows().all(|(_, flow)| flow.total.received_bytes == Some(29_400)), "{flags}");
    });
}
