use crate::support::*;
use lab::{Host, assert_near};
use model::{Basis, Directions, Run};

/// A 2.1.8 server's log: two plain tests, one of two streams, a reverse, a two-way and a plain one.
const SERVER_LOG: &str = include_str!("../../crates/history/tests/samples/iperf2-server.csv");

fn shapes(runs: &[Run]) -> Vec<(Directions, u32)> {
    runs.iter().map(|run| (run.plan.direction, run.plan.streams)).collect()
}

#[test]
fn the_real_clients_rows_become_one_run_for_each_test() {
    let here = Host::local();
    let server = here.iperf2_server("");
    let client = |flags| {
        here.run(format!("iperf -c 127.0.0.1 -p {} -y C -b 10M {flags}", server.port))
            .success()
            .stdout
    };
    let (parallel, reverse) = (client("-t 1 -i 0.5 -P 2"), client("-t 0.5 -i 0.5 -R"));
    let runs = imported(format!("{parallel}{reverse}"));
    assert_eq!(shapes(&runs), [(Directions::Up, 2), (Directions::Down, 1)]);
    assert_eq!(runs[0].target.to_string(), format!("iperf2://127.0.0.1:{}", server.port));
    let last: Vec<_> =
        reverse.trim().rsplit(',').map_while(|cell| cell.parse::<u64>().ok()).collect();
    let total = &runs[1].down.as_ref().unwrap().total;
    assert_eq!(total.sent_bytes, Some(last[1]));
    assert_near(total.bits_per_second, last[0] as f64, 1e-9);
}

#[test]
fn a_servers_log_is_split_into_its_tests_however_it_was_saved() {
    use Directions::*;
    let runs = imported(SERVER_LOG);
    assert_eq!(shapes(&runs), [(Up, 1), (Up, 1), (Up, 2), (Down, 1), (Duplex, 1), (Up, 1)]);
    let parallel = runs[2].up.as_ref().unwrap();
    assert_eq!(parallel.total.sent_bytes, Some(2 * 2_752_572));
    assert_eq!(parallel.intervals[0].bytes, 1_310_780 + 1_441_852);
    assert_eq!(imported(utf16(&format!("WARNING: no ack\n\n{SERVER_LOG}^C\n"))), runs);
    assert_eq!(imported(SERVER_LOG.replace(',', ";")), runs);
}

#[test]
fn undated_rows_take_the_files_date_and_still_import_once() {
    let rows = "19700101000000,10.0.0.1,40002,10.0.0.2,5001,2,0.0-10.0,12500000,10000000\n\
                19700101000000,10.0.0.1,40000,10.0.0.2,5001,1,0.0-10.0,25000000,20000000\n";
    let goodput = lab::goodput!();
    assert_says(&import(&goodput, rows, "").success().stderr, "--separate");
    assert_says(&import(&goodput, rows, "").success().stdout, "1 already stored");
    assert_eq!(listed(&goodput, "--since 1h").len(), 1);
    assert_eq!(stored(&goodput)[0].up.as_ref().unwrap().total.bits_per_second, 30e6);
    assert_says(&import(&goodput, rows, "--separate").success().stdout, "Imported 2 runs");
}

#[test]
fn a_version_2_0_udp_client_has_the_servers_report() {
    let rows = "20150301120010,10.0.0.1,40000,10.0.0.2,5001,3,0.0-10.0,1470000,1176000\n\
                20150301120010,10.0.0.2,5001,10.0.0.1,40000,3,0.0-10.0,1323000,1058400,0.250,100,1000,10.000,2\n";
    let [run] = &imported(rows)[..] else { panic!("one run") };
    let total = &run.up.as_ref().unwrap().total;
    assert_eq!((total.basis, total.bits_per_second), (Basis::Receiver, 1_058_400.0));
    assert_eq!(total.sent_bytes, Some(1_470_000));
    let udp = total.udp.as_ref().unwrap();
    assert_eq!(
        (udp.lost, udp.received, udp.jitter_seconds),
        (Some(100), Some(900), Some(0.000_25))
    );
}

#[test]
fn version_2_2_has_a_heading_an_offset_and_more_columns() {
    let rows = "time,srcaddress,srcport,dstaddr,dstport,transferid,istart,iend,bytes,speed,writecnt\n\
                +0200:20250301120010.500,10.0.0.1,40000,10.0.0.2,5001,1,0.0,10.0,12500000,10000000,96,0,0,85,85,210,9\n";
    let run = imported(rows).remove(0);
    assert_eq!((run.time.to_string(), run.plan.is_udp()), ("2025-03-01T10:00:00Z".into(), false));
}

#[test]
fn a_row_that_a_spreadsheet_or_a_cut_damaged_is_refused() {
    for (row, words) in [
        ("#VALUE!,10.0.0.1,40000,10.0.0.2,5001,1,0.0-10.0,12500000,10000000", "iperf's time"),
        ("20250301120010,10.0.0", "addresses"),
        ("2.02503E+13,10.0.0.1,40000,10.0.0.2,5001,1,0.0-10.0,12500000,10000000", "iperf's time"),
        ("20250301120010,10.0.0.1,40000,10.0.0.2,5001,1,0.0-10.0,12500000,1000", "do not agree"),
        ("20250301120010,10.0.0.1,40000,10.0.0.2,5001,1,0.0-10.0", "cut off"),
    ] {
        assert_says(&import(&lab::goodput!(), row, "").expect_code(1).stderr, words);
    }
}
