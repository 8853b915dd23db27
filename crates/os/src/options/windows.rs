//! Windows keeps most of TCP's settings for the administrator, and the errors say where.

use super::Keepalive;
use crate::{Socket, winsock};
use std::{io, net::SocketAddrV6, time::Duration};
use windows_sys::Win32::Networking::WinSock::{self as ws, IPPROTO_IP, IPPROTO_IPV6, IPPROTO_TCP};

fn unsupported<T>(reason: &str) -> io::Result<T> {
    Err(io::Error::new(io::ErrorKind::Unsupported, reason))
}

pub fn set_mss(_: &Socket, _: u32) -> io::Result<()> {
    unsupported("Windows takes it from the interface's MTU; run the client at the other end")
}

pub fn mss(socket: &Socket) -> Option<u32> {
    crate::tcp_info::read(socket).map(|info| info.mss_bytes)
}

pub fn set_congestion(_: &Socket, _: &str) -> io::Result<()> {
    unsupported("Windows chooses it for the whole system; see 'netsh int tcp show supplemental'")
}

pub fn congestion(_: &Socket) -> Option<String> {
    None
}

pub fn set_pacing(_: &Socket, _: u64) -> io::Result<()> {
    unsupported("Windows has none; give the test a rate instead")
}

/// Windows would accept `IP_TOS`, and send the packets unmarked.
pub fn set_tos(_: &Socket, tos: u8) -> io::Result<()> {
    match tos {
        0 => Ok(()),
        _ => unsupported("Windows marks packets only by policy; see New-NetQosPolicy"),
    }
}

pub fn forbid_fragments(socket: &Socket) -> io::Result<()> {
    if socket.shared().is_some() {
        return unsupported("on Windows it would apply to every test on the server's UDP port");
    }
    winsock::set_ip_option(socket, ws::IP_DONTFRAGMENT, ws::IPV6_DONTFRAG, 1)
}

/// It steers only what is sent.
pub fn bind_device(socket: &Socket, device: &str) -> io::Result<()> {
    let index = crate::link::index_of(device)?;
    // Only IPv4 wants the index in network order.
    winsock::set_option(socket, IPPROTO_IPV6, ws::IPV6_UNICAST_IF, index)
        .or_else(|_| winsock::set_option(socket, IPPROTO_IP, ws::IP_UNICAST_IF, index.to_be()))
}

pub fn set_send_timeout(socket: &Socket, timeout: Duration) -> io::Result<()> {
    let seconds = timeout.as_millis().div_ceil(1000).min(i32::MAX as u128) as u32;
    winsock::set_option(socket, IPPROTO_TCP, ws::TCP_MAXRT, seconds)
}

/// `socket2` would set whichever time is not given to 0.
pub fn set_keepalive(socket: &Socket, keepalive: Keepalive) -> io::Result<()> {
    let seconds = |time: Duration| time.as_secs().clamp(1, i32::MAX as u64) as u32;
    socket.set_keepalive(true)?;
    [
        (ws::TCP_KEEPIDLE, keepalive.idle.map(seconds)),
        (ws::TCP_KEEPINTVL, keepalive.interval.map(seconds)),
        (ws::TCP_KEEPCNT, keepalive.count),
    ]
    .into_iter()
    .filter_map(|(name, value)| Some((name, value?)))
    .try_for_each(|(name, value)| {
        match winsock::set_option(socket, IPPROTO_TCP, name, value) {
            // Before Windows 10 version 1709 only the system's times apply.
            Err(error) if error.raw_os_error() == Some(ws::WSAENOPROTOOPT) => Ok(()),
            result => result,
        }
    })
}

pub fn clear_window_clamp(_: &Socket) {}

pub fn set_flow_label(_: &Socket, _: SocketAddrV6, _: u32) -> io::Result<SocketAddrV6> {
    unsupported("Windows does not let a program choose the flow label")
}
