//! iperf3's datagram header, as the engine writes and reads it.

use engine::{Datagram, DatagramReader, DatagramWriter, Sequence};
use std::time::{Duration, Instant};
use wire::iperf3::datagram::{Counter, Header};

pub(super) struct Writer {
    counter: Counter,
    zero: Instant,
    stamp: Header,
}

impl Writer {
    pub fn new(counter: Counter) -> Self {
        Self { counter, zero: Instant::now(), stamp: Header::at(Duration::ZERO, 0) }
    }
}

impl DatagramWriter for Writer {
    fn begin_batch(&mut self, now: Instant) {
        // iperf3 takes the absolute value of arrival minus stamp. A stamp that starts at zero is
        // always behind its clock, so the difference never changes sign.
        self.stamp = Header::at(now - self.zero, 0);
    }

    #[inline]
    fn write(&mut self, datagram: &mut [u8], sequence: u64) {
        Header { sequence, ..self.stamp }.write(datagram, self.counter);
    }
}

pub(super) struct Reader(pub Counter);

impl DatagramReader for Reader {
    fn header_bytes(&self) -> usize {
        Header::MAX_BYTES
    }

    #[inline]
    fn read(&mut self, header: &[u8], _length: usize, _arrival: Instant) -> Datagram {
        Header::read(header, self.0).map_or(Datagram::Ignore, |header| Datagram::Data {
            sequence: match self.0 {
                Counter::Narrow => Sequence::Narrow(header.sequence as u32),
                Counter::Wide => Sequence::Wide(header.sequence),
            },
            sent_nanos: Some(header.sent_nanos()),
        })
    }
}
