//! How much to keep in flight, and in what pieces.
//!
//! Too little makes goodput the limit. Too much does no good, because SSH's own window is the
//! limit then, and on a slow link it takes minutes to confirm after `--time` is up. So both
//! follow the rate at which the server answers.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

const MIN_IN_FLIGHT_BYTES: u64 = 64 * 1024;
const MAX_IN_FLIGHT_BYTES: u64 = 128 * 1024 * 1024;
pub const MAX_REQUESTS: usize = 8192;
const MIN_REQUEST_BYTES: u32 = 8 * 1024;
/// Added to the round trips that the window must cover, for a far disk or a busy CPU.
const SLACK: Duration = Duration::from_millis(150);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Block {
    pub offset: u64,
    pub bytes: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RequestSize {
    Exactly(u32),
    AtMost(u32),
}

impl RequestSize {
    pub fn largest(self) -> u32 {
        let (Self::Exactly(bytes) | Self::AtMost(bytes)) = self;
        bytes
    }
}

pub struct Pipeline {
    size: RequestSize,
    /// How long an answer counts as recent.
    rate_window: Duration,
    waiting: VecDeque<(u32, Block)>,
    waiting_bytes: u64,
    recent: VecDeque<(Instant, u32)>,
    recent_bytes: u64,
}

impl Pipeline {
    pub fn new(size: RequestSize, min_rtt: Duration) -> Self {
        Self {
            size,
            rate_window: 2 * min_rtt + SLACK,
            waiting: VecDeque::new(),
            waiting_bytes: 0,
            recent: VecDeque::new(),
            recent_bytes: 0,
        }
    }

    /// Three times what was answered lately outgrows any congestion control's start. A longer
    /// path starts with more, so that its first round trips are not spent waiting for this.
    fn window_bytes(&self) -> u64 {
        let least =
            MIN_IN_FLIGHT_BYTES * (self.rate_window - SLACK).as_millis().clamp(10, 40) as u64;
        (least / 10 + 3 * self.recent_bytes).min(MAX_IN_FLIGHT_BYTES)
    }

    /// The size of the next request, or `None` while enough is in flight.
    pub fn room(&self) -> Option<u32> {
        let full = self.waiting_bytes >= self.window_bytes() && self.waiting.len() >= 2;
        (!full && self.waiting.len() < MAX_REQUESTS).then(|| match self.size {
            RequestSize::Exactly(bytes) => bytes,
            RequestSize::AtMost(max_bytes) => {
                let share = (self.recent_bytes / 16).min(u32::MAX.into()) as u32;
                (1 << share.max(MIN_REQUEST_BYTES).ilog2()).min(max_bytes)
            }
        })
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub fn sent(&mut self, id: u32, block: Block) {
        self.waiting_bytes += u64::from(block.bytes);
        self.waiting.push_back((id, block));
    }

    /// The piece that request `id` was for. Servers may answer in any order.
    pub fn answered(&mut self, id: u32, now: Instant) -> Option<Block> {
        let index = self.waiting.iter().position(|(waiting, _)| *waiting == id)?;
        let (_, block) = self.waiting.remove(index)?;
        self.waiting_bytes -= u64::from(block.bytes);
        while let Some(&(_, bytes)) =
            self.recent.front().filter(|(at, _)| now - *at > self.rate_window)
        {
            self.recent_bytes -= u64::from(bytes);
            self.recent.pop_front();
        }
        self.recent.push_back((now, block.bytes));
        self.recent_bytes += u64::from(block.bytes);
        Some(block)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Plays five seconds on a link, and gives the last second's rate and the seconds in flight.
    fn play(bytes_per_second: f64, min_rtt: Duration) -> (f64, f64) {
        let mut pipeline = Pipeline::new(RequestSize::AtMost(255 * 1024), min_rtt);
        let start = Instant::now();
        let (mut now, mut link_free, mut id, mut last_second) = (0.0f64, 0.0f64, 0, 0.0);
        let mut due = VecDeque::new();
        while now < 5.0 {
            while let Some(bytes) = pipeline.room() {
                id += 1;
                pipeline.sent(id, Block { offset: 0, bytes });
                link_free = link_free.max(now) + f64::from(bytes) / bytes_per_second;
                due.push_back((id, link_free + min_rtt.as_secs_f64()));
            }
            let (id, at) = due.pop_front().unwrap();
            now = at;
            let block = pipeline.answered(id, start + Duration::from_secs_f64(at)).unwrap();
            last_second += if now > 4.0 { f64::from(block.bytes) } else { 0.0 };
        }
        (last_second, pipeline.waiting_bytes as f64 / bytes_per_second)
    }

    #[test]
    fn fast_and_long_links_are_filled() {
        for (rate, rtt_ms) in [(12.5e6, 50), (125e6, 300), (1.25e9, 1), (1.25e9, 50)] {
            let (reached, _) = play(rate, Duration::from_millis(rtt_ms));
            assert!(reached > 0.99 * rate, "{reached} of {rate} at {rtt_ms} ms");
        }
    }

    #[test]
    fn a_slow_link_is_not_given_more_than_it_can_soon_confirm() {
        let (reached, seconds_in_flight) = play(64e3, Duration::from_millis(5));
        assert!(reached > 56e3 && seconds_in_flight < 2.0, "{reached}, {seconds_in_flight}");
    }

    #[test]
    fn answers_match_their_requests_in_any_order_and_only_once() {
        let mut pipeline = Pipeline::new(RequestSize::Exactly(10), Duration::ZERO);
        let block = |offset| Block { offset, bytes: 10 };
        pipeline.sent(1, block(0));
        pipeline.sent(2, block(10));
        let answers = [2, 2, 1].map(|id| pipeline.answered(id, Instant::now()));
        assert_eq!(answers, [Some(block(10)), None, Some(block(0))]);
        assert!(pipeline.is_empty());
    }
}
