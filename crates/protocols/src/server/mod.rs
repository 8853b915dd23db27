//! One server for every protocol: its listeners, and what the sessions share.

mod admission;
mod claims;
mod client_identity;
mod config;
pub(crate) mod congestion;
mod context;
mod limits;
mod listener;
mod pending_connections;
pub(crate) mod relay;
mod resources;
mod tcp;
pub mod third_party;
mod udp;

pub use admission::TestSlot;
pub(crate) use claims::OTHER_ADDRESS_WAIT;
pub use claims::{Claim, ClaimKey, Delivery};
pub use client_identity::ClientIdentity;
pub use config::{Config, Observer};
pub use context::{Connection, Context};
pub use limits::Limits;
pub use listener::{ListenError, Listener, Listening};
pub use relay::Measure;
pub(crate) use udp::DatagramService;

use engine::Cancel;
use model::{Capability, Scheme, Target, Transport};
use os::{Socket, options::SocketOptions, udp_port::UdpPort};
use session::{Error, ErrorCode};
use std::{
    io,
    sync::Arc,
    time::{Duration, Instant},
};

/// Whether a connection ended as those of health checks and scanners do, before asking for a test.
pub(crate) fn left_before_a_test(error: &Error) -> bool {
    use ErrorCode::{Closed, Interrupted, Lost, TimedOut};
    matches!(error.code(), Closed | TimedOut | Lost | Interrupted)
}

struct Port {
    listening: Listening,
    tcp: Option<Socket>,
    udp: Option<Arc<UdpPort>>,
}

pub struct Server {
    config: Config,
    ports: Vec<Port>,
    listeners: Vec<Box<dyn Listener>>,
    measure: Measure,
    /// The ports that could not be opened, beside others that could.
    pub skipped: Vec<ListenError>,
}

impl Server {
    /// Fails if none of its ports can be opened, or any other listener cannot. Starts no thread, so
    /// a daemon may fork next.
    pub fn bind(config: Config, measure: Measure) -> Result<Self, ListenError> {
        let (mut ports, mut errors) = (Vec::<Port>::new(), Vec::new());
        for &(scheme, port) in config.ports.iter().filter(|(scheme, _)| scheme.can(Capability::Ip))
        {
            // Every port serves every protocol, so two may share one.
            let shares = |bound: &Port| {
                (bound.listening.address.port() == port || port == 0 && config.shares_free_port)
                    && bound.listening.scheme.is_peer() == scheme.is_peer()
            };
            if !ports.iter().any(shares) {
                ports.extend(bind_port(&config, scheme, port, &mut errors));
            }
        }
        if ports.is_empty() && !errors.is_empty() {
            return Err(errors.remove(0));
        }
        let mut server = Self { config, ports, listeners: Vec::new(), measure, skipped: errors };
        for protocol in crate::PROTOCOLS {
            server.listeners.extend(protocol.listen(&server.config, &server.listening())?);
        }
        Ok(server)
    }

    /// See [`Listener::endpoints`].
    pub fn endpoints(&self) -> Vec<(Target, String)> {
        self.listeners.iter().flat_map(|listener| listener.endpoints()).collect()
    }

    /// See [`Listener::warnings`].
    pub fn warnings(&self) -> Vec<String> {
        self.listeners.iter().flat_map(|listener| listener.warnings()).collect()
    }

    /// What the server offers its sessions.
    pub fn context(&self, observer: Arc<dyn Observer>, cancel: &Cancel) -> Arc<Context> {
        let (config, cancel) = (self.config.clone(), cancel.clone());
        Arc::new(Context::new(config, self.listening(), observer, cancel, self.measure))
    }

    pub fn listening(&self) -> Vec<Listening> {
        self.ports.iter().map(|port| port.listening).collect()
    }

    /// The receive buffer that the first port's streams start with.
    pub fn buffer_bytes(&self) -> Option<u64> {
        let port = self.ports.first()?;
        let socket = port.tcp.as_ref().or(port.udp.as_deref().map(UdpPort::socket))?;
        socket.recv_buffer_size().ok().map(|bytes| bytes as u64)
    }

    /// Serves until `cancel`, and then until the running tests have reported.
    pub fn run(self, observer: Arc<dyn Observer>, cancel: &Cancel) -> io::Result<()> {
        const WAKE_EVERY: Duration = Duration::from_millis(100);
        const SHUTDOWN_WAIT: Duration = Duration::from_secs(5);
        let context = self.context(observer, cancel);
        self.listeners.into_iter().try_for_each(|listener| listener.serve(&context))?;
        let mut acceptor = tcp::Acceptor::new(context.clone());
        let udp_ports =
            self.ports.iter().filter_map(|port| Some((port.udp.clone()?, port.listening)));
        let mut routers: Vec<_> =
            udp_ports.map(|(udp, at)| udp::Router::new(context.clone(), udp, at)).collect();
        let udp_sockets = self.ports.iter().filter_map(|port| Some(port.udp.as_ref()?.socket()));
        let tcp_ports =
            self.ports.iter().filter_map(|port| Some((port.tcp.as_ref()?, port.listening)));
        let sockets: Vec<_> = tcp_ports.clone().map(|(tcp, _)| tcp).chain(udp_sockets).collect();
        while !cancel.is_cancelled() {
            // Only a lack of memory makes the wait fail, and that may pass.
            let Ok(ready) = os::wait::any_readable(&sockets, WAKE_EVERY) else {
                cancel.sleep(WAKE_EVERY);
                continue;
            };
            let (tcp_ready, udp_ready) = ready.split_at(sockets.len() - routers.len());
            for ((tcp, at), _) in tcp_ports.clone().zip(tcp_ready).filter(|(_, ready)| **ready) {
                acceptor.accept(tcp, at.scheme);
            }
            for (router, ready) in routers.iter_mut().zip(udp_ready) {
                router.route(*ready);
            }
        }
        drop((routers, self.ports));
        context.pending.close();
        let deadline = Instant::now() + SHUTDOWN_WAIT;
        while context.has_threads() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(2));
        }
        Ok(())
    }
}

fn bind_port(
    config: &Config,
    scheme: Scheme,
    port: u16,
    errors: &mut Vec<ListenError>,
) -> Option<Port> {
    // An accepted connection inherits the options, and some count only in the handshake.
    let tune = |socket: &Socket| match scheme {
        Scheme::Iperf2 => {
            SocketOptions::for_data(&config.local).apply(socket).map_err(io::Error::other)
        }
        _ => Ok(()),
    };
    if config.only == Some(Transport::Udp) {
        let udp = UdpPort::bind(&config.on, port).and_then(|udp| tune(udp.socket()).map(|()| udp));
        let udp = udp
            .map_err(|source| {
                errors.push(ListenError::Port { scheme, port, transport: "UDP", source })
            })
            .ok()?;
        let listening = Listening { scheme, address: os::local_address(udp.socket())? };
        return Some(Port { listening, tcp: None, udp: Some(Arc::new(udp)) });
    }
    // The free TCP port that the system picks may be taken for UDP.
    let mut tries_left = if port == 0 { 10 } else { 1 };
    loop {
        tries_left -= 1;
        let tcp =
            config.on.tcp(port, scheme == Scheme::Iperf3).and_then(|tcp| tune(&tcp).map(|()| tcp));
        let tcp = tcp
            .map_err(|source| {
                errors.push(ListenError::Port { scheme, port, transport: "TCP", source })
            })
            .ok()?;
        let listening = Listening { scheme, address: os::local_address(&tcp)? };
        let (port, tcp) = (listening.address.port(), Some(tcp));
        if config.only.is_some() || !scheme.is_peer() {
            return Some(Port { listening, tcp, udp: None });
        }
        let udp = match UdpPort::bind(&config.on, port) {
            Ok(udp) => Some(Arc::new(udp)),
            Err(_) if tries_left > 0 => continue,
            Err(source) => {
                errors.push(ListenError::Port { scheme, port, transport: "UDP", source });
                None
            }
        };
        return Some(Port { listening, tcp, udp });
    }
}
