//! `--connect-only`: TCP handshakes are timed, and nothing is sent.

use super::{Detail, Extras, StreamInfo, connect};
use engine::Cancel;
use model::Request;
use session::{Error, Watcher};
use std::{sync::Arc, time::Instant};
use wire::iperf2::{Header, Transit};

/// Opens and closes the plan's streams once in each interval, `rounds` times or until the time is
/// up. Returns the handshakes' times. A round that fails goes to `failed`, and the next follows.
pub fn time_connects(
    Request { target, plan, .. }: &Request,
    extras: &Extras,
    rounds: u64,
    cancel: &Cancel,
    watcher: &mut dyn Watcher,
    failed: &mut dyn FnMut(Error),
) -> Transit {
    let (mut times, mut due) = (Transit::default(), Instant::now());
    let end = plan.time.map(|time| due + time);
    let header =
        Header { tos: plan.tos, quick_ack: extras.instruments.quick_ack, ..Header::default() };
    for _ in 0..rounds {
        let pause = due.saturating_duration_since(Instant::now());
        if end.is_some_and(|end| due >= end) || !cancel.sleep(pause) {
            break;
        }
        match connect::streams(target, plan, extras, &header, cancel) {
            Ok(data_sockets) => {
                for (data_socket, number) in data_sockets.into_iter().zip(1..) {
                    let info = StreamInfo { number, sends: true, ..data_socket.info };
                    times.add(info.connect_time.unwrap_or_default().as_secs_f64());
                    watcher.detail(&Detail::Opened(Arc::new(info)));
                }
            }
            Err(_) if cancel.is_cancelled() => break,
            Err(error) => failed(error),
        }
        due = Instant::now().max(due + plan.interval.unwrap_or_default());
    }
    times
}
