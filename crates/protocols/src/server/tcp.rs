//! Accepts TCP connections, and passes each to the protocol that its first bytes show.

use super::{ClaimKey, Connection, Context, Delivery, Refusal};
use crate::{iperf2, iperf3, nuttcp};
use model::Scheme;
use os::Socket;
use std::{
    io::{self, Read},
    net::SocketAddr,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};
use wire::{
    Opening,
    iperf3::{Cookie, State},
};

pub(super) struct Acceptor {
    context: Arc<Context>,
    accepted: u64,
    /// Given up when descriptors run out, so that one client can be told, and not left waiting.
    spare: Option<Socket>,
}

impl Acceptor {
    pub fn new(context: Arc<Context>) -> Self {
        Self { context, accepted: 0, spare: None }
    }

    pub fn accept(&mut self, listener: &Socket, scheme: Scheme) {
        // Bounded, so that one busy port cannot starve the others.
        for _ in 0..64 {
            if self.spare.is_none() {
                self.spare = listener.try_clone().ok();
            }
            match os::listen::accept(listener) {
                Ok(Some((socket, remote))) => self.dispatch(Arc::new(socket), remote, scheme),
                Ok(None) => return,
                Err(error) => return self.recover(listener, scheme, &error),
            }
        }
    }

    fn dispatch(&mut self, socket: Arc<Socket>, remote: SocketAddr, scheme: Scheme) {
        let context = self.context.clone();
        let Some(local) = os::local_address(&socket) else { return };
        if !context.config.limits.allows(remote.ip()) {
            turn_away(&socket, scheme);
            return context.refused(remote, Refusal::Address);
        }
        self.accepted += 1;
        let order = self.accepted;
        context.lobby.enter(remote, socket.clone(), context.config.limits.pending);
        let connection = Connection { socket: socket.clone(), local, remote };
        let spawned = self.context.spawn(move || {
            greet(&context, connection, scheme, order);
            context.lobby.leave(remote);
        });
        if let Err(error) = spawned {
            self.context.lobby.leave(remote);
            self.context.lobby.evict();
            turn_away(&socket, scheme);
            self.context
                .refused(remote, format_args!("cannot start a thread: {}", os::describe(&error)));
        }
    }

    fn recover(&mut self, listener: &Socket, scheme: Scheme, error: &io::Error) {
        self.context.notice(format_args!("cannot accept a connection: {}", os::describe(error)));
        if !self.context.lobby.evict() {
            self.spare = None;
            if let Ok(Some((socket, _))) = os::listen::accept(listener) {
                turn_away(&socket, scheme);
            }
            self.spare = listener.try_clone().ok();
        }
        // An evicted connection's thread needs a moment to let go of it.
        thread::sleep(Duration::from_millis(2));
    }
}

/// Only iperf3 has a word for "no" that needs no conversation.
fn turn_away(socket: &Socket, scheme: Scheme) {
    if scheme == Scheme::Iperf3 {
        let _ = socket.send(&[State::AccessDenied as u8]);
    }
}

fn greet(context: &Arc<Context>, connection: Connection, port_scheme: Scheme, order: u64) {
    if port_scheme == Scheme::Http {
        return context.observer.http(context, &connection);
    }
    let (port, from) = (connection.local.port(), connection.remote.ip());
    let deliver = |key| {
        let delivery = Delivery { socket: connection.socket.clone(), order, first: Vec::new() };
        context.claims.deliver(&key, delivery)
    };
    // A nuttcp client that will only receive says nothing. Every other client speaks at once.
    let silent = ClaimKey::NuttcpTcp { port, from, silent: true };
    if context.claims.is_held(&silent) {
        let wait = (2 * crate::round_trip(&connection.socket)).max(Duration::from_millis(20));
        if matches!(os::wait::readable(&connection.socket, wait), Ok(false)) && deliver(silent) {
            return;
        }
    }
    let Some(opening) = read_opening(&connection.socket, context.config.local.timeout, port_scheme)
    else {
        return;
    };
    let serves = |scheme| context.config.serves(scheme);
    match opening {
        Opening::Iperf3(cookie) if serves(Scheme::Iperf3) => {
            let consumed = (&*connection.socket).read_exact(&mut [0; Cookie::BYTES]).is_ok();
            if consumed && !deliver(ClaimKey::Cookie(cookie)) {
                iperf3::serve(context, connection, cookie);
            }
        }
        Opening::NuttcpControl if serves(Scheme::Nuttcp) => nuttcp::serve_tcp(context, connection),
        // With -s, nuttcp sends whatever it reads.
        Opening::NuttcpData | Opening::Unknown
            if deliver(ClaimKey::NuttcpTcp { port, from, silent: false }) => {}
        Opening::Iperf2 if serves(Scheme::Iperf2) => iperf2::serve_tcp(context, connection),
        Opening::Unknown | Opening::NuttcpData if port_scheme == Scheme::Iperf2 => {
            iperf2::serve_tcp(context, connection)
        }
        // Health checks are routine, and not worth a line in the log.
        Opening::Http => {}
        _ => context.refused(connection.remote, "it speaks no protocol that this server serves"),
    }
}

/// `None` for a connection that closes or stays silent.
fn read_opening(socket: &Socket, timeout: Duration, port_scheme: Scheme) -> Option<Opening> {
    // A few bytes and then nothing are a whole, tiny iperf2 test.
    const TINY_TEST_WAIT: Duration = Duration::from_secs(1);
    let mut deadline = Instant::now() + timeout;
    let mut first = [0; Cookie::BYTES];
    loop {
        let left = deadline.checked_duration_since(Instant::now()).filter(|left| !left.is_zero());
        socket.set_read_timeout(Some(left?.max(Duration::from_millis(1)))).ok()?;
        let length = match os::listen::peek(socket, &mut first) {
            Ok(0) => return None,
            Ok(length) => length,
            Err(error) if os::is_retry(&error) => continue,
            Err(_) => return None,
        };
        if let Some(opening) = wire::recognize(&first[..length]) {
            return socket.set_read_timeout(None).ok().map(|()| opening);
        }
        if port_scheme == Scheme::Iperf2 {
            deadline = deadline.min(Instant::now() + TINY_TEST_WAIT);
        }
        // What has arrived keeps the socket readable, so there is nothing to wait on.
        thread::sleep(Duration::from_millis(10));
        if Instant::now() >= deadline {
            return Some(Opening::Unknown);
        }
    }
}
