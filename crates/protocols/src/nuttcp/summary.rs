//! The two ends' summaries of a test: writing this end's, and joining it with the far end's.

use super::{control::Control, data_phase::Counted};
use model::{
    Cpu, DataPath, DatagramsReceived, DatagramsSent, Flow, Role, Run, Side, StreamCount,
    StreamEnds, TcpStats,
};
use session::Error;
use std::{net::IpAddr, time::Duration};
use wire::nuttcp::{LineFormatter, Megabytes, Params, Report, Transfer};

/// Between two goodputs a warning is its code, this, and its message.
pub const CODE_END: &str = ": ";
/// Over a shorter time, starting a thread would fill the CPU figure.
const MIN_CPU_SECONDS: f64 = 0.01;

/// The lines with which an end begins its summary.
pub fn opening_lines(
    formatter: &LineFormatter,
    params: &Params,
    peer: IpAddr,
    streams: &[StreamEnds],
    connect_time: Option<Duration>,
) -> String {
    let mut lines = formatter.settings(params, peer);
    let Some(first) = streams.first() else { return lines };
    if !params.udp {
        lines += &formatter.connection(peer, first.mss_bytes, connect_time);
    }
    let windows = first.send_buffer_bytes.zip(first.receive_buffer_bytes);
    lines.extend(windows.map(|(send, receive)| formatter.windows(send, receive)));
    lines
}

/// What one end counted, in the terms of nuttcp's lines.
#[derive(Debug, Clone, PartialEq)]
pub struct Summary {
    /// Warm-up included, since the far end may not know of it.
    pub transfer: Transfer,
    pub retransmits: Option<u64>,
    /// At the last sample.
    pub congestion_window_bytes: Option<u64>,
    pub max_jitter_seconds: Option<f64>,
    /// nuttcp's result line has a place for it however short the test.
    pub cpu: Option<Cpu>,
    /// Datagrams that this host dropped.
    pub dropped: Option<u64>,
    pub granted_window_bytes: Option<u64>,
}

impl Summary {
    pub(super) fn of(counted: &Counted, omit: Duration) -> Self {
        let outcome = &counted.outcome;
        let whole = merged(&outcome.side);
        let most = 100.0 * outcome.side.streams.len() as f64;
        let percent = |time: Duration| {
            (100.0 * time.as_secs_f64() / outcome.busy.as_secs_f64().max(1e-6)).min(most)
        };
        Self {
            transfer: Transfer {
                bytes: whole.bytes + whole.omitted_bytes.unwrap_or(0),
                seconds: whole.seconds + omit.as_secs_f64(),
            },
            retransmits: whole.tcp.and_then(|tcp| tcp.retransmits),
            congestion_window_bytes: (outcome.side.intervals.iter().rev())
                .find_map(|interval| Some(interval.tcp?.congestion_window_bytes)),
            max_jitter_seconds: counted.max_jitter_seconds,
            cpu: outcome.cpu.map(|time| Cpu {
                total_percent: percent(time.total()),
                user_percent: Some(percent(time.user)),
                system_percent: Some(percent(time.system)),
                cores: None,
            }),
            dropped: (whole.sent.and_then(|sent| sent.dropped))
                .or(whole.received.and_then(|received| received.dropped)),
            granted_window_bytes: outcome.side.path.granted_window_bytes,
        }
    }

    /// The lines that follow [`LineFormatter::transfer`].
    pub fn detail_lines(&self, formatter: &LineFormatter) -> String {
        let retransmits = self
            .retransmits
            .map(|count| formatter.retransmits(count, self.congestion_window_bytes));
        let jitter = self.max_jitter_seconds.map(|seconds| formatter.max_jitter(seconds));
        let cpu = self.cpu.map(|cpu| formatter.cpu(&cpu, self.transfer.seconds));
        [retransmits, jitter, cpu].into_iter().flatten().collect()
    }

    /// The summary for the far end. The exact figures come last, as the sign that it is whole.
    pub(super) fn lines(&self, formatter: &LineFormatter, warnings: &[String]) -> String {
        let mut lines = formatter.transfer(self.transfer) + &self.detail_lines(formatter);
        lines.extend(warnings.iter().map(|warning| formatter.warning(warning)));
        lines + &formatter.exact(self.transfer, self.dropped, self.granted_window_bytes)
    }
}

/// All streams as one, since nuttcp reports only totals.
fn merged(side: &Side) -> StreamCount {
    let sum = |pick: &dyn Fn(&StreamCount) -> Option<u64>| side.streams.iter().map(pick).sum();
    let sent = |pick: fn(DatagramsSent) -> Option<u64>| sum(&|stream| pick(stream.sent?));
    let received =
        |pick: fn(DatagramsReceived) -> Option<u64>| sum(&|stream| pick(stream.received?));
    // A stream that has carried nothing has no numbers to be out of order.
    let numbered = |pick: fn(DatagramsReceived) -> Option<u64>| {
        side.streams.iter().filter_map(|stream| pick(stream.received?)).reduce(|a, b| a + b)
    };
    let first = side.streams.first().cloned().unwrap_or_default();
    StreamCount {
        id: 1,
        bytes: side.bytes(),
        omitted_bytes: sum(&|stream| stream.omitted_bytes),
        seconds: side.seconds,
        acknowledged_bytes: sum(&|stream| stream.acknowledged_bytes),
        tcp: Flow::from_sides(Some(side), None).and_then(|flow| flow.total.tcp),
        sent: first.sent.map(|first| DatagramsSent {
            datagrams: sent(|sent| Some(sent.datagrams)).unwrap_or(0),
            omitted: sent(|sent| Some(sent.omitted)).unwrap_or(0),
            dropped: sent(|sent| sent.dropped),
            ..first
        }),
        received: first.received.map(|_| DatagramsReceived {
            datagrams: received(|received| Some(received.datagrams)).unwrap_or(0),
            missing: numbered(|received| received.missing),
            omitted: received(|received| received.omitted),
            reordered: numbered(|received| received.reordered),
            duplicated: numbered(|received| received.duplicated),
            dropped: received(|received| received.dropped),
            overflowed: side.streams.iter().filter_map(|s| s.received?.overflowed).max(),
            ..DatagramsReceived::default()
        }),
        ..first
    }
}

/// The far end's side, from a count of `transfer` and whatever else it reported.
fn far_side(report: &Report, transfer: Transfer, params: &Params, it_sends: bool) -> Side {
    let size = u64::from(params.buffer_bytes);
    let datagrams = transfer.bytes.saturating_add(size / 2) / size;
    let Report { dropped, retransmits, connect_seconds, granted_window_bytes, .. } = *report;
    let stream = StreamCount {
        id: 1,
        bytes: transfer.bytes,
        omitted_bytes: Some(0),
        seconds: transfer.seconds,
        tcp: (it_sends && !params.udp && retransmits.is_some()).then(|| TcpStats {
            retransmits,
            base_rtt_seconds: connect_seconds,
            ..TcpStats::default()
        }),
        sent: (it_sends && params.udp).then_some(DatagramsSent {
            datagrams,
            omitted: 0,
            dropped,
            datagram_bytes: Some(params.buffer_bytes),
        }),
        received: (!it_sends && params.udp).then(|| DatagramsReceived {
            datagrams,
            dropped,
            overflowed: dropped.map(|dropped| dropped > 0),
            ..DatagramsReceived::default()
        }),
        ..StreamCount::default()
    };
    let buffer_bytes =
        if it_sends { report.send_buffer_bytes } else { report.receive_buffer_bytes };
    let path = DataPath { buffer_bytes, granted_window_bytes, ..DataPath::default() };
    Side { streams: vec![stream], seconds: transfer.seconds, path, ..Side::default() }
}

fn flow(own: &Side, far: Option<&Side>, sends: bool) -> Option<Flow> {
    let join = |own, far| match sends {
        true => Flow::from_sides(Some(own), far),
        false => Flow::from_sides(far, Some(own)),
    };
    let whole = Side { streams: vec![merged(own)], ..own.clone() };
    let mut flow = join(&whole, far)?;
    if own.streams.len() > 1 {
        flow.streams = join(own, None)?.streams;
    }
    Some(flow)
}

/// The far end's count, if it can be set beside this end's.
fn far_transfer(
    run: &mut Run,
    control: &Control,
    params: &Params,
    counted: &Counted,
) -> Option<Transfer> {
    let own = Summary::of(counted, run.plan.omit).transfer;
    let sends = control.role.sends() == params.direction;
    // Only this end knows where the warm-up ended, so its acknowledged bytes must do.
    if counted.left_early || (sends && !run.plan.omit.is_zero()) {
        return None;
    }
    let planned =
        params.plan().amount_bytes().filter(|_| !sends && params.time.is_none() && !run.cut_short);
    let expected = planned.unwrap_or(own.bytes);
    let Some((transfer, exact)) = control.report.transfer(Some(expected), params.buffer_bytes)
    else {
        // A nuttcp client gives no summary, but has sent what it said it would.
        return planned.filter(|_| params.udp).map(|bytes| Transfer { bytes, ..own });
    };
    // nuttcp's time runs to the last retransmit, however long the link was idle before it. And it
    // reads no stream past the end of the shortest.
    let rate = |transfer: Transfer| transfer.bytes as f64 / transfer.seconds;
    let acknowledged = counted.outcome.side.streams.iter().filter_map(|s| s.acknowledged_bytes);
    let cut = Transfer { bytes: acknowledged.sum(), ..own };
    let understated = (counted.outcome.tail_cut && rate(transfer) < rate(cut))
        || transfer.bytes < cut.bytes - cut.bytes / 20;
    if sends && !control.peer_is_goodput && understated {
        return None;
    }
    // Two counts that round alike may still differ by a few small datagrams.
    let hidden = u64::from(params.buffer_bytes) <= 2 * Megabytes::ROUNDING_BYTES
        && control.report.exact.is_none()
        && planned != Some(transfer.bytes);
    if params.udp && (hidden || !exact) {
        let error = Megabytes::ROUNDING_BYTES.div_ceil(params.buffer_bytes.into());
        let message = format!(
            "nuttcp rounds its count, so the loss may be off by {}; with --length 107 or more \
             it is exact",
            model::text::counted(error, "datagram")
        );
        run.warn("approximate-count", message);
    }
    if params.udp
        && sends
        && params.streams > 1
        && !control.peer_is_goodput
        && transfer.bytes < own.bytes
    {
        let message = "nuttcp reads its streams in rotation and leaves datagrams unread when one \
                       stream loses more than another, so the loss may be overstated; use one stream";
        run.warn("approximate-count", message);
    }
    // A few bytes in under 5 ms are printed as nothing in no time.
    Some(if transfer.seconds > 0.0 {
        transfer
    } else {
        Transfer { seconds: own.seconds, ..transfer }
    })
}

/// Whether much less was moved than asked for. nuttcp, when interrupted, just ends its data.
fn fell_short(params: &Params, sent: Transfer) -> bool {
    let size = u64::from(params.buffer_bytes);
    let short_of_amount = params.buffers.map(|buffers| sent.bytes.div_ceil(size) < buffers);
    let short_of_time = params.time.map(|time| sent.seconds < 0.9 * time.as_secs_f64() - 0.1);
    let limits = [short_of_amount, short_of_time];
    limits.iter().flatten().count() > 0 && limits.iter().flatten().all(|short| *short)
}

/// Puts what both ends counted into `run`.
pub(super) fn record(run: &mut Run, control: &Control, params: &Params, counted: &Counted) {
    let (role, report) = (control.role, &control.report);
    let sends = role.sends() == params.direction;
    let own = &counted.outcome.side;
    run.cut_short |= counted.failure.is_some() || report.error.is_some();
    let far = far_transfer(run, control, params, counted);
    let whole = Summary::of(counted, run.plan.omit).transfer;
    // What a UDP receiver counted says nothing of what was sent.
    let sent = if sends || !params.udp { Some(whole) } else { far };
    let from_file = run.plan.input.is_some() || (role == Role::Server && control.peer_is_goodput);
    run.cut_short |= !from_file && sent.is_some_and(|sent| fell_short(params, sent));

    let mut far = far.map(|transfer| far_side(report, transfer, params, !sends));
    if let (Some(far), false) = (&mut far, run.plan.omit.is_zero()) {
        far.streams[0].tcp = None;
    }
    *run.flow_mut(params.direction) = flow(own, far.as_ref(), sends).filter(|_| own.seconds > 0.0);

    let far_end = run.end_mut(role.other());
    far_end.program = report.program.clone().or(far_end.program.take());
    let long_enough = report.rounded.is_some_and(|far| far.seconds >= MIN_CPU_SECONDS);
    far_end.cpu = (report.cpu_percent.filter(|_| long_enough))
        .map(|total_percent| Cpu { total_percent, ..Cpu::default() });
    // nuttcp's warning of a small window repeats what its figures show.
    let news = |warning: &&String| role == Role::Client && !warning.contains("window");
    for warning in report.warnings.iter().filter(news) {
        match warning.split_once(CODE_END).filter(|_| control.peer_is_goodput) {
            Some((code, message)) => run.warn(&model::text::printable(code, 40), message),
            None => run.warn("server-warning", format!("the server warns: {warning}")),
        }
    }
}

/// An interruption is no error: it only cuts the test short.
pub(super) fn ignore_interruption(result: Result<(), Error>, run: &mut Run) -> Result<(), Error> {
    match result {
        Err(error) if error.is_interrupted() => {
            run.cut_short = true;
            Ok(())
        }
        other => other,
    }
}
