//! The server's side of one test.

use super::{
    Instruments, bounceback,
    client::less_prefaces,
    datagrams::{DEFAULT_RATE, Writer},
    default_datagram_bytes,
    direction::DataSocket,
    errors, frames, peek,
    scheduled_start::{acknowledge, await_scheduled_start},
    session::{Session, udp_stagger},
    stream_matching::{ArrivingStreams, Incoming, Kind},
    stream_stats::stamp_now,
};
use crate::server::{Context, TestSlot, congestion};
use engine::{Cancel, Job, Origin};
use model::{Direction, Directions, Plan, Role, Scheme, Transport};
use os::{
    Socket,
    connect::{ConnectError, Dialer},
    options::SocketOptions,
};
use session::{Error, Refusal};
use std::{
    io,
    net::SocketAddr,
    sync::{Arc, mpsc},
    thread::{self, Scope},
    time::{Duration, Instant},
};
use wire::iperf2::{Amount, Bounce, Header, Layout, Mode, Reply, Version};

/// An iperf2 client cannot be told to wait, and its clock is running. This much lets the test
/// before it on a queueing server wind up.
const MAX_QUEUE: Duration = Duration::from_millis(100);
/// iperf's client may open the port for a connect-back only after it has asked for one.
const LISTEN_WAIT: Duration = Duration::from_secs(2);
const MAX_HOLD: Duration = Duration::from_secs(10);

pub(super) fn serve(context: &Context, arriving: ArrivingStreams) {
    let (mut arrived, _) = arriving.take();
    let Some(first) = arrived.first() else { return };
    let (header, local, remote) = (first.header.clone(), first.local, first.remote);
    let mut plan = plan_of(context, first);
    let slot = match admit(context, first, &plan) {
        Ok(slot) => slot,
        Err(reason) => {
            arriving.close();
            return arrived.into_iter().chain(arriving.take().0).for_each(|s| reject(s, &reason));
        }
    };
    await_scheduled_start(context, &header, &mut arrived, &arriving);
    let mut watcher = context.watch();
    let mut builder = context.begin_run(Scheme::Iperf2, &plan, local, remote, &mut *watcher);
    congestion::drop_if_unavailable(&mut plan, &mut builder.run);
    let mut session =
        Session::new(&mut builder, &context.cancel, instruments(context, &header, &plan));
    session.driver.notify = arriving.notify();
    session.driver.limiter = Some(slot.limiter());
    let (connected_sender, connected) = mpsc::channel();
    let over = Cancel::new();
    let mut test =
        Test { session, slot: &slot, header, plan, local, remote, connected_sender, streams: 0 };
    let result = thread::scope(|scope| {
        let result = test.run(&Connector { scope, over: &over }, arrived, &arriving, &connected);
        over.cancel();
        result
    });
    drop(arriving);
    let streams = test.streams;
    if let Err(error) = test.session.close(result) {
        builder.fail(error);
    }
    builder.run.plan.streams = streams.max(1);
    slot.note_overlap(&mut builder.run);
    drop(slot);
    builder.finish();
}

fn instruments(context: &Context, header: &Header, plan: &Plan) -> Instruments {
    let (config, quick_ack) = (&context.config, header.quick_ack);
    let read_bits_per_second = config.local.rate_bits_per_second.filter(|_| !plan.is_udp());
    let timed = header.trip_start.is_some() || header.frames.is_some();
    Instruments {
        detailed: config.detailed || timed || quick_ack || read_bits_per_second.is_some(),
        histograms: config.histograms,
        write_times: false,
        quick_ack,
        read_bits_per_second,
    }
}

/// What the header asks for, under this host's own choices.
fn plan_of(context: &Context, first: &Incoming) -> Plan {
    let (header, own) = (&first.header, &context.config.local);
    let streams = header.streams.unwrap_or(1);
    let total = |each: u64| each.saturating_mul(streams.into());
    let (mut rate, mut length_bytes) = (header.rate_bits_per_second, header.length_bytes);
    let mut transport = Transport::Tcp;
    rate = header.frames.and_then(|frames| frames.bits_per_second()).or(rate);
    if matches!(first.kind, Kind::Tcp { .. }) {
        // On a stream, a longer write or read is the same as several.
        length_bytes = length_bytes.map(|bytes| bytes.min(Plan::MAX_BLOCK_BYTES));
    }
    if let Kind::Udp { early, .. } = &first.kind {
        transport = Transport::Udp;
        // Only goodput means "unlimited" by naming no rate.
        let unlimited = header.version.is_some_and(Version::is_goodput);
        rate = rate.or((!unlimited).then_some(DEFAULT_RATE));
        let seen = early.datagrams.first().filter(|_| header.mode == Mode::Upload);
        let default = || default_datagram_bytes(first.remote.is_ipv6());
        length_bytes = seen.map(|data| data.len() as u32).or(length_bytes).or(Some(default()));
    }
    let mut plan = Plan {
        transport,
        direction: match header.mode {
            Mode::Upload => Directions::Up,
            Mode::Reverse => Directions::Down,
            Mode::Tradeoff => Directions::Both,
            Mode::Dual | Mode::FullDuplex => Directions::Duplex,
        },
        streams,
        rate_bits_per_second: rate.map(total),
        length_bytes: length_bytes.or(own.length_bytes),
        window_bytes: own
            .window_bytes
            .or(header.window_bytes.filter(|_| header.mode.connects_back())),
        mss_bytes: own.mss_bytes,
        congestion: own.congestion.clone().or(header.congestion.clone()),
        no_delay: own.no_delay,
        fq_rate_bits_per_second: header.fq_rate_bits_per_second,
        tos: own.tos.or(header.tos),
        device: context.config.on.device.clone(),
        interval: own.interval,
        ..Plan::default()
    };
    if plan.is_udp() {
        (plan.mss_bytes, plan.congestion, plan.no_delay) = (None, None, false);
    }
    match header.amount {
        Some(Amount::ENDLESS) | None => plan.omit = own.omit,
        Some(Amount::Time(time)) => {
            plan.omit = if own.omit < time { own.omit } else { Duration::ZERO };
            plan.time = Some(time - plan.omit);
        }
        Some(Amount::Bytes(bytes)) => plan.bytes = Some(total(bytes.into())),
    }
    context.config.localize(&mut plan);
    plan
}

/// The reason for a refusal has been logged.
fn admit(context: &Context, first: &Incoming, plan: &Plan) -> Result<TestSlot, String> {
    let (header, sends) = (&first.header, first.header.mode != Mode::Upload);
    let odd_bounce = matches!(first.kind, Kind::Bounceback(bounce) if bounce.hold > MAX_HOLD
        || (bounce.bytes.min(bounce.reply_bytes.unwrap_or(u32::MAX)) as usize) < Bounce::MIN);
    let fits = plan.length_bytes.is_some_and(|bytes| Plan::DATAGRAM_BYTES.contains(&bytes));
    let unverified = context.config.limits.check_unverified(first.remote.ip());
    let unknown_frames = header
        .frames
        .is_some_and(|frames| frames.bits_per_second().is_none() || header.mode.connects_back());
    let objections = [
        (header.has_permit_key, "this server has no permit key".to_owned()),
        (sends && unknown_frames, "frames need a size, a period, and -R or --full-duplex".into()),
        (sends && header.amount.is_none(), "the request names no time or amount".into()),
        (odd_bounce, "a bounceback needs at least 64 bytes, and a hold of at most 10 s".into()),
        (sends && plan.is_udp() && !fits, "a datagram must have from 16 to 65507 bytes".into()),
        (sends && plan.is_udp() && unverified.is_err(), Refusal::Unverified.to_string()),
    ];
    if let Some((_, reason)) = objections.into_iter().find(|(applies, _)| *applies) {
        context.refused(first.remote, &reason);
        return Err(reason);
    }
    let began = Instant::now();
    let admitted = context.admit(first.remote, plan, false, &mut |_| began.elapsed() < MAX_QUEUE);
    admitted.map_err(|refusal| match refusal {
        Refusal::Left => {
            "the server runs one test at a time, and iperf2 cannot wait in line".into()
        }
        Refusal::Authentication => "the server needs a login, which only iperf3 has".into(),
        refusal => refusal.to_string(),
    })
}

/// goodput is told why. iperf2 would take any reply for data, so it gets a reset or silence.
fn reject(incoming: Incoming, reason: &str) {
    let mut refusal = Reply::Refusal(reason.into());
    if let Kind::Udp { early, report_sender, .. } = &incoming.kind {
        report_sender.refused.get_or_init(|| ());
        // A source can be forged, so it never gets more bytes than came in its name.
        let room = early.datagrams.first().map_or(0, Vec::len).saturating_sub(8);
        refusal = Reply::Refusal(reason.chars().take(room).collect());
    }
    let is_goodput = incoming.header.version.is_some_and(Version::is_goodput);
    // The client may be gone; it is refused either way.
    let _: io::Result<()> = match is_goodput && !incoming.local.ip().is_multicast() {
        true => incoming.socket.send(&refusal.encode()).map(drop),
        false => incoming.socket.set_linger(Some(Duration::ZERO)),
    };
}

/// Connecting back may take long, so it happens beside the session.
struct Connector<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    over: &'env Cancel,
}

type Connected = Result<Socket, ConnectError>;

struct Test<'a, 'w> {
    session: Session<'a, 'w>,
    slot: &'a TestSlot,
    header: Header,
    plan: Plan,
    local: SocketAddr,
    remote: SocketAddr,
    connected_sender: mpsc::Sender<Connected>,
    streams: u32,
}

impl Test<'_, '_> {
    fn run(
        &mut self,
        connector: &Connector,
        mut arrived: Vec<Incoming>,
        arriving: &ArrivingStreams,
        connected: &mpsc::Receiver<Connected>,
    ) -> Result<(), Error> {
        let mode = self.header.mode;
        if mode != Mode::Reverse {
            self.open_upload();
        }
        if !matches!(mode, Mode::Upload | Mode::Tradeoff) {
            self.open_download();
        }
        let (mut connects, mut answered) = (0, 0);
        loop {
            let (more, expecting) = arriving.take();
            arrived.drain(..).chain(more).try_for_each(|incoming| self.add(incoming))?;
            let uploaded = !self.session.is_open(Direction::Up);
            if mode == Mode::Tradeoff && uploaded && connects == 0 {
                self.open_download();
            }
            while connects < self.streams
                && (mode == Mode::Dual || (mode == Mode::Tradeoff && uploaded))
            {
                self.connect_back(connector, connects)?;
                connects += 1;
            }
            for socket in connected.try_iter() {
                let socket = Arc::new(socket.map_err(|error| {
                    Error::from(error)
                        .map(|cause| format!("cannot connect back to the client: {cause}"))
                })?);
                self.send_on(DataSocket::new(socket, self.plan.is_udp(), &self.header)?)?;
                answered += 1;
            }
            self.session.expect(Direction::Up, expecting);
            self.session.expect(Direction::Down, expecting || answered < connects);
            // A short test of unstated size must not take in the client's next one.
            if self.session.is_done(Direction::Up) && self.header.streams.is_none() {
                arriving.close();
            }
            if uploaded && !self.session.is_open(Direction::Down) {
                return Ok(());
            }
            self.session.step(Cancel::CHECK_EVERY)?;
        }
    }

    fn open_upload(&mut self) {
        let mut job = Job::receiving(Direction::Up, &self.plan);
        // On TCP the first data is the header, which has just been read.
        job.origin = if self.plan.is_udp() { Origin::FirstData } else { Origin::Start };
        frames::expect(&mut job, self.header.frames);
        self.session.open(job);
    }

    fn open_download(&mut self) {
        const FILLER: &[u8] = b"012345678901234567890123456789012345678901234567890123456789";
        let mut job = Job::sending(Direction::Down, &self.plan);
        frames::send(&mut job, self.header.frames, &self.own_header(), &self.plan);
        job.unsent_limit_bytes = self.header.unsent_limit_bytes;
        match self.opens_with_header() {
            true => {
                let preface_bytes = self.own_header().encode_tcp().len() as u64;
                job.amount_bytes = less_prefaces(job.amount_bytes, job.streams, preface_bytes);
                job.length_bytes = Some(self.plan.block_bytes());
            }
            // The client reads a stream's first word as flags, which random bytes might be.
            false => job.opening = FILLER,
        }
        if self.header.mode.connects_back() {
            job.refusal_grace = LISTEN_WAIT;
        }
        self.session.open(job);
    }

    /// Whether the client takes the stream for blocks, which follow a header.
    fn opens_with_header(&self) -> bool {
        let own = self.own_header();
        !self.plan.is_udp() && (own.trip_start.is_some() || own.frames.is_some())
    }

    /// What the streams that this server sends say of themselves.
    fn own_header(&self) -> Header {
        let timed = self.header.trip_start.filter(|_| self.header.mode.answers_on_same_socket());
        Header {
            rate_bits_per_second: self.header.rate_bits_per_second,
            version: Some(Version::GOODPUT),
            trip_start: timed.map(|_| stamp_now()),
            frames: self.header.frames,
            ..Header::default()
        }
    }

    fn add(&mut self, mut incoming: Incoming) -> Result<(), Error> {
        acknowledge(&mut incoming)?;
        let Incoming { socket, header, kind, .. } = incoming;
        let mode = header.mode;
        let options = SocketOptions { device: None, ..SocketOptions::for_serving(&self.plan) };
        options.apply(&socket).map_err(io::Error::other)?;
        let mut data_socket = DataSocket::new(socket, self.plan.is_udp(), &header)
            .map_err(|source| errors::broken(Role::Client, &source))?;
        data_socket.info.peer_version = header.version;
        let reverse = mode.answers_on_same_socket().then(|| data_socket.reverse());
        self.streams += 1;
        // Most clients do not say how many streams will come.
        if self.streams > self.plan.streams {
            self.slot.resize(&Plan { streams: self.streams, ..self.plan.clone() })?;
        }
        match kind {
            Kind::Bounceback(first) => {
                let echo = move |worker: &mut _, socket: &_, stats: &_| {
                    bounceback::echo(worker, socket, stats, first)
                };
                self.session.add_bounceback(data_socket, first, echo)?;
            }
            Kind::Tcp { header_bytes, .. } => {
                if mode != Mode::Reverse {
                    data_socket.preface_bytes = header_bytes;
                    self.session.add_tcp(Direction::Up, data_socket, false)?;
                }
            }
            Kind::Udp { .. } if mode == Mode::Reverse => {}
            Kind::Udp { early, report_sender } => {
                // 2.0.13 waits for an ack, which 2.1 would take for the report.
                if header.version.is_some_and(|version| version.minor == 0) && !header.no_report {
                    let ack = Reply::Ack { version: Some(Version::GOODPUT), times: None };
                    peek::write(&data_socket.socket, &ack.encode(), Role::Client)?;
                }

                let reports = !header.no_report && mode != Mode::FullDuplex;
                self.session.add_udp_receiver(
                    data_socket,
                    early,
                    reports.then_some(report_sender),
                )?;
            }
        }
        reverse.map_or(Ok(()), |reverse| self.send_on(reverse))
    }

    fn send_on(&mut self, mut data_socket: DataSocket) -> Result<(), Error> {
        let own = self.own_header();
        let awaits_report = self.header.mode.connects_back() && !self.header.no_report;
        data_socket.info.trip_times = own.trip_start.is_some();

        if data_socket.info.udp {
            return self.session.add_udp_sender(
                data_socket,
                Writer::new(&own, Layout::Wide),
                awaits_report,
            );
        } else if self.opens_with_header() {
            // Its flags must not ask the client for an ack.
            let header = Header { mode: Mode::Reverse, ..own };
            data_socket.preface_bytes =
                peek::write(&data_socket.socket, &header.encode_tcp(), Role::Client)?;
        }
        self.session.add_tcp(Direction::Down, data_socket, false)
    }

    /// Only ever to the address that the request came from, and from the address that it went to.
    fn connect_back(&self, connector: &Connector, index: u32) -> Result<(), Error> {
        let mut client = self.remote;
        client.set_port(self.header.port);
        let has_zone = matches!(self.local, SocketAddr::V6(local) if local.scope_id() != 0);
        let bind =
            (!has_zone && !self.local.ip().is_unspecified()).then(|| self.local.ip().to_string());
        let dialer = Dialer { bind, ..Dialer::for_stream(&self.plan, 0) };
        let pause = if self.plan.is_udp() {
            udp_stagger(self.plan.streams) * index
        } else {
            Duration::ZERO
        };
        let (connected_sender, notify, over) =
            (self.connected_sender.clone(), self.session.driver.notify.clone(), connector.over);
        thread::Builder::new().spawn_scoped(connector.scope, move || {
            over.sleep(pause);
            let (began, mut pause) = (Instant::now(), Duration::from_millis(10));
            let connected = loop {
                match dialer.connect(client, &|| over.is_cancelled()) {
                    Err(ConnectError::Refused { .. })
                        if began.elapsed() < LISTEN_WAIT && over.sleep(pause) =>
                    {
                        pause *= 2
                    }
                    connected => break connected,
                }
            };
            // The session may have ended meanwhile.
            let _ = connected_sender.send(connected);
            notify.wake();
        })?;
        Ok(())
    }
}
