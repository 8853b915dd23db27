//! Keeps streams level, for a receiver that reads a fixed amount from each in rotation and stops
//! at the first that ends.

use portable_atomic::AtomicU64;
use std::sync::atomic::Ordering;

/// Set once the time is up, after which the furthest stream goes no further.
const FINAL: u64 = 1 << 63;

/// What the rotation deals to stream `index` out of `amount`.
pub(crate) fn share(amount: u64, turn: u64, index: u32, streams: u32) -> u64 {
    let round = turn * u64::from(streams);
    amount / round * turn + (amount % round).saturating_sub(turn * u64::from(index)).min(turn)
}

/// The end of the turn that the furthest stream has begun.
#[derive(Debug, Default)]
pub(crate) struct RoundRobin(AtomicU64);

impl RoundRobin {
    /// How far a stream that wants to reach `wanted` bytes may go.
    pub fn allow(&self, wanted: u64, turn: u64, time_is_up: bool) -> u64 {
        let raise = |round_robin: u64| match (round_robin & FINAL != 0, time_is_up) {
            (true, _) => None,
            (false, true) => Some(round_robin | FINAL),
            (false, false) => {
                Some(wanted.next_multiple_of(turn)).filter(|next| *next > round_robin)
            }
        };
        match self.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, raise) {
            Ok(_) if !time_is_up => wanted,
            Ok(round_robin) | Err(round_robin) => wanted.min(round_robin & !FINAL),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_amount_is_dealt_in_rotation() {
        let shares = |amount| [0, 1, 2].map(|index| share(amount, 10, index, 3));
        assert_eq!([shares(60), shares(75), shares(4)], [[20; 3], [30, 25, 20], [4, 0, 0]]);
    }

    #[test]
    fn when_time_is_up_every_stream_ends_with_the_furthest_turn() {
        let round_robin = RoundRobin::default();
        assert_eq!([round_robin.allow(25, 10, false), round_robin.allow(5, 10, false)], [25, 5]);
        assert_eq!([round_robin.allow(15, 10, true), round_robin.allow(99, 10, true)], [15, 30]);
        // This stream read the clock just before the time was up.
        assert_eq!(round_robin.allow(99, 10, false), 30);
    }
}
