//! What a server may say before any data: its version or, between goodputs, why it refuses.

use super::{
    Stamp, Version,
    fields::{put_word, word},
};

const ACK: u32 = 2;
const ACK_BYTES: usize = 28;
const TIMED_ACK_BYTES: usize = 52;
/// iperf2 has no refusal. goodput sends this only to a client that is goodput too.
const REFUSAL: u32 = u32::from_be_bytes(*b"gpno");

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Reply {
    Ack {
        version: Option<Version>,
        /// For `--trip-times`: the client's start, the accept and this ack.
        times: Option<[Stamp; 3]>,
    },
    Refusal(String),
}

/// What the first bytes from a server are.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum TcpReply {
    /// Too few to tell: this many are needed in all.
    Needs(usize),
    Data,
    Reply(Reply, usize),
}

impl TcpReply {
    pub fn decode(bytes: &[u8]) -> Self {
        let begins = |kind: u32| bytes.iter().zip(kind.to_be_bytes()).all(|(a, b)| *a == b);
        if !begins(ACK) && !begins(REFUSAL) {
            return Self::Data;
        }
        let Some(length) = word(bytes, 4).map(|length| length as usize) else {
            return Self::Needs(8);
        };
        let fits = match begins(ACK) {
            true => length == ACK_BYTES || length == TIMED_ACK_BYTES,
            false => (8..=Reply::MAX_BYTES).contains(&length),
        };
        let reply = match bytes.get(..length) {
            _ if !fits => return Self::Data,
            None => return Self::Needs(length),
            Some(bytes) if begins(ACK) => {
                let time = |n: usize| Stamp::read(bytes, ACK_BYTES + 8 * n);
                let times = (|| Some([time(0)?, time(1)?, time(2)?]))();
                Reply::Ack { version: Version::read(bytes, 12), times }
            }
            Some(bytes) => {
                let text = String::from_utf8_lossy(&bytes[8..]);
                Reply::Refusal(model::text::printable(&text, Reply::MAX_BYTES))
            }
        };
        Self::Reply(reply, length)
    }
}

impl Reply {
    pub const MAX_BYTES: usize = 255;

    /// The reply that fills a whole datagram, if it is one.
    pub fn from_datagram(datagram: &[u8]) -> Option<Self> {
        match TcpReply::decode(datagram) {
            TcpReply::Reply(reply, length) if length == datagram.len() => Some(reply),
            _ => None,
        }
    }

    pub fn encode(&self) -> Vec<u8> {
        let (kind, mut bytes) = match self {
            Self::Ack { version, times } => {
                let mut bytes = vec![0; if times.is_some() { TIMED_ACK_BYTES } else { ACK_BYTES }];
                version.inspect(|version| version.write(&mut bytes, 12));
                for (n, time) in times.iter().flatten().enumerate() {
                    time.write(&mut bytes, ACK_BYTES + 8 * n);
                }
                (ACK, bytes)
            }
            Self::Refusal(reason) => {
                (REFUSAL, [0; 8].into_iter().chain(reason.bytes()).take(Self::MAX_BYTES).collect())
            }
        };
        let length = bytes.len() as u32;
        put_word(&mut bytes, 0, kind);
        put_word(&mut bytes, 4, length);
        bytes
    }
}
