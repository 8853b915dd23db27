//! The record of tests among many hosts: each pair's figures, and what they point at.

use crate::{Check, ErrorCode, Metric, Plan, Request, Warning};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Who sends to whom, and when.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Pattern {
    /// Every ordered pair, with each host in one test at a time.
    #[default]
    Pairs,
    /// All send to the hub together.
    To,
    /// The hub sends to all together.
    From,
    /// Each host sends to one and receives from one, all together.
    AtOnce,
}

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Mesh {
    pub schema: u32,
    pub id: String,
    #[schemars(with = "crate::schema::DateTime")]
    pub time: Timestamp,
    /// The host that ran the command.
    pub source: String,
    /// As they were typed.
    pub hosts: Vec<String>,
    pub pattern: Pattern,
    /// The host of `--to` or `--from`.
    pub hub: Option<String>,
    /// Of each pair's test.
    pub plan: Plan,
    /// What the matrix shows.
    pub metric: Metric,
    /// The most tests that run alone to check a pair.
    pub max_rechecks: u32,
    pub label: Option<String>,
    pub tags: BTreeMap<String, String>,
    pub error: Option<String>,
    pub error_code: Option<ErrorCode>,
    /// Tests are still due.
    pub cut_short: bool,
    pub warnings: Vec<Warning>,
    /// Hosts that could not take part, or not in one direction.
    pub failures: Vec<HostFailure>,
    pub suspects: Vec<Suspect>,
    /// Whether all pairs that were measured are alike. `None` where that cannot be told.
    pub uniform: Option<bool>,
    /// What a healthy pair gets, in the unit of [`Self::judged_metric`].
    pub typical: Option<f64>,
    /// Pairs that looked bad beside other tests, and were fine alone.
    pub fine_alone: u32,
    /// Pairs that looked bad beside other tests, and were not run alone.
    pub unconfirmed: u32,
    /// The share that even the cleanest paths lose.
    pub common_loss_percent: Option<f64>,
    /// Of senders that ran together, over the time in which all were running.
    pub total_bits_per_second: Option<f64>,
    pub together: Option<Together>,
    pub pairs: Vec<Pair>,
}

impl Mesh {
    pub const SCHEMA: u32 = 1;
    pub const MAX_HOSTS: usize = 256;

    /// The figure by which pairs are called slow. Loss is judged besides.
    pub fn judged_metric(&self) -> Metric {
        match self.metric {
            Metric::Loss | Metric::Retransmits => Metric::main(&self.plan),
            metric => metric,
        }
    }

    /// Its plan and names, without a target.
    pub fn request(&self) -> Request {
        let (plan, label, tags) = (self.plan.clone(), self.label.clone(), self.tags.clone());
        Request { plan, label, tags, ..Request::default() }
    }

    /// The places in `hosts` of each pair's sender and receiver. `None` if a pair names no host.
    pub fn ends(&self) -> Option<Vec<(usize, usize)>> {
        let places: BTreeMap<_, _> = self.hosts.iter().zip(0..).collect();
        self.pairs
            .iter()
            .map(|pair| Some((*places.get(&pair.from)?, *places.get(&pair.to)?)))
            .collect()
    }

    pub fn checks_passed(&self) -> bool {
        self.pairs.iter().all(Pair::checks_passed)
    }

    /// Whether a pair is judged: one that crossed no network is not, beside pairs that did.
    pub fn judges(&self) -> impl Fn(&Pair) -> bool + Copy + use<> {
        let is_local = |pair: &Pair| pair.has_warning(Pair::SAME_HOST);
        let has_network = self.pairs.iter().any(|pair| pair.is_measured() && !is_local(pair));
        move |pair| !has_network || !is_local(pair)
    }

    pub fn has_figures(&self) -> bool {
        self.pairs.iter().any(Pair::is_measured)
    }
}

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Pair {
    pub from: String,
    pub to: String,
    /// Of a pair that ran alone, the best of those runs.
    #[serde(flatten)]
    pub figures: Figures,
    pub error: Option<String>,
    pub error_code: Option<ErrorCode>,
    pub checks: Vec<Check>,
    /// The codes of its test's warnings.
    pub warnings: Vec<String>,
    /// How often it was run again with nothing beside it.
    pub runs_alone: u32,
    /// What it got beside other tests, if it has run alone since.
    pub first: Option<Figures>,
    pub loss_probe: Option<LossProbe>,
    /// Of the total, where senders ran together.
    pub share_percent: Option<f64>,
}

impl Pair {
    /// The warning of a pair whose two names are of one host.
    pub const SAME_HOST: &str = "same-host";

    pub fn has_warning(&self, code: &str) -> bool {
        self.warnings.iter().any(|own| own == code)
    }

    pub fn is_measured(&self) -> bool {
        self.figures != Figures::default()
    }

    pub fn is_due(&self) -> bool {
        !self.is_measured() && self.error.is_none()
    }

    pub fn checks_passed(&self) -> bool {
        self.checks.iter().all(|check| check.passed)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Figures {
    pub bits_per_second: Option<f64>,
    pub transactions_per_second: Option<f64>,
    /// The median round trip under load, or of the transactions.
    pub latency_seconds: Option<f64>,
    pub loss_percent: Option<f64>,
    pub retransmits: Option<u64>,
    /// The segments, datagrams or requests that were sent.
    pub packets: Option<u64>,
}

impl Figures {
    pub fn of(&self, metric: Metric) -> Option<f64> {
        match metric {
            Metric::Rate => self.bits_per_second,
            Metric::Latency => self.latency_seconds,
            Metric::Loss => self.loss_percent,
            Metric::Retransmits => self.retransmits.map(|count| count as f64),
            Metric::Transactions => self.transactions_per_second,
        }
    }
}

/// Traffic far below the pair's rate, whose loss is therefore none of its own making.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LossProbe {
    /// 0 if the probe could not be run.
    pub packets: u64,
    pub lost: u64,
    pub runs_alone: u32,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Traffic {
    Sending,
    Receiving,
    Both,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HostFailure {
    pub host: String,
    pub direction: Traffic,
    pub error: String,
    pub error_code: ErrorCode,
}

impl HostFailure {
    pub fn covers(&self, pair: &Pair) -> bool {
        (self.host == pair.from && self.direction != Traffic::Receiving)
            || (self.host == pair.to && self.direction != Traffic::Sending)
    }
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    Host,
    Pair,
    /// Between groups of hosts.
    Link,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Fault {
    Slow,
    Lossy,
    /// Its tests failed, although both hosts answer.
    Blocked,
    /// Slow only while other pairs use it.
    Shared,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Suspect {
    pub scope: Scope,
    pub fault: Fault,
    /// `None` for a link.
    pub host: Option<String>,
    /// As `host` sees it, or the first of `groups`.
    pub direction: Traffic,
    /// The other host of a pair.
    pub peer: Option<String>,
    pub groups: Vec<Vec<String>>,
    pub evidence: String,
    /// The `diagnose` command that looks closer, and the host to run it on.
    pub command: String,
    pub run_on: String,
}

/// The time in which all senders were running.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Together {
    pub seconds: f64,
    /// From the first sender's start to the last one's.
    pub start_spread_seconds: f64,
    /// Jain's index: 1 for equal shares, and 1/n if one of n takes all.
    pub fairness: f64,
    pub transactions_per_second: Option<f64>,
}
