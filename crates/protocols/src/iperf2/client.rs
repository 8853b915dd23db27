//! The client: which modes a plan takes, and the streams that it sends.

use super::{
    Extras, bounceback, client_header, connect,
    datagrams::{EarlyDatagrams, Writer},
    direction::DataSocket,
    errors,
    peek::{self, Peeked},
    session::{Session, udp_stagger},
};
use engine::{Cancel, Job, Origin};
use model::{Direction, Directions, Request, Role};
use session::{Error, RunBuilder};
use std::time::Duration;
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
        let mut client = Client { session: Session::new(builder, cancel), extras: self };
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
}

impl Client<'_, '_> {
    fn test(&mut self) -> Result<(), Error> {
        let (run, cancel) = (&mut self.session.driver.builder.run, self.session.driver.cancel);
        if run.plan.is_udp() && run.plan.length_bytes.is_none() {
            let ipv6 = connect::udp_address(run, cancel)?.is_ipv6();
            run.plan.length_bytes = Some(client_header::default_datagram_bytes(ipv6));
        }
        client_header::check(run, self.extras)?;
        if let Some(bounceback) = self.extras.bounceback {
            return bounceback::ask(&mut self.session, self.extras, bounceback);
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

    pub fn open_sockets(&self, mode: Mode) -> Result<(Header, Vec<DataSocket>), Error> {
        let header = client_header::header(self.session.run(), self.extras, mode);
        let data_sockets =
            connect::streams(self.session.run(), &header, self.session.driver.cancel)?;
        Ok((header, data_sockets))
    }

    fn is_detailed(&self) -> bool {
        self.extras.detailed || self.extras.trip_times
    }

    /// Opens the down direction, where each stream's first `preface_bytes` are read apart.
    pub fn expect_download(&mut self, preface_bytes: u64) {
        let plan = &self.session.run().plan;
        let mut job = Job::receiving(Direction::Down, plan);
        job.amount_bytes = less_prefaces(plan.amount_bytes(), plan.streams, preface_bytes);
        if plan.is_udp() {
            job.origin = Origin::FirstData;
        }
        self.session.open(job, self.is_detailed());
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
        let mut job = Job::sending(Direction::Up, plan);
        let preface_bytes = data_sockets.first().map_or(0, |data_socket| data_socket.preface_bytes);
        job.amount_bytes = less_prefaces(job.amount_bytes, plan.streams, preface_bytes);
        if self.extras.trip_times {
            job.length_bytes = Some(plan.block_bytes());
        }
        self.session.open(job, self.is_detailed());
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
        let mut job = Job::sending(Direction::Up, &self.session.run().plan);
        if streams > 1 {
            job.refusal_grace = Duration::from_millis(500);
        }
        self.session.open(job, self.is_detailed());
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
