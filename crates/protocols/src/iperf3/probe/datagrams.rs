//! The probe's exchanges over UDP. Each request is also a hello, so none depends on another.

use super::one_way::Exchange;
use engine::{ByteStream, Cancel, IO_TIMEOUT};
use os::Socket;
use std::{
    io,
    time::{Duration, Instant},
};
use wire::iperf3::{
    Cookie,
    extension::{StreamHello, Token},
};

/// The hello and the client's time. An answer is shorter: that time and the server's.
const REQUEST_BYTES: usize = 34;
const ANSWER_BYTES: usize = 16;

pub(in crate::iperf3) fn token_of(cookie: Cookie) -> Token {
    std::array::from_fn(|index| cookie.as_bytes()[index])
}

fn nanos(zero: Instant) -> [u8; 8] {
    (zero.elapsed().as_nanos() as u64).to_be_bytes()
}

pub(super) fn answer(socket: &Socket, zero: Instant, stop: &Cancel) -> io::Result<()> {
    socket.prepare()?;
    let (mut request, mut answer) = ([0; REQUEST_BYTES + 1], [0; ANSWER_BYTES]);
    while !stop.is_cancelled() {
        // An error is a timeout, or about one datagram.
        if socket.receive(&mut request, true).is_ok_and(|length| length == REQUEST_BYTES) {
            answer[..8].copy_from_slice(&request[REQUEST_BYTES - 8..REQUEST_BYTES]);
            answer[8..].copy_from_slice(&nanos(zero));
            let _ = socket.send(&answer);
        }
    }
    Ok(())
}

/// Sends one each `gap` for as long as that gives one, without waiting for the answers.
pub(super) fn exchange(
    socket: &Socket,
    token: Token,
    zero: Instant,
    stop: &Cancel,
    gap: impl Fn() -> Option<Duration>,
    mut on_answer: impl FnMut(Exchange),
) -> io::Result<()> {
    socket.prepare()?;
    let (hello, mut due, mut answer) =
        (StreamHello { token, index: 0 }.encode(), Instant::now(), [0; ANSWER_BYTES + 1]);
    while !stop.is_cancelled() {
        if Instant::now() >= due {
            let gap = gap().inspect(|_| _ = socket.send(&[&hello[..], &nanos(zero)].concat()));
            due = Instant::now() + gap.unwrap_or(IO_TIMEOUT);
        }
        let wait = due.saturating_duration_since(Instant::now()).min(IO_TIMEOUT);
        if os::wait::readable(socket, wait)?
            && socket.receive(&mut answer, false).is_ok_and(|length| length == ANSWER_BYTES)
        {
            let now = zero.elapsed().as_secs_f64();
            let [at, far] =
                [0, 1].map(|field| u64::from_be_bytes(answer.as_chunks().0[field]) as f64 / 1e9);
            (at <= now)
                .then(|| on_answer(Exchange { at, round_trip: now - at, up: Some(far - at) }));
        }
    }
    Ok(())
}
