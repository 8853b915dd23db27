//! One UDP socket, whose datagrams a thread sorts by their addresses into its tenants' inboxes.
//!
//! Where sockets share a port, Windows leaves it undefined which one gets a datagram, connected
//! or not. So a port has one socket only, and `SO_REUSEADDR` is not needed.

use super::{
    control,
    inbox::{Doorbell, Inbox, lock},
    message::{self, Way},
    poll, poll_entry, set_ip_option,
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

/// The source and the destination that a tenant takes; `None` is any that nobody else takes.
type Route = (Option<SocketAddr>, Option<IpAddr>);

/// What the sorting thread shares with the port.
#[derive(Debug)]
struct Sorter {
    socket: socket2::Socket,
    address: SocketAddr,
    routes: Mutex<HashMap<Route, Arc<Inbox>>>,
    sorted: AtomicU64,
    closing: AtomicBool,
    doorbell: Doorbell,
}

impl Sorter {
    fn add(&self, route: Route) -> Arc<Inbox> {
        let inbox = Arc::new(Inbox::new(crate::udp_receive::ROOMY_BUFFER_BYTES));
        lock(&self.routes).insert(route, inbox.clone());
        inbox
    }

    fn run(&self) {
        let mut buffer = vec![0; crate::udp_receive::LARGEST_MESSAGE];
        while !self.closing.load(Relaxed) {
            match message::receive(&self.socket, &mut buffer) {
                Ok(mut label) => {
                    let to = label.to.get_or_insert(self.address);
                    to.set_port(self.address.port());
                    let (from, to) = (Some(label.from), Some(to.ip()));
                    let routes = lock(&self.routes);
                    let best_first = [(from, to), (None, to), (None, None)];
                    if let Some(inbox) = best_first.iter().find_map(|route| routes.get(route)) {
                        inbox.put(label, &buffer[..label.length]);
                    }
                    self.sorted.fetch_add(1, Relaxed);
                }
                Err(error) => self.wait_after(&error),
            }
        }
    }

    fn wait_after(&self, error: &io::Error) {
        let mut entries = [&self.socket, &self.doorbell.0].map(|s| poll_entry(s, ws::POLLRDNORM));
        match error.raw_os_error() {
            // These are about one datagram, sent or received, and the next is not affected.
            Some(ws::WSAECONNRESET | ws::WSAENETRESET | ws::WSAEMSGSIZE) => {}
            Some(ws::WSAEWOULDBLOCK) if poll(&mut entries, Duration::from_secs(1)).is_ok() => {}
            // A lack of memory or a network that is down may pass.
            _ => thread::sleep(Duration::from_millis(1)),
        }
    }
}

/// Closed when its last tenant is gone.
#[derive(Debug)]
pub struct SharedPort {
    sorter: Arc<Sorter>,
    thread: Option<JoinHandle<()>>,
    /// How many tenants want coalescing.
    coalescing: Mutex<usize>,
}

static OPEN: Mutex<Vec<Weak<SharedPort>>> = Mutex::new(Vec::new());

impl SharedPort {
    /// For a UDP socket that is about to be bound.
    pub fn prepare(socket: &socket2::Socket) -> io::Result<()> {
        // By default, an ICMP error about any earlier datagram fails the next receive.
        for code in [ws::SIO_UDP_CONNRESET, ws::SIO_UDP_NETRESET] {
            // SAFETY: the input is a BOOL, and there is no output. The sorter outlives a refusal.
            let _ = unsafe { control(socket, code, &0i32, &mut ()) };
        }
        set_ip_option(socket, ws::IP_PKTINFO, ws::IPV6_PKTINFO, 1)
    }

    /// Takes over a prepared, bound socket, whose first tenant gets all that nobody else takes.
    pub fn open(socket: crate::Socket) -> io::Result<Tenant> {
        crate::udp_receive::enlarge_buffer(&socket);
        let socket = socket.into_own()?;
        let address = socket.local_addr()?.as_socket().ok_or(io::ErrorKind::AddrNotAvailable)?;
        let (routes, sorted, closing) = Default::default();
        let doorbell = Doorbell::new()?;
        let sorter = Arc::new(Sorter { socket, address, routes, sorted, closing, doorbell });
        // The inbox comes first, since datagrams may be waiting already.
        let inbox = sorter.add((None, None));
        let running = sorter.clone();
        let thread = thread::Builder::new().name("udp port".into()).spawn(move || running.run())?;
        let port = Arc::new(Self { sorter, thread: Some(thread), coalescing: Mutex::new(0) });
        let mut open = lock(&OPEN);
        open.retain(|port| port.strong_count() > 0);
        open.push(Arc::downgrade(&port));
        Ok(Tenant { port, inbox, route: (None, None), local: address, way: None })
    }

    /// This process's port that hears what is sent to `address` on any interface.
    pub fn hearing(address: SocketAddr) -> Option<Arc<Self>> {
        lock(&OPEN).iter().filter_map(Weak::upgrade).find(|port| {
            let Sorter { socket, address: own, .. } = &*port.sorter;
            let speaks = own.is_ipv4() == address.is_ipv4()
                || (own.is_ipv6() && socket.only_v6().is_ok_and(|only| !only));
            own.port() == address.port() && own.ip().is_unspecified() && speaks
        })
    }

    /// A tenant that takes, from now on, what is sent to `local`, by `peer` or by anyone.
    pub fn admit(self: &Arc<Self>, local: SocketAddr, peer: Option<SocketAddr>) -> Tenant {
        let (own, route) = (self.sorter.address, (peer, Some(local.ip())));
        let is_chosen = !local.ip().is_unspecified() && !local.ip().is_multicast();
        let from = (own.ip().is_unspecified() && is_chosen).then_some(local);
        let way = peer.map(|peer| Way { to: message::in_family_of(own, peer), from });
        Tenant { port: self.clone(), inbox: self.sorter.add(route), route, local, way }
    }

    pub fn socket(&self) -> &socket2::Socket {
        &self.sorter.socket
    }

    /// Coalescing is on for as long as any tenant wants it.
    pub fn want_coalescing(&self, wanted: bool) {
        let mut tenants = lock(&self.coalescing);
        *tenants = if wanted { *tenants + 1 } else { *tenants - 1 };
        message::coalesce(self.socket(), *tenants > 0);
    }

    /// The messages sorted so far, and the CPU time that this took.
    pub fn effort(&self) -> Option<(u64, CpuTime)> {
        let time = cpu::time_of_thread(self.thread.as_ref()?.as_handle())?;
        Some((self.sorter.sorted.load(Relaxed), time))
    }
}

/// Waits for the thread, so that the port can be bound again at once.
impl Drop for SharedPort {
    fn drop(&mut self) {
        self.sorter.closing.store(true, Relaxed);
        self.sorter.doorbell.wake();
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

/// What stands in for a socket of one's own.
#[derive(Debug)]
pub struct Tenant {
    pub port: Arc<SharedPort>,
    pub inbox: Arc<Inbox>,
    pub local: SocketAddr,
    pub way: Option<Way>,
    route: Route,
}

impl Tenant {
    pub fn peer(&self) -> Option<SocketAddr> {
        self.route.0
    }
}

impl Drop for Tenant {
    fn drop(&mut self) {
        let mut routes = lock(&self.port.sorter.routes);
        // A later tenant may have taken the route over.
        if routes.get(&self.route).is_some_and(|inbox| Arc::ptr_eq(inbox, &self.inbox)) {
            routes.remove(&self.route);
        }
    }
}
