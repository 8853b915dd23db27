//! Each stream gets a socket of its own, bound to the same port and connected to its peer. The
//! kernel prefers a connected socket, so only datagrams from new sources reach the listener.

use super::Arrival;
use crate::{
    Socket, canonical,
    connect::open,
    listen::{ListenOn, as_uninit},
    options::SocketOptions,
};
use model::Transport;
use std::{
    collections::VecDeque,
    io,
    net::SocketAddr,
    sync::{Mutex, PoisonError},
};

pub struct UdpPort {
    socket: Socket,
    address: SocketAddr,
    device: Option<String>,
    /// Datagrams of other sources that a new socket caught between its bind and its connect.
    misdelivered: Mutex<VecDeque<Arrival>>,
}

const MAX_DATAGRAM_BYTES: usize = 65_536;

/// The BSDs let two sockets bind the very same address only with `SO_REUSEPORT`. On Linux that
/// would deal the listener's datagrams out between them.
fn share(socket: &Socket) -> io::Result<()> {
    if !cfg!(any(target_os = "linux", target_os = "android")) {
        socket.set_reuse_port(true)?;
    }
    socket.set_reuse_address(true)
}

impl UdpPort {
    pub fn bind(on: &ListenOn, port: u16) -> io::Result<Self> {
        // Sharing is switched on only after the bind, so that a port in use is an error.
        let socket = on.bind(port, Transport::Udp, destination::report_destination)?;
        share(&socket)?;
        crate::udp_receive::enlarge_buffer(&socket);
        let address = crate::local_address(&socket).ok_or(io::ErrorKind::AddrNotAvailable)?;
        Ok(Self { socket, address, device: on.device.clone(), misdelivered: Mutex::default() })
    }

    /// The non-blocking listening socket, to wait on.
    pub fn socket(&self) -> &Socket {
        &self.socket
    }

    /// The next datagram from a new source, if one is waiting.
    pub fn receive(&self) -> io::Result<Option<Arrival>> {
        if let Some(stray) =
            self.misdelivered.lock().unwrap_or_else(PoisonError::into_inner).pop_front()
        {
            return Ok(Some(stray));
        }
        let mut buffer = [0; MAX_DATAGRAM_BYTES];
        match destination::receive(&self.socket, &mut buffer, self.address) {
            Ok((length, from, to)) => Ok(Some(Arrival {
                from: canonical(from),
                to: canonical(to),
                data: buffer[..length].to_vec(),
            })),
            Err(error) if crate::is_retry(&error) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// A blocking socket that receives whatever the source of `first` sends from now on. What
    /// it sent meanwhile still comes from [`Self::receive`].
    pub fn dedicate(&self, first: &Arrival) -> io::Result<Socket> {
        const MAX_MISDELIVERED: usize = 256;
        let socket = open(first.to, Transport::Udp)?;
        share(&socket)?;
        let options = SocketOptions { device: self.device.clone(), ..SocketOptions::default() };
        options.apply(&socket).map_err(io::Error::other)?;
        socket.set_nonblocking(true)?;
        socket.bind(&first.to.into())?;
        socket.connect(&first.from.into())?;
        let mut misdelivered = self.misdelivered.lock().unwrap_or_else(PoisonError::into_inner);
        let mut buffer = [0; MAX_DATAGRAM_BYTES];
        while socket.peek_sender().is_ok_and(|from| from.as_socket() != Some(first.from)) {
            let (length, from) = socket.recv_from(as_uninit(&mut buffer))?;
            if let Some(from) = from.as_socket().filter(|_| misdelivered.len() < MAX_MISDELIVERED) {
                misdelivered.push_back(Arrival {
                    from,
                    to: first.to,
                    data: buffer[..length].to_vec(),
                });
            }
        }
        socket.set_nonblocking(false)?;
        Ok(socket)
    }
}

#[cfg(any(linux_kernel, target_os = "macos"))]
mod destination {
    use crate::{Socket, sys};
    use socket2::SockAddr;
    use std::{
        io,
        net::{Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV6},
        os::fd::AsRawFd,
    };

    pub fn report_destination(socket: &Socket) -> io::Result<()> {
        sys::set_ip_option(socket, libc::IP_PKTINFO, libc::IPV6_RECVPKTINFO, 1)
    }

    /// A datagram's length, source and destination.
    pub fn receive(
        socket: &Socket,
        buffer: &mut [u8],
        bound: SocketAddr,
    ) -> io::Result<(usize, SocketAddr, SocketAddr)> {
        let mut data = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
        let mut control = sys::Control::default();
        let mut header = sys::message(&mut data);
        header.msg_control = control.as_mut_ptr().cast();
        header.msg_controllen = size_of_val(&control) as _;
        // SAFETY: the header points at live buffers of the stated sizes, and the address's length
        // is set to what the kernel wrote. Any bytes are a valid pktinfo.
        let ((length, v4, v6), from) = unsafe {
            SockAddr::try_init(|address, address_length| {
                header.msg_name = address.cast();
                header.msg_namelen = *address_length;
                let length = sys::check(libc::recvmsg(socket.as_raw_fd(), &mut header, 0))?;
                *address_length = header.msg_namelen;
                let v4: Option<libc::in_pktinfo> =
                    sys::control_message(&header, libc::IPPROTO_IP, libc::IP_PKTINFO);
                let v6: Option<libc::in6_pktinfo> =
                    sys::control_message(&header, libc::IPPROTO_IPV6, libc::IPV6_PKTINFO);
                Ok((length, v4, v6))
            })
        }?;
        let to = match (v4, v6) {
            (Some(info), _) => {
                (Ipv4Addr::from(u32::from_be(info.ipi_addr.s_addr)), bound.port()).into()
            }
            (_, Some(info)) => {
                let ip = Ipv6Addr::from(info.ipi6_addr.s6_addr);
                let scope = if ip.is_unicast_link_local() { info.ipi6_ifindex as _ } else { 0 };
                SocketAddrV6::new(ip, bound.port(), 0, scope).into()
            }
            _ => bound,
        };
        Ok((length, from.as_socket().ok_or(io::ErrorKind::InvalidData)?, to))
    }
}

/// Without packet information, answers leave from whichever address the system picks.
#[cfg(not(any(linux_kernel, target_os = "macos")))]
mod destination {
    use crate::{Socket, canonical, connect::unspecified, listen::as_uninit};
    use std::{io, net::SocketAddr};

    pub fn report_destination(_: &Socket) -> io::Result<()> {
        Ok(())
    }

    pub fn receive(
        socket: &Socket,
        buffer: &mut [u8],
        bound: SocketAddr,
    ) -> io::Result<(usize, SocketAddr, SocketAddr)> {
        let (length, from) = socket.recv_from(as_uninit(buffer))?;
        let from = canonical(from.as_socket().ok_or(io::ErrorKind::InvalidData)?);
        let to = if bound.ip().is_unspecified() { unspecified(from, bound.port()) } else { bound };
        Ok((length, from, to))
    }
}
