//! The prefix of a datagram, and what a stream's first datagram tells about its sender.

use super::{
    Header, Stamp,
    fields::{half_word, joined, put_word, word},
    header::WIDE_IDS,
};

/// In place of a header, in a `--trip-times` datagram too short for one.
const TINY_TRIP_TIMES: u16 = 0x0002;
/// 2.0.13 leaves this in the id's high word of the datagram with which it asks for an ack.
const FILLER_AT_12: u32 = u32::from_be_bytes(*b"2345");

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// Up to 2.0.12: a 32-bit id and the time.
    Narrow,
    /// From 2.0.13: the id's high word follows.
    Wide,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DatagramId {
    Data(u64),
    /// The stream's last datagram, with the id that would have come next.
    Final(u64),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Prefix {
    pub id: DatagramId,
    pub sent: Stamp,
}

impl Layout {
    pub const fn prefix_bytes(self) -> usize {
        match self {
            Self::Narrow => 12,
            Self::Wide => 16,
        }
    }

    pub fn read(self, datagram: &[u8]) -> Option<Prefix> {
        let low = word(datagram, 0)?;
        let id = match self {
            Self::Narrow => i64::from(low as i32),
            Self::Wide => match word(datagram, 12)? {
                FILLER_AT_12 => low.into(),
                high => joined(high, low) as i64,
            },
        };
        let id = match id {
            ..0 => DatagramId::Final(id.unsigned_abs()),
            _ => DatagramId::Data(id.unsigned_abs()),
        };
        Some(Prefix { id, sent: Stamp::read(datagram, 4)? })
    }

    pub fn write(self, datagram: &mut [u8], prefix: Prefix) {
        let id = match prefix.id {
            DatagramId::Data(id) => id,
            // There is no negative zero.
            DatagramId::Final(next) => next.max(1).wrapping_neg(),
        };
        put_word(datagram, 0, id as u32);
        prefix.sent.write(datagram, 4);
        if self == Self::Wide {
            put_word(datagram, 12, (id >> 32) as u32);
        }
    }

    /// The word at 12 is a wide id's high word, close to 0 or to -1. In the narrow layout it is
    /// flags or filler, and after flags of 0 comes a stream count where wide has flags or filler.
    fn of(datagram: &[u8]) -> Self {
        match (word(datagram, 12).map(|high| high as i32), word(datagram, 16)) {
            (Some(0), Some(1..=0xFFFF)) => Self::Narrow,
            (Some(high), Some(flags)) if high as u32 == FILLER_AT_12 && is_2_0_13(flags) => {
                Self::Wide
            }
            (Some(-0xFFFF..=0xFFFF), _) => Self::Wide,
            _ => Self::Narrow,
        }
    }
}

/// Later releases state the header's length, and filler has none of this.
fn is_2_0_13(flags: u32) -> bool {
    flags & (WIDE_IDS | 0x00FF_0000) == WIDE_IDS
}

/// What a receiver learns from the first datagram that it sees of a stream.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Opening {
    pub layout: Layout,
    pub prefix: Prefix,
    /// 2.1 and later number from 1 and count the final datagram as data. Older releases and
    /// goodput number from 0, and their final datagram is only a marker.
    pub numbers_from_one: bool,
    pub header: Option<Header>,
}

impl Opening {
    pub fn decode(datagram: &[u8]) -> Option<Self> {
        let layout = Layout::of(datagram);
        // The one check that tells a stream from other traffic to the port.
        let prefix = layout.read(datagram).filter(|prefix| prefix.sent.micros <= 1_000_000)?;
        let rest = datagram.get(layout.prefix_bytes()..)?;
        let header = match half_word(rest, 0) {
            Some(TINY_TRIP_TIMES) if layout == Layout::Wide => {
                Some(Header { trip_start: Some(prefix.sent), ..Header::default() })
            }
            _ => Header::decode(rest, true),
        };
        let version = header.as_ref().and_then(|header| header.version);
        let numbers_from_zero = layout == Layout::Narrow
            || prefix.id == DatagramId::Data(0)
            || word(rest, 0).is_some_and(is_2_0_13)
            || version.is_some_and(|version| version.is_goodput());
        Some(Self { layout, prefix, numbers_from_one: !numbers_from_zero, header })
    }
}
