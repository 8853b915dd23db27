//! iperf3's text report, column for column. Each function gives lines without their prefix.

use super::{
    options::Style,
    row::Row,
    test::{DiskFile, Test, host_and_port},
};
use crate::compat::format::{Unit, significant};
use model::{Cpu, Direction, Directions, Flow, IntervalEvent, Measure, Run};

const SEPARATOR: &str = "- - - - - - - - - - - - - - - - - - - - - - - - -";
const UDP_COLUMNS: &str = "Jitter    Lost/Total Datagrams";

pub struct Text<'a> {
    pub test: &'a Test,
    pub style: &'a Style,
}

/// What a line is about.
#[derive(Clone, Copy)]
enum Id {
    Socket(usize),
    Sum,
}

impl std::fmt::Display for Id {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Socket(socket) => write!(f, "[{socket:3}]"),
            Self::Sum => f.write_str("[SUM]"),
        }
    }
}

impl Text<'_> {
    pub fn start(&self) -> Vec<String> {
        let (test, plan, verbose) = (self.test, self.test.plan(), self.style.verbose);
        let mut lines = Vec::new();
        if verbose {
            lines.push(format!("Time: {}", test.time_text()));
        }
        let (host, port) = test.peer();
        if test.is_server() {
            lines.push(format!("Accepted connection from {host}, port {port}"));
        } else {
            lines.push(format!("Connecting to host {host}, port {port}"));
            if plan.direction == Directions::Down {
                lines.push(format!("Reverse mode, remote host {host} is sending"));
            }
        }
        if verbose {
            lines.push(format!("      Cookie: {}", test.details.cookie));
            let default = test.details.control_mss.map(|mss| format!("{mss} (default)"));
            let mss = plan.mss_bytes.map(|mss| mss.to_string()).or(default);
            lines.extend(mss.filter(|_| test.is_tcp()).map(|mss| format!("      TCP MSS: {mss}")));
            if test.stream_rate() > 0 {
                lines.push(format!("      Target Bitrate: {}", test.stream_rate()));
            }
        }
        for (socket, stream) in test.streams() {
            let (local, port) = host_and_port(stream.local_address);
            let (remote, remote_port) = host_and_port(stream.remote_address);
            let id = Id::Socket(socket);
            lines.push(format!(
                "{id} local {local} port {port} connected to {remote} port {remote_port}"
            ));
        }
        lines.extend(verbose.then(|| self.settings()));
        lines
    }

    fn settings(&self) -> String {
        let plan = self.test.plan();
        let end = match (plan.bytes, plan.blocks) {
            (Some(bytes), _) => format!("{bytes} bytes to send"),
            (_, Some(blocks)) => format!("{blocks} blocks to send"),
            _ => format!("{} second test", self.test.duration_seconds()),
        };
        format!(
            "Starting Test: protocol: {}, {} streams, {} byte blocks, omitting {} seconds, {end}, tos {}",
            self.test.protocol(),
            plan.streams,
            plan.block_bytes(),
            plan.omit.as_secs(),
            plan.tos.unwrap_or(0)
        )
    }

    /// One tick: an event for each direction.
    pub fn interval(&self, events: &[IntervalEvent], first: bool) -> Vec<String> {
        let plan = self.test.plan();
        let mut lines = Vec::new();
        if first {
            let only_sends = plan.direction.each().iter().all(|way| self.test.sends(*way));
            let has_windows = |event: &IntervalEvent| {
                self.test.sends(event.direction) && event.total.tcp.is_some()
            };
            lines.push(self.header(match plan.is_udp() {
                true if only_sends => "Total Datagrams",
                true => UDP_COLUMNS,
                false if events.iter().any(has_windows) => "Retr  Cwnd",
                false => "",
            }));
        } else if plan.streams > 1 {
            lines.push(SEPARATOR.into());
        }
        for event in events {
            let (direction, sends) = (event.direction, self.test.sends(event.direction));
            let streams = event.streams.iter().enumerate();
            let streams =
                streams.map(|(n, stream)| (Id::Socket(self.test.socket(direction, n)), stream));
            for (id, interval) in
                streams.chain((plan.streams > 1).then_some((Id::Sum, &event.total)))
            {
                let row = Row::of_interval(interval);
                let columns = match (row.packets, interval.tcp.filter(|_| sends), id) {
                    (Some(packets), ..) if sends => {
                        format!(
                            "{:gap$}{packets}  ",
                            "",
                            gap = if self.test.is_bidir() { 10 } else { 0 }
                        )
                    }
                    (Some(_), ..) => loss_columns(&row),
                    (None, Some(tcp), Id::Socket(_)) => {
                        let window =
                            Unit::ADAPTIVE_BYTES.format(tcp.congestion_window_bytes as f64);
                        format!("{:3}   {window}       ", tcp.retransmits)
                    }
                    (None, tcp, _) => retransmit_column(tcp.map(|tcp| tcp.retransmits)),
                };
                let note = if event.omitted { "(omitted)" } else { "" };
                lines.push(self.line(id, direction, &row, &columns, note));
            }
        }
        lines
    }

    pub fn summary(&self, run: &Run, file: Option<&DiskFile>) -> Vec<String> {
        let mut lines = vec![SEPARATOR.to_owned()];
        lines.extend(self.style.verbose.then(|| "Test Complete. Summary Results:".into()));
        let shows_retransmits = |(direction, flow): (Direction, &Flow)| {
            let shown = !self.test.is_server() || self.test.sends(direction);
            shown && Row::sent(&flow.total).is_some_and(|row| row.retransmits.is_some())
        };
        lines.push(self.header(match self.test.plan().is_udp() {
            true => UDP_COLUMNS,
            false if run.flows().any(shows_retransmits) => "Retr",
            false => "",
        }));
        for (direction, flow) in run.flows() {
            for (index, stream) in flow.streams.iter().enumerate() {
                let id = Id::Socket(self.test.socket(direction, index));
                lines.extend(self.totals(id, direction, &stream.measure, file));
            }
            if self.test.plan().streams > 1 {
                lines.extend(self.totals(Id::Sum, direction, &flow.total, None));
            }
            if self.style.verbose {
                lines.extend(self.cpu_and_congestion_lines(run, direction));
            }
        }
        lines
    }

    /// The sender's line and the receiver's. A server prints only its own.
    fn totals(
        &self,
        id: Id,
        direction: Direction,
        measure: &Measure,
        file: Option<&DiskFile>,
    ) -> Vec<String> {
        let (sends, udp) = (self.test.sends(direction), self.test.plan().is_udp());
        let total = |row: Option<Row>, end: &str, own: bool| {
            let hidden = self.test.is_server() && !own;
            let Some(row) = row.filter(|_| !hidden) else {
                let quiet = hidden && (!self.style.verbose || udp && matches!(id, Id::Sum));
                return (!quiet).then(|| format!("{id} ({end} statistics not available)"));
            };
            let columns = if udp { loss_columns(&row) } else { retransmit_column(row.retransmits) };
            Some(self.line(id, direction, &row, &columns, end))
        };
        let (sent, received) = (Row::sent(measure), Row::received(measure));
        let mut lines = Vec::from_iter(total(sent, "sender", sends));
        let reordered = measure.udp.as_ref().and_then(|udp| udp.reordered);
        if let (Id::Socket(_), false, Some(count @ 1..)) = (id, sends, reordered) {
            let (tag, end) = (self.tag(direction), measure.seconds);
            lines.push(format!(
                "[SUM]{tag}  0.0-{end:4.1} sec  {count} datagrams received out-of-order"
            ));
        }
        if let (Some(file), Some(own)) = (file, if sends { sent } else { received }) {
            let [moved, size] = [own.bytes, file.size]
                .map(|n| Unit::ADAPTIVE_BYTES.format(n as f64).replace("Bytes", "Byte"));
            lines.push(format!(
                "        Sent {moved} / {size} ({}%) of {}",
                file.percent(own.bytes),
                file.name
            ));
        }
        lines.extend(total(received, "receiver", !sends));
        lines
    }

    /// iperf3 prints CPU use only where this end sent, and then twice for `--bidir`.
    fn cpu_and_congestion_lines(&self, run: &Run, direction: Direction) -> Vec<String> {
        let mut lines = Vec::new();
        let cpu = |role| run.end(role).and_then(|end| end.cpu).map_or("unknown".into(), cpu_use);
        let (local, remote) = (cpu(run.role), cpu(run.role.other()));
        if self.test.sends(direction) {
            let parts = [("sender", "receiver"), ("receiver", "sender")];
            lines.extend(parts.iter().take(run.flows().count()).map(|(own, other)| {
                format!("CPU Utilization: local/{own} {local}, remote/{other} {remote}")
            }));
        }
        let names = self.test.congestion(direction);
        for (end, name) in ["snd", "rcv"].into_iter().zip(names) {
            let is_own = (end == "snd") == self.test.sends(direction);
            let name = name.filter(|_| is_own || !self.test.is_server());
            lines.extend(name.map(|name| format!("{end}_tcp_congestion {name}")));
        }
        lines
    }

    fn header(&self, columns: &str) -> String {
        let role = if self.test.is_bidir() { "[Role]" } else { "" };
        let header =
            format!("[ ID]{role} Interval           Transfer     Bitrate         {columns}");
        header.trim_end().into()
    }

    fn tag(&self, direction: Direction) -> String {
        let action = if self.test.sends(direction) { "TX" } else { "RX" };
        let end = if self.test.is_server() { 'S' } else { 'C' };
        if self.test.is_bidir() { format!("[{action}-{end}]") } else { String::new() }
    }

    fn line(&self, id: Id, direction: Direction, row: &Row, columns: &str, note: &str) -> String {
        let amount = Unit::ADAPTIVE_BYTES.format(row.bytes as f64);
        let rate = self.style.unit.format(row.bits_per_second() / 8.0);
        let (tag, start, end) = (self.tag(direction), row.start, row.end);
        format!("{id}{tag} {start:6.2}-{end:<6.2} sec  {amount}  {rate}/sec  {columns}{note}")
    }
}

fn retransmit_column(retransmits: Option<u64>) -> String {
    format!("{:>3}{:13}", retransmits.map(|count| count.to_string()).unwrap_or_default(), "")
}

fn loss_columns(row: &Row) -> String {
    let known = |figure: Option<String>| figure.unwrap_or_else(|| "Unknown".into());
    let jitter = known(row.jitter_ms.map(|ms| format!("{ms:5.3}")));
    let [lost, packets] = [row.lost, row.packets].map(|count| known(count.map(|n| n.to_string())));
    let share = row.lost_percent().map(|percent| format!(" ({}%)", significant(percent, 2)));
    format!("{jitter} ms  {lost}/{packets}{}  ", share.unwrap_or_default())
}

fn cpu_use(cpu: Cpu) -> String {
    let parts = cpu.user_percent.zip(cpu.system_percent);
    let parts = parts.map(|(user, system)| format!(" ({user:.1}%u/{system:.1}%s)"));
    format!("{:.1}%{}", cpu.total_percent, parts.unwrap_or_default())
}
