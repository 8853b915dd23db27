//! When iperf2's data phase ends. With no control connection, each direction ends with its streams.

use super::FinHandshake;
use crate::ending::{self, Action, Cause, Response, Snapshot};
use model::{Plan, Progress, Role, Side, Work, units::format_duration};
use std::time::{Duration, Instant};

/// How long a datagram receiver whose time is up waits for a final datagram that may be lost.
const FINAL_WAIT: Duration = Duration::from_secs(1);
const HANDSHAKE_POLL: Duration = Duration::from_millis(2);

/// What to say of a server that has not taken a `step`.
pub fn silence(step: &str, waited: Duration) -> String {
    format!("the server did not {step} within {}; is it an iperf2 server?", format_duration(waited))
}

/// Send the final datagram of the sending stream with this index.
#[derive(Debug, PartialEq)]
pub struct Final(pub usize);

#[derive(Debug)]
pub struct Ending {
    role: Role,
    pub plan: Plan,
    /// For each [`Work`], whether more streams are still to come.
    pub expecting: [bool; 2],
    /// One for each sending stream.
    pub handshakes: Vec<FinHandshake>,
    /// Set where the senders pause by design, and time out by themselves.
    pub ignores_stalls: bool,
    /// Set where a sender repeats its final datagram until this end reports.
    pub owes_report: bool,
    /// Where the receiver stops counting, if it does.
    pub receive_limit_bytes: Option<u64>,
    /// From the first datagram of any stream to the last final one.
    pub datagram_span: Option<Duration>,
    /// How long the receiver's measured period had run when its last stream ended.
    ended_after: Option<Duration>,
    /// The measured time when the data was found to have stopped, silence included.
    stalled_after: Option<Duration>,
    stopped: [bool; 2],
    next_repeat: Option<Instant>,
    /// Set once the test is being broken off.
    deadline: Option<Instant>,
}

impl Ending {
    pub fn new(role: Role, plan: &Plan) -> Self {
        Self {
            role,
            plan: plan.clone(),
            expecting: [false; 2],
            handshakes: Vec::new(),
            ignores_stalls: false,
            owes_report: false,
            receive_limit_bytes: None,
            datagram_span: None,
            ended_after: None,
            stalled_after: None,
            stopped: [false; 2],
            next_repeat: None,
            deadline: None,
        }
    }

    /// Stops the streams, and lets UDP's handshakes run for a moment, so that the receiver learns
    /// of the end and its report covers what was sent.
    pub fn break_off(&mut self, now: Instant) {
        self.expecting = [false; 2];
        self.deadline = Some(if self.plan.is_udp() { now + FINAL_WAIT } else { now });
    }

    /// Whether every stream so far has ended, with nothing more to wait for.
    fn is_idle(&self, work: Work, progress: &Progress) -> bool {
        // The server closes only after the last retransmit, which nobody is waiting for.
        let awaits_nothing = work == Work::Receive || progress.tail_over;
        progress.done && (awaits_nothing || self.handshakes.iter().all(FinHandshake::is_over))
    }

    fn is_past_end(&self, progress: &Progress) -> bool {
        let times = progress.measured.zip(self.plan.time);
        times.is_some_and(|(measured, time)| measured > time + FINAL_WAIT)
    }

    /// Whether to stop receiving although the sender has not said that it is done.
    fn has_received_enough(&self, snapshot: &Snapshot) -> bool {
        let (plan, quiet) = (&self.plan, snapshot.receive_idle);
        let Some(progress) = snapshot.receiving.filter(|progress| !progress.done) else {
            return false;
        };
        let (ran, udp) = (progress.elapsed.unwrap_or_default(), plan.is_udp());
        let planned = plan.time.map(|time| plan.omit + time);
        // 2.0.5 takes an amount for a time, and no sender may go on for ever.
        let has_all = self.receive_limit_bytes.is_some_and(|all| !udp && progress.bytes >= all);
        let overdue =
            self.role == Role::Client && planned.is_some_and(|time| ran > 2 * time + plan.timeout);
        let by_amount = (plan.amount_bytes().zip(plan.rate_bits_per_second))
            .map(|(bytes, rate)| Duration::from_secs(bytes.saturating_mul(8) / rate.max(1)));
        let near_end = planned.or(by_amount).is_some_and(|time| ran + FINAL_WAIT > time + quiet);
        let wait = if self.owes_report { plan.timeout } else { FINAL_WAIT };
        let is_past_end = self.role == Role::Client && self.is_past_end(&progress);
        let final_lost = udp && progress.bytes > 0 && (near_end || is_past_end) && quiet > wait;
        has_all || overdue || final_lost
    }

    /// The stream whose final datagram is due. The streams end together, so their first ones may
    /// overflow a short queue. The repeats go at half the test's rate, within 50 ms a round.
    fn take_final(&mut self, now: Instant) -> Option<usize> {
        let may_repeat = self.next_repeat.is_none_or(|at| now >= at);
        let (stream, is_repeat) =
            self.handshakes.iter_mut().enumerate().find_map(|(at, one)| {
                let is_repeat = one.has_sent_final();
                ((may_repeat || !is_repeat) && one.take_final(now)).then_some((at, is_repeat))
            })?;
        if is_repeat {
            let (bits, rate) =
                (8.0 * f64::from(self.plan.block_bytes()), self.plan.rate_bits_per_second);
            let seconds = rate.map_or(0.0, |rate| 2.0 * bits / rate.max(1) as f64);
            let gap = Duration::from_secs_f64(seconds.min(0.05 / self.handshakes.len() as f64));
            let due = self.next_repeat.filter(|at| now - *at <= HANDSHAKE_POLL).unwrap_or(now);
            self.next_repeat = Some(due + gap);
        }
        Some(stream)
    }

    fn unanswered(&self) -> String {
        match self.plan.is_udp() {
            true => format!(
                "no server report within {}: the server has no -u, a firewall drops UDP, or the \
                 server refused the test",
                format_duration(self.plan.timeout)
            ),
            false => silence("close the connection", self.plan.timeout),
        }
    }
}

impl ending::Ending for Ending {
    type Message = Final;

    fn poll(&mut self, snapshot: &Snapshot) -> Action<Final> {
        let (now, breaking_off) = (snapshot.now, self.deadline.is_some());
        if let Some(progress) = snapshot.receiving {
            self.ended_after = self.ended_after.or(progress.measured).filter(|_| progress.done);
        }
        for work in Work::ALL.into_iter().filter(|work| snapshot.of(*work).is_some()) {
            let stop =
                breaking_off || (work == Work::Receive && self.has_received_enough(snapshot));
            if stop && !std::mem::replace(&mut self.stopped[work as usize], true) {
                return Action::Stop(work);
            }
        }
        if let Some(stream) = self.take_final(now) {
            return Action::Send(Final(stream));
        }
        let pending_for = self.handshakes.iter().filter_map(|one| one.pending_for(now)).max();
        if pending_for.is_some_and(|time| time > self.plan.timeout) {
            return Action::TimedOut(self.unanswered());
        }
        let too_late = self.deadline.is_some_and(|deadline| now >= deadline);
        let is_over = |work: &Work| {
            let idle = |progress| !self.expecting[*work as usize] && self.is_idle(*work, &progress);
            snapshot.of(*work).is_some_and(|progress| too_late || idle(progress))
        };
        match Work::ALL.into_iter().find(is_over) {
            Some(work) => Action::Finish(work),
            None if snapshot.each().next().is_none() => Action::End,
            None => Action::Wait(pending_for.map(|_| now + HANDSHAKE_POLL)),
        }
    }

    fn stop(&mut self, cause: Cause, _: &str, snapshot: &Snapshot) -> Response<Final> {
        match cause {
            _ if self.deadline.is_some() => return Response::Ignore,
            Cause::Stalled if self.ignores_stalls || self.has_received_enough(snapshot) => {
                return Response::Ignore;
            }
            Cause::Stalled => {
                let measured = snapshot.receiving.and_then(|progress| progress.measured);
                self.stalled_after =
                    measured.map(|time| time.min(self.plan.time.unwrap_or(Duration::MAX)));
            }
            _ => {}
        }
        Response::Abort(None)
    }

    /// The pause after a paced sender's last block is part of its time, and ends with its close.
    fn sent_for(&self, snapshot: &Snapshot) -> Duration {
        // With no word of its end, a server is taken to have sent until now, or for the time agreed.
        let measured = snapshot.receiving.and_then(|progress| progress.measured);
        let agreed = self.plan.time.min(measured).filter(|_| self.role == Role::Client);
        let sent_for = match (self.plan.is_udp(), self.plan.amount_bytes()) {
            (true, _) => {
                self.datagram_span.map(|span| span.saturating_sub(self.plan.omit)).or(agreed)
            }
            (false, None) => self.ended_after,
            (false, Some(_)) => None,
        };
        sent_for.max(self.stalled_after).unwrap_or_default()
    }

    /// A direction may be opened again, for a server that needs another layout.
    fn finished(&mut self, work: Work, _: &Side) {
        self.stopped[work as usize] = false;
    }
}
