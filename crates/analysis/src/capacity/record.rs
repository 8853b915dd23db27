//! What a search reports.

use super::Options;
use crate::reading::UdpReading;
use model::{Direction, Target, Warning};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Rates are of UDP payload.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Capacity {
    pub schema: u32,
    pub target: Target,
    pub direction: Direction,
    pub error: Option<String>,
    pub error_code: Option<model::ErrorCode>,
    pub cut_short: bool,
    pub warnings: Vec<Warning>,
    /// The highest rate with loss under the threshold, even if that pushes other traffic aside.
    pub bits_per_second: Option<f64>,
    pub limit: Option<Limit>,
    /// The highest rate at which short trains met no queue; 0 if all did.
    pub available_bits_per_second: Option<f64>,
    /// The lowest rate at which they met one.
    pub available_below_bits_per_second: Option<f64>,
    pub tcp_bits_per_second: Option<f64>,
    pub loss_threshold_percent: f64,
    pub background_loss_percent: Option<f64>,
    pub datagram_bytes: Option<u32>,
    pub steps: Vec<Step>,
}

impl Capacity {
    pub(super) fn new(target: Target, options: Options) -> Self {
        Self {
            schema: 1,
            target,
            direction: options.direction,
            error: None,
            error_code: None,
            cut_short: false,
            warnings: Vec::new(),
            bits_per_second: None,
            limit: None,
            available_bits_per_second: None,
            available_below_bits_per_second: None,
            tcp_bits_per_second: None,
            loss_threshold_percent: options.loss_percent,
            background_loss_percent: None,
            datagram_bytes: None,
            steps: Vec::new(),
        }
    }

    pub(super) fn warn(&mut self, code: &str, message: impl Into<String>) {
        self.warnings.push(Warning { code: code.into(), message: message.into() });
    }
}

/// What kept the rate from being higher. With any but `Path`, the path may carry more.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Limit {
    Path,
    MaxRate,
    Sender,
    Receiver,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Phase {
    /// The test that gives the starting rate. It is not a step.
    Tcp,
    Bracket,
    /// Far below a lossy rate, to see what is lost anyway.
    Background,
    Refine,
    Confirm,
    Train,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "StepVerdict")]
pub enum Verdict {
    Passed,
    Loss,
    Delay,
    ReceiverDrops,
    /// Nothing was wrong with what was sent, but it was less than asked.
    SenderLimited,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Step {
    pub phase: Phase,
    pub verdict: Verdict,
    /// As asked.
    pub bits_per_second: f64,
    pub sent_bits_per_second: f64,
    /// What arrived once the path had settled.
    pub received_bits_per_second: f64,
    pub seconds: f64,
    pub sent: u64,
    pub lost: u64,
    pub loss_percent: f64,
    pub lost_in_path: Option<u64>,
    pub dropped_by_receiver: Option<u64>,
    pub delay_rise_seconds: Option<f64>,
    pub queue_delay_seconds: Option<f64>,
}

impl Step {
    pub(super) fn new(phase: Phase, reading: &UdpReading, verdict: Verdict) -> Self {
        Self {
            phase,
            verdict,
            bits_per_second: reading.asked,
            sent_bits_per_second: reading.sent,
            received_bits_per_second: reading.highest_plateau(),
            seconds: reading.seconds,
            sent: reading.datagrams,
            lost: reading.lost,
            loss_percent: 100.0 * reading.loss(),
            lost_in_path: reading.stats.lost_in_path,
            dropped_by_receiver: reading.stats.dropped_by_receiver,
            delay_rise_seconds: reading.rise(),
            queue_delay_seconds: reading.queue(),
        }
    }

    pub(super) fn failed(&self) -> bool {
        !matches!(self.verdict, Verdict::Passed | Verdict::SenderLimited)
    }
}
