//! The loop that receives datagrams and feeds the meters.

use crate::{
    Datagram, DatagramReader, Job, Worker,
    delay::DelayMeter,
    jitter::JitterMeter,
    loss::{Arrival, LossMeter},
};
use os::{
    Socket,
    udp_receive::{BatchReceiver, Message},
};
use std::{
    io,
    sync::atomic::Ordering,
    time::{Duration, Instant},
};

/// Below this many datagrams a second, one at a time is cheap enough. GRO is then left off,
/// because it hides arrival times and the number of drops.
const GRO_FROM_PER_SECOND: f64 = 150_000.0;
/// Memory for GRO batches, shared between the streams.
const GRO_BYTES: usize = 512 * 1024;
/// How long missing datagrams are awaited after the final one, which may have overtaken them.
const MAX_REORDERING: Duration = Duration::from_millis(100);

fn expected_per_second(job: &Job) -> f64 {
    let bits = 8.0 * f64::from(job.length_bytes.unwrap_or(1448));
    job.rate_bits_per_second.map_or(f64::INFINITY, |rate| rate as f64 / bits)
}

pub(crate) fn run(
    worker: &mut Worker,
    socket: &Socket,
    reader: impl DatagramReader,
    earlier: Vec<Vec<u8>>,
    added: Instant,
) -> io::Result<()> {
    let job = worker.job();
    let coalesce = !job.copy && expected_per_second(job) >= GRO_FROM_PER_SECOND;
    let memory = coalesce.then(|| GRO_BYTES / job.streams as usize);
    let mut receiver = BatchReceiver::new(socket, reader.header_bytes(), memory);
    if job.tos.is_some() {
        os::udp_receive::read_marks(socket);
    }
    let pause = pause_between_reads(job, socket);
    worker.report.knows_drops = !receiver.is_coalescing();
    worker.set_method(if receiver.is_coalescing() { "gro" } else { "copy" });
    let delay = Box::new(DelayMeter::new(worker.job().streams));
    let mut meters = Meters {
        reader,
        loss: LossMeter::new(),
        jitter: JitterMeter::default(),
        delay,
        omitted_up_to: 0,
        ended: false,
    };
    for data in &earlier {
        let (length, arrival) = (data.len(), added);
        let message = Message { data, length, segment: length.max(1), arrival, tos: None };
        meters.take(worker, message, false);
    }
    // After a stop, read what the buffer holds, but do not chase a sender that goes on.
    let mut reads_after_stop = 1024;
    while !meters.ended && reads_after_stop > 0 {
        let stopping = worker.should_stop();
        reads_after_stop -= u32::from(stopping);
        match receiver.receive(!stopping) {
            Ok(()) => receiver.messages().for_each(|message| meters.take(worker, message, true)),
            Err(_) if stopping => break,
            // An ICMP error answers something that this socket sent, and says nothing of arrivals.
            Err(error) if os::is_retry(&error) || is_icmp(&error) => continue,
            Err(error) => return Err(error),
        }
        if let Some(pause) = pause.filter(|_| !receiver.was_full()) {
            std::thread::sleep(pause);
        }
    }
    let deadline = Instant::now() + MAX_REORDERING;
    while meters.reader.total().is_some_and(|total| worker.counts.datagrams < total)
        && !worker.is_stopped()
        && let Some(left) = deadline.checked_duration_since(Instant::now())
    {
        if os::wait::readable(socket, left)? && receiver.receive(false).is_ok() {
            receiver.messages().for_each(|message| meters.take(worker, message, true));
        }
    }
    meters.follow_warm_up(worker);
    worker.report.max_jitter_seconds =
        meters.jitter.nanos().map(|_| meters.jitter.max_nanos.round() / 1e9);
    worker.report.delay = Some(meters.delay);
    worker.report.loss_bursts = Some(meters.loss.finish());
    Ok(())
}

pub(crate) fn is_icmp(error: &io::Error) -> bool {
    use io::ErrorKind::{ConnectionRefused, ConnectionReset, HostUnreachable, NetworkUnreachable};
    matches!(
        error.kind(),
        ConnectionRefused | ConnectionReset | HostUnreachable | NetworkUnreachable
    )
}

/// At high rates, waking for each datagram costs more than reading it. The kernel stamps
/// arrivals, so letting a few gather changes no figure, provided the buffer is large.
fn pause_between_reads(job: &Job, socket: &Socket) -> Option<Duration> {
    let fast = expected_per_second(job) >= 20_000.0;
    let roomy = socket.recv_buffer_size().is_ok_and(|size| size >= 2 * 1024 * 1024);
    (fast && roomy).then_some(Duration::from_micros(50))
}

struct Meters<R> {
    reader: R,
    loss: LossMeter,
    jitter: JitterMeter,
    delay: Box<DelayMeter>,
    /// The last number of the warm-up, once that is over.
    omitted_up_to: u64,
    ended: bool,
}

impl<R: DatagramReader> Meters<R> {
    #[inline]
    fn follow_warm_up(&mut self, worker: &Worker) {
        let last = worker.slot.omitted_up_to.load(Ordering::Relaxed);
        if last != self.omitted_up_to {
            self.omitted_up_to = last;
            self.loss.omit_up_to(last);
            self.jitter.max_nanos = 0.0;
            *self.delay = DelayMeter::new(worker.job().streams);
        }
    }

    fn take(&mut self, worker: &mut Worker, message: Message, mut timed: bool) {
        self.follow_warm_up(worker);
        let arrived_at = worker.shared.nanos(message.arrival);
        let counts = &mut worker.counts;
        let (mut counted, before) = (false, counts.datagrams);
        for start in (0..message.length).step_by(message.segment) {
            let length = message.segment.min(message.length - start);
            let header =
                message.data.get(start..message.data.len().min(start + length)).unwrap_or_default();
            let (sequence, sent_nanos) = match self.reader.read(header, length, message.arrival) {
                Datagram::Data { sequence, sent_nanos } => (sequence, sent_nanos),
                Datagram::Last { sequence, sent_nanos } => {
                    self.ended = true;
                    (sequence, sent_nanos)
                }
                Datagram::Ignore => continue,
                Datagram::End => {
                    self.ended = true;
                    continue;
                }
            };
            counted = true;
            match self.loss.record(sequence) {
                Arrival::InOrder => {}
                Arrival::Late(number) if number <= self.omitted_up_to => continue,
                Arrival::Late(_) => counts.reordered += 1,
                Arrival::Duplicate => {
                    counts.duplicated += 1;
                    continue;
                }
            }
            counts.datagrams += 1;
            counts.bytes += length as u64;
            // Only the first datagram of a batch has an arrival time of its own.
            if let (Some(sent_nanos), true) = (sent_nanos, std::mem::take(&mut timed)) {
                self.jitter.record(sent_nanos, arrived_at as i64);
                self.delay.record(sent_nanos, arrived_at as i64);
            }
        }
        if let Some((sent, arrived)) = worker.shared.job.tos.zip(message.tos).filter(|_| counted) {
            let marks = worker.report.marks.get_or_insert_default();
            marks.record(sent, arrived, counts.datagrams - before);
        }
        if counted {
            counts.coalesced += u64::from(message.length > message.segment);
            counts.highest = self.loss.highest();
            counts.jitter_nanos = self.jitter.nanos();
            worker.publish(arrived_at);
        }
    }
}
