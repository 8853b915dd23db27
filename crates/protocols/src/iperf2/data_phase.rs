//! What the streams say and hear while data flows, and what their counts put into the `Run`.

use super::{counts, direction::OneWay, errors};
use engine::{Group, Outcome};
use model::{Event, IntervalEvent, Role, Run, Work};
use os::{Socket, zero_copy::read_waiting};
use session::{Driver, Error, ErrorCode, Peer, RunBuilder};
use std::{
    io,
    time::{Duration, Instant},
};
use wire::iperf2::{DatagramId, Ending, FinHandshake, Final, Reply, Reporter, Version};

pub(super) struct DataPhase {
    role: Role,
    pub ending: Ending,
    /// By [`Work`].
    pub directions: [Option<OneWay>; 2],
    /// `Started` lists every stream, so intervals wait here while streams are still arriving.
    pub unannounced: Option<Vec<IntervalEvent>>,
    /// A sender stopped well before the time or the amount that was agreed.
    pub fell_short: bool,
    /// Which release wrote the server reports.
    pub reporter: Option<Reporter>,
}

impl DataPhase {
    pub fn new(run: &Run) -> Self {
        Self {
            role: run.role,
            ending: Ending::new(run.role, &run.plan),
            directions: [None, None],
            unannounced: Some(Vec::new()),
            fell_short: false,
            reporter: None,
        }
    }

    /// Tells the watcher that data flows, unless that has been done or there is no stream yet.
    pub fn announce(&mut self, driver: &mut Driver) {
        let up_first =
            [self.role.sends(), self.role.receives()].map(|direction| direction as usize);
        let first =
            up_first.into_iter().find_map(|at| self.directions[at].as_ref()?.streams.first());
        let Some(first) = first.map(|stream| &stream.info) else { return };
        let Some(intervals) = self.unannounced.take() else { return };
        let run = &mut driver.builder.run;
        if !first.remote.ip().is_multicast() {
            let program = || Version::program(first.peer_version);
            run.end_mut(run.role.other()).program.get_or_insert_with(program);
        }
        let plan = run.plan.clone();
        driver.announce(&plan, [Some(first.local), Some(first.remote)]);
        intervals.into_iter().for_each(|event| driver.builder.emit(&Event::Interval(event)));
    }

    /// Reads what the receiver has said to each sending stream.
    fn read_answers(&mut self, group: &Group, now: Instant) -> Result<(), Error> {
        let Some(sender) = &self.directions[Work::Send as usize] else { return Ok(()) };
        let in_grace = |elapsed: Duration| elapsed < sender.job.refusal_grace;
        let streams = sender.streams.iter().zip(group.stream_progress());
        for (index, (stream, progress)) in streams.enumerate() {
            let handshake = &mut self.ending.handshakes[index];
            // Its count is final if it was the same when last seen.
            if progress.done && progress.datagrams == stream.datagrams {
                handshake.begin(now);
            }
            let Err(error) = read_answer(&stream.socket, handshake)? else { continue };
            let closed = error.kind() == io::ErrorKind::ConnectionRefused
                && !group.progress().elapsed.is_some_and(in_grace);
            // Any other ICMP error is about one datagram.
            if closed || !stream.info.udp {
                return Err(self.stream_error(&error, group));
            }
        }
        Ok(())
    }

    /// A port that closes later belonged to a server that has gone.
    fn is_fresh_upload(&self, group: &Group) -> bool {
        let (progress, job) = (group.progress(), group.job());
        let answer_time = job.refusal_grace + Duration::from_millis(250);
        let young = progress.elapsed.is_some_and(|elapsed| elapsed < answer_time);
        let hardly_begun = progress.datagrams <= 3 * group.stream_progress().count() as u64;
        self.role == Role::Client && (young || hardly_begun)
    }
}

/// The outer error is the server's refusal, the inner one the socket's own.
fn read_answer(socket: &Socket, handshake: &mut FinHandshake) -> Result<io::Result<()>, Error> {
    const MAX_READS: usize = 16;
    let mut buffer = [0; 512];
    for _ in 0..MAX_READS {
        if !handshake.is_listening() {
            break;
        }
        match read_waiting(socket, &mut buffer, false) {
            Ok(length) => handshake.handle(&buffer[..length]).map_err(errors::refused)?,
            Err(error) if os::is_retry(&error) => break,
            Err(error) => return Ok(Err(error)),
        }
    }
    Ok(Ok(()))
}

impl Peer for DataPhase {
    type Ending = Ending;

    fn ending(&mut self) -> &mut Ending {
        &mut self.ending
    }

    fn receive(&mut self, driver: &mut Driver, now: Instant) -> Result<(), Error> {
        let open = Work::ALL.map(|work| self.directions[work as usize].is_some());
        // A direction that is complete may end in this step, and must have been announced by then.
        let may_end = |work: Work, driver: &mut Driver| {
            !self.ending.expecting[work as usize]
                && driver.streams(work).is_some_and(|g| g.is_done())
        };
        if open.iter().zip(self.ending.expecting).all(|(open, expecting)| !(*open && expecting))
            || Work::ALL.into_iter().any(|work| may_end(work, driver))
        {
            self.announce(driver);
        }
        self.directions.iter().flatten().for_each(|one| one.report_bursts(driver.builder.watcher));
        for work in Work::ALL {
            let direction = self.directions[work as usize].as_mut();
            let Some((direction, group)) = direction.zip(driver.streams(work)) else { continue };
            if !direction.streams.is_empty() {
                group.start();
            }
            direction.follow(group);
            let mut replies =
                direction.streams.iter().filter_map(|stream| stream.stats.reply.get());
            if let Some(Reply::Refusal(reason)) = replies.find(|it| matches!(it, Reply::Refusal(_)))
            {
                return Err(errors::refused(reason));
            } else if work == Work::Send {
                self.read_answers(group, now)?;
            }
        }
        Ok(())
    }

    fn send(&mut self, Final(index): Final) -> Result<(), Error> {
        if let Some(sender) = &self.directions[Work::Send as usize]
            && let Some(stream) = sender.streams.get(index)
            && let Some(writer) = &stream.writer
        {
            // The id stays the same: a receiver would count each step as one more loss.
            let length = sender.job.length_bytes.unwrap_or(0) as usize;
            let last = writer.single(DatagramId::Final(stream.datagrams), length);
            // A send that fails is one more lost datagram, and is repeated like one.
            let _: io::Result<usize> = stream.socket.send(&last);
        }
        Ok(())
    }

    fn interval(&mut self, mut event: IntervalEvent, builder: &mut RunBuilder) {
        if let Some(direction) = &mut self.directions[self.role.work(event.direction) as usize] {
            direction.report_interval(&mut event, builder.watcher);
        }
        match &mut self.unannounced {
            Some(waiting) => waiting.push(event),
            None => builder.emit(&Event::Interval(event)),
        }
    }

    fn stream_error(&self, error: &io::Error, group: &Group) -> Error {
        use io::ErrorKind::{ConnectionRefused, IsADirectory, Other, StorageFull, TimedOut};
        let direction = self.directions[group.job().work as usize].as_ref();
        match (error.kind(), direction.and_then(|direction| direction.streams.first())) {
            (ConnectionRefused, Some(stream)) if self.is_fresh_upload(group) => {
                errors::udp_port_closed(stream.info.remote)
            }
            (TimedOut, _) if group.job().transactions => Error::unanswered(),
            (TimedOut, _) => Error::stalled(Work::Send, self.role.other(), group.job().timeout),
            (Other | IsADirectory | StorageFull, _) => {
                Error::new(ErrorCode::Local, os::describe(error))
            }
            _ => errors::broken(self.role.other(), error),
        }
    }

    fn finishing(&mut self, group: &Group) {
        let Some(direction) = &mut self.directions[group.job().work as usize] else { return };
        // The last stream may have ended since it was last looked at.
        direction.follow(group);
        self.ending.datagram_span = counts::datagram_span(&direction.streams);
        group.stop();
        // The engine cannot wake a loop that is not its own.
        for stream in direction.streams.iter().filter(|one| one.info.bounceback && !one.info.sends)
        {
            engine::ByteStream::finish_receiving(&*stream.socket);
        }
    }

    fn finished(&mut self, work: Work, mut outcome: Outcome, builder: &mut RunBuilder) {
        let sent = work == Work::Send;
        let handshakes =
            if sent { std::mem::take(&mut self.ending.handshakes) } else { Vec::new() };
        let direction = self.directions[work as usize].take();
        let Some(direction) = direction.filter(|one| !one.streams.is_empty()) else { return };
        self.reporter = self.reporter.or(handshakes.iter().find_map(|one| one.reporter));
        if direction.job.frames.is_some() {
            // Their sizes vary, so a rate below the mean is no shortfall.
            outcome.side.pacing = None;
            // A frame's last datagram is shorter, so the receiver's bytes do not follow from a count.
            let counts = outcome.side.streams.iter_mut().filter_map(|stream| stream.sent.as_mut());
            counts.for_each(|sent| sent.datagram_bytes = None);
        }
        let transactions = outcome.side.transactions.take();
        self.fell_short |= counts::record(&direction, outcome.side, &handshakes, builder);
        if builder.run.plan.has_transactions() {
            (builder.run.up, builder.run.transactions) = (None, transactions);
        }
        direction.report_delays(builder.watcher);
    }
}
