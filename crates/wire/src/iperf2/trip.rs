//! `--trip-times`, frames and bursts on TCP: the stream is cut into blocks, each opening with its
//! size and when it was written.

use super::{
    Stamp,
    fields::{put_word, word},
};

const OPENING_BYTES: usize = 92;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Block {
    pub id: u32,
    /// Its opening included.
    pub bytes: u32,
    pub written: Stamp,
}

impl Block {
    /// Writes the block's opening, for a stream that began at `start`.
    pub fn write(&self, opening: &mut [u8], start: Stamp, period_micros: u32) {
        opening.iter_mut().take(OPENING_BYTES).for_each(|byte| *byte = 0);
        start.write(opening, 12);
        self.written.write(opening, 20);
        put_word(opening, 40, period_micros);
        put_word(opening, 44, self.id);
        put_word(opening, 48, self.bytes);
    }

    fn read(opening: &[u8]) -> Option<Self> {
        let written = Stamp::read(opening, 20)?;
        Some(Self { id: word(opening, 44)?, bytes: word(opening, 48)?, written })
    }
}

/// Numbers and stamps the blocks of one stream.
#[derive(Debug)]
pub struct BlockWriter {
    start: Stamp,
    blocks: u32,
    bytes: u64,
}

impl BlockWriter {
    pub const MIN_BLOCK: usize = OPENING_BYTES;

    pub fn new(start: Stamp) -> Self {
        Self { start, blocks: 0, bytes: 0 }
    }

    /// Makes `block`, whole, the next block.
    pub fn stamp(&mut self, block: &mut [u8], now: Stamp) {
        let size = block.len() as u32;
        self.blocks = self.blocks.wrapping_add(1);
        self.bytes += u64::from(size);
        Block { id: self.blocks, bytes: size, written: now }.write(block, self.start, 0);
        put_word(block, 52, self.bytes as u32);
        put_word(block, 56, (self.bytes >> 32) as u32);
    }
}

/// Finds the blocks in a stream, however its reads cut it.
#[derive(Debug, Default)]
pub struct BlockReader {
    opening: Vec<u8>,
    /// Of the block whose opening has been read.
    left: usize,
    /// A block too short for its own opening: the rest of the stream cannot be timed.
    broken: bool,
}

impl BlockReader {
    /// Calls `ended` with each block that ends within `bytes`.
    pub fn feed(&mut self, mut bytes: &[u8], mut ended: impl FnMut(Block)) {
        while !bytes.is_empty() && !self.broken {
            if self.opening.len() < OPENING_BYTES {
                let (part, rest) =
                    bytes.split_at(bytes.len().min(OPENING_BYTES - self.opening.len()));
                self.opening.extend_from_slice(part);
                bytes = rest;
                if self.opening.len() < OPENING_BYTES {
                    return;
                }
                match word(&self.opening, 48).and_then(|n| (n as usize).checked_sub(OPENING_BYTES))
                {
                    Some(left) => self.left = left,
                    None => self.broken = true,
                }
            }
            let skipped = self.left.min(bytes.len());
            (self.left, bytes) = (self.left - skipped, &bytes[skipped..]);
            if self.left == 0 && !self.broken {
                Block::read(&self.opening).map(&mut ended);
                self.opening.clear();
            }
        }
    }
}
