//! Prints a session's details as iperf would: banners, connections, headings and sums.

use super::{
    banner::{self, Banner},
    histogram::HistogramStyle,
    lines::{Columns, Line, Units},
};
use crate::compat::output::{Output, print_stderr};
use engine::Cancel;
use jiff::tz::TimeZone;
use model::{Basis, Direction, Event, Interval, Plan, Run, UdpSample};
use protocols::iperf2::{Burst, Delays, Detail, ExtraCounts, Row, StreamInfo};
use session::Watcher;
use std::{
    net::IpAddr,
    sync::{Arc, Mutex, PoisonError},
    time::SystemTime,
};
use wire::iperf2::{Mode, Report, Transit};

#[derive(Debug, Clone, Default)]
pub struct Style {
    pub units: Units,
    pub csv: bool,
    pub enhanced: bool,
    pub histograms: Option<HistogramStyle>,
    pub write_times: bool,
    /// Without `enhanced` too.
    pub connect_times: bool,
    pub print_mss: bool,
    pub sum_only: bool,
    pub hide_ips: bool,
    pub utc: bool,
    /// The letters of `-x`, in capitals.
    pub excluded: String,
}

impl Style {
    /// A server turns `-e` on for a test that asks to be timed.
    pub fn is_enhanced_for(&self, stream: &StreamInfo) -> bool {
        let bursts = stream.frames.is_some_and(|frames| !frames.isochronous);
        self.enhanced || (!is_client(stream) && !stream.bounceback && (stream.trip_times || bursts))
    }

    pub fn address(&self, ip: IpAddr) -> String {
        match ip {
            _ if !self.hide_ips => ip.to_string(),
            IpAddr::V4(ip) => format!("*.*.*.{}", ip.octets()[3]),
            IpAddr::V6(ip) => format!("*:{:x}", ip.segments()[7]),
        }
    }

    pub fn date(&self, time: SystemTime, format: &str) -> String {
        let zone = if self.utc { TimeZone::UTC } else { TimeZone::system() };
        let time = jiff::Timestamp::try_from(time).unwrap_or_default();
        time.to_zoned_datetime(zone).strftime(format).to_string()
    }

    fn csv_row(&self, ends: &str, line: &Line) -> String {
        let format = if self.enhanced { "%Y%m%d%H%M%S%.3f" } else { "%Y%m%d%H%M%S" };
        format!("{},{ends},{}", self.date(SystemTime::now(), format), line.csv())
    }

    fn csv(&self, stream: &StreamInfo, line: &Line, local_first: bool) -> String {
        let (first, second) =
            if local_first { (stream.local, stream.remote) } else { (stream.remote, stream.local) };
        let (port, id) =
            if line.is_sum { (0, -1) } else { (first.port(), i64::from(stream.number)) };
        let [from, to] = [first, second].map(|end| self.address(end.ip()));
        self.csv_row(&format!("{from},{port},{to},{},{id}", second.port()), line)
    }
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
    /// Of the rows just printed, for their histograms: the time, and whether they were totals.
    shown: Option<(String, bool)>,
    /// Streams whose connection was printed before a scheduled start.
    announced: Vec<u32>,
    /// For the `[ CT]` line.
    connect_times: Transit,
    /// The interface of the last local address, which is slow to find.
    device: Option<(IpAddr, Option<String>)>,
}

#[derive(Default)]
struct State {
    /// A client's banner waits for its first stream, which knows the buffer granted.
    banner: Option<Banner>,
    heading: Option<String>,
}

impl State {
    /// Adds the heading, unless the line before has the same.
    fn head(&mut self, lines: &mut Vec<String>, label: &str, columns: Columns) {
        let heading = Some(match label.starts_with("[SUM-") {
            true => format!("[SUM-cnt]{}", columns.sum_heading()),
            false => format!("[ ID]{}", columns.heading()),
        });
        if self.heading != heading {
            lines.extend(heading.clone());
            self.heading = heading;
        }
    }
}

impl Printer {
    pub fn new(style: &Style, plan: &Plan, output: &Output, cancel: &Cancel) -> Self {
        let (style, plan, output, cancel) =
            (style.clone(), plan.clone(), output.clone(), cancel.clone());
        let (state, shown, announced, connect_times, device) = Default::default();
        Self { style, plan, output, cancel, state, shown, announced, connect_times, device }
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

    pub fn banner_at_first_stream(&self, banner: Banner) {
        self.print(|state, _| state.banner = Some(banner));
    }

    pub fn listening(&self, banner: Banner, buffer_bytes: Option<u64>) {
        self.print(|_, lines| lines.extend(self.banner(banner, buffer_bytes)));
    }

    fn banner(&self, banner: Banner, buffer_bytes: Option<u64>) -> Vec<String> {
        match self.style.csv || !self.shows('S') {
            true => Vec::new(),
            false => banner.lines(&self.plan, self.style.units, buffer_bytes),
        }
    }

    fn shows_connections(&self) -> bool {
        !self.style.csv && self.shows('C')
    }

    fn opened(&mut self, stream: &StreamInfo) {
        let is_return_flow = stream.mode == Mode::FullDuplex && stream.direction == Direction::Down;
        let is_new = !is_return_flow && !self.announced.contains(&stream.number);
        let (ip, enhanced) = (stream.local.ip(), self.style.is_enhanced_for(stream));
        if enhanced && self.device.as_ref().is_none_or(|(known, _)| *known != ip) {
            let link = os::link::LinkWatch::start(ip).map(|watch| watch.finish());
            self.device = Some((ip, link.map(|link| link.interface)));
        }
        if let Some(time) = stream.connect_time.filter(|_| is_new && !self.style.connect_times) {
            self.connect_times.add(time.as_secs_f64());
        }
        self.print(|state, lines| {
            lines.extend(
                state.banner.take().into_iter().flat_map(|it| self.banner(it, stream.buffer_bytes)),
            );
            state.heading = None;
            if self.style.csv || self.style.sum_only || !is_new {
                return;
            }
            if self.shows('C') {
                let device =
                    self.device.as_ref().filter(|_| enhanced).and_then(|it| it.1.as_deref());
                let line = banner::connection(stream, &self.style, device);
                lines.push(format!("[{:3}] {line}", stream.number));
            }
            if let Some(tcp) = stream.tcp.filter(|_| self.style.print_mss) {
                lines.push(format!("[{:3}] MSS size {} bytes", stream.number, tcp.mss_bytes));
            }
        });
    }

    fn waiting(&mut self, streams: &[Arc<StreamInfo>], until: SystemTime) {
        streams.iter().for_each(|stream| self.opened(stream));
        self.announced = streams.iter().map(|stream| stream.number).collect();
        let now = SystemTime::now();
        let start = self.style.date(until, "%Y-%m-%d %H:%M:%S");
        let today = self.style.date(now, "%Y-%m-%d %H:%M:%S (%Z)");
        let number = self.announced.first().unwrap_or(&1);
        let line = match until.duration_since(now).map(|left| left.as_secs_f64().ceil()) {
            Ok(seconds) => format!(
                "[{number:3}] Client traffic to start in {seconds} seconds at {start} current time is {today}"
            ),
            Err(_) => {
                let epoch = self.style.date(until, "%s%.6f");
                format!(
                    "[{number:3}] WARNING: --txstart-time ({epoch}) {start} is before now {today}"
                )
            }
        };
        self.print(|_, lines| lines.extend(self.shows_connections().then_some(line)));
    }

    pub fn connect_times(&self, times: &Transit, failures: u64) {
        let figures = [times.min, times.mean, times.max, times.deviation()];
        let line = format!(
            "[ CT] final connect times (min/avg/max/stdev) = {} ms (tot/err) = {}/{failures}",
            figures.map(|seconds| format!("{:.3}", seconds * 1e3)).join("/"),
            times.count + failures,
        );
        let is_shown = times.count > 0 && times.count + failures > 1 && self.shows_connections();
        self.print(|_, lines| lines.extend(is_shown.then_some(line)));
    }

    pub fn shows_intervals(&self) -> bool {
        self.plan.interval.is_some()
    }

    /// For a Bluetooth connection, which has no [`StreamInfo`].
    pub fn channel_opened(&self, connection: String) {
        self.print(|state, lines| {
            lines.extend(state.banner.take().into_iter().flat_map(|all| self.banner(all, None)));
            state.heading = None;
            lines.extend(self.shows_connections().then_some(connection));
        });
    }

    pub fn channel_figures(&self, label: &str, csv_ends: &str, line: &Line) {
        self.print(|state, lines| match self.style.csv {
            _ if !self.shows('D') => {}
            true => lines.push(self.style.csv_row(csv_ends, line)),
            false => self.figures(state, lines, label, line, Columns::None),
        });
    }

    /// `suffix` ends each line.
    fn rows(&mut self, rows: &[Row], is_total: bool, suffix: &str) {
        // CSV has no place to say that a row is omitted.
        let is_shown = self.shows('D')
            && (is_total || self.shows_intervals())
            && (suffix.is_empty() || !self.style.csv);
        let first = rows.first().filter(|_| is_shown);
        self.shown = first.map(|row| (Line::of(row).span(), is_total));
        let Some(first) = first else { return };
        let columns = Columns::of(&first.stream, &self.style);
        let summed = self.style.sum_only || (rows.len() > 1 && self.shows('M'));
        self.print(|state, lines| {
            let singles = rows.iter().filter(|_| !self.style.sum_only);
            let singles = singles.map(|row| (&row.stream, Line::of(row)));
            let sum = Line::sum(rows).filter(|_| summed).map(|sum| (&first.stream, sum));
            for (stream, line) in singles.chain(sum) {
                if self.style.csv {
                    lines.push(self.style.csv(stream, &line, is_client(stream)));
                    continue;
                }
                let label = match (line.is_sum, self.style.sum_only) {
                    (false, _) => label(stream),
                    (true, false) => "[SUM]".into(),
                    (true, true) => format!("[SUM-{}]", rows.len()),
                };
                self.figures(state, lines, &label, &line, columns);
                lines.last_mut().into_iter().for_each(|line| *line += suffix);
                let label = if line.is_sum { format!("[SUM-{}]", rows.len()) } else { label };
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
        state.head(lines, label, columns);
        lines.push(format!("{label} {}", line.text(columns, self.style.units)));
        lines.extend(line.one_way().map(|text| format!("{label} {text}")));
        if let Some(late @ 1..) = line.interval.udp.and_then(|udp| udp.reordered) {
            lines.push(format!("{label} {}  {late} datagrams received out-of-order", line.span()));
        }
    }

    fn shows_streams(&self) -> bool {
        self.shows('D') && !self.style.csv && !self.style.sum_only
    }

    fn delays(&self, stream: &StreamInfo, delays: &Delays) {
        let Some((span, is_total)) = &self.shown else { return };
        // A bounceback test has one histogram unasked.
        let Some(style) = self.style.histograms.or(is_total.then(Default::default)) else { return };
        let line = format!("{} {span} {}", label(stream), style.line(delays, *is_total));
        self.print(|_, lines| lines.extend((!self.style.csv).then_some(line)));
    }

    fn burst(&self, stream: &StreamInfo, burst: &Burst) {
        let Some(frames) = stream.frames.filter(|_| self.shows_streams()) else { return };
        let line = Line::of_burst(burst, frames.per_second().recip(), self.style.units);
        self.print(|state, lines| {
            state.head(lines, "", Columns::Bursts);
            lines.push(format!("{} {line}", label(stream)));
        });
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
            true => lines.push(self.style.csv(stream, &line, !is_client(stream))),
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
            if self.style.enhanced {
                self.connect_times(&self.connect_times, 0);
            }
            print_diagnostics(run);
        }
    }

    fn detail(&mut self, detail: &dyn std::any::Any) {
        let Some(detail) = detail.downcast_ref() else { return };
        match detail {
            Detail::Listening(port) => {
                self.listening(Banner::of_listener(&self.plan, &self.style, *port..=*port), None)
            }
            Detail::Waiting(streams, until) => self.waiting(streams, *until),
            Detail::Opened(stream) => self.opened(stream),
            Detail::Interval(rows) => self.rows(rows, false, ""),
            Detail::Omitted(rows) => self.rows(rows, false, "  (omitted)"),
            Detail::Total(rows) => self.rows(rows, true, ""),
            Detail::Delays(stream, delays) => self.delays(stream, delays),
            Detail::Burst(stream, burst) => self.burst(stream, burst),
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

/// Warnings and the error go to standard error, where no script expects figures.
pub fn print_diagnostics(run: &Run) {
    for warning in crate::compat::output::warnings_of(run) {
        print_stderr(format!("WARNING: {}", warning.message));
    }
    match &run.error {
        Some(error) => print_stderr(format!("iperf: {error}")),
        None if run.cut_short => print_stderr("WARNING: the test was cut short"),
        None => {}
    }
}
