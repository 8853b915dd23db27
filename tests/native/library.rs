//! The crate's own interface.

use crate::support::Pair;
use goodput::{Cancel, Direction, ErrorCode, Event, Server, Test};
use lab::{Host, TIMEOUT};
use std::{
    io::ErrorKind,
    net::TcpListener,
    ops::ControlFlow,
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

#[test]
fn the_library_runs_a_test_and_can_stop_it() {
    let pair = Pair::local("");
    let test = || goodput::Test::new(&pair.target()).unwrap();
    let result = test().set("bytes", "1M").unwrap().switch("down").unwrap().run().unwrap();
    assert!(
        result.error().is_none()
            && result.down_bits_per_second() > Some(0.0)
            && result.up_bits_per_second().is_none()
    );
    assert!(test().set("streams", "0").unwrap_err().to_string().contains("--streams"));
    let endless = test()
        .set("time", "0")
        .unwrap()
        .set("rate", "1M")
        .unwrap()
        .set("interval", "100ms")
        .unwrap();
    let stop_at_interval = |line: &str| {
        if line.starts_with(r#"{"event":"interval""#) {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    };
    assert!(endless.run_with(stop_at_interval).unwrap().to_json().contains(r#""cut_short":true"#));
}

#[test]
fn typed_settings_give_typed_figures_against_real_iperf3() {
    let iperf3 = Host::local().iperf3_server("");
    let test = Test::new(&format!("127.0.0.1:{}", iperf3.port)).unwrap();
    let udp = test.clone().both().direction(Direction::Down).udp().rate(1).rate(2_000_000);
    let result = udp.streams(2).time(Duration::from_secs(1)).run().unwrap();
    assert!(result.is_complete() && result.flow(Direction::Up).is_none(), "{result:?}");
    let flow = result.flow(Direction::Down).unwrap();
    assert!(flow.loss_percent.is_some() && flow.jitter.is_some() && flow.retransmits.is_none());
    assert!(result.warnings().iter().all(|warning| warning.code != "doubtful-setting"));
    assert!(result.to_json().contains(r#""streams":2,"rate_bits_per_second":2000000"#));
    assert!(test.clone().streams(0).bytes(1).run().unwrap_err().to_string().contains("streams"));
    assert!(test.clone().time(Duration::MAX).run().is_err());
    assert!(test.udp().diagnose().unwrap_err().to_string().contains("does not apply"));
}

#[test]
fn its_server_takes_the_three_real_clients_on_one_port_and_frees_it() {
    let (results, served) = mpsc::channel();
    let server = Server::start_with("127.0.0.1:0", move |run| drop(results.send(run))).unwrap();
    let (address, port) = (server.address(), server.address().port());
    for line in [
        format!("iperf3 -c 127.0.0.1 -p {port} -u -n 128K -l 1K"),
        format!("iperf -c 127.0.0.1 -p {port} -n 128K"),
        format!("nuttcp -P{port} -p{} -n2 127.0.0.1", lab::free_port()),
    ] {
        Host::local().run(&line).success();
        let flow = served.recv_timeout(TIMEOUT).unwrap().flow(Direction::Up).unwrap();
        lab::assert_near(flow.received_bytes.unwrap() as f64, 131_072.0, 0.02);
    }
    assert_eq!(Server::start(address).unwrap_err().kind(), ErrorKind::AddrInUse);
    drop(server);
    let result = Test::new(&address.to_string()).unwrap().run().unwrap();
    assert_eq!((result.error_code(), result.checks_passed()), (Some(ErrorCode::Refused), false));
}

#[test]
fn a_handle_stops_every_protocol_while_it_waits_for_a_silent_server() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, cancel, began) = (silent.local_addr().unwrap(), Cancel::new(), Instant::now());
    let schemes = ["iperf3", "nuttcp", "ftp", "http", "https", "sftp"];
    let test = |scheme| {
        let path = if ["iperf3", "nuttcp"].contains(&scheme) { "" } else { "/file" };
        let test = Test::new(&format!("{scheme}://{address}{path}")).unwrap();
        test.timeout(Duration::from_secs(600)).cancel_with(&cancel)
    };
    let running = schemes.map(test).map(|test| thread::spawn(move || test.run().unwrap()));
    let diagnosis = test("iperf3");
    let diagnosis = thread::spawn(move || diagnosis.diagnose().unwrap());
    let _connections = Vec::from_iter(silent.incoming().take(schemes.len() + 1));
    cancel.cancel();
    for (scheme, thread) in schemes.into_iter().zip(running) {
        assert_eq!(thread.join().unwrap().error_code(), Some(ErrorCode::Interrupted), "{scheme}");
    }
    assert_eq!(diagnosis.join().unwrap().error_code(), Some(ErrorCode::Interrupted));
    assert!(began.elapsed() < TIMEOUT);
}

#[test]
fn a_test_that_is_cancelled_while_it_measures_has_its_figures() {
    let (server, cancel) = (Server::start("127.0.0.1:0").unwrap(), Cancel::new());
    let test = Test::new(&server.address().to_string()).unwrap().switch("rr").unwrap();
    let test = test.time(Duration::ZERO).interval(Duration::from_millis(100)).cancel_with(&cancel);
    let mut events = Vec::new();
    let result = test.run_with_events(|event| {
        if matches!(event, Event::Interval(_)) {
            cancel.cancel();
        }
        events.push(event);
    });
    let result = result.unwrap();
    assert_eq!((&events[0], result.error(), result.is_complete()), (&Event::Started, None, false));
    assert!(result.transactions().unwrap().median.is_some());
}
