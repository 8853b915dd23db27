//! The TCP wrapper that counts calls and times blocks when a test asks for that.

use super::{
    Burst, StreamInfo, Timed,
    stream_stats::{StreamStats, stamp_now},
};
use crate::lock;
use engine::{ByteStream, IO_TIMEOUT};
use os::Socket;
use std::{
    io,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};
use wire::iperf2::{Block, BlockReader, BlockWriter, Stamp};

/// Beyond this many between two looks by the session, bursts are only in the totals.
const MAX_BURSTS: usize = 10_000;

#[derive(Default)]
struct State {
    /// With `--trip-times`, unless the engine's frames are the blocks.
    writer: Option<BlockWriter>,
    /// The block being written, and how much of it has gone.
    block: Vec<u8>,
    sent: usize,
    /// Since when the write that is under way has been tried.
    write_began: Option<Instant>,
    /// Finds the blocks that are received, or the frames that are sent.
    reader: BlockReader,
    previous_id: u32,
    first_written: Option<Stamp>,
    burst_calls: [u64; 8],
    /// Under a limit on the rate of reading.
    next_read: Option<Instant>,
}

/// One direction of a socket. It sees the data only if the engine's job says `copy`.
pub(super) struct InstrumentedTcp {
    socket: Arc<Socket>,
    stats: Arc<StreamStats>,
    block_bytes: usize,
    info: StreamInfo,
    state: Mutex<State>,
}

impl InstrumentedTcp {
    pub fn new(
        socket: Arc<Socket>,
        stats: Arc<StreamStats>,
        block_bytes: usize,
        info: &StreamInfo,
    ) -> Self {
        let stamps = info.trip_times && info.frames.is_none();
        let state =
            State { writer: stamps.then(|| BlockWriter::new(stamp_now())), ..State::default() };
        Self { socket, stats, block_bytes, info: info.clone(), state: state.into() }
    }

    fn count(&self, state: &mut State, bytes: usize) {
        if bytes > 0 {
            let bin = ((bytes - 1) * 8 / self.block_bytes).min(7);
            lock(&self.stats.extra).calls[bin] += 1;
            state.burst_calls[bin] += 1;
        }
    }

    fn send_stamped(&self, state: &mut State, data: &[u8]) -> io::Result<usize> {
        let Some(writer) = &mut state.writer else { return self.socket.send(data) };
        if state.sent == state.block.len() {
            state.block.clear();
            state.block.extend_from_slice(data);
            state.block.resize(data.len().max(BlockWriter::MIN_BLOCK), 0);
            writer.stamp(&mut state.block, stamp_now());
            state.sent = 0;
        }
        let rest = &state.block[state.sent..];
        let sent = self.socket.send(&rest[..rest.len().min(data.len())])?;
        state.sent += sent;
        Ok(sent)
    }

    fn time_blocks(&self, state: &mut State, data: &[u8]) {
        let (now, bursts) = (stamp_now(), self.info.frames.is_some_and(|it| !it.isochronous));
        state.reader.feed(data, |Block { written, bytes, .. }| {
            self.stats.add_delay(Timed::Frame, now.seconds_since(written));
            let first = *state.first_written.get_or_insert(written);
            let mut waiting = lock(&self.stats.bursts);
            if bursts && waiting.len() < MAX_BURSTS {
                waiting.push(Burst {
                    written: written.seconds_since(first),
                    arrived: now.seconds_since(first),
                    bytes: bytes.into(),
                    calls: std::mem::take(&mut state.burst_calls),
                });
            }
        });
    }
}

impl ByteStream for InstrumentedTcp {
    fn prepare(&self) -> io::Result<()> {
        self.socket.prepare()
    }

    fn send(&self, data: &[u8]) -> io::Result<usize> {
        let state = &mut *lock(&self.state);
        if self.stats.instruments.write_times {
            state.write_began.get_or_insert_with(Instant::now);
        }
        let sent = self.send_stamped(state, data);
        // A timeout only lets the thread look whether to stop, and is no failure.
        let failed =
            |error: &io::Error| lock(&self.stats.extra).refused += u64::from(!os::is_retry(error));
        let sent = sent.inspect_err(failed)?;
        self.count(state, sent);
        if let Some(began) = state.write_began.take_if(|_| sent == data.len()) {
            self.stats.add_delay(Timed::Write, began.elapsed().as_secs_f64());
        }
        if self.info.frames.is_some() {
            state.reader.feed(&data[..sent], |Block { id, .. }| {
                let previous_id = std::mem::replace(&mut state.previous_id, id);
                lock(&self.stats.extra).count_sent_frame(id, previous_id);
            });
        }
        Ok(sent)
    }

    fn receive(&self, buffer: &mut [u8], wait: bool) -> io::Result<usize> {
        let state = &mut *lock(&self.state);
        if let Some(left) = state.next_read.and_then(|at| at.checked_duration_since(Instant::now()))
        {
            std::thread::sleep(left.min(IO_TIMEOUT) * wait.into());
            return Err(io::ErrorKind::WouldBlock.into());
        }
        if self.stats.instruments.quick_ack {
            os::tcp_queue::acknowledge_now(&self.socket);
        }
        let length = buffer.len().min(self.block_bytes);
        let read = self.socket.receive(&mut buffer[..length], wait)?;
        self.count(state, read);
        if let Some(rate) = self.stats.instruments.read_bits_per_second {
            let (now, took) = (Instant::now(), read as f64 * 8.0 / rate.max(1) as f64);
            // A late wake-up is made up, but not a pause of the sender.
            let from = state.next_read.filter(|due| now - *due < IO_TIMEOUT).unwrap_or(now);
            state.next_read = Some(from + Duration::from_secs_f64(took));
        }
        if self.info.trip_times {
            self.time_blocks(state, &buffer[..read]);
        }
        Ok(read)
    }

    fn finish_sending(&self) {
        self.socket.finish_sending();
    }

    fn finish_receiving(&self) {
        self.socket.finish_receiving();
    }

    fn tcp_socket(&self) -> Option<&Socket> {
        Some(&self.socket)
    }
}
