//! Runs one case once, in a lab of its own, and gathers what the rules need.

use super::{
    case::{Case, MishapKind, Program, Protocol},
    commands::Programs,
    cpu_budget::CpuBudget,
    idle_server,
    mishap::{self, BlockedOutput},
    output::{self, Report},
    recorder::{Recorder, Recording},
    truth::Truth,
};
use crate::{Lab, Output, Process, Scenario, Signal, check::poll, sys};
use model::{Direction, Role};
use std::{thread, time::Duration};

/// A client that is this far past its bound is ended.
const GRACE_SECONDS: f64 = 3.0;
const MAX_SECONDS: f64 = 90.0;
/// For datagrams after the client has ended: longer than any queue that is drawn.
const MAX_DRAIN: Duration = Duration::from_secs(20);
const POLL: Duration = Duration::from_millis(10);

pub(super) struct Trial {
    pub case: Case,
    pub scenario: Scenario,
    pub recording: Recording,
    /// `None` if it had to be ended.
    pub client: Option<Output>,
    pub client_seconds: f64,
    /// The longest that a thread waited for a CPU meanwhile, as the programs may have done too.
    pub lag_seconds: f64,
    /// The client's and the server's.
    pub reports: [Option<Report>; 2],
    pub server_died: bool,
    /// How a goodput server differs afterwards from an idle one.
    pub server_residue: Option<String>,
    /// When a signal ended the test.
    pub stopped_at: Option<f64>,
    pub router_drops: u64,
    pub relay_drops: u64,
    /// Datagrams, or batches of them, that did not fit in each direction's receiving sockets.
    pub socket_drops: [u64; 2],
    /// What both ends printed.
    pub transcript: String,
}

impl Trial {
    pub fn run(case: &Case, programs: &Programs, budget: &CpuBudget) -> Self {
        let lab = Lab::build(case.scenario());
        let (server, server_output) = start_server(case, programs, &lab);
        let address = lab.target(case.ends.protocol.port()).ip();
        let idle = case.ends.server.is_goodput().then(|| idle_server::settled_holdings(&server));

        let disk = tempfile::tempdir().expect("creating a temporary folder");
        let mut args = case.client_args(address);
        let mut prefix = Vec::new();
        if case.has_mishap(MishapKind::FullDisk, Role::Client) {
            args += &format!(" --output {}/download", disk.path().display());
            prefix = mishap::with_full_disk(disk.path());
        }
        let command = programs.command(case, Role::Client, &lab.client, &prefix, &args);
        let reservation = budget.reserve(case);
        let recorder = Recorder::start(&lab, case.ends.protocol);
        let (client, blocked) = spawn(case, Role::Client, command);
        let running =
            Running { case, lab: &lab, recorder: &recorder, client: &client, server: &server };
        let Supervised { output, stopped_at, released, lag_seconds } = running.supervise(blocked);
        let client_seconds = recorder.now();

        if output.is_none() && !case.has_mishap(MishapKind::Suspend, Role::Client) {
            client.stop(Signal::Kill);
        }
        let stdout =
            released.map_or_else(|| client.stdout(), |reader| reader.join().expect("the output"));

        running.wait_for_datagrams();
        drop(reservation);
        let queue_seconds = running
            .with_truth(|truth| Direction::ALL.map(|way| truth.queue_seconds(way)).iter().sum());
        let lost_server = case.ends_early() && case.mishap.is_some_and(|m| m.end == Role::Server);
        // One thread waits on a full pipe for as long as it is full.
        let _reader = server_output.map(BlockedOutput::release);
        let mut server_residue =
            idle.filter(|_| !lost_server).and_then(|idle| running.residue(idle, queue_seconds));
        let reports = [output::read(case, Role::Client, &stdout), running.server_report()];
        let recording = recorder.finish();
        let transcript = [("client", &client, stdout), ("server", &server, server.stdout())]
            .map(|(end, process, stdout)| {
                format!("--- {end}\n{}\n{}", stdout.trim(), process.stderr())
            })
            .concat();
        let drops = |way| {
            let bad_path = lab.scenario.bad_path_loss.map_or(0, |_| lab.bad_path_drops(way));
            lab.queue_drops(way) + lab.dropped(way) + bad_path
        };
        let overflows = if lab.scenario.ipv6 { "Udp6RcvbufErrors" } else { "UdpRcvbufErrors" };
        let socket_drops = [&lab.server, &lab.client]
            .map(|host| if case.plan.udp { host.counter(overflows) } else { 0 });
        if idle.is_some() && !lost_server && server_residue.is_none() {
            server_residue = idle_server::next_test_error(case, programs, &lab);
        }
        Self {
            case: case.clone(),
            scenario: lab.scenario.clone(),
            recording,
            client: output,
            client_seconds,
            lag_seconds,
            reports,
            server_died: !lost_server && !server.is_running(),
            server_residue,
            stopped_at,
            router_drops: Direction::ALL.map(drops).iter().sum(),
            relay_drops: lab.relay_drops(),
            socket_drops,
            transcript,
        }
    }

    pub fn truth(&self) -> Truth<'_> {
        let Self { case, scenario, recording, stopped_at, .. } = self;
        Truth { case, scenario, traffic: &recording.traffic, stopped_at: *stopped_at }
    }
}

fn spawn(
    case: &Case,
    role: Role,
    mut command: std::process::Command,
) -> (Process, Option<BlockedOutput>) {
    if !case.has_mishap(MishapKind::BlockedOutput, role) {
        return (Process::spawn(&mut command), None);
    }
    let (process, output) = BlockedOutput::spawn(command);
    (process, Some(output))
}

fn start_server(case: &Case, programs: &Programs, lab: &Lab) -> (Process, Option<BlockedOutput>) {
    let command = programs.command(case, Role::Server, &lab.server, &[], &case.server_args());
    let (server, output) = spawn(case, Role::Server, command);
    match case.ends.protocol {
        Protocol::Iperf2 if case.plan.udp => server.wait_for_udp(Protocol::Iperf2.port()),
        protocol => server.wait_for_tcp(protocol.port()),
    }
    (server, output)
}

struct Supervised {
    output: Option<Output>,
    stopped_at: Option<f64>,
    /// Gives the client's output, if that was blocked.
    released: Option<thread::JoinHandle<String>>,
    lag_seconds: f64,
}

struct Running<'a> {
    case: &'a Case,
    lab: &'a Lab,
    recorder: &'a Recorder,
    client: &'a Process,
    server: &'a Process,
}

impl Running<'_> {
    fn with_truth<T>(&self, read: impl FnOnce(Truth) -> T) -> T {
        let recording = self.recorder.so_far();
        read(Truth {
            case: self.case,
            scenario: &self.lab.scenario,
            traffic: &recording.traffic,
            stopped_at: None,
        })
    }

    /// Starts the path's timeline and the mishap with the first data, and waits for the client.
    fn supervise(&self, mut blocked: Option<BlockedOutput>) -> Supervised {
        let case = self.case;
        let mut signals = mishap::signals(case);
        let (mut began, mut stopped_at, mut released) = (None, None, None);
        let (mut lag_seconds, mut last_turn) = (0.0_f64, self.recorder.now());
        let output = loop {
            let turn = self.recorder.now();
            lag_seconds = lag_seconds.max(turn - last_turn - POLL.as_secs_f64());
            last_turn = turn;
            if !self.client.is_running() {
                break Some(self.client.wait());
            }
            let (first_data, test_seconds, bound) = self.with_truth(|truth| {
                (
                    truth.traffic.first_departure(case.plan.directions()),
                    truth.test_seconds(),
                    truth.bound_seconds(true),
                )
            });
            if began.is_none() && first_data.is_some() {
                self.lab.start_timeline();
                began = first_data;
            }
            let now = self.recorder.now();
            let since_data = began.map_or(0.0, |began| now - began);
            if let Some((_, signal)) = signals.pop_if(|(at, _)| *at <= since_data) {
                let at_client = case.mishap.is_some_and(|mishap| mishap.end == Role::Client);
                let process = if at_client { self.client } else { self.server };
                // The whole group, since a nuttcp server forks.
                sys::kill(-(process.id() as i32), signal as i32);
                stopped_at = case.ends_early().then(|| self.recorder.now());
            }
            if now - began.unwrap_or(0.0) > test_seconds + 0.5 {
                released = released.or(blocked.take().map(BlockedOutput::release));
            }
            let suspended =
                stopped_at.is_some() && case.has_mishap(MishapKind::Suspend, Role::Client);
            if suspended || now > MAX_SECONDS.min(test_seconds + bound + GRACE_SECONDS) {
                break None;
            }
            thread::sleep(POLL);
        };
        let released = released.or(blocked.map(BlockedOutput::release));
        Supervised { output, stopped_at, released, lag_seconds }
    }

    /// A server rightly goes on while data arrives. A tunnel may hold minutes of it, and is closed.
    fn residue(&self, idle: idle_server::Holdings, queue_seconds: f64) -> Option<String> {
        const MAX_TUNNEL_PAUSE_SECONDS: f64 = 5.0;
        let residue = || idle_server::residue(self.case, self.server, idle, queue_seconds);
        let first = residue()?;
        let last = self.with_truth(|truth| truth.traffic.last_arrival(&[Direction::Up]));
        if last.is_none_or(|last| self.recorder.now() > last + MAX_TUNNEL_PAUSE_SECONDS) {
            return Some(first);
        }
        self.lab.close_ssh_tunnels();
        residue()
    }

    /// A datagram that is still on its way is not lost.
    fn wait_for_datagrams(&self) {
        let (ways, ended) = (self.case.plan.directions(), self.recorder.now());
        let quiet_seconds = 0.15 + self.lab.scenario.delay.as_secs_f64();
        poll(MAX_DRAIN, || {
            let last = self.with_truth(|truth| truth.traffic.last_arrival(ways)).unwrap_or(ended);
            (!self.case.plan.udp || self.recorder.now() > last + quiet_seconds).then_some(())
        });
    }

    /// Only where the server's output adds to the client's.
    fn server_report(&self) -> Option<Report> {
        let Case { ends, plan, .. } = self.case;
        let is_needed = match (ends.server, ends.protocol) {
            (Program::Native, _) | (Program::DropIn, Protocol::Iperf3) => true,
            (_, Protocol::Iperf2) => plan.directions() == [Direction::Up],
            _ => false,
        };
        // A real iperf2 client ends while its socket buffers still drain.
        let last_news = || self.with_truth(|truth| truth.traffic.last_arrival(plan.directions()));
        let ended = self.recorder.now();
        let waited = || self.recorder.now() > last_news().unwrap_or(0.0).max(ended) + 1.5;
        poll(Duration::from_secs_f64(MAX_SECONDS), || {
            let report =
                output::read(self.case, Role::Server, &self.server.stdout()).filter(|_| is_needed);
            (report.is_some() || !is_needed || waited()).then_some(report)
        })?
    }
}
