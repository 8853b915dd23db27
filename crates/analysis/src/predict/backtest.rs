//! Predicts each past run from the runs before it: to choose the weights, and to say how well
//! the method does on this path.

use super::{
    Sample,
    estimate::Estimate,
    weighting::{DAY_SECONDS, Weighting},
};
use crate::stats::{mean, median, stddev};
use schemars::JsonSchema;
use serde::Serialize;

/// A range needs two earlier runs.
const MIN_EARLIER_RUNS: usize = 2;
const MAX_TRIALS: usize = 100;
/// With fewer runs, a weighting that does better was probably lucky.
const MIN_RUNS_TO_WEIGHT: usize = 12;
/// A weighting must cut the mean error by this share, and by this many standard errors.
const MIN_GAIN: f64 = 0.1;
const MIN_GAIN_STANDARD_ERRORS: f64 = 2.0;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
pub struct Backtest {
    /// The latest runs, each predicted from those before it.
    pub runs: usize,
    pub median_error_percent: f64,
    /// How many of them fell inside the 80% range.
    pub within_range: usize,
}

/// The latest samples, each with the samples before it.
fn trials(samples: &[Sample]) -> impl Iterator<Item = (&[Sample], &Sample)> {
    let first = samples.len().saturating_sub(MAX_TRIALS).max(MIN_EARLIER_RUNS);
    (first..samples.len()).map(|index| (&samples[..index], &samples[index]))
}

fn errors(samples: &[Sample], weighting: Weighting) -> Vec<f64> {
    let error = |(earlier, run): (&[Sample], &Sample)| {
        let predicted = Estimate::median_seconds(earlier, run.bytes, weighting, run.at);
        predicted.map_or(f64::INFINITY, |seconds| (seconds / run.whole_seconds()).ln().abs())
    };
    trials(samples).map(error).collect()
}

fn clearly_better(errors: &[f64], than: &[f64]) -> Option<bool> {
    let gains: Vec<_> = than.iter().zip(errors).map(|(old, new)| old - new).collect();
    let noise = stddev(&gains)? / (gains.len() as f64).sqrt();
    Some(mean(&gains)? > (MIN_GAIN * mean(than)?).max(MIN_GAIN_STANDARD_ERRORS * noise))
}

/// Equal weights, unless others would clearly have done better. `samples` are oldest first.
pub(super) fn choose(samples: &[Sample]) -> (Weighting, Option<Backtest>) {
    let mut chosen = Weighting::default();
    if let [first, .., last] = samples
        && samples.len() >= MIN_RUNS_TO_WEIGHT
    {
        // Within one day, the hour cannot be told from a trend.
        let several_days = last.at.seconds_since(first.at) >= 2.0 * DAY_SECONDS;
        let mut least = errors(samples, chosen);
        for (recent, time_of_day) in [(true, false), (false, true), (true, true)] {
            let weighting = Weighting { recent, time_of_day };
            if several_days || !time_of_day {
                let errors = errors(samples, weighting);
                if clearly_better(&errors, &least) == Some(true) {
                    (chosen, least) = (weighting, errors);
                }
            }
        }
    }
    (chosen, backtest(samples, chosen))
}

fn backtest(samples: &[Sample], weighting: Weighting) -> Option<Backtest> {
    let (mut errors, mut within_range) = (Vec::new(), 0);
    for (earlier, run) in trials(samples) {
        let estimate = Estimate::of(earlier, run.bytes, weighting, run.at)?;
        let real = run.whole_seconds();
        errors.push(100.0 * (estimate.seconds / real - 1.0).abs());
        within_range +=
            usize::from(estimate.range.is_some_and(|[low, high]| (low..=high).contains(&real)));
    }
    Some(Backtest { runs: errors.len(), median_error_percent: median(&errors)?, within_range })
}
