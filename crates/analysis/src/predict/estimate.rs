//! The time of a transfer at one moment's pace, with its 80% range.

use super::{
    Sample,
    weighting::{Moment, Weighting},
};
use crate::stats::t_quantile;

/// From this many runs on, their own tenth and ninetieth percentiles make the range.
const MIN_RUNS_FOR_PERCENTILES: f64 = 20.0;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Estimate {
    pub seconds: f64,
    pub startup_seconds: f64,
    pub range: Option<[f64; 2]>,
}

/// Values in rising order, with weights that add up to 1.
struct Weighted(Vec<(f64, f64)>);

impl Weighted {
    fn of(samples: &[Sample], weights: &[f64], value: impl Fn(&Sample) -> f64) -> Self {
        let total: f64 = weights.iter().sum();
        let pairs = samples.iter().zip(weights).filter(|(_, weight)| **weight / total > 1e-6);
        let mut pairs: Vec<_> =
            pairs.map(|(sample, weight)| (value(sample), weight / total)).collect();
        pairs.sort_unstable_by(|one, other| one.0.total_cmp(&other.0));
        Self(pairs)
    }

    /// Each value stands at the middle of its weight, with straight lines between.
    fn quantile(&self, share: f64) -> Option<f64> {
        let (mut below, mut previous) = (0.0, None);
        for &(value, weight) in &self.0 {
            let place = below + weight / 2.0;
            if place >= share {
                let between = |(from, from_place): (f64, f64)| {
                    from + (value - from) * (share - from_place) / (place - from_place)
                };
                return Some(previous.map_or(value, between));
            }
            (below, previous) = (below + weight, Some((value, place)));
        }
        previous.map(|(value, _)| value)
    }

    /// How many equally weighted values would say as much (Kish).
    fn effective_count(&self) -> f64 {
        1.0 / self.0.iter().map(|(_, weight)| weight * weight).sum::<f64>()
    }

    /// How far below and above the median the range reaches, as logarithms of ratios.
    fn half_width(&self, median: f64) -> Option<[f64; 2]> {
        let count = self.effective_count();
        if count >= MIN_RUNS_FOR_PERCENTILES {
            let margin = 0.1 - 0.4 / count;
            let (low, high) = (self.quantile(margin)?, self.quantile(1.0 - margin)?);
            return Some([(median / low).ln(), (high / median).ln()]);
        }
        // Student's prediction interval, on logarithms because times are skewed.
        let freedom = (self.0.len() > 1).then_some((count - 1.0).max(1.0))?;
        let squares: f64 =
            self.0.iter().map(|(v, weight)| weight * (v / median).ln().powi(2)).sum();
        let variance = squares * (freedom + 1.0) / freedom * (1.0 + 1.0 / count);
        Some([t_quantile(0.9, freedom)? * variance.sqrt(); 2])
    }
}

fn weights(samples: &[Sample], weighting: Weighting, at: Moment) -> Option<Vec<f64>> {
    let newest = samples.last()?.at;
    let later_runs = (0..samples.len()).rev();
    Some(
        samples
            .iter()
            .zip(later_runs)
            .map(|(s, later)| weighting.weight(s.at, later, newest, at))
            .collect(),
    )
}

impl Estimate {
    /// `samples` are oldest first.
    pub fn of(samples: &[Sample], bytes: f64, weighting: Weighting, at: Moment) -> Option<Self> {
        let weights = weights(samples, weighting, at)?;
        let median = |value: fn(&Sample, f64) -> f64| {
            Weighted::of(samples, &weights, |sample| value(sample, bytes)).quantile(0.5)
        };
        let times = Weighted::of(samples, &weights, |sample| sample.seconds_for(bytes));
        let (seconds, ramp_error) = (times.quantile(0.5)?, median(Sample::ramp_error)?);
        let range = times.half_width(seconds).map(|[below, above]| {
            [seconds / below.hypot(ramp_error).exp(), seconds * above.hypot(ramp_error).exp()]
        });
        Some(Self { seconds, startup_seconds: median(Sample::startup_for)?, range })
    }

    /// [`Self::seconds`] alone, which is much quicker to work out.
    pub fn median_seconds(
        samples: &[Sample],
        bytes: f64,
        weighting: Weighting,
        at: Moment,
    ) -> Option<f64> {
        let weights = weights(samples, weighting, at)?;
        Weighted::of(samples, &weights, |sample| sample.seconds_for(bytes)).quantile(0.5)
    }
}
