//! Finds the streams that make one test. Nothing on the wire ties them together, except that they
//! come from one address at one moment with one header.

use super::{datagrams::Lead, intake::Answer};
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
    Udp { lead: Lead, answer: Arc<Answer> },
}

#[derive(PartialEq)]
struct Key {
    local: SocketAddr,
    remote: IpAddr,
    kind: Discriminant<Kind>,
    header: Header,
}

struct Door {
    key: Key,
    closes: Instant,
    room: u32,
    waiting: Vec<Incoming>,
    notify: Notify,
}

/// The tests that still take streams. A key holds the local port, so servers never mix.
static DOORS: Mutex<Vec<Weak<Mutex<Door>>>> = Mutex::new(Vec::new());

/// One test's streams, as they arrive.
pub(super) struct Gathering(Arc<Mutex<Door>>);

/// Hands a stream to the test that it belongs to, or else begins a new one.
pub(super) fn join(context: &Context, incoming: Incoming) -> Option<Gathering> {
    let key = Key {
        local: incoming.local,
        remote: incoming.remote.ip(),
        kind: discriminant(&incoming.kind),
        header: Header { trip_start: None, ..incoming.header.clone() },
    };
    let mut doors = lock(&DOORS);
    doors.retain(|door| door.upgrade().is_some_and(|door| lock(&door).is_open()));
    for door in doors.iter().filter_map(Weak::upgrade) {
        let mut door = lock(&door);
        if door.key == key && door.is_open() {
            door.room -= 1;
            door.waiting.push(incoming);
            door.notify.wake();
            return None;
        }
    }
    let (streams, wait) = match key.header.streams {
        Some(streams) => (streams, STATED_WAIT),
        None => (context.config.limits.streams, UNSTATED_WAIT),
    };
    let (room, closes) = (streams.saturating_sub(1), Instant::now() + wait);
    let door = Door { key, closes, room, waiting: vec![incoming], notify: Notify::new() };
    let door = Arc::new(Mutex::new(door));
    doors.push(Arc::downgrade(&door));
    Some(Gathering(door))
}

impl Door {
    fn is_open(&self) -> bool {
        self.room > 0 && Instant::now() < self.closes
    }
}

impl Gathering {
    /// It rings when a stream arrives.
    pub fn notify(&self) -> Notify {
        lock(&self.0).notify.clone()
    }

    /// The streams that have arrived since the last call, and whether more may follow.
    pub fn take(&self) -> (Vec<Incoming>, bool) {
        let mut door = lock(&self.0);
        (std::mem::take(&mut door.waiting), door.is_open())
    }

    /// Leaves whatever comes next to a new test.
    pub fn close(&self) {
        lock(&self.0).room = 0;
    }
}
