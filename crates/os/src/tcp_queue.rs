//! How much a TCP socket holds, and when it wakes its reader or writer.

pub use system::{
    acknowledge_now, await_batch, limit_unsent, set_receive_low_watermark, unacknowledged,
};

/// Whether [`await_batch`] waits.
pub const HAS_BATCHES: bool = cfg!(linux_kernel);

#[cfg(linux_kernel)]
mod system {
    use crate::{Socket, sys};
    use std::{os::fd::AsRawFd, time::Duration};

    /// Bytes written that the peer has not acknowledged, sent or not. A FIN counts as one.
    pub fn unacknowledged(socket: &Socket) -> Option<u64> {
        let mut bytes: libc::c_int = 0;
        // SAFETY: SIOCOUTQ, which has the number of TIOCOUTQ, writes one int.
        let result = unsafe { libc::ioctl(socket.as_raw_fd(), libc::TIOCOUTQ, &mut bytes) };
        (result == 0).then(|| bytes.try_into().ok()).flatten()
    }

    /// Sends a delayed acknowledgement at once.
    pub fn acknowledge_now(socket: &Socket) {
        // It is only a hint, which the kernel soon forgets anyway.
        let _ = socket.set_tcp_quickack(true);
    }

    /// Makes writes wait while this much is still unsent. Returns whether the kernel can.
    pub fn limit_unsent(socket: &Socket, bytes: u32) -> bool {
        sys::set_option(socket, libc::IPPROTO_TCP, libc::TCP_NOTSENT_LOWAT, bytes).is_ok()
    }

    /// Makes the socket readable only once it holds this much. Returns whether the kernel can.
    pub fn set_receive_low_watermark(socket: &Socket, bytes: u32) -> bool {
        sys::set_option(socket, libc::SOL_SOCKET, libc::SO_RCVLOWAT, bytes).is_ok()
    }

    /// Waits until the socket reaches its receive low-water mark, or has ended, but for no
    /// longer than `timeout`, which is under a second.
    pub fn await_batch(socket: &Socket, timeout: Duration) {
        let mut entry = libc::pollfd { fd: socket.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        // SAFETY: all zeroes is a valid timespec. Its padding differs between C libraries.
        let mut limit: libc::timespec = unsafe { std::mem::zeroed() };
        limit.tv_nsec = timeout.subsec_nanos() as _;
        // SAFETY: the pointers are to one entry and one time. A failure only ends the wait.
        unsafe { libc::ppoll(&mut entry, 1, &limit, std::ptr::null()) };
    }
}

#[cfg(target_os = "macos")]
#[path = "tcp_queue/macos.rs"]
mod system;

#[cfg(not(any(linux_kernel, target_os = "macos")))]
mod system {
    use crate::Socket;

    pub fn unacknowledged(_: &Socket) -> Option<u64> {
        None
    }

    pub fn acknowledge_now(_: &Socket) {}

    pub fn limit_unsent(_: &Socket, _: u32) -> bool {
        false
    }

    pub fn set_receive_low_watermark(_: &Socket, _: u32) -> bool {
        false
    }

    pub fn await_batch(_: &Socket, _: std::time::Duration) {}
}
