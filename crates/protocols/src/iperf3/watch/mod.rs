//! A watch's session between two goodputs: one UDP stream of probes and trains. When to send them,
//! and what they mean, is left to the caller.

mod client;
mod dispersion;
pub(super) mod server;

pub use client::{Arrival, WatchLink, WatchSession};
pub use wire::iperf3::watch::{Dispersion, Train, frame_bytes};

use dispersion::TrainArrivals;
use os::{
    Socket,
    udp_receive::BatchReceiver,
    udp_send::{BatchSender, Sent},
};
use std::time::{Duration, Instant};
use wire::iperf3::watch::Datagram;

const MAX_BATCH: u16 = 32;

/// What the two ends do alike. It counts the Ethernet frames each way.
struct Stream<'a> {
    socket: &'a Socket,
    receiver: BatchReceiver<'a>,
    ipv6: bool,
    filler: Vec<u8>,
    train: TrainArrivals,
    sent_bytes: u64,
    received_bytes: u64,
}

impl<'a> Stream<'a> {
    fn new(socket: &'a Socket) -> Self {
        os::udp_receive::enlarge_buffer(socket);
        // A whole train may wait in this host's own queue. A refusal leaves the default.
        let _ = socket.set_send_buffer_size(4 << 20);
        // Without it a send on a full interface only blocks for longer.
        let _ = socket.set_write_timeout(Some(engine::IO_TIMEOUT));
        let mut filler = vec![0; usize::from(MAX_BATCH * Train::DATAGRAM_BYTES.end())];
        // Some links compress, and zeros would pass them faster.
        let _ = getrandom::fill(&mut filler);
        Self {
            socket,
            receiver: BatchReceiver::new(socket, Datagram::MAX_HEADER_BYTES, None),
            ipv6: os::remote_address(socket).is_some_and(|address| address.is_ipv6()),
            filler,
            train: TrainArrivals::default(),
            sent_bytes: 0,
            received_bytes: 0,
        }
    }

    /// A datagram that cannot be sent is lost like any other.
    fn send(&mut self, datagram: Datagram) {
        let mut buffer = [0; Datagram::MAX_HEADER_BYTES];
        let length = datagram.write(&mut buffer);
        let send = || self.socket.send(&buffer[..length]);
        // An ICMP error about an earlier datagram fails one send.
        if send().or_else(|_| send()).is_ok() {
            self.sent_bytes += frame_bytes(length, self.ipv6);
        }
    }

    /// A long train goes in batches, to outrun a fast link. A batch may cross a virtual link as one
    /// packet, so it is a small part of the train.
    fn send_train(&mut self, Train { id, count, datagram_bytes, gap_nanos }: Train) {
        const MAX_TIME: Duration = Duration::from_millis(200);
        const MAX_PACED_BATCH_NANOS: u32 = 40_000;
        let paced =
            MAX_PACED_BATCH_NANOS.checked_div(gap_nanos).map_or(MAX_BATCH, |batch| batch as u16);
        let (length, batch) =
            (usize::from(datagram_bytes), (count / 48).min(paced).clamp(1, MAX_BATCH));
        os::timer::minimize_slack();
        let mut sender = BatchSender::new(self.socket, length, batch > 1);
        let (began, mut next) = (Instant::now(), 0);
        while next < count && began.elapsed() < MAX_TIME {
            let due = Duration::from_nanos(gap_nanos.into()) * next.into();
            if let Some(left) = due.min(MAX_TIME).checked_sub(began.elapsed()) {
                os::timer::park(left);
                continue;
            }
            let parts = &mut self.filler[..length * usize::from(batch.min(count - next))];
            let sent_micros = began.elapsed().as_micros() as u32;
            for (part, index) in parts.chunks_mut(length).zip(next..) {
                Datagram::TrainPart { id, index, count, sent_micros }.write(part);
            }
            next += match sender.send(parts) {
                Ok(Sent::Passed(passed)) => {
                    self.sent_bytes += passed as u64 * frame_bytes(length, self.ipv6);
                    passed as u16
                }
                Ok(Sent::Dropped(dropped)) => dropped as u16,
                Err(_) => 1,
            };
        }
    }

    /// Waits for datagrams, and adds them to `arrived` with their times. A train that has ended
    /// comes as a report.
    fn receive(&mut self, wait: Duration, arrived: &mut Vec<(Datagram, Instant)>) {
        let mut more = os::wait::readable(self.socket, wait).unwrap_or(false);
        // Bounded, so that a flood cannot hold off the caller's checks.
        for _ in 0..64 {
            if !more || self.receiver.receive(false).is_err() {
                break;
            }
            more = self.receiver.was_full();
            for message in self.receiver.messages() {
                let bytes = frame_bytes(message.length, self.ipv6);
                self.received_bytes += bytes;
                match Datagram::read(message.data) {
                    Some(part @ Datagram::TrainPart { .. }) => {
                        self.train.add(part, bytes, message.arrival)
                    }
                    other => arrived.extend(other.map(|datagram| (datagram, message.arrival))),
                }
            }
        }
        let now = Instant::now();
        let report = self.train.finish(now, || os::udp_receive::dropped(self.socket));
        arrived.extend(report.map(|report| (report, now)));
    }
}
