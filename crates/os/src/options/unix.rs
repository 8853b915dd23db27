//! The options on macOS, and what any other Unix has of them.

use crate::Socket;
use std::{io, net::SocketAddrV6};

fn unsupported<T>() -> io::Result<T> {
    Err(io::Error::new(io::ErrorKind::Unsupported, "not available on this system"))
}

pub fn set_mss(socket: &Socket, bytes: u32) -> io::Result<()> {
    socket.set_tcp_mss(bytes)
}

pub fn mss(socket: &Socket) -> Option<u32> {
    socket.tcp_mss().ok()
}

pub fn set_congestion(_: &Socket, _: &str) -> io::Result<()> {
    unsupported()
}

pub fn congestion(_: &Socket) -> Option<String> {
    None
}

pub fn set_pacing(_: &Socket, _: u64) -> io::Result<()> {
    unsupported()
}

/// A dual-stack socket takes both.
pub fn set_tos(socket: &Socket, tos: u8) -> io::Result<()> {
    let as_v6 = socket.set_tclass_v6(tos.into());
    socket.set_tos_v4(tos.into()).or(as_v6)
}

pub fn clear_window_clamp(_: &Socket) {}

pub fn set_flow_label(_: &Socket, _: SocketAddrV6, _: u32) -> io::Result<SocketAddrV6> {
    unsupported()
}

pub use beyond_posix::{bind_device, forbid_fragments, set_send_timeout};

#[cfg(target_os = "macos")]
mod beyond_posix {
    use crate::{Socket, sys};
    use std::{io, num::NonZeroU32, time::Duration};

    pub fn forbid_fragments(socket: &Socket) -> io::Result<()> {
        sys::set_ip_option(socket, libc::IP_DONTFRAG, libc::IPV6_DONTFRAG, 1)
    }

    pub fn bind_device(socket: &Socket, device: &str) -> io::Result<()> {
        let index = NonZeroU32::new(crate::link::index_of(device)?);
        socket.bind_device_by_index_v6(index).or_else(|_| socket.bind_device_by_index_v4(index))
    }

    pub fn set_send_timeout(socket: &Socket, timeout: Duration) -> io::Result<()> {
        const TCP_RXT_CONNDROPTIME: libc::c_int = 0x80;
        let seconds = timeout.as_millis().div_ceil(1000).min(86_400) as libc::c_int;
        sys::set_option(socket, libc::IPPROTO_TCP, TCP_RXT_CONNDROPTIME, seconds)
    }
}

#[cfg(not(target_os = "macos"))]
mod beyond_posix {
    use super::unsupported;
    use crate::Socket;
    use std::{io, time::Duration};

    pub fn forbid_fragments(_: &Socket) -> io::Result<()> {
        unsupported()
    }

    pub fn bind_device(_: &Socket, _: &str) -> io::Result<()> {
        unsupported()
    }

    pub fn set_send_timeout(_: &Socket, _: Duration) -> io::Result<()> {
        unsupported()
    }
}
