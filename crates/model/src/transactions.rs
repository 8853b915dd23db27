//! What a request/response test measured.

use crate::{Interval, Quantiles};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The times are `None` at a server, which sees no round trip, and if nothing was answered.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Transactions {
    /// Requests that were answered.
    pub count: u64,
    pub per_second: f64,
    /// Requests that were due, and still unanswered at the end.
    pub lost: Option<u64>,
    /// The time that `per_second` is over.
    pub seconds: f64,
    pub min_seconds: Option<f64>,
    pub p10_seconds: Option<f64>,
    pub p25_seconds: Option<f64>,
    pub median_seconds: Option<f64>,
    pub p75_seconds: Option<f64>,
    pub p90_seconds: Option<f64>,
    pub p99_seconds: Option<f64>,
    pub max_seconds: Option<f64>,
    pub intervals: Vec<Interval>,
}

impl Transactions {
    pub fn new(count: u64, seconds: f64, round_trips: Option<Quantiles>) -> Self {
        let time = |pick: fn(Quantiles) -> Option<f64>| round_trips.and_then(pick);
        Self {
            count,
            per_second: count as f64 / seconds,
            seconds,
            min_seconds: time(|q| q.min_seconds),
            p10_seconds: time(|q| q.p10_seconds),
            p25_seconds: time(|q| q.p25_seconds),
            median_seconds: time(|q| Some(q.median_seconds)),
            p75_seconds: time(|q| q.p75_seconds),
            p90_seconds: time(|q| q.p90_seconds),
            p99_seconds: time(|q| Some(q.p99_seconds)),
            max_seconds: time(|q| q.max_seconds),
            ..Self::default()
        }
    }

    pub fn round_trips(&self) -> Option<Quantiles> {
        Some(Quantiles {
            min_seconds: self.min_seconds,
            p10_seconds: self.p10_seconds,
            p25_seconds: self.p25_seconds,
            median_seconds: self.median_seconds?,
            p75_seconds: self.p75_seconds,
            p90_seconds: self.p90_seconds,
            p99_seconds: self.p99_seconds?,
            max_seconds: self.max_seconds,
            samples: self.count,
        })
    }

    pub fn loss_percent(&self) -> Option<f64> {
        crate::flow::loss_percent(self.lost?, self.count)
    }
}
