//! When nuttcp's data phase ends, at either end.

use super::{Params, Report};
use crate::ending::{self, Action, Cause, Response, Snapshot};
use model::{Role, Work};
use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

/// How long a receiver waits for the rest of the data once either end wants to stop.
const STOP_GRACE: Duration = Duration::from_secs(1);
/// How long datagrams may still be under way when their sender has said that it is done.
const DRAIN_TIME: Duration = Duration::from_millis(500);

/// How long past its time a client waits for a sender that reports only once its buffers are empty.
const MAX_REPORT_WAIT: Duration = Duration::from_secs(10);

/// Tell the peer that the test ends early, and why.
#[derive(Debug, PartialEq)]
pub struct Stop(pub Cause, pub String);

/// What a receiver's markers show.
#[derive(Debug, Clone, Copy, Default)]
pub struct Markers {
    /// From the begin marker to the end marker.
    pub span: Option<Duration>,
    pub finished: bool,
}

#[derive(Debug)]
pub struct Ending {
    udp: bool,
    sends: bool,
    paced: bool,
    /// The time asked for, if the test has no amount.
    time: Option<Duration>,
    omit: Duration,
    pub markers: Markers,
    /// Whether a UDP stream has yet to show up.
    pub awaits_streams: bool,
    /// Whether the peer has closed or failed, and whether it did so before its time.
    peer_ended: bool,
    peer_failed: bool,
    /// Whether the peer has given its report, or never will.
    peer_finished: bool,
    pending: VecDeque<Action<Stop>>,
    leave_at: Option<Instant>,
    stopped: bool,
    stalled: bool,
    /// Whether it was the peer that ended the test early.
    pub stopped_by_peer: bool,
    /// Whether the data came to its proper end, so that the two ends' counts compare.
    pub complete: bool,
    /// Whether the client left a sender that still had data, and so has not reported.
    pub left_sender: bool,
    role: Role,
}

impl Ending {
    pub fn new(role: Role, params: &Params, omit: Duration) -> Self {
        Self {
            udp: params.udp,
            sends: role.sends() == params.direction,
            paced: params.plan().rate_bits_per_second.is_some(),
            time: params.time.filter(|_| params.buffers.is_none()),
            omit,
            markers: Markers::default(),
            awaits_streams: false,
            peer_ended: false,
            peer_failed: false,
            peer_finished: false,
            pending: VecDeque::new(),
            leave_at: None,
            stopped: false,
            stalled: false,
            stopped_by_peer: false,
            complete: false,
            left_sender: false,
            role,
        }
    }

    /// Takes what the peer has said so far, and whether it has closed the control connection.
    pub fn handle(&mut self, report: &Report, closed: bool) {
        // A sender closes when it is done, and a receiver may report before the last ACK.
        let may_close = !self.sends || report.rounded.is_some();
        self.peer_ended = closed || report.error.is_some();
        self.peer_failed = report.error.is_some() || (closed && !may_close);
        self.peer_finished = closed || report.exact.is_some();
    }

    fn is_data_over(&self, snapshot: &Snapshot) -> bool {
        // A sender that has reported is not upset by a reset, and the rest would not be counted.
        let abandoned =
            self.peer_finished && snapshot.receiving.is_some_and(|progress| progress.tail_over);
        abandoned || self.markers.finished || snapshot.each().all(|progress| progress.done)
    }

    fn is_report_overdue(&self, snapshot: &Snapshot) -> bool {
        let measured = snapshot.receiving.filter(|progress| progress.tail_over);
        let elapsed = measured.and_then(|progress| progress.elapsed).zip(self.time);
        self.role == Role::Client
            && elapsed.is_some_and(|(elapsed, time)| elapsed > time + MAX_REPORT_WAIT)
    }

    /// Ends the test early in a way that lets both ends count the same data.
    fn wind_down(&mut self, now: Instant) {
        (self.stopped, self.leave_at) = (true, Some(now + STOP_GRACE));
        self.pending.push_back(Action::Stop(Work::Send));
    }
}

impl ending::Ending for Ending {
    type Message = Stop;

    fn poll(&mut self, snapshot: &Snapshot) -> Action<Stop> {
        let now = snapshot.now;
        self.left_sender = !self.is_data_over(snapshot) && self.is_report_overdue(snapshot);
        if self.left_sender || self.is_data_over(snapshot) {
            self.complete = true;
            return Action::End;
        } else if self.peer_failed && !self.stopped {
            self.stopped_by_peer = true;
            self.wind_down(now);
        } else if self.udp && !self.sends && self.peer_finished {
            self.leave_at.get_or_insert(now + DRAIN_TIME);
        }
        if self.leave_at.is_some_and(|at| now >= at) {
            self.complete = !self.stopped;
            return Action::End;
        }
        let wake = self.awaits_streams.then(|| now + Duration::from_millis(1));
        self.pending.pop_front().unwrap_or(Action::Wait(wake.or(self.leave_at)))
    }

    fn stop(&mut self, cause: Cause, reason: &str, snapshot: &Snapshot) -> Response<Stop> {
        match cause {
            Cause::StreamFailed => Response::Abort(None),
            _ if self.is_data_over(snapshot) => Response::Ignore,
            Cause::Stalled => {
                self.stalled = !self.stopped;
                Response::Abort(None)
            }
            _ if self.stopped => Response::Ignore,
            Cause::Cancelled | Cause::Limit => {
                if !self.peer_ended {
                    self.pending.push_back(Action::Send(Stop(cause, reason.into())));
                }
                self.wind_down(snapshot.now);
                Response::WindDown
            }
        }
    }

    fn sent_for(&self, snapshot: &Snapshot) -> Duration {
        let elapsed = snapshot.receiving.and_then(|progress| progress.elapsed);
        let time = match self.udp && !self.stalled {
            true => self.markers.span.or(self.time.filter(|_| self.complete && !self.stopped)),
            // An unpaced sender closes a round trip after its last data.
            false if self.complete && !self.stopped && !self.paced => elapsed.min(self.time),
            false => elapsed,
        };
        time.unwrap_or_default().saturating_sub(self.omit)
    }
}
