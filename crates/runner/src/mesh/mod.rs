//! Runs tests among many hosts, saves them as they end, and tells a listener. It prints nothing.

mod cluster;
mod hosts;
#[cfg(feature = "transfer")]
mod logins;
mod pairs;
mod together;
mod trial;

pub use analysis::mesh::Stage;
pub use hosts::read_list;

use crate::storage::Recorder;
use analysis::mesh::{Cell, add_failure, cells, conclude, default_rechecks};
use cluster::{Cluster, Servers, in_parallel};
use engine::Cancel;
use hosts::Host;
use model::{
    Directions, Metric, Request, Warning,
    mesh::{HostFailure, Mesh, Pair, Pattern, Traffic},
};
use schemars::JsonSchema;
use serde::Serialize;
use session::Error;
use std::time::{Duration, Instant};

const SAVE_EVERY: Duration = Duration::from_secs(3);

/// Serialised, each is one line of `--json-stream`.
#[derive(Debug, Serialize, JsonSchema)]
#[serde(tag = "event", content = "data", rename_all = "lowercase")]
#[schemars(inline)]
pub enum MeshEvent<'a> {
    /// Always first, with the figures that a resumed mesh has already.
    Mesh(&'a Mesh),
    Progress(Progress),
    /// A test has ended, and this is its pair now.
    Pair {
        stage: Stage,
        /// Its place in the mesh's `pairs`.
        #[serde(skip)]
        index: usize,
        #[serde(flatten)]
        pair: &'a Pair,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[schemars(rename = "MeshProgress")]
pub struct Progress {
    pub stage: Stage,
    /// The tests of this stage. One that runs alone is a stage of its own.
    pub done: usize,
    pub total: usize,
    /// The place in `pairs` of the one that is about to run alone.
    pub pair: Option<usize>,
    pub seconds_left: Option<f64>,
}

/// A mesh that has not begun. The hub of `--to` or `--from` need not be among `hosts`.
pub fn design(
    mut hosts: Vec<String>,
    pattern: Pattern,
    hub: Option<&str>,
    request: Request,
    metric: Option<Metric>,
) -> Result<Mesh, String> {
    let Request { plan, label, tags, warnings, .. } = request;
    let hub = hub.map(|hub| {
        let (wanted, named) = (Host::parse(hub)?, hosts.iter().map(|name| Host::parse(name)));
        let place =
            named.collect::<Result<Vec<_>, _>>()?.iter().position(|host| host.is_same(&wanted));
        hosts.extend(place.is_none().then(|| hub.into()));
        Ok::<_, String>(place.unwrap_or(hosts.len() - 1))
    });
    let hub = hub.transpose()?;
    hosts::parse_all(&hosts, plan.ssh.is_some())?;
    let metric = metric.unwrap_or(Metric::main(&plan));
    if let Some(advice) = metric.missing_from(&plan) {
        return Err(format!("these tests do not measure {}; {advice}", metric.name()));
    }
    let errors = [
        (
            plan.time.is_none() && plan.amount_bytes().is_none(),
            "--time 0 never ends, so no second pair would run; give a time or --bytes",
        ),
        (
            matches!(plan.direction, Directions::Down | Directions::Both),
            "a mesh tests each pair both ways by itself; for one way only, use --to HOST or --from HOST",
        ),
        (
            plan.direction == Directions::Duplex && pattern != Pattern::Pairs,
            "--duplex does not apply to senders that run together; --at-once loads both directions",
        ),
        (
            plan.ssh.as_ref().is_some_and(|login| !login.is_empty()),
            "--ssh takes no value here; write each host as USER@HOST",
        ),
        (
            plan.ssh.is_some() && cfg!(not(feature = "transfer")),
            "this build of goodput has no --ssh; build it with the feature 'agentless'",
        ),
    ];
    if let Some((_, message)) = errors.into_iter().find(|(applies, _)| *applies) {
        return Err(message.into());
    }
    let pair = |(from, to): Cell| Pair {
        from: hosts[from].clone(),
        to: hosts[to].clone(),
        ..Pair::default()
    };
    Ok(Mesh {
        schema: Mesh::SCHEMA,
        id: session::new_id(),
        time: jiff::Timestamp::now(),
        source: os::process::host_name(),
        pairs: cells(hosts.len(), pattern, hub.unwrap_or(0)).into_iter().map(pair).collect(),
        hub: hub.map(|hub| hosts[hub].clone()),
        max_rechecks: default_rechecks(hosts.len()),
        cut_short: true,
        hosts,
        pattern,
        plan,
        metric,
        label,
        tags,
        warnings,
        ..Mesh::default()
    })
}

/// A new mesh with the hosts and settings of `earlier`.
pub fn again(earlier: &Mesh) -> Result<Mesh, String> {
    let Mesh { hosts, pattern, hub, metric, max_rechecks, .. } = earlier;
    let mesh = design(hosts.clone(), *pattern, hub.as_deref(), earlier.request(), Some(*metric))?;
    Ok(Mesh { max_rechecks: *max_rechecks, ..mesh })
}

/// `earlier` with its failed tests due again. Senders that ran together must all run again.
pub fn resumed(earlier: Mesh) -> Result<Mesh, String> {
    let mut mesh = Mesh { id: earlier.id.clone(), time: earlier.time, ..again(&earlier)? };
    if mesh.pattern == Pattern::Pairs && mesh.ends() == earlier.ends() {
        let kept =
            mesh.pairs.iter_mut().zip(earlier.pairs).filter(|(_, earlier)| earlier.is_measured());
        kept.for_each(|(pair, earlier)| *pair = earlier);
    }
    Ok(mesh)
}

/// Works out the suspects of a stored mesh that was never concluded.
pub fn concluded(mut mesh: Mesh) -> Mesh {
    if mesh.cut_short {
        conclude(&mut mesh);
    }
    mesh
}

/// Never fails: what went wrong is in the mesh. Its plan has the token or the password.
pub fn run(
    mut mesh: Mesh,
    recorder: Recorder,
    cancel: &Cancel,
    listen: &mut dyn FnMut(&MeshEvent),
) -> Mesh {
    let (hosts, plan) =
        (hosts::parse_all(&mesh.hosts, true).unwrap_or_default(), mesh.plan.clone());
    let recorder = recorder.record_mesh(&mut mesh, None);
    listen(&MeshEvent::Mesh(&mesh));
    let cluster: Box<dyn Cluster> = match plan.ssh {
        #[cfg(feature = "transfer")]
        Some(_) => Box::new(logins::Logins::open(&hosts, &plan, cancel)),
        _ => Box::new(Servers { hosts: &hosts, plan: &plan }),
    };
    let (ends, unsaved, saved_at) = (mesh.ends().unwrap_or_default(), Vec::new(), Instant::now());
    let mut running =
        Running { mesh, ends, cluster: &*cluster, cancel, listen, recorder, unsaved, saved_at };
    running.check_hosts(&Vec::from_iter(0..hosts.len()));
    match running.mesh.pattern {
        Pattern::Pairs => pairs::Pairs::run(&mut running),
        _ => running.run_together(),
    }
    let Running { mut mesh, recorder, .. } = running;
    conclude(&mut mesh);
    recorder.record_mesh(&mut mesh, None);
    mesh
}

struct Running<'a> {
    mesh: Mesh,
    ends: Vec<Cell>,
    cluster: &'a dyn Cluster,
    cancel: &'a Cancel,
    listen: &'a mut dyn FnMut(&MeshEvent),
    recorder: Recorder,
    /// The places of the pairs that have changed since then.
    unsaved: Vec<usize>,
    saved_at: Instant,
}

impl Running<'_> {
    fn report(&mut self, progress: Progress) {
        (self.listen)(&MeshEvent::Progress(progress));
    }

    fn changed(&mut self, index: usize, stage: Stage) {
        (self.listen)(&MeshEvent::Pair { stage, index, pair: &self.mesh.pairs[index] });
        self.unsaved.push(index);
        if self.saved_at.elapsed() >= SAVE_EVERY {
            self.recorder = self.recorder.record_mesh(&mut self.mesh, Some(&self.unsaved));
            (self.unsaved, self.saved_at) = (Vec::new(), Instant::now());
        }
    }

    fn check_hosts(&mut self, hosts: &[usize]) {
        let is_open = |host: &&usize| {
            self.mesh.failures.iter().all(|failure| failure.host != self.mesh.hosts[**host])
        };
        let (hosts, cluster, cancel) =
            (Vec::from_iter(hosts.iter().filter(is_open).copied()), self.cluster, self.cancel);
        let results =
            in_parallel(hosts.len(), hosts.len(), |place| cluster.check(hosts[place], cancel));
        for (host, result) in hosts.into_iter().zip(results) {
            result.unwrap_or_else(|error| self.fail_host(host, &error));
        }
    }

    fn fail_host(&mut self, host: usize, error: &Error) {
        if !self.cancel.is_cancelled() {
            let (host, error_code) = (self.mesh.hosts[host].clone(), error.code());
            add_failure(
                &mut self.mesh,
                HostFailure {
                    host,
                    direction: Traffic::Both,
                    error: error.to_string(),
                    error_code,
                },
            );
        }
    }

    /// Two names of one host measure its loopback, and look the best.
    fn check_ends(&mut self, index: usize) {
        let (pair, code) = (&self.mesh.pairs[index], Pair::SAME_HOST);
        if pair.has_warning(code) && self.mesh.warnings.iter().all(|warning| warning.code != code) {
            let message = format!(
                "{} and {} are one host, so their tests cross no network",
                pair.from, pair.to
            );
            self.mesh.warnings.push(Warning { code: code.into(), message });
        }
    }
}
