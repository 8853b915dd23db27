//! A log's lines as the programs wrote them, before a terminal, a script or a mail changed them.

use super::time;
use std::borrow::Cow;

/// No program writes a longer line of figures, and each word of one takes memory.
pub(super) const MAX_LINE_BYTES: usize = 4096;
/// Mail is wrapped at 65 to 80 columns.
const MIN_WRAP_COLUMNS: usize = 60;
/// The words without digits that follow the first figure of a line, in lower case.
const UNITS: &str = "sender receiver (omitted) sec ms us pps pkts mbps kb/sec %tx %rx %loss \
                     ~%loss drop/pkt ~drop/pkt retrans host-retrans kb-cwnd msrtt mb tot: trans:";

pub(super) fn has_rate(line: &str) -> bool {
    let has = |unit: &str| line.contains(unit);
    (has("its/sec") || has("ytes/sec") || has("rate_Mbps=") || has(" MB /"))
        && line.contains(|c: char| c.is_ascii_digit())
}

/// Without a terminal's colours, and with plain spaces for tabs and those of web pages.
pub(super) fn without_escapes(line: &str) -> Cow<'_, str> {
    if !line.contains(['\x1b', '\t', '\u{a0}']) {
        return line.into();
    }
    let mut parts = line.split("\x1b[");
    let first = parts.next().unwrap_or_default();
    let rest =
        parts.map(|part| part.split_once(|c: char| c.is_ascii_alphabetic()).map_or("", |p| p.1));
    (first.to_owned() + &rest.collect::<String>()).replace(['\t', '\u{a0}'], " ").into()
}

/// Without the marks of a mail's quotation or a comment.
pub(super) fn unquoted(text: &str) -> &str {
    text.trim_start_matches(['>', ' ']).trim_start_matches("# ")
}

/// The rest of `line`, if it was wrapped between two words and `next` holds what followed.
pub(super) fn continuation<'a>(line: &str, next: &'a str) -> Option<&'a str> {
    let next = unquoted(next).trim();
    let first = next.split(' ').next().filter(|word| !word.is_empty() && !word.starts_with('['))?;
    // The padding before a label goes with the wrap, and leaves a short line.
    let was_full =
        line.len() + 1 + first.len() > MIN_WRAP_COLUMNS || ["sender", "receiver"].contains(&next);
    let continues = [continues_connection, continues_settings, continues_figures];
    let fits = line.len() + next.len() < MAX_LINE_BYTES;
    (was_full && fits && continues.iter().any(|continues| continues(line, next))).then_some(next)
}

/// iperf2 puts remarks in brackets and a date after the addresses.
fn continues_connection(line: &str, next: &str) -> bool {
    let Some((_, rest)) = line.split_once("] local ") else { return false };
    let lacks_address = rest.split_whitespace().count() < 8;
    let ends_in_date = rest.rsplit(' ').take(2).any(|word| word == "on");
    let ends_in_remark = rest.rfind('(') > rest.rfind(')');
    let is_remark = next.starts_with('(') || next.starts_with("on 20");
    (lacks_address || ends_in_date || ends_in_remark || is_remark) && !next.contains('[')
}

fn continues_settings(line: &str, next: &str) -> bool {
    let is_ending = ["test", "to send", "tos "].iter().any(|words| next.contains(words));
    line.contains("Starting Test: ") && !line.contains(" tos ") && is_ending && !next.contains(':')
}

/// Bare numbers are not taken, as scripts print counters and dates between tests.
fn continues_figures(line: &str, next: &str) -> bool {
    let has_digit = |word: &str| word.contains(|c: char| c.is_ascii_digit());
    let is_unit = |word: &str| {
        let word = word.to_ascii_lowercase();
        UNITS.split(' ').any(|unit| unit == word)
            || ["bytes", "bytes/sec", "bits/sec", "%)"].iter().any(|end| word.ends_with(end))
            || (word.contains('=') && has_digit(&word))
    };
    let is_column = |word: &str| is_unit(word) || word == "/" || word == "=" || has_digit(word);
    // nuttcp's running totals repeat the columns with which its lines begin.
    let own = if line.ends_with("Tot:") { "" } else { next.split("Tot:").next().unwrap_or(next) };
    let begins_line = own.contains(" MB /")
        || own.split(' ').any(|word| word.starts_with("megabytes="))
        || own.contains('[')
        || time::has_clock(own);
    let marks = [" sec ", " real seconds", "megabytes="];
    next.split_whitespace().all(is_column)
        && next.split_whitespace().any(is_unit)
        && !begins_line
        && marks.iter().any(|mark| line.contains(mark))
}
