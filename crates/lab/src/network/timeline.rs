//! What changes while a lab runs: outages, and a rate that varies.

use super::{Scenario, shaping};
use crate::Host;
use model::Direction;
use std::{
    iter,
    sync::mpsc::{self, RecvTimeoutError, Sender},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

/// A thread for each series of changes. Dropping it ends them.
pub(super) struct Timeline(Vec<(Sender<()>, JoinHandle<()>)>);

impl Timeline {
    pub fn start(router: &Host, scenario: &Scenario) -> Self {
        let mut timeline = Self(Vec::new());
        for direction in Direction::ALL {
            let shape = scenario.shape(direction);
            if let Some(outage) = shape.outage {
                let times = iter::successors(Some(outage.at), move |at| Some(*at + outage.every?));
                let script = shaping::begin_outage(direction, outage.length);
                timeline.run(router, "nft -f -", times.zip(iter::repeat(script)));
            }
            if let Some(varying) = &shape.varying {
                let change = |rate: &u64| {
                    format!("qdisc change {}\n", shaping::token_bucket(scenario, direction, *rate))
                };
                let changes: Vec<_> = varying.rates.iter().chain(&shape.rate).map(change).collect();
                let every = varying.every;
                let times = (1..).map(move |step| every * step);
                timeline.run(router, "tc -batch -", times.zip(changes.into_iter().cycle()));
            }
        }
        timeline
    }

    fn run(
        &mut self,
        router: &Host,
        program: &'static str,
        inputs: impl Iterator<Item = (Duration, String)> + Send + 'static,
    ) {
        let (router, start) = (router.clone(), Instant::now());
        let (running, stopped) = mpsc::channel();
        let thread = thread::spawn(move || {
            for (at, input) in inputs {
                let wait = at.saturating_sub(start.elapsed());
                if stopped.recv_timeout(wait) != Err(RecvTimeoutError::Timeout) {
                    return;
                }
                router.configure(program, &input);
            }
        });
        self.0.push((running, thread));
    }
}

impl Drop for Timeline {
    fn drop(&mut self) {
        for (running, thread) in self.0.drain(..) {
            drop(running);
            assert!(thread.join().is_ok() || thread::panicking(), "a change to the path failed");
        }
    }
}
