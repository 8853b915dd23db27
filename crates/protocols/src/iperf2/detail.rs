//! What iperf's own output shows of each stream, and a `Run` does not hold.

use model::{Direction, Interval, TcpSample, UdpSample};
use std::{net::SocketAddr, sync::Arc, time::Duration};
use wire::iperf2::{Mode, Report, Transit, Version};

/// What only this protocol has to say about a test.
#[derive(Debug)]
pub enum Detail {
    /// The client listens on this port for the server to connect back.
    Listening(u16),
    Opened(Arc<StreamInfo>),
    /// The streams of one direction, over one interval.
    Interval(Vec<Row>),
    /// The same over the whole test, as this end counted it.
    Total(Vec<Row>),
    Report(Arc<StreamInfo>, Report),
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
    pub buffer_bytes: Option<u64>,
    pub mss_bytes: Option<u32>,
    pub connect_time: Option<Duration>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Row {
    pub stream: Arc<StreamInfo>,
    pub interval: Interval,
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
    /// Writes that timed out, or datagrams that this host dropped.
    pub refused: u64,
    /// One-way delay of datagrams or blocks, or the round trips of a bounceback test.
    pub delay: Transit,
    /// In a bounceback test between agreeing clocks: the way there and the way back.
    pub one_way: [Transit; 2],
    /// In a bounceback test, the replies. An interval's own bytes are the requests.
    pub echoed_bytes: u64,
}

impl ExtraCounts {
    pub fn merge(&mut self, other: &Self) {
        self.calls.iter_mut().zip(other.calls).for_each(|(sum, calls)| *sum += calls);
        self.refused += other.refused;
        self.echoed_bytes += other.echoed_bytes;
        self.delay.merge(&other.delay);
        self.one_way.iter_mut().zip(&other.one_way).for_each(|(sum, way)| sum.merge(way));
    }
}
