//! The headers of a TCP or UDP frame, as a packet socket gives them.

use crate::sys::packet::OFFLOAD_HEADER_BYTES;
use std::net::{IpAddr, SocketAddr};

/// Enough for Ethernet, IPv6, and the part of TCP or UDP that is read.
pub(super) const HEADER_BYTES: usize = OFFLOAD_HEADER_BYTES + 14 + 40 + 20;

#[derive(Debug, Clone, Copy)]
pub(super) struct Frame {
    pub source: SocketAddr,
    pub destination: SocketAddr,
    pub payload_bytes: u64,
    /// More than 1 in a TSO or GSO batch.
    pub packets: u64,
    /// On a wire, where each packet of a batch has its own headers.
    pub wire_bytes: u64,
    pub transport: Transport,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Transport {
    Tcp { sequence: u32, acknowledgment: Option<u32>, syn: bool },
    Udp { first_byte: u8 },
}

impl Frame {
    /// `length` is that of the whole frame. `None` for another protocol, or a later fragment.
    pub fn parse(headers: &[u8; HEADER_BYTES], length: usize) -> Option<Self> {
        let segment_bytes = u64::from(u16::from_ne_bytes([headers[4], headers[5]]));
        let (ethernet, ip) = headers[OFFLOAD_HEADER_BYTES..].split_at(14);
        let (protocol, source, destination, ip_bytes): (_, IpAddr, IpAddr, _) = match ethernet[12..]
        {
            [0x08, 0x00] if u16::from_be_bytes(field(ip, 6)) & 0x1fff == 0 => {
                (ip[9], field::<4>(ip, 12).into(), field::<4>(ip, 16).into(), 20)
            }
            [0x86, 0xdd] => (ip[6], field::<16>(ip, 8).into(), field::<16>(ip, 24).into(), 40),
            _ => return None,
        };
        let inner = &ip[ip_bytes..];
        let (transport, transport_bytes) = match i32::from(protocol) {
            libc::IPPROTO_UDP => (Transport::Udp { first_byte: inner[8] }, 8),
            libc::IPPROTO_TCP => {
                const SYN: u8 = 0x02;
                const ACK: u8 = 0x10;
                let sequence = u32::from_be_bytes(field(inner, 4));
                let acknowledgment =
                    (inner[13] & ACK != 0).then(|| u32::from_be_bytes(field(inner, 8)));
                let tcp = Transport::Tcp { sequence, acknowledgment, syn: inner[13] & SYN != 0 };
                (tcp, usize::from(inner[12] >> 4) * 4)
            }
            _ => return None,
        };
        let header_bytes = (14 + ip_bytes + transport_bytes) as u64;
        let payload_bytes = ((length - OFFLOAD_HEADER_BYTES) as u64).checked_sub(header_bytes)?;
        let packets = if segment_bytes == 0 { 1 } else { payload_bytes.div_ceil(segment_bytes) };
        Some(Self {
            source: (source, u16::from_be_bytes(field(inner, 0))).into(),
            destination: (destination, u16::from_be_bytes(field(inner, 2))).into(),
            payload_bytes,
            packets,
            wire_bytes: payload_bytes + packets * header_bytes,
            transport,
        })
    }
}

fn field<const BYTES: usize>(header: &[u8], at: usize) -> [u8; BYTES] {
    header[at..at + BYTES].try_into().expect("the slice has that length")
}
