//! A mesh over SSH: one login to each host, which runs a server and the clients of its tests.

use super::{
    cluster::{Cluster, Tested, in_parallel},
    hosts::Host,
};
use crate::remote::{Job, JobEvent, RemoteServer, start_mesh_server};
use analysis::mesh::Cell;
use engine::Cancel;
use history::import::{Found, Hints, parse};
use model::{Direction, Directions, Event, Plan, Request, Run, Target, settings, text::printable};
use session::{Error, ErrorCode};
use std::{
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

/// sshd turns connections away once ten are logging in, which matters at a jump host.
const LOGINS_AT_ONCE: usize = 8;
const MAX_OUTPUT_BYTES: usize = 32 << 20;
/// iperf3 closes its port for a moment after each test.
const RETRIES: [Duration; 3] =
    [Duration::from_millis(50), Duration::from_millis(200), Duration::from_millis(800)];

struct Login {
    server: RemoteServer,
    /// iperf3 takes one test at a time, so further ones get further servers on the next ports.
    ports: Mutex<Vec<Port>>,
}

struct Port {
    is_taken: bool,
    _server: Option<Job>,
}

impl Login {
    fn has_goodput(&self) -> bool {
        self.server.program == "goodput"
    }

    fn with_port<T>(&self, test: impl FnOnce(&Target) -> Result<T, Error>) -> Result<T, Error> {
        let (first, lock) =
            (&self.server.target, || self.ports.lock().unwrap_or_else(PoisonError::into_inner));
        if self.has_goodput() {
            return test(first);
        }
        let mut ports = lock();
        let index = ports.iter().position(|port| !port.is_taken).unwrap_or(ports.len());
        let port = first.port_or_default().saturating_add(index as u16);
        if index == ports.len() {
            let words = ["iperf3", "-s", "-p", &port.to_string(), "--logfile", "/dev/null"]
                .map(String::from);
            ports.push(Port {
                is_taken: false,
                _server: (index > 0).then(|| self.server.shell.run(&words)).transpose()?,
            });
        }
        ports[index].is_taken = true;
        drop(ports);
        let result = test(&Target { port: Some(port), ..first.clone() });
        lock()[index].is_taken = false;
        result
    }

    /// Runs one client here.
    fn run(
        &self,
        target: &Target,
        plan: &Plan,
        cancel: &Cancel,
    ) -> Result<(Run, Option<Instant>), Error> {
        let words = if self.has_goodput() {
            goodput_words(target, plan)
        } else {
            iperf3_words(target, plan)?
        };
        let (job, mut output, mut started) = (self.server.shell.run(&words)?, String::new(), None);
        loop {
            match job.next(cancel)? {
                JobEvent::Started => started = Some(Instant::now()),
                JobEvent::Output(text) if output.len() < MAX_OUTPUT_BYTES => output += &text,
                JobEvent::Output(_) => {
                    return Err(Error::protocol(format!("{} prints without end", words[0])));
                }
                JobEvent::Ended => break,
            }
        }
        let run = if self.has_goodput() { goodput_run(&output) } else { iperf3_run(&output)? };
        let said = || {
            printable(output.lines().find(|line| !line.starts_with('{')).unwrap_or("nothing"), 300)
        };
        Ok((
            run.ok_or_else(|| {
                Error::unsupported(format!("{} gave no result, and said: {}", words[0], said()))
            })?,
            started,
        ))
    }
}

/// What concerns only the controller, and the checks, which it applies itself.
fn without_local_settings(plan: &Plan) -> Plan {
    let (min_rate_bits_per_second, max_loss_percent, max_jitter, ssh, identity, ssh_options) =
        Default::default();
    Plan {
        min_rate_bits_per_second,
        max_loss_percent,
        max_jitter,
        ssh,
        identity,
        ssh_options,
        ..plan.clone()
    }
}

fn goodput_words(target: &Target, plan: &Plan) -> Vec<String> {
    let flags = settings::of_plan(&without_local_settings(plan)).into_iter().map(
        |(name, value)| match value.is_empty() {
            true => format!("--{name}"),
            false => format!("--{name}={value}"),
        },
    );
    let start = ["goodput", "test", &target.server_name(), "--json-stream", "--no-save"];
    start.map(String::from).into_iter().chain(flags).collect()
}

fn goodput_run(output: &str) -> Option<Run> {
    output.lines().find_map(|line| match serde_json::from_str(line) {
        Ok(Event::Finished(run)) => Some(*run),
        _ => None,
    })
}

/// Only flags that iperf3 has had since 3.1, but for `--bidir` and `--dont-fragment`.
fn iperf3_words(target: &Target, plan: &Plan) -> Result<Vec<String>, Error> {
    let whole_seconds = |time: Duration| time.as_secs_f64().ceil().to_string();
    let number = |value: Option<u32>| value.unwrap_or_default().to_string();
    let mut words = Vec::from(
        ["iperf3", "-J", "-c", &target.host, "-p", &target.port_or_default().to_string()]
            .map(String::from),
    );
    for (name, value) in settings::of_plan(&without_local_settings(plan)) {
        let (flag, value) = match name {
            "up" | "copy" | "exclusive" | "timeout" | "max-latency" => continue,
            "down" => ("-R", value),
            "duplex" => ("--bidir", value),
            "udp" => ("-u", value),
            "sctp" => ("--sctp", value),
            "no-delay" => ("-N", value),
            "dont-fragment" => ("--dont-fragment", value),
            "ipv4" => ("-4", value),
            "ipv6" => ("-6", value),
            "streams" => ("-P", value),
            "blocks" => ("-k", value),
            "congestion" => ("-C", value),
            "time" => ("-t", whole_seconds(plan.time.unwrap_or_default())),
            "omit" => ("-O", whole_seconds(plan.omit)),
            "interval" => {
                ("-i", plan.interval.unwrap_or_default().as_secs_f64().min(60.0).to_string())
            }
            "bytes" => ("-n", plan.bytes.unwrap_or_default().to_string()),
            "rate" => (
                "-b",
                (plan.rate_bits_per_second.unwrap_or(0) / u64::from(plan.streams)).to_string(),
            ),
            "fq-rate" => {
                ("--fq-rate", plan.fq_rate_bits_per_second.unwrap_or_default().to_string())
            }
            "length" => ("-l", number(plan.length_bytes)),
            "window" => ("-w", number(plan.window_bytes)),
            "mss" => ("-M", number(plan.mss_bytes)),
            "dscp" => ("-S", number(plan.tos.map(u32::from))),
            _ => {
                return Err(Error::unsupported(format!(
                    "--{name} needs goodput, and the host has only iperf3"
                )));
            }
        };
        words.extend([flag.into(), value].into_iter().filter(|word| !word.is_empty()));
    }
    Ok(words)
}

fn iperf3_run(output: &str) -> Result<Option<Run>, Error> {
    let document = output.find('{').and_then(|start| {
        serde_json::Deserializer::from_str(&output[start..])
            .into_iter::<serde_json::Value>()
            .next()?
            .ok()
    });
    if let Some(error) = document.as_ref().and_then(|document| document["error"].as_str()) {
        let code = match error {
            _ if error.contains("refused") => ErrorCode::Refused,
            _ if error.contains("busy") => ErrorCode::Busy,
            _ if error.contains("unable to connect") => ErrorCode::Unreachable,
            _ => ErrorCode::StreamFailed,
        };
        return Err(Error::new(code, format!("iperf3 says: {}", printable(error, 300))));
    }
    let mut run = None;
    parse(output, &Hints::new(jiff::tz::TimeZone::UTC, jiff::Timestamp::now()), &mut |found| {
        if let Found::Run(found) = found {
            run = Some(*found);
        }
    });
    Ok(run)
}

pub(super) struct Logins(Vec<Result<Login, (ErrorCode, String)>>);

impl Logins {
    pub fn open(hosts: &[Host], plan: &Plan, cancel: &Cancel) -> Self {
        // Prompts of several hosts would share one terminal. The user's own options come first.
        let mut plan = Plan { tos: None, ip_version: None, ..plan.clone() };
        plan.ssh_options.push("BatchMode=yes".into());
        Self(in_parallel(hosts.len(), LOGINS_AT_ONCE, |index| {
            let Host { user, server } = &hosts[index];
            let login = user.iter().fold(server.url_host(), |host, user| format!("{user}@{host}"));
            let request = Request::new(server.clone(), plan.clone());
            let server = if cancel.is_cancelled() {
                Err(Error::interrupted())
            } else {
                start_mesh_server(&login, &request, cancel)
            };
            server
                .map(|server| Login { server, ports: Mutex::default() })
                .map_err(|error| (error.code(), error.to_string()))
        }))
    }

    fn login(&self, host: usize) -> Result<&Login, Error> {
        self.0[host].as_ref().map_err(|(code, error)| Error::new(*code, error))
    }
}

impl Drop for Logins {
    fn drop(&mut self) {
        self.0.iter().flatten().for_each(|login| login.server.shell.stop());
    }
}

impl Cluster for Logins {
    fn check(&self, host: usize, _: &Cancel) -> Result<(), Error> {
        self.login(host)?.server.shell.check()
    }

    /// goodput is the client where either host has it. iperf3 is the client only as the receiver,
    /// since its intervals are otherwise those of the sender's writes.
    fn test(
        &self,
        (from, to): Cell,
        plan: &Plan,
        _: &dyn Fn(),
        cancel: &Cancel,
    ) -> Result<Tested, Error> {
        let (sender, receiver) = (self.login(from)?, self.login(to)?);
        if plan.has_transactions() && !(sender.has_goodput() && receiver.has_goodput()) {
            return Err(Error::unsupported(format!(
                "--{} needs goodput at both ends, and one has only iperf3",
                plan.workload.name()
            )));
        }
        let mut plan = plan.clone();
        let (client, server, direction) = match sender.has_goodput() {
            true => (sender, receiver, Direction::Up),
            false => (receiver, sender, Direction::Down),
        };
        if (direction, plan.direction) == (Direction::Down, Directions::Up) {
            plan.direction = Directions::Down;
        }
        server.with_port(|target| {
            let mut pauses = RETRIES.iter();
            loop {
                match client.run(target, &plan, cancel) {
                    Err(error)
                        if matches!(error.code(), ErrorCode::Refused | ErrorCode::Busy)
                            && pauses.next().is_some_and(|pause| cancel.sleep(*pause)) => {}
                    result => {
                        return result
                            .and_then(|(run, started)| Tested::new(run, direction, started));
                    }
                }
            }
        })
    }
}
