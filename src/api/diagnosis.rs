//! What a diagnosis found.

use super::{Direction, ErrorCode};
use model::diagnosis as inner;

/// What [`Test::diagnose`](crate::Test::diagnose) found.
#[derive(Debug, Clone)]
pub struct Diagnosis(pub(super) inner::Diagnosis);

/// The state of a path, in one word.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Verdict {
    /// It is full, and nothing is wrong.
    Healthy,
    /// Nothing is wrong, but other traffic takes a part.
    Shared,
    /// The path, or a host at its end, has a fault.
    Faulty,
    /// The evidence does not decide.
    Unknown,
}

/// One cause, with its evidence and what to do about it.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Finding {
    /// A stable name, such as `receive-window`. Later releases may add names.
    pub cause: &'static str,
    /// `None` if it holds both ways.
    pub direction: Option<Direction>,
    /// Whether it costs nothing that was measured, and so leaves the verdict alone.
    pub is_note: bool,
    /// One line.
    pub summary: String,
    /// The figures that show it.
    pub evidence: String,
    /// What to change, with each command on an indented line.
    pub advice: String,
    /// The rate of one stream once it is fixed.
    pub expected_bits_per_second: Option<f64>,
}

impl Diagnosis {
    /// Why nothing could be measured, if so.
    pub fn error(&self) -> Option<&str> {
        self.0.error.as_deref()
    }

    /// The kind of that failure.
    pub fn error_code(&self) -> Option<ErrorCode> {
        self.0.error_code.map(ErrorCode::of)
    }

    /// Whether it ran all the tests that it had planned.
    pub fn is_complete(&self) -> bool {
        self.0.error.is_none() && !self.0.cut_short
    }

    /// The state of the path.
    pub fn verdict(&self) -> Verdict {
        match self.0.conclusion.verdict {
            inner::Verdict::Healthy => Verdict::Healthy,
            inner::Verdict::Shared => Verdict::Shared,
            inner::Verdict::Faulty => Verdict::Faulty,
            inner::Verdict::Unknown => Verdict::Unknown,
        }
    }

    /// The most important first.
    pub fn findings(&self) -> Vec<Finding> {
        let own = |finding: inner::Finding| Finding {
            cause: finding.cause.name(),
            direction: finding.direction.map(Direction::of),
            is_note: finding.note,
            summary: finding.summary,
            evidence: finding.evidence,
            advice: finding.advice,
            expected_bits_per_second: finding.expected_bits_per_second,
        };
        self.0.conclusion.findings.iter().cloned().map(own).collect()
    }

    /// Everything, as the document that `goodput diagnose --json` prints.
    pub fn to_json(&self) -> String {
        crate::output::json_line(&self.0)
    }
}
