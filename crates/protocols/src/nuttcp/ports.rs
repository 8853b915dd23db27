//! Data ports, which clients choose and mostly choose alike, shared between tests.
//!
//! nuttcp's data names no test. So a test reserves a port for its peer's address until its
//! stream has arrived, and another test of that address waits its turn.

use crate::server::OTHER_ADDRESS_WAIT;
use model::Transport;
use os::{
    Socket,
    listen::ListenOn,
    options::SocketOptions,
    udp_port::{Arrival, UdpPort},
};
use std::{
    collections::{HashMap, hash_map},
    io,
    net::{IpAddr, SocketAddr},
    sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

/// A stream that has arrived, with the datagrams that came before it had a socket.
pub struct ArrivedStream {
    pub socket: Arc<Socket>,
    pub earlier: Vec<Vec<u8>>,
}

enum Listener {
    Tcp(Socket),
    Udp(UdpPort),
}

struct Port {
    listener: Arc<Listener>,
    /// The segment size is agreed in the handshake, so it belongs to the listener.
    mss_bytes: Option<u32>,
    reserved: HashMap<IpAddr, Option<ArrivedStream>>,
    /// For the only reservation, a UDP stream from another address, and when it came.
    candidate: Option<(ArrivedStream, Instant)>,
    /// Tests that hold the port open, reserved or not.
    users: usize,
}

type Key = (SocketAddr, Transport);

/// Ports belong to the process, whichever server or client in it opened them.
static PORTS: LazyLock<Mutex<HashMap<Key, Port>>> = LazyLock::new(Mutex::default);

fn ports() -> MutexGuard<'static, HashMap<Key, Port>> {
    PORTS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A port that is kept open for one stream.
pub struct Reservation {
    key: Key,
    /// `None` once the stream has arrived.
    peer: Option<IpAddr>,
}

impl Reservation {
    /// `None` while another test stands in the way.
    pub fn new(key: Key, peer: IpAddr, options: &SocketOptions) -> io::Result<Option<Self>> {
        let mut ports = ports();
        let mss_bytes = options.mss_bytes;
        let port = match ports.entry(key) {
            hash_map::Entry::Occupied(port) => port.into_mut(),
            hash_map::Entry::Vacant(vacant) => {
                let listener = Arc::new(Listener::open(key, options)?);
                vacant.insert(Port {
                    listener,
                    mss_bytes,
                    reserved: HashMap::new(),
                    candidate: None,
                    users: 0,
                })
            }
        };
        if port.mss_bytes != mss_bytes || port.reserved.contains_key(&peer) {
            return Ok(None);
        }
        // What is waiting already belongs to earlier tests, or to nobody.
        port.sort_arrivals()?;
        port.reserved.insert(peer, None);
        port.candidate = None;
        port.users += 1;
        Ok(Some(Self { key, peer: Some(peer) }))
    }

    /// The stream, if it arrives within `wait`.
    pub fn take(&mut self, wait: Duration) -> io::Result<Option<ArrivedStream>> {
        let listener = ports().get(&self.key).map(|port| port.listener.clone());
        listener.map(|listener| os::wait::readable(listener.socket(), wait)).transpose()?;
        let mut ports = ports();
        let (Some(port), Some(peer)) = (ports.get_mut(&self.key), self.peer) else {
            return Ok(None);
        };
        port.sort_arrivals()?;
        let entry = port.reserved.get_mut(&peer).and_then(Option::take).or_else(|| {
            Some(port.candidate.take_if(|(_, at)| at.elapsed() >= OTHER_ADDRESS_WAIT)?.0)
        });
        if entry.is_some() {
            port.candidate = None;
            port.reserved.remove(&peer);
            self.peer = None;
        }
        Ok(entry)
    }
}

impl Listener {
    fn open((address, transport): Key, options: &SocketOptions) -> io::Result<Self> {
        let device = options.device.clone();
        let on = ListenOn { address: Some(address), ip_version: None, device };
        if transport == Transport::Udp {
            return UdpPort::bind(&on, address.port()).map(Self::Udp);
        }
        let socket = on.tcp(address.port(), false)?;
        let inherited = SocketOptions { mss_bytes: options.mss_bytes, ..SocketOptions::default() };
        inherited.apply(&socket).map_err(io::Error::other)?;
        Ok(Self::Tcp(socket))
    }

    fn socket(&self) -> &Socket {
        match self {
            Self::Tcp(socket) => socket,
            Self::Udp(port) => port.socket(),
        }
    }
}

impl Port {
    /// Hands what has arrived to the reservations, and drops the rest.
    fn sort_arrivals(&mut self) -> io::Result<()> {
        // More than a full buffer of datagrams, but a flood does not hold the lock for ever.
        for _ in 0..16_384 {
            match &*self.listener {
                Listener::Tcp(listener) => {
                    let Some((socket, from)) = os::listen::accept(listener)? else { break };
                    if let Some(vacant @ None) = self.reserved.get_mut(&from.ip()) {
                        *vacant =
                            Some(ArrivedStream { socket: Arc::new(socket), earlier: Vec::new() });
                    }
                }
                Listener::Udp(port) => {
                    let Some(arrival) = port.receive()? else { break };
                    if let Some(entry) = self.reserved.get_mut(&arrival.from.ip()) {
                        take_datagram(entry, port, arrival)?;
                    } else if self.reserved.len() == 1 {
                        let (mut entry, since) = self.candidate.take().unzip();
                        take_datagram(&mut entry, port, arrival)?;
                        self.candidate = entry.zip(since.or(Some(Instant::now())));
                    }
                }
            }
        }
        Ok(())
    }
}

fn take_datagram(
    entry: &mut Option<ArrivedStream>,
    port: &UdpPort,
    arrival: Arrival,
) -> io::Result<()> {
    match entry {
        Some(entry) if os::remote_address(&entry.socket) == Some(arrival.from) => {
            entry.earlier.push(arrival.data);
        }
        None if wire::nuttcp::opens_datagram_stream(&arrival.data) => {
            *entry = Some(ArrivedStream {
                socket: Arc::new(port.dedicate(&arrival)?),
                earlier: vec![arrival.data],
            });
        }
        _ => {}
    }
    Ok(())
}

/// A UDP port must stay open while its streams run: it could not be opened again beside them.
impl Drop for Reservation {
    fn drop(&mut self) {
        let mut ports = ports();
        let Some(port) = ports.get_mut(&self.key) else { return };
        self.peer.map(|peer| port.reserved.remove(&peer));
        port.users -= 1;
        if port.users == 0 {
            ports.remove(&self.key);
        }
    }
}
