//! How a session gets its data streams, which arrive at ports that all tests share.

use crate::lock;
use engine::Cancel;
use model::{Scheme, Transport};
use os::Socket;
use std::{
    collections::{HashMap, hash_map::Entry},
    net::{IpAddr, SocketAddr},
    sync::{
        Arc, Condvar, Mutex, PoisonError,
        mpsc::{self, Receiver, SyncSender},
    },
    time::{Duration, Instant},
};
use wire::iperf3::{Cookie, extension::Token};

/// A NAT with several addresses may send a client's UDP from another than its control connection.
/// Such a stream is taken only if none comes from the client's own address in this time.
pub(crate) const OTHER_ADDRESS_WAIT: Duration = Duration::from_millis(200);

/// Which arrivals a session expects. One session at a time holds a key, which is how tests whose
/// streams carry no name are kept apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum ClaimKey {
    /// iperf3's TCP streams. The cookie has been read from them.
    Cookie(Cookie),
    /// goodput's UDP streams, from any address.
    Token(Token),
    /// Streams that carry no name, known by their protocol and where they come from.
    Source { scheme: Scheme, transport: Transport, port: u16, from: IpAddr },
    /// TCP streams that say nothing, because they will only receive.
    Silent { port: u16, from: IpAddr },
    /// A port's one listener for another transport. Its holder accepts the streams itself.
    Listener(Transport, u16),
    /// A client's port, which can receive one test at a time. Nothing arrives for its holder.
    Destination(Transport, SocketAddr),
}

impl ClaimKey {
    fn differs_only_in_address(self, other: Self) -> bool {
        match (self, other) {
            (Self::Source { scheme, transport, port, .. }, Self::Source { from, .. }) => {
                other == Self::Source { scheme, transport, port, from }
            }
            _ => false,
        }
    }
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

#[derive(Debug)]
struct Holder {
    session: SyncSender<Delivery>,
    /// A stream from another address, and when it came.
    candidate: Option<(Delivery, Instant)>,
    /// Whether the session has taken one, and so takes the next at once.
    behind_nat: bool,
}

#[derive(Debug, Default)]
pub(super) struct Claims {
    held: Mutex<HashMap<ClaimKey, Holder>>,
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
                let (session, deliveries) = mpsc::sync_channel(MAX_WAITING);
                entry.insert(Holder { session, candidate: None, behind_nat: false });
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
        let mut held = lock(&self.held);
        let Some(holder) = held.get_mut(key) else { return false };
        holder.candidate = None;
        let _ = holder.session.try_send(delivery);
        true
    }

    /// The key of the one session that expects the same from another address, and has room for it.
    pub fn sole_match(&self, key: ClaimKey) -> Option<ClaimKey> {
        let held = lock(&self.held);
        let mut matches = held.iter().filter(|(other, _)| key.differs_only_in_address(**other));
        let (key, holder) = matches.next()?;
        (matches.next().is_none() && holder.candidate.is_none()).then_some(*key)
    }

    /// Delivers a stream from another address than that of `key`: see [`OTHER_ADDRESS_WAIT`].
    pub fn offer(&self, key: &ClaimKey, delivery: Delivery) {
        match lock(&self.held).get_mut(key) {
            Some(holder) if holder.behind_nat => _ = holder.session.try_send(delivery),
            Some(holder) => holder.candidate = Some((delivery, Instant::now())),
            None => {}
        }
    }

    fn take_candidate(&self, key: &ClaimKey) -> Option<Delivery> {
        let mut held = lock(&self.held);
        let holder = held.get_mut(key)?;
        let (delivery, _) =
            holder.candidate.take_if(|(_, at)| at.elapsed() >= OTHER_ADDRESS_WAIT)?;
        holder.behind_nat = true;
        Some(delivery)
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
        self.deliveries.recv_timeout(timeout).ok().or_else(|| self.claims.take_candidate(&self.key))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        lock(&self.claims.held).remove(&self.key);
        self.claims.released.notify_all();
    }
}
