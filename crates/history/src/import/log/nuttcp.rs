//! nuttcp's text: a line for each interval and one for the result, or with `-v` each end's account.
//!
//! The short lines are the receiver's, and name neither a host nor a direction.

use super::{
    context::{Context, Draft, Line},
    rounded::{Agreement, Rounded, reconcile},
};
use crate::import::builder::{Loss, Sample, Stream};
use model::{Basis, Cpu, Direction, Role, Scheme, Transport, text::printable};
use std::collections::BTreeMap;
use wire::nuttcp::Report;

const MAX_OPEN_TESTS: usize = 256;
/// Short lines name no length, and must compare with verbose ones.
const DEFAULT_BUFFER_BYTES: u32 = 65_536;
/// Rates have four decimals of a megabit.
const LAST_DIGIT_BITS: f64 = 100.0;
/// Words of the figures that a run has no place for.
const OTHER_FIGURES: [(&str, &str); 5] = [
    ("itter", "nuttcp's jitter, which is not the smoothed one of iperf"),
    ("OWD", "nuttcp's one-way delay"),
    ("host-retrans", "retransmits of a whole host"),
    ("I/O calls", "nuttcp's counts of system calls, memory and CPU seconds"),
    ("io_calls", "nuttcp's counts of system calls, memory and CPU seconds"),
];

#[derive(Default)]
struct End {
    report: Report,
    /// The other end's address, as this one gave it.
    peer: Option<String>,
    has_begun: bool,
}

struct OpenTest {
    draft: Draft,
    stream: Stream,
    sender: End,
    receiver: End,
    /// A client's account comes before the server's.
    first_to_speak: Option<Basis>,
}

#[derive(Default)]
pub(super) struct Reader {
    /// By the name that `-I` gave.
    open: BTreeMap<String, OpenTest>,
    /// nuttcp says so above the result, and without the test's name.
    is_interrupted: bool,
}

/// The words of a line, which has figures before their labels or, with `-fparse`, after their keys.
struct Fields<'a>(Vec<&'a str>);

impl<'a> Fields<'a> {
    fn word(&self, label: &str, key: &str) -> Option<&'a str> {
        let keyed = self.0.iter().find_map(|word| word.strip_prefix(key)?.strip_prefix('='));
        keyed.or_else(|| match self.0[..self.0.iter().position(|word| *word == label)?] {
            // The sum over the streams, then each one's part.
            [.., sum, "=", parts] if parts.contains('+') => Some(sum),
            [.., figure] => Some(figure),
            [] => None,
        })
    }

    fn get<T: std::str::FromStr>(&self, label: &str, key: &str) -> Option<T> {
        self.word(label, key)?.parse().ok()
    }

    fn after(&self, label: &str, key: &str) -> Option<&'a str> {
        let next = || self.0.get(self.0.iter().position(|word| *word == label)? + 1).copied();
        self.word("", key).or_else(next).map(|word| word.trim_end_matches(','))
    }

    fn amount(&self) -> Option<(Sample, Agreement)> {
        let bytes = Rounded::parse(self.word("MB", "megabytes")?)?.times(1_048_576.0);
        let seconds = self.word("sec", "real_sec").or(self.word("real", "real_seconds"));
        let rate = Rounded::parse(self.word("Mbps", "rate_Mbps")?)?.times(125_000.0);
        Some(reconcile(bytes, Rounded::parse(seconds?)?, rate))
    }

    fn loss(&self) -> Option<Loss> {
        let at = self.0.iter().position(|word| word.ends_with("drop/pkt"));
        let (lost, total) = match self.0[..at.unwrap_or(0)] {
            [.., lost, "/", total] => (lost, total),
            _ => (self.word("", "drop")?, self.word("", "pkt")?),
        };
        // Reordering across the end of an interval makes the count negative.
        let lost = lost.parse::<i64>().ok()?.max(0) as u64;
        Some(Loss { lost, total: total.parse().ok()?, jitter_seconds: None })
    }
}

/// `line` from its size in megabytes on.
fn figures_in(line: Line) -> Option<Line> {
    let start = line.text.find("megabytes=").or_else(|| {
        let before = line.text[..line.text.find(" MB /")?].trim_end();
        Some(before.trim_end_matches(|c: char| c.is_ascii_digit() || ".,".contains(c)).len())
    })?;
    let (prefix, text) = line.text.split_at(start);
    Some(Line { prefix, text, ..line })
}

impl Reader {
    pub fn finish_all(&mut self, context: &mut Context) {
        self.is_interrupted = false;
        std::mem::take(&mut self.open).into_values().for_each(|test| test.finish(context));
    }

    /// The open test of that name, or a new one if there is none or it `has_ended`.
    fn test(
        &mut self,
        line: Line,
        elapsed: f64,
        has_ended: impl Fn(&OpenTest) -> bool,
        context: &mut Context,
    ) -> &mut OpenTest {
        if self.open.len() > MAX_OPEN_TESTS {
            self.finish_all(context);
        }
        if self.open.get(line.title()).is_some_and(has_ended) {
            self.open.remove(line.title()).into_iter().for_each(|test| test.finish(context));
        }
        let test = self.open.entry(line.title().into()).or_insert_with(|| OpenTest {
            draft: context.begin(Scheme::Nuttcp, line, elapsed),
            stream: Stream::new(None, Direction::Up),
            sender: End::default(),
            receiver: End::default(),
            first_to_speak: None,
        });
        test.draft.absorb(line);
        test.draft.test.cut_short |= std::mem::take(&mut self.is_interrupted);
        for (_, figures) in OTHER_FIGURES.iter().filter(|(word, _)| line.text.contains(word)) {
            context.findings.leave_out(line.number, figures);
        }
        test
    }

    /// False if the line is not nuttcp's.
    pub fn read(&mut self, line: Line, context: &mut Context) -> bool {
        if line.text.contains("*** transfer interrupted ***") {
            self.is_interrupted = true;
            return true;
        }
        for (opening, basis) in [("nuttcp-t", Basis::Sender), ("nuttcp-r", Basis::Receiver)] {
            let Some((line, rest)) = line.at(opening) else { continue };
            let Some((name, _)) = rest.split_once(": ").filter(|(name, _)| !name.contains(' '))
            else {
                continue;
            };
            let title = name.strip_prefix('-').map(|name| format!("{name}:")).unwrap_or_default();
            let prefix = format!("{} {title}", line.prefix.trim_end());
            self.read_account(Line { prefix: &prefix, ..line }, basis, context);
            return true;
        }
        figures_in(line).is_some_and(|line| self.read_figures(line, context).is_some())
    }

    fn read_figures(&mut self, line: Line, context: &mut Context) -> Option<()> {
        // Running totals repeat the columns.
        let text = line.text.split(" Tot:").next()?.split(" total_megabytes").next()?;
        let fields = Fields(text.split_whitespace().collect());
        let (mut sample, agreement) = fields.amount()?;
        sample.loss = fields.loss();
        sample.retransmits = fields.get("retrans", "retrans");
        sample.window_bytes = fields.get("KB-cwnd", "cwnd").map(|kb: u32| kb.saturating_mul(1024));
        let cpu: [Option<f64>; 2] = [fields.get("%TX", "tx_cpu"), fields.get("%RX", "rx_cpu")];
        let is_total = cpu != [None, None] || text.contains("real_seconds=");
        let outlasts_intervals = |test: &OpenTest| {
            let first = test.stream.receiver.intervals.first();
            !is_total && first.is_some_and(|first| sample.end > 1.5 * first.seconds)
        };
        if context.may_be_cut && self.open.get(line.title()).is_some_and(outlasts_intervals) {
            return None;
        }
        let has_ended = |test: &OpenTest| {
            test.has_total() && !(is_total && test.is_summarised_by(&sample))
                || outlasts_intervals(test)
        };
        let test = self.test(line, sample.end, has_ended, context);
        let has_percent_lost = text.contains("%loss") || text.contains("data_loss=");
        if sample.loss.is_some() || has_percent_lost {
            test.draft.test.plan.transport = Transport::Udp;
        }
        if sample.loss.is_none() && has_percent_lost {
            context
                .findings
                .leave_out(line.number, "nuttcp's loss, where it has no count of datagrams");
        }
        if !is_total {
            let intervals = &mut test.stream.receiver.intervals;
            let start = intervals.last().map_or(0.0, |last| last.end);
            let end = ((start + sample.end) * 100.0).round() / 100.0;
            intervals.push(Sample { start, end, ..sample });
            return Some(());
        }
        // Without a server at the other end, a sender has only its own figures. So has a line
        // that was cut before the receiver's CPU use, unless it follows intervals.
        let is_senders = cpu[0].is_some() && cpu[1].is_none() && test.stream.receiver.is_empty();
        if context.accepts(&mut test.draft, line.number, agreement) {
            let basis = if is_senders { Basis::Sender } else { Basis::Receiver };
            test.stream.count_mut(basis).total = Some(sample);
        }
        [test.sender.report.cpu_percent, test.receiver.report.cpu_percent] = cpu;
        test.sender.report.connect_seconds = fields.get("msRTT", "rtt_ms").map(|ms: f64| ms / 1e3);
        if fields.after("Trans:", "tx_megabytes").is_some() {
            context.findings.leave_out(line.number, "nuttcp's megabytes sent, which have no time");
        }
        Some(())
    }

    fn read_account(&mut self, line: Line, basis: Basis, context: &mut Context) {
        let fields = Fields(line.text.split_whitespace().collect());
        let version = fields.0.get(1).and_then(|word| word.strip_prefix('v')?.strip_suffix(':'));
        let amount = fields.amount();
        let has_ended = |test: &OpenTest| {
            let end = if basis == Basis::Sender { &test.sender } else { &test.receiver };
            let is_over = test.has_total() && test.first_to_speak.is_none();
            let is_refused = line.text.contains("Error") && test.has_total();
            is_over
                || is_refused
                || (line.text.ends_with(": socket") && end.has_begun)
                || (amount.is_some() && test.stream.count(basis).total.is_some())
        };
        let test = self.test(line, 0.0, has_ended, context);
        if test.first_to_speak.is_none() {
            test.first_to_speak = Some(basis);
            test.draft.test.version = version.map(|version| printable(version, 20));
        }
        let end = if basis == Basis::Sender { &mut test.sender } else { &mut test.receiver };
        end.has_begun = true;
        end.report.absorb(line.text.into());
        end.report.lines.clear();
        let peer = fields.after("->", "host").or(fields.after("from", "accept"));
        let is_about_peer = line.text.contains("buflen=") || line.text.contains(": accept");
        end.peer = end.peer.take().or(peer.filter(|_| is_about_peer).map(|p| printable(p, 200)));
        test.read_settings(&fields);
        if let Some((sample, agreement)) = amount {
            let accepted = context.accepts(&mut test.draft, line.number, agreement);
            test.stream.count_mut(basis).total = accepted.then_some(sample);
        } else if let (Some(loss), Some(total)) = (fields.loss(), &mut test.stream.receiver.total) {
            total.loss = Some(loss);
        }
    }
}

impl OpenTest {
    fn has_total(&self) -> bool {
        self.stream.sender.total.or(self.stream.receiver.total).is_some()
    }

    /// A short line is part of the account above it only if it repeats that account's figures.
    fn is_summarised_by(&self, short: &Sample) -> bool {
        let is_same = |total: &Sample| {
            total.end == short.end
                && (total.bits_per_second - short.bits_per_second).abs() <= LAST_DIGIT_BITS
        };
        let totals = [self.stream.sender.total, self.stream.receiver.total];
        self.first_to_speak.is_some() && totals.iter().flatten().any(is_same)
    }

    fn read_settings(&mut self, fields: &Fields) {
        let plan = &mut self.draft.test.plan;
        let number = |key| fields.after("", key)?.parse::<u32>().ok();
        if let Some(length) = number("buflen") {
            plan.length_bytes = Some(length).filter(|bytes| *bytes != DEFAULT_BUFFER_BYTES);
            plan.streams = number("nstream").unwrap_or(1).max(1);
            let is_udp = fields.0.iter().any(|word| ["udp", "mode=udp"].contains(word));
            plan.transport = if is_udp { Transport::Udp } else { Transport::Tcp };
        }
        let limit = match fields.0[..] {
            [_, "rate", "limit", "=", megabits, "Mbps", ..] => megabits.parse().ok(),
            _ => fields.get::<f64>("", "rate_limit"),
        };
        let limit = limit.map(|megabits| (megabits * 1e6) as u64);
        plan.rate_bits_per_second = limit.filter(|rate| *rate > 0).or(plan.rate_bits_per_second);
        let tcp = &mut self.stream.tcp;
        tcp.mss_bytes = number("mss").or(tcp.mss_bytes);
        let plain = fields.0.windows(3).find(|words| words[..2] == ["cwnd", "="]);
        let window = plain.and_then(|words| words[2].parse().ok()).or(number("cwnd"));
        let window = window.map(|kibibytes| u64::from(kibibytes) * 1024);
        tcp.congestion_window_bytes = window.or(tcp.congestion_window_bytes);
    }

    fn finish(mut self, context: &mut Context) {
        let is_alone = !self.sender.has_begun && !self.draft.was_typed_as_client();
        let (role, direction) = match self.first_to_speak {
            Some(Basis::Sender) => (Role::Client, Direction::Up),
            Some(_) if is_alone => (Role::Server, Direction::Up),
            Some(_) => (Role::Client, Direction::Down),
            None => (Role::Client, self.draft.unsaid_direction(context.hints)),
        };
        let (test, sender) = (&mut self.draft.test, Role::sender_of(direction));
        let (sent, received) = (self.sender.report, self.receiver.report);
        let peers = (self.sender.peer, self.receiver.peer);
        (test.host, test.source) =
            if direction == Direction::Up { peers } else { (peers.1, peers.0) };
        for (role, report, buffer_bytes) in [
            (sender, &sent, sent.send_buffer_bytes),
            (sender.other(), &received, received.receive_buffer_bytes),
        ] {
            let cpu = |total_percent| (role, Cpu { total_percent, ..Cpu::default() });
            test.cpu.extend(report.cpu_percent.map(cpu));
            test.buffer_bytes.extend(buffer_bytes.map(|bytes| (role, bytes)));
        }
        test.role = role;
        test.error = sent.error.or(received.error).map(|error| printable(&error, 200));
        self.stream.direction = direction;
        self.stream.tcp.retransmits = sent.retransmits;
        self.stream.tcp.base_rtt_seconds = sent.connect_seconds.or(received.connect_seconds);
        test.streams.push(self.stream);
        context.finish(self.draft);
    }
}
