//! Whether a difference or a slope is more than noise: tests built on Student's t.

use super::mean;
use model::series::Summary;
use statrs::distribution::{ContinuousCDF, StudentsT};

/// The value below which Student's t with `freedom` degrees of freedom lies with `probability`.
pub fn t_quantile(probability: f64, freedom: f64) -> Option<f64> {
    let t = StudentsT::new(0.0, 1.0, freedom).ok()?;
    (probability > 0.0 && probability < 1.0).then(|| t.inverse_cdf(probability))
}

/// The two-sided chance of an estimate this far from 0 if the truth were 0.
fn p_value(estimate: f64, standard_error: f64, freedom: f64) -> Option<f64> {
    if standard_error == 0.0 {
        return Some(if estimate == 0.0 { 1.0 } else { 0.0 });
    }
    let t = (estimate / standard_error).abs();
    let distribution = StudentsT::new(0.0, 1.0, freedom).ok()?;
    (!t.is_nan()).then(|| 2.0 * distribution.sf(t))
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Welch {
    /// The 95% interval of the difference between the means.
    pub ci95: [f64; 2],
    pub p_value: f64,
}

/// Welch's test of `other` minus `base`, which does not assume equal spreads.
pub fn welch(base: &Summary, other: &Summary) -> Option<Welch> {
    let variance_of_mean = |summary: &Summary| Some(summary.stddev?.powi(2) / summary.n as f64);
    let (a, b) = (variance_of_mean(base)?, variance_of_mean(other)?);
    let (difference, error) = (other.mean - base.mean, (a + b).sqrt());
    let freedom =
        (a + b).powi(2) / (a * a / (base.n as f64 - 1.0) + b * b / (other.n as f64 - 1.0));
    let margin = if error == 0.0 { 0.0 } else { t_quantile(0.975, freedom)? * error };
    Some(Welch {
        ci95: [difference - margin, difference + margin],
        p_value: p_value(difference, error, freedom)?,
    })
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Line {
    pub slope: f64,
    pub intercept: f64,
    /// Of a slope this steep arising by chance. Two points always fit, so they have none.
    pub p_value: Option<f64>,
}

/// The least-squares line through `(x, y)` points; `None` unless there are two different `x`.
pub fn fit_line(points: &[(f64, f64)]) -> Option<Line> {
    let (xs, ys): (Vec<_>, Vec<_>) = points.iter().copied().unzip();
    let (mean_x, mean_y) = (mean(&xs)?, mean(&ys)?);
    if xs.iter().all(|x| *x == xs[0]) {
        return None;
    }
    let spread: f64 = xs.iter().map(|x| (x - mean_x).powi(2)).sum();
    let slope = points.iter().map(|(x, y)| (x - mean_x) * (y - mean_y)).sum::<f64>() / spread;
    let intercept = mean_y - slope * mean_x;
    let residue: f64 = points.iter().map(|(x, y)| (y - intercept - slope * x).powi(2)).sum();
    let freedom = points.len() as f64 - 2.0;
    let p_value = (freedom > 0.0)
        .then(|| p_value(slope, (residue / freedom / spread).sqrt(), freedom))
        .flatten();
    Some(Line { slope, intercept, p_value })
}
