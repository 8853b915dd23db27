//! A test as a text log or iperf's CSV shows it, and the run that it becomes.

mod flow;
mod stream;

pub(super) use flow::{STREAM_INTERVALS, TCP_INTERVALS};
pub(super) use stream::{Count, Loss, Sample, Stream};

use super::{Findings, Hints, derived_id, findings::Assumption, target};
use jiff::Timestamp;
use model::{
    Cpu, Direction, Directions, Flow, Plan, Request, Role, Run, Scheme, Target,
    units::{rate_of, time_from_seconds},
};
use std::net::SocketAddr;

/// No resolver answers for it (RFC 6761), so `rerun` cannot reach a stranger.
const UNKNOWN_HOST: &str = "unknown.invalid";

#[derive(Debug, Clone, Default)]
pub(super) struct Test {
    pub line: usize,
    pub scheme: Scheme,
    /// The end that wrote the file.
    pub role: Role,
    pub time: Option<Timestamp>,
    /// The server as the client named it.
    pub host: Option<String>,
    pub port: Option<u16>,
    pub client: Option<SocketAddr>,
    pub server: Option<SocketAddr>,
    /// The client, where only its name or address is known.
    pub source: Option<String>,
    pub version: Option<String>,
    pub label: Option<String>,
    /// The settings that the file shows. Direction, time and streams follow from the figures.
    pub plan: Plan,
    /// Two directions ran one after the other.
    pub in_turn: bool,
    pub streams: Vec<Stream>,
    pub cpu: Vec<(Role, Cpu)>,
    pub buffer_bytes: Vec<(Role, u64)>,
    pub error: Option<String>,
    pub cut_short: bool,
    pub assumptions: Vec<Assumption>,
}

impl Test {
    pub fn has_figures(&self) -> bool {
        self.streams.iter().any(Stream::has_figures)
    }

    /// `identity` is the text that tells this test from every other.
    pub fn finish(mut self, format: &str, identity: &str, hints: &Hints, findings: &mut Findings) {
        let [up, down] = Direction::ALL.map(|direction| flow::take(&mut self, direction, findings));
        let Some(first) = up.as_ref().or(down.as_ref()) else {
            return findings.note(self.line, "left out a test whose figures cover no time");
        };
        let streams = up.iter().chain(&down).map(|flow| flow.streams.len() as u32);
        let plan = Plan {
            direction: match (&up, &down) {
                (Some(_), Some(_)) if self.in_turn => Directions::Both,
                (Some(_), Some(_)) => Directions::Duplex,
                (None, _) => Directions::Down,
                (_, None) => Directions::Up,
            },
            streams: streams.fold(self.plan.streams, u32::max),
            ..self.plan_that_gives(first)
        };
        let mut request = Request::new(self.target(hints), plan);
        request.label = self.label;
        self.assumptions.extend(self.time.is_none().then_some(Assumption::FileTime));
        let source = self.client.map(|client| client.ip().to_string()).or(self.source);
        let mut run = Run::new(
            derived_id(identity),
            self.time.unwrap_or(hints.written),
            self.role,
            source.unwrap_or_else(|| "unknown".into()),
            &request,
        );
        run.imported_from = Some(format!("{}-{format}", self.scheme.name()));
        run.client.address = self.client;
        run.end_mut(Role::Server).address = self.server;
        let version = self.version.map(|version| format!(" {version}")).unwrap_or_default();
        run.end_mut(self.role).program = Some(format!("{}{version}", self.scheme.name()));
        self.cpu.into_iter().for_each(|(role, cpu)| run.end_mut(role).cpu = Some(cpu));
        run.cut_short = self.cut_short || self.error.is_some();
        (run.up, run.down, run.error) = (up, down, self.error);
        Direction::ALL.into_iter().for_each(|direction| warn_of_tail(&mut run, direction));
        self.assumptions.into_iter().for_each(|it| findings.assume(self.line, &mut run, it));
        findings.run(self.line, Ok(run));
    }

    /// Where the time or a UDP rate that was asked for is not in the file, what was sent is the
    /// nearest to it.
    fn plan_that_gives(&self, flow: &Flow) -> Plan {
        let (total, plan) = (&flow.total, self.plan.clone());
        let seconds = total.sender_seconds.unwrap_or(total.seconds);
        let time = time_from_seconds(seconds.round().max(1.0));
        let sent = total.sent_bytes.map_or(total.bits_per_second, |bytes| rate_of(bytes, seconds));
        Plan {
            time: plan.time.or(time.filter(|_| plan.amount_bytes().is_none())),
            rate_bits_per_second: (plan.rate_bits_per_second)
                .or(plan.is_udp().then_some((sent.round() as u64).max(1))),
            ..plan
        }
    }

    fn target(&mut self, hints: &Hints) -> Target {
        let port = (self.port.or(self.server.map(|server| server.port())))
            .or(hints.server.as_ref().and_then(|server| server.port))
            .or(hints.server_port)
            .unwrap_or(self.scheme.default_port());
        let names = [
            self.host.clone(),
            self.server.map(|server| server.ip().to_string()),
            hints.server.as_ref().map(|server| server.host.clone()),
        ];
        let named = names.iter().flatten().find_map(|host| target(self.scheme, host, port));
        self.assumptions.extend(named.is_none().then_some(Assumption::Server));
        named.or_else(|| target(self.scheme, UNKNOWN_HOST, port)).unwrap_or_default()
    }
}

/// A receiver cannot know of datagrams lost after the last that it got.
pub(super) fn warn_of_tail(run: &mut Run, direction: Direction) {
    let udp = run.flow(direction).and_then(|flow| flow.total.udp.as_ref());
    let tail = udp.and_then(|udp| udp.sent?.checked_sub(udp.received?)?.checked_sub(udp.lost?));
    // iperf 2.1 counts the datagram that ends each stream as sent.
    let end_markers = if run.target.scheme == Scheme::Iperf2 { run.plan.streams } else { 0 };
    if let Some(tail) = tail.filter(|tail| *tail > end_markers.into()) {
        let (program, way) = (run.target.scheme.name(), direction.name());
        let tail = model::text::counted(tail, "datagram");
        let message =
            format!("{program} counted the last {tail} {way} as neither received nor lost");
        run.warn("import-tail-unknown", message);
    }
}
