//! What every protocol is given to prepare a transfer, and what it gives back.

use crate::{
    Error,
    connection::{CANCEL_GRACE, Connection, IdleTimeout},
    share::Share,
    stream::TransferStream,
};
use engine::Cancel;
use model::{Direction, Plan, Request, Startup, Transport, Warning};
use os::{Socket, options::Keepalive};
use session::ErrorCode;
use std::{
    panic::resume_unwind,
    sync::Arc,
    thread::{self, ScopedJoinHandle},
    time::{Duration, Instant},
};

/// An upload with no `--time` or `--bytes` stops here, so as not to fill someone's disk.
const DEFAULT_UPLOAD_BYTES: u64 = 1 << 30;
/// sshd starts to refuse connections when 10 have not logged in yet.
const MAX_CONCURRENT_LOGINS: usize = 6;

/// One connection, logged in and ready to move its share.
pub trait Channel: Send {
    fn share(&self) -> Share;

    fn tcp(&self) -> Option<Arc<Socket>>;

    /// How the far end names its software.
    fn server_program(&self) -> Option<String>;

    /// The CPU time so far of another process that carries the stream.
    fn helper_cpu(&self) -> Option<Duration> {
        None
    }

    /// Moves the share, or as much as `stream` allows. An upload returns once it is confirmed.
    fn transfer(&mut self, stream: &mut TransferStream) -> Result<(), Error>;

    /// Removes what the stream made at the far end, however the transfer went.
    fn clean_up(&mut self) -> Result<(), Error> {
        Ok(())
    }
}

pub struct Job<'a> {
    pub request: &'a Request,
    /// The request's plan, with what goodput chose filled in.
    pub plan: Plan,
    pub direction: Direction,
    /// Whether the same target serves the other direction too.
    pub bidirectional: bool,
    pub cancel: &'a Cancel,
    pub stopwatch: Stopwatch,
    pub warnings: Vec<Warning>,
    pub far_disk: Option<bool>,
}

impl<'a> Job<'a> {
    pub fn new(
        request: &'a Request,
        bidirectional: bool,
        cancel: &'a Cancel,
    ) -> Result<Self, Error> {
        let plan = request.plan.clone();
        let &[direction] = plan.direction.each() else {
            return Err(Error::unsupported("a file transfer goes one way at a time"));
        };
        let peers_only = [
            (plan.transport != Transport::Tcp, "a transport other than TCP"),
            (plan.input.is_some(), "a file to send"),
            (plan.blocks.is_some() || plan.burst.is_some(), "counting in blocks"),
            (plan.local_port.is_some() || plan.data_port.is_some(), "a fixed port"),
            (plan.server_affinity.is_some(), "pinning the server"),
        ];
        if let Some((_, what)) = peers_only.iter().find(|(given, _)| *given) {
            return Err(Error::unsupported(format!("{what} needs a test server as the target")));
        }
        let (stopwatch, warnings) = (Stopwatch::start(), Vec::new());
        Ok(Self {
            request,
            plan,
            direction,
            bidirectional,
            cancel,
            stopwatch,
            warnings,
            far_disk: None,
        })
    }

    pub fn warn(&mut self, code: &str, message: impl Into<String>) {
        self.warnings.push(Warning { code: code.into(), message: message.into() });
    }

    pub fn dialer(&self) -> Dialer {
        Dialer::new(&self.plan, self.cancel)
    }

    /// The shares of data that has no end of its own.
    pub fn unbounded_shares(&mut self, to_disk: bool) -> Vec<Share> {
        if self.plan.time.is_none() && self.plan.bytes.is_none() {
            self.plan.time = Some(Plan::DEFAULT_TIME);
            self.plan.bytes = to_disk.then_some(DEFAULT_UPLOAD_BYTES);
        }
        Share::split(self.plan.bytes, self.plan.streams)
    }

    /// The shares of a download. Where the server cannot start in the middle, or does not tell
    /// the size, every stream reads from the start.
    pub fn file_shares(&mut self, size: Option<u64>, ranges: bool) -> Result<Vec<Share>, Error> {
        if size == Some(0) {
            return Err(empty_file());
        }
        self.plan.bytes = size.into_iter().chain(self.plan.bytes).min();
        let mut shares = Share::split(self.plan.bytes, self.plan.streams);
        if shares.len() > 1 && !(ranges && size.is_some()) {
            let why = "the server does not offer parts of this file";
            if self.plan.output.is_some() {
                let advice = "so several streams cannot fill one --output; leave out --streams";
                return Err(Error::unsupported(format!("{why}, {advice}")));
            }
            self.warn("no-ranges", format!("{why}, so each stream read it from the start"));
            shares.iter_mut().for_each(|share| share.offset = 0);
        }
        Ok(shares)
    }
}

pub fn empty_file() -> Error {
    Error::unsupported("the file is empty, so there is nothing to measure; name a larger one")
}

/// Makes connections with the plan's socket options.
#[derive(Clone)]
pub struct Dialer {
    pub plan: Plan,
    pub idle_timeout: IdleTimeout,
}

impl Dialer {
    pub fn new(plan: &Plan, cancel: &Cancel) -> Self {
        Self {
            plan: plan.clone(),
            idle_timeout: IdleTimeout {
                timeout: plan.timeout,
                max_outage: plan.max_outage(),
                test_time: plan.time.map(|time| time + plan.omit),
                cancel: cancel.clone(),
            },
        }
    }

    pub fn socket(&self, host: &str, port: u16) -> Result<Socket, Error> {
        // Removing an upload after Ctrl-C may take a new connection.
        let began = Instant::now();
        let stop = || self.idle_timeout.cancel.is_cancelled() && began.elapsed() > CANCEL_GRACE;
        let mut dialer = os::connect::Dialer::for_stream(&self.plan, 0);
        // FTP's control connection is idle throughout a transfer, and a NAT would forget it.
        let minute = Some(Duration::from_secs(60));
        dialer.options.keepalive = Some(Keepalive { idle: minute, interval: minute, count: None });
        dialer.connect_host(host, port, &stop).map_err(Error::from).map_err(|error| {
            match error.code() {
                ErrorCode::Refused => error.map(|error| {
                    format!("{error}; check the port, and that the server is running")
                }),
                _ => error,
            }
        })
    }

    pub fn connect(&self, host: &str, port: u16) -> Result<Connection, Error> {
        Connection::new(self.socket(host, port)?, self.idle_timeout.clone())
    }
}

/// Opens `count` more connections, a few at a time, or singly if a person may be asked to type.
pub fn open_connections<T: Send>(
    count: usize,
    serially: bool,
    open: impl Fn() -> Result<T, Error> + Sync,
) -> Result<Vec<T>, Error> {
    let mut opened = Vec::new();
    while opened.len() < count {
        let batch = (count - opened.len()).min(if serially { 1 } else { MAX_CONCURRENT_LOGINS });
        opened.extend(parallel_map(vec![(); batch], |()| open())?);
    }
    Ok(opened)
}

/// Does `step` for every item at the same time, so that round trips do not add up.
pub fn parallel_map<T: Send, U: Send>(
    items: Vec<T>,
    step: impl Fn(T) -> Result<U, Error> + Sync,
) -> Result<Vec<U>, Error> {
    thread::scope(|scope| {
        let threads: Vec<_> = items.into_iter().map(|item| scope.spawn(|| step(item))).collect();
        let join = |thread: ScopedJoinHandle<_>| thread.join().unwrap_or_else(|p| resume_unwind(p));
        threads.into_iter().map(join).collect()
    })
}

/// Shares the time before the first byte out among the steps of a [`Startup`].
pub struct Stopwatch {
    since: Instant,
    pub startup: Startup,
}

impl Stopwatch {
    pub fn start() -> Self {
        Self { since: Instant::now(), startup: Startup::default() }
    }

    pub fn connected(&mut self) {
        self.lap(Instant::now(), |startup| &mut startup.connect_seconds);
    }

    pub fn logged_in(&mut self) {
        self.lap(Instant::now(), |startup| &mut startup.login_seconds);
    }

    /// Connections that opened side by side cannot be timed step by step, so their last step has it all.
    pub fn opened(&mut self, with_tls: bool) {
        if with_tls { self.logged_in() } else { self.connected() }
    }

    /// Time spent asking for the file, up to `now`.
    pub fn asked(&mut self, now: Instant) {
        self.lap(now, |startup| &mut startup.first_byte_seconds);
    }

    /// Leaves out what a real transfer would not have done.
    pub fn skip(&mut self) {
        self.since = Instant::now();
    }

    fn lap(&mut self, now: Instant, step: fn(&mut Startup) -> &mut Option<f64>) {
        *step(&mut self.startup).get_or_insert(0.0) += (now - self.since).as_secs_f64();
        self.since = now;
    }
}
