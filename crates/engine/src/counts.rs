//! A stream's running totals, written by its thread and read by the sampler without a lock.

use portable_atomic::AtomicU64;
use std::sync::atomic::{Ordering, fence};

/// Times are nanoseconds since the group was made.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub(crate) struct Counts {
    pub bytes: u64,
    /// Sent, or received for the first time.
    pub datagrams: u64,
    /// The highest sequence number received.
    pub highest: u64,
    pub reordered: u64,
    pub duplicated: u64,
    /// Datagrams that the sending host dropped.
    pub dropped: u64,
    /// Messages that held several datagrams with one arrival time.
    pub coalesced: u64,
    pub jitter_nanos: Option<u64>,
    pub first_at: Option<u64>,
    pub last_at: Option<u64>,
}

const WORDS: usize = 10;

impl Counts {
    fn to_words(self) -> [u64; WORDS] {
        let optional = |value: Option<u64>| value.map_or(0, |value| value.saturating_add(1));
        [
            self.bytes,
            self.datagrams,
            self.highest,
            self.reordered,
            self.duplicated,
            self.dropped,
            self.coalesced,
            optional(self.jitter_nanos),
            optional(self.first_at),
            optional(self.last_at),
        ]
    }

    fn from_words(words: [u64; WORDS]) -> Self {
        let [
            bytes,
            datagrams,
            highest,
            reordered,
            duplicated,
            dropped,
            coalesced,
            jitter,
            first,
            last,
        ] = words;
        let [jitter_nanos, first_at, last_at] =
            [jitter, first, last].map(|word| word.checked_sub(1));
        Self {
            bytes,
            datagrams,
            highest,
            reordered,
            duplicated,
            dropped,
            coalesced,
            jitter_nanos,
            first_at,
            last_at,
        }
    }

    /// Numbers below the highest that have not arrived.
    pub fn missing(&self) -> u64 {
        self.highest.saturating_sub(self.datagrams)
    }
}

/// A sequence lock with one writer. A reader that saw `highest` of one batch and `datagrams` of
/// another would report loss that never happened.
#[derive(Debug, Default)]
#[repr(align(128))] // Its own cache lines, so that streams do not slow each other.
pub(crate) struct SharedCounts {
    version: AtomicU64,
    words: [AtomicU64; WORDS],
}

impl SharedCounts {
    pub fn write(&self, counts: Counts) {
        let version = self.version.load(Ordering::Relaxed);
        self.version.store(version + 1, Ordering::Relaxed);
        fence(Ordering::Release);
        for (word, value) in self.words.iter().zip(counts.to_words()) {
            word.store(value, Ordering::Relaxed);
        }
        self.version.store(version + 2, Ordering::Release);
    }

    pub fn read(&self) -> Counts {
        loop {
            let version = self.version.load(Ordering::Acquire);
            let words = self.words.each_ref().map(|word| word.load(Ordering::Relaxed));
            fence(Ordering::Acquire);
            if version.is_multiple_of(2) && version == self.version.load(Ordering::Relaxed) {
                return Counts::from_words(words);
            }
            std::thread::yield_now();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reader_never_sees_half_an_update() {
        let published = SharedCounts::default();
        std::thread::scope(|scope| {
            let writer = scope.spawn(|| {
                for n in 0..500_000 {
                    published.write(Counts {
                        datagrams: n,
                        highest: n,
                        last_at: Some(n),
                        ..Counts::default()
                    });
                }
            });
            while !writer.is_finished() {
                let counts = published.read();
                assert_eq!(
                    (counts.highest, counts.last_at.unwrap_or(0)),
                    (counts.datagrams, counts.datagrams)
                );
            }
        });
        assert_eq!(published.read().last_at, Some(499_999));
    }
}
