//! How long one direction's trains are, and how often its budget allows one.

use analysis::stats::median;
use protocols::iperf3::watch::{Dispersion, Train, frame_bytes};
use std::collections::VecDeque;

/// How long a train should keep the link busy: briefly where it is slow and the probes take much of
/// the budget, and longer where it is so fast that the hosts' own pauses show.
fn wanted_seconds(bytes_per_second: f64) -> f64 {
    (bytes_per_second * 1.5e-9).clamp(0.005, 0.010)
}

const PARTS_IN_QUEUE: f64 = 10.0;
/// A paced train's rate, over the path's.
const PACE: f64 = 2.5;
const FIRST_BYTES: f64 = 3000.0;
/// Of the link, probes included: what a direction usually takes, and the most that it may.
const USUAL_SHARE: f64 = 0.013;
const MAX_SHARE: f64 = 0.027;
/// Seconds between trains, as long as the budget allows: a start is then known to half of that.
const PERIOD: std::ops::RangeInclusive<f64> = 0.8..=1.2;
const HURRIED_PERIOD: f64 = 0.25;
const SEARCH_PERIOD: f64 = 0.06;
/// How many trains may be saved up for, to confirm a fall.
const SAVED_TRAINS: f64 = 4.0;

/// What a train showed.
pub(super) struct Reading {
    pub at: f64,
    pub bits_per_second: f64,
    pub is_lower_bound: bool,
}

pub(super) struct Trains {
    /// The user's budget and the server's limit, in bytes a second.
    pub budget: Option<f64>,
    pub server_limit: f64,
    bytes: f64,
    datagram_bytes: u16,
    /// In bytes a second: the readings, the median of the last few, and the rate before a short fall,
    /// which the budget goes by.
    recent: VecDeque<f64>,
    rate: Option<f64>,
    usual_rate: Option<f64>,
    is_paced: bool,
    credit: f64,
    credited_at: f64,
    last_at: f64,
    /// The train that has not been reported on, and whether the last report was of no use.
    awaited: Option<u8>,
    was_too_short: bool,
}

impl Trains {
    pub fn new(budget_bits_per_second: Option<f64>, first_at: f64) -> Self {
        Self {
            budget: budget_bits_per_second.map(|bits| bits / 8.0),
            server_limit: f64::INFINITY,
            bytes: FIRST_BYTES,
            datagram_bytes: 250,
            recent: VecDeque::new(),
            rate: None,
            usual_rate: None,
            is_paced: false,
            credit: 0.0,
            credited_at: first_at,
            last_at: first_at,
            awaited: None,
            was_too_short: true,
        }
    }

    pub fn bytes_per_second(&self) -> Option<f64> {
        self.usual_rate
    }

    /// All that this direction may use, once that is known.
    pub fn allowance(&self) -> Option<f64> {
        let own =
            self.budget.map(|budget| 0.9 * budget).or(self.usual_rate.map(|rate| MAX_SHARE * rate));
        own.map(|own| own.min(self.server_limit / 2.0))
    }

    fn max_bytes(&self) -> f64 {
        let longest = f64::from(Train::MAX_COUNT) * f64::from(*Train::DATAGRAM_BYTES.end());
        longest.min(self.server_limit / 2.0)
    }

    /// The seconds between trains while nothing happens. `probes` is their bytes a second.
    pub fn period(&self, probes: f64) -> f64 {
        let within = |allowed: f64| self.bytes / (allowed - probes).max(0.2 * allowed);
        let usual = self.rate.map_or(0.0, |rate| within(USUAL_SHARE * rate));
        usual.clamp(*PERIOD.start(), *PERIOD.end()).max(self.allowance().map_or(0.0, within))
    }

    /// The train that is due now, if any. In a hurry, it comes as soon as there is credit.
    pub fn next(
        &mut self,
        now: f64,
        id: u8,
        probes: f64,
        hurry: bool,
        ipv6: bool,
    ) -> Option<Train> {
        let elapsed = now - std::mem::replace(&mut self.credited_at, now);
        let earned =
            self.allowance().map_or(f64::INFINITY, |all| (all - probes).max(0.2 * all) * elapsed);
        // Not by the next train alone, which is small in a fall and must grow again after it.
        let saved =
            SAVED_TRAINS * self.bytes.max(self.usual_rate.map_or(0.0, |rate| rate * USUAL_SHARE));
        self.credit = (self.credit + earned).min(saved);
        let period = match (self.awaited, self.was_too_short, hurry) {
            (None, true, _) => SEARCH_PERIOD,
            (None, _, true) => HURRIED_PERIOD,
            _ => self.period(probes),
        };
        if now - self.last_at < period || self.credit < self.bytes {
            return None;
        }
        let frame = frame_bytes(self.datagram_bytes.into(), ipv6) as f64;
        let count = (self.bytes / frame).ceil().clamp(8.0, Train::MAX_COUNT.into());
        (self.credit, self.last_at, self.awaited) = (self.credit - count * frame, now, Some(id));
        let pace = self.usual_rate.filter(|_| self.is_paced).map(|rate| frame / (PACE * rate));
        let gap_nanos = pace.map_or(0, |seconds| (seconds * 1e9) as u32);
        Some(Train { id, count: count as u16, datagram_bytes: self.datagram_bytes, gap_nanos })
    }

    /// How long the last train may stand in the queue, where a probe would wait behind it or be lost.
    pub fn drain_seconds(&self) -> f64 {
        self.rate.map_or(0.03, |rate| (1.5 * self.bytes / rate).min(0.1))
    }

    /// Takes the report on a train, if it is this direction's, and sizes the next by it.
    pub fn report(&mut self, id: u8, found: Dispersion) -> Option<Reading> {
        self.awaited.take_if(|awaited| *awaited == id)?;
        let rate = f64::from(found.bits_per_second) / 8.0;
        let seconds = wanted_seconds(rate);
        let is_lower_bound = f64::from(found.queued_seconds) < seconds / 2.0;
        // Where the sender is no faster than the path, no train finds a queue.
        let enough = seconds * if self.rate.is_none() { 3.0 } else { 1.2 };
        let needs_pacing = found.lost_share > 0.4 && !self.is_paced;
        self.was_too_short = is_lower_bound
            && !needs_pacing
            && self.bytes < self.max_bytes()
            && self.bytes / rate < enough;
        let (burst, queued) = (f64::from(found.burst_bytes), f64::from(found.queued_seconds));
        let wanted = match is_lower_bound {
            // A shallow queue drops most of a train that comes at once. Paced, it needs far fewer.
            _ if needs_pacing => {
                self.is_paced = true;
                PACE * (burst + rate * seconds / 1.5)
            }
            true if self.was_too_short && (self.rate.is_none() || self.rate < self.usual_rate) => {
                2.0 * self.bytes
            }
            true if self.was_too_short => 1.4 * self.bytes,
            true => self.bytes,
            false => {
                let scale = (burst + rate * seconds) / (burst + rate * queued);
                // Slowly down after a little too long, since a train that is too short is wasted.
                self.bytes
                    * if queued > 2.0 * seconds { 1.1 * scale } else { scale.clamp(0.9, 1.5) }
            }
        };
        self.bytes = wanted.max(FIRST_BYTES / 3.0).min(self.max_bytes());
        let (smallest, largest) = Train::DATAGRAM_BYTES.into_inner();
        let fitting =
            if is_lower_bound { self.bytes / 24.0 } else { rate * seconds / PARTS_IN_QUEUE };
        self.datagram_bytes = (fitting.max(self.bytes / 500.0) as u16).clamp(smallest, largest);
        if self.was_too_short {
            return None;
        }
        self.recent.truncate(30);
        self.recent.push_front(rate);
        let recent = self.recent.make_contiguous();
        self.rate = median(&recent[..recent.len().min(5)]);
        self.usual_rate = median(recent).zip(self.rate).map(|(all, last)| all.max(last));
        Some(Reading { at: self.last_at, bits_per_second: 8.0 * rate, is_lower_bound })
    }
}

#[cfg(test)]
#[test]
fn trains_find_the_rate_behind_a_burst_and_keep_to_their_budget() {
    for (megabits, burst_bytes, budget) in [
        (0.5, 3e3, None),
        (5.0, 3e3, None),
        (500.0, 250e3, None),
        (20.0, 200e3, None),
        (100.0, 50e3, Some(1e5)),
    ] {
        let (rate, mut trains, mut sent, mut readings) =
            (megabits * 125e3, Trains::new(budget, 0.0), 0.0, 0);
        for now in (0..60_000).map(|tick| f64::from(tick) / 100.0) {
            let Some(train) = trains.next(now, 1, 0.0, false, false) else { continue };
            let bytes = f64::from(train.count) * f64::from(train.datagram_bytes + 42);
            let queued_seconds = ((bytes - burst_bytes) / rate).max(0.0) as f32;
            let bits_per_second = if queued_seconds > 0.0 { 8.0 * rate as f32 } else { 2e9 };
            let reading = trains.report(
                1,
                Dispersion {
                    bits_per_second,
                    burst_bytes: burst_bytes as f32,
                    queued_seconds,
                    lost_share: 0.0,
                },
            );
            assert!(
                reading
                    .as_ref()
                    .is_none_or(|it| it.bits_per_second == megabits * 1e6 && !it.is_lower_bound)
            );
            (sent, readings) = (sent + bytes, readings + u32::from(reading.is_some()));
        }
        assert!(
            readings > 30 && sent / 600.0 < budget.map_or(0.03 * rate, |bits| bits / 8.0),
            "{megabits}: {readings}, {sent}"
        );
    }
}
