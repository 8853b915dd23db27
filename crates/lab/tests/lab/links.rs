//! Rate, delay and windows, proved with iperf3 and ping.
//!
//! A busy machine can spoil any one measurement, so a link has several tries to show its rate.

use goodput_lab::{Direction, Lab};
use serde_json::Value;

fn iperf3(lab: &Lab, args: &str) -> Value {
    let server = lab.server.iperf3_server("-1");
    let line = format!("iperf3 -J -c {} -p {} {args}", lab.server.ipv4(), server.port);
    lab.client.run(line).success().json()
}

#[track_caller]
fn assert_rate(lab: &Lab, args: &str, low: f64, high: f64) {
    let mut rates = Vec::new();
    let reached = (0..8).any(|_| {
        let rate = iperf3(lab, args)["end"]["sum_received"]["bits_per_second"].as_f64().unwrap();
        rates.push(rate);
        (low..high).contains(&rate)
    });
    assert!(reached, "none of {rates:?} is from {low} to {high}");
}

#[test]
fn each_direction_carries_its_own_rate() {
    let lab = Lab::new("up.rate='20M'\ndown.rate='5M'\ncongestion='cubic'");
    for (direction, args) in [(Direction::Up, "-t 1"), (Direction::Down, "-t 1 -R")] {
        let truth = lab.scenario.tcp_bits_per_second(direction);
        assert_rate(&lab, args, 0.9 * truth, 1.1 * truth);
    }
}

#[test]
fn a_delayed_link_carries_its_rate_and_loses_nothing() {
    for offloads in [false, true] {
        let lab = Lab::new(format!("rate='10M'\ndelay='10ms'\noffloads={offloads}"));
        let truth = lab.scenario.tcp_bits_per_second(Direction::Up);
        assert_rate(&lab, "-t 2", 0.9 * truth, 1.1 * truth);
        assert_eq!(lab.relay_drops(), 0);
    }
}

#[test]
fn delay_is_the_round_trip_time() {
    let lab = Lab::new("delay='50ms'");
    for address in [lab.server.ipv4().to_string(), lab.server.ipv6().to_string()] {
        let text = lab.client.run(format!("ping -n -c 30 -i 0.02 {address}")).success().stdout;
        assert!(text.contains(" 0% packet loss") && text.contains("ttl=63"), "{text}");
        let least = text.rsplit(" = ").next().and_then(|times| times.split('/').next());
        let least: f64 = least.unwrap().parse().unwrap();
        assert!((50.0..55.0).contains(&least), "{text}");
    }
}

#[test]
fn a_small_receive_buffer_limits_a_delayed_link() {
    let lab = Lab::new("delay='50ms'\n[server_sysctl]\n'net.ipv4.tcp_rmem'='4096 65536 65536'");
    let whole_buffer = 65536.0 * 8.0 / 0.05;
    assert_rate(&lab, "-t 1", 0.1 * whole_buffer, 1.1 * whole_buffer);
}

#[test]
fn policers_drop_what_exceeds_their_rate() {
    for key in ["policer", "flow_policer"] {
        let lab = Lab::new(format!("up.{key}='1M'"));
        // The bucket starts with a second's worth.
        assert_rate(&lab, "-u -b 10M -t 1", 0.5e6, 2.5e6);
        assert!(lab.dropped(Direction::Up) > 100);
    }
}

#[test]
fn every_connection_gets_the_chosen_congestion_control() {
    for scenario in ["routers=0", "nat=true", "routers=2\nmtu=1400"] {
        let lab = Lab::new(format!("{scenario}\ncongestion='reno'"));
        let end = &iperf3(&lab, "-n 1M")["end"];
        assert_eq!(end["sender_tcp_congestion"], "reno");
        assert_eq!(end["receiver_tcp_congestion"], "reno");
    }
}
