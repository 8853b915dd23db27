//! Situations in which test tools hang or print a wrong number.

use crate::support::*;
use lab::{GoodputServer, Host, Lab, Process, Signal, assert_near};
use model::{Direction, Run};
use std::net::TcpListener;

fn flag(direction: Direction) -> &'static str {
    if direction == Direction::Up { "-t" } else { "-r" }
}

fn target(lab: &Lab, port: u16) -> String {
    format!("nuttcp://{}:{port}", lab.server.ipv4())
}

fn test(lab: &Lab, port: u16, settings: &str) -> Run {
    let line = format!("test {} --json {settings}", target(lab, port));
    lab::goodput!().on(&lab.client).run(line).success().parse()
}

fn serve(lab: &Lab, args: &str) -> GoodputServer {
    lab::goodput!().on(&lab.server).serve(&format!("--json {args}"))
}

#[test]
fn loss_is_the_routers_count_with_the_tail_at_both_ends() {
    each(Direction::ALL, |&direction| {
        let lab = Lab::new("");
        let settings = format!("--udp --{} --blocks 100 --length 1000 --rate 4M", direction.name());
        let lost = |run: &Run| total(run, direction).udp.as_ref().unwrap().lost;

        let tail = lab.drop_datagrams(direction, 90..100);
        let theirs = lab.server.nuttcp_server("");
        assert_eq!((lost(&test(&lab, theirs.port, &settings)), tail.packets()), (Some(10), 10));

        let ours = serve(&lab, "");
        lab.drop_datagrams(direction, 93..100);
        assert_eq!(lost(&test(&lab, ours.nuttcp_port, &settings)), Some(7));
        assert_eq!(lost(&logged(&ours, 1)[0]), Some(7));

        lab.drop_datagrams(direction, 40..45);
        let (port, server) = (ours.nuttcp_port, lab.server.ipv4());
        let line = format!("nuttcp -P{port} {} -u -n100 -l1000 -R4m {server}", flag(direction));
        assert_eq!(drops(&real(&lab.client, &line).success().stdout), (5, 100));
    });
}

#[test]
fn lost_markers_do_not_stop_a_test_or_change_its_rate() {
    each(Direction::ALL, |&direction| {
        let lab = Lab::new("");
        let server = serve(&lab, "");
        let markers = lab.drop_matching(direction, "udp length 12");
        let settings = format!("--udp --{} --time 1 --rate 1M", direction.name());
        let run = test(&lab, server.nuttcp_port, &settings);
        assert!(markers.packets() >= 4);
        assert_eq!(total(&run, direction).udp.as_ref().unwrap().lost, Some(0));
        assert!(total(&run, direction).bits_per_second < 1.05e6, "{run:#?}");
    });
}

#[test]
fn blocked_udp_is_an_error_that_names_the_port() {
    each(Direction::ALL, |&direction| {
        let lab = Lab::new("");
        let server = serve(&lab, "");
        lab.drop_matching(direction, "udp dport 7000");
        let line = format!(
            "test {} --udp --{} --blocks 5 --data-port 7000",
            target(&lab, server.nuttcp_port),
            direction.name()
        );
        let out = lab::goodput!().on(&lab.client).run(line).expect_code(1);
        assert!(out.stderr.contains("no datagram arrived on UDP port 7000"), "{}", out.stderr);
    });
}

#[test]
fn an_overflow_at_the_server_is_told_from_loss_on_the_path() {
    let goodput = lab::goodput!();
    let server = goodput.serve("--json");
    let out = goodput.run(to_port(server.nuttcp_port, "-u -ws2 -Ri10m/50 -n200 -l1000")).success();
    assert!(out.stderr.contains("socket buffer overflowed"), "{out:?}");
    let run = &logged(&server, 1)[0];
    let udp = total(run, Direction::Up).udp.as_ref().unwrap();
    assert_eq!(udp.lost, Some(drops(&out.stdout).0));
    assert!(udp.lost > Some(0) && udp.lost_in_path.is_none_or(|lost| lost == 0), "{udp:?}");
}

#[test]
fn a_slow_link_shows_what_it_delivers() {
    each(Direction::ALL, |&direction| {
        let lab = Lab::new("rate='512k'\ncongestion='cubic'");
        let server = lab.server.nuttcp_server("");
        // nuttcp would fill a large send buffer, and take a minute to empty it.
        let run = test(
            &lab,
            server.port,
            &format!("--{} --time 3 --window 16K --length 4K", direction.name()),
        );
        let (flow, truth) =
            (run.flow(direction).unwrap(), lab.scenario.tcp_bits_per_second(direction));
        assert_near(flow.total.bits_per_second, truth, 0.25);
        assert_near(flow.intervals[1].bits_per_second, truth, 0.5);
    });
}

#[test]
fn a_warm_up_is_left_out_of_bytes_and_loss() {
    let lab = Lab::new("down.drop_every=10");
    let server = serve(&lab, "");
    let run =
        test(&lab, server.nuttcp_port, "--udp --down --omit 0.5 --time 0.5 --length 500 --rate 1M");
    let udp = total(&run, Direction::Down).udp.as_ref().unwrap();
    assert!(udp.sent.unwrap() < 200 && udp.lost.unwrap() < lab.dropped(Direction::Down), "{udp:?}");
    assert_near(udp.loss_percent().unwrap(), 10.0, 0.3);
}

#[test]
fn a_download_needs_no_way_in_through_nat() {
    let lab = Lab::new("nat=true");
    let server = lab.server.nuttcp_server("");
    let run = test(&lab, server.port, "--both --bytes 1M");
    assert_eq!(total(&run, Direction::Down).received_bytes, Some(1 << 20));
    let line = format!("nuttcp -P{} -r -n1m {}", server.port, lab.server.ipv4());
    let out = lab::goodput!().on(&lab.client).run(line).expect_code(1);
    assert!(out.stderr.contains("NAT") && out.stderr.contains("-F"), "{}", out.stderr);
}

#[test]
fn a_silent_server_is_given_up_on_with_the_step_named() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let line = format!("test nuttcp://{} --timeout 0.5 --json", listener.local_addr().unwrap());
    let run: Run = lab::goodput!().run(line).expect_code(1).parse();
    assert!(run.error.unwrap().contains("the server's greeting"));
}

#[test]
fn a_vanished_clients_threads_and_sockets_are_freed() {
    each(["--up", "--down", "--udp --up", "--udp --down"], |settings| {
        let lab = Lab::new("");
        let server = serve(&lab, "--timeout 3");
        let (threads, descriptors) = (server.usage().threads(), server.usage().descriptors());
        let line = format!(
            "test {} --time 50 --rate 1M --json-stream {settings}",
            target(&lab, server.nuttcp_port)
        );
        let client = lab::goodput!().on(&lab.client).spawn(line);
        client.wait_for_line("\"interval\"");
        lab.cut_off(&lab.client);
        let run = &logged(&server, 1)[0];
        assert!(
            run.cut_short && run.flows().all(|(_, flow)| flow.total.seconds < 40.0),
            "{run:#?}"
        );
        server.wait_for("the test's threads and sockets to go", || {
            // The payload, the signal pipe and a spare may have been opened after the count.
            let now = server.usage();
            (now.threads() <= threads.max(2) && now.descriptors() <= descriptors + 4).then_some(())
        });
    });
}

#[test]
fn an_interruption_at_either_end_leaves_both_with_a_partial_result() {
    let kinds = ["--up", "--down", "--udp --up", "--udp --down"];
    each(kinds.iter().flat_map(|kind| [(kind, true), (kind, false)]), |(settings, at_client)| {
        let goodput = lab::goodput!();
        let server = goodput.serve("--json");
        let client = goodput.spawn(format!(
            "test nuttcp://127.0.0.1:{} --time 50 --rate 1M --interval 0.1 --json-stream {settings}",
            server.nuttcp_port
        ));
        client.wait_for_lines("\"interval\"", 2);
        let interrupted: &Process = if *at_client { &client } else { &server };
        interrupted.signal(Signal::Interrupt);
        let last = client.wait().json_lines().pop().unwrap();
        let at_client: Run = serde_json::from_value(last["data"].clone()).unwrap();
        for run in [&at_client, &logged(&server, 1)[0]] {
            let total = &run.flows().next().unwrap().1.total;
            assert!(run.cut_short && total.received_bytes > Some(0), "{run:#?}");
            assert!(total.udp.as_ref().is_none_or(|udp| udp.lost == Some(0)), "{run:#?}");
        }
    });
}

#[test]
fn a_window_above_the_kernels_limit_is_reported_as_granted() {
    let (goodput, theirs) = (lab::goodput!(), Host::local().nuttcp_server(""));
    let line = format!("test nuttcp://127.0.0.1:{} --bytes 1M --window 500M --json", theirs.port);
    let run: Run = goodput.run(line).success().parse();
    let flow = run.up.as_ref().unwrap();
    assert!([&flow.sender, &flow.receiver].iter().all(|end| end.buffer_bytes.unwrap() < 500 << 20));
    assert!(run.warnings.iter().any(|warning| warning.message.contains("mem_max")), "{run:#?}");

    let ours = goodput.serve("");
    let out = real(&Host::local(), &to_port(ours.nuttcp_port, "-n1m -ws500m")).success();
    assert!(out.stdout.contains("Warning") && out.stdout.contains("rmem_max"), "{}", out.stdout);
}
