//! What a protocol tells the engine about its datagrams.

use std::time::Instant;

pub trait DatagramWriter: Send + 'static {
    /// Called once before each batch, to read whichever clock the protocol stamps.
    fn begin_batch(&mut self, now: Instant);

    /// Writes the header of the datagram with this number, counted from 1, over its filler.
    fn write(&mut self, datagram: &mut [u8], number: u64);
}

pub trait DatagramReader: Send + 'static {
    /// How many leading bytes `read` needs. The rest is usually not copied from the kernel.
    fn header_bytes(&self) -> usize;

    /// Interprets a datagram of `length` bytes from its first bytes.
    fn read(&mut self, header: &[u8], length: usize, arrival: Instant) -> Datagram;

    /// How many datagrams were sent, once the sender has said so.
    fn total(&self) -> Option<u64> {
        None
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Datagram {
    Data {
        sequence: Sequence,
        /// When it was sent, by the sender's clock, whose zero may be anywhere.
        sent_nanos: Option<i64>,
    },
    /// Data, and then [`Self::End`].
    Last { sequence: Sequence, sent_nanos: Option<i64> },
    /// Not part of the measurement.
    Ignore,
    /// The sender is done: the stream's thread ends. The socket stays usable.
    End,
}

/// A datagram's number, with the stream's first datagram as 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sequence {
    /// The low 32 bits, which wrap.
    Narrow(u32),
    Wide(u64),
    /// The protocol has no numbers, so gaps and duplicates cannot be seen.
    None,
}
