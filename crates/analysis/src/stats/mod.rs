//! Statistics of plain samples. What a sample is too small to tell is `None`.

mod estimate;
mod inference;

pub use estimate::Estimate;
pub use inference::{Line, Welch, fit_line, t_quantile, welch};
use model::series::Summary;

pub fn mean(values: &[f64]) -> Option<f64> {
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}

/// The value below which `share` (0 to 1) of the sample lies, interpolated between ranks.
pub fn quantile(values: &[f64], share: f64) -> Option<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let rank = share.clamp(0.0, 1.0) * sorted.len().checked_sub(1)? as f64;
    let (below, above) = (sorted[rank.floor() as usize], sorted[rank.ceil() as usize]);
    Some(below + (above - below) * rank.fract())
}

pub fn median(values: &[f64]) -> Option<f64> {
    quantile(values, 0.5)
}

/// The sample standard deviation, over n - 1.
pub fn stddev(values: &[f64]) -> Option<f64> {
    let mean = mean(values)?;
    let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    (values.len() > 1).then(|| (squares / (values.len() - 1) as f64).sqrt())
}

/// The median absolute deviation from the median, unscaled.
pub fn mad(values: &[f64]) -> Option<f64> {
    let middle = median(values)?;
    median(&values.iter().map(|value| (value - middle).abs()).collect::<Vec<_>>())
}

/// The figures that need only the numbers; `study` adds outliers, drift and differences.
pub fn summarize(values: &[f64]) -> Option<Summary> {
    let (n, mean, stddev) = (values.len(), mean(values)?, stddev(values));
    let margin =
        stddev.and_then(|s| Some(t_quantile(0.975, n as f64 - 1.0)? * s / (n as f64).sqrt()));
    Some(Summary {
        n,
        mean,
        median: median(values)?,
        min: quantile(values, 0.0)?,
        max: quantile(values, 1.0)?,
        stddev,
        ci95: margin.map(|margin| [mean - margin, mean + margin]),
        ..Summary::default()
    })
}

#[cfg(test)]
mod tests;
