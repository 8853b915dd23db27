//! The part of a test in which data flows, at either end: its streams and its control messages.

use super::{
    control::Control,
    datagrams::{Reader, Writer},
    errors,
    negotiated::{Negotiated, jobs},
    probe::Probe,
    receiver_count::Timing,
    report::Counted,
    streams::Stream,
};
use engine::{ByteStream, Origin, Outcome};
use model::{Direction, Directions, IntervalEvent, Work};
use session::{Driver, Error, Peer, RunBuilder};
use std::{io, sync::Arc, time::Instant};
use wire::iperf3::{Ending, Output, Parameters, stream_id};

/// Gives each stream its thread. In a duplex test the first half carries the up direction.
pub(super) fn add_streams(
    driver: &mut Driver,
    negotiated: Negotiated,
    parameters: &Parameters,
    streams: &[Stream],
    control: &Control,
    mut probe: Option<&mut Probe>,
) -> Result<(), Error> {
    let (plan, counter) = (&parameters.plan, parameters.counter());
    let (send, mut receive) = jobs(negotiated, plan, control.round_trip());
    if streams.iter().filter_map(Stream::bytes).any(|stream| stream.has_messages()) {
        receive.origin = Origin::Start;
    }
    for mut job in [send, receive].into_iter().filter(|job| plan.direction.includes(job.direction))
    {
        job.round_trips = probe.as_deref_mut().map(Probe::add_round_trips);
        let (work, own) = (job.work, streams_of(job.direction, parameters, streams));
        let group = driver.open(job);
        let mut add = |(id, stream): (u32, &Stream)| -> io::Result<()> {
            match (stream.clone(), work) {
                (Stream::Bytes(stream), _) => group.add_bytes(id, stream),
                (Stream::Datagrams(socket), Work::Send) => {
                    group.add_datagram_sender(id, socket, Writer::new(counter))
                }
                (Stream::Datagrams(socket), Work::Receive) => {
                    group.add_datagram_receiver(id, socket, Reader(counter), Vec::new())
                }
            }
        };
        own.into_iter().try_for_each(&mut add).map_err(Error::cannot("set up the test"))?;
    }
    Ok(())
}

/// Those of `streams` that carry `direction`, with their ids.
fn streams_of<'a>(
    direction: Direction,
    parameters: &Parameters,
    streams: &'a [Stream],
) -> Vec<(u32, &'a Stream)> {
    let plan = &parameters.plan;
    let down = |index| plan.direction == Directions::Down || index >= plan.streams as usize;
    let own = streams
        .iter()
        .enumerate()
        .filter(|(index, _)| down(*index) == (direction == Direction::Down));
    own.map(|(index, stream)| (stream_id(index), stream)).collect()
}

pub(super) struct DataPhase<'a> {
    negotiated: Negotiated,
    control: &'a mut Control,
    ending: Ending,
    sending_bytes: Vec<Arc<dyn ByteStream>>,
    probe: Option<Probe>,
    counted: Counted,
}

/// How the data phase ended.
pub(super) struct Ended {
    pub result: Result<(), Error>,
    /// What was counted, also before an error.
    pub counted: Counted,
    /// At the client, whether the server has asked for the results.
    pub results_due: bool,
    /// The error for a test that the other end stopped, once its results are in.
    pub verdict: Result<(), Error>,
}

impl<'a> DataPhase<'a> {
    /// Starts the streams, and runs until both directions are counted.
    pub fn run(
        mut driver: Driver,
        negotiated: Negotiated,
        parameters: &Parameters,
        streams: &[Stream],
        mut probe: Option<Probe>,
        control: &'a mut Control,
    ) -> Ended {
        let sending = streams_of(negotiated.role.sends(), parameters, streams).into_iter();
        let sending_bytes = sending.filter_map(|(_, stream)| stream.bytes().cloned()).collect();
        let congestion = streams.first().and_then(Stream::congestion);
        let counted = Counted { congestion, ..Counted::default() };
        // From here on, an interrupt must still get the results.
        control.cancel = None;
        let ending = Ending::new(
            negotiated.role,
            negotiated.extended,
            parameters,
            control.timeout,
            Instant::now(),
        );
        driver.start();
        probe.iter_mut().for_each(|probe| probe.start(parameters.plan.omit));
        let mut phase = Self { negotiated, control, ending, sending_bytes, probe, counted };
        let result = driver.run(&mut phase);
        let Self { control, ending, mut counted, probe, .. } = phase;
        counted.latency = probe.map(Probe::finish);
        control.set_keepalive(None);
        control.timeout = ending.timeout;
        counted.timing = Timing {
            idle_round_trip: control.idle_round_trip(),
            may_be_proxied: control.may_be_proxied(),
            gave_grace: ending.gave_grace(),
            waited_to_receive: ending.waited_to_receive,
            end_signal_queued: None,
        };
        driver.builder.run.cut_short |= ending.stopped_by.is_some() || result.is_err();
        let stopped_by_peer = ending.stopped_by.filter(|role| *role != negotiated.role);
        let verdict = stopped_by_peer.map_or(Ok(()), |role| Err(errors::terminated(role)));
        Ended { result, counted, results_due: ending.results_due, verdict }
    }

    /// Paces the probe by the slower direction, and ends it with the load.
    fn steer_probe(&mut self, driver: &mut Driver, now: Instant) {
        let Some(probe) = &mut self.probe else { return };
        let slowest = driver.snapshot(now).each().min_by_key(|progress| progress.delivered_bytes);
        match slowest.filter(|_| !self.ending.is_load_over(now)) {
            Some(slowest) => {
                let seconds = slowest.elapsed.unwrap_or_default().as_secs_f64();
                probe.follow(slowest.delivered_bytes as f64 / seconds);
            }
            None => probe.end_load(),
        }
    }
}

impl Peer for DataPhase<'_> {
    type Ending = Ending;

    fn ending(&mut self) -> &mut Ending {
        &mut self.ending
    }

    fn receive(&mut self, driver: &mut Driver, now: Instant) -> Result<(), Error> {
        self.ending.round_trip = self.control.round_trip();
        self.control.timeout = self.ending.timeout;
        // Bounded, so that a peer that never stops talking cannot hold off the checks.
        for _ in 0..64 {
            let Some(message) = self.control.poll(Ending::STEP)? else { break };
            if let Some(note) = self.ending.handle(message, &driver.snapshot(now)) {
                self.counted.handle_note(note, self.negotiated, driver.builder);
            }
            driver.notify.wake();
        }
        self.steer_probe(driver, now);
        self.counted.intervals.share(self.control, driver.is_empty())
    }

    fn send(&mut self, output: Output) -> Result<(), Error> {
        match output {
            Output::Message(message) => {
                self.control.mark();
                self.control.send(message)?
            }
            Output::CloseStreams => self.sending_bytes.iter().for_each(|one| one.finish_sending()),
            Output::Keepalive(limit) => self.control.set_keepalive(limit),
        }
        Ok(())
    }

    fn interval(&mut self, event: IntervalEvent, builder: &mut RunBuilder) {
        self.counted.intervals.take(event, self.negotiated, builder);
    }

    fn stream_error(&self, error: &io::Error, group: &engine::Group) -> Error {
        match error.kind() {
            io::ErrorKind::TimedOut if group.job().transactions => Error::unanswered(),
            _ => Error::stream_failed(error),
        }
    }

    fn finishing(&mut self, group: &engine::Group) {
        self.counted.left_tail |= group.job().work == Work::Receive && group.progress().tail_over;
    }

    fn finished(&mut self, work: Work, outcome: Outcome, _: &mut RunBuilder) {
        match work {
            Work::Send => self.counted.sent = Some(outcome.side),
            Work::Receive => self.counted.received = Some(outcome.side),
        }
    }
}
