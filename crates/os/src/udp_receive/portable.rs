use super::{MAX_MESSAGE_BYTES, Message};
use crate::Socket;
use std::{
    io::{self, Read},
    time::{Duration, Instant},
};

pub fn dropped(_: &Socket) -> Option<u32> {
    None
}

pub struct BatchReceiver<'a> {
    socket: &'a Socket,
    data: Vec<u8>,
    read: Option<(usize, Instant)>,
}

impl<'a> BatchReceiver<'a> {
    pub fn new(socket: &'a Socket, _keep_bytes: usize, _coalesce_bytes: Option<usize>) -> Self {
        Self { socket, data: vec![0; MAX_MESSAGE_BYTES], read: None }
    }

    pub fn is_coalescing(&self) -> bool {
        false
    }

    pub fn was_full(&self) -> bool {
        self.read.is_some()
    }

    pub fn receive(&mut self, wait: bool) -> io::Result<()> {
        self.read = None;
        if !wait && !crate::wait::readable(self.socket, Duration::ZERO)? {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        self.read = Some((self.socket.read(&mut self.data)?, Instant::now()));
        Ok(())
    }

    pub fn messages(&self) -> impl Iterator<Item = Message<'_>> {
        self.read.into_iter().map(|(length, arrival)| Message {
            data: &self.data[..length],
            length,
            segment: length.max(1),
            arrival,
            tos: None,
        })
    }
}
