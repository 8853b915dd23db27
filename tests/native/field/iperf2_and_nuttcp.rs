//! The cases that the other files hold for iperf3 alone.

use crate::support::*;
use lab::{Direction, Direction::Up, Host, Lab};
use std::{io::Write, net::UdpSocket};

fn check_health(port: u16) -> std::net::TcpStream {
    let connect = || Host::local().tcp_connect(([127, 0, 0, 1], port));
    let silent = connect();
    for _ in 0..20 {
        drop(connect());
        connect().write_all(b"GET /health HTTP/1.0\r\n\r\n").unwrap();
    }
    silent
}

fn real_client(scheme: &str, port: u16) -> String {
    match scheme {
        "iperf2" => format!("iperf -c 127.0.0.1 -p {port} -n 1M"),
        _ => format!("nuttcp -P{port} -p{} -n1m 127.0.0.1", lab::free_port()),
    }
}

#[test]
fn case_03_health_checks_do_not_use_up_a_one_off_server() {
    for scheme in ["iperf2", "nuttcp"] {
        let pair = Pair::local("--one-off");
        let port =
            if scheme == "iperf2" { pair.server.iperf2_port } else { pair.server.nuttcp_port };
        let _silent = check_health(port);
        pair.host.run(real_client(scheme, port)).success();
        let log = pair.server.wait().success();
        assert_eq!((log.json_lines().len(), log.stderr.lines().count()), (1, 4), "{log:?}");
        assert!(pair.served(1).is_complete());
    }
}

#[test]
fn case_03_nor_a_drop_in() {
    for (scheme, command, results) in
        [("iperf2", "iperf -s -B 127.0.0.1 -P 1 -p", 1), ("nuttcp", "nuttcp -1 --nofork -P", 0)]
    {
        let (goodput, port) = (lab::goodput!(), lab::free_port());
        let server = goodput.spawn(format!("{command} {port}"));
        server.wait_for_tcp(port);
        let _silent = check_health(port);
        Host::local().run(real_client(scheme, port)).success();
        let log = server.wait().success();
        let notices = log.stderr.lines().filter(|line| !line.starts_with("WARNING: up:")).count();
        assert_eq!((log.stdout.matches("1.00 MBytes").count(), notices), (results, 0), "{log:?}");
    }
}

#[test]
fn case_11_an_iperf2_clock_hours_off_leaves_jitter_small_from_the_first_interval() {
    const SECONDS: std::ops::Range<usize> = 4..8;
    in_parallel([9 * 3600, -9 * 3600], |offset| {
        let pair = Pair::local("");
        let [near, far] = [(); 2].map(|()| UdpSocket::bind("127.0.0.1:0").unwrap());
        near.set_read_timeout(Some(lab::TIMEOUT)).unwrap();
        far.connect(("127.0.0.1", pair.server.iperf2_port)).unwrap();
        let port = near.local_addr().unwrap().port();
        let _client =
            pair.host.spawn(format!("iperf -c 127.0.0.1 -p {port} -u -l 200 -b 100K -t 0.9"));
        // Passes the real client's datagrams on with its clock shifted, up to the negative id.
        let mut datagram = [0; 200];
        while datagram[0] < 0x80 {
            near.recv(&mut datagram).unwrap();
            let seconds = u32::from_be_bytes(datagram[SECONDS].try_into().unwrap());
            datagram[SECONDS].copy_from_slice(&seconds.wrapping_add_signed(offset).to_be_bytes());
            far.send(&datagram).unwrap();
        }
        let run = pair.served(1);
        let first = flow(&run, Up).intervals[0].udp.unwrap().jitter_seconds;
        assert!([first, udp(&run, Up).jitter_seconds].iter().all(|jitter| jitter.unwrap() < 0.5));
    });
}

/// Its datagrams carry no time, so no figure can depend on the sender's clock.
#[test]
fn case_11_nuttcp_is_given_no_jitter() {
    let pair = Pair::local("");
    let (control, port) = (pair.server.nuttcp_port, lab::free_port());
    pair.host.run(format!("nice nuttcp -P{control} -p{port} -u -T0.5 -i0.2 127.0.0.1")).success();
    let run = pair.served(1);
    let first = flow(&run, Up).intervals[0].udp.unwrap();
    assert!(first.datagrams > 0);
    assert_eq!([first.jitter_seconds, udp(&run, Up).jitter_seconds], [None; 2]);
}

/// At a twentieth of the case's rate, so that the queue outlasts a busy machine's late timers. A
/// burst of more than ten datagrams is dropped at any rate.
#[test]
fn case_13_paced_udp_passes_a_ten_packet_queue_in_either_direction() {
    let cases = [1, 2].map(|protocol| Direction::ALL.map(|direction| (protocol, direction)));
    in_parallel(cases.concat(), |(protocol, direction)| {
        let lab = Lab::new("rate = '5.5M' \n queue = 10 \n burst_bytes = 3028");
        let pair = Pair::in_lab(&lab, "");
        let flags = format!("--udp --rate 5M --length 1448 --time 2 --{}", direction.name());
        let run = test(&pair.client, &pair.targets()[protocol], &flags);
        assert!(udp(&run, direction).loss_percent().unwrap() < 0.1, "{run:#?}");
    });
}

#[test]
fn case_21_a_window_above_the_kernels_limit_is_reported_as_granted() {
    let limit: u64 =
        std::fs::read_to_string("/proc/sys/net/core/rmem_max").unwrap().trim().parse().unwrap();
    let (pair, here) = (Pair::local(""), Host::local());
    let (iperf2, nuttcp) = (here.iperf2_server(""), here.nuttcp_server(""));
    let real = [("iperf2", iperf2.port), ("nuttcp", nuttcp.port)]
        .map(|(scheme, port)| format!("{scheme}://127.0.0.1:{port}"));
    let advice = format!("net.core.rmem_max={}", 2 * limit);
    for target in pair.targets()[1..].iter().chain(&real) {
        let run = test(&pair.client, target, &format!("--down --bytes 1M --window {}", 2 * limit));
        let receiver = &flow(&run, Direction::Down).receiver;
        let granted = (receiver.granted_window_bytes, receiver.buffer_bytes);
        assert_eq!(granted, (Some(limit), Some(2 * limit)), "{target}");
        assert!(run.warnings.iter().any(|warning| warning.message.contains(&advice)), "{run:#?}");
    }
}
