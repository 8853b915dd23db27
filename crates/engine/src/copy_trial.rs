//! Finds out whether plain writes would be faster than `sendfile`.
//!
//! `sendfile` saves the copy, but counts a reference to every page. Where the receiver is on the
//! same machine (loopback, veth, a bridge to a guest), two cores fight over those counts, and
//! copying can be the faster. So a sender that is short of CPU tries both, in turns.

use std::time::Duration;

const TURN_NANOS: u64 = 10_000_000;
const TURNS: u32 = 8;
/// A sender with CPU to spare is not the limit, and keeps the cheaper way.
const BUSY_SHARE: f64 = 0.8;
const WORTHWHILE_GAIN: f64 = 1.05;

#[derive(Debug, Default)]
pub(crate) struct CopyTrial {
    /// Time, bytes and CPU time when the current turn began.
    began: Option<(u64, u64, Duration)>,
    /// Turns done; the odd ones copy.
    turns: u32,
    /// The sum of the turns' rates, with `sendfile` and copying.
    rates: [f64; 2],
}

impl CopyTrial {
    /// Whether to copy, given the bytes sent by `now`.
    pub fn prefers_copy(
        &mut self,
        bytes: u64,
        now: u64,
        cpu_time: impl Fn() -> Option<Duration>,
    ) -> bool {
        if self.turns == TURNS {
            return self.rates[1] > WORTHWHILE_GAIN * self.rates[0];
        }
        if self.began.is_none_or(|(at, ..)| now - at >= TURN_NANOS) {
            let cpu = cpu_time().unwrap_or_default();
            if let Some((at, bytes_then, cpu_then)) = self.began.replace((now, bytes, cpu)) {
                let elapsed = (now - at) as f64;
                let busy = cpu.saturating_sub(cpu_then).as_nanos() as f64 >= BUSY_SHARE * elapsed;
                if self.turns > 0 || busy {
                    self.rates[self.turns as usize % 2] += (bytes - bytes_then) as f64 / elapsed;
                    self.turns += 1;
                }
            }
        }
        self.turns % 2 == 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The milliseconds of one second that are spent copying.
    fn copied_millis(cpu_share: f64, copy_speed: u64) -> usize {
        let (mut trial, mut bytes) = (CopyTrial::default(), 0);
        let copies = |millis: &u64| {
            let copy = trial.prefers_copy(bytes, millis * 1_000_000, || {
                Some(Duration::from_millis(*millis).mul_f64(cpu_share))
            });
            bytes += if copy { copy_speed } else { 100 };
            copy
        };
        (0..1000).filter(copies).count()
    }

    #[test]
    fn copying_is_kept_only_by_a_busy_sender_that_it_makes_faster() {
        assert_eq!(copied_millis(0.5, 150), 0);
        assert_eq!(copied_millis(1.0, 102), 40);
        assert!(copied_millis(1.0, 150) > 950);
    }
}
