//! Finding a host and connecting to it, within a deadline and until told to stop.

use crate::{
    Socket, describe, describe_at,
    options::{self, OptionError, SocketOptions},
    sctp, wait,
};
use model::{IpVersion, Plan, Transport, units::format_time};
use socket2::{Domain, Protocol, SockAddr, Type};
use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs},
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

/// How often a wait looks whether it should stop.
pub(crate) const STOP_POLL_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("cannot find the host '{host}': {reason}; check the name, or use its address")]
    UnknownHost { host: String, reason: String },
    #[error("'{host}' has no {family} address")]
    WrongFamily { host: String, family: &'static str },
    #[error("{address} refused the connection")]
    Refused { address: SocketAddr },
    #[error("no answer from {address} in {} while connecting; the host may be down, or a firewall may drop the port", format_time(waited.as_secs_f64()))]
    TimedOut { address: SocketAddr, waited: Duration },
    #[error("cannot connect to {address}: {}", describe_at(*address, source))]
    Failed { address: SocketAddr, source: io::Error },
    #[error("cannot use the local address {address}: {}", describe_at(*address, source))]
    Bind { address: SocketAddr, source: io::Error },
    #[error("cannot open a socket for {}: {}", transport.name(), describe(source))]
    Open { transport: Transport, source: io::Error },
    #[error(transparent)]
    Option(#[from] OptionError),
    #[error("interrupted while connecting")]
    Stopped,
}

/// Fails if this system lacks `transport`, before any server is bothered.
pub fn check_transport(transport: Transport) -> Result<(), ConnectError> {
    if transport == Transport::Sctp { sctp::check() } else { Ok(()) }
}

/// The addresses of `host`, in the system's order of preference. Never empty.
pub fn resolve(
    host: &str,
    port: u16,
    version: Option<IpVersion>,
    timeout: Duration,
    stop: &dyn Fn() -> bool,
) -> Result<Vec<SocketAddr>, ConnectError> {
    let mut addresses = match host.parse::<IpAddr>() {
        Ok(ip) => vec![SocketAddr::new(ip.to_canonical(), port)],
        Err(_) => look_up(host, port, timeout, stop)?,
    };
    addresses.retain(|address| version.is_none_or(|v| address.is_ipv4() == (v == IpVersion::Ipv4)));
    addresses.dedup();
    if addresses.is_empty() {
        let family = if version == Some(IpVersion::Ipv4) { "IPv4" } else { "IPv6" };
        return Err(ConnectError::WrongFamily { host: host.into(), family });
    }
    Ok(addresses)
}

const NO_NAME_SERVER: &str = "this system has no /etc/resolv.conf to name a DNS server";

/// As Android does, whose own resolver a static build cannot use.
fn lacks_name_server() -> bool {
    cfg!(target_os = "linux") && !std::path::Path::new("/etc/resolv.conf").exists()
}

/// The resolver has no timeout of its own, so it runs on a thread that can be left behind.
fn look_up(
    host: &str,
    port: u16,
    timeout: Duration,
    stop: &dyn Fn() -> bool,
) -> Result<Vec<SocketAddr>, ConnectError> {
    let unknown = |reason: String| ConnectError::UnknownHost { host: host.into(), reason };
    let (answer, answers) = mpsc::channel();
    let name = host.to_owned();
    thread::Builder::new()
        .spawn(move || answer.send((name, port).to_socket_addrs()).is_ok())
        .map_err(|error| unknown(describe(&error)))?;
    let deadline = Instant::now() + timeout;
    while Instant::now() < deadline {
        match answers.recv_timeout(STOP_POLL_INTERVAL) {
            Ok(Ok(addresses)) => return Ok(addresses.collect()),
            // RFC 6761, for a system without /etc/hosts.
            Ok(Err(_)) if host.eq_ignore_ascii_case("localhost") => {
                return Ok(vec![
                    (Ipv4Addr::LOCALHOST, port).into(),
                    (Ipv6Addr::LOCALHOST, port).into(),
                ]);
            }
            Ok(Err(_)) if lacks_name_server() => return Err(unknown(NO_NAME_SERVER.into())),
            Ok(Err(error)) => {
                return Err(unknown(
                    describe(&error).rsplit(": ").next().unwrap_or_default().into(),
                ));
            }
            Err(_) if stop() => return Err(ConnectError::Stopped),
            Err(_) => {}
        }
    }
    Err(unknown(
        if lacks_name_server() { NO_NAME_SERVER } else { "the name server did not answer" }.into(),
    ))
}

/// A socket of the family of `address`.
pub fn open(address: SocketAddr, transport: Transport) -> io::Result<Socket> {
    const MPTCP: i32 = 262;
    let (kind, protocol) = match transport {
        Transport::Tcp => (Type::STREAM, Protocol::TCP),
        Transport::Mptcp if !cfg!(any(target_os = "linux", target_os = "android")) => {
            return Err(io::Error::new(io::ErrorKind::Unsupported, "it needs Linux"));
        }
        Transport::Mptcp => (Type::STREAM, Protocol::from(MPTCP)),
        Transport::Udp => (Type::DGRAM, Protocol::UDP),
        Transport::Sctp => return sctp::socket(Domain::for_address(address)),
        Transport::Rfcomm => return Err(io::Error::other("it needs a Bluetooth address")),
    };
    Socket::new(Domain::for_address(address), kind, Some(protocol))
}

/// The "any" address of the family of `like`.
pub fn unspecified(like: SocketAddr, port: u16) -> SocketAddr {
    match like {
        SocketAddr::V4(_) => (Ipv4Addr::UNSPECIFIED, port).into(),
        SocketAddr::V6(_) => (Ipv6Addr::UNSPECIFIED, port).into(),
    }
}

/// How to make an outgoing connection.
#[derive(Debug, Clone)]
pub struct Dialer {
    pub transport: Transport,
    pub options: SocketOptions,
    pub ip_version: Option<IpVersion>,
    pub bind: Option<String>,
    /// More local addresses, for SCTP.
    pub also_bind: Vec<String>,
    pub local_port: Option<u16>,
    pub flow_label: Option<u32>,
    pub timeout: Duration,
}

impl Dialer {
    /// For a plan's control connection: plain TCP, without the data streams' options.
    pub fn for_control(plan: &Plan) -> Self {
        Self {
            transport: Transport::Tcp,
            options: SocketOptions::for_control(plan),
            ip_version: plan.ip_version,
            bind: plan.bind.clone(),
            also_bind: Vec::new(),
            local_port: None,
            flow_label: None,
            timeout: plan.timeout,
        }
    }

    /// For a plan's data stream, counted from 0.
    pub fn for_stream(plan: &Plan, index: usize) -> Self {
        Self {
            transport: plan.transport,
            options: SocketOptions::for_data(plan),
            local_port: plan.local_port.map(|port| port.wrapping_add(index as u16)),
            also_bind: plan.sctp_bind.clone(),
            flow_label: plan.flow_label,
            ..Self::for_control(plan)
        }
    }

    /// Tries each address of `host` in turn, sharing the timeout between them.
    pub fn connect_host(
        &self,
        host: &str,
        port: u16,
        stop: &dyn Fn() -> bool,
    ) -> Result<Socket, ConnectError> {
        let addresses = resolve(host, port, self.ip_version, self.timeout, stop)?;
        let deadline = Instant::now() + self.timeout;
        let mut failure = ConnectError::Stopped;
        for (index, address) in addresses.iter().enumerate() {
            let left = deadline.saturating_duration_since(Instant::now());
            match self.connect_within(*address, left / (addresses.len() - index) as u32, stop) {
                Ok(socket) => return Ok(socket),
                Err(ConnectError::Stopped) => return Err(ConnectError::Stopped),
                // A refusal shows that the host is there, which says more than any other failure.
                Err(_) if matches!(failure, ConnectError::Refused { .. }) => {}
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }

    /// A blocking, connected socket.
    pub fn connect(
        &self,
        address: SocketAddr,
        stop: &dyn Fn() -> bool,
    ) -> Result<Socket, ConnectError> {
        self.connect_within(address, self.timeout, stop)
    }

    /// A socket with the options set and the local address bound, ready to reach `address`.
    pub fn prepare(
        &self,
        address: SocketAddr,
        stop: &dyn Fn() -> bool,
    ) -> Result<Socket, ConnectError> {
        let transport = self.transport;
        let socket =
            open(address, transport).map_err(|source| ConnectError::Open { transport, source })?;
        self.options.apply(&socket)?;
        let port = self.local_port.unwrap_or(0);
        let version = if address.is_ipv4() { IpVersion::Ipv4 } else { IpVersion::Ipv6 };
        let mut more = sctp::addresses(&self.also_bind, Some(version), self.timeout, stop)?;
        let local = match &self.bind {
            Some(host) => resolve(host, port, Some(version), self.timeout, stop)?[0],
            None if !more.is_empty() => {
                more[0].set_port(port);
                more[0]
            }
            None if port != 0 => unspecified(address, port),
            None => return Ok(socket),
        };
        // A fixed port is usually still in TIME_WAIT from the last test.
        let reuse = port != 0 && transport != Transport::Udp && cfg!(unix);
        (socket.set_reuse_address(reuse).and_then(|()| socket.bind(&local.into())))
            .map_err(|source| ConnectError::Bind { address: local, source })?;
        for address in more.into_iter().filter(|address| address.ip() != local.ip()) {
            sctp::add_address(&socket, address)
                .map_err(|source| ConnectError::Bind { address, source })?;
        }
        Ok(socket)
    }

    fn connect_within(
        &self,
        address: SocketAddr,
        timeout: Duration,
        stop: &dyn Fn() -> bool,
    ) -> Result<Socket, ConnectError> {
        let socket = self.prepare(address, stop)?;
        let failed = |source: io::Error| match source.kind() {
            io::ErrorKind::ConnectionRefused => ConnectError::Refused { address },
            _ => ConnectError::Failed { address, source },
        };
        let destination = match (address, self.flow_label) {
            (SocketAddr::V6(to), Some(label)) => {
                options::set_flow_label(&socket, to, label).map_err(failed)?.into()
            }
            (_, Some(_)) => return Err(failed(io::Error::other("a flow label needs IPv6"))),
            (_, None) => address,
        };
        #[cfg(windows)]
        if address.ip().is_loopback() {
            crate::winsock::disable_syn_retries(&socket);
        }
        match establish(&socket, &destination.into(), timeout, stop) {
            Ok(()) => Ok(socket),
            Err(EstablishError::Failed(error)) => Err(failed(error)),
            Err(EstablishError::Stopped) => Err(ConnectError::Stopped),
            Err(EstablishError::TimedOut) => {
                Err(ConnectError::TimedOut { address, waited: timeout })
            }
        }
    }
}

/// Why [`establish`] gave up.
pub(crate) enum EstablishError {
    Failed(io::Error),
    Stopped,
    TimedOut,
}

/// Connects a socket of any family, and leaves it blocking.
pub(crate) fn establish(
    socket: &Socket,
    destination: &SockAddr,
    timeout: Duration,
    stop: &dyn Fn() -> bool,
) -> Result<(), EstablishError> {
    let failed = EstablishError::Failed;
    socket.set_nonblocking(true).map_err(failed)?;
    match socket.connect(destination) {
        Err(error) if !is_in_progress(&error) => return Err(failed(error)),
        _ => {}
    }
    let deadline = Instant::now() + timeout;
    loop {
        let left = deadline.saturating_duration_since(Instant::now());
        let ready = wait::writable(socket, left.min(STOP_POLL_INTERVAL)).map_err(failed)?;
        if let Some(error) = socket.take_error().map_err(failed)? {
            return Err(failed(error));
        } else if ready && socket.peer_addr().is_ok() {
            return socket.set_nonblocking(false).map_err(failed);
        } else if stop() {
            return Err(EstablishError::Stopped);
        } else if left.is_zero() {
            return Err(EstablishError::TimedOut);
        }
    }
}

fn is_in_progress(error: &io::Error) -> bool {
    #[cfg(unix)]
    if error.raw_os_error() == Some(libc::EINPROGRESS) {
        return true;
    }
    crate::is_retry(error)
}
