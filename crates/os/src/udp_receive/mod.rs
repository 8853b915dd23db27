//! Receiving many datagrams in one call, with the kernel's arrival times and drop count.

use crate::Socket;
use std::time::Instant;

/// One datagram, or under GRO several that arrived together.
#[derive(Debug, Clone, Copy)]
pub struct Message<'a> {
    /// The bytes that were kept, which may be fewer than `length`.
    pub data: &'a [u8],
    pub length: usize,
    /// The length of each datagram in it; the last may be shorter.
    pub segment: usize,
    pub arrival: Instant,
    /// The TOS or traffic-class byte, after [`read_marks`].
    pub tos: Option<u8>,
}

pub(crate) const MAX_MESSAGE_BYTES: usize = 65_536;
pub(crate) const LARGE_BUFFER_BYTES: usize = 4 * 1024 * 1024;

/// Asks for a buffer that rides out a pause of the reader. The default of about 200 KiB is
/// under a millisecond at a gigabit, and its overflow would look like loss.
pub fn enlarge_buffer(socket: &Socket) {
    if socket.recv_buffer_size().is_ok_and(|size| size < LARGE_BUFFER_BYTES) {
        // The kernel caps the request; a refusal leaves the default, which still works.
        let _ = socket.set_recv_buffer_size(LARGE_BUFFER_BYTES);
    }
}

pub use system::{BatchReceiver, dropped};
#[cfg(linux_kernel)]
pub use system::{read_marks, stamp_arrivals};

#[cfg(not(linux_kernel))]
pub fn stamp_arrivals(_: &Socket) {}

#[cfg(not(linux_kernel))]
pub fn read_marks(_: &Socket) {}

#[cfg_attr(linux_kernel, path = "linux.rs")]
#[cfg_attr(windows, path = "windows.rs")]
#[cfg_attr(not(any(linux_kernel, windows)), path = "portable.rs")]
mod system;
