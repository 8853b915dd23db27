//! Routes each datagram from a new source to the session or protocol that it belongs to.

use super::{Context, Delivery, Listening};
use crate::PROTOCOLS;
use os::{
    Socket,
    udp_port::{Arrival, UdpPort},
};
use std::{
    collections::HashMap,
    net::SocketAddr,
    sync::{Arc, Weak, atomic::Ordering},
    time::{Duration, Instant},
};

/// Makes tests of datagrams that come with no control connection. It runs on the listener's
/// thread, and never blocks.
pub(crate) trait DatagramService {
    fn arrival(&mut self, context: &Context, port: &UdpPort, arrival: Arrival);

    /// Called after each round of reading, which may have left the port empty.
    fn begin_tests(&mut self, context: &Arc<Context>, port_is_empty: bool);
}

/// How long after its last sign of life a finished stream's source stays known.
const SOURCE_TTL: Duration = Duration::from_secs(5);

pub(super) struct Router {
    context: Arc<Context>,
    port: Arc<UdpPort>,
    at: Listening,
    service: Option<Box<dyn DatagramService>>,
    /// Sources given to sessions. Their late datagrams reach the listener
    /// once the stream's socket is closed, and must not look like a new test.
    given: HashMap<SocketAddr, (Weak<Socket>, Instant)>,
    swept: Instant,
    delivered: u64,
}

impl Router {
    pub fn new(context: Arc<Context>, port: Arc<UdpPort>, at: Listening) -> Self {
        let mut served =
            PROTOCOLS.iter().filter(|protocol| context.config.serves(protocol.scheme()));
        let service = served.find_map(|protocol| protocol.datagram_service());
        Self {
            context,
            port,
            at,
            service,
            given: HashMap::new(),
            swept: Instant::now(),
            delivered: 0,
        }
    }

    pub fn route(&mut self, ready: bool) {
        let now = Instant::now();
        if now - self.swept > SOURCE_TTL / 5 {
            self.swept = now;
            self.given.retain(|_, (socket, seen)| {
                *seen = if socket.strong_count() > 0 { now } else { *seen };
                now - *seen < SOURCE_TTL
            });
        }
        let dry = self.drain(ready);
        self.service.iter_mut().for_each(|service| service.begin_tests(&self.context, dry));
    }

    /// Returns whether the port has run dry.
    fn drain(&mut self, ready: bool) -> bool {
        // Bounded, so that a flood cannot starve the other ports.
        for _ in 0..if ready { 256 } else { 1 } {
            match self.port.receive() {
                Ok(Some(arrival)) if self.context.config.limits.allows(arrival.from.ip()) => {
                    self.pass_on(arrival)
                }
                Ok(None) => return true,
                // A denied source, or an ICMP error about something sent earlier.
                Ok(Some(_)) | Err(_) => {}
            }
        }
        false
    }

    fn pass_on(&mut self, arrival: Arrival) {
        let port = self.at.address.port();
        let key = PROTOCOLS.iter().find_map(|protocol| protocol.claim_for(&arrival, port));
        match (key, self.given.get_mut(&arrival.from)) {
            // Sent before the stream had its socket.
            (_, Some((socket, _))) if socket.strong_count() > 0 => {}
            (Some(key), _) if self.context.claims.is_held(&key) => {
                if let Some(delivery) = self.dedicate(arrival) {
                    self.context.claims.deliver(&key, delivery);
                }
            }
            (Some(key), None) => {
                if let Some(key) = self.context.claims.sole_match(key)
                    && let Some(delivery) = self.dedicate(arrival)
                {
                    self.context.claims.offer(&key, delivery);
                }
            }
            (Some(_), Some(_)) => {}
            (None, Some((_, seen))) => *seen = Instant::now(),
            (None, None) => {
                if let Some(service) = &mut self.service {
                    service.arrival(&self.context, &self.port, arrival);
                }
            }
        }
    }

    fn dedicate(&mut self, arrival: Arrival) -> Option<Delivery> {
        match self.port.dedicate(&arrival) {
            Ok(socket) => {
                let socket = Arc::new(socket);
                self.given.insert(arrival.from, (Arc::downgrade(&socket), Instant::now()));
                self.delivered += 1;
                Some(Delivery { socket, order: self.delivered, first: arrival.data })
            }
            Err(error) => {
                let is_shortage = self.port.socket().try_clone().is_err();
                self.context.turned_away.fetch_add(is_shortage.into(), Ordering::Relaxed);
                let reason = format!("cannot open a UDP socket: {}", os::describe(&error));
                self.context.refused(arrival.from, reason);
                None
            }
        }
    }
}
