//! The lines of each of iperf3's sockets, sorted into intervals and totals.

use crate::import::{
    builder::{Count, Sample},
    log::{
        context::MAX_STREAMS,
        report::{Report, Tag},
        rounded::Agreement,
    },
};
use model::Basis;
use std::net::SocketAddr;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    Interval,
    /// A server whose client was interrupted reports its last interval twice.
    RepeatedInterval,
    Total,
    OfAnotherTest,
    Misplaced,
}

#[derive(Default)]
pub(super) struct Socket {
    pub tag: Tag,
    pub ends: Option<[SocketAddr; 2]>,
    /// The intervals, and the one total that UDP has before 3.2.
    pub count: Count,
    pub sender: Option<Sample>,
    pub receiver: Option<Sample>,
    pub reordered: Option<u64>,
}

impl Socket {
    fn has_total(&self) -> bool {
        self.count.total.or(self.sender).or(self.receiver).is_some()
    }

    /// Which end the intervals' columns show to have written them.
    pub fn columns_of(&self) -> Option<Basis> {
        let first = self.count.intervals.first()?;
        let sends = first.retransmits.is_some() || first.sent.is_some();
        first.loss.map(|_| Basis::Receiver).or(sends.then_some(Basis::Sender))
    }
}

#[derive(Default)]
pub(super) struct Sockets {
    pub all: Vec<Socket>,
    pub has_repeated_interval: bool,
    pub last_line: usize,
    /// The row of dashes that comes before the totals, and between intervals of several streams.
    pub is_past_dashes: bool,
    latest: usize,
    has_figures: bool,
    has_total: bool,
}

impl Sockets {
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn has_figures(&self) -> bool {
        self.has_figures
    }

    pub fn has_total(&self) -> bool {
        self.has_total
    }

    /// A two-way test has a sum for each direction.
    fn position(&self, tag: Tag) -> Option<usize> {
        let is_it = |s: &Socket| s.tag.id == tag.id && (tag.id.is_some() || s.tag == tag);
        self.all.iter().position(is_it)
    }

    /// False if the connection is another test's.
    pub fn connect(&mut self, tag: Tag, ends: [SocketAddr; 2]) -> bool {
        let is_new =
            !self.has_figures && self.position(tag).is_none() && self.all.len() < MAX_STREAMS;
        self.all.extend(is_new.then(|| Socket { tag, ends: Some(ends), ..Socket::default() }));
        is_new
    }

    /// The line says `[SUM]`, but is about the stream above it.
    pub fn add_reordered(&mut self, count: u64) {
        self.all.get_mut(self.latest).into_iter().for_each(|socket| socket.reordered = Some(count));
    }

    pub fn place_of(&self, tag: Tag, report: &Report) -> Outcome {
        let (sample, unseen) = (&report.sample, Socket::default());
        let socket = match self.position(tag) {
            Some(at) => &self.all[at],
            None if self.all.len() >= MAX_STREAMS => return Outcome::OfAnotherTest,
            None => &unseen,
        };
        let last = socket.count.intervals.last();
        let is_old_total = sample.loss.is_some() && (self.is_past_dashes || last != Some(sample));
        let is_as_long = |total: Sample| sample.start == 0.0 && sample.end > total.end / 2.0;
        match report.label {
            Some(Basis::Sender) if socket.has_total() => Outcome::OfAnotherTest,
            Some(_) if socket.receiver.is_some() => Outcome::OfAnotherTest,
            Some(_) => Outcome::Total,
            // A total that lost its label when the file was cut.
            None if socket.receiver.is_none() && socket.sender.is_some_and(is_as_long) => {
                Outcome::Misplaced
            }
            None if socket.has_total() => Outcome::OfAnotherTest,
            None if socket.count.is_summed_by(sample) && is_old_total => Outcome::Total,
            None if last.is_some_and(|last| last == sample) => Outcome::RepeatedInterval,
            None if socket.count.is_summed_by(sample) => Outcome::Misplaced,
            None if last.is_some_and(|last| sample.start == 0.0 && last.start > 0.0) => {
                Outcome::OfAnotherTest
            }
            None if last.is_some_and(|last| sample.end < last.end) => Outcome::Misplaced,
            None => Outcome::Interval,
        }
    }

    pub fn add(&mut self, line: usize, tag: Tag, report: &Report, outcome: Outcome) {
        self.latest = self.position(tag).unwrap_or_else(|| {
            self.all.push(Socket::default());
            self.all.len() - 1
        });
        let (socket, mut sample) = (&mut self.all[self.latest], report.sample);
        (socket.tag, self.last_line, self.has_figures) = (tag, line, true);
        self.has_total |= outcome == Outcome::Total;
        match (outcome, report.label) {
            (Outcome::Total, Some(Basis::Sender)) => socket.sender = Some(sample),
            (Outcome::Total, Some(_)) => socket.receiver = Some(sample),
            (Outcome::Total, None) => socket.count.total = Some(sample),
            (Outcome::Interval, _) => {
                // After a warm-up, some versions give the first interval a wrong start.
                let is_wrong = sample.start >= sample.end
                    || (sample.start > 0.0 && report.agreement == Agreement::None);
                if socket.count.is_empty() && is_wrong && sample.end > 0.0 {
                    (sample.start, sample.seconds) = (0.0, sample.end);
                    sample.bits_per_second = model::units::rate_of(sample.bytes, sample.end);
                }
                socket.count.intervals.push(sample);
                self.is_past_dashes = false;
            }
            _ => self.has_repeated_interval = true,
        }
    }
}
