//! The data phase of a test, which is the same for a client and a server.

use super::{
    Failure,
    control::Control,
    datagrams::{Marks, Reader, Writer, mark},
    ports::Entry,
    streams::{self, Doors},
};
use crate::{
    StallWatch,
    server::{Refusal, Ticket},
};
use engine::{Cancel, Group, Job, Notify, Origin, Outcome};
use model::{IntervalEvent, Plan, Role, Run, Started};
use os::Socket;
use std::{
    sync::Arc,
    time::{Duration, Instant},
};
use wire::nuttcp::{Marker, Params, STREAM_START, Speaker};

/// How long a receiver waits for the rest of the data once either end wants to stop.
const STOP_GRACE: Duration = Duration::from_secs(1);
/// How long datagrams may still be under way when their sender has said that it is done.
const DRAIN_TIME: Duration = Duration::from_millis(500);
/// nuttcp's receiver counts on this spacing to correct its clock when the end marker is lost.
const FINISH_SPACING: Duration = Duration::from_millis(500);

/// What to do with each interval that this end measures, and with what the far end has said.
pub type Observer<'a> = dyn FnMut(&mut Control, Option<IntervalEvent>) + 'a;

/// This end's part of the data phase.
pub struct Tally {
    pub outcome: Outcome,
    pub failure: Option<Failure>,
    /// This end stopped counting before the sender stopped, so the two counts do not compare.
    pub left_early: bool,
}

/// Fields drop in order, and the streams must close before their ports do.
pub struct Exchange<'a> {
    group: Group,
    /// Where a UDP sender puts its markers.
    marked: Vec<Arc<Socket>>,
    doors: Option<Doors>,
    params: &'a Params,
    sends: bool,
    notify: Notify,
    marks: Arc<Marks>,
    /// How long the first connection took, if this end opened it.
    pub connect_time: Option<Duration>,
}

/// What is left to do for a UDP sender once its data is out.
pub struct Farewell(Vec<Arc<Socket>>, u8, Instant);

impl Farewell {
    /// Sends the next marker if it is due. Returns false when there are none left.
    pub fn proceed(&mut self) -> bool {
        let Self(sockets, attempt, due) = self;
        if *attempt <= 4 && Instant::now() >= *due {
            mark(sockets, Marker::Finish(*attempt));
            (*attempt, *due) = (*attempt + 1, *due + FINISH_SPACING);
        }
        !sockets.is_empty() && *attempt <= 4
    }
}

fn job(control: &Control, params: &Params, plan: &Plan) -> Job {
    if control.role.sends() != params.direction {
        let origin = if params.udp { Origin::FirstData } else { Origin::Start };
        return Job { origin, ..Job::receiving(params.direction, plan) };
    }
    // nuttcp also finishes the buffer that it has begun, and waits out that buffer's time.
    let whole_turns = plan.rate_bits_per_second.is_some()
        || plan.amount_bytes().is_some()
        || (params.streams > 1 && !control.peer_is_goodput);
    Job {
        turn_bytes: whole_turns.then_some(params.buffer_bytes),
        opening: STREAM_START,
        settle: true,
        ..Job::sending(params.direction, plan)
    }
}

impl<'a> Exchange<'a> {
    /// Sets up the streams: through `doors` if the far end opens them.
    pub fn open(
        control: &mut Control,
        params: &'a Params,
        plan: &Plan,
        mut doors: Option<Doors>,
        cancel: &Cancel,
    ) -> Result<Self, Failure> {
        let (mut opened, mut arrived, mut connect_time) = (Vec::new(), Vec::new(), None);
        if let Some(doors) = &mut doors {
            arrived = doors.wait(control, cancel)?;
        } else {
            let (sockets, took) = streams::open(control, params, plan, cancel)?;
            (opened, connect_time) = (sockets, Some(took).filter(|_| !params.udp));
        }
        for socket in opened.iter().chain(arrived.iter().map(|(_, entry)| &entry.socket)) {
            streams::knock(control, params, socket)?;
        }
        let notify = Notify::new();
        let mut exchange = Self {
            group: Group::new(job(control, params, plan), notify.clone()),
            marked: if params.udp { opened.clone() } else { Vec::new() },
            doors: doors.filter(|_| params.udp),
            params,
            sends: control.role.sends() == params.direction,
            notify,
            marks: Arc::default(),
            connect_time,
        };
        for (index, socket) in opened.into_iter().enumerate() {
            exchange.add(index, socket, Vec::new())?;
        }
        exchange.add_arrived(arrived)?;
        Ok(exchange)
    }

    fn add(
        &mut self,
        index: usize,
        socket: Arc<Socket>,
        earlier: Vec<Vec<u8>>,
    ) -> Result<(), Failure> {
        let id = index as u32 + 1;
        Ok(match (self.params.udp, self.sends) {
            (false, _) => self.group.add_bytes(id, socket),
            (true, true) => {
                self.group.add_datagram_sender(id, socket, Writer::new(self.params, index))
            }
            (true, false) => {
                let reader = Reader::new(self.params, self.marks.clone(), self.notify.clone());
                self.group.add_datagram_receiver(id, socket, reader, earlier)
            }
        }?)
    }

    fn add_arrived(&mut self, arrived: Vec<(usize, Entry)>) -> Result<(), Failure> {
        let mut arrived = arrived.into_iter();
        arrived.try_for_each(|(index, entry)| self.add(index, entry.socket, entry.earlier))
    }

    pub fn started(&self, control: &Control, run: &Run, plan: &Plan) -> Started {
        Started {
            id: run.id.clone(),
            role: control.role,
            target: run.target.clone(),
            plan: plan.clone(),
            local_address: Some(control.local),
            remote_address: Some(control.remote),
            streams: self.group.stream_ends().collect(),
        }
    }

    /// Moves the data until it ends, within the limits of a server's `ticket`.
    pub fn run(
        mut self,
        control: &mut Control,
        ticket: Option<&Ticket>,
        cancel: &Cancel,
        observe: &mut Observer,
    ) -> (Tally, Farewell) {
        mark(&self.marked[..self.marked.len().min(1)], Marker::Begin);
        let began = Instant::now();
        self.group.start();
        let mut failure = None;
        let ended = self.watch(control, ticket, cancel, observe, &mut failure);
        let left_early = !self.sends && !matches!(ended, Ok(true));
        let stream_failure = self
            .group
            .error()
            .map(|error| Failure::Io(format!("the data stream broke: {}", os::describe(error))));
        let failure = failure.or(ended.err()).or(stream_failure);
        let omit = self.group.job().omit;
        let sent_for = match (self.params.udp, &failure) {
            (true, None) => {
                self.marks.span().or(self.params.time.filter(|_| self.params.buffers.is_none()))
            }
            (true, Some(Failure::Stalled(_))) | (false, _) => Some(began.elapsed()),
            (true, Some(_)) => self.marks.span(),
        };
        mark(&self.marked, Marker::End);
        // goodput's receiver needs no spacing, beyond what lets overtaken datagrams arrive.
        let spacing = FINISH_SPACING / if control.peer_is_goodput { 10 } else { 1 };
        let farewell = Farewell(self.marked, 1, Instant::now() + spacing);
        let sent_for = sent_for.unwrap_or_default().saturating_sub(omit);
        let outcome = self.group.finish(sent_for, &mut |interval| observe(control, Some(interval)));
        (Tally { outcome, failure, left_early }, farewell)
    }

    /// Returns whether the data came to its proper end. `stopped_by` is why it was ended early.
    fn watch(
        &mut self,
        control: &mut Control,
        ticket: Option<&Ticket>,
        cancel: &Cancel,
        observe: &mut Observer,
        stopped_by: &mut Option<Failure>,
    ) -> Result<bool, Failure> {
        let (mut stall, mut leave_at) = (StallWatch::default(), None);
        loop {
            let mut wake = self.group.poll(&mut |interval| observe(control, Some(interval)));
            if self.group.is_done() || self.marks.is_finished() || self.group.error().is_some() {
                return self.admit_late_streams().map(|_| self.group.error().is_none());
            }
            control.listen(Duration::ZERO)?;
            observe(control, None);
            let now = Instant::now();
            if self.admit_late_streams()? {
                wake = Some(now + Duration::from_millis(1));
            }
            if stall.idle(&self.group) > control.timeout {
                return Err(Failure::Stalled(control.timeout));
            }
            if stopped_by.is_none() {
                *stopped_by = self.reason_to_stop(control, ticket, cancel);
                if let Some(reason) = stopped_by {
                    self.stop(control, reason);
                    leave_at = Some(now + STOP_GRACE);
                } else if self.params.udp && !self.sends && control.has_finished() {
                    leave_at.get_or_insert(now + DRAIN_TIME);
                }
            }
            if leave_at.is_some_and(|at| now >= at) {
                return Ok(stopped_by.is_none());
            }
            self.notify.wait(wake);
        }
    }

    /// Adds the UDP streams that have shown up since. Returns whether any is still awaited.
    fn admit_late_streams(&mut self) -> Result<bool, Failure> {
        let Some(doors) = &mut self.doors else { return Ok(false) };
        let arrived = doors.arrivals(Duration::ZERO)?;
        let awaited = doors.awaited().is_some();
        self.add_arrived(arrived).map(|()| awaited)
    }

    fn reason_to_stop(
        &self,
        control: &Control,
        ticket: Option<&Ticket>,
        cancel: &Cancel,
    ) -> Option<Failure> {
        if cancel.is_cancelled() {
            Some(Failure::Interrupted)
        } else if let Some(Err(refusal)) = ticket.map(|it| it.police(self.group.progress().bytes)) {
            Some(refusal.into())
        } else {
            // A sender closes when it is done, and a receiver may report before the last ACK.
            let expected = !self.sends || control.report.rounded.is_some();
            let gave_up = control.report.error.is_some() || (control.closed && !expected);
            gave_up.then(|| control.failure("the data ended"))
        }
    }

    /// Ends the test early in a way that lets both ends count the same data.
    fn stop(&self, control: &mut Control, reason: &Failure) {
        if !control.has_ended() {
            let reason = match (reason, control.role) {
                (Failure::Interrupted, Role::Server) => Refusal::Stopping.to_string(),
                _ => reason.to_string(),
            };
            control.say_stop(&Speaker::new(self.params, control.role, None), &reason, self.sends);
        }
        if self.sends {
            self.group.stop();
        }
    }
}
