//! A new connection for each request.

use super::{
    GiveUp, Pace, receive_all, send_all,
    timing::{Account, Clock, Schedule, oversleep},
};
use crate::{ByteStream, Worker};
use os::Socket;
use portable_atomic::AtomicU64;
use std::{io, sync::atomic::Ordering, time::Instant};

/// The streams share one schedule, and whichever is free takes its next request. A connection that
/// waits to retransmit then holds up no other.
#[derive(Debug, Default)]
pub struct Tickets {
    taken: AtomicU64,
    streams_ended: AtomicU64,
}

/// A transaction runs from before `connect`, which gives `None` if it gave up, to the response's
/// last byte. `preface` goes before each request, and is not counted.
pub fn request_by_connections(
    worker: &mut Worker,
    pace: Pace,
    tickets: &Tickets,
    (preface, request, response_bytes): (&[u8], Vec<u8>, usize),
    connect: impl Fn(GiveUp) -> io::Result<Option<Socket>>,
) -> io::Result<()> {
    let (clock, streams) = (Clock::start(worker), worker.job().streams);
    let schedule = match pace {
        Pace::PerSecond(rate) => Some(Schedule { first: clock.start, gap_seconds: 1.0 / rate }),
        Pace::Bursts { .. } => None,
    };
    let mut account = Account::new(worker, &clock, request.len());
    let request = [preface, &request].concat();
    let (mut response, mut oversleep) = (vec![0; response_bytes], oversleep());
    let mut run = || loop {
        let due = schedule.map_or_else(Instant::now, |schedule| {
            schedule.due(tickets.taken.fetch_add(1, Ordering::Relaxed) + 1)
        });
        let gap = schedule.map(|schedule| schedule.gap() * streams).unwrap_or_default();
        let goes_on = clock.await_due(due, gap, &mut oversleep);
        if clock.is_due(due) {
            account.asked(due);
        }
        let give_up = || clock.is_over() || account.has_stalled();
        let Some(socket) = goes_on.then(|| connect(&give_up)).transpose()?.flatten() else {
            return io::Result::Ok(());
        };
        socket.prepare()?;
        if !send_all(&socket, &request, &give_up)?
            || !receive_all(&socket, &mut response, &give_up)?
        {
            return Ok(());
        }
        account.answered(due);
        // The end that closes first keeps the port for a minute, and a client has few.
        let _ = socket.receive(&mut [0], true);
    };
    let result = run();
    let is_last = tickets.streams_ended.fetch_add(1, Ordering::AcqRel) + 1 == u64::from(streams);
    if let Some(schedule) = schedule.filter(|_| is_last) {
        account.due += schedule.measured_after(tickets.taken.load(Ordering::Relaxed), &clock);
    }
    account.close(result, schedule.is_some())
}
