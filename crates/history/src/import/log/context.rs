//! What the lines around a test say about it, and its way from a reader to a run.

use super::{
    command::Command,
    lines::unquoted,
    rounded::Agreement,
    time::{self, Stamp},
};
use crate::import::{
    Findings, Hints,
    builder::{Stream, Test},
    findings::Assumption,
};
use jiff::SignedDuration;
use model::{Direction, Role, Scheme, Transport, text::printable};
use sha2::{Digest, Sha256};

pub(in crate::import) const MORE_COLUMNS: &str = "further columns, such as iperf's write and read counts, \
                                       one-way latency and packet rate";
pub(in crate::import) const OMITTED: &str = "the intervals of a warm-up that the test omitted";
pub(in crate::import) const BOUNCEBACK: &str =
    "a bounceback test measures round trips, which import does not read";
/// More connections than this are not taken for one test.
pub(super) const MAX_STREAMS: usize = 1024;

/// A line, split where the program's own text begins.
#[derive(Clone, Copy)]
pub(super) struct Line<'a> {
    pub number: usize,
    pub prefix: &'a str,
    pub text: &'a str,
}

impl<'a> Line<'a> {
    /// This line from `words` on, and what follows them.
    pub fn at(&self, words: &str) -> Option<(Self, &'a str)> {
        let (prefix, text) = self.text.split_at(self.text.find(words)?);
        Some((Self { prefix, text, ..*self }, text[words.len()..].trim()))
    }

    /// The name with a colon that tells the lines of tests apart that ran at once.
    pub fn title(&self) -> &'a str {
        let Some(prefix) = self.prefix.trim_end().strip_suffix(':') else { return "" };
        let title = unquoted(time::after(prefix.trim_start_matches("^C")));
        title.split_once("]: ").map_or(title, |(_logger, title)| title.trim())
    }

    /// False also for a logger's name with its process number, which only tells writers apart.
    pub fn has_own_title(&self) -> bool {
        !self.title().is_empty() && !self.title().ends_with(']')
    }
}

/// Spacing is left out, as editors change it.
fn add_words(digest: &mut Sha256, line: Line) {
    let words = line.prefix.split_whitespace().chain(line.text.split_whitespace());
    words.for_each(|word| digest.update(word));
}

/// A test whose lines are being read.
#[derive(Clone)]
pub(super) struct Draft {
    pub test: Test,
    command: Option<Command>,
    date_above: Option<Stamp>,
    digest: Sha256,
    /// Of all the lines above the test.
    digest_above: Sha256,
}

impl Draft {
    /// Makes `line` part of what identifies the test.
    pub fn absorb(&mut self, line: Line) {
        add_words(&mut self.digest, line);
    }

    pub fn set_time(&mut self, stamp: Stamp) {
        self.test.time = Some(stamp.time);
        self.test.assumptions.retain(|assumption| *assumption != Assumption::LocalZone);
        self.test.assumptions.extend(stamp.is_local.then_some(Assumption::LocalZone));
    }

    /// The direction of a test whose output does not show it.
    pub fn unsaid_direction(&mut self, hints: &Hints) -> Direction {
        let known = self.command.as_ref().and_then(|command| command.direction).or(hints.direction);
        self.test.assumptions.extend(known.is_none().then_some(Assumption::Direction));
        known.unwrap_or(Direction::Up)
    }

    pub fn was_typed_as_client(&self) -> bool {
        self.command.as_ref().is_some_and(|command| command.host.is_some())
    }

    fn apply_command(&mut self) {
        let test = &mut self.test;
        let Some(command) = self.command.take().filter(|_| test.role == Role::Client) else {
            return;
        };
        if test.host.is_some() && test.host != command.host && test.scheme != Scheme::Nuttcp {
            return;
        }
        test.host = command.host.or(test.host.take());
        test.source = command.source.or(test.source.take());
        test.port = test.port.or(command.port.filter(|_| test.server.is_none()));
        let plan = &mut test.plan;
        // The connections show what really ran.
        if test.client.is_none() {
            plan.transport = if command.udp { Transport::Udp } else { plan.transport };
            plan.streams = plan.streams.max(command.streams.unwrap_or(1));
        }
        let rate = command.bits_per_second.filter(|rate| *rate > 0);
        let limits = if test.scheme == Scheme::Nuttcp { 1 } else { plan.streams };
        let rate = rate.map(|rate| rate.saturating_mul(limits.into()));
        plan.rate_bits_per_second = plan.rate_bits_per_second.or(rate);
    }
}

pub(super) struct Context<'a, 'b> {
    pub hints: &'a Hints,
    pub findings: &'a mut Findings<'b>,
    /// The latest command line, and the latest date on a line of its own.
    pub commands: Vec<Command>,
    pub date: Option<Stamp>,
    /// The file ends in this line, without a line break.
    pub may_be_cut: bool,
    digest: Sha256,
}

impl<'a, 'b> Context<'a, 'b> {
    pub fn new(hints: &'a Hints, findings: &'a mut Findings<'b>) -> Self {
        Self {
            hints,
            findings,
            commands: Vec::new(),
            date: None,
            may_be_cut: false,
            digest: Sha256::new(),
        }
    }

    pub fn pass(&mut self, line: Line) {
        add_words(&mut self.digest, line);
    }

    /// Begins a test with `line`, which was written `elapsed` seconds into it.
    pub fn begin(&mut self, scheme: Scheme, line: Line, elapsed: f64) -> Draft {
        // Some systems install iperf3 as `iperf`.
        let command = self.commands.iter().find(|command| {
            (command.scheme == Scheme::Nuttcp) == (scheme == Scheme::Nuttcp)
                && (self.commands.len() == 1 || command.title.as_deref() == Some(line.title()))
        });
        let mut draft = Draft {
            test: Test { line: line.number, scheme, ..Test::default() },
            command: command.cloned(),
            date_above: self.date,
            digest: Sha256::new(),
            digest_above: self.digest.clone(),
        };
        draft.test.label = line.has_own_title().then(|| printable(line.title(), 200));
        match time::of_prefix(line.prefix, &self.hints.zone) {
            Some(stamp) => {
                let elapsed = SignedDuration::try_from_secs_f64(elapsed).unwrap_or_default();
                let time = stamp.time.checked_sub(elapsed).unwrap_or(stamp.time);
                draft.set_time(Stamp { time, ..stamp });
            }
            None if time::has_clock(line.prefix) => {
                self.findings
                    .leave_out(line.number, "times that lack a year or an unambiguous date");
            }
            None => {}
        }
        draft
    }

    /// Whether a total may be used. If not, says why.
    pub fn accepts(&mut self, draft: &mut Draft, line: usize, agreement: Agreement) -> bool {
        match agreement {
            Agreement::Full => {}
            Agreement::Near => draft.test.assumptions.push(Assumption::RateOverBytes),
            Agreement::None => {
                let message = "this total was left out: its bytes, interval and rate do not agree";
                self.findings.unreadable(line, message);
            }
        }
        agreement != Agreement::None
    }

    pub fn not_understood(&mut self, line: usize) {
        self.findings.note(line, "left out a line that has figures but is no part of a test");
    }

    /// An error that no test can be named for. Redirected, it may stand far from its test.
    pub fn stray_error(&mut self, line: usize, error: &str) {
        self.findings.note(line, format!("an error belongs to no test: {}", printable(error, 200)));
    }

    /// Streams that nothing joins are tests of their own, as in the lines that `grep` kept.
    pub fn finish_each_stream(&mut self, mut draft: Draft) {
        let streams: Vec<Stream> = std::mem::take(&mut draft.test.streams);
        for stream in streams {
            let mut single = draft.clone();
            single.digest.update(stream.id.unwrap_or(0).to_be_bytes());
            single.test.streams.push(stream);
            self.finish(single);
        }
    }

    pub fn finish(&mut self, mut draft: Draft) {
        draft.apply_command();
        let Draft { mut test, date_above, mut digest, digest_above, .. } = draft;
        if !test.has_figures() {
            return match &test.error {
                Some(error) => self.findings.not_begun(test.line, error),
                None => self.findings.note(test.line, "left out a test that has no figures"),
            };
        }
        // Two tests can print the same, unless a port or a time is among it. Then the lines
        // above them tell them apart, which stay the same when the file grows.
        if test.time.is_none() && test.client.is_none() {
            digest.update(digest_above.finalize());
        }
        let identity = format!("text {:?}", digest.finalize().as_slice());
        if test.time.is_none() {
            let how = date_above.map_or(Assumption::FileTime, |_| Assumption::TimeAbove);
            let is_local = date_above.is_some_and(|stamp| stamp.is_local);
            test.assumptions.push(how);
            test.assumptions.extend(is_local.then_some(Assumption::LocalZone));
            // Tests that share a date keep the file's order.
            let time = date_above.map_or(self.hints.written, |stamp| stamp.time);
            test.time = time.checked_add(SignedDuration::from_nanos(test.line as i64)).ok();
        }
        test.finish("text", &identity, self.hints, self.findings);
    }
}
