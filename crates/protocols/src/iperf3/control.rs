//! The control connection: messages in and out over any byte stream, each with a deadline.

use super::errors;
use engine::{ByteStream, Cancel, Notify};
use model::Role;
use os::{
    options::{Keepalive, SocketOptions},
    tcp_info::TcpInfo,
};
use session::{Error, ErrorCode};
use std::{
    io,
    sync::{
        Arc,
        mpsc::{self, Receiver, SyncSender, TryRecvError},
    },
    thread,
    time::{Duration, Instant},
};
use wire::iperf3::{Machine, Message, State, explanation_wait, extension::Note, silence};

pub(super) struct Control {
    stream: Arc<dyn ByteStream>,
    /// What a thread has read; an empty piece is the end. It wakes `notify` for each.
    chunks: Receiver<io::Result<Vec<u8>>>,
    reading: Cancel,
    machine: Machine,
    pub notify: Notify,
    pub peer: Role,
    pub timeout: Duration,
    /// Whether waits end with this; once data has flowed, an interrupt must still get results.
    pub cancel: Option<Cancel>,
    /// When this end first spoke, and how long the answer took.
    first_sent: Option<Instant>,
    first_answer: Option<Duration>,
    marked: Option<TcpInfo>,
}

impl Control {
    pub fn new(
        stream: Arc<dyn ByteStream>,
        role: Role,
        limit: usize,
        timeout: Duration,
        cancel: &Cancel,
    ) -> Result<Self, Error> {
        const QUEUED_CHUNKS: usize = 8;
        stream.prepare().map_err(Error::cannot("set up the test"))?;
        let (sender, chunks) = mpsc::sync_channel(QUEUED_CHUNKS);
        let (notify, reading) = (Notify::new(), Cancel::new());
        let shared = (stream.clone(), notify.clone(), reading.clone());
        let reader = thread::Builder::new().name("control".into()).stack_size(128 * 1024);
        reader
            .spawn(move || read(&*shared.0, &sender, &shared.1, &shared.2))
            .map_err(Error::cannot("set up the test"))?;
        let machine = Machine::new(role, limit);
        Ok(Self {
            stream,
            chunks,
            reading,
            machine,
            notify,
            peer: role.other(),
            timeout,
            cancel: Some(cancel.clone()),
            first_sent: None,
            first_answer: None,
            marked: None,
        })
    }

    pub fn round_trip(&self) -> Duration {
        self.stream.tcp_socket().map_or(Duration::from_millis(50), crate::round_trip)
    }

    /// The round trip with empty queues, which is how the test's start signal travelled.
    pub fn idle_round_trip(&self) -> Duration {
        self.tcp_info().and_then(|info| info.min_rtt).unwrap_or_default()
    }

    fn tcp_info(&self) -> Option<TcpInfo> {
        self.stream.tcp_socket().and_then(os::tcp_info::read)
    }

    /// Whether TCP may end short of the peer: on this host, as at `ssh -L`, or at something that
    /// acknowledges much sooner than the peer answers.
    pub fn may_be_proxied(&self) -> bool {
        const TIME_TO_ANSWER: Duration = Duration::from_millis(20);
        let remote = self.stream.tcp_socket().and_then(os::remote_address);
        let prompt = self.idle_round_trip().mul_f64(1.5) + TIME_TO_ANSWER;
        remote.is_none_or(|address| address.ip().is_loopback())
            || self.first_answer.is_none_or(|answer| answer > prompt)
    }

    /// Call it before the message that [`Self::queueing_since_mark`] is to time.
    pub fn mark(&mut self) {
        self.marked = self.tcp_info();
    }

    /// How much longer than on an idle path the one message since the mark took to be acknowledged,
    /// from the sending that got through. TCP's estimate moves an eighth of the way to each sample
    /// (RFC 6298), and not at all where it has none.
    pub fn queueing_since_mark(&self) -> Option<Duration> {
        let (before, after) = (self.marked?, self.tcp_info()?);
        let sample = (8 * after.rtt).saturating_sub(7 * before.rtt);
        Some(sample.saturating_sub(after.min_rtt?)).filter(|_| after.rtt != before.rtt)
    }

    pub fn mss_bytes(&self) -> Option<u32> {
        self.stream.tcp_socket().and_then(os::options::mss)
    }

    /// Has the kernel probe the peer each second, and fail the connection after `limit` without
    /// an answer. `None` stops the failing, for when data shows that the peer is there.
    pub fn set_keepalive(&self, limit: Option<Duration>) {
        let Some(socket) = self.stream.tcp_socket() else { return };
        let second = Some(Duration::from_secs(1));
        let count = limit.map_or(127, |limit| limit.as_secs().clamp(1, 127) as u32);
        let keepalive = Keepalive { idle: second, interval: second, count: Some(count) };
        // Where a system lacks either, the deadlines still end the test, only later.
        let _ = SocketOptions { keepalive: Some(keepalive), ..Default::default() }.apply(socket);
        let _ =
            SocketOptions { send_timeout: Some(limit.unwrap_or_default()), ..Default::default() }
                .apply(socket);
    }

    pub fn send(&mut self, message: impl Into<Message>) -> Result<(), Error> {
        self.send_bytes(&message.into().encode())
    }

    /// One deadline for the whole message, so that a peer that reads slowly cannot hold a session.
    pub fn send_bytes(&mut self, mut bytes: &[u8]) -> Result<(), Error> {
        let deadline = Instant::now() + self.timeout;
        self.first_sent.get_or_insert_with(Instant::now);
        while !bytes.is_empty() {
            let source = match self.stream.send(bytes) {
                Ok(sent) => {
                    bytes = &bytes[sent..];
                    continue;
                }
                Err(error) if os::is_retry(&error) && Instant::now() < deadline => continue,
                Err(error) if os::is_retry(&error) => io::ErrorKind::TimedOut.into(),
                Err(error) => error,
            };
            return Err(self.pending_error().unwrap_or_else(|| errors::lost(self.peer, &source)));
        }
        Ok(())
    }

    /// A peer that refuses says why and closes. Its reason is worth more than the broken pipe
    /// or reset stream that may be noticed first.
    pub fn pending_error(&mut self) -> Option<Error> {
        let deadline = Instant::now() + explanation_wait(self.round_trip());
        while Instant::now() < deadline {
            match self.poll("the test to end") {
                Ok(Some(_)) => {}
                Ok(None) => self.notify.wait(Some(deadline)),
                Err(error) => return Some(error),
            }
        }
        None
    }

    /// The next message, if one is whole. One that ends the session comes as an error.
    pub fn poll(&mut self, step: &'static str) -> Result<Option<Message>, Error> {
        let peer = self.peer;
        let mut end = None;
        loop {
            match self.machine.next_message().map_err(|source| errors::not_iperf3(peer, &source))? {
                Some(Message::State(State::AccessDenied)) => return Err(errors::busy()),
                Some(Message::State(
                    State::ServerTerminate | State::ClientTerminate | State::Done,
                )) => {
                    return Err(errors::terminated(peer));
                }
                Some(Message::Error { code, errno }) => return Err(errors::refused(code, errno)),
                Some(Message::Note(Note::Refused { reason })) => {
                    return Err(Error::denied(reason));
                }
                Some(message) => {
                    self.first_answer =
                        self.first_answer.or(self.first_sent.map(|at| at.elapsed()));
                    return Ok(Some(message));
                }
                None => {}
            }
            if let Some(end) = end {
                return Err(end);
            }
            match self.chunks.try_recv() {
                Ok(Ok(chunk)) if !chunk.is_empty() => self.machine.feed(&chunk),
                Err(TryRecvError::Empty) => return Ok(None),
                ended => {
                    self.machine.close();
                    end = Some(match ended {
                        Ok(Err(source)) if source.kind() != io::ErrorKind::ConnectionReset => {
                            errors::lost(peer, &source)
                        }
                        _ => errors::closed(peer, step),
                    });
                }
            }
        }
    }

    /// The next message, or `None` at `deadline`.
    pub fn next_by(
        &mut self,
        deadline: Instant,
        step: &'static str,
    ) -> Result<Option<Message>, Error> {
        loop {
            if Instant::now() >= deadline {
                return Ok(None);
            } else if let Some(message) = self.poll(step)? {
                return Ok(Some(message));
            } else if self.cancel.as_ref().is_some_and(Cancel::is_cancelled) {
                return Err(Error::interrupted());
            }
            self.notify.wait(Some(deadline));
        }
    }

    /// The next of iperf3's own messages, which the machine has checked to be the right one.
    /// Notes on the way go to `on_note`, and do not extend the wait.
    pub fn expect(
        &mut self,
        step: &'static str,
        on_note: &mut dyn FnMut(Note),
    ) -> Result<Message, Error> {
        let deadline = Instant::now() + self.timeout;
        loop {
            match self.next_by(deadline, step)? {
                Some(Message::Note(note)) => on_note(note),
                Some(message) => return Ok(message),
                None => return Err(self.silent(step)),
            }
        }
    }

    pub fn silent(&self, step: &'static str) -> Error {
        Error::new(ErrorCode::TimedOut, silence(self.peer, step, self.timeout))
    }

    /// Waits briefly for the peer to close. Closing first with its data unread would send a
    /// reset, which can overtake the last message.
    pub fn linger(&mut self) {
        let deadline = Instant::now()
            + (4 * self.round_trip()).clamp(Duration::from_millis(200), Duration::from_secs(2));
        while let Some(left) = deadline.checked_duration_since(Instant::now()) {
            if !matches!(self.chunks.recv_timeout(left), Ok(Ok(chunk)) if !chunk.is_empty()) {
                return;
            }
        }
    }
}

impl Drop for Control {
    fn drop(&mut self) {
        self.reading.cancel();
        self.stream.finish_sending();
        self.stream.finish_receiving();
    }
}

fn read(
    stream: &dyn ByteStream,
    chunks: &SyncSender<io::Result<Vec<u8>>>,
    notify: &Notify,
    stop: &Cancel,
) {
    let mut buffer = [0; 8192];
    while !stop.is_cancelled() {
        let chunk = match stream.receive(&mut buffer, true) {
            Err(error) if os::is_retry(&error) => continue,
            read => read.map(|length| buffer[..length].to_vec()),
        };
        let is_last = !chunk.as_ref().is_ok_and(|chunk| !chunk.is_empty());
        let delivered = chunks.send(chunk).is_ok();
        notify.wake();
        if is_last || !delivered {
            return;
        }
    }
}
