//! Tells the protocols apart by the first bytes of a TCP connection.

use crate::{iperf3::Cookie, nuttcp};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Opening {
    /// A control or a data connection.
    Iperf3(Cookie),
    Iperf2,
    NuttcpControl,
    NuttcpData,
    /// A browser or a health check.
    Http,
    /// Nothing known. On iperf2's port it may be data without a header.
    Unknown,
}

impl Opening {
    /// Whether it begins no conversation, and so may be any protocol's data.
    pub fn may_be_payload(self) -> bool {
        matches!(self, Self::NuttcpData | Self::Unknown)
    }
}

/// `None` until enough has arrived to tell; [`Cookie::BYTES`] are always enough.
pub fn recognize(first: &[u8]) -> Option<Opening> {
    let start: &[u8; 4] = first.first_chunk()?;
    Some(match start {
        _ if nuttcp::is_greeting(first) => Opening::NuttcpControl,
        _ if nuttcp::is_stream_start(first) => Opening::NuttcpData,
        [_, 0x00 | 0x01 | 0x80, ..] | b"0123" => Opening::Iperf2,
        b"GET " | b"HEAD" | b"POST" => Opening::Http,
        _ if first.len() < Cookie::BYTES && first.iter().all(u8::is_ascii_graphic) => return None,
        _ => Cookie::parse(first).map_or(Opening::Unknown, Opening::Iperf3),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_client_is_known_by_its_first_bytes() {
        for (first, opening) in [
            (&b"HELO nuttcp v6.1.2\n"[..], Opening::NuttcpControl),
            (b" !\"#$%", Opening::NuttcpData),
            (b"\x40\x01\x00\x78", Opening::Iperf2),
            (b"H\0\0\0", Opening::Iperf2),
            (b"0123456789", Opening::Iperf2),
            (b"GET / HTTP/1.1\r\n", Opening::Http),
            (b"\x16\x03\x01\x02", Opening::Unknown),
        ] {
            assert_eq!(recognize(first), Some(opening), "{first:?}");
        }
    }

    #[test]
    fn a_cookie_is_awaited_whole() {
        let cookie = Cookie::from_random([9; 36]);
        assert!((0..Cookie::BYTES).all(|length| recognize(&cookie.as_bytes()[..length]).is_none()));
        assert_eq!(recognize(cookie.as_bytes()), Some(Opening::Iperf3(cookie)));
    }
}
