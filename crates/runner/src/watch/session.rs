//! Probes and trains to a goodput server, for as long as one session lasts.

use super::{observer::Observer, pending::Pending, trains::Trains};
use engine::Cancel;
use model::{Direction, units::format_time};
use protocols::iperf3::watch::{Arrival, WatchSession, frame_bytes};
use std::time::{Duration, Instant};

/// Of the slower direction, as long as that gives enough.
const PROBE_SHARE: f64 = 0.006;
/// Fewer than 60 a second often miss the first second of 5% loss, and fewer than 40 all of 3 s.
const PROBES_PER_SECOND: std::ops::RangeInclusive<f64> = 60.0..=100.0;
const FEW_PROBES_PER_SECOND: f64 = 40.0;
const ANSWER_BYTES: usize = 19;
/// After this long a new session is tried, since a NAT may have forgotten this one.
const MAX_SILENCE: Duration = Duration::from_secs(20);
/// Trains wait while nothing has been answered for this long.
const ALIVE: Duration = Duration::from_secs(1);
/// With trains further apart, a short fall in rate is missed.
const MAX_USEFUL_PERIOD: f64 = 5.0;

fn probes_per_second(trains: &[Trains; 2], probe_bytes: f64) -> f64 {
    let slowest = trains.iter().filter_map(Trains::bytes_per_second).reduce(f64::min);
    let wanted = slowest.map_or(50.0, |rate| PROBE_SHARE * rate / probe_bytes);
    let allowed = trains.iter().filter_map(Trains::allowance).fold(f64::INFINITY, f64::min)
        / 2.0
        / probe_bytes;
    wanted.clamp(*PROBES_PER_SECOND.start(), *PROBES_PER_SECOND.end()).min(allowed).max(4.0)
}

/// Returns once the session has ended, has been silent for long, or is cancelled.
pub(super) fn run(
    mut session: WatchSession,
    trains: &mut [Trains; 2],
    observer: &mut Observer,
    cancel: &Cancel,
) {
    trains.iter_mut().for_each(|one| one.server_limit = session.max_bits_per_second as f64 / 8.0);
    let mut link = session.link();
    let (ipv6, mut pending) = (link.is_ipv6(), Pending::default());
    let probe_bytes = frame_bytes(ANSWER_BYTES, ipv6) as f64;
    let (mut probe_due, mut heard, mut path_clear) =
        (Instant::now(), Instant::now(), Instant::now());
    let (mut quiet, mut train_id, mut warned, mut warned_of_probes) = (false, 0u8, false, false);
    while !cancel.is_cancelled() && heard.elapsed() < MAX_SILENCE {
        let (now, at) = (Instant::now(), observer.now());
        let per_second = probes_per_second(trains, probe_bytes);
        if per_second < FEW_PROBES_PER_SECOND
            && at > 5.0
            && !std::mem::replace(&mut warned_of_probes, true)
        {
            let words = "the budget allows few probes, so light loss that lasts only seconds is missed; --budget raises it";
            observer.reporter.warn("few-probes", words);
        }
        if now >= probe_due {
            let gap = Duration::from_secs_f64(1.0 / per_second);
            link.send_probe(pending.add(at, Instant::now()), gap);
            probe_due = (probe_due + gap).max(now + gap / 2);
            // One at a time, since Wi-Fi carries both directions in turn.
            let may_send = !quiet && now >= path_clear && now - heard < ALIVE;
            let due = Direction::ALL.into_iter().filter(|_| may_send).find_map(|way| {
                let hurry = observer.detector.wants_train(way);
                Some((
                    way,
                    trains[way as usize].next(
                        at,
                        train_id,
                        per_second * probe_bytes,
                        hurry,
                        ipv6,
                    )?,
                ))
            });
            if let Some((way, train)) = due {
                match way {
                    Direction::Up => link.send_train(train),
                    Direction::Down => link.request_train(train),
                }
                let drain = Duration::from_secs_f64(trains[way as usize].drain_seconds());
                (train_id, probe_due) = (train_id.wrapping_add(1), probe_due.max(now + drain));
                path_clear = now + drain + Duration::from_millis(40);
            }
        }
        let wait = probe_due.saturating_duration_since(Instant::now()).min(Cancel::CHECK_EVERY);
        let received = link.receive(wait, &mut |arrival| match arrival {
            Arrival::Answer { number, at, count, server_seconds, quiet: asked } => {
                pending.answer(number, at, Some((count, server_seconds)));
                (heard, quiet) = (Instant::now(), asked);
            }
            Arrival::Beacon { last_number } => pending.beacon(last_number),
            Arrival::Train { id, dispersion } => {
                for way in Direction::ALL {
                    let Some(reading) = trains[way as usize].report(id, dispersion) else { continue };
                    observer.train(reading.at, way, reading.bits_per_second, reading.is_lower_bound);
                    let period = trains[way as usize].period(per_second * probe_bytes);
                    if period > MAX_USEFUL_PERIOD && observer.detector.wants_train(way) && !std::mem::replace(&mut warned, true) {
                        let words = format!(
                            "the budget allows a train {} only every {}, so a shorter fall in rate is missed; --budget raises it",
                            way.name(),
                            format_time(period)
                        );
                        observer.reporter.warn("few-trains", words);
                    }
                }
            }
        });
        observer.count_bytes(link.take_bytes());
        if received.is_err() {
            break;
        }
        pending.settle(Instant::now(), &mut |at, fate| observer.probe(at, fate));
    }
    let round_trip = observer.detector.normal_round_trip();
    pending.finish(Instant::now(), round_trip, &mut |at, fate| observer.probe(at, fate));
}
