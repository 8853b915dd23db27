//! Whole frames to and from one interface, with the kernel's time of arrival: packet(7).

use super::checked;
use socket2::Socket;
use std::{
    io,
    os::fd::AsRawFd,
    time::{Duration, SystemTime},
};

/// Each frame comes after a `virtio_net_hdr`, which carries its checksum and batch state.
pub(crate) const OFFLOAD_HEADER_BYTES: usize = 10;
const PACKET_VNET_HDR: i32 = 15;
const PACKET_IGNORE_OUTGOING: i32 = 23;
const BUFFER_BYTES: i32 = 128 << 20;

#[derive(Debug)]
pub(crate) struct Tap(Socket);

impl Tap {
    /// Binds a raw packet socket to an interface of the socket's own namespace.
    pub(crate) fn new(socket: Socket, device: &str) -> io::Result<Self> {
        let tap = Self(socket);
        tap.set(libc::SOL_PACKET, PACKET_VNET_HDR, 1)?;
        tap.set(libc::SOL_PACKET, PACKET_IGNORE_OUTGOING, 1)?;
        tap.set(libc::SOL_SOCKET, libc::SO_TIMESTAMPNS, 1)?;
        // Only root may pass net.core.rmem_max.
        tap.set(libc::SOL_SOCKET, libc::SO_RCVBUFFORCE, BUFFER_BYTES)
            .or_else(|_| tap.set(libc::SOL_SOCKET, libc::SO_RCVBUF, BUFFER_BYTES))?;
        // SAFETY: all zeros is valid for both structs, and each is passed with its own size.
        unsafe {
            let mut request: libc::ifreq = std::mem::zeroed();
            let name = request.ifr_name[..libc::IFNAMSIZ - 1].iter_mut();
            name.zip(device.bytes()).for_each(|(place, byte)| *place = byte as libc::c_char);
            checked(libc::ioctl(tap.0.as_raw_fd(), libc::SIOCGIFINDEX as _, &mut request))?;
            let mut address: libc::sockaddr_ll = std::mem::zeroed();
            address.sll_family = libc::AF_PACKET as u16;
            address.sll_protocol = (libc::ETH_P_ALL as u16).to_be();
            address.sll_ifindex = request.ifr_ifru.ifru_ifindex;
            let size = size_of_val(&address) as libc::socklen_t;
            checked(libc::bind(tap.0.as_raw_fd(), (&raw const address).cast(), size))?;
        }
        Ok(tap)
    }

    /// Also sees the frames that leave by the interface.
    pub(crate) fn with_outgoing(self) -> Self {
        self.set(libc::SOL_PACKET, PACKET_IGNORE_OUTGOING, 0).expect("setting a packet socket");
        self
    }

    fn set(&self, level: i32, option: i32, value: i32) -> io::Result<()> {
        let (socket, value) = (self.0.as_raw_fd(), (&raw const value).cast());
        // SAFETY: the value is a live i32.
        checked(unsafe { libc::setsockopt(socket, level, option, value, 4) }).map(drop)
    }

    /// Waits until a frame can be read, or `limit` has passed.
    pub(crate) fn wait(&self, limit: Duration) {
        let mut wanted = libc::pollfd { fd: self.0.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        // SAFETY: one live pollfd.
        unsafe { libc::poll(&mut wanted, 1, limit.as_millis() as i32) };
    }

    /// The whole length of the next frame that is waiting, and when it arrived.
    pub(crate) fn receive(&self, buffer: &mut [u8]) -> Option<(usize, SystemTime)> {
        let mut data = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
        let mut control = [0u64; 8];
        // SAFETY: the message points at live buffers of the lengths given, and the only control
        // message that was turned on holds a timespec.
        unsafe {
            let mut message: libc::msghdr = std::mem::zeroed();
            (message.msg_iov, message.msg_iovlen) = (&mut data, 1);
            message.msg_control = control.as_mut_ptr().cast();
            message.msg_controllen = size_of_val(&control) as _;
            let flags = libc::MSG_DONTWAIT | libc::MSG_TRUNC;
            let length = checked(libc::recvmsg(self.0.as_raw_fd(), &mut message, flags)).ok()?;
            let header = libc::CMSG_FIRSTHDR(&message);
            assert!(!header.is_null(), "a frame came without its timestamp");
            let stamp = libc::CMSG_DATA(header).cast::<libc::timespec>().read_unaligned();
            let since_epoch = Duration::new(stamp.tv_sec as u64, stamp.tv_nsec as u32);
            Some((length as usize, SystemTime::UNIX_EPOCH + since_epoch))
        }
    }

    pub(crate) fn send(&self, frame: &[u8]) -> io::Result<()> {
        self.0.send(frame).map(drop)
    }

    /// Frames that did not fit in the buffer since the last call.
    pub(crate) fn take_drops(&self) -> u64 {
        let (mut packets_and_drops, mut size) = ([0u32; 2], 8);
        let (socket, place) = (self.0.as_raw_fd(), packets_and_drops.as_mut_ptr().cast());
        // SAFETY: the array has the layout and size of tpacket_stats.
        let result = unsafe {
            libc::getsockopt(socket, libc::SOL_PACKET, libc::PACKET_STATISTICS, place, &mut size)
        };
        checked(result).expect("reading a packet socket's counters");
        packets_and_drops[1].into()
    }
}
