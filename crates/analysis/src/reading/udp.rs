//! One direction of a paced UDP test.

use super::{DATAGRAM_OVERHEAD_BYTES, rate_over};
use crate::stats::median;
use model::{Basis, Direction, Flow, Interval, Run, Scheme, UdpStats, units::rate_of};

/// Rates are of payload, in bit/s.
#[derive(Debug, Clone, Copy)]
pub struct UdpReading<'a> {
    pub run: &'a Run,
    pub flow: &'a Flow,
    pub stats: &'a UdpStats,
    pub asked: f64,
    pub sent: f64,
    /// What arrived once the path had settled. When it is overloaded, this is its rate.
    pub plateau: f64,
    /// Whether far more passed at first than later: a token bucket ran dry.
    pub burst: bool,
    pub datagrams: u64,
    pub lost: u64,
    pub datagram_bytes: u32,
    /// How long the sender sent.
    pub seconds: f64,
}

impl<'a> UdpReading<'a> {
    /// `None` unless the loss is known.
    pub fn of(run: &'a Run, direction: Direction) -> Option<Self> {
        let flow = run.flow(direction)?;
        let stats = flow.total.udp.as_ref()?;
        let (received, lost) = (stats.received?, stats.lost?);
        let datagrams = received.saturating_add(lost);
        let datagram_bytes = stats.datagram_bytes.or(run.plan.length_bytes)?;
        let seconds = flow.total.sender_seconds.unwrap_or(flow.total.seconds);
        let asked = run.plan.rate_bits_per_second? as f64;
        let (plateau, burst) =
            plateau(flow, seconds, datagram_bytes).unwrap_or((flow.total.bits_per_second, false));
        let sent = rate_of(datagrams.saturating_mul(datagram_bytes.into()), seconds).min(asked);
        (datagrams > 0 && seconds > 0.0).then_some(Self {
            run,
            flow,
            stats,
            asked,
            sent,
            plateau,
            burst,
            datagrams,
            lost,
            datagram_bytes,
            seconds,
        })
    }

    /// The plateau, or where that is uncertain the most that it can be. After a lossy test, a
    /// plain iperf3 server's time holds a 50 ms wait in which a queue may or may not have drained.
    pub fn highest_plateau(&self) -> f64 {
        const WAIT_AND_NOISE_SECONDS: f64 = 0.06;
        let total = &self.flow.total;
        let to_iperf3 = self.run.target.scheme == Scheme::Iperf3
            && self.run.down.is_none()
            && self.flow.intervals.iter().all(|interval| interval.basis != Basis::Receiver);
        let waited = (0.0..=WAIT_AND_NOISE_SECONDS).contains(&(total.seconds - self.seconds));
        if to_iperf3 && waited { self.sent * (1.0 - self.loss()) } else { self.plateau }
    }

    /// What arrived over time, as the median of each five intervals in a row, which a host's
    /// stall does not move. Without the receiver's intervals, the plateau alone.
    pub fn levels(&self) -> Vec<f64> {
        let whole = |i: &&Interval| i.basis == Basis::Receiver && i.end < self.seconds - 0.03;
        let rates = self.flow.intervals.iter().filter(whole).map(|one| one.bits_per_second);
        let levels: Vec<_> = rates.collect::<Vec<_>>().windows(5).filter_map(median).collect();
        if levels.is_empty() { vec![self.plateau] } else { levels }
    }

    /// From 0 to 1, wherever it happened.
    pub fn loss(&self) -> f64 {
        self.lost as f64 / self.datagrams as f64
    }

    /// What the receiving socket had no room for. Where it overflowed by an unknown amount, all.
    pub fn dropped_by_receiver(&self) -> u64 {
        let unknown = if self.stats.receiver_overflowed == Some(true) { self.lost } else { 0 };
        self.stats.dropped_by_receiver.unwrap_or(unknown).min(self.lost)
    }

    /// With another program as the receiver, this may hold its drops too.
    pub fn lost_in_path(&self) -> u64 {
        let by_sender = self.stats.dropped_by_sender.unwrap_or(0);
        (self.lost - self.dropped_by_receiver()).saturating_sub(by_sender)
    }

    /// In how many intervals something was lost, where the receiver gave any.
    pub fn lossy_intervals(&self) -> Option<usize> {
        let losses: Vec<_> = self.flow.intervals.iter().filter_map(|i| i.udp?.lost).collect();
        (!losses.is_empty()).then(|| losses.iter().filter(|lost| **lost > 0).count())
    }

    /// In seconds, the longest run of losses that most streams had, if chance does not give so many.
    pub fn longest_gap(&self) -> Option<f64> {
        let streams = self.flow.streams.iter().filter_map(|stream| stream.measure.udp.as_ref());
        let runs: Vec<_> =
            streams.filter_map(|udp| Some(udp.loss_bursts?.longest as f64)).collect();
        let (run, each) = (median(&runs)?, self.datagrams as f64 / runs.len() as f64);
        let by_chance = each * self.loss().powf(run);
        let is_in_path = self.lost_in_path() as f64 >= run * runs.len() as f64 / 2.0;
        (run >= 3.0 && by_chance < 1e-3 && is_in_path).then_some(run * self.seconds / each)
    }

    /// How much later the last datagrams arrived than the first, beyond their sending times.
    pub fn rise(&self) -> Option<f64> {
        self.stats.delay_rise_seconds
    }

    pub fn queue(&self) -> Option<f64> {
        self.stats.queue_delay_seconds
    }

    /// How long the receiver went on after the sender had stopped.
    pub fn drain(&self) -> f64 {
        (self.flow.total.seconds - self.seconds).max(0.0)
    }

    /// The share of what was sent that went into a growing queue.
    pub fn queued_share(&self) -> f64 {
        // The rise is between the middles of the first and the last quarter.
        self.rise().map_or(self.drain(), |rise| rise.max(0.0) / 0.75) / self.seconds
    }

    /// The time that one datagram takes at the rate that arrived.
    pub fn datagram_seconds(&self) -> f64 {
        8.0 * f64::from(self.datagram_bytes) / self.plateau.max(1.0)
    }

    /// Whether datagrams waited in a queue, as opposed to the scatter of a radio link, in which
    /// one datagram's delay says nothing about the next one's. `None` where delay is unknown.
    pub fn saw_queueing(&self) -> Option<bool> {
        const MIN_QUEUE_DELAY_SECONDS: f64 = 1e-3;
        let jitter = self.stats.jitter_seconds.or(self.stats.batch_jitter_seconds).unwrap_or(0.0);
        let (rise, queue) = (self.rise()?, self.queue()?);
        Some(
            rise > MIN_QUEUE_DELAY_SECONDS + jitter
                || queue > 2.0 * MIN_QUEUE_DELAY_SECONDS + 3.0 * jitter,
        )
    }

    /// The rate of Ethernet frames that carries this much payload.
    pub fn on_the_wire(&self, payload_rate: f64) -> f64 {
        payload_rate * (1.0 + DATAGRAM_OVERHEAD_BYTES / f64::from(self.datagram_bytes))
    }
}

fn plateau(flow: &Flow, seconds: f64, datagram_bytes: u32) -> Option<(f64, bool)> {
    // The last ones take in the wait for late datagrams, and the first the time on the way.
    let whole = |i: &&Interval| i.basis == Basis::Receiver && i.end < seconds - 0.03;
    let all: Vec<_> = flow.intervals.iter().filter(whole).collect();
    let (body, last) = (all.get(1..)?, all.last()?);
    let near = |interval: &Interval, rate: f64, share: f64| {
        let rounding = 1.5 * rate_of(datagram_bytes.into(), interval.end - interval.start);
        (interval.bits_per_second - rate).abs() <= share * rate + rounding
    };
    let rate = last.bits_per_second;
    let lossy = |i: &Interval| i.udp.and_then(|udp| udp.loss_percent()).is_some_and(|p| p > 5.0);
    let settled: Vec<_> = all.iter().rev().take_while(|i| near(i, rate, 0.15)).copied().collect();
    let early = &all[..all.len() - settled.len()];
    let fast = |i: &&Interval| i.bits_per_second > rate && !near(i, rate, 0.25);
    let burst = settled.len() >= 2
        && settled.iter().all(|i| lossy(i))
        && early.iter().take(2).any(fast)
        && early.iter().skip(1).all(|i| i.bits_per_second > rate);
    let body = if burst { &settled[..settled.len().min(2).max(settled.len() - 1)] } else { body };
    // A host that stalls spoils an interval or two, so those far from the median are left out.
    let middle = median(&body.iter().map(|i| i.bits_per_second).collect::<Vec<_>>())?;
    let usual: Vec<_> = body.iter().filter(|i| near(i, middle, 0.03)).copied().collect();
    Some((rate_over(&usual).or(rate_over(body))?, burst))
}
