//! How a sending stream ends: it hears out the receiver and, on UDP, says that it is done.
//! Nothing here blocks, because the other direction may need the session meanwhile.

use super::{Fault, datagrams::Writer};
use os::{Socket, zero_copy::read_waiting};
use std::{
    io,
    time::{Duration, Instant},
};
use wire::iperf2::{DatagramId, Reply, Report, Reporter, TcpReply, Version};

/// The receiver's time ends with the first final datagram that arrives, so early retries are quick.
const PAUSES: std::ops::RangeInclusive<Duration> =
    Duration::from_millis(5)..=Duration::from_millis(250);
/// How often a final datagram is sent where no report will confirm it.
const UNCONFIRMED_FINALS: u32 = 3;

#[derive(Default)]
pub(super) struct Parting {
    /// What makes the final datagram, and its length.
    finals: Option<(Writer, usize)>,
    /// Whether the stream is over only with the server's close or report.
    awaits_answer: bool,
    heard: Vec<u8>,
    answered: bool,
    began: Option<Instant>,
    sent: u32,
    next: Option<Instant>,
    pub version: Option<Version>,
    pub report: Option<Report>,
    pub reporter: Option<Reporter>,
}

impl Parting {
    pub fn tcp(awaits_close: bool) -> Self {
        Self { awaits_answer: awaits_close, ..Self::default() }
    }

    pub fn udp(writer: Writer, length: usize, awaits_report: bool) -> Self {
        Self { finals: Some((writer, length)), awaits_answer: awaits_report, ..Self::default() }
    }

    pub fn is_over(&self) -> bool {
        match (self.awaits_answer, &self.finals) {
            (true, _) => self.answered,
            (false, Some(_)) => self.sent >= UNCONFIRMED_FINALS,
            (false, None) => true,
        }
    }

    pub fn awaits_report(&self) -> bool {
        self.awaits_answer && self.finals.is_some()
    }

    /// Takes what the receiver has said. An error is the socket's own.
    pub fn listen(&mut self, socket: &Socket) -> Result<(), Fault> {
        const MAX_READS: usize = 16;
        let mut buffer = [0; 512];
        for _ in 0..MAX_READS {
            if !self.awaits_answer || self.answered {
                break;
            }
            let read = match read_waiting(socket, &mut buffer, false) {
                Err(error) if os::is_retry(&error) => break,
                read => &buffer[..read?],
            };
            let reply = match self.finals {
                Some(_) => self.take_datagram(read),
                None => self.take_bytes(read),
            };
            match reply {
                Some(Reply::Refusal(reason)) => return Err(Fault::Refused(reason)),
                Some(Reply::Ack { version, .. }) => self.version = version,
                None => {}
            }
        }
        Ok(())
    }

    fn take_datagram(&mut self, datagram: &[u8]) -> Option<Reply> {
        (self.report, self.reporter) = Report::decode(datagram).filter(|_| self.sent > 0).unzip();
        self.answered = self.report.is_some();
        if self.reporter == Some(Reporter::Goodput) {
            self.version = Some(Version::GOODPUT);
        }
        Reply::from_datagram(datagram)
    }

    fn take_bytes(&mut self, bytes: &[u8]) -> Option<Reply> {
        self.answered = bytes.is_empty();
        self.heard.extend(bytes.iter().take(Reply::MAX_BYTES.saturating_sub(self.heard.len())));
        match TcpReply::decode(&self.heard) {
            TcpReply::Reply(reply, _) => Some(reply),
            _ => None,
        }
    }

    /// Once `datagrams` have been sent and no more will be: how long the parting has lasted.
    pub fn advance(&mut self, socket: &Socket, datagrams: u64) -> Duration {
        let now = Instant::now();
        let due = !self.is_over() && self.next.is_none_or(|next| now >= next);
        if let Some((writer, length)) = self.finals.as_ref().filter(|_| due) {
            // The id stays the same: a receiver would count each step as one more loss.
            let last = writer.single(DatagramId::Final(datagrams), *length);
            // A send that fails is one more lost datagram, and is repeated like one.
            let _: io::Result<usize> = socket.send(&last);
            let pause = PAUSES.start().saturating_mul(1 << self.sent.min(16));
            (self.sent, self.next) = (self.sent + 1, Some(now + pause.min(*PAUSES.end())));
        }
        now - *self.began.get_or_insert(now)
    }
}
