//! The lines that start with a stream's number in brackets, which iperf3 and iperf2 write alike.

use super::rounded::{Agreement, Rounded, reconcile};
use crate::import::{
    builder::{Loss, Sample},
    ip_address,
};
use model::{Basis, Role, Scheme};
use std::net::SocketAddr;

/// `[  5]`, `[ *1]`, `[SUM]`, `[SUM-4]`, or `[  5][TX-C]`.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub(super) struct Tag {
    /// `None` for a sum.
    pub id: Option<u32>,
    /// How many streams iperf2 says that a sum has.
    pub summed: Option<u16>,
    /// iperf2's star, for data towards the client.
    pub is_reverse: bool,
    /// In iperf3's two-way test: which end wrote the line, and whether it sent.
    pub writer: Option<(Role, Basis)>,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Report {
    pub sample: Sample,
    pub agreement: Agreement,
    /// iperf3's last column on a total.
    pub label: Option<Basis>,
    /// Which end has these columns, if only one does.
    pub columns_of: Option<Basis>,
    /// A lone number: iperf3's retransmits, or its datagrams sent.
    pub count: Option<u64>,
    pub omitted: bool,
    /// It has columns that a sample has no place for.
    pub has_more: bool,
    /// The program, if only one writes such a line.
    pub program: Option<Scheme>,
}

pub(super) enum Body<'a> {
    Heading(&'a str),
    Connection {
        ends: [SocketAddr; 2],
        program: Scheme,
        remarks: &'a str,
    },
    Report(Box<Report>),
    Reordered {
        count: u64,
        from_start: bool,
    },
    Sent(u64),
    Mss(u32),
    /// iperf2's heading above the figures that the server sent back.
    ServerReport,
    /// It holds no figure.
    Remark,
    /// A histogram or the like.
    OtherFigures,
}

/// The text before the tag, the tag, and what follows it.
pub(super) fn parse(line: &str) -> Option<(&str, Tag, Body<'_>)> {
    line.match_indices('[').take(8).find_map(|(at, _)| {
        let (name, mut rest) = line[at + 1..].split_once(']')?;
        let mut tag = Tag { is_reverse: name.contains('*'), ..Tag::default() };
        let name = name.trim().trim_start_matches('*');
        tag.summed = name.strip_prefix("SUM-").and_then(|count| count.parse().ok());
        let role = rest.strip_prefix('[').and_then(|rest| rest.split_once(']'));
        if let Some((role, after)) = role {
            let basis = if role.starts_with("TX") { Basis::Sender } else { Basis::Receiver };
            let end = if role.ends_with('S') { Role::Server } else { Role::Client };
            (tag.writer, rest) = (role.contains("X-").then_some((end, basis)), after);
        }
        let body = match name {
            "ID" | "SUM-cnt" => Body::Heading(rest),
            "CT" => Body::OtherFigures,
            // Both directions added up.
            _ if name.starts_with("FD") => body(rest).map(|_| Body::OtherFigures)?,
            _ if name.starts_with("SUM") => body(rest)?,
            _ => {
                tag.id = Some(name.parse().ok()?);
                body(rest)?
            }
        };
        Some((&line[..at], tag, body))
    })
}

fn body(text: &str) -> Option<Body<'_>> {
    let words: Vec<_> = text.split_whitespace().collect();
    let address = |host, port: &str| Some(SocketAddr::new(ip_address(host)?, port.parse().ok()?));
    Some(match words[..] {
        ["local", own, "port", own_port, "connected", word, far, "port", far_port, ..] => {
            Body::Connection {
                ends: [address(own, own_port)?, address(far, far_port)?],
                program: if word == "to" { Scheme::Iperf3 } else { Scheme::Iperf2 },
                remarks: text,
            }
        }
        ["Sent", count, "datagrams"] => Body::Sent(count.parse().ok()?),
        ["MSS", "size", bytes, "bytes", ..] => Body::Mss(bytes.parse().ok()?),
        ["Server", "Report:"] => Body::ServerReport,
        [_, "statistics", "not", "available)"] => Body::Remark,
        _ => {
            let at = words.iter().take(4).position(|word| *word == "sec")?;
            let span = words[..at].concat();
            let (start, end) = span.split_once('-')?;
            let decimals = end.split_once(['.', ',']).map_or(0, |(_, decimals)| decimals.len());
            let (start, end) = (Rounded::parse(start)?, Rounded::parse(end)?);
            match words[at + 1..] {
                [count, "datagrams", "received", "out-of-order", ..] => {
                    Body::Reordered { count: count.parse().ok()?, from_start: start.value == 0.0 }
                }
                [size, size_unit, rate, rate_unit, ref columns @ ..]
                    if rate_unit.contains("/s") =>
                {
                    let bytes = Rounded::bytes(size, size_unit)?;
                    let rate = Rounded::bytes(rate, rate_unit.strip_suffix("/sec")?)?;
                    let (sample, agreement) = reconcile(bytes, end.since(start), rate);
                    let sample = Sample { start: start.value, end: end.value, ..sample };
                    let mut report = report(sample, agreement, columns);
                    report.program = report.program.or((decimals != 2).then_some(Scheme::Iperf2));
                    Body::Report(Box::new(report))
                }
                [first, ..] if first.starts_with(char::is_alphabetic) => Body::OtherFigures,
                _ => return None,
            }
        }
    })
}

fn report(sample: Sample, agreement: Agreement, columns: &[&str]) -> Report {
    let mut report = Report {
        sample,
        agreement,
        label: None,
        columns_of: None,
        count: None,
        omitted: columns.contains(&"(omitted)"),
        has_more: false,
        program: None,
    };
    let label = columns.iter().position(|word| ["sender", "receiver", "(omitted)"].contains(word));
    let (columns, label) = columns.split_at(label.unwrap_or(columns.len()));
    report.label = match label.first() {
        Some(&"sender") => Some(Basis::Sender),
        Some(&"receiver") => Some(Basis::Receiver),
        _ => None,
    };
    let window = |size, unit| Rounded::bytes(size, unit).map(|bytes| bytes.value as u32);
    let is_pair =
        |word: &str| word.split('/').all(|n| n.parse::<u64>().is_ok()) && word.contains('/');
    match *columns {
        [] => {}
        [count] if count.parse::<u64>().is_ok() => {
            (report.count, report.program) = (count.parse().ok(), Some(Scheme::Iperf3));
        }
        [count, size, unit] if window(size, unit).is_some() => {
            report.sample.retransmits = count.parse().ok();
            report.sample.window_bytes = window(size, unit);
            (report.columns_of, report.program) = (Some(Basis::Sender), Some(Scheme::Iperf3));
        }
        _ if loss(columns).is_some() => {
            report.sample.loss = loss(columns);
            report.columns_of = Some(Basis::Receiver);
            report.has_more = columns.last().is_some_and(|word| !word.ends_with("%)"));
        }
        [writes, ref rest @ ..] if is_pair(writes) => {
            enhanced_sender(&mut report.sample, rest);
            (report.columns_of, report.program) = (Some(Basis::Sender), Some(Scheme::Iperf2));
            report.has_more = true;
        }
        _ => {
            let reads = columns.iter().any(|word| word.contains('=') && word.contains(':'));
            report.columns_of = reads.then_some(Basis::Receiver);
            report.program = reads.then_some(Scheme::Iperf2);
            report.has_more = true;
        }
    }
    report.program = report.label.map(|_| Scheme::Iperf3).or(report.program);
    report
}

/// `0.012 ms  3/ 893 (0.34%)`. iperf2's sums have no jitter.
fn loss(columns: &[&str]) -> Option<Loss> {
    let (jitter, counts) = match columns {
        [jitter, "ms", counts @ ..] => (Rounded::parse(jitter), counts),
        counts => (None, counts),
    };
    let counts = counts[..counts.len().min(4)].join(" ");
    let (counts, percent) = counts.split_once('(')?;
    let (lost, total) = counts.split_once('/').filter(|_| percent.contains('%'))?;
    // A datagram that comes after its interval makes the count negative.
    let count = |text: &str| text.trim().parse::<i64>().ok().map(|count| count.max(0) as u64);
    let jitter_seconds = jitter.map(|milliseconds| milliseconds.value / 1e3);
    Some(Loss { lost: count(lost)?, total: count(total)?, jitter_seconds })
}

/// iperf2's `Rtry  Cwnd/RTT`: `3  144K/8278 us`, and in 2.2 `3  9K(6)/144K(99)/8278(12) us`.
fn enhanced_sender(sample: &mut Sample, columns: &[&str]) {
    if columns.contains(&"pps") {
        return;
    }
    sample.retransmits = columns.first().and_then(|count| count.parse().ok());
    let state = columns.get(1).filter(|word| word.ends_with("us") || columns.get(2) == Some(&"us"));
    let mut parts = state.into_iter().flat_map(|state| state.rsplit('/')).map(|part| {
        part.split(|c: char| !c.is_ascii_digit()).next()?.parse::<u32>().ok().filter(|n| *n > 0)
    });
    sample.rtt_microseconds = parts.next().flatten();
    sample.window_bytes = parts.next().flatten().map(|kibibytes| kibibytes.saturating_mul(1024));
}
