//! How long a receiver goes on after its sender has stopped, so that data in flight is counted.

use model::Progress;
use std::time::{Duration, Instant};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Expect {
    /// goodput closes its TCP streams.
    Close,
    /// goodput says how many datagrams it sent.
    Datagrams(u64),
    /// iperf3 was asked for this many bytes, and may still hold most of them in its socket.
    Bytes(u64),
    /// Nothing is known: take what comes without a pause.
    Pause,
}

#[derive(Debug)]
pub struct Drain {
    expect: Expect,
    began: Instant,
    round_trip: Duration,
    /// The least time that the sender sent for, after the warm-up.
    pub(super) sent_for: Duration,
}

impl Drain {
    /// A path may queue this long, which must not count as loss.
    pub const MAX_TIME: Duration = Duration::from_secs(10);
    /// For an interrupted test, and where going on would only improve the totals' agreement.
    pub const SHORT: Duration = Duration::from_secs(1);

    pub(super) fn new(
        expect: Expect,
        sent_for: Duration,
        round_trip: Duration,
        now: Instant,
    ) -> Self {
        Self { expect, began: now, round_trip, sent_for }
    }

    /// Whether to stop. `settled` is the count of datagrams that are no longer awaited.
    pub(super) fn is_over(
        &self,
        progress: &Progress,
        settled: u64,
        hurry: bool,
        now: Instant,
    ) -> bool {
        let rtt = self.round_trip;
        let pause = (2 * rtt).max(Duration::from_millis(20));
        let (quiet, longest) = match self.expect {
            Expect::Close => (Duration::MAX, Self::MAX_TIME),
            Expect::Datagrams(sent) if settled >= sent => return true,
            Expect::Datagrams(_) => {
                // On a slow link the datagrams still queued arrive far apart.
                let mean_gap = self
                    .sent_for
                    .div_f64(progress.datagrams.max(1) as f64)
                    .min(Duration::from_millis(250));
                ((2 * rtt).max(4 * mean_gap).max(Duration::from_millis(250)), Self::MAX_TIME)
            }
            Expect::Bytes(amount) if progress.measured_bytes < amount => {
                ((4 * rtt).max(Self::SHORT), Duration::MAX)
            }
            Expect::Bytes(_) => (pause, Duration::MAX),
            Expect::Pause => (pause, Self::SHORT),
        };
        let last_sign = progress.last_data.map_or(self.began, |last| last.max(self.began));
        now.saturating_duration_since(last_sign) >= quiet
            || now - self.began >= if hurry { Self::SHORT } else { longest }
    }

    /// Whether the end comes with a stream that ends, or must be looked for.
    pub(super) fn needs_polling(&self) -> bool {
        self.expect != Expect::Close
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The milliseconds until a drain ends, if data keeps coming for `busy` of them.
    fn ends_after(expect: Expect, settled: u64, busy: u64) -> u64 {
        let began = Instant::now();
        let at = |millis| began + Duration::from_millis(millis);
        let drain = Drain::new(expect, Duration::from_secs(1), Duration::from_millis(1), began);
        let over = |now: &u64| {
            let progress = Progress {
                datagrams: settled,
                last_data: Some(at(busy.min(*now))),
                ..Progress::default()
            };
            drain.is_over(&progress, settled, false, at(*now))
        };
        (0..).find(over).unwrap()
    }

    #[test]
    fn a_complete_count_ends_the_wait_at_once() {
        assert_eq!(ends_after(Expect::Datagrams(100), 100, 0), 0);
    }

    #[test]
    fn missing_datagrams_are_awaited_while_any_arrive_but_not_for_ever() {
        assert_eq!(ends_after(Expect::Datagrams(100), 90, 3000), 3250);
        assert_eq!(ends_after(Expect::Datagrams(100), 90, 60_000), 10_000);
        assert_eq!(ends_after(Expect::Pause, 90, 60_000), 1000);
    }
}
