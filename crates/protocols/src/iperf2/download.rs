//! How the client gets a server to send: on the client's own sockets from 2.1, and before that by
//! having it connect back.

use super::{
    Detail,
    client::Client,
    client_header,
    datagrams::{EarlyDatagrams, Writer},
    direction::DataSocket,
    errors,
    peek::{self, Peeked},
    session::{Session, udp_stagger},
    udp_demux::UdpDemux,
};
use engine::ByteStream;
use model::{Direction, Plan, Role};
use os::{Socket, listen::ListenOn, options::SocketOptions, udp_port::UdpPort};
use session::Error;
use std::{
    io,
    net::SocketAddr,
    sync::Arc,
    time::{Duration, Instant},
};
use wire::iperf2::{DatagramId, Header, Layout, Mode, Reply, Report, Reporter, TcpOpening};

/// How long a server may take to start sending before it is asked whether it is an old one.
const FIRST_DATA_WAIT: Duration = Duration::from_millis(500);
const REQUEST_PAUSE: Duration = Duration::from_millis(50);
/// How often the client looks for a stream that the server is about to begin.
const POLL_INTERVAL: Duration = Duration::from_millis(1);

/// The layout of a server that is too old for what was asked, or `None` if it is sending.
type TooOld = Option<Layout>;

impl Client<'_, '_> {
    pub fn reverse_tcp(&mut self, mode: Mode) -> Result<TooOld, Error> {
        let (header, mut data_sockets) = self.open_sockets(mode)?;
        let preface_bytes = header.trip_start.map_or(0, |_| header.encode_tcp().len() as u64);
        self.expect_download(preface_bytes);
        if self.session.run().plan.amount_bytes().is_some() {
            self.session.start(Direction::Down);
        }
        self.send_header(&header, &mut data_sockets)?;
        // One stream shows what the server is. Waiting for all would let the others' data pile up
        // before the clock starts.
        let sockets: Vec<_> = data_sockets.iter().map(|one| &*one.socket).collect();
        let ready = os::wait::any_readable(&sockets, FIRST_DATA_WAIT)?;
        let first = &data_sockets[ready.iter().position(|ready| *ready).unwrap_or(0)];
        let answer = self.await_data(first, mode).or_else(|error| {
            // A server that has no room for them all says why on the first, and drops the last.
            peek::reply(sockets[0], FIRST_DATA_WAIT, self.session.driver.cancel).and(Err(error))
        });
        if let Some(layout) = answer? {
            self.session.discard(Direction::Down);
            return Ok(Some(layout));
        }
        let waited = self.session.run().plan.timeout;
        let reverses: Vec<_> = data_sockets.iter().map(DataSocket::reverse).collect();
        if mode == Mode::FullDuplex {
            self.send_tcp(data_sockets, false)?;
        }
        for mut reverse in reverses {
            if header.trip_start.is_some() {
                match peek::opening(&reverse.socket, waited, self.session.driver.cancel)? {
                    Peeked::Decoded(TcpOpening::Header { bytes, .. }) => {
                        reverse.preface_bytes = bytes as u64
                    }
                    // It does that when the two clocks are minutes apart.
                    _ => {
                        return Err(Error::unsupported(
                            "the server declined --trip-times; check both clocks",
                        ));
                    }
                }
            }
            self.session.add_tcp(Direction::Down, reverse, false)?;
        }
        self.session.expect_no_more();
        Ok(None)
    }

    /// 2.0.10 to 2.0.13 answer with their version. Older ones say nothing, but close when we do.
    fn await_data(&self, data_socket: &DataSocket, mode: Mode) -> Result<TooOld, Error> {
        let (cancel, waited) = (self.session.driver.cancel, self.session.run().plan.timeout);
        if data_socket.info.peer_version.is_some_and(|version| version.minor == 0) {
            return Ok(Some(Layout::Wide));
        }
        // Closing our half would end a full-duplex test, so that waits for longer.
        let wait = if mode == Mode::Reverse { FIRST_DATA_WAIT } else { 4 * FIRST_DATA_WAIT };
        let wait = wait + 4 * data_socket.info.connect_time.unwrap_or_default();
        let seen = match peek::reply(&data_socket.socket, wait.min(waited), cancel)? {
            Peeked::Closed => return Err(errors::closed_at_once()),
            Peeked::Nothing => {
                data_socket.socket.finish_sending();
                match peek::reply(&data_socket.socket, waited.saturating_sub(wait), cancel)? {
                    Peeked::Decoded(None) if mode == Mode::FullDuplex => Peeked::Nothing,
                    seen => seen,
                }
            }
            seen => seen,
        };
        match seen {
            Peeked::Decoded(None) => Ok(None),
            Peeked::Decoded(Some(_)) => Ok(Some(Layout::Wide)),
            Peeked::Closed => Ok(Some(Layout::Narrow)),
            Peeked::Nothing => Err(errors::silent("start sending", waited)),
        }
    }

    /// With `upload_follows`, the test counts as started only with that direction too.
    pub fn reverse_udp(&mut self, upload_follows: bool) -> Result<TooOld, Error> {
        let (header, data_sockets) = self.open_sockets(Mode::Reverse)?;
        let plan = self.session.run().plan.clone();
        let length = header.datagram_bytes();
        let request = Writer::new(&header, Layout::Wide);
        let closing =
            Writer::new(&Header::default(), Layout::Wide).single(DatagramId::Final(2), 128);
        self.expect_download(0);
        data_sockets.iter().for_each(|one| os::udp_receive::stamp_arrivals(&one.socket));
        let began = Instant::now();
        let turns = (0..).map(|index| began + udp_stagger(plan.streams) * index);
        let mut waiting: Vec<_> = data_sockets.into_iter().zip(turns).collect();
        while !waiting.is_empty() {
            let none_yet = waiting.len() == plan.streams as usize;
            for (data_socket, due) in std::mem::take(&mut waiting) {
                match first_datagram(&data_socket.socket) {
                    Ok(FirstDatagram::Data) => {
                        self.session.add_udp_receiver(
                            data_socket,
                            EarlyDatagrams::default(),
                            None,
                        )?;
                    }
                    Ok(FirstDatagram::Refusal(reason)) => return Err(errors::refused(reason)),
                    Ok(FirstDatagram::Old(layout)) => {
                        // Ends the test that the server took the request for.
                        let _ = data_socket.socket.send(&closing);
                        self.session.discard(Direction::Down);
                        return Ok(Some(layout));
                    }
                    Err(_)
                        if none_yet && (plan.streams == 1 || began.elapsed() > FIRST_DATA_WAIT) =>
                    {
                        return Err(errors::udp_port_closed(data_socket.info.remote));
                    }
                    _ if Instant::now() < due => waiting.push((data_socket, due)),
                    _ => {
                        // A send that fails is repeated like one that is lost.
                        let _ =
                            data_socket.socket.send(&request.single(DatagramId::Data(1), length));
                        // 2.0.5 says nothing until it is told that the test is over.
                        if none_yet && began.elapsed() > FIRST_DATA_WAIT {
                            let _ = data_socket.socket.send(&closing);
                        }
                        waiting.push((data_socket, due + REQUEST_PAUSE));
                    }
                }
            }
            if began.elapsed() > plan.timeout {
                return Err(errors::no_datagrams(plan.timeout));
            }
            self.session.step(if waiting.is_empty() { Duration::ZERO } else { POLL_INTERVAL })?;
        }
        self.session.expect(Direction::Down, upload_follows);
        Ok(None)
    }

    pub fn fall_back(&mut self, mode: Mode, layout: Layout) -> Result<(), Error> {
        let plan = &self.session.run().plan;
        if self.extras.trip_times {
            return Err(Error::unsupported("--trip-times needs a server of iperf 2.1 or later"));
        } else if layout == Layout::Narrow && plan.is_udp() && plan.amount_bytes().is_some() {
            let reason = "this old iperf2 would take the amount for a time; give a time instead";
            return Err(Error::unsupported(reason));
        }
        client_header::warn_of_old_server(
            &mut self.session.driver.builder.run,
            layout == Layout::Narrow,
        );
        self.connect_back(mode, layout)
    }

    pub fn connect_back(&mut self, mode: Mode, layout: Layout) -> Result<(), Error> {
        let (mut header, data_sockets) = self.open_sockets(mode)?;
        let plan = self.session.run().plan.clone();
        let (local, server) = (data_sockets[0].info.local, data_sockets[0].info.remote);
        let mut listener =
            ConnectBackListener::open(&plan, local, self.extras.listen_port, server.port())?;
        header.port = listener.port();
        self.session.driver.builder.watcher.detail(&Detail::Listening(header.port));
        let uploads = plan.direction.includes(Direction::Up) && self.session.reporter().is_none();
        // The sockets of a request stay open for the answers that the server sends to them.
        let _requests = match uploads {
            true => self.upload(&header, data_sockets, layout).map(|()| Vec::new())?,
            false => self.ask_without_upload(&header, data_sockets, layout)?,
        };
        // Only its report shows that a server cannot have found the request in our datagrams.
        let unread = |session: &Session| {
            layout == Layout::Wide && session.reporter() == Some(Reporter::Narrow)
        };
        if mode == Mode::Tradeoff {
            self.session.run_to_end()?;
            if unread(&self.session) {
                drop(listener);
                return self.fall_back(mode, Layout::Narrow);
            }
        }
        self.expect_download(0);
        let deadline = Instant::now() + plan.timeout;
        while self.admit(&mut listener, &header, server)? < plan.streams as usize {
            if unread(&self.session) {
                let reason =
                    "a server before iperf 2.0.13 does not find -d in these datagrams; use -r";
                return Err(Error::unsupported(reason));
            } else if Instant::now() > deadline {
                return Err(errors::no_connect_back(plan.transport, header.port, plan.timeout));
            }
            self.session.step(POLL_INTERVAL)?;
        }
        self.session.expect_no_more();
        self.session.run_to_end()
    }

    /// The shortest upload there is: the header alone.
    fn ask_without_upload(
        &mut self,
        header: &Header,
        data_sockets: Vec<DataSocket>,
        layout: Layout,
    ) -> Result<Vec<DataSocket>, Error> {
        let writer = Writer::new(header, layout);
        for data_socket in &data_sockets {
            if data_socket.info.udp {
                for id in [DatagramId::Data(0), DatagramId::Final(1)] {
                    data_socket.socket.send(&writer.single(id, Header::TIMED_DATAGRAM_BYTES))?;
                    std::thread::sleep(udp_stagger(data_sockets.len() as u32));
                }
            } else {
                peek::write(&data_socket.socket, &header.encode_tcp(), Role::Server)?;
                data_socket.socket.finish_sending();
            }
        }
        Ok(data_sockets)
    }

    /// Adds the streams that the server has opened, and returns how many there are by now.
    fn admit(
        &mut self,
        listener: &mut ConnectBackListener,
        header: &Header,
        server: SocketAddr,
    ) -> Result<usize, Error> {
        let is_server = |from: SocketAddr| {
            from.ip() == server.ip() || (from.ip().is_loopback() && server.ip().is_loopback())
        };
        let options = SocketOptions::for_data(&self.session.run().plan);
        match listener {
            ConnectBackListener::Tcp(socket) => {
                while let Some((socket, from)) = os::listen::accept(socket)? {
                    if is_server(from) {
                        options.apply(&socket).map_err(io::Error::other)?;
                        let data_socket = DataSocket::new(Arc::new(socket), false, header)?;
                        self.session.add_tcp(Direction::Down, data_socket, false)?;
                    }
                }
            }
            ConnectBackListener::Udp(port, demux) => {
                let dry = demux.drain(|| port.receive(), is_server, |first| port.dedicate(first));
                for inbound in demux.take(dry) {
                    options.apply(&inbound.socket).map_err(io::Error::other)?;
                    let data_socket = DataSocket::new(inbound.socket, true, header)?;
                    let early = EarlyDatagrams { listened_for: None, ..inbound.early };
                    self.session.add_udp_receiver(
                        data_socket,
                        early,
                        Some(inbound.report_sender),
                    )?;
                }
            }
        }
        Ok(self.session.stream_count(Direction::Down))
    }
}

enum FirstDatagram {
    Nothing,
    Data,
    Old(Layout),
    Refusal(String),
}

/// What has come in answer to a request to send. Data stays in the socket. An error means that the
/// port is closed.
fn first_datagram(socket: &Socket) -> io::Result<FirstDatagram> {
    let mut buffer = [0; 512];
    if !os::wait::readable(socket, Duration::ZERO)? {
        return Ok(FirstDatagram::Nothing);
    }
    socket.set_read_timeout(Some(POLL_INTERVAL))?;
    let datagram = match os::listen::peek(socket, &mut buffer) {
        Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => return Err(error),
        Err(_) => return Ok(FirstDatagram::Nothing),
        Ok(length) => &buffer[..length],
    };
    Ok(match (Reply::from_datagram(datagram), Report::decode(datagram)) {
        (Some(Reply::Refusal(reason)), _) => FirstDatagram::Refusal(reason),
        (Some(Reply::Ack { .. }), _) | (_, Some((_, Reporter::Echoing))) => {
            FirstDatagram::Old(Layout::Wide)
        }
        (_, Some((_, Reporter::Narrow))) => FirstDatagram::Old(Layout::Narrow),
        (_, Some((_, Reporter::Current | Reporter::Goodput))) => {
            socket.receive(&mut buffer, false).map(|_| FirstDatagram::Nothing)?
        }
        (None, None) => FirstDatagram::Data,
    })
}

/// Where the server connects back.
enum ConnectBackListener {
    Tcp(Socket),
    Udp(UdpPort, Box<UdpDemux>),
}

impl ConnectBackListener {
    /// Takes the server's port as iperf does, so that the same firewall rule serves, or else any.
    fn open(
        plan: &Plan,
        local: SocketAddr,
        chosen: Option<u16>,
        usual: u16,
    ) -> Result<Self, Error> {
        let on = ListenOn { address: Some(local), ip_version: None, device: plan.device.clone() };
        let listen = |port| match plan.is_udp() {
            true => UdpPort::bind(&on, port).map(|port| Self::Udp(port, Box::default())),
            false => on.tcp(port, false).map(Self::Tcp),
        };
        let listener = match chosen {
            Some(port) => listen(port),
            None => listen(usual).or_else(|_| listen(0)),
        };
        let port = chosen.unwrap_or(usual);
        let listener = listener
            .map_err(Error::cannot(format_args!("listen on port {port} for the connect-back")))?;
        if let Self::Tcp(socket) = &listener {
            // The window scale and the segment size are fixed in the handshake.
            SocketOptions::for_data(plan).apply(socket).map_err(io::Error::other)?;
        }
        Ok(listener)
    }

    fn port(&self) -> u16 {
        let socket = match self {
            Self::Tcp(socket) => socket,
            Self::Udp(port, _) => port.socket(),
        };
        os::local_address(socket).map_or(0, |address| address.port())
    }
}
