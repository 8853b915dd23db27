//! How long a test waits, and for what.

use crate::support::*;
use lab::{
    Direction::{Down, Up},
    Lab, Signal,
};

#[test]
fn case_27_at_the_defaults_a_test_outlasts_an_outage_and_its_intervals_show_it() {
    let cases = [("", Up), ("--down", Down), ("--udp", Up), ("--udp --down", Down)];
    in_parallel(
        (0..3).flat_map(|index| cases.map(|case| (index, case))),
        |(index, (flags, direction))| {
            let lab = Lab::new("rate = '2M' \n outage = {at = '500ms', length = '11s'}");
            let pair = Pair::in_lab(&lab, "");
            let target = &pair.targets()[index];
            let client = pair
                .client
                .spawn(format!("test {target} --json-stream --rate 1M --time 15 {flags}"));
            client.wait_for_line(r#""event":"started""#);
            lab.start_timeline();
            let run = finished(&client.wait().success());
            assert!(
                run.is_complete() && pair.served(1).is_complete(),
                "{target} {flags}: {run:#?}"
            );
            let flow = flow(&run, direction);
            match &flow.total.udp {
                Some(udp) => {
                    let lost = udp.lost.unwrap() as f64 / udp.sent.unwrap() as f64;
                    assert!((0.7..0.77).contains(&lost), "{target} {flags}: {udp:?}");
                }
                None => {
                    let silent =
                        flow.intervals.iter().filter(|interval| interval.bytes == 0).count();
                    assert!(silent >= 9, "{target} {flags}: {:#?}", flow.intervals);
                }
            }
        },
    );
}

#[test]
fn iperf2_datagrams_that_stop_halfway_give_half_the_rate() {
    in_parallel([(Down, false), (Down, true), (Up, false), (Up, true)], |(direction, real)| {
        let lab = Lab::new("");
        // Of 170, and then the final ones: all of a server's, and a client's for two seconds.
        lab.drop_datagrams(direction, 85..if direction == Up { 183 } else { 10_000 });
        let (pair, iperf) = (Pair::in_lab(&lab, ""), lab.server.iperf2_server("-u"));
        let port = if real { iperf.port } else { pair.server.iperf2_port };
        let client = pair.client.spawn(format!(
            "test iperf2://{}:{port} --json-stream --udp --rate 1M --time 2 --max-loss 1% --{}",
            pair.address,
            direction.name()
        ));
        let run = finished(&client.wait().expect_code(3));
        let total = &flow(&run, direction).total;
        // Without -e, a real server does not report the delays that would show its wait.
        match (direction, real) {
            (Up, true) => assert!(warning(&run, "approximate-count").is_some(), "{total:?}"),
            _ => assert!((1.9..2.6).contains(&total.seconds), "{direction:?}: {total:?}"),
        }
        assert_eq!(warning(&run, "loss-unknown").is_some(), direction == Down);
    });
}

#[test]
fn case_27_a_file_transfer_outlasts_an_outage() {
    let lab = Lab::new("rate = '2M' \n outage = {at = '500ms', length = '11s'}");
    let server = lab::file_servers::FileServer::start(model::Scheme::Http, &lab.server, "");
    server.add_file("file", 500_000);
    let client =
        lab::goodput!().on(&lab.client).spawn(format!("test {} --json-stream", server.url("file")));
    client.wait_for_line(r#""event":"started""#);
    lab.start_timeline();
    let total = flow(&finished(&client.wait().success()), Down).total.clone();
    assert!(total.received_bytes == Some(500_000) && total.seconds > 11.0, "{total:?}");
}

#[test]
fn case_29_an_idle_control_connection_is_kept_alive() {
    in_parallel(["iperf3", "nuttcp"], |scheme| {
        let lab = Lab::new("");
        let server = match scheme {
            "iperf3" => lab.server.iperf3_server(""),
            _ => lab.server.nuttcp_server(""),
        };
        let line = format!(
            "test {scheme}://{}:{} --json-stream --rate 1M --time 60",
            lab.server.ipv4(),
            server.port
        );
        let client = lab::goodput!().on(&lab.client).spawn(line);
        client.wait_for_line(r#""event":"interval""#);
        // A keepalive probe is an empty segment, and the data's own are all full.
        let probes = lab.count(Up, &format!("tcp dport {} meta length 52", server.port));
        lab::wait_until("a keepalive probe", || probes.packets() > 0);
        assert!(client.is_running());
    });
}

#[test]
fn case_30_a_suspended_client_does_not_hold_up_the_queue() {
    let pair = Pair::local("--queue --timeout 2");
    let first = pair.running("--udp --down --time 0");
    first.signal(Signal::Stop);
    assert_eq!(flow(&pair.test("--bytes 100K"), Up).total.received_bytes, Some(102_400));
    assert!(pair.served(1).error.unwrap().contains("the client said nothing"));
}

#[test]
fn case_54_a_test_into_an_mtu_black_hole_names_it() {
    let cases = (0..3).flat_map(|index| ["--up", "--down"].map(|way| (index, way)));
    in_parallel(cases.filter(|case| *case != (1, "--down")), |(index, way)| {
        let lab = Lab::new("mtu = 1300 \n silent_router = true");
        let pair = Pair::in_lab(&lab, "");
        let line = format!("test {} {way} --time 30 --timeout 2", pair.targets()[index]);
        assert_fails(pair.client.run(line), 1, "MTU black hole");
    });
}
