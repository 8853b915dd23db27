//! Joins what this end counted with the little that iperf2 tells of the other end.

use super::{
    Detail, Row,
    direction::{OneWay, Stream},
};
use crate::lock;
use engine::{Job, StreamProgress};
use model::{
    Basis, DatagramsReceived, DatagramsSent, Flow, Interval, Side, StreamCount, TcpSample,
    UdpSample, UdpStats, Work, text::counted, units::rate_of,
};
use session::RunBuilder;
use std::time::Duration;
use wire::iperf2::{FinHandshake, Report, Version};

/// How long after the data the first final datagram may arrive.
const MAX_FINAL_GAP_SECONDS: f64 = 0.05;

pub(super) fn add_bytes(interval: &mut Interval, bytes: u64) {
    interval.bytes += bytes;
    interval.bits_per_second = rate_of(interval.bytes, interval.end - interval.start);
}

/// From the first datagram of any stream to the last final one.
pub(super) fn datagram_span(streams: &[Stream]) -> Option<Duration> {
    let first = streams
        .iter()
        .filter_map(|stream| stream.stats.first.get())
        .map(|d| d.true_arrival())
        .min();
    let last = streams.iter().filter_map(|stream| stream.stats.last.get()).map(|d| d.arrival).max();
    Some(last?.saturating_duration_since(first?))
}

/// The report on a stream whose final datagram has arrived.
pub(super) fn report(stream: &Stream, progress: &StreamProgress) -> Option<Report> {
    let total = stream.stats.last.get()?.total.max(progress.highest);
    let mut delay = stream.extra.delay;
    delay.merge(&lock(&stream.stats.extra).delay);
    Some(Report {
        bytes: progress.bytes,
        duration: datagram_span(std::slice::from_ref(stream))?,
        lost: total.saturating_sub(progress.datagrams),
        out_of_order: progress.reordered,
        total,
        jitter: progress.jitter.unwrap_or_default(),
        transit: Some(delay),
    })
}

/// Puts a direction that has ended into the run. Returns whether its sender fell short.
pub(super) fn record(
    OneWay { job, streams, .. }: &OneWay,
    mut own: Side,
    handshakes: &[FinHandshake],
    builder: &mut RunBuilder,
) -> bool {
    let (own, run) = (&mut own, &mut builder.run);
    if job.omit.is_zero() {
        for (count, stream) in own.streams.iter_mut().zip(streams) {
            count.bytes += stream.preface_bytes;
            count.acknowledged_bytes.iter_mut().for_each(|bytes| *bytes += stream.preface_bytes);
            own.intervals
                .iter_mut()
                .take(1)
                .for_each(|first| add_bytes(first, stream.preface_bytes));
        }
    }
    // The engine gives every stream the time of all, but a server may start them far apart.
    for (count, stream) in own.streams.iter_mut().zip(streams).filter(|_| streams.len() > 1) {
        let span = datagram_span(std::slice::from_ref(stream)).filter(|span| *span > job.omit);
        count.seconds = span.map_or(count.seconds, |span| (span - job.omit).as_secs_f64());
    }
    let mut warn = |code: &str, message: String| run.warn(code, message);
    let (flow, theirs) = match job.work {
        Work::Send => {
            let theirs = reported_side(own, handshakes, &mut warn);
            (Flow::from_sides(Some(own), theirs.as_ref()), None)
        }
        Work::Receive => {
            let theirs = sender_side(own, streams, &mut warn);
            let mut flow = Flow::from_sides(theirs.as_ref(), Some(own));
            let udp = flow.as_mut().and_then(|flow| flow.total.udp.as_mut());
            if let Some(udp) = udp.filter(|udp| udp.sent.is_none() && lacks_much(job, own, udp)) {
                (udp.lost, udp.lost_in_path) = (None, None);
                let message = "the datagrams stopped well before the end, and iperf2 does not say \
                               whether they were sent, so the loss is not known";
                warn("loss-unknown", message.into());
            }
            (flow, theirs)
        }
    };
    let total = |(count, stream): (&StreamCount, &Stream)| {
        let sent = theirs.iter().flat_map(|side| &side.streams).find(|sent| sent.id == count.id);
        let interval = whole_interval(job, count, sent, stream);
        Row { stream: stream.info.clone(), interval, sum_end: own.seconds, extra: stream.extra }
    };
    builder.watcher.detail(&Detail::Total(own.streams.iter().zip(streams).map(total).collect()));
    for (stream, handshake) in streams.iter().zip(handshakes) {
        if let Some(report) = handshake.report.clone() {
            builder.watcher.detail(&Detail::Report(stream.info.clone(), report));
        }
    }
    let version = |stream: &Stream| {
        stream
            .info
            .peer_version
            .or_else(|| stream.stats.first.get()?.opening.header.as_ref()?.version)
    };
    let version =
        handshakes.iter().find_map(|one| one.version).or(streams.iter().find_map(version));
    if version.is_some() {
        run.end_mut(run.role.other()).program = Some(Version::program(version));
    }
    // A test that ended in its warm-up measured nothing.
    *run.flow_mut(job.direction) = flow.filter(|_| own.seconds > 0.0);
    job.work == Work::Receive && fell_short(job, own, streams)
}

/// Whether the datagrams that are accounted for are far fewer than the agreed rate gives.
fn lacks_much(job: &Job, own: &Side, udp: &UdpStats) -> bool {
    let (received, lost) = (udp.received.unwrap_or(0) as f64, udp.lost.unwrap_or(0) as f64);
    let accounted = own.bytes() as f64 * (received + lost + own.streams.len() as f64) / received;
    let by_time = job.rate_bits_per_second.map(|rate| rate as f64 / 8.0 * own.seconds);
    let due = job.amount_bytes.map(|bytes| bytes as f64).or(by_time);
    due.is_some_and(|due| accounted < 0.9 * due)
}

/// iperf2 has no word for an interrupted test: its streams just end.
fn fell_short(job: &Job, own: &Side, streams: &[Stream]) -> bool {
    let datagrams = || {
        streams
            .iter()
            .filter_map(|stream| Some((stream.stats.first.get()?, stream.stats.last.get())))
    };
    if datagrams().any(|(first, last)| first.missed > 0 || last.is_none()) {
        return false;
    }
    let sent = datagrams()
        .filter_map(|(first, last)| Some(last?.total.saturating_mul(first.length as u64)));
    match (job.amount_bytes, job.time) {
        (Some(amount), _) => {
            sent.fold(0, u64::saturating_add).max(own.bytes()) < amount - amount / 100
        }
        (None, Some(time)) => own.seconds < 0.9 * time.as_secs_f64() - 0.25,
        (None, None) => false,
    }
}

/// The receiver's side from its reports, if every stream has one.
fn reported_side(
    own: &Side,
    handshakes: &[FinHandshake],
    warn: &mut impl FnMut(&str, String),
) -> Option<Side> {
    let mut reported = |(sent, handshake): (&StreamCount, &FinHandshake)| {
        let (report, own) = (handshake.report.as_ref()?, sent.sent?);
        let datagrams = report.total.saturating_sub(report.lost).min(own.datagrams);
        let bytes = datagrams * u64::from(own.datagram_bytes?);
        if report.bytes < bytes - bytes / 100 {
            let message = "the server reads only the start of each datagram, so its own figure is \
                           too low; start it with the same -l";
            warn("server-truncates", message.into());
        }
        let received = DatagramsReceived {
            datagrams,
            missing: Some(report.lost),
            reordered: Some(report.out_of_order),
            jitter_seconds: (datagrams > 1).then_some(report.jitter.as_secs_f64()),
            ..DatagramsReceived::default()
        };
        // One datagram has no duration at the receiver.
        let seconds = if datagrams > 1 { report.duration.as_secs_f64() } else { sent.seconds };
        // Its time ends with a final datagram, which may be a late repeat. No data came later than
        // the longest delay explains.
        let queued = report.transit.map(|transit| transit.max - transit.min);
        let latest = queued.filter(|queued| *queued >= 0.0).map(|queued| sent.seconds + queued);
        let is_late = |latest: &f64| seconds > latest + MAX_FINAL_GAP_SECONDS;
        if latest.is_none() && report.lost > 0 && seconds > 1.1 * sent.seconds + 0.25 {
            let message = "the server's time ran on until a final datagram arrived; unless a \
                           queue held the data that long, the rate is too low";
            warn("approximate-count", message.into());
        }
        let seconds = latest.filter(is_late).unwrap_or(seconds);
        Some(StreamCount {
            id: sent.id,
            bytes,
            seconds,
            received: Some(received),
            ..Default::default()
        })
    };
    let side =
        side_of(own.streams.iter().zip(handshakes).map(&mut reported).collect::<Option<_>>()?)?;
    // Each report times one stream, and the streams start one after another.
    Some(Side {
        seconds: side.seconds.max(if side.streams.len() > 1 { own.seconds } else { 0.0 }),
        ..side
    })
}

/// The sender's side, as far as its final datagrams tell it.
fn sender_side(
    own: &Side,
    streams: &[Stream],
    warn: &mut impl FnMut(&str, String),
) -> Option<Side> {
    let mut sent = |(count, stream): (&StreamCount, &Stream)| {
        let (received, first) = (count.received?, stream.stats.first.get()?);
        if first.missed > 0 {
            let missed = counted(first.missed, "datagram");
            warn(
                "joined-late",
                format!(
                    "the sender began before this end listened; its first {missed} are not counted as lost"
                ),
            );
        }
        let Some(last) = stream.stats.last.get() else {
            let message = "the sender's final datagram did not arrive, so loss at the very end \
                           of the test is not counted";
            warn("no-final-datagram", message.into());
            return None;
        };
        let warm_up = received.omitted.unwrap_or(0);
        let seen = received.datagrams.saturating_add(received.missing.unwrap_or(0));
        let datagrams = last.total.saturating_sub(warm_up).max(seen);
        let lost_bytes = (datagrams - received.datagrams).saturating_mul(first.length as u64);
        let ran = last.sent.seconds_since(first.opening.prefix.sent);
        Some(StreamCount {
            id: count.id,
            bytes: count.bytes.saturating_add(lost_bytes),
            seconds: if warm_up == 0 && ran > 0.0 { ran } else { count.seconds },
            sent: Some(DatagramsSent {
                datagrams,
                omitted: warm_up,
                dropped: None,
                datagram_bytes: first.length.try_into().ok(),
            }),
            ..StreamCount::default()
        })
    };
    side_of(own.streams.iter().zip(streams).filter_map(&mut sent).collect())
}

fn side_of(streams: Vec<StreamCount>) -> Option<Side> {
    let seconds = streams.iter().map(|stream| stream.seconds).reduce(f64::max)?;
    Some(Side { streams, seconds, ..Side::default() })
}

/// One stream's whole test, by this end's own count.
fn whole_interval(
    job: &Job,
    own: &StreamCount,
    theirs: Option<&StreamCount>,
    stream: &Stream,
) -> Interval {
    let (basis, bytes) = match (job.work, own.acknowledged_bytes) {
        (Work::Receive, _) => (Basis::Receiver, own.bytes),
        (Work::Send, Some(acknowledged)) => (Basis::Acknowledged, acknowledged),
        (Work::Send, None) => (Basis::Sender, own.bytes),
    };
    let received = own.received.map(|received| UdpSample {
        datagrams: received.datagrams,
        lost: (theirs.and_then(|theirs| theirs.sent))
            .map(|sent| sent.datagrams - received.datagrams)
            .or(received.missing),
        reordered: received.reordered,
        jitter_seconds: received.jitter_seconds,
        batch_jitter_seconds: received.batch_jitter_seconds,
    });
    let sent = own.sent.map(|sent| UdpSample { datagrams: sent.datagrams, ..UdpSample::default() });
    let retransmits = own.tcp.as_ref().and_then(|tcp| tcp.retransmits);
    Interval {
        udp: received.or(sent),
        tcp: stream
            .tcp
            .zip(retransmits)
            .map(|(last, retransmits)| TcpSample { retransmits, ..last }),
        ..Interval::new(0.0, own.seconds, bytes, basis)
    }
}
