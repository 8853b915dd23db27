//! nuttcp's datagrams on the engine: their counts, and the markers around them.

use super::jitter::GapMeter;
use engine::{Datagram, DatagramReader, DatagramWriter, Notify, Sequence};
use os::Socket;
use std::{
    sync::{Arc, OnceLock},
    time::Instant,
};
use wire::nuttcp::{self, Marker, Markers, Params, STAMPED_BYTES, StampReader};

/// Stamps one stream's datagrams as if a single sender dealt them out in rotation.
pub struct Writer {
    index: u64,
    streams: u64,
}

impl Writer {
    pub fn new(params: &Params, index: usize) -> Self {
        Self { index: index as u64, streams: params.streams.into() }
    }
}

impl DatagramWriter for Writer {
    fn begin_batch(&mut self, _: Instant) {}

    fn write(&mut self, datagram: &mut [u8], number: u64) {
        let overall = (number - 1) * self.streams + self.index + 1;
        nuttcp::stamp(datagram, overall.wrapping_mul(datagram.len() as u64));
    }
}

/// When each marker first arrived, on any stream.
#[derive(Default)]
pub struct MarkerTimes {
    begin: OnceLock<Instant>,
    end: OnceLock<Instant>,
    finish: OnceLock<Instant>,
}

impl MarkerTimes {
    pub fn seen(&self) -> Markers {
        let finished = self.finish.get().is_some();
        let span = || self.end.get()?.checked_duration_since(*self.begin.get()?);
        Markers { span: span(), finished }
    }
}

pub struct Reader {
    stamps: StampReader,
    streams: u64,
    marks: Arc<MarkerTimes>,
    gaps: Option<GapMeter>,
    notify: Notify,
}

impl Reader {
    pub fn new(
        params: &Params,
        marks: Arc<MarkerTimes>,
        gaps: Option<GapMeter>,
        notify: Notify,
    ) -> Self {
        Self {
            stamps: StampReader::new(params),
            streams: params.streams.into(),
            marks,
            gaps,
            notify,
        }
    }
}

impl DatagramReader for Reader {
    fn header_bytes(&self) -> usize {
        STAMPED_BYTES
    }

    fn read(&mut self, header: &[u8], length: usize, arrival: Instant) -> Datagram {
        let mark = match self.stamps.read(header, length) {
            nuttcp::Datagram::Data { number } => {
                self.gaps.iter_mut().for_each(|gaps| gaps.record(arrival));
                let in_stream = |overall: u64| Sequence::Wide(overall.div_ceil(self.streams));
                let sequence = number.map_or(Sequence::None, in_stream);
                return Datagram::Data { sequence, sent_nanos: None };
            }
            nuttcp::Datagram::Stray | nuttcp::Datagram::Marker(Marker::Wake) => {
                return Datagram::Ignore;
            }
            nuttcp::Datagram::Marker(Marker::Begin) => &self.marks.begin,
            nuttcp::Datagram::Marker(Marker::End) => &self.marks.end,
            nuttcp::Datagram::Marker(Marker::Finish(_)) => &self.marks.finish,
        };
        if mark.set(arrival).is_ok() {
            self.notify.wake();
        }
        Datagram::Ignore
    }
}

/// Sends a marker on each socket. Like any datagram it may be lost, which the protocol survives.
pub fn mark(sockets: &[Arc<Socket>], marker: Marker) {
    for socket in sockets {
        // An ICMP error that is still pending would fail this send in place of the one it answers.
        let _ = socket.take_error();
        let _ = socket.send(&marker.bytes());
    }
}
