//! The frames by which a test's control and data share one byte stream. `docs/extension.md` is
//! the specification.

/// What each end sends first: a name, and the version of the framing.
pub const PREAMBLE: &[u8; 8] = b"goodput\x01";
pub const HEADER_BYTES: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Substream {
    Control = 0,
    Data = 1,
}

/// Appends `bytes` of `substream` to `out` as frames. No bytes make no frame.
pub fn encode(substream: Substream, bytes: &[u8], out: &mut Vec<u8>) {
    for piece in bytes.chunks(u16::MAX.into()) {
        out.push(substream as u8);
        out.extend((piece.len() as u16).to_be_bytes());
        out.extend(piece);
    }
}

/// Appends the empty frame after which `substream` carries nothing more in this direction.
pub fn encode_end(substream: Substream, out: &mut Vec<u8>) {
    out.extend([substream as u8, 0, 0]);
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Piece<'a> {
    /// Never empty.
    Bytes(Substream, &'a [u8]),
    End(Substream),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum FramingError {
    #[error("the program on that channel is not goodput")]
    Stranger,
    #[error("it frames the channel in version {0}, and this goodput in version 1")]
    Version(u8),
    #[error("it sent a frame for the unknown substream {0}")]
    Substream(u8),
    #[error("it sent more on a substream that it had ended")]
    AfterEnd,
}

#[derive(Debug, Clone, Copy)]
enum Expect {
    Preamble { seen: usize },
    Substream,
    LengthHigh(Substream),
    LengthLow(Substream, u8),
    Payload { substream: Substream, left: usize },
}

/// Holds no payload: each byte is handed on as it arrives, so that it is counted when it came
/// and not when its frame was complete.
#[derive(Debug)]
pub struct Decoder {
    expect: Expect,
    ended: [bool; 2],
}

impl Default for Decoder {
    fn default() -> Self {
        Self { expect: Expect::Preamble { seen: 0 }, ended: [false; 2] }
    }
}

impl Decoder {
    /// Takes the next piece off the front of `input`; `None` once that is used up. An error
    /// ends the stream.
    pub fn next<'a>(&mut self, input: &mut &'a [u8]) -> Result<Option<Piece<'a>>, FramingError> {
        while let Some((&byte, rest)) = input.split_first() {
            self.expect = match self.expect {
                Expect::Payload { substream, left } => {
                    let bytes;
                    (bytes, *input) = input.split_at(left.min(input.len()));
                    self.expect = match left - bytes.len() {
                        0 => Expect::Substream,
                        left => Expect::Payload { substream, left },
                    };
                    return Ok(Some(Piece::Bytes(substream, bytes)));
                }
                Expect::Preamble { seen } => {
                    match (byte == PREAMBLE[seen], PREAMBLE.len() - seen) {
                        (true, 1) => Expect::Substream,
                        (true, _) => Expect::Preamble { seen: seen + 1 },
                        (false, 1) => return Err(FramingError::Version(byte)),
                        (false, _) => return Err(FramingError::Stranger),
                    }
                }
                Expect::Substream => {
                    match [Substream::Control, Substream::Data].get(usize::from(byte)) {
                        None => return Err(FramingError::Substream(byte)),
                        Some(&substream) if self.ended[substream as usize] => {
                            return Err(FramingError::AfterEnd);
                        }
                        Some(&substream) => Expect::LengthHigh(substream),
                    }
                }
                Expect::LengthHigh(substream) => Expect::LengthLow(substream, byte),
                Expect::LengthLow(substream, 0) if byte == 0 => {
                    (self.expect, self.ended[substream as usize], *input) =
                        (Expect::Substream, true, rest);
                    return Ok(Some(Piece::End(substream)));
                }
                Expect::LengthLow(substream, high) => {
                    Expect::Payload { substream, left: u16::from_be_bytes([high, byte]).into() }
                }
            };
            *input = rest;
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};

    #[derive(Debug, Default, PartialEq)]
    struct Heard {
        substreams: [Vec<u8>; 2],
        ended: [bool; 2],
        error: Option<FramingError>,
    }

    fn hear(stream: &[u8], read_bytes: usize) -> Heard {
        let (mut decoder, mut heard) = (Decoder::default(), Heard::default());
        for mut input in stream.chunks(read_bytes) {
            while let Some(piece) = decoder.next(&mut input).transpose() {
                match piece {
                    Ok(Piece::Bytes(substream, bytes)) => {
                        assert!(!bytes.is_empty() && !heard.ended[substream as usize]);
                        heard.substreams[substream as usize].extend(bytes);
                    }
                    Ok(Piece::End(substream)) => heard.ended[substream as usize] = true,
                    Err(error) => return Heard { error: Some(error), ..heard },
                }
            }
            assert!(input.is_empty());
        }
        heard
    }

    #[test]
    fn the_bytes_are_those_of_the_specification() {
        let mut stream = PREAMBLE.to_vec();
        encode(Substream::Control, &[9], &mut stream);
        encode(Substream::Data, b"abc", &mut stream);
        encode(Substream::Data, b"", &mut stream);
        encode_end(Substream::Data, &mut stream);
        assert_eq!(stream, b"goodput\x01\0\0\x01\x09\x01\0\x03abc\x01\0\0");
    }

    #[test]
    fn each_fault_is_named_at_its_first_byte() {
        for (stream, error) in [
            (&b"A"[..], FramingError::Stranger),
            (b"goodput\x02", FramingError::Version(2)),
            (b"goodput\x01\x07", FramingError::Substream(7)),
            (b"goodput\x01\x01\0\0\x01", FramingError::AfterEnd),
        ] {
            assert_eq!(hear(stream, 1).error, Some(error));
        }
    }

    fn writes() -> impl Strategy<Value = Vec<(Substream, usize)>> {
        let length = prop_oneof![8 => 0..600usize, 1 => 65_533..65_539usize];
        prop::collection::vec(
            (prop::sample::select(&[Substream::Control, Substream::Data][..]), length),
            0..8,
        )
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn lanes_come_out_as_they_went_in_however_reads_fall(
            writes in writes(), ended in any::<[bool; 2]>(), read_bytes in 1..2000usize,
        ) {
            let (mut stream, mut sent) = (PREAMBLE.to_vec(), Heard { ended, ..Heard::default() });
            for (substream, length) in writes {
                let bytes: Vec<_> = (stream.len()..).take(length).map(|at| (at % 251) as u8).collect();
                encode(substream, &bytes, &mut stream);
                sent.substreams[substream as usize].extend(bytes);
            }
            for substream in [Substream::Data, Substream::Control].into_iter().filter(|substream| ended[*substream as usize]) {
                encode_end(substream, &mut stream);
            }
            prop_assert_eq!(hear(&stream, read_bytes), sent);
        }

        #[test]
        fn a_frame_that_is_cut_off_yields_exactly_what_arrived(length in 1..3000usize, lost in 0..3000usize) {
            let mut stream = PREAMBLE.to_vec();
            encode(Substream::Data, &vec![7; length], &mut stream);
            stream.truncate(stream.len() - lost.min(length));
            prop_assert_eq!(hear(&stream, 100).substreams[1].len(), length.saturating_sub(lost));
        }

        #[test]
        fn any_bytes_decode_the_same_in_any_pieces(bytes in prop::collection::vec(0..3u8, 0..40)) {
            let stream = [PREAMBLE, &bytes[..]].concat();
            prop_assert_eq!(hear(&stream, 1), hear(&stream, 64));
        }
    }
}
