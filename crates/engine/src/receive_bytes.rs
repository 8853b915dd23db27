//! The loop that empties a byte stream.

use crate::{ByteStream, Worker};
use model::Plan;
use os::{Socket, tcp_queue, zero_copy};
use std::{
    fs::File,
    io::{self, Write},
    time::Duration,
};

const DISCARD_BYTES: usize = 1 << 26;

pub(crate) fn run(
    worker: &mut Worker,
    stream: &dyn ByteStream,
    mut file: Option<File>,
) -> io::Result<()> {
    let socket = stream.tcp_socket();
    let mut discarding = socket.filter(|_| !worker.job().copy && file.is_none());
    // Data left waiting would eat into a window that the user chose.
    let mut batching = Batching::new(discarding.filter(|_| !worker.job().fixed_window));
    let mut buffer = Vec::new();
    worker.set_method(if discarding.is_some() {
        "discard"
    } else if file.is_some() {
        "file"
    } else {
        "copy"
    });
    loop {
        let stopping = worker.should_stop();
        let wait = !stopping && batching.wait()?;
        let read = match discarding {
            Some(socket) => zero_copy::discard(socket, DISCARD_BYTES, wait),
            None => {
                buffer.resize(Plan::DEFAULT_BLOCK_BYTES as usize, 0);
                stream.receive(&mut buffer, wait)
            }
        };
        match read {
            Ok(0) => return Ok(()),
            Ok(read) => {
                let counted = worker.claim(read as u64);
                if let Some(file) = &mut file {
                    file.write_all(&buffer[..counted as usize])?;
                }
                if counted > 0 {
                    worker.count(counted);
                    batching.follow(worker.counts.bytes, worker.counts.last_at.unwrap_or(0));
                }
            }
            Err(error) if os::is_retry(&error) => {}
            Err(error) if discarding.is_some() && zero_copy::is_unsupported(&error) => {
                discarding = None;
                worker.set_method("copy");
            }
            Err(_) if worker.was_told_to_stop() => return Ok(()),
            Err(error) => return Err(error),
        }
        if stopping {
            return Ok(());
        }
    }
}

/// Has the kernel wake the reader once for about 250 µs of data, not for every packet. On slow
/// paths that is less than a packet, so counting is never delayed there.
struct Batching<'a> {
    socket: Option<&'a Socket>,
    threshold: u64,
    since: u64,
    bytes_then: u64,
}

impl<'a> Batching<'a> {
    const BATCH_NANOS: u64 = 250_000;
    const PERIOD_NANOS: u64 = 5_000_000;
    const USEFUL: std::ops::RangeInclusive<u64> = 16 * 1024..=512 * 1024;

    fn new(socket: Option<&'a Socket>) -> Self {
        Self { socket, threshold: 1, since: 0, bytes_then: 0 }
    }

    /// Waits for a batch if batching is on. Returns whether the read must still wait itself.
    fn wait(&mut self) -> io::Result<bool> {
        let Some(socket) = self.socket.filter(|_| self.threshold > 1) else { return Ok(true) };
        // The rate has dropped, or this is the tail: take what there is.
        if !os::wait::readable(socket, Duration::from_millis(1))? {
            self.set(1);
        }
        Ok(false)
    }

    fn follow(&mut self, bytes: u64, now: u64) {
        let elapsed = now - self.since;
        let Some(socket) = self.socket.filter(|_| elapsed >= Self::PERIOD_NANOS) else { return };
        let batch =
            ((bytes - self.bytes_then) as f64 * Self::BATCH_NANOS as f64 / elapsed as f64) as u64;
        (self.since, self.bytes_then) = (now, bytes);
        if batch < *Self::USEFUL.start() {
            return self.set(1);
        }
        // A small share of the buffer, so that waiting data never closes the window.
        let room = socket.recv_buffer_size().map_or(1, |size| size as u64 / 8);
        self.set(1 << batch.min(room).clamp(1, *Self::USEFUL.end()).ilog2());
    }

    fn set(&mut self, threshold: u64) {
        if threshold != self.threshold {
            self.socket =
                self.socket.filter(|socket| tcp_queue::wake_reader_at(socket, threshold as u32));
            self.threshold = threshold;
        }
    }
}

impl Drop for Batching<'_> {
    fn drop(&mut self) {
        self.set(1);
    }
}
