//! How one sending stream ends: it reads the receiver's answer and, on UDP, repeats its final
//! datagram until the server report confirms it.

use super::{Reply, Report, Reporter, TcpReply, Version};
use std::time::{Duration, Instant};

/// The receiver's time ends with the first final datagram that arrives, so early retries are quick.
const PAUSES: std::ops::RangeInclusive<Duration> =
    Duration::from_millis(5)..=Duration::from_millis(250);
/// How often a final datagram is sent where no report will confirm it.
const UNCONFIRMED_FINALS: u32 = 3;

#[derive(Debug, Default)]
pub struct FinHandshake {
    udp: bool,
    /// Whether the stream is over only with the server's close or report.
    awaits_answer: bool,
    received: Vec<u8>,
    answered: bool,
    /// When the stream's data ended.
    began: Option<Instant>,
    finals_sent: u32,
    next_final: Option<Instant>,
    pub version: Option<Version>,
    pub report: Option<Report>,
    pub reporter: Option<Reporter>,
}

impl FinHandshake {
    pub fn new(udp: bool, awaits_answer: bool) -> Self {
        Self { udp, awaits_answer, ..Self::default() }
    }

    /// The stream has sent all its data.
    pub fn begin(&mut self, now: Instant) {
        self.began.get_or_insert(now);
    }

    pub fn is_listening(&self) -> bool {
        self.awaits_answer && !self.answered
    }

    pub(super) fn is_over(&self) -> bool {
        match self.awaits_answer {
            true => self.answered,
            false => !self.udp || self.finals_sent >= UNCONFIRMED_FINALS,
        }
    }

    /// Takes one read from the stream's socket; an empty one is TCP's close. The error is the
    /// server's reason for refusing the test.
    pub fn handle(&mut self, read: &[u8]) -> Result<(), String> {
        match if self.udp { self.take_datagram(read) } else { self.take_bytes(read) } {
            Some(Reply::Refusal(reason)) => return Err(reason),
            Some(Reply::Ack { version, .. }) => self.version = version,
            None => {}
        }
        Ok(())
    }

    fn take_datagram(&mut self, datagram: &[u8]) -> Option<Reply> {
        (self.report, self.reporter) =
            Report::decode(datagram).filter(|_| self.finals_sent > 0).unzip();
        self.answered = self.report.is_some();
        if self.reporter == Some(Reporter::Goodput) {
            self.version = Some(Version::GOODPUT);
        }
        Reply::from_datagram(datagram)
    }

    fn take_bytes(&mut self, bytes: &[u8]) -> Option<Reply> {
        self.answered = bytes.is_empty();
        let room = Reply::MAX_BYTES.saturating_sub(self.received.len());
        self.received.extend(bytes.iter().take(room));
        match TcpReply::decode(&self.received) {
            TcpReply::Reply(reply, _) => Some(reply),
            _ => None,
        }
    }

    /// How long it has lasted, while it is under way.
    pub(super) fn pending_for(&self, now: Instant) -> Option<Duration> {
        self.began.filter(|_| !self.is_over()).map(|began| now - began)
    }

    pub(super) fn has_sent_final(&self) -> bool {
        self.finals_sent > 0
    }

    /// Whether a final datagram is to be sent now.
    pub(super) fn take_final(&mut self, now: Instant) -> bool {
        let due = self.udp
            && self.pending_for(now).is_some()
            && self.next_final.is_none_or(|next| now >= next);
        if due {
            let pause = PAUSES.start().saturating_mul(1 << self.finals_sent.min(16));
            self.next_final = Some(now + pause.min(*PAUSES.end()));
            self.finals_sent += 1;
        }
        due
    }
}
