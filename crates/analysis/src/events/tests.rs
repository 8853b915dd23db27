use super::*;
use std::net::IpAddr;

fn subject() -> Subject {
    Subject { target: Target::default(), began: Timestamp::UNIX_EPOCH }
}

fn start(event: &WatchEvent) -> f64 {
    event.time.duration_since(Timestamp::UNIX_EPOCH).as_secs_f64()
}

/// The path at one moment: the share that it loses up, its delay each way, and its rate.
#[derive(Clone, Copy)]
struct State {
    loss: f64,
    up: f64,
    down: f64,
    rate: f64,
}

const CLEAN: State = State { loss: 0.0, up: 0.01, down: 0.01, rate: 50e6 };

/// 100 probes and a train each second, with noise, and a far clock that is ahead and drifts.
fn watch(seconds: u32, seed: u64, path: impl Fn(f64) -> State) -> Vec<WatchEvent> {
    let (mut detector, mut random) = (Detector::new(subject()), fastrand::Rng::with_seed(seed));
    for n in 0..100 * seconds {
        let at = f64::from(n) / 100.0;
        let State { loss, up, down, rate } = path(at);
        let round_trip = up + down + 0.002 * random.f64();
        let answered = Fate::Answered { round_trip, up: Some(up + 500.0 + at * 1e-4) };
        detector.probe(
            at,
            if random.f64() < loss { Fate::Lost(Some(Directions::Up)) } else { answered },
        );
        if n % 100 == 0 || (n % 25 == 0 && detector.wants_train(Direction::Down)) {
            detector.train(at, Direction::Down, rate * (0.95 + 0.1 * random.f64()), false);
        }
    }
    detector.take_ended().into_iter().chain(detector.open()).collect()
}

#[test]
fn each_kind_is_one_event_with_its_start_length_and_direction() {
    let cases = [
        (State { loss: 1.0, ..CLEAN }, 0.5, EventKind::Outage, Directions::Up),
        (State { loss: 0.05, ..CLEAN }, 3.0, EventKind::Loss, Directions::Up),
        (State { down: 0.06, ..CLEAN }, 3.0, EventKind::Latency, Directions::Down),
        (State { up: 0.035, down: 0.035, ..CLEAN }, 20.0, EventKind::Latency, Directions::Both),
        (State { rate: 25e6, ..CLEAN }, 3.0, EventKind::Rate, Directions::Down),
    ];
    for (seed, (state, length, kind, direction)) in (0..20).zip(cases.into_iter().cycle()) {
        let from = 20.0 + seed as f64 * 0.37;
        let events =
            watch(60, seed, |at| if (from..from + length).contains(&at) { state } else { CLEAN });
        let [event] = &events[..] else { panic!("{events:#?}") };
        assert_eq!((event.kind, event.direction, event.ongoing), (kind, Some(direction), false));
        assert!(
            (start(event) - from).abs() < 1.0 && (event.seconds - length).abs() < 1.5,
            "{event:#?}"
        );
    }
}

#[test]
fn steady_loss_and_jitter_are_normal_and_worse_loss_still_shows() {
    for (seed, loss) in [(1, 0.0), (2, 0.01), (3, 0.04)] {
        assert_eq!(watch(1800, seed, |_| State { loss, ..CLEAN }), []);
    }
    let events = watch(200, 4, |at| State {
        loss: if (100.0..104.0).contains(&at) { 0.2 } else { 0.01 },
        ..CLEAN
    });
    assert!(events.len() == 1 && (start(&events[0]) - 100.0).abs() < 3.0, "{events:#?}");
}

#[test]
fn what_lasts_becomes_normal_and_what_has_not_ended_is_ongoing() {
    let worse = State { loss: 0.03, up: 0.05, rate: 10e6, ..CLEAN };
    let path = |at| if at < 700.0 { CLEAN } else { worse };
    let flags = |seconds| {
        Vec::from_iter(watch(seconds, 5, path).iter().map(|one| (one.ongoing, one.became_normal)))
    };
    assert_eq!(flags(760), [(true, false); 3]);
    assert_eq!(flags(2000), [(false, true); 3]);
}

#[test]
fn a_route_has_changed_once_traces_agree_and_not_behind_a_balancer() {
    let changes = |traces: &[[u8; 3]]| {
        let mut detector = RouteDetector::new(subject());
        let hops = |trace: &[u8; 3]| trace.map(|n| (n > 0).then(|| IpAddr::from([192, 0, 2, n])));
        let events = traces
            .iter()
            .zip(0..)
            .filter_map(|(trace, n)| detector.trace(f64::from(2 * n), &hops(trace)));
        Vec::from_iter(events.map(|event| (start(&event), event.hop.unwrap())))
    };
    let (old, new, silent) = ([1, 2, 9], [1, 3, 9], [1, 0, 0]);
    assert_eq!(
        changes(&[old, silent, old, new, silent, new, new, new, old, old, old]),
        [(5.0, 2), (15.0, 2)]
    );
    assert_eq!(changes(&[old, new, old, new, new, new, new, old]), []);
}
