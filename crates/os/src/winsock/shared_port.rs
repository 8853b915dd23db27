//! One UDP socket, whose datagrams a thread sorts by address into virtual sockets' queues.
//!
//! Where sockets share a port, Windows leaves it undefined which one gets a datagram, connected
//! or not. So a port has one socket only, and `SO_REUSEADDR` is not needed.

use super::{
    control,
    message::{self, SendAddresses},
    poll, poll_entry,
    receive_queue::{ReceiveQueue, WakeSocket, lock},
    set_ip_option,
};
use crate::cpu::{self, CpuTime};
use std::{
    collections::HashMap,
    io,
    net::{IpAddr, SocketAddr},
    os::windows::io::AsHandle,
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    thread::{self, JoinHandle},
    time::Duration,
};
use windows_sys::Win32::Networking::WinSock as ws;

/// The source and the destination of a virtual socket; `None` is any that no other takes.
type Route = (Option<SocketAddr>, Option<IpAddr>);

/// What the demultiplexing thread shares with the port.
#[derive(Debug)]
struct Demux {
    socket: socket2::Socket,
    address: SocketAddr,
    routes: Mutex<HashMap<Route, Arc<ReceiveQueue>>>,
    message_count: AtomicU64,
    closing: AtomicBool,
    wake_socket: WakeSocket,
}

impl Demux {
    fn add(&self, route: Route) -> Arc<ReceiveQueue> {
        let queue = Arc::new(ReceiveQueue::new(crate::udp_receive::LARGE_BUFFER_BYTES));
        lock(&self.routes).insert(route, queue.clone());
        queue
    }

    fn run(&self) {
        let mut buffer = vec![0; crate::udp_receive::MAX_MESSAGE_BYTES];
        while !self.closing.load(Relaxed) {
            match message::receive(&self.socket, &mut buffer) {
                Ok(mut metadata) => {
                    let to = metadata.to.get_or_insert(self.address);
                    to.set_port(self.address.port());
                    let (from, to) = (Some(metadata.from), Some(to.ip()));
                    let routes = lock(&self.routes);
                    let best_first = [(from, to), (None, to), (None, None)];
                    if let Some(queue) = best_first.iter().find_map(|route| routes.get(route)) {
                        queue.put(metadata, &buffer[..metadata.length]);
                    }
                    self.message_count.fetch_add(1, Relaxed);
                }
                Err(error) => self.wait_after(&error),
            }
        }
    }

    fn wait_after(&self, error: &io::Error) {
        let mut entries =
            [&self.socket, &self.wake_socket.0].map(|s| poll_entry(s, ws::POLLRDNORM));
        match error.raw_os_error() {
            // These are about one datagram, sent or received, and the next is not affected.
            Some(ws::WSAECONNRESET | ws::WSAENETRESET | ws::WSAEMSGSIZE) => {}
            Some(ws::WSAEWOULDBLOCK) if poll(&mut entries, Duration::from_secs(1)).is_ok() => {}
            // A lack of memory or a network that is down may pass.
            _ => thread::sleep(Duration::from_millis(1)),
        }
    }
}

/// Closed when its last virtual socket is gone.
#[derive(Debug)]
pub struct SharedPort {
    demux: Arc<Demux>,
    thread: Option<JoinHandle<()>>,
    /// How many virtual sockets want coalescing.
    coalescing: Mutex<usize>,
}

static OPEN: Mutex<Vec<Weak<SharedPort>>> = Mutex::new(Vec::new());

impl SharedPort {
    /// For a UDP socket that is about to be bound.
    pub fn prepare(socket: &socket2::Socket) -> io::Result<()> {
        // By default, an ICMP error about any earlier datagram fails the next receive.
        for code in [ws::SIO_UDP_CONNRESET, ws::SIO_UDP_NETRESET] {
            // SAFETY: the input is a BOOL, and there is no output. A refusal is harmless.
            let _ = unsafe { control(socket, code, &0i32, &mut ()) };
        }
        set_ip_option(socket, ws::IP_PKTINFO, ws::IPV6_PKTINFO, 1)
    }

    /// Takes over a prepared, bound socket, whose first virtual socket gets what no other takes.
    pub fn open(socket: crate::Socket) -> io::Result<VirtualSocket> {
        crate::udp_receive::enlarge_buffer(&socket);
        let socket = socket.into_own()?;
        let address = socket.local_addr()?.as_socket().ok_or(io::ErrorKind::AddrNotAvailable)?;
        let (routes, message_count, closing) = Default::default();
        let wake_socket = WakeSocket::new()?;
        let demux =
            Arc::new(Demux { socket, address, routes, message_count, closing, wake_socket });
        // The queue comes first, since datagrams may be waiting already.
        let queue = demux.add((None, None));
        let running = demux.clone();
        let thread = thread::Builder::new().name("udp port".into()).spawn(move || running.run())?;
        let port = Arc::new(Self { demux, thread: Some(thread), coalescing: Mutex::new(0) });
        let mut open = lock(&OPEN);
        open.retain(|port| port.strong_count() > 0);
        open.push(Arc::downgrade(&port));
        Ok(VirtualSocket { port, queue, route: (None, None), local: address, addresses: None })
    }

    /// This process's port that receives what is sent to `address` on any interface.
    pub fn listening_on(address: SocketAddr) -> Option<Arc<Self>> {
        lock(&OPEN).iter().filter_map(Weak::upgrade).find(|port| {
            let Demux { socket, address: own, .. } = &*port.demux;
            let speaks = own.is_ipv4() == address.is_ipv4()
                || (own.is_ipv6() && socket.only_v6().is_ok_and(|only| !only));
            own.port() == address.port() && own.ip().is_unspecified() && speaks
        })
    }

    /// A virtual socket that takes, from now on, what is sent to `local`, by `peer` or by anyone.
    pub fn attach(self: &Arc<Self>, local: SocketAddr, peer: Option<SocketAddr>) -> VirtualSocket {
        let (own, route) = (self.demux.address, (peer, Some(local.ip())));
        let is_chosen = !local.ip().is_unspecified() && !local.ip().is_multicast();
        let from = (own.ip().is_unspecified() && is_chosen).then_some(local);
        let addresses =
            peer.map(|peer| SendAddresses { to: message::in_family_of(own, peer), from });
        VirtualSocket { port: self.clone(), queue: self.demux.add(route), route, local, addresses }
    }

    pub fn socket(&self) -> &socket2::Socket {
        &self.demux.socket
    }

    /// Coalescing is on for as long as any virtual socket wants it.
    pub fn want_coalescing(&self, wanted: bool) {
        let mut users = lock(&self.coalescing);
        *users = if wanted { *users + 1 } else { *users - 1 };
        message::coalesce(self.socket(), *users > 0);
    }

    /// The messages sorted so far, and the CPU time that this took.
    pub fn demux_cost(&self) -> Option<(u64, CpuTime)> {
        let time = cpu::time_of_thread(self.thread.as_ref()?.as_handle())?;
        Some((self.demux.message_count.load(Relaxed), time))
    }
}

/// Waits for the thread, so that the port can be bound again at once.
impl Drop for SharedPort {
    fn drop(&mut self) {
        self.demux.closing.store(true, Relaxed);
        self.demux.wake_socket.wake();
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

/// What stands in for a socket of one's own.
#[derive(Debug)]
pub struct VirtualSocket {
    pub port: Arc<SharedPort>,
    pub queue: Arc<ReceiveQueue>,
    pub local: SocketAddr,
    pub addresses: Option<SendAddresses>,
    route: Route,
}

impl VirtualSocket {
    pub fn peer(&self) -> Option<SocketAddr> {
        self.route.0
    }
}

impl Drop for VirtualSocket {
    fn drop(&mut self) {
        let mut routes = lock(&self.port.demux.routes);
        // A later virtual socket may have taken the route over.
        if routes.get(&self.route).is_some_and(|queue| Arc::ptr_eq(queue, &self.queue)) {
            routes.remove(&self.route);
        }
    }
}
