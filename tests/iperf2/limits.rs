//! What the server refuses, and whom it sends to.

use crate::support::*;
use lab::{Capture, Host, Lab};
use std::net::UdpSocket;

const HERE: &str = "127.0.0.1";

#[test]
fn goodput_is_told_why_its_test_is_refused() {
    let cases = [
        ("--max-streams 2", "--streams 3", "limit of streams is 2"),
        ("--max-duration 1", "--time 5", "limit on a test's duration"),
        ("--max-rate 1M", "--rate 5M", "limit on a test's rate"),
        ("--max-length 1K", "--length 1400", "limit on the block size"),
    ];
    each(&cases, |(limit, asked, words)| {
        let goodput = lab::goodput!();
        let server = goodput.serve(limit);
        each(&["--up", "--down", "--udp", "--udp --down"], |mode| {
            let error =
                error_of(test(&goodput, HERE, server.iperf2_port, &format!("{asked} {mode}")));
            assert!(error.contains("refused the test") && error.contains(words), "{mode}: {error}");
        });
    });
}

#[test]
fn a_test_that_declares_nothing_is_still_held_to_the_limits() {
    each(
        &[("--max-duration 0.1", "-b 2M", "duration"), ("--max-rate 1M", "", "rate")],
        |(limit, flags, words)| {
            let server = lab::goodput!().serve(&format!("--json {limit}"));
            let flags = format!("-c {HERE} -p {} -C -t 50 {flags}", server.iperf2_port);
            let _client = Iperf::Real.spawn(&Host::local(), &flags);
            let run = logged(&server, 1).remove(0);
            assert!(run.cut_short && run.error.unwrap().contains(words));
        },
    );
}

#[test]
fn a_queueing_server_refuses_a_second_client_but_not_the_next_one() {
    let goodput = lab::goodput!();
    let server = goodput.serve("--queue --json");
    let flags = "--time 0 --rate 1M --interval 0.1 --json-stream";
    let first = goodput.spawn(format!("test iperf2://{HERE}:{} {flags}", server.iperf2_port));
    first.wait_for_lines("\"interval\"", 5);
    let error = error_of(test(&goodput, HERE, server.iperf2_port, "--down"));
    assert!(error.contains("one test at a time"), "{error}");
    first.stop(lab::Signal::Interrupt);
    logged(&server, 1);
    measured(&goodput, HERE, server.iperf2_port, "--bytes 1M");
}

#[test]
fn iperf2_is_no_way_round_a_login() {
    let goodput = lab::goodput!();
    for step in ["auth keygen", "auth add-user ops"] {
        lab::run(
            goodput.command(step).current_dir(goodput.folder()).env("GOODPUT_PASSWORD", "secret"),
        )
        .success();
    }
    let (folder, port) = (goodput.folder().display(), lab::free_port());
    let login = format!("--key {folder}/server.pem --users {folder}/users");
    let server = goodput.spawn(format!("serve --json --bind {HERE} --port {port} {login}"));
    server.wait_for_tcp(port);
    each(&["--up", "--down", "--udp", "--udp --down"], |mode| {
        let output =
            test(&goodput, HERE, port, &format!("--time 0.2 --rate 1M --timeout 1 {mode}"));
        let run: model::Run = output.expect_code(1).parse();
        assert!(run.down.is_none());
    });
    assert_eq!(server.stop(lab::Signal::Terminate).stdout, "");
}

#[test]
fn udp_is_sent_to_a_public_address_only_if_the_operator_allows_it() {
    let lab = Lab::new("routers = 0");
    for (host, address) in [(&lab.client, "198.51.100.1"), (&lab.server, "198.51.100.2")] {
        host.run(format!("ip address add {address}/24 dev eth0")).success();
    }
    let (near, far) = (lab::goodput!().on(&lab.client), lab::goodput!().on(&lab.server));
    let strict = far.serve("--json --bind 198.51.100.2");
    let capture = Capture::start(&lab.client);
    each(&["-R", "-d", "-r", "--full-duplex"], |mode| {
        let flags = format!("-c 198.51.100.2 -p {} -u -t 0.3 {mode}", strict.iperf2_port);
        let error = Iperf::DropIn.run(&lab.client, &flags).expect_code(1).stderr;
        assert!(error.contains("only after a TCP handshake"), "{mode}: {error}");
    });
    let sizes: Vec<_> =
        capture.finish().iter().filter(|one| one.is_udp).map(|one| one.frame_bytes).collect();
    assert!(sizes.len() == 4 && sizes.iter().all(|bytes| *bytes < 300), "only refusals: {sizes:?}");
    for flags in ["--udp", "--down"] {
        measured(&near, "198.51.100.2", strict.iperf2_port, &format!("--bytes 14700 {flags}"));
    }
    let open = far.serve("--bind 198.51.100.2 --allow-unverified-udp");
    let run = measured(&near, "198.51.100.2", open.iperf2_port, "--udp --down --bytes 14700");
    assert_eq!(received(&run.down), 14_700);
}

#[test]
fn stray_datagrams_start_no_test_and_two_tiny_ones_get_no_report() {
    let server = lab::goodput!().serve("--json");
    let send = |datagrams: &[&[u32]]| {
        let socket = UdpSocket::bind((HERE, 0)).unwrap();
        for words in datagrams {
            let bytes: Vec<_> = words.iter().flat_map(|word| word.to_be_bytes()).collect();
            socket.send_to(&bytes, (HERE, server.iperf2_port)).unwrap();
        }
        socket
    };
    let strays = send(&[&[], &[7, 7], &[0x4745_5420; 30], &[-5i32 as u32, 1, 1, u32::MAX]]);
    let tiny = send(&[&[0, 1, 1, 0], &[u32::MAX, 1, 1, u32::MAX]]);
    assert_eq!(logged(&server, 1)[0].client.address, tiny.local_addr().ok());
    assert_eq!(server.stop(lab::Signal::Terminate).json_lines().len(), 1);
    for socket in [strays, tiny] {
        socket.set_nonblocking(true).unwrap();
        assert!(socket.recv(&mut [0; 200]).is_err());
    }
}
