//! Reading one HTTP request from a connection and answering it, each within a deadline.

use engine::ByteStream;
use os::Socket;
use std::time::{Duration, Instant};
pub use wire::http::{Request, Response};

const MAX_BODY_BYTES: usize = 256 * 1024;

/// `None` once the client has gone, stayed silent, or been told that its request is bad.
pub fn read_request(socket: &Socket, timeout: Duration) -> Option<Request> {
    socket.prepare().ok()?;
    let deadline = Instant::now() + timeout;
    let (mut bytes, mut piece) = (Vec::new(), [0; 4096]);
    let refusal = loop {
        match Request::parse(&bytes)
            .and_then(|head| head.map(|(head, at)| Ok((head.body_length()?, head, at))).transpose())
        {
            Ok(Some((length, ..))) if length > MAX_BODY_BYTES => {
                break Response::text(413, "the request is larger than 256 KiB");
            }
            Ok(Some((length, head, at))) if bytes.len() >= at + length => {
                let mut request = head;
                request.body = bytes[at..at + length].to_vec();
                return Some(request);
            }
            Ok(_) if Instant::now() >= deadline => return None,
            Ok(_) => {}
            Err(malformed) => break Response::text(400, malformed),
        }
        match socket.receive(&mut piece, true) {
            Ok(length @ 1..) => bytes.extend_from_slice(&piece[..length]),
            Err(error) if os::is_retry(&error) => {}
            _ => return None,
        }
    };
    respond(socket, &refusal, timeout);
    None
}

/// Answers and ends the connection. A client that has gone needs no answer.
pub fn respond(socket: &Socket, response: &Response, timeout: Duration) {
    if crate::write_all(socket, &response.encode(), timeout).is_ok() {
        close(socket, Duration::from_millis(200));
    }
}

/// Closing with data unread sends a reset, which can overtake what was just written. So read on
/// until the client closes, for at most `timeout`.
pub(crate) fn close(socket: &Socket, timeout: Duration) {
    socket.finish_sending();
    let (deadline, mut unread) = (Instant::now() + timeout, [0; 16 * 1024]);
    while Instant::now() < deadline
        && socket
            .receive(&mut unread, true)
            .map_or_else(|error| os::is_retry(&error), |length| length > 0)
    {}
}
