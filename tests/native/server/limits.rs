use crate::support::*;
use lab::{Host, Lab, Process, Signal};
use std::{
    io::{Read, Write},
    net::{TcpListener, TcpStream},
};

#[test]
fn each_limit_is_refused_in_words_in_every_protocol() {
    let pair = Pair::local("--max-streams 2 --max-duration 20s --max-rate 10M --max-length 4K");
    for (flags, words) in [
        ("--streams 3", "limit of streams is 2"),
        ("--time 21", "duration is 20.0 s"),
        ("--rate 11M", "rate is 10.0 Mbit/s"),
        ("--udp --rate 0", "rate is 10.0 Mbit/s"),
        ("--length 8K", "block size is 4.00 KiB"),
    ] {
        assert_fails(pair.spawn(flags).wait(), 1, words);
    }
    assert!(pair.iperf3("-P 3").wait().expect_code(1).stderr.contains("parallel streams"));
    for target in pair.targets() {
        pair.client.run(format!("test {target} --down --length 1K --time 21")).expect_code(1);
    }
    pair.test("--streams 2 --rate 10M --length 4K --time 0.3");
}

#[test]
fn a_test_that_declares_nothing_is_still_held_to_rate_and_duration() {
    assert_fails(
        Pair::local("--max-rate 10M").spawn("--time 600").wait(),
        1,
        "limit on a test's rate",
    );
    assert_fails(
        Pair::local("--max-duration 100ms").spawn("--time 0 --rate 1M --down").wait(),
        1,
        "limit on a test's duration",
    );
}

#[test]
fn tests_at_once_are_limited_in_all_and_for_each_address() {
    let lab = Lab::new("clients = 3");
    let pair = Pair::in_lab(&lab, "--max-tests 2 --max-tests-per-address 1");
    let from = |index: usize, flags: &str| {
        pair.client.on(&lab.clients[index]).spawn(format!("test {} {flags}", pair.target()))
    };
    let _first = pair.running("--time 600 --rate 100k");
    assert_fails(from(0, "").wait(), 1, "from one address is 1");
    let second = from(1, "--time 600 --rate 100k");
    second.wait_for_line("Testing");
    assert_fails(from(2, "").wait(), 1, "tests at once is 2");
    assert!(pair.iperf3("").wait().expect_code(1).stderr.contains("busy"));
    second.stop(Signal::Interrupt);
    from(2, "--bytes 1K").wait().success();
}

#[test]
fn the_lists_decide_who_is_served_in_every_protocol() {
    let lab = Lab::new("clients = 2");
    let pair = Pair::in_lab(
        &lab,
        &format!("--allow {}/24 --deny {}", lab.client.ipv4(), lab.clients[1].ipv4()),
    );
    in_parallel(pair.targets(), |target| {
        test(&pair.client, &target, "--bytes 64K --down");
        pair.client
            .on(&lab.clients[1])
            .run(format!("test {target} --bytes 64K --down --timeout 1"))
            .expect_code(1);
        pair.client
            .on(lab.router())
            .run(format!("test {target} --bytes 64K --down --timeout 1"))
            .expect_code(1);
    });
    pair.server.wait_for_line("does not allow this address");
}

/// Reads until the server closes.
fn answer_to(pair: &Pair, bytes: &[u8]) -> Vec<u8> {
    let mut connection = TcpStream::connect(pair.target()).unwrap();
    connection.set_read_timeout(Some(lab::TIMEOUT)).unwrap();
    connection.write_all(bytes).unwrap();
    let mut answer = Vec::new();
    if let Err(error) = connection.read_to_end(&mut answer) {
        assert_eq!(error.kind(), std::io::ErrorKind::ConnectionReset);
    }
    answer
}

#[test]
fn every_step_of_a_session_has_a_deadline_and_a_size_limit() {
    let pair = Pair::local("--timeout 300ms --max-control-size 8K");
    let cookie = |last: u8| [&[b'a'; 35][..], &[last, 0]].concat();
    let frame = |text: &str| [&(text.len() as u32).to_be_bytes(), text.as_bytes()].concat();
    let error = |code: u8| vec![0xfe, 0, 0, 0, code, 0, 0, 0, 0];
    in_parallel(
        [
            (vec![], vec![]),
            (b"abcdef".to_vec(), vec![]),
            (cookie(b'b'), vec![9]),
            (
                [cookie(b'c'), 9000u32.to_be_bytes().to_vec()].concat(),
                [vec![9], error(114)].concat(),
            ),
            ([cookie(b'd'), frame("{]")].concat(), [vec![9], error(114)].concat()),
            ([cookie(b'e'), frame(r#"{"tcp":true}"#)].concat(), [vec![9, 10], error(204)].concat()),
        ],
        |(sent, answer)| assert_eq!(answer_to(&pair, &sent), answer),
    );
    lab::wait_until("every session to end", || pair.server.usage().threads() == 2);
}

#[test]
fn silent_connections_are_evicted_and_garbage_does_not_flood_the_log() {
    let pair = Pair::local("--max-pending 8 --timeout 600");
    let _silent: Vec<_> = (0..40).map(|_| TcpStream::connect(pair.target()).unwrap()).collect();
    (0..40).for_each(|_| drop(answer_to(&pair, &[0xf3; 50])));
    pair.test("--bytes 100K");
    lab::wait_until("the oldest to be closed", || pair.server.usage().threads() <= 10);
    assert_eq!(pair.server.stderr().matches("refused").count(), 10);
}

#[test]
fn running_out_of_descriptors_refuses_one_test_and_not_all() {
    let (goodput, port) = (lab::goodput!(), lab::free_port());
    let binary = goodput.binary().display();
    let server = Host::local().spawn(format!("prlimit --nofile=40:40 {binary} serve --only iperf3 --bind 127.0.0.1 --port {port} --timeout 1"));
    server.wait_for_line("Listening");
    let target = format!("127.0.0.1:{port}");
    let running = goodput.spawn(format!("test {target} --time 600 --rate 1M --json-stream"));
    running.wait_for_line("started");
    goodput.run(format!("test {target} --streams 64 --bytes 1M")).expect_code(1);
    lab::wait_until("the refused test to be freed", || server.usage().descriptors() < 20);
    test(&goodput, &target, "--bytes 1M");
    assert_eq!(finished(&running.stop(Signal::Interrupt).success()).error, None);
}

#[test]
fn running_out_of_threads_refuses_one_test_and_not_all() {
    let (goodput, port) = (lab::goodput!(), lab::free_port());
    let binary = goodput.binary().display();
    // Each thread may start seven more: enough for one stream, not for eight.
    let strace =
        "strace -f -o /dev/null -e trace=clone,clone3 -e inject=clone,clone3:error=EAGAIN:when=8+";
    let server = Process::spawn(&mut lab::command(format!(
        "{strace} {binary} serve --only iperf3 --bind 127.0.0.1 --port {port}"
    )));
    server.wait_for_line("Listening");
    test(&goodput, &format!("127.0.0.1:{port}"), "--bytes 1K");
    goodput.run(format!("test 127.0.0.1:{port} --udp --streams 8 --bytes 1K")).expect_code(1);
    server.wait_for_line("cannot set up the test");
    test(&goodput, &format!("127.0.0.1:{port}"), "--bytes 1K");
}

#[test]
fn a_port_that_is_taken_costs_a_warning_and_not_the_others() {
    let (goodput, port) = (lab::goodput!(), lab::free_ports(3));
    let _taken = TcpListener::bind(("127.0.0.1", port + 1)).unwrap();
    let flags = format!(
        "serve --bind 127.0.0.1 --port {port} --iperf2-port {} --nuttcp-port {}",
        port + 1,
        port + 2
    );
    let server = goodput.spawn(&flags);
    server.wait_for_line(&format!("run: goodput test 127.0.0.1:{port}"));
    server.wait_for_line("choose another with --iperf2-port");
    test(&goodput, &format!("127.0.0.1:{port}"), "--bytes 1K");
    assert!(server.wait_for_line("up ").contains("iperf3 TCP 127.0.0.1:"));
    assert_fails(goodput.run(&flags), 1, "Address already in use");
    server.stop(Signal::Terminate).success();
}
