//! A test server at the far end, started over SSH for one test.
//!
//! The far end stops it by itself when the connection ends or the heartbeat stays away, so it is
//! stopped however this process ends.

mod script;

use engine::Cancel;
use model::{Request, Target, text::printable};
use script::{Candidate, candidates};
use session::{Error, ErrorCode};
use std::{
    sync::mpsc::{self, RecvTimeoutError},
    thread::{self, JoinHandle},
    time::Duration,
};
use transfer::{Connection, Dialer, Launcher, ReadOutcome, Remote, Ssh};

const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);
/// The least that the far end waits for a heartbeat.
const MIN_HEARTBEAT_TIMEOUT_SECONDS: u64 = 3;
const STOP_TIMEOUT: Duration = Duration::from_secs(3);
/// More than any login prints.
const MAX_STRAY_LINES: usize = 1000;

/// A listening server. Dropping it stops the server and waits for that.
pub struct RemoteServer {
    /// Where to test: the protocol of the program that was found, at the host behind any alias.
    pub target: Target,
    heartbeat: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
}

impl Drop for RemoteServer {
    fn drop(&mut self) {
        if let Some((stop_sender, thread)) = self.heartbeat.take() {
            drop(stop_sender);
            let _ = thread.join();
        }
    }
}

/// Logs in where `plan.ssh` says, or else at the target's host, and starts the first test
/// server that is found there.
pub fn start_server(request: &Request, cancel: &Cancel) -> Result<RemoteServer, Error> {
    let Request { target, plan, .. } = request;
    if plan.username.is_some() {
        return Err(Error::unsupported("the server of --ssh has no login; drop --username"));
    }
    let named = plan.ssh.clone().filter(|text| !text.is_empty());
    let login: Target = (format!("sftp://{}", named.unwrap_or(target.url_host())).parse())
        .map_err(|error| Error::unsupported(format!("--ssh: {error}")))?;
    let launcher = Launcher::new(&login, plan, Remote::Shell)?;
    let host = if login.host == target.host { launcher.host_name() } else { &target.host };
    let stop = || cancel.is_cancelled();
    let ipv6 = os::connect::resolve(host, 0, plan.ip_version, plan.timeout, &stop)?[0].is_ipv6();

    let (ssh, mut connection) = launcher.launch(None, &Dialer::new(plan, cancel))?;
    let timeout_seconds = (plan.timeout.as_secs() * 3 / 2).max(MIN_HEARTBEAT_TIMEOUT_SECONDS);
    let script = script::script(target, plan, ipv6, timeout_seconds);
    let started = connection
        .send(script.as_bytes())
        .and_then(|()| await_start(&mut connection, &ssh, target));
    let found = started.map_err(|error| transfer::unless_cancelled(ssh.explain(error), cancel))?;

    let (stop_sender, stopped) = mpsc::channel();
    let thread = thread::Builder::new().spawn(move || keep_alive(connection, ssh, &stopped));
    let heartbeat = Some((stop_sender, thread.map_err(Error::cannot("start a thread"))?));
    let target = Target { scheme: found.scheme, host: host.into(), ..target.clone() };
    let server = RemoteServer { target, heartbeat };
    model::settings::validate(&server.target, plan).map_err(|conflict| {
        Error::unsupported(format!("the far host has only {}, and {conflict}", found.program))
    })?;
    Ok(server)
}

fn await_start(
    connection: &mut Connection,
    ssh: &Ssh,
    target: &Target,
) -> Result<Candidate, Error> {
    let candidates = candidates(target.scheme);
    let refused =
        |reason: String| Error::denied(format!("cannot start a server over SSH: {reason}"));
    let mut stray = None;
    for _ in 0..MAX_STRAY_LINES {
        let line = match (connection.line(), &stray) {
            (Err(error), Some(stray)) if error.code() == ErrorCode::Lost => {
                return Err(refused(format!("the account runs no shell, and says '{stray}'")));
            }
            (line, _) => line?,
        };
        let Some((_, report)) = line.split_once("goodput-ssh: ") else {
            stray = Some(printable(&line, 200));
            continue;
        };
        let (outcome, detail) = report.split_once(' ').unwrap_or((report, ""));
        let found = candidates.iter().find(|candidate| candidate.program == detail);
        return match (outcome, found) {
            ("ready", Some(found)) => Ok(*found),
            ("failed", Some(found)) => {
                Err(refused(format!("{} ended at once: {}", found.program, ssh.stderr_tail())))
            }
            ("busy", _) => Err(refused(format!(
                "port {} is in use there; if that is a test server, leave out --ssh, \
                 or else write HOST:PORT with another port",
                printable(detail, 5)
            ))),
            _ => {
                let names: Vec<_> = candidates.iter().map(|candidate| candidate.program).collect();
                Err(refused(format!(
                    "none of {} is installed there; 'goodput test sftp://{}' needs none",
                    names.join(", "),
                    target.url_host()
                )))
            }
        };
    }
    Err(refused("the account prints without end".into()))
}

/// Sends heartbeats until `stopped` closes, then has the far end stop the server and waits for its end.
fn keep_alive(mut connection: Connection, ssh: Ssh, stopped: &mpsc::Receiver<()>) {
    connection.set_timeout(STOP_TIMEOUT);
    while stopped.recv_timeout(HEARTBEAT_INTERVAL) == Err(RecvTimeoutError::Timeout) {
        if connection.send(b"\n").is_err() {
            return;
        }
    }
    if connection.finish_sending().is_ok() {
        while connection.receive().is_ok_and(|outcome| outcome != ReadOutcome::Closed) {}
    }
    drop(ssh);
}
