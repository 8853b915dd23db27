//! The part of a test in which data flows, at either end.

use super::{
    Error,
    control::Control,
    datagrams::{Reader, Writer},
    drain::{Drain, Expect},
    health::{Health, STEP},
    nudge::Nudge,
    probe::Probe,
    report::Counted,
    streams::Stream,
    terms::{READING_GRACE, Terms, jobs},
};
use crate::{RunBuilder, server::Ticket};
use engine::{ByteStream, Cancel, Group, Job, Outcome};
use model::{Direction, Directions, Event, Plan, Role, units::time_from_seconds};
use os::Socket;
use std::{
    sync::Arc,
    time::{Duration, Instant},
};
use wire::iperf3::{Message, Parameters, State, extension::Note, stream_id};

pub(super) struct Traffic<'a> {
    terms: Terms,
    plan: &'a Plan,
    ticket: Option<&'a Ticket>,
    sending: Option<Group>,
    receiving: Option<Group>,
    sending_bytes: Vec<Arc<dyn ByteStream>>,
    health: Health,
    nudge: Option<Nudge>,
    drain: Option<Drain>,
    pub counted: Counted,
    pub probe: Option<Probe>,
    began: Instant,
    /// Whether the end signal has been sent or received.
    ended: bool,
    /// At the client, whether the server has asked for the results.
    pub results_due: bool,
    /// Which end stopped the test early.
    stopped_by: Option<Role>,
}

impl<'a> Traffic<'a> {
    /// Gives each stream its thread. In a duplex test the first half carries the up direction.
    pub fn new(
        terms: Terms,
        parameters: &'a Parameters,
        streams: Vec<Stream>,
        control: &Control,
        ticket: Option<&'a Ticket>,
    ) -> Result<Self, Error> {
        let plan = &parameters.plan;
        let (send, receive) = jobs(terms, plan, control.round_trip());
        let group = |job: Job| {
            plan.direction.includes(job.direction).then(|| Group::new(job, control.notify.clone()))
        };
        let (mut sending, mut receiving) = (group(send), group(receive));
        let congestion = streams.first().and_then(Stream::congestion);
        let mut sending_bytes = Vec::new();
        for (index, stream) in streams.into_iter().enumerate() {
            let down = plan.direction == Directions::Down || index >= plan.streams as usize;
            let sends = terms.role.sends() == if down { Direction::Down } else { Direction::Up };
            let (id, counter) = (stream_id(index), parameters.counter());
            match (if sends { &mut sending } else { &mut receiving }, stream) {
                (Some(group), Stream::Bytes(stream)) => {
                    sending_bytes.extend(sends.then(|| stream.clone()));
                    group.add_bytes(id, stream)?
                }
                (Some(group), Stream::Datagrams(socket)) if sends => {
                    group.add_datagram_sender(id, socket, Writer::new(counter))?
                }
                (Some(group), Stream::Datagrams(socket)) => {
                    group.add_datagram_receiver(id, socket, Reader(counter), Vec::new())?
                }
                (None, _) => {}
            }
        }
        Ok(Self {
            terms,
            plan,
            ticket,
            sending,
            receiving,
            sending_bytes,
            health: Health::default(),
            nudge: (parameters.threaded_client
                && plan.direction == Directions::Down
                && plan.amount_bytes().is_some())
            .then(Nudge::default),
            drain: None,
            counted: Counted { congestion, ..Counted::default() },
            probe: None,
            began: Instant::now(),
            ended: false,
            results_due: false,
            stopped_by: None,
        })
    }

    fn groups(&self) -> impl Iterator<Item = &Group> {
        self.sending.iter().chain(&self.receiving)
    }

    /// Tells the watcher that data is about to flow.
    pub fn announce(&self, record: &mut RunBuilder, control_socket: Option<&Socket>) {
        let mut streams: Vec<_> = self.groups().flat_map(Group::stream_ends).collect();
        streams.sort_by_key(|stream| stream.id);
        record.emit(&Event::Started(Box::new(model::Started {
            id: record.run.id.clone(),
            role: self.terms.role,
            target: record.run.target.clone(),
            plan: self.plan.clone(),
            local_address: control_socket.and_then(os::local_address),
            remote_address: control_socket.and_then(os::remote_address),
            streams,
        })));
    }

    /// Runs the test until both directions are counted. After an error, what was counted stays.
    pub fn run(
        &mut self,
        control: &mut Control,
        record: &mut RunBuilder,
        cancel: &Cancel,
    ) -> Result<(), Error> {
        control.cancel = None;
        (self.began, self.health) = (Instant::now(), Health::default());
        self.sending.iter_mut().chain(&mut self.receiving).for_each(Group::start);
        self.probe.iter_mut().for_each(|probe| probe.start(self.plan.omit));
        let result = self.drive(control, record, cancel);
        self.finish_probe();
        control.probe(None);
        if result.is_err() {
            // When the peer or the path went away is not known, so the time runs to now.
            self.drain = None;
            self.finish_sending(record);
            self.finish_receiving(record);
        }
        record.run.cut_short |= self.stopped_by.is_some() || result.is_err();
        result
    }

    /// The error for a test that the other end stopped, once its results are in.
    pub fn verdict(&self) -> Result<(), Error> {
        self.stopped_by
            .filter(|role| *role != self.terms.role)
            .map_or(Ok(()), |role| Err(Error::Terminated(role)))
    }

    fn drive(
        &mut self,
        control: &mut Control,
        record: &mut RunBuilder,
        cancel: &Cancel,
    ) -> Result<(), Error> {
        loop {
            // Bounded, so that a peer that never stops talking cannot hold off the checks.
            for _ in 0..64 {
                let Some(message) = control.poll(STEP)? else { break };
                self.hear(message, control, record);
                control.notify.wake();
            }
            if cancel.is_cancelled() && self.stopped_by.is_none() {
                self.interrupt(control)?;
            }
            let groups = self.sending.iter_mut().chain(&mut self.receiving);
            let mut take = |interval| self.counted.intervals.take(interval, self.terms, record);
            let mut wake = groups.filter_map(|group| group.poll(&mut take)).min();
            let groups = [self.sending.as_ref(), self.receiving.as_ref()];
            self.health.check(self.plan, groups, self.ended, self.drain.is_some(), control)?;
            self.check_limits(control)?;
            self.steer_probe();
            self.advance(control, record)?;
            let counted_all = self.groups().next().is_none();
            self.counted.intervals.share(control, counted_all)?;
            if let Some(nudge) = self.nudge.as_mut().filter(|_| !self.ended) {
                wake = wake.into_iter().chain(nudge.poll(self.sending.as_ref(), control)?).min();
            }
            if self.ended && counted_all {
                return Ok(());
            }
            if self.drain.as_ref().is_some_and(Drain::needs_polling) {
                wake = Some(Instant::now() + Duration::from_millis(1));
            }
            control.notify.wait(wake.into_iter().chain(self.time_to_end()).min());
        }
    }

    /// Paces the probe by the slower direction, and ends it with the load.
    fn steer_probe(&mut self) {
        let Some(probe) = &self.probe else { return };
        let elapsed = self.began.elapsed();
        let moved = self.groups().map(|group| group.progress().delivered_bytes).min();
        let over = self.drain.is_some()
            || self.plan.time.is_some_and(|time| elapsed >= self.plan.omit + time);
        match moved {
            Some(bytes) if !over => probe.follow(bytes as f64 / elapsed.as_secs_f64()),
            _ => self.finish_probe(),
        }
    }

    fn finish_probe(&mut self) {
        self.counted.latency = self.probe.take().map(Probe::finish).or(self.counted.latency);
    }

    fn hear(&mut self, message: Message, control: &mut Control, record: &mut RunBuilder) {
        match message {
            Message::Note(Note::Sent { datagrams, seconds }) if self.drain.is_none() => {
                let expect =
                    if self.plan.is_udp() { Expect::Datagrams(datagrams) } else { Expect::Close };
                // A TCP sender's time for an amount includes the way back, and any delayed ACK.
                let sent_for = match self.plan.amount_bytes().filter(|_| !self.plan.is_udp()) {
                    Some(_) if self.plan.is_rfcomm() => Duration::ZERO,
                    Some(_) => control.round_trip(),
                    None => time_from_seconds(seconds).unwrap_or_default(),
                };
                self.begin_drain(
                    expect,
                    sent_for.min(self.plan.time.unwrap_or(Duration::MAX)),
                    control,
                );
            }
            Message::Note(Note::Stop) => self.stop_early(control.peer, control),
            Message::Note(note) => self.counted.intervals.hear(note, self.terms, record),
            Message::State(State::TestEnd) => {
                self.ended = true;
                self.sending.iter().for_each(Group::stop);
                // iperf3 3.12 may be blocked in reading the rest of a block, until the stream ends.
                self.sending_bytes.iter().for_each(|stream| stream.finish_sending());
                let amount = self.plan.amount_bytes().filter(|_| !self.plan.is_udp());
                self.begin_drain(
                    amount.map_or(Expect::Pause, Expect::Bytes),
                    self.time_so_far(),
                    control,
                );
            }
            Message::State(State::ExchangeResults) => {
                (self.ended, self.results_due) = (true, true);
                self.sending.iter().for_each(Group::stop);
                self.begin_drain(Expect::Pause, self.time_so_far(), control);
            }
            _ => {}
        }
    }

    fn interrupt(&mut self, control: &mut Control) -> Result<(), Error> {
        self.stop_early(self.terms.role, control);
        match (self.terms.extended, self.terms.role) {
            (true, _) => control.send(Note::Stop),
            (false, Role::Client) => {
                control.send(State::ClientTerminate).and(Err(Error::Interrupted))
            }
            (false, Role::Server) => {
                control.send(State::ServerTerminate).and(Err(Error::Interrupted))
            }
        }
    }

    fn stop_early(&mut self, by: Role, control: &mut Control) {
        if self.stopped_by.is_none() {
            self.stopped_by = Some(by);
            self.sending.iter().for_each(Group::stop);
            control.timeout = control.timeout.min(2 * Drain::SHORT + 4 * control.round_trip());
            self.began = Instant::now();
        }
    }

    fn check_limits(&self, control: &Control) -> Result<(), Error> {
        if let Some(ticket) = self.ticket {
            ticket.police(self.groups().map(|group| group.progress().bytes).max().unwrap_or(0))?;
        }
        let plan = self.plan;
        let allowed = match self.stopped_by {
            Some(_) => Some(control.timeout),
            None => plan.time.map(|time| plan.omit + time + plan.timeout + Drain::MAX),
        };
        if allowed.is_some_and(|allowed| self.began.elapsed() > allowed) {
            Err(control.silent(STEP))
        } else {
            Ok(())
        }
    }

    /// The receiver's measured time, up to the planned one. A test by amount ends with its data.
    fn time_so_far(&self) -> Duration {
        let measured =
            self.receiving.as_ref().and_then(|group| group.progress().measured).unwrap_or_default();
        match self.plan.amount_bytes() {
            Some(_) => Duration::ZERO,
            None => measured.min(self.plan.time.unwrap_or(Duration::MAX)),
        }
    }

    fn begin_drain(&mut self, expect: Expect, sent_for: Duration, control: &Control) {
        self.drain.get_or_insert_with(|| {
            Drain::new(expect, sent_for, control.round_trip(), Instant::now())
        });
    }

    /// When a client that times an iperf3 server's sending must next look.
    fn time_to_end(&self) -> Option<Instant> {
        let receiving = self
            .receiving
            .as_ref()
            .filter(|_| self.terms.role == Role::Client && !self.terms.extended && !self.ended)?;
        let left = match self.plan.time {
            Some(time) => time.checked_sub(receiving.progress().measured?)?,
            None => self.plan.amount_bytes().map(|_| Duration::from_millis(1))?,
        };
        Some(Instant::now() + left)
    }

    /// Finishes each direction that is over and, at the client, signals the end.
    fn advance(&mut self, control: &mut Control, record: &mut RunBuilder) -> Result<(), Error> {
        let sound = |group: &Group| self.ended || group.error().is_none();
        let (sent_all, received_all) = (
            self.sending.as_ref().is_some_and(|group| group.is_done() && sound(group)),
            self.receiving.as_ref().is_some_and(|group| sound(group) && self.is_drained(group)),
        );
        if sent_all {
            let note = self.finish_sending(record);
            note.filter(|_| self.terms.extended).map_or(Ok(()), |note| control.send(note))?;
        }
        if received_all {
            self.finish_receiving(record);
        }
        if self.terms.role == Role::Client
            && !self.ended
            && self.sending.is_none()
            && self.has_received_enough()
        {
            if self.counted.sent.is_some()
                && !self.terms.extended
                && (self.plan.is_udp() || self.plan.time.is_none())
            {
                std::thread::sleep(READING_GRACE);
                self.counted.graced = true;
            }
            self.ended = true;
            control.send(State::TestEnd)?;
            control.notify.wake();
        }
        Ok(())
    }

    fn is_drained(&self, group: &Group) -> bool {
        self.drain.as_ref().is_some_and(|drain| {
            group.is_done()
                || drain.is_over(
                    &group.progress(),
                    group.datagrams_settled(),
                    self.stopped_by.is_some(),
                    Instant::now(),
                )
        })
    }

    fn has_received_enough(&self) -> bool {
        self.receiving.as_ref().is_none_or(|group| {
            let progress = group.progress();
            let by_time = self
                .plan
                .time
                .zip(progress.measured)
                .is_some_and(|(time, measured)| measured >= time);
            let by_amount = self
                .plan
                .amount_bytes()
                .zip(progress.measured)
                .is_some_and(|(bytes, _)| progress.measured_bytes >= bytes);
            !self.terms.extended && (by_time || by_amount || group.is_done())
        })
    }

    fn finish_sending(&mut self, record: &mut RunBuilder) -> Option<Note> {
        let mut take = |interval| self.counted.intervals.take(interval, self.terms, record);
        let outcome = self.sending.take()?.finish(Duration::ZERO, &mut take);
        let datagrams = outcome
            .side
            .streams
            .iter()
            .filter_map(|stream| stream.sent)
            .map(|sent| sent.datagrams + sent.omitted)
            .sum();
        let note = Note::Sent { datagrams, seconds: outcome.side.seconds };
        self.counted.sent = Some(self.without_unknowns(outcome));
        Some(note)
    }

    fn finish_receiving(&mut self, record: &mut RunBuilder) {
        let sent_for =
            self.drain.as_ref().map_or_else(|| self.time_so_far(), |drain| drain.sent_for);
        let Some(group) = self.receiving.take() else { return };
        let mut take = |interval| self.counted.intervals.take(interval, self.terms, record);
        let outcome = group.finish(sent_for, &mut take);
        self.counted.received = Some(self.without_unknowns(outcome));
    }

    /// Other threads do a shared channel's reading and writing, so a stream's CPU time says nothing.
    fn without_unknowns(&self, mut outcome: Outcome) -> Outcome {
        if self.plan.is_rfcomm() {
            let path = &mut outcome.side.path;
            (outcome.cpu, path.busiest_thread_percent, path.waiting_percent) = (None, None, None);
        }
        outcome
    }
}
