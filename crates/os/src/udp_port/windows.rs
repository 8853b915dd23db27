//! Each stream is a virtual socket of the port's one socket.

use super::Arrival;
use crate::{
    Socket,
    listen::ListenOn,
    udp_receive::MAX_MESSAGE_BYTES,
    winsock::shared_port::{SharedPort, VirtualSocket},
};
use model::Transport;
use std::{io, sync::Arc};

pub struct UdpPort {
    socket: Socket,
    port: Arc<SharedPort>,
}

impl UdpPort {
    pub fn bind(on: &ListenOn, port: u16) -> io::Result<Self> {
        let socket = on.bind(port, Transport::Udp, |socket| SharedPort::prepare(socket))?;
        SharedPort::open(socket).map(Self::of)
    }

    pub(crate) fn of(listener: VirtualSocket) -> Self {
        Self { port: listener.port.clone(), socket: listener.into() }
    }

    /// The listening socket, to wait on.
    pub fn socket(&self) -> &Socket {
        &self.socket
    }

    /// The next datagram from a new source, if one is waiting.
    pub fn receive(&self) -> io::Result<Option<Arrival>> {
        let mut buffer = [0; MAX_MESSAGE_BYTES];
        Ok(self.socket.shared().and_then(|listener| {
            let label = listener.queue.take_one(&mut buffer, false)?;
            let data = buffer[..label.length].to_vec();
            Some(Arrival { from: label.from, to: label.to?, data })
        }))
    }

    /// A blocking socket that receives whatever the source of `first` sends from now on. What
    /// it sent meanwhile still comes from [`Self::receive`].
    pub fn dedicate(&self, first: &Arrival) -> io::Result<Socket> {
        Ok(self.port.attach(first.to, Some(first.from)).into())
    }
}
