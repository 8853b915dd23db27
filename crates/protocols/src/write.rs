//! Writing a whole message to a stream whose single writes give up after a moment.

use engine::ByteStream;
use std::{
    io,
    time::{Duration, Instant},
};

/// Writes everything, unless the far end takes nothing for `timeout`.
pub fn write_all(stream: &dyn ByteStream, mut bytes: &[u8], timeout: Duration) -> io::Result<()> {
    let mut deadline = Instant::now() + timeout;
    while !bytes.is_empty() {
        match stream.send(bytes) {
            Ok(sent) => (bytes, deadline) = (&bytes[sent..], Instant::now() + timeout),
            Err(error) if !os::is_retry(&error) => return Err(error),
            Err(_) if Instant::now() >= deadline => return Err(io::ErrorKind::TimedOut.into()),
            Err(_) => {}
        }
    }
    Ok(())
}
