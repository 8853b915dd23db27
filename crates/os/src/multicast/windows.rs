//! Windows cannot bind to a group's address, and a second socket on a server's port would take
//! its datagrams. So a group is one more virtual socket of that port.

use super::{Membership, join};
use crate::{
    Socket,
    connect::{open, unspecified},
    udp_port::{Arrival, UdpPort},
    winsock::shared_port::SharedPort,
};
use model::Transport;
use std::{io, net::SocketAddr};

pub struct Member {
    port: UdpPort,
    address: SocketAddr,
}

impl Member {
    pub fn new(membership: &Membership, address: SocketAddr) -> io::Result<Self> {
        let port = match SharedPort::listening_on(address) {
            Some(port) => port,
            None => {
                let socket = open(address, Transport::Udp)?;
                // For a group this means what it does on Unix: every member gets a copy.
                socket.set_reuse_address(true)?;
                SharedPort::prepare(&socket)?;
                socket.bind(&unspecified(address, address.port()).into())?;
                SharedPort::open(socket)?.port.clone()
            }
        };
        let port = UdpPort::of(port.attach(address, None));
        join(port.socket(), membership)?;
        Ok(Self { port, address })
    }

    pub fn socket(&self) -> &Socket {
        self.port.socket()
    }

    pub fn receive(&self, _buffer: &mut [u8]) -> io::Result<Option<Arrival>> {
        self.port.receive()
    }

    pub fn dedicate(&self, sender: SocketAddr) -> io::Result<Socket> {
        self.port.dedicate(&Arrival { from: sender, to: self.address, data: Vec::new() })
    }
}
