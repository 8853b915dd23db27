//! Sorts the datagrams that reach a listening port into streams, and answers for streams that
//! have ended.

use super::datagrams::EarlyDatagrams;
use os::{Socket, udp_port::Arrival};
use std::{
    collections::HashMap,
    io,
    net::SocketAddr,
    sync::{
        Arc, OnceLock, Weak,
        atomic::{AtomicU32, Ordering},
    },
    time::{Duration, Instant},
};
use wire::iperf2::{DatagramId, Layout, Opening, Report};

/// A source that has been quiet this long after its stream is unknown again.
const SOURCE_TTL: Duration = Duration::from_secs(3);
const MAX_SOURCES: usize = 4096;
/// Reads in one go, so that a flood does not keep new streams from starting.
const MAX_READS: usize = 1024;
/// The longest that a new stream waits for the port to run dry.
const MAX_EARLY_WAIT: Duration = Duration::from_millis(100);
const MAX_REPORTS: u64 = 10;

/// What a stream's sender is told each time it says that it is done.
#[derive(Default)]
pub(super) struct ReportSender {
    report: OnceLock<([u8; Report::DATAGRAM_BYTES], u32)>,
    sent: AtomicU32,
    /// Set for a stream that is refused, whose sender may go on asking.
    pub refused: OnceLock<()>,
}

impl ReportSender {
    /// Sends the report, unless that has been done.
    pub fn send(&self, socket: &Socket, report: &Report, layout: Layout) {
        // A source can be forged, so it never gets more bytes than came in its name.
        let allowed = (report.bytes / Report::DATAGRAM_BYTES as u64).min(MAX_REPORTS) as u32;
        if self.report.set((report.encode(layout), allowed)).is_ok() {
            self.repeat(socket);
        }
    }

    fn is_left(&self) -> bool {
        self.report.get().is_some_and(|(_, allowed)| self.sent.load(Ordering::Relaxed) < *allowed)
    }

    pub fn repeat(&self, socket: &Socket) {
        if let Some((report, _)) = self.report.get().filter(|_| self.is_left()) {
            self.sent.fetch_add(1, Ordering::Relaxed);
            // A report that is not sent is asked for again, like one that is lost.
            let _: io::Result<usize> = socket.send(report);
        }
    }
}

/// A new stream, with a socket of its own.
pub(super) struct Inbound {
    pub socket: Arc<Socket>,
    pub from: SocketAddr,
    pub to: SocketAddr,
    pub opening: Opening,
    pub early: EarlyDatagrams,
    pub report_sender: Arc<ReportSender>,
}

struct Source {
    socket: Weak<Socket>,
    report_sender: Arc<ReportSender>,
    seen: Instant,
}

pub(super) struct UdpDemux {
    opened: Instant,
    swept: Instant,
    sources: HashMap<SocketAddr, Source>,
    /// Streams that may still have datagrams waiting at the port, and since when.
    fresh: Vec<Inbound>,
    fresh_since: Instant,
}

impl Default for UdpDemux {
    fn default() -> Self {
        let now = Instant::now();
        Self { opened: now, swept: now, sources: HashMap::new(), fresh: vec![], fresh_since: now }
    }
}

impl UdpDemux {
    /// Reads a port of which this is the only reader. Returns whether it ran dry.
    pub fn drain(
        &mut self,
        mut receive: impl FnMut() -> io::Result<Option<Arrival>>,
        allowed: impl Fn(SocketAddr) -> bool,
        dedicate: impl Fn(&Arrival) -> io::Result<Socket>,
    ) -> bool {
        for _ in 0..MAX_READS {
            match receive() {
                Ok(None) => return true,
                // Without a descriptor or a route back, one stream is lost and the port is not.
                Ok(Some(arrival)) if allowed(arrival.from) => drop(self.sort(arrival, &dedicate)),
                // An error is ICMP's answer to something sent earlier.
                Ok(Some(_)) | Err(_) => {}
            }
        }
        false
    }

    /// Fails if a new stream cannot be given a socket.
    pub fn sort(
        &mut self,
        arrival: Arrival,
        dedicate: &dyn Fn(&Arrival) -> io::Result<Socket>,
    ) -> io::Result<()> {
        if let Some(stream) = self.fresh.iter_mut().find(|stream| stream.from == arrival.from) {
            stream.early.datagrams.push(arrival.data);
        } else if let Some(opening) = self.new_stream(&arrival, dedicate) {
            let socket = Arc::new(dedicate(&arrival)?);
            let (from, to, report_sender) =
                (arrival.from, arrival.to, Arc::<ReportSender>::default());
            let (weak, seen) = (Arc::downgrade(&socket), Instant::now());
            self.sources
                .insert(from, Source { socket: weak, report_sender: report_sender.clone(), seen });
            let overlaps = to.ip().is_multicast();
            // Joining a running stream is usual for a group. Elsewhere, doubt counts as loss.
            let doubt = if overlaps { Duration::ZERO } else { Duration::from_secs(1) };
            let listened_for = Some(self.opened.elapsed() + doubt);
            let early = EarlyDatagrams { datagrams: vec![arrival.data], listened_for, overlaps };
            if self.fresh.is_empty() {
                self.fresh_since = seen;
            }
            self.fresh.push(Inbound { socket, from, to, opening, early, report_sender });
        }
        Ok(())
    }

    /// The new streams, once the port holds nothing more that they sent before they had sockets.
    pub fn take(&mut self, port_is_dry: bool) -> Vec<Inbound> {
        self.sweep();
        let ready = port_is_dry || self.fresh_since.elapsed() > MAX_EARLY_WAIT;
        if ready { std::mem::take(&mut self.fresh) } else { Vec::new() }
    }

    /// The opening of a datagram that begins a stream. Any other is dealt with here.
    fn new_stream(
        &mut self,
        arrival: &Arrival,
        dedicate: &dyn Fn(&Arrival) -> io::Result<Socket>,
    ) -> Option<Opening> {
        let has_room = self.sources.len() < MAX_SOURCES;
        let Some(source) = self.sources.get_mut(&arrival.from) else {
            let opening = Opening::decode(&arrival.data).filter(|_| has_room)?;
            return matches!(opening.prefix.id, DatagramId::Data(_)).then_some(opening);
        };
        source.seen = Instant::now();
        if source.socket.strong_count() > 0 {
            return None;
        }
        let opening = Opening::decode(&arrival.data)?;
        match opening.prefix.id {
            DatagramId::Data(0 | 1) if source.report_sender.refused.get().is_none() => {
                return Some(opening);
            }
            DatagramId::Final(_) if source.report_sender.is_left() => {
                // The listening socket might answer from another address than the one dialled.
                dedicate(arrival).iter().for_each(|socket| source.report_sender.repeat(socket));
            }
            _ => {}
        }
        None
    }

    fn sweep(&mut self) {
        if self.swept.elapsed() > SOURCE_TTL / 8 {
            self.swept = Instant::now();
            self.sources.retain(|_, source| {
                if source.socket.strong_count() > 0 {
                    source.seen = Instant::now();
                }
                source.seen.elapsed() < SOURCE_TTL
            });
        }
    }
}
