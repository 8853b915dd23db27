//! The search on a model of a link: a queue, other traffic, steady loss.

use super::*;
use model::{Flow, Interval, Measure, Role, Transport, UdpSample, UdpStats};
use proptest::{prelude::*, test_runner::RngSeed};

const DATAGRAM_BITS: f64 = 8.0 * 1448.0;

#[derive(Debug, Clone, Copy)]
struct Model {
    link: f64,
    other: f64,
    queue_seconds: f64,
    loss: f64,
    tcp: f64,
    sender: f64,
}

const PLAIN: Model =
    Model { link: 100e6, other: 0.0, queue_seconds: 0.02, loss: 0.0, tcp: 98e6, sender: 1e12 };
const OPTIONS: Options = Options {
    direction: Direction::Up,
    max_bits_per_second: None,
    loss_percent: 1.0,
    step_seconds: None,
};

impl Model {
    fn run(&self, request: &Request) -> Run {
        let time = jiff::Timestamp::UNIX_EPOCH;
        let mut run = Run::new("id".into(), time, Role::Client, "host".into(), request);
        let seconds = request.plan.time.unwrap().as_secs_f64();
        let asked = request.plan.rate_bits_per_second.map_or(f64::MAX, |rate| rate as f64);
        run.up = Some(match request.plan.transport {
            Transport::Udp => self.udp(asked.min(self.sender), seconds),
            _ => {
                let bits_per_second = self.tcp.min(asked);
                Flow {
                    total: Measure { bits_per_second, seconds, ..Default::default() },
                    ..Default::default()
                }
            }
        });
        run
    }

    fn udp(&self, sent: f64, seconds: f64) -> Flow {
        let offered = sent * (1.0 - self.loss);
        let excess = ((offered + self.other) / self.link - 1.0).max(0.0);
        let arriving = offered / (1.0 + excess);
        let delay = |at: f64| (excess * at * seconds).min(self.queue_seconds);
        let count = |rate: f64, seconds: f64| (rate * seconds / DATAGRAM_BITS).round() as u64;
        let (sent, received) = (count(sent, seconds), count(arriving, seconds + delay(1.0)));
        let intervals = (0..(10.0 * seconds).round() as u32).map(|n| {
            let [start, end] = [n, n + 1].map(|tenths| f64::from(tenths) / 10.0);
            let datagrams = count(arriving, end) - count(arriving, start);
            let udp = Some(UdpSample { datagrams, ..Default::default() });
            Interval { udp, ..Interval::new(start, end, datagrams * 1448, Default::default()) }
        });
        let udp = UdpStats {
            received: Some(received.min(sent)),
            lost: Some(sent.saturating_sub(received)),
            datagram_bytes: Some(1448),
            delay_rise_seconds: Some(delay(0.875) - delay(0.125)),
            queue_delay_seconds: Some(delay(0.5)),
            ..Default::default()
        };
        let total =
            Measure { bits_per_second: arriving, seconds, udp: Some(udp), ..Default::default() };
        Flow { total, intervals: intervals.collect(), ..Default::default() }
    }
}

/// `link` gives the model for each attempt, counted from 0.
fn search_changing(options: Options, link: impl Fn(usize) -> Model) -> Capacity {
    let mut search = Search::new(Request::default(), options);
    for count in 0.. {
        let Some(attempt) = search.next_attempt() else { break };
        assert!(count < 40, "the search does not end");
        search.record(&attempt, &link(count).run(&attempt.request));
    }
    search.finish(false)
}

fn search(model: Model, options: Options) -> Capacity {
    search_changing(options, |_| model)
}

#[track_caller]
fn assert_within(percent: f64, found: Option<f64>, truth: f64, capacity: &Capacity) {
    let close = found.is_some_and(|rate| (rate / truth - 1.0).abs() <= percent / 100.0);
    assert!(close, "{found:?} for {truth}: {capacity:#?}");
}

#[test]
fn the_wait_in_a_plain_iperf3_servers_time_does_not_lower_the_capacity() {
    let mut search = Search::new(Request::default(), OPTIONS);
    while let Some(attempt) = search.next_attempt() {
        let mut run = Model { queue_seconds: 0.002, ..PLAIN }.run(&attempt.request);
        let Flow { total, intervals, .. } = run.up.as_mut().unwrap();
        intervals.clear();
        if total.udp.as_ref().is_some_and(|udp| udp.lost > Some(0)) {
            total.bits_per_second *= total.seconds / (total.seconds + 0.05);
            (total.sender_seconds, total.seconds) = (Some(total.seconds), total.seconds + 0.05);
        }
        search.record(&attempt, &run);
    }
    let found = search.finish(false);
    assert_within(1.0, found.bits_per_second, PLAIN.link, &found);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, cases: 200, ..ProptestConfig::default() })]

    #[test]
    fn any_link_is_found_within_two_percent(
        exponent in 6.7..9.5, queue_seconds in 0.001..2.0, loss in 0.0..0.004, tcp_share in 0.02..1.2,
    ) {
        let link = 10f64.powf(exponent);
        let found = search(Model { link, queue_seconds, loss, tcp: link * tcp_share, ..PLAIN }, OPTIONS);
        assert_within(2.0, found.bits_per_second, link, &found);
        prop_assert_eq!(found.limit, Some(Limit::Path));
        prop_assert!(found.steps.iter().map(|step| step.seconds).sum::<f64>() < 17.0);
    }

    #[test]
    fn what_paced_traffic_leaves_is_found_within_ten_percent(
        share in 0.05..0.8, queue_seconds in 0.01..0.5, tcp_share in 0.5..1.3,
    ) {
        let (other, free) = (share * PLAIN.link, (1.0 - share) * PLAIN.link);
        let found = search(Model { other, queue_seconds, tcp: free * tcp_share, ..PLAIN }, OPTIONS);
        assert_within(10.0, found.available_bits_per_second, free, &found);
    }

    #[test]
    fn no_step_exceeds_the_rate_allowed(max_rate in 1_000_000..200_000_000u64, tcp in 1e6..1e8) {
        let found = search(Model { tcp, ..PLAIN }, Options { max_bits_per_second: Some(max_rate), ..OPTIONS });
        prop_assert!(found.steps.iter().all(|step| step.bits_per_second <= max_rate as f64));
        assert_within(2.0, found.bits_per_second, PLAIN.link.min(max_rate as f64), &found);
        prop_assert!(max_rate > 99_000_000 || found.limit == Some(Limit::MaxRate));
    }
}

#[test]
fn it_starts_just_below_tcp_and_confirms_with_a_longer_step() {
    let found = search(PLAIN, OPTIONS);
    let confirm = found.steps.iter().find(|step| step.phase == Phase::Confirm).unwrap();
    assert_eq!(found.steps[0].bits_per_second, 0.95 * PLAIN.tcp);
    assert!(confirm.seconds > 2.0 * found.steps[0].seconds);
    assert_eq!(found.bits_per_second, Some(confirm.sent_bits_per_second));
}

#[test]
fn steady_loss_above_the_threshold_is_not_taken_for_congestion() {
    let found = search(Model { loss: 0.03, tcp: 10e6, ..PLAIN }, OPTIONS);
    assert_within(4.0, found.bits_per_second, PLAIN.link, &found);
    assert_within(10.0, found.background_loss_percent, 3.0, &found);
    assert_eq!(found.warnings[0].code, "background-loss");
}

#[test]
fn one_bad_moment_does_not_end_the_search_low() {
    for bad in 1..8 {
        let link =
            |count| Model { link: if count == bad { 15e6 } else { 100e6 }, tcp: 30e6, ..PLAIN };
        let found = search_changing(OPTIONS, link);
        assert_within(2.0, found.bits_per_second, 100e6, &found);
    }
}

#[test]
fn a_sender_at_its_limit_is_named() {
    let found = search(Model { sender: 40e6, tcp: 39e6, ..PLAIN }, OPTIONS);
    assert_within(1.0, found.bits_per_second, 40e6, &found);
    assert_eq!(found.limit, Some(Limit::Sender));
}

#[test]
fn a_path_that_drops_all_udp_is_an_error_and_no_figure() {
    let found = search(Model { loss: 1.0, ..PLAIN }, OPTIONS);
    assert_eq!(found.bits_per_second, None);
    assert!(found.error.unwrap().contains("firewall"));
}

#[test]
fn only_a_long_step_with_lasting_heavy_loss_is_stopped() {
    let stops = |step_seconds, lost| {
        let mut search = Search::new(Request::default(), Options { step_seconds, ..OPTIONS });
        let tcp = search.next_attempt().unwrap();
        search.record(&tcp, &PLAIN.run(&tcp.request));
        let udp = Some(UdpSample { datagrams: 100, lost: Some(lost), ..Default::default() });
        let interval = Interval { end: 0.5, udp, ..Default::default() };
        search.next_attempt().unwrap().should_stop(&vec![interval; 5])
    };
    assert_eq!([stops(Some(5.0), 30), stops(Some(5.0), 2), stops(None, 30)], [true, false, false]);
}
