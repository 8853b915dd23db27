//! The lines in which an end gives its account of a test, and what a client reads out of them.

use super::{Format, Loss, Params, Version, interval::precise_seconds, scan};
use model::{Cpu, PROGRAM, Role, text::printable, units::rate_of};
use std::{net::IpAddr, time::Duration};

/// nuttcp's unit of size, 2^20 bytes, which it prints to four decimals.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Megabytes(pub f64);

impl Megabytes {
    const BYTES: f64 = 1_048_576.0;
    /// The most that rounding to four decimals can add or take away.
    pub const ROUNDING_BYTES: u64 = 53;

    pub fn of(bytes: u64) -> Self {
        Self(bytes as f64 / Self::BYTES)
    }

    pub fn bytes(self) -> u64 {
        (self.0 * Self::BYTES).round() as u64
    }
}

/// Writes one end's lines, each with its prefix and line end.
#[derive(Debug, Clone)]
pub struct LineFormatter {
    prefix: String,
    sends: bool,
    parse: bool,
    shows_window: bool,
}

impl LineFormatter {
    /// `name` is the identifier of `-I`.
    pub fn new(params: &Params, role: Role, name: Option<&str>) -> Self {
        let sends = role.sends() == params.direction;
        let name = name.map(|name| format!("-{name}")).unwrap_or_default();
        let prefix = format!("nuttcp-{}{name}", if sends { 't' } else { 'r' });
        Self {
            prefix,
            sends,
            parse: params.format.has(Format::PARSE),
            shows_window: params.format.has(Format::WINDOW),
        }
    }

    pub fn prefix(&self) -> &str {
        &self.prefix
    }

    pub fn line(&self, text: &str) -> String {
        // nuttcp 6.1.2 cuts a line at 256 bytes, line end and all.
        let mut text = printable(text, 240);
        while text.len() > 240 {
            text.pop();
        }
        format!("{}: {text}\n", self.prefix)
    }

    fn either(&self, plain: String, keyed: String) -> String {
        self.line(if self.parse { &keyed } else { &plain })
    }

    /// The test's settings. A sender also names its `peer`.
    pub fn settings(&self, params: &Params, peer: IpAddr) -> String {
        let Params { buffer_bytes, streams, port, .. } = params;
        let mode = if params.udp { "udp" } else { "tcp" };
        let mut fields = vec![format!("buflen={buffer_bytes}")];
        fields.extend(params.buffers.map(|buffers| format!("nbuf={buffers}")));
        fields.push(format!("nstream={streams}"));
        let mut plain = format!("{}, port={port} {mode}", fields.join(", "));
        let mut keyed = format!("{} port={port} mode={mode}", fields.join(" "));
        if self.sends {
            plain += &format!(" -> {peer}");
            keyed += &format!(" host={peer}");
        }
        let mut lines = self.line(&format!("v{}: socket", Version::CLAIMED));
        lines += &self.either(plain, keyed);
        let duration = |time: Duration, label: &str, key: &str| {
            let seconds = time.as_secs_f64();
            let plural = if seconds == 1.0 { "" } else { "s" };
            self.either(
                format!("{label} {seconds:.2} second{plural}"),
                format!("{key}={seconds:.2}"),
            )
        };
        if self.sends {
            lines.extend(params.time.map(|time| duration(time, "time limit =", "time_limit")));
        }
        lines.extend(self.rate_and_tos(params));
        if self.sends && params.no_delay {
            lines += &self.line(&format!("v{}: nodelay", Version::CLAIMED));
        }
        if let (false, Some(interval)) = (self.sends, params.interval) {
            lines += &duration(interval, "interval reporting every", "reporting_interval");
        }
        lines
    }

    fn rate_and_tos(&self, params: &Params) -> Option<String> {
        let (mut plain, mut keyed) = (Vec::new(), Vec::new());
        if let (true, Some(kilobits)) = (self.sends, params.kilobits_per_second) {
            let mbps = kilobits as f64 / 1000.0;
            let mode = if params.instantaneous { "instantaneous" } else { "aggregate" };
            plain.push(format!("rate limit = {mbps:.3} Mbps ({mode})"));
            keyed.push(format!("rate_limit={mbps:.3} rate_unit=Mbps rate_mode={mode}"));
            if params.udp {
                let per_second =
                    kilobits.saturating_mul(125) / u64::from(params.buffer_bytes.max(1));
                plain.push(format!("{per_second} pps"));
                keyed.push(format!("pps_rate={per_second}"));
            }
        }
        if let Some(tos) = params.tos {
            plain.push(format!("tos = 0x{tos:X}"));
            keyed.push(format!("tos=0x{tos:X}"));
        }
        (!plain.is_empty()).then(|| self.either(plain.join(", "), keyed.join(" ")))
    }

    /// How the TCP streams began. The end that opened them knows how long that took.
    pub fn connection(&self, peer: IpAddr, mss: Option<u32>, took: Option<Duration>) -> String {
        let (verb, key) =
            if took.is_some() { ("connect to", "connect") } else { ("accept from", "accept") };
        let mut keyed = format!("{key}={peer}");
        let mut details = Vec::new();
        if let (true, Some(mss)) = (self.sends, mss) {
            details.push(format!("mss={mss}"));
            keyed += &format!(" mss={mss}");
        }
        if let Some(milliseconds) = took.map(|took| took.as_secs_f64() * 1e3) {
            details.push(format!("RTT={milliseconds:.3} ms"));
            keyed += &format!(" rtt_ms={milliseconds:.3}");
        }
        let with = if details.is_empty() { "" } else { " with " };
        self.either(format!("{verb} {peer}{with}{}", details.join(", ")), keyed)
    }

    pub fn windows(&self, send_bytes: u64, receive_bytes: u64) -> String {
        self.either(
            format!("send window size = {send_bytes}, receive window size = {receive_bytes}"),
            format!("send_window_size={send_bytes} receive_window_size={receive_bytes}"),
        )
    }

    pub fn transfer(&self, Transfer { bytes, seconds }: Transfer) -> String {
        let (megabytes, rate) = (Megabytes::of(bytes).0, rate_of(bytes, seconds));
        let (kilobytes, mbps) = (rate / 8192.0, rate / 1e6);
        self.either(
            format!(
                "{megabytes:.4} MB in {seconds:.2} real seconds = {kilobytes:.2} KB/sec = \
                 {mbps:.4} Mbps"
            ),
            format!(
                "megabytes={megabytes:.4} real_seconds={seconds:.2} rate_KBps={kilobytes:.2} \
                 rate_Mbps={mbps:.4}"
            ),
        )
    }

    pub fn loss(&self, loss: Loss) -> String {
        let (Loss { lost, sent }, percent, decimals) = (loss, loss.percent(), loss.decimals());
        self.either(
            format!("{lost} / {sent} drop/pkt {percent:.decimals$}% data loss"),
            format!("drop={lost} pkt={sent} data_loss={percent:.5}"),
        )
    }

    pub fn retransmits(&self, count: u64, window_bytes: Option<u64>) -> String {
        let (mut plain, mut keyed) = (format!("retrans = {count}"), format!("retrans={count}"));
        if let Some(kilobytes) = window_bytes.filter(|_| self.shows_window).map(|n| n / 1024) {
            plain += &format!(" cwnd = {kilobytes} KB");
            keyed += &format!(" cwnd={kilobytes}");
        }
        self.either(plain, keyed)
    }

    pub fn max_jitter(&self, seconds: f64) -> String {
        let ms = seconds * 1e3;
        self.either(format!("max-jitter = {ms:.4} ms"), format!("msmaxjitter={ms:.4}"))
    }

    pub fn cpu(&self, cpu: &Cpu, seconds: f64) -> String {
        let spent = |percent: Option<f64>| percent.unwrap_or(0.0) / 100.0 * seconds;
        let (user, system) = (spent(cpu.user_percent), spent(cpu.system_percent));
        // Never with hours: a client that reads minutes and seconds takes any number of minutes.
        let elapsed = format!("{}:{:02}", seconds as u64 / 60, seconds as u64 % 60);
        let percent = cpu.total_percent as u64;
        self.either(
            format!("{user:.1}user {system:.1}sys {elapsed}real {percent}%"),
            format!("stats=cpu user={user:.1} system={system:.1} elapsed={elapsed} cpu={percent}%"),
        )
    }

    /// The figures that the other lines round or lack. nuttcp shows it only with `-v`.
    pub fn exact(&self, transfer: Transfer, dropped: Option<u64>, window: Option<u64>) -> String {
        let (Transfer { bytes, seconds }, program) = (transfer, PROGRAM.replace(' ', "-"));
        let mut line = format!("program={program} exact_bytes={bytes} exact_time={seconds:.9}");
        line.extend(dropped.map(|count| format!(" host_drops={count}")));
        line.extend(window.map(|bytes| format!(" granted={bytes}")));
        self.line(&line)
    }

    /// Clients show a line that has one of these two words even without `-v`.
    pub fn warning(&self, text: &str) -> String {
        self.line(&format!("Warning: {text}"))
    }

    pub fn error(&self, text: &str) -> String {
        self.line(&format!("Error: {text}"))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub struct Transfer {
    pub bytes: u64,
    pub seconds: f64,
}

/// What a server's lines have said so far.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct Report {
    /// The bytes are within [`Megabytes::ROUNDING_BYTES`] of the truth.
    pub rounded: Option<Transfer>,
    pub exact: Option<Transfer>,
    pub program: Option<String>,
    /// Datagrams that the server's host dropped.
    pub dropped: Option<u64>,
    pub cpu_percent: Option<f64>,
    pub retransmits: Option<u64>,
    pub congestion_window_bytes: Option<u64>,
    pub max_jitter_seconds: Option<f64>,
    pub connect_seconds: Option<f64>,
    pub send_buffer_bytes: Option<u64>,
    pub receive_buffer_bytes: Option<u64>,
    /// The socket buffer in use, less what the kernel adds for its bookkeeping.
    pub granted_window_bytes: Option<u64>,
    pub warnings: Vec<String>,
    pub error: Option<String>,
    /// Every line, as sent.
    pub lines: Vec<String>,
}

impl Report {
    pub fn absorb(&mut self, line: String) {
        let remark =
            |word| Some(line.split_once(word)?.1.trim_matches([':', '=', '"', ' ']).into());
        let either = |plain, keyed| scan::after(&line, plain).or_else(|| scan::after(&line, keyed));
        let milliseconds = |label| scan::after(&line, label).filter(scan::is_plausible);
        if let Some(warning) = remark("Warning") {
            self.warnings.push(warning);
        } else if let Some(error) = remark("Error") {
            self.error.get_or_insert(error);
        } else if let Some(bytes) = scan::after(&line, "exact_bytes=") {
            let seconds = scan::after(&line, "exact_time=").filter(scan::is_plausible);
            self.exact = seconds.map(|seconds| Transfer { bytes, seconds });
            self.dropped = scan::after(&line, "host_drops=");
            self.granted_window_bytes = scan::after(&line, "granted=");
            let program = line.split(' ').find_map(|word| word.strip_prefix("program="));
            self.program = program.map(|name| printable(&name.replacen('-', " ", 1), 40));
        } else if let Some(transfer) = rounded_transfer(&line) {
            self.rounded = Some(transfer);
        } else if let Some(percent) = either("real ", " cpu=") {
            self.cpu_percent = Some(percent as f64);
        } else if let Some(count) = either(" retrans =", " retrans=") {
            self.retransmits = Some(count);
            self.congestion_window_bytes =
                either(" cwnd =", " cwnd=").map(|kb: u64| kb.saturating_mul(1024));
        } else if let Some(ms) = milliseconds("max-jitter =").or(milliseconds("msmaxjitter=")) {
            self.max_jitter_seconds = Some(ms / 1e3);
        } else if let Some(rtt) = milliseconds("RTT=").or(milliseconds("rtt_ms=")) {
            self.connect_seconds = Some(rtt / 1e3);
        } else if let Some(bytes) = either("send window size =", "send_window_size=") {
            self.send_buffer_bytes = Some(bytes);
            self.receive_buffer_bytes = either("receive window size =", "receive_window_size=");
        } else if line.contains("available send window") || line.contains("send_window_avail") {
            // Only on Linux does nuttcp print this line, and there the sizes are doubled.
            let sends = line.starts_with("nuttcp-t");
            let reported = if sends { self.send_buffer_bytes } else { self.receive_buffer_bytes };
            self.granted_window_bytes = reported.map(|bytes| bytes / 2);
        }
        self.lines.push(line);
    }

    /// The server's count, and whether it is known to the byte. Rounding is undone where the
    /// count can only be `expected`, or a multiple of `unit_bytes`.
    pub fn transfer(&self, expected: Option<u64>, unit_bytes: u32) -> Option<(Transfer, bool)> {
        if let Some(exact) = self.exact {
            return Some((exact, true));
        }
        let rounded = self.rounded?;
        let unit = u64::from(unit_bytes.max(1));
        let multiple = rounded.bytes.saturating_add(unit / 2) / unit * unit;
        let close = |bytes: &u64| bytes.abs_diff(rounded.bytes) <= Megabytes::ROUNDING_BYTES;
        let (bytes, exact) = match (expected.filter(close), close(&multiple)) {
            (Some(expected), _) => (expected, true),
            (None, true) => (multiple, unit > 2 * Megabytes::ROUNDING_BYTES),
            (None, false) => (rounded.bytes, false),
        };
        // The rate was printed with more digits than the size, so it is the one to keep.
        let scale = if rounded.bytes == 0 { 1.0 } else { bytes as f64 / rounded.bytes as f64 };
        Some((Transfer { bytes, seconds: rounded.seconds * scale }, exact))
    }
}

fn rounded_transfer(line: &str) -> Option<Transfer> {
    let bytes = Megabytes(scan::amount(line, "megabytes=", " MB in")?).bytes();
    let seconds = scan::amount(line, "real_seconds=", " real seconds")?;
    let bytes_per_second = scan::amount(line, "rate_KBps=", " KB/sec")? * 1024.0;
    Some(Transfer { bytes, seconds: precise_seconds(bytes, bytes_per_second, seconds) })
}

#[cfg(test)]
mod tests {
    use super::*;
    use model::Direction;

    fn read(text: &str) -> Report {
        let mut report = Report::default();
        text.lines().for_each(|line| report.absorb(line.into()));
        report
    }

    #[test]
    fn a_real_report_gives_its_figures() {
        let report = read(
            "nuttcp-t: connect to 127.0.0.1 with mss=32741, RTT=0.125 ms\n\
             nuttcp-t: send window size = 3939840, receive window size = 131072\n\
             nuttcp-t: available send window = 1969920, available receive window = 65536\n\
             nuttcp-t: 0.6250 MB in 1.05 real seconds = 610.30 KB/sec = 4.9996 Mbps\n\
             nuttcp-t: 0.6250 MB in 0.82 CPU seconds = 779.99 KB/cpu sec\n\
             nuttcp-t: retrans = 3 cwnd = 516 KB\n\
             nuttcp-t: Warning: send window size 5 < requested window size 9\n\
             nuttcp-t: 0.8user 0.0sys 0:01real 78% 0i+0d 916maxrss 0+0pf 0+191csw",
        );
        let (transfer, exact) = report.transfer(None, 65_536).unwrap();
        assert_eq!((transfer.bytes, exact), (655_360, true));
        assert!((transfer.seconds - 1.048_66).abs() < 1e-5);
        assert_eq!((report.cpu_percent, report.retransmits), (Some(78.0), Some(3)));
        assert_eq!(report.connect_seconds, Some(0.000_125));
        assert_eq!(report.send_buffer_bytes, Some(3_939_840));
        assert_eq!(report.granted_window_bytes, Some(1_969_920));
        assert_eq!(report.warnings, ["send window size 5 < requested window size 9"]);
    }

    #[test]
    fn the_retransmits_of_a_whole_host_are_not_those_of_the_test() {
        assert_eq!(read("nuttcp-t: host-retrans = 9").retransmits, None);
    }

    #[test]
    fn our_lines_read_back_in_both_forms() {
        for parse in [false, true] {
            let mut params = Params { direction: Direction::Down, ..Params::default() };
            params.format.set(Format::PARSE, parse);
            let server = LineFormatter::new(&params, Role::Server, None);
            let transfer = Transfer { bytes: 1_000_001, seconds: 4000.5 };
            let cpu = Cpu { total_percent: 42.0, ..Cpu::default() };
            let lines = [
                server.connection([10, 0, 0, 1].into(), Some(1448), Some(Duration::from_millis(2))),
                server.windows(1, 2),
                server.transfer(transfer),
                server.retransmits(7, None),
                server.cpu(&cpu, transfer.seconds),
                server.exact(transfer, Some(3), Some(1)),
            ];
            let report = read(&lines.concat());
            assert_eq!(report.transfer(None, 1), Some((transfer, true)));
            assert_eq!(report.rounded.unwrap().bytes, 1_000_027);
            assert_eq!(report.program.as_deref(), Some(PROGRAM));
            assert_eq!((report.cpu_percent, report.connect_seconds), (Some(42.0), Some(0.002)));
            assert_eq!((report.retransmits, report.dropped), (Some(7), Some(3)));
            assert_eq!(report.receive_buffer_bytes, Some(2));
        }
    }

    #[test]
    fn rounding_is_undone_only_where_it_can_be() {
        let report = read("nuttcp-r: 0.9537 MB in 1.00 real seconds = 976.56 KB/sec = 8.0000 Mbps");
        let count = |expected, unit| report.transfer(expected, unit).map(|(t, is)| (t.bytes, is));
        assert_eq!(count(Some(1_000_000), 1), Some((1_000_000, true)));
        assert_eq!(count(None, 1000), Some((1_000_000, true)));
        assert_eq!(count(None, 64), Some((1_000_000, false)));
        assert_eq!(count(Some(2_000_000), 65_536), Some((1_000_027, false)));
    }
}
