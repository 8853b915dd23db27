use crate::support::*;
use lab::{Goodput, Lab, assert_near};
use model::{Directions, Run, Transport};
use serde_json::Value;

/// Three runs at 80 Mbit/s, give or take, which move 1 GB in 100 s.
fn usual_runs() -> Vec<Run> {
    vec![run("a", 3, 79.0), run("b", 2, 80.0), run("c", 1, 81.0)]
}

#[track_caller]
fn predicted(goodput: &Goodput, flags: &str) -> Value {
    goodput.run(format!("predict 127.0.0.1 --size 1GB --json {flags}")).success().json()
}

fn seconds(prediction: &Value) -> f64 {
    prediction["seconds"].as_f64().unwrap()
}

fn on_office_network(run: Run) -> Run {
    changed(run, |run| run.client.link.as_mut().unwrap().interface = "wlan0".into())
}

#[test]
fn a_prediction_gives_its_range_its_basis_and_its_backtest() {
    let goodput = with_runs(&usual_runs());
    let prediction = predicted(&goodput, "");
    assert_near(seconds(&prediction), 100.0, 1e-9);
    let bound = |name: &str| prediction[name].as_f64().unwrap();
    assert!((95.0..99.0).contains(&bound("low_seconds")), "{prediction}");
    assert!((101.0..105.0).contains(&bound("high_seconds")), "{prediction}");
    assert_eq!((&prediction["based_on"], &prediction["backtest"]["runs"]), (&3.into(), &1.into()));
    let text = goodput.run("predict localhost --size 1GB --at 9:30").success().stdout;
    for words in ["about 100 s", "80% range", "3 runs", "1 past run"] {
        assert_says(&text, words);
    }
}

#[test]
fn runs_that_are_not_comparable_are_left_out() {
    let changes: [fn(&mut Run); 10] = [
        |run| *run = on_office_network(run.clone()),
        |run| run.client.link.as_mut().unwrap().network = Some("10.0.0.0/8".into()),
        |run| run.source = "another-host".into(),
        |run| run.server.as_mut().unwrap().address = "127.0.0.2:5201".parse().ok(),
        |run| (run.plan.direction, run.down) = (Directions::Down, run.up.take()),
        |run| run.plan.transport = Transport::Udp,
        |run| run.plan.rate_bits_per_second = Some(8_000_000),
        |run| run.plan.streams = 4,
        |run| run.cut_short = true,
        |run| run.target.port = Some(9),
    ];
    let mut runs = usual_runs();
    runs.extend(
        changes.iter().zip(0..).map(|(change, n)| changed(run(&format!("x{n}"), 0, 8.0), change)),
    );
    let goodput = with_runs(&runs);
    assert_eq!(predicted(&goodput, "")["based_on"], 3);
    for flags in ["--down", "--streams 4", "--rate 8M", "--like x0"] {
        let prediction = predicted(&goodput, flags);
        assert_near(seconds(&prediction), 1000.0, 1e-9);
        assert_eq!(
            (&prediction["based_on"], &prediction["low_seconds"]),
            (&1.into(), &Value::Null)
        );
    }
}

#[test]
fn with_no_data_it_names_the_test_to_run_and_the_nearest_runs() {
    let goodput = with_runs(&[on_office_network(run("a", 1, 80.0))]);
    let output = goodput.run("predict 127.0.0.1 --size 1G --streams 2 --json").expect_code(1);
    assert_says(&output.stderr, "goodput test iperf3://127.0.0.1 --up --streams 2");
    assert_says(&output.stderr, "--like a");
    assert_eq!((&output.json()["seconds"], &output.json()["based_on"]), (&Value::Null, &0.into()));
    for flags in ["", "--size 0", "--size big", "--size 1G --at 25:00", "--size 1G --streams 0"] {
        goodput.run(format!("predict 127.0.0.1 {flags}")).expect_code(2);
    }
}

#[test]
fn weak_evidence_is_named() {
    type Change = fn(&mut Run);
    let changes: [(&str, Change); 4] = [
        ("path-unconfirmed", |run| run.client.link = None),
        ("rate-limited", |run| run.plan.rate_bits_per_second = Some(80_000_000)),
        ("short-runs", |run| run.up.as_mut().unwrap().total.seconds = 0.01),
        ("old-runs", |run| run.time = "2020-01-01T00:00Z".parse().unwrap()),
    ];
    for (code, change) in changes {
        let goodput = with_runs(&[changed(run("a", 1, 80.0), change)]);
        assert_eq!(predicted(&goodput, "")["warnings"][0]["code"], code);
    }
}

#[test]
fn real_runs_predict_for_their_own_network_only() {
    let (lab, goodput) = (Lab::new("rate = '20M' \n clients = 2"), lab::goodput!());
    let server = goodput.on(&lab.server).serve("");
    let target = format!("{}:{}", lab.server.ipv4(), server.port);
    let client = goodput.on(&lab.client);
    let run: Run = client.run(format!("test {target} --bytes 1MB --json")).success().parse();
    let predict = format!("predict {target} --size 1MB --json");
    assert_near(
        seconds(&client.run(&predict).success().json()),
        run.up.unwrap().total.seconds,
        0.01,
    );
    goodput.on(lab.router()).run(&predict).expect_code(1);
}
