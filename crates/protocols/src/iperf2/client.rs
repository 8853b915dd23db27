//! The client: which modes a plan takes, and the streams that it sends.

use super::{
    Extras, Fault, asking, bounce,
    datagrams::{Lead, Writer},
    dial,
    half::Link,
    parting::Parting,
    peek::{self, Heard},
    session::{Session, udp_stagger},
};
use crate::RunBuilder;
use engine::{Cancel, Job, Origin};
use model::{Direction, Directions, Request};
use std::time::Duration;
use wire::iperf2::{Header, Layout, Mode, Reply, Reporter};

/// iperf 2.1.8 hangs for good if a test begins in the 250 ms for which it lingers after a report.
const REST_AFTER_REPORT: Duration = Duration::from_millis(400);

/// Runs a test in whichever modes suit its directions and its server.
pub fn run_client(
    request: &Request,
    record: &mut RunBuilder,
    cancel: &Cancel,
) -> Result<(), Fault> {
    run_client_with(request, &Extras::default(), record, cancel).map_err(|fault| match fault {
        Fault::Connect(error) => Fault::Impossible(crate::advice::explain(&error, request, cancel)),
        fault => fault,
    })
}

pub fn run_client_with(
    request: &Request,
    extras: &Extras,
    record: &mut RunBuilder,
    cancel: &Cancel,
) -> Result<(), Fault> {
    // The run's plan may name both directions while this request is for one of them.
    let direction = std::mem::replace(&mut record.run.plan.direction, request.plan.direction);
    let mut client = Client { session: Session::new(record, cancel), extras };
    let result = client.test();
    if client.session.reporter == Some(Reporter::Current) {
        cancel.sleep(REST_AFTER_REPORT);
    }
    let result = client.session.close(result);
    record.run.plan.direction = direction;
    result
}

pub(super) struct Client<'a, 'w> {
    pub session: Session<'a, 'w>,
    pub extras: &'a Extras,
}

impl Client<'_, '_> {
    fn test(&mut self) -> Result<(), Fault> {
        let run = &mut self.session.record.run;
        if run.plan.is_udp() && run.plan.length_bytes.is_none() {
            let ipv6 = dial::udp_address(run, self.session.cancel)?.is_ipv6();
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
    fn begin(&mut self, mode: Mode) -> Result<(), Fault> {
        let old = match (mode, self.session.record.run.plan.is_udp()) {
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

    pub fn dial(&self, mode: Mode) -> Result<(Header, Vec<Link>), Fault> {
        let header = asking::header(&self.session.record.run, self.extras, mode);
        let links = dial::streams(&self.session.record.run, &header, self.session.cancel)?;
        Ok((header, links))
    }

    fn is_detailed(&self) -> bool {
        self.extras.detailed || self.extras.trip_times
    }

    /// Opens the down direction, where each stream's first `preface_bytes` are read apart.
    pub fn expect_download(&mut self, preface_bytes: u64) {
        let plan = &self.session.record.run.plan;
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
    ) -> Result<(), Fault> {
        if self.session.record.run.plan.is_udp() {
            return self.send_udp(header, links, layout);
        }
        if !self.extras.headerless {
            self.say_header(header, &mut links)?;
        }
        self.send_tcp(links, true)
    }

    pub fn say_header(&self, header: &Header, links: &mut [Link]) -> Result<(), Fault> {
        for link in links.iter_mut() {
            link.preface_bytes = peek::say(&link.socket, &header.encode_tcp(), "server")?;
        }
        let waited = self.session.record.run.plan.timeout;
        for link in links.iter_mut().filter(|_| header.waits_for_ack) {
            match peek::reply(&link.socket, waited, self.session.cancel)? {
                Heard::It(Some(Reply::Ack { version, .. })) => link.info.peer_version = version,
                _ => return Err(Fault::Silent { step: "tell its version", waited }),
            }
        }
        Ok(())
    }

    pub fn send_tcp(&mut self, links: Vec<Link>, awaits_close: bool) -> Result<(), Fault> {
        let plan = &self.session.record.run.plan;
        let mut job = Job::sending(Direction::Up, plan);
        let preface_bytes = links.first().map_or(0, |link| link.preface_bytes);
        job.amount_bytes = less_prefaces(job.amount_bytes, plan.streams, preface_bytes);
        if self.extras.trip_times {
            job.length_bytes = Some(plan.block_bytes());
        }
        let half = self.session.open(job, self.is_detailed());
        half.expecting = false;
        links.into_iter().try_for_each(|link| half.add_tcp(link, Parting::tcp(awaits_close)))
    }

    fn send_udp(&mut self, header: &Header, links: Vec<Link>, layout: Layout) -> Result<(), Fault> {
        let streams = self.session.record.run.plan.streams;
        let multicast = self.session.record.run.target.is_multicast();
        let writer = match self.extras.headerless {
            true => Writer::headerless(),
            false => Writer::new(header, layout),
        };
        let mut job = Job::sending(Direction::Up, &self.session.record.run.plan);
        if streams > 1 {
            job.refusal_grace = Duration::from_millis(500);
        }
        self.session.open(job, self.is_detailed()).start();
        if header.mode == Mode::FullDuplex {
            self.expect_download(0);
        }
        for (index, link) in links.into_iter().enumerate() {
            if index > 0 {
                std::thread::sleep(udp_stagger(streams));
            }
            let twin = (header.mode == Mode::FullDuplex).then(|| link.twin());
            let awaits_report = !header.no_report && !multicast;
            self.session.half(Direction::Up)?.add_udp_sender(
                link,
                writer.clone(),
                awaits_report,
            )?;
            if let Some(twin) = twin {
                self.session.half(Direction::Down)?.add_udp_receiver(twin, Lead::default())?;
            }
        }
        self.session.half(Direction::Up)?.expecting = false;
        if !header.mode.connects_back() {
            self.session.expect_no_more();
        }
        Ok(())
    }
}

pub(super) fn less_prefaces(amount: Option<u64>, streams: u32, preface_bytes: u64) -> Option<u64> {
    amount.map(|amount| amount.saturating_sub(u64::from(streams) * preface_bytes))
}
