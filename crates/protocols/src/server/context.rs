//! What a server offers its sessions.

use super::{
    Claim, ClaimKey, ClientIdentity, Config, Delivery, Listening, Measure, Observer, TestSlot,
    admission::{Admission, Sharing},
    claims::Claims,
    pending_connections::PendingConnections,
};
use crate::lock;
use engine::Cancel;
use model::{Plan, Request, Role, Scheme, Target};
use os::Socket;
use session::{Refusal, RunBuilder, Watcher};
use std::{
    fmt::Display,
    io,
    net::SocketAddr,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

/// An accepted TCP connection, blocking, with its first bytes still unread.
#[derive(Debug)]
pub struct Connection {
    pub socket: Arc<Socket>,
    pub local: SocketAddr,
    pub remote: SocketAddr,
    /// The protocol whose port it came to.
    pub port_scheme: Scheme,
    /// Rises in order of arrival.
    pub(super) order: u64,
}

/// Tests now, and refusals since the start.
#[derive(Debug, Clone, Copy)]
pub struct Load {
    pub running: usize,
    pub queued: usize,
    pub refusals: usize,
}

pub struct Context {
    pub config: Config,
    /// The server's own ports, where streams are had by [`Self::claim`].
    pub listening: Vec<Listening>,
    /// Set when the server is told to stop.
    pub cancel: Cancel,
    pub(super) measure: Measure,
    pub(crate) observer: Arc<dyn Observer>,
    refusals: AtomicUsize,
    /// Connections and UDP streams that were turned away for want of a descriptor.
    pub(crate) turned_away: AtomicUsize,
    admission: Arc<Admission>,
    pub(super) claims: Arc<Claims>,
    pub(super) pending: PendingConnections,
    /// Each session's thread holds a clone.
    threads: Arc<()>,
    /// When the current period began, and the notices in it.
    notices: Mutex<(Instant, u32)>,
}

impl Context {
    pub(super) fn new(
        config: Config,
        listening: Vec<Listening>,
        observer: Arc<dyn Observer>,
        cancel: Cancel,
        measure: Measure,
    ) -> Self {
        let (admission, claims, pending, threads, refusals) = Default::default();
        Self {
            config,
            listening,
            cancel,
            observer,
            measure,
            admission,
            claims,
            pending,
            threads,
            refusals,
            turned_away: AtomicUsize::new(0),
            notices: Mutex::new((Instant::now(), 0)),
        }
    }

    /// Runs `body` on a thread that the server waits for when it stops.
    pub fn spawn(&self, body: impl FnOnce() + Send + 'static) -> io::Result<()> {
        const STACK_BYTES: usize = 1024 * 1024;
        let alive = self.threads.clone();
        let counted = move || {
            body();
            drop(alive);
        };
        thread::Builder::new()
            .name("session".into())
            .stack_size(STACK_BYTES)
            .spawn(counted)
            .map(drop)
    }

    pub(super) fn has_threads(&self) -> bool {
        Arc::strong_count(&self.threads) > 1
    }

    /// Checks a test against the lists, the login and the limits, and waits for its turn. While
    /// it waits, `keep_waiting` is called with its place about every 50 ms. A refusal is logged.
    pub fn admit(
        &self,
        remote: impl Into<ClientIdentity>,
        plan: &Plan,
        logged_in: bool,
        keep_waiting: &mut dyn FnMut(u32) -> bool,
    ) -> Result<TestSlot, Refusal> {
        let exclusive = self.config.queue || plan.exclusive;
        let sharing = if exclusive { Sharing::Exclusive } else { Sharing::Shared };
        self.admit_as(sharing, remote.into(), plan, logged_in, keep_waiting)
    }

    /// The same for a watch, which never waits.
    pub(crate) fn admit_watch(
        &self,
        remote: ClientIdentity,
        plan: &Plan,
        logged_in: bool,
    ) -> Result<TestSlot, Refusal> {
        self.admit_as(Sharing::Background, remote, plan, logged_in, &mut |_| false)
    }

    fn admit_as(
        &self,
        sharing: Sharing,
        remote: ClientIdentity,
        plan: &Plan,
        logged_in: bool,
        keep_waiting: &mut dyn FnMut(u32) -> bool,
    ) -> Result<TestSlot, Refusal> {
        let limits = &self.config.limits;
        remote.address().into_iter().for_each(|address| self.pending.leave(address));
        // The lists hold IP prefixes.
        let allowed = remote.address().is_none_or(|address| limits.allows(address.ip()));
        let running = || if self.cancel.is_cancelled() { Err(Refusal::Stopping) } else { Ok(()) };
        let mut wait = |position| {
            running().and_then(|()| keep_waiting(position).then_some(()).ok_or(Refusal::Left))
        };
        let admitted = if !allowed {
            Err(Refusal::Address)
        } else if self.config.auth.is_some() && !logged_in {
            Err(Refusal::Authentication)
        } else {
            running()
                .and_then(|()| limits.check(plan))
                .and_then(|()| self.admission.admit(remote, plan, sharing, limits, &mut wait))
        };
        admitted.inspect_err(|refusal| self.refused(remote, refusal))
    }

    /// Says that a connection belongs to a test that was admitted before, so that it no longer
    /// counts as one that has not spoken.
    pub fn adopt(&self, remote: SocketAddr) {
        self.pending.leave(remote);
    }

    pub fn watch(&self) -> Box<dyn Watcher + Send> {
        self.observer.watch()
    }

    /// Begins the run of an admitted test.
    pub fn begin_run<'a>(
        &self,
        scheme: Scheme,
        plan: &Plan,
        local: SocketAddr,
        remote: SocketAddr,
        watcher: &'a mut dyn Watcher,
    ) -> RunBuilder<'a> {
        let request =
            Request::new(Target::new(scheme, local.ip().to_string(), local.port()), plan.clone());
        let mut builder = RunBuilder::new(Role::Server, remote.ip().to_string(), &request, watcher);
        builder.run.client.address = Some(remote);
        builder.run.end_mut(Role::Server).address = Some(local);
        builder
    }

    /// Asks for the streams that match `key`, waiting up to the server's timeout for another
    /// session to be done with it. Claim before telling the client to connect.
    pub fn claim(&self, key: ClaimKey) -> Option<Claim> {
        self.claims.claim(key, self.config.local.timeout, &self.cancel)
    }

    /// The same, but it waits for as long as `keep_waiting`, which is called about every 50 ms.
    pub(crate) fn claim_when_free(
        &self,
        key: ClaimKey,
        keep_waiting: &mut dyn FnMut() -> bool,
    ) -> Result<Claim, Refusal> {
        loop {
            match self.claims.claim(key, Cancel::CHECK_EVERY, &self.cancel) {
                Some(claim) => return Ok(claim),
                None if self.cancel.is_cancelled() => return Err(Refusal::Stopping),
                None if !keep_waiting() => return Err(Refusal::Left),
                None => {}
            }
        }
    }

    /// Hands a connection to the session that holds `key`. Returns whether there is one.
    pub(crate) fn deliver(&self, key: &ClaimKey, connection: &Connection) -> bool {
        let (socket, order) = (connection.socket.clone(), connection.order);
        self.claims.deliver(key, Delivery { socket, order, first: Vec::new() })
    }

    pub(crate) fn is_claimed(&self, key: &ClaimKey) -> bool {
        self.claims.is_held(key)
    }

    pub fn load(&self) -> Load {
        let (running, queued) = self.admission.counts();
        Load { running, queued, refusals: self.refusals.load(Ordering::Relaxed) }
    }

    pub fn refused(&self, remote: impl Into<ClientIdentity>, reason: impl Display) {
        self.refusals.fetch_add(1, Ordering::Relaxed);
        self.notice(format_args!("refused {}: {reason}", remote.into()));
    }

    /// Tells the operator, unless there have been too many notices lately.
    pub fn notice(&self, message: impl Display) {
        const PERIOD: Duration = Duration::from_secs(60);
        const MAX_NOTICES: u32 = 10;
        let mut notices = lock(&self.notices);
        if notices.0.elapsed() > PERIOD {
            *notices = (Instant::now(), 0);
        }
        notices.1 = notices.1.saturating_add(1);
        let count = notices.1;
        drop(notices);
        if count <= MAX_NOTICES {
            self.observer.notice(&message.to_string());
        } else if count == MAX_NOTICES + 1 {
            self.observer
                .notice("more refusals and faults follow; they are not logged for up to a minute");
        }
    }
}
