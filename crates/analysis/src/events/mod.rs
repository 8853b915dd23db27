//! Finds the events of a watch in its probes and trains. Times are seconds since it began.

mod level;
mod loss;
mod route;

pub use route::RouteDetector;

use crate::stats::median;
use jiff::{SignedDuration, Timestamp};
use level::{Episode, Level, Rules};
use loss::LossDetector;
use model::{
    Direction, Directions, Target,
    watch::{EventKind, WatchEvent},
};

/// Round trips are judged by the median of this long, which one late answer does not move.
const BIN_SECONDS: f64 = 0.25;
const LATENCY: Rules = Rules {
    learn: 12,
    remember: 240,
    min_rise: |normal| (0.05 * normal).max(0.010),
    bad_to_open: 2,
    good_to_close: 4,
};
/// On the negative logarithm of the rate, so that a fall is a rise. 0.357 is a fall of 30%.
const RATE: Rules =
    Rules { learn: 4, remember: 120, min_rise: |_| 0.357, bad_to_open: 3, good_to_close: 2 };

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fate {
    /// `up` is the way up, plus however far the far clock is ahead.
    Answered { round_trip: f64, up: Option<f64> },
    /// On the way that is known.
    Lost(Option<Directions>),
    /// The host answered, and its server did not.
    ServerDown,
}

/// Makes the events of one target.
#[derive(Debug, Clone)]
pub struct Subject {
    pub target: Target,
    pub began: Timestamp,
}

impl Subject {
    fn event(&self, kind: EventKind, start: f64, end: f64) -> WatchEvent {
        let time = self.began + SignedDuration::from_millis((start.max(0.0) * 1e3) as i64);
        let seconds = ((end - start.max(0.0)).max(0.0) * 1e3).round() / 1e3;
        WatchEvent { kind, target: self.target.clone(), time, seconds, ..WatchEvent::default() }
    }
}

pub struct Detector {
    subject: Subject,
    loss: LossDetector,
    /// The current bin's start, round trips and ways up.
    bin: (f64, Vec<f64>, Vec<f64>),
    latency: Level,
    /// The round trip and the way up of the last normal bin, and the way of the raised ones since.
    last_normal: Option<(f64, f64)>,
    latency_direction: Option<Directions>,
    rates: [Level; 2],
    ended: Vec<WatchEvent>,
}

impl Detector {
    pub fn new(subject: Subject) -> Self {
        let (loss, bin, last_normal, latency_direction, ended) = Default::default();
        let (latency, rates) = (Level::new(&LATENCY), [&RATE; 2].map(Level::new));
        Self { subject, loss, bin, latency, last_normal, latency_direction, rates, ended }
    }

    /// Takes the probes in the order in which they were sent.
    pub fn probe(&mut self, at: f64, fate: Fate) {
        self.loss.probe(at, fate, &self.subject, &mut self.ended);
        if at - self.bin.0 >= BIN_SECONDS {
            self.close_bin(at);
        }
        if let Fate::Answered { round_trip, up } = fate {
            self.bin.1.push(round_trip);
            self.bin.2.extend(up);
        }
    }

    fn close_bin(&mut self, next: f64) {
        let (start, round_trips, ups) =
            std::mem::replace(&mut self.bin, (next, Vec::new(), Vec::new()));
        let Some(round_trip) = median(&round_trips) else { return };
        let was_open = self.latency.open().is_some();
        let ended = self.latency.add(start + BIN_SECONDS / 2.0, round_trip);
        self.ended.extend(ended.map(|episode| self.latency_event(&episode)));
        let now = median(&ups).map(|up| (round_trip, up));
        if !self.latency.is_suspect() {
            self.last_normal = now;
        } else if !was_open {
            // So soon after a normal bin, the clocks have not drifted.
            let share =
                now.zip(self.last_normal).map(|(now, then)| (now.1 - then.1) / (now.0 - then.0));
            self.latency_direction = match share {
                Some(-0.25..0.25) => Some(Directions::Down),
                Some(0.25..0.75) => Some(Directions::Both),
                Some(0.75..1.25) => Some(Directions::Up),
                _ => None,
            };
        }
    }

    /// Takes a train's rate. A train that met no queue shows only that the path is no slower.
    pub fn train(
        &mut self,
        at: f64,
        direction: Direction,
        bits_per_second: f64,
        is_lower_bound: bool,
    ) {
        let (level, value) = (&mut self.rates[direction as usize], -bits_per_second.ln());
        if !(is_lower_bound && level.is_raised(value)) {
            let ended = level.add(at, value);
            self.ended.extend(ended.map(|episode| self.rate_event(direction, &episode)));
        }
    }

    /// Whether the next train should come soon: to learn the rate, or to confirm a fall.
    pub fn wants_train(&self, direction: Direction) -> bool {
        let level = &self.rates[direction as usize];
        level.normal().is_none() || (level.is_suspect() && level.open().is_none())
    }

    pub fn normal_round_trip(&self) -> Option<f64> {
        self.latency.normal()
    }

    pub fn normal_rate(&self, direction: Direction) -> Option<f64> {
        self.rates[direction as usize].normal().map(|value| (-value).exp())
    }

    fn episode_event(&self, kind: EventKind, episode: &Episode) -> WatchEvent {
        let event = self.subject.event(kind, episode.start, episode.end);
        WatchEvent { became_normal: episode.became_normal, ..event }
    }

    fn latency_event(&self, episode: &Episode) -> WatchEvent {
        WatchEvent {
            direction: self.latency_direction,
            round_trip_seconds: median(&episode.values),
            normal_round_trip_seconds: Some(episode.normal),
            ..self.episode_event(EventKind::Latency, episode)
        }
    }

    fn rate_event(&self, direction: Direction, episode: &Episode) -> WatchEvent {
        let rate = |value: f64| (-value).exp().round();
        WatchEvent {
            direction: Some(if direction == Direction::Up {
                Directions::Up
            } else {
                Directions::Down
            }),
            bits_per_second: median(&episode.values).map(rate),
            normal_bits_per_second: Some(rate(episode.normal)),
            ..self.episode_event(EventKind::Rate, episode)
        }
    }

    /// The events that have ended since the last call.
    pub fn take_ended(&mut self) -> Vec<WatchEvent> {
        std::mem::take(&mut self.ended)
    }

    /// The events that have begun, as far as they have got. One whose last sample was normal is
    /// probably over, and is not marked as ongoing.
    pub fn open(&self) -> Vec<WatchEvent> {
        let marked = |event, episode: &Episode| WatchEvent { ongoing: episode.good == 0, ..event };
        let latency =
            self.latency.open().map(|episode| marked(self.latency_event(episode), episode));
        let rates = Direction::ALL.into_iter().filter_map(|way| {
            self.rates[way as usize]
                .open()
                .map(|episode| marked(self.rate_event(way, episode), episode))
        });
        self.loss.open(&self.subject).chain(latency).chain(rates).collect()
    }
}

#[cfg(test)]
mod tests;
