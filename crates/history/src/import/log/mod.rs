//! The text that iperf3, iperf2 and nuttcp print, among whatever else a terminal or a script
//! put in the file. This module hands each line to the reader of its program.

mod command;
mod context;
mod iperf2;
mod iperf3;
mod nuttcp;
mod report;
mod rounded;
mod time;

pub(super) use context::{BOUNCEBACK, MORE_COLUMNS, OMITTED};

use super::{Findings, Hints};
use context::{Context, Line};
use model::Scheme;
use report::Body;
use std::{borrow::Cow, ops::Range};

/// No program writes a longer line of figures, and each word of one takes memory.
const MAX_LINE_BYTES: usize = 4096;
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
    for (number, line) in (1..).zip(text.split_inclusive('\n')) {
        let start = end;
        end += line.len();
        while documents.next_if(|document| document.end <= start).is_some() {}
        if documents.peek().is_some_and(|document| document.start < end) {
            continue;
        }
        // Ansible and scripts log a program's whole output as one quoted string.
        for part in line.split(if has_rate(line) { "\\n" } else { "\n" }) {
            if part.len() <= MAX_LINE_BYTES {
                let plain = without_escapes(part.trim_end());
                readers.read(Line { number, prefix: "", text: &plain }, &text[end..], &mut context);
            } else if has_rate(part) {
                context.not_understood(number);
            }
        }
    }
    readers.iperf3.finish_all(&mut context);
    readers.iperf2.finish_all(&mut context);
    readers.nuttcp.finish_all(&mut context);
}

fn has_rate(line: &str) -> bool {
    let has = |unit: &str| line.contains(unit);
    (has("its/sec") || has("ytes/sec") || has("rate_Mbps=") || has(" MB /"))
        && line.contains(|c: char| c.is_ascii_digit())
}

/// Without a terminal's colours, and with plain spaces for tabs and those of web pages.
fn without_escapes(line: &str) -> Cow<'_, str> {
    if !line.contains(['\x1b', '\t', '\u{a0}']) {
        return line.into();
    }
    let mut parts = line.split("\x1b[");
    let first = parts.next().unwrap_or_default();
    let rest =
        parts.map(|part| part.split_once(|c: char| c.is_ascii_alphabetic()).map_or("", |p| p.1));
    (first.to_owned() + &rest.collect::<String>()).replace(['\t', '\u{a0}'], " ").into()
}

impl Readers {
    fn read(&mut self, line: Line, below: &str, context: &mut Context) {
        if line.text.is_empty() {
            return;
        }
        if let Some((prefix, tag, body)) = report::parse(line.text) {
            let line = Line { prefix, text: &line.text[prefix.len()..], ..line };
            self.iperf = program_of(tag, &body).or(self.iperf);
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
        if line.text.contains(':') && !NOT_DATES.iter().any(|start| line.text.contains(start)) {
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
