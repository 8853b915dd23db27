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
const SMALLEST_REQUEST_BYTES: u32 = 8 * 1024;
/// Added to the round trips that the flight must cover, for a far disk or a busy CPU.
const SLACK: Duration = Duration::from_millis(150);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Piece {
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
    horizon: Duration,
    waiting: VecDeque<(u32, Piece)>,
    waiting_bytes: u64,
    recent: VecDeque<(Instant, u32)>,
    recent_bytes: u64,
}

impl Pipeline {
    pub fn new(size: RequestSize, round_trip: Duration) -> Self {
        Self {
            size,
            horizon: 2 * round_trip + SLACK,
            waiting: VecDeque::new(),
            waiting_bytes: 0,
            recent: VecDeque::new(),
            recent_bytes: 0,
        }
    }

    /// Three times what was answered lately outgrows any congestion control's start. A longer
    /// path starts with more, so that its first round trips are not spent waiting for this.
    fn allowance_bytes(&self) -> u64 {
        let least = MIN_IN_FLIGHT_BYTES * (self.horizon - SLACK).as_millis().clamp(10, 40) as u64;
        (least / 10 + 3 * self.recent_bytes).min(MAX_IN_FLIGHT_BYTES)
    }

    /// The size of the next request, or `None` while enough is in flight.
    pub fn room(&self) -> Option<u32> {
        let full = self.waiting_bytes >= self.allowance_bytes() && self.waiting.len() >= 2;
        (!full && self.waiting.len() < MAX_REQUESTS).then(|| match self.size {
            RequestSize::Exactly(bytes) => bytes,
            RequestSize::AtMost(most) => {
                let share = (self.recent_bytes / 16).min(u32::MAX.into()) as u32;
                (1 << share.max(SMALLEST_REQUEST_BYTES).ilog2()).min(most)
            }
        })
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub fn sent(&mut self, id: u32, piece: Piece) {
        self.waiting_bytes += u64::from(piece.bytes);
        self.waiting.push_back((id, piece));
    }

    /// The piece that request `id` was for. Servers may answer in any order.
    pub fn answered(&mut self, id: u32, now: Instant) -> Option<Piece> {
        let index = self.waiting.iter().position(|(waiting, _)| *waiting == id)?;
        let (_, piece) = self.waiting.remove(index)?;
        self.waiting_bytes -= u64::from(piece.bytes);
        while let Some(&(_, bytes)) = self.recent.front().filter(|(at, _)| now - *at > self.horizon)
        {
            self.recent_bytes -= u64::from(bytes);
            self.recent.pop_front();
        }
        self.recent.push_back((now, piece.bytes));
        self.recent_bytes += u64::from(piece.bytes);
        Some(piece)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Plays five seconds on a link, and gives the last second's rate and the seconds in flight.
    fn play(bytes_per_second: f64, round_trip: Duration) -> (f64, f64) {
        let mut pipeline = Pipeline::new(RequestSize::AtMost(255 * 1024), round_trip);
        let start = Instant::now();
        let (mut now, mut link_free, mut id, mut last_second) = (0.0f64, 0.0f64, 0, 0.0);
        let mut due = VecDeque::new();
        while now < 5.0 {
            while let Some(bytes) = pipeline.room() {
                id += 1;
                pipeline.sent(id, Piece { offset: 0, bytes });
                link_free = link_free.max(now) + f64::from(bytes) / bytes_per_second;
                due.push_back((id, link_free + round_trip.as_secs_f64()));
            }
            let (id, at) = due.pop_front().unwrap();
            now = at;
            let piece = pipeline.answered(id, start + Duration::from_secs_f64(at)).unwrap();
            last_second += if now > 4.0 { f64::from(piece.bytes) } else { 0.0 };
        }
        (last_second, pipeline.waiting_bytes as f64 / bytes_per_second)
    }

    #[test]
    fn fast_and_long_links_are_filled() {
        for (rate, round_trip_ms) in [(12.5e6, 50), (125e6, 300), (1.25e9, 1), (1.25e9, 50)] {
            let (reached, _) = play(rate, Duration::from_millis(round_trip_ms));
            assert!(reached > 0.99 * rate, "{reached} of {rate} at {round_trip_ms} ms");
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
        let piece = |offset| Piece { offset, bytes: 10 };
        pipeline.sent(1, piece(0));
        pipeline.sent(2, piece(10));
        let answers = [2, 2, 1].map(|id| pipeline.answered(id, Instant::now()));
        assert_eq!(answers, [Some(piece(10)), None, Some(piece(0))]);
        assert!(pipeline.is_empty());
    }
}
