//! What the engine needs from a reliable byte stream.

use os::Socket;
use std::{io, net::Shutdown, time::Duration};

/// The longest that one read or write may block, so that a thread notices when to stop.
pub const IO_TIMEOUT: Duration = Duration::from_millis(50);

/// A reliable byte stream. A call that makes no progress within about [`IO_TIMEOUT`] fails with
/// an error for which `os::is_retry` holds.
pub trait ByteStream: Send + Sync {
    /// Called once, before any other call.
    fn prepare(&self) -> io::Result<()> {
        Ok(())
    }

    fn send(&self, data: &[u8]) -> io::Result<usize>;

    /// Returns 0 at the end. Without `wait`, takes only what has already arrived.
    fn receive(&self, buffer: &mut [u8], wait: bool) -> io::Result<usize>;

    /// Tells the far end that nothing more will come, and wakes a blocked `send`.
    fn finish_sending(&self);

    /// Wakes a blocked `receive`. What has already arrived can still be read.
    fn finish_receiving(&self);

    /// The TCP socket that carries exactly these bytes, if there is one. It gives `sendfile`,
    /// discarding and the kernel's counters.
    fn tcp_socket(&self) -> Option<&Socket> {
        None
    }

    /// The socket of any kind that carries exactly these bytes. It gives addresses and buffers.
    fn socket(&self) -> Option<&Socket> {
        self.tcp_socket()
    }

    /// Whether data arrives in whole messages, so that the first took time before it was seen.
    fn has_messages(&self) -> bool {
        false
    }

    /// For a stream that is not TCP: a measure of what the far end has yet to acknowledge, which
    /// shrinks as it does and is 0 at the end.
    fn outstanding(&self) -> Option<u64> {
        None
    }
}

impl ByteStream for Socket {
    fn prepare(&self) -> io::Result<()> {
        self.set_read_timeout(Some(IO_TIMEOUT))?;
        self.set_write_timeout(Some(IO_TIMEOUT))
    }

    fn send(&self, data: &[u8]) -> io::Result<usize> {
        Socket::send(self, data)
    }

    fn receive(&self, buffer: &mut [u8], wait: bool) -> io::Result<usize> {
        os::zero_copy::read_waiting(self, buffer, wait)
    }

    // Shutting down fails only on a connection that has ended already.
    fn finish_sending(&self) {
        let _ = self.shutdown(Shutdown::Write);
    }

    fn finish_receiving(&self) {
        // macOS would throw away what has arrived. There the read's timeout wakes it.
        if !cfg!(target_os = "macos") {
            let _ = self.shutdown(Shutdown::Read);
        }
    }

    fn tcp_socket(&self) -> Option<&Socket> {
        Some(self)
    }
}
