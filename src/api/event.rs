//! What a running test reports.

use super::{Direction, ErrorCode};

/// What [`Test::run_with_events`](crate::Test::run_with_events) reports before the result.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Event {
    /// The server runs other tests first.
    #[non_exhaustive]
    Queued {
        /// 1 is next.
        position: u32,
    },
    /// No server took the test, and the setting `retry` will ask again.
    #[non_exhaustive]
    Retrying {
        /// Why none took it.
        error_code: ErrorCode,
    },
    /// Data begins to flow. A test of both directions in turn starts twice.
    Started,
    /// One direction's figures since the last such event.
    Interval(Interval),
    /// Nothing arrives.
    #[non_exhaustive]
    Stalled {
        /// Which way.
        direction: Direction,
        /// For how long so far.
        seconds: f64,
    },
}

/// A part of a running test.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Interval {
    /// Which way the data went.
    pub direction: Direction,
    /// Whether it is part of the warm-up, after which the times start again at 0.
    pub is_omitted: bool,
    /// When it began.
    pub start_seconds: f64,
    /// When it ended.
    pub end_seconds: f64,
    /// The payload in it.
    pub bytes: u64,
    /// The rate of that.
    pub bits_per_second: f64,
    /// Whether those are only what was sent, because what arrived is not known yet.
    pub is_as_sent: bool,
}

impl Event {
    pub(super) fn of(event: &model::Event) -> Option<Self> {
        Some(match event {
            model::Event::Queued { position } => Self::Queued { position: *position },
            model::Event::Retrying(retry) => {
                Self::Retrying { error_code: ErrorCode::of(retry.error_code) }
            }
            model::Event::Started(_) => Self::Started,
            model::Event::Interval(event) => Self::Interval(Interval {
                direction: Direction::of(event.direction),
                is_omitted: event.omitted,
                start_seconds: event.total.start,
                end_seconds: event.total.end,
                bytes: event.total.bytes,
                bits_per_second: event.total.bits_per_second,
                is_as_sent: event.total.basis == model::Basis::Sender,
            }),
            model::Event::Stalled { direction, seconds } => {
                Self::Stalled { direction: Direction::of(*direction), seconds: *seconds }
            }
            model::Event::Finished(_) => return None,
        })
    }
}
