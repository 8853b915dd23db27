//! What a path's past says about a new run, and about a transfer yet to be made.
//!
//! Each run is split into a start-up time and a steady rate (`sample`), which gives the time it
//! would have needed for the size in question. The prediction is the weighted median of those
//! times, and the weights are chosen by how well they would have done in the past (`backtest`).

mod backtest;
mod baseline;
mod estimate;
mod sample;
#[cfg(test)]
mod tests;
mod weighting;

pub use backtest::Backtest;
pub use baseline::Comparison;
pub use sample::Sample;
pub use weighting::Weighting;

use estimate::Estimate;
use jiff::{Timestamp, ZonedDateTime};
use schemars::JsonSchema;
use serde::Serialize;
use weighting::{DAY_SECONDS, Moment};

#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Prediction {
    pub seconds: f64,
    /// Eight transfers in ten should fall between these. One run gives no range.
    pub low_seconds: Option<f64>,
    pub high_seconds: Option<f64>,
    /// How many runs.
    pub based_on: usize,
    #[schemars(with = "model::schema::DateTime")]
    pub first_run_time: Timestamp,
    #[schemars(with = "model::schema::DateTime")]
    pub last_run_time: Timestamp,
    /// `seconds` is this, plus the size over the rate.
    pub startup_seconds: f64,
    pub bits_per_second: f64,
    pub weighting: Weighting,
    /// `None` with fewer than three runs.
    pub backtest: Option<Backtest>,
}

/// How long `bytes` will take if they start at `start`. `None` without samples.
pub fn predict(samples: &[Sample], bytes: u64, start: &ZonedDateTime) -> Option<Prediction> {
    let mut samples = samples.to_vec();
    samples.sort_by_key(|sample| sample.at.time);
    let (bytes, start) = (bytes as f64, Moment::of(start));
    let (weighting, backtest) = backtest::choose(&samples);
    let at_hour = |hour: u32| Estimate::of(&samples, bytes, weighting, start.hours_later(hour));
    let hours = if weighting.time_of_day { 24 } else { 1 };
    let hourly: Vec<Estimate> = (0..hours).map(at_hour).collect::<Option<_>>()?;
    let through = |pick: fn(&Estimate) -> Option<f64>| {
        Some(through_the_day(&hourly.iter().map(pick).collect::<Option<Vec<_>>>()?))
    };
    let seconds = through(|estimate| Some(estimate.seconds))?;
    let startup_seconds = hourly[0].startup_seconds.min(seconds);
    Some(Prediction {
        seconds,
        low_seconds: through(|estimate| Some(estimate.range?[0])),
        high_seconds: through(|estimate| Some(estimate.range?[1])),
        based_on: samples.len(),
        first_run_time: samples.first()?.at.time,
        last_run_time: samples.last()?.at.time,
        startup_seconds,
        bits_per_second: bytes * 8.0 / (seconds - startup_seconds).max(1e-9),
        weighting,
        backtest,
    })
}

/// The time of a transfer that passes through equal parts of the day in turn, given how long
/// all of it would take at each part's pace.
fn through_the_day(whole_seconds: &[f64]) -> f64 {
    let part_seconds = DAY_SECONDS / whole_seconds.len() as f64;
    let share_per_day: f64 = whole_seconds.iter().map(|whole| part_seconds / whole).sum();
    let days = (1.0 / share_per_day).floor();
    let (mut seconds, mut share_left) = (days * DAY_SECONDS, 1.0 - days * share_per_day);
    for whole in whole_seconds {
        let spent = (share_left * whole).clamp(0.0, part_seconds);
        seconds += spent;
        share_left -= spent / whole;
    }
    seconds
}
