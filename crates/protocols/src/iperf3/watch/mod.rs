//! A watch's session between two goodputs: one UDP stream of probes and trains. When to send them,
//! and what they mean, is left to the caller.

mod client;
mod dispersion;
pub(super) mod server;

pub use client::{Arrival, WatchLink, WatchSession};
pub use wire::iperf3::watch::{Dispersion, Train, frame_bytes};

use dispersion::TrainArrivals;
use os::{Socket, udp_receive::BatchReceiver};
use std::time::{Duration, Instant};
use wire::iperf3::watch::Datagram;

/// What the two ends do alike. It counts the Ethernet frames each way.
struct Stream<'a> {
    socket: &'a Socket,
    receiver: BatchReceiver<'a>,
    ipv6: bool,
    buffer: Vec<u8>,
    train: TrainArrivals,
    sent_bytes: u64,
    received_bytes: u64,
}

impl<'a> Stream<'a> {
    fn new(socket: &'a Socket) -> Self {
        os::udp_receive::enlarge_buffer(socket);
        // Without it a send on a full interface only blocks for longer.
        let _ = socket.set_write_timeout(Some(engine::IO_TIMEOUT));
        let mut buffer = vec![0; usize::from(*Train::DATAGRAM_BYTES.end())];
        // Some links compress, and zeros would pass them faster.
        let _ = getrandom::fill(&mut buffer);
        Self {
            socket,
            receiver: BatchReceiver::new(socket, Datagram::MAX_HEADER_BYTES, None),
            ipv6: os::remote_address(socket).is_some_and(|address| address.is_ipv6()),
            buffer,
            train: TrainArrivals::default(),
            sent_bytes: 0,
            received_bytes: 0,
        }
    }

    /// A datagram that cannot be sent is lost like any other.
    fn send_padded(&mut self, datagram: Datagram, length: usize) {
        let length = datagram.write(&mut self.buffer).max(length);
        let send = || self.socket.send(&self.buffer[..length]);
        // An ICMP error about an earlier datagram fails one send.
        if send().or_else(|_| send()).is_ok() {
            self.sent_bytes += frame_bytes(length, self.ipv6);
        }
    }

    fn send(&mut self, datagram: Datagram) {
        self.send_padded(datagram, 0);
    }

    fn send_train(&mut self, Train { id, count, datagram_bytes }: Train) {
        const MAX_TIME: Duration = Duration::from_millis(200);
        let began = Instant::now();
        for index in (0..count).take_while(|_| began.elapsed() < MAX_TIME) {
            let sent_micros = began.elapsed().as_micros() as u32;
            self.send_padded(
                Datagram::TrainPart { id, index, count, sent_micros },
                datagram_bytes.into(),
            );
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
