//! How a protocol decides that its data phase is over.
//!
//! An [`Ending`] is fed the peer's messages, this end's counts and the time, and answers with what
//! to do next. The driver in `session` does it.

use model::{Progress, Side, Work};
use std::time::{Duration, Instant};

/// One end's data at one moment. A direction is `None` if it is not open, or has been counted.
#[derive(Debug, Clone, Copy)]
pub struct Snapshot {
    pub now: Instant,
    pub sending: Option<Progress>,
    pub receiving: Option<Progress>,
    /// How long nothing has arrived, beyond the gaps that a low rate explains.
    pub receive_idle: Duration,
    /// Whether other tests wait in the server's queue for this one to end.
    pub others_waiting: bool,
}

impl Snapshot {
    pub fn of(&self, work: Work) -> Option<Progress> {
        match work {
            Work::Send => self.sending,
            Work::Receive => self.receiving,
        }
    }

    pub fn each(&self) -> impl Iterator<Item = Progress> {
        self.sending.into_iter().chain(self.receiving)
    }
}

#[derive(Debug, PartialEq)]
pub enum Action<M> {
    Send(M),
    /// Tell the streams to end.
    Stop(Work),
    /// End the streams, and take their count.
    Finish(Work),
    /// Nothing is due before this time, unless a message arrives or a stream ends.
    Wait(Option<Instant>),
    /// The peer has not done its part in time. The text is for the user.
    TimedOut(String),
    /// The data phase is over, also for a direction that is still open.
    End,
}

/// Why the driver would end a test early.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    Cancelled,
    /// The test has passed a limit of the server's.
    Limit,
    Stalled,
    StreamFailed,
}

#[derive(Debug, PartialEq)]
pub enum Response<M> {
    /// It is no reason to stop, or not yet. The driver asks again while the cause lasts.
    Ignore,
    /// The ending takes the test to an orderly end.
    WindDown,
    /// End at once, after this last message.
    Abort(Option<M>),
}

pub trait Ending {
    /// What the protocol's own code is asked to send.
    type Message;

    fn poll(&mut self, snapshot: &Snapshot) -> Action<Self::Message>;

    /// `reason` is the cause in words, for a peer that can be told.
    fn stop(&mut self, cause: Cause, reason: &str, snapshot: &Snapshot) -> Response<Self::Message>;

    /// The least time for which the peer is known to have been sending after the warm-up.
    fn sent_for(&self, snapshot: &Snapshot) -> Duration;

    /// A direction has been counted.
    fn finished(&mut self, _work: Work, _side: &Side) {}
}

/// The ending of streams that run their own protocol: it is over when they are.
#[derive(Debug, Default)]
pub struct UntilDone {
    ignores_stalls: bool,
    pub sent_for: Duration,
    stopping: bool,
    stopped: [bool; 2],
    seen_done: bool,
}

impl UntilDone {
    /// For streams that time out by themselves.
    pub fn ignoring_stalls() -> Self {
        Self { ignores_stalls: true, ..Self::default() }
    }
}

impl Ending for UntilDone {
    type Message = std::convert::Infallible;

    fn poll(&mut self, snapshot: &Snapshot) -> Action<Self::Message> {
        if snapshot.each().all(|progress| progress.done) {
            // One more step, in which the protocol sees all that the streams did before they ended.
            let is_last = std::mem::replace(&mut self.seen_done, true);
            return if is_last { Action::End } else { Action::Wait(Some(snapshot.now)) };
        }
        let mut running = Work::ALL.into_iter().filter(|_| self.stopping);
        running
            .find(|work| !std::mem::replace(&mut self.stopped[*work as usize], true))
            .map_or(Action::Wait(None), Action::Stop)
    }

    fn stop(&mut self, cause: Cause, _: &str, _: &Snapshot) -> Response<Self::Message> {
        if self.stopping || (cause == Cause::Stalled && self.ignores_stalls) {
            return Response::Ignore;
        }
        self.stopping = true;
        Response::WindDown
    }

    fn sent_for(&self, _: &Snapshot) -> Duration {
        self.sent_for
    }
}
