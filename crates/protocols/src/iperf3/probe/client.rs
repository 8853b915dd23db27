//! The client's end of the probe.

use super::{
    Running, datagrams, new_thread,
    one_way::Exchange,
    samples::Samples,
    stream::{Exchanges, MIN_RETRANSMIT_DELAY},
};
use crate::lock;
use engine::{ByteStream, Cancel, RoundTrips};
use model::{Latency, Plan, Transport};
use os::{Socket, connect::Dialer, options::SocketOptions};
use std::{
    cell::Cell,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};
use wire::iperf3::extension::Token;

const GAP_MILLIS: std::ops::RangeInclusive<u32> = 20..=500;
/// Before the rate is known.
const FIRST_GAP: Duration = Duration::from_millis(60);

#[derive(Default)]
struct Shared {
    samples: Mutex<Samples>,
    /// 0 once the load is over.
    gap_millis: AtomicU32,
    uses_datagrams: AtomicBool,
}

impl Shared {
    fn gap(&self) -> Option<Duration> {
        Some(Duration::from_millis(self.gap_millis.load(Relaxed).into()))
            .filter(|gap| !gap.is_zero())
    }
}

pub(in crate::iperf3) struct Probe {
    before: Vec<Exchange>,
    exchanges: Exchanges,
    socket: Arc<Socket>,
    /// How to reach the server with datagrams, if it answers those.
    udp: Option<(Dialer, Token)>,
    interval: Option<Duration>,
    shared: Arc<Shared>,
    loaded: Option<Running<()>>,
    load_ended: Option<Instant>,
}

impl Probe {
    /// Measures the path before the load, in a few round trips. A server with a `token` also tells
    /// the time, and answers datagrams.
    pub fn begin(
        socket: Arc<Socket>,
        token: Option<Token>,
        plan: &Plan,
        cancel: &Cancel,
    ) -> Option<Self> {
        const EXCHANGES: std::ops::Range<u32> = 3..11;
        const ENOUGH: Duration = Duration::from_millis(100);
        socket.prepare().ok()?;
        let mut exchanges = Exchanges::new(token.is_some());
        let zero = exchanges.zero;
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
        let options =
            SocketOptions { tos: plan.tos, device: plan.device.clone(), ..Default::default() };
        let udp = token.map(|token| {
            (Dialer { transport: Transport::Udp, options, ..Dialer::for_control(plan) }, token)
        });
        let (shared, loaded, load_ended) = Default::default();
        Some(Self {
            before,
            exchanges,
            socket,
            udp,
            interval: plan.interval,
            shared,
            loaded,
            load_ended,
        })
    }

    /// Where one direction's intervals will find the round trips.
    pub fn add_round_trips(&mut self) -> Arc<RoundTrips> {
        let round_trips = Arc::<RoundTrips>::default();
        lock(&self.shared.samples).round_trips.push(round_trips.clone());
        round_trips
    }

    /// Begins to measure under load.
    pub fn start(&mut self, omit: Duration) {
        self.follow(0.0);
        lock(&self.shared.samples)
            .measure_from((self.exchanges.zero.elapsed() + omit).as_secs_f64());
        let (shared, exchanges, udp) = (self.shared.clone(), self.exchanges, self.udp.take());
        let body = move |socket: &Socket, stop: &Cancel| {
            measure(socket, exchanges, udp.as_ref(), &shared, stop)
        };
        // Without a thread the test still runs, and TCP's own estimate stands in.
        self.loaded = Running::spawn(self.socket.clone(), body).ok();
    }

    /// Spaces the exchanges so that they take 0.05% of a link that the test fills, or up to 0.3%
    /// where there would be fewer than three in an interval or a second.
    pub fn follow(&self, bytes_per_second: f64) {
        const EXCHANGE_BYTES: f64 = 140.0;
        let millis = |share: f64| (1000.0 * EXCHANGE_BYTES / (share * bytes_per_second)) as u32;
        let for_intervals =
            self.interval.map_or(1000, |time| time.as_millis().min(1000) as u32) / 3;
        let gap = match bytes_per_second > 0.0 {
            true => millis(0.0005).min(for_intervals.max(millis(0.003))),
            false => for_intervals,
        };
        if self.load_ended.is_none() {
            self.shared
                .gap_millis
                .store(gap.clamp(*GAP_MILLIS.start(), *GAP_MILLIS.end()), Relaxed);
        }
    }

    /// Sends no more. The exchanges that are on their way, behind the last data, still count.
    pub fn end_load(&mut self) {
        self.load_ended.get_or_insert_with(Instant::now);
        self.shared.gap_millis.store(0, Relaxed);
    }

    pub fn finish(mut self) -> Latency {
        self.loaded = None;
        let load_ended = self.load_ended.unwrap_or_else(Instant::now) - self.exchanges.zero;
        lock(&self.shared.samples).latency(&self.before, load_ended.as_secs_f64())
    }
}

fn measure(
    socket: &Socket,
    mut exchanges: Exchanges,
    udp: Option<&(Dialer, Token)>,
    shared: &Shared,
    stop: &Cancel,
) {
    let (zero, udp) = (exchanges.zero, Cell::new(udp.zip(os::remote_address(socket))));
    thread::scope(|scope| {
        let try_datagrams = || {
            let Some(((dialer, token), address)) = udp.take() else { return };
            let on_answer = move |one| {
                shared.uses_datagrams.store(true, Relaxed);
                lock(&shared.samples).add(one);
            };
            let run = move || {
                let socket = dialer.connect(address, &|| stop.is_cancelled()).ok()?;
                datagrams::exchange(&socket, *token, zero, stop, || shared.gap(), on_answer).ok()
            };
            // Without them, TCP's exchanges go on.
            let _ = new_thread().spawn_scoped(scope, run);
        };
        let (mut last, mut first_gap) = (Instant::now(), Some(FIRST_GAP));
        while let Some(gap) =
            shared.gap().filter(|_| !stop.is_cancelled() && !shared.uses_datagrams.load(Relaxed))
        {
            if let Some(left) =
                (last + first_gap.unwrap_or(gap)).checked_duration_since(Instant::now())
            {
                thread::park_timeout(left.min(Cancel::CHECK_EVERY));
                continue;
            }
            (last, first_gap) = (Instant::now(), None);
            let overdue = exchanges.last.unwrap_or(0.0) + MIN_RETRANSMIT_DELAY / 2.0;
            let give_up = || {
                (last.elapsed().as_secs_f64() > overdue).then(try_datagrams);
                stop.is_cancelled()
            };
            let Some(counted) = exchanges.exchange(socket, &give_up) else { break };
            counted.into_iter().flatten().for_each(|one| lock(&shared.samples).add(one));
        }
    });
}
