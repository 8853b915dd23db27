//! Waiting for the first bytes of a TCP stream without taking payload from it.

use super::errors;
use engine::Cancel;
use model::Role;
use os::Socket;
use session::Error;
use std::{
    io::{Read, Write},
    time::{Duration, Instant},
};
use wire::iperf2::{Bounce, Reply, TcpOpening, TcpReply};

pub(super) enum Peeked<T> {
    Decoded(T),
    Closed,
    Nothing,
}

/// Shows `decode` what has arrived until it has enough.
fn peek<T>(
    socket: &Socket,
    wait: Duration,
    cancel: &Cancel,
    decode: impl Fn(&[u8]) -> Option<T>,
) -> Result<Peeked<T>, Error> {
    let (deadline, mut buffer) = (Instant::now() + wait, [0; TcpOpening::MAX_BYTES]);
    let mut pause = Duration::from_micros(200);
    socket.set_read_timeout(Some(Cancel::CHECK_EVERY))?;
    while !cancel.is_cancelled() {
        match os::listen::peek(socket, &mut buffer) {
            Ok(0) => return Ok(Peeked::Closed),
            Ok(length) => match decode(&buffer[..length]) {
                Some(it) => return Ok(Peeked::Decoded(it)),
                // The socket stays readable, so there is no event to wait for.
                None => std::thread::sleep(pause),
            },
            Err(error) if os::is_retry(&error) => {}
            Err(_) => return Ok(Peeked::Closed),
        }
        if Instant::now() >= deadline {
            return Ok(Peeked::Nothing);
        }
        pause = Cancel::CHECK_EVERY.min(pause * 2);
    }
    Err(Error::interrupted())
}

fn skip(mut socket: &Socket, bytes: usize) -> Result<(), Error> {
    Ok(socket.read_exact(&mut vec![0; bytes])?)
}

/// A stream's opening. A header is taken from the socket.
pub(super) fn opening(
    socket: &Socket,
    wait: Duration,
    cancel: &Cancel,
) -> Result<Peeked<TcpOpening>, Error> {
    let whole = |bytes: &[u8]| {
        Some(TcpOpening::decode(bytes)).filter(|o| !matches!(o, TcpOpening::Needs(_)))
    };
    let seen = peek(socket, wait, cancel, whole)?;
    if let Peeked::Decoded(TcpOpening::Header { bytes, .. }) = seen {
        skip(socket, bytes)?;
    }
    Ok(seen)
}

/// The first bounceback request, which stays in the socket.
pub(super) fn bounce(
    socket: &Socket,
    wait: Duration,
    cancel: &Cancel,
) -> Result<Peeked<Bounce>, Error> {
    peek(socket, wait, cancel, Bounce::decode)
}

/// A server's reply, taken from the socket, or `None` if data comes first.
pub(super) fn reply(
    socket: &Socket,
    wait: Duration,
    cancel: &Cancel,
) -> Result<Peeked<Option<Reply>>, Error> {
    let whole =
        |bytes: &[u8]| Some(TcpReply::decode(bytes)).filter(|r| !matches!(r, TcpReply::Needs(_)));
    Ok(match peek(socket, wait, cancel, whole)? {
        Peeked::Decoded(TcpReply::Reply(Reply::Refusal(reason), _)) => {
            return Err(errors::refused(reason));
        }
        Peeked::Decoded(TcpReply::Reply(reply, bytes)) => {
            skip(socket, bytes).map(|()| Peeked::Decoded(Some(reply)))?
        }
        Peeked::Decoded(_) => Peeked::Decoded(None),
        Peeked::Closed => Peeked::Closed,
        Peeked::Nothing => Peeked::Nothing,
    })
}

/// Writes a few bytes to a fresh connection, whose buffer is sure to take them.
pub(super) fn write(mut socket: &Socket, bytes: &[u8], peer: Role) -> Result<u64, Error> {
    socket.write_all(bytes).map_err(|source| errors::broken(peer, &source))?;
    Ok(bytes.len() as u64)
}
