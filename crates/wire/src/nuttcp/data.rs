//! What nuttcp puts on its data streams: markers around the datagrams, and a count inside them.

/// The first bytes of nuttcp's filler. They tell its TCP data from iperf2's on a shared port.
pub const STREAM_START: &[u8; 8] = b" !\"#$%&'";
/// Data begins like the marker before it, so only the length tells them apart.
pub const DATAGRAM_START: &[u8; 4] = b"BOD1";
/// The shortest datagram that has room for the count.
pub const STAMPED_BYTES: usize = 32;
const STAMP: std::ops::Range<usize> = 24..STAMPED_BYTES;

/// Whether a connection that began with these bytes (4 are enough) carries nuttcp's data.
pub fn is_stream_start(first_bytes: &[u8]) -> bool {
    first_bytes.starts_with(&STREAM_START[..4])
}

/// Whether a datagram from a new source is nuttcp's.
pub fn is_datagram_start(datagram: &[u8]) -> bool {
    datagram.starts_with(DATAGRAM_START) || Marker::parse(datagram).is_some()
}

/// Whether a datagram can be a stream's first. The last markers of an earlier test cannot.
pub fn opens_datagram_stream(datagram: &[u8]) -> bool {
    datagram.starts_with(DATAGRAM_START) || Marker::parse(datagram) == Some(Marker::Wake)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Marker {
    /// Wakes the path, so that address resolution is not timed.
    Wake,
    /// Starts the receiver's clock.
    Begin,
    /// Stops the receiver's clock; data that was overtaken still counts.
    End,
    /// Lets the receiver finish. A sender has four tries, numbered from 1, half a second apart.
    Finish(u8),
}

impl Marker {
    pub fn bytes(self) -> [u8; 4] {
        match self {
            Self::Wake => *b"BOD0",
            Self::Begin => *DATAGRAM_START,
            Self::End => *b"EOD0",
            Self::Finish(attempt) => [b'E', b'O', b'D', b'0' + attempt.clamp(1, 4)],
        }
    }

    pub fn parse(datagram: &[u8]) -> Option<Self> {
        match datagram {
            b"BOD0" => Some(Self::Wake),
            b"BOD1" => Some(Self::Begin),
            b"EOD0" => Some(Self::End),
            [b'E', b'O', b'D', attempt @ b'1'..=b'4'] => Some(Self::Finish(attempt - b'0')),
            _ => None,
        }
    }
}

/// Marks a datagram as nuttcp's and, where there is room, writes the bytes sent over all streams,
/// this datagram included.
pub fn stamp(datagram: &mut [u8], sent_bytes: u64) {
    if let Some(start) = datagram.first_chunk_mut() {
        *start = *DATAGRAM_START;
    }
    if let Some(count) = datagram.get_mut(STAMP) {
        count.copy_from_slice(&sent_bytes.to_ne_bytes());
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Datagram {
    Marker(Marker),
    /// Numbered from 1 over all streams, where the sender stamps them.
    Data {
        number: Option<u64>,
    },
    /// Not of this test.
    Stray,
}

/// Reads the datagrams of one test.
#[derive(Debug, Clone, Copy)]
pub struct StampReader {
    datagram_bytes: usize,
    stamped: bool,
    /// The count is in the sender's byte order, which the first one gives away.
    big_endian: Option<bool>,
}

impl StampReader {
    pub fn new(params: &super::Params) -> Self {
        let datagram_bytes = params.buffer_bytes as usize;
        Self { datagram_bytes, stamped: params.is_stamped(), big_endian: None }
    }

    /// `start` holds the first [`STAMPED_BYTES`] of a datagram of `length` bytes.
    pub fn read(&mut self, start: &[u8], length: usize) -> Datagram {
        match Marker::parse(start).filter(|_| length == start.len()) {
            Some(marker) => Datagram::Marker(marker),
            None if length != self.datagram_bytes => Datagram::Stray,
            None => Datagram::Data { number: self.number(start) },
        }
    }

    fn number(&mut self, datagram: &[u8]) -> Option<u64> {
        let count = datagram.get(STAMP).filter(|_| self.stamped)?.try_into().ok()?;
        let (little, big) = (u64::from_le_bytes(count), u64::from_be_bytes(count));
        let sent_bytes = if *self.big_endian.get_or_insert(big < little) { big } else { little };
        Some(sent_bytes / self.datagram_bytes as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::nuttcp::Params;
    use std::time::Duration;

    fn reader(interval: Option<Duration>) -> StampReader {
        StampReader::new(&Params { udp: true, buffer_bytes: 64, interval, ..Params::default() })
    }

    #[test]
    fn length_tells_markers_from_data() {
        let mut datagram = [0; 64];
        stamp(&mut datagram, 64);
        let mut reader = reader(None);
        assert_eq!(reader.read(&datagram[..32], 64), Datagram::Data { number: None });
        assert_eq!(reader.read(&datagram[..4], 4), Datagram::Marker(Marker::Begin));
        assert_eq!(reader.read(&datagram[..5], 5), Datagram::Stray);
        for marker in [Marker::Wake, Marker::End, Marker::Finish(1), Marker::Finish(4)] {
            assert_eq!(reader.read(&marker.bytes(), 4), Datagram::Marker(marker));
        }
    }

    #[test]
    fn numbers_pass_two_to_the_32_in_either_byte_order() {
        for order in [u64::to_le_bytes, u64::to_be_bytes] {
            let mut reader = reader(Some(Duration::from_secs(1)));
            for number in [3, 1 << 32, (1 << 32) + 1] {
                let mut datagram = [0; 64];
                datagram[STAMP].copy_from_slice(&order(number * 64));
                assert_eq!(
                    reader.read(&datagram[..32], 64),
                    Datagram::Data { number: Some(number) }
                );
            }
        }
    }
}
