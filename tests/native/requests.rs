//! `--rr` and `--crr`.

use crate::support::*;
use lab::{Direction::*, Host, Lab, Signal, Trouble};
use model::{Run, Transactions};
use std::time::Duration;

#[track_caller]
fn transactions(run: &Run) -> &Transactions {
    run.transactions.as_ref().unwrap_or_else(|| panic!("no transactions in {run:#?}"))
}

#[test]
fn a_transaction_takes_a_round_trip_or_two_and_both_ends_count_the_same() {
    let cases = [
        ("--rr", 1.0),
        ("--rr --streams 3 --request 1 --response 5000", 1.0),
        ("--rr --udp --streams 2 --request 1", 1.0),
        ("--rr --udp --request 3000 --response 8", 1.0),
        ("--crr --streams 2", 2.0),
    ];
    in_parallel(cases, |(flags, round_trips)| {
        let lab = Lab::new("delay = '20ms' \n nat = true");
        let pair = Pair::in_lab(&lab, "");
        let run = pair.test(&format!("{flags} --time 1 --interval 250ms"));
        let all = transactions(&run);
        assert!(
            all.min_seconds.unwrap() > 0.0199 * round_trips && all.lost == Some(0),
            "{flags}: {all:?}"
        );
        assert!(
            all.per_second <= f64::from(run.plan.streams) * 50.0 / round_trips && all.count > 3,
            "{all:?}"
        );
        assert_eq!(all.intervals.iter().filter_map(|one| one.transactions).sum::<u64>(), all.count);
        assert_eq!(
            (transactions(&pair.served(1)).count, run.flows().count()),
            (all.count, 0),
            "{flags}"
        );
    });
}

#[test]
fn a_schedule_is_kept_whatever_the_round_trip_and_does_not_hide_a_stall() {
    in_parallel(["--rr", "--rr --udp --streams 3", "--crr"], |flags| {
        let lab = Lab::new("delay = '50ms'");
        let pair = Pair::in_lab(&lab, "");
        let client = pair.running(&format!("{flags} --per-second 100 --time 3"));
        pair.server.signal(Signal::Stop);
        std::thread::sleep(Duration::from_secs(1));
        pair.server.signal(Signal::Continue);
        let run = finished(&client.wait().success());
        let all = transactions(&run);
        assert_eq!((all.count, all.lost), (300, Some(0)), "{flags}");
        // A third of the requests were due in the stall, and waited for up to all of it.
        assert!(all.p90_seconds > Some(0.5) && all.max_seconds > Some(1.0), "{flags}: {all:?}");
    });
}

#[test]
fn lost_requests_and_responses_are_counted_once_and_duplicates_not_at_all() {
    in_parallel(["--per-second 200", ""], |pace| {
        let lab = Lab::new("delay = '2ms' \n up.drop_every = 20 \n down.drop_every = 30");
        let flags = format!("--rr --udp --request 200 --time 1 --max-loss 1% --json {pace}");
        let run: Run = Pair::in_lab(&lab, "").spawn(&flags).wait().expect_code(3).parse();
        assert_eq!(transactions(&run).lost, Some(lab.dropped(Up) + lab.dropped(Down)));

        let lab = Lab::new("duplicate_every = 3");
        let run =
            Pair::in_lab(&lab, "").test("--rr --udp --request 200 --time 0.5 --per-second 200");
        assert_eq!((transactions(&run).count, transactions(&run).lost), (100, Some(0)));
    });
}

#[test]
fn a_load_fills_the_queue_that_the_requests_wait_in_also_at_a_server_that_runs_one_test() {
    in_parallel([(Up, "--rr --udp"), (Down, "--rr")], |(direction, flags)| {
        let lab =
            Lab::new("rate = '5M' \n delay = '10ms' \n queue = '200ms' \n congestion = 'reno'");
        let flags =
            format!("{flags} --per-second 20 --load {} --omit 1 --time 2", direction.name());
        let run = Pair::in_lab(&lab, "--queue").test(&flags);
        assert!(transactions(&run).median_seconds > Some(0.05), "{run:#?}");
        assert!(flow(&run, direction).total.bits_per_second > 1e6 && run.flows().count() == 1);
        assert_eq!(warning(&run, "overlapped"), None);
    });
}

#[test]
fn against_iperf2_it_is_bounceback_and_iperf3_says_what_to_run_instead() {
    let (pair, host) = (Pair::local(""), Host::local());
    let (iperf2, iperf3) = (host.iperf2_server(""), host.iperf3_server(""));
    let real = format!("iperf2://127.0.0.1:{}", iperf2.port);
    for (target, flags) in [(&real, "--streams 2"), (&pair.targets()[1], "--response 3000")] {
        let run = test(&pair.client, target, &format!("--rr --per-second 50 --time 1 {flags}"));
        assert_eq!((transactions(&run).count, run.flows().count()), (50, 0));
    }
    let refused = pair.client.run(format!("test 127.0.0.1:{} --rr", iperf3.port));
    assert_fails(refused, 1, "iperf3 cannot answer --rr; run 'goodput serve' there");
}

#[test]
fn the_servers_limits_apply() {
    let pair = Pair::local("--max-rate 1M --max-streams 2 --max-duration 3s");
    for (flags, words) in [
        ("--rr --udp --per-second 1000 --response 1000 --time 1", "limit on a test's rate"),
        ("--rr --response 100K --time 2", "limit on a test's rate"),
        ("--crr --streams 3 --time 1", "limit of streams"),
        ("--rr --time 5", "limit on a test's duration"),
    ] {
        assert_fails(pair.spawn(flags).wait(), 1, words);
    }
    assert_eq!(transactions(&pair.test("--rr --udp --per-second 100 --time 0.5")).count, 50);
}

#[test]
fn ctrl_c_keeps_what_was_timed_and_a_dead_path_ends_the_test() {
    in_parallel(["--rr", "--rr --udp --per-second 50", "--crr", "--rr --load down"], |flags| {
        let lab = Lab::new("delay = '5ms' \n rate = '20M'");
        let pair = Pair::in_lab(&lab, "");
        let client = pair.running(&format!("{flags} --time 0"));
        client.wait_for_lines(r#""event":"interval""#, 6);
        let run = finished(&client.stop(Signal::Interrupt).success());
        assert!(run.cut_short && transactions(&run).count > 0, "{flags}: {run:#?}");

        let client = pair.running(&format!("{flags} --time 0 --timeout 1s"));
        lab.plant(Trouble::Loss(100.0), &[Up, Down], Duration::from_secs(4));
        assert!(!client.is_running(), "{flags}");
        assert!(finished(&client.wait().expect_code(1)).cut_short, "{flags}");
    });
}
