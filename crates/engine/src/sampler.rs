//! Turns one stream's running counters into intervals and a final count.

use crate::{
    ByteStream, Downsampled, Job, Work,
    counts::Counts,
    segments::Segments,
    tcp_monitor::TcpMonitor,
    worker::{Slot, ThreadReport},
};
use model::{
    Basis, DatagramsReceived, DatagramsSent, Interval, LatencySource, StreamCount, StreamEnds,
    UdpSample,
};
use os::{Socket, tcp_info::TcpInfo};
use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

/// More than any protocol sends on a stream ahead of its data.
const MAX_HEADER_BYTES: u64 = 512;

/// What a stream runs on.
pub(crate) enum StreamKind {
    Bytes(Arc<dyn ByteStream>),
    Datagrams(Arc<Socket>),
    /// A caller's own loop, perhaps over a TCP socket that carries more than the counted bytes.
    Custom {
        socket: Option<Arc<Socket>>,
        basis: Basis,
    },
}

impl StreamKind {
    pub fn socket(&self) -> Option<&Socket> {
        match self {
            Self::Bytes(stream) => stream.socket(),
            Self::Datagrams(socket) => Some(socket),
            Self::Custom { socket, .. } => socket.as_deref(),
        }
    }
}

/// A stream's counters at one moment.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Reading {
    counts: Counts,
    /// The bytes that the interval's basis counts.
    delivered: u64,
    /// More of those, which were counted after the warm-up but had arrived in it.
    early: u64,
    segments: Option<Segments>,
    socket_drops: Option<u32>,
}

pub(crate) struct Sampler {
    pub slot: Arc<Slot>,
    pub kind: StreamKind,
    pub ends: StreamEnds,
    work: Work,
    basis: Basis,
    /// An amount stays exact, so only a timed test's count is corrected for its warm-up.
    counts_segments: bool,
    tcp: TcpMonitor,
    /// The round trip before the load, and samples of it during the measured period.
    pub idle_rtt: Option<Duration>,
    pub loaded_rtts: Downsampled,
    /// The samples of the current interval.
    pub recent_rtts: Downsampled,
    /// Whose estimate those are. `None` where TCP has none that is true.
    pub rtt_source: Option<LatencySource>,
    /// Where data was waiting when the stream was added, the longest that it can have been coming.
    pub head_start: Option<Duration>,
    /// Where the measured period began, and where the current interval did.
    base: Reading,
    previous: Reading,
}

impl Sampler {
    pub fn new(id: u32, job: &Job, kind: StreamKind) -> Self {
        let socket = kind.socket();
        let basis = match (&kind, job.work) {
            (_, Work::Receive) => Basis::Receiver,
            (StreamKind::Custom { basis, .. }, _) => *basis,
            (StreamKind::Bytes(_), _)
                if socket.and_then(os::tcp_queue::unacknowledged).is_some() =>
            {
                Basis::Acknowledged
            }
            _ => Basis::Sender,
        };
        let ends = StreamEnds {
            id,
            direction: job.direction,
            local_address: socket.and_then(os::local_address),
            remote_address: socket.and_then(os::remote_address),
            send_buffer_bytes: socket.and_then(|s| s.send_buffer_size().ok()).map(|n| n as u64),
            receive_buffer_bytes: socket.and_then(|s| s.recv_buffer_size().ok()).map(|n| n as u64),
            mss_bytes: socket.and_then(os::options::mss),
        };
        let info = socket.and_then(os::tcp_info::read);
        let idle_rtt = info.and_then(|info| info.min_rtt);
        let has_data = |info: &TcpInfo| info.bytes_received > Some(MAX_HEADER_BYTES);
        let head_start = info.filter(has_data).and_then(|info| info.since_data_sent);
        let rtt_source = match (&kind, job.work) {
            (StreamKind::Datagrams(_), _) => None,
            (_, Work::Send) => Some(LatencySource::Tcp),
            // A receiver times its acknowledgement to the next data, so it would time a pacer's gaps.
            _ => job.rate_bits_per_second.is_none().then_some(LatencySource::TcpReceiver),
        };
        let (slot, tcp, loaded_rtts, recent_rtts, base, previous) = Default::default();
        let mut sampler = Self {
            counts_segments: matches!(kind, StreamKind::Bytes(_))
                && !job.omit.is_zero()
                && job.time.is_some()
                && job.amount_bytes.is_none(),
            slot,
            kind,
            ends,
            work: job.work,
            basis,
            tcp,
            idle_rtt,
            head_start,
            loaded_rtts,
            recent_rtts,
            rtt_source,
            base,
            previous,
        };
        if let Some(info) = sampler.tcp_info() {
            sampler.tcp.restart(info);
        }
        sampler
    }

    pub fn is_datagrams(&self) -> bool {
        matches!(self.kind, StreamKind::Datagrams(_))
    }

    fn tcp_info(&self) -> Option<TcpInfo> {
        let sends_tcp = self.work == Work::Send && !self.is_datagrams();
        self.kind.socket().filter(|_| sends_tcp).and_then(os::tcp_info::read)
    }

    pub fn sample_tcp(&mut self, since_start: Duration) {
        match self.tcp_info() {
            Some(info) if self.slot.ended.get().is_some() && self.tcp.has_samples() => {
                self.tcp.update(info)
            }
            Some(info) => {
                self.tcp.sample(info, since_start);
                self.add_rtt(info.rtt);
            }
            None if self.is_datagrams() || self.slot.done.load(Ordering::Relaxed) => {}
            None => {
                if let Some(rtt) = self
                    .kind
                    .socket()
                    .and_then(os::tcp_info::read)
                    .and_then(|info| info.receiver_rtt)
                {
                    self.add_rtt(rtt);
                }
            }
        }
    }

    fn add_rtt(&mut self, rtt: Duration) {
        self.loaded_rtts.push(rtt.as_secs_f32());
        self.recent_rtts.push(rtt.as_secs_f32());
    }

    /// The bytes that have got as far as this end can see, warm-up included.
    pub fn delivered(&self, counts: &Counts) -> u64 {
        let delivered = match (&self.kind, self.slot.ended.get()) {
            (_, Some((_, Some(acknowledged)))) => *acknowledged,
            (StreamKind::Bytes(stream), _) if self.basis == Basis::Acknowledged => {
                counts.bytes.saturating_sub(
                    stream.tcp_socket().and_then(os::tcp_queue::unacknowledged).unwrap_or(0),
                )
            }
            _ => counts.bytes,
        };
        // A write in progress is in the socket before it is in the count.
        delivered.max(self.previous.delivered)
    }

    /// What `reading` holds of the measured period.
    pub fn measured_delivery(&self, reading: &Reading) -> u64 {
        reading.delivered.saturating_sub(self.base.delivered)
    }

    /// For a sender its retransmits so far, and for a receiver the segments that came after a gap.
    pub fn losses(&self) -> u64 {
        let info = self.kind.socket().and_then(os::tcp_info::read).unwrap_or_default();
        match self.work {
            Work::Send => info.retransmits,
            Work::Receive => info.received_out_of_order.unwrap_or(0),
        }
    }

    pub fn read(&self) -> Reading {
        let counts = self.slot.counts.read();
        let receives_datagrams = self.work == Work::Receive && self.is_datagrams();
        let socket_drops =
            self.kind.socket().filter(|_| receives_datagrams).and_then(os::udp_receive::dropped);
        let total = self.delivered(&counts);
        let info = self.kind.socket().filter(|_| self.counts_segments).and_then(os::tcp_info::read);
        let segments = info.and_then(|info| Segments::of(info, self.work));
        let possible = (segments.zip(self.base.segments))
            .and_then(|(now, then)| Some(self.base.delivered + now.max_bytes_since(then, total)?));
        let delivered = possible.map_or(total, |most| most.clamp(self.previous.delivered, total));
        Reading { counts, delivered, early: total - delivered, segments, socket_drops }
    }

    /// Bytes since the measured period began.
    pub fn measured_bytes(&self, counts: &Counts) -> u64 {
        counts.bytes.saturating_sub(self.base.delivered)
    }

    pub fn accounted_datagrams(&self, counts: &Counts) -> u64 {
        counts.datagrams.saturating_add(self.base.counts.missing())
    }

    pub fn close_interval(&mut self, now: Reading, start: f64, end: f64) -> Interval {
        let then = std::mem::replace(&mut self.previous, now);
        let mut interval = Interval::new(start, end, now.delivered - then.delivered, self.basis);
        interval.tcp = self.tcp.close_interval();
        let (now, then) = (now.counts, then.counts);
        let numbered = now.highest > 0;
        let (jitter_seconds, batch_jitter_seconds) = jitter(&now);
        interval.udp = self.is_datagrams().then(|| UdpSample {
            datagrams: now.datagrams - then.datagrams,
            lost: numbered.then(|| now.missing().saturating_sub(then.missing())),
            reordered: numbered.then(|| now.reordered - then.reordered),
            jitter_seconds,
            batch_jitter_seconds,
        });
        interval
    }

    /// Ends the warm-up where the last interval ended.
    pub fn begin_measuring(&mut self) {
        self.base = self.previous;
        self.loaded_rtts = Downsampled::default();
        self.slot.omitted_up_to.store(self.base.counts.highest, Ordering::Relaxed);
        if let Some(info) = self.tcp_info() {
            self.tcp.restart(info);
        }
    }

    /// The final count, once the last interval is closed.
    pub fn count(&self, job: &Job, report: &ThreadReport, measured: Duration) -> StreamCount {
        let (end, base) = (self.previous.counts, self.base.counts);
        let mut tcp = self.tcp.stats(job.omit, measured);
        if let Some(tcp) = &mut tcp {
            tcp.congestion = self.kind.socket().and_then(os::options::congestion);
        }
        // Bytes still in the socket when the warm-up ended are delivered in the measured period.
        let omitted_bytes = self.base.delivered + self.previous.early;
        StreamCount {
            id: self.ends.id,
            local_address: self.ends.local_address,
            remote_address: self.ends.remote_address,
            bytes: match self.work {
                // A cut leaves out what was acknowledged later, not what was written.
                Work::Send => self.slot.counts.read().bytes,
                Work::Receive => end.bytes,
            }
            .saturating_sub(omitted_bytes),
            omitted_bytes: Some(omitted_bytes),
            // `early` alone falls short if the stream waits for a retransmit at the end too.
            early_bytes: self
                .previous
                .early
                .max(self.base.segments.map_or(0, Segments::waiting_bytes)),
            seconds: measured.as_secs_f64(),
            acknowledged_bytes: (self.basis == Basis::Acknowledged)
                .then(|| self.previous.delivered - self.base.delivered),
            tcp,
            sent: (self.is_datagrams() && self.work == Work::Send).then(|| DatagramsSent {
                datagrams: end.datagrams - base.datagrams,
                omitted: base.datagrams,
                dropped: report.knows_drops.then(|| end.dropped - base.dropped),
                datagram_bytes: job.length_bytes,
            }),
            received: (self.is_datagrams() && self.work == Work::Receive)
                .then(|| self.received(job, report)),
        }
    }

    fn received(&self, job: &Job, report: &ThreadReport) -> DatagramsReceived {
        let (end, base) = (self.previous.counts, self.base.counts);
        let numbered = end.highest > 0;
        let drops = (self.previous.socket_drops)
            .map(|now| now.wrapping_sub(self.base.socket_drops.unwrap_or(0)));
        let (jitter_seconds, batch_jitter_seconds) = jitter(&end);
        DatagramsReceived {
            datagrams: end.datagrams - base.datagrams,
            missing: numbered.then(|| end.missing().saturating_sub(base.missing())),
            omitted: (job.omit.is_zero() || base.highest > 0).then_some(base.highest),
            omitted_missing: base.missing(),
            uncounted: 0,
            reordered: numbered.then(|| end.reordered - base.reordered),
            duplicated: numbered.then(|| end.duplicated - base.duplicated),
            dropped: drops.filter(|drops| *drops == 0 || report.knows_drops).map(u64::from),
            overflowed: drops.map(|drops| drops > 0),
            delay_rise_seconds: report.delay.as_ref().and_then(|delay| delay.rise_seconds()),
            queue_delay_seconds: report.delay.as_ref().and_then(|delay| delay.queue_seconds()),
            jitter_seconds,
            batch_jitter_seconds,
            max_jitter_seconds: report.max_jitter_seconds,
            delay_variation: report.delay.as_ref().and_then(|delay| delay.variation()),
            marks: report.marks,
            loss_bursts: report.loss_bursts.filter(|_| numbered || end.datagrams == 0),
        }
    }
}

/// Jitter between datagrams, or else between the batches that hid their arrival times.
fn jitter(counts: &Counts) -> (Option<f64>, Option<f64>) {
    let seconds = counts.jitter_nanos.map(|nanos| nanos as f64 / 1e9);
    if counts.coalesced == 0 { (seconds, None) } else { (None, seconds) }
}
