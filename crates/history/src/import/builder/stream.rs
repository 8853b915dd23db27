//! One stream's figures, as each of its ends reported them.

use model::{Basis, Direction, Interval, TcpSample, TcpStats, UdpSample, units::rate_of};
use std::net::SocketAddr;

/// What a receiver of datagrams counted.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub(in crate::import) struct Loss {
    pub lost: u64,
    /// Received and lost together.
    pub total: u64,
    pub jitter_seconds: Option<f64>,
}

impl Loss {
    pub fn received(self) -> u64 {
        self.total.saturating_sub(self.lost)
    }
}

/// One line of figures: an interval or a total.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub(in crate::import) struct Sample {
    pub start: f64,
    pub end: f64,
    /// `end - start`, with the digits that bytes and rate imply.
    pub seconds: f64,
    pub bytes: u64,
    pub bits_per_second: f64,
    pub retransmits: Option<u32>,
    pub window_bytes: Option<u32>,
    pub rtt_microseconds: Option<u32>,
    /// Datagrams that a sender sent.
    pub sent: Option<u64>,
    pub loss: Option<Loss>,
}

impl Sample {
    /// Adds the counts of `other`. One that either lacks is unknown.
    fn add_counts(&mut self, other: &Self) {
        self.bytes = self.bytes.saturating_add(other.bytes);
        self.retransmits =
            self.retransmits.zip(other.retransmits).map(|(a, b)| a.saturating_add(b));
        self.sent = self.sent.zip(other.sent).map(|(a, b)| a.saturating_add(b));
        self.loss = self.loss.zip(other.loss).map(|(own, other)| Loss {
            lost: own.lost.saturating_add(other.lost),
            total: own.total.saturating_add(other.total),
            jitter_seconds: other.jitter_seconds,
        });
    }

    /// Streams that ran side by side, as one. Counts and windows are summed, and times averaged.
    pub fn interval_of(streams: &[&Self], basis: Basis) -> Option<Interval> {
        let mut sum = **streams.first()?;
        streams[1..].iter().for_each(|stream| sum.add_counts(stream));
        let total = |pick: fn(&Self) -> Option<f64>| -> Option<f64> {
            streams.iter().map(|stream| pick(stream)).sum()
        };
        let mean = |pick| Some(total(pick)? / streams.len() as f64);
        let tcp = || {
            Some(TcpSample {
                retransmits: sum.retransmits?.into(),
                rtt_seconds: mean(|s| s.rtt_microseconds.map(f64::from))? / 1e6,
                congestion_window_bytes: total(|s| s.window_bytes.map(f64::from))? as u64,
                ..TcpSample::default()
            })
        };
        let udp = sum.loss.map(Loss::received).or(sum.sent).map(|datagrams| UdpSample {
            datagrams,
            lost: sum.loss.map(|loss| loss.lost),
            jitter_seconds: mean(|s| s.loss?.jitter_seconds),
            ..UdpSample::default()
        });
        let bits_per_second = total(|s| Some(s.bits_per_second))?;
        let Self { start, end, bytes, seconds, .. } = sum;
        // A test's last interval can be shorter than the printed digits show.
        let end = if end > start { end } else { start + seconds };
        (end > start).then(|| Interval {
            start,
            end,
            bytes,
            bits_per_second,
            basis,
            tcp: tcp(),
            udp,
            ..Interval::default()
        })
    }
}

/// What one end counted.
#[derive(Debug, Clone, Default)]
pub(in crate::import) struct Count {
    pub intervals: Vec<Sample>,
    /// `None` if the log ends before it.
    pub total: Option<Sample>,
}

impl Count {
    pub fn is_empty(&self) -> bool {
        self.intervals.is_empty() && self.total.is_none()
    }

    /// The intervals added up. Any that are missing between them are not counted as idle.
    pub fn sum_of_intervals(&self) -> Option<Sample> {
        let (first, rest) = self.intervals.split_first()?;
        let mut sum = Sample { window_bytes: None, rtt_microseconds: None, ..*first };
        for next in rest {
            sum.add_counts(next);
            sum.seconds += next.seconds;
            sum.end = next.end;
        }
        Some(Sample { bits_per_second: rate_of(sum.bytes, sum.seconds), ..sum })
    }

    pub fn whole(&self) -> Option<Sample> {
        self.total.or_else(|| self.sum_of_intervals())
    }

    /// Whether `sample` goes back to the start and covers all the intervals.
    pub fn is_summed_by(&self, sample: &Sample) -> bool {
        let span = self.intervals.first().zip(self.intervals.last());
        span.is_some_and(|(first, last)| {
            sample.start <= first.start && sample.end > last.start + (last.end - last.start) / 2.0
        })
    }
}

#[derive(Debug, Clone)]
pub(in crate::import) struct Stream {
    /// `None` for the program's own sum over the streams.
    pub id: Option<u32>,
    pub direction: Direction,
    /// As the end that wrote the file saw them: its own, then the other.
    pub ends: Option<[SocketAddr; 2]>,
    pub sender: Count,
    pub receiver: Count,
    pub reordered: Option<u64>,
    /// What is known of the connection apart from its samples.
    pub tcp: TcpStats,
}

impl Stream {
    pub fn new(id: Option<u32>, direction: Direction) -> Self {
        let (sender, receiver, tcp) = Default::default();
        Self { id, direction, ends: None, sender, receiver, reordered: None, tcp }
    }

    pub fn has_figures(&self) -> bool {
        !self.sender.is_empty() || !self.receiver.is_empty()
    }

    pub fn count(&self, basis: Basis) -> &Count {
        if basis == Basis::Sender { &self.sender } else { &self.receiver }
    }

    pub fn count_mut(&mut self, basis: Basis) -> &mut Count {
        if basis == Basis::Sender { &mut self.sender } else { &mut self.receiver }
    }

    /// nuttcp puts the sender's counters on the receiver's lines.
    pub fn tcp_stats(&self) -> Option<TcpStats> {
        let counts = [&self.sender, &self.receiver];
        let samples = || counts.iter().flat_map(|count| count.intervals.iter().chain(&count.total));
        let rtts =
            || samples().filter_map(|sample| Some(f64::from(sample.rtt_microseconds?) / 1e6));
        let retransmits = counts.iter().find_map(|count| count.whole()?.retransmits);
        let stats = TcpStats {
            retransmits: retransmits.map(u64::from).or(self.tcp.retransmits),
            rtt_seconds: rtts().reduce(|sum, rtt| sum + rtt).map(|sum| sum / rtts().count() as f64),
            min_rtt_seconds: rtts().reduce(f64::min),
            max_rtt_seconds: rtts().reduce(f64::max),
            congestion_window_bytes: (samples().filter_map(|sample| sample.window_bytes).max())
                .map(u64::from)
                .max(self.tcp.congestion_window_bytes),
            ..self.tcp.clone()
        };
        (stats != TcpStats::default()).then_some(stats)
    }
}
