//! iperf2's text, which has connections but no tests: this module works out which belong together.
//!
//! With `-d` and `-r` the server connects back, so either end prints both a client's and a
//! server's banner. A client prints both before any connection.

mod banner;
mod test;

use super::{
    context::{Context, Line, MORE_COLUMNS, OMITTED},
    report::{Body, Report, Tag},
};
use banner::Banners;
use model::{Role, Scheme, text::printable};
use std::{
    collections::{BTreeMap, HashMap},
    net::SocketAddr,
};
use test::{Connection, OpenTest};

/// How many tests a server may have running, and how many of the latest a connection may join.
const MAX_OPEN_TESTS: usize = 4096;
const MAX_JOINABLE_TESTS: usize = 16;

#[derive(Default)]
pub(super) struct Reader {
    banners: Banners,
    /// By the order in which they began.
    open: BTreeMap<u64, OpenTest>,
    begun: u64,
    /// Tests before this one were run by an earlier process.
    first_joinable: u64,
    /// The test of the latest connection with each number.
    tests_by_id: HashMap<u32, u64>,
    /// The test that the latest line was about. A sum names no other.
    latest: Option<u64>,
    /// A client's test that began without a banner. With `-P`, one thread may print before it.
    before_banner: Option<u64>,
}

impl Reader {
    pub fn finish_all(&mut self, context: &mut Context) {
        std::mem::take(&mut self.open).into_values().for_each(|test| test.finish(context));
    }

    /// A new command was typed. A server in the background may still report on its connections.
    pub fn end_session(&mut self) {
        (self.first_joinable, self.latest, self.banners) = (self.begun, None, Banners::default());
        self.before_banner = None;
    }

    /// Reads a line that has no stream's number. False if it is not iperf2's.
    pub fn read(&mut self, line: Line, context: &mut Context) -> bool {
        if let Some(role) = self.banners.read(line, &context.hints.zone) {
            let host = self.banners.connecting.as_ref().map(|(host, _)| host.as_str());
            let is_server =
                |test: &OpenTest| host.is_some_and(|host| test.awaits_connection_to(host));
            match role {
                Some(Role::Client) if self.joinable().any(|(_, test)| is_server(test)) => {}
                Some(Role::Client) => {
                    let port = self.banners.connecting.as_ref().map(|(_, port)| *port);
                    let port_of = |key: &u64| Some(self.open.get(key)?.draft.test.server?.port());
                    self.before_banner = self.before_banner.filter(|key| port_of(key) == port);
                    self.latest = self.before_banner;
                    self.first_joinable = self.before_banner.unwrap_or(self.begun);
                    self.banners.is_new_client = true;
                }
                Some(Role::Server) => self.latest = None,
                None => {}
            }
            let early = self.before_banner.filter(|_| self.banners.is_new_client);
            if let Some(test) = early.and_then(|key| self.open.get_mut(&key)) {
                self.banners.describe(&mut test.draft);
            }
        } else if let Some((line, _)) = line.at("connect failed") {
            context.findings.not_begun(line.number, line.text);
            self.banners.is_new_client = false;
        } else if let Some((line, _)) =
            ["write failed", "write1 failed", "write2 failed", "read failed"]
                .iter()
                .find_map(|words| line.at(words))
        {
            let test = self.latest.and_then(|key| self.open.get_mut(&key));
            match test.filter(|test| !test.has_ended() && !test.draft.test.plan.is_udp()) {
                Some(test) => test.draft.test.error = Some(printable(line.text, 200)),
                None => context.stray_error(line.number, line.text),
            }
        } else {
            return false;
        }
        true
    }

    fn joinable(&self) -> impl Iterator<Item = (&u64, &OpenTest)> {
        self.open.range(self.first_joinable..).rev().take(MAX_JOINABLE_TESTS)
    }

    fn begin(&mut self, line: Line, role: Role, elapsed: f64, context: &mut Context) -> u64 {
        // The test before may yet get its second direction, or its sum.
        while self.open.len() > MAX_JOINABLE_TESTS {
            let is_full = self.open.len() >= MAX_OPEN_TESTS;
            let oldest = self.open.first_entry().filter(|test| is_full || test.get().has_ended());
            let Some(oldest) = oldest else { break };
            oldest.remove().finish(context);
        }
        let mut test = OpenTest::new(context.begin(Scheme::Iperf2, line, elapsed), role);
        self.banners.describe(&mut test.draft);
        self.open.insert(self.begun, test);
        self.begun += 1;
        self.begun - 1
    }

    pub fn read_stream(&mut self, line: Line, tag: Tag, body: Body, context: &mut Context) {
        let key = match (&body, tag.id) {
            (Body::Heading(_), _) => return,
            (Body::OtherFigures, _) => {
                let figures = "iperf's histograms, connect times and sums of both directions";
                return context.findings.leave_out(line.number, figures);
            }
            // What a client prints after it failed to connect.
            (Body::Connection { ends: [own, _], .. }, _) if own.port() == 0 => return,
            (Body::Connection { ends, remarks, .. }, Some(id)) => {
                Some(self.connect(line, id, *ends, remarks, context))
            }
            (Body::Report(report), _) => self.read_report(line, tag, report, context),
            (_, Some(id)) => self.tests_by_id.get(&id).copied(),
            (_, None) => self.latest,
        };
        self.latest = key.or(self.latest);
        let Some(test) = key.and_then(|key| self.open.get_mut(&key)) else { return };
        test.draft.absorb(line);
        test.add_detail(tag, &body);
    }

    fn connect(
        &mut self,
        line: Line,
        id: u32,
        ends: [SocketAddr; 2],
        remarks: &str,
        context: &mut Context,
    ) -> u64 {
        let is_accepted = self.banners.is_accepted(ends).unwrap_or_else(|| {
            let [own, far] =
                ends.map(|end| context.hints.server_likeness(end.port(), Scheme::Iperf2));
            let message = "with no banner above a connection, its ports tell which end is the \
                           server; --server-port N says otherwise";
            context.findings.note(line.number, message);
            own > far
        });
        let connection = Connection { id, ends, is_accepted, remarks };
        let separate = context.hints.separate;
        let joined = self.joinable().find(|(_, test)| test.is_joined_by(&connection, separate));
        let key = joined.map(|(key, _)| *key).unwrap_or_else(|| {
            let is_client = !is_accepted || self.banners.is_new_client_of(ends[1].ip());
            self.before_banner = (is_client && !self.banners.is_new_client).then_some(self.begun);
            self.begin(line, if is_client { Role::Client } else { Role::Server }, 0.0, context)
        });
        self.banners.is_new_client = false;
        self.tests_by_id.insert(id, key);
        self.open.get_mut(&key).into_iter().for_each(|test| test.connect(&connection, context));
        key
    }

    fn read_report(
        &mut self,
        line: Line,
        tag: Tag,
        report: &Report,
        context: &mut Context,
    ) -> Option<u64> {
        self.before_banner = None;
        if report.omitted {
            context.findings.leave_out(line.number, OMITTED);
            return None;
        }
        if report.has_more {
            context.findings.leave_out(line.number, MORE_COLUMNS);
        }
        let by_id = tag.id.and_then(|id| self.tests_by_id.get(&id).copied());
        let mut candidates = by_id.into_iter().chain(self.latest);
        let takes = |key: &u64| self.open.get(key).is_some_and(|test| test.takes(tag, report));
        let key = candidates.find(takes).unwrap_or_else(|| {
            let role = self.banners.latest.unwrap_or(Role::Client);
            let key = self.begin(line, role, report.sample.end, context);
            let has_banner = self.banners.latest.is_some();
            self.open.get_mut(&key).into_iter().for_each(|test| test.knows_role = has_banner);
            key
        });
        self.banners.is_new_client = false;
        self.tests_by_id.extend(tag.id.map(|id| (id, key)));
        self.open.get_mut(&key)?.add(line, tag, report, context);
        Some(key)
    }
}
