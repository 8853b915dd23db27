//! Prints a session's details as iperf would: banners, connections, headings and sums.

use super::lines::{Columns, Line, Units, size_text};
use crate::compat::output::{Output, print_stderr};
use engine::Cancel;
use model::{Basis, Direction, Event, Interval, Plan, Run, UdpSample};
use protocols::iperf2::{Detail, ExtraCounts, Row, StreamInfo};
use session::Watcher;
use std::{
    net::SocketAddr,
    sync::{Arc, Mutex, PoisonError},
};
use wire::iperf2::{Mode, Report};

const RULE: &str = "------------------------------------------------------------";

#[derive(Debug, Clone, Default)]
pub struct Style {
    pub units: Units,
    pub csv: bool,
    pub enhanced: bool,
    pub print_mss: bool,
    pub sum_only: bool,
    /// The letters of `-x`, in capitals.
    pub excluded: String,
}

/// Clones print to the same place.
#[derive(Clone)]
pub struct Printer {
    style: Style,
    plan: Plan,
    output: Output,
    /// Set when nobody reads any more.
    cancel: Cancel,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// A client's banner waits for its first stream, which knows the buffer granted.
    banner: Option<Vec<String>>,
    heading: Option<String>,
}

impl Printer {
    pub fn new(style: &Style, plan: &Plan, output: &Output, cancel: &Cancel) -> Self {
        let (style, plan, output, cancel) =
            (style.clone(), plan.clone(), output.clone(), cancel.clone());
        Self { style, plan, output, cancel, state: Arc::default() }
    }

    fn shows(&self, letter: char) -> bool {
        !self.style.excluded.contains(letter)
    }

    /// Prints what `write` collects as one piece, so that concurrent tests never mix their lines.
    fn print(&self, write: impl FnOnce(&mut State, &mut Vec<String>)) {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let mut lines = Vec::new();
        write(&mut state, &mut lines);
        self.output.write(&lines.iter().flat_map(|line| [line, "\n"]).collect::<String>());
        if self.output.is_closed() {
            self.cancel.cancel();
        }
    }

    pub fn banner_at_first_stream(&self, settings: Vec<String>) {
        self.print(|state, _| state.banner = Some(settings));
    }

    /// `more` follows the first line.
    pub fn listening(&self, port: u16, more: Vec<String>, buffer_bytes: Option<u64>) {
        let first = format!("Server listening on {} port {port}", self.plan.transport.name());
        let settings = [first].into_iter().chain(more).collect();
        self.print(|_, lines| lines.extend(self.banner(settings, buffer_bytes)));
    }

    fn banner(&self, mut settings: Vec<String>, buffer_bytes: Option<u64>) -> Vec<String> {
        if self.style.csv || !self.shows('S') {
            return Vec::new();
        }
        let name = self.plan.congestion.as_ref();
        settings.extend(name.map(|name| format!("TCP congestion control set to {name}")));
        settings.extend(buffer_bytes.map(|granted| {
            let suffix = match self.plan.window_bytes.map(u64::from) {
                None => " (default)".into(),
                Some(asked) if asked == granted => String::new(),
                Some(asked) => format!(" (WARNING: requested {})", size_text(asked as f64)),
            };
            let what = if self.plan.is_udp() { "UDP buffer" } else { "TCP window" };
            format!("{what} size: {}{suffix}", size_text(granted as f64))
        }));
        [RULE.into()].into_iter().chain(settings).chain([RULE.into()]).collect()
    }

    fn opened(&self, stream: &StreamInfo) {
        self.print(|state, lines| {
            if let Some(settings) = state.banner.take() {
                lines.extend(self.banner(settings, stream.buffer_bytes));
            }
            state.heading = None;
            let is_return_flow =
                stream.mode == Mode::FullDuplex && stream.direction == Direction::Down;
            if self.style.csv || self.style.sum_only || is_return_flow {
                return;
            }
            if self.shows('C') {
                lines.push(self.connection(stream));
            }
            if let Some(mss) = stream.mss_bytes.filter(|_| self.style.print_mss) {
                lines.push(format!("[{:3}] MSS size {mss} bytes", stream.number));
            }
        });
    }

    pub fn shows_intervals(&self) -> bool {
        self.plan.interval.is_some()
    }

    /// For a Bluetooth connection, which has no [`StreamInfo`].
    pub fn channel_opened(&self, connection: String) {
        self.print(|state, lines| {
            lines.extend(state.banner.take().into_iter().flat_map(|all| self.banner(all, None)));
            state.heading = None;
            lines.extend((!self.style.csv && self.shows('C')).then_some(connection));
        });
    }

    pub fn channel_figures(&self, label: &str, csv_ends: &str, line: &Line) {
        self.print(|state, lines| match self.style.csv {
            _ if !self.shows('D') => {}
            true => lines.push(csv_row(csv_ends, line)),
            false => self.figures(state, lines, label, line, Columns::None),
        });
    }

    fn connection(&self, stream: &StreamInfo) -> String {
        let end = |address: SocketAddr| format!("{} port {}", address.ip(), address.port());
        let (local, remote) = (end(stream.local), end(stream.remote));
        let mut line = format!("[{:3}] local {local} connected with {remote}", stream.number);
        let connected_back = stream.mode.connects_back() && stream.direction == Direction::Down;
        for (applies, suffix) in [
            (stream.mode == Mode::Reverse || (connected_back && stream.sends), " (reverse)"),
            (stream.mode == Mode::FullDuplex, " (full-duplex)"),
            (stream.trip_times, " (trip-times)"),
            (stream.bounceback, " (bounceback)"),
        ] {
            line += if applies { suffix } else { "" };
        }
        match stream.peer_version {
            Some(version) if version.is_goodput() => line += " (peer goodput)",
            Some(version) => line += &format!(" (peer {version})"),
            None => {}
        }
        if self.style.enhanced {
            let took = stream.connect_time.map(|time| time.as_secs_f64() * 1e3);
            line.extend(took.map(|ms| format!(" (ct={ms:.2} ms)")));
            line += &jiff::ZonedDateTime::now().strftime(" on %Y-%m-%d %H:%M:%S (%Z)").to_string();
        }
        line
    }

    fn rows(&self, rows: &[Row], is_total: bool) {
        let Some(first) = rows.first().filter(|_| self.shows('D')) else { return };
        let columns = Columns::of(&first.stream, self.style.enhanced);
        let summed = self.style.sum_only || (rows.len() > 1 && self.shows('M'));
        self.print(|state, lines| {
            let singles = rows.iter().filter(|_| !self.style.sum_only);
            let singles = singles.map(|row| (&row.stream, Line::of(row)));
            let sum = Line::sum(rows).filter(|_| summed).map(|sum| (&first.stream, sum));
            for (stream, line) in singles.chain(sum) {
                if self.style.csv {
                    lines.push(csv(stream, &line, is_client(stream)));
                    continue;
                }
                let label = match (line.is_sum, self.style.sum_only) {
                    (false, _) => label(stream),
                    (true, false) => "[SUM]".into(),
                    (true, true) => format!("[SUM-{}]", rows.len()),
                };
                self.figures(state, lines, &label, &line, columns);
                let sent = line.interval.udp.filter(|_| is_total && stream.sends);
                lines.extend(sent.map(|udp| format!("{label} Sent {} datagrams", udp.datagrams)));
            }
        });
    }

    fn figures(
        &self,
        state: &mut State,
        lines: &mut Vec<String>,
        label: &str,
        line: &Line,
        columns: Columns,
    ) {
        let id = if label.starts_with("[SUM-") { "[SUM-cnt]" } else { "[ ID]" };
        let heading = Some(format!("{id}{}", columns.heading()));
        if state.heading != heading {
            lines.extend(heading.clone());
            state.heading = heading;
        }
        lines.push(format!("{label} {}", line.text(columns, self.style.units)));
        lines.extend(line.one_way().map(|text| format!("{label} {text}")));
        if let Some(late @ 1..) = line.interval.udp.and_then(|udp| udp.reordered) {
            lines.push(format!("{label} {}  {late} datagrams received out-of-order", line.span()));
        }
    }

    fn report(&self, stream: &StreamInfo, report: &Report) {
        let udp = UdpSample {
            datagrams: report.total.saturating_sub(report.lost),
            lost: Some(report.lost),
            reordered: Some(report.out_of_order),
            jitter_seconds: Some(report.jitter.as_secs_f64()),
            batch_jitter_seconds: None,
        };
        let whole =
            Interval::new(0.0, report.duration.as_secs_f64(), report.bytes, Basis::Receiver);
        let line = Line {
            interval: Interval { udp: Some(udp), ..whole },
            extra: ExtraCounts {
                delay: report.transit.unwrap_or_default(),
                ..ExtraCounts::default()
            },
            is_sum: false,
        };
        self.print(|state, lines| match self.style.csv {
            _ if !self.shows('V') => {}
            true => lines.push(csv(stream, &line, !is_client(stream))),
            false => {
                lines.push(format!("[{:3}] Server Report:", stream.number));
                let columns = report.transit.map_or(Columns::Loss, |_| Columns::UdpDelay);
                self.figures(state, lines, &label(stream), &line, columns);
            }
        });
    }
}

impl Watcher for Printer {
    fn event(&mut self, event: &Event) {
        if let Event::Finished(run) = event {
            print_diagnostics(run);
        }
    }

    fn detail(&mut self, detail: &dyn std::any::Any) {
        let Some(detail) = detail.downcast_ref() else { return };
        match detail {
            Detail::Listening(port) => self.listening(*port, Vec::new(), None),
            Detail::Opened(stream) => self.opened(stream),
            Detail::Interval(rows) if self.plan.interval.is_some() => self.rows(rows, false),
            Detail::Interval(_) => {}
            Detail::Total(rows) => self.rows(rows, true),
            Detail::Report(stream, report) => self.report(stream, report),
        }
    }
}

fn is_client(stream: &StreamInfo) -> bool {
    stream.sends == (stream.direction == Direction::Up)
}

/// iperf stars the stream that runs against the direction of the test's first connection.
fn label(stream: &StreamInfo) -> String {
    let starred = stream.direction == Direction::Down
        && match is_client(stream) {
            true => stream.mode.answers_on_same_socket(),
            false => stream.mode != Mode::Reverse,
        };
    format!("[{:>3}]", format!("{}{}", if starred { "*" } else { "" }, stream.number))
}

fn csv(stream: &StreamInfo, line: &Line, local_first: bool) -> String {
    let (first, second) =
        if local_first { (stream.local, stream.remote) } else { (stream.remote, stream.local) };
    let (port, id) = if line.is_sum { (0, -1) } else { (first.port(), i64::from(stream.number)) };
    csv_row(&format!("{},{port},{},{},{id}", first.ip(), second.ip(), second.port()), line)
}

fn csv_row(ends: &str, line: &Line) -> String {
    let time = jiff::ZonedDateTime::now().strftime("%Y%m%d%H%M%S");
    format!("{time},{ends},{}", line.csv())
}

/// Warnings and the error go to standard error, where no script expects figures.
pub fn print_diagnostics(run: &Run) {
    for warning in &run.warnings {
        print_stderr(format!("WARNING: {}", warning.message));
    }
    match &run.error {
        Some(error) => print_stderr(format!("iperf: {error}")),
        None if run.cut_short => print_stderr("WARNING: the test was cut short"),
        None => {}
    }
}
