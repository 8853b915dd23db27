//! What a stream's thread moves its data through: pacing, counting and `--output`.

use crate::{
    Error,
    connection::{Connection, ReadOutcome},
    output::Part,
    share::Share,
};
use engine::Worker;
use os::{Socket, tcp_queue, zero_copy::Feed};
use std::{io::IoSlice, ops::Range, time::Instant};

const MAX_BLOCK_BYTES: u64 = 256 * 1024;
const MIN_BLOCK_BYTES: u64 = 8 * 1024;
/// Beyond this a kernel has no more to discard in one call.
const MAX_DISCARD_BYTES: u64 = 64 * 1024 * 1024;

pub struct TransferStream<'a> {
    worker: &'a mut Worker,
    pub part: Option<Part>,
    on_start: &'a dyn Fn(),
    began: Option<Instant>,
    payload_offset: usize,
    feed: Option<Feed<'static>>,
    /// Of an upload over plain TCP or TLS: what was written, and what of that was counted.
    written: u64,
    counted: u64,
    block_bytes: u64,
}

impl<'a> TransferStream<'a> {
    pub fn new(worker: &'a mut Worker, part: Option<Part>, on_start: &'a dyn Fn()) -> Self {
        worker.set_method(if part.is_some() { "file" } else { "copy" });
        let (began, payload_offset, written, counted, block_bytes) = Default::default();
        Self {
            worker,
            part,
            on_start,
            began,
            payload_offset,
            feed: None,
            written,
            counted,
            block_bytes,
        }
    }

    /// The first byte is here, or may go. The first stream to say so starts the clock.
    pub fn begin(&mut self) {
        if self.began.is_none() {
            self.began = Some(Instant::now());
            self.worker.count(0);
            (self.on_start)();
        }
    }

    /// Whether the time is up, the user interrupted, or another stream failed.
    pub fn should_stop(&self) -> bool {
        self.worker.should_stop()
    }

    /// Counts bytes that the far end has confirmed.
    pub fn count(&mut self, bytes: u64) {
        self.counted += bytes;
        self.worker.count(bytes);
    }

    /// About 4 ms of data at the plan's rate, if it has one.
    fn paced_bytes(&self) -> u64 {
        let job = self.worker.job();
        let share = |rate: u64| (rate / u64::from(job.streams) / 2000).max(64);
        job.rate_bits_per_second.map_or(u64::MAX, share)
    }

    /// The plan's `--length`, or else `usual` cut down to suit its rate.
    fn length_or(&self, usual: u64) -> u64 {
        self.worker.job().length_bytes.map_or(usual.min(self.paced_bytes()), u64::from)
    }

    /// Waits until something is buffered. False if the transfer is over or the far end closed.
    pub fn await_data(&mut self, connection: &mut Connection) -> Result<bool, Error> {
        while connection.buffered().is_empty() {
            if self.should_stop() || connection.receive()? == ReadOutcome::Closed {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Takes a share of a download from `connection`, and says how much of it came before the transfer
    /// was over or the far end closed.
    pub fn receive(&mut self, connection: &mut Connection, share: Share) -> Result<u64, Error> {
        let mut done = 0;
        while share.left(done) > 0 && !self.should_stop() {
            let max_bytes = share.left(done).min(self.length_or(MAX_DISCARD_BYTES)) as usize;
            let unwanted = self.began.is_some() && self.part.is_none() && !self.worker.job().copy;
            let bytes = if unwanted && connection.can_discard() {
                self.worker.set_method("discard");
                match connection.discard(max_bytes)? {
                    (ReadOutcome::Closed, _) => break,
                    (_, bytes) if bytes > 0 && self.worker.pace(bytes as u64) => {
                        self.count(bytes as u64);
                        bytes
                    }
                    _ => 0,
                }
            } else if self.await_data(connection)? {
                let bytes = connection.buffered().len().min(max_bytes);
                let kept = self.keep(share.offset + done, &connection.buffered()[..bytes])?;
                connection.consume(kept);
                kept
            } else {
                break;
            };
            done += bytes as u64;
        }
        Ok(done)
    }

    /// Counts downloaded data and gives it to `--output`. Returns 0 if the transfer is over.
    pub fn keep(&mut self, offset: u64, data: &[u8]) -> Result<usize, Error> {
        self.begin();
        if !self.worker.pace(data.len() as u64) {
            return Ok(0);
        }
        if let Some(part) = &mut self.part {
            part.write_at(offset, data)?;
        }
        self.count(data.len() as u64);
        Ok(data.len())
    }

    fn payload(&self) -> &'static [u8] {
        engine::payload::bytes(self.worker.job().payload)
    }

    fn next_range(&mut self, max_bytes: u64) -> Range<usize> {
        let whole = self.payload().len();
        let length = max_bytes.min(self.length_or(max_bytes)).min(whole as u64) as usize;
        let start = if self.payload_offset + length > whole { 0 } else { self.payload_offset };
        self.payload_offset = start + length;
        if self.worker.pace(length as u64) { start..start + length } else { 0..0 }
    }

    /// Up to `max_bytes` bytes to upload, once the rate allows. Empty if the transfer is over.
    pub fn next_block(&mut self, max_bytes: u64) -> &'static [u8] {
        &self.payload()[self.next_range(max_bytes)]
    }

    /// Uploads one block of at most `max_bytes` bytes, as a chunk of HTTP's if `chunked`.
    pub fn send(
        &mut self,
        connection: &mut Connection,
        max_bytes: u64,
        chunked: bool,
    ) -> Result<u64, Error> {
        let (tcp, payload) = (connection.tcp(), self.payload());
        let usual = self.adapt_block_size(tcp.as_deref());
        let range = self.next_range(max_bytes.min(self.length_or(usual)));
        let data = &payload[range.clone()];
        let &engine::Job { copy, payload: kind, .. } = self.worker.job();
        let wanted = !copy && !chunked && connection.supports_zero_copy();
        let mut feed =
            wanted.then(|| self.feed.take().or_else(|| engine::payload::feed(kind))).flatten();
        let mut on_wait = || self.count_acknowledged(tcp.as_deref());
        let rest = match &mut feed {
            Some(feed) => &payload[connection.send_zero_copy(feed, range, &mut on_wait)?],
            None => data,
        };
        match rest {
            [] if data.is_empty() => {}
            [] => self.worker.set_method("sendfile"),
            _ if chunked => {
                let size = format!("{:x}\r\n", rest.len());
                let mut parts = [size.as_bytes(), rest, b"\r\n"].map(IoSlice::new);
                connection.send_parts(&mut parts, &mut on_wait)?;
            }
            _ => connection.send_parts(&mut [IoSlice::new(rest)], &mut on_wait)?,
        }
        self.feed = feed;
        self.written += data.len() as u64;
        self.count_acknowledged(tcp.as_deref());
        Ok(data.len() as u64)
    }

    /// The block size for the rate so far. On a slow path it also keeps the socket from taking
    /// megabytes, which would need many seconds to arrive after `--time` is up.
    fn adapt_block_size(&mut self, tcp: Option<&Socket>) -> u64 {
        let seconds = self.began.map_or(0.0, |began| began.elapsed().as_secs_f64());
        let in_20_ms = (self.counted as f64 * 0.02 / seconds.max(0.001)) as u64;
        let block = in_20_ms.clamp(MIN_BLOCK_BYTES, MAX_BLOCK_BYTES).next_power_of_two();
        if let Some(tcp) = tcp.filter(|_| block != self.block_bytes) {
            let segments = 4 * os::options::mss(tcp).unwrap_or(0);
            let unsent = if block == MAX_BLOCK_BYTES { i32::MAX as u64 } else { 4 * block };
            tcp_queue::limit_unsent(tcp, segments.max(unsent as u32));
        }
        self.block_bytes = block;
        block
    }

    /// Live figures follow TCP's acknowledgements, since writes only fill a buffer.
    fn count_acknowledged(&mut self, tcp: Option<&Socket>) {
        let waiting = tcp.and_then(tcp_queue::unacknowledged).unwrap_or(0);
        self.count(self.written.saturating_sub(waiting).saturating_sub(self.counted));
    }

    /// Waits for the server's answer to an upload to begin, counting as the upload drains.
    pub fn await_answer(&mut self, connection: &mut Connection) -> Result<(), Error> {
        connection.reply(|connection| {
            while connection.buffered().is_empty() && connection.receive()? != ReadOutcome::Closed {
                self.count_acknowledged(connection.tcp().as_deref());
            }
            Ok(())
        })
    }

    /// The server has confirmed everything that was written, which stops this stream's clock.
    pub fn confirm(&mut self) {
        self.count(self.written.saturating_sub(self.counted));
        self.worker.end_sending(None);
    }
}
