use super::Sent;
use crate::{Socket, sys};
use std::{io, os::fd::AsRawFd};

const UDP_SEGMENT: libc::c_int = 103;
/// UDP_MAX_SEGMENTS from Linux 6.9, and before it.
const MAX_SEGMENTS: [usize; 2] = [128, 64];
const MAX_MESSAGE_BYTES: usize = 65_507;
const MAX_MESSAGES: usize = 32;

/// Sends on a connected socket, and restores the socket's options when dropped.
pub struct BatchSender<'a> {
    socket: &'a Socket,
    length: usize,
    /// Datagrams in one message; 1 means no GSO.
    segments: usize,
    segmented: bool,
    reports_drops: bool,
}

impl<'a> BatchSender<'a> {
    pub fn new(socket: &'a Socket, length: usize, offload: bool) -> Self {
        // Without this the kernel hides a full queue from the sender (udp_send_skb).
        let reports_drops =
            sys::set_ip_option(socket, libc::IP_RECVERR, libc::IPV6_RECVERR, 1).is_ok();
        let mut sender = Self { socket, length, segments: 1, segmented: false, reports_drops };
        if offload {
            sender.use_segments((MAX_MESSAGE_BYTES / length).clamp(1, MAX_SEGMENTS[0]));
        }
        sender
    }

    fn use_segments(&mut self, segments: usize) {
        let size = if segments > 1 { self.length as i32 } else { 0 };
        let accepted = sys::set_option(self.socket, libc::SOL_UDP, UDP_SEGMENT, size).is_ok();
        self.segments = if accepted { segments } else { 1 };
    }

    /// Whether any datagrams have left through GSO.
    pub fn used_offload(&self) -> bool {
        self.segmented
    }

    pub fn reports_drops(&self) -> bool {
        self.reports_drops
    }

    /// The most datagrams worth giving to one [`Self::send`].
    pub fn capacity(&self) -> usize {
        match self.segments {
            1 => (MAX_MESSAGE_BYTES / self.length).clamp(1, MAX_MESSAGES),
            segments => segments * (MAX_MESSAGE_BYTES / (segments * self.length)),
        }
    }

    /// Sends from the start of `batch`, which holds datagrams back to back.
    pub fn send(&mut self, batch: &[u8]) -> io::Result<Sent> {
        let count = batch.len().div_ceil(self.length);
        loop {
            let error = match self.send_messages(batch) {
                Ok(messages) => {
                    self.segmented |= self.segments.min(count) > 1;
                    return Ok(Sent::Passed(count.min(messages * self.segments)));
                }
                Err(error) => error,
            };
            match error.raw_os_error() {
                Some(libc::ENOBUFS | libc::EPERM) => {
                    return Ok(Sent::Dropped(count.min(self.segments)));
                }
                Some(libc::EINVAL) if self.segments > MAX_SEGMENTS[1] => {
                    self.use_segments(MAX_SEGMENTS[1])
                }
                // Datagrams above the MTU, or a device that cannot checksum.
                Some(libc::EINVAL | libc::EMSGSIZE | libc::EIO) if self.segments > 1 => {
                    self.use_segments(1)
                }
                _ => return Err(error),
            }
        }
    }

    fn send_messages(&self, batch: &[u8]) -> io::Result<usize> {
        let message_bytes = self.segments * self.length;
        if batch.len() <= message_bytes {
            return self.socket.send(batch).map(|_| 1);
        }
        let mut buffers =
            [libc::iovec { iov_base: std::ptr::null_mut(), iov_len: 0 }; MAX_MESSAGES];
        for (buffer, part) in buffers.iter_mut().zip(batch.chunks(message_bytes)) {
            *buffer =
                libc::iovec { iov_base: part.as_ptr().cast_mut().cast(), iov_len: part.len() };
        }
        let mut headers = buffers
            .each_mut()
            .map(|buffer| libc::mmsghdr { msg_hdr: sys::message(buffer), msg_len: 0 });
        let messages = batch.len().div_ceil(message_bytes).min(MAX_MESSAGES);
        // SAFETY: the first `messages` headers point into `batch`, which the kernel only reads.
        let sent = unsafe {
            libc::sendmmsg(self.socket.as_raw_fd(), headers.as_mut_ptr(), messages as _, 0)
        };
        match sys::check(sent as isize) {
            Err(error) if error.raw_os_error() == Some(libc::ENOSYS) => {
                self.socket.send(&batch[..message_bytes]).map(|_| 1)
            }
            result => result,
        }
    }
}

impl Drop for BatchSender<'_> {
    fn drop(&mut self) {
        self.use_segments(1);
        let _ = sys::set_ip_option(self.socket, libc::IP_RECVERR, libc::IPV6_RECVERR, 0);
    }
}
