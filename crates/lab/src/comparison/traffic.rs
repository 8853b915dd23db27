//! What left and reached each host over time, counted from its frames.

use super::{
    case::Protocol,
    frame::{Frame, Transport},
};
use model::{Direction, Role};
use std::{
    collections::{BTreeMap, HashMap, HashSet},
    net::SocketAddr,
};

/// Cookies, headers, latency probes and set-up datagrams are smaller; every drawn block is larger.
pub(super) const MIN_DATA_BYTES: u64 = 200;

/// A running total of bytes, by seconds since the client started.
#[derive(Debug, Clone, Default)]
pub(super) struct Series(Vec<(f64, u64)>);

impl Series {
    pub fn add(&mut self, time: f64, bytes: u64) {
        if bytes > 0 {
            // Two CPUs may queue their frames in the other order than they stamped them.
            self.0.push((time.max(self.last_time().unwrap_or(time)), self.total() + bytes));
        }
    }

    pub fn total(&self) -> u64 {
        self.0.last().map_or(0, |(_, total)| *total)
    }

    pub fn first_time(&self) -> Option<f64> {
        self.0.first().map(|(time, _)| *time)
    }

    pub fn last_time(&self) -> Option<f64> {
        self.0.last().map(|(time, _)| *time)
    }

    /// Both ends count.
    pub fn between(&self, start: f64, end: f64) -> u64 {
        let total_of = |count: usize| count.checked_sub(1).map_or(0, |last| self.0[last].1);
        let before = total_of(self.0.partition_point(|(time, _)| *time < start));
        total_of(self.0.partition_point(|(time, _)| *time <= end)).saturating_sub(before)
    }

    pub fn time_of_total(&self, bytes: u64) -> Option<f64> {
        self.0.get(self.0.partition_point(|(_, total)| *total < bytes)).map(|(time, _)| *time)
    }

    pub fn times_after(&self, start: f64) -> impl DoubleEndedIterator<Item = f64> {
        self.0[self.0.partition_point(|(time, _)| *time <= start)..].iter().map(|(time, _)| *time)
    }
}

/// One direction, as one host saw it.
#[derive(Debug, Clone, Default)]
pub(super) struct Observed {
    /// The test's payload, each byte the first time that it was seen.
    pub payload: Series,
    /// The part of it that the receiving kernel has acknowledged, and so holds in order.
    pub acknowledged: Series,
    /// Every frame, whole.
    pub wire: Series,
    pub last_stream_start: f64,
    pub largest_packet_bytes: u64,
    pub datagrams: u64,
    /// In datagrams.
    pub largest_batch: u64,
    pub setup_datagrams: u64,
    /// When the control connection carried something.
    pub control: Series,
}

/// One direction of a TCP connection. Offsets count from its first byte.
#[derive(Debug, Default)]
struct TcpStream {
    first_sequence: u32,
    /// Start to end, apart from each other.
    seen: BTreeMap<u64, u64>,
    highest: u64,
    acknowledged: u64,
    carries_data: bool,
}

impl TcpStream {
    /// The offset nearest the highest so far, as sequence numbers wrap.
    fn offset(&self, sequence: u32) -> u64 {
        let ahead = sequence.wrapping_sub(self.first_sequence).wrapping_sub(self.highest as u32);
        self.highest.saturating_add_signed((ahead as i32).into())
    }

    /// Returns how many of the bytes are new.
    fn insert(&mut self, sequence: u32, bytes: u64) -> u64 {
        let mut start = self.offset(sequence);
        let (mut end, mut known) = (start + bytes, 0);
        while let Some((&from, &to)) =
            self.seen.range(..=end).next_back().filter(|(_, to)| **to >= start)
        {
            self.seen.remove(&from);
            (start, end, known) = (start.min(from), end.max(to), known + to - from);
        }
        self.seen.insert(start, end);
        self.highest = self.highest.max(end);
        end - start - known
    }

    /// Returns how many bytes are newly acknowledged.
    fn acknowledge(&mut self, sequence: u32) -> u64 {
        let new = self.offset(sequence).min(self.highest).saturating_sub(self.acknowledged);
        self.acknowledged += new;
        new
    }
}

/// A client's address and the server's, as one host sees them.
type Flow = (SocketAddr, SocketAddr);

#[derive(Debug, Default)]
struct HostTraffic {
    observed: [Observed; 2],
    control: Option<Flow>,
    tcp: HashMap<Flow, [TcpStream; 2]>,
    udp: HashSet<(Flow, usize)>,
}

#[derive(Debug)]
pub(super) struct Traffic {
    protocol: Protocol,
    hosts: [HostTraffic; 2],
}

impl Traffic {
    pub fn new(protocol: Protocol) -> Self {
        Self { protocol, hosts: Default::default() }
    }

    pub fn at_sender(&self, direction: Direction) -> &Observed {
        &self.hosts[Role::sender_of(direction) as usize].observed[direction as usize]
    }

    pub fn at_receiver(&self, direction: Direction) -> &Observed {
        &self.hosts[Role::sender_of(direction).other() as usize].observed[direction as usize]
    }

    pub fn first_departure(&self, directions: &[Direction]) -> Option<f64> {
        directions
            .iter()
            .filter_map(|way| self.at_sender(*way).payload.first_time())
            .reduce(f64::min)
    }

    pub fn last_arrival(&self, directions: &[Direction]) -> Option<f64> {
        directions
            .iter()
            .filter_map(|way| self.at_receiver(*way).payload.last_time())
            .reduce(f64::max)
    }

    pub fn add(&mut self, host: Role, direction: Direction, time: f64, frame: &Frame) {
        let (host, way, bytes) =
            (&mut self.hosts[host as usize], direction as usize, frame.payload_bytes);
        let flow = match direction {
            Direction::Up => (frame.source, frame.destination),
            Direction::Down => (frame.destination, frame.source),
        };
        let observed = &mut host.observed[way];
        observed.wire.add(time, frame.wire_bytes);
        observed.largest_packet_bytes =
            observed.largest_packet_bytes.max(bytes / frame.packets.max(1));
        match frame.transport {
            Transport::Udp { .. } if bytes < MIN_DATA_BYTES => observed.setup_datagrams += 1,
            // iperf2 ends a stream with datagrams of full size whose number is negative.
            Transport::Udp { first_byte: 0x80.. } if self.protocol == Protocol::Iperf2 => {}
            Transport::Udp { .. } => {
                if host.udp.insert((flow, way)) {
                    observed.last_stream_start = time;
                }
                observed.payload.add(time, bytes);
                observed.datagrams += frame.packets;
                observed.largest_batch = observed.largest_batch.max(frame.packets);
            }
            Transport::Tcp { sequence, acknowledgment, syn } => {
                if self.protocol != Protocol::Iperf2 && *host.control.get_or_insert(flow) == flow {
                    return observed.control.add(time, bytes);
                }
                let streams = host.tcp.entry(flow).or_default();
                let stream = &mut streams[way];
                if syn {
                    stream.first_sequence = sequence.wrapping_add(1);
                    return;
                }
                if bytes >= MIN_DATA_BYTES && !stream.carries_data {
                    (stream.carries_data, observed.last_stream_start) = (true, time);
                }
                let new = if bytes > 0 { stream.insert(sequence, bytes) } else { 0 };
                observed.payload.add(time, if stream.carries_data { new } else { 0 });
                let answered = &mut streams[1 - way];
                let new = acknowledgment.map_or(0, |sequence| answered.acknowledge(sequence));
                host.observed[1 - way]
                    .acknowledged
                    .add(time, if answered.carries_data { new } else { 0 });
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Random;

    #[test]
    fn each_byte_counts_once_however_it_is_repeated_or_wraps() {
        for seed in 0..50 {
            let mut random = Random::new(seed);
            let mut stream = TcpStream { first_sequence: u32::MAX - 20, ..Default::default() };
            let mut seen = HashSet::new();
            for _ in 0..30 {
                let (start, bytes) =
                    (random.pick(&Vec::from_iter(0..60)), random.pick(&[1, 3, 10]));
                let new = (start..start + bytes).filter(|offset| seen.insert(*offset)).count();
                let sequence = stream.first_sequence.wrapping_add(start);
                assert_eq!(stream.insert(sequence, bytes.into()), new as u64);
            }
        }
    }
}
