//! The loop that fills a byte stream.

use crate::{
    ByteStream, IO_TIMEOUT, Worker, send_frames,
    source::{self, Source},
};
use model::Plan;
use os::{Socket, tcp_queue};
use std::io;

pub(crate) fn run(
    worker: &mut Worker,
    stream: &dyn ByteStream,
    mut source: Source,
) -> io::Result<()> {
    let socket = stream.tcp_socket();
    worker.wait_for_start();
    let mut result = fill(worker, stream, &mut source);
    worker.set_method(source.method());
    if let (Ok(()), Some(socket), true) = (&result, socket, worker.job().await_delivery) {
        // Nagle's algorithm would hold the last short segment for a delayed acknowledgement.
        let _ = socket.set_tcp_nodelay(true);
        // Before the FIN, whose acknowledgement the far end delays by 40 ms.
        result = worker.await_delivery(socket);
    } else if let (Ok(()), Some(socket), true) =
        (&result, stream.socket(), worker.job().await_delivery)
    {
        result = worker.await_zero(socket, worker.job().max_outage, || stream.outstanding());
    }
    worker.end_sending(socket);
    if worker.job().close_when_done {
        stream.finish_sending();
    }
    // Stopping a blocked write makes it fail, and so does a receiver that closes when its time is up.
    let closed = |error: &io::Error| {
        matches!(error.kind(), io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset)
    };
    let round_trip = socket.and_then(os::tcp_info::read).map(|info| info.rtt).unwrap_or_default();
    if worker.is_stopped() || (result.as_ref().is_err_and(closed) && worker.is_near_end(round_trip))
    {
        Ok(())
    } else {
        result
    }
}

fn fill(worker: &mut Worker, stream: &dyn ByteStream, source: &mut Source) -> io::Result<()> {
    let socket = stream.tcp_socket();
    let limited = socket.zip(worker.job().unsent_limit_bytes);
    let is_limited = limited.is_some_and(|(socket, bytes)| tcp_queue::limit_unsent(socket, bytes));
    if let Some(frames) = worker.job().frames {
        let send = &mut |worker: &mut Worker, data: &mut [u8]| send_whole(worker, stream, data);
        return send_frames::run(worker, frames, false, send);
    }
    let mut backlog = Backlog::new(socket.filter(|_| !is_limited));
    let fixed = fixed_write(worker);
    let burst = u64::from(worker.job().burst.unwrap_or(1));
    loop {
        let length = fixed.unwrap_or(backlog.write_bytes());
        let mut left = worker.claim(length * burst);
        if left == 0 {
            worker.finish_gap();
            return Ok(());
        } else if !worker.pace(left) {
            return Ok(());
        }
        while left > 0 {
            let part = match fixed {
                Some(_) => left.min(length) as usize,
                None => source.whole_packets(left.min(length) as usize, backlog.packet_bytes),
            };
            let sent = backlog.wait_for_room().and_then(|()| source.send(stream, part));
            match sent {
                Ok(0) => return Ok(()),
                Ok(sent) => {
                    left -= sent as u64;
                    worker.count(sent as u64);
                }
                Err(error) if os::is_retry(&error) => {}
                Err(error) => return Err(error),
            }
            backlog.follow(worker.counts.bytes, worker.counts.last_at.unwrap_or(0));
            if left > 0 && worker.should_stop() {
                return Ok(());
            }
        }
    }
}

fn send_whole(worker: &mut Worker, stream: &dyn ByteStream, mut data: &[u8]) -> io::Result<()> {
    while !data.is_empty() && !worker.should_stop() {
        match stream.send(data) {
            Ok(sent) => {
                data = &data[sent..];
                worker.count(sent as u64);
            }
            Err(error) if os::is_retry(&error) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// The user's length, or under a rate limit about 2 ms of data: at least one segment, unless
/// even that would take more than 20 ms.
fn fixed_write(worker: &Worker) -> Option<u64> {
    let paced = worker.job().stream_rate().map(|rate| {
        let bytes_in = |millis: f64| (rate / 8000.0 * millis) as u64;
        bytes_in(2.0).max(bytes_in(20.0).min(1448)).clamp(1, Plan::MAX_BLOCK_BYTES.into())
    });
    worker.job().length_bytes.map(u64::from).or(paced)
}

/// The payload of the largest packet that Linux hands a device (`tcp_xmit_size_goal`). A sender that
/// is the limit sends the rest of each write as a short packet, which costs as much as a full one.
fn packet_bytes(mss: u32) -> usize {
    const GSO_BYTES: u32 = 65_536 - 321;
    GSO_BYTES.checked_div(mss).map_or(1, |segments| segments.max(1) * mss) as usize
}

/// Keeps the unsent data in the socket to about 100 ms of the path's rate. Left alone, the
/// kernel takes megabytes, which a slow link needs many seconds to deliver after the test.
struct Backlog<'a> {
    socket: Option<&'a Socket>,
    min_bytes: u64,
    packet_bytes: usize,
    limit: u64,
    period_start: u64,
    acknowledged_at_start: u64,
    last_period_bytes: u64,
}

impl<'a> Backlog<'a> {
    const PERIOD_NANOS: u64 = 100_000_000;
    /// More than any socket holds by default, so no limit in practice.
    const UNLIMITED: u64 = 1 << 24;
    /// Below this, the 64 KiB that a write may append past the limit would matter.
    const SMALL: u64 = 1 << 18;

    fn new(socket: Option<&'a Socket>) -> Self {
        // Fewer than a few segments would leave Nagle's algorithm waiting for a delayed ACK.
        let mss = socket.and_then(os::options::mss).unwrap_or(0);
        let min_bytes = (8 * u64::from(mss)).max(16 * 1024).next_power_of_two();
        let socket = socket.filter(|socket| tcp_queue::limit_unsent(socket, min_bytes as u32));
        let limit =
            if socket.is_some() { min_bytes } else { 4 * u64::from(Plan::DEFAULT_BLOCK_BYTES) };
        Self {
            socket,
            min_bytes,
            packet_bytes: packet_bytes(mss),
            limit,
            period_start: 0,
            acknowledged_at_start: 0,
            last_period_bytes: 0,
        }
    }

    fn write_bytes(&self) -> u64 {
        let bytes = (self.limit / 4).min(Plan::MAX_BLOCK_BYTES.into());
        source::round_down(bytes as usize, self.packet_bytes) as u64
    }

    fn wait_for_room(&self) -> io::Result<()> {
        match self.socket {
            Some(socket)
                if self.limit < Self::SMALL && !os::wait::writable(socket, IO_TIMEOUT)? =>
            {
                Err(io::ErrorKind::WouldBlock.into())
            }
            _ => Ok(()),
        }
    }

    fn follow(&mut self, written: u64, now: u64) {
        let period_over = now - self.period_start >= Self::PERIOD_NANOS;
        let Some(socket) = self.socket.filter(|_| period_over || self.limit < Self::UNLIMITED)
        else {
            return;
        };
        let acknowledged = written.saturating_sub(tcp_queue::unacknowledged(socket).unwrap_or(0));
        let recent = acknowledged.saturating_sub(self.acknowledged_at_start);
        // Two periods, so that one pause in the acknowledgements does not starve the socket.
        let limit = recent
            .max(self.last_period_bytes)
            .clamp(self.min_bytes, Self::UNLIMITED)
            .next_power_of_two();
        if period_over {
            // It follows the path's MTU, and at first the peer's window.
            self.packet_bytes = packet_bytes(os::options::mss(socket).unwrap_or(0));
            self.last_period_bytes = recent.max(self.last_period_bytes / 2);
            (self.period_start, self.acknowledged_at_start) = (now, acknowledged);
        }
        if limit != self.limit {
            self.limit = limit;
            tcp_queue::limit_unsent(
                socket,
                if limit == Self::UNLIMITED { i32::MAX as u32 } else { limit as u32 },
            );
        }
    }
}
