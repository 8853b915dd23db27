//! A path that carries one packet a millisecond each way, and the streams on it.

use engine::{Job, Outcome};
use goodput_session::Streams;
use model::{DatagramsSent, IntervalEvent, Progress, Side, StreamCount, StreamEnds, Work};
use std::{
    cell::RefCell,
    collections::VecDeque,
    io,
    ops::Range,
    rc::Rc,
    time::{Duration, Instant},
};

pub const PACKET_BYTES: u64 = 1000;

/// Times are in milliseconds.
#[derive(Debug, Clone, Default)]
pub struct Path {
    /// Each way.
    pub delay: u64,
    /// Datagrams sent meanwhile are lost; TCP waits.
    pub outage: Range<u64>,
}

/// One direction's data, from sender to receiver.
#[derive(Default)]
pub struct Pipe {
    pub sender: Option<Job>,
    sender_started: Option<u64>,
    sender_stopped: bool,
    sender_ended: Option<u64>,
    receiver_started: Option<u64>,
    pub receiver_ended: bool,
    pub sent: u64,
    pub dropped: u64,
    received: u64,
    acknowledged: u64,
    /// When each packet under way arrives, and when each acknowledgement does.
    packets: VecDeque<u64>,
    acknowledgements: VecDeque<u64>,
    /// When TCP's FIN arrives.
    pub closes_at: Option<u64>,
    first_data: Option<u64>,
    last_data: Option<u64>,
}

pub struct World {
    pub path: Path,
    pub udp: bool,
    pub now: u64,
    zero: Instant,
    /// By direction.
    pub pipes: [Pipe; 2],
}

impl World {
    pub fn new(path: Path, udp: bool) -> Self {
        Self { path, udp, now: 0, zero: Instant::now(), pipes: Default::default() }
    }

    pub fn instant(&self, millis: u64) -> Instant {
        self.zero + Duration::from_millis(millis)
    }

    pub fn is_down(&self) -> bool {
        self.path.outage.contains(&self.now)
    }

    /// When something that is sent now over TCP arrives.
    pub fn reliable_arrival(&self) -> u64 {
        self.path.delay + if self.is_down() { self.path.outage.end } else { self.now }
    }

    pub fn advance(&mut self) {
        self.now += 1;
        let (now, udp, down, arrival) =
            (self.now, self.udp, self.is_down(), self.reliable_arrival());
        for pipe in &mut self.pipes {
            pipe.send(now, udp, down, arrival);
            while pipe.packets.front().is_some_and(|at| *at <= now) {
                pipe.packets.pop_front();
                pipe.acknowledgements.push_back(arrival);
                if !pipe.receiver_ended {
                    pipe.received += 1;
                    pipe.first_data.get_or_insert(now);
                    pipe.last_data = Some(now);
                }
            }
            while pipe.acknowledgements.front().is_some_and(|at| *at <= now) {
                pipe.acknowledgements.pop_front();
                pipe.acknowledged += 1;
            }
            pipe.receiver_ended |= pipe.closes_at.is_some_and(|at| at <= now);
        }
    }
}

impl Pipe {
    fn send(&mut self, now: u64, udp: bool, down: bool, arrival: u64) {
        const WINDOW: u64 = 1000;
        let (Some(job), Some(started), None) =
            (&self.sender, self.sender_started, self.sender_ended)
        else {
            return;
        };
        let time = job.time.filter(|_| job.stop_at_time);
        let has_more = !self.sender_stopped
            && time.is_none_or(|time| now <= started + time.as_millis() as u64)
            && job.amount_bytes.is_none_or(|all| self.sent * PACKET_BYTES < all);
        if has_more && (udp || self.sent - self.acknowledged < WINDOW) {
            self.sent += 1;
            match udp && down {
                true => self.dropped += 1,
                false => self.packets.push_back(arrival),
            }
        } else if !has_more
            && (udp || self.sender_stopped || !job.await_delivery || self.acknowledged == self.sent)
        {
            self.sender_ended = Some(now);
            self.closes_at = (!udp && job.close_when_done).then_some(arrival);
        }
    }
}

pub struct SimulatedStreams {
    job: Job,
    world: Rc<RefCell<World>>,
}

impl SimulatedStreams {
    pub fn new(job: Job, world: &Rc<RefCell<World>>) -> Self {
        if job.work == Work::Send {
            world.borrow_mut().pipes[job.direction as usize].sender = Some(job.clone());
        }
        Self { job, world: world.clone() }
    }

    fn change(&self, change: impl FnOnce(&mut Pipe, u64)) {
        let world = &mut *self.world.borrow_mut();
        change(&mut world.pipes[self.job.direction as usize], world.now);
    }
}

impl Streams for SimulatedStreams {
    fn job(&self) -> &Job {
        &self.job
    }

    fn ends(&self) -> Vec<StreamEnds> {
        Vec::new()
    }

    fn start(&mut self) {
        self.change(|pipe, now| match self.job.work {
            Work::Send => pipe.sender_started = Some(now),
            Work::Receive => pipe.receiver_started = Some(now),
        });
    }

    fn stop(&self) {
        self.change(|pipe, _| match self.job.work {
            Work::Send => pipe.sender_stopped = true,
            Work::Receive => pipe.receiver_ended = true,
        });
    }

    fn poll(&mut self, _: &mut dyn FnMut(IntervalEvent)) -> Option<Instant> {
        None
    }

    fn progress(&self) -> Progress {
        let world = self.world.borrow();
        let pipe = &world.pipes[self.job.direction as usize];
        let since = |at: Option<u64>| at.map(|at| Duration::from_millis(world.now - at));
        let (packets, delivered, started, origin, done) = match self.job.work {
            Work::Send => {
                let delivered = if world.udp { pipe.sent } else { pipe.acknowledged };
                let started = pipe.sender_started;
                (pipe.sent, delivered, started, started, pipe.sender_ended.is_some())
            }
            Work::Receive => {
                // As in the engine, the clock starts without data after a second.
                let late = pipe.receiver_started.filter(|at| world.now >= at + 1000);
                let origin = pipe.first_data.or(late);
                (pipe.received, pipe.received, pipe.receiver_started, origin, pipe.receiver_ended)
            }
        };
        Progress {
            bytes: packets * PACKET_BYTES,
            delivered_bytes: delivered * PACKET_BYTES,
            measured_bytes: packets * PACKET_BYTES,
            datagrams: packets,
            accounted_datagrams: packets,
            elapsed: since(started),
            measured: since(origin),
            last_data: pipe.last_data.map(|at| world.instant(at)),
            done,
            ..Progress::default()
        }
    }

    fn error(&self) -> Option<&io::Error> {
        None
    }

    fn finish(self, sent_for: Duration, _: &mut dyn FnMut(IntervalEvent)) -> Outcome {
        self.stop();
        let progress = self.progress();
        let world = self.world.borrow();
        let pipe = &world.pipes[self.job.direction as usize];
        let span = |from: Option<u64>, to: Option<u64>| {
            Duration::from_millis(to.zip(from).map_or(0, |(to, from)| to - from))
        };
        let time = match self.job.work {
            Work::Send => span(pipe.sender_started, pipe.sender_ended.or(Some(world.now))),
            Work::Receive => span(pipe.first_data, pipe.last_data).max(sent_for),
        };
        let sent = world
            .udp
            .then(|| DatagramsSent { datagrams: progress.datagrams, ..Default::default() });
        let seconds = time.as_secs_f64();
        let stream = StreamCount { bytes: progress.bytes, seconds, sent, ..Default::default() };
        Outcome {
            side: Side { streams: vec![stream], seconds, ..Side::default() },
            ..Outcome::default()
        }
    }
}
