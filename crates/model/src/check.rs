//! The pass-or-fail limits of a plan, applied to measured figures.

use crate::{Direction, Metric, Plan, Run};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum CheckKind {
    /// In bit/s.
    MinRate,
    /// In percent.
    MaxLoss,
    /// In seconds: the 99th percentile under load, or of the transactions.
    MaxLatency,
    /// In seconds: the highest at any time.
    MaxJitter,
}

impl CheckKind {
    pub fn flag(self) -> &'static str {
        match self {
            Self::MinRate => "--min-rate",
            Self::MaxLoss => "--max-loss",
            Self::MaxLatency => "--max-latency",
            Self::MaxJitter => "--max-jitter",
        }
    }

    /// The metric that has its unit and its directions.
    pub fn metric(self) -> Metric {
        match self {
            Self::MinRate => Metric::Rate,
            Self::MaxLoss => Metric::Loss,
            Self::MaxLatency | Self::MaxJitter => Metric::Latency,
        }
    }

    /// The figure that this check judges, if `run` measured it.
    pub fn figure(self, run: &Run, direction: Direction) -> Option<f64> {
        match self {
            Self::MinRate | Self::MaxLoss => self.metric().of(run, direction),
            Self::MaxLatency if run.plan.has_transactions() => {
                run.transactions.as_ref()?.p99_seconds
            }
            Self::MaxLatency => {
                Some(run.flow(direction)?.latency.filter(|it| !it.is_sparse())?.loaded?.p99_seconds)
            }
            Self::MaxJitter => run.flow(direction)?.max_jitter_seconds(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    pub name: CheckKind,
    pub direction: Direction,
    pub limit: f64,
    pub measured: Option<f64>,
    pub passed: bool,
}

impl Check {
    /// Applies each limit of `plan` to each of its directions. An unmeasured figure fails.
    pub fn all(plan: &Plan, figure: impl Fn(CheckKind, Direction) -> Option<f64>) -> Vec<Self> {
        let limits = [
            (CheckKind::MinRate, plan.min_rate_bits_per_second.map(|rate| rate as f64)),
            (CheckKind::MaxLoss, plan.max_loss_percent),
            (CheckKind::MaxLatency, plan.max_latency.map(|time| time.as_secs_f64())),
            (CheckKind::MaxJitter, plan.max_jitter.map(|time| time.as_secs_f64())),
        ];
        let mut checks = Vec::new();
        for direction in Direction::ALL {
            for (name, limit) in limits {
                let applies = name.metric().directions(plan).contains(&direction);
                let Some(limit) = limit.filter(|_| applies) else { continue };
                let measured = figure(name, direction);
                let passed = measured.is_some_and(|measured| match name {
                    CheckKind::MinRate => measured >= limit,
                    _ => measured <= limit,
                });
                checks.push(Self { name, direction, limit, measured, passed });
            }
        }
        checks
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Directions;

    #[test]
    fn each_direction_is_checked_and_an_unmeasured_figure_fails() {
        let plan = Plan {
            direction: Directions::Both,
            min_rate_bits_per_second: Some(100),
            max_loss_percent: Some(1.0),
            ..Plan::default()
        };
        let checks = Check::all(&plan, |kind, direction| match (kind, direction) {
            (CheckKind::MinRate, Direction::Up) => Some(100.0),
            (CheckKind::MinRate, Direction::Down) => Some(99.0),
            (CheckKind::MaxLoss, Direction::Up) => Some(1.0),
            _ => None,
        });
        let passed: Vec<_> = checks.iter().map(|check| check.passed).collect();
        assert_eq!(passed, [true, true, false, false]);
    }
}
