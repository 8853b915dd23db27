//! Watching a host that cannot be pinged, by TCP's handshake with its server.

use super::observer::Observer;
use analysis::events::Fate;
use engine::Cancel;
use model::{Plan, watch::WatchMethod};
use os::connect::{ConnectError, Dialer};
use std::{
    net::SocketAddr,
    time::{Duration, Instant},
};

/// Each may leave a line in the server's log.
const GAP: Duration = Duration::from_secs(1);
/// After a second, TCP would send its SYN again and hide the loss.
const TIMEOUT: Duration = Duration::from_millis(950);
/// Of a handshake and its close, sent and received.
const FRAME_BYTES: [u64; 2] = [272, 140];

/// Fails if the first connection does. `on_answer` is called once that has succeeded.
pub(super) fn run(
    address: SocketAddr,
    plan: &Plan,
    observer: &mut Observer,
    cancel: &Cancel,
    on_answer: &mut dyn FnMut(&mut Observer, WatchMethod),
) -> Result<(), ConnectError> {
    let (mut dialer, stop) = (Dialer::for_control(plan), || cancel.is_cancelled());
    dialer.options.tos = plan.tos;
    dialer.connect(address, &stop)?;
    on_answer(observer, WatchMethod::Connect);
    dialer.timeout = TIMEOUT;
    let mut began = Instant::now();
    while cancel.sleep(GAP.saturating_sub(began.elapsed())) {
        let at = observer.now();
        began = Instant::now();
        let fate = match dialer.connect(address, &stop) {
            Ok(_) => Fate::Answered { round_trip: began.elapsed().as_secs_f64(), up: None },
            Err(ConnectError::Refused { .. }) => Fate::ServerDown,
            Err(ConnectError::Stopped) => break,
            Err(_) => Fate::Lost(None),
        };
        observer.count_bytes(if matches!(fate, Fate::Answered { .. }) {
            FRAME_BYTES
        } else {
            [74, 0]
        });
        observer.probe(at, fate);
    }
    Ok(())
}
