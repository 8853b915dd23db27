//! A socket that behaves on Windows as `socket2`'s does on Unix.
//!
//! Winsock differs in ways that would falsify a count:
//! - After `SO_SNDTIMEO` or `SO_RCVTIMEO` runs out, a connection's state is undefined, and data
//!   may be lost. So the real socket never blocks, and calls wait in `WSAPoll`.
//! - Shutting reading down resets a connection that still holds data. So it is only noted here.
//! - A datagram longer than the buffer is an error, and a closed UDP port is a reset.

use super::{message, poll, poll_entry, shared_port::VirtualSocket};
use crate::listen::as_uninit;
use socket2::{Domain, Protocol, SockAddr, Type};
use std::{
    io::{self, ErrorKind, IoSlice, Read, Write},
    net::{Shutdown, TcpStream, UdpSocket},
    ops::Deref,
    sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    time::{Duration, Instant},
};
use windows_sys::Win32::Networking::WinSock::{self as ws, POLLRDNORM, POLLWRNORM};

/// How often a waiting read looks whether reading was shut down.
const SHUTDOWN_POLL_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Debug)]
enum Handle {
    Own(socket2::Socket),
    Shared(Box<VirtualSocket>),
}

#[derive(Debug)]
pub struct Socket {
    handle: Handle,
    is_datagram: bool,
    nonblocking: AtomicBool,
    reading_ended: AtomicBool,
    /// 0 is no limit.
    read_timeout_nanos: AtomicU64,
    write_timeout_nanos: AtomicU64,
}

/// For options, which a shared port's virtual sockets have in common.
impl Deref for Socket {
    type Target = socket2::Socket;

    fn deref(&self) -> &socket2::Socket {
        match &self.handle {
            Handle::Own(socket) => socket,
            Handle::Shared(shared) => shared.port.socket(),
        }
    }
}

impl From<socket2::Socket> for Socket {
    fn from(socket: socket2::Socket) -> Self {
        // It fails only for what is not a socket, as every later call will.
        let _ = socket.set_nonblocking(true);
        Self::with(socket.r#type().is_ok_and(|kind| kind == Type::DGRAM), Handle::Own(socket))
    }
}

impl From<TcpStream> for Socket {
    fn from(socket: TcpStream) -> Self {
        socket2::Socket::from(socket).into()
    }
}

impl From<UdpSocket> for Socket {
    fn from(socket: UdpSocket) -> Self {
        socket2::Socket::from(socket).into()
    }
}

impl From<VirtualSocket> for Socket {
    fn from(shared: VirtualSocket) -> Self {
        Self::with(true, Handle::Shared(shared.into()))
    }
}

impl Socket {
    pub fn new(domain: Domain, kind: Type, protocol: Option<Protocol>) -> io::Result<Self> {
        socket2::Socket::new(domain, kind, protocol).map(Self::from)
    }

    fn with(is_datagram: bool, handle: Handle) -> Self {
        let (nonblocking, reading_ended, read_timeout_nanos, write_timeout_nanos) =
            Default::default();
        Self {
            handle,
            is_datagram,
            nonblocking,
            reading_ended,
            read_timeout_nanos,
            write_timeout_nanos,
        }
    }

    pub(crate) fn shared(&self) -> Option<&VirtualSocket> {
        match &self.handle {
            Handle::Own(_) => None,
            Handle::Shared(shared) => Some(shared),
        }
    }

    pub(crate) fn into_own(self) -> io::Result<socket2::Socket> {
        match self.handle {
            Handle::Own(socket) => Ok(socket),
            Handle::Shared(_) => Err(ErrorKind::Unsupported.into()),
        }
    }

    /// The copy has timeouts of its own.
    pub fn try_clone(&self) -> io::Result<Self> {
        let copy = match &self.handle {
            Handle::Own(socket) => Self::from(socket.try_clone()?),
            Handle::Shared(_) => return Err(ErrorKind::Unsupported.into()),
        };
        copy.set_nonblocking(self.nonblocking.load(Relaxed)).map(|()| copy)
    }

    pub fn set_nonblocking(&self, nonblocking: bool) -> io::Result<()> {
        self.nonblocking.store(nonblocking, Relaxed);
        Ok(())
    }

    pub fn set_read_timeout(&self, timeout: Option<Duration>) -> io::Result<()> {
        self.read_timeout_nanos.store(nanos(timeout), Relaxed);
        Ok(())
    }

    pub fn set_write_timeout(&self, timeout: Option<Duration>) -> io::Result<()> {
        self.write_timeout_nanos.store(nanos(timeout), Relaxed);
        Ok(())
    }

    pub(crate) fn is_readable(&self, timeout: Duration) -> io::Result<bool> {
        match &self.handle {
            _ if self.reading_ended.load(Relaxed) => Ok(true),
            Handle::Own(socket) => poll(&mut [poll_entry(socket, POLLRDNORM)], timeout),
            Handle::Shared(shared) => Ok(shared.queue.wait(timeout)),
        }
    }

    pub(crate) fn is_writable(&self, timeout: Duration) -> io::Result<bool> {
        poll(&mut [poll_entry(self, POLLWRNORM)], timeout)
    }

    /// Repeats `call`, with `wait` in between, for as long as a blocking call would have waited.
    fn block<T>(
        &self,
        timeout_nanos: &AtomicU64,
        wait: impl Fn(Duration) -> io::Result<bool>,
        mut call: impl FnMut() -> io::Result<T>,
    ) -> io::Result<T> {
        let mut began = None;
        loop {
            let error = match call().map_err(|error| self.as_on_unix(error)) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => error,
                result => return result,
            };
            let left = match timeout_nanos.load(Relaxed) {
                _ if self.nonblocking.load(Relaxed) => Duration::ZERO,
                0 => Duration::MAX,
                nanos => Duration::from_nanos(nanos)
                    .saturating_sub(began.get_or_insert_with(Instant::now).elapsed()),
            };
            if left.is_zero() {
                return Err(error);
            }
            wait(left.min(SHUTDOWN_POLL_INTERVAL))?;
        }
    }

    fn as_on_unix(&self, error: io::Error) -> io::Error {
        io::Error::from_raw_os_error(match (error.raw_os_error(), self.is_datagram) {
            (Some(ws::WSAECONNRESET), true) => ws::WSAECONNREFUSED,
            (Some(ws::WSAENETRESET), true) => ws::WSAEHOSTUNREACH,
            // What a write gets once the reset has arrived.
            (Some(ws::WSAECONNABORTED), false) => ws::WSAECONNRESET,
            _ => return error,
        })
    }

    /// Makes a read of `call`, which never blocks. `None` is the end, after a shutdown.
    pub(crate) fn reading<T>(
        &self,
        wait: bool,
        mut call: impl FnMut() -> io::Result<T>,
    ) -> io::Result<Option<T>> {
        let mut read = || match call() {
            Err(error) if crate::is_retry(&error) && self.reading_ended.load(Relaxed) => Ok(None),
            result => result.map(Some),
        };
        match wait {
            true => self.block(&self.read_timeout_nanos, |time| self.is_readable(time), read),
            false => read().map_err(|error| self.as_on_unix(error)),
        }
    }

    fn writing(&self, call: impl FnMut() -> io::Result<usize>) -> io::Result<usize> {
        self.block(&self.write_timeout_nanos, |time| self.is_writable(time), call)
    }

    /// Without `wait`, takes only what has already arrived.
    pub(crate) fn read_or_peek(
        &self,
        buffer: &mut [u8],
        peek: bool,
        wait: bool,
    ) -> io::Result<usize> {
        let flags = if peek { ws::MSG_PEEK } else { 0 };
        let read = self.reading(wait, || match &self.handle {
            Handle::Own(socket) => match socket.recv_with_flags(as_uninit(buffer), flags) {
                Err(error) if error.raw_os_error() == Some(ws::WSAEMSGSIZE) => Ok(buffer.len()),
                result => result,
            },
            Handle::Shared(shared) => {
                Ok(shared.queue.take_one(buffer, peek).ok_or(ErrorKind::WouldBlock)?.length)
            }
        });
        read.map(Option::unwrap_or_default)
    }

    pub fn send(&self, data: &[u8]) -> io::Result<usize> {
        self.send_segments(data, None)
    }

    /// With `segment`, the system cuts `data` into datagrams of that size.
    pub(crate) fn send_segments(&self, data: &[u8], segment: Option<usize>) -> io::Result<usize> {
        match (self.shared().and_then(|shared| shared.addresses.as_ref()), segment) {
            (None, None) => self.writing(|| (**self).send(data)),
            (addresses, _) => self.writing(|| message::send(self, data, addresses, segment)),
        }
    }

    pub fn send_vectored(&self, parts: &[IoSlice<'_>]) -> io::Result<usize> {
        self.writing(|| (**self).send_vectored(parts))
    }

    pub fn accept(&self) -> io::Result<(Self, SockAddr)> {
        let accepted = self.reading(true, || (**self).accept())?;
        accepted.map(|(socket, from)| (socket.into(), from)).ok_or(ErrorKind::InvalidInput.into())
    }

    pub fn connect(&self, address: &SockAddr) -> io::Result<()> {
        let socket = &**self;
        socket.set_nonblocking(self.nonblocking.load(Relaxed))?;
        let connected = socket.connect(address);
        connected.and(socket.set_nonblocking(true))
    }

    pub fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        if how != Shutdown::Write {
            self.reading_ended.store(true, Relaxed);
        }
        match &self.handle {
            Handle::Own(socket) if how != Shutdown::Read => socket.shutdown(Shutdown::Write),
            _ => Ok(()),
        }
    }

    /// Windows keeps an ICMP error about a datagram among the arrivals, not in `SO_ERROR`.
    pub fn take_error(&self) -> io::Result<Option<io::Error>> {
        if !self.is_datagram {
            return (**self).take_error();
        }
        let failure = |peek| {
            let is_icmp = |error: &io::Error| {
                matches!(error.kind(), ErrorKind::ConnectionRefused | ErrorKind::HostUnreachable)
            };
            self.read_or_peek(&mut [0], peek, false).err().filter(is_icmp)
        };
        // Where looking has not used it up, reading does, and takes no datagram with it.
        Ok(failure(true).inspect(|_| drop(failure(true).and_then(|_| failure(false)))))
    }

    pub fn local_addr(&self) -> io::Result<SockAddr> {
        self.shared().map_or_else(|| (**self).local_addr(), |shared| Ok(shared.local.into()))
    }

    pub fn peer_addr(&self) -> io::Result<SockAddr> {
        let peer = self.shared().and_then(VirtualSocket::peer);
        peer.map_or_else(|| (**self).peer_addr(), |peer| Ok(peer.into()))
    }

    pub fn recv_buffer_size(&self) -> io::Result<usize> {
        let queue = self.shared().map(|shared| shared.queue.capacity_bytes());
        queue.map_or_else(|| (**self).recv_buffer_size(), Ok)
    }

    pub fn set_recv_buffer_size(&self, bytes: usize) -> io::Result<()> {
        // A client names this size, and an inbox is the process's own memory.
        const MAX_QUEUE_BYTES: usize = 64 << 20;
        let Some(shared) = self.shared() else {
            return (**self).set_recv_buffer_size(bytes);
        };
        shared.queue.set_capacity_bytes(bytes.min(MAX_QUEUE_BYTES));
        Ok(())
    }

    /// One virtual socket must not shrink the buffer of the others.
    pub fn set_send_buffer_size(&self, bytes: usize) -> io::Result<()> {
        let least = if self.shared().is_some() { self.send_buffer_size()? } else { 0 };
        (**self).set_send_buffer_size(bytes.max(least))
    }
}

fn nanos(timeout: Option<Duration>) -> u64 {
    timeout.map_or(0, |timeout| timeout.as_nanos().try_into().unwrap_or(u64::MAX))
}

impl Read for &Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.read_or_peek(buffer, false, true)
    }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&*self).read(buffer)
    }
}

impl Write for &Socket {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        self.send(data)
    }

    fn write_vectored(&mut self, parts: &[IoSlice<'_>]) -> io::Result<usize> {
        self.send_vectored(parts)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Write for Socket {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        self.send(data)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::net::TcpListener;

    const BRIEF: Option<Duration> = Some(Duration::from_millis(20));

    fn pair() -> (Socket, Socket) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let near = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        (near.into(), listener.accept().unwrap().0.into())
    }

    #[test]
    fn timeouts_would_block_and_lose_no_byte() {
        let (near, mut far) = pair();
        far.set_read_timeout(BRIEF).and(near.set_write_timeout(BRIEF)).unwrap();
        assert_eq!(far.read(&mut [0]).unwrap_err().kind(), ErrorKind::WouldBlock);
        let mut sent = 0;
        let full = loop {
            match near.send(&[7; 100_000]) {
                Ok(bytes) => sent += bytes as u64,
                Err(error) => break error,
            }
        };
        assert_eq!(full.kind(), ErrorKind::WouldBlock);
        near.shutdown(Shutdown::Write).and(far.set_read_timeout(None)).unwrap();
        assert_eq!(io::copy(&mut far, &mut io::sink()).unwrap(), sent);
    }

    #[test]
    fn ending_reading_keeps_what_has_arrived_and_then_reads_the_end() {
        let (near, mut far) = pair();
        near.send(b"kept").unwrap();
        assert!(far.is_readable(Duration::from_secs(5)).unwrap());
        far.shutdown(Shutdown::Read).unwrap();
        assert_eq!(io::read_to_string(&mut far).unwrap(), "kept");
    }

    #[test]
    fn a_long_datagram_is_cut_and_a_datagrams_reset_is_a_refusal() {
        let [near, far] = [(); 2].map(|()| Socket::from(UdpSocket::bind("127.0.0.1:0").unwrap()));
        near.connect(&far.local_addr().unwrap()).and_then(|()| near.send(&[1; 100])).unwrap();
        assert_eq!(crate::listen::peek(&far, &mut [0; 4]).unwrap(), 4);
        let reset = || Err::<(), _>(io::Error::from_raw_os_error(ws::WSAECONNRESET));
        let kinds = [near, pair().0].map(|socket| socket.reading(true, reset).unwrap_err().kind());
        assert_eq!(kinds, [ErrorKind::ConnectionRefused, ErrorKind::ConnectionReset]);
    }
}
