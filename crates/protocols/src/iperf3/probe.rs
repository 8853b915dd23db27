//! Round trips on a connection of their own, before the load and beside it.
//!
//! It is TCP so that it passes wherever the test does and leaves a UDP test's counts alone. An
//! exchange in which either end retransmitted timed a timer, not the path, and is left out.

use super::one_way::{Exchange, added_delay};
use engine::{
    ByteStream, Cancel, Downsampled, RoundTrips,
    transactions::{GiveUp, receive_all, send_all},
};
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
/// Before the rate is known.
const FIRST_GAP_MILLIS: u32 = 60;
/// The request that has the server add its time to the answer.
const ASKS_FOR_TIME: u8 = 1;
/// Linux waits this long, beyond the round trip, before it retransmits.
const MIN_RETRANSMIT_DELAY: f64 = 0.2;

/// Very short tests are over before a probe could say anything, and should start at once.
pub(super) fn is_worthwhile(plan: &Plan) -> bool {
    let long_enough = plan.time.is_none_or(|time| time >= Duration::from_millis(200));
    let is_wanted = plan.max_latency.is_some()
        || (long_enough && plan.amount_bytes().is_none_or(|bytes| bytes >= 1 << 20));
    is_wanted && !plan.has_transactions()
}

fn retransmits(socket: &Socket) -> u8 {
    os::tcp_info::read(socket).map_or(0, |info| info.retransmits as u8)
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

/// The server's end: answers each byte with the count of its own retransmits so far and, if asked,
/// the nanoseconds on its clock.
pub(super) fn echo(socket: Arc<Socket>) -> io::Result<Running<io::Result<()>>> {
    socket.prepare()?;
    socket.set_tcp_nodelay(true)?;
    Running::spawn(socket, |socket, stop| {
        let (zero, stopped, mut request, mut answer) =
            (Instant::now(), || stop.is_cancelled(), [0], [0; 9]);
        while !stopped() && receive_all(socket, &mut request, &stopped)? {
            answer[1..].copy_from_slice(&(zero.elapsed().as_nanos() as u64).to_be_bytes());
            answer[0] = retransmits(socket);
            send_all(socket, &answer[..if request[0] == ASKS_FOR_TIME { 9 } else { 1 }], &stopped)?;
        }
        Ok(())
    })
}

/// The client's end, between exchanges.
#[derive(Clone, Copy)]
struct Exchanges {
    zero: Instant,
    far_clock: bool,
    far_retransmits: u8,
    /// The last round trip that counted.
    last: Option<f64>,
    /// One so much longer that its answer may have been a retransmit, which only the next tells.
    unconfirmed: Option<Exchange>,
}

impl Exchanges {
    /// Makes one, and gives those that now count.
    fn exchange(&mut self, socket: &Socket, give_up: GiveUp) -> Option<[Option<Exchange>; 2]> {
        let (own_before, began, mut answer) = (retransmits(socket), Instant::now(), [0; 9]);
        let (request, length) = if self.far_clock { (ASKS_FOR_TIME, 9) } else { (0, 1) };
        socket.send(&[request]).ok()?;
        receive_all(socket, &mut answer[..length], give_up).ok()?.then_some(())?;
        let (round_trip, at) = (began.elapsed().as_secs_f64(), (began - self.zero).as_secs_f64());
        let [far, time @ ..] = answer;
        let up = self.far_clock.then(|| u64::from_be_bytes(time) as f64 / 1e9 - at);
        let earlier = self.unconfirmed.take().filter(|_| far == self.far_retransmits);
        self.far_retransmits = far;
        self.last = earlier.map(|one| one.round_trip).or(self.last);
        self.unconfirmed =
            (retransmits(socket) == own_before).then_some(Exchange { at, round_trip, up });
        let is_prompt = round_trip < self.last.unwrap_or(0.0) + MIN_RETRANSMIT_DELAY;
        let own = self.unconfirmed.take_if(|_| is_prompt);
        self.last = own.map(|one| one.round_trip).or(self.last);
        Some([earlier, own])
    }
}

pub(super) struct Probe {
    before: Vec<Exchange>,
    exchanges: Exchanges,
    socket: Arc<Socket>,
    gap_millis: Arc<AtomicU32>,
    interval: Option<Duration>,
    /// For the intervals of each direction.
    round_trips: Vec<Arc<RoundTrips>>,
    loaded: Option<Running<(Downsampled<Exchange>, u64)>>,
}

impl Probe {
    /// Measures the path before the load, in a few round trips.
    pub fn begin(
        socket: Arc<Socket>,
        far_clock: bool,
        plan: &Plan,
        cancel: &Cancel,
    ) -> Option<Self> {
        const EXCHANGES: std::ops::Range<u32> = 3..11;
        const ENOUGH: Duration = Duration::from_millis(100);
        socket.prepare().ok()?;
        let zero = Instant::now();
        let mut exchanges =
            Exchanges { zero, far_clock, far_retransmits: 0, last: None, unconfirmed: None };
        let give_up = || cancel.is_cancelled() || zero.elapsed() > plan.timeout / 2;
        // The first also waits for the server to take up the connection.
        exchanges.exchange(&socket, &give_up)?;
        let (first_ended, mut before) = (zero.elapsed().as_secs_f64(), Vec::new());
        for count in 1..EXCHANGES.end {
            if count >= EXCHANGES.start && zero.elapsed() >= ENOUGH {
                break;
            }
            before.extend(exchanges.exchange(&socket, &give_up)?.into_iter().flatten());
        }
        before.extend(exchanges.unconfirmed.take());
        before.retain(|one| one.at >= first_ended);
        let (gap_millis, interval) = (Arc::new(AtomicU32::new(FIRST_GAP_MILLIS)), plan.interval);
        Some(Self {
            before,
            exchanges,
            socket,
            gap_millis,
            interval,
            round_trips: Vec::new(),
            loaded: None,
        })
    }

    /// Where one direction's intervals will find the round trips.
    pub fn add_round_trips(&mut self) -> Arc<RoundTrips> {
        let round_trips = Arc::<RoundTrips>::default();
        self.round_trips.push(round_trips.clone());
        round_trips
    }

    /// Begins to measure under load. What it times within `omit` goes only to the intervals.
    pub fn start(&mut self, omit: Duration) {
        let (gap_millis, round_trips) = (self.gap_millis.clone(), self.round_trips.clone());
        let mut exchanges = self.exchanges;
        let measure = move |socket: &Socket, stop: &Cancel| {
            let (mut last, mut kept, mut is_first) = (Instant::now(), Downsampled::default(), true);
            let mut count = 0;
            let measured_from = (last + omit - exchanges.zero).as_secs_f64();
            while !stop.is_cancelled() {
                let gap =
                    if is_first { FIRST_GAP_MILLIS } else { gap_millis.load(Ordering::Relaxed) };
                let due = last + Duration::from_millis(gap.into());
                if let Some(left) = due.checked_duration_since(Instant::now()) {
                    thread::park_timeout(left.min(Duration::from_millis(50)));
                    continue;
                }
                (last, is_first) = (Instant::now(), false);
                let Some(counted) = exchanges.exchange(socket, &|| stop.is_cancelled()) else {
                    break;
                };
                for one in counted.into_iter().flatten() {
                    let time = Duration::from_secs_f64(one.round_trip);
                    round_trips.iter().for_each(|direction| direction.record(time));
                    if one.at >= measured_from {
                        // Long round trips come less often, so each counts for the time that it took up.
                        let millis = gap.max(time.as_millis() as u32);
                        (0..millis.div_ceil(*GAP_MILLIS.start())).for_each(|_| kept.push(one));
                        count += 1;
                    }
                }
            }
            (kept, count)
        };
        // Without a thread the test still runs, and TCP's own estimate stands in.
        self.loaded = Running::spawn(self.socket.clone(), measure).ok();
    }

    /// Spaces the exchanges so that they take 0.05% of a link that the test fills, or up to 0.3%
    /// where an interval would otherwise have none.
    pub fn follow(&self, bytes_per_second: f64) {
        const EXCHANGE_BYTES: f64 = 140.0;
        let millis = |share: f64| (1000.0 * EXCHANGE_BYTES / (share * bytes_per_second)) as u32;
        let for_intervals =
            self.interval.map_or(u32::MAX, |time| (time.as_millis() / 3).min(1000) as u32);
        let gap = match bytes_per_second > 0.0 {
            true => millis(0.0005).min(for_intervals.max(millis(0.003))),
            false => for_intervals,
        };
        self.gap_millis.store(gap.clamp(*GAP_MILLIS.start(), *GAP_MILLIS.end()), Ordering::Relaxed);
    }

    pub fn finish(mut self) -> Latency {
        let (loaded, samples) = self.loaded.as_mut().and_then(Running::join).unwrap_or_default();
        let [before, under_load] = [&self.before[..], loaded.values()]
            .map(|all| Quantiles::of(all.iter().map(|one| one.round_trip)));
        let under_load = under_load.map(|quantiles| Quantiles { samples, ..quantiles });
        let added = added_delay(&self.before, loaded.values());
        Latency { added, ..Latency::new(LatencySource::Probe, before, under_load) }
    }
}
