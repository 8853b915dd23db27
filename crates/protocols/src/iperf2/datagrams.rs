//! iperf2's datagrams for the engine: stamping those sent, and reading those received.

use super::{
    Timed,
    stream_stats::{FinalDatagram, FirstDatagram, StreamStats, stamp_now, stamp_of},
};
use crate::lock;
use engine::{Datagram, DatagramReader, DatagramWriter, Sequence};
use std::{
    sync::Arc,
    time::{Duration, Instant},
};
use wire::iperf2::{
    DatagramId, FrameMark, FrameReader, Header, Layout, Opening, Prefix, Reply, Stamp,
};

/// iperf2's own rate, for a header that states none.
pub(super) const DEFAULT_RATE: u64 = 1 << 20;

/// Numbers from 0, which alone makes every release count loss correctly.
#[derive(Clone)]
pub(super) struct Writer {
    layout: Layout,
    /// The prefix and the header, which rides in every datagram.
    front: Vec<u8>,
    now: Stamp,
    /// Where an isochronous stream's frames are counted.
    pub frame_counts: Option<Arc<StreamStats>>,
}

impl Writer {
    pub fn new(header: &Header, layout: Layout) -> Self {
        let mut front = vec![0; header.datagram_bytes()];
        match layout {
            Layout::Wide => header.write_to_datagram(&mut front),
            Layout::Narrow => header.write_to_narrow_datagram(&mut front),
        }
        Self { layout, front, now: Stamp::default(), frame_counts: None }
    }

    pub fn headerless() -> Self {
        Self { layout: Layout::Wide, front: Vec::new(), now: Stamp::default(), frame_counts: None }
    }

    fn fill(&self, datagram: &mut [u8], prefix: Prefix) {
        let length = datagram.len().min(self.front.len());
        datagram[..length].copy_from_slice(&self.front[..length]);
        self.layout.write(datagram, prefix);
    }

    /// One datagram outside the stream, such as a request or a final one.
    pub fn single(&self, id: DatagramId, length: usize) -> Vec<u8> {
        let mut datagram = wire::iperf2::filler(length);
        self.fill(&mut datagram, Prefix { id, sent: stamp_now() });
        datagram
    }
}

impl DatagramWriter for Writer {
    fn begin_batch(&mut self, _: Instant) {
        self.now = stamp_now();
    }

    fn write(&mut self, datagram: &mut [u8], number: u64) {
        // The engine has marked it, in the middle of the header.
        let marked =
            self.frame_counts.as_ref().and_then(|it| Some((it, FrameMark::read(datagram)?)));
        self.fill(datagram, Prefix { id: DatagramId::Data(number - 1), sent: self.now });
        if let Some((stats, mark)) = marked {
            mark.write(datagram);
            if mark.remaining_bytes as usize == datagram.len() {
                lock(&stats.extra).count_sent_frame(mark.id, mark.previous_id);
            }
        }
    }
}

/// What the listener knew of a stream before the stream had a socket.
#[derive(Default)]
pub(super) struct EarlyDatagrams {
    pub datagrams: Vec<Vec<u8>>,
    /// How long the port had been open. `None` where this end asked for the stream.
    pub listened_for: Option<Duration>,
    /// Whether the stream's socket may hold some of `datagrams` too, as a group's does.
    pub overlaps: bool,
}

pub(super) struct Reader {
    stats: Arc<StreamStats>,
    frames: Option<FrameReader>,
    listened_for: Option<Duration>,
    /// How many more datagrams come from the early ones, without a true arrival time.
    early_left: usize,
    /// While it is set, ids up to it were among the early ones already.
    overlap: Option<u64>,
    compared: Option<Instant>,
    /// Between the last two arrivals.
    gap: Duration,
}

impl Reader {
    pub fn new(stats: Arc<StreamStats>, early: &EarlyDatagrams, isochronous: bool) -> Self {
        Self {
            stats,
            frames: isochronous.then(FrameReader::default),
            listened_for: early.listened_for,
            early_left: early.datagrams.len(),
            overlap: early.overlaps.then_some(0),
            compared: None,
            gap: Duration::ZERO,
        }
    }

    fn begin(&self, front: &[u8], length: usize, arrival: Instant) -> Option<FirstDatagram> {
        let opening = Opening::decode(front)?;
        let (DatagramId::Data(id) | DatagramId::Final(id)) = opening.prefix.id;
        let unseen = id.saturating_sub(opening.numbers_from_one.into());
        let rate = opening.header.as_ref().and_then(|header| header.rate_bits_per_second);
        let ran_for = unseen as f64 * length as f64 * 8.0 / rate.unwrap_or(DEFAULT_RATE) as f64;
        let came_late = self.listened_for.is_some_and(|time| ran_for > time.as_secs_f64());
        let missed = if came_late { unseen } else { 0 };
        Some(FirstDatagram { opening, arrival, length, missed, late_micros: 0.into() })
    }

    fn follow_frames(&mut self, front: &[u8], length: usize, now: Option<Stamp>) {
        let Some((frames, mark)) = self.frames.as_mut().zip(FrameMark::read(front)) else { return };
        let (lost, whole) = frames.feed(&mark, length);
        let mut extra = lock(&self.stats.extra);
        extra.frames += u64::from(whole);
        extra.missed_frames += u64::from(lost);
        if let Some(late) = now.filter(|_| whole).map(|now| mark.seconds_late(now)) {
            extra.frame_delay.add(late);
            self.stats.record(Timed::Frame, late);
        }
    }

    /// Whether this datagram of the socket's was among the early ones too.
    fn is_repeat(&mut self, id: DatagramId, is_early: bool) -> bool {
        match (self.overlap, id) {
            (Some(highest), DatagramId::Data(id)) if is_early => {
                self.overlap = Some(highest.max(id))
            }
            (Some(highest), DatagramId::Data(id)) if id <= highest => return true,
            _ => self.overlap = None,
        }
        false
    }
}

impl DatagramReader for Reader {
    fn header_bytes(&self) -> usize {
        Reply::MAX_BYTES
    }

    fn read(&mut self, front: &[u8], length: usize, arrival: Instant) -> Datagram {
        let is_early = self.early_left > 0;
        self.early_left -= usize::from(is_early);
        if self.stats.first.get().is_none() {
            if let Some(reply) = Reply::from_datagram(front).filter(|_| front.len() == length) {
                self.stats.reply.get_or_init(|| reply);
                return Datagram::Ignore;
            }
            if let Some(first) = self.begin(front, length, arrival) {
                self.stats.first.get_or_init(|| first);
            }
        }
        let Some(first) = self.stats.first.get() else { return Datagram::Ignore };
        let (from_one, missed) = (first.opening.numbers_from_one, first.missed);
        let is_due = |prefix: &Prefix| {
            self.stats.last.get().is_none() || matches!(prefix.id, DatagramId::Data(_))
        };
        let Some(Prefix { id, sent }) = first.opening.layout.read(front).filter(is_due) else {
            return Datagram::Ignore;
        };
        // Once for each batch is enough.
        let next = self.compared.map(|previous| previous + self.gap);
        let previous = self.compared.replace(arrival);
        if previous != Some(arrival) {
            self.gap = previous.map_or(Duration::ZERO, |previous| arrival - previous);
            first.compare(sent, arrival);
        }
        if self.is_repeat(id, is_early) {
            return Datagram::Ignore;
        }
        let sent_nanos = Some(sent.duration().as_nanos() as i64);
        let datagram = match id {
            DatagramId::Data(id) => {
                let number = (id + u64::from(!from_one)).saturating_sub(missed);
                Datagram::Data { sequence: Sequence::Wide(number), sent_nanos }
            }
            DatagramId::Final(id) => {
                let total = id.saturating_sub(missed);
                let due = self.stats.first.get().and_then(|first| first.end_of(total, sent));
                // It may be a repeat, and the wait for that is no part of the test.
                let arrival =
                    due.zip(next).map_or(arrival, |(due, next)| arrival.min(due.max(next)));
                self.stats.last.get_or_init(|| FinalDatagram { total, sent, arrival });
                match from_one {
                    true => Datagram::Last { sequence: Sequence::Wide(total), sent_nanos },
                    false => return Datagram::End,
                }
            }
        };
        if self.stats.instruments.detailed {
            let now = (!is_early).then(|| stamp_of(arrival));
            now.iter()
                .for_each(|now| self.stats.add_delay(Timed::Datagram, now.seconds_since(sent)));
            if matches!(id, DatagramId::Data(_)) {
                self.follow_frames(front, length, now);
            }
        }
        datagram
    }

    fn total(&self) -> Option<u64> {
        Some(self.stats.last.get()?.total)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The sequence numbers that the engine is given for a goodput sender's ids.
    fn numbers(early: EarlyDatagrams, ids: &[u64]) -> Vec<Option<u64>> {
        let writer = Writer::new(&Header::default(), Layout::Wide);
        let mut reader = Reader::new(Arc::default(), &early, false);
        let mut number =
            |id| match reader.read(&writer.single(DatagramId::Data(id), 200), 1470, Instant::now())
            {
                Datagram::Data { sequence: Sequence::Wide(number), .. } => Some(number),
                _ => None,
            };
        ids.iter().copied().map(&mut number).collect()
    }

    #[test]
    fn ids_pass_2_to_the_31_and_32_without_a_jump() {
        let ids = [(1 << 31) - 1, 1 << 31, (1 << 32) - 1, 1 << 32];
        assert_eq!(numbers(EarlyDatagrams::default(), &ids), ids.map(|id| Some(id + 1)));
    }

    #[test]
    fn a_late_start_of_the_reading_thread_does_not_shorten_the_test() {
        let (stats, read_at) = (Arc::<StreamStats>::default(), Instant::now());
        let mut reader = Reader::new(stats.clone(), &EarlyDatagrams::default(), false);
        for (id, sent_ms, arrival_ms) in [(0, 0, 0), (1, 100, 1), (2, 200, 50), (3, 300, 170)] {
            let sent = Duration::from_millis(5000 + sent_ms).into();
            let mut datagram = [0; 16];
            Layout::Wide.write(&mut datagram, Prefix { id: DatagramId::Data(id), sent });
            reader.read(&datagram, 16, read_at + Duration::from_millis(arrival_ms));
        }
        let late = read_at - stats.first.get().unwrap().true_arrival();
        assert!(late.abs_diff(Duration::from_millis(150)) < Duration::from_micros(2), "{late:?}");
    }

    #[test]
    fn only_what_was_sent_before_the_port_opened_is_left_out() {
        let early = |seconds| EarlyDatagrams {
            listened_for: Some(Duration::from_secs(seconds)),
            ..EarlyDatagrams::default()
        };
        // At the usual rate, 500 datagrams take 5.6 s.
        assert_eq!(numbers(early(5), &[500, 502]), [Some(1), Some(3)]);
        assert_eq!(numbers(early(6), &[500, 502]), [Some(501), Some(503)]);
    }

    #[test]
    fn a_datagram_heard_by_both_of_a_group_s_sockets_counts_once_but_a_duplicate_shows() {
        let early =
            EarlyDatagrams { datagrams: vec![vec![]; 2], overlaps: true, listened_for: None };
        assert_eq!(numbers(early, &[0, 1, 1, 2, 1]), [Some(1), Some(2), None, Some(3), Some(2)]);
    }
}
