//! The client: which modes a plan takes, and the streams that it sends.

use super::{
    Extras, asking, bounce,
    datagrams::{Lead, Writer},
    dial,
    direction::Link,
    errors,
    peek::{self, Heard},
    session::{Session, udp_stagger},
};
use engine::{Cancel, Job, Origin};
use model::{Direction, Directions, Request, Role};
use session::{Error, RunBuilder};
use std::time::Duration;
use wire::iperf2::{Header, Layout, Mode, Reply, Reporter};

/// iperf 2.1.8 hangs for good if a test begins in the 250 ms for which it lingers after a report.
const REST_AFTER_REPORT: Duration = Duration::from_millis(400);

impl crate::Client for Extras {
    fn takes_both_directions(&self) -> bool {
        true
    }

    fn run(
        &self,
        request: &Request,
        record: &mut RunBuilder,
        cancel: &Cancel,
    ) -> Result<(), Error> {
        // The run's plan may name both directions while this request is for one of them.
        let direction = std::mem::replace(&mut record.run.plan.direction, request.plan.direction);
        let mut client = Client { session: Session::new(record, cancel), extras: self };
        let result = client.test();
        if client.session.reporter() == Some(Reporter::Current) {
            cancel.sleep(REST_AFTER_REPORT);
        }
        let result = client.session.close(result);
        record.run.plan.direction = direction;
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
            let ipv6 = dial::udp_address(run, cancel)?.is_ipv6();
            run.plan.length_bytes = Some(asking::default_datagram_bytes(ipv6));
        }
        asking::check(run, self.extras)?;
        if let Some(bounceback) = self.extras.bounceback {
            return bounce::ask(&mut self.session, self.extras, bounceback);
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
                let (header, links) = self.dial(mode)?;
                return self.upload(&header, links, Layout::Wide);
            }
            (Mode::Reverse, true) => self.reverse_udp(false)?,
            (Mode::Reverse | Mode::FullDuplex, false) => self.reverse_tcp(mode)?,
        };
        let substitute = if mode == Mode::Reverse { Mode::Tradeoff } else { Mode::Dual };
        old.map_or(Ok(()), |layout| self.fall_back(substitute, layout))
    }

    pub fn dial(&self, mode: Mode) -> Result<(Header, Vec<Link>), Error> {
        let header = asking::header(self.session.run(), self.extras, mode);
        let links = dial::streams(self.session.run(), &header, self.session.driver.cancel)?;
        Ok((header, links))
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

    /// Says the header on each link and starts sending.
    pub fn upload(
        &mut self,
        header: &Header,
        mut links: Vec<Link>,
        layout: Layout,
    ) -> Result<(), Error> {
        if self.session.run().plan.is_udp() {
            return self.send_udp(header, links, layout);
        }
        if !self.extras.headerless {
            self.say_header(header, &mut links)?;
        }
        self.send_tcp(links, true)
    }

    pub fn say_header(&self, header: &Header, links: &mut [Link]) -> Result<(), Error> {
        for link in links.iter_mut() {
            link.preface_bytes = peek::say(&link.socket, &header.encode_tcp(), Role::Server)?;
        }
        let waited = self.session.run().plan.timeout;
        for link in links.iter_mut().filter(|_| header.waits_for_ack) {
            match peek::reply(&link.socket, waited, self.session.driver.cancel)? {
                Heard::It(Some(Reply::Ack { version, .. })) => link.info.peer_version = version,
                _ => return Err(errors::silent("tell its version", waited)),
            }
        }
        Ok(())
    }

    pub fn send_tcp(&mut self, links: Vec<Link>, awaits_close: bool) -> Result<(), Error> {
        let plan = &self.session.run().plan;
        let mut job = Job::sending(Direction::Up, plan);
        let preface_bytes = links.first().map_or(0, |link| link.preface_bytes);
        job.amount_bytes = less_prefaces(job.amount_bytes, plan.streams, preface_bytes);
        if self.extras.trip_times {
            job.length_bytes = Some(plan.block_bytes());
        }
        self.session.open(job, self.is_detailed());
        self.session.expect(Direction::Up, false);
        links
            .into_iter()
            .try_for_each(|link| self.session.add_tcp(Direction::Up, link, awaits_close))
    }

    fn send_udp(&mut self, header: &Header, links: Vec<Link>, layout: Layout) -> Result<(), Error> {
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
        for (index, link) in links.into_iter().enumerate() {
            if index > 0 {
                std::thread::sleep(udp_stagger(streams));
            }
            let twin = (header.mode == Mode::FullDuplex).then(|| link.twin());
            let awaits_report = !header.no_report && !multicast;
            self.session.add_udp_sender(link, writer.clone(), awaits_report)?;
            if let Some(twin) = twin {
                self.session.add_udp_receiver(twin, Lead::default(), None)?;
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
