//! The datagrams that wait for one user of a shared port: its stand-in for a receive buffer.

use super::message::Label;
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

/// A socket that is readable once it was rung, since `WSAPoll` waits for nothing but sockets.
#[derive(Debug)]
pub struct Doorbell(pub socket2::Socket);

impl Doorbell {
    pub fn new() -> io::Result<Self> {
        let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
        socket.connect(socket.local_addr()?)?;
        socket.set_nonblocking(true)?;
        Ok(Self(socket.into()))
    }

    pub fn wake(&self) {
        // It fails only if earlier rings fill the buffer.
        let _ = self.0.send(&[0]);
    }

    fn silence(&self) {
        while self.0.recv(&mut [mem::MaybeUninit::uninit()]).is_ok() {}
    }
}

/// Messages back to back.
#[derive(Debug, Default)]
pub struct Batch {
    pub data: VecDeque<u8>,
    pub labels: VecDeque<Label>,
}

#[derive(Debug, Default)]
struct State {
    waiting: Batch,
    capacity_bytes: usize,
    reader_waits: bool,
    doorbell: Option<Arc<Doorbell>>,
}

impl State {
    fn silence_if_empty(&self) {
        if let (Some(doorbell), true) = (&self.doorbell, self.waiting.labels.is_empty()) {
            doorbell.silence();
        }
    }
}

#[derive(Debug)]
pub struct Inbox {
    state: Mutex<State>,
    arrived: Condvar,
}

impl Inbox {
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

    /// A full inbox drops the message, as a full socket would.
    pub fn put(&self, label: Label, data: &[u8]) {
        let mut state = lock(&self.state);
        let held = state.waiting.data.len() + state.waiting.labels.len() * size_of::<Label>();
        if held > state.capacity_bytes {
            return;
        }
        state.waiting.data.extend(data);
        state.waiting.labels.push_back(label);
        if let (Some(doorbell), 0) = (&state.doorbell, held) {
            doorbell.wake();
        }
        if mem::take(&mut state.reader_waits) {
            drop(state);
            self.arrived.notify_all();
        }
    }

    /// Whether something is waiting within `timeout`.
    pub fn wait(&self, timeout: Duration) -> bool {
        let waited = self.arrived.wait_timeout_while(lock(&self.state), timeout, |state| {
            state.reader_waits |= state.waiting.labels.is_empty();
            state.waiting.labels.is_empty()
        });
        !waited.unwrap_or_else(PoisonError::into_inner).1.timed_out()
    }

    /// A socket that is readable while something is waiting.
    pub fn doorbell(&self) -> io::Result<Arc<Doorbell>> {
        let mut state = lock(&self.state);
        if let Some(doorbell) = &state.doorbell {
            return Ok(doorbell.clone());
        }
        let doorbell = Arc::new(Doorbell::new()?);
        if !state.waiting.labels.is_empty() {
            doorbell.wake();
        }
        Ok(state.doorbell.insert(doorbell).clone())
    }

    /// The next datagram, cut to fit `buffer`. With `peek` it stays.
    pub fn take_one(&self, buffer: &mut [u8], peek: bool) -> Option<Label> {
        let mut state = lock(&self.state);
        let Batch { data, labels } = &mut state.waiting;
        let first = labels.pop_front().map(|message| {
            let whole = message.length.min(message.segment);
            buffer.iter_mut().zip(data.range(..whole)).for_each(|(place, byte)| *place = *byte);
            let taken = if peek { 0 } else { whole };
            data.drain(..taken);
            if peek || taken < message.length {
                labels.push_front(Label { length: message.length - taken, ..message });
            }
            Label { length: whole.min(buffer.len()), ..message }
        });
        state.silence_if_empty();
        first
    }

    /// Replaces `batch` with all that is waiting. The two swap their memory, so neither allocates.
    pub fn take_all(&self, batch: &mut Batch) {
        batch.data.clear();
        batch.labels.clear();
        let mut state = lock(&self.state);
        mem::swap(&mut state.waiting, batch);
        state.silence_if_empty();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn put(inbox: &Inbox, data: &[u8], segment: usize) {
        let (from, arrival) = ((Ipv4Addr::LOCALHOST, 1).into(), std::time::Instant::now());
        inbox.put(Label { length: data.len(), segment, from, to: None, arrival }, data);
    }

    #[test]
    fn coalesced_and_empty_datagrams_come_out_one_at_a_time() {
        let inbox = Inbox::new(1000);
        put(&inbox, b"aaabbbc", 3);
        put(&inbox, b"", 1);
        put(&inbox, b"too long", 8);
        let next = |peek| {
            let mut buffer = [0; 4];
            let length = inbox.take_one(&mut buffer, peek)?.length;
            Some(String::from_utf8_lossy(&buffer[..length]).into_owned())
        };
        assert_eq!(next(true).as_deref(), Some("aaa"));
        let all: Vec<_> = std::iter::from_fn(|| next(false)).collect();
        assert_eq!(all, ["aaa", "bbb", "c", "", "too "]);
    }

    #[test]
    fn a_flood_of_empty_datagrams_is_bounded() {
        let (inbox, mut batch) = (Inbox::new(10 * size_of::<Label>()), Batch::default());
        (0..1000).for_each(|_| put(&inbox, b"", 1));
        inbox.take_all(&mut batch);
        assert_eq!(batch.labels.len(), 11);
    }
}
