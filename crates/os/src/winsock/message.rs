//! Datagrams with control messages: the local address, and the size of the segments in a batch.

use super::{check, control, get_option, raw, set_option};
use crate::canonical;
use socket2::{MsgHdr, SockAddr, Socket};
use std::{
    io::{self, IoSlice},
    net::{IpAddr, Ipv6Addr, SocketAddr, SocketAddrV6},
    ptr,
    sync::OnceLock,
    time::Instant,
};
use windows_sys::Win32::Networking::WinSock::{self as ws, CMSGHDR, WSABUF, WSAMSG};

/// What is known of one datagram, or of several that were coalesced.
#[derive(Debug, Clone, Copy)]
pub struct Metadata {
    pub length: usize,
    /// The length of each datagram; the last may be shorter.
    pub segment: usize,
    pub from: SocketAddr,
    /// The address that was dialled, without its port, on a socket that asked for it.
    pub to: Option<SocketAddr>,
    pub arrival: Instant,
}

const WORD: usize = size_of::<usize>();
const HEADER_BYTES: usize = size_of::<CMSGHDR>();

/// Control messages as ws2def.h lays them out: each starts at a whole word.
#[repr(C, align(8))]
struct Controls {
    bytes: [u8; 128],
    length: usize,
}

impl Controls {
    fn new() -> Self {
        Self { bytes: [0; 128], length: 0 }
    }

    fn push(&mut self, level: i32, kind: i32, fields: &[&[u8]]) {
        let length = HEADER_BYTES + fields.iter().map(|field| field.len()).sum::<usize>();
        let header = [&length.to_ne_bytes()[..], &level.to_ne_bytes(), &kind.to_ne_bytes()];
        for field in header.iter().chain(fields) {
            self.bytes[self.length..][..field.len()].copy_from_slice(field);
            self.length += field.len();
        }
        self.length = self.length.next_multiple_of(WORD);
    }

    fn find(&self, level: i32, kind: i32) -> Option<&[u8]> {
        let mut rest = self.bytes.get(..self.length)?;
        loop {
            let length = usize::from_ne_bytes(*rest.first_chunk()?);
            let data = rest.get(HEADER_BYTES..length)?;
            if rest[WORD..][..4] == level.to_ne_bytes()
                && rest[WORD + 4..][..4] == kind.to_ne_bytes()
            {
                return Some(data);
            }
            rest = rest.get(length.next_multiple_of(WORD)..)?;
        }
    }

    fn destination(&self) -> Option<SocketAddr> {
        if let Some(info) = self.find(ws::IPPROTO_IP, ws::IP_PKTINFO) {
            return Some((*info.first_chunk::<4>()?, 0).into());
        }
        let (ip, index) = self.find(ws::IPPROTO_IPV6, ws::IPV6_PKTINFO)?.split_first_chunk()?;
        let (ip, index) = (Ipv6Addr::from(*ip), u32::from_ne_bytes(*index.first_chunk()?));
        let scope = if ip.is_unicast_link_local() { index } else { 0 };
        Some(canonical(SocketAddrV6::new(ip, 0, 0, scope).into()))
    }

    fn segment(&self) -> Option<usize> {
        let size = self.find(ws::IPPROTO_UDP, ws::UDP_COALESCED_INFO as i32)?;
        Some(u32::from_ne_bytes(*size.first_chunk()?) as usize).filter(|size| *size > 0)
    }
}

/// Takes what is waiting, without blocking. `buffer` must have room for any datagram.
pub fn receive(socket: &Socket, buffer: &mut [u8]) -> io::Result<Metadata> {
    // Winsock hands this function out only through a socket.
    static RECEIVE: OnceLock<ws::LPFN_WSARECVMSG> = OnceLock::new();
    let receive = RECEIVE.get_or_init(|| {
        let (code, mut found) = (ws::SIO_GET_EXTENSION_FUNCTION_POINTER, None);
        // SAFETY: for this identifier the system writes a pointer to WSARecvMsg.
        unsafe { control(socket, code, &ws::WSAID_WSARECVMSG, &mut found) }.ok().and(found)
    });
    let receive = receive.ok_or(io::ErrorKind::Unsupported)?;
    let (mut controls, mut length) = (Controls::new(), 0);
    let mut data = WSABUF { len: buffer.len() as u32, buf: buffer.as_mut_ptr() };
    // SAFETY: the header points at live buffers of the stated sizes, the call is over when it
    // returns, and the address's length is set to what the system wrote.
    let ((), from) = unsafe {
        SockAddr::try_init(|address, address_length| {
            let mut header = WSAMSG {
                name: address.cast(),
                namelen: *address_length,
                lpBuffers: &mut data,
                dwBufferCount: 1,
                Control: WSABUF {
                    len: controls.bytes.len() as u32,
                    buf: controls.bytes.as_mut_ptr(),
                },
                dwFlags: 0,
            };
            check(receive(raw(socket), &mut header, &mut length, ptr::null_mut(), None))?;
            (*address_length, controls.length) = (header.namelen, header.Control.len as usize);
            Ok(())
        })
    }?;
    Ok(Metadata {
        length: length as usize,
        segment: controls.segment().unwrap_or(length as usize).max(1),
        from: canonical(from.as_socket().ok_or(io::ErrorKind::InvalidData)?),
        to: controls.destination(),
        arrival: Instant::now(),
    })
}

/// Where an unconnected socket sends to, and from which of this host's addresses.
#[derive(Debug)]
pub struct SendAddresses {
    pub to: SockAddr,
    pub from: Option<SocketAddr>,
}

/// Sends without blocking. With `segment`, the system cuts `data` into datagrams of that size.
pub fn send(
    socket: &Socket,
    data: &[u8],
    addresses: Option<&SendAddresses>,
    segment: Option<usize>,
) -> io::Result<usize> {
    let mut controls = Controls::new();
    match addresses.and_then(|addresses| addresses.from) {
        Some(SocketAddr::V4(from)) => {
            controls.push(ws::IPPROTO_IP, ws::IP_PKTINFO, &[&from.ip().octets(), &[0; 4]])
        }
        Some(SocketAddr::V6(from)) => {
            let (ip, index) = (from.ip().octets(), from.scope_id().to_ne_bytes());
            controls.push(ws::IPPROTO_IPV6, ws::IPV6_PKTINFO, &[&ip, &index])
        }
        None => {}
    }
    if let Some(size) = segment {
        controls.push(ws::IPPROTO_UDP, ws::UDP_SEND_MSG_SIZE, &[&(size as u32).to_ne_bytes()]);
    }
    let parts = [IoSlice::new(data)];
    let header =
        MsgHdr::new().with_buffers(&parts).with_control(&controls.bytes[..controls.length]);
    match (addresses, controls.length) {
        (None, 0) => socket.send(data),
        (Some(addresses), 0) => socket.send_to(data, &addresses.to),
        (None, _) => socket.sendmsg(&header, 0),
        (Some(addresses), _) => socket.sendmsg(&header.with_addr(&addresses.to), 0),
    }
}

/// `address` as a socket of the family of `own` must be given it.
pub fn in_family_of(own: SocketAddr, address: SocketAddr) -> SockAddr {
    match (own, address.ip()) {
        (SocketAddr::V6(_), IpAddr::V4(ip)) => {
            SocketAddr::from((ip.to_ipv6_mapped(), address.port()))
        }
        _ => address,
    }
    .into()
}

pub fn can_segment(socket: &Socket) -> bool {
    get_option(socket, ws::IPPROTO_UDP, ws::UDP_SEND_MSG_SIZE).is_ok()
}

pub fn can_coalesce(socket: &Socket) -> bool {
    get_option(socket, ws::IPPROTO_UDP, ws::UDP_RECV_MAX_COALESCED_SIZE).is_ok()
}

pub fn coalesce(socket: &Socket, on: bool) {
    const MAX_PAYLOAD_BYTES: u32 = 65_527;
    let size = if on { MAX_PAYLOAD_BYTES } else { 0 };
    // If it is refused, datagrams still arrive, one at a time.
    let _ = set_option(socket, ws::IPPROTO_UDP, ws::UDP_RECV_MAX_COALESCED_SIZE, size);
}

#[cfg(test)]
#[test]
fn control_messages_are_padded_to_words_and_found_behind_each_other() {
    let mut controls = Controls::new();
    let ip: Ipv6Addr = "fe80::7".parse().unwrap();
    controls.push(ws::IPPROTO_IPV6, ws::IPV6_PKTINFO, &[&ip.octets(), &9u32.to_ne_bytes()]);
    assert_eq!((controls.length, controls.segment()), (40, None));
    controls.push(ws::IPPROTO_UDP, ws::UDP_COALESCED_INFO as i32, &[&1448u32.to_ne_bytes()]);
    assert_eq!(controls.segment(), Some(1448));
    assert_eq!(controls.destination(), Some(SocketAddrV6::new(ip, 0, 0, 9).into()));
}
