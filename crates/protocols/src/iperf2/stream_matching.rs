//! Finds the streams that make one test. Nothing on the wire ties them together, except that they
//! come from one address at one moment with one header.

use super::{datagrams::EarlyDatagrams, udp_demux::ReportSender};
use crate::lock;
use crate::server::Context;
use engine::Notify;
use os::Socket;
use std::{
    mem::{Discriminant, discriminant},
    net::{IpAddr, SocketAddr},
    sync::{Arc, Mutex, Weak},
    time::{Duration, Instant},
};
use wire::iperf2::{Bounce, Header};

/// How long the rest of a stated number of streams may take: one lost SYN costs a second.
const STATED_WAIT: Duration = Duration::from_secs(2);
const UNSTATED_WAIT: Duration = Duration::from_millis(250);

pub(super) struct Incoming {
    pub socket: Arc<Socket>,
    pub local: SocketAddr,
    pub remote: SocketAddr,
    pub header: Header,
    pub kind: Kind,
}

pub(super) enum Kind {
    Tcp { header_bytes: u64, acked: bool },
    Bounceback(Bounce),
    Udp { early: EarlyDatagrams, report_sender: Arc<ReportSender> },
}

#[derive(PartialEq)]
struct Key {
    /// Which server of this process: one test may use several of its ports and addresses.
    server: usize,
    group: Option<SocketAddr>,
    remote: IpAddr,
    kind: Discriminant<Kind>,
    header: Header,
}

struct OpenTest {
    key: Key,
    closes: Instant,
    room: u32,
    waiting: Vec<Incoming>,
    notify: Notify,
}

/// The tests that still take streams.
static OPEN_TESTS: Mutex<Vec<Weak<Mutex<OpenTest>>>> = Mutex::new(Vec::new());

/// One test's streams, as they arrive.
pub(super) struct ArrivingStreams(Arc<Mutex<OpenTest>>);

/// Hands a stream to the test that it belongs to, or else begins a new one.
pub(super) fn join(context: &Context, incoming: Incoming) -> Option<ArrivingStreams> {
    let key = Key {
        server: std::ptr::from_ref(context).addr(),
        group: Some(incoming.local).filter(|local| local.ip().is_multicast()),
        remote: incoming.remote.ip(),
        kind: discriminant(&incoming.kind),
        header: Header {
            trip_start: None,
            scheduled_start: None,
            port: if incoming.header.mode.connects_back() { incoming.header.port } else { 0 },
            ..incoming.header.clone()
        },
    };
    let mut open_tests = lock(&OPEN_TESTS);
    open_tests.retain(|test| test.upgrade().is_some_and(|test| lock(&test).is_open()));
    for test in open_tests.iter().filter_map(Weak::upgrade) {
        let mut test = lock(&test);
        if test.key == key && test.is_open() {
            test.room -= 1;
            test.waiting.push(incoming);
            test.notify.wake();
            return None;
        }
    }
    let (streams, wait) = match key.header.streams {
        Some(streams) => (streams, STATED_WAIT),
        None => (context.config.limits.streams, UNSTATED_WAIT),
    };
    let (room, closes) = (streams.saturating_sub(1), Instant::now() + wait);
    let test = OpenTest { key, closes, room, waiting: vec![incoming], notify: Notify::new() };
    let test = Arc::new(Mutex::new(test));
    open_tests.push(Arc::downgrade(&test));
    Some(ArrivingStreams(test))
}

impl OpenTest {
    fn is_open(&self) -> bool {
        self.room > 0 && Instant::now() < self.closes
    }
}

impl ArrivingStreams {
    /// It rings when a stream arrives.
    pub fn notify(&self) -> Notify {
        lock(&self.0).notify.clone()
    }

    /// The streams that have arrived since the last call, and whether more may follow.
    pub fn take(&self) -> (Vec<Incoming>, bool) {
        let mut test = lock(&self.0);
        (std::mem::take(&mut test.waiting), test.is_open())
    }

    /// Leaves whatever comes next to a new test.
    pub fn close(&self) {
        lock(&self.0).room = 0;
    }
}
