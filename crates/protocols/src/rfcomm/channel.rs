//! One connection as two byte streams each way: control, and data.
//!
//! One thread writes frames and one reads them, so that neither substream's user ever holds the
//! connection. Every buffer is bounded: a substream that is not read stops the reading, and the
//! transport's own flow control then stops the sender.

use engine::{ByteStream, IO_TIMEOUT};
use os::Socket;
use std::{
    collections::VecDeque,
    io::{self, Read},
    net::Shutdown,
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    thread::{self, JoinHandle},
    time::Duration,
};
use wire::shared_channel::{self as framing, Decoder, HEADER_BYTES, PREAMBLE, Piece, Substream};

/// RFCOMM ends each write with a short packet, which wastes air time, so frames are long. A
/// control message waits for at most one of them, beyond what the kernel holds.
const FRAME_BYTES: usize = 32 * 1024 - HEADER_BYTES;
/// What a substream may hold unread before the reading pauses.
const UNREAD_BYTES: usize = 64 * 1024;
const READ_BYTES: usize = 16 * 1024;

#[derive(Default)]
struct SubstreamState {
    unread: VecDeque<u8>,
    /// The far end has sent its last.
    ended: bool,
    /// This end wants no more; what still comes is dropped.
    read_closed: bool,
    /// This end has sent its last.
    write_closed: bool,
}

/// An `io::Error` that every substream can be given.
struct SharedError(io::ErrorKind, String);

impl SharedError {
    fn of(error: &io::Error) -> Self {
        Self(error.kind(), os::describe(error))
    }

    fn error(&self) -> io::Error {
        io::Error::new(self.0, self.1.clone())
    }
}

#[derive(Default)]
struct State {
    substreams: [SubstreamState; 2],
    /// Whole frames that the writer has yet to take, and whether it still has others.
    unsent: Vec<u8>,
    writing: bool,
    /// Why nothing more can be read, or written.
    read_error: Option<SharedError>,
    write_error: Option<SharedError>,
    closed: bool,
}

impl State {
    fn is_flushed(&self) -> bool {
        self.unsent.is_empty() && !self.writing
    }
}

struct Shared {
    socket: Socket,
    state: Mutex<State>,
    changed: Condvar,
}

impl Shared {
    /// The state once `ready` holds, or after `longest`.
    fn when(&self, longest: Duration, ready: impl Fn(&State) -> bool) -> MutexGuard<'_, State> {
        let state = crate::lock(&self.state);
        let waited = self.changed.wait_timeout_while(state, longest, |state| !ready(state));
        waited.unwrap_or_else(PoisonError::into_inner).0
    }

    fn now(&self) -> MutexGuard<'_, State> {
        crate::lock(&self.state)
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.now());
        self.changed.notify_all();
    }

    /// The state once `ready` holds; `None` once the channel is closed.
    fn unless_closed(&self, ready: impl Fn(&State) -> bool) -> Option<MutexGuard<'_, State>> {
        loop {
            let state = self.when(Duration::from_secs(60), |state| state.closed || ready(state));
            if state.closed || ready(&state) {
                return (!state.closed).then_some(state);
            }
        }
    }

    fn write_frames(&self) -> io::Result<()> {
        let mut frames = Vec::new();
        while let Some(mut state) = self.unless_closed(|state| !state.unsent.is_empty()) {
            frames.clear();
            std::mem::swap(&mut frames, &mut state.unsent);
            state.writing = true;
            drop(state);
            let mut left = &frames[..];
            while !left.is_empty() && !self.now().closed {
                match self.socket.send(left) {
                    Ok(sent) => left = &left[sent..],
                    Err(error) if os::is_retry(&error) => {}
                    Err(error) => return Err(error),
                }
            }
            self.change(|state| state.writing = false);
        }
        Ok(())
    }

    fn read_frames(&self) -> io::Result<()> {
        let (mut decoder, mut buffer) = (Decoder::default(), vec![0; READ_BYTES]);
        let has_room = |substream: &SubstreamState| {
            substream.read_closed || substream.unread.len() < UNREAD_BYTES
        };
        while self.unless_closed(|state| state.substreams.iter().all(has_room)).is_some() {
            let mut input = match self.socket.receive(&mut buffer, true) {
                Ok(0) => return Err(io::ErrorKind::ConnectionReset.into()),
                Ok(length) => &buffer[..length],
                Err(error) if os::is_retry(&error) => continue,
                Err(error) => return Err(error),
            };
            let mut state = self.now();
            while let Some(piece) = decoder.next(&mut input).map_err(io::Error::other)? {
                match piece {
                    Piece::Bytes(substream, _)
                        if state.substreams[substream as usize].read_closed => {}
                    Piece::Bytes(substream, bytes) => {
                        state.substreams[substream as usize].unread.extend(bytes)
                    }
                    Piece::End(substream) => state.substreams[substream as usize].ended = true,
                }
            }
            self.changed.notify_all();
        }
        Ok(())
    }
}

/// Dropping it sends what is left, and closes the connection.
pub(crate) struct SharedChannel {
    shared: Arc<Shared>,
    threads: Vec<JoinHandle<()>>,
}

impl SharedChannel {
    /// `socket` is any connected stream socket.
    pub fn open(socket: Socket) -> io::Result<Self> {
        socket.prepare()?;
        let state = Mutex::new(State { unsent: PREAMBLE.to_vec(), ..State::default() });
        let shared = Arc::new(Shared { socket, state, changed: Condvar::new() });
        let mut channel = Self { shared, threads: Vec::new() };
        channel.spawn("frame writer", |shared| {
            let failure = shared.write_frames().err().as_ref().map(SharedError::of);
            shared.change(|state| state.write_error = failure);
        })?;
        channel.spawn("frame reader", |shared| {
            let failure = shared.read_frames().err().as_ref().map(SharedError::of);
            shared.change(|state| state.read_error = failure);
        })?;
        Ok(channel)
    }

    fn spawn(&mut self, name: &str, body: fn(&Shared)) -> io::Result<()> {
        let shared = self.shared.clone();
        let thread = thread::Builder::new().name(name.into()).stack_size(128 * 1024);
        self.threads.push(thread.spawn(move || body(&shared))?);
        Ok(())
    }

    pub fn streams(&self) -> crate::iperf3::Multiplexed {
        crate::iperf3::Multiplexed {
            control: self.substream(Substream::Control),
            data: self.substream(Substream::Data),
        }
    }

    fn substream(&self, substream: Substream) -> Arc<dyn ByteStream> {
        Arc::new(SubstreamHandle { shared: self.shared.clone(), substream })
    }
}

impl Drop for SharedChannel {
    fn drop(&mut self) {
        const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);
        let shared = &self.shared;
        shared.change(|state| {
            state.substreams.iter_mut().for_each(|substream| substream.read_closed = true)
        });
        drop(shared.when(FLUSH_TIMEOUT, |state| state.is_flushed() || state.write_error.is_some()));
        shared.change(|state| state.closed = true);
        // Fails only on a connection that has ended already.
        let _ = shared.socket.shutdown(Shutdown::Both);
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}

struct SubstreamHandle {
    shared: Arc<Shared>,
    substream: Substream,
}

impl ByteStream for SubstreamHandle {
    fn send(&self, data: &[u8]) -> io::Result<usize> {
        // Data waits for an idle writer, so that it never lengthens the queue before control.
        let has_room = |state: &State| match self.substream {
            Substream::Data => state.is_flushed(),
            Substream::Control => state.unsent.len() < 2 * FRAME_BYTES,
        };
        let is_over =
            |state: &State| state.closed || state.substreams[self.substream as usize].write_closed;
        let mut state = self.shared.when(IO_TIMEOUT, |state| {
            has_room(state) || is_over(state) || state.write_error.is_some()
        });
        if let Some(failure) = &state.write_error {
            return Err(failure.error());
        } else if is_over(&state) {
            return Err(io::ErrorKind::BrokenPipe.into());
        } else if !has_room(&state) {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        let taken = &data[..data.len().min(FRAME_BYTES)];
        framing::encode(self.substream, taken, &mut state.unsent);
        self.shared.changed.notify_all();
        Ok(taken.len())
    }

    fn receive(&self, buffer: &mut [u8], wait: bool) -> io::Result<usize> {
        let index = self.substream as usize;
        let is_over = |state: &State| {
            state.closed || state.substreams[index].ended || state.substreams[index].read_closed
        };
        let mut state = self.shared.when(if wait { IO_TIMEOUT } else { Duration::ZERO }, |state| {
            !state.substreams[index].unread.is_empty()
                || is_over(state)
                || state.read_error.is_some()
        });
        let unread = &mut state.substreams[index].unread;
        // The queue is a ring, and gives only one of its two runs at a time.
        let first = unread.read(buffer)?;
        match (first + unread.read(&mut buffer[first..])?, &state.read_error) {
            (0, _) if is_over(&state) => Ok(0),
            (0, Some(failure)) => Err(failure.error()),
            (0, None) => Err(io::ErrorKind::WouldBlock.into()),
            (length, _) => {
                self.shared.changed.notify_all();
                Ok(length)
            }
        }
    }

    fn finish_sending(&self) {
        self.shared.change(|state| {
            if !std::mem::replace(&mut state.substreams[self.substream as usize].write_closed, true)
            {
                framing::encode_end(self.substream, &mut state.unsent);
            }
        });
    }

    fn finish_receiving(&self) {
        self.shared.change(|state| state.substreams[self.substream as usize].read_closed = true);
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use std::os::unix::net::UnixStream;

    #[test]
    fn unread_data_stops_its_sender_and_is_all_there_afterwards() {
        let (near, far) = UnixStream::pair().unwrap();
        let [near, far] = [near, far].map(|end| {
            let socket = Socket::from(end);
            socket.set_send_buffer_size(16 * 1024).unwrap();
            SharedChannel::open(socket).unwrap()
        });
        let (sender, receiver) = (near.substream(Substream::Data), far.substream(Substream::Data));
        let mut buffer = vec![0; 1 << 20];
        let sent: usize = (0..100).map_while(|_| sender.send(&buffer).ok()).sum();
        assert!((1..256 * 1024).contains(&sent), "{sent}");
        sender.finish_sending();
        let mut received = 0;
        loop {
            match receiver.receive(&mut buffer, true) {
                Ok(0) => break,
                Ok(length) => received += length,
                Err(error) => assert!(os::is_retry(&error), "{error}"),
            }
        }
        assert_eq!(received, sent);
    }
}
