//! A buffered byte stream to a server, plain or TLS, on which no wait is endless.

use crate::{Error, errors, tls};
use engine::Cancel;
use os::{
    Socket,
    zero_copy::{self, Feed},
};
use rustls::ClientConnection;
use std::{
    io::{self, BufReader, ErrorKind, IoSlice, Read, Write},
    net::Shutdown,
    ops::Range,
    sync::Arc,
    time::{Duration, Instant},
};

/// Holds the largest SFTP packet, and any sane block of headers.
const BUFFER_BYTES: usize = 320 * 1024;
/// How often a blocked call looks at the clock.
const POLL_INTERVAL: Duration = engine::IO_TIMEOUT;
/// The time that is left after Ctrl-C, for confirming an upload and removing its file.
pub const CANCEL_GRACE: Duration = Duration::from_millis(1500);

/// Loss and a slow path cut a reply into a few pieces. In more, the server is dripping it.
const MAX_PROMPT_PIECES: u32 = 8;
/// Anything larger is a file's data, which takes as long as the path needs.
const MAX_REPLY_BYTES: usize = 32 * 1024;

pub const LOGGING_IN: &str = "while logging in";
pub const REQUESTING: &str = "while asking for the file";
pub const TRANSFERRING: &str = "during the transfer";
pub const CONFIRMING: &str = "before it confirmed the upload";
pub const CLEANING_UP: &str = "while removing the file";

/// How long a connection may move nothing. Cancelling shortens it.
#[derive(Clone)]
pub struct IdleTimeout {
    pub timeout: Duration,
    /// In its place, for silence once data has flowed.
    pub max_outage: Duration,
    /// The whole test's time, which no reply may drip for.
    pub test_time: Option<Duration>,
    pub cancel: Cancel,
}

impl IdleTimeout {
    fn limit(&self, usual: Duration) -> Duration {
        if self.cancel.is_cancelled() { CANCEL_GRACE.min(usual) } else { usual }
    }
}

/// A reply that is being waited for. It must end in time, however steadily its bytes arrive.
#[derive(Default)]
struct PendingReply {
    began: Option<Instant>,
    pieces: u32,
    /// The limit that the latest piece came after.
    exceeded: Option<Duration>,
}

impl PendingReply {
    fn add_piece(&mut self, idle_timeout: &IdleTimeout) {
        self.pieces += 1;
        let limit = match idle_timeout.test_time.filter(|_| self.pieces > MAX_PROMPT_PIECES) {
            Some(time) => idle_timeout.limit(idle_timeout.timeout).min(time.max(CANCEL_GRACE)),
            None => idle_timeout.limit(idle_timeout.timeout),
        };
        let waited = self.began.get_or_insert_with(Instant::now).elapsed();
        self.exceeded = (waited >= limit).then_some(limit);
    }
}

/// A socket whose calls fail with `WouldBlock` at each poll interval, and with `TimedOut` in the end.
struct TimedSocket {
    socket: Arc<Socket>,
    idle_timeout: IdleTimeout,
    /// The TCP connection underneath. A send queue that still drains is not silence.
    tcp: Option<Arc<Socket>>,
    unacknowledged: Option<u64>,
    idle_since: Option<Instant>,
    moved_bytes: u64,
    reply: Option<PendingReply>,
}

impl TimedSocket {
    fn max_silence(&self) -> Duration {
        // More than any login takes.
        const DATA_BYTES: u64 = 16 * 1024;
        let IdleTimeout { timeout, max_outage, .. } = self.idle_timeout;
        if self.moved_bytes > DATA_BYTES { max_outage } else { timeout }
    }

    fn check_idle(&mut self, result: io::Result<usize>) -> io::Result<usize> {
        use ErrorKind::{TimedOut, WouldBlock};
        if !result.as_ref().is_err_and(os::is_retry) {
            self.idle_since = None;
            self.moved_bytes += result.as_ref().map_or(0, |bytes| *bytes as u64);
            return result;
        }
        let queued = self.tcp.as_deref().and_then(os::tcp_queue::unacknowledged);
        if std::mem::replace(&mut self.unacknowledged, queued) != queued {
            self.idle_since = None;
            self.reply.iter_mut().for_each(|reply| *reply = PendingReply::default());
        }
        let idle = self.idle_since.get_or_insert_with(Instant::now).elapsed();
        Err(if idle >= self.idle_timeout.limit(self.max_silence()) { TimedOut } else { WouldBlock }
            .into())
    }
}

impl Read for TimedSocket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.reply.as_ref().is_some_and(|reply| reply.exceeded.is_some()) {
            return Err(ErrorKind::TimedOut.into());
        }
        let result = (&*self.socket).read(buffer);
        if let (Ok(_), Some(reply)) = (&result, &mut self.reply) {
            reply.add_piece(&self.idle_timeout);
        }
        self.check_idle(result)
    }
}

impl Write for TimedSocket {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        self.write_vectored(&[IoSlice::new(data)])
    }

    fn write_vectored(&mut self, parts: &[IoSlice<'_>]) -> io::Result<usize> {
        let result = (&*self.socket).write_vectored(parts);
        self.check_idle(result)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReadOutcome {
    Data,
    /// Nothing within one poll interval, or only a part of a TLS record.
    Nothing,
    Closed,
}

pub struct Connection {
    /// Its buffer serves TLS alone, which would otherwise read one record at a time.
    timed: BufReader<TimedSocket>,
    tls: Option<ClientConnection>,
    buffer: Box<[u8]>,
    start: usize,
    end: usize,
    /// Whether the socket carries the data itself, so that the kernel can use zero-copy.
    zero_copy: bool,
    /// What is going on, for errors: "while logging in".
    pub step: &'static str,
}

impl Connection {
    pub fn new(socket: Socket, idle_timeout: IdleTimeout) -> Result<Self, Error> {
        (socket
            .set_read_timeout(Some(POLL_INTERVAL))
            .and(socket.set_write_timeout(Some(POLL_INTERVAL))))
        .map_err(Error::cannot("set a socket's timeouts"))?;
        let socket = Arc::new(socket);
        let zero_copy = os::tcp_queue::unacknowledged(&socket).is_some();
        let tcp = Some(socket.clone());
        let timed = TimedSocket {
            socket,
            idle_timeout,
            tcp,
            unacknowledged: None,
            idle_since: None,
            moved_bytes: 0,
            reply: None,
        };
        Ok(Self {
            timed: BufReader::with_capacity(BUFFER_BYTES, timed),
            tls: None,
            buffer: vec![0; BUFFER_BYTES].into(),
            start: 0,
            end: 0,
            zero_copy,
            step: LOGGING_IN,
        })
    }

    /// The TCP connection that carries the data, if goodput holds it.
    pub fn tcp(&self) -> Option<Arc<Socket>> {
        self.timed.get_ref().tcp.clone()
    }

    /// The stream underneath, whose calls wait for one poll interval. What is buffered is lost.
    pub fn into_socket(self) -> Arc<Socket> {
        self.timed.into_inner().socket
    }

    pub fn set_tcp(&mut self, socket: Option<Arc<Socket>>) {
        self.timed.get_mut().tcp = socket;
        self.zero_copy = false;
    }

    pub fn set_timeout(&mut self, timeout: Duration) {
        self.timed.get_mut().idle_timeout.timeout = timeout;
    }

    /// Runs `read`, which takes one reply. From its first byte, that has the timeout to end in.
    pub fn reply<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        if self.timed.get_ref().reply.is_some() {
            return read(self);
        }
        self.timed.get_mut().reply = Some(PendingReply::default());
        let result = read(self);
        self.timed.get_mut().reply = None;
        result
    }

    pub fn start_tls(&mut self, tls_config: &tls::TlsConfig, host: &str) -> Result<(), Error> {
        self.reply(|connection| connection.handshake(tls_config, host))
    }

    fn handshake(&mut self, tls_config: &tls::TlsConfig, host: &str) -> Result<(), Error> {
        // Anything read so far was not protected, and must not pass as if it were.
        self.consume(self.buffered().len());
        let mut tls = tls_config.client(host)?;
        tls.set_buffer_limit(None);
        let step = std::mem::replace(&mut self.step, "during the TLS handshake");
        while tls.is_handshaking() {
            self.flush_records(&mut tls).map_err(|error| self.failure(error))?;
            match tls.read_tls(&mut self.timed) {
                Ok(0) => return Err(self.closed()),
                Err(error) if error.kind() != ErrorKind::WouldBlock => {
                    return Err(self.failure(error));
                }
                _ => _ = tls.process_new_packets().map_err(|error| tls::explain(&error, host))?,
            }
        }
        self.flush_records(&mut tls).map_err(|error| self.failure(error))?;
        (self.tls, self.step, self.zero_copy) = (Some(tls), step, false);
        Ok(())
    }

    fn flush_records(&mut self, tls: &mut ClientConnection) -> io::Result<()> {
        flush_records(tls, self.timed.get_mut(), &mut || {})
    }

    pub fn buffered(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    pub fn consume(&mut self, bytes: usize) {
        self.start += bytes;
        if self.start == self.end {
            (self.start, self.end) = (0, 0);
        }
    }

    /// Adds to [`Self::buffered`] whatever arrives within one poll interval.
    pub fn receive(&mut self) -> Result<ReadOutcome, Error> {
        if self.end == BUFFER_BYTES {
            self.buffer.copy_within(self.start.., 0);
            (self.start, self.end) = (0, self.end - self.start);
        }
        let room = &mut self.buffer[self.end..];
        if room.is_empty() {
            return Err(Error::protocol(format!("the server sent an endless reply {}", self.step)));
        }
        let result = match &mut self.tls {
            None => self.timed.get_mut().read(room),
            Some(tls) => decrypt(tls, &mut self.timed, room),
        };
        self.end += result.as_ref().unwrap_or(&0);
        self.outcome(result)
    }

    fn outcome(&self, result: io::Result<usize>) -> Result<ReadOutcome, Error> {
        match result {
            Ok(0) => Ok(ReadOutcome::Closed),
            Ok(_) => Ok(ReadOutcome::Data),
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(ReadOutcome::Nothing),
            Err(error) => Err(self.failure(error)),
        }
    }

    pub fn can_discard(&self) -> bool {
        self.zero_copy && self.buffered().is_empty()
    }

    /// As [`Self::receive`], but has the kernel drop up to `max_bytes` bytes, and says how many.
    pub fn discard(&mut self, max_bytes: usize) -> Result<(ReadOutcome, usize), Error> {
        let timed = self.timed.get_mut();
        let result = timed.check_idle(zero_copy::discard(&timed.socket, max_bytes, true));
        if result.as_ref().is_err_and(zero_copy::is_unsupported) {
            self.zero_copy = false;
            return Ok((ReadOutcome::Nothing, 0));
        }
        let bytes = *result.as_ref().unwrap_or(&0);
        Ok((self.outcome(result)?, bytes))
    }

    /// As [`Self::receive`], without waiting at all.
    pub fn receive_now(&mut self) -> Result<ReadOutcome, Error> {
        let socket = self.timed.get_ref().socket.clone();
        socket.set_nonblocking(true).map_err(|error| self.failure(error))?;
        let outcome = self.receive();
        self.timed.get_mut().idle_since = None;
        socket.set_nonblocking(false).map_err(|error| self.failure(error))?;
        outcome
    }

    /// Waits for more than is buffered.
    pub fn receive_more(&mut self) -> Result<(), Error> {
        loop {
            match self.receive()? {
                ReadOutcome::Data => return Ok(()),
                ReadOutcome::Nothing => {}
                ReadOutcome::Closed => return Err(self.closed()),
            }
        }
    }

    /// Waits until this many bytes are buffered, and lends them.
    pub fn peek(&mut self, bytes: usize) -> Result<&[u8], Error> {
        let fill = |connection: &mut Self| {
            while connection.buffered().len() < bytes {
                connection.receive_more()?;
            }
            Ok::<_, Error>(())
        };
        if bytes <= MAX_REPLY_BYTES { self.reply(fill) } else { fill(self) }?;
        Ok(&self.buffered()[..bytes])
    }

    /// Takes the next line of text, without its end.
    pub fn line(&mut self) -> Result<String, Error> {
        let end = self.reply(|connection| {
            loop {
                match connection.buffered().iter().position(|byte| *byte == b'\n') {
                    Some(end) => return Ok::<_, Error>(end),
                    None => connection.receive_more()?,
                }
            }
        })?;
        let line = String::from_utf8_lossy(&self.buffered()[..end]).trim_end().to_owned();
        self.consume(end + 1);
        Ok(line)
    }

    pub fn send(&mut self, data: &[u8]) -> Result<(), Error> {
        self.send_parts(&mut [IoSlice::new(data)], &mut || {})
    }

    /// Calls `on_wait` at each poll interval for which the socket has no room.
    pub fn send_parts(
        &mut self,
        parts: &mut [IoSlice<'_>],
        on_wait: &mut dyn FnMut(),
    ) -> Result<(), Error> {
        let timed = self.timed.get_mut();
        let result = match &mut self.tls {
            Some(tls) => {
                tls.writer().write_vectored(parts).and_then(|_| flush_records(tls, timed, on_wait))
            }
            None => write_all(timed, parts, on_wait),
        };
        result.map_err(|error| self.failure(error))
    }

    /// Whether what is sent goes to the socket as it is, so that it need not be copied.
    pub fn supports_zero_copy(&self) -> bool {
        self.zero_copy
    }

    /// Sends a range of `feed` without copying it. Returns what is left to send some other way.
    pub fn send_zero_copy(
        &mut self,
        feed: &mut Feed,
        mut range: Range<usize>,
        on_wait: &mut dyn FnMut(),
    ) -> Result<Range<usize>, Error> {
        while self.zero_copy && !range.is_empty() {
            let timed = self.timed.get_mut();
            match written(
                timed.check_idle(feed.send(&timed.socket, range.start, range.len())),
                on_wait,
            ) {
                Ok(bytes) => range.start += bytes,
                Err(error) if zero_copy::is_unsupported(&error) => self.zero_copy = false,
                Err(error) => return Err(self.failure(error)),
            }
        }
        Ok(range)
    }

    /// Sends the last short segment now, where Nagle's algorithm would hold it back.
    pub fn push(&self) {
        let _ = self.timed.get_ref().socket.set_tcp_nodelay(true);
    }

    /// Says that no more data follows. The socket stays open: closing it with something unread,
    /// such as a TLS session ticket, would reset it and lose what is still queued.
    pub fn finish_sending(&mut self) -> Result<(), Error> {
        let timed = self.timed.get_mut();
        let told = self.tls.as_mut().map_or(Ok(()), |tls| {
            tls.send_close_notify();
            flush_records(tls, timed, &mut || {})
        });
        told.and_then(|()| timed.socket.shutdown(Shutdown::Write)).map_err(|e| self.failure(e))
    }

    /// Ends the connection at once, whoever else still holds its socket.
    pub fn shutdown(&self) {
        let _ = self.timed.get_ref().socket.shutdown(Shutdown::Both);
    }

    pub fn closed(&self) -> Error {
        errors::lost(self.step, "the far end closed it")
    }

    fn failure(&self, error: io::Error) -> Error {
        let TimedSocket { idle_timeout, reply, .. } = self.timed.get_ref();
        let IdleTimeout { timeout, cancel, .. } = idle_timeout;
        match error.kind() {
            ErrorKind::TimedOut if cancel.is_cancelled() => errors::interrupted(),
            ErrorKind::TimedOut => match reply.as_ref().and_then(|reply| reply.exceeded) {
                Some(limit) => errors::unfinished_reply(self.step, limit, limit < *timeout),
                None => errors::silent(self.step, self.timed.get_ref().max_silence()),
            },
            _ => errors::lost(self.step, os::describe(&error)),
        }
    }
}

fn written(result: io::Result<usize>, on_wait: &mut dyn FnMut()) -> io::Result<usize> {
    match result {
        Err(error) if error.kind() == ErrorKind::WouldBlock => {
            on_wait();
            Ok(0)
        }
        other => other,
    }
}

fn write_all(
    timed: &mut TimedSocket,
    mut parts: &mut [IoSlice<'_>],
    on_wait: &mut dyn FnMut(),
) -> io::Result<()> {
    while !parts.is_empty() {
        let bytes = written(timed.write_vectored(parts), on_wait)?;
        IoSlice::advance_slices(&mut parts, bytes);
    }
    Ok(())
}

fn flush_records(
    tls: &mut ClientConnection,
    timed: &mut TimedSocket,
    on_wait: &mut dyn FnMut(),
) -> io::Result<()> {
    while tls.wants_write() {
        written(tls.write_tls(timed), on_wait)?;
    }
    Ok(())
}

/// Many servers close without TLS's close_notify, so that counts as a plain end. Whether the file is
/// whole is judged by its size.
fn decrypt(
    tls: &mut ClientConnection,
    timed: &mut BufReader<TimedSocket>,
    room: &mut [u8],
) -> io::Result<usize> {
    let mut has_read = false;
    loop {
        match tls.reader().read(room) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(0),
            result => return result,
        }
        // A record may drip in, and the caller has a clock to look at.
        if std::mem::replace(&mut has_read, true) && timed.buffer().is_empty() {
            return Err(ErrorKind::WouldBlock.into());
        }
        tls.read_tls(timed)?;
        tls.process_new_packets().map_err(io::Error::other)?;
    }
}
