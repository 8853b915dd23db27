//! How much an earlier run counts towards a prediction.

use jiff::{Timestamp, ZonedDateTime};
use schemars::JsonSchema;
use serde::Serialize;

pub(super) const DAY_SECONDS: f64 = 86_400.0;
/// A run counts half as much as the one this many runs after it.
const HALF_LIFE_RUNS: f64 = 4.0;
/// Together with the time of day, recency goes by days: few runs a day are at the right hour.
const HALF_LIFE_SECONDS: f64 = 3.0 * DAY_SECONDS;
/// The standard deviation of the Gaussian that favours the same time of day.
const TIME_OF_DAY_SPREAD_SECONDS: f64 = 1.5 * 3600.0;

/// A time, with what the local clock showed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Moment {
    pub time: Timestamp,
    second_of_day: f64,
}

impl Moment {
    pub fn of(time: &ZonedDateTime) -> Self {
        let minutes = f64::from(time.hour()) * 60.0 + f64::from(time.minute());
        Self { time: time.timestamp(), second_of_day: minutes * 60.0 }
    }

    /// The same date, with the clock moved on.
    pub fn hours_later(self, hours: u32) -> Self {
        Self { second_of_day: self.second_of_day + f64::from(hours) * 3600.0, ..self }
    }

    pub fn seconds_since(self, earlier: Self) -> f64 {
        self.time.duration_since(earlier.time).as_secs_f64()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, JsonSchema)]
pub struct Weighting {
    pub recent: bool,
    pub time_of_day: bool,
}

impl Weighting {
    /// The weight of a run made at `then`, with `later_runs` after it up to the `newest`.
    pub(super) fn weight(self, then: Moment, later_runs: usize, newest: Moment, at: Moment) -> f64 {
        let half_lives = match (self.recent, self.time_of_day) {
            (false, _) => 0.0,
            (true, false) => later_runs as f64 / HALF_LIFE_RUNS,
            (true, true) => newest.seconds_since(then) / HALF_LIFE_SECONDS,
        };
        let apart = (at.second_of_day - then.second_of_day).rem_euclid(DAY_SECONDS);
        let spreads = apart.min(DAY_SECONDS - apart) / TIME_OF_DAY_SPREAD_SECONDS;
        let similarity = if self.time_of_day { (-spreads * spreads / 2.0).exp() } else { 1.0 };
        (-half_lives).exp2() * similarity
    }
}
