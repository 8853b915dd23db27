//! `--metric`, and latency in tables, reports and the line after a test.

use crate::{assert_has, list, number, pair};
use history::Store;
use lab::{Goodput, Lab};
use model::{
    Basis, Flow, Interval, Latency, LatencySample, LatencySource, Quantiles, Request, Role, Run,
};

/// Stores an upload with this label, rate and round trip under load.
fn store(goodput: &Goodput, label: &str, megabits: f64, millis: f64) {
    let store = Store::open(&goodput.history()).unwrap();
    let count = store.count(&Default::default()).unwrap();
    let request =
        Request { target: "nas".parse().unwrap(), label: Some(label.into()), ..Request::default() };
    let time = format!("2026-03-01T12:00:{count:02}Z").parse().unwrap();
    let mut run = Run::new(format!("run{count}"), time, Role::Client, "laptop".into(), &request);
    let (source, seconds) = (LatencySource::Probe, millis / 1e3);
    let mut interval = Interval::new(0.0, 1.0, (megabits * 125e3) as u64, Basis::Receiver);
    interval.latency =
        Some(LatencySample { source, median_seconds: seconds, max_seconds: seconds });
    let latency = Some(Latency::new(source, Quantiles::of([0.02]), Quantiles::of([seconds])));
    let flow = run.up.insert(Flow { intervals: vec![interval], latency, ..Flow::default() });
    (flow.total.bits_per_second, flow.total.seconds) = (megabits * 1e6, 1.0);
    store.save(&run).unwrap();
}

#[test]
fn two_runs_or_two_labels_are_a_before_and_after_in_words_and_plots() {
    let goodput = lab::goodput!();
    store(&goodput, "fifo", 20.0, 333.0);
    store(&goodput, "<shaped>", 19.0, 31.0);
    let words = [
        "The round trip under load fell from 333 ms to 31.0 ms (-90.7%).",
        "The upload rate fell from 20.0 Mbit/s to 19.0 Mbit/s (-5.00%).",
    ];
    for arguments in ["run1 run0", "run0 run1 --format svg", "--by label --format html"] {
        let report = goodput.run(format!("report {arguments}")).success().stdout;
        assert_has(&report, &words);
        assert!(!report.contains("<shaped>"));
    }
    let plots = goodput.run("report run0 run1 --format svg").success().stdout;
    assert_has(&plots, &["rate (Mbit/s)", "round trip (ms)", "Distribution of the round trip"]);

    store(&goodput, "fifo", 18.5, 340.0);
    store(&goodput, "<shaped>", 20.5, 30.0);
    assert_has(
        &goodput.run("report").success().stdout,
        &["fell from 336 ms to 30.5 ms", "which is within the noise"],
    );
    assert_has(
        &goodput.run("report --by label --metric latency").success().stdout,
        &["Round trip up in ms", "| fifo | 2 | 336.5 |"],
    );
    let csv = goodput.run("report run0 --metric latency --format csv").success().stdout;
    assert_has(&csv, &["mean_latency_seconds", ",0.333,", "median_bits_per_second", ",20000000"]);
    assert_has(
        &goodput.run("report --metric loss").expect_code(1).stderr,
        &["none of the chosen runs measured loss"],
    );
}

#[test]
fn a_single_runs_report_holds_its_summary_and_the_next_run_is_compared_in_latency() {
    let (goodput, _server, target) = pair();
    let test = format!("test {target} --udp --time 0.5 --min-rate 5M");
    let printed = goodput.run(&test).expect_code(3).stdout;
    let summary =
        printed.split_once("\n\n").unwrap().1.lines().filter(|line| !line.starts_with("Saved"));
    let summary = Vec::from_iter(summary);
    assert!(summary.len() > 5 && summary.iter().any(|line| line.contains("FAILED")), "{printed}");
    assert_has(&goodput.run("report last").success().stdout, &summary);
    assert_has(
        &goodput.run(&test).expect_code(3).stdout,
        &["Up: ", " Round trip: ", "the earlier one"],
    );
}

#[test]
fn a_sweep_by_loss_prefers_the_lowest_and_shows_the_rate_and_latency_beside_it() {
    let lab = Lab::new("rate = '4M' \n queue = '30ms'");
    let goodput = lab::goodput!().on(&lab.client);
    let server = goodput.on(&lab.server).serve("");
    let sweep =
        format!("sweep {} --udp --time 0.5 --repeat 2 --vary rate=1M,8M", lab.target(server.port));
    let text = goodput.run(format!("{sweep} --metric loss")).success().stdout;
    assert_has(&text, &["Loss up in %", " rate ", " round trip", "Best: rate=1M at 0%."]);
    assert_has(
        &goodput.run("report last --metric rate").success().stdout,
        &["Best: rate=8M", "| loss |"],
    );
    let refused = goodput.run(format!("{sweep} --metric transactions")).expect_code(2);
    assert_has(&refused.stderr, &["do not measure transactions; add --rr or --crr"]);
}

#[test]
fn requests_are_repeated_swept_kept_and_run_again() {
    let (goodput, _server, target) = pair();
    let sweep = format!(
        "sweep {target} --rr --time 0.2 --repeat 2 --vary per-second=50,100 --metric transactions --json"
    );
    let series = goodput.run(sweep).success().json();
    assert_eq!(series["design"]["metric"], "transactions");
    for cell in list(&series["cells"]) {
        let rates =
            list(&cell["runs"]).iter().map(|run| number(&run["transactions"]["per_second"]));
        assert_eq!(number(&cell["up"]["max"]), rates.fold(0.0, f64::max));
    }
    assert_has(
        &goodput.run("report last --format svg").success().stdout,
        &["transactions (per second)", "round trip ("],
    );
    assert_has(
        &goodput.run("history rerun last").success().stdout,
        &["Transactions: ", "earlier run"],
    );
    assert_has(
        &goodput.run("history export --format csv").success().stdout,
        &["transactions_median_seconds"],
    );
    goodput.run(format!("predict {target} --size 1G")).expect_code(1);
}
