//! The figure of a run by which studies and reports compare.

use crate::{Direction, Plan, Run, Workload, units};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::str::FromStr;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Metric {
    /// In bit/s.
    #[default]
    Rate,
    /// In seconds: the median round trip under load, or of the transactions.
    Latency,
    /// In percent, of datagrams or of requests.
    Loss,
    Retransmits,
    /// A second.
    Transactions,
}

impl Metric {
    pub const ALL: [Self; 5] =
        [Self::Rate, Self::Latency, Self::Loss, Self::Retransmits, Self::Transactions];

    pub fn name(self) -> &'static str {
        match self {
            Self::Rate => "rate",
            Self::Latency => "latency",
            Self::Loss => "loss",
            Self::Retransmits => "retransmits",
            Self::Transactions => "transactions",
        }
    }

    /// What a test of this plan is run to find.
    pub fn main(plan: &Plan) -> Self {
        match plan.workload {
            Workload::Bulk => Self::Rate,
            _ if plan.per_second.is_some() || plan.load.is_some() => Self::Latency,
            _ => Self::Transactions,
        }
    }

    pub fn higher_is_better(self) -> bool {
        matches!(self, Self::Rate | Self::Transactions)
    }

    /// Whether `plan` gives it from its transactions. Those figures count as up, where the
    /// requests go.
    pub fn is_of_transactions(self, plan: &Plan) -> bool {
        plan.has_transactions() && !matches!(self, Self::Rate | Self::Retransmits)
    }

    pub fn format(self, value: f64) -> String {
        match self {
            Self::Rate => units::format_rate(value),
            Self::Latency => units::format_time(value),
            Self::Loss => units::format_percent(value),
            Self::Retransmits => units::format_count(value.round() as u64),
            Self::Transactions if value >= 100.0 => {
                format!("{}/s", units::format_count(value.round() as u64))
            }
            Self::Transactions => format!("{}/s", units::three_digits(value)),
        }
    }

    /// The directions in which a test of `plan` is meant to measure it.
    pub fn directions(self, plan: &Plan) -> &'static [Direction] {
        if self.is_of_transactions(plan) { &[Direction::Up] } else { plan.bulk_directions() }
    }

    /// What `plan` lacks to measure it, as advice.
    pub fn missing_from(self, plan: &Plan) -> Option<&'static str> {
        let bulk = !plan.has_transactions();
        match self {
            Self::Rate | Self::Retransmits if !bulk && plan.load.is_none() => Some("add --load"),
            Self::Retransmits if bulk && plan.is_udp() => Some("for UDP use --metric loss"),
            Self::Loss if bulk && !plan.is_udp() => Some("add --udp, or use --metric retransmits"),
            Self::Transactions if bulk => Some("add --rr or --crr"),
            _ => None,
        }
    }

    pub fn of(self, run: &Run, direction: Direction) -> Option<f64> {
        if self.is_of_transactions(&run.plan) {
            let transactions = run.transactions.as_ref().filter(|_| direction == Direction::Up)?;
            return match self {
                Self::Latency => transactions.median_seconds,
                Self::Loss => transactions.loss_percent(),
                _ => Some(transactions.per_second),
            };
        }
        let flow = run.flow(direction)?;
        match self {
            Self::Rate => Some(flow.total.bits_per_second),
            Self::Latency => Some(flow.latency?.loaded?.median_seconds),
            Self::Loss => flow.total.udp.as_ref()?.loss_percent(),
            Self::Retransmits => Some(flow.total.tcp.as_ref()?.retransmits? as f64),
            Self::Transactions => None,
        }
    }
}

impl FromStr for Metric {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let named = Self::ALL.into_iter().find(|one| one.name().eq_ignore_ascii_case(text.trim()));
        named.ok_or_else(|| format!("choose one of {}", Self::ALL.map(Self::name).join(", ")))
    }
}
