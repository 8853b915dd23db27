//! The WebSocket of one ndt7 test: its data, and the measurements that travel between them.

use super::measurement::measurement;
use crate::http;
use engine::{ByteStream, IO_TIMEOUT, Worker};
use model::{Direction, Latency, LatencySource, Payload, Quantiles};
use os::{Socket, tcp_queue};
use std::{
    io,
    sync::Arc,
    time::{Duration, Instant},
};
use wire::websocket::{self, BINARY, CLOSE, PONG, Reader, TEXT};

const MEASURE_EVERY: Duration = Duration::from_millis(250);
/// ndt7 starts small, and lets a message grow to a sixteenth of what has been sent. Here it is
/// also at most about 50 ms of data, so that a slow client's count moves smoothly.
const MESSAGE_BYTES: std::ops::RangeInclusive<u64> = 1 << 13..=1 << 20;

pub(super) struct Channel {
    socket: Arc<Socket>,
    id: String,
    direction: Direction,
    timeout: Duration,
    reader: Reader,
    buffer: Vec<u8>,
    /// The rest of the frame being written: a header or message, and then filler.
    head: Vec<u8>,
    filler: &'static [u8],
    written: u64,
    counted: u64,
    elapsed: Duration,
    client_closed: bool,
    /// Of an upload: TCP's estimate at each measurement, in seconds.
    round_trips: Vec<f64>,
}

impl Channel {
    pub fn new(socket: Arc<Socket>, direction: Direction, timeout: Duration) -> Self {
        let buffer = vec![0; if direction == Direction::Up { 128 * 1024 } else { 1024 }];
        let (reader, head, filler, written, counted, elapsed, client_closed) = Default::default();
        Self {
            socket,
            id: session::new_id(),
            direction,
            timeout,
            reader,
            buffer,
            head,
            filler,
            written,
            counted,
            elapsed,
            client_closed,
            round_trips: Vec::new(),
        }
    }

    pub fn run(&mut self, worker: &mut Worker) -> io::Result<()> {
        worker.set_method("copy");
        worker.wait_for_start();
        let (began, mut measured) = (Instant::now(), Duration::ZERO);
        let downloads = self.direction == Direction::Down;
        while !worker.should_stop() && !self.client_closed {
            let (received, ping) = self.read(!downloads)?;
            self.elapsed = began.elapsed();
            let acknowledged = || {
                self.written.saturating_sub(tcp_queue::unacknowledged(&self.socket).unwrap_or(0))
            };
            let moved =
                if downloads { acknowledged().saturating_sub(self.counted) } else { received };
            if moved > 0 {
                self.counted += moved;
                worker.count(moved);
            }
            if self.head.is_empty() && self.filler.is_empty() {
                if let Some(ping) = ping {
                    self.head = websocket::frame(PONG, &ping);
                } else if self.elapsed - measured >= MEASURE_EVERY {
                    measured = self.elapsed;
                    let info = os::tcp_info::read(&self.socket).filter(|_| !downloads);
                    self.round_trips.extend(info.map(|info| info.rtt.as_secs_f64()));
                    self.head = websocket::frame(TEXT, self.measurement().to_string().as_bytes());
                } else if downloads {
                    self.begin_message();
                }
            }
            self.write()?;
        }
        Ok(())
    }

    /// Of an upload. The measurements are acknowledged through its queue, so they time that. TCP's
    /// estimate moves an eighth of the way to each sample (RFC 6298), which gives the samples back.
    pub fn latency(&self) -> Option<Latency> {
        let least = os::tcp_info::read(&self.socket)?.min_rtt?.as_secs_f64();
        let moved = self.round_trips.windows(2).filter(|pair| pair[0] != pair[1]);
        let loaded = Quantiles::of(moved.map(|pair| (8.0 * pair[1] - 7.0 * pair[0]).max(least)));
        Some(Latency::new(
            LatencySource::Tcp,
            Quantiles::of([least]),
            Some(loaded.filter(|it| it.samples > 2)?),
        ))
    }

    fn measurement(&self) -> serde_json::Value {
        measurement(&self.socket, &self.id, self.direction, self.elapsed, self.counted)
    }

    fn begin_message(&mut self) {
        let in_50_millis = self.counted as f64 * 0.05 / self.elapsed.as_secs_f64().max(0.05);
        let wanted = (self.written / 16).min(in_50_millis as u64);
        let length = 1 << wanted.clamp(*MESSAGE_BYTES.start(), *MESSAGE_BYTES.end()).ilog2();
        // Unsent data would delay the measurements, and the end of the test.
        tcp_queue::limit_unsent(&self.socket, (4 * length as u32).max(128 * 1024));
        let filler = engine::payload::bytes(Payload::Random);
        let start = self.written as usize % (filler.len() - length + 1);
        (self.head, self.filler) = (websocket::header(BINARY, length), &filler[start..][..length]);
    }

    /// The payload bytes that arrived, and a ping to answer.
    fn read(&mut self, wait: bool) -> io::Result<(u64, Option<Vec<u8>>)> {
        let heard = match self.socket.receive(&mut self.buffer, wait) {
            Ok(0) => websocket::Received { closed: true, ..Default::default() },
            Ok(length) => self.reader.feed(&self.buffer[..length]).map_err(io::Error::other)?,
            Err(error) if os::is_retry(&error) => return Ok((0, None)),
            Err(error) => return Err(error),
        };
        self.client_closed |= heard.closed;
        Ok((heard.payload_bytes, heard.ping))
    }

    /// Writes as much of the current frame as the socket takes.
    fn write(&mut self) -> io::Result<()> {
        let parts = [io::IoSlice::new(&self.head), io::IoSlice::new(self.filler)];
        if parts.iter().all(|part| part.is_empty())
            || !os::wait::writable(&self.socket, IO_TIMEOUT)?
        {
            return Ok(());
        }
        let sent = match self.socket.send_vectored(&parts) {
            Err(error) if os::is_retry(&error) => 0,
            sent => sent?,
        };
        let of_head = sent.min(self.head.len());
        self.head.drain(..of_head);
        self.filler = &self.filler[sent - of_head..];
        self.written += sent as u64;
        Ok(())
    }

    /// Finishes the current frame, sends a last measurement with goodput's `result`, and closes.
    pub fn close(&mut self, result: Option<serde_json::Value>, error: Option<&str>) {
        const NORMAL: u16 = 1000;
        const POLICY: u16 = 1008;
        let last = result.map(|result| {
            let mut message = self.measurement();
            message["Goodput"] = result;
            websocket::frame(TEXT, message.to_string().as_bytes())
        });
        let code = if error.is_some() { POLICY } else { NORMAL };
        // A close frame holds 125 bytes.
        let reason = error.unwrap_or_default().bytes().filter(u8::is_ascii).take(123);
        let closing = websocket::frame(
            CLOSE,
            &code.to_be_bytes().into_iter().chain(reason).collect::<Vec<_>>(),
        );
        let rest = [&self.head, self.filler, &last.unwrap_or_default(), &closing].concat();
        let _ = self.socket.set_tcp_nodelay(true);
        if crate::write_all(&*self.socket, &rest, self.timeout).is_ok() {
            // The client's own close ends the wait; one that is still uploading may take a while.
            let deadline = Instant::now() + self.timeout.min(Duration::from_secs(3));
            while !self.client_closed && Instant::now() < deadline && self.read(true).is_ok() {}
            http::close(&self.socket, Duration::from_millis(200));
        }
    }
}
