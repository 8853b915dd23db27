//! What iperf's own output shows of each stream, and a `Run` does not hold.

use engine::Histogram;
use model::{Direction, Interval, TcpSample, UdpSample};
use std::{
    net::SocketAddr,
    sync::Arc,
    time::{Duration, SystemTime},
};
use wire::iperf2::{Bounce, Frames, Mode, Report, Stamp, Transit, Version};

/// What only this protocol has to say about a test.
#[derive(Debug)]
pub enum Detail {
    /// The client listens on this port for the server to connect back.
    Listening(u16),
    /// The client sends nothing before this time. It may have opened these streams already.
    Waiting(Vec<Arc<StreamInfo>>, SystemTime),
    Opened(Arc<StreamInfo>),
    /// The streams of one direction, over one interval.
    Interval(Vec<Row>),
    /// The same in the warm-up, which is no part of the total.
    Omitted(Vec<Row>),
    /// The same over the whole test, as this end counted it.
    Total(Vec<Row>),
    Report(Arc<StreamInfo>, Report),
    /// They follow the rows that they belong to.
    Delays(Arc<StreamInfo>, Delays),
    Burst(Arc<StreamInfo>, Burst),
}

/// What a delay is the time of.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Timed {
    Datagram,
    /// From when a frame was due, or a block written, until all of it has arrived.
    Frame,
    Write,
    Bounce,
}

#[derive(Debug, Clone)]
pub struct Delays {
    pub timed: Timed,
    pub histogram: Histogram,
    /// The longest, in seconds, and when it ended.
    pub worst: (f64, Stamp),
}

/// One burst as it arrived. The times are seconds since the first burst was written.
#[derive(Debug, Clone, Copy)]
pub struct Burst {
    pub written: f64,
    pub arrived: f64,
    pub bytes: u64,
    pub calls: [u64; 8],
}

/// One direction of one socket.
#[derive(Debug, Clone, PartialEq)]
pub struct StreamInfo {
    /// Counts this process's sockets from 1, as iperf does.
    pub number: u32,
    pub direction: Direction,
    /// Whether this end sends.
    pub sends: bool,
    pub udp: bool,
    pub local: SocketAddr,
    pub remote: SocketAddr,
    pub mode: Mode,
    pub peer_version: Option<Version>,
    pub trip_times: bool,
    pub bounceback: bool,
    /// Its first request.
    pub bounce: Option<Bounce>,
    pub frames: Option<Frames>,
    pub scheduled: bool,
    pub no_report: bool,
    pub quick_ack: bool,
    pub tos: Option<u8>,
    pub unsent_limit_bytes: Option<u32>,
    pub buffer_bytes: Option<u64>,
    /// As it was when the stream opened.
    pub tcp: Option<os::tcp_info::TcpInfo>,
    pub connect_time: Option<Duration>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Row {
    pub stream: Arc<StreamInfo>,
    pub interval: Interval,
    /// Where the sum of all streams ends. That is later where they did not begin together.
    pub sum_end: f64,
    pub extra: ExtraCounts,
}

/// The streams' intervals as one, which lasts as long as the longest. Of TCP's state, only the
/// retransmits add up.
pub fn sum_of<'a>(intervals: impl Iterator<Item = &'a Interval> + Clone) -> Option<Interval> {
    let last = intervals.clone().max_by(|one, other| one.end.total_cmp(&other.end))?;
    let bytes = intervals.clone().map(|interval| interval.bytes).sum();
    let retransmits = intervals.clone().filter_map(|one| one.tcp).map(|tcp| tcp.retransmits).sum();
    Some(Interval {
        tcp: last.tcp.map(|tcp| TcpSample { retransmits, ..tcp }),
        udp: UdpSample::total(&intervals.filter_map(|one| one.udp).collect::<Vec<_>>()),
        ..Interval::new(last.start, last.end, bytes, last.basis)
    })
}

/// What a stream counts only when asked to.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub struct ExtraCounts {
    /// Reads or writes, by their size in eighths of the block length.
    pub calls: [u64; 8],
    /// Writes that failed, or datagrams that this host dropped.
    pub refused: u64,
    /// One-way delay of datagrams or blocks, the time of writes, or the round trips of a bounceback
    /// test.
    pub delay: Transit,
    /// Whole frames, sent or received.
    pub frames: u64,
    /// At a sender the periods without a frame, and at a receiver the frames that were not whole.
    pub missed_frames: u64,
    /// How often a sender missed one period or more.
    pub slips: u64,
    /// Of frames of datagrams.
    pub frame_delay: Transit,
    /// In a bounceback test between agreeing clocks: the way there and the way back.
    pub one_way: [Transit; 2],
    /// In a bounceback test, the replies. An interval's own bytes are the requests.
    pub echoed_bytes: u64,
}

impl ExtraCounts {
    pub(super) fn count_sent_frame(&mut self, id: u32, previous_id: u32) {
        let missed = id.wrapping_sub(previous_id).saturating_sub(1);
        self.frames += 1;
        self.missed_frames += u64::from(missed);
        self.slips += u64::from(missed > 0);
    }

    pub fn merge(&mut self, other: &Self) {
        self.calls.iter_mut().zip(other.calls).for_each(|(sum, calls)| *sum += calls);
        self.refused += other.refused;
        self.echoed_bytes += other.echoed_bytes;
        self.frames += other.frames;
        self.missed_frames += other.missed_frames;
        self.slips += other.slips;
        self.frame_delay.merge(&other.frame_delay);
        self.delay.merge(&other.delay);
        self.one_way.iter_mut().zip(&other.one_way).for_each(|(sum, way)| sum.merge(way));
    }
}
