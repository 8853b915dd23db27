//! Passes each datagram from a new source to the session or protocol that it belongs to.

use super::{ClaimKey, Context, Delivery, Listening};
use crate::iperf2;
use model::Scheme;
use os::{
    Socket,
    udp_port::{Arrival, UdpPort},
};
use std::{
    collections::HashMap,
    net::SocketAddr,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};
use wire::iperf3::{datagram::HELLO, extension::StreamHello};

/// How long after its last sign of life a finished stream's source stays known.
const REMEMBER: Duration = Duration::from_secs(5);

pub(super) struct Router {
    context: Arc<Context>,
    port: Arc<UdpPort>,
    at: Listening,
    iperf2: iperf2::UdpService,
    /// Sources given to iperf3 and nuttcp sessions. Their late datagrams reach the listener
    /// once the stream's socket is closed, and must not look like a new iperf2 test.
    given: HashMap<SocketAddr, (Weak<Socket>, Instant)>,
    swept: Instant,
    delivered: u64,
}

impl Router {
    pub fn new(context: Arc<Context>, port: Arc<UdpPort>, at: Listening) -> Self {
        Self {
            context,
            port,
            at,
            iperf2: Default::default(),
            given: HashMap::new(),
            swept: Instant::now(),
            delivered: 0,
        }
    }

    pub fn route(&mut self, ready: bool) {
        let now = Instant::now();
        if now - self.swept > REMEMBER / 5 {
            self.swept = now;
            self.given.retain(|_, (socket, seen)| {
                *seen = if socket.strong_count() > 0 { now } else { *seen };
                now - *seen < REMEMBER
            });
        }
        let dry = self.drain(ready);
        self.iperf2.begin_tests(&self.context, dry);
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
        let (port, from) = (self.at.address.port(), arrival.from.ip());
        let key = match StreamHello::parse(&arrival.data) {
            Some(hello) => Some(ClaimKey::Token(hello.token, from)),
            None if wire::nuttcp::is_datagram_start(&arrival.data) => {
                Some(ClaimKey::NuttcpUdp { port, from })
            }
            None => {
                (arrival.data.len() == HELLO.len()).then_some(ClaimKey::Iperf3Udp { port, from })
            }
        };
        match (key, self.given.get_mut(&arrival.from)) {
            // Sent before the stream had its socket.
            (_, Some((socket, _))) if socket.strong_count() > 0 => {}
            (Some(key), _) if self.context.claims.is_held(&key) => self.give(key, arrival),
            (Some(_), _) => {}
            (None, Some((_, seen))) => *seen = Instant::now(),
            (None, None) if self.context.config.serves(Scheme::Iperf2) => {
                self.iperf2.arrival(&self.context, &self.port, arrival)
            }
            (None, None) => {}
        }
    }

    fn give(&mut self, key: ClaimKey, arrival: Arrival) {
        match self.port.dedicate(&arrival) {
            Ok(socket) => {
                let socket = Arc::new(socket);
                self.given.insert(arrival.from, (Arc::downgrade(&socket), Instant::now()));
                self.delivered += 1;
                self.context
                    .claims
                    .deliver(&key, Delivery { socket, order: self.delivered, first: arrival.data });
            }
            Err(error) => self.context.refused(
                arrival.from,
                format_args!("cannot open a UDP socket: {}", os::describe(&error)),
            ),
        }
    }
}
