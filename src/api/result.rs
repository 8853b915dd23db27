//! What a test measured.

use super::ErrorCode;
use model::{Basis, Run, units::time_from_seconds};
use std::time::Duration;

/// As the client sees it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Direction {
    /// From the client to the target.
    Up,
    /// From the target to the client.
    Down,
}

impl Direction {
    pub(super) fn of(direction: model::Direction) -> Self {
        match direction {
            model::Direction::Up => Self::Up,
            model::Direction::Down => Self::Down,
        }
    }

    pub(super) fn inner(self) -> model::Direction {
        match self {
            Self::Up => model::Direction::Up,
            Self::Down => model::Direction::Down,
        }
    }
}

/// The figures of one direction. What was not measured is `None`.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Flow {
    /// The rate of payload.
    pub bits_per_second: f64,
    /// Whether the rate is only what was sent, because what arrived is not known.
    pub is_as_sent: bool,
    /// The time that the rate is over.
    pub seconds: f64,
    /// By the sender's count.
    pub sent_bytes: Option<u64>,
    /// By the receiver's count, or by its acknowledgements.
    pub received_bytes: Option<u64>,
    /// TCP segments that were sent again.
    pub retransmits: Option<u64>,
    /// Of UDP datagrams, from 0 to 100.
    pub loss_percent: Option<f64>,
    /// UDP's jitter at the end, by RFC 3550.
    pub jitter: Option<Duration>,
    /// The median round trip just before the test.
    pub idle_round_trip: Option<Duration>,
    /// The median round trip during the test.
    pub loaded_round_trip: Option<Duration>,
}

impl Flow {
    fn of(flow: &model::Flow) -> Self {
        let (total, udp) = (&flow.total, flow.total.udp.as_ref());
        let median = |all: Option<model::Quantiles>| time_from_seconds(all?.median_seconds);
        Self {
            bits_per_second: total.bits_per_second,
            is_as_sent: total.basis == Basis::Sender,
            seconds: total.seconds,
            sent_bytes: total.sent_bytes,
            received_bytes: total.received_bytes,
            retransmits: total.tcp.as_ref().and_then(|tcp| tcp.retransmits),
            loss_percent: udp.and_then(model::UdpStats::loss_percent),
            jitter: udp.and_then(|udp| time_from_seconds(udp.jitter_seconds?)),
            idle_round_trip: flow.latency.and_then(|latency| median(latency.idle)),
            loaded_round_trip: flow.latency.and_then(|latency| median(latency.loaded)),
        }
    }
}

/// The figures of a test with the switch `rr` or `crr`.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Transactions {
    /// Requests that were answered.
    pub count: u64,
    /// Their rate.
    pub per_second: f64,
    /// The median time from a request to its response. A server does not know it.
    pub median: Option<Duration>,
    /// The 99th percentile of that time.
    pub p99: Option<Duration>,
}

/// A reason to read a result with care.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Warning {
    /// A stable name, such as `sender-cpu`.
    pub code: String,
    /// The reason in words.
    pub message: String,
}

/// What a test measured.
#[derive(Debug, Clone)]
pub struct TestResult(pub(super) Run);

impl TestResult {
    /// Why the test failed, if it did.
    pub fn error(&self) -> Option<&str> {
        self.0.error.as_deref()
    }

    /// The kind of that failure.
    pub fn error_code(&self) -> Option<ErrorCode> {
        self.0.error_code.map(ErrorCode::of)
    }

    /// Whether it ran to its end. If not, its figures cover only the part that ran.
    pub fn is_complete(&self) -> bool {
        self.0.is_complete()
    }

    /// Whether it kept within each limit that was set, such as `min-rate`.
    pub fn checks_passed(&self) -> bool {
        self.0.error.is_none() && self.0.checks.iter().all(|check| check.passed)
    }

    /// The figures of a direction, if it was measured.
    pub fn flow(&self, direction: Direction) -> Option<Flow> {
        self.0.flow(direction.inner()).map(Flow::of)
    }

    /// The rate from the client to the target, if it was measured.
    pub fn up_bits_per_second(&self) -> Option<f64> {
        Some(self.flow(Direction::Up)?.bits_per_second)
    }

    /// The rate from the target to the client, if it was measured.
    pub fn down_bits_per_second(&self) -> Option<f64> {
        Some(self.flow(Direction::Down)?.bits_per_second)
    }

    /// The figures of requests and responses, if it timed those.
    pub fn transactions(&self) -> Option<Transactions> {
        self.0.transactions.as_ref().map(|all| Transactions {
            count: all.count,
            per_second: all.per_second,
            median: all.median_seconds.and_then(time_from_seconds),
            p99: all.p99_seconds.and_then(time_from_seconds),
        })
    }

    /// Reasons to read it with care.
    pub fn warnings(&self) -> Vec<Warning> {
        let own = |model::Warning { code, message }| Warning { code, message };
        self.0.warnings.iter().cloned().map(own).collect()
    }

    /// Everything, as the document that `goodput test --json` prints.
    pub fn to_json(&self) -> String {
        crate::output::json_line(&self.0)
    }
}
