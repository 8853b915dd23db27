//! Gives a transfer's logged-in streams to the driver. Each runs its protocol on its own thread.

use crate::{
    job::{Channel, Job},
    output::{Output, Part},
    stream::TransferStream,
};
use engine::{Group, Origin, Outcome};
use model::{Basis, Direction, Work};
use session::{Driver, Error, Peer, RunBuilder};
use std::{
    convert::Infallible,
    sync::{Arc, OnceLock, mpsc},
    time::{Duration, Instant},
};
use wire::ending::UntilDone;

/// A stream whose thread is done with it.
pub struct Ended {
    pub stream: Box<dyn Channel>,
    pub failure: Option<Error>,
    pub part: Option<Part>,
    /// Whether it was stopped before the end of its share.
    pub stopped: bool,
    /// The CPU time that another process, ssh, spent on the transfer.
    pub helper_cpu: Option<Duration>,
}

pub struct Transferred {
    /// A failure that no stream has as its own, such as that of pinning its thread.
    pub result: Result<(), Error>,
    pub outcome: Outcome,
    /// In the order of ending, so that the first failure is the cause of any others.
    pub ended: Vec<Ended>,
}

/// Runs until every stream has ended.
pub fn run_streams(
    job: &mut Job,
    streams: Vec<Box<dyn Channel>>,
    output: Option<&Output>,
    round_trip: Option<Duration>,
    builder: &mut RunBuilder,
) -> Result<Transferred, Error> {
    let work = match job.direction {
        Direction::Up => {
            // Making it takes a millisecond, which must not be timed.
            engine::payload::prepare(&job.plan, None);
            engine::Job::sending(job.direction, &job.plan)
        }
        Direction::Down => engine::Job::receiving(job.direction, &job.plan),
    };
    let (count, origin) = (streams.len() as u32, Origin::Start);
    let mut driver = Driver::new(builder, job.cancel);
    let (notify, first_byte) = (driver.notify.clone(), Arc::new(OnceLock::new()));
    let group = driver.open(engine::Job { streams: count, origin, stop_at_time: true, ..work });
    let (report, reports) = mpsc::channel();
    let part_of = |stream: &dyn Channel| output.map(|output| output.part(stream.share().offset));
    let parts: Result<Vec<_>, _> = streams.iter().map(|s| part_of(&**s).transpose()).collect();
    for (id, (mut stream, part)) in (1..).zip(streams.into_iter().zip(parts?)) {
        let (notify, first_byte, report) = (notify.clone(), first_byte.clone(), report.clone());
        let tcp = stream.tcp();
        let work = move |worker: &mut engine::Worker| {
            let on_start = || {
                first_byte.get_or_init(Instant::now);
                notify.wake();
            };
            let cpu_before = stream.helper_cpu();
            let mut counted = TransferStream::new(worker, part, &on_start);
            let failure = stream.transfer(&mut counted).err();
            let failed = failure.as_ref().map(|error| std::io::Error::other(error.to_string()));
            let helper_cpu =
                stream.helper_cpu().zip(cpu_before).map(|(now, then)| now.saturating_sub(then));
            let (stopped, part) = (counted.should_stop(), counted.part);
            let _ = report.send(Ended { stream, failure, part, stopped, helper_cpu });
            failed.map_or(Ok(()), Err)
        };
        let added = group.add_custom(id, tcp, Basis::Acknowledged, work);
        added.map_err(Error::cannot("start a thread"))?;
    }
    // Only confirmed data is counted, which on a slow path comes far apart. The connections see
    // every byte, and time out by themselves.
    let ending = UntilDone::ignoring_stalls();
    let (ended, outcome) = Default::default();
    let mut phase = DataPhase {
        job,
        ending,
        first_byte: Some(first_byte),
        round_trip,
        reports,
        ended,
        outcome,
    };
    let result = driver.run(&mut phase);
    let failure = driver.take_stop_reason().filter(|reason| !reason.is_interrupted());
    let result = result.and(failure.map_or(Ok(()), Err));
    Ok(Transferred { result, outcome: phase.outcome, ended: phase.ended })
}

struct DataPhase<'a, 'j> {
    job: &'a mut Job<'j>,
    ending: UntilDone,
    /// When the first byte came or could go, which starts the clock. `None` once it has.
    first_byte: Option<Arc<OnceLock<Instant>>>,
    round_trip: Option<Duration>,
    reports: mpsc::Receiver<Ended>,
    ended: Vec<Ended>,
    outcome: Outcome,
}

impl Peer for DataPhase<'_, '_> {
    type Ending = UntilDone;

    fn ending(&mut self) -> &mut UntilDone {
        &mut self.ending
    }

    fn receive(&mut self, driver: &mut Driver, _: Instant) -> Result<(), Error> {
        if let Some(&at) = self.first_byte.as_deref().and_then(OnceLock::get) {
            self.first_byte = None;
            driver.start();
            self.job.stopwatch.asked(at);
            let run = &driver.builder.run;
            let addresses = [run.client.address, run.server.as_ref().and_then(|end| end.address)];
            driver.announce(&self.job.plan, addresses);
        }
        Ok(())
    }

    fn send(&mut self, never: Infallible) -> Result<(), Error> {
        match never {}
    }

    fn stream_error(&self, error: &std::io::Error, _: &Group) -> Error {
        Error::new(session::ErrorCode::StreamFailed, error)
    }

    /// A download that was stopped lasted until then, even if its data had stalled before. One
    /// that came in a single flight would otherwise be timed at the speed of memory.
    fn finishing(&mut self, group: &Group) {
        self.ended.extend(self.reports.try_iter());
        let measured = group.progress().measured.unwrap_or_default();
        self.ending.sent_for = match self.ended.iter().any(|ended| ended.stopped) {
            true => self.job.plan.time.map_or(measured, |time| time.min(measured)),
            false => self.round_trip.unwrap_or_default(),
        };
    }

    fn finished(&mut self, _: Work, outcome: Outcome, _: &mut RunBuilder) {
        self.outcome = outcome;
    }
}
