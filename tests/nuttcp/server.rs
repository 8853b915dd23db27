//! Real nuttcp clients against `goodput serve`.

use crate::support::*;
use lab::{Host, Lab, free_port};
use model::{Run, Scheme};
use std::{
    io::{Read, Write},
    net::TcpStream,
};
use wire::nuttcp::{Params, greeting};

#[test]
fn every_mode_is_served_and_logged_with_the_clients_total() {
    let goodput = lab::goodput!();
    each(MODES, |mode| {
        let server = goodput.serve("--json");
        let line = to_port(server.nuttcp_port, &format!("-b-1 {}", mode.0));
        let out = real(&Host::local(), &line).success().stdout;
        assert_totals_agree(&out, **mode);
        let run = &logged(&server, 1)[0];
        assert!(run.is_complete() && run.target.scheme == Scheme::Nuttcp, "{run:#?}");
        let total = &run.flows().next().unwrap().1.total;
        let bytes = total.received_bytes.or(total.sent_bytes).unwrap();
        assert!((bytes as f64 / MB - before(&out, " MB /")).abs() < 1e-4, "{total:?}\n{out}");
    });
}

#[test]
fn tests_that_choose_the_same_data_port_keep_their_own_counts() {
    let server = lab::goodput!().serve("");
    // The first is a port of the server's own, as 5001 is by default.
    for port in [server.iperf2_port, free_port()] {
        let kinds = ["-t", "-t", "-r -F", "-r -F", "-u", "-u", "-u"];
        each(kinds.iter().zip(1..), |(kind, share)| {
            let (control, buffers) = (server.nuttcp_port, 64 * share);
            let line =
                format!("nuttcp -P{control} -p{port} {kind} -n{buffers} -l1k -R20m 127.0.0.1");
            let out = real(&Host::local(), &line).success().stdout;
            assert_eq!(before(&out, " MB /"), f64::from(*share) / 16.0, "{out}");
        });
    }
}

#[test]
fn tests_that_overlap_say_so() {
    let goodput = lab::goodput!();
    let server = goodput.serve("");
    let native = |settings| format!("test nuttcp://127.0.0.1:{} {settings}", server.nuttcp_port);
    let long = goodput.spawn(native("--time 50 --rate 100k --interval 0.1 --json-stream"));
    long.wait_for_line("\"interval\"");
    let out = real(&Host::local(), &to_port(server.nuttcp_port, "-n1")).success().stdout;
    assert!(out.contains("Warning: this test overlapped another"), "{out}");
    let run: Run = goodput.run(native("--bytes 1K --json")).success().parse();
    assert!(codes(&run).contains(&"overlapped"), "{run:#?}");
}

#[test]
fn a_queue_holds_nuttcp_tests_too_for_longer_than_their_timeout() {
    let goodput = lab::goodput!();
    let server = goodput.serve("--queue");
    let native = |settings| {
        format!("test nuttcp://127.0.0.1:{} --json-stream {settings}", server.nuttcp_port)
    };
    let first = goodput.spawn(native("--time 5 --rate 100k --interval 0.1"));
    first.wait_for_line("\"interval\"");
    let theirs = Host::local().spawn(to_port(server.nuttcp_port, "-n16"));
    let ours = goodput.run(native("--bytes 1K --timeout 3")).success().stdout;
    let theirs = theirs.wait().success().stdout;
    assert!(ours.contains("\"queued\"") && !ours.contains("overlapped"), "{ours}");
    assert!(before(&theirs, " MB /") == 1.0 && !theirs.contains("overlapped"), "{theirs}");
}

#[test]
fn what_is_beyond_the_limits_is_refused_in_words_that_nuttcp_prints() {
    let server = lab::goodput!().serve("--max-streams 2 --max-duration 5 --max-rate 10M");
    for (args, words) in [
        ("-N3", "limit of streams is 2"),
        ("-T6", "duration"),
        ("-T1 -r -uu", "rate"),
        ("-T1 -R11m", "rate"),
        ("-T1 -l2m", "block size"),
        ("-T1 -xt", "traceroute"),
        ("-T1 127.0.0.1", "third-party tests are not allowed"),
    ] {
        let out = real(&Host::local(), &to_port(server.nuttcp_port, args)).expect_code(1);
        assert!(out.stderr.contains("refused the test") && out.stderr.contains(words), "{out:?}");
    }
    let out = real(&Host::local(), &to_port(server.nuttcp_port, "-T4 -r")).stdout;
    assert!(out.contains("limit on a test's rate") && before(&out, " sec =") < 3.9, "{out}");
}

#[test]
fn a_third_party_test_needs_an_allowed_target_and_a_list_of_clients() {
    let lab = Lab::new("clients=2");
    let (requester, far) = (&lab.clients[0], &lab.clients[1]);
    let far_server = far.spawn("nuttcp -S --nofork");
    far_server.wait_for_tcp(5000);
    let goodput = lab::goodput!().on(&lab.server);
    let token = goodput.folder().join("token");
    std::fs::write(&token, "a long token").unwrap();
    let switch = format!("--token-file {} --allow-target {}", token.display(), far.ipv4());
    let ask = |port: u16, args: &str, target: &Host| {
        real(requester, &format!("nuttcp -P{port} {args} {} {}", lab.server.ipv4(), target.ipv4()))
    };

    let open_to_all = goodput.serve(&switch);
    assert!(ask(open_to_all.nuttcp_port, "-n1m", far).expect_code(1).stderr.contains("--allow"));
    let server = goodput.serve(&format!("{switch} --allow {}/32", requester.ipv4()));
    let refused = ask(server.nuttcp_port, "-n1m", requester).expect_code(1);
    assert!(refused.stderr.contains("not among the server's allowed targets"), "{refused:?}");
    assert_eq!(before(&ask(server.nuttcp_port, "-r -n1m", far).success().stdout, " MB /"), 1.0);
    assert_eq!(drops(&ask(server.nuttcp_port, "-u -n20k -R500p", far).success().stdout), (0, 20));
}

#[test]
fn nuttcp_is_no_way_round_a_login() {
    let goodput = lab::goodput!();
    let folder = goodput.folder().display();
    goodput.run(format!("auth keygen --key {folder}/key --public-key {folder}/public")).success();
    let mut add_user = goodput.command(format!("auth add-user me --users {folder}/users"));
    lab::run(add_user.env("GOODPUT_PASSWORD", "secret")).success();
    let server = goodput.serve(&format!("--key {folder}/key --users {folder}/users"));
    for port in [server.port, server.nuttcp_port] {
        let out = real(&Host::local(), &to_port(port, "-r -n1"));
        assert!(out.code != 0 && !out.stdout.contains("Mbps"), "{out:?}");
    }
}

#[test]
fn data_is_taken_only_from_the_client() {
    let lab = Lab::new("clients=2");
    let server = lab::goodput!().on(&lab.server).serve("");
    let (address, port) = (lab.server.ipv4(), 7000);
    let mut control = lab.clients[0].tcp_connect((address, server.nuttcp_port));
    let params = Params { port, buffers: Some(1), buffer_bytes: 5, ..Params::default() };
    control.write_all((greeting() + &params.line()).as_bytes()).unwrap();
    server.wait_for_tcp(port);
    for (host, data) in [(&lab.clients[1], "stranger"), (&lab.clients[0], "12345")] {
        // The other host's connection may be gone already.
        let _ = host.tcp_connect((address, port)).write_all(data.as_bytes());
    }
    let mut report = String::new();
    control.read_to_string(&mut report).unwrap();
    assert!(report.contains("exact_bytes=5 "), "{report}");
}

#[test]
fn every_step_has_a_deadline_and_garbage_gets_an_answer() {
    let server = lab::goodput!().serve("--timeout 3");
    let no_data = Params { port: free_port(), ..Params::default() };
    let cases = [
        (greeting(), "HELO"),
        (greeting() + &no_data.line(), "Error: no data connection arrived"),
        (greeting() + "buflen = x\n", "'buflen = x' is not valid"),
        (greeting() + &"x".repeat(3000), "longer than"),
        ("HELO mail.example\r\n".into(), "does not speak nuttcp"),
    ];
    each(cases, |(request, words)| {
        let mut control = TcpStream::connect(("127.0.0.1", server.nuttcp_port)).unwrap();
        control.set_read_timeout(Some(lab::TIMEOUT)).unwrap();
        control.write_all(request.as_bytes()).unwrap();
        let mut answer = String::new();
        control.read_to_string(&mut answer).unwrap();
        assert!(answer.contains(words), "{answer}");
    });
}
