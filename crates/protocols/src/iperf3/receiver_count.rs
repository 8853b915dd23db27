//! Corrects a real iperf3 receiver's count with what the sender knows.
//!
//! Its time runs from the start signal to the end signal, whatever moved in between, and a newer
//! one counts only whole blocks. The sender's acknowledgements show both faults, unless a proxy
//! sends them.

use model::{Directions, Plan, Run, Side, StreamCount, text::counted};
use std::time::Duration;
use wire::iperf3::{READING_GRACE, Results};

const GRACE_SECONDS: f64 = READING_GRACE.as_secs_f64();
/// A smaller error is not worth another figure, or a warning.
const TOLERANCE: f64 = 0.015;

/// What the control connection showed of the path and of the test's end.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Timing {
    pub idle_round_trip: Duration,
    /// Whether something on the way may acknowledge what it has yet to deliver.
    pub may_be_proxied: bool,
    /// Whether the end signal was held back for [`READING_GRACE`].
    pub gave_grace: bool,
    /// How long it was held back before that, for the other direction.
    pub waited_to_receive: Duration,
    /// At most how long it spent in queues.
    pub end_signal_queued: Option<Duration>,
}

pub(super) struct Sender<'a> {
    pub own: &'a Side,
    pub plan: &'a Plan,
    pub timing: Timing,
    /// Whether the output has a place only for the receiver's count, as iperf3's has.
    pub needs_receiver: bool,
}

impl Sender<'_> {
    /// `None` if the acknowledged count is the truer one.
    pub fn correct(&self, mut receiver: Side, run: &mut Run) -> Option<Side> {
        let reported_seconds = receiver.seconds;
        if self.timing.gave_grace {
            // After a warm-up, data is arriving also in the round trip that its time holds.
            let in_flight = self.timing.idle_round_trip.as_secs_f64();
            let in_flight = if self.plan.omit.is_zero() { 0.0 } else { in_flight };
            receiver.seconds = self.seconds_before_grace(&receiver) + in_flight;
        }
        let acknowledged = self.own.streams.iter().map(|stream| stream.acknowledged_bytes).sum();
        let kept = match acknowledged {
            Some(acknowledged) => self.compare_with(acknowledged, &mut receiver, run),
            None => true,
        };
        if receiver.seconds != reported_seconds {
            receiver.streams.iter_mut().for_each(|stream| stream.seconds = receiver.seconds);
        }
        kept.then_some(receiver)
    }

    /// The server's time holds a round trip and the grace, in which nothing was sent. But
    /// datagrams may have been leaving a queue all through the grace, which a longer time or any
    /// loss betrays. So may a proxy have been delivering TCP.
    fn seconds_before_grace(&self, receiver: &Side) -> f64 {
        const NOISE_SECONDS: f64 = 0.01;
        /// Longer than a delayed acknowledgement.
        const LONG_QUEUE: Duration = Duration::from_millis(100);
        let (own, timing) = (self.own, self.timing);
        let busy = receiver.seconds - timing.idle_round_trip.as_secs_f64();
        if !self.plan.is_udp() {
            let was_delivering = busy > own.seconds + 2.0 * GRACE_SECONDS;
            return if was_delivering { busy - GRACE_SECONDS } else { own.seconds };
        }
        let all = |count: &StreamCount| count.sent.map_or(0, |sent| sent.datagrams + sent.omitted);
        let settled = |count: &StreamCount| {
            count.received.map_or(0, |got| got.datagrams.saturating_add(got.omitted.unwrap_or(0)))
        };
        let lossy =
            own.streams.iter().zip(&receiver.streams).any(|(sent, got)| settled(got) < all(sent));
        let busy = busy - timing.waited_to_receive.as_secs_f64();
        let late = busy - own.seconds - GRACE_SECONDS;
        match timing.end_signal_queued.filter(|queued| *queued < LONG_QUEUE) {
            // No queue explains it: the signal was lost once, or the server was slow to read it.
            Some(queued) if late > queued.as_secs_f64() + NOISE_SECONDS && !lossy => own.seconds,
            Some(queued) if late > queued.as_secs_f64() + NOISE_SECONDS => {
                own.seconds + GRACE_SECONDS + queued.as_secs_f64()
            }
            _ if lossy || late > NOISE_SECONDS => busy.max(own.seconds),
            _ => own.seconds,
        }
    }

    /// Returns whether the receiver's count is still the one to give.
    fn compare_with(&self, acknowledged: u64, receiver: &mut Side, run: &mut Run) -> bool {
        let (own, timing, block) = (self.own, self.timing, u64::from(self.plan.block_bytes()));
        let whole_blocks = receiver.streams.iter().all(|one| one.bytes.is_multiple_of(block));
        // It counts what had arrived in the warm-up, but behind a lost segment, as measured.
        let reported = receiver.bytes() as f64;
        for (received, sent) in receiver.streams.iter_mut().zip(&own.streams) {
            let excess = received.bytes.saturating_sub(sent.acknowledged_bytes.unwrap_or(0));
            received.bytes -= excess.min(sent.early_bytes);
        }
        let (received, acknowledged) = (receiver.bytes() as f64, acknowledged as f64);
        // Its time runs on after the last data, while the end signal is lost or not yet due.
        let seconds = own.seconds * (received / acknowledged).max(1.0);
        let waited = self.plan.direction == Directions::Duplex
            && seconds < (1.0 - TOLERANCE) * receiver.seconds;
        let mut doubt = if timing.may_be_proxied {
            (waited && received >= acknowledged && self.plan.amount_bytes().is_some()).then_some(
                "iperf3's time runs on until both directions have ended, so the rate may be low",
            )
        } else {
            receiver.seconds = receiver.seconds.min(seconds);
            waited.then_some(
                "iperf3's time runs on until both directions have ended, so this one is timed by \
                 its acknowledgements, which the other may have delayed",
            )
        };
        let share = receiver.seconds / own.seconds;
        // A block that began in the warm-up is counted whole after it.
        let excess = if self.plan.omit.is_zero() { 0.0 } else { received - acknowledged * share };
        let missing = acknowledged * share.min(1.0) - received;
        let error = excess.max(missing);
        let uncounted = (block * receiver.streams.len() as u64) as f64;
        let matters = |bytes: f64| bytes > TOLERANCE * received;
        // In an outage, more may have arrived than was ever acknowledged.
        let stalled = own.intervals.last().is_some_and(|last| last.bytes == 0);
        let unconfirmed = if stalled { own.bytes() as f64 - received } else { 0.0 };
        if whole_blocks && matters(error.max(unconfirmed).min(uncounted)) {
            // A larger difference is a proxy's.
            if matters(error) && error < uncounted && !self.needs_receiver {
                return false;
            }
            doubt = Some(
                "iperf3 counted only whole blocks, so the rate is approximate; use a smaller length",
            );
        } else if !timing.may_be_proxied && matters(missing / 2.0) {
            doubt =
                Some("iperf3 had not read all that its host received, so the path may be faster");
        } else if matters((reported - received) / 2.0) {
            doubt = Some(
                "iperf3 counted data that had arrived in the warm-up behind a lost segment. That is \
                 left out, so the rate may be low; use a longer time",
            );
        }
        if let Some(doubt) = doubt {
            run.warn("approximate-count", format!("{}: {doubt}", run.role.sends().name()));
        }
        true
    }

    /// An iperf3 client stops counting when its own time is up, so what is still on its way is not
    /// lost. Leaves only the gaps that it saw as loss.
    pub fn exclude_tail(&self, receiver: &mut Side, results: &Results, run: &mut Run) {
        let mut excluded = 0;
        for (count, sent) in receiver.streams.iter_mut().zip(&self.own.streams) {
            if let (Some(received), Some(sent), Some(theirs)) =
                (&mut count.received, sent.sent, results.stream(count.id))
            {
                received.uncounted = (sent.datagrams + sent.omitted).saturating_sub(theirs.packets);
                excluded += received.uncounted;
            }
        }
        if excluded > 0 {
            let message = format!(
                "iperf3 stopped counting with {} unaccounted for, which may still have been in \
                 flight and are not counted as lost",
                counted(excluded, "datagram")
            );
            run.warn("tail-uncounted", message);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use model::{DatagramsReceived, DatagramsSent, Flow, Request, Role, Transport};
    use wire::iperf3::StreamResults;

    fn side(seconds: f64, count: StreamCount) -> Side {
        Side { seconds, streams: vec![StreamCount { id: 1, ..count }], ..Side::default() }
    }

    fn run() -> Run {
        Run::new("a".into(), Default::default(), Role::Client, "b".into(), &Request::default())
    }

    /// 100 datagrams sent in a second, and what an iperf3 receiver made of them.
    fn datagrams(received: u64, seconds: f64) -> (Plan, Side, Side) {
        let sent = Some(DatagramsSent { datagrams: 100, ..Default::default() });
        let received =
            Some(DatagramsReceived { datagrams: received, omitted: Some(0), ..Default::default() });
        (
            Plan { transport: Transport::Udp, ..Plan::default() },
            side(1.0, StreamCount { sent, ..Default::default() }),
            side(seconds, StreamCount { received, ..Default::default() }),
        )
    }

    #[test]
    fn the_grace_is_idle_time_only_where_no_queue_can_have_been_draining() {
        for (received, reported, queued_millis, seconds) in [
            (100, 1.052, None, 1.0),
            (100, 1.08, None, 1.08),
            (60, 1.052, None, 1.052),
            (100, 1.5, Some(450), 1.5),
            (100, 1.5, Some(0), 1.0),
            (60, 1.5, Some(0), 1.05),
        ] {
            let (plan, own, receiver) = datagrams(received, reported);
            let end_signal_queued = queued_millis.map(Duration::from_millis);
            let timing = Timing { gave_grace: true, end_signal_queued, ..Timing::default() };
            let sender = Sender { own: &own, plan: &plan, timing, needs_receiver: false };
            assert_eq!(sender.correct(receiver, &mut run()).unwrap().seconds, seconds);
        }
    }

    #[test]
    fn what_was_in_flight_when_an_iperf3_client_stopped_is_not_lost() {
        let ((plan, own, mut receiver), mut run) = (datagrams(77, 1.0), run());
        let results = Results {
            streams: vec![StreamResults { id: 1, packets: 80, lost: 3, ..Default::default() }],
            ..Default::default()
        };
        let sender =
            Sender { own: &own, plan: &plan, timing: Timing::default(), needs_receiver: false };
        sender.exclude_tail(&mut receiver, &results, &mut run);
        assert!(run.warnings[0].message.contains("20 datagrams"));
        assert_eq!(
            Flow::from_sides(Some(&own), Some(&receiver)).unwrap().total.udp.unwrap().lost,
            Some(3)
        );
    }

    #[test]
    fn what_waited_from_the_warm_up_is_taken_off_and_much_of_it_is_a_warning() {
        let plan = Plan { omit: Duration::from_secs(1), ..Plan::default() };
        for (early_bytes, warns) in [(10_000, false), (100_000, true)] {
            let acknowledged_bytes = Some(500_000);
            let own =
                side(2.0, StreamCount { acknowledged_bytes, early_bytes, ..Default::default() });
            let receiver = side(2.5, StreamCount { bytes: 700_000, ..Default::default() });
            let sender =
                Sender { own: &own, plan: &plan, timing: Timing::default(), needs_receiver: false };
            let mut run = run();
            assert_eq!(sender.correct(receiver, &mut run).unwrap().bytes(), 700_000 - early_bytes);
            assert_eq!(!run.warnings.is_empty(), warns);
        }
    }

    #[test]
    fn acknowledgements_correct_a_tcp_count_only_where_no_proxy_can_have_sent_them() {
        const BLOCK: u64 = Plan::DEFAULT_BLOCK_BYTES as u64;
        let (plan, acknowledged) = (Plan::default(), 10 * BLOCK - 1);
        let own =
            side(1.0, StreamCount { acknowledged_bytes: Some(acknowledged), ..Default::default() });
        // The receiver's bytes and time; proxied; drop-in; the time given, and whether it warns.
        for (bytes, reported, may_be_proxied, needs_receiver, expected) in [
            (acknowledged, 2.0, false, false, (Some(1.0), false)),
            (acknowledged, 2.0, true, false, (Some(2.0), false)),
            (9 * BLOCK, 1.0, false, false, (None, false)),
            (9 * BLOCK, 1.0, false, true, (Some(1.0), true)),
            (2 * BLOCK, 1.0, true, false, (Some(1.0), true)),
        ] {
            let (timing, mut run) = (Timing { may_be_proxied, ..Timing::default() }, run());
            let receiver = side(reported, StreamCount { bytes, ..Default::default() });
            let given = Sender { own: &own, plan: &plan, timing, needs_receiver }
                .correct(receiver, &mut run);
            assert_eq!((given.map(|side| side.seconds), !run.warnings.is_empty()), expected);
        }
    }
}
