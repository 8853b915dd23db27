//! What must hold alike for SFTP, FTP, FTPS, HTTP and HTTPS.

use crate::support::{FILE_BYTES, Rig, bytes, failed, flow, for_each, measured, run_of, warning};
use lab::{Direction, Lab, Signal, file_servers::SCHEMES};
use model::{Basis, Scheme};
use std::fs;

/// One of each family, for checks that TLS has no part in.
const FAMILIES: [Scheme; 3] = [Scheme::Sftp, Scheme::Ftp, Scheme::Http];

#[test]
fn a_download_counts_every_byte_and_times_its_start_apart() {
    for_each(&SCHEMES, |scheme| {
        let rig = Rig::new(scheme, "");
        let run = measured(rig.test("file", ""));
        let down = run.down.as_ref().unwrap();
        assert_eq!((bytes(&run), down.total.basis), (FILE_BYTES, Basis::Receiver));
        assert_eq!(down.intervals.iter().map(|interval| interval.bytes).sum::<u64>(), FILE_BYTES);
        lab::assert_near(down.total.bits_per_second * down.total.seconds, 8.0 * 1_500_001.0, 1e-6);
        let startup = down.startup.unwrap();
        assert!(startup.connect_seconds > Some(0.0) && startup.first_byte_seconds > Some(0.0));
        assert_eq!(startup.login_seconds.is_some(), scheme != Scheme::Http);
        let program = run.server.unwrap().program.unwrap();
        assert!(["OpenSSH", "vsFTPd", "nginx"].iter().any(|name| program.starts_with(name)));

        rig.download_exactly("file", "");
        assert_eq!(flow(&rig.download_exactly("file", "--streams 3")).streams.len(), 3);
    });
}

#[test]
fn an_amount_is_exact_and_a_shorter_file_is_pointed_out() {
    for_each(&FAMILIES, |scheme| {
        let rig = Rig::new(scheme, "");
        assert_eq!(bytes(&measured(rig.test("huge", "--bytes 1000003 --streams 2"))), 1_000_003);
        let run = measured(rig.test("file", "--bytes 1G"));
        assert!(bytes(&run) == FILE_BYTES && warning(&run, "file-shorter").is_some());
    });
}

#[test]
fn time_stops_a_long_file_and_rate_limits_it() {
    for_each(&SCHEMES, |scheme| {
        let rig = Rig::new(scheme, "");
        // The second stream starts 25 GiB into the file.
        let run = measured(rig.test("huge", "--time 500ms --rate 8M --streams 2"));
        let total = &flow(&run).total;
        assert!(total.seconds >= 0.45 && total.bits_per_second < 8.4e6, "{total:?}");
    });
}

#[test]
fn a_download_that_is_stopped_early_keeps_a_true_beginning() {
    for_each(&FAMILIES, |scheme| {
        let rig = Rig::new(scheme, "");
        let path = rig.local_path("kept");
        let args = format!("--time 300ms --rate 2M --streams 2 --output {}", path.display());
        let run = measured(rig.test("file", &args));
        let (kept, original) = (fs::read(path), fs::read(rig.server.root().join("file")));
        assert!(original.unwrap().starts_with(&kept.unwrap()));
        assert!(warning(&run, "partial-output").is_some());
    });
}

#[test]
fn an_upload_is_confirmed_and_neither_overwrites_nor_leaves_a_file() {
    for_each(&SCHEMES, |scheme| {
        let rig = Rig::new(scheme, "");
        let before = (rig.server.listing(), fs::read(rig.server.root().join("file")).unwrap());
        for (name, streams) in [("file", 1), ("new", 1), ("./", 3)] {
            let args = format!("--up --bytes 700001 --streams {streams} --congestion reno");
            let run = measured(rig.test(name, &args));
            let up = run.up.as_ref().unwrap();
            assert_eq!((bytes(&run), up.total.basis), (700_001, Basis::Acknowledged));
            assert_eq!(up.streams.len(), streams);
            assert_eq!(up.total.tcp.as_ref().unwrap().congestion.as_deref(), Some("reno"));
        }
        let timed = measured(rig.test("./", "--up --time 300ms --rate 8M"));
        assert!(flow(&timed).total.seconds >= 0.29 && flow(&timed).total.bits_per_second < 8.4e6);
        assert!(
            before == (rig.server.listing(), fs::read(rig.server.root().join("file")).unwrap())
        );
    });
}

#[test]
fn both_directions_share_one_target() {
    for_each(&FAMILIES, |scheme| {
        let run = measured(Rig::new(scheme, "").test("file", "--both --bytes 100K"));
        let counts: Vec<_> = run.flows().map(|(_, flow)| flow.total.received_bytes).collect();
        assert_eq!(counts, [Some(102_400); 2]);
    });
}

#[test]
fn an_upload_is_never_faster_than_a_slow_link() {
    for_each(&FAMILIES, |scheme| {
        let lab = Lab::new("rate='2M'");
        let run = measured(Rig::in_lab(scheme, &lab).test("./", "--up --time 1s --interval 250ms"));
        let (up, truth) = (flow(&run), lab.scenario.tcp_bits_per_second(Direction::Up));
        assert!(up.total.bits_per_second < 1.03 * truth, "{up:?}");
        assert!(bytes(&run) < 600_000, "more was queued than one second could carry: {up:?}");
        let mut so_far = 0;
        for interval in &up.intervals {
            so_far += interval.bytes;
            assert!(8.0 * so_far as f64 <= 1.2 * truth * interval.end + 1e5, "{up:?}");
        }
    });
}

#[test]
fn a_missing_or_forbidden_file_and_a_full_disk_are_named() {
    for_each(&FAMILIES, |scheme| {
        let rig = Rig::new(scheme, "");
        let before = rig.server.listing();
        failed(rig.test("missing", ""), "no such file");
        failed(rig.test("forbidden", ""), "permission denied");
        let refusal = if scheme == Scheme::Http { "not writable" } else { "permission denied" };
        failed(rig.test("read-only/", "--up --bytes 1K"), refusal);
        let run = failed(rig.test("full/", "--up --bytes 20M"), "far disk");
        assert_eq!((warning(&run, "remote-file-left"), rig.server.listing()), (None, before));
        // There is room again only if the failed upload is gone.
        measured(rig.test("full/", "--up --bytes 700K"));
        rig.server.add_file("empty", 0);
        failed(rig.test("empty", ""), "empty");
        failed(rig.test("file", "--output /dev/full"), "no space left");
        failed(rig.test("file", "--omit 30s"), "--omit");
    });
}

#[test]
fn a_connection_cut_halfway_is_an_error_and_leaves_no_file() {
    for_each(&SCHEMES, |scheme| {
        for (name, direction) in [("huge", "--down"), ("./", "--up")] {
            let lab = Lab::new("rate='6M'");
            let rig = Rig::in_lab(scheme, &lab);
            let before = rig.server.listing();
            let test = rig.start(name, &format!("{direction} --bytes 1G"));
            let ports = lab.client.run("ss -Htn state established").success().stdout;
            let ports: Vec<_> = ports
                .lines()
                .filter_map(|line| line.split([':', ' ']).filter(|word| !word.is_empty()).nth(3))
                .collect();
            lab.router().nft(&format!(
                "table inet cut {{ chain cut {{ type filter hook forward priority -10; \
                 tcp sport {{ {} }} reject with tcp reset; }}; }}",
                ports.join(", ")
            ));
            failed(test.wait(), "connection was lost");
            assert_eq!(rig.server.listing(), before);
        }
    });
}

#[test]
fn a_server_that_falls_silent_is_given_up_on() {
    for_each(&FAMILIES, |scheme| {
        let rig = Rig::new(scheme, "");
        rig.server.process().signal(Signal::Stop);
        let run = failed(rig.test("file", "--timeout 300ms"), "raise --timeout");
        assert!(run.error.unwrap().contains("while"), "the error names the step");
        rig.server.process().stop(Signal::Kill);
        failed(rig.test("file", ""), "refused the connection; check the port");
    });
}

#[test]
fn ctrl_c_gives_what_was_measured_and_leaves_no_file() {
    for_each(&FAMILIES, |scheme| {
        let rig = Rig::new(scheme, "");
        let before = rig.server.listing();
        let run = run_of(&rig.start("huge", "").stop(Signal::Interrupt));
        assert!(run.cut_short && bytes(&run) > 0, "{run:?}");
        let run = run_of(&rig.start("./", "--up --time 50s").stop(Signal::Interrupt));
        assert!(run.cut_short && bytes(&run) > 0, "{run:?}");
        assert_eq!(rig.server.listing(), before);
    });
}

#[test]
fn a_certificate_must_be_trusted_and_for_this_host() {
    for_each(&[Scheme::Ftps, Scheme::Https], |scheme| {
        let rig = Rig::new(scheme, "");
        let test = |url: &str, args: &str| {
            lab::run(
                rig.goodput.command(format!("test {url} --json {args}")).env("NETRC", "/dev/null"),
            )
        };
        let url = rig.server.url("file");
        failed(test(&url, ""), "--ca-file");
        failed(test(&url, "--ca-file /dev/null"), "no certificate");
        failed(rig.test_url(&url.replace("127.0.0.1", "localhost"), "-4"), "not valid for name");

        let pem = fs::read_to_string(rig.server.ca_file()).unwrap();
        let saved = rig.local_path("notepad.pem");
        fs::write(&saved, format!("\u{feff}{}", pem.replace('\n', "\r\n"))).unwrap();
        measured(test(&url, &format!("--ca-file {}", saved.display())));
    });
}

#[test]
fn congestion_control_is_refused_for_a_download() {
    let output = lab::goodput!().run("test http://127.0.0.1:1/file --congestion reno");
    assert!(output.expect_code(2).stderr.contains("belongs to the sender"));
}
