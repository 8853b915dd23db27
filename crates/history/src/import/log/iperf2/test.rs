//! The connections of one iperf2 test, and which end counted each of their lines.

use crate::import::{
    builder::{Count, Sample, Stream},
    findings::Assumption,
    ip_address,
    log::{
        context::{BOUNCEBACK, Context, Draft, Line, MAX_STREAMS},
        report::{Body, Report, Tag},
        rounded::Agreement,
        time,
    },
};
use model::{Basis, Direction, Role, Transport};
use std::net::SocketAddr;

/// How far iperf's sum may be from its streams in bytes, and in time.
const MAX_SUM_ERRORS: [f64; 2] = [0.02, 0.05];

pub(super) struct Connection<'a> {
    pub id: u32,
    /// The log's own end, then the other.
    pub ends: [SocketAddr; 2],
    pub is_accepted: bool,
    pub remarks: &'a str,
}

impl Connection<'_> {
    /// Only a client tells the other end its version.
    fn is_from_client(&self) -> bool {
        self.is_accepted && self.remarks.contains("(peer ")
    }

    fn listener(&self) -> SocketAddr {
        self.ends[usize::from(!self.is_accepted)]
    }
}

pub(super) struct OpenTest {
    pub draft: Draft,
    /// False for lines with neither a banner nor a connection above them.
    pub knows_role: bool,
    /// Connections from the client, and back from the server.
    forward: u32,
    backward: u32,
    is_full_duplex: bool,
    is_bounceback: bool,
    has_figures: bool,
    /// First lines, with their stream and end, that are totals unless more follow.
    first_lines: Vec<(usize, Basis, usize, Agreement)>,
}

/// Without `-i`, a connection's only line is its total.
fn only_line(count: &Count) -> Option<Sample> {
    match (&count.intervals[..], count.total) {
        ([only], None) if only.start == 0.0 => Some(*only),
        _ => None,
    }
}

fn has_ended(stream: &Stream) -> bool {
    [&stream.sender, &stream.receiver].iter().any(|c| c.total.or(only_line(c)).is_some())
}

impl OpenTest {
    pub fn new(mut draft: Draft, role: Role) -> Self {
        draft.test.role = role;
        Self {
            draft,
            knows_role: true,
            forward: 0,
            backward: 0,
            is_full_duplex: false,
            is_bounceback: false,
            has_figures: false,
            first_lines: Vec::new(),
        }
    }

    fn streams(&self) -> impl Iterator<Item = &Stream> {
        self.draft.test.streams.iter().filter(|stream| stream.id.is_some())
    }

    pub fn has_ended(&self) -> bool {
        self.has_figures && self.streams().all(has_ended)
    }

    /// Whether this is a server's test, whose second direction would go to `host`.
    pub fn awaits_connection_to(&self, host: &str) -> bool {
        let test = &self.draft.test;
        let is_client = test.client.is_some_and(|client| Some(client.ip()) == ip_address(host));
        test.role == Role::Server && is_client && self.backward < self.forward
    }

    fn is_forward(&self, connection: &Connection) -> bool {
        connection.is_accepted == (self.draft.test.role == Role::Server)
    }

    pub fn is_joined_by(&self, connection: &Connection, separate: bool) -> bool {
        let test = &self.draft.test;
        let hosts = |ends: [SocketAddr; 2]| ends.map(|end| end.ip());
        let first = self.streams().find_map(|stream| stream.ends);
        if first.map(hosts) != Some(hosts(connection.ends)) || test.streams.len() >= MAX_STREAMS {
            return false;
        }
        let is_same_server = test.server.is_none_or(|server| server == connection.listener());
        if !self.is_forward(connection) {
            // On one host, this may be the other end's log of the same connection.
            return self.backward < self.forward.max(1)
                && test.server != Some(connection.listener())
                || (!self.has_figures && self.backward > 0);
        }
        let is_new = self.streams().all(|stream| stream.id != Some(connection.id));
        let is_starting = match test.role {
            Role::Client => !self.has_ended(),
            Role::Server => !self.has_figures && !separate,
        };
        is_same_server && is_new && is_starting
    }

    pub fn connect(&mut self, connection: &Connection, context: &mut Context) {
        if connection.is_from_client() && self.draft.test.role == Role::Client && !self.has_figures
        {
            self.turn_into_servers();
        }
        let (is_forward, remarks) = (self.is_forward(connection), connection.remarks);
        let stamp =
            remarks.split_once(" on ").and_then(|(_, on)| time::find(on, &context.hints.zone));
        if let Some(stamp) = stamp.filter(|_| self.forward + self.backward == 0) {
            self.draft.set_time(stamp);
            context.date = Some(stamp);
        }
        let test = &mut self.draft.test;
        if is_forward && self.forward == 0 {
            let client = connection.ends[usize::from(connection.is_accepted)];
            (test.client, test.server) = (Some(client), Some(connection.listener()));
            test.port = None;
        }
        test.in_turn |= !is_forward && self.backward == 0 && self.has_figures;
        *if is_forward { &mut self.forward } else { &mut self.backward } += 1;
        test.plan.streams = self.forward.max(1);
        self.is_bounceback |= remarks.contains("(bb ");
        self.is_full_duplex |= remarks.contains("(full-duplex)");
        let directions: &[_] = match is_forward && !remarks.contains("(reverse)") {
            _ if self.is_full_duplex => &Direction::ALL,
            true => &[Direction::Up],
            false => &[Direction::Down],
        };
        let start = remarks.split_once("(icwnd/mss/irtt=").map_or("", |(_, figures)| figures);
        let figure = |at| start.split(['/', ')']).nth(at)?.parse::<u32>().ok().filter(|n| *n > 0);
        for &direction in directions {
            let mut stream = Stream::new(Some(connection.id), direction);
            stream.ends = Some(connection.ends);
            stream.tcp.mss_bytes = figure(1);
            stream.tcp.base_rtt_seconds = figure(2).map(|micros| f64::from(micros) / 1e6);
            test.streams.push(stream);
        }
        if figure(0).is_some() || remarks.contains("(ct=") {
            context.findings.leave_out(test.line, "iperf's initial window and connect time");
        }
    }

    /// A 2.0 server may print its connection back before the one that asked for it.
    fn turn_into_servers(&mut self) {
        let test = &mut self.draft.test;
        (test.role, test.host) = (Role::Server, None);
        test.buffer_bytes.clear();
        test.streams.iter_mut().for_each(|stream| stream.direction = Direction::Down);
        (self.forward, self.backward) = (0, self.forward);
    }

    /// The latest stream with that number: a connection back may reuse one.
    fn position(&self, tag: Tag) -> Option<usize> {
        let way = if tag.is_reverse { Direction::Down } else { Direction::Up };
        let is_either = !self.is_full_duplex || tag.id.is_none();
        let streams = &self.draft.test.streams;
        let latest = streams.iter().rfind(|stream| stream.id.is_some()).map(|s| s.direction);
        streams.iter().rposition(|stream| {
            // Directions in turn have a sum each.
            let is_current =
                tag.id.is_some() || !self.draft.test.in_turn || Some(stream.direction) == latest;
            stream.id == tag.id && is_current && (is_either || stream.direction == way)
        })
    }

    /// A UDP sender also prints the receiver's report, which has the columns to show it.
    fn basis(&self, direction: Direction, report: &Report) -> Basis {
        let receives = self.knows_role && self.draft.test.role.receives() == direction;
        match report.columns_of {
            Some(Basis::Receiver) if report.sample.loss.is_some() || self.forward == 0 => {
                Basis::Receiver
            }
            Some(Basis::Sender) if self.forward == 0 && !self.knows_role => Basis::Sender,
            _ if receives => Basis::Receiver,
            _ => Basis::Sender,
        }
    }

    /// Whether `report` continues this test.
    pub fn takes(&self, tag: Tag, report: &Report) -> bool {
        let is_connected = self.forward + self.backward > 0;
        let Some(stream) = self.position(tag).map(|at| &self.draft.test.streams[at]) else {
            let is_summed = self.draft.test.streams.iter().any(|s| s.id.is_none() && has_ended(s));
            let has_room = self.draft.test.streams.len() < MAX_STREAMS;
            return tag.id.is_none() || (!is_connected && !is_summed && has_room);
        };
        let (count, sample) = (stream.count(self.basis(stream.direction, report)), &report.sample);
        match count.intervals.last() {
            _ if tag.id.is_none() && self.streams().any(Stream::has_figures) => true,
            _ if count.total.is_some() => false,
            // With nothing between them, two lines from the start are two tests.
            Some(only) if !is_connected && sample.start == 0.0 && only_line(count).is_some() => {
                sample.end > 1.5 * only.end && only.end <= 1.0
            }
            Some(last) => sample.start > last.start || count.is_summed_by(sample),
            None => true,
        }
    }

    pub fn add(&mut self, line: Line, tag: Tag, report: &Report, context: &mut Context) {
        let at = self.position(tag).unwrap_or_else(|| {
            let latest = self.streams().last().map(|stream| stream.direction);
            let by_columns = report.columns_of.filter(|_| self.knows_role).map(|basis| {
                let role = self.draft.test.role;
                if basis == Basis::Sender { role.sends() } else { role.receives() }
            });
            let known = tag.is_reverse.then_some(Direction::Down).or(latest).or(by_columns);
            let direction = known.unwrap_or_else(|| self.draft.unsaid_direction(context.hints));
            self.draft.test.streams.push(Stream::new(tag.id, direction));
            self.draft.test.streams.len() - 1
        });
        self.has_figures = true;
        let basis = self.basis(self.draft.test.streams[at].direction, report);
        let test = &mut self.draft.test;
        if let Some(summed) = tag.summed.filter(|_| self.forward == 0) {
            test.plan.streams = test.plan.streams.max(summed.into());
        }
        if report.sample.loss.is_some() {
            test.plan.transport = Transport::Udp;
        }
        if !self.knows_role && report.columns_of.is_none() && test.streams[at].sender.is_empty() {
            test.assumptions.push(Assumption::Basis);
        }
        test.cut_short |= line.prefix.contains("^C") && test.role == Role::Client;
        let count = test.streams[at].count_mut(basis);
        if !count.is_summed_by(&report.sample) {
            if count.is_empty() {
                self.first_lines.push((at, basis, line.number, report.agreement));
            }
            count.intervals.push(report.sample);
        } else if tag.id.is_none()
            || context.accepts(&mut self.draft, line.number, report.agreement)
        {
            let total = Some(report.sample).filter(|_| report.agreement != Agreement::None);
            self.draft.test.streams[at].count_mut(basis).total = total;
        }
    }

    pub fn add_detail(&mut self, tag: Tag, body: &Body) {
        // A two-way test's count of datagrams has no star, whichever way they went.
        let role = self.draft.test.role;
        let is_reverse =
            if matches!(body, Body::Sent(_)) { role == Role::Server } else { tag.is_reverse };
        let Some(at) = self.position(Tag { is_reverse, ..tag }) else { return };
        let stream = &mut self.draft.test.streams[at];
        match *body {
            Body::Sent(count) if tag.id.is_some() || self.forward == 0 => {
                let Count { intervals, total } = &mut stream.sender;
                total
                    .as_mut()
                    .or(intervals.last_mut())
                    .into_iter()
                    .for_each(|s| s.sent = Some(count));
                self.draft.test.plan.transport = Transport::Udp;
            }
            Body::Reordered { count, from_start } => {
                let before = stream.reordered.filter(|_| !from_start).unwrap_or(0);
                stream.reordered = Some(before.saturating_add(count));
            }
            Body::Mss(bytes) => stream.tcp.mss_bytes = Some(bytes),
            _ => {}
        }
    }

    pub fn finish(mut self, context: &mut Context) {
        let line = self.draft.test.line;
        if self.is_bounceback {
            return context.findings.unreadable(line, BOUNCEBACK);
        }
        for (at, basis, line, agreement) in std::mem::take(&mut self.first_lines) {
            if let Some(total) = only_line(self.draft.test.streams[at].count(basis)) {
                let total = context.accepts(&mut self.draft, line, agreement).then_some(total);
                *self.draft.test.streams[at].count_mut(basis) =
                    Count { total, intervals: Vec::new() };
            }
        }
        let is_connected = self.forward + self.backward > 0;
        let has_sum = self.draft.test.streams.iter().any(|stream| stream.id.is_none());
        if !is_connected && !has_sum {
            return context.finish_each_stream(self.draft);
        }
        let reported = self.streams().filter(|stream| stream.has_figures()).count();
        if reported > 0 && is_connected {
            self.draft.test.cut_short |= reported < self.streams().count();
            self.drop_wrong_sums(context);
        }
        if self.forward > 1 && !has_sum && self.draft.test.role == Role::Server {
            let message = "taking connections from one address that began together for parallel \
                           streams; if they were not, delete the run and add --separate";
            context.findings.note(line, message);
        }
        context.finish(self.draft);
    }

    /// iperf adds up both directions, other clients' streams, or not all of its own.
    fn drop_wrong_sums(&mut self, context: &mut Context) {
        let test = &mut self.draft.test;
        let sums: Vec<_> = test.streams.extract_if(.., |stream| stream.id.is_none()).collect();
        for sum in sums {
            let agrees = |basis| {
                let Some(total) = sum.count(basis).total else { return true };
                let streams = test.streams.iter().filter(|s| s.direction == sum.direction);
                let parts = streams.filter_map(|stream| stream.count(basis).total);
                let (bytes, seconds) = parts.fold((0.0, 0.0), |(bytes, seconds), part| {
                    (bytes + part.bytes as f64, part.seconds.max(seconds))
                });
                let errors = [total.bytes as f64 / bytes - 1.0, total.seconds / seconds - 1.0];
                errors.iter().zip(MAX_SUM_ERRORS).all(|(error, limit)| error.abs() <= limit)
            };
            if agrees(Basis::Sender) && agrees(Basis::Receiver) {
                test.streams.push(sum);
            } else {
                let figures =
                    "[SUM] lines that are not the sum of one test's streams in one direction";
                context.findings.leave_out(test.line, figures);
            }
        }
    }
}
