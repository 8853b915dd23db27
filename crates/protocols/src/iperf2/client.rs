//! The client: which modes a plan takes, and the streams that it sends.

use super::{
    Detail, Extras, Instruments, Start, bounceback, client_header, connect,
    datagrams::{EarlyDatagrams, Writer},
    direction::DataSocket,
    errors, frames,
    peek::{self, Peeked},
    session::{Session, udp_stagger},
};
use engine::{Cancel, Job, Origin};
use model::{Direction, Directions, Request, Role};
use session::{Error, RunBuilder};
use std::{
    sync::Arc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};
use wire::iperf2::{Header, Layout, Mode, Reply, Reporter};

/// iperf 2.1.8 hangs for good if a test begins in the 250 ms for which it lingers after a report.
const PAUSE_AFTER_REPORT: Duration = Duration::from_millis(400);

impl crate::Client for Extras {
    fn takes_both_directions(&self) -> bool {
        true
    }

    fn run(
        &self,
        request: &Request,
        builder: &mut RunBuilder,
        cancel: &Cancel,
    ) -> Result<(), Error> {
        // The run's plan may name both directions while this request is for one of them.
        let direction = std::mem::replace(&mut builder.run.plan.direction, request.plan.direction);
        let detailed = self.instruments.detailed || self.trip_times;
        let session = Session::new(builder, cancel, Instruments { detailed, ..self.instruments });
        let mut client = Client { session, extras: self, start: self.start };
        let result = client.test();
        if client.session.reporter() == Some(Reporter::Current) {
            cancel.sleep(PAUSE_AFTER_REPORT);
        }
        let result = client.session.close(result);
        builder.run.plan.direction = direction;
        result
    }
}

pub(super) struct Client<'a, 'w> {
    pub session: Session<'a, 'w>,
    pub extras: &'a Extras,
    /// Until it has been waited for.
    start: Option<Start>,
}

impl Client<'_, '_> {
    fn test(&mut self) -> Result<(), Error> {
        let (run, cancel) = (&mut self.session.driver.builder.run, self.session.driver.cancel);
        if run.plan.is_udp() && run.plan.length_bytes.is_none() {
            let ipv6 = connect::udp_address(&run.target, &run.plan, cancel)?.is_ipv6();
            run.plan.length_bytes = Some(client_header::default_datagram_bytes(ipv6));
        }
        client_header::check(run, self.extras)?;
        if self.extras.bounceback.is_some() || run.plan.has_transactions() {
            return bounceback::ask(self, self.extras.bounceback);
        }
        match (self.extras.mode, run.plan.direction) {
            (Some(mode), _) => self.begin(mode)?,
            (None, Directions::Up) => self.begin(Mode::Upload)?,
            (None, Directions::Down) => self.begin(Mode::Reverse)?,
            (None, Directions::Both) => self.begin(Mode::Tradeoff)?,
            // On one socket, UDP has no server report.
            (None, Directions::Duplex) if run.plan.is_udp() => match self.reverse_udp(true)? {
                Some(layout) => self.fall_back(Mode::Dual, layout)?,
                None => self.begin(Mode::Upload)?,
            },
            (None, Directions::Duplex) => self.begin(Mode::FullDuplex)?,
        }
        self.session.run_to_end()
    }

    /// Returns once every stream of the mode has begun.
    fn begin(&mut self, mode: Mode) -> Result<(), Error> {
        let old = match (mode, self.session.run().plan.is_udp()) {
            (Mode::Dual | Mode::Tradeoff, _) => return self.connect_back(mode, Layout::Wide),
            (Mode::Upload, _) | (Mode::FullDuplex, true) => {
                let (header, data_sockets) = self.open_sockets(mode)?;
                return self.upload(&header, data_sockets, Layout::Wide);
            }
            (Mode::Reverse, true) => self.reverse_udp(false)?,
            (Mode::Reverse | Mode::FullDuplex, false) => self.reverse_tcp(mode)?,
        };
        let substitute = if mode == Mode::Reverse { Mode::Tradeoff } else { Mode::Dual };
        old.map_or(Ok(()), |layout| self.fall_back(substitute, layout))
    }

    /// Waits for a scheduled start too, unless the header is to announce that: a server gives a
    /// connection little time for its first bytes, and answers at once a request to send.
    pub fn open_sockets(&mut self, mode: Mode) -> Result<(Header, Vec<DataSocket>), Error> {
        let (extras, cancel) = (self.extras, self.session.driver.cancel);
        let announces = mode == Mode::Upload
            && !self.session.run().plan.is_udp()
            && !extras.headerless
            && extras.bounceback.is_none();
        if !announces {
            self.await_start(&[])?;
        }
        let run = self.session.run();
        let mut header = client_header::header(run, extras, mode);
        let mut data_sockets = connect::streams(&run.target, &run.plan, extras, &header, cancel)?;
        if let Some(start) = self.start_time() {
            header.scheduled_start = start.duration_since(UNIX_EPOCH).ok().map(Into::into);
            header.scheduled_start.take_if(|_| start < SystemTime::now());
            header.trip_start = header.trip_start.map(|now| header.scheduled_start.unwrap_or(now));
        }
        let scheduled = matches!(extras.start, Some(Start::At(_)));
        for DataSocket { info, .. } in &mut data_sockets {
            (info.scheduled, info.unsent_limit_bytes) = (scheduled, extras.unsent_limit_bytes);
        }
        Ok((header, data_sockets))
    }

    /// A delay runs from the first call.
    fn start_time(&mut self) -> Option<SystemTime> {
        let time = match self.start? {
            Start::At(time) => time,
            Start::After(delay) => SystemTime::now() + delay,
        };
        self.start = Some(Start::At(time));
        Some(time)
    }

    fn await_start(&mut self, open: &[DataSocket]) -> Result<(), Error> {
        let Some(time) = self.start_time() else { return Ok(()) };
        self.start = None;
        let info = |data_socket: &DataSocket| {
            let buffer_bytes = data_socket.socket.send_buffer_size().ok().map(|n| n as u64);
            Arc::new(super::StreamInfo { sends: true, buffer_bytes, ..data_socket.info.clone() })
        };
        let driver = &mut self.session.driver;
        driver.builder.watcher.detail(&Detail::Waiting(open.iter().map(info).collect(), time));
        let left = time.duration_since(SystemTime::now()).unwrap_or_default();
        driver.cancel.sleep(left).then_some(()).ok_or_else(Error::interrupted)
    }

    fn sending(&self, header: &Header) -> Job {
        let mut job = Job::sending(Direction::Up, &self.session.run().plan);
        frames::send(&mut job, self.extras.frames, header, &self.session.run().plan);
        // A write takes its true time only if nothing waits for room before it.
        let unlimited = self.extras.instruments.write_times.then_some(i32::MAX as u32);
        job.unsent_limit_bytes = self.extras.unsent_limit_bytes.or(unlimited);
        job
    }

    /// Opens the down direction, where each stream's first `preface_bytes` are read apart.
    pub fn expect_download(&mut self, preface_bytes: u64) {
        let plan = &self.session.run().plan;
        let mut job = Job::receiving(Direction::Down, plan);
        job.amount_bytes = less_prefaces(plan.amount_bytes(), plan.streams, preface_bytes);
        if plan.is_udp() {
            job.origin = Origin::FirstData;
        }
        frames::expect(&mut job, self.extras.frames);
        self.session.open(job);
    }

    /// Sends the header on each link and starts sending.
    pub fn upload(
        &mut self,
        header: &Header,
        mut data_sockets: Vec<DataSocket>,
        layout: Layout,
    ) -> Result<(), Error> {
        if self.session.run().plan.is_udp() {
            return self.send_udp(header, data_sockets, layout);
        }
        if !self.extras.headerless {
            self.send_header(header, &mut data_sockets)?;
        }
        self.await_start(&data_sockets)?;
        self.send_tcp(data_sockets, true)
    }

    pub fn send_header(
        &self,
        header: &Header,
        data_sockets: &mut [DataSocket],
    ) -> Result<(), Error> {
        for data_socket in data_sockets.iter_mut() {
            data_socket.preface_bytes =
                peek::write(&data_socket.socket, &header.encode_tcp(), Role::Server)?;
        }
        let waited = self.session.run().plan.timeout;
        for data_socket in data_sockets.iter_mut().filter(|_| header.waits_for_ack) {
            match peek::reply(&data_socket.socket, waited, self.session.driver.cancel)? {
                Peeked::Decoded(Some(Reply::Ack { version, .. })) => {
                    data_socket.info.peer_version = version
                }
                _ => return Err(errors::silent("tell its version", waited)),
            }
        }
        Ok(())
    }

    pub fn send_tcp(
        &mut self,
        data_sockets: Vec<DataSocket>,
        awaits_close: bool,
    ) -> Result<(), Error> {
        let plan = &self.session.run().plan;
        let mut job = self.sending(&Header::default());
        let preface_bytes = data_sockets.first().map_or(0, |data_socket| data_socket.preface_bytes);
        job.amount_bytes = less_prefaces(job.amount_bytes, plan.streams, preface_bytes);
        if self.extras.trip_times {
            job.length_bytes = Some(plan.block_bytes());
        }
        self.session.open(job);
        self.session.expect(Direction::Up, false);
        data_sockets.into_iter().try_for_each(|data_socket| {
            self.session.add_tcp(Direction::Up, data_socket, awaits_close)
        })
    }

    fn send_udp(
        &mut self,
        header: &Header,
        data_sockets: Vec<DataSocket>,
        layout: Layout,
    ) -> Result<(), Error> {
        let streams = self.session.run().plan.streams;
        let multicast = self.session.run().target.is_multicast();
        let writer = match self.extras.headerless {
            true => Writer::headerless(),
            false => Writer::new(header, layout),
        };
        let mut job = self.sending(header);
        if streams > 1 {
            job.refusal_grace = Duration::from_millis(500);
        }
        self.session.open(job);
        self.session.start(Direction::Up);
        if header.mode == Mode::FullDuplex {
            self.expect_download(0);
        }
        for (index, data_socket) in data_sockets.into_iter().enumerate() {
            if index > 0 {
                std::thread::sleep(udp_stagger(streams));
            }
            let reverse = (header.mode == Mode::FullDuplex).then(|| data_socket.reverse());
            let awaits_report = !header.no_report && !multicast;
            self.session.add_udp_sender(data_socket, writer.clone(), awaits_report)?;
            if let Some(reverse) = reverse {
                self.session.add_udp_receiver(reverse, EarlyDatagrams::default(), None)?;
            }
        }
        self.session.expect(Direction::Up, false);
        if !header.mode.connects_back() {
            self.session.expect_no_more();
        }
        Ok(())
    }
}

pub(super) fn less_prefaces(amount: Option<u64>, streams: u32, preface_bytes: u64) -> Option<u64> {
    amount.map(|amount| amount.saturating_sub(u64::from(streams) * preface_bytes))
}
