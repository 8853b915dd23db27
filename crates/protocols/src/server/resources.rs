//! The streams and descriptors that tests take, and how many of them a server has.

use super::Limits;
use model::{Direction, Plan};
use session::Refusal;

/// What one test takes while it runs.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Demand {
    /// In both directions. Each has a thread.
    streams: usize,
    sockets: usize,
    /// Those of zero-copy sends, which a test does without if there are none left.
    pipe_ends: usize,
}

impl Demand {
    pub fn of(plan: &Plan) -> Self {
        const CONTROL_AND_PROBE: usize = 2;
        let each_way = plan.streams as usize;
        let streams = each_way * plan.direction.each().len();
        let data_listeners = plan.data_port.map_or(0, |_| each_way);
        let zero_copy = plan.is_tcp() && !plan.copy && plan.direction.includes(Direction::Down);
        Self {
            streams,
            sockets: CONTROL_AND_PROBE + streams + data_listeners,
            pipe_ends: if zero_copy { 2 * each_way } else { 0 },
        }
    }
}

/// What all tests together may take.
#[derive(Debug, Clone, Copy)]
pub(super) struct Capacity {
    streams: usize,
    descriptors: usize,
}

impl Capacity {
    pub fn new(limits: &Limits) -> Self {
        // For the listeners, the history, and telling the next client that there is no room.
        const RESERVED_DESCRIPTORS: usize = 32;
        let limit = os::process::descriptor_limit().unwrap_or(usize::MAX);
        Self {
            streams: limits.total_streams,
            descriptors: limit - RESERVED_DESCRIPTORS.min(limit / 2),
        }
    }

    /// Whether a test fits beside `others`.
    pub fn check(self, test: Demand, others: impl Iterator<Item = Demand>) -> Result<(), Refusal> {
        let (mut streams, mut descriptors) = (test.streams, test.sockets);
        for other in others {
            streams += other.streams;
            descriptors += other.sockets + other.pipe_ends;
        }
        if streams > self.streams {
            Err(Refusal::TotalStreams(self.streams))
        } else if descriptors > self.descriptors {
            Err(Refusal::Descriptors)
        } else {
            Ok(())
        }
    }
}
