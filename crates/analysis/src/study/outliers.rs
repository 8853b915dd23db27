//! Outliers, and rates that change as a study goes on.

use crate::stats;

/// Fewer runs do not show what is usual.
const MIN_RUNS: usize = 5;

/// Iglewicz and Hoaglin's limit on the modified z-score.
const OUTLIER_SCORE: f64 = 3.5;

/// The MAD of a normal distribution, in standard deviations.
const MAD_PER_STDDEV: f64 = 0.6745;

/// A shaped link repeats so exactly that any variation would stand out, though nobody cares.
const MIN_DEVIATION_PERCENT: f64 = 2.0;

/// Stricter than for differences, because every cell is tested without anyone asking.
const DRIFT_SIGNIFICANCE: f64 = 0.01;

/// The indices of the rates far from the median, which outliers cannot drag as they do the mean.
pub fn outliers(rates: &[f64]) -> Vec<usize> {
    match (stats::median(rates), stats::mad(rates)) {
        (Some(median), Some(mad)) if rates.len() >= MIN_RUNS => {
            // Counts such as retransmits are often all 0, beside which any other would stand out.
            if median == 0.0 && mad == 0.0 {
                return Vec::new();
            }
            let limit =
                (OUTLIER_SCORE * mad / MAD_PER_STDDEV).max(median * MIN_DEVIATION_PERCENT / 100.0);
            (0..rates.len()).filter(|index| (rates[*index] - median).abs() > limit).collect()
        }
        _ => Vec::new(),
    }
}

/// The change along the fitted line from the first rate to the last, in percent of the mean.
pub fn drift_percent(rates: &[f64]) -> Option<f64> {
    let points: Vec<_> = rates.iter().enumerate().map(|(i, rate)| (i as f64, *rate)).collect();
    let line = stats::fit_line(&points)?;
    let percent = 100.0 * line.slope * (rates.len() - 1) as f64 / stats::mean(rates)?;
    let real = rates.len() >= MIN_RUNS && line.p_value? < DRIFT_SIGNIFICANCE;
    (real && percent.abs() >= MIN_DEVIATION_PERCENT).then_some(percent)
}
