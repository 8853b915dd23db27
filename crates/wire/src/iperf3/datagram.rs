//! UDP set-up, and the header of each data datagram.

use std::time::Duration;

/// What iperf3 3.12 and later send to open a stream. Older ones send another 4 bytes.
pub const HELLO: [u8; 4] = *b"9876";
/// The answer that every version accepts.
pub const REPLY: [u8; 4] = *b"6789";

/// Whether sequence numbers take 32 or 64 bits.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Counter {
    Narrow,
    Wide,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Header {
    /// On the sender's clock.
    pub seconds: u32,
    pub micros: u32,
    pub sequence: u64,
}

impl Header {
    pub const MAX_BYTES: usize = 16;

    pub fn at(time: Duration, sequence: u64) -> Self {
        Self { seconds: time.as_secs() as u32, micros: time.subsec_micros(), sequence }
    }

    #[inline]
    pub fn sent_nanos(&self) -> i64 {
        i64::from(self.seconds) * 1_000_000_000 + i64::from(self.micros) * 1000
    }

    /// Does nothing to a datagram shorter than [`Self::MAX_BYTES`], which no plan allows.
    #[inline]
    pub fn write(&self, datagram: &mut [u8], counter: Counter) {
        let Some(header) = datagram.first_chunk_mut::<{ Self::MAX_BYTES }>() else { return };
        header[..4].copy_from_slice(&self.seconds.to_be_bytes());
        header[4..8].copy_from_slice(&self.micros.to_be_bytes());
        match counter {
            Counter::Narrow => header[8..12].copy_from_slice(&(self.sequence as u32).to_be_bytes()),
            Counter::Wide => header[8..].copy_from_slice(&self.sequence.to_be_bytes()),
        }
    }

    /// `None` for what is not data: a stray set-up datagram.
    #[inline]
    pub fn read(datagram: &[u8], counter: Counter) -> Option<Self> {
        if datagram.starts_with(super::extension::HELLO_MAGIC) {
            return None;
        }
        let (seconds, rest) = datagram.split_first_chunk()?;
        let (micros, rest) = rest.split_first_chunk()?;
        let sequence = match counter {
            Counter::Narrow => u32::from_be_bytes(*rest.first_chunk()?).into(),
            Counter::Wide => u64::from_be_bytes(*rest.first_chunk()?),
        };
        Some(Self {
            seconds: u32::from_be_bytes(*seconds),
            micros: u32::from_be_bytes(*micros),
            sequence,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::iperf3::extension::StreamHello;

    #[test]
    fn headers_are_big_endian_in_both_widths() {
        let header = Header::at(Duration::from_micros(1_000_002), 3);
        for (counter, tail) in
            [(Counter::Narrow, [0, 0, 0, 3, 9, 9, 9, 9]), (Counter::Wide, [0, 0, 0, 0, 0, 0, 0, 3])]
        {
            let mut datagram = [9; 16];
            header.write(&mut datagram, counter);
            assert_eq!(
                (&datagram[..8], &datagram[8..]),
                (&[0, 0, 0, 1, 0, 0, 0, 2][..], &tail[..])
            );
            assert_eq!(Header::read(&datagram, counter), Some(header));
        }
    }

    #[test]
    fn set_up_datagrams_are_never_data() {
        let hello = StreamHello { token: [1; 16], index: 0 }.encode();
        for datagram in [&HELLO[..], &REPLY, &hello] {
            assert_eq!(Header::read(datagram, Counter::Narrow), None);
        }
    }
}
