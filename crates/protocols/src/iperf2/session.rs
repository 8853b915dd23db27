//! What client and server share: opening the directions of one test, adding their streams as they
//! come, and closing it.

use super::{
    Detail, Instruments,
    data_phase::DataPhase,
    datagrams::{EarlyDatagrams, Reader, Writer},
    direction::{DataSocket, OneWay, Stream},
    errors,
    instrumented_tcp::InstrumentedTcp,
    stream_stats::StreamStats,
    udp_demux::ReportSender,
};
use engine::{ByteStream, Cancel, Group, Job, Worker};
use model::{Basis, Direction, Plan, Role, Run, Work};
use os::Socket;
use session::{Driver, Error, ErrorCode, RunBuilder};
use std::{
    io,
    sync::Arc,
    time::{Duration, Instant},
};
use wire::iperf2::{Bounce, FinHandshake, Reporter};

/// Before 2.2 a server needs a moment after each new UDP stream to open its port again.
pub(super) fn udp_stagger(streams: u32) -> Duration {
    Duration::from_millis(5).min(Duration::from_millis(200) / streams.max(1))
}

fn is_isochronous(data_socket: &DataSocket) -> bool {
    data_socket.info.frames.is_some_and(|frames| frames.isochronous)
}

pub(super) struct Session<'a, 'w> {
    pub driver: Driver<'a, 'w>,
    pub instruments: Instruments,
    phase: DataPhase,
}

impl<'a, 'w> Session<'a, 'w> {
    pub fn new(
        builder: &'a mut RunBuilder<'w>,
        cancel: &'a Cancel,
        instruments: Instruments,
    ) -> Self {
        Self {
            instruments,
            phase: DataPhase::new(&builder.run),
            driver: Driver::new(builder, cancel),
        }
    }

    pub fn run(&self) -> &Run {
        &self.driver.builder.run
    }

    pub fn reporter(&self) -> Option<Reporter> {
        self.phase.reporter
    }

    fn work(&self, direction: Direction) -> Work {
        self.run().role.work(direction)
    }

    /// Begins a direction, which then waits for its streams.
    pub fn open(&mut self, mut job: Job) {
        // The datagram size may have been chosen since the session began.
        self.phase.ending.plan = self.run().plan.clone();
        let plan = &self.phase.ending.plan;
        // Only then does the data pass through this process, where it can be seen.
        job.copy |= self.instruments.detailed && !plan.is_udp();
        (job.split_amount, job.await_delivery) = (true, true);
        let agreed = Job { amount_bytes: plan.amount_bytes(), ..job.clone() };
        if self.driver.is_empty() {
            self.phase.unannounced.get_or_insert_default();
        }
        if job.work == Work::Receive {
            self.phase.ending.receive_limit_bytes = job.amount_bytes;
        }
        self.phase.ending.expecting[job.work as usize] = true;
        self.phase.directions[job.work as usize] =
            Some(OneWay { job: agreed, streams: Vec::new() });
        self.driver.open(job);
    }

    pub fn is_open(&self, direction: Direction) -> bool {
        self.phase.directions[self.work(direction) as usize].is_some()
    }

    pub fn stream_count(&self, direction: Direction) -> usize {
        let direction = self.phase.directions[self.work(direction) as usize].as_ref();
        direction.map_or(0, |direction| direction.streams.len())
    }

    /// Whether every stream so far has ended.
    pub fn is_done(&mut self, direction: Direction) -> bool {
        self.driver.streams(self.work(direction)).is_some_and(|group| group.is_done())
    }

    /// Starts the clock now, and not with the first stream.
    pub fn start(&mut self, direction: Direction) {
        self.driver.streams(self.work(direction)).into_iter().for_each(Group::start);
    }

    /// A direction that expects more streams never ends by itself.
    pub fn expect(&mut self, direction: Direction, more: bool) {
        self.phase.ending.expecting[self.work(direction) as usize] = more;
    }

    pub fn expect_no_more(&mut self) {
        self.phase.ending.expecting = [false; 2];
    }

    /// Forgets a direction that never had a stream.
    pub fn discard(&mut self, direction: Direction) {
        let work = self.work(direction);
        self.driver.discard(work);
        self.phase.directions[work as usize] = None;
    }

    /// With `awaits_answer`, a sending stream is over only with the server's close or report.
    fn add(
        &mut self,
        direction: Direction,
        mut data_socket: DataSocket,
        awaits_answer: bool,
        spawn: impl FnOnce(&mut Group, u32, Arc<Socket>, Arc<StreamStats>) -> io::Result<()>,
    ) -> Result<&mut Stream, Error> {
        let (work, peer) = (self.work(direction), self.run().role.other());
        let open = self.phase.directions[work as usize].as_mut().zip(self.driver.streams(work));
        let (one_way, group) = open.ok_or_else(|| errors::ended_early(peer))?;
        let stats = Arc::new(StreamStats { instruments: self.instruments, ..Default::default() });
        let (index, socket) = (one_way.streams.len(), &data_socket.socket);
        spawn(group, index as u32 + 1, socket.clone(), stats.clone())?;
        let sends = work == Work::Send;
        let buffer = if sends { socket.send_buffer_size() } else { socket.recv_buffer_size() };
        let info = &mut data_socket.info;
        (info.direction, info.sends) = (direction, sends);
        info.buffer_bytes = buffer.ok().map(|bytes| bytes as u64);
        self.phase
            .ending
            .handshakes
            .extend(sends.then(|| FinHandshake::new(info.udp, awaits_answer)));
        one_way.streams.push(Stream::new(data_socket, stats));
        let stream = &mut one_way.streams[index];
        self.driver.builder.watcher.detail(&Detail::Opened(stream.info.clone()));
        Ok(stream)
    }

    pub fn add_tcp(
        &mut self,
        direction: Direction,
        mut data_socket: DataSocket,
        awaits_close: bool,
    ) -> Result<(), Error> {
        // A connect-back is plain filler.
        data_socket.info.trip_times &=
            direction == Direction::Up || !data_socket.info.mode.connects_back();
        let info = data_socket.info.clone();
        let added = self.add(direction, data_socket, awaits_close, |group, id, socket, stats| {
            let block = group.job().length_bytes.unwrap_or(Plan::DEFAULT_BLOCK_BYTES) as usize;
            match stats.instruments.detailed {
                true => {
                    group.add_bytes(id, Arc::new(InstrumentedTcp::new(socket, stats, block, &info)))
                }
                false => group.add_bytes(id, socket),
            }
        });
        added.map(drop)
    }

    pub fn add_udp_sender(
        &mut self,
        data_socket: DataSocket,
        writer: Writer,
        awaits_report: bool,
    ) -> Result<(), Error> {
        let (own, isochronous) = (writer.clone(), is_isochronous(&data_socket));
        let stream = self.add(
            self.run().role.sends(),
            data_socket,
            awaits_report,
            |group, id, socket, stats| {
                let mut own = own;
                own.frame_counts = isochronous.then_some(stats);
                group.add_datagram_sender(id, socket, own)
            },
        )?;
        stream.writer = Some(writer);
        Ok(())
    }

    /// `report_sender` is where the stream's report goes, if it is to have one.
    pub fn add_udp_receiver(
        &mut self,
        data_socket: DataSocket,
        early: EarlyDatagrams,
        report_sender: Option<Arc<ReportSender>>,
    ) -> Result<(), Error> {
        let isochronous = is_isochronous(&data_socket);
        let stream = self.add(
            self.run().role.receives(),
            data_socket,
            false,
            |group, id, socket, stats| {
                let reader = Reader::new(stats, &early, isochronous);
                group.add_datagram_receiver(id, socket, reader, early.datagrams)
            },
        )?;
        let owes_report = report_sender.is_some() && !stream.info.local.ip().is_multicast();
        stream.report_sender = report_sender;
        self.phase.ending.owes_report |= owes_report;
        Ok(())
    }

    pub fn add_bounceback(
        &mut self,
        mut data_socket: DataSocket,
        first: Bounce,
        exchange: impl FnOnce(&mut Worker, &Socket, &StreamStats) -> io::Result<()> + Send + 'static,
    ) -> Result<(), Error> {
        (data_socket.info.bounceback, data_socket.info.bounce) = (true, Some(first));
        data_socket.socket.prepare()?;
        data_socket.socket.set_tcp_nodelay(true)?;
        self.phase.ending.ignores_stalls = self.run().role == Role::Client;
        let added = self.add(Direction::Up, data_socket, false, |group, id, socket, stats| {
            let counters = Some(socket.clone());
            group.add_custom(id, counters, Basis::Acknowledged, move |w| {
                exchange(w, &socket, &stats)
            })
        });
        added.map(drop)
    }

    /// Does what is due, then waits for news or until `max_wait` has passed.
    pub fn step(&mut self, max_wait: Duration) -> Result<(), Error> {
        self.driver.step_and_wait(&mut self.phase, max_wait).map(drop)
    }

    pub fn run_to_end(&mut self) -> Result<(), Error> {
        while !self.driver.is_empty() {
            self.step(Cancel::CHECK_EVERY)?;
        }
        Ok(())
    }

    /// Keeps what a test that broke off had measured. Being stopped at either end is no error
    /// once there is a result.
    pub fn close(mut self, result: Result<(), Error>) -> Result<(), Error> {
        let role = self.run().role;
        let error = match result {
            Err(error) => error,
            Ok(()) if self.phase.fell_short => errors::ended_early(role.other()),
            Ok(()) => return Ok(()),
        };
        let never_ran = role == Role::Client
            && matches!(error.code(), ErrorCode::Denied | ErrorCode::Busy | ErrorCode::Refused);
        if !never_ran {
            self.phase.ending.break_off(Instant::now());
            self.phase.announce(&mut self.driver);
            // The first error is the one to report.
            let _ = self.driver.run(&mut self.phase);
        }
        let run = &mut self.driver.builder.run;
        for direction in Direction::ALL.into_iter().filter(|_| !never_ran) {
            let flow = run.flow_mut(direction);
            flow.take_if(|flow| flow.total.received_bytes.or(flow.total.sent_bytes) == Some(0));
        }
        run.cut_short |= run.has_figures();
        match error.code() {
            ErrorCode::Interrupted if run.cut_short => Ok(()),
            ErrorCode::Terminated if run.cut_short && role == Role::Server => Ok(()),
            _ => Err(error),
        }
    }
}
