//! `--isochronous` and `--burst-period`: what the header asks for, and how the data is marked.

use super::{
    Stamp,
    fields::{put_word, word},
};
use std::time::Duration;

/// Where a datagram's frame fields begin, in 2.1.8 and goodput, and in 2.2.
const MARK_AT: usize = 76;
const LATER_MARK_AT: usize = 80;

/// The figures are 0 where the header leaves them out, as it may if the server does not send.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Frames {
    /// Or else bursts of one size.
    pub isochronous: bool,
    /// Frames in a million seconds.
    pub microhertz: u64,
    /// Isochronous: bit/s. Bursts: the bytes of each.
    pub mean: u32,
    pub deviation: u32,
    /// Between the datagrams of a frame.
    pub gap: Duration,
}

impl Frames {
    pub(super) const BYTES: usize = 32;

    /// Each figure is a whole part and its millionths.
    pub(super) fn read(bytes: &[u8], at: usize, isochronous: bool) -> Option<Self> {
        let millionths =
            |at| Some(u64::from(word(bytes, at)?) * 1_000_000 + u64::from(word(bytes, at + 4)?));
        Some(Self {
            isochronous,
            microhertz: millionths(at)?,
            mean: word(bytes, at + 8)?,
            deviation: word(bytes, at + 16).filter(|_| isochronous).unwrap_or(0),
            gap: Duration::from_nanos(millionths(at + 24)?),
        })
    }

    pub(super) fn write(&self, bytes: &mut [u8], at: usize) {
        for (at, millionths) in [(at, self.microhertz), (at + 24, self.gap.as_nanos() as u64)] {
            put_word(bytes, at, (millionths / 1_000_000) as u32);
            put_word(bytes, at + 4, (millionths % 1_000_000) as u32);
        }
        put_word(bytes, at + 8, self.mean);
        put_word(bytes, at + 16, self.deviation);
    }

    pub fn per_second(&self) -> f64 {
        self.microhertz as f64 / 1e6
    }

    /// In whole microseconds, as the marks state it. `None` if unknown or under one.
    pub fn period(&self) -> Option<Duration> {
        let micros = (1_000_000_000_000 + self.microhertz / 2).checked_div(self.microhertz)?;
        (micros > 0).then(|| Duration::from_micros(micros))
    }

    /// A frame's bytes for a `mean` or a `deviation`.
    pub fn bytes_for(&self, figure: u32) -> f64 {
        f64::from(figure) / if self.isochronous { 8.0 * self.per_second() } else { 1.0 }
    }

    /// The mean, if it is known.
    pub fn bits_per_second(&self) -> Option<u64> {
        let rate = self.bytes_for(self.mean) * 8.0 * self.per_second();
        (self.period().is_some() && self.mean > 0).then_some((rate.round() as u64).max(1))
    }
}

/// What each datagram of an isochronous stream says of its frame.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct FrameMark {
    pub period_micros: u32,
    /// When the first frame was due.
    pub start: Stamp,
    pub previous_id: u32,
    /// The number of its period, from 1.
    pub id: u32,
    pub bytes: u32,
    /// This datagram included.
    pub remaining_bytes: u32,
}

impl FrameMark {
    pub fn read(datagram: &[u8]) -> Option<Self> {
        Self::read_at(datagram, MARK_AT).or_else(|| Self::read_at(datagram, LATER_MARK_AT))
    }

    /// Read a word too early, the start has its seconds for microseconds.
    fn read_at(datagram: &[u8], at: usize) -> Option<Self> {
        let field = |index: usize| word(datagram, at + 4 * index);
        Some(Self {
            period_micros: field(0).filter(|micros| *micros != 0)?,
            start: Stamp::read(datagram, at + 4).filter(|start| start.micros < 1_000_000)?,
            previous_id: field(3)?,
            id: field(4).filter(|id| *id != 0)?,
            bytes: field(5)?,
            remaining_bytes: field(6)?,
        })
    }

    pub fn write(&self, datagram: &mut [u8]) {
        let Self { period_micros, start, previous_id, id, bytes, remaining_bytes } = *self;
        let Stamp { seconds, micros } = start;
        let fields = [period_micros, seconds, micros, previous_id, id, bytes, remaining_bytes];
        for (index, field) in fields.into_iter().enumerate() {
            put_word(datagram, MARK_AT + 4 * index, field);
        }
    }

    /// How long after the frame was due `now` is.
    pub fn seconds_late(&self, now: Stamp) -> f64 {
        let due = f64::from(self.period_micros) / 1e6 * (f64::from(self.id) - 1.0);
        now.seconds_since(self.start) - due
    }
}

/// Follows the frames of one stream of datagrams.
#[derive(Debug, Default)]
pub struct FrameReader {
    id: u32,
    missing_bytes: u32,
}

impl FrameReader {
    /// Returns how many earlier frames this datagram shows to be lost, and whether it completes
    /// its own. A frame is lost if the next begins before it is whole.
    pub fn feed(&mut self, mark: &FrameMark, length: usize) -> (u32, bool) {
        let mut lost = 0;
        if mark.id > self.id {
            lost = mark
                .previous_id
                .saturating_sub(self.id)
                .saturating_add((self.missing_bytes > 0).into());
            *self = Self { id: mark.id, missing_bytes: mark.bytes };
        }
        let counts = mark.id == self.id && self.missing_bytes > 0;
        if counts {
            self.missing_bytes = self.missing_bytes.saturating_sub(length as u32);
        }
        (lost, counts && self.missing_bytes == 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mark_is_found_in_the_layouts_of_2_1_8_and_2_2() {
        let start = Stamp { seconds: 1_800_000_000, micros: 5 };
        let mark = FrameMark {
            period_micros: 50_000,
            start,
            previous_id: 1,
            id: 2,
            bytes: 9,
            remaining_bytes: 9,
        };
        let mut datagram = [0; 128];
        mark.write(&mut datagram);
        assert_eq!(FrameMark::read(&datagram), Some(mark));
        datagram.rotate_right(4);
        datagram[79] = 7;
        assert_eq!(FrameMark::read(&datagram), Some(mark));
    }

    #[test]
    fn a_frame_that_lacks_a_datagram_is_lost_but_a_skipped_period_is_not() {
        let mut reader = FrameReader::default();
        // Frame 2 lacks a datagram, 3 is lost whole, and 5 was never sent.
        let seen =
            [(0, 1), (0, 1), (1, 2), (3, 4), (1, 2), (3, 4), (4, 6)].map(|(previous_id, id)| {
                reader.feed(&FrameMark { previous_id, id, bytes: 200, ..FrameMark::default() }, 100)
            });
        assert_eq!(seen.map(|(lost, _)| lost), [0, 0, 0, 2, 0, 0, 0]);
        assert_eq!(seen.map(|(_, whole)| u8::from(whole)), [0, 1, 0, 0, 0, 1, 0]);
    }
}
