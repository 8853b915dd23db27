//! A test server at the far end, started over SSH for one test.
//!
//! The far end stops it by itself when the connection ends or the heartbeat stays away, so it is
//! stopped however this process ends.

mod script;
mod shell;

use shell::Shell;
#[cfg(feature = "history")]
pub use shell::{Job, JobEvent};

use engine::Cancel;
use model::{Plan, Request, Scheme, Target, text::printable};
use script::{Candidate, candidates};
use session::{Error, ErrorCode};
use std::time::Duration;
use transfer::{Connection, Dialer, Launcher, Remote, Ssh};

const PREFIX: &str = "goodput-ssh: ";
/// More than any login prints.
const MAX_STRAY_LINES: usize = 1000;

/// How long either end waits for the other's heartbeat.
fn heartbeat_timeout(plan: &Plan) -> Duration {
    Duration::from_secs((plan.timeout.as_secs() * 3 / 2).max(3))
}

/// A listening server. Dropping it stops the server and waits for that.
pub struct RemoteServer {
    /// Where to test: the protocol of the program that was found, at the host behind any alias.
    pub target: Target,
    #[cfg_attr(not(feature = "history"), expect(dead_code, reason = "only a mesh runs jobs"))]
    pub program: &'static str,
    #[cfg_attr(not(feature = "history"), expect(dead_code, reason = "only a mesh runs jobs"))]
    pub shell: Shell,
}

/// Logs in where `plan.ssh` says, or else at the target's host, and starts the first test
/// server that is found there.
pub fn start_server(request: &Request, cancel: &Cancel) -> Result<RemoteServer, Error> {
    let Request { target, plan, .. } = request;
    let named = plan.ssh.clone().filter(|text| !text.is_empty());
    let login = named.unwrap_or(target.url_host());
    let server = log_in(&login, request, &candidates(target.scheme), cancel)?;
    model::settings::validate(&server.target, plan).map_err(|conflict| {
        Error::unsupported(format!("the far host has only {}, and {conflict}", server.program))
    })?;
    Ok(server)
}

/// The same at `login`, with only the programs that can also be clients of each other.
#[cfg(feature = "history")]
pub fn start_mesh_server(
    login: &str,
    request: &Request,
    cancel: &Cancel,
) -> Result<RemoteServer, Error> {
    let mut candidates = candidates(Scheme::Iperf3);
    candidates.retain(|candidate| candidate.scheme == Scheme::Iperf3);
    log_in(login, request, &candidates, cancel)
}

fn log_in(
    login: &str,
    Request { target, plan, .. }: &Request,
    candidates: &[Candidate],
    cancel: &Cancel,
) -> Result<RemoteServer, Error> {
    if plan.username.is_some() {
        return Err(Error::unsupported("the server of --ssh has no login; drop --username"));
    }
    let login: Target = (format!("sftp://{login}").parse())
        .map_err(|error| Error::unsupported(format!("--ssh: {error}")))?;
    let launcher = Launcher::new(&login, plan, Remote::Shell)?;
    let host = if login.host == target.host { launcher.host_name() } else { &target.host };
    // Behind a jump host the name may not resolve here, and iperf3 listens on both versions anyway.
    let ipv6 = candidates.iter().any(|candidate| candidate.scheme != Scheme::Iperf3) && {
        let stop = || cancel.is_cancelled();
        os::connect::resolve(host, 0, plan.ip_version, plan.timeout, &stop)?[0].is_ipv6()
    };

    let (ssh, mut connection) = launcher.launch(None, &Dialer::new(plan, cancel))?;
    let started = connection
        .send(script::script(candidates, target, plan, ipv6).as_bytes())
        .and_then(|()| await_start(&mut connection, &ssh, target, candidates));
    let found = started.map_err(|error| transfer::unless_cancelled(ssh.explain(error), cancel))?;
    Ok(RemoteServer {
        target: Target { scheme: found.scheme, host: host.into(), ..target.clone() },
        program: found.program,
        shell: Shell::new(connection.into_socket(), ssh, heartbeat_timeout(plan))?,
    })
}

fn await_start(
    connection: &mut Connection,
    ssh: &Ssh,
    target: &Target,
    candidates: &[Candidate],
) -> Result<Candidate, Error> {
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
        let Some((_, report)) = line.split_once(PREFIX) else {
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
