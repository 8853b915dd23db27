//! A test's data streams as the engine takes them, whatever carries them.

use super::Error;
use crate::rfcomm::SharedChannel;
use engine::{ByteStream, SctpStream};
use model::{Plan, Role, Transport, units::format_size};
use os::Socket;
use std::sync::Arc;
use wire::shared_channel::Lane;

#[derive(Clone)]
pub(super) enum Stream {
    Bytes(Arc<dyn ByteStream>),
    Datagrams(Arc<Socket>),
}

impl Stream {
    /// One for each of `sockets`, which are of the plan's transport.
    pub fn on_sockets(
        sockets: &[Arc<Socket>],
        plan: &Plan,
        role: Role,
    ) -> Result<Vec<Self>, Error> {
        let stream = |socket: &Arc<Socket>| match plan.transport {
            Transport::Udp => Ok(Self::Datagrams(socket.clone())),
            Transport::Sctp => sctp(socket.clone(), plan, role),
            _ => Ok(Self::Bytes(socket.clone())),
        };
        sockets.iter().map(stream).collect()
    }

    /// One for each direction. The data lane carries both.
    pub fn on_channel(channel: &SharedChannel, plan: &Plan) -> Vec<Self> {
        vec![Self::Bytes(channel.lane(Lane::Data)); plan.direction.each().len()]
    }

    pub fn congestion(&self) -> Option<String> {
        match self {
            Self::Bytes(stream) => stream.tcp_socket().and_then(os::options::congestion),
            Self::Datagrams(_) => None,
        }
    }
}

/// Each write is one message, which the kernel takes whole or not at all.
fn sctp(socket: Arc<Socket>, plan: &Plan, role: Role) -> Result<Stream, Error> {
    let room = socket.send_buffer_size()?;
    match plan.length_bytes.filter(|_| plan.direction.includes(role.sends())) {
        Some(length) if length as usize > room => Err(Error::Stream(format!(
            "an SCTP message of {} does not fit the send buffer of {}; use a smaller length or a \
             larger window",
            format_size(length.into()),
            format_size(room as u64),
        ))),
        _ => {
            let message_bytes = room.min(plan.block_bytes() as usize);
            Ok(Stream::Bytes(Arc::new(SctpStream::new(socket, message_bytes))))
        }
    }
}
