use super::*;
use jiff::tz::TimeZone;
use model::{
    Basis, Direction, Flow, Interval, Latency, LatencySource, Quantiles, Request, Role, Run,
    Startup, TcpStats,
};

const MB: u64 = 1_000_000;

fn hour(hour: u32) -> ZonedDateTime {
    let midnight = 20_000 * 86_400;
    Timestamp::from_second(midnight + i64::from(hour) * 3600)
        .unwrap()
        .to_zoned_datetime(TimeZone::UTC)
}

fn sample_with(at: u32, bytes: u64, seconds: f64, change: impl FnOnce(&mut Flow)) -> Sample {
    let mut run =
        Run::new("r".into(), hour(at).timestamp(), Role::Client, "a".into(), &Request::default());
    let flow = run.up.insert(Flow::default());
    (flow.total.bits_per_second, flow.total.seconds) = (bytes as f64 * 8.0 / seconds, seconds);
    change(flow);
    Sample::of(&run, Direction::Up, &TimeZone::UTC).unwrap()
}

/// A run of 10 MB.
fn sample(at: u32, seconds: f64) -> Sample {
    sample_with(at, 10 * MB, seconds, |_| {})
}

/// Seeded noise, roughly normal, with a standard deviation of 1.
fn noise() -> impl FnMut() -> f64 {
    let mut state = 0x2545_f491_4f6c_dd1d_u64;
    let mut uniform = move || {
        state =
            state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 11) as f64 / (1u64 << 53) as f64
    };
    move || (0..12).map(|_| uniform()).sum::<f64>() - 6.0
}

#[track_caller]
fn assert_within(actual: f64, expected: f64, share: f64) {
    assert!((actual / expected - 1.0).abs() <= share, "{actual} is not near {expected}");
}

#[test]
fn no_run_gives_no_prediction_and_one_run_no_range() {
    assert_eq!(predict(&[], MB, &hour(0)), None);
    let one = predict(&[sample(0, 2.0)], 100 * MB, &hour(1)).unwrap();
    assert_within(one.seconds, 20.0, 1e-9);
    assert_eq!((one.low_seconds, one.high_seconds, one.backtest), (None, None, None));
}

#[test]
fn the_range_is_students_prediction_interval() {
    // ln 1.1 = 0.09531 is the deviation; t(0.9, 2) = 1.8856; sqrt(1 + 1/3) = 1.1547.
    let samples = [sample(0, 1.0 / 1.1), sample(1, 1.0), sample(2, 1.1)];
    let prediction = predict(&samples, 1000 * MB, &hour(3)).unwrap();
    assert_within(prediction.seconds, 100.0, 1e-9);
    assert_within(prediction.low_seconds.unwrap(), 81.26, 1e-3);
    assert_within(prediction.high_seconds.unwrap(), 123.06, 1e-3);
}

#[test]
fn logging_in_is_paid_once() {
    let startup = Startup { login_seconds: Some(3.0), ..Startup::default() };
    let run = sample_with(0, 10 * MB, 1.0, |flow| flow.startup = Some(startup));
    let prediction = predict(&[run], 100 * MB, &hour(1)).unwrap();
    assert_within(prediction.seconds, 13.0, 1e-9);
    assert_within(prediction.bits_per_second, 80e6, 1e-9);
}

#[test]
fn a_slow_first_second_is_paid_once() {
    let run = sample_with(0, 42 * MB, 5.0, |flow| {
        let second = |(n, megabytes)| Interval::new(n, n + 1.0, megabytes * MB, Basis::Receiver);
        flow.intervals = [(0.0, 2), (1.0, 10), (2.0, 10), (3.0, 10), (4.0, 10)].map(second).into();
    });
    assert_within(predict(&[run], 1000 * MB, &hour(1)).unwrap().seconds, 100.8, 1e-9);
}

#[test]
fn a_short_run_is_corrected_for_slow_start() {
    // 16 first windows fill the path. The rounds of 1, 2, 4 and 8 lose 4 - 15/16 round trips,
    // and the last answer takes one more.
    let (rate, lost) = (16.0 * 14_480.0 / 0.1, 0.406_25);
    let tcp = TcpStats { base_rtt_seconds: Some(0.1), ..TcpStats::default() };
    let run = sample_with(0, 2 * MB, 2e6 / rate + lost, |flow| flow.total.tcp = Some(tcp));
    assert_within(predict(&[run], 500 * MB, &hour(1)).unwrap().seconds, 500e6 / rate + lost, 1e-3);
    assert!(predict(&[run], 10_000, &hour(1)).unwrap().seconds < 0.11, "one window has no ramp");
}

#[test]
fn a_receiver_takes_the_round_trip_from_the_idle_latency() {
    let latency = Latency::new(LatencySource::TcpReceiver, Quantiles::of([0.04]), None);
    let tcp = TcpStats { base_rtt_seconds: Some(0.04), ..TcpStats::default() };
    let receiver = sample_with(0, 20 * MB, 1.0, |flow| flow.latency = Some(latency));
    assert_eq!(receiver, sample_with(0, 20 * MB, 1.0, |flow| flow.total.tcp = Some(tcp)));
    assert!(!receiver.too_short && sample_with(0, 20 * MB, 1.0, |_| {}).too_short);
}

#[test]
fn the_range_holds_eight_in_ten() {
    let mut noise = noise();
    for runs in [3, 5, 25] {
        let mut seconds = || (0.1 * noise()).exp();
        let inside = (0..400).filter(|_| {
            let samples: Vec<_> = (0..runs).map(|at| sample(at, seconds())).collect();
            let at = Moment::of(&hour(runs));
            let estimate = Estimate::of(&samples, 1e7, Weighting::default(), at).unwrap();
            let [low, high] = estimate.range.unwrap();
            (low..high).contains(&seconds())
        });
        assert_within(inside.count() as f64 / 400.0, 0.8, 0.08);
    }
}

#[test]
fn mere_noise_gets_equal_weights() {
    let mut noise = noise();
    let samples: Vec<_> = (0..100).map(|at| sample(at, 1.0 + 0.05 * noise())).collect();
    let prediction = predict(&samples, 10 * MB, &hour(100)).unwrap();
    assert_eq!(prediction.weighting, Weighting::default());
    let backtest = prediction.backtest.unwrap();
    assert_eq!(backtest.runs, 98);
    assert_within(backtest.median_error_percent, 0.6745 * 5.0, 0.25);
}

#[test]
fn after_an_upgrade_recent_runs_count_most() {
    let mut noise = noise();
    let pace = |at| if at < 30 { 4.0 } else { 1.0 };
    let samples: Vec<_> = (0..42).map(|at| sample(at, pace(at) * (1.0 + 0.02 * noise()))).collect();
    let prediction = predict(&samples, 100 * MB, &hour(42)).unwrap();
    assert!(prediction.weighting.recent);
    assert_within(prediction.seconds, 10.0, 0.05);
}

#[test]
fn busy_evenings_count_for_the_hours_that_a_transfer_spans() {
    let mut noise = noise();
    let pace = |at| if at % 24 >= 16 { 3.0 } else { 1.0 };
    let samples: Vec<_> =
        (0..120).map(|at| sample(at, pace(at) * (1.0 + 0.02 * noise()))).collect();
    let seconds = |bytes, at: u32| predict(&samples, bytes, &hour(120 + at)).unwrap().seconds;
    assert_within(seconds(100 * MB, 8), 10.0, 0.05);
    assert_within(seconds(100 * MB, 20), 30.0, 0.05);
    let a_days_worth = (16 * 3600 + 8 * 1200) * 10 * MB;
    assert_within(seconds(3 * a_days_worth, 20), 3.0 * 86_400.0, 0.05);
}

#[test]
fn tiny_runs_count_only_for_tiny_transfers() {
    let samples = vec![sample_with(0, 1000, 0.01, |_| {}), sample(1, 1.0)];
    assert_eq!(Sample::representative(samples.clone(), 500 * MB), samples[1..]);
    assert_eq!(Sample::representative(samples.clone(), 2000), samples);
}

#[test]
fn a_burst_allowance_speeds_only_the_start_of_a_transfer() {
    let megabytes = [12.5, 10.0, 1.25, 1.25, 1.25, 1.25, 1.25, 1.25, 1.25, 1.25];
    let samples = [sample_with(0, 32_500_000, 10.0, |flow| {
        let second = |(n, size): (u32, f64)| {
            Interval::new(n.into(), (n + 1).into(), (size * 1e6) as u64, Basis::Receiver)
        };
        flow.intervals = (0..).zip(megabytes).map(second).collect();
    })];
    for (bytes, seconds) in [(10 * MB, 0.8), (100 * MB, 64.0), (2_000_020 * MB, 1_600_000.0)] {
        assert_within(predict(&samples, bytes, &hour(1)).unwrap().seconds, seconds, 1e-6);
    }
    let with_short = vec![samples[0], sample_with(1, 20_000_000, 1.6, |_| {})];
    assert_eq!(Sample::representative(with_short.clone(), 2000 * MB), samples);
    assert_eq!(Sample::representative(with_short.clone(), 10 * MB), with_short);
}
