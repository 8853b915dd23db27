//! From what both ends counted to the results on the wire and the flows of the run.

use super::{Detail, intervals::Intervals, negotiated::Negotiated};
use crate::server::TestSlot;
use model::{Direction, Flow, Latency, Link, Plan, Role, Side, StreamCount};
use session::RunBuilder;
use std::time::Duration;
use wire::iperf3::{
    READING_GRACE, Results, StreamResults,
    extension::{Note, Report},
};

/// What this end knows once the data has stopped.
#[derive(Debug, Default)]
pub(super) struct Counted {
    pub sent: Option<Side>,
    pub received: Option<Side>,
    /// Whether the control connection had to retransmit, which may have delayed the end signal.
    pub control_retransmitted: bool,
    /// Whether this end stopped receiving with the sender's data still on its way.
    pub left_tail: bool,
    /// The server's count of an upload, where it came ahead of its results.
    pub remote_received: Option<Side>,
    pub congestion: Option<String>,
    pub latency: Option<Latency>,
    pub intervals: Intervals,
    /// Whether the end signal was held back for [`READING_GRACE`].
    pub gave_grace: bool,
    /// How long it was held back before that, for the other direction.
    pub waited_to_receive: Duration,
}

impl Counted {
    pub fn handle_note(&mut self, note: Note, negotiated: Negotiated, builder: &mut RunBuilder) {
        match note {
            Note::Received { side } if negotiated.role == Role::Client => {
                self.remote_received = Some(*side)
            }
            note => self.intervals.handle_note(note, negotiated, builder),
        }
    }

    /// Whether every receiver's figure is in, while the results wait behind data that is not wanted.
    pub fn can_do_without_results(&self) -> bool {
        self.remote_received.is_some() || (self.left_tail && self.sent.is_none())
    }

    /// This end's results. A server has the client's already, and so knows the tail loss.
    pub fn results(
        &self,
        negotiated: Negotiated,
        builder: &RunBuilder,
        theirs: Option<&Results>,
        overlapped: bool,
    ) -> Results {
        let cpu = builder.run.end(negotiated.role).and_then(|end| end.cpu);
        let sent_by_peer = |id| Some(theirs?.stream(id)?.packets);
        let mut all: Vec<_> = (self.sent.iter().flat_map(|side| &side.streams))
            .map(StreamResults::of_sender)
            .chain(
                (self.received.iter().flat_map(|side| &side.streams))
                    .map(|count| StreamResults::of_receiver(count, sent_by_peer(count.id))),
            )
            .collect();
        all.sort_by_key(|stream| stream.id);
        Results {
            cpu,
            has_retransmits: self
                .sent
                .as_ref()
                .map(|_| all.iter().any(|stream| stream.retransmits.is_some())),
            congestion: self.congestion.clone(),
            streams: all,
            server_output: None,
            report: negotiated.extended.then(|| Report {
                sent: self.sent.clone(),
                received: self.received.clone(),
                cpu,
                // Which network a host is on is not the other end's business.
                link: builder.link().map(|link| Link { network: None, gateway: None, ..link }),
                latency: self.latency,
                overlapped,
            }),
        }
    }

    /// Puts the flows and both ends' figures in the run, with the peer's results if they came.
    pub fn record(
        &mut self,
        Negotiated { role, as_iperf3, .. }: Negotiated,
        plan: &Plan,
        theirs: Option<&Results>,
        round_trip: Duration,
        builder: &mut RunBuilder,
    ) {
        let early = self.remote_received.take();
        let mut with_intervals = |side: Option<Side>, direction: Direction| {
            side.map(|side| Side {
                intervals: std::mem::take(&mut self.intervals.remote[direction as usize]),
                ..side
            })
        };
        let rtt = round_trip.as_secs_f64();
        let (own_sent, own_received) = (self.sent.as_ref(), self.received.as_ref());
        let mut receiver = with_intervals(
            own_sent
                .zip(theirs)
                .and_then(|(own, theirs)| theirs.receiver_side(own, plan, rtt))
                .or(early),
            role.sends(),
        );
        let sender = with_intervals(
            own_received.zip(theirs).and_then(|(own, theirs)| theirs.sender_side(own, plan)),
            role.receives(),
        );
        if let (Some(receiver), Some(own), true) = (&mut receiver, own_sent, self.gave_grace) {
            receiver.seconds -= self.waited_to_receive.as_secs_f64();
            if self.control_retransmitted && !plan.is_udp() {
                receiver.seconds = own.seconds;
            }
            remove_idle_time(receiver, own, rtt);
        }
        let from_iperf3_server =
            role == Role::Client && theirs.is_some_and(|it| it.report.is_none());
        if let (Some(receiver), Some(own)) = (&mut receiver, own_sent)
            && from_iperf3_server
            && self.control_retransmitted
            && !self.gave_grace
        {
            remove_wait_for_end_signal(receiver, own);
        }
        let from_iperf3 = theirs.is_some_and(|it| it.report.is_none());
        if let (Some(receiver), Some(own), true) = (&mut receiver, own_sent, from_iperf3) {
            remove_early_bytes(receiver, own);
        }
        receiver.take_if(|receiver| {
            let coarse = |own| lacks_partial_blocks(receiver, own, plan.block_bytes().into());
            from_iperf3_server && !as_iperf3 && own_sent.is_some_and(coarse)
        });
        let from_iperf3_client =
            theirs.filter(|theirs| role == Role::Server && theirs.report.is_none());
        if let (Some(receiver), Some(own), Some(theirs)) =
            (&mut receiver, own_sent, from_iperf3_client)
            && let excluded @ 1.. = exclude_tail(receiver, own, theirs)
        {
            let last = model::text::counted(excluded, "datagram");
            builder.run.warn("tail-uncounted", format!("iperf3 stopped counting with {last} unaccounted for, which may still have been in flight and are not counted as lost"));
        }
        let probed = self.latency.or(theirs.and_then(|theirs| theirs.report.as_ref()?.latency));
        let run = &mut builder.run;
        for (direction, flow) in [
            (role.sends(), Flow::from_sides(own_sent, receiver.as_ref())),
            (role.receives(), Flow::from_sides(sender.as_ref(), own_received)),
        ] {
            if let Some(mut flow) = flow {
                flow.latency =
                    probed.filter(|probed| probed.loaded.is_some()).or(flow.latency).or(probed);
                *run.flow_mut(direction) = Some(flow);
            }
        }

        if let Some(theirs) = theirs {
            let far = run.end_mut(role.other());
            far.cpu = theirs.report.as_ref().map_or(theirs.cpu, |report| report.cpu);
            far.link = theirs.report.as_ref().and_then(|report| report.link.clone());
            if theirs.report.as_ref().is_some_and(|report| report.overlapped) {
                TestSlot::warn_of_overlap(run);
            }
            let boundary_unknown =
                theirs.streams.iter().any(|stream| stream.omitted.is_none() && stream.lost > 0);
            if boundary_unknown && own_sent.is_some() && !plan.omit.is_zero() {
                run.warn("loss-estimated", "iperf3 before 3.14 does not say where its warm-up ended, so the loss after it is an estimate");
            }
        }
        let remote = theirs.and_then(|theirs| theirs.congestion.clone());
        builder.watcher.detail(&Detail::Congestion { local: self.congestion.clone(), remote });
    }
}

/// An iperf3 server's time runs from its start signal to our end signal, so it holds a round
/// trip and the grace in which nothing was sent. But datagrams may have been leaving a queue all
/// through the grace, which a longer time or any loss betrays. Then that time counts.
/// So does a longer time over TCP, where a proxy has acknowledged what it had yet to deliver.
fn remove_idle_time(receiver: &mut Side, own: &Side, rtt: f64) {
    const TIMING_NOISE_SECONDS: f64 = 0.01;
    let busy = receiver.seconds - rtt;
    let late = busy > own.seconds + READING_GRACE.as_secs_f64() + TIMING_NOISE_SECONDS;
    let is_udp = own.streams.iter().any(|stream| stream.sent.is_some());
    let all = |count: &StreamCount| count.sent.map_or(0, |sent| sent.datagrams + sent.omitted);
    let settled = |count: &StreamCount| {
        count.received.map_or(0, |got| got.datagrams.saturating_add(got.omitted.unwrap_or(0)))
    };
    let lossy =
        own.streams.iter().zip(&receiver.streams).any(|(sent, got)| settled(got) < all(sent));
    let unsent = busy - READING_GRACE.as_secs_f64();
    receiver.seconds = match is_udp {
        true if late || lossy => busy.max(own.seconds),
        false if unsent > own.seconds + READING_GRACE.as_secs_f64() => unsent,
        _ => own.seconds,
    };
    receiver.streams.iter_mut().for_each(|stream| stream.seconds = receiver.seconds);
}

/// iperf3 counts what had arrived in the warm-up, but behind a lost segment, as measured.
fn remove_early_bytes(receiver: &mut Side, own: &Side) {
    for (received, sent) in receiver.streams.iter_mut().zip(&own.streams) {
        let excess = received.bytes.saturating_sub(sent.acknowledged_bytes.unwrap_or(u64::MAX));
        received.bytes -= excess.min(sent.early_bytes);
    }
}

/// A newer iperf3 server counts only whole blocks, which on a slow path leaves out much that
/// it has acknowledged. A larger difference is a proxy's.
fn lacks_partial_blocks(receiver: &Side, own: &Side, block_bytes: u64) -> bool {
    let missing = own.streams.iter().zip(&receiver.streams).map(|(sent, received)| {
        Some(sent.acknowledged_bytes?.saturating_sub(received.bytes)).filter(|n| *n < block_bytes)
    });
    let whole = receiver.streams.iter().all(|one| one.bytes.is_multiple_of(block_bytes));
    whole && missing.sum::<Option<u64>>().is_some_and(|missing| missing > receiver.bytes() / 100)
}

/// An iperf3 server's time runs on while a lost end signal is sent again, and after the sender's
/// last data. What it received is then timed at the rate that it had been acknowledging.
fn remove_wait_for_end_signal(receiver: &mut Side, own: &Side) {
    let acknowledged: u64 = own.streams.iter().filter_map(|one| one.acknowledged_bytes).sum();
    let busy = own.seconds * (receiver.bytes() as f64 / acknowledged as f64).max(1.0);
    receiver.seconds = receiver.seconds.min(busy);
    receiver.streams.iter_mut().for_each(|stream| stream.seconds = receiver.seconds);
}

/// An iperf3 client stops counting when its own time is up, so what is still on its way is not
/// lost. Leaves only the gaps that it saw as loss, and returns how many datagrams that leaves out.
fn exclude_tail(receiver: &mut Side, own: &Side, results: &Results) -> u64 {
    let mut excluded = 0;
    for (count, sent) in receiver.streams.iter_mut().zip(&own.streams) {
        let (Some(received), Some(sent), Some(theirs)) =
            (&mut count.received, sent.sent, results.stream(count.id))
        else {
            continue;
        };
        let tail = (sent.datagrams + sent.omitted).saturating_sub(theirs.packets);
        received.uncounted = tail;
        excluded += tail;
    }
    excluded
}

#[cfg(test)]
mod tests {
    use super::*;
    use model::{DatagramsReceived, DatagramsSent};
    use wire::iperf3::StreamResults;

    /// 100 datagrams sent in a second, and what an iperf3 receiver made of them.
    fn sides(received: u64, seconds: f64) -> (Side, Side) {
        let side = |seconds, sent, received| Side {
            seconds,
            streams: vec![StreamCount { id: 1, sent, received, ..Default::default() }],
            ..Default::default()
        };
        (
            side(1.0, Some(DatagramsSent { datagrams: 100, ..Default::default() }), None),
            side(
                seconds,
                None,
                Some(DatagramsReceived {
                    datagrams: received,
                    omitted: Some(0),
                    ..Default::default()
                }),
            ),
        )
    }

    #[test]
    fn the_grace_is_idle_time_only_where_no_queue_can_have_been_draining() {
        for (received, reported, seconds) in
            [(100, 1.052, 1.0), (100, 1.08, 1.08), (60, 1.052, 1.052)]
        {
            let (own, mut receiver) = sides(received, reported);
            remove_idle_time(&mut receiver, &own, 0.0);
            assert_eq!(receiver.seconds, seconds);
        }
    }

    #[test]
    fn what_was_in_flight_when_an_iperf3_client_stopped_is_not_lost() {
        let (own, mut receiver) = sides(77, 1.0);
        let results = Results {
            streams: vec![StreamResults { id: 1, packets: 80, lost: 3, ..Default::default() }],
            ..Default::default()
        };
        assert_eq!(exclude_tail(&mut receiver, &own, &results), 20);
        assert_eq!(
            Flow::from_sides(Some(&own), Some(&receiver)).unwrap().total.udp.unwrap().lost,
            Some(3)
        );
    }
}
