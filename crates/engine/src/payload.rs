//! The bytes that fill a stream. One copy of each kind serves the whole process.

use model::Payload;
use os::zero_copy::SendSource;
use std::sync::OnceLock;

/// Longer than the window of any link's compressor, and as long as the largest block.
const RANDOM_BYTES: usize = 1024 * 1024;
/// A multiple of both patterns' periods, so that they run on across the wrap.
const PATTERN_BYTES: usize = RANDOM_BYTES.next_multiple_of(10 * 95);

/// The filler, to be sent round and round.
pub fn bytes(kind: Payload) -> &'static [u8] {
    static BYTES: [OnceLock<Vec<u8>>; 3] = [const { OnceLock::new() }; 3];
    BYTES[kind as usize].get_or_init(|| match kind {
        Payload::Random => {
            let mut bytes = vec![0; RANDOM_BYTES];
            fastrand::fill(&mut bytes);
            bytes
        }
        Payload::Digits => b"0123456789".repeat(PATTERN_BYTES / 10),
        Payload::Printable => Vec::from_iter(b' '..=b'~').repeat(PATTERN_BYTES / 95),
    })
}

/// The same bytes where `sendfile` can reach them. A failure is not remembered, since it may
/// only be a passing lack of descriptors.
pub fn source(kind: Payload) -> Option<&'static SendSource> {
    static SOURCES: [OnceLock<SendSource>; 3] = [const { OnceLock::new() }; 3];
    let slot = &SOURCES[kind as usize];
    slot.get().or_else(|| {
        let source = SendSource::new(bytes(kind)).ok()?;
        Some(slot.get_or_init(|| source))
    })
}

/// Makes the filler ahead of time, so that no transfer pays for it.
pub fn prepare(kind: Payload) {
    source(kind);
}
