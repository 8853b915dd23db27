//! Typed wrappers for the Winsock calls that `socket2` lacks, and the socket built on them.

#![expect(clippy::disallowed_types, reason = "every Windows has 64-bit atomics")]

pub(crate) mod message;
pub(crate) mod receive_queue;
pub(crate) mod shared_port;
mod socket;

pub use socket::Socket;
use std::{io, os::windows::io::AsRawSocket, ptr, time::Duration};
use windows_sys::Win32::Networking::WinSock::{self as ws, SOCKET, WSAPOLLFD};

pub fn raw(socket: &socket2::Socket) -> SOCKET {
    socket.as_raw_socket() as SOCKET
}

/// Turns a call's `SOCKET_ERROR` into its error.
pub fn check(result: i32) -> io::Result<()> {
    if result == ws::SOCKET_ERROR { Err(io::Error::last_os_error()) } else { Ok(()) }
}

pub fn set_option(socket: &socket2::Socket, level: i32, name: i32, value: u32) -> io::Result<()> {
    // SAFETY: the pointer and length describe `value`, which outlives the call.
    check(unsafe { ws::setsockopt(raw(socket), level, name, (&raw const value).cast(), 4) })
}

pub fn get_option(socket: &socket2::Socket, level: i32, name: i32) -> io::Result<u32> {
    let (mut value, mut length) = (0u32, 4);
    // SAFETY: the call writes at most `length` bytes to `value`.
    check(unsafe { ws::getsockopt(raw(socket), level, name, (&raw mut value).cast(), &mut length) })
        .map(|()| value)
}

/// Sets an option that IPv4 and IPv6 each have, on whichever the socket speaks. A dual-stack
/// socket takes both.
pub fn set_ip_option(socket: &socket2::Socket, v4: i32, v6: i32, value: u32) -> io::Result<()> {
    let as_v6 = set_option(socket, ws::IPPROTO_IPV6, v6, value);
    set_option(socket, ws::IPPROTO_IP, v4, value).or(as_v6)
}

/// `WSAIoctl`. The part of `output` that the system does not fill stays as it was.
///
/// # Safety
/// `Input` holds no pointer, and what the system writes for `code` is a valid `Output`.
pub unsafe fn control<Input, Output>(
    socket: &socket2::Socket,
    code: u32,
    input: &Input,
    output: &mut Output,
) -> io::Result<()> {
    let (input_bytes, output_bytes) = (size_of::<Input>() as u32, size_of::<Output>() as u32);
    let input = ptr::from_ref(input).cast();
    let output = if output_bytes == 0 { ptr::null_mut() } else { ptr::from_mut(output).cast() };
    let (socket, sync) = (raw(socket), ptr::null_mut());
    // SAFETY: both buffers have the stated sizes, and the call is over when it returns.
    check(unsafe {
        ws::WSAIoctl(socket, code, input, input_bytes, output, output_bytes, &mut 0, sync, None)
    })
}

/// Windows tries a refused connection again for two seconds, even on loopback.
pub fn disable_syn_retries(socket: &socket2::Socket) {
    let settings = ws::TCP_INITIAL_RTO_PARAMETERS {
        Rtt: u16::MAX,
        MaxSynRetransmissions: ws::TCP_INITIAL_RTO_NO_SYN_RETRANSMISSIONS as u8,
    };
    // SAFETY: the input is two integers, and there is no output. A refusal only costs the time.
    let _ = unsafe { control(socket, ws::SIO_TCP_INITIAL_RTO, &settings, &mut ()) };
}

pub fn poll_entry(socket: &socket2::Socket, events: i16) -> WSAPOLLFD {
    WSAPOLLFD { fd: raw(socket), events, revents: 0 }
}

/// Whether any entry became ready, closed or failed within `timeout`.
pub fn poll(entries: &mut [WSAPOLLFD], timeout: Duration) -> io::Result<bool> {
    // WSAPoll refuses an empty list.
    if entries.is_empty() {
        std::thread::sleep(timeout);
        return Ok(false);
    }
    let millis = timeout.as_micros().div_ceil(1000).min(i32::MAX as u128) as i32;
    // SAFETY: the pointer and length describe `entries`.
    let ready = unsafe { ws::WSAPoll(entries.as_mut_ptr(), entries.len() as u32, millis) };
    check(ready).map(|()| ready > 0)
}

/// The usual short words for the errors that people and scripts know by them. Winsock's own are
/// long sentences in the system's language.
pub fn posix_message(error: &io::Error) -> Option<&'static str> {
    Some(match error.raw_os_error()? {
        ws::WSAEACCES => "Permission denied (Windows may have reserved the port)",
        ws::WSAEADDRINUSE => "Address already in use",
        ws::WSAEADDRNOTAVAIL => "Cannot assign requested address",
        ws::WSAECONNABORTED => "Software caused connection abort",
        ws::WSAECONNREFUSED => "Connection refused",
        ws::WSAECONNRESET => "Connection reset by peer",
        ws::WSAEHOSTUNREACH => "No route to host",
        ws::WSAEMSGSIZE => "Message too long",
        ws::WSAENETUNREACH => "Network is unreachable",
        ws::WSAENOPROTOOPT => "Protocol not available",
        ws::WSAEPROTONOSUPPORT => "Protocol not supported",
        ws::WSAESHUTDOWN => "Broken pipe",
        ws::WSAETIMEDOUT => "Connection timed out",
        ws::WSAHOST_NOT_FOUND => "Name or service not known",
        _ => return None,
    })
}
