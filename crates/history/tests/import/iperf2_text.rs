use crate::*;
use model::Directions;

const LISTENING: &str = "Server listening on TCP port 5001\n";

fn accepted(id: u32, client: u8) -> String {
    format!("[{id:3}] local 192.0.2.2 port 5001 connected with 192.0.2.{client} port 4000{id}\n")
}

fn total(id: &str, megabytes: f64) -> String {
    format!(
        "[{id:>3}]  0.0-10.0 sec  {megabytes:.1} MBytes  {:.2} Mbits/sec\n",
        megabytes * 0.838_861
    )
}

#[test]
fn a_dual_udp_test_has_the_receivers_figures_both_ways() {
    let import = read(IPERF2);
    assert_eq!(outlines(&import)[0], "client UDP x1 up 10.6 received down 5.88 received");
    let run = &import.runs[0];
    assert_eq!((run.plan.direction, run.plan.length_bytes), (Directions::Duplex, Some(1470)));
    assert_eq!(format!("{:.0}", run.time), "2026-03-01T13:00:00Z");
    assert!(warns(run, "import-time-assumed"));
    let udp = run.up.as_ref().unwrap().total.udp.as_ref().unwrap();
    assert_eq!((udp.sent, udp.lost, udp.reordered), (Some(10_000), Some(1000), Some(2)));
    assert_eq!(udp.jitter_seconds, Some(0.000_25));
}

#[test]
fn enhanced_lines_give_the_time_and_tcps_state_but_stay_the_senders() {
    let import = read(IPERF2);
    assert_eq!(outlines(&import)[1..], ["client TCP x1 up 126 sent"]);
    let run = &import.runs[1];
    assert_eq!(run.time.to_string(), "2026-03-01T14:00:00.25Z");
    assert_eq!(run.target.to_string(), "iperf2://nas:5010");
    assert_eq!(run.plan.window_bytes, Some(200 * 1024));
    let flow = run.up.as_ref().unwrap();
    let tcp = flow.total.tcp.as_ref().unwrap();
    assert_eq!((tcp.retransmits, tcp.base_rtt_seconds), (Some(7), Some(0.0005)));
    let last = flow.intervals[1].tcp.unwrap();
    assert_eq!((last.retransmits, last.rtt_seconds), (2, 0.004));
    assert_eq!(last.congestion_window_bytes, 150 * 1024);
    assert_says(&import.notes, "not stored: further columns");
}

#[test]
fn a_server_keeps_its_clients_apart_and_drops_a_sum_across_them() {
    let connections = [accepted(4, 1), accepted(5, 1), accepted(6, 9)].concat();
    let totals = [total("4", 10.0), total("5", 20.0), total("6", 50.0), total("SUM", 80.0)];
    let text =
        format!("{LISTENING}{connections}{}{}{}", totals.concat(), accepted(4, 9), total("4", 5.0));
    let import = read(&text);
    let expected = ["x2 up 25.17", "x1 up 41.94", "x1 up 4.19"];
    assert_eq!(outlines(&import), expected.map(|test| format!("server TCP {test} received")));
    assert_says(&import.notes, "[SUM] lines");
    assert_eq!(read_with(&text, &Hints { separate: true, ..hints() }).runs.len(), 4);
}

#[test]
fn a_2_0_server_may_connect_back_before_it_names_the_client() {
    let import = read(&format!(
        "{LISTENING}Client connecting to 192.0.2.1, TCP port 5001
         [  6] local 192.0.2.2 port 40100 connected with 192.0.2.1 port 5001
         {} (peer 2.0.13)\n{}{}",
        accepted(4, 1).trim_end(),
        total("6", 10.0),
        total("4", 20.0)
    ));
    assert_eq!(outlines(&import), ["server TCP x1 up 16.78 received down 8.39 sent"]);
}

#[test]
fn a_server_report_for_only_one_stream_does_not_stand_for_the_test() {
    let import = read(&format!(
        "Client connecting to nas, UDP port 5001
         [  3] local 192.0.2.1 port 40000 connected with 192.0.2.2 port 5001
         [  4] local 192.0.2.1 port 40002 connected with 192.0.2.2 port 5001
         {}{}[  4] Server Report:
         [  4]  0.0-10.0 sec  5.00 MBytes  4.19 Mbits/sec  0.250 ms 500/1000 (50%)",
        total("3", 10.0),
        total("4", 10.0)
    ));
    assert_eq!(outlines(&import), ["client UDP x2 up 16.78 sent"]);
    assert_says(&import.notes, "only some streams");
}

#[test]
fn lines_without_their_banner_are_never_called_the_receivers() {
    let import = read(&[total("3", 10.0), total("3", 20.0)].concat());
    assert_eq!(outlines(&import), ["client TCP x1 up 8.39 sent", "client TCP x1 up 16.78 sent"]);
    assert!(warns(&import.runs[0], "import-basis-unknown"));
}

#[test]
fn a_bounceback_test_is_not_taken_for_throughput() {
    let text = format!(
        "{LISTENING}{} (bb len/hold=100/0)\n{}",
        accepted(1, 1).trim_end(),
        total("1", 1.0)
    );
    let import = read_with(&text, &hints());
    assert_says(&import.errors, "bounceback");
    assert_eq!(import.runs, []);
}

#[test]
fn the_connections_count_for_more_than_the_command_line() {
    let import = read(&format!(
        "$ iperf -P 128 -c nas
         Client connecting to nas, TCP port 5001
         [  3] local 192.0.2.1 port 40000 connected with 192.0.2.2 port 5001\n{}",
        total("3", 10.0)
    ));
    assert_eq!(outlines(&import), ["client TCP x1 up 8.39 sent"]);
}

#[test]
fn a_connection_printed_before_the_banner_is_one_of_the_tests_streams() {
    let test = "[  2] local 192.0.2.1 port 40002 connected with 192.0.2.2 port 5001
         Client connecting to nas, UDP port 5001
         Sending 1000 byte datagrams
         [  1] local 192.0.2.1 port 40004 connected with 192.0.2.2 port 5001
         [  1]  0.0-10.0 sec  11.9 MBytes  10.0 Mbits/sec
         [  2]  0.0-10.0 sec  11.9 MBytes  10.0 Mbits/sec\n";
    let import = read(&[test, &test.replace("4000", "4100")].concat());
    assert_eq!(outlines(&import), ["client UDP x2 up 20 sent"; 2]);
    let run = &import.runs[0];
    assert_eq!((&*run.target.host, run.plan.length_bytes), ("nas", Some(1000)));
}

#[test]
fn a_lone_sum_may_name_its_streams() {
    let import = read(
        "Client connecting to nas, TCP port 5001
         [SUM-4] 0.0000-10.0000 sec  100 MBytes  83.9 Mbits/sec",
    );
    assert_eq!(outlines(&import), ["client TCP x4 up 83.9 sent"]);
}
