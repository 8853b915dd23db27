//! The datagrams that wait for one user of a shared port: its stand-in for a receive buffer.

use super::message::Metadata;
use std::{
    collections::VecDeque,
    io, mem,
    net::{Ipv4Addr, UdpSocket},
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A socket that is readable once it was woken, since `WSAPoll` waits for nothing but sockets.
#[derive(Debug)]
pub struct WakeSocket(pub socket2::Socket);

impl WakeSocket {
    pub fn new() -> io::Result<Self> {
        let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
        socket.connect(socket.local_addr()?)?;
        socket.set_nonblocking(true)?;
        Ok(Self(socket.into()))
    }

    pub fn wake(&self) {
        // It fails only if earlier wake-ups fill the buffer.
        let _ = self.0.send(&[0]);
    }

    fn drain_wakes(&self) {
        while self.0.recv(&mut [mem::MaybeUninit::uninit()]).is_ok() {}
    }
}

/// Messages back to back.
#[derive(Debug, Default)]
pub struct Batch {
    pub data: VecDeque<u8>,
    pub headers: VecDeque<Metadata>,
}

#[derive(Debug, Default)]
struct State {
    waiting: Batch,
    capacity_bytes: usize,
    reader_waits: bool,
    wake_socket: Option<Arc<WakeSocket>>,
}

impl State {
    fn drain_wakes_if_empty(&self) {
        if let (Some(wake_socket), true) = (&self.wake_socket, self.waiting.headers.is_empty()) {
            wake_socket.drain_wakes();
        }
    }
}

#[derive(Debug)]
pub struct ReceiveQueue {
    state: Mutex<State>,
    arrived: Condvar,
}

impl ReceiveQueue {
    /// Memory is taken only as far as datagrams really wait.
    pub fn new(capacity_bytes: usize) -> Self {
        Self { state: State { capacity_bytes, ..State::default() }.into(), arrived: Condvar::new() }
    }

    pub fn capacity_bytes(&self) -> usize {
        lock(&self.state).capacity_bytes
    }

    pub fn set_capacity_bytes(&self, bytes: usize) {
        lock(&self.state).capacity_bytes = bytes;
    }

    /// A full queue drops the message, as a full socket would.
    pub fn put(&self, metadata: Metadata, data: &[u8]) {
        let mut state = lock(&self.state);
        let held = state.waiting.data.len() + state.waiting.headers.len() * size_of::<Metadata>();
        if held > state.capacity_bytes {
            return;
        }
        state.waiting.data.extend(data);
        state.waiting.headers.push_back(metadata);
        if let (Some(wake_socket), 0) = (&state.wake_socket, held) {
            wake_socket.wake();
        }
        if mem::take(&mut state.reader_waits) {
            drop(state);
            self.arrived.notify_all();
        }
    }

    /// Whether something is waiting within `timeout`.
    pub fn wait(&self, timeout: Duration) -> bool {
        let waited = self.arrived.wait_timeout_while(lock(&self.state), timeout, |state| {
            state.reader_waits |= state.waiting.headers.is_empty();
            state.waiting.headers.is_empty()
        });
        !waited.unwrap_or_else(PoisonError::into_inner).1.timed_out()
    }

    /// A socket that is readable while something is waiting.
    pub fn wake_socket(&self) -> io::Result<Arc<WakeSocket>> {
        let mut state = lock(&self.state);
        if let Some(wake_socket) = &state.wake_socket {
            return Ok(wake_socket.clone());
        }
        let wake_socket = Arc::new(WakeSocket::new()?);
        if !state.waiting.headers.is_empty() {
            wake_socket.wake();
        }
        Ok(state.wake_socket.insert(wake_socket).clone())
    }

    /// The next datagram, cut to fit `buffer`. With `peek` it stays.
    pub fn take_one(&self, buffer: &mut [u8], peek: bool) -> Option<Metadata> {
        let mut state = lock(&self.state);
        let Batch { data, headers } = &mut state.waiting;
        let first = headers.pop_front().map(|message| {
            let whole = message.length.min(message.segment);
            buffer.iter_mut().zip(data.range(..whole)).for_each(|(place, byte)| *place = *byte);
            let taken = if peek { 0 } else { whole };
            data.drain(..taken);
            if peek || taken < message.length {
                headers.push_front(Metadata { length: message.length - taken, ..message });
            }
            Metadata { length: whole.min(buffer.len()), ..message }
        });
        state.drain_wakes_if_empty();
        first
    }

    /// Replaces `batch` with all that is waiting. The two swap their memory, so neither allocates.
    pub fn take_all(&self, batch: &mut Batch) {
        batch.data.clear();
        batch.headers.clear();
        let mut state = lock(&self.state);
        mem::swap(&mut state.waiting, batch);
        state.drain_wakes_if_empty();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn put(queue: &ReceiveQueue, data: &[u8], segment: usize) {
        let (from, arrival) = ((Ipv4Addr::LOCALHOST, 1).into(), std::time::Instant::now());
        queue.put(Metadata { length: data.len(), segment, from, to: None, arrival }, data);
    }

    #[test]
    fn coalesced_and_empty_datagrams_come_out_one_at_a_time() {
        let queue = ReceiveQueue::new(1000);
        put(&queue, b"aaabbbc", 3);
        put(&queue, b"", 1);
        put(&queue, b"too long", 8);
        let next = |peek| {
            let mut buffer = [0; 4];
            let length = queue.take_one(&mut buffer, peek)?.length;
            Some(String::from_utf8_lossy(&buffer[..length]).into_owned())
        };
        assert_eq!(next(true).as_deref(), Some("aaa"));
        let all: Vec<_> = std::iter::from_fn(|| next(false)).collect();
        assert_eq!(all, ["aaa", "bbb", "c", "", "too "]);
    }

    #[test]
    fn a_flood_of_empty_datagrams_is_bounded() {
        let (queue, mut batch) = (ReceiveQueue::new(10 * size_of::<Metadata>()), Batch::default());
        (0..1000).for_each(|_| put(&queue, b"", 1));
        queue.take_all(&mut batch);
        assert_eq!(batch.headers.len(), 11);
    }
}
