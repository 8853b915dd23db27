//! The streams of one direction, as a flow.

use super::{Sample, Stream, Test};
use crate::import::{Findings, findings::Assumption};
use model::{
    Basis, DatagramsReceived, Direction, Flow, Interval, Measure, Role, Scheme, Side, StreamCount,
};

pub(in crate::import) const STREAM_INTERVALS: &str = "each stream's intervals (their sum is)";
pub(in crate::import) const TCP_INTERVALS: &str =
    "each interval's retransmits and congestion window (their total and peak are)";

const SIDES: [Basis; 2] = [Basis::Sender, Basis::Receiver];

/// Takes the streams of `direction` out of `test`.
pub(super) fn take(test: &mut Test, direction: Direction, findings: &mut Findings) -> Option<Flow> {
    let mut streams: Vec<_> = test.streams.extract_if(.., |s| s.direction == direction).collect();
    streams.retain(Stream::has_figures);
    let mut sum =
        streams.iter().position(|stream| stream.id.is_none()).map(|at| streams.remove(at));
    let has_total = |s: &Stream| s.sender.total.or(s.receiver.total).is_some();
    let only_sum_ended = sum.as_ref().is_some_and(has_total) && !streams.iter().any(has_total);
    if let Some(sum) = sum.take_if(|_| streams.is_empty() || only_sum_ended) {
        test.plan.streams = test.plan.streams.max(streams.len() as u32);
        if !streams.is_empty() {
            findings.leave_out(test.line, "the intervals of streams that have no total");
        }
        let is_unknown = test.plan.streams == 1 && test.scheme != Scheme::Nuttcp;
        test.assumptions.extend(is_unknown.then_some(Assumption::Streams));
        streams = vec![sum];
    }
    drop_partial_side(&mut streams, test, findings);
    let counts = || streams.iter().flat_map(|stream| SIDES.map(|basis| stream.count(basis)));
    test.cut_short |= counts().any(|count| count.total.is_none() && !count.is_empty());

    let [sender, receiver] = SIDES.map(|basis| side(&streams, basis, test));
    let mut flow = Flow::from_sides(sender.as_ref(), receiver.as_ref())?;
    for result in &mut flow.streams {
        let stream = &streams[result.id as usize - 1];
        keep_printed(&mut result.measure, stream, test);
    }
    match (&flow.streams[..], &sum) {
        ([only], None) => flow.total = only.measure.clone(),
        _ => total_of_streams(&mut flow, sum.as_ref(), test),
    }
    // A sum that stood in for the streams is none of them.
    flow.streams
        .retain_mut(|result| streams[result.id as usize - 1].id.map(|id| result.id = id).is_some());
    let buffer = |role| test.buffer_bytes.iter().find(|(of, _)| *of == role).map(|(_, n)| *n);
    flow.sender.buffer_bytes = buffer(Role::sender_of(direction));
    flow.receiver.buffer_bytes = buffer(Role::sender_of(direction).other());
    flow.intervals = intervals(&streams, sum.as_ref(), test.line, findings);
    Some(flow)
}

/// The figures of some streams are not those of the test.
fn drop_partial_side(streams: &mut [Stream], test: &mut Test, findings: &mut Findings) {
    let [sent, received] = SIDES.map(|b| streams.iter().filter(|s| !s.count(b).is_empty()).count());
    let (lesser, count) =
        if sent > received { (Basis::Receiver, received) } else { (Basis::Sender, sent) };
    if (1..streams.len()).contains(&count) {
        streams.iter_mut().for_each(|stream| *stream.count_mut(lesser) = Default::default());
        findings.leave_out(test.line, "the figures of an end that reported only some streams");
    }
    test.cut_short |= sent.max(received) < streams.len();
}

fn side(streams: &[Stream], basis: Basis, test: &Test) -> Option<Side> {
    let count = |(id, stream): (u32, &Stream)| {
        let whole = stream.count(basis).whole()?;
        Some(StreamCount {
            id,
            local_address: stream.ends.map(|[local, _]| local),
            remote_address: stream.ends.map(|[_, remote]| remote),
            bytes: whole.bytes,
            seconds: whole.seconds,
            tcp: stream.tcp_stats().filter(|_| !test.plan.is_udp()),
            received: whole.loss.map(|loss| DatagramsReceived {
                datagrams: loss.received(),
                missing: Some(loss.lost),
                reordered: stream.reordered,
                jitter_seconds: loss.jitter_seconds.filter(|_| loss.received() > 0),
                ..DatagramsReceived::default()
            }),
            ..StreamCount::default()
        })
    };
    let streams: Vec<_> = (1..).zip(streams).filter_map(count).collect();
    let seconds = streams.iter().map(|stream| stream.seconds).reduce(f64::max)?;
    Some(Side { streams, seconds, ..Side::default() })
}

/// Puts in what joining the sides would work out differently, or lose with a side that is absent.
fn keep_printed(measure: &mut Measure, stream: &Stream, test: &Test) {
    if let Some(whole) = stream.count(measure.basis).whole() {
        measure.bits_per_second = whole.bits_per_second;
    }
    if !test.plan.is_udp() {
        measure.tcp = stream.tcp_stats();
        return;
    }
    let sent = stream.sender.whole().and_then(|whole| whole.sent);
    let sent = sent.or_else(|| stream.sender.sum_of_intervals()?.sent);
    if sent.is_some() || measure.udp.is_some() {
        let udp = measure.udp.get_or_insert_default();
        (udp.sent, udp.datagram_bytes) = (sent, test.plan.length_bytes);
    }
}

/// The program's own sum was rounded once, and the streams' figures each.
fn total_of_streams(flow: &mut Flow, sum: Option<&Stream>, test: &Test) {
    let total = &mut flow.total;
    let sent = (flow.streams.iter())
        .try_fold(0u64, |sent, s| Some(sent.saturating_add(s.measure.udp.as_ref()?.sent?)));
    let [sender, receiver] = SIDES.map(|basis| sum.and_then(|sum| sum.count(basis).total));
    let sent = sender.and_then(|sender| sender.sent).or(sent);
    if sent.is_some() || total.udp.is_some() {
        let udp = total.udp.get_or_insert_default();
        (udp.sent, udp.datagram_bytes) = (sent, test.plan.length_bytes);
    }
    if let Some(sender) = sender {
        (total.sent_bytes, total.sender_seconds) = (Some(sender.bytes), Some(sender.seconds));
        if let Some(retransmits) = sender.retransmits {
            total.tcp.get_or_insert_default().retransmits = Some(retransmits.into());
        }
    }
    if let Some(receiver) = receiver {
        (total.received_bytes, total.basis) = (Some(receiver.bytes), Basis::Receiver);
        if let Some(loss) = receiver.loss {
            let udp = total.udp.get_or_insert_default();
            udp.lost = udp.lost.or(Some(loss.lost));
            udp.received = udp.received.or(Some(loss.received()));
            udp.jitter_seconds = udp.jitter_seconds.or(loss.jitter_seconds);
        }
    }
    if let Some(lead) = if total.basis == Basis::Sender { sender } else { receiver } {
        (total.bits_per_second, total.seconds) = (lead.bits_per_second, lead.seconds);
    }
}

/// The receiver's intervals, or else the sender's.
fn intervals(
    streams: &[Stream],
    sum: Option<&Stream>,
    line: usize,
    findings: &mut Findings,
) -> Vec<Interval> {
    let [sent, received] = SIDES.map(|basis| {
        let of_streams = streams.iter().map(|stream| &stream.count(basis).intervals[..]);
        let mut lists: Vec<_> = of_streams.filter(|list| !list.is_empty()).collect();
        if lists.is_empty() {
            lists.extend(sum.map(|sum| &sum.count(basis).intervals[..]).filter(|l| !l.is_empty()));
        }
        lists
    });
    if !sent.is_empty() && !received.is_empty() {
        findings.leave_out(line, "the sender's intervals (the receiver's are)");
    }
    let (lists, basis) =
        if received.is_empty() { (sent, Basis::Sender) } else { (received, Basis::Receiver) };
    if lists.len() > 1 {
        findings.leave_out(line, STREAM_INTERVALS);
    }
    let counts_tcp = lists.iter().copied().flatten().any(|sample| sample.retransmits.is_some());
    let intervals = side_by_side(lists, basis);
    if counts_tcp && intervals.iter().any(|interval| interval.tcp.is_none()) {
        findings.leave_out(line, TCP_INTERVALS);
    }
    intervals
}

/// Adds to each interval of the longest list those of the others whose middle lies in it.
fn side_by_side(mut lists: Vec<&[Sample]>, basis: Basis) -> Vec<Interval> {
    lists.sort_by_key(|list| list.len());
    let longest = lists.pop().unwrap_or_default();
    let mut intervals = Vec::with_capacity(longest.len());
    for lead in longest {
        let mut samples = vec![lead];
        for list in &mut lists {
            while let Some((next, rest)) = list.split_first()
                && (next.start + next.end) / 2.0 <= lead.end
            {
                samples.push(next);
                *list = rest;
            }
        }
        intervals.extend(Sample::interval_of(&samples, basis));
    }
    intervals
}
