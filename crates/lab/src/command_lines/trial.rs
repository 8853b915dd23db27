//! Runs one line, as the original or as the drop-in, in namespaces and a folder of its own.

use super::{facts, line::Line};
use crate::{Host, Lab, Process, Signal, check::poll, ports, random::Random, sys};
use model::Role;
use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};
use tempfile::TempDir;

/// A client that runs for longer is taken to be endless.
const CLIENT_TIME: Duration = Duration::from_secs(8);
/// For a server to end by itself after its test, and for a daemon to listen.
const SETTLING_TIME: Duration = Duration::from_secs(2);
/// A queue at the sender blocks it, so that a test without a rate costs little CPU time.
const SHAPER: &str = "tc qdisc add dev eth0 root tbf rate 20mbit burst 70k limit 4m";
pub(super) const PASSWORD: &str = "secret";

/// What a line did.
pub(super) struct Outcome {
    /// `exit 0`, `listens: ...`, `file NAME`, and the lines of `stdout:`, `stderr:` and `log:`;
    /// the peer's begin with `peer`.
    pub facts: BTreeSet<String>,
    /// All that was printed, as it was.
    pub transcript: String,
}

pub(super) struct Trial<'a> {
    line: &'a Line,
    original: &'a Path,
    lab: Lab,
    folders: [TempDir; 2],
    outcome: Outcome,
}

impl<'a> Trial<'a> {
    /// The drop-in runs the line if `goodput` is given. `files` is copied for each end.
    pub fn run(
        line: &'a Line,
        original: &'a Path,
        goodput: Option<&Path>,
        files: &Path,
    ) -> Outcome {
        let lab = Lab::new("routers = 0");
        [&lab.client, &lab.server].iter().for_each(|host| drop(host.configure(SHAPER, "")));
        let outcome = Outcome { facts: BTreeSet::new(), transcript: String::new() };
        let mut trial = Self { line, original, lab, folders: [files; 2].map(copy), outcome };
        let mut command = Command::new(goodput.unwrap_or(original));
        command.args(goodput.map(|_| line.program.name));
        match line.role {
            Role::Client => trial.run_client(command),
            Role::Server => trial.run_server(command),
        }
        trial.record_files(files);
        let facts = std::mem::take(&mut trial.outcome.facts);
        Outcome { facts, transcript: std::mem::take(&mut trial.outcome.transcript) }
    }

    fn host(&self, role: Role) -> &Host {
        if role == Role::Client { &self.lab.client } else { &self.lab.server }
    }

    fn spawn(&self, mut command: Command, role: Role, words: &[String]) -> Process {
        let (own, server) = (self.host(role), &self.lab.server);
        let fill = |word: &String| {
            word.replace("$OWN6", &own.ipv6().to_string())
                .replace("$OWN", &own.ipv4().to_string())
                .replace("$SERVER6", &server.ipv6().to_string())
                .replace("$SERVER", &server.ipv4().to_string())
        };
        let folder = self.folders[usize::from(role != self.line.role)].path();
        command.args(words.iter().map(fill)).current_dir(folder).env("IPERF3_PASSWORD", PASSWORD);
        Process::spawn(own.enter(&mut command))
    }

    fn spawn_peer(&self, args: &str) -> Process {
        let words = Vec::from_iter(args.split_whitespace().map(String::from));
        self.spawn(Command::new(self.original), self.line.role.other(), &words)
    }

    /// Where the server listens, once it does. It may have ended, or gone into the background.
    fn listener(&self, server: &Process) -> Option<ports::Listener> {
        let first = || ports::listeners(self.lab.server.process_id()).into_iter().min();
        poll(CLIENT_TIME, || (first().is_some() || !server.is_running()).then_some(()));
        let failed = server.try_wait_within(Duration::ZERO).is_some_and(|output| output.code != 0);
        poll(if failed { Duration::ZERO } else { SETTLING_TIME }, first)
    }

    fn run_client(&mut self, command: Command) {
        let server = self.spawn_peer(&(self.line.program.server_for)(self.line));
        assert!(self.listener(&server).is_some(), "the peer does not listen: {server:?}");
        let client = self.spawn(command, Role::Client, &self.line.words);
        let ran = self.record("", &client, CLIENT_TIME) >= Duration::from_millis(100);
        self.record("peer ", &server, if ran { SETTLING_TIME / 2 } else { SETTLING_TIME / 8 });
    }

    fn run_server(&mut self, command: Command) {
        let server = self.spawn(command, Role::Server, &self.line.words);
        let Some(listener) = self.listener(&server) else {
            self.record("", &server, Duration::ZERO);
            return;
        };
        self.outcome.facts.insert(format!("listens: {listener:?}"));
        let random = &mut Random::new(!self.line.seed);
        let client = self.spawn_peer(&(self.line.program.client_for)(self.line, listener, random));
        self.record("peer ", &client, CLIENT_TIME);
        let started = std::time::Instant::now();
        self.record("", &server, SETTLING_TIME);
        // A daemon has as long to end by itself, and then to write its log.
        let has_ended = || processes(&self.lab.server).is_empty().then_some(());
        if poll(SETTLING_TIME.saturating_sub(started.elapsed()), has_ended).is_none() {
            signal_all(&self.lab.server, Signal::Terminate);
            poll(SETTLING_TIME, has_ended);
            self.outcome.facts.insert("a daemon goes on".into());
        }
    }

    /// Waits for the end, or brings it about. Returns how long the process ran.
    fn record(&mut self, prefix: &str, process: &Process, limit: Duration) -> Duration {
        let ended = process.try_wait_within(limit);
        let status =
            ended.as_ref().map_or("goes on".into(), |output| format!("exit {}", output.code));
        let output = ended.unwrap_or_else(|| {
            process.signal(Signal::Interrupt);
            process.try_wait_within(SETTLING_TIME).unwrap_or_else(|| process.stop(Signal::Kill))
        });
        self.outcome.facts.insert(format!("{prefix}{status}"));
        self.add(&format!("{prefix}stdout"), &output.stdout);
        self.add(&format!("{prefix}stderr"), &output.stderr);
        self.outcome.transcript += &format!("{output:?}\n");
        output.elapsed
    }

    fn add(&mut self, channel: &str, text: &str) {
        let normalise = |fact: String| (self.line.program.normalise)(self.line, &fact);
        self.outcome
            .facts
            .extend(facts::of_output(channel, text).into_iter().filter_map(normalise));
    }

    fn record_files(&mut self, prepared: &Path) {
        for (name, path) in files(self.folders[0].path()) {
            if name == "log" {
                let text = String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned();
                self.add("log", &text);
                self.outcome.transcript += &format!("--- log\n{text}");
            } else if !prepared.join(&name).exists() {
                self.outcome.facts.insert(format!("file {name}"));
            }
        }
    }
}

/// A daemon has left the process group that dropping its `Process` kills.
impl Drop for Trial<'_> {
    fn drop(&mut self) {
        [&self.lab.client, &self.lab.server].iter().for_each(|host| signal_all(host, Signal::Kill));
    }
}

/// The programs that run in a host's namespace, all of which the trial started.
fn processes(host: &Host) -> Vec<u32> {
    let namespace = |id: u32| fs::read_link(format!("/proc/{id}/ns/net")).ok();
    let own = namespace(host.process_id());
    let ids = files(Path::new("/proc")).into_iter().filter_map(|(name, _)| name.parse().ok());
    ids.filter(|id| *id != host.process_id() && own.is_some() && namespace(*id) == own).collect()
}

fn signal_all(host: &Host, signal: Signal) {
    assert!(!host.is_local());
    processes(host).into_iter().for_each(|id| sys::kill(id as i32, signal as i32));
}

fn files(folder: &Path) -> Vec<(String, PathBuf)> {
    let entries = fs::read_dir(folder).expect("listing a folder").flatten();
    entries.map(|entry| (entry.file_name().to_string_lossy().into(), entry.path())).collect()
}

fn copy(folder: &Path) -> TempDir {
    let copy = TempDir::new().expect("creating a temporary folder");
    for (name, path) in files(folder) {
        fs::copy(path, copy.path().join(name)).expect("copying a file");
    }
    copy
}
