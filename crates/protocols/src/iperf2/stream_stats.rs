//! What a stream's thread tells its session beyond the engine's counts, and the TCP wrapper that
//! counts calls and times blocks when a test asks for that.

use super::ExtraCounts;
use crate::lock;
use engine::ByteStream;
use os::Socket;
use std::{
    io,
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicU32, Ordering},
    },
    time::{Duration, Instant, SystemTime, UNIX_EPOCH},
};
use wire::iperf2::{BlockReader, BlockWriter, Opening, Reply, Stamp};

/// The wall clock, which iperf2 stamps on the wire.
pub(super) fn stamp_now() -> Stamp {
    stamp_of(Instant::now())
}

pub(super) fn stamp_of(past: Instant) -> Stamp {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    now.saturating_sub(past.elapsed()).into()
}

#[derive(Default)]
pub(super) struct StreamStats {
    /// Since the session last took it. Only a test that asks for detail pays for the lock.
    pub extra: Mutex<ExtraCounts>,
    pub first: OnceLock<FirstDatagram>,
    pub last: OnceLock<FinalDatagram>,
    pub reply: OnceLock<Reply>,
}

pub(super) struct FirstDatagram {
    pub opening: Opening,
    pub arrival: Instant,
    pub length: usize,
    /// Datagrams that were sent before this end listened, and so are not lost.
    pub missed: u64,
    /// By how much `arrival` is known to be too late.
    pub late_micros: AtomicU32,
}

impl FirstDatagram {
    /// The first datagrams wait for their stream's thread, and carry no arrival time. Later ones
    /// show how long that was: none can have travelled faster than the first by much.
    pub fn compare(&self, sent: Stamp, arrival: Instant) {
        let sent_after = sent.seconds_since(self.opening.prefix.sent);
        if (0.0..1.0).contains(&sent_after) {
            let late = sent_after - (arrival.saturating_duration_since(self.arrival)).as_secs_f64();
            self.late_micros.fetch_max((late * 1e6) as u32, Ordering::Relaxed);
        }
    }

    pub fn true_arrival(&self) -> Instant {
        let late = Duration::from_micros(self.late_micros.load(Ordering::Relaxed).into());
        self.arrival.checked_sub(late).unwrap_or(self.arrival)
    }
}

pub(super) struct FinalDatagram {
    /// The datagrams sent, apart from those missed.
    pub total: u64,
    pub sent: Stamp,
    pub arrival: Instant,
}

/// The block being written, and how much of it has gone.
struct Outgoing {
    writer: BlockWriter,
    block: Vec<u8>,
    sent: usize,
}

/// It sees the data only if the engine's job says `copy`.
pub(super) struct InstrumentedTcp {
    socket: Arc<Socket>,
    stats: Arc<StreamStats>,
    block_bytes: usize,
    outgoing: Option<Mutex<Outgoing>>,
    incoming: Option<Mutex<BlockReader>>,
}

impl InstrumentedTcp {
    pub fn new(
        socket: Arc<Socket>,
        stats: Arc<StreamStats>,
        block_bytes: usize,
        trip_times: bool,
    ) -> Self {
        let outgoing =
            || Outgoing { writer: BlockWriter::new(stamp_now()), block: vec![], sent: 0 };
        Self {
            socket,
            stats,
            block_bytes,
            outgoing: trip_times.then(|| Mutex::new(outgoing())),
            incoming: trip_times.then(Mutex::default),
        }
    }

    fn count(&self, result: io::Result<usize>) -> io::Result<usize> {
        if let Ok(bytes @ 1..) = result {
            lock(&self.stats.extra).calls[((bytes - 1) * 8 / self.block_bytes).min(7)] += 1;
        }
        result
    }

    fn send_block(&self, outgoing: &mut Outgoing, data: &[u8]) -> io::Result<usize> {
        if outgoing.sent == outgoing.block.len() {
            outgoing.block.clear();
            outgoing.block.extend_from_slice(data);
            outgoing.block.resize(data.len().max(BlockWriter::MIN_BLOCK), 0);
            outgoing.writer.stamp(&mut outgoing.block, stamp_now());
            outgoing.sent = 0;
        }
        let rest = &outgoing.block[outgoing.sent..];
        let sent = self.socket.send(&rest[..rest.len().min(data.len())])?;
        outgoing.sent += sent;
        Ok(sent)
    }
}

impl ByteStream for InstrumentedTcp {
    fn prepare(&self) -> io::Result<()> {
        self.socket.prepare()
    }

    fn send(&self, data: &[u8]) -> io::Result<usize> {
        let result = match &self.outgoing {
            Some(outgoing) => self.send_block(&mut lock(outgoing), data),
            None => self.socket.send(data),
        };
        self.count(result).inspect_err(|_| lock(&self.stats.extra).refused += 1)
    }

    fn receive(&self, buffer: &mut [u8], wait: bool) -> io::Result<usize> {
        let length = buffer.len().min(self.block_bytes);
        let read = self.count(self.socket.receive(&mut buffer[..length], wait))?;
        if let Some(incoming) = &self.incoming {
            let now = stamp_now();
            let ended = |written| lock(&self.stats.extra).delay.add(now.seconds_since(written));
            lock(incoming).feed(&buffer[..read], ended);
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
