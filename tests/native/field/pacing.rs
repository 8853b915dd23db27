use crate::support::*;
use lab::{
    Direction::{self, Up},
    Lab, Signal,
};
use std::time::Duration;

#[test]
fn case_13_paced_udp_passes_a_ten_packet_queue() {
    let lab = Lab::new("rate = '110M' \n queue = 10 \n burst_bytes = 3028");
    let pair = Pair::in_lab(&lab, "");
    best_of_five(|| {
        let loss = udp(&pair.test("--udp --rate 100M --time 1"), Up).loss_percent().unwrap();
        (loss < 0.1).then_some(()).ok_or(format!("{loss}% lost"))
    });
}

#[test]
fn case_17_intervals_on_a_slow_link_show_what_was_delivered() {
    in_parallel([(Up, true), (Up, false), (Direction::Down, false)], |(direction, real_server)| {
        let lab = Lab::new("rate = '512k' \n queue = 100");
        let (pair, iperf3) = (Pair::in_lab(&lab, ""), lab.server.iperf3_server(""));
        let target =
            if real_server { format!("{}:{}", pair.address, iperf3.port) } else { pair.target() };
        let run = test(
            &pair.client,
            &target,
            &format!("--time 3 --congestion reno --{}", direction.name()),
        );
        let truth = lab.scenario.tcp_bits_per_second(direction);
        for interval in &flow(&run, direction).intervals[..3] {
            lab::assert_near(interval.bits_per_second, truth, 0.25);
        }
    });
}

#[test]
fn a_stall_is_not_followed_by_a_burst_and_the_shortfall_is_reported() {
    let pair = Pair::local("");
    let client = pair.running("--udp --rate 10M --time 2");
    client.signal(Signal::Stop);
    std::thread::sleep(Duration::from_millis(500));
    client.signal(Signal::Continue);
    let run = finished(&client.wait().success());
    let flow = flow(&run, Up);
    assert!(
        flow.pacing.unwrap().achieved_bits_per_second < 8e6
            && warning(&run, "rate-not-reached").is_some()
    );
    let fastest = flow.intervals.windows(5).map(|five| {
        five.iter().skip(1).fold(five[0].clone(), |all, next| all.joined(next)).bits_per_second
    });
    assert!(fastest.clone().all(|rate| rate < 12e6), "{:?}", fastest.collect::<Vec<_>>());
}
