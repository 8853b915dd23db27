//! The datagrams of a watch. `docs/extension.md` is the specification.

/// In an Ethernet frame of at least 60 bytes, with its UDP and IP headers.
pub fn frame_bytes(payload_bytes: usize, ipv6: bool) -> u64 {
    (payload_bytes as u64 + if ipv6 { 62 } else { 42 }).max(60)
}

/// The datagrams of one train.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Train {
    pub id: u8,
    pub count: u16,
    pub datagram_bytes: u16,
    /// From one to the next; 0 sends them back to back.
    pub gap_nanos: u32,
}

impl Train {
    pub const MAX_COUNT: u16 = 2048;
    /// Small enough for any tunnel.
    pub const DATAGRAM_BYTES: std::ops::RangeInclusive<u16> = 64..=1200;
}

/// What the arrival times of a train show.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Dispersion {
    /// Of Ethernet frames.
    pub bits_per_second: f32,
    /// What passed ahead of that rate, as a shaper's bucket lets it.
    pub burst_bytes: f32,
    /// How long the train kept a queue busy. If it met none, the rate is only
    /// the sender's.
    pub queued_seconds: f32,
    /// From 0 to 1.
    pub lost_share: f32,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Datagram {
    Probe {
        number: u32,
        gap_millis: u8,
    },
    /// `count` is of all the probes that have arrived, and wraps.
    Answer {
        number: u32,
        count: u16,
        arrived_micros: u64,
        held_micros: u32,
        quiet: bool,
    },
    /// No probe has come since this one. That it arrives shows that the way down works.
    Beacon {
        last_number: u32,
    },
    /// Asks for a train down. `proof` is the start of the session's token.
    TrainRequest {
        train: Train,
        proof: [u8; 4],
    },
    /// Filler follows. `sent_micros` is since the train's first.
    TrainPart {
        id: u8,
        index: u16,
        count: u16,
        sent_micros: u32,
    },
    TrainReport {
        id: u8,
        dispersion: Dispersion,
    },
}

impl Datagram {
    pub const MAX_HEADER_BYTES: usize = 19;

    /// Writes over the start of `buffer`, which holds the longest header, and gives the length.
    pub fn write(&self, buffer: &mut [u8]) -> usize {
        let mut length = 0;
        let mut put = |fields: &[&[u8]]| {
            for field in fields {
                buffer[length..][..field.len()].copy_from_slice(field);
                length += field.len();
            }
        };
        match *self {
            Self::Probe { number, gap_millis } => {
                put(&[b"P", &number.to_be_bytes(), &[gap_millis]])
            }
            Self::Answer { number, count, arrived_micros, held_micros, quiet } => put(&[
                if quiet { b"Q" } else { b"A" },
                &number.to_be_bytes(),
                &count.to_be_bytes(),
                &arrived_micros.to_be_bytes(),
                &held_micros.to_be_bytes(),
            ]),
            Self::Beacon { last_number } => put(&[b"B", &last_number.to_be_bytes()]),
            Self::TrainRequest { train: Train { id, count, datagram_bytes, gap_nanos }, proof } => {
                put(&[
                    b"R",
                    &[id],
                    &count.to_be_bytes(),
                    &datagram_bytes.to_be_bytes(),
                    &gap_nanos.to_be_bytes(),
                    &proof,
                ])
            }
            Self::TrainPart { id, index, count, sent_micros } => put(&[
                b"T",
                &[id],
                &index.to_be_bytes(),
                &count.to_be_bytes(),
                &sent_micros.to_be_bytes(),
            ]),
            Self::TrainReport { id, dispersion: found } => {
                let [rate, burst, queued, lost] = [
                    found.bits_per_second,
                    found.burst_bytes,
                    found.queued_seconds,
                    found.lost_share,
                ]
                .map(f32::to_be_bytes);
                put(&[b"D", &[id], &rate, &burst, &queued, &lost])
            }
        }
        length
    }

    pub fn read(mut bytes: &[u8]) -> Option<Self> {
        fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
            let (field, rest) = bytes.split_first_chunk()?;
            *bytes = rest;
            Some(*field)
        }
        let byte = |bytes: &mut &[u8]| take(bytes).map(u8::from_be_bytes);
        let half = |bytes: &mut &[u8]| take(bytes).map(u16::from_be_bytes);
        let word = |bytes: &mut &[u8]| take(bytes).map(u32::from_be_bytes);
        let real = |bytes: &mut &[u8]| {
            take(bytes).map(f32::from_be_bytes).filter(|n| n.is_finite() && *n >= 0.0)
        };
        let rest = &mut bytes;
        Some(match byte(rest)? {
            b'P' => Self::Probe { number: word(rest)?, gap_millis: byte(rest)? },
            kind @ (b'A' | b'Q') => Self::Answer {
                number: word(rest)?,
                count: half(rest)?,
                arrived_micros: take(rest).map(u64::from_be_bytes)?,
                held_micros: word(rest)?,
                quiet: kind == b'Q',
            },
            b'B' => Self::Beacon { last_number: word(rest)? },
            b'R' => {
                let train = Train {
                    id: byte(rest)?,
                    count: half(rest).filter(|count| *count <= Train::MAX_COUNT)?,
                    datagram_bytes: half(rest)
                        .filter(|bytes| Train::DATAGRAM_BYTES.contains(bytes))?,
                    gap_nanos: word(rest)?,
                };
                Self::TrainRequest { train, proof: take(rest)? }
            }
            b'T' => Self::TrainPart {
                id: byte(rest)?,
                index: half(rest)?,
                count: half(rest)?,
                sent_micros: word(rest)?,
            },
            b'D' => Self::TrainReport {
                id: byte(rest)?,
                dispersion: Dispersion {
                    bits_per_second: real(rest).filter(|rate| *rate >= 1.0)?,
                    burst_bytes: real(rest)?,
                    queued_seconds: real(rest)?,
                    lost_share: real(rest)?,
                },
            },
            _ => return None,
        })
    }
}

#[cfg(test)]
#[test]
fn each_datagram_is_read_back_and_none_from_a_part_of_it() {
    let train = Train { id: 3, count: 400, datagram_bytes: 1200, gap_nanos: 40_000 };
    let dispersion = Dispersion {
        bits_per_second: 5e8,
        burst_bytes: 3028.0,
        queued_seconds: 0.005,
        lost_share: 0.5,
    };
    let mut buffer = [0; Datagram::MAX_HEADER_BYTES];
    for datagram in [
        Datagram::Probe { number: 1 << 31, gap_millis: 10 },
        Datagram::Answer {
            number: 7,
            count: 9,
            arrived_micros: 1 << 40,
            held_micros: 30,
            quiet: true,
        },
        Datagram::Beacon { last_number: 7 },
        Datagram::TrainRequest { train, proof: *b"abcd" },
        Datagram::TrainPart { id: 3, index: 1, count: 400, sent_micros: 12 },
        Datagram::TrainReport { id: 3, dispersion },
    ] {
        let length = datagram.write(&mut buffer);
        assert_eq!(Datagram::read(&buffer[..length]), Some(datagram));
        assert_eq!(Datagram::read(&buffer[..length - 1]), None);
    }
    let too_long = Train { count: Train::MAX_COUNT + 1, ..train };
    Datagram::TrainRequest { train: too_long, proof: [0; 4] }.write(&mut buffer);
    assert_eq!(Datagram::read(&buffer), None);
}
