//! Runs one end of a data phase: the start, intervals, cancelling, limits, stalls and the end.

use crate::{Error, ErrorCode, Limiter, Peer, RunBuilder, Streams, stall::StallTimer};
use engine::{Cancel, CpuUse, Group, Job, Notify};
use model::{Event, Plan, Started, StreamEnds, Work};
use std::{
    net::SocketAddr,
    time::{Duration, Instant},
};
use wire::ending::{Action, Cause, Ending, Response, Snapshot};

/// When to take the next [`Driver::step`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Next {
    Now,
    /// At this time, or sooner if a message arrives or a stream ends.
    Wait(Option<Instant>),
    End,
}

struct Direction<S> {
    streams: S,
    stall: StallTimer,
}

pub struct Driver<'a, 'w, S = Group> {
    pub builder: &'a mut RunBuilder<'w>,
    pub cancel: &'a Cancel,
    /// Wakes the driver. Whatever reads the peer's messages on another thread shares it.
    pub notify: Notify,
    /// At a server, the limits that the test is held to.
    pub limiter: Option<Limiter>,
    /// By [`Work`].
    directions: [Option<Direction<S>>; 2],
    /// Of the directions that ran side by side.
    cpu: CpuUse,
    stop_reason: Option<Error>,
}

impl<'a, 'w, S: Streams> Driver<'a, 'w, S> {
    pub fn new(builder: &'a mut RunBuilder<'w>, cancel: &'a Cancel) -> Self {
        let (notify, limiter, directions, cpu, stop_reason) = Default::default();
        Self { builder, cancel, notify, limiter, directions, cpu, stop_reason }
    }

    /// Adds a direction, which has not started yet.
    pub fn add(&mut self, streams: S) -> &mut S {
        if self.is_empty() {
            self.cpu = CpuUse::default();
        }
        let slot = &mut self.directions[streams.job().work as usize];
        &mut slot.insert(Direction { streams, stall: StallTimer::default() }).streams
    }

    /// Forgets a direction without counting it.
    pub fn discard(&mut self, work: Work) {
        self.directions[work as usize] = None;
    }

    /// A direction that is open.
    pub fn streams(&mut self, work: Work) -> Option<&mut S> {
        self.directions[work as usize].as_mut().map(|direction| &mut direction.streams)
    }

    pub fn is_empty(&self) -> bool {
        self.directions.iter().all(Option::is_none)
    }

    pub fn stream_ends(&self) -> Vec<StreamEnds> {
        let open = self.directions.iter().flatten();
        let mut ends: Vec<_> = open.flat_map(|direction| direction.streams.ends()).collect();
        ends.sort_by_key(|stream| (stream.direction, stream.id));
        ends
    }

    /// Tells the watcher that data is about to flow, with the addresses of this end and the other.
    pub fn announce(&mut self, plan: &Plan, [local, remote]: [Option<SocketAddr>; 2]) {
        let run = &self.builder.run;
        let started = Started {
            id: run.id.clone(),
            role: run.role,
            target: run.target.clone(),
            plan: plan.clone(),
            local_address: local,
            remote_address: remote,
            streams: self.stream_ends(),
        };
        self.builder.emit(&Event::Started(Box::new(started)));
    }

    /// Starts the clock of every open direction, and lets the senders go.
    pub fn start(&mut self) {
        self.directions.iter_mut().flatten().for_each(|direction| direction.streams.start());
    }

    pub fn snapshot(&mut self, now: Instant) -> Snapshot {
        let [sending, receiving] = self.directions.each_mut().map(|direction| {
            let Direction { streams, stall } = direction.as_mut()?;
            let progress = streams.progress();
            stall.update(streams.job(), &progress, now);
            Some(progress)
        });
        let receiver = self.directions[Work::Receive as usize].as_ref();
        let receive_idle = receiver.map_or(Duration::ZERO, |direction| direction.stall.idle());
        let others_waiting = self.limiter.as_ref().is_some_and(Limiter::keeps_others_waiting);
        Snapshot { now, sending, receiving, receive_idle, others_waiting }
    }

    /// Does what is due at `now`. After an error or the end, [`Self::finish`] counts what is open.
    pub fn step(&mut self, peer: &mut impl Peer<S>, now: Instant) -> Result<Next, Error> {
        peer.receive(self, now)?;
        let (mut wake, mut reported) = (None, false);
        for direction in self.directions.iter_mut().flatten() {
            let next = direction.streams.poll(&mut |event| {
                reported = true;
                peer.interval(event, self.builder);
            });
            wake = wake.into_iter().chain(next).min();
        }
        let snapshot = self.snapshot(now);
        self.check(peer, &snapshot)?;
        loop {
            match peer.ending().poll(&snapshot) {
                Action::Send(message) => peer.send(message)?,
                Action::Stop(work) => {
                    self.streams(work).iter().for_each(|streams| streams.stop());
                    self.streams(Work::Receive).into_iter().for_each(S::expect_end);
                }
                Action::Finish(work) => {
                    self.finish_direction(peer, work, &snapshot);
                    return Ok(Next::Now);
                }
                // The peer may have an interval to pass on.
                Action::Wait(_) if reported => return Ok(Next::Now),
                Action::Wait(due) => return Ok(Next::Wait(wake.into_iter().chain(due).min())),
                Action::TimedOut(message) => return Err(Error::new(ErrorCode::TimedOut, message)),
                Action::End => return Ok(Next::End),
            }
        }
    }

    /// Puts each reason to end the test early to the protocol's ending.
    fn check(&mut self, peer: &mut impl Peer<S>, snapshot: &Snapshot) -> Result<(), Error> {
        let failed = snapshot.each().any(|progress| progress.failed);
        if failed {
            // A peer says why before it breaks a stream, and its words are worth more.
            peer.receive(self, snapshot.now)?;
        }
        let open = || self.directions.iter().flatten();
        let far_end = self.builder.run.role.other();
        let failure = open()
            .filter(|_| failed)
            .find_map(|one| Some(peer.stream_error(one.streams.error()?, &one.streams)));
        let stall = open().find_map(|Direction { streams, stall }| {
            let progress = snapshot.of(streams.job().work)?;
            let error =
                stall.check(streams.job(), &progress, far_end, snapshot.others_waiting).err()?;
            // The time is over and was measured. Only a retransmit is still missing.
            if progress.in_tail {
                streams.stop();
            }
            (!progress.in_tail).then_some(error)
        });
        let bytes = snapshot.each().map(|progress| progress.bytes).max().unwrap_or(0);
        let limit =
            self.limiter.as_mut().and_then(|limiter| limiter.check(bytes, snapshot.now).err());
        for (cause, error) in [
            (Cause::Cancelled, self.cancel.is_cancelled().then(Error::interrupted)),
            (Cause::StreamFailed, failure),
            (Cause::Stalled, stall),
            (Cause::Limit, limit.map(Error::from)),
        ] {
            let Some(error) = error else { continue };
            match peer.ending().stop(cause, &error.to_string(), snapshot) {
                Response::Ignore => {}
                Response::WindDown => _ = self.stop_reason.get_or_insert(error),
                Response::Abort(last) => {
                    return last.map_or(Ok(()), |message| peer.send(message)).and(Err(error));
                }
            }
        }
        Ok(())
    }

    /// Ends and counts the directions that are still open.
    pub fn finish(&mut self, peer: &mut impl Peer<S>, now: Instant) {
        let snapshot = self.snapshot(now);
        Work::ALL.into_iter().for_each(|work| self.finish_direction(peer, work, &snapshot));
    }

    fn finish_direction(&mut self, peer: &mut impl Peer<S>, work: Work, snapshot: &Snapshot) {
        let Some(Direction { streams, .. }) = self.directions[work as usize].take() else { return };
        peer.finishing(&streams);
        let sent_for = peer.ending().sent_for(snapshot);
        let outcome = streams.finish(sent_for, &mut |event| peer.interval(event, self.builder));
        self.cpu.add(&outcome);
        if let Some(error) = &outcome.output_error {
            self.builder.fail(Error::new(crate::ErrorCode::Local, error));
        }
        let run = &mut self.builder.run;
        run.end_mut(run.role).cpu = self.cpu.percent();
        peer.ending().finished(work, &outcome.side);
        peer.finished(work, outcome, self.builder);
    }

    /// Why the test was brought to an orderly but early end, if it was.
    pub fn take_stop_reason(&mut self) -> Option<Error> {
        self.stop_reason.take()
    }
}

/// Real streams run by the real clock.
impl Driver<'_, '_> {
    /// Adds a direction, to which the caller then adds the streams.
    pub fn open(&mut self, job: Job) -> &mut Group {
        self.add(Group::new(job, self.notify.clone()))
    }

    /// Takes a step and waits for the next, for at most `max_wait`. Returns false at the end.
    pub fn step_and_wait(
        &mut self,
        peer: &mut impl Peer,
        max_wait: Duration,
    ) -> Result<bool, Error> {
        let now = Instant::now();
        let next = self.step(peer, now)?;
        if let Next::Wait(wake) = next {
            self.notify.wait(wake.into_iter().chain([now + max_wait]).min());
        }
        Ok(next != Next::End)
    }

    /// Steps until the end, or an error.
    pub fn run_until_end(&mut self, peer: &mut impl Peer) -> Result<(), Error> {
        while self.step_and_wait(peer, Cancel::CHECK_EVERY)? {}
        Ok(())
    }

    /// Runs to the end, and counts every direction, also after an error.
    pub fn run(&mut self, peer: &mut impl Peer) -> Result<(), Error> {
        let result = self.run_until_end(peer);
        self.finish(peer, Instant::now());
        result
    }
}
