//! What was really delivered while a test was sending, and how long a test may take.
//!
//! Programs differ honestly in when they start and stop their clock, so the truth is the range of
//! the mean rates over every window that is fair. `docs/lab.md` says which those are.

use super::{
    case::{Case, MishapKind, Protocol},
    commands::SHORT_TIMEOUT_SECONDS,
    traffic::{Observed, Series, Traffic},
};
use crate::{Scenario, Tunnel};
use model::{Direction, Role};

/// goodput keeps about this much unsent, so its warm-up ends later at the receiver.
const UNSENT_SECONDS: f64 = 0.1;
/// A link that carries less than this share of its rate is no longer draining a queue.
const BUSY_SHARE: f64 = 0.97;
/// The same where only the payload inside an SSH tunnel is seen.
const BUSY_SHARE_IN_TUNNEL: f64 = 0.85;
const SSH_PACKET_BYTES: u64 = 32_768;
const BASE_BOUND_SECONDS: f64 = 3.0;
/// For TCP's timeouts, which double with each loss in a row.
const LOSS_BOUND_SECONDS: f64 = 10.0;

/// In bits per second.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct RateRange {
    pub low: f64,
    pub high: f64,
}

/// A window starts in the first range, ends in the second, and is at least `seconds` long.
#[derive(Debug)]
struct Windows {
    starts: (f64, f64),
    ends: (f64, f64),
    seconds: f64,
}

pub(super) struct Truth<'a> {
    pub case: &'a Case,
    pub scenario: &'a Scenario,
    pub traffic: &'a Traffic,
    /// When a mishap ended the test.
    pub stopped_at: Option<f64>,
}

impl Truth<'_> {
    /// `None` if nothing arrived.
    pub fn delivered(&self, direction: Direction) -> Option<RateRange> {
        let arrived = self.traffic.at_receiver(direction);
        let windows = self.windows(direction)?;
        let counts = [&arrived.payload, &arrived.acknowledged];
        let counts = &counts[..if self.case.plan.udp { 1 } else { 2 }];
        let packet = arrived.largest_packet_bytes;
        // Counting what comes later may raise the rate, since it did arrive, but never lower it.
        let whole = Windows {
            ends: (windows.ends.0, windows.ends.1.max(arrived.payload.last_time()?)),
            ..windows
        };
        Some(RateRange {
            low: windows.rates(counts, packet).low,
            high: whole.rates(counts, packet).high,
        })
    }

    /// What left the sender, for a figure that says it is the sender's.
    pub fn departed(&self, direction: Direction) -> Option<RateRange> {
        let sent = self.traffic.at_sender(direction);
        let (first, last) = (sent.payload.first_time()?, sent.payload.last_time()?);
        let start = first + f64::from(self.case.plan.omit_seconds);
        let seconds = self.case.plan.seconds.map_or(0.0, f64::from);
        let windows =
            Windows { starts: (start, start), ends: (last, last + self.pacing_gap(sent)), seconds };
        Some(windows.rates(&[&sent.payload], sent.largest_packet_bytes))
    }

    fn windows(&self, direction: Direction) -> Option<Windows> {
        let (plan, one_way) = (&self.case.plan, self.scenario.delay.as_secs_f64() / 2.0);
        let (sent, arrived) =
            (self.traffic.at_sender(direction), self.traffic.at_receiver(direction));
        let (first, last) = (arrived.payload.first_time()?, arrived.payload.last_time()?);
        let omit = f64::from(plan.omit_seconds);
        let in_transit = if omit > 0.0 {
            self.queue_seconds(direction) + UNSENT_SECONDS + 2.0 * one_way
        } else {
            0.0
        };
        let starts = (sent.payload.first_time()? - one_way + omit, first + omit + in_transit);
        let gap = self.pacing_gap(sent);
        let (seconds, ends) = match (self.stopped_at, plan.seconds, plan.total_bytes()) {
            (Some(stop), ..) => {
                (0.0, (stop - one_way, self.end_of_drain(direction, stop + 2.0 * one_way)))
            }
            (None, Some(seconds), _) => {
                // Each of iperf2's streams keeps its own time.
                let own_time = self.case.ends.protocol == Protocol::Iperf2;
                let began =
                    if own_time { first.max(sent.last_stream_start + one_way) } else { first };
                let time_up = began + omit + f64::from(seconds) + gap;
                let drained = if plan.udp {
                    last.max(time_up)
                } else {
                    self.end_of_drain(direction, time_up)
                };
                (seconds.into(), (f64::MIN, drained))
            }
            (None, None, amount) => {
                let reached = arrived.payload.time_of_total(amount?).unwrap_or(last);
                let all_sent = sent.payload.last_time()? + one_way;
                let known = if plan.udp { last.max(all_sent) } else { last };
                (
                    0.0,
                    (reached.min(self.real_end_signal().unwrap_or(reached)), known + one_way + gap),
                )
            }
        };
        Some(Windows { starts, ends, seconds })
    }

    /// A real iperf3 client ends a test by amount once it has written it, whatever has arrived.
    fn real_end_signal(&self) -> Option<f64> {
        let ends = self.case.ends;
        let data_began = self.traffic.first_departure(self.case.plan.directions())?;
        let signal = self.traffic.at_sender(Direction::Up).control.times_after(data_began).next();
        signal.filter(|_| ends.protocol == Protocol::Iperf3 && !ends.client.is_goodput())
    }

    /// The time that a paced stream's last block stands for.
    fn pacing_gap(&self, sent: &Observed) -> f64 {
        let plan = &self.case.plan;
        let block = plan.length_bytes.map_or(sent.largest_packet_bytes, u64::from);
        plan.kilobits_per_second.map_or(0.0, |rate| block as f64 / (125.0 * rate as f64))
    }

    /// The last arrival up to which the link has stayed busy since `start`.
    fn end_of_drain(&self, direction: Direction, start: f64) -> f64 {
        let arrived = self.traffic.at_receiver(direction);
        let (share, unit) = match self.scenario.tunnel {
            Some(Tunnel::Ssh) => (BUSY_SHARE_IN_TUNNEL, SSH_PACKET_BYTES),
            _ => (BUSY_SHARE, self.scenario.link_mtu.into()),
        };
        let bytes_per_second = share * self.link_rates(direction).low / 8.0;
        let busy = |end: &f64| {
            (arrived.wire.between(start, *end) + unit) as f64 >= bytes_per_second * (end - start)
        };
        arrived.payload.times_after(start).rev().find(busy).unwrap_or(start)
    }

    /// Of whole frames, as the rate varies. A burst allowance comes on top.
    fn link_rates(&self, direction: Direction) -> RateRange {
        let shape = self.scenario.shape(direction);
        let rates =
            || shape.rate.iter().chain(shape.varying.iter().flat_map(|varying| &varying.rates));
        let bits = |rate: Option<&u64>| *rate.expect("a case's path has rates") as f64;
        RateRange { low: bits(rates().min()), high: bits(rates().max()) }
    }

    pub fn queue_seconds(&self, direction: Direction) -> f64 {
        8.0 * self.scenario.queue_bytes(direction) as f64 / self.link_rates(direction).low
    }

    /// The highest mean rate of payload that the link can carry for this long.
    pub fn capacity(&self, direction: Direction, seconds: f64) -> f64 {
        let (scenario, rate) = (self.scenario, self.link_rates(direction).high);
        let payload = match self.case.plan.udp {
            true => scenario.udp_bits_per_second(
                direction,
                self.traffic.at_sender(direction).largest_packet_bytes as u32,
            ),
            false => scenario.tcp_bits_per_second(direction),
        };
        let payload_share =
            payload / scenario.shape(direction).rate.expect("a case's path has rates") as f64;
        let held = if scenario.tunnel == Some(Tunnel::Ssh) { SSH_PACKET_BYTES } else { 0 };
        let burst_bits = 8.0 * (scenario.burst_bytes(direction, rate as u64) + held) as f64;
        payload_share * (rate + burst_bits / seconds)
    }

    /// How long the data itself takes: the plan's time, or what an amount needed, or what a real
    /// sender that cannot be stopped needed to empty its buffers.
    pub fn test_seconds(&self) -> f64 {
        let (Case { plan, ends, .. }, ways) = (self.case, self.case.plan.directions());
        let first = self.traffic.first_departure(ways);
        let since_first =
            |time: Option<f64>| time.zip(first).map_or(0.0, |(time, first)| time - first);
        let flowed = since_first(self.traffic.last_arrival(ways));
        let real_sends = ways.iter().any(|way| !ends.program(Role::sender_of(*way)).is_goodput());
        match plan.seconds.map(|seconds| f64::from(seconds + plan.omit_seconds)) {
            Some(planned) if real_sends && ends.protocol != Protocol::Iperf3 => planned.max(flowed),
            Some(planned) => planned,
            None => flowed,
        }
    }

    /// How much longer than that a client may run.
    pub fn bound_seconds(&self, lost_packets: bool) -> f64 {
        let (plan, scenario) = (&self.case.plan, self.scenario);
        let connections = f64::from(plan.streams) * plan.directions().len() as f64;
        let outages = [scenario.up.outage, scenario.down.outage].into_iter().flatten();
        let waits = [MishapKind::Suspend, MishapKind::Kill, MishapKind::Interrupt];
        let waits = waits.iter().any(|kind| self.case.has_mishap(*kind, Role::Server));
        BASE_BOUND_SECONDS
            + (30.0 + 2.0 * connections) * scenario.delay.as_secs_f64()
            + 2.0 * Direction::ALL.map(|way| self.queue_seconds(way)).iter().sum::<f64>()
            + outages.map(|outage| outage.length.as_secs_f64()).fold(0.0, f64::max)
            + if lost_packets || scenario.tunnel == Some(Tunnel::Ssh) {
                LOSS_BOUND_SECONDS
            } else {
                0.0
            }
            + if waits { SHORT_TIMEOUT_SECONDS.into() } else { 0.0 }
    }
}

impl Windows {
    /// A packet more or less may fall inside any window.
    fn rates(&self, counts: &[&Series], packet_bytes: u64) -> RateRange {
        let steps = |(from, to): (f64, f64), count: u32| {
            (0..=count)
                .map(move |step| from + (to - from).max(0.0) * f64::from(step) / f64::from(count))
        };
        let mut range = RateRange { low: f64::INFINITY, high: 0.0 };
        for start in steps(self.starts, 16) {
            for end in steps((self.ends.0.max(start + self.seconds), self.ends.1), 200) {
                for bytes in counts.iter().map(|series| series.between(start, end)) {
                    let rate = |bytes: u64| 8.0 * bytes as f64 / (end - start);
                    range.low = range.low.min(rate(bytes.saturating_sub(packet_bytes)));
                    range.high = range.high.max(rate(bytes + packet_bytes));
                }
            }
        }
        range
    }
}
