//! What a device in Bluetooth range can send.

use crate::{Target, piece_bytes};
use wire::shared_channel::{Decoder, FramingError, Piece};

pub const TARGETS: &[Target] = &[Target { name: "shared-channel", check: frames, seeds }];

fn seeds() -> Vec<Vec<u8>> {
    vec![b"goodput\x01\0\0\x01\x09\x01\0\x03abc\x01\0\0\0\0\0".to_vec()]
}

/// The substreams do not depend on how the bytes were cut.
fn frames(input: &[u8]) {
    let substreams = |read_bytes: usize| -> Result<_, FramingError> {
        let mut decoder = Decoder::default();
        let mut substreams = [(Vec::<u8>::new(), false), (Vec::new(), false)];
        for mut read in input.chunks(read_bytes) {
            while let Some(piece) = decoder.next(&mut read)? {
                match piece {
                    Piece::Bytes(substream, bytes) => {
                        substreams[substream as usize].0.extend(bytes)
                    }
                    Piece::End(substream) => substreams[substream as usize].1 = true,
                }
            }
        }
        Ok(substreams)
    };
    assert_eq!(substreams(piece_bytes(input)), substreams(input.len().max(1)));
}
