//! What one end does in one direction.

use crate::{Frames, RoundTrips};
use model::{Direction, Payload, Plan, Work};
use std::{path::PathBuf, sync::Arc, time::Duration};

/// Where a group's clock starts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// At `Group::start`, so that the time includes delivery.
    Start,
    /// At the first data, so that the wait for it does not dilute a rate.
    FirstData,
}

/// Made from a plan; a session then adjusts what its protocol or peer needs.
#[derive(Debug, Clone)]
pub struct Job {
    pub work: Work,
    pub direction: Direction,
    /// How many streams share `rate` and `amount`.
    pub streams: u32,
    pub origin: Origin,
    pub omit: Duration,
    /// The planned time after `omit`.
    pub time: Option<Duration>,
    /// Whether the streams end by themselves at `time`, rather than when told.
    pub stop_at_time: bool,
    /// Total after `omit`. A sender stops there; a byte receiver reads on but stops counting.
    pub amount_bytes: Option<u64>,
    /// Whether each stream moves an equal part of the amount, rather than as much as it can.
    pub split_amount: bool,
    /// If set, a datagram sender only pauses this long at its amount, and then runs on.
    pub run_on_after: Option<Duration>,
    pub interval: Option<Duration>,
    /// Total. For a receiver, the rate to expect.
    pub rate_bits_per_second: Option<u64>,
    pub burst: Option<u32>,
    /// With these a sender keeps no even rate; `rate_bits_per_second` is then their mean.
    pub frames: Option<Frames>,
    /// The most that a socket may hold unsent, if that is not to follow the path's rate.
    pub unsent_limit_bytes: Option<u32>,
    /// Size of a write (`None` follows the rate) or of a datagram (required).
    pub length_bytes: Option<u32>,
    /// For a receiver that reads this much from each stream in rotation: senders share the
    /// amount that way, and run on past `time` until all have ended the same turn.
    pub turn_bytes: Option<u32>,
    pub payload: Payload,
    /// What each byte stream begins with, in place of as much payload.
    pub opening: &'static [u8],
    pub copy: bool,
    /// What the datagrams are sent with. A receiver compares it with what arrives.
    pub tos: Option<u8>,
    /// Whether the user chose the socket buffers, which are then left alone.
    pub fixed_window: bool,
    /// Whether a byte sender's time runs on until everything is acknowledged.
    pub await_delivery: bool,
    /// Whether a byte sender closes its half of the connection when done.
    pub close_when_done: bool,
    /// How long data may stand still before any has moved, and afterwards.
    pub timeout: Duration,
    pub max_outage: Duration,
    /// How long after the start a datagram sender carries on when the port is unreachable.
    pub refusal_grace: Duration,
    pub affinity: Vec<usize>,
    /// A file that each stream sends to its end, or that receives.
    pub file: Option<PathBuf>,
    /// Where a probe or the streams put the round trips that they time, for the intervals.
    pub round_trips: Option<Arc<RoundTrips>>,
    /// Whether each of those is a transaction of the streams.
    pub transactions: bool,
}

impl Job {
    pub fn sending(direction: Direction, plan: &Plan) -> Self {
        Self {
            work: Work::Send,
            direction,
            streams: plan.streams.max(1),
            origin: Origin::Start,
            omit: plan.omit,
            time: plan.time,
            stop_at_time: true,
            amount_bytes: plan.amount_bytes(),
            split_amount: false,
            run_on_after: None,
            interval: plan.interval,
            rate_bits_per_second: plan.rate_bits_per_second,
            burst: plan.burst,
            frames: None,
            unsent_limit_bytes: None,
            length_bytes: plan.length_bytes,
            turn_bytes: None,
            payload: plan.payload,
            opening: &[],
            copy: plan.copy,
            tos: plan.tos,
            fixed_window: plan.window_bytes.is_some(),
            await_delivery: plan.amount_bytes().is_some() || plan.input.is_some(),
            close_when_done: true,
            timeout: plan.timeout,
            max_outage: plan.max_outage(),
            refusal_grace: Duration::ZERO,
            affinity: plan.affinity.clone(),
            file: plan.input.clone(),
            round_trips: None,
            transactions: false,
        }
    }

    /// For the client's loops of [`crate::transactions`].
    pub fn requesting(plan: &Plan) -> Self {
        Self {
            round_trips: Some(Arc::default()),
            transactions: true,
            ..Self::sending(Direction::Up, plan)
        }
    }

    /// Receives until the sender closes or the session stops it.
    pub fn receiving(direction: Direction, plan: &Plan) -> Self {
        Self {
            work: Work::Receive,
            origin: if plan.amount_bytes().is_some() { Origin::Start } else { Origin::FirstData },
            stop_at_time: false,
            amount_bytes: None,
            file: plan.temporary_output.clone().or(plan.output.clone()),
            ..Self::sending(direction, plan)
        }
    }

    pub(crate) fn stream_rate(&self) -> Option<f64> {
        self.rate_bits_per_second.map(|rate| rate.max(1) as f64 / f64::from(self.streams))
    }
}
