//! When iperf3's data phase ends, at either end and with or without the extension.

use super::{
    Message, Parameters, State,
    drain::{Drain, Expect},
    extension::Note,
    wake_up::WakeUp,
};
use crate::ending::{self, Action, Cause, Response, Snapshot};
use model::{
    Direction, Directions, Plan, Progress, Role, Side, Work,
    units::{format_duration, time_from_seconds},
};
use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

/// An iperf3 server stops counting at the end signal, even with data unread in its sockets.
pub const READING_GRACE: Duration = Duration::from_millis(50);
const HEARTBEAT: Duration = Duration::from_secs(1);
const FAST_POLL: Duration = Duration::from_millis(1);

/// What to say of a peer that has not answered.
pub fn silence(peer: Role, step: &str, waited: Duration) -> String {
    let (peer, waited) = (peer.name(), format_duration(waited));
    format!("the {peer} said nothing for {waited} while goodput waited for {step}")
}

/// How long a peer may take to say why it broke a connection.
pub fn explanation_wait(round_trip: Duration) -> Duration {
    (2 * round_trip).max(Duration::from_millis(200))
}

#[derive(Debug, PartialEq)]
pub enum Output {
    Message(Message),
    /// Close the sending half of each byte stream.
    CloseStreams,
    /// Have the kernel fail the control connection after this long without an answer, or not.
    Keepalive(Option<Duration>),
}

#[derive(Debug)]
pub struct Ending {
    role: Role,
    /// Whether the other end is goodput too.
    extended: bool,
    plan: Plan,
    /// Of the control connection. Its owner keeps it current.
    pub round_trip: Duration,
    /// How long the peer may take over a message. It shrinks when the test is stopped early.
    pub timeout: Duration,
    /// When the test began, or was stopped early.
    since: Instant,
    pending: VecDeque<Action<Output>>,
    drain: Option<Drain>,
    wake_up: Option<WakeUp>,
    keepalive: bool,
    /// When the client last showed that it runs, if it does that. Its kernel answers for a process
    /// that is suspended, and datagrams do not push back.
    heartbeat: Option<Instant>,
    has_sent: bool,
    /// When a stream was first seen to have failed, and when all of them had ended.
    failed_at: Option<Instant>,
    done_at: Option<Instant>,
    grace_ends: Option<Instant>,
    /// When this end had sent all, and how much longer it waited for the other direction.
    sent_at: Option<Instant>,
    pub waited_to_receive: Duration,
    /// Whether the end signal has been sent or received.
    ended: bool,
    /// When the client sent it.
    signalled_at: Option<Instant>,
    /// At the client, whether the server has asked for the results.
    pub results_due: bool,
    /// Which end stopped the test early.
    pub stopped_by: Option<Role>,
}

impl Ending {
    pub const STEP: &str = "the test to end";

    pub fn new(
        role: Role,
        extended: bool,
        parameters: &Parameters,
        timeout: Duration,
        now: Instant,
    ) -> Self {
        let plan = parameters.plan.clone();
        let amount = plan.amount_bytes();
        let sleeps = parameters.threaded_client && plan.direction == Directions::Down;
        let offered = parameters.offer.as_ref().is_some_and(|offer| offer.heartbeat);
        let beats =
            extended && offered && plan.is_udp() && plan.direction.includes(Direction::Down);
        Self {
            role,
            extended,
            plan,
            round_trip: Duration::ZERO,
            timeout,
            since: now,
            pending: VecDeque::new(),
            drain: None,
            wake_up: amount.filter(|_| sleeps).map(WakeUp::new),
            keepalive: false,
            heartbeat: beats.then_some(now),
            has_sent: false,
            failed_at: None,
            done_at: None,
            grace_ends: None,
            sent_at: None,
            waited_to_receive: Duration::ZERO,
            ended: false,
            signalled_at: None,
            results_due: false,
            stopped_by: None,
        }
    }

    /// Whether the end signal was held back for [`READING_GRACE`].
    pub fn gave_grace(&self) -> bool {
        self.grace_ends.is_some()
    }

    /// Whether the senders have stopped loading the path, as far as this end knows.
    pub fn is_load_over(&self, now: Instant) -> bool {
        let time_is_up = |time| now - self.since >= self.plan.omit + time;
        self.drain.is_some() || self.plan.time.is_some_and(time_is_up)
    }

    /// Takes a message of the peer's. A note that is not about the end comes back.
    pub fn handle(&mut self, message: Message, snapshot: &Snapshot) -> Option<Note> {
        let (udp, now) = (self.plan.is_udp(), snapshot.now);
        let byte_amount = self.plan.amount_bytes().filter(|_| !udp);
        match message {
            Message::Note(Note::Sent { datagrams, seconds }) => {
                let expect = if udp { Expect::Datagrams(datagrams) } else { Expect::Close };
                if self.plan.has_transactions() {
                    self.pending.push_back(Action::Stop(Work::Receive));
                }
                // A TCP sender's time for an amount includes the way back, and any delayed ACK.
                let sent_for = match byte_amount {
                    Some(_) if self.plan.transport.is_ip() => self.round_trip,
                    Some(_) => Duration::ZERO,
                    None => time_from_seconds(seconds).unwrap_or_default(),
                };
                self.begin_drain(expect, self.within_time(sent_for), now);
            }
            Message::Note(Note::Stop) => self.stop_early(self.role.other(), now),
            Message::Note(Note::Alive) if self.role == Role::Server => {
                self.heartbeat = self.heartbeat.and(Some(now));
            }
            Message::Note(note) => return Some(note),
            Message::State(State::TestEnd) => {
                self.ended = true;
                // iperf3 3.12 may be blocked in reading the rest of a block, until the stream ends.
                self.pending.extend([Action::Stop(Work::Send), Action::Send(Output::CloseStreams)]);
                let expect = byte_amount.map_or(Expect::Pause, Expect::Bytes);
                self.begin_drain(expect, self.time_so_far(snapshot), now);
            }
            Message::State(State::ExchangeResults) => {
                (self.ended, self.results_due) = (true, true);
                self.pending.push_back(Action::Stop(Work::Send));
                self.begin_drain(Expect::Pause, self.time_so_far(snapshot), now);
            }
            _ => {}
        }
        None
    }

    fn begin_drain(&mut self, expect: Expect, sent_for: Duration, now: Instant) {
        self.drain.get_or_insert(Drain::new(expect, sent_for, self.round_trip, now));
    }

    fn stop_early(&mut self, by: Role, now: Instant) {
        if self.stopped_by.is_none() {
            (self.stopped_by, self.since) = (Some(by), now);
            self.timeout = self.timeout.min(2 * Drain::SHORT + 4 * self.round_trip);
            self.pending.push_back(Action::Stop(Work::Send));
        }
    }

    fn within_time(&self, time: Duration) -> Duration {
        time.min(self.plan.time.unwrap_or(Duration::MAX))
    }

    /// The receiver's measured time, up to the planned one. A test by amount ends with its data.
    fn time_so_far(&self, snapshot: &Snapshot) -> Duration {
        let timed = snapshot.receiving.filter(|_| self.plan.amount_bytes().is_none());
        self.within_time(timed.and_then(|progress| progress.measured).unwrap_or_default())
    }

    fn is_overdue(&mut self, snapshot: &Snapshot) -> bool {
        let (now, slack) = (snapshot.now, self.plan.timeout + Drain::MAX_TIME);
        let allowed = match self.stopped_by {
            Some(_) => Some(self.timeout),
            // Behind a proxy, the end signal waits in line with the data.
            None if snapshot.receiving.is_some_and(|p| p.in_tail && !p.done) => None,
            None => self.plan.time.map(|time| self.plan.omit + time + slack),
        };
        let done = snapshot.each().all(|progress| progress.done);
        let max_silence =
            if snapshot.others_waiting { self.plan.timeout } else { self.plan.max_outage() };
        let awaits_heartbeat = self.role == Role::Server && snapshot.sending.is_some();
        // An iperf3 server answers the end signal at once, behind whatever data is on its way.
        let unanswered = self.signalled_at.filter(|_| !self.extended && !self.results_due);
        allowed.is_some_and(|allowed| now - self.since > allowed)
            || unanswered.is_some_and(|at| snapshot.receive_idle.min(now - at) > max_silence)
            || (done && now - *self.done_at.get_or_insert(now) > slack)
            || self
                .heartbeat
                .is_some_and(|at| awaits_heartbeat && now - at > max_silence + HEARTBEAT)
    }

    /// Only arriving datagrams show that a UDP peer is still there. While they do, keepalive
    /// probes could fail falsely in the congestion that the test itself makes.
    fn needs_keepalive(&self, snapshot: &Snapshot) -> bool {
        let quiet = snapshot.receiving.is_none() || snapshot.receive_idle > Duration::from_secs(1);
        (self.plan.is_udp() || self.plan.has_transactions()) && quiet
    }

    fn is_drained(&self, progress: &Progress, now: Instant) -> bool {
        let hurry = self.stopped_by.is_some();
        let over =
            |drain: &Drain| drain.is_over(progress, progress.accounted_datagrams, hurry, now);
        // An iperf3 sender that has not been told to end may be going on, by its own clock.
        (progress.tail_over && (self.extended || self.ended))
            || self.drain.as_ref().is_some_and(|drain| progress.done || over(drain))
    }

    /// A goodput server says when it has sent all. An iperf3 server leaves that to the client.
    fn has_received_enough(&self, progress: &Progress) -> bool {
        let enough = progress.measured.is_some_and(|measured| {
            self.plan.time.is_some_and(|time| measured >= time)
                || self.plan.amount_bytes().is_some_and(|bytes| progress.measured_bytes >= bytes)
        });
        !self.extended && (enough || progress.done)
    }

    /// The client's end signal, or the wait for it to be due.
    fn signal_end(&mut self, snapshot: &Snapshot) -> Action<Output> {
        let now = snapshot.now;
        if snapshot.sending.is_some() {
            return Action::Wait(None);
        }
        if self.grace_ends.is_none() {
            self.waited_to_receive = now - *self.sent_at.get_or_insert(now);
        }
        if let Some(progress) = snapshot.receiving.filter(|p| !self.has_received_enough(p)) {
            let left = match self.plan.time {
                Some(time) => progress.measured.map(|measured| time.saturating_sub(measured)),
                None => self.plan.amount_bytes().map(|_| FAST_POLL),
            };
            return Action::Wait(left.filter(|_| !self.extended).map(|left| now + left));
        } else if self.has_sent
            && !self.extended
            && (self.plan.is_udp() || self.plan.time.is_none())
            && now < *self.grace_ends.get_or_insert(now + READING_GRACE)
        {
            return Action::Wait(self.grace_ends);
        }
        (self.ended, self.signalled_at) = (true, Some(now));
        send(State::TestEnd)
    }
}

fn send(message: impl Into<Message>) -> Action<Output> {
    Action::Send(Output::Message(message.into()))
}

impl ending::Ending for Ending {
    type Message = Output;

    fn poll(&mut self, snapshot: &Snapshot) -> Action<Output> {
        let (now, ended) = (snapshot.now, self.ended);
        let sound = |progress: &Progress| ended || !progress.failed;
        if let Some(action) = self.pending.pop_front() {
            return action;
        } else if self.is_overdue(snapshot) {
            return Action::TimedOut(silence(self.role.other(), Self::STEP, self.timeout));
        } else if self.keepalive != self.needs_keepalive(snapshot) {
            self.keepalive = !self.keepalive;
            return Action::Send(Output::Keepalive(self.keepalive.then(|| self.plan.max_outage())));
        } else if snapshot.sending.filter(sound).is_some_and(|progress| progress.done) {
            return Action::Finish(Work::Send);
        } else if snapshot.receiving.filter(sound).is_some_and(|p| self.is_drained(&p, now)) {
            return Action::Finish(Work::Receive);
        } else if ended && snapshot.each().next().is_none() {
            return Action::End;
        } else if self.role == Role::Client
            && snapshot.receiving.is_some()
            && self.heartbeat.is_some_and(|at| now - at >= HEARTBEAT)
        {
            self.heartbeat = Some(now);
            return send(Note::Alive);
        }
        let action = match &mut self.wake_up {
            _ if ended => Action::Wait(None),
            Some(wake_up) => match wake_up.poll(snapshot.sending, self.round_trip, now) {
                Ok(()) => send(State::TestRunning),
                Err(due) => Action::Wait(due),
            },
            None if self.role == Role::Client => self.signal_end(snapshot),
            None => Action::Wait(None),
        };
        let polls = snapshot.receiving.and(self.drain.as_ref()).is_some_and(Drain::needs_polling);
        match action {
            Action::Wait(_) if polls => Action::Wait(Some(now + FAST_POLL)),
            action => action,
        }
    }

    fn stop(&mut self, cause: Cause, _: &str, snapshot: &Snapshot) -> Response<Output> {
        let now = snapshot.now;
        match cause {
            Cause::Cancelled if self.stopped_by.is_some() => Response::Ignore,
            Cause::Cancelled => {
                self.stop_early(self.role, now);
                let terminate = match self.role {
                    _ if self.extended => {
                        self.pending.push_back(send(Note::Stop));
                        return Response::WindDown;
                    }
                    Role::Client => State::ClientTerminate,
                    Role::Server => State::ServerTerminate,
                };
                Response::Abort(Some(Output::Message(terminate.into())))
            }
            // Streams also break when the other end finishes or fails, which the control
            // connection is about to explain better.
            Cause::StreamFailed
                if self.ended
                    || now - *self.failed_at.get_or_insert(now)
                        <= explanation_wait(self.round_trip) =>
            {
                Response::Ignore
            }
            // A timed UDP test that loses everything has a result: 100% loss.
            Cause::Stalled
                if self.plan.is_udp() && (self.plan.time.is_some() || self.drain.is_some()) =>
            {
                Response::Ignore
            }
            // Requests may come far apart, and the client's streams time out by themselves.
            Cause::Stalled if self.plan.has_transactions() => Response::Ignore,
            _ => Response::Abort(None),
        }
    }

    /// When a peer or a path went away is not known, so without a whole drain it runs to now.
    fn sent_for(&self, snapshot: &Snapshot) -> Duration {
        let drained = snapshot.receiving.is_some_and(|p| self.is_drained(&p, snapshot.now));
        let drain = self.drain.as_ref().filter(|_| drained);
        drain.map_or_else(|| self.time_so_far(snapshot), |drain| drain.sent_for)
    }

    fn finished(&mut self, work: Work, side: &Side) {
        self.has_sent |= work == Work::Send;
        if work == Work::Send && self.extended {
            let sent = side.streams.iter().filter_map(|stream| stream.sent);
            let datagrams = sent.map(|sent| sent.datagrams + sent.omitted).sum();
            self.pending.push_back(send(Note::Sent { datagrams, seconds: side.seconds }));
        } else if self.extended && self.role == Role::Server && self.drain.is_none() {
            self.pending.push_back(send(Note::Received { side: Box::new(side.clone()) }));
        }
    }
}
