//! The intervals that a client shows: the server's where it receives and was asked for them,
//! else this end's.

use super::{control::Control, data_phase::Counted};
use engine::keep_interval;
use model::{Basis, Direction, Interval, IntervalEvent, Plan, TcpSample, UdpSample};
use std::time::Duration;
use wire::nuttcp::{IntervalLine, Params};

pub struct Intervals {
    direction: Direction,
    /// How often the server reports, if it does.
    from_server: Option<Duration>,
    datagram_bytes: Option<u64>,
    kept: Vec<Interval>,
    /// This end's TCP state, with the retransmits since the server's last line.
    tcp: Option<TcpSample>,
    seconds: f64,
    bytes: u64,
}

impl Intervals {
    pub fn new(params: &Params) -> Self {
        Self {
            direction: params.direction,
            from_server: params.interval.filter(|_| params.direction == Direction::Up),
            datagram_bytes: params.udp.then_some(params.buffer_bytes.into()),
            kept: Vec::new(),
            tcp: None,
            seconds: 0.0,
            bytes: 0,
        }
    }

    /// Samples more often than the server reports, so that each of its lines finds a fresh one.
    pub fn adapt(&self, plan: &Plan) -> Plan {
        let often = self.from_server.map(|interval| (interval / 4).min(Plan::MIN_INTERVAL));
        Plan { interval: often.or(plan.interval), ..plan.clone() }
    }

    pub fn observe(
        &mut self,
        control: &mut Control,
        own: Option<IntervalEvent>,
        emit: &mut dyn FnMut(IntervalEvent),
    ) {
        if self.from_server.is_none() {
            control.intervals.clear();
            return own.into_iter().for_each(emit);
        }
        if let Some(now) = own.and_then(|own| own.total.tcp) {
            let before = self.tcp.map_or(0, |tcp| tcp.retransmits);
            self.tcp = Some(TcpSample { retransmits: before + now.retransmits, ..now });
        }
        while let Some(line) = control.intervals.pop_front() {
            self.add(line, emit);
        }
    }

    fn add(&mut self, line: IntervalLine, emit: &mut dyn FnMut(IntervalEvent)) {
        let datagrams = self.datagram_bytes.map(|size| line.bytes.saturating_add(size / 2) / size);
        let bytes = datagrams.zip(self.datagram_bytes).map_or(line.bytes, |(n, size)| n * size);
        let end = self.seconds + line.seconds;
        let mut total = Interval::new(self.seconds, end, bytes, Basis::Receiver);
        total.tcp = self.tcp;
        total.udp = datagrams.map(|datagrams| UdpSample {
            datagrams,
            lost: line.loss.map(|loss| loss.lost),
            jitter_seconds: line.max_jitter_seconds,
            ..UdpSample::default()
        });
        (self.seconds, self.bytes) = (end, self.bytes.saturating_add(bytes));
        self.tcp = self.tcp.map(|tcp| TcpSample { retransmits: 0, ..tcp });
        keep_interval(&mut self.kept, total.clone());
        emit(IntervalEvent {
            direction: self.direction,
            omitted: false,
            total,
            streams: Vec::new(),
        });
    }

    /// A server does not report the last part of an interval, but its total includes it.
    pub fn finish(
        mut self,
        control: &Control,
        counted: &mut Counted,
        emit: &mut dyn FnMut(IntervalEvent),
    ) {
        if self.from_server.is_none() {
            return;
        }
        let unit = self.datagram_bytes.unwrap_or(1) as u32;
        if let Some((whole, _)) = control.report.transfer(None, unit) {
            let (bytes, seconds) =
                (whole.bytes.saturating_sub(self.bytes), whole.seconds - self.seconds);
            // The lines' rounding alone leaves a sliver.
            if seconds > 0.02 {
                self.add(
                    IntervalLine { bytes, seconds, loss: None, max_jitter_seconds: None },
                    emit,
                );
            }
        }
        counted.outcome.side.intervals = self.kept;
    }
}
