use crate::Socket;
use std::io;

pub enum SendSource {}

impl SendSource {
    pub fn new(_: &[u8]) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn feed(&self) -> io::Result<Feed<'_>> {
        Ok(Feed(self))
    }
}

pub struct Feed<'a>(&'a SendSource);

impl Feed<'_> {
    pub fn send(&mut self, _: &Socket, _: usize, _: usize) -> io::Result<usize> {
        match *self.0 {}
    }

    pub fn room(&self, _: usize) -> usize {
        match *self.0 {}
    }
}

pub fn discard(_: &Socket, _: usize, _: bool) -> io::Result<usize> {
    Err(io::ErrorKind::Unsupported.into())
}

#[cfg(windows)]
pub fn read_waiting(socket: &Socket, buffer: &mut [u8], wait: bool) -> io::Result<usize> {
    socket.read_or_peek(buffer, false, wait)
}

#[cfg(not(windows))]
pub fn read_waiting(mut socket: &Socket, buffer: &mut [u8], wait: bool) -> io::Result<usize> {
    match wait || crate::wait::readable(socket, std::time::Duration::ZERO)? {
        true => io::Read::read(&mut socket, buffer),
        false => Err(io::ErrorKind::WouldBlock.into()),
    }
}
