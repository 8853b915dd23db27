use super::{MAX_MESSAGE_BYTES, Message};
use crate::{Socket, sys};
use std::{
    io,
    os::fd::AsRawFd,
    time::{Duration, Instant, SystemTime, UNIX_EPOCH},
};

const UDP_GRO: libc::c_int = 104;
const SK_MEMINFO_DROPS: usize = 8;
const MAX_MESSAGES: usize = 64;

/// Messages that this socket has dropped for lack of room. Under GRO one may be many datagrams.
pub fn dropped(socket: &Socket) -> Option<u32> {
    sys::memory_counter(socket, SK_MEMINFO_DROPS)
}

/// A datagram that arrives before this has only the time at which it is read.
pub fn stamp_arrivals(socket: &Socket) {
    let _ = sys::set_option(socket, libc::SOL_SOCKET, libc::SO_TIMESTAMPNS, 1i32);
}

/// Asks for each datagram's DSCP and ECN bits.
pub fn read_marks(socket: &Socket) {
    let _ = sys::set_ip_option(socket, libc::IP_RECVTOS, libc::IPV6_RECVTCLASS, 1);
}

fn tos(header: &libc::msghdr) -> Option<u8> {
    // SAFETY: `receive` filled this header, and any bytes are a valid number.
    unsafe {
        sys::control_message::<u8>(header, libc::IPPROTO_IP, libc::IP_TOS).or_else(|| {
            let class = sys::control_message::<i32>(header, libc::IPPROTO_IPV6, libc::IPV6_TCLASS);
            class?.try_into().ok()
        })
    }
}

/// One moment on both clocks, since the kernel stamps arrivals with the wall clock.
#[derive(Clone, Copy)]
struct Clocks {
    monotonic: Instant,
    wall: Duration,
}

impl Clocks {
    /// `None` if the thread was interrupted between the two readings.
    fn read() -> Option<Self> {
        let monotonic = Instant::now();
        let wall = SystemTime::now().duration_since(UNIX_EPOCH).ok()?;
        (monotonic.elapsed() < Duration::from_micros(5)).then_some(Self { monotonic, wall })
    }

    fn instant_of(&self, stamp: libc::timespec) -> Option<Instant> {
        let stamp = Duration::new(stamp.tv_sec.try_into().ok()?, stamp.tv_nsec.try_into().ok()?);
        match stamp.checked_sub(self.wall) {
            Some(later) => self.monotonic.checked_add(later),
            None => self.monotonic.checked_sub(self.wall - stamp),
        }
    }
}

pub struct BatchReceiver<'a> {
    socket: &'a Socket,
    data: Vec<u8>,
    slot_bytes: usize,
    control: Vec<sys::Control>,
    buffers: Vec<libc::iovec>,
    headers: Vec<libc::mmsghdr>,
    filled: usize,
    coalescing: bool,
    clocks: Option<Clocks>,
    read_at: Instant,
}

impl<'a> BatchReceiver<'a> {
    /// Keeps the first `keep_bytes` of each datagram. With `coalesce_bytes` of memory to
    /// spend, it uses GRO and keeps datagrams whole.
    pub fn new(socket: &'a Socket, keep_bytes: usize, coalesce_bytes: Option<usize>) -> Self {
        stamp_arrivals(socket);
        let coalesce_bytes = coalesce_bytes
            .filter(|_| sys::set_option(socket, libc::SOL_UDP, UDP_GRO, 1i32).is_ok());
        let (slot_bytes, slots) = match coalesce_bytes {
            Some(bytes) => (MAX_MESSAGE_BYTES, (bytes / MAX_MESSAGE_BYTES).clamp(1, MAX_MESSAGES)),
            None => (keep_bytes.max(1), MAX_MESSAGES),
        };
        let mut data = vec![0; slot_bytes * slots];
        let mut buffers: Vec<_> = (data.chunks_mut(slot_bytes))
            .map(|slot| libc::iovec { iov_base: slot.as_mut_ptr().cast(), iov_len: slot.len() })
            .collect();
        let mut control = vec![sys::Control::default(); slots];
        let headers = (buffers.iter_mut().zip(&mut control))
            .map(|(buffer, control)| {
                let mut header = sys::message(buffer);
                header.msg_control = control.as_mut_ptr().cast();
                libc::mmsghdr { msg_hdr: header, msg_len: 0 }
            })
            .collect();
        let coalescing = coalesce_bytes.is_some();
        let (clocks, read_at) = (Clocks::read(), Instant::now());
        Self {
            socket,
            data,
            slot_bytes,
            control,
            buffers,
            headers,
            filled: 0,
            coalescing,
            clocks,
            read_at,
        }
    }

    pub fn is_coalescing(&self) -> bool {
        self.coalescing
    }

    /// Whether the last read filled every slot, so that more is probably waiting.
    pub fn was_full(&self) -> bool {
        self.filled == self.buffers.len()
    }

    /// Reads what is waiting. With `wait`, blocks for the first datagram as the socket's
    /// reads do.
    pub fn receive(&mut self, wait: bool) -> io::Result<()> {
        self.filled = 0;
        for header in &mut self.headers {
            header.msg_hdr.msg_controllen = size_of_val(&self.control[0]) as _;
        }
        // MSG_TRUNC gives a datagram's true length even though only its start is copied.
        let flags = libc::MSG_TRUNC | if wait { libc::MSG_WAITFORONE } else { libc::MSG_DONTWAIT };
        let (headers, slots) = (self.headers.as_mut_ptr(), self.headers.len());
        // SAFETY: each header points at its own slot of `data` and `control`, and those
        // vectors are never resized.
        let count = unsafe {
            libc::recvmmsg(
                self.socket.as_raw_fd(),
                headers,
                slots as _,
                flags as _,
                std::ptr::null_mut(),
            )
        };
        self.filled = sys::check(count as isize)?;
        self.read_at = Instant::now();
        self.clocks = Clocks::read().or(self.clocks);
        Ok(())
    }

    pub fn messages(&self) -> impl Iterator<Item = Message<'_>> {
        let slots = self.data.chunks(self.slot_bytes);
        self.headers[..self.filled].iter().zip(slots).map(|(header, slot)| {
            let length = header.msg_len as usize;
            // SAFETY: `receive` filled this header, and any bytes are a valid int or timespec.
            let (segment, stamp) = unsafe {
                (
                    sys::control_message::<libc::c_int>(&header.msg_hdr, libc::SOL_UDP, UDP_GRO),
                    sys::control_message(&header.msg_hdr, libc::SOL_SOCKET, libc::SO_TIMESTAMPNS),
                )
            };
            let arrival = stamp.and_then(|stamp| self.clocks?.instant_of(stamp));
            Message {
                data: &slot[..length.min(slot.len())],
                length,
                tos: tos(&header.msg_hdr),
                segment: segment.map_or(length, |size| size as usize).max(1),
                arrival: arrival.map_or(self.read_at, |arrival| arrival.min(self.read_at)),
            }
        })
    }
}

impl Drop for BatchReceiver<'_> {
    fn drop(&mut self) {
        if self.coalescing {
            let _ = sys::set_option(self.socket, libc::SOL_UDP, UDP_GRO, 0i32);
        }
    }
}
