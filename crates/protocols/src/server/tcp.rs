//! Accepts TCP connections, and passes each to the protocol that its first bytes show.

use super::{Connection, Context};
use crate::{PROTOCOLS, registry};
use model::Scheme;
use os::Socket;
use session::Refusal;
use std::{
    io,
    net::SocketAddr,
    sync::{Arc, atomic::Ordering},
    thread,
    time::{Duration, Instant},
};
use wire::{Opening, iperf3::Cookie};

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
            reject(&socket, scheme);
            return context.refused(remote, Refusal::Address);
        }
        self.accepted += 1;
        let order = self.accepted;
        context.pending.enter(remote, socket.clone(), context.config.limits.pending);
        let connection =
            Connection { socket: socket.clone(), local, remote, port_scheme: scheme, order };
        let spawned = self.context.spawn(move || {
            serve(&context, connection);
            context.pending.leave(remote);
        });
        if let Err(error) = spawned {
            self.context.pending.leave(remote);
            self.context.pending.evict();
            reject(&socket, scheme);
            self.context
                .refused(remote, format_args!("cannot start a thread: {}", os::describe(&error)));
        }
    }

    fn recover(&mut self, listener: &Socket, scheme: Scheme, error: &io::Error) {
        // An iperf2 client asks only once all its streams are connected, and can then be told why
        // it is refused. Until then the rest of them wait in the listener's backlog.
        const TIME_TO_ASK: Duration = Duration::from_millis(500);
        const PAUSE: Duration = Duration::from_millis(2);
        if self.context.pending.longest_wait().is_some_and(|waited| waited < TIME_TO_ASK) {
            return thread::sleep(PAUSE);
        }
        self.context.notice(format_args!("cannot accept a connection: {}", os::describe(error)));
        if !self.context.pending.evict() {
            self.spare = None;
            if let Ok(Some((socket, _))) = os::listen::accept(listener) {
                self.context.turned_away.fetch_add(1, Ordering::Relaxed);
                reject(&socket, scheme);
            }
            self.spare = listener.try_clone().ok();
        }
        // An evicted connection's thread needs a moment to let go of it.
        thread::sleep(PAUSE);
    }
}

fn reject(socket: &Socket, scheme: Scheme) {
    if let Some(word @ [_, ..]) = registry::find(scheme).map(|protocol| protocol.rejection()) {
        let _ = socket.send(word);
    }
}

fn serve(context: &Arc<Context>, connection: Connection) {
    if PROTOCOLS.iter().any(|protocol| protocol.accept(context, &connection)) {
        return;
    }
    let timeout = context.config.local.timeout;
    let Some(opening) = read_opening(&connection.socket, timeout, connection.port_scheme) else {
        return;
    };
    let left = PROTOCOLS
        .iter()
        .try_fold(connection, |connection, protocol| protocol.serve(context, connection, opening));
    // Health checks are routine, and not worth a line in the log.
    if let Some(connection) = left.filter(|_| opening != Opening::Http) {
        context.refused(connection.remote, "it speaks no protocol that this server serves");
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
