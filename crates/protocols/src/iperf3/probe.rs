//! Round trips on a connection of their own, before the load and beside it.
//!
//! It is TCP so that it passes wherever the test does and leaves a UDP test's counts alone. An
//! exchange in which either end retransmitted timed a timer, not the path, and is left out.

use engine::{ByteStream, Cancel, Downsampled};
use model::{Latency, LatencySource, Plan, Quantiles};
use os::Socket;
use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

const STACK_BYTES: usize = 128 * 1024;
const GAP_MILLIS: std::ops::RangeInclusive<u32> = 20..=1000;

/// Very short tests are over before a probe could say anything, and should start at once.
pub(super) fn is_worthwhile(plan: &Plan) -> bool {
    let long_enough = plan.time.is_none_or(|time| time >= Duration::from_millis(200));
    plan.max_latency.is_some()
        || (long_enough && plan.amount_bytes().is_none_or(|bytes| bytes >= 1 << 20))
}

fn retransmits(socket: &Socket) -> u8 {
    os::tcp_info::read(socket).map_or(0, |info| info.retransmits as u8)
}

/// One byte, or `None` at the end or when `give_up` says so.
fn read_byte(socket: &Socket, give_up: impl Fn() -> bool) -> Option<u8> {
    let mut byte = [0];
    while !give_up() {
        match socket.receive(&mut byte, true) {
            Ok(1) => return Some(byte[0]),
            Err(error) if os::is_retry(&error) => {}
            _ => break,
        }
    }
    None
}

/// A thread on the probe's socket, which ends when this is dropped.
pub(super) struct Running<T> {
    socket: Arc<Socket>,
    stop: Cancel,
    thread: Option<JoinHandle<T>>,
}

impl<T: Send + 'static> Running<T> {
    fn spawn(
        socket: Arc<Socket>,
        body: impl FnOnce(&Socket, &Cancel) -> T + Send + 'static,
    ) -> io::Result<Self> {
        let stop = Cancel::new();
        let shared = (socket.clone(), stop.clone());
        let thread = thread::Builder::new()
            .name("probe".into())
            .stack_size(STACK_BYTES)
            .spawn(move || body(&shared.0, &shared.1))?;
        Ok(Self { socket, stop, thread: Some(thread) })
    }
}

impl<T> Running<T> {
    fn join(&mut self) -> Option<T> {
        self.stop.cancel();
        self.socket.finish_receiving();
        self.thread.take().inspect(|thread| thread.thread().unpark())?.join().ok()
    }
}

impl<T> Drop for Running<T> {
    fn drop(&mut self) {
        self.join();
    }
}

/// The server's end: answers each byte with the count of its own retransmits so far.
pub(super) fn echo(socket: Arc<Socket>) -> io::Result<Running<()>> {
    socket.prepare()?;
    socket.set_tcp_nodelay(true)?;
    Running::spawn(socket, |socket, stop| {
        while read_byte(socket, || stop.is_cancelled()).is_some()
            && socket.send(&[retransmits(socket)]).is_ok()
        {}
    })
}

/// The client's end, between exchanges.
#[derive(Default)]
struct Exchanges {
    far_retransmits: u8,
    /// The last round trip. Only the next answer tells whether its answer was a retransmit.
    unconfirmed: Option<Duration>,
    seconds: Downsampled,
}

impl Exchanges {
    fn exchange(&mut self, socket: &Socket, give_up: impl Fn() -> bool) -> Option<()> {
        let (own_before, began) = (retransmits(socket), Instant::now());
        socket.send(&[0]).ok()?;
        let far = read_byte(socket, give_up)?;
        let took = began.elapsed();
        if let Some(earlier) = self.unconfirmed.take().filter(|_| far == self.far_retransmits) {
            self.seconds.push(earlier.as_secs_f64());
        }
        self.far_retransmits = far;
        self.unconfirmed = (retransmits(socket) == own_before).then_some(took);
        Some(())
    }
}

pub(super) struct Probe {
    idle: Option<Quantiles>,
    socket: Arc<Socket>,
    gap_millis: Arc<AtomicU32>,
    loaded: Option<Running<Downsampled>>,
}

impl Probe {
    /// Measures the idle path, in a few round trips.
    pub fn begin(socket: Arc<Socket>, timeout: Duration, cancel: &Cancel) -> Option<Self> {
        const EXCHANGES: std::ops::Range<u32> = 3..11;
        const ENOUGH: Duration = Duration::from_millis(100);
        socket.prepare().ok()?;
        let (began, mut exchanges) = (Instant::now(), Exchanges::default());
        for count in 0..EXCHANGES.end {
            if count >= EXCHANGES.start && began.elapsed() >= ENOUGH {
                break;
            }
            exchanges
                .exchange(&socket, || cancel.is_cancelled() || began.elapsed() > timeout / 2)?;
            // The first also waits for the server to take up the connection.
            exchanges.unconfirmed = exchanges.unconfirmed.filter(|_| count > 0);
        }
        let idle = Quantiles::of(
            exchanges.seconds.values().chain(exchanges.unconfirmed.map(|time| time.as_secs_f64())),
        );
        Some(Self { idle, socket, gap_millis: Arc::new(AtomicU32::new(100)), loaded: None })
    }

    /// Begins to measure under load, once `omit` has passed.
    pub fn start(&mut self, omit: Duration) {
        let gap_millis = self.gap_millis.clone();
        let measure = move |socket: &Socket, stop: &Cancel| {
            let (mut exchanges, mut last) = (Exchanges::default(), Instant::now() + omit);
            while !stop.is_cancelled() {
                let due = last + Duration::from_millis(gap_millis.load(Ordering::Relaxed).into());
                if let Some(left) = due.checked_duration_since(Instant::now()) {
                    thread::park_timeout(left.min(Duration::from_millis(100)));
                    continue;
                }
                last = Instant::now();
                if exchanges.exchange(socket, || stop.is_cancelled()).is_none() {
                    break;
                }
            }
            exchanges.seconds
        };
        // Without a thread the test still runs, and TCP's own estimate stands in.
        self.loaded = Running::spawn(self.socket.clone(), measure).ok();
    }

    /// Spaces the exchanges so that they take at most 0.05% of a link that the test fills.
    pub fn follow(&self, bytes_per_second: f64) {
        const EXCHANGE_BYTES: f64 = 140.0;
        let millis = (1000.0 * EXCHANGE_BYTES / (0.0005 * bytes_per_second)) as u32;
        self.gap_millis
            .store(millis.clamp(*GAP_MILLIS.start(), *GAP_MILLIS.end()), Ordering::Relaxed);
    }

    pub fn finish(mut self) -> Latency {
        let loaded = self
            .loaded
            .as_mut()
            .and_then(Running::join)
            .and_then(|seconds| Quantiles::of(seconds.values()));
        Latency { source: LatencySource::Probe, idle: self.idle, loaded }
    }
}
