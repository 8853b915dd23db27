//! The drop-in across a router, whose counters know what really happened.

use crate::support::{
    Program::{self, DropIn, Real},
    concurrently,
};
use lab::{Direction, Host, Lab, Process};

fn start(program: Program, host: &Host, args: &str) -> Process {
    Process::spawn(host.enter(&mut program.command(&format!("--forceflush {args}"))))
}

fn serve(program: Program, lab: &Lab, args: &str) -> Process {
    let server = start(program, &lab.server, &format!("-s -1 {args}"));
    server.wait_for_tcp(5201);
    server
}

#[test]
fn both_ends_print_the_datagrams_that_the_router_dropped() {
    concurrently(&[(DropIn, Real), (Real, DropIn), (DropIn, DropIn)], |&(client, server)| {
        let lab = Lab::new("");
        lab.drop_datagrams(Direction::Up, 20..27);
        let server = serve(server, &lab, "-J");
        let flags = format!("-c {} -u -l1000 -k100", lab.server.ipv4());
        let text = start(client, &lab.client, &flags).wait().success().stdout;
        let document = server.wait().success().json();
        let sum = &document["end"]["sum"];
        // The newest iperf3 sends on past its count.
        let line = text.lines().find(|line| line.ends_with("receiver")).unwrap();
        assert!(line.contains(&format!(" 7/{} (", sum["packets"])), "{text}\n{sum}");
        assert_eq!(sum["lost_packets"], 7);
        let percent = 700.0 / sum["packets"].as_f64().unwrap();
        lab::assert_near(sum["lost_percent"].as_f64().unwrap(), percent, 1e-9);
        let intervals = document["intervals"].as_array().unwrap();
        let lost = intervals.iter().map(|tick| tick["sum"]["lost_packets"].as_u64().unwrap());
        assert_eq!(lost.sum::<u64>(), 7);
    });
}

#[test]
fn the_loss_of_the_last_datagrams_is_counted() {
    concurrently(&[Real, DropIn], |&server| {
        let lab = Lab::new("");
        lab.drop_datagrams(Direction::Up, 90..100);
        let _server = serve(server, &lab, "");
        let flags = format!("-c {} -u -l1000 -k100", lab.server.ipv4());
        let text = start(DropIn, &lab.client, &flags).wait().success().stdout;
        assert!(text.contains(" 10/100 (10%)  receiver\n"), "{text}");
    });
}

#[test]
fn flags_that_mark_packets_show_on_the_wire() {
    let cases = [
        ("-u --dscp af41", "ip dscp af41 meta l4proto udp"),
        ("-S 0x20 -R", "ip dscp cs1 meta l4proto tcp"),
        ("-u --dont-fragment --bind-dev eth0", "ip frag-off & 0x4000 != 0 meta l4proto udp"),
        ("-6 -L 0x1234", "ip6 flowlabel 0x1234"),
        ("-m", "tcp option mptcp exists"),
    ];
    concurrently(&cases, |(flags, on_the_wire)| {
        let lab = Lab::new("");
        let marked = lab
            .count(if flags.contains("-R") { Direction::Down } else { Direction::Up }, on_the_wire);
        let _server = serve(DropIn, &lab, "");
        let host = if flags.contains("-6") {
            lab.server.ipv6().to_string()
        } else {
            lab.server.ipv4().to_string()
        };
        start(DropIn, &lab.client, &format!("-c {host} -n100K -b2M {flags}")).wait().success();
        assert!(marked.packets() > 20, "{} packets", marked.packets());
    });
}

#[test]
fn the_control_connection_is_kept_alive_on_request() {
    let lab = Lab::new("");
    let _server = serve(Real, &lab, "");
    let client = start(
        DropIn,
        &lab.client,
        &format!("-c {} -t0 -b1M --cntl-ka=6000/5/3", lab.server.ipv4()),
    );
    client.wait_for("a keepalive timer of 100 minutes", || {
        lab.client.run("ss -tno").stdout.contains("timer:(keepalive,99min").then_some(())
    });
}

/// iperf3 3.21 counts only whole blocks, so it would count nothing of this test in blocks of 128K.
#[test]
fn a_slow_stream_names_a_block_that_it_fills_many_times() {
    let server = lab::Host::local().iperf3_server("-1 -J");
    lab::goodput!().run(format!("test 127.0.0.1:{} -t 0.5 --rate 800k", server.port)).success();
    assert_eq!(server.wait().json()["start"]["test_start"]["blksize"], 1000);
}
