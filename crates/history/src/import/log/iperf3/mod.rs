//! iperf3's text: finds where each test begins and ends, and what its lines say.

mod settings;
mod sockets;
mod streams;

use super::{
    context::{Context, Draft, Line, MORE_COLUMNS, OMITTED},
    report::{Body, Report, Tag},
    time::{self, Stamp},
};
use model::{Role, Scheme, Transport, text::printable};
use sockets::{Outcome, Sockets};
use std::collections::BTreeMap;

/// How many titled tests may be open at once.
const MAX_OPEN_TESTS: usize = 256;
/// Errors that end a test before any data.
const REFUSALS: [&str; 6] = [
    "unable to connect",
    "server is busy",
    "unable to start listener",
    "parameter error",
    "authorization failed",
    "unable to send control message",
];
const SERVER_STOPPED: &str = "interrupt - the server has terminated";

struct OpenTest {
    draft: Draft,
    /// `None` without the opening line.
    role: Option<Role>,
    is_reverse: bool,
    /// The client's last line was seen, so it had the server's figures.
    is_done: bool,
    own: Sockets,
    /// The server's lines, which `--get-server-output` puts after the client's.
    server_output: Option<Sockets>,
    tcp: model::TcpStats,
}

#[derive(Default)]
pub(super) struct Reader {
    /// By title.
    open: BTreeMap<String, OpenTest>,
    /// The title of the test whose server output, which has no titles, is being read.
    quoting: Option<String>,
    /// With `-V`, these come before the opening line.
    version: Option<String>,
    time: Option<Stamp>,
    /// What the latest heading calls a lone number.
    counts_retransmits: bool,
}

impl Reader {
    pub fn finish_all(&mut self, context: &mut Context) {
        self.quoting = None;
        std::mem::take(&mut self.open).into_values().for_each(|test| test.finish(context));
    }

    fn finish(&mut self, title: &str, context: &mut Context) {
        self.quoting.take_if(|quoting| quoting == title);
        if let Some(test) = self.open.remove(title) {
            test.finish(context);
        }
    }

    fn title_of(&self, line: Line) -> String {
        self.quoting.clone().filter(|_| !line.has_own_title()).unwrap_or(line.title().into())
    }

    fn begin(&mut self, line: Line, elapsed: f64, context: &mut Context) -> &mut OpenTest {
        self.finish(&self.title_of(line), context);
        self.finish(line.title(), context);
        if self.open.len() >= MAX_OPEN_TESTS {
            self.finish_all(context);
        }
        let mut draft = context.begin(Scheme::Iperf3, line, elapsed);
        draft.test.version = self.version.clone();
        if let Some(stamp) = self.time.take() {
            draft.set_time(stamp);
        }
        let (own, tcp) = Default::default();
        let (is_reverse, is_done) = (false, false);
        let test =
            OpenTest { draft, role: None, is_reverse, is_done, own, server_output: None, tcp };
        self.open.entry(line.title().into()).or_insert(test)
    }

    /// Reads a line that has no stream's number. False if it is not iperf3's.
    pub fn read(&mut self, line: Line, context: &mut Context) -> bool {
        let peer = |text: &str| {
            let (host, port) = text.split_once(", port ")?;
            Some((host.trim().to_owned(), port.split_whitespace().next()?.parse::<u16>().ok()?))
        };
        if let Some((line, Some((host, port)))) =
            line.at("Connecting to host ").map(|(l, t)| (l, peer(t)))
        {
            let test = self.begin(line, 0.0, context);
            (test.draft.test.host, test.draft.test.port) = (Some(host), Some(port));
            test.role = Some(Role::Client);
            test.draft.absorb(line);
        } else if let Some((line, rest)) = line.at("Accepted connection from ") {
            if self.quoted().is_some_and(|sockets| sockets.is_empty()) {
                self.time = None;
                return true;
            }
            let test = self.begin(line, 0.0, context);
            test.draft.test.source = peer(rest).map(|(host, _)| printable(&host, 200));
            test.role = Some(Role::Server);
            test.draft.absorb(line);
        } else if let Some((line, rest)) = line.at("Server listening on ") {
            self.read_listening(line, rest, context);
        } else if let Some((line, _)) = line.at("iperf Done.") {
            let title = self.title_of(line);
            self.open.get_mut(&title).into_iter().for_each(|test| test.is_done = true);
            self.finish(&title, context);
            self.version = None;
        } else if line.text.trim().ends_with("Server output:") {
            // Its title is on the line above.
            let ended = self.open.iter_mut().filter(|(_, test)| test.own.has_total());
            if let Some((title, test)) = ended.max_by_key(|(_, test)| test.own.last_line) {
                (test.server_output, test.is_done) = (Some(Sockets::default()), true);
                self.quoting = Some(title.clone());
            }
        } else if let Some((line, _)) = line.at("- - - - -") {
            let Some(test) = self.open.get_mut(&self.title_of(line)) else { return false };
            test.server_output.as_mut().unwrap_or(&mut test.own).is_past_dashes = true;
        } else if let Some((line, message)) = line.at("iperf3: ") {
            return self.read_error(line, message, context);
        } else if let Some(version) = settings::version(line) {
            self.version = Some(version);
        } else if let Some((_, date)) = line.at("Time: ").filter(|(_, date)| date.ends_with("GMT"))
        {
            self.time = time::find(date, &context.hints.zone);
            context.date = self.time.or(context.date);
        } else {
            let Some((line, setting)) = settings::find(line) else { return false };
            let title = self.title_of(line);
            if let Some(test) = self.open.get_mut(&title).filter(|t| t.server_output.is_none()) {
                test.apply(setting, line.text);
                test.draft.absorb(line);
            }
        }
        true
    }

    fn quoted(&mut self) -> Option<&mut Sockets> {
        self.open.get_mut(self.quoting.as_ref()?)?.server_output.as_mut()
    }

    fn read_listening(&mut self, line: Line, rest: &str, context: &mut Context) {
        let Some(test) = self.open.get_mut(line.title()).filter(|_| self.quoting.is_none()) else {
            return;
        };
        // Errors are not buffered, so a server that was stopped while idle says so too early.
        if !rest.contains("#1)") && test.own.has_total() {
            test.draft.test.error.take_if(|error| error.starts_with(SERVER_STOPPED));
        }
        self.finish(line.title(), context);
    }

    fn read_error(&mut self, line: Line, message: &str, context: &mut Context) -> bool {
        let kinds = ["error", "interrupt", "the client has", "the server has", "parameter error"];
        if !kinds.iter().any(|kind| message.starts_with(kind)) {
            return false;
        }
        let message = message.trim_start_matches("error - ");
        let title = self.title_of(line);
        let is_refusal = REFUSALS.iter().any(|words| message.contains(words));
        let test = self.open.get_mut(&title).filter(|test| !is_refusal || !test.own.has_figures());
        match test {
            Some(test) => {
                test.draft.test.error.get_or_insert_with(|| printable(message, 200));
            }
            None if is_refusal => context.findings.not_begun(line.number, message),
            None if message.starts_with(SERVER_STOPPED) => {}
            None => context.stray_error(line.number, message),
        }
        true
    }

    pub fn read_stream(&mut self, line: Line, tag: Tag, body: Body, context: &mut Context) {
        let title = self.title_of(line);
        let test = self.open.get_mut(&title);
        let socket = test.map(|test| test.server_output.as_mut().unwrap_or(&mut test.own));
        match (body, socket) {
            (Body::Heading(text), _) => self.counts_retransmits = text.contains("Retr"),
            (Body::Connection { ends, .. }, sockets) => {
                if !sockets.is_some_and(|sockets| sockets.connect(tag, ends)) {
                    self.begin(line, 0.0, context).own.connect(tag, ends);
                }
            }
            (Body::Report(report), _) => return self.read_report(line, tag, *report, context),
            (Body::Reordered { count, .. }, Some(sockets)) => sockets.add_reordered(count),
            (Body::Sent(_) | Body::ServerReport | Body::Remark, _) => {}
            _ => return context.not_understood(line.number),
        }
        self.open.get_mut(&title).into_iter().for_each(|test| test.draft.absorb(line));
    }

    fn read_report(&mut self, line: Line, tag: Tag, mut report: Report, context: &mut Context) {
        if report.omitted {
            return context.findings.leave_out(line.number, OMITTED);
        }
        if report.has_more {
            context.findings.leave_out(line.number, MORE_COLUMNS);
        }
        let title = self.title_of(line);
        let is_udp = self.open.get(&title).is_some_and(|test| test.draft.test.plan.is_udp());
        let is_datagrams = is_udp || (tag.id.is_some() && !self.counts_retransmits);
        match report.count {
            Some(count) if is_datagrams && report.label.is_none() => {
                report.sample.sent = Some(count)
            }
            Some(count) => report.sample.retransmits = count.try_into().ok(),
            None => {}
        }
        let continued = self.open.get_mut(&title).map(|test| test.add(line, tag, report, context));
        if continued.is_none_or(|outcome| outcome == Outcome::OfAnotherTest) {
            self.begin(line, report.sample.end, context).add(line, tag, report, context);
        }
    }
}

impl OpenTest {
    fn add(&mut self, line: Line, tag: Tag, report: Report, context: &mut Context) -> Outcome {
        // In a two-way test, the client's totals of the second direction follow the server's output.
        let is_clients = tag.writer.is_some_and(|(role, _)| role == Role::Client);
        let sockets = self.server_output.as_mut().filter(|_| !is_clients).unwrap_or(&mut self.own);
        let outcome = sockets.place_of(tag, &report);
        match outcome {
            Outcome::OfAnotherTest => return outcome,
            Outcome::Misplaced => context.not_understood(line.number),
            Outcome::Total if !context.accepts(&mut self.draft, line.number, report.agreement) => {}
            _ => sockets.add(line.number, tag, &report, outcome),
        }
        if report.sample.loss.is_some() || report.sample.sent.is_some() {
            self.draft.test.plan.transport = Transport::Udp;
        }
        self.draft.absorb(line);
        outcome
    }
}
