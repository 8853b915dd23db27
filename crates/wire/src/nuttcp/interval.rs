//! The line that a receiver writes for each interval, and the columns it shares with the result.

use super::{Format, Megabytes, Params, scan};
use model::{Interval, units::rate_of};

/// The line that follows a receiving server's last interval.
pub const END_OF_INTERVALS: &str = "DONE";

/// Datagrams lost out of those sent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Loss {
    pub lost: u64,
    pub sent: u64,
}

impl Loss {
    pub fn percent(self) -> f64 {
        if self.sent == 0 { 0.0 } else { 100.0 * self.lost as f64 / self.sent as f64 }
    }

    /// nuttcp shows more digits of a loss that would round to nothing.
    pub fn decimals(self) -> usize {
        if self.lost > 0 && self.percent() < 0.1 { 5 } else { 2 }
    }

    /// The drop and loss columns. An interval's are padded, and marked as estimates.
    pub fn columns(self, format: Format, of_interval: bool) -> String {
        let (Self { lost, sent }, percent, decimals) = (self, self.percent(), self.decimals());
        let (drops, loss) = match (format.has(Format::PARSE), of_interval) {
            (true, _) => (format!(" drop={lost} pkt={sent}"), format!(" data_loss={percent:.5}")),
            (false, true) => (
                format!(" {lost:5} / {sent:5} ~drop/pkt"),
                format!(" {percent:5.decimals$} ~%loss"),
            ),
            (false, false) => {
                (format!(" {lost} / {sent} drop/pkt"), format!(" {percent:.decimals$} %loss"))
            }
        };
        [(drops, Format::NO_DROPS), (loss, Format::NO_LOSS)]
            .into_iter()
            .filter_map(|(column, hidden_by)| (!format.has(hidden_by)).then_some(column))
            .collect()
    }
}

/// What arrived in a stretch of time.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub struct Span {
    pub bytes: u64,
    pub seconds: f64,
    pub loss: Option<Loss>,
    pub retransmits: Option<u64>,
    pub congestion_window_bytes: Option<u64>,
    pub max_jitter_seconds: Option<f64>,
}

impl Span {
    /// A receiver's interval, if nuttcp would print it: it leaves out a last, shorter one.
    pub fn of(interval: &Interval, params: &Params) -> Option<Self> {
        let seconds = interval.end - interval.start;
        let loss = interval.udp.filter(|_| params.is_stamped()).and_then(|udp| {
            // Before the first datagram there is no number, and so no gap.
            let lost = udp.lost.or((udp.datagrams == 0).then_some(0))?;
            Some(Loss { lost, sent: lost.saturating_add(udp.datagrams) })
        });
        let retransmits = interval.tcp.map(|tcp| tcp.retransmits);
        let span = Self {
            bytes: interval.bytes,
            seconds,
            loss,
            retransmits,
            congestion_window_bytes: interval.tcp.map(|tcp| tcp.congestion_window_bytes),
            max_jitter_seconds: interval
                .udp
                .and_then(|udp| udp.jitter_seconds)
                .filter(|_| params.jitter),
        };
        (seconds >= 0.75 * params.interval?.as_secs_f64()).then_some(span)
    }

    /// The start of an interval or result line. `keys` name the three figures for `-fparse`.
    pub fn rate_columns(&self, format: Format, keys: [&str; 3]) -> String {
        let (megabytes, seconds) = (Megabytes::of(self.bytes).0, self.seconds);
        let mbps = rate_of(self.bytes, seconds) / 1e6;
        let [size, time, rate] = keys;
        match format.has(Format::PARSE) {
            true => format!("{size}={megabytes:.4} {time}={seconds:.2} {rate}={mbps:.4}"),
            false => format!("{megabytes:10.4} MB / {seconds:6.2} sec = {mbps:9.4} Mbps"),
        }
    }

    /// The columns of UDP or of TCP, of an interval line or else of the result line.
    pub fn count_columns(&self, format: Format, of_interval: bool) -> String {
        let loss = self.loss.map(|loss| loss.columns(format, of_interval));
        let width = if of_interval { 5 } else { 0 };
        let shown = self.retransmits.filter(|_| !format.has(Format::NO_RETRANSMITS));
        let retransmits = shown.map(|count| match format.has(Format::PARSE) {
            true => format!(" retrans={count}"),
            false => format!(" {count:width$} retrans"),
        });
        let shown = self.congestion_window_bytes.filter(|_| format.has(Format::WINDOW));
        let window = shown.map(|bytes| match format.has(Format::PARSE) {
            true => format!(" cwnd={}", bytes / 1024),
            false => format!(" {:1$} KB-cwnd", bytes / 1024, if of_interval { 6 } else { 0 }),
        });
        let jitter = self.max_jitter_seconds.map(|seconds| match format.has(Format::PARSE) {
            true => format!(" msmaxjitter={:.4}", seconds * 1e3),
            false => format!(" {:.4} msMaxJitter", seconds * 1e3),
        });
        [loss, retransmits, window, jitter].into_iter().flatten().collect()
    }

    /// Adds the next interval to this running total, and returns that interval's line.
    pub fn line_for(&mut self, next: &Self, format: Format, datagram_bytes: u32) -> String {
        let loss_so_far = self.loss.unwrap_or_default();
        *self = Self {
            bytes: self.bytes.saturating_add(next.bytes),
            seconds: self.seconds + next.seconds,
            loss: next.loss.map(|loss| Loss {
                lost: loss.lost.saturating_add(loss_so_far.lost),
                sent: loss.sent.saturating_add(loss_so_far.sent),
            }),
            retransmits: next.retransmits.map(|n| n.saturating_add(self.retransmits.unwrap_or(0))),
            ..Self::default()
        };
        let (parse, running) = (format.has(Format::PARSE), format.has(Format::RUNNING_TOTAL));
        let mut line = next.rate_columns(format, ["megabytes", "real_sec", "rate_Mbps"]);
        line += &next.count_columns(format, true);
        if running {
            line += if parse { " " } else { " Tot: " };
            let keys = ["total_megabytes", "total_real_sec", "total_rate_Mbps"];
            line += &(self.rate_columns(format, keys) + &self.count_columns(format, true));
        }
        let sent_column = |span: &Self, key: &str, label: &str| {
            let loss = span.loss.filter(|_| format.has(Format::SENT_TOO))?;
            let megabytes = Megabytes::of(loss.sent.saturating_mul(datagram_bytes.into())).0;
            Some(match parse {
                true => format!(" {key}={megabytes:.4}"),
                false => format!(" {label}: {megabytes:10.4} MB"),
            })
        };
        line.extend(sent_column(next, "tx_megabytes", "Trans"));
        line.extend(sent_column(self, "tx_total_megabytes", "Tot").filter(|_| running));
        line
    }
}

/// An interval as a server reported it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct IntervalLine {
    /// To the nearest 105 bytes.
    pub bytes: u64,
    pub seconds: f64,
    pub loss: Option<Loss>,
    pub max_jitter_seconds: Option<f64>,
}

impl IntervalLine {
    pub fn parse(line: &str) -> Option<Self> {
        if line.starts_with("nuttcp") {
            return None;
        }
        let bytes = Megabytes(scan::amount(line, "megabytes=", " MB /")?).bytes();
        let rounded_seconds = scan::amount(line, "real_sec=", " sec =")?;
        let bytes_per_second = scan::amount(line, "rate_Mbps=", " Mbps")? * 125_000.0;
        let loss = || {
            let (lost, sent): (i64, u64) = match line.split_once(" ~drop/pkt") {
                Some((counts, _)) => {
                    let (lost, sent) = counts.rsplit_once('/')?;
                    (lost.split_whitespace().next_back()?.parse().ok()?, sent.trim().parse().ok()?)
                }
                None => (scan::after(line, " drop=")?, scan::after(line, " pkt=")?),
            };
            // Reordering across the end of an interval makes nuttcp's count negative.
            Some(Loss { lost: u64::try_from(lost).unwrap_or(0).min(sent), sent })
        };
        let seconds = precise_seconds(bytes, bytes_per_second, rounded_seconds);
        let jitter_ms = scan::amount(line, "msmaxjitter=", " msMaxJitter");
        Some(Self {
            bytes,
            seconds,
            loss: loss(),
            max_jitter_seconds: jitter_ms.map(|ms| ms / 1e3),
        })
    }
}

/// Times are printed to a hundredth of a second, but the rate beside them implies more digits.
pub(super) fn precise_seconds(bytes: u64, bytes_per_second: f64, rounded_seconds: f64) -> f64 {
    let implied = bytes as f64 / bytes_per_second;
    if (implied - rounded_seconds).abs() <= 0.006 { implied } else { rounded_seconds }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn format(options: &[Format]) -> Format {
        let mut format = Format::default();
        options.iter().for_each(|option| format.set(*option, true));
        format
    }

    #[test]
    fn lines_are_those_of_nuttcp() {
        let tcp = Span { bytes: 327_680, seconds: 0.5, retransmits: Some(0), ..Span::default() };
        assert_eq!(
            Span::default().line_for(&tcp, format(&[]), 0),
            "    0.3125 MB /   0.50 sec =    5.2429 Mbps     0 retrans"
        );
        let loss = Some(Loss { lost: 0, sent: 6 });
        let udp = Span { bytes: 49_152, seconds: 0.4, loss, ..Span::default() };
        let mut total = Span::default();
        assert_eq!(
            total.line_for(&udp, format(&[]), 8192),
            "    0.0469 MB /   0.40 sec =    0.9830 Mbps     0 /     6 ~drop/pkt  0.00 ~%loss"
        );
        let all = format(&[Format::PARSE, Format::RUNNING_TOTAL, Format::SENT_TOO]);
        assert_eq!(
            total.line_for(&udp, all, 8192),
            "megabytes=0.0469 real_sec=0.40 rate_Mbps=0.9830 drop=0 pkt=6 data_loss=0.00000 \
             total_megabytes=0.0938 total_real_sec=0.80 total_rate_Mbps=0.9830 drop=0 pkt=12 \
             data_loss=0.00000 tx_megabytes=0.0469 tx_total_megabytes=0.0938"
        );
    }

    #[test]
    fn a_line_reads_back_in_every_format() {
        let loss = Some(Loss { lost: 1, sent: 2001 });
        let span = Span { bytes: 2_048_000, seconds: 0.503_2, loss, ..Span::default() };
        for options in [&[][..], &[Format::PARSE], &[Format::RUNNING_TOTAL, Format::SENT_TOO]] {
            let line = Span::default().line_for(&span, format(options), 1024);
            let read = IntervalLine::parse(&line).unwrap();
            assert!(read.bytes.abs_diff(span.bytes) <= 53, "{line}");
            assert!((read.seconds - span.seconds).abs() < 1e-4, "{line}");
            assert_eq!(read.loss, loss);
        }
    }

    #[test]
    fn an_idle_interval_keeps_its_length_and_loss_is_never_negative() {
        let line = "    0.0000 MB /   1.00 sec =    0.0000 Mbps    -1 /     0 ~drop/pkt";
        let idle = IntervalLine {
            bytes: 0,
            seconds: 1.0,
            loss: Some(Loss::default()),
            max_jitter_seconds: None,
        };
        assert_eq!(IntervalLine::parse(line), Some(idle));
    }
}
