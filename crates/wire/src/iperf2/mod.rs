//! The iperf2 protocol, in the layouts of 2.0.5, 2.0.13 and 2.1 and later.
//!
//! There is no control connection: each stream is its own socket and carries its settings in its
//! first bytes. Every decoder here accepts any bytes.

mod bounceback;
mod datagram;
mod ending;
mod fields;
mod fin_handshake;
mod frames;
mod header;
mod reply;
mod report;
#[cfg(test)]
mod tests;
mod trip;

pub use bounceback::Bounce;
pub use datagram::{DatagramId, Layout, Opening, Prefix};
pub use ending::{Ending, Final, silence};
pub use fields::{Stamp, Version};
pub use fin_handshake::FinHandshake;
pub use frames::{FrameMark, FrameReader, Frames};
pub use header::{Amount, Header, Mode, TcpOpening};
pub use reply::{Reply, TcpReply};
pub use report::{Report, Reporter, Transit};
pub use trip::{Block, BlockReader, BlockWriter};

/// `length` bytes of iperf2's own payload, which no server takes for a header.
pub fn filler(length: usize) -> Vec<u8> {
    (b'0'..=b'9').cycle().take(length).collect()
}
