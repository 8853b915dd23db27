//! ICMP echo requests, where the system lets this user send them.

use crate::{Socket, options::SocketOptions};
use socket2::{Domain, Protocol, Type};
use std::{
    io,
    net::{IpAddr, SocketAddr},
};

/// The ICMP header, a mark and a number.
pub const BYTES: usize = 16;
/// With the longest IPv4 header, which a raw socket delivers too.
pub const MAX_REPLY_BYTES: usize = BYTES + 60;

pub struct Pinger {
    pub socket: Socket,
    ipv6: bool,
    /// Tells the replies from those to another program. Linux replaces the identifier.
    mark: [u8; 4],
}

impl Pinger {
    pub fn open(
        mut to: SocketAddr,
        from: Option<IpAddr>,
        options: &SocketOptions,
        mark: [u8; 4],
    ) -> io::Result<Self> {
        let protocol = if to.is_ipv6() { Protocol::ICMPV6 } else { Protocol::ICMPV4 };
        let open = |kind| Socket::new(Domain::for_address(to), kind, Some(protocol));
        // Linux gives the first only to the groups in net.ipv4.ping_group_range, and the second to root.
        let socket = open(Type::DGRAM).or_else(|_| open(Type::RAW))?;
        options.apply(&socket).map_err(io::Error::other)?;
        from.into_iter().try_for_each(|ip| socket.bind(&SocketAddr::new(ip, 0).into()))?;
        to.set_port(0);
        socket.connect(&to.into())?;
        Ok(Self { socket, ipv6: to.is_ipv6(), mark })
    }

    pub fn send(&self, number: u32) -> io::Result<()> {
        let mut request = [0; BYTES];
        request[0] = if self.ipv6 { 128 } else { 8 };
        request[4..6].copy_from_slice(&self.mark[..2]);
        request[6..8].copy_from_slice(&(number as u16).to_be_bytes());
        request[8..12].copy_from_slice(&self.mark);
        request[12..].copy_from_slice(&number.to_be_bytes());
        // RFC 1071. For IPv6 the kernel replaces it, since there it covers the addresses too.
        let sum: u32 =
            request.chunks(2).map(|pair| u32::from(u16::from_be_bytes([pair[0], pair[1]]))).sum();
        let (folded, carry) = (sum as u16).overflowing_add((sum >> 16) as u16);
        request[2..4].copy_from_slice(&(!(folded + u16::from(carry))).to_be_bytes());
        self.socket.send(&request).map(drop)
    }

    /// The number of the request that `packet` answers.
    pub fn answered(&self, packet: &[u8]) -> Option<u32> {
        let reply: &[u8; BYTES] = packet.last_chunk()?;
        let is_ours = reply[0] == if self.ipv6 { 129 } else { 0 } && reply[8..12] == self.mark;
        is_ours.then_some(u32::from_be_bytes(*reply.last_chunk()?))
    }
}
