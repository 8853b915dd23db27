//! The part of a test in which data flows, which is the same for a client and a server.

use super::{
    control::Control,
    datagrams::{MarkerTimes, Reader, Writer, mark},
    jitter::{GapMeter, MaxJitter},
    ports::ArrivedStream,
    streams::{self, DataListeners},
};
use engine::{Cancel, Group, Job, Origin, Outcome};
use model::{IntervalEvent, Plan, Role, Work};
use os::Socket;
use session::{Driver, Error, Peer, Refusal, RunBuilder};
use std::{
    sync::Arc,
    time::{Duration, Instant},
};
use wire::{
    ending::Cause,
    nuttcp::{CloseStep, Closing, Ending, LineFormatter, Marker, Params, STREAM_START, Stop},
};

/// What to do with each interval that this end measures, and with what the far end has said.
pub type Observer<'a> = dyn FnMut(&mut Control, Option<IntervalEvent>, &mut RunBuilder) + 'a;

/// This end's part of the data phase.
pub struct Counted {
    pub outcome: Outcome,
    pub failure: Option<Error>,
    /// This end stopped counting before the sender stopped, so the two counts do not compare.
    pub left_early: bool,
    /// Whether the sender's report is not to be waited for.
    pub left_sender: bool,
    pub max_jitter_seconds: Option<f64>,
    /// Where a UDP sender puts its last markers.
    marked: Vec<Arc<Socket>>,
}

fn job(control: &Control, params: &Params, plan: &Plan) -> Job {
    if control.role.sends() != params.direction {
        let job = Job::receiving(params.direction, plan);
        return Job { origin: if params.udp { Origin::FirstData } else { job.origin }, ..job };
    }
    // nuttcp also finishes the buffer that it has begun, and waits out that buffer's time.
    let whole_turns = plan.rate_bits_per_second.is_some()
        || plan.amount_bytes().is_some()
        || (params.streams > 1 && !control.peer_is_goodput);
    Job {
        turn_bytes: whole_turns.then_some(params.buffer_bytes),
        // Paced, a turn goes out whole, so that the streams keep their order in time.
        length_bytes: plan.length_bytes.or(plan.rate_bits_per_second.map(|_| params.buffer_bytes)),
        opening: STREAM_START,
        await_delivery: true,
        ..Job::sending(params.direction, plan)
    }
}

/// A test's streams, once they have been given to the driver.
pub struct DataStreams<'a> {
    params: &'a Params,
    work: Work,
    omit: Duration,
    /// Where a UDP sender puts its markers.
    marked: Vec<Arc<Socket>>,
    /// UDP ports, which must stay open until their streams have closed.
    listeners: Option<DataListeners>,
    marks: Arc<MarkerTimes>,
    jitter: Arc<MaxJitter>,
    /// How long the first connection took, if this end opened it.
    pub connect_time: Option<Duration>,
}

impl<'a> DataStreams<'a> {
    /// Sets up the streams: through `listeners` if the far end opens them.
    pub fn open(
        driver: &mut Driver,
        control: &mut Control,
        params: &'a Params,
        plan: &Plan,
        mut listeners: Option<DataListeners>,
    ) -> Result<Self, Error> {
        let (mut entries, mut marked, mut connect_time) = (Vec::new(), Vec::new(), None);
        if let Some(listeners) = &mut listeners {
            entries = listeners.wait(control, driver.cancel)?;
        } else {
            let (sockets, took) = streams::open(control, params, plan, driver.cancel)?;
            marked.extend(sockets.iter().filter(|_| params.udp).cloned());
            let entry = |socket| ArrivedStream { socket, earlier: Vec::new() };
            entries.extend(sockets.into_iter().map(entry).enumerate());
            connect_time = Some(took).filter(|_| !params.udp);
        }
        entries
            .iter()
            .try_for_each(|(_, entry)| streams::identify_stream(control, params, &entry.socket))?;
        let work = driver.open(job(control, params, plan)).job().work;
        let (listeners, marks) = (listeners.filter(|_| params.udp), Arc::default());
        let streams = Self {
            params,
            work,
            omit: plan.omit,
            marked,
            listeners,
            marks,
            jitter: Arc::default(),
            connect_time,
        };
        streams.add(driver, entries).inspect_err(|_| driver.discard(work))?;
        Ok(streams)
    }

    fn add(&self, driver: &mut Driver, entries: Vec<(usize, ArrivedStream)>) -> Result<(), Error> {
        let notify = driver.notify.clone();
        let Some(group) = driver.streams(self.work) else { return Ok(()) };
        for (index, ArrivedStream { socket, earlier }) in entries {
            let id = index as u32 + 1;
            match (self.params.udp, self.work) {
                (false, _) => group.add_bytes(id, socket),
                (true, Work::Send) => {
                    group.add_datagram_sender(id, socket, Writer::new(self.params, index))
                }
                (true, Work::Receive) => {
                    let gaps = GapMeter::new(self.params, &self.jitter);
                    let reader = Reader::new(self.params, self.marks.clone(), gaps, notify.clone());
                    group.add_datagram_receiver(id, socket, reader, earlier)
                }
            }?;
        }
        Ok(())
    }

    /// Moves the data until it ends.
    pub fn run(self, mut driver: Driver, control: &mut Control, observe: &mut Observer) -> Counted {
        mark(&self.marked[..self.marked.len().min(1)], Marker::Begin);
        driver.start();
        let ending = Ending::new(control.role, self.params, self.omit);
        let mut phase =
            DataPhase { streams: self, control, observe, ending, outcome: Outcome::default() };
        let result = driver.run(&mut phase);
        let DataPhase { streams, control, ending, outcome, .. } = phase;
        let by_peer = ending.stopped_by_peer.then(|| control.failure("the data ended"));
        Counted {
            outcome,
            failure: driver.take_stop_reason().or(by_peer).or(result.err()),
            left_early: streams.work == Work::Receive && !ending.complete,
            max_jitter_seconds: streams.jitter.total(),
            left_sender: ending.left_sender,
            marked: streams.marked,
        }
    }
}

struct DataPhase<'a, 'o> {
    streams: DataStreams<'a>,
    control: &'a mut Control,
    observe: &'a mut Observer<'o>,
    ending: Ending,
    outcome: Outcome,
}

impl Peer for DataPhase<'_, '_> {
    type Ending = Ending;

    fn ending(&mut self) -> &mut Ending {
        &mut self.ending
    }

    fn receive(&mut self, driver: &mut Driver, _: Instant) -> Result<(), Error> {
        self.control.listen(Duration::ZERO)?;
        (self.observe)(self.control, None, driver.builder);
        self.ending.handle(&self.control.report, self.control.closed);
        // Before the last look for streams, since any that has data has it by the finish marker.
        self.ending.markers = self.streams.marks.seen();
        if let Some(listeners) = &mut self.streams.listeners {
            let arrived = listeners.arrivals(Duration::ZERO)?;
            self.ending.awaits_streams = listeners.awaited().is_some();
            self.streams.add(driver, arrived)?;
        }
        Ok(())
    }

    fn send(&mut self, Stop(cause, reason): Stop) -> Result<(), Error> {
        let reason = match (cause, self.control.role) {
            (Cause::Cancelled, Role::Server) => Refusal::Stopping.to_string(),
            (Cause::Cancelled, Role::Client) => "interrupted".into(),
            _ => reason,
        };
        let formatter = LineFormatter::new(self.streams.params, self.control.role, None);
        self.control.send_stop(&formatter, &reason, self.streams.work == Work::Send);
        Ok(())
    }

    fn interval(&mut self, mut event: IntervalEvent, builder: &mut RunBuilder) {
        if let Some(udp) = event.total.udp.as_mut().filter(|_| self.streams.params.jitter) {
            udp.jitter_seconds = self.streams.jitter.take_interval();
        }
        (self.observe)(self.control, Some(event), builder);
    }

    fn finishing(&mut self, _: &Group) {
        mark(&self.streams.marked, Marker::End);
        self.ending.markers = self.streams.marks.seen();
    }

    fn finished(&mut self, _: Work, outcome: Outcome, _: &mut RunBuilder) {
        self.outcome = outcome;
    }
}

impl Counted {
    /// Sends the last markers, and reads what the far end says until it closes.
    pub fn close(
        &self,
        control: &mut Control,
        cancel: Option<&Cancel>,
        observe: &mut dyn FnMut(&mut Control),
    ) -> Result<(), Error> {
        const POLL: Duration = Duration::from_millis(5);
        if self.left_sender {
            return Ok(());
        }
        let (marks, failed) = (!self.marked.is_empty(), self.failure.is_some());
        let (role, goodput, timeout) = (control.role, control.peer_is_goodput, control.timeout);
        let mut closing = Closing::new(role, marks, goodput, failed, timeout, Instant::now());
        loop {
            if cancel.is_some_and(Cancel::is_cancelled) {
                closing.cancel(Instant::now());
            }
            match closing.poll(control.closed, Instant::now()) {
                CloseStep::Send(marker) => mark(&self.marked, marker),
                CloseStep::CloseControl => control.close_write(),
                CloseStep::Wait if control.closed => std::thread::sleep(POLL),
                CloseStep::Wait => {
                    control.listen(POLL)?;
                    observe(control);
                }
                CloseStep::Done => return Ok(()),
                CloseStep::TimedOut(waited) => {
                    return Err(super::errors::silent("the server's report", waited));
                }
            }
        }
    }
}
