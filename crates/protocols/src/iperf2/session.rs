//! What client and server share: running the directions of one test, and filling its `Run`.

use super::{
    Fault, StreamInfo,
    counts::Ended,
    half::{Half, Link, Rows},
    intake::Answer,
};
use crate::RunBuilder;
use engine::{Cancel, Job, Notify, Outcome};
use model::{Direction, Event, Role, Started};
use os::Socket;
use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
    time::{Duration, Instant},
};
use wire::iperf2::{Header, Reporter, Version};

/// Before 2.2 a server needs a moment after each new UDP stream to open its port again.
pub(super) fn udp_stagger(streams: u32) -> Duration {
    Duration::from_millis(5).min(Duration::from_millis(200) / streams.max(1))
}

/// A socket as a stream of the test that `header` describes.
pub(super) fn link(socket: Arc<Socket>, udp: bool, header: &Header) -> io::Result<Link> {
    static SOCKETS: AtomicU32 = AtomicU32::new(1);
    let unconnected = || io::Error::from(io::ErrorKind::ConnectionReset);
    let info = StreamInfo {
        local: os::local_address(&socket).ok_or_else(unconnected)?,
        remote: os::remote_address(&socket).ok_or_else(unconnected)?,
        number: SOCKETS.fetch_add(1, Ordering::Relaxed),
        direction: Direction::Up,
        sends: false,
        udp,
        mode: header.mode,
        peer_version: None,
        trip_times: header.trip_start.is_some(),
        bounceback: false,
        buffer_bytes: None,
        mss_bytes: os::options::mss(&socket),
        connect_time: None,
    };
    Ok(Link { socket, info, preface_bytes: 0 })
}

pub(super) struct Session<'a, 'w> {
    pub record: &'a mut RunBuilder<'w>,
    pub cancel: &'a Cancel,
    pub notify: Notify,
    halves: [Option<Half>; 2],
    /// For each datagram receiver in turn, where its report goes if it is to have one.
    pub answers: Vec<Option<Arc<Answer>>>,
    /// `Started` lists every stream, so intervals wait for it while streams are still arriving.
    announced: bool,
    /// Of the directions that ran side by side.
    outcomes: Vec<Outcome>,
    fell_short: bool,
    /// Which release wrote the server reports.
    pub reporter: Option<Reporter>,
}

impl<'a, 'w> Session<'a, 'w> {
    pub fn new(record: &'a mut RunBuilder<'w>, cancel: &'a Cancel) -> Self {
        let (notify, halves, answers, announced, outcomes, fell_short) = Default::default();
        Self {
            record,
            cancel,
            notify,
            halves,
            answers,
            announced,
            outcomes,
            fell_short,
            reporter: None,
        }
    }

    /// Begins a direction, which then waits for its streams.
    pub fn open(&mut self, mut job: Job, detailed: bool) -> &mut Half {
        // Only then does the data pass through this process, where it can be seen.
        job.copy |= detailed && !self.record.run.plan.is_udp();
        if self.is_over() {
            (self.outcomes, self.announced) = (Vec::new(), false);
        }
        let direction = job.direction;
        let half = Half::new(job, self.record.run.role, self.notify.clone(), detailed);
        self.halves[direction as usize].insert(half)
    }

    /// A direction that is open. One that still expects streams never ends by itself.
    pub fn half(&mut self, direction: Direction) -> Result<&mut Half, Fault> {
        let peer = self.record.run.role.other().name();
        self.halves[direction as usize].as_mut().ok_or(Fault::EndedEarly(peer))
    }

    pub fn expect_no_more(&mut self) {
        self.halves.iter_mut().flatten().for_each(|half| half.expecting = false);
    }

    /// Forgets a direction that never had a stream.
    pub fn discard(&mut self, direction: Direction) {
        self.halves[direction as usize] = None;
    }

    pub fn is_over(&self) -> bool {
        self.halves.iter().all(Option::is_none)
    }

    /// What the busier direction has moved.
    pub fn bytes(&self) -> u64 {
        self.halves.iter().flatten().map(Half::bytes).max().unwrap_or(0)
    }

    /// Does what is due, then waits for news or until `at_most` has passed.
    pub fn step(&mut self, at_most: Duration) -> Result<(), Fault> {
        if self.cancel.is_cancelled() {
            return Err(Fault::Interrupted);
        }
        if self.halves.iter().flatten().all(|half| !half.expecting) {
            self.announce();
        }
        let mut wake = Instant::now() + at_most;
        for direction in Direction::ALL {
            let Some(half) = &mut self.halves[direction as usize] else { continue };
            wake = half.poll()?.map_or(wake, |next| next.min(wake));
            answer(half, &self.answers);
            pass_on(&mut half.rows, self.record, self.announced);
            if !half.expecting && half.is_idle() {
                self.finish(direction);
                wake = Instant::now();
            }
        }
        self.notify.wait(Some(wake));
        Ok(())
    }

    pub fn run_to_end(&mut self) -> Result<(), Fault> {
        while !self.is_over() {
            self.step(Cancel::CHECK_EVERY)?;
        }
        Ok(())
    }

    fn announce(&mut self) {
        let halves = || self.halves.iter().flatten();
        let first = halves().find_map(|half| half.streams.first()).filter(|_| !self.announced);
        let Some(first) = first.map(|stream| &stream.info) else { return };
        self.announced = true;
        let run = &mut self.record.run;
        if !first.remote.ip().is_multicast() {
            let program = || Version::program(first.peer_version);
            run.end_mut(run.role.other()).program.get_or_insert_with(program);
        }
        let started = Started {
            id: run.id.clone(),
            role: run.role,
            target: run.target.clone(),
            plan: run.plan.clone(),
            local_address: Some(first.local),
            remote_address: Some(first.remote),
            streams: halves().flat_map(Half::stream_ends).collect(),
        };
        self.record.emit(&Event::Started(Box::new(started)));
    }

    fn finish(&mut self, direction: Direction) {
        self.announce();
        let half = self.halves[direction as usize].take();
        let Some(half) = half.filter(|half| !half.streams.is_empty()) else { return };
        // The last stream may have ended since it was last looked at.
        answer(&half, &self.answers);
        let (ended, mut rows) = half.finish();
        pass_on(&mut rows, self.record, true);
        let Ended { flow, outcome, warnings, peer_version, fell_short, reporter } = ended;
        let run = &mut self.record.run;
        *run.flow_mut(direction) = flow;
        warnings.into_iter().for_each(|warning| run.warn(&warning.code, warning.message));
        self.reporter = self.reporter.or(reporter);
        self.fell_short |= fell_short;
        self.outcomes.push(outcome);
        run.end_mut(run.role).cpu = engine::cpu_use(&self.outcomes);
        if peer_version.is_some() {
            run.end_mut(run.role.other()).program = Some(Version::program(peer_version));
        }
    }

    /// Keeps what a test that broke off had measured. Being stopped at either end is no error
    /// once there is a result.
    pub fn close(mut self, result: Result<(), Fault>) -> Result<(), Fault> {
        let role = self.record.run.role;
        let fault = match result {
            Err(fault) => fault,
            Ok(()) if self.fell_short => Fault::EndedEarly(role.other().name()),
            Ok(()) => return Ok(()),
        };
        let never_ran = matches!(fault, Fault::Refused(_) | Fault::UdpPortClosed(_));
        for direction in Direction::ALL.into_iter().filter(|_| !never_ran) {
            self.half(direction).into_iter().for_each(Half::break_off);
            self.finish(direction);
            let flow = self.record.run.flow_mut(direction);
            flow.take_if(|flow| flow.total.received_bytes.or(flow.total.sent_bytes) == Some(0));
        }
        let run = &mut self.record.run;
        run.cut_short |= run.up.is_some() || run.down.is_some();
        match fault {
            Fault::Interrupted if run.cut_short => Ok(()),
            Fault::EndedEarly(_) if run.cut_short && role == Role::Server => Ok(()),
            fault => Err(fault),
        }
    }
}

/// Each stream's sender gets its report as soon as that stream has ended.
fn answer(half: &Half, answers: &[Option<Arc<Answer>>]) {
    for (index, stream, report) in half.reports() {
        let answer = answers.get(index).and_then(Option::as_ref);
        if let Some((answer, first)) = answer.zip(stream.tap.first.get()) {
            answer.give(&stream.socket, &report, first.opening.layout);
        }
    }
}

fn pass_on(rows: &mut Rows, record: &mut RunBuilder, announced: bool) {
    rows.details.drain(..).for_each(|detail| record.watcher.iperf2(&detail));
    if announced {
        rows.events.drain(..).for_each(|event| record.emit(&Event::Interval(event)));
    }
}
