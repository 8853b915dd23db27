use crate::support::*;
use lab::{
    Direction::{self, Down, Up},
    Host, Lab, Signal,
};
use serde_json::{Value, json};
use std::{
    io::{Read, Write},
    net::{TcpStream, UdpSocket},
    time::{Duration, Instant},
};

const MIB: u64 = 1 << 20;

#[test]
fn case_05_a_mebibyte_is_counted_whole_at_both_ends_and_timed_to_its_delivery() {
    in_parallel(["--up", "--down", "iperf3", "iperf3 -R", "iperf3 server"], |case| {
        let lab = Lab::new("rate = '8M'");
        let pair = Pair::in_lab(&lab, "");
        let runs = match case.strip_prefix("iperf3") {
            None => vec![pair.test(&format!("--bytes 1M {case}")), pair.served(1)],
            Some(" server") => {
                let server = lab.server.iperf3_server("-1");
                vec![test(&pair.client, &format!("{}:{}", pair.address, server.port), "--bytes 1M")]
            }
            Some(flags) => {
                let end = pair.iperf3(&format!("-n 1M -J {flags}")).wait().success().json()["end"]
                    .clone();
                assert_eq!(
                    [&end["sum_sent"]["bytes"], &end["sum_received"]["bytes"]],
                    [MIB, MIB],
                    "{case}"
                );
                vec![pair.served(1)]
            }
        };
        for run in runs {
            let total = &run.flows().next().unwrap().1.total;
            assert_eq!((total.sent_bytes, total.received_bytes), (Some(MIB), Some(MIB)), "{case}");
            assert!(total.seconds > 1.0, "{case}: the link needs 1.1 s, not {}", total.seconds);
        }
    });
}

#[test]
fn case_06_udp_stops_within_one_datagram_of_the_amount() {
    let pair = Pair::local("");
    let sent = |run: model::Run| run.flows().next().unwrap().1.total.sent_bytes.unwrap();
    let mut totals = vec![];
    for flags in ["--up", "--down", "--streams 3"] {
        totals.push(sent(pair.test(&format!("--udp --rate 1G --bytes 5M --length 1448 {flags}"))));
    }
    assert_eq!(totals, [(5 * MIB).next_multiple_of(1448); 3]);
    // The real client says "stop" only once it has it all. The server waits two round trips for
    // that before it takes datagrams for lost and sends more, so a long path gives a client on a
    // busy machine the time.
    let lab = Lab::new("delay = '500ms'");
    let pair = Pair::in_lab(&lab, "");
    let end = pair.iperf3("-u -R -b 20M -n 1M -l 1448 -w 2M -J").wait().success().json();
    assert_eq!(end["end"]["sum_sent"]["bytes"].as_u64(), Some(MIB.next_multiple_of(1448)));
}

#[test]
fn case_07_the_last_ten_of_a_hundred_datagrams_are_ten_lost() {
    in_parallel(
        [(Up, "goodput"), (Down, "goodput"), (Up, "iperf3 client"), (Up, "iperf3 server")],
        |(direction, peer)| {
            let lab = Lab::new("");
            let pair = Pair::in_lab(&lab, "");
            lab.drop_datagrams(direction, 90..100);
            let flags =
                format!("--udp --rate 10M --blocks 100 --length 1000 --{}", direction.name());
            let run = match peer {
                "goodput" => pair.test(&flags),
                "iperf3 server" => {
                    let server = lab.server.iperf3_server("-1");
                    test(&pair.client, &format!("{}:{}", pair.address, server.port), &flags)
                }
                _ => {
                    let result = pair.iperf3("-u -b 10M -k 100 -l 1000 -J").wait().success().json();
                    assert_eq!(result["end"]["sum"]["lost_packets"], 10);
                    pair.served(1)
                }
            };
            let udp = udp(&run, direction);
            assert_eq!((udp.sent, udp.lost), (Some(100), Some(10)), "{peer}");
            assert_eq!(udp.lost_in_path, (peer == "goodput").then_some(10), "{peer}");
        },
    );
}

#[test]
fn case_08_both_ends_show_the_number_dropped_and_duplicates_do_not_hide_it() {
    in_parallel(Direction::ALL, |direction| {
        let lab = Lab::new("drop_every = 37 \n duplicate_every = 10 \n delay = '20ms'");
        let pair = Pair::in_lab(&lab, "");
        let client =
            pair.test(&format!("--udp --rate 10M --time 1 --streams 2 --{}", direction.name()));
        let server = pair.served(1);
        let stats = udp(&client, direction);
        assert_eq!(stats.sent.unwrap() - stats.received.unwrap(), stats.lost.unwrap());
        assert!(stats.lost > Some(5) && stats.duplicated > Some(20), "{stats:?}");
        assert_eq!(
            (stats.dropped_by_sender, stats.lost_in_path, stats.dropped_by_receiver),
            (Some(0), stats.lost, Some(0))
        );
        assert_eq!(flow(&client, direction).total, flow(&server, direction).total);
        assert_eq!(stats.lost, Some(lab.dropped(direction)));
    });
}

#[test]
fn case_09_an_overflowing_socket_is_the_receivers_drop_and_not_the_paths() {
    let lab = Lab::new("drop_every = 100");
    let pair = Pair::in_lab(&lab, "");
    let client = pair.running("--udp --rate 20M --time 2 --window 16K");
    pair.server.signal(Signal::Stop);
    std::thread::sleep(Duration::from_millis(300));
    pair.server.signal(Signal::Continue);
    let run = finished(&client.wait().success());
    let stats = udp(&run, Up);
    assert!(stats.dropped_by_receiver > Some(50), "{stats:?}");
    assert_eq!(stats.lost_in_path, Some(lab.dropped(Up)));
    assert!(warning(&run, "receiver-drops").unwrap().contains("--window"));
}

#[test]
fn an_overflow_under_gro_leaves_the_split_unknown() {
    let run = Pair::local("").test("--udp --rate 0 --time 0.3 --length 1000 --window 64K");
    let stats = udp(&run, Up);
    assert_eq!(
        (stats.receiver_overflowed, stats.dropped_by_receiver, stats.lost_in_path),
        (Some(true), None, None)
    );
    assert_eq!(
        (stats.lost, stats.jitter_seconds),
        (Some(stats.sent.unwrap() - stats.received.unwrap()), None)
    );
}

#[test]
fn what_the_sending_host_drops_is_not_the_paths_loss() {
    let lab = Lab::new("");
    let pair = Pair::in_lab(&lab, "");
    lab.client.run("tc qdisc add dev eth0 root tbf rate 5mbit burst 4000 limit 6000").success();
    let run = pair.test("--udp --rate 10M --time 0.5");
    let stats = udp(&run, Up);
    assert!(
        stats.dropped_by_sender > Some(50) && warning(&run, "sender-drops").is_some(),
        "{stats:?}"
    );
    assert_eq!(stats.lost_in_path, Some(0));
}

/// No real client can be made to start near 2^32 or to shift its clock, so this one is by hand.
fn served_after(datagrams: impl Iterator<Item = (u32, Duration)>) -> model::Run {
    let pair = Pair::local("");
    let mut control = TcpStream::connect(pair.target()).unwrap();
    control.set_read_timeout(Some(lab::TIMEOUT)).unwrap();
    let send = |control: &mut TcpStream, value: Value| {
        let text = value.to_string();
        control.write_all(&[&(text.len() as u32).to_be_bytes(), text.as_bytes()].concat()).unwrap();
    };
    let expect = |control: &mut TcpStream, state: u8| {
        let mut byte = [0];
        control.read_exact(&mut byte).unwrap();
        assert_eq!(byte, [state]);
    };
    control.write_all(b"abcdefghijklmnopqrstuvwxyz234567abcd\0").unwrap();
    expect(&mut control, 9);
    send(&mut control, json!({"udp": true, "time": 30, "len": 100, "bandwidth": 1_000_000}));
    expect(&mut control, 10);
    let socket = UdpSocket::bind((Host::local().ipv4(), 0)).unwrap();
    socket.connect(pair.target()).unwrap();
    socket.send(b"9876").unwrap();
    [1, 2].into_iter().for_each(|state| expect(&mut control, state));
    let (began, mut highest) = (Instant::now(), 0);
    for (sequence, offset) in datagrams {
        let stamp = began.elapsed() + offset;
        let header = [stamp.as_secs() as u32, stamp.subsec_micros(), sequence]
            .map(u32::to_be_bytes)
            .concat();
        socket.send(&[header, vec![0; 88]].concat()).unwrap();
        highest += u64::from(sequence.wrapping_sub(highest as u32));
    }
    control.write_all(&[4]).unwrap();
    expect(&mut control, 13);
    send(&mut control, json!({"streams": [{"id": 1, "bytes": 0, "packets": highest}]}));
    pair.served(1)
}

#[test]
fn case_10_passing_two_to_the_32_adds_no_loss_or_reordering() {
    // Two jumps bring the counter to 50 below the wrap.
    let jumps = [0x6000_0000, 0xc000_0000];
    let numbers = jumps.into_iter().chain((0..100).map(|n| (u32::MAX - 49).wrapping_add(n)));
    let run = served_after(numbers.map(|number| (number, Duration::ZERO)));
    let stats = udp(&run, Up);
    assert_eq!((stats.received, stats.reordered, stats.duplicated), (Some(102), Some(0), Some(0)));
    assert_eq!(stats.lost, Some((1 << 32) - 51 - 2), "only what the jumps skipped");
}

#[test]
fn case_11_a_clock_hours_off_leaves_jitter_small_from_the_first_interval() {
    let run = served_after((1..=5).map(|number| (number, Duration::from_secs(9 * 3600))));
    assert!(flow(&run, Up).intervals[0].udp.unwrap().jitter_seconds.unwrap() < 0.1);
}

#[test]
fn case_15_loss_in_the_warm_up_is_left_out() {
    in_parallel([(Up, false), (Down, false), (Up, true)], |(direction, real_client)| {
        let lab = Lab::new("delay = '20ms'");
        let pair = Pair::in_lab(&lab, "");
        // 200 datagrams a second: 40 are dropped early in the warm-up, and 7 well after it.
        lab.drop_datagrams(direction, 10..50);
        lab.drop_datagrams(direction, 260..267);
        let run = match real_client {
            false => pair.test(&format!(
                "--udp --rate 1.6M --length 1000 --omit 1 --time 1.5 --{}",
                direction.name()
            )),
            true => {
                let result = pair.iperf3("-u -b 1.6M -l 1000 -O 1 -t 2 -J").wait().success().json();
                assert_eq!(result["end"]["sum"]["lost_packets"], 7);
                pair.served(1)
            }
        };
        assert_eq!(udp(&run, direction).lost, Some(7));
    });
}

#[test]
fn case_21_a_window_above_the_kernels_limit_is_reported_as_granted() {
    let limit: u64 =
        std::fs::read_to_string("/proc/sys/net/core/rmem_max").unwrap().trim().parse().unwrap();
    let run = Pair::local("").test(&format!("--bytes 1M --window {}", 2 * limit));
    let receiver = &flow(&run, Up).receiver;
    assert_eq!(
        (receiver.granted_window_bytes, receiver.buffer_bytes),
        (Some(limit), Some(2 * limit))
    );
    let advice = format!("net.core.rmem_max={}", 2 * limit);
    assert!(
        run.warnings
            .iter()
            .any(|warning| warning.code == "buffer-capped" && warning.message.contains(&advice))
    );
}
