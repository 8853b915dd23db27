//! An SCTP association as one of the engine's byte streams.

use engine::ByteStream;
use model::{Plan, Role, units::format_size};
use os::Socket;
use session::Error;
use std::{io, sync::Arc};

/// Each write is one message, which the kernel takes whole or not at all.
pub struct SctpStream {
    socket: Arc<Socket>,
    message_bytes: usize,
}

impl SctpStream {
    pub fn new(socket: Arc<Socket>, plan: &Plan, role: Role) -> Result<Self, Error> {
        let room = socket.send_buffer_size()?;
        match plan.length_bytes.filter(|_| plan.direction.includes(role.sends())) {
            Some(length) if length as usize > room => Err(Error::new(
                session::ErrorCode::StreamFailed,
                format!(
                    "an SCTP message of {} does not fit the send buffer of {}; use a smaller length or \
                 a larger window",
                    format_size(length.into()),
                    format_size(room as u64),
                ),
            )),
            _ => Ok(Self { socket, message_bytes: room.min(plan.block_bytes() as usize) }),
        }
    }
}

impl ByteStream for SctpStream {
    fn prepare(&self) -> io::Result<()> {
        self.socket.prepare()
    }

    fn send(&self, data: &[u8]) -> io::Result<usize> {
        Socket::send(&self.socket, &data[..data.len().min(self.message_bytes)])
    }

    fn receive(&self, buffer: &mut [u8], wait: bool) -> io::Result<usize> {
        self.socket.receive(buffer, wait)
    }

    /// SCTP has no half-close: once all is delivered, this ends the association.
    fn finish_sending(&self) {
        self.socket.finish_sending();
    }

    fn finish_receiving(&self) {
        self.socket.finish_receiving();
    }

    fn socket(&self) -> Option<&Socket> {
        Some(&self.socket)
    }

    fn has_messages(&self) -> bool {
        true
    }

    fn outstanding(&self) -> Option<u64> {
        os::sctp::queued_bytes(&self.socket)
    }
}
