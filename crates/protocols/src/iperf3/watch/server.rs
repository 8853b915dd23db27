//! The server's end of a watch: it answers probes, times trains, and sends those asked for.

use super::Stream;
use crate::{
    iperf3::control::Control,
    server::{Context, TestSlot},
};
use engine::Cancel;
use model::Plan;
use os::Socket;
use session::{Error, ErrorCode};
use std::time::{Duration, Instant};
use wire::iperf3::{
    extension::{Note, Token},
    watch::{Datagram, frame_bytes},
};

const BEACONS: u32 = 3;

/// Runs until the client leaves or falls silent, or a limit ends it.
pub(in crate::iperf3) fn answer(
    context: &Context,
    control: &mut Control,
    socket: &Socket,
    token: Token,
    slot: &TestSlot,
) -> Result<(), Error> {
    let max_bits_per_second = context.config.limits.rate_bits_per_second;
    control.send(Note::Watching { max_bits_per_second })?;
    let (mut stream, mut limiter, mut arrived) = (Stream::new(socket), slot.limiter(), Vec::new());
    let (zero, mut count, mut quiet) = (Instant::now(), 0u16, false);
    let (mut heard, mut last_number, mut gap, mut beacons) =
        (zero, 0, Cancel::CHECK_EVERY, BEACONS);
    let mut checked = zero;
    loop {
        let beacon_due = heard + Duration::from_millis(30) + gap * (3 + beacons);
        let wait = if beacons < BEACONS {
            beacon_due.saturating_duration_since(Instant::now())
        } else {
            Duration::MAX
        };
        stream.receive(wait.min(Cancel::CHECK_EVERY), &mut arrived);
        for (datagram, at) in arrived.drain(..) {
            match datagram {
                Datagram::Probe { number, gap_millis } => {
                    (heard, last_number, beacons) = (at, number, 0);
                    (count, gap) =
                        (count.wrapping_add(1), Duration::from_millis(gap_millis.into()));
                    let arrived_micros = at.saturating_duration_since(zero).as_micros() as u64;
                    let held_micros = at.elapsed().as_micros().try_into().unwrap_or(u32::MAX);
                    stream.send(Datagram::Answer {
                        number,
                        count,
                        arrived_micros,
                        held_micros,
                        quiet,
                    });
                }
                Datagram::TrainRequest { train, proof } if token.starts_with(&proof) => {
                    let bytes = u64::from(train.count)
                        * frame_bytes(train.datagram_bytes.into(), stream.ipv6);
                    limiter.check(
                        (stream.sent_bytes + bytes).max(stream.received_bytes),
                        Instant::now(),
                    )?;
                    stream.send_train(train);
                }
                report @ Datagram::TrainReport { .. } => stream.send(report),
                _ => {}
            }
        }
        let now = Instant::now();
        if beacons < BEACONS && now >= heard + Duration::from_millis(30) + gap * (3 + beacons) {
            beacons += 1;
            stream.send(Datagram::Beacon { last_number });
        }
        if now - checked < Cancel::CHECK_EVERY {
            continue;
        }
        (checked, quiet) = (now, slot.is_beside_exclusive());
        limiter.check(stream.sent_bytes.max(stream.received_bytes), now)?;
        control.poll("the watch to end")?;
        if context.cancel.is_cancelled() {
            return Err(Error::interrupted());
        } else if now.saturating_duration_since(heard) > Plan::DEFAULT_MAX_OUTAGE {
            return Err(Error::new(ErrorCode::Lost, "the client has gone"));
        }
    }
}
