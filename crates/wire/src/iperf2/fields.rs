//! Big-endian fields at fixed offsets, and the two compound ones that every message shares.

use std::{fmt, time::Duration};

pub(super) fn word(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_be_bytes(*bytes.get(at..)?.first_chunk()?))
}

pub(super) fn half_word(bytes: &[u8], at: usize) -> Option<u16> {
    Some(u16::from_be_bytes(*bytes.get(at..)?.first_chunk()?))
}

/// Writes a field if it fits whole: a short datagram carries only the front of its header.
pub(super) fn put(bytes: &mut [u8], at: usize, field: &[u8]) {
    if let Some(place) = bytes.get_mut(at..at + field.len()) {
        place.copy_from_slice(field);
    }
}

pub(super) fn put_word(bytes: &mut [u8], at: usize, value: u32) {
    put(bytes, at, &value.to_be_bytes());
}

pub(super) fn put_half_word(bytes: &mut [u8], at: usize, value: u16) {
    put(bytes, at, &value.to_be_bytes());
}

pub(super) fn joined(high: u32, low: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

/// A time as seconds and microseconds: since 1970 for a moment, or else a span.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Stamp {
    pub seconds: u32,
    pub micros: u32,
}

impl Stamp {
    pub(super) fn read(bytes: &[u8], at: usize) -> Option<Self> {
        Some(Self { seconds: word(bytes, at)?, micros: word(bytes, at + 4)? })
    }

    pub(super) fn write(self, bytes: &mut [u8], at: usize) {
        put_word(bytes, at, self.seconds);
        put_word(bytes, at + 4, self.micros);
    }

    pub fn duration(self) -> Duration {
        Duration::from_secs(self.seconds.into()) + Duration::from_micros(self.micros.into())
    }

    /// Negative if the clock that made `earlier` runs ahead.
    pub fn seconds_since(self, earlier: Self) -> f64 {
        f64::from(self.seconds.wrapping_sub(earlier.seconds) as i32)
            + (f64::from(self.micros) - f64::from(earlier.micros)) / 1e6
    }
}

impl From<Duration> for Stamp {
    fn from(time: Duration) -> Self {
        Self { seconds: time.as_secs() as u32, micros: time.subsec_micros() }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    pub major: u16,
    pub minor: u16,
    pub patch: u16,
    pub tag: u16,
}

impl Version {
    /// The release whose layout goodput writes. iperf2 reads only the low four bits of the tag
    /// (3 is a release), so the rest lets two goodputs know each other.
    pub const GOODPUT: Self = Self { major: 2, minor: 1, patch: 8, tag: 0x6703 };

    pub(super) fn read(bytes: &[u8], at: usize) -> Option<Self> {
        let part = |n: usize| half_word(bytes, at + 2 * n);
        let version = Self { major: part(0)?, minor: part(1)?, patch: part(2)?, tag: part(3)? };
        (version.major == 2).then_some(version)
    }

    pub(super) fn write(self, bytes: &mut [u8], at: usize) {
        for (n, part) in [self.major, self.minor, self.patch, self.tag].into_iter().enumerate() {
            put_half_word(bytes, at + 2 * n, part);
        }
    }

    pub fn is_goodput(self) -> bool {
        self.tag == Self::GOODPUT.tag
    }

    /// The program's name, as a `Run` has it.
    pub fn program(version: Option<Self>) -> String {
        match version {
            Some(version) if version.is_goodput() => "goodput".into(),
            Some(version) => format!("iperf {version}"),
            None => "iperf2".into(),
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}.{}.{}", self.major, self.minor, self.patch)
    }
}
