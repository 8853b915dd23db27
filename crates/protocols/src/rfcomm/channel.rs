//! One connection as two byte streams each way: control, and data.
//!
//! One thread writes frames and one reads them, so that neither lane's user ever holds the
//! connection. Every buffer is bounded: a lane that is not read stops the reading, and the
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
use wire::shared_channel::{self as framing, Decoder, HEADER_BYTES, Lane, PREAMBLE, Piece};

/// RFCOMM ends each write with a short packet, which wastes air time, so frames are long. A
/// control message waits for at most one of them, beyond what the kernel holds.
const FRAME_BYTES: usize = 32 * 1024 - HEADER_BYTES;
/// What a lane may hold unread before the reading pauses.
const UNREAD_BYTES: usize = 64 * 1024;
const READ_BYTES: usize = 16 * 1024;

#[derive(Default)]
struct LaneState {
    unread: VecDeque<u8>,
    /// The far end has sent its last.
    ended: bool,
    /// This end wants no more; what still comes is dropped.
    deaf: bool,
    /// This end has sent its last.
    mute: bool,
}

/// An `io::Error` that every lane can be given.
struct Fault(io::ErrorKind, String);

impl Fault {
    fn of(error: &io::Error) -> Self {
        Self(error.kind(), os::describe(error))
    }

    fn error(&self) -> io::Error {
        io::Error::new(self.0, self.1.clone())
    }
}

#[derive(Default)]
struct State {
    lanes: [LaneState; 2],
    /// Whole frames that the writer has yet to take, and whether it still has others.
    unsent: Vec<u8>,
    writing: bool,
    /// Why nothing more can be read, or written.
    read_fault: Option<Fault>,
    write_fault: Option<Fault>,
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
        let has_room = |lane: &LaneState| lane.deaf || lane.unread.len() < UNREAD_BYTES;
        while self.unless_closed(|state| state.lanes.iter().all(has_room)).is_some() {
            let mut input = match self.socket.receive(&mut buffer, true) {
                Ok(0) => return Err(io::ErrorKind::ConnectionReset.into()),
                Ok(length) => &buffer[..length],
                Err(error) if os::is_retry(&error) => continue,
                Err(error) => return Err(error),
            };
            let mut state = self.now();
            while let Some(piece) = decoder.next(&mut input).map_err(io::Error::other)? {
                match piece {
                    Piece::Bytes(lane, _) if state.lanes[lane as usize].deaf => {}
                    Piece::Bytes(lane, bytes) => state.lanes[lane as usize].unread.extend(bytes),
                    Piece::End(lane) => state.lanes[lane as usize].ended = true,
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
            let fault = shared.write_frames().err().as_ref().map(Fault::of);
            shared.change(|state| state.write_fault = fault);
        })?;
        channel.spawn("frame reader", |shared| {
            let fault = shared.read_frames().err().as_ref().map(Fault::of);
            shared.change(|state| state.read_fault = fault);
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
            control: self.lane(Lane::Control),
            data: self.lane(Lane::Data),
        }
    }

    fn lane(&self, lane: Lane) -> Arc<dyn ByteStream> {
        Arc::new(LaneStream { shared: self.shared.clone(), lane })
    }
}

impl Drop for SharedChannel {
    fn drop(&mut self) {
        const LAST_WORDS: Duration = Duration::from_secs(1);
        let shared = &self.shared;
        shared.change(|state| state.lanes.iter_mut().for_each(|lane| lane.deaf = true));
        drop(shared.when(LAST_WORDS, |state| state.is_flushed() || state.write_fault.is_some()));
        shared.change(|state| state.closed = true);
        // Fails only on a connection that has ended already.
        let _ = shared.socket.shutdown(Shutdown::Both);
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}

struct LaneStream {
    shared: Arc<Shared>,
    lane: Lane,
}

impl ByteStream for LaneStream {
    fn send(&self, data: &[u8]) -> io::Result<usize> {
        // Data waits for an idle writer, so that it never lengthens the queue before control.
        let has_room = |state: &State| match self.lane {
            Lane::Data => state.is_flushed(),
            Lane::Control => state.unsent.len() < 2 * FRAME_BYTES,
        };
        let is_over = |state: &State| state.closed || state.lanes[self.lane as usize].mute;
        let mut state = self.shared.when(IO_TIMEOUT, |state| {
            has_room(state) || is_over(state) || state.write_fault.is_some()
        });
        if let Some(fault) = &state.write_fault {
            return Err(fault.error());
        } else if is_over(&state) {
            return Err(io::ErrorKind::BrokenPipe.into());
        } else if !has_room(&state) {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        let taken = &data[..data.len().min(FRAME_BYTES)];
        framing::encode(self.lane, taken, &mut state.unsent);
        self.shared.changed.notify_all();
        Ok(taken.len())
    }

    fn receive(&self, buffer: &mut [u8], wait: bool) -> io::Result<usize> {
        let index = self.lane as usize;
        let is_over =
            |state: &State| state.closed || state.lanes[index].ended || state.lanes[index].deaf;
        let mut state = self.shared.when(if wait { IO_TIMEOUT } else { Duration::ZERO }, |state| {
            !state.lanes[index].unread.is_empty() || is_over(state) || state.read_fault.is_some()
        });
        let unread = &mut state.lanes[index].unread;
        // The queue is a ring, and gives only one of its two runs at a time.
        let first = unread.read(buffer)?;
        match (first + unread.read(&mut buffer[first..])?, &state.read_fault) {
            (0, _) if is_over(&state) => Ok(0),
            (0, Some(fault)) => Err(fault.error()),
            (0, None) => Err(io::ErrorKind::WouldBlock.into()),
            (length, _) => {
                self.shared.changed.notify_all();
                Ok(length)
            }
        }
    }

    fn finish_sending(&self) {
        self.shared.change(|state| {
            if !std::mem::replace(&mut state.lanes[self.lane as usize].mute, true) {
                framing::encode_end(self.lane, &mut state.unsent);
            }
        });
    }

    fn finish_receiving(&self) {
        self.shared.change(|state| state.lanes[self.lane as usize].deaf = true);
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
        let (sender, receiver) = (near.lane(Lane::Data), far.lane(Lane::Data));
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
