//! The server report: the receiver's counts, sent in answer to a UDP stream's final datagram.

use super::{
    Layout, Stamp, Version,
    fields::{joined, put_word, word},
};
use std::time::Duration;

const PRESENT: u32 = 0x8000_0000;
const HAS_TRANSIT: u32 = 0x4000_0000;
const HAS_HIGH_WORDS: u32 = 0x0800_0000;

/// Running statistics of a delay, in seconds.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub struct Transit {
    pub count: u64,
    pub min: f64,
    pub max: f64,
    pub mean: f64,
    /// The sum of squared distances from the mean.
    pub squares: f64,
}

impl Transit {
    pub fn add(&mut self, seconds: f64) {
        self.merge(&Self { count: 1, min: seconds, max: seconds, mean: seconds, squares: 0.0 });
    }

    pub fn merge(&mut self, other: &Self) {
        if self.count == 0 {
            *self = *other;
        } else if other.count > 0 {
            let share = other.count as f64 / (self.count + other.count) as f64;
            let step = other.mean - self.mean;
            self.squares += other.squares + step * step * self.count as f64 * share;
            self.mean += step * share;
            self.count += other.count;
            self.min = self.min.min(other.min);
            self.max = self.max.max(other.max);
        }
    }

    pub fn deviation(&self) -> f64 {
        (self.squares / self.count.saturating_sub(1).max(1) as f64).max(0.0).sqrt()
    }

    fn read(bytes: &[u8]) -> Option<Self> {
        // Both parts are signed: a sender's clock may run ahead.
        let figure = |at| {
            Some(f64::from(word(bytes, at)? as i32) + f64::from(word(bytes, at + 4)? as i32) / 1e6)
        };
        let transit = Self {
            count: word(bytes, 88)?.into(),
            min: figure(40)?,
            max: figure(48)?,
            mean: figure(64)?,
            squares: match word(bytes, 72)? {
                u32::MAX => f32::from_bits(word(bytes, 80)?).into(),
                _ => Stamp::read(bytes, 72)?.duration().as_secs_f64() / 1e12,
            },
        };
        (transit.count > 0).then_some(transit)
    }

    fn write(&self, bytes: &mut [u8]) {
        let sum = self.mean * self.count as f64;
        for (at, figure) in [(40, self.min), (48, self.max), (56, sum), (64, self.mean)] {
            put_word(bytes, at, figure as i32 as u32);
            put_word(bytes, at + 4, (figure.fract() * 1e6).round() as i32 as u32);
        }
        // A queue's worth of delay overflows this field. iperf shows no loss in a report without
        // delays, so it gets the largest value, and goodput the true one in a field that is unused.
        let squares = (self.squares * 1e12) as u32;
        put_word(bytes, 72, squares);
        put_word(bytes, 80, if squares == u32::MAX { (self.squares as f32).to_bits() } else { 0 });
        put_word(bytes, 88, self.count as u32);
    }
}

#[derive(Debug, Clone, PartialEq, Default)]
pub struct Report {
    pub bytes: u64,
    pub duration: Duration,
    pub lost: u64,
    /// Real servers count duplicates here too.
    pub out_of_order: u64,
    /// Received and lost together.
    pub total: u64,
    pub jitter: Duration,
    pub transit: Option<Transit>,
}

/// The release that wrote a report, as far as its layout shows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reporter {
    /// Up to 2.0.12.
    Narrow,
    /// 2.0.13, which echoes the final datagram's prefix.
    Echoing,
    Current,
    /// goodput, which names itself in the prefix that 2.1 leaves empty.
    Goodput,
}

impl Report {
    /// 2.0.13 shows no shorter one.
    pub const DATAGRAM_BYTES: usize = 128;

    pub fn decode(datagram: &[u8]) -> Option<(Self, Reporter)> {
        let is_flags = |at| word(datagram, at).is_some_and(|flags| flags & !0x4800_0000 == PRESENT);
        let (at, reporter) = match (is_flags(12), is_flags(16), word(datagram, 0)?) {
            (true, ..) => (12, Reporter::Narrow),
            (_, true, 0) if Version::read(datagram, 4).is_some_and(Version::is_goodput) => {
                (16, Reporter::Goodput)
            }
            (_, true, 0) => (16, Reporter::Current),
            (_, true, 0x8000_0000..) => (16, Reporter::Echoing),
            _ => return None,
        };
        let bytes = datagram.get(at..)?;
        let flags = word(bytes, 0)?;
        let count = |low, high| {
            let high = word(bytes, high).filter(|_| flags & HAS_HIGH_WORDS != 0);
            Some(joined(high.unwrap_or(0), word(bytes, low)?))
        };
        let report = Self {
            bytes: joined(word(bytes, 4)?, word(bytes, 8)?),
            duration: Stamp::read(bytes, 12)?.duration(),
            lost: count(20, 100)?,
            out_of_order: count(24, 104)?,
            total: count(28, 108)?,
            jitter: Stamp::read(bytes, 32)?.duration(),
            transit: Transit::read(bytes).filter(|_| flags & HAS_TRANSIT != 0),
        };
        Some((report, reporter))
    }

    /// The report where a client that sends in `layout` looks for it.
    pub fn encode(&self, layout: Layout) -> [u8; Self::DATAGRAM_BYTES] {
        let mut datagram = [0; Self::DATAGRAM_BYTES];
        Version::GOODPUT.write(&mut datagram, 4);
        let bytes = &mut datagram[layout.prefix_bytes()..];
        let mut flags = PRESENT;
        put_word(bytes, 4, (self.bytes >> 32) as u32);
        put_word(bytes, 8, self.bytes as u32);
        Stamp::from(self.duration).write(bytes, 12);
        Stamp::from(self.jitter).write(bytes, 32);
        for (n, count) in [self.lost, self.out_of_order, self.total].into_iter().enumerate() {
            put_word(bytes, 20 + 4 * n, count as u32);
            put_word(bytes, 100 + 4 * n, (count >> 32) as u32);
        }
        put_word(bytes, 92, (self.total as f64 / self.duration.as_secs_f64()) as u32);
        put_word(bytes, 96, 1);
        if layout == Layout::Wide {
            flags |= HAS_HIGH_WORDS;
            if let Some(transit) = self.transit.filter(|t| (1..=u32::MAX.into()).contains(&t.count))
            {
                flags |= HAS_TRANSIT;
                transit.write(bytes);
            }
        }
        put_word(bytes, 0, flags);
        datagram
    }
}

#[cfg(test)]
#[test]
fn delays_whose_squares_overflow_their_field_are_still_reported() {
    let transit = Transit { count: 1000, min: 0.0, max: 0.25, mean: 0.125, squares: 0.5 };
    let report = Report { transit: Some(transit), ..Report::default() };
    assert_eq!(Report::decode(&report.encode(Layout::Wide)).unwrap().0, report);
}
