//! What iperf2 adds to the streams of one direction: their sockets, details and rows.

use super::{
    Delays, Detail, ExtraCounts, Row, StreamInfo, counts, datagrams::Writer,
    stream_stats::StreamStats, udp_demux::ReportSender,
};
use crate::lock;
use engine::{Group, Job};
use model::{Direction, IntervalEvent, TcpSample};
use os::Socket;
use session::Watcher;
use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
};
use wire::iperf2::Header;

/// A connected socket, about to become a stream.
pub(super) struct DataSocket {
    pub socket: Arc<Socket>,
    pub info: StreamInfo,
    /// Header bytes that went through it before the engine took over. They are part of the count.
    pub preface_bytes: u64,
}

impl DataSocket {
    /// A socket as a stream of the test that `header` describes.
    pub fn new(socket: Arc<Socket>, udp: bool, header: &Header) -> io::Result<Self> {
        static SOCKETS: AtomicU32 = AtomicU32::new(1);
        let unconnected = || io::Error::from(io::ErrorKind::ConnectionReset);
        let info = StreamInfo {
            local: os::local_address(&socket).ok_or_else(unconnected)?,
            remote: os::remote_address(&socket).ok_or_else(unconnected)?,
            number: SOCKETS.fetch_add(1, Ordering::Relaxed),
            direction: Direction::Up,
            sends: false,
            udp,
            mode: header.mode,
            peer_version: None,
            trip_times: header.trip_start.is_some(),
            bounceback: false,
            bounce: None,
            frames: header.frames,
            scheduled: header.scheduled_start.is_some(),
            no_report: udp && header.no_report,
            quick_ack: header.quick_ack,
            tos: header.tos,
            unsent_limit_bytes: header.unsent_limit_bytes,
            buffer_bytes: None,
            tcp: os::tcp_info::read(&socket).filter(|_| !udp),
            connect_time: None,
        };
        Ok(Self { socket, info, preface_bytes: 0 })
    }

    /// The same socket, for the other direction.
    pub fn reverse(&self) -> Self {
        Self { socket: self.socket.clone(), info: self.info.clone(), preface_bytes: 0 }
    }
}

pub(super) struct Stream {
    pub socket: Arc<Socket>,
    pub info: Arc<StreamInfo>,
    pub stats: Arc<StreamStats>,
    pub preface_bytes: u64,
    /// For a datagram sender: what makes its final datagram.
    pub writer: Option<Writer>,
    /// For a datagram receiver: where its report goes, if it is to have one.
    pub report_sender: Option<Arc<ReportSender>>,
    /// Of the intervals so far.
    pub extra: ExtraCounts,
    pub delays: Vec<Delays>,
    /// At the end of the last interval.
    pub tcp: Option<TcpSample>,
    /// As last seen: the datagrams sent, and of those the ones that this host dropped.
    pub datagrams: u64,
    dropped: u64,
    /// What the rows so far hold of `dropped`; `None` before the first row.
    dropped_in_rows: Option<u64>,
}

impl Stream {
    pub fn new(data_socket: DataSocket, stats: Arc<StreamStats>) -> Self {
        Self {
            socket: data_socket.socket,
            info: Arc::new(data_socket.info),
            stats,
            preface_bytes: data_socket.preface_bytes,
            writer: None,
            report_sender: None,
            extra: ExtraCounts::default(),
            delays: Vec::new(),
            tcp: None,
            datagrams: 0,
            dropped: 0,
            dropped_in_rows: None,
        }
    }
}

pub(super) struct OneWay {
    /// Its amount is what the sender is to send, also where a receiver does not hold it to that.
    pub job: Job,
    pub streams: Vec<Stream>,
}

impl OneWay {
    /// Takes each stream's counts, and sends the report on any that has just ended.
    pub fn follow(&mut self, group: &Group) {
        for (stream, progress) in self.streams.iter_mut().zip(group.stream_progress()) {
            (stream.datagrams, stream.dropped) = (progress.datagrams, progress.dropped);
            if let (true, Some(report_sender), Some(first)) =
                (progress.done, &stream.report_sender, stream.stats.first.get())
                && let Some(report) = counts::report(stream, &progress)
            {
                report_sender.send(&stream.socket, &report, first.opening.layout);
            }
        }
    }

    /// Completes an interval with the streams' headers, and reports their rows and histograms.
    pub fn report_interval(&mut self, event: &mut IntervalEvent, watcher: &mut dyn Watcher) {
        self.report_bursts(watcher);
        let mut rows = Vec::new();
        for (stream, interval) in self.streams.iter_mut().zip(&mut event.streams) {
            let before = stream.dropped_in_rows.replace(stream.dropped);
            if before.is_none() {
                counts::add_bytes(interval, stream.preface_bytes);
                counts::add_bytes(&mut event.total, stream.preface_bytes);
            }
            let mut extra = std::mem::take(&mut *lock(&stream.stats.extra));
            extra.refused += stream.dropped - before.unwrap_or(0);
            if !event.omitted {
                stream.extra.merge(&extra);
            }
            stream.tcp = interval.tcp;
            rows.push(Row {
                stream: stream.info.clone(),
                interval: interval.clone(),
                sum_end: interval.end,
                extra,
            });
        }
        watcher.detail(&if event.omitted { Detail::Omitted(rows) } else { Detail::Interval(rows) });
        for stream in &mut self.streams {
            let recent = std::mem::take(&mut *lock(&stream.stats.delays));
            for delays in recent.into_iter().filter(|_| !event.omitted) {
                match stream.delays.iter_mut().find(|all| all.timed == delays.timed) {
                    Some(all) => {
                        all.histogram.merge(&delays.histogram);
                        all.worst =
                            if delays.worst.0 > all.worst.0 { delays.worst } else { all.worst };
                    }
                    None => stream.delays.push(delays.clone()),
                }
                watcher.detail(&Detail::Delays(stream.info.clone(), delays));
            }
        }
    }

    /// The histograms of the whole test.
    pub fn report_delays(self, watcher: &mut dyn Watcher) {
        for Stream { info, delays, .. } in self.streams {
            delays.into_iter().for_each(|all| watcher.detail(&Detail::Delays(info.clone(), all)));
        }
    }

    pub fn report_bursts(&self, watcher: &mut dyn Watcher) {
        for stream in &self.streams {
            let bursts = std::mem::take(&mut *lock(&stream.stats.bursts));
            bursts
                .into_iter()
                .for_each(|one| watcher.detail(&Detail::Burst(stream.info.clone(), one)));
        }
    }
}
