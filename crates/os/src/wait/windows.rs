use crate::{Socket, winsock};
use std::{io, time::Duration};
use windows_sys::Win32::Networking::WinSock::POLLRDNORM;

pub fn writable(socket: &Socket, timeout: Duration) -> io::Result<bool> {
    socket.is_writable(timeout)
}

pub fn readable(socket: &Socket, timeout: Duration) -> io::Result<bool> {
    socket.is_readable(timeout)
}

/// For each socket, whether it has something to read or accept.
pub fn any_readable(sockets: &[&Socket], timeout: Duration) -> io::Result<Vec<bool>> {
    let entry = |socket: &&Socket| match socket.shared() {
        // A queue keeps its wake socket for as long as it lives.
        Some(shared) => Ok(winsock::poll_entry(&shared.queue.wake_socket()?.0, POLLRDNORM)),
        None => Ok(winsock::poll_entry(socket, POLLRDNORM)),
    };
    let mut entries = sockets.iter().map(entry).collect::<io::Result<Vec<_>>>()?;
    winsock::poll(&mut entries, timeout)?;
    Ok(entries.iter().map(|entry| entry.revents != 0).collect())
}
