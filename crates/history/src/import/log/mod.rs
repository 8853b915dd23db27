//! The text that iperf3, iperf2 and nuttcp print, among whatever else a terminal or a script
//! put in the file. This module hands each line to the reader of its program.

mod command;
mod context;
mod iperf2;
mod iperf3;
mod lines;
mod nuttcp;
mod report;
mod rounded;
mod time;

pub(super) use context::{BOUNCEBACK, MORE_COLUMNS, OMITTED};

use super::{Findings, Hints};
use context::{Context, Line};
use lines::{MAX_LINE_BYTES, has_rate};
use model::Scheme;
use report::Body;
use std::{borrow::Cow, ops::Range};

/// How the lines begin whose date is that of a kernel's build or an earlier login.
const NOT_DATES: [&str; 8] =
    ["Linux", "Darwin", "FreeBSD", "OpenBSD", "NetBSD", "SunOS", "CYGWIN", "Last login"];

#[derive(Default)]
struct Readers {
    iperf3: iperf3::Reader,
    iperf2: iperf2::Reader,
    nuttcp: nuttcp::Reader,
    /// Which iperf wrote the latest line that only one of them writes.
    iperf: Option<Scheme>,
    /// The stream whose next figures are those of iperf2's `Server Report:`.
    awaited_report: Option<u32>,
}

/// Reads all of `text` but the `documents`, which are in order.
pub(super) fn parse(
    text: &str,
    documents: &[Range<usize>],
    hints: &Hints,
    findings: &mut Findings,
) {
    let (mut readers, mut context) = (Readers::default(), Context::new(hints, findings));
    let mut documents = documents.iter().peekable();
    let mut end = 0;
    // The latest line, its number and its end. It waits in case the next one continues it.
    let mut held: (Cow<str>, usize, usize) = Default::default();
    for (number, line) in (1..).zip(text.split_inclusive('\n')) {
        let start = end;
        end += line.len();
        while documents.next_if(|document| document.end <= start).is_some() {}
        if documents.peek().is_some_and(|document| document.start < end) {
            continue;
        }
        // Ansible and scripts log a program's whole output as one quoted string.
        for part in line.trim_end().split(if has_rate(line) { "\\n" } else { "\n" }) {
            if part.len() <= MAX_LINE_BYTES {
                let plain = lines::without_escapes(part.trim_end());
                if let Some(rest) = lines::continuation(&held.0, &plain) {
                    held = (format!("{} {rest}", held.0).into(), held.1, end);
                    continue;
                }
                let (plain, number, end) = std::mem::replace(&mut held, (plain, number, end));
                readers.read(Line { number, prefix: "", text: &plain }, &text[end..], &mut context);
            } else if has_rate(part) {
                context.not_understood(number);
            }
        }
    }
    context.may_be_cut = !text.ends_with('\n');
    readers.read(Line { number: held.1, prefix: "", text: &held.0 }, "", &mut context);
    readers.iperf3.finish_all(&mut context);
    readers.iperf2.finish_all(&mut context);
    readers.nuttcp.finish_all(&mut context);
}

impl Readers {
    fn read(&mut self, line: Line, below: &str, context: &mut Context) {
        if line.text.is_empty() {
            return;
        }
        if let Some((prefix, tag, body)) = report::parse(line.text) {
            let line = Line { prefix, text: &line.text[prefix.len()..], ..line };
            if self.lacks_reported_columns(tag, &body) {
                return context.not_understood(line.number);
            }
            // Cut after one more number, a line of iperf2's has the columns of iperf3's.
            let is_unsure = context.may_be_cut
                && matches!(&body, Body::Report(report) if report.label.is_none());
            if !is_unsure || self.iperf.is_none() {
                self.iperf = program_of(tag, &body).or(self.iperf);
            }
            if self.iperf.is_none() && !matches!(body, Body::Heading(_)) {
                self.iperf = Some(program_below(below));
            }
            match self.iperf {
                Some(Scheme::Iperf2) => self.iperf2.read_stream(line, tag, body, context),
                _ => self.iperf3.read_stream(line, tag, body, context),
            }
        } else if self.iperf2.read(line, context) {
            self.iperf = Some(Scheme::Iperf2);
        } else if self.iperf3.read(line, context) {
            self.iperf = Some(Scheme::Iperf3);
        } else if !self.nuttcp.read(line, context) {
            self.read_other(line, context);
        }
        context.pass(line);
    }

    /// A server's report that was cut before its loss would pass for another test's total.
    fn lacks_reported_columns(&mut self, tag: report::Tag, body: &Body) -> bool {
        match body {
            Body::ServerReport => {
                self.awaited_report = tag.id.or(self.awaited_report);
                false
            }
            Body::Report(report) => {
                let is_awaited = self.awaited_report.take().is_some_and(|id| tag.id == Some(id));
                is_awaited && report.sample.loss.is_none()
            }
            _ => false,
        }
    }

    fn read_other(&mut self, line: Line, context: &mut Context) {
        let commands = command::all_in(line.text);
        if let Some(command) = commands.first() {
            self.iperf3.finish_all(context);
            self.iperf2.end_session();
            self.iperf = Some(command.scheme).filter(|scheme| *scheme == Scheme::Iperf3);
        }
        if !commands.is_empty() || command::has_prompt(line.text) {
            self.nuttcp.finish_all(context);
            context.commands = commands;
        } else if has_rate(line.text) || is_cut_report(line.text) {
            context.not_understood(line.number);
        }
        if !NOT_DATES.iter().any(|start| line.text.contains(start)) {
            context.date = time::find(line.text, &context.hints.zone).or(context.date);
        }
    }
}

fn is_cut_report(line: &str) -> bool {
    line.starts_with('[') && line.contains(" sec ") && line.contains('-')
}

fn program_of(tag: report::Tag, body: &Body) -> Option<Scheme> {
    match body {
        _ if tag.writer.is_some() => Some(Scheme::Iperf3),
        _ if tag.is_reverse => Some(Scheme::Iperf2),
        Body::Connection { program, .. } => Some(*program),
        Body::Report(report) => report.program,
        Body::Heading(text) if text.contains("Bitrate") || text.contains("Retr") => {
            Some(Scheme::Iperf3)
        }
        _ => None,
    }
}

/// Intervals without their opening lines can be either program's. Only iperf3 ends them with a
/// row of dashes and labelled totals.
fn program_below(text: &str) -> Scheme {
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        let line = line.get(..MAX_LINE_BYTES).unwrap_or(line);
        match report::parse(line).map(|(_, tag, body)| program_of(tag, &body)) {
            Some(Some(program)) => return program,
            Some(None) => {}
            None if line.contains("- - - - -") => return Scheme::Iperf3,
            None => break,
        }
    }
    Scheme::Iperf2
}
