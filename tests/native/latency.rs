use crate::support::*;
use lab::{
    Direction::{self, Up},
    Lab, Trouble,
};
use model::{LatencySource, LossBursts};
use std::time::Duration;

#[test]
fn a_deep_queue_shows_as_latency_under_load_from_the_best_source() {
    let cases = [
        (Up, "", LatencySource::Probe),
        (Direction::Down, "--udp --rate 12M", LatencySource::Probe),
        (Up, "real", LatencySource::Tcp),
        (Direction::Down, "real", LatencySource::TcpReceiver),
    ];
    in_parallel(cases, |(direction, flags, source)| {
        let lab =
            Lab::new("rate = '10M' \n delay = '20ms' \n queue = '300ms' \n congestion = 'reno'");
        let (pair, iperf3) = (Pair::in_lab(&lab, ""), lab.server.iperf3_server(""));
        let (target, flags) = if flags == "real" {
            (format!("{}:{}", pair.address, iperf3.port), "")
        } else {
            (pair.target(), flags)
        };
        let output = pair.client.run(format!(
            "test {target} --json --time 3 --max-latency 60ms --{} {flags}",
            direction.name()
        ));
        let run: model::Run = output.expect_code(3).parse();
        let latency = flow(&run, direction).latency.unwrap();
        let (idle, loaded) =
            (latency.before().unwrap().median_seconds, latency.loaded.unwrap().p99_seconds);
        assert_eq!((latency.source, run.checks[0].measured), (source, Some(loaded)));
        assert!(idle >= 0.02 && loaded > idle + 0.05, "{latency:?}");
        let intervals = &flow(&run, direction).intervals[..3];
        assert!(intervals.iter().all(|one| one.latency.is_some()), "{intervals:?}");
        assert!(intervals.iter().any(|one| one.latency.unwrap().source == source), "{intervals:?}");
        assert_eq!(latency.added.is_some(), source == LatencySource::Probe);
    });
}

#[test]
fn udp_above_the_links_rate_shows_rising_delay() {
    let lab = Lab::new("rate = '10M' \n queue = '500ms'");
    let run = Pair::in_lab(&lab, "").test("--udp --rate 20M --time 0.3");
    let stats = udp(&run, Up);
    assert!(stats.lost == Some(0) && stats.delay_rise_seconds > Some(0.05), "{stats:?}");
    assert!(flow(&run, Up).total.bits_per_second < 10e6, "the time includes the queue's draining");
}

#[test]
fn the_round_trip_is_of_the_whole_test_where_overload_drops_half_the_probes() {
    let lab = Lab::new("rate = '5M' \n delay = '20ms' \n queue = '200ms'");
    let run = Pair::in_lab(&lab, "").test("--udp --length 60 --rate 6M --time 3");
    let latency = flow(&run, Up).latency.unwrap();
    let added = latency.added.unwrap();
    assert!(udp(&run, Up).loss_percent() > Some(30.0) && !latency.is_sparse(), "{latency:?}");
    assert!(added.up_seconds > 0.15 && added.down_seconds < 0.05, "{latency:?}");
}

#[test]
fn the_queueing_is_put_on_the_way_that_has_it_and_points_to_diagnose() {
    in_parallel(Direction::ALL, |direction| {
        let lab = Lab::new("rate = '4M' \n delay = '10ms' \n queue = '250ms'");
        let (pair, way) = (Pair::in_lab(&lab, ""), direction.name());
        let output =
            pair.spawn(&format!("--{way} --udp --rate 6M --omit 1 --time 3")).wait().success();
        let intervals = output.stdout.lines().filter(|line| line.contains(&format!(" s  {way} ")));
        assert!(
            intervals.filter(|line| line.contains("round trip")).count() >= 2,
            "{}",
            output.stdout
        );
        assert!(!output.stdout.contains("idle") && !output.stdout.contains("TCP's estimate"));
        assert!(
            output
                .stderr
                .contains(&format!("'goodput diagnose iperf3://{} --{way}'", pair.target()))
        );
        let added = flow(&pair.served(1), direction).latency.unwrap().added.unwrap();
        let (loaded, free) = match direction {
            Up => (added.up_seconds, added.down_seconds),
            Direction::Down => (added.down_seconds, added.up_seconds),
        };
        assert!(loaded > 0.15 && free < loaded / 4.0, "{added:?}");
    });
}

#[test]
fn a_path_that_was_queueing_before_the_test_is_not_called_idle() {
    let lab = Lab::new("rate = '20M' \n delay = '10ms'");
    let pair = Pair::in_lab(&lab, "");
    let client = std::thread::scope(|scope| {
        scope.spawn(|| {
            lab.plant(Trouble::Delay(Duration::from_millis(80)), &[Up], Duration::from_secs(3))
        });
        pair.spawn("--udp --time 4 --json")
    });
    let run: model::Run = client.wait().success().parse();
    let latency = flow(&run, Up).latency.unwrap();
    assert!(
        latency.idle.is_none() && latency.congested.unwrap().median_seconds >= 0.09,
        "{latency:?}"
    );
    assert!(warning(&run, "already-congested").is_some());
}

#[test]
fn a_rate_that_collapses_partway_is_said() {
    let lab = Lab::new("rate = '20M' \n outage = { at = '2500ms', length = '2500ms' }");
    let pair = Pair::in_lab(&lab, "");
    lab.start_timeline();
    let run = pair.test("--time 7 --congestion cubic");
    let said = warning(&run, "rate-collapse").unwrap_or_else(|| panic!("{run:#?}"));
    assert!(said.contains("goodput diagnose"), "{said}");
}

#[test]
fn a_burst_allowance_is_told_from_the_steady_rate_after_it() {
    let lab =
        Lab::new("rate = '2M' \n peak_rate = '20M' \n burst_bytes = 4500000 \n queue = '200ms'");
    let run = Pair::in_lab(&lab, "").test("--time 8 --congestion cubic");
    let said = warning(&run, "burst-allowance").unwrap_or_else(|| panic!("{run:#?}"));
    assert!(said.contains("a steady 1.") && said.contains("goodput diagnose"), "{said}");
}

#[test]
fn loss_bursts_are_exact_with_reordering_and_at_both_ends_of_the_test() {
    in_parallel(Direction::ALL, |direction| {
        // On the way down, the router would number them after they were reordered.
        let lab = Lab::new("delay = '4ms' \n up.reorder = {share = '20%', by = '10ms'}");
        // Last first, since each rule numbers only the datagrams that reach it.
        for numbers in [495..500, 100..170, 50..51, 0..2] {
            lab.drop_datagrams(direction, numbers);
        }
        let flags = format!("--udp --{} --rate 4M --length 500 --blocks 500", direction.name());
        let run = Pair::in_lab(&lab, "").test(&flags);
        let stats = udp(&run, direction);
        assert_eq!(
            (stats.lost, stats.loss_bursts),
            (Some(78), Some(LossBursts { count: 4, longest: 70 }))
        );
        let variation = stats.delay_variation.unwrap();
        assert!(variation.p99_seconds > 0.009 || direction != Up, "{variation:?}");
    });
}

#[test]
fn the_summary_names_the_worst_interval_and_each_streams_loss_and_checks_jitter() {
    let lab = Lab::new("delay = '4ms' \n up.reorder = {share = '50%', by = '20ms'}");
    lab.drop_datagrams(Up, 150..170);
    let pair = Pair::in_lab(&lab, "");
    let flags = "--udp --streams 2 --rate 400K --length 500 --time 3";
    let text = pair.spawn(&format!("{flags} --max-jitter 2ms")).wait().expect_code(3).stdout;
    for words in [
        "lost in the interval 1.0-2.0 s",
        "#1 ",
        "#2 ",
        "Loss bursts 2, the longest of 10",
        "FAILED: --max-jitter",
    ] {
        assert!(text.contains(words), "no '{words}' in {text}");
    }
    pair.spawn("--udp --time 0.3 --max-jitter 1s").wait().success();
}
