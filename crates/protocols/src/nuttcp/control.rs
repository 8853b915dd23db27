//! The control connection, as either role uses it.

use super::errors;
use engine::Cancel;
use model::Role;
use os::{
    Socket,
    options::{Keepalive, SocketOptions},
};
use session::Error;
use std::{
    collections::VecDeque,
    io::Write,
    net::{Shutdown, SocketAddr},
    sync::Arc,
    time::{Duration, Instant},
};
use wire::nuttcp::{Decoder, IntervalLine, LineFormatter, Message, Report};

pub struct Control {
    socket: Arc<Socket>,
    decoder: Decoder,
    pub role: Role,
    pub local: SocketAddr,
    pub remote: SocketAddr,
    pub timeout: Duration,
    pub peer_is_goodput: bool,
    /// The far end will say no more.
    pub closed: bool,
    /// The far end has been told why the test ended early.
    pub sent_error: bool,
    /// The far end's summary so far.
    pub report: Report,
    pub intervals: VecDeque<IntervalLine>,
}

impl Control {
    pub fn new(socket: Arc<Socket>, role: Role, timeout: Duration) -> Result<Self, Error> {
        let ends = os::local_address(&socket).zip(os::remote_address(&socket));

        let (local, remote) = ends.ok_or_else(|| errors::closed(role.other(), "the greeting"))?;
        socket.set_write_timeout(Some(timeout))?;
        Ok(Self {
            socket,
            decoder: Decoder::new(role),
            role,
            local,
            remote,
            timeout,
            peer_is_goodput: false,
            closed: false,
            sent_error: false,
            report: Report::default(),
            intervals: VecDeque::new(),
        })
    }

    pub fn socket(&self) -> &Socket {
        &self.socket
    }

    /// Has the kernel close the connection after `limit` without an answer, for when no data would
    /// tell that the far end has vanished.
    pub fn set_keepalive(&self, limit: Option<Duration>) {
        let second = Some(Duration::from_secs(1));
        let count = limit.map(|limit| limit.as_secs().clamp(1, 127) as u32);
        let strict = count.map(|_| Keepalive { idle: second, interval: second, count });
        let keepalive = strict.or(Some(crate::CONTROL_KEEPALIVE));
        // Where a system lacks keepalive, the test's own limits still end it, only later.
        let _ = SocketOptions { keepalive, ..SocketOptions::default() }.apply(&self.socket);
    }

    /// A far end that cannot be written to has gone, which the next look at `closed` shows.
    pub fn send(&mut self, text: &str) {
        self.closed |= (&*self.socket).write_all(text.as_bytes()).is_err();
    }

    pub fn close_write(&self) {
        // This fails only on a connection that has ended already.
        let _ = self.socket.shutdown(Shutdown::Write);
    }

    /// Reads once, waiting at most `wait` for something to read.
    fn fill(&mut self, wait: Duration) -> Result<(), Error> {
        if self.closed || !os::wait::readable(&self.socket, wait)? {
            return Ok(());
        }
        let mut buffer = [0; 8192];
        match os::zero_copy::read_waiting(&self.socket, &mut buffer, false) {
            Ok(read @ 1..) => self.decoder.push(&buffer[..read]),
            Err(error) if os::is_retry(&error) => {}
            _ => self.closed = true,
        }
        Ok(())
    }

    /// The next message of the handshake, which an error calls `what`.
    pub fn expect(&mut self, what: &'static str, cancel: &Cancel) -> Result<Message, Error> {
        let deadline = Instant::now() + self.timeout;
        loop {
            if let Some(message) = self.decoder.pop().map_err(errors::handshake)? {
                return Ok(message);
            } else if self.closed {
                return Err(errors::closed(self.role.other(), what));
            } else if cancel.is_cancelled() {
                return Err(Error::interrupted());
            } else if Instant::now() >= deadline {
                return Err(errors::silent(what, self.timeout));
            }
            self.fill(Cancel::CHECK_EVERY)?;
        }
    }

    /// After the handshake: files what the far end says within `wait`.
    pub fn listen(&mut self, wait: Duration) -> Result<(), Error> {
        self.fill(wait)?;
        while let Some(message) = self.decoder.pop().map_err(errors::handshake)? {
            match message {
                Message::Interval(line) => self.intervals.push_back(line),
                Message::Text(line) => self.report.absorb(line),
                _ => {}
            }
        }
        Ok(())
    }

    /// Whether the far end has ended its part, or wants the test to stop.
    pub fn has_ended(&self) -> bool {
        self.closed || self.report.error.is_some()
    }

    /// Tells the far end, in the way that it understands, that the test is ending early.
    pub fn send_stop(&mut self, formatter: &LineFormatter, reason: &str, sends: bool) {
        self.sent_error = true;
        match (self.peer_is_goodput, self.role) {
            (true, _) => self.send(&formatter.error(reason)),
            (false, Role::Client) if !sends => self.close_write(),
            (false, Role::Client) => {}
            (false, Role::Server) => {
                // nuttcp 8 would exit at an error, without waiting for the results.
                self.send(&formatter.warning(&format!("the server ends the test: {reason}")));
                if !sends {
                    // nuttcp's sign to abort. The streams close soon in any case.
                    let _ = self.socket.send_out_of_band(b"A");
                }
            }
        }
    }

    /// Why the far end stopped before `what`.
    pub fn failure(&self, what: &'static str) -> Error {
        match &self.report.error {
            Some(error) => errors::reported(self.role.other(), error),
            None => errors::closed(self.role.other(), what),
        }
    }

    /// Waits out `time` while the streams are set up, unless there is a reason to give up.
    pub fn pause(&mut self, time: Duration, cancel: &Cancel) -> Result<(), Error> {
        let end = Instant::now() + time;
        loop {
            let left = end.saturating_duration_since(Instant::now());
            self.listen(left.min(Cancel::CHECK_EVERY))?;
            // A quick sender may have finished and reported already.
            if self.has_ended() && self.report.rounded.is_none() {
                return Err(self.failure("the data began"));
            } else if cancel.is_cancelled() {
                return Err(Error::interrupted());
            } else if left.is_zero() {
                return Ok(());
            } else if self.closed {
                cancel.sleep(left);
            }
        }
    }
}
