//! How a mesh's hosts are made to test each other, and the same through `goodput serve`.

use super::hosts::Host;
use crate::measure_with;
use analysis::mesh::Cell;
use engine::Cancel;
use model::{Direction, Event, Plan, Request, Run};
use protocols::NativeClient;
use session::{Error, ErrorCode};
use std::{
    sync::atomic::{AtomicUsize, Ordering},
    thread,
    time::Instant,
};

/// A finished test of one pair.
pub(super) struct Tested {
    pub run: Run,
    /// The direction of `run` that goes from the pair's sender to its receiver.
    pub direction: Direction,
    /// When the data began to flow, if the client said so.
    pub started: Option<Instant>,
}

impl Tested {
    pub fn new(run: Run, direction: Direction, started: Option<Instant>) -> Result<Self, Error> {
        match &run.error {
            Some(error) => {
                let error = error.strip_prefix("--from: ").unwrap_or(error);
                Err(Error::new(
                    run.error_code.unwrap_or(ErrorCode::Other),
                    model::text::printable(error, 400),
                ))
            }
            None if run.cut_short => Err(Error::interrupted()),
            None => Ok(Self { run, direction, started }),
        }
    }
}

/// Hosts are named by their places in the mesh.
pub(super) trait Cluster: Sync {
    /// Whether the host answers the controller.
    fn check(&self, host: usize, cancel: &Cancel) -> Result<(), Error>;

    /// `plan` is written as if `from` were the client. Where a sender can be held back, it starts
    /// when `ready` returns.
    fn test(
        &self,
        cell: Cell,
        plan: &Plan,
        ready: &dyn Fn(),
        cancel: &Cancel,
    ) -> Result<Tested, Error>;
}

/// `work` for each of `count` numbers, on up to `threads` threads, with the results in order.
pub(super) fn in_parallel<T: Send>(
    count: usize,
    threads: usize,
    work: impl Fn(usize) -> T + Sync,
) -> Vec<T> {
    let next = AtomicUsize::new(0);
    let take_turns = || {
        let numbers = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        Vec::from_iter(
            numbers.take_while(|number| *number < count).map(|number| (number, work(number))),
        )
    };
    thread::scope(|scope| {
        // With fewer threads than asked for, it only takes longer.
        let spawn = |_| thread::Builder::new().spawn_scoped(scope, take_turns).ok();
        let others = Vec::from_iter((1..threads.min(count)).filter_map(spawn));
        let mut results = take_turns();
        for other in others {
            results.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results.sort_by_key(|(number, _)| *number);
        results.into_iter().map(|(_, result)| result).collect()
    })
}

/// Hosts that run `goodput serve` with a token, and are asked as by `--from`.
pub(super) struct Servers<'a> {
    pub hosts: &'a [Host],
    /// With the token and any login.
    pub plan: &'a Plan,
}

impl Cluster for Servers<'_> {
    fn check(&self, host: usize, cancel: &Cancel) -> Result<(), Error> {
        let request = Request::new(self.hosts[host].server.clone(), self.plan.clone());
        protocols::iperf3::greet(&request, cancel).map_err(|error| match error.code() {
            ErrorCode::Refused => error.map(|words| {
                format!("{words}; start 'goodput serve --allow-target PREFIX' there, or use --ssh")
            }),
            _ => error,
        })
    }

    fn test(
        &self,
        (from, to): Cell,
        plan: &Plan,
        ready: &dyn Fn(),
        cancel: &Cancel,
    ) -> Result<Tested, Error> {
        let plan = Plan { from: Some(self.hosts[from].server.clone()), ..plan.clone() };
        let (request, mut started) = (Request::new(self.hosts[to].server.clone(), plan), None);
        let mut watcher = |event: &Event| {
            if let Event::Started(_) = event {
                ready();
                started = Some(Instant::now());
            }
        };
        let run = measure_with(&request, &NativeClient, cancel, &mut watcher).run;
        Tested::new(run, Direction::Up, started)
    }
}
