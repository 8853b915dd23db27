use crate::{assert_has, list, number, pair};
use lab::assert_near;
use serde_json::Value;

#[test]
fn the_summary_is_of_the_kept_runs_and_warm_ups_are_not_kept() {
    let (goodput, _server, target) = pair();
    let out = goodput.run(format!("test {target} --bytes 200K --repeat 3 --warmup 1 --json"));
    let out = out.success();
    assert_has(&out.stderr, &["[1/4]", "warm-up", "[4/4]", "left"]);
    let series = out.json();
    let cell = &series["cells"][0];
    let mut rates: Vec<_> =
        list(&cell["runs"]).iter().map(|r| number(&r["up"]["bits_per_second"])).collect();
    rates.sort_by(f64::total_cmp);
    let up = &cell["up"];
    assert_eq!(["min", "median", "max"].map(|name| number(&up[name])), rates[..]);
    let mean = rates.iter().sum::<f64>() / 3.0;
    let stddev = (rates.iter().map(|rate| (rate - mean).powi(2)).sum::<f64>() / 2.0).sqrt();
    assert_near(number(&up["mean"]), mean, 1e-9);
    assert_near(number(&up["stddev"]), stddev, 1e-6);
    assert_near(number(&up["ci95"][1]) - mean, 4.302653 * stddev / 3f64.sqrt(), 1e-5);
    assert_eq!((&series["schema"], &up["n"], &cell["down"]), (&1.into(), &3.into(), &Value::Null));
}

#[test]
fn runs_after_a_real_iperf3_has_gone_are_counted_as_failed() {
    let server = lab::Host::local().iperf3_server("-1");
    let line = format!("test 127.0.0.1:{} --bytes 1M --repeat 3 --timeout 5", server.port);
    let series = lab::goodput!().run(line + " --json").success().json();
    let cell = &series["cells"][0];
    assert_eq!((list(&cell["runs"]).len(), number(&cell["failed"])), (3, 2.0));
    assert_eq!((&cell["up"]["n"], &cell["up"]["ci95"]), (&1.into(), &Value::Null));
}

#[test]
fn a_study_that_measures_nothing_or_cannot_start_still_prints_one_series() {
    let (goodput, closed) = (lab::goodput!(), lab::free_port());
    let dead = goodput.run(format!("test 127.0.0.1:{closed} --repeat 2 --json")).expect_code(1);
    assert_has(dead.json()["error"].as_str().unwrap(), &["every run failed"]);
    assert_eq!(dead.json()["cells"][0]["up"], Value::Null);
    let endless = goodput.run(format!("test 127.0.0.1:{closed} --repeat 2 --time 0 --json"));
    assert_has(endless.expect_code(2).json()["error"].as_str().unwrap(), &["never ends"]);
}

#[test]
fn until_stops_early_or_says_that_it_reached_its_limit() {
    let (goodput, _server, target) = pair();
    let run = |flags: &str| goodput.run(format!("test {target} {flags} --json")).success().json();
    let loose = run("--time 200ms --rate 5M --length 1K --until 90%");
    assert!((5.0..30.0).contains(&number(&loose["cells"][0]["up"]["n"])));
    assert_eq!(list(&loose["warnings"]).len(), 0);
    let tight = run("--bytes 100K --until 0.000001% --repeat 3");
    assert_eq!(tight["cells"][0]["up"]["n"], 3);
    assert_eq!(tight["warnings"][0]["code"], "until-not-reached");
}

#[test]
fn a_check_on_the_median_sets_the_exit_code() {
    let (goodput, _server, target) = pair();
    let run =
        |limit| goodput.run(format!("test {target} --bytes 100K --repeat 2 --min-rate {limit}"));
    run("1k").success();
    assert_has(&run("900T").expect_code(3).stdout, &["Check FAILED: --min-rate", "the median was"]);
}

#[test]
fn the_stream_wraps_each_run_in_progress_and_ends_with_the_series() {
    let (goodput, _server, target) = pair();
    let out = goodput.run(format!("test {target} --bytes 100K --repeat 2 --json-stream")).success();
    let lines = out.json_lines();
    let events = lines.iter().map(|line| line["event"].as_str().unwrap());
    assert_eq!(
        events.filter(|event| *event != "interval").collect::<Vec<_>>().join(" "),
        "study progress started finished progress started finished series"
    );
    assert_eq!(lines.last().unwrap()["data"]["cells"][0]["up"]["n"], 2);
}

#[test]
fn wrong_usage_is_refused_by_name() {
    let goodput = lab::goodput!();
    for (line, words) in [
        ("test 127.0.0.1 --repeat 0", "--repeat"),
        ("test 127.0.0.1 --until 0%", "--until"),
        ("test 127.0.0.1 --until 2% --repeat 1", "--repeat"),
        ("test 127.0.0.1 --repeat 2 --unit furlongs", "MB/s"),
        ("compare 127.0.0.1", "two targets"),
        ("sweep 127.0.0.1", "--vary"),
        ("sweep 127.0.0.1 --vary window=2M..8K", "window=8K..2M"),
        ("sweep 127.0.0.1 --vary streams=1,2 --streams 4", "--streams and --vary"),
    ] {
        assert_has(&goodput.run(line).expect_code(2).stderr, &[words]);
    }
}

#[test]
fn single_runs_have_one_column_in_the_unit_that_was_typed() {
    let (goodput, _server, target) = pair();
    let flags = "--bytes 100kB --vary rate=1MB/s..2MB/s --repeat 1";
    let text = goodput.run(format!("sweep {target} {flags}")).success().stdout;
    assert_has(&text, &["Rate up in MB/s", "\n2MB/s "]);
    assert!(!["mean", "median", "Mbit/s"].iter().any(|word| text.contains(word)), "{text}");
    let flags = "--bytes 500kB --rate 2MB/s --min-rate 1GB/s";
    let text = goodput.run(format!("test {target} {flags}")).expect_code(3).stdout;
    assert_has(&text, &["500 kB, at 2.00 MB/s", "received 500 kB", "--min-rate 1.00 GB/s"]);
    let shown = ["history show last", "history", "report last", "history diff last last"];
    for command in shown.map(String::from).into_iter().chain([format!("test {target} -n 1K")]) {
        let text = goodput.run(format!("{command} --unit MiB/s")).success().stdout;
        assert!(!text.contains("bit/s") && !text.contains("Repeated"), "{command}: {text}");
    }
}

#[test]
fn a_hint_is_printed_once() {
    let line = format!("test 127.0.0.1:{} --both --repeat 3 --rate 100", lab::free_port());
    let output = lab::goodput!().run(line).expect_code(1);
    let text = output.stdout + &output.stderr;
    assert_eq!(
        ["start a server", "write 100M"].map(|hint| text.matches(hint).count()),
        [1; 2],
        "{text}"
    );
}
