//! From what both ends counted to the results on the wire and the flows of the run.

use super::{
    Detail,
    intervals::Intervals,
    negotiated::Negotiated,
    receiver_count::{Sender, Timing},
};
use crate::server::TestSlot;
use model::{Direction, Flow, Latency, Link, Plan, Role, Side};
use session::RunBuilder;
use wire::iperf3::{
    Results, StreamResults,
    extension::{Note, Report},
};

/// What this end knows once the data has stopped.
#[derive(Debug, Default)]
pub(super) struct Counted {
    pub sent: Option<Side>,
    pub received: Option<Side>,
    /// Whether this end stopped receiving with the sender's data still on its way.
    pub left_tail: bool,
    /// The server's count of an upload, where it came ahead of its results.
    pub remote_received: Option<Side>,
    pub congestion: Option<String>,
    pub latency: Option<Latency>,
    pub intervals: Intervals,
    pub timing: Timing,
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
                host: builder.host(),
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
        builder: &mut RunBuilder,
    ) {
        let early = self.remote_received.take();
        let mut with_intervals = |side: Option<Side>, direction: Direction| {
            side.map(|side| Side {
                intervals: std::mem::take(&mut self.intervals.remote[direction as usize]),
                ..side
            })
        };
        let rtt = self.timing.idle_round_trip.as_secs_f64();
        let (own_sent, own_received) = (self.sent.as_ref(), self.received.as_ref());
        let mut receiver = with_intervals(
            own_sent
                .zip(theirs)
                .and_then(|(own, theirs)| theirs.receiver_side(own, plan, rtt))
                .or(early),
            role.sends(),
        );
        let mut sender = with_intervals(
            own_received.zip(theirs).and_then(|(own, theirs)| theirs.sender_side(own, plan)),
            role.receives(),
        );
        if let Some((own, theirs)) = own_sent.zip(theirs.filter(|it| it.report.is_none())) {
            let sender = Sender { own, plan, timing: self.timing, needs_receiver: as_iperf3 };
            receiver = receiver.and_then(|receiver| sender.correct(receiver, &mut builder.run));
            if let Some(receiver) = receiver.as_mut().filter(|_| role == Role::Server) {
                sender.exclude_tail(receiver, theirs, &mut builder.run);
            }
        }
        // A newer iperf3 counts a block as sent only once all of it is.
        let is_coarse =
            !as_iperf3 && !plan.is_udp() && theirs.is_some_and(|it| it.report.is_none());
        if let (Some(sender), Some(own), true) = (&mut sender, own_received, is_coarse) {
            let each = sender.streams.iter_mut().zip(&own.streams);
            each.for_each(|(sent, received)| sent.bytes = sent.bytes.max(received.bytes));
        }
        let probed = self.latency.or(theirs.and_then(|theirs| theirs.report.as_ref()?.latency));
        let run = &mut builder.run;
        let flows = [
            (role.sends(), Flow::from_sides(own_sent, receiver.as_ref())),
            (role.receives(), Flow::from_sides(sender.as_ref(), own_received)),
        ];
        if plan.has_transactions() {
            let answered = || super::transactions::answered(own_received?, plan);
            run.transactions =
                own_sent.and_then(|side| side.transactions.clone()).or_else(answered);
        }
        for (direction, flow) in flows.into_iter().filter(|_| !plan.has_transactions()) {
            if let Some(mut flow) = flow {
                let is_whole = |probed: &Latency| probed.loaded.is_some() && !probed.is_sparse();
                flow.latency = probed.filter(is_whole).or(flow.latency).or(probed);
                *run.flow_mut(direction) = Some(flow);
            }
        }

        if let Some(theirs) = theirs {
            let far = run.end_mut(role.other());
            far.cpu = theirs.report.as_ref().map_or(theirs.cpu, |report| report.cpu);
            far.link = theirs.report.as_ref().and_then(|report| report.link.clone());
            far.host = theirs.report.as_ref().and_then(|report| report.host.clone());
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
