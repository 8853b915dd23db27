//! Runs a mesh of all pairs: the planner's batches, each host in one test at a time.

use super::{
    Progress, Running,
    cluster::{Cluster, Tested},
    trial,
};
use analysis::mesh::{
    Batch, Cell, Stage, add_failure, attribute_failures, is_refusal, next_batch, record_alone,
    record_probe,
};
use engine::Cancel;
use model::{
    Plan, Transport,
    mesh::{HostFailure, Traffic},
};
use session::{Error, ErrorCode};
use std::{
    collections::{HashMap, VecDeque},
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

/// A host gets this many tries, of which each took a timeout, before its other pairs are given up.
const MAX_TIMEOUTS: u32 = 5;
/// Beyond its planned time, after which others no longer wait for a test's hosts.
const OVERDUE: Duration = Duration::from_secs(2);

struct Outcome {
    index: usize,
    plan: Plan,
    result: Result<Tested, Error>,
    /// The hosts that no longer answer the controller.
    gone: Vec<(usize, Error)>,
}

/// What a host's tests have shown so far, as a sender or as a receiver.
#[derive(Debug, Clone, Copy, Default)]
struct Record {
    has_worked: bool,
    timeouts: u32,
}

fn attempt(
    cluster: &dyn Cluster,
    index: usize,
    cell: Cell,
    mut plan: Plan,
    stage: Stage,
    cancel: &Cancel,
) -> Outcome {
    let mut result = trial::run(cluster, cell, &plan, &|| {}, cancel);
    let mut gone = Vec::new();
    if result.as_ref().is_err_and(|error| !is_refusal(error.code())) {
        let checked = [cell.0, cell.1].map(|host| Some((host, cluster.check(host, cancel).err()?)));
        gone.extend(checked.into_iter().flatten());
    }
    let has_count = result.as_ref().is_ok_and(|tested| {
        trial::probe_count(tested, &plan).is_some_and(|(all, lost)| lost < all)
    });
    if stage.is_probe() && plan.is_udp() && gone.is_empty() && !has_count {
        plan = Plan { transport: Transport::Tcp, no_delay: true, ..plan };
        result = trial::run(cluster, cell, &plan, &|| {}, cancel);
    }
    Outcome { index, plan, result, gone }
}

/// Takes from `waiting` the tests whose hosts are free and have no earlier test waiting. That keeps
/// the rounds, without making all wait for the slowest test of each.
fn take_ready(
    waiting: &mut VecDeque<usize>,
    ends: &[Cell],
    running: &HashMap<usize, Option<Instant>>,
    hosts: usize,
) -> Vec<usize> {
    let (mut is_held, mut is_overdue) = (vec![false; hosts], vec![false; hosts]);
    for (index, due) in running {
        let (from, to) = ends[*index];
        let overdue = due.is_some_and(|due| Instant::now() > due);
        (is_held[from], is_held[to], is_overdue[from], is_overdue[to]) =
            (true, true, overdue, overdue);
    }
    let (mut ready, mut place, mut free) = (Vec::new(), 0, hosts - 2 * running.len());
    while let Some(&index) = waiting.get(place).filter(|_| free > 1) {
        let (from, to) = ends[index];
        let newly_held = usize::from(!is_held[from]) + usize::from(!is_held[to]);
        if newly_held == 2 {
            ready.extend(waiting.remove(place));
        } else {
            place += 1;
        }
        if !is_overdue[from] && !is_overdue[to] {
            (is_held[from], is_held[to], free) = (true, true, free - newly_held);
        }
    }
    ready
}

pub(super) struct Pairs<'a, 'r> {
    running: &'a mut Running<'r>,
    /// By host, sending and receiving.
    records: Vec<[Record; 2]>,
    /// How many probes have got through by UDP, and how many only by TCP.
    probes: [u32; 2],
}

impl<'a, 'r> Pairs<'a, 'r> {
    pub fn run(running: &'a mut Running<'r>) {
        let records = vec![Default::default(); running.mesh.hosts.len()];
        let mut pairs = Self { running, records, probes: [0; 2] };
        for index in 0..pairs.running.ends.len() {
            pairs.note_success(index);
        }
        while let Some(batch) =
            next_batch(&pairs.running.mesh).filter(|_| !pairs.running.cancel.is_cancelled())
        {
            pairs.run_batch(batch);
            attribute_failures(&mut pairs.running.mesh);
        }
    }

    fn plan(&self, stage: Stage, index: usize) -> Plan {
        let mesh = &self.running.mesh;
        let transport =
            if self.probes[0] == 0 && self.probes[1] > 1 { Transport::Tcp } else { Transport::Udp };
        match stage.is_probe() {
            true => trial::probe_plan(&mesh.plan, &mesh.pairs[index], stage, transport),
            // The highest jitter of iperf3 is known only from its intervals.
            false => Plan {
                interval: mesh.plan.interval.filter(|_| mesh.plan.max_jitter.is_some()),
                ..mesh.plan.clone()
            },
        }
    }

    fn run_batch(&mut self, Batch { stage, pairs }: Batch) {
        let (cluster, cancel, total) = (self.running.cluster, self.running.cancel, pairs.len());
        let (mut waiting, mut running) = (VecDeque::from(pairs), HashMap::new());
        let ((sender, outcomes), began) = (mpsc::channel(), Instant::now());
        let progress = |left: usize, next: Option<usize>| {
            let done = total - left;
            let seconds_left =
                (done > 0).then(|| began.elapsed().as_secs_f64() * left as f64 / done as f64);
            Progress { stage, done, total, pair: next.filter(|_| stage.is_alone()), seconds_left }
        };
        self.running.report(progress(total, waiting.front().copied()));
        thread::scope(|scope| {
            while !(running.is_empty() && (waiting.is_empty() || cancel.is_cancelled())) {
                let ready = match cancel.is_cancelled() {
                    true => Vec::new(),
                    false => {
                        take_ready(&mut waiting, &self.running.ends, &running, self.records.len())
                    }
                };
                for index in ready {
                    let (plan, cell, sender) =
                        (self.plan(stage, index), self.running.ends[index], &sender);
                    let due =
                        trial::planned_time(&plan).map(|time| Instant::now() + time + OVERDUE);
                    running.insert(index, due);
                    let test =
                        move || _ = sender.send(attempt(cluster, index, cell, plan, stage, cancel));
                    if let Err(error) = thread::Builder::new().spawn_scoped(scope, test) {
                        let result = Err(Error::cannot("start a thread")(error));
                        let _ = sender.send(Outcome {
                            index,
                            plan: Plan::default(),
                            result,
                            gone: Vec::new(),
                        });
                    }
                }
                let Ok(outcome) = outcomes.recv_timeout(Cancel::CHECK_EVERY) else { continue };
                running.remove(&outcome.index);
                let failures = self.running.mesh.failures.clone();
                self.record(stage, outcome);
                let mesh = &self.running.mesh;
                if mesh.failures != failures {
                    waiting.retain(|index| {
                        !mesh.failures.iter().any(|failure| failure.covers(&mesh.pairs[*index]))
                    });
                }
                self.running.report(progress(waiting.len() + running.len(), None));
            }
        });
    }

    fn record(&mut self, stage: Stage, Outcome { index, plan, result, gone }: Outcome) {
        if self.running.cancel.is_cancelled() && result.is_err() {
            return;
        }
        let mesh = &mut self.running.mesh;
        if !gone.is_empty() {
            return gone.into_iter().for_each(|(host, error)| self.running.fail_host(host, &error));
        }
        let tested = trial::record(&mesh.pairs[index], &mesh.plan, &result);
        match stage {
            Stage::Pairs => mesh.pairs[index] = tested,
            Stage::Alone => record_alone(mesh, index, tested),
            Stage::Loss | Stage::LossAlone => {
                let count =
                    result.as_ref().ok().and_then(|tested| trial::probe_count(tested, &plan));
                self.probes[usize::from(!plan.is_udp())] += u32::from(count.is_some());
                let (packets, lost) = count.unwrap_or_default();
                record_probe(&mut mesh.pairs[index], stage, packets, lost);
            }
        }
        match &result {
            Ok(_) => self.running.check_ends(index),
            Err(error) if stage == Stage::Pairs => self.note_failure(index, error),
            Err(_) => {}
        }
        self.note_success(index);
        self.running.changed(index, stage);
    }

    fn note_success(&mut self, index: usize) {
        if self.running.mesh.pairs[index].is_measured() {
            let (from, to) = self.running.ends[index];
            (self.records[from][0].has_worked, self.records[to][1].has_worked) = (true, true);
        }
    }

    /// A host that answers the controller, but none of its peers, would cost a timeout for each.
    fn note_failure(&mut self, index: usize, error: &Error) {
        use ErrorCode::*;
        if !matches!(error.code(), TimedOut | Unreachable | Stalled | Lost | NoData | UdpUnanswered)
        {
            return;
        }
        let (from, to) = self.running.ends[index];
        let sides = [(from, to, 0, Traffic::Sending), (to, from, 1, Traffic::Receiving)];
        for (host, other, side, direction) in sides {
            let is_to_blame = self.records[other][1 - side].has_worked;
            let record = &mut self.records[host][side];
            record.timeouts += u32::from(is_to_blame);
            if record.timeouts == MAX_TIMEOUTS && is_to_blame && !record.has_worked {
                let mesh = &mut self.running.mesh;
                let (host, error_code) = (mesh.hosts[host].clone(), error.code());
                let error = format!(
                    "{error}; after {MAX_TIMEOUTS} such failures its other pairs were not tried"
                );
                add_failure(mesh, HostFailure { host, direction, error, error_code });
            }
        }
    }
}
