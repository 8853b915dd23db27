//! The session that runs over Bluetooth, here over socket pairs.
#![cfg(unix)]

use engine::Cancel;
use goodput_protocols::{
    rfcomm::{Ends, run_connected, serve_connected},
    server::{Config, Limits, Observer, Server},
};
use model::{Basis, Event, Run, Transport, bluetooth::DeviceAddress, settings::Settings};
use os::Socket;
use session::{RunBuilder, Watcher};
use std::{
    io::{Read, Write},
    net::Shutdown,
    os::unix::net::UnixStream,
    sync::{Arc, mpsc},
    thread,
    time::{Duration, Instant},
};

const CLIENT: DeviceAddress = DeviceAddress([0, 0, 0, 0, 0, 1]);
const SERVER: DeviceAddress = DeviceAddress([0, 0, 0, 0, 0x6e, 0x2f]);
const TARGET: &str = "rfcomm://00:00:00:00:6E:2F/5";

struct Runs(mpsc::Sender<Run>);

impl Observer for Runs {
    fn watch(&self) -> Box<dyn Watcher + Send> {
        let runs = self.0.clone();
        Box::new(move |event: &Event| {
            if let Event::Finished(run) = event {
                runs.send((**run).clone()).unwrap();
            }
        })
    }

    fn notice(&self, _: &str) {}
}

/// A pair whose buffers are about as small as RFCOMM's.
fn pair() -> [UnixStream; 2] {
    let (one, other) = UnixStream::pair().unwrap();
    [one, other].map(|end| {
        let socket = Socket::from(end);
        socket.set_send_buffer_size(24 * 1024).unwrap();
        socket.into()
    })
}

/// A pair that passes on `rate` bit/s each way in packets of 1000 bytes, and breaks once
/// `max_bytes` have gone one way.
fn rate_limited_pair(rate: f64, max_bytes: usize) -> [UnixStream; 2] {
    let ([near, near_inside], [far, far_inside]) = (pair(), pair());
    for (from, to) in [(&near_inside, &far_inside), (&far_inside, &near_inside)] {
        let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
        thread::spawn(move || {
            let (mut packet, mut due, mut left) = ([0; 1000], Instant::now(), max_bytes);
            let (mut was_drained, mut waiting_since) = (true, due);
            while let Ok(length @ 1..) = from.read(&mut packet[..left.min(1000)]) {
                // A late wake-up is made up for, however late, but not a wait for data.
                if was_drained {
                    due += waiting_since.elapsed();
                }
                was_drained = length < packet.len();
                due += Duration::from_secs_f64(length as f64 * 8.0 / rate);
                thread::sleep(due.saturating_duration_since(Instant::now()));
                left -= length;
                if to.write_all(&packet[..length]).is_err() {
                    break;
                }
                waiting_since = Instant::now();
            }
            let _ = [from, to].map(|end| end.shutdown(Shutdown::Both));
        });
    }
    [near, far]
}

/// `flags` are `name` or `name=value`. With `interrupt`, the first interval stops the test.
fn client(end: UnixStream, flags: &str, interrupt: bool) -> Run {
    let mut settings = Settings::default();
    for flag in flags.split_whitespace() {
        let (name, value) = flag.split_once('=').unwrap_or((flag, ""));
        settings.set(name, value).unwrap();
    }
    let (request, cancel) = (settings.request(TARGET.parse().unwrap()).unwrap(), Cancel::new());
    let mut watcher = |event: &Event| {
        if interrupt && matches!(event, Event::Interval(_)) {
            cancel.cancel();
        }
    };
    let mut record = RunBuilder::at_client(&request, &mut watcher);
    let ends = Ends { local: CLIENT, remote: SERVER, channel: 5 };
    let result = run_connected(end.into(), ends, &request, &mut record, &cancel);
    result.unwrap_or_else(|error| record.fail(error));
    record.finish()
}

/// Serves one connection, and gives the server's run if it admitted a test.
fn server(end: UnixStream, limits: Limits) -> Option<Run> {
    let ((runs, finished), cancel) = (mpsc::channel(), Cancel::new());
    let server = Server::bind(Config { limits, ..Config::default() }, |_, _, _| unreachable!());
    let context = server.unwrap().context(Arc::new(Runs(runs)), &cancel);
    serve_connected(&context, end.into(), Ends { local: SERVER, remote: CLIENT, channel: 5 });
    finished.try_recv().ok()
}

fn test([near, far]: [UnixStream; 2], flags: &str, interrupt: bool) -> [Run; 2] {
    let served = thread::spawn(|| server(far, Limits::default()));
    [client(near, flags, interrupt), served.join().unwrap().unwrap()]
}

#[test]
fn both_ends_count_exactly_the_payload_in_every_direction() {
    for (flags, directions) in [("up", 1), ("down", 1), ("duplex", 2), ("duplex length=777", 2)] {
        let runs = test(pair(), &format!("bytes=1000003 {flags}"), false);
        for run in &runs {
            assert!(run.is_complete() && run.flows().count() == directions, "{run:#?}");
            assert_eq!((run.plan.transport, &*run.target.to_string()), (Transport::Rfcomm, TARGET));
            assert_eq!(run.client.cpu, None);
            for (_, flow) in run.flows() {
                let total = &flow.total;
                assert_eq!([total.sent_bytes, total.received_bytes], [Some(1_000_003); 2]);
                assert!(
                    total.basis == Basis::Receiver && total.tcp.is_none() && flow.latency.is_none()
                );
            }
        }
        assert_eq!(runs[1].source, CLIENT.to_string());
    }
}

/// In two seconds the buffers take over half as much again as the link delivers. The test is that
/// long so that a thread which wakes late at either end stays far within the tolerance.
#[test]
fn a_slow_link_reads_as_its_own_rate_and_not_as_its_buffers() {
    const RATE: f64 = 5e5;
    let check = |direction| {
        let [run, _] =
            test(rate_limited_pair(RATE, usize::MAX), &format!("time=2s {direction}"), false);
        assert!(run.is_complete(), "{run:#?}");
        assert!(run.flows().all(|(_, flow)| flow.total.sent_bytes == flow.total.received_bytes));
        let shares: Vec<_> =
            run.flows().map(|(_, flow)| flow.total.bits_per_second / RATE).collect();
        assert!(shares.iter().all(|share| (0.95..1.05).contains(share)), "{direction}: {shares:?}");
    };
    thread::scope(|scope| {
        ["up", "down", "duplex"].map(|way| scope.spawn(move || check(way))).map(drop)
    });
}

#[test]
fn an_interrupt_gets_past_the_data_and_keeps_the_receivers_count() {
    let runs = test(rate_limited_pair(8e6, usize::MAX), "time=0 duplex interval=100ms", true);
    assert_eq!(runs[0].error, None);
    for run in runs {
        assert!(run.cut_short && run.flows().count() == 2, "{run:#?}");
        assert!(run.flows().all(|(_, flow)| flow.total.basis == Basis::Receiver));
    }
}

#[test]
fn a_link_that_breaks_inside_a_frame_fails_both_ends_with_what_arrived() {
    let [client, server] = test(rate_limited_pair(50e6, 100_000), "time=20", false);
    assert!(client.error.is_some() && server.error.is_some() && server.cut_short, "{server:#?}");
    let received = server.up.unwrap().total.received_bytes.unwrap();
    assert!((99_000..100_000).contains(&received), "{received}");
}

#[test]
fn the_servers_limits_hold_and_are_explained() {
    let [near, far] = pair();
    let limits = Limits { duration: Duration::from_secs(5), ..Limits::default() };
    let served = thread::spawn(|| server(far, limits));
    assert!(client(near, "time=6", false).error.unwrap().contains("limit on a test's duration"));
    assert_eq!(served.join().unwrap(), None);
}

#[test]
fn another_service_on_the_channel_is_named_and_silence_times_out() {
    for (greeting, flags, words) in [
        (&b"AT+BRSF=0\r"[..], "", "the program on that channel is not goodput"),
        (b"", "timeout=50ms", "said nothing for 50"),
    ] {
        let [near, mut far] = pair();
        far.write_all(greeting).unwrap();
        let error = client(near, flags, false).error.unwrap();
        assert!(error.contains(words), "{error}");
    }
}
