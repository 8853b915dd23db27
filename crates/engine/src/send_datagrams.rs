//! The loop that sends numbered datagrams.

use crate::{DatagramWriter, Frames, Worker, payload, send_frames};
use model::Payload;
use os::{
    Socket,
    udp_send::{BatchSender, Sent},
};
use std::{io, time::Instant};

/// A batch is a burst on the wire, so a paced one holds at most this much time's data.
const MAX_BATCH_SECONDS: f64 = 100e-6;
/// An ICMP error fails one send and the next works. This many in a row is no such accident.
const MAX_FAILURES: u32 = 16;

pub(crate) fn run(
    worker: &mut Worker,
    socket: &Socket,
    length: usize,
    mut writer: impl DatagramWriter,
) -> io::Result<()> {
    if let Some(frames) = worker.job().frames {
        return send_in_frames(worker, socket, frames, &mut writer);
    }
    let mut sender = BatchSender::new(socket, length, !worker.job().copy);
    worker.report.knows_drops = sender.reports_drops();
    worker.pace_precisely();
    let per_turn = match (worker.job().stream_rate(), worker.job().burst) {
        (Some(_), Some(burst)) => burst as usize,
        (Some(rate), None) => {
            ((rate / 8.0 * MAX_BATCH_SECONDS) as usize / length).clamp(1, sender.capacity())
        }
        (None, _) => sender.capacity(),
    };
    let mut batch = Batch::new(worker.job().payload, length, per_turn.min(sender.capacity()));
    worker.wait_for_start();
    let mut running_on = false;
    let mut send_all = || {
        loop {
            let wanted = (per_turn * length) as u64;
            let count =
                if running_on { wanted } else { worker.claim(wanted) }.div_ceil(length as u64);
            if count == 0 {
                worker.finish_gap();
                let (Some(pause), paused) = (worker.job().run_on_after, Instant::now()) else {
                    return Ok(());
                };
                let ended_at = worker.shared.now();
                while let Some(left) = pause.checked_sub(paused.elapsed()) {
                    if worker.is_stopped() {
                        worker.slot.ended.get_or_init(|| (ended_at, None));
                        return Ok(());
                    }
                    std::thread::park_timeout(left);
                }
                running_on = true;
                continue;
            }
            batch.refresh();
            if !worker.await_turn(count * length as u64) {
                return Ok(());
            }
            worker.paced(count * length as u64, worker.shared.now());
            send_turn(worker, &mut sender, &mut batch, &mut writer, count as usize)?;
        }
    };
    let result = send_all();
    worker.end_datagrams();
    worker.set_method(if sender.used_offload() { "gso" } else { "copy" });
    if worker.is_stopped() { Ok(()) } else { result }
}

/// One by one, since a frame's last datagram is shorter.
fn send_in_frames(
    worker: &mut Worker,
    socket: &Socket,
    frames: Frames,
    writer: &mut dyn DatagramWriter,
) -> io::Result<()> {
    worker.pace_precisely();
    worker.set_method("copy");
    worker.wait_for_start();
    let result = send_frames::run(worker, frames, true, &mut |worker, datagram| {
        writer.begin_batch(Instant::now());
        writer.write(datagram, worker.counts.datagrams + 1);
        let mut failures = 0;
        while let Err(error) = socket.send(datagram) {
            failures += u32::from(!os::is_retry(&error));
            if failures > MAX_FAILURES || is_closed_port(worker, &error) {
                return Err(error);
            } else if worker.should_stop() {
                return Ok(());
            }
        }
        worker.counts.datagrams += 1;
        worker.count(datagram.len() as u64);
        Ok(())
    });
    if worker.is_stopped() { Ok(()) } else { result }
}

fn send_turn(
    worker: &mut Worker,
    sender: &mut BatchSender,
    batch: &mut Batch,
    writer: &mut impl DatagramWriter,
    mut left: usize,
) -> io::Result<()> {
    let (length, mut failures) = (batch.length, 0);
    while left > 0 {
        let now = Instant::now();
        let count = left.min(batch.data.len() / length).min(sender.capacity());
        let data = &mut batch.data[..count * length];
        writer.begin_batch(now);
        for (datagram, number) in data.chunks_exact_mut(length).zip(worker.counts.datagrams + 1..) {
            writer.write(datagram, number);
        }
        let gone = match sender.send(data) {
            Ok(Sent::Passed(count)) => count,
            Ok(Sent::Dropped(count)) => {
                worker.counts.dropped += count as u64;
                count
            }
            Err(error) if os::is_retry(&error) && worker.should_stop() => return Ok(()),
            Err(error) if os::is_retry(&error) => continue,
            Err(error) if failures < MAX_FAILURES && !is_closed_port(worker, &error) => {
                failures += 1;
                continue;
            }
            Err(error) => return Err(error),
        };
        left -= gone;
        worker.counts.datagrams += gone as u64;
        worker.counts.bytes += (gone * length) as u64;
        worker.publish(worker.shared.nanos(now));
    }
    Ok(())
}

fn is_closed_port(worker: &Worker, error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::ConnectionRefused
        && worker.shared.epoch.elapsed() >= worker.job().refusal_grace
}

/// Datagrams back to back, filled with the payload.
struct Batch {
    data: Vec<u8>,
    length: usize,
    /// Random filler and how far it has been used, while batches are small.
    fresh: Option<(&'static [u8], usize)>,
}

impl Batch {
    fn new(kind: Payload, length: usize, datagrams: usize) -> Self {
        // A link's compressor looks back up to 32 KiB, and would notice a shorter batch repeat.
        const COMPRESSOR_WINDOW: usize = 32 * 1024;
        let filler = payload::bytes(kind);
        let data = match kind {
            Payload::Random => filler[..length * datagrams].to_vec(),
            _ => filler[..length].repeat(datagrams),
        };
        let fresh =
            (kind == Payload::Random && data.len() <= COMPRESSOR_WINDOW).then_some((filler, 0));
        Self { data, length, fresh }
    }

    fn refresh(&mut self) {
        if let Some((filler, used)) = &mut self.fresh {
            let size = self.data.len();
            *used = (*used + size) % (filler.len() - size);
            self.data.copy_from_slice(&filler[*used..][..size]);
        }
    }
}
