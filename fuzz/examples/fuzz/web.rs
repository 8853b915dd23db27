//! What a browser, or anything else that finds an HTTP port, can send.

use crate::{Target, piece_bytes, texts};
use wire::{
    http::Request,
    websocket::{self, Reader},
};

pub const TARGETS: &[Target] = &[
    Target { name: "http", check: http, seeds: requests },
    Target { name: "websocket", check: frames, seeds: masked_frames },
];

fn requests() -> Vec<Vec<u8>> {
    texts(&[
        "POST /a%20b?x=1+2 HTTP/1.1\r\nAuthorization: Bearer t\r\nContent-Length: 2\r\n\r\n{}",
        "GET / HTTP/1.1\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n\
         Sec-WebSocket-Protocol: a\r\nSec-WebSocket-Key: k\r\n\r\n",
    ])
}

/// What follows a head does not change it.
fn http(input: &[u8]) {
    if let Ok(Some((request, length))) = Request::parse(input) {
        let _ = (request.body_length(), request.credentials("Bearer"));
        websocket::accept(&request, "a").inspect(|answer| drop(answer.encode()));
        assert_eq!(Request::parse(&input[..length]), Ok(Some((request, length))));
    }
}

fn masked_frames() -> Vec<Vec<u8>> {
    vec![b"\x82\xfe\0\x03mask123\x89\x81maskx\x88\x80mask".to_vec()]
}

/// The counts do not depend on how the bytes were cut.
fn frames(input: &[u8]) {
    let counts = |piece: usize| {
        let mut reader = Reader::default();
        input.chunks(piece).try_fold((0, 0), |(bytes, frames), piece| {
            reader.feed(piece).map(|heard| (bytes + heard.payload_bytes, frames + heard.frames))
        })
    };
    assert_eq!(counts(piece_bytes(input)), counts(input.len().max(1)));
}
