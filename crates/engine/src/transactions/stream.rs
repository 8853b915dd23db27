//! Requests and responses of fixed sizes on a byte stream.

use super::{GiveUp, Pace, Requests, Responses, Spin};
use crate::{ByteStream, Worker};
use std::{io, time::Duration};

/// Returns false if it gave up.
pub fn send_all(stream: &dyn ByteStream, data: &[u8], give_up: GiveUp) -> io::Result<bool> {
    repeat(data.len(), give_up, |done| stream.send(&data[done..]))
}

/// The same for a read. The stream's end is an `UnexpectedEof`.
pub fn receive_all(
    stream: &dyn ByteStream,
    buffer: &mut [u8],
    give_up: GiveUp,
) -> io::Result<bool> {
    repeat(buffer.len(), give_up, |done| stream.receive(&mut buffer[done..], true))
}

fn repeat(
    length: usize,
    give_up: GiveUp,
    mut step: impl FnMut(usize) -> io::Result<usize>,
) -> io::Result<bool> {
    let mut done = 0;
    loop {
        match step(done) {
            Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
            Ok(moved) => done += moved,
            Err(error) if !os::is_retry(&error) => return Err(error),
            Err(_) => {}
        }
        if done == length || give_up() {
            return Ok(done == length);
        }
    }
}

struct Half<'a, F, S> {
    stream: &'a dyn ByteStream,
    buffer: Vec<u8>,
    received: u64,
    hook: F,
    spin: S,
}

impl<F: FnMut(&mut [u8], u64) + Send> Requests for Half<'_, F, ()> {
    fn send(&mut self, number: u64, give_up: GiveUp) -> io::Result<bool> {
        (self.hook)(&mut self.buffer, number);
        send_all(self.stream, &self.buffer, give_up)
    }
}

impl<F: FnMut(&[u8], Duration) -> io::Result<()>> Responses for Half<'_, F, &mut Spin> {
    fn receive(&mut self, give_up: GiveUp) -> io::Result<Option<u64>> {
        let is_whole = self.spin.receive_all(self.stream, &mut self.buffer, give_up)?;
        self.received += u64::from(is_whole);
        Ok(is_whole.then_some(self.received))
    }

    fn timed(&mut self, round_trip: Duration) -> io::Result<()> {
        (self.hook)(&self.buffer, round_trip)
    }
}

/// `mark` writes a protocol's header, and `check` reads the one that comes back.
pub fn request_on_stream(
    worker: &mut Worker,
    stream: &dyn ByteStream,
    pace: Pace,
    (request, response_bytes): (Vec<u8>, usize),
    mark: impl FnMut(&mut [u8], u64) + Send,
    check: impl FnMut(&[u8], Duration) -> io::Result<()>,
) -> io::Result<()> {
    let is_back_to_back = matches!(pace, Pace::Bursts { period: Duration::ZERO, .. });
    let mut spin = if is_back_to_back { Spin::of(worker) } else { Spin::never() };
    let responses =
        Half { stream, buffer: vec![0; response_bytes], received: 0, hook: check, spin: &mut spin };
    let result = pace.run(
        worker,
        request.len(),
        Half { stream, buffer: request, received: 0, hook: mark, spin: () },
        responses,
    );
    spin.report(worker);
    result
}
