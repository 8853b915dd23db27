use crate::*;

const OPENING: &str = "Connecting to host nas, port 5201
[  4] local 192.0.2.1 port 40000 connected to 192.0.2.2 port 5201\n";
const ACCEPTED: &str = "Accepted connection from 192.0.2.1, port 39998
[  5] local 192.0.2.2 port 5201 connected to 192.0.2.1 port 40000\n";

#[test]
fn a_verbose_client_gives_its_settings_both_ends_and_the_servers_intervals() {
    let import = read(IPERF3);
    let run = &import.runs[0];
    assert_eq!(outlines(&import)[0], "client TCP x2 up 906 received");
    assert_eq!(run.time.to_string(), "2026-03-01T12:00:00Z");
    assert_eq!((run.target.to_string(), &*run.source), ("iperf3://nas".into(), "192.0.2.1"));
    assert_eq!(run.client.program.as_deref(), Some("iperf3 3.16"));
    assert_eq!(run.server.as_ref().unwrap().cpu.unwrap().total_percent, 20.0);
    assert_eq!(run.warnings, []);
    let flow = run.up.as_ref().unwrap();
    let tcp = flow.total.tcp.as_ref().unwrap();
    assert_eq!((flow.total.sent_bytes, tcp.retransmits), (Some(220 << 20), Some(6)));
    assert_eq!((tcp.congestion_window_bytes, tcp.rtt_seconds), (Some(800 * 1024), None));
    assert_eq!((tcp.mss_bytes, tcp.congestion.as_deref()), (Some(1448), Some("cubic")));
    let rates: Vec<_> = flow.intervals.iter().map(|i| (i.basis, i.bits_per_second)).collect();
    assert_eq!(rates, [(Basis::Receiver, 890e6), (Basis::Receiver, 922e6)]);
    assert_says(&import.notes, "the sender's intervals");
}

#[test]
fn the_zeros_of_an_end_that_never_reported_are_no_figures() {
    let import = read(IPERF3);
    assert_eq!(outlines(&import)[1..], ["client UDP x1 down 7.2 received, cut short"]);
    let run = &import.runs[1];
    let total = &run.down.as_ref().unwrap().total;
    let udp = total.udp.as_ref().unwrap();
    assert_eq!((total.sent_bytes, udp.sent, udp.lost), (None, None, Some(100)));
    assert_eq!(run.plan.rate_bits_per_second, Some(8_000_000));
    assert_eq!(run.error.as_deref(), Some("interrupt - the client has terminated"));
    assert_says(&import.notes, "never began: unable to connect");

    let totals = "[  4] 0.00-1.00 sec 1.00 MBytes 8.39 Mbits/sec 0 sender
                  [  4] 0.00-1.00 sec 0.00 Bytes 0.00 bits/sec receiver\n";
    let outline = |end| outlines(&read(&format!("{OPENING}{totals}{end}")));
    assert_eq!(outline(""), ["client TCP x1 up 8.39 sent, cut short"]);
    assert_eq!(outline("iperf Done."), ["client TCP x1 up 0 received"]);
    assert_eq!(outlines(&read(&format!("{ACCEPTED}{totals}"))), ["server TCP x1 down 8.39 sent"]);
}

#[test]
fn a_udp_total_from_before_3_2_is_not_passed_off_as_received() {
    let client = read(&format!(
        "{OPENING}[  4] 0.00-1.00 sec 9.54 MBytes 80.0 Mbits/sec 1000
         [  4] 0.00-1.00 sec 9.54 MBytes 80.0 Mbits/sec 0.100 ms 200/800 (25%)
         [  4] Sent 800 datagrams\niperf Done."
    ));
    assert_eq!(outlines(&client), ["client UDP x1 up 48 received"]);
    assert_eq!(client.runs[0].up.as_ref().unwrap().total.sent_bytes, Some(10_003_415));
    assert!(warns(&client.runs[0], "import-received-derived"));
    assert!(warns(&client.runs[0], "import-tail-unknown"));

    let server = read(&format!(
        "{ACCEPTED}[  5] 0.00-1.00 sec 5.72 MBytes 48.0 Mbits/sec 0.100 ms 200/800 (25%)
         [  5] 0.00-1.00 sec 0.00 Bytes 0.00 bits/sec 0.100 ms 200/800 (25%)"
    ));
    assert_eq!(outlines(&server), ["server UDP x1 up 48 received"]);
}

#[test]
fn the_senders_columns_of_a_receiving_3_0_client_are_ignored() {
    let import = read(&format!(
        "{OPENING}Reverse mode, remote host nas is sending
         [  4] 0.00-1.00 sec 1.00 MBytes 8.39 Mbits/sec 9 70.0 KBytes"
    ));
    assert_eq!(outlines(&import), ["client TCP x1 down 8.39 received, cut short"]);
    assert_eq!(import.runs[0].down.as_ref().unwrap().total.tcp, None);
}

#[test]
fn an_error_that_overtook_the_buffered_output_does_not_spoil_an_earlier_test() {
    let interval = "[  5] 0.00-1.00 sec 1.00 MBytes 8.39 Mbits/sec\n";
    let import = read(&format!(
        "{ACCEPTED}{interval}[  5] 0.00-1.00 sec 1.00 MBytes 8.39 Mbits/sec receiver
         iperf3: the client has terminated
         Server listening on 5201 (test #2)
         {}{interval}{interval}[  5] 0.00-1.00 sec 1.50 MBytes 12.6 Mbits/sec receiver",
        ACCEPTED.replace("40000", "40006")
    ));
    let whole = "server TCP x1 up 8.39 received";
    assert_eq!(outlines(&import), [whole, &format!("{whole}, cut short")]);
    assert_says(&import.notes, "an interrupted server's total");
}

#[test]
fn titles_tell_apart_tests_that_ran_at_once() {
    let lines = |title: &str, figures: &str| -> Vec<String> {
        let text = format!("{OPENING}[  4] 0.00-1.00 sec {figures} receiver\niperf Done.");
        text.lines().map(|line| format!("Sun Mar  1 12:00:00 2026 {title}:  {line}\n")).collect()
    };
    let one = lines("floor 1", "1.00 MBytes 8.39 Mbits/sec");
    let other = lines("floor 2", "2.00 MBytes 2048 KBytes/sec");
    let import = read(&one.into_iter().zip(other).map(|(a, b)| a + &b).collect::<String>());
    let expected = ["client TCP x1 up 8.39 received", "client TCP x1 up 16.78 received"];
    assert_eq!(outlines(&import), expected);
    assert_eq!(import.runs[1].label.as_deref(), Some("floor 2"));
    assert_eq!(import.runs[1].time.to_string(), "2026-03-01T12:00:00Z");
    assert!(warns(&import.runs[1], "import-zone-assumed"));
}

#[test]
fn totals_that_grep_kept_are_tests_of_their_own_and_take_the_hints() {
    let line = |id| format!("[  {id}] 0.00-10.00 sec 1.10 GBytes 941 Mbits/sec receiver\n");
    let text = [5, 5, 4].map(line).concat();
    let import = read(&text);
    assert_eq!(outlines(&import), ["client TCP x1 up 941 received"; 3]);
    let ids: std::collections::HashSet<_> = import.runs.iter().map(|run| &run.id).collect();
    assert_eq!((ids.len(), &*import.runs[0].target.host), (3, "unknown.invalid"));
    assert_says(&import.notes, "--server HOST (3 times)");
    assert_says(&import.notes, "--down (3 times)");

    let server = "nas:5202".parse().ok();
    let import = read_with(&text, &Hints { server, direction: Some(Direction::Down), ..hints() });
    assert_eq!(outlines(&import)[0], "client TCP x1 down 941 received");
    assert_eq!(import.runs[0].target.to_string(), "iperf3://nas:5202");
    assert_eq!(import.runs[0].warnings.len(), 1);
}

#[test]
fn a_total_whose_figures_contradict_each_other_is_refused() {
    let text = format!("{OPENING}[  4] 0.00-10.00 sec 1.10 GBytes 94.1 Mbits/sec receiver");
    let import = read_with(&text, &hints());
    assert_says(&import.errors, "3: this total was left out");
    assert_eq!(import.runs, []);
}

#[test]
fn a_two_way_tests_second_totals_follow_the_servers_output() {
    let import = read(
        "Connecting to host nas, port 5201
         [  5][TX-C]   0.00-1.00   sec  10.0 MBytes  83.9 Mbits/sec    0    100 KBytes
         [  7][RX-C]   0.00-1.00   sec  20.0 MBytes   168 Mbits/sec
         - - - - - - - - - - - - - - - - - - - - - - - - -
         [  5][TX-C]   0.00-1.00   sec  10.0 MBytes  83.9 Mbits/sec    0             sender
         [  5][TX-C]   0.00-1.00   sec  9.00 MBytes  75.5 Mbits/sec                  receiver
         Server output:
         [  5][RX-S]   0.00-1.00   sec  9.00 MBytes  75.5 Mbits/sec
         [  8][TX-S]   0.00-1.00   sec  21.0 MBytes   176 Mbits/sec    0    100 KBytes
         [  7][RX-C]   0.00-1.00   sec  21.0 MBytes   176 Mbits/sec    0             sender
         [  7][RX-C]   0.00-1.00   sec  20.0 MBytes   168 Mbits/sec                  receiver
         iperf Done.",
    );
    assert_eq!(outlines(&import), ["client TCP x1 up 75.5 received down 168 received"]);
}

#[test]
fn the_first_interval_after_a_warm_up_starts_at_zero() {
    let import = read(
        "Connecting to host nas, port 5201
         [  5]   0.00-0.70   sec  2.50 MBytes  30.0 Mbits/sec                  (omitted)
         [  5]   0.30-0.70   sec  2.50 MBytes  21.0 Mbits/sec",
    );
    let first = &import.runs[0].up.as_ref().unwrap().intervals[0];
    assert_eq!((first.start, (first.bits_per_second / 1e6).round()), (0.0, 30.0));
}
