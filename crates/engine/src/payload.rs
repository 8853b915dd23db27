//! The bytes that fill a stream. One copy of each kind serves the whole process.

use model::{Payload, Plan};
use os::zero_copy::{Feed, SendSource};
use std::sync::OnceLock;

/// Longer than the window of any link's compressor, and as long as the largest block.
const LONG_BYTES: usize = 1024 * 1024;
/// Enough for a test of a few bytes, which takes less time than making the whole filler.
const SHORT_BYTES: usize = 4096;

/// The filler, to be sent round and round.
pub fn bytes(kind: Payload) -> &'static [u8] {
    static BYTES: [OnceLock<Vec<u8>>; 3] = [const { OnceLock::new() }; 3];
    BYTES[kind as usize].get_or_init(|| make(kind, LONG_BYTES))
}

/// Filler for a stream that will send no more than `max_bytes` bytes.
pub(crate) fn bytes_for(kind: Payload, max_bytes: Option<u64>) -> &'static [u8] {
    static BYTES: [OnceLock<Vec<u8>>; 3] = [const { OnceLock::new() }; 3];
    match is_short(max_bytes) {
        true => BYTES[kind as usize].get_or_init(|| make(kind, SHORT_BYTES)),
        false => bytes(kind),
    }
}

/// At least `length` bytes. A pattern is repeated whole, so that it runs on across the wrap.
fn make(kind: Payload, length: usize) -> Vec<u8> {
    let pattern = match kind {
        Payload::Random => {
            let mut bytes = vec![0; length];
            fastrand::fill(&mut bytes);
            return bytes;
        }
        Payload::Digits => Vec::from_iter(b'0'..=b'9'),
        Payload::Printable => Vec::from_iter(b' '..=b'~'),
    };
    pattern.repeat(length.div_ceil(pattern.len()))
}

/// The same bytes where they can be sent without copying. A failure is not remembered, since it may
/// only be a passing lack of descriptors.
fn source(kind: Payload) -> Option<&'static SendSource> {
    static SOURCES: [OnceLock<SendSource>; 3] = [const { OnceLock::new() }; 3];
    let slot = &SOURCES[kind as usize];
    slot.get().or_else(|| {
        let source = SendSource::new(bytes(kind)).ok()?;
        Some(slot.get_or_init(|| source))
    })
}

/// A way for one stream to send the filler without copying it, where the system has one.
pub fn feed(kind: Payload) -> Option<Feed<'static>> {
    source(kind)?.feed().ok()
}

/// Makes the filler ahead of time, so that no transfer pays for it. `max_bytes` bounds the bytes of a
/// sender that can do with the short filler.
pub fn prepare(plan: &Plan, max_bytes: Option<u64>) {
    bytes_for(plan.payload, max_bytes);
    if plan.is_tcp() && !plan.copy && !is_short(max_bytes) {
        source(plan.payload);
    }
}

fn is_short(max_bytes: Option<u64>) -> bool {
    max_bytes.is_some_and(|max_bytes| max_bytes <= SHORT_BYTES as u64)
}
