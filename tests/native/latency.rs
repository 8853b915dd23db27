use crate::support::*;
use lab::{
    Direction::{self, Up},
    Lab,
};
use model::LatencySource;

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
            (latency.idle.unwrap().median_seconds, latency.loaded.unwrap().p99_seconds);
        assert_eq!((latency.source, run.checks[0].measured), (source, Some(loaded)));
        assert!(idle >= 0.02 && loaded > idle + 0.05, "{latency:?}");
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
