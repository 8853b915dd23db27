//! What `goodput iperf` prints, and the flags that are not about the traffic.

use crate::support::*;
use lab::{Host, Output, Process};
use std::fs;

fn client(server: &Server, flags: &str) -> Output {
    Iperf::DropIn.run(&Host::local(), &format!("-c 127.0.0.1 -p {} {flags}", server.port)).success()
}

/// The lines with numbers and units blanked, and repeats left out.
fn shape(text: &str) -> Vec<String> {
    let line = |line: &str| {
        let line = line
            .split(' ')
            .filter(|word| !word.starts_with("(sock="))
            .collect::<Vec<_>>()
            .join(" ");
        let word = |word: &str| match word {
            _ if word.contains("Byte") || word.contains("bits/") => "UNIT".into(),
            _ if word.contains(|c: char| c.is_ascii_digit()) => "N".into(),
            _ => word.to_owned(),
        };
        let line = line.replace(" (kalman adjust)", "");
        line.split_whitespace().map(word).collect::<Vec<String>>().join(" ")
    };
    let mut lines: Vec<_> = text.lines().map(line).collect();
    lines.sort();
    lines.dedup();
    lines
}

#[test]
fn the_client_s_lines_are_those_of_debian_s() {
    each(
        &[
            ("", "-n 1M -w 64K"),
            ("", "-n 1M -e -S ef"),
            ("", "-n 1M -R"),
            ("-u", "-u -t 0.5 -i 0.2"),
        ],
        |(udp, flags)| {
            let [theirs, ours] = [Iperf::Real, Iperf::DropIn].map(|iperf| {
                let server = Iperf::Real.serve(&Host::local(), udp);
                let flags = format!("-c 127.0.0.1 -p {} {flags}", server.port);
                shape(&iperf.run(&Host::local(), &flags).success().stdout)
            });
            assert_eq!(ours, theirs, "{flags}");
        },
    );
}

#[test]
fn every_flag_in_debian_s_help_is_known() {
    let help = Host::local().run("iperf --help");
    let (help, ours) =
        (help.stdout + &help.stderr, lab::goodput!().run("iperf --help").success().stdout);
    let names = |text: &str| -> Vec<String> {
        let words = text
            .lines()
            .filter(|line| line.trim().starts_with('-'))
            .flat_map(|line| line.split([' ', ',', '=', '[']));
        words.filter(|word| word.starts_with('-') && word.len() > 1).map(String::from).collect()
    };
    let (theirs, ours) = (names(&help), names(&ours));
    let unknown: Vec<_> =
        theirs.iter().filter(|name| !ours.contains(name) && !name.ends_with([')', ']'])).collect();
    assert!(theirs.len() > 80 && unknown.is_empty(), "{unknown:?}");
    let refusal = lab::goodput!().run("iperf -c 127.0.0.1 --near-congestion").expect_code(1);
    assert!(refusal.stderr.contains("--near-congestion is not supported"));
}

#[test]
fn lines_that_other_programs_give_to_iperf_run() {
    let here = Host::local();
    let server = Iperf::DropIn.serve(&here, "-u -b 10M -z -m --v4 -t -1");
    let text = client(&server, "-e --format b -m -u -T 255 -z --v4 -n 14700").stdout;
    assert!(text.contains(" 0/10 (0%)"), "{text}");
    let buffer = text.split_once("UDP buffer size: ").unwrap().1.split_once(" Byte (").unwrap().0;
    assert!(buffer.parse::<u32>().is_ok(), "{text}");
    let row = client(&server, "-u -n 14700 -e -y C").stdout;
    assert_eq!((row.find('.'), row.find(',')), (Some(14), Some(18)), "{row}");
    let server = Iperf::DropIn.serve(&here, "-i 0.1 -f b");
    each(&[(Iperf::Real, "-t 100000 -l 2M"), (Iperf::DropIn, "-t -1")], |(iperf, flags)| {
        let client =
            iperf.spawn(&here, &format!("-c 127.0.0.1 -p {} -b 20M -i 0.2 {flags}", server.port));
        client.wait_for_lines(" sec ", 3);
        assert!(client.is_running());
    });
    assert!(!server.process.stderr().contains("limit"), "{:?}", server.process);
}

#[test]
fn intervals_and_sums_add_up() {
    let server = Iperf::Real.serve(&Host::local(), "");
    let output = client(&server, "-P 2 -t 1 -i 0.25 -b 8M -y C");
    let rows: Vec<Vec<_>> = output.stdout.lines().map(|row| row.split(',').collect()).collect();
    assert!(
        rows.iter().all(|row| row.len() == 9 && row[0].len() == 14 && !row[0].starts_with("19"))
    );
    let totals = ["1", "2", "-1"].map(|id| {
        let mut bytes: Vec<u64> =
            rows.iter().filter(|row| row[5] == id).map(|row| row[7].parse().unwrap()).collect();
        let total = bytes.pop().unwrap();
        assert!(bytes.len() > 1 && bytes.iter().sum::<u64>() == total, "{}", output.stdout);
        total
    });
    assert_eq!(totals[0] + totals[1], totals[2]);
}

#[test]
fn csv_has_the_server_report_with_its_loss_columns() {
    let server = Iperf::Real.serve(&Host::local(), "-u");
    let output = client(&server, "-u -n 14700 -y C");
    let report: Vec<_> = output.stdout.lines().last().unwrap().split(',').collect();
    assert_eq!((report[2], report[7]), (server.port.to_string().as_str(), "14700"));
    assert_eq!(report[10..], ["0", "10", "0.000", "0"]);
}

#[test]
fn enhanced_columns_count_the_calls() {
    let server = Iperf::DropIn.serve(&Host::local(), "-e -f b -l 8k");
    let output = client(&server, "-n 80060 -l 8k -e -m -f b");
    assert!(
        output.stdout.contains("Write/Err  Rtry     Cwnd/RTT(var)")
            && output.stdout.contains("MSS size")
    );
    assert!(figures(&output.stdout)[0].text.contains("  10/0 "), "{}", output.stdout);
    let line = totals(&server.process, 1).remove(0).text;
    let (reads, bins) = line.rsplit(' ').next().unwrap().split_once('=').unwrap();
    let binned: u64 = bins.split(':').map(|count| count.parse::<u64>().unwrap()).sum();
    assert!(binned >= 10 && binned.to_string() == reads, "{line}");
}

#[test]
fn reports_can_be_left_out_or_written_to_a_file() {
    let (server, folder) = (Iperf::Real.serve(&Host::local(), ""), tempfile::tempdir().unwrap());
    let sums = client(&server, "-n 1M -P 2 --sum-only -x S -f M").stdout;
    assert!(
        sums.lines().count() == 2 && sums.contains("[SUM-2]") && sums.contains(" 2.00 MBytes "),
        "{sums}"
    );
    let log = folder.path().join("log");
    assert_eq!(client(&server, &format!("-n 1M -f b -o {}", log.display())).stdout, "");
    assert_eq!(figures(&fs::read_to_string(log).unwrap())[0].bytes, MEBIBYTE);
}

#[test]
fn a_file_or_standard_input_is_sent_as_it_is() {
    use std::io::Read;
    let (goodput, content) = (lab::goodput!(), "goodput ".repeat(5000));
    let file = goodput.folder().join("content");
    fs::write(&file, &content).unwrap();
    for flags in [format!("-F {}", file.display()), "-I".into()] {
        let listener = Host::local().tcp_listener(([127, 0, 0, 1], 0));
        let flags =
            format!("iperf -c 127.0.0.1 -p {} {flags}", listener.local_addr().unwrap().port());
        let client = Process::spawn_with_input(&mut goodput.command(flags), &content);
        let mut bytes = Vec::new();
        listener.accept().unwrap().0.read_to_end(&mut bytes).unwrap();
        assert_eq!(&bytes[60..], content.as_bytes());
        client.wait().success();
    }
}

#[test]
fn socket_options_reach_the_wire() {
    let lab = lab::Lab::new("");
    let server = Iperf::Real.serve(&lab.server, "");
    let marked = lab.count(lab::Direction::Up, "ip dscp ef tcp sport 40123");
    let hops = lab.count(lab::Direction::Up, "ip ttl < 10");
    let oversize = lab.count(lab::Direction::Up, "ip length > 640");
    let flags = format!(
        "-c {} -p {} -B {}:40123 -S ef -M 600 -T 9 -n 100K",
        lab.server.ipv4(),
        server.port,
        lab.client.ipv4()
    );
    Iperf::DropIn.run(&lab.client, &flags).success();
    assert!(marked.packets() >= 170 && hops.packets() >= 170 && oversize.packets() == 0);
}

#[test]
fn a_tcp_and_a_udp_server_share_a_port_and_a_second_of_one_kind_fails() {
    let here = Host::local();
    let tcp = Iperf::DropIn.serve(&here, "");
    let flags = format!("-s -B 127.0.0.1 -p {}", tcp.port);
    let udp = Iperf::DropIn.spawn(&here, &format!("{flags} -u -P 1"));
    udp.wait_for_line("Server listening on UDP");
    assert!(Iperf::DropIn.run(&here, &flags).expect_code(1).stderr.contains("already in use"));
    client(&tcp, "-u -n 2940");
    assert!(udp.wait().success().stdout.contains(" 0/2 (0%)"));
}

#[test]
fn a_daemon_serves_from_the_background_and_a_server_s_life_can_be_limited() {
    let (folder, port) = (tempfile::tempdir().unwrap(), lab::free_port());
    let log = folder.path().join("log");
    // With -P and -t it ends by itself, whatever happens here.
    let flags = format!("-s -D -P 1 -t 60 -B 127.0.0.1 -p {port} -f b -o {}", log.display());
    assert!(Iperf::DropIn.run(&Host::local(), &flags).success().stderr.contains("process ID"));
    Iperf::Real.run(&Host::local(), &format!("-c 127.0.0.1 -p {port} -n 1M"));
    let total = lab::wait_for("the log", || figures(&fs::read_to_string(&log).ok()?).pop());
    assert_eq!(total.bytes, MEBIBYTE);
    Iperf::DropIn.serve(&Host::local(), "-t 0.2").process.wait().success();
}

#[test]
fn a_server_lets_a_test_finish_that_began_within_its_time() {
    let server = Iperf::DropIn.serve(&Host::local(), "-u -t 2");
    assert!(client(&server, "-u -t 2").stdout.contains("Server Report"));
    assert!(!server.process.wait().success().stderr.contains("cut short"));
}

#[test]
fn a_refused_connection_exits_1() {
    let flags = format!("-c 127.0.0.1 -p {}", lab::free_port());
    let output = Iperf::DropIn.run(&Host::local(), &flags).expect_code(1);
    assert!(output.stdout.is_empty() && output.stderr.contains("refused the connection"));
}
