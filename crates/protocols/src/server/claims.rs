//! How a session gets its data streams, which arrive at ports that all tests share.

use crate::lock;
use engine::Cancel;
use model::{Scheme, Transport};
use os::Socket;
use std::{
    collections::{HashMap, hash_map::Entry},
    net::IpAddr,
    sync::{
        Arc, Condvar, Mutex, PoisonError,
        mpsc::{self, Receiver, SyncSender},
    },
    time::{Duration, Instant},
};
use wire::iperf3::{Cookie, extension::Token};

/// Which arrivals a session expects. One session at a time holds a key, which is how tests whose
/// streams carry no name are kept apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum ClaimKey {
    /// iperf3's TCP streams. The cookie has been read from them.
    Cookie(Cookie),
    /// goodput's UDP streams, from the address of the control connection.
    Token(Token, IpAddr),
    /// Streams that carry no name, known by their protocol and where they come from.
    Source { scheme: Scheme, transport: Transport, port: u16, from: IpAddr },
    /// TCP streams that say nothing, because they will only receive.
    Silent { port: u16, from: IpAddr },
    /// A port's one listener for another transport. Its holder accepts the streams itself.
    Listener(Transport, u16),
}

#[derive(Debug)]
pub struct Delivery {
    /// Blocking and connected.
    pub socket: Arc<Socket>,
    /// Rises in order of arrival, in which deliveries may not be.
    pub order: u64,
    /// For UDP, the datagram that opened the stream.
    pub first: Vec<u8>,
}

#[derive(Debug, Default)]
pub(super) struct Claims {
    held: Mutex<HashMap<ClaimKey, SyncSender<Delivery>>>,
    released: Condvar,
}

impl Claims {
    /// Waits while another session holds `key`. `None` after `timeout` or a cancel.
    pub fn claim(
        self: &Arc<Self>,
        key: ClaimKey,
        timeout: Duration,
        cancel: &Cancel,
    ) -> Option<Claim> {
        const MAX_WAITING: usize = 2 * model::Plan::MAX_STREAMS as usize;
        let deadline = Instant::now() + timeout;
        let mut held = lock(&self.held);
        loop {
            if let Entry::Vacant(entry) = held.entry(key) {
                let (sender, deliveries) = mpsc::sync_channel(MAX_WAITING);
                entry.insert(sender);
                return Some(Claim { claims: self.clone(), key, deliveries });
            } else if Instant::now() >= deadline || cancel.is_cancelled() {
                return None;
            }
            held = self
                .released
                .wait_timeout(held, Cancel::CHECK_EVERY)
                .unwrap_or_else(PoisonError::into_inner)
                .0;
        }
    }

    pub fn is_held(&self, key: &ClaimKey) -> bool {
        lock(&self.held).contains_key(key)
    }

    /// Returns whether a session holds `key`. One with too many waiting already loses this one.
    pub fn deliver(&self, key: &ClaimKey, delivery: Delivery) -> bool {
        lock(&self.held).get(key).map(|session| session.try_send(delivery)).is_some()
    }
}

/// Dropping it frees the key.
#[derive(Debug)]
pub struct Claim {
    claims: Arc<Claims>,
    key: ClaimKey,
    deliveries: Receiver<Delivery>,
}

impl Claim {
    pub fn next(&self, timeout: Duration) -> Option<Delivery> {
        self.deliveries.recv_timeout(timeout).ok()
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        lock(&self.claims.held).remove(&self.key);
        self.claims.released.notify_all();
    }
}
