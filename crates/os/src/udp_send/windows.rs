use super::Sent;
use crate::{Socket, winsock::message};
use std::io;
use windows_sys::Win32::Networking::WinSock::WSAENOBUFS;

const MAX_MESSAGE_BYTES: usize = 65_507;

/// Sends through UDP segmentation offload where Windows has it. The size goes with each message,
/// since a server's streams share one socket.
pub struct BatchSender<'a> {
    socket: &'a Socket,
    length: usize,
    /// Datagrams in one message; 1 means no offload.
    segments: usize,
    segmented: bool,
}

impl<'a> BatchSender<'a> {
    pub fn new(socket: &'a Socket, length: usize, offload: bool) -> Self {
        let offload = offload && message::can_segment(socket);
        let segments = if offload { (MAX_MESSAGE_BYTES / length).clamp(1, 128) } else { 1 };
        Self { socket, length, segments, segmented: false }
    }

    pub fn used_offload(&self) -> bool {
        self.segmented
    }

    pub fn reports_drops(&self) -> bool {
        false
    }

    pub fn capacity(&self) -> usize {
        self.segments
    }

    pub fn send(&mut self, batch: &[u8]) -> io::Result<Sent> {
        let message = &batch[..batch.len().min(self.segments * self.length)];
        let count = message.len().div_ceil(self.length);
        match self.socket.send_segments(message, (count > 1).then_some(self.length)) {
            Ok(_) => {
                self.segmented |= count > 1;
                Ok(Sent::Passed(count))
            }
            // Nothing has left, and there may be room in a moment.
            Err(error) if error.raw_os_error() == Some(WSAENOBUFS) => {
                Err(io::ErrorKind::WouldBlock.into())
            }
            // Datagrams above the MTU, or a driver that cannot do it.
            Err(error) if count > 1 && !crate::is_retry(&error) => {
                self.segments = 1;
                self.send(batch)
            }
            Err(error) => Err(error),
        }
    }
}
