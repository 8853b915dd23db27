//! The part of a test in which data flows, at either end.

use super::{
    Error,
    control::Control,
    datagrams::{Reader, Writer},
    drain::{Drain, Expect},
    probe::Probe,
    report::Counted,
};
use crate::{Record, StallWatch, server::Ticket};
use engine::{Cancel, Group, Job};
use model::{
    Basis, Direction, Directions, Event, Interval, IntervalEvent, Plan, Role, TcpSample,
    units::time_from_seconds,
};
use os::Socket;
use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};
use wire::iperf3::{Message, Parameters, State, extension::Note, stream_id};

const STEP: &str = "the test to end";
/// An iperf3 server stops counting at the end signal, even with data unread in its sockets.
pub(super) const READING_GRACE: Duration = Duration::from_millis(50);
/// A sending server's intervals travel with its data, so they go seldom and together.
const INTERVALS_PER_NOTE: usize = 64;

/// What the two ends agreed on, and what this end makes of it.
#[derive(Debug, Clone, Copy)]
pub(super) struct Terms {
    pub role: Role,
    pub extended: bool,
    /// Whether the server sends its intervals to the client.
    pub shares_intervals: bool,
    /// Whether the client reports the server's intervals, as the receiver's, in place of its own.
    pub shows_receiver: bool,
}

pub(super) struct Traffic<'a> {
    terms: Terms,
    plan: &'a Plan,
    ticket: Option<&'a Ticket>,
    sending: Option<Group>,
    receiving: Option<Group>,
    sending_tcp: Vec<Arc<Socket>>,
    stalls: [StallWatch; 2],
    probing: bool,
    /// When a stream was first seen to have failed.
    failed_at: Option<Instant>,
    drain: Option<Drain>,
    pub counted: Counted,
    pub probe: Option<Probe>,
    /// The server's intervals that wait to be sent.
    unshared: Vec<IntervalEvent>,
    /// The client's TCP samples that wait for the receiver's interval.
    samples: VecDeque<Option<TcpSample>>,
    began: Instant,
    /// Whether the end signal has been sent or received.
    ended: bool,
    /// At the client, whether the server has asked for the results.
    pub results_due: bool,
    /// Which end stopped the test early.
    stopped_by: Option<Role>,
}

fn jobs(terms: Terms, plan: &Plan, round_trip: Duration) -> (Job, Job) {
    let mut send = Job::sending(terms.role.sends(), plan);
    let mut receive = Job::receiving(terms.role.receives(), plan);
    send.split_amount = true;
    if terms.extended {
        send.settle |= plan.rate_bits_per_second.is_none();
        return (send, receive);
    }
    // iperf3 does not expect a stream to close, but needs it to count a last, partial block.
    send.close_when_done = send.settle;
    match terms.role {
        // An iperf3 server sends on past the amount.
        Role::Client => receive.amount_bytes = plan.amount_bytes().filter(|_| !plan.is_udp()),
        // An iperf3 client ends the test by its own clock and count, and waits for ever for
        // datagrams that were lost.
        Role::Server => {
            send.stop_at_time = false;
            send.close_when_done = false;
            send.run_on_after = Some(2 * round_trip + READING_GRACE);
            let block = u64::from(plan.block_bytes());
            let amount = send.amount_bytes.filter(|_| plan.omit.is_zero());
            send.amount_bytes = amount.map(|bytes| bytes.div_ceil(block).saturating_mul(block));
            // It reads and counts whole blocks.
            send.length_bytes = send.length_bytes.or(send.amount_bytes.map(|_| plan.block_bytes()));
        }
    }
    (send, receive)
}

impl<'a> Traffic<'a> {
    /// Gives each socket its thread. In a duplex test the first half carries the up direction.
    pub fn new(
        terms: Terms,
        parameters: &'a Parameters,
        sockets: Vec<Arc<Socket>>,
        control: &Control,
        ticket: Option<&'a Ticket>,
    ) -> Result<Self, Error> {
        let plan = &parameters.plan;
        let (send, receive) = jobs(terms, plan, control.round_trip());
        let group = |job: Job| {
            plan.direction.includes(job.direction).then(|| Group::new(job, control.bell.clone()))
        };
        let (mut sending, mut receiving) = (group(send), group(receive));
        let congestion = sockets.first().and_then(|socket| os::options::congestion(socket));
        let mut sending_tcp = Vec::new();
        for (index, socket) in sockets.into_iter().enumerate() {
            let down = plan.direction == Directions::Down || index >= plan.streams as usize;
            let sends = terms.role.sends() == if down { Direction::Down } else { Direction::Up };
            sending_tcp.extend((sends && !plan.is_udp()).then(|| socket.clone()));
            let (id, counter) = (stream_id(index), parameters.counter());
            match (if sends { &mut sending } else { &mut receiving }, plan.is_udp()) {
                (Some(group), false) => group.add_bytes(id, socket)?,
                (Some(group), true) if sends => {
                    group.add_datagram_sender(id, socket, Writer::new(counter))?
                }
                (Some(group), true) => {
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
            sending_tcp,
            stalls: Default::default(),
            probing: false,
            failed_at: None,
            drain: None,
            counted: Counted { congestion, ..Counted::default() },
            probe: None,
            unshared: Vec::new(),
            samples: VecDeque::new(),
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
    pub fn announce(&self, record: &mut Record, control_socket: &Socket) {
        let mut streams: Vec<_> = self.groups().flat_map(Group::stream_ends).collect();
        streams.sort_by_key(|stream| stream.id);
        record.emit(&Event::Started(Box::new(model::Started {
            id: record.run.id.clone(),
            role: self.terms.role,
            target: record.run.target.clone(),
            plan: self.plan.clone(),
            local_address: os::local_address(control_socket),
            remote_address: os::remote_address(control_socket),
            streams,
        })));
    }

    /// Runs the test until both directions are counted. After an error, what was counted stays.
    pub fn run(
        &mut self,
        control: &mut Control,
        record: &mut Record,
        cancel: &Cancel,
    ) -> Result<(), Error> {
        control.cancel = None;
        (self.began, self.stalls) = (Instant::now(), Default::default());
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
        record: &mut Record,
        cancel: &Cancel,
    ) -> Result<(), Error> {
        loop {
            // Bounded, so that a peer that never stops talking cannot keep the limits from being checked.
            for _ in 0..64 {
                let Some(message) = control.poll(STEP)? else { break };
                self.hear(message, control, record);
                control.bell.ring();
            }
            if cancel.is_cancelled() && self.stopped_by.is_none() {
                self.interrupt(control)?;
            }
            let mut intervals = Vec::new();
            let groups = self.sending.iter_mut().chain(&mut self.receiving);
            let mut wake = groups
                .filter_map(|group| group.poll(&mut |interval| intervals.push(interval)))
                .min();
            self.report(intervals, record);
            self.check_health(control)?;
            self.steer_probe();
            self.advance(control, record)?;
            self.share_intervals(control)?;
            if self.ended && self.groups().next().is_none() {
                return Ok(());
            }
            if self.drain.as_ref().is_some_and(Drain::needs_polling) {
                wake = Some(Instant::now() + Duration::from_millis(1));
            }
            control.bell.wait(wake.into_iter().chain(self.time_to_end()).min());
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

    fn hear(&mut self, message: Message, control: &mut Control, record: &mut Record) {
        match message {
            Message::Note(Note::Sent { datagrams, seconds }) if self.drain.is_none() => {
                let expect =
                    if self.plan.is_udp() { Expect::Datagrams(datagrams) } else { Expect::Close };
                // A TCP sender's time for an amount includes the way back, and any delayed ACK.
                let sent_for = match self.plan.amount_bytes().filter(|_| !self.plan.is_udp()) {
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
            Message::Note(note) => self.hear_note(note, record),
            Message::State(State::TestEnd) => {
                self.ended = true;
                self.sending.iter().for_each(Group::stop);
                // iperf3 3.12 may be blocked in reading the rest of a block, until the stream ends.
                for socket in &self.sending_tcp {
                    let _ = socket.shutdown(std::net::Shutdown::Write);
                }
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

    /// Takes the server's intervals, which may also come after the data has stopped.
    pub fn hear_note(&mut self, note: Note, record: &mut Record) {
        let (Note::Intervals { direction, omitted, intervals }, Role::Client) =
            (note, self.terms.role)
        else {
            return;
        };
        for mut total in intervals {
            if direction == Direction::Up && self.terms.shows_receiver {
                total.basis = Basis::Receiver;
                total.tcp = self.samples.pop_front().flatten();
                record.emit(&Event::Interval(IntervalEvent {
                    direction,
                    omitted,
                    total: total.clone(),
                    streams: Vec::new(),
                }));
            }
            if !omitted {
                engine::keep_interval(
                    &mut self.counted.remote_intervals[direction as usize],
                    total,
                );
            }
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

    fn report(&mut self, intervals: Vec<IntervalEvent>, record: &mut Record) {
        const MOST_SAMPLES: usize = 16;
        for event in intervals {
            if self.terms.role == Role::Server && self.terms.shares_intervals {
                self.unshared.push(IntervalEvent { streams: Vec::new(), ..event.clone() });
            }
            if self.terms.shows_receiver && event.direction == Direction::Up {
                self.samples.truncate(MOST_SAMPLES);
                self.samples.push_back(event.total.tcp);
            } else {
                record.emit(&Event::Interval(event));
            }
        }
    }

    fn share_intervals(&mut self, control: &mut Control) -> Result<(), Error> {
        let (received, mut sent): (Vec<_>, Vec<_>) =
            self.unshared.drain(..).partition(|event| event.direction == Direction::Up);
        for IntervalEvent { direction, omitted, total, .. } in received {
            control.send(Note::Intervals { direction, omitted, intervals: vec![total] })?;
        }
        sent.retain(|event| !event.omitted && event.total.tcp.is_some());
        if sent.len() >= INTERVALS_PER_NOTE || (self.groups().next().is_none() && !sent.is_empty())
        {
            let intervals: Vec<Interval> = sent.drain(..).map(|event| event.total).collect();
            control.send(Note::Intervals {
                direction: Direction::Down,
                omitted: false,
                intervals,
            })?;
        }
        self.unshared = sent;
        Ok(())
    }

    fn check_health(&mut self, control: &mut Control) -> Result<(), Error> {
        let peer = control.peer;
        let failure = self.groups().find_map(Group::error).map(os::describe);
        if let Some(failure) = failure.filter(|_| !self.ended) {
            return self.stream_failed(failure, control);
        }
        if let Some(ticket) = self.ticket {
            ticket.police(self.groups().map(|group| group.progress().bytes).max().unwrap_or(0))?;
        }
        let [send_idle, receive_idle] = [(0, &self.sending), (1, &self.receiving)]
            .map(|(index, group)| group.as_ref().map(|group| self.stalls[index].idle(group)));
        let waited = self.plan.timeout;
        let idle = match self.plan.is_udp() {
            // A timed UDP test that loses everything has a result: 100% loss.
            true => receive_idle.filter(|_| self.plan.time.is_none() && self.drain.is_none()),
            false => send_idle.max(receive_idle),
        };
        if idle.is_some_and(|idle| idle > waited) {
            return Err(Error::Stalled { peer, waited });
        }
        // Only arriving datagrams show that a UDP peer is still there. While they do, probes
        // could fail falsely in the congestion that the test itself makes.
        let probe =
            self.plan.is_udp() && receive_idle.is_none_or(|idle| idle > Duration::from_secs(1));
        if probe != std::mem::replace(&mut self.probing, probe) {
            control.probe(probe.then_some(waited));
        }
        let allowed = match self.stopped_by {
            Some(_) => Some(control.timeout),
            None => self.plan.time.map(|time| self.plan.omit + time + waited + Drain::LONGEST),
        };
        if allowed.is_some_and(|allowed| self.began.elapsed() > allowed) {
            return Err(control.silent(STEP));
        }
        Ok(())
    }

    /// Streams break when the other end finishes or fails, which the control connection explains.
    fn stream_failed(&mut self, failure: String, control: &mut Control) -> Result<(), Error> {
        let first_seen = *self.failed_at.get_or_insert_with(Instant::now);
        match first_seen.elapsed() > (2 * control.round_trip()).max(Duration::from_millis(200)) {
            true => Err(Error::Stream(failure)),
            false => Ok(()),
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
    fn advance(&mut self, control: &mut Control, record: &mut Record) -> Result<(), Error> {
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
            control.bell.ring();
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

    fn finish_sending(&mut self, record: &mut Record) -> Option<Note> {
        let mut intervals = Vec::new();
        let outcome =
            self.sending.take()?.finish(Duration::ZERO, &mut |interval| intervals.push(interval));
        self.report(intervals, record);
        let datagrams = outcome
            .side
            .streams
            .iter()
            .filter_map(|stream| stream.sent)
            .map(|sent| sent.datagrams + sent.omitted)
            .sum();
        let note = Note::Sent { datagrams, seconds: outcome.side.seconds };
        self.counted.sent = Some(outcome);
        Some(note)
    }

    fn finish_receiving(&mut self, record: &mut Record) {
        let sent_for =
            self.drain.as_ref().map_or_else(|| self.time_so_far(), |drain| drain.sent_for);
        let Some(group) = self.receiving.take() else { return };
        let mut intervals = Vec::new();
        self.counted.received =
            Some(group.finish(sent_for, &mut |interval| intervals.push(interval)));
        self.report(intervals, record);
    }
}
