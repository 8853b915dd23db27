//! The server's side of WebSocket (RFC 6455). Data frames are counted, never unmasked or kept.

use crate::http::{Request, Response};
use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use sha1::{Digest, Sha1};

pub const TEXT: u8 = 1;
pub const BINARY: u8 = 2;
pub const CLOSE: u8 = 8;
const PING: u8 = 9;
pub const PONG: u8 = 10;
const MAX_CONTROL_BYTES: u64 = 125;

/// The answer that opens the connection, if `request` asks for one with this subprotocol.
pub fn accept(request: &Request, subprotocol: &str) -> Option<Response> {
    let asked = request.method == "GET"
        && request.lists("upgrade", "websocket")
        && request.lists("sec-websocket-version", "13")
        && request.lists("sec-websocket-protocol", subprotocol);
    let key = request.header("sec-websocket-key").filter(|_| asked)?;
    let digest = Sha1::digest(format!("{key}258EAFA5-E914-47DA-95CA-C5AB0DC85B11"));
    let response =
        Response::switching().header("Upgrade", "websocket").header("Connection", "Upgrade");
    Some(
        response
            .header("Sec-WebSocket-Accept", BASE64.encode(digest))
            .header("Sec-WebSocket-Protocol", subprotocol),
    )
}

/// What precedes a payload of `length` bytes.
pub fn header(opcode: u8, length: usize) -> Vec<u8> {
    let first = 0x80 | opcode;
    match length {
        0..126 => vec![first, length as u8],
        126..65_536 => [&[first, 126][..], &(length as u16).to_be_bytes()].concat(),
        _ => [&[first, 127][..], &(length as u64).to_be_bytes()].concat(),
    }
}

pub fn frame(opcode: u8, payload: &[u8]) -> Vec<u8> {
    [&header(opcode, payload.len()), payload].concat()
}

/// What a piece of the client's stream held.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Received {
    pub payload_bytes: u64,
    /// Data frames that ended in it.
    pub frames: u32,
    /// The payload of the last ping, which alone needs an answer.
    pub ping: Option<Vec<u8>>,
    pub closed: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the client broke the WebSocket protocol")]
pub struct ProtocolError;

#[derive(Debug, Default)]
pub struct Reader {
    /// The current frame's header, and for a control frame its payload.
    partial_frame: Vec<u8>,
    /// What remains of a data frame's payload.
    left: u64,
}

impl Reader {
    pub fn feed(&mut self, mut bytes: &[u8]) -> Result<Received, ProtocolError> {
        let mut received = Received::default();
        while let Some((byte, rest)) = bytes.split_first() {
            if self.left == 0 {
                self.partial_frame.push(*byte);
                bytes = rest;
                self.parse_frame(&mut received)?;
            } else {
                let taken = self.left.min(bytes.len() as u64);
                (self.left, bytes) = (self.left - taken, &bytes[taken as usize..]);
                received.payload_bytes += taken;
                received.frames += u32::from(self.left == 0);
            }
        }
        Ok(received)
    }

    fn parse_frame(&mut self, received: &mut Received) -> Result<(), ProtocolError> {
        let [first, second, rest @ ..] = &self.partial_frame[..] else { return Ok(()) };
        let (opcode, short) = (first & 0x0f, second & 0x7f);
        // A client must mask, and no extension was agreed that could use the reserved bits.
        if second & 0x80 == 0 || first & 0x70 != 0 || !matches!(opcode, 0..=BINARY | CLOSE..=PONG) {
            return Err(ProtocolError);
        }
        let extended = match short {
            126 => 2,
            127 => 8,
            _ => 0,
        };
        let Some((length, rest)) = rest.split_at_checked(extended) else { return Ok(()) };
        let Some((mask, payload)) = rest.split_first_chunk::<4>() else { return Ok(()) };
        let length = length
            .iter()
            .map(|byte| u64::from(*byte))
            .reduce(|sum, byte| sum << 8 | byte)
            .unwrap_or(short.into());
        match opcode {
            0..=BINARY => {
                (self.left, received.frames) = (length, received.frames + u32::from(length == 0))
            }
            _ if length > MAX_CONTROL_BYTES => return Err(ProtocolError),
            _ if (payload.len() as u64) < length => return Ok(()),
            PING => {
                received.ping = Some(
                    payload
                        .iter()
                        .zip(mask.iter().cycle())
                        .map(|(byte, mask)| byte ^ mask)
                        .collect(),
                )
            }
            _ => received.closed |= opcode == CLOSE,
        }
        self.partial_frame.clear();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masked(opcode: u8, payload: &[u8]) -> Vec<u8> {
        let mut bytes = header(opcode, payload.len());
        bytes[1] |= 0x80;
        bytes.extend([1; 4].into_iter().chain(payload.iter().map(|byte| byte ^ 1)));
        bytes
    }

    #[test]
    fn the_handshake_gives_the_answer_of_the_rfcs_example() {
        let head = "GET / HTTP/1.1\r\nUpgrade: WebSocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Protocol: a, b\r\n\
                    Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n\r\n";
        let (request, _) = Request::parse(head.as_bytes()).unwrap().unwrap();
        assert!(
            String::from_utf8(accept(&request, "b").unwrap().encode())
                .unwrap()
                .contains("s3pPLMBiTxaQ9kYGzzhZRbK+xOo=")
        );
        assert_eq!(accept(&request, "c"), None);
    }

    #[test]
    fn frames_of_every_size_are_counted_however_they_are_split() {
        let stream = [
            masked(BINARY, &[7; 70_000]),
            masked(PING, b"hi"),
            masked(TEXT, &[7; 300]),
            masked(BINARY, &[]),
            masked(CLOSE, &[3, 232]),
        ]
        .concat();
        for chunk in [1, 7, 100_000] {
            let mut reader = Reader::default();
            let received: Vec<_> =
                stream.chunks(chunk).map(|chunk| reader.feed(chunk).unwrap()).collect();
            assert_eq!(
                received.iter().fold((0, 0), |sum, received| (
                    sum.0 + received.payload_bytes,
                    sum.1 + received.frames
                )),
                (70_300, 3)
            );
            assert_eq!(
                received.iter().find_map(|received| received.ping.as_deref()),
                Some(&b"hi"[..])
            );
            assert!(received.last().unwrap().closed);
        }
    }

    #[test]
    fn an_unmasked_frame_or_a_huge_ping_is_refused() {
        for stream in [frame(BINARY, b"x"), masked(PING, &[0; 200])] {
            assert_eq!(Reader::default().feed(&stream), Err(ProtocolError));
        }
    }
}
