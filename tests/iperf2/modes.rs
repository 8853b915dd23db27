//! Frames, bursts, histograms, scheduled starts and the other modes, against Debian's iperf in
//! both roles.

use crate::support::*;
use lab::{Host, Lab, Output};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

const PAIRS: [(Iperf, Iperf); 2] = [(Iperf::DropIn, Iperf::Real), (Iperf::Real, Iperf::DropIn)];

fn run(client: Iperf, server: &Server, flags: &str) -> Output {
    client.run(&Host::local(), &format!("-c 127.0.0.1 -p {} -f b {flags}", server.port)).success()
}

fn serve(server: Iperf, flags: &str) -> Server {
    server.serve(&Host::local(), &format!("-f b {flags}"))
}

/// The number after `lead`.
fn number_after(line: &str, lead: &str) -> f64 {
    let rest =
        line.split_once(lead).unwrap_or_else(|| panic!("no {lead} in {line}")).1.trim_start();
    rest.split(|c: char| !c.is_ascii_digit() && c != '.').next().unwrap().parse().unwrap()
}

fn seconds(line: &str) -> f64 {
    number_after(line, "-")
}

/// A histogram's stated count, which its bins must add up to.
fn histogram_count(line: &str) -> u64 {
    let bins = line.split_once(")=").unwrap().1.split(' ').next().unwrap().split(',');
    let binned: u64 = bins.map(|bin| bin.split_once(':').unwrap().1.parse::<u64>().unwrap()).sum();
    assert_eq!(binned, number_after(line, "cnt(") as u64, "{line}");
    binned
}

#[test]
fn isochronous_frames_arrive_whole_and_are_timed() {
    each(&PAIRS, |(client, server)| {
        each(&["", "-u"], |udp| {
            let server = serve(*server, &format!("-e --histograms=10m,1000 {udp}"));
            // Five frames of 10,000 bytes.
            let gap = if udp.is_empty() { "-t 0.9" } else { "-t 0.9 -u -l 1000 --ipg 2" };
            let output =
                run(*client, &server, &format!("--isochronous=5:400k,0 --trip-times {gap}"));
            let total = totals(&server.process, 1).remove(0);
            assert_eq!(total.bytes, figures(&output.stdout)[0].bytes, "{}", output.stdout);
            assert!(seconds(&total.text) > 0.75, "{}", total.text);
            let line = server.process.wait_for_line("F8(f)-PDF");
            // iperf may send a sixth after its time, and the first may come before its socket.
            assert!((4..=6).contains(&histogram_count(&line)), "{line}");
            // A frame's ten datagrams take 18 ms.
            assert!(udp.is_empty() || !line.contains(")=1:"), "{line}");
            assert!(server.process.stdout().contains("(isoch)"));
        });
    });
}

#[test]
fn a_lost_datagram_is_one_lost_frame() {
    let lab = Lab::new("");
    let dropped = lab.drop_datagrams(lab::Direction::Up, 14..15);
    let server = Iperf::DropIn.serve(&lab.server, "-u -e -f b");
    let flags = "-u -l 1000 -n 50000 --isochronous=5:400k -f b";
    let target = format!("-c {} -p {}", lab.server.ipv4(), server.port);
    let output = Iperf::DropIn.run(&lab.client, &format!("{target} {flags}")).success();
    let total = totals(&server.process, 1).remove(0);
    assert_eq!((dropped.packets(), total.loss), (1, Some((1, 50))));
    assert!(total.text.contains(" 4/1 "), "{}", total.text);
    assert_eq!(number_after(&figures(&output.stdout)[0].text, " pps"), 5.0, "{}", output.stdout);
    assert_eq!(output.stderr, "");
}

#[test]
fn a_server_sends_frames_when_asked() {
    each(&PAIRS, |(client, server)| {
        each(&["", "-u"], |udp| {
            let server = serve(*server, udp);
            let output = run(*client, &server, &format!("{udp} -R -t 1 --isochronous=4:320k,0"));
            let sent = totals(&server.process, 1).remove(0);
            assert!(server.process.stdout().contains("isoch:tx/miss/slip"));
            // Four frames of 10,000 bytes; iperf may send a fifth as the time ends.
            assert!((30_000..52_000).contains(&sent.bytes), "{}", sent.text);
            let received = figures(&output.stdout)[0].bytes;
            assert!(received.abs_diff(sent.bytes) <= 1470, "{}{}", output.stdout, sent.text);
        });
    });
}

#[test]
fn each_burst_has_a_line_at_the_receiver() {
    each(&PAIRS, |(client, server)| {
        let server = serve(*server, "");
        run(*client, &server, "--burst-size 200k --burst-period 0.25 --trip-times -n 600112");
        let lines = totals(&server.process, 4);
        assert!(server.process.stdout().contains("(burst-period=0.2500s)"));
        // iperf counts the header with the first.
        assert!(lines[..3].iter().all(|it| it.bytes.abs_diff(200_000) <= 112), "{lines:?}");
        assert!(lines[3].bytes == 600_112 && seconds(&lines[3].text) > 0.4, "{lines:?}");
    });
    let server = serve(Iperf::DropIn, "");
    let output =
        run(Iperf::Real, &server, "-R --burst-size 200k --burst-period 0.2 --trip-times -t 0.3");
    assert!(figures(&output.stdout)[0].bytes.abs_diff(200_000) <= 112, "{}", output.stdout);
}

#[test]
fn a_histogram_holds_every_delay_in_the_right_bin() {
    let lab = Lab::new("delay = '60ms'");
    each(&["", "-u"], |udp| {
        let server =
            Iperf::DropIn.serve(&lab.server, &format!("-f b -i 0.2 --histograms=10m,500 {udp}"));
        let target = format!("-c {} -p {}", lab.server.ipv4(), server.port);
        Iperf::Real
            .run(&lab.client, &format!("{target} -t 0.5 -b 400k -l 1000 --trip-times {udp}"));
        let total = server.process.wait_for_line("8(f)-PDF");
        let text = server.process.stdout();
        let parts: u64 = text.lines().filter(|it| it.contains("8-PDF")).map(histogram_count).sum();
        assert!(parts >= 10 && parts == histogram_count(&total), "{text}");
        // The way there takes 30 ms, which is past the third bin.
        assert!(number_after(&total, ")=") >= 4.0, "{total}");
    });
}

#[test]
fn a_client_has_histograms_of_its_writes_and_round_trips() {
    let server = serve(Iperf::Real, "");
    let histogram = |flags: &str, name: &str| {
        let text = run(Iperf::DropIn, &server, &format!("--histograms=100m,1000 {flags}")).stdout;
        histogram_count(text.lines().find(|line| line.contains(name)).expect(&text))
    };
    assert_eq!(histogram("-n 80060 -l 8k", "W8(f)-PDF: bin(w=100ms)"), 10);
    assert_eq!(histogram("-n 700 --bounceback", "BB8(f)-PDF"), 7);
}

#[test]
fn the_wait_for_a_scheduled_start_is_in_no_figure() {
    each(&PAIRS, |(client, server)| {
        each(&["", "-u"], |udp| {
            let server = serve(*server, udp);
            let now = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs_f64();
            let start = now() + 2.0;
            let output =
                run(*client, &server, &format!("{udp} -t 0.3 -b 8M --txstart-time {start:.6}"));
            assert!(now() >= start + 0.3 && output.stdout.contains("Client traffic to start in"));
            let total = totals(&server.process, 1).remove(0);
            assert!(total.bytes > 0 && seconds(&total.text) < 1.3, "{client:?} {}", total.text);
        });
    });
}

#[test]
fn connect_only_times_each_handshake() {
    let lab = Lab::new("delay = '40ms'");
    let server = Iperf::Real.serve(&lab.server, "");
    let payload = lab.count(lab::Direction::Up, "tcp flags psh");
    let target = format!("-c {} -p {}", lab.server.ipv4(), server.port);
    let text =
        Iperf::DropIn.run(&lab.client, &format!("{target} --connect-only=3 -P 2")).success().stdout;
    assert_eq!((text.matches("(ct=").count(), payload.packets()), (6, 0), "{text}");
    assert!(number_after(&text, "stdev) =") >= 40.0 && text.ends_with("= 6/0\n"), "{text}");
    let closed = format!("-c 127.0.0.1 -p {} --connect-only=2", lab::free_port());
    let refused = Iperf::DropIn.run(&Host::local(), &closed).expect_code(1);
    assert_eq!(refused.stderr.matches("refused the connection").count(), 2);
    let server = serve(Iperf::DropIn, "");
    assert!(run(Iperf::Real, &server, "--connect-only=3").stdout.matches("(ct=").count() == 3);
    run(Iperf::Real, &server, "-n 1M");
    assert!(totals(&server.process, 1).len() == 1 && !server.process.stderr().contains("iperf:"));
}

#[test]
fn a_client_tries_again_until_the_server_is_there() {
    let lab = Lab::new("");
    let tries = lab.count(lab::Direction::Up, "tcp flags syn");
    let target = format!("-c {} -n 1M", lab.server.ipv4());
    Iperf::DropIn.run(&lab.client, &format!("{target} --connect-retries 2")).expect_code(1);
    assert_eq!(tries.packets(), 3);
    let client = Iperf::DropIn.spawn(&lab.client, &format!("{target} --connect-retries 200"));
    client.wait_for("a failed try", || (tries.packets() > 3).then_some(()));
    let _server = Iperf::Real.spawn(&lab.server, "-s");
    client.wait().success();
}

#[test]
fn a_range_of_ports_is_one_test_with_a_stream_on_each() {
    each(&PAIRS, |(client, server)| {
        let (here, first) = (Host::local(), lab::free_ports(3));
        let ports = format!("-p {first}-{} -f b", first + 2);
        let server = server.spawn(&here, &format!("-s -B 127.0.0.1 {ports}"));
        (first..first + 3).for_each(|port| server.wait_for_tcp(port));
        client.run(&here, &format!("-c 127.0.0.1 {ports} -t 0.5 -b 8M")).success();
        server.wait_for_line("[SUM]");
        totals(&server, 3);
        for port in first..first + 3 {
            assert!(server.stdout().contains(&format!("port {port} connected")), "{server:?}");
        }
    });
}

#[test]
fn a_working_load_runs_beside_the_test_and_is_not_marked() {
    let lab = Lab::new("rate = '20M'");
    let marked = lab.count(lab::Direction::Up, "ip dscp ef");
    let marked_load = lab.count(lab::Direction::Up, "ip dscp ef ip length > 1000");
    let (real, own) = (
        Iperf::Real.serve(&lab.server, "-f b"),
        Iperf::DropIn.serve(&lab.server, "-u --working-load -f b"),
    );
    let run = |client: Iperf, server: &Server, flags: &str| {
        let target = format!("-c {} -p {} -t 1 -f b", lab.server.ipv4(), server.port);
        client.run(&lab.client, &format!("{target} {flags}")).success().stdout
    };
    let text = run(
        Iperf::DropIn,
        &real,
        "--bounceback --dscp 46 --working-load=up,2 --working-load-cca reno",
    );
    assert!(
        text.contains(" rps")
            && totals(&real.process, 3).iter().filter(|it| it.bytes > 50_000).count() == 2,
        "{text}"
    );
    assert!(marked.packets() >= 10 && marked_load.packets() == 0);
    let text = run(Iperf::DropIn, &own, "-u -b 100k --working-load=down");
    assert!(text.contains("Server Report") && text.contains("Reads=Dist"), "{text}");
    let own = Iperf::DropIn.serve(&lab.server, "-f b");
    assert!(run(Iperf::Real, &own, "--bounceback --bounceback-congest").contains(" rps"));
    assert!(totals(&own.process, 3).iter().all(|figures| figures.bytes > 0));
}

#[test]
fn a_server_that_sends_takes_the_client_s_congestion_control() {
    let goodput = lab::goodput!();
    let server = goodput.serve("--json");
    let flags = format!("iperf -c 127.0.0.1 -p {} -R -n 1M --tcp-cca reno", server.iperf2_port);
    goodput.run(flags).success();
    let sent = logged(&server, 1).remove(0).down.unwrap().total.tcp.unwrap();
    assert_eq!(sent.congestion.as_deref(), Some("reno"));
    let older = run(Iperf::DropIn, &serve(Iperf::Real, ""), "-R -n 1M --tcp-cca reno");
    assert_eq!(figures(&older.stdout)[0].bytes, MEBIBYTE);
}

#[test]
fn omitted_intervals_are_marked_and_left_out_of_the_total() {
    let flags = "-i 0.2 --omit 0.4";
    let (real, own) = (serve(Iperf::Real, ""), serve(Iperf::DropIn, &format!("{flags} -P 1")));
    let at_client = run(Iperf::DropIn, &real, &format!("{flags} -t 0.4 -b 8M -l 1k")).stdout;
    run(Iperf::Real, &own, "-t 1 -b 8M -l 1k");
    for text in [at_client, own.process.wait().stdout] {
        let (omitted, mut kept): (Vec<_>, Vec<_>) =
            figures(&text).into_iter().partition(|it| it.text.ends_with("(omitted)"));
        let total = kept.pop().unwrap().bytes;
        assert!(
            !omitted.is_empty() && total == kept.iter().map(|it| it.bytes).sum::<u64>(),
            "{text}"
        );
    }
}

#[test]
fn short_intervals_add_up_and_dates_can_be_in_utc() {
    let (goodput, server) = (lab::goodput!(), serve(Iperf::Real, ""));
    let output = |flags: &str| {
        let mut command = goodput.command(format!("iperf -c 127.0.0.1 -p {} {flags}", server.port));
        lab::run(command.env("TZ", "JST-9")).success().stdout
    };
    let mut rows = figures(&output("-t 1 -i 0.005 -b 8M -f b"));
    let total = rows.pop().unwrap().bytes;
    assert!(rows.len() > 20 && total == rows.iter().map(|row| row.bytes).sum::<u64>(), "{rows:?}");
    assert!(output("-n 1k -e").contains("(JST)") && output("-n 1k -e --utc").contains("(UTC)"));
}

#[test]
fn a_tcp_server_reads_no_faster_than_its_rate() {
    let (server, began) = (serve(Iperf::DropIn, "-b 8m -l 10k"), Instant::now());
    run(Iperf::Real, &server, "-n 500k");
    assert_eq!(totals(&server.process, 1)[0].bytes, 500_000);
    assert!(began.elapsed() > Duration::from_millis(480));
}
