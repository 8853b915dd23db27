//! Sorts the datagrams that reach a listening port into streams, and answers for streams that
//! have ended.

use super::datagrams::Lead;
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

/// A source that has been quiet this long after its stream is a stranger again.
const MEMORY: Duration = Duration::from_secs(3);
const MAX_SOURCES: usize = 4096;
/// Reads in one go, so that a flood does not keep new streams from starting.
const MAX_READS: usize = 1024;
/// The longest that a new stream waits for the port to run dry.
const MAX_LEAD: Duration = Duration::from_millis(100);
const MAX_ANSWERS: u64 = 10;

/// What a stream's sender is told each time it says that it is done.
#[derive(Default)]
pub(super) struct Answer {
    report: OnceLock<([u8; Report::DATAGRAM_BYTES], u32)>,
    sent: AtomicU32,
    /// Set for a stream that is refused, whose sender may go on asking.
    pub refused: OnceLock<()>,
}

impl Answer {
    /// Sends the report, unless that has been done.
    pub fn give(&self, socket: &Socket, report: &Report, layout: Layout) {
        // A source can be forged, so it never gets more bytes than came in its name.
        let allowed = (report.bytes / Report::DATAGRAM_BYTES as u64).min(MAX_ANSWERS) as u32;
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
    pub lead: Lead,
    pub answer: Arc<Answer>,
}

struct Source {
    socket: Weak<Socket>,
    answer: Arc<Answer>,
    heard: Instant,
}

pub(super) struct Intake {
    opened: Instant,
    swept: Instant,
    sources: HashMap<SocketAddr, Source>,
    /// Streams that may still have datagrams waiting at the port, and since when.
    fresh: Vec<Inbound>,
    fresh_since: Instant,
}

impl Default for Intake {
    fn default() -> Self {
        let now = Instant::now();
        Self { opened: now, swept: now, sources: HashMap::new(), fresh: vec![], fresh_since: now }
    }
}

impl Intake {
    /// Reads a port of which this is the only reader. Returns whether it ran dry.
    pub fn drain(
        &mut self,
        mut receive: impl FnMut() -> io::Result<Option<Arrival>>,
        welcome: impl Fn(SocketAddr) -> bool,
        dedicate: impl Fn(&Arrival) -> io::Result<Socket>,
    ) -> bool {
        for _ in 0..MAX_READS {
            match receive() {
                Ok(None) => return true,
                // Without a descriptor or a route back, one stream is lost and the port is not.
                Ok(Some(arrival)) if welcome(arrival.from) => drop(self.sort(arrival, &dedicate)),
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
            stream.lead.datagrams.push(arrival.data);
        } else if let Some(opening) = self.new_stream(&arrival, dedicate) {
            let socket = Arc::new(dedicate(&arrival)?);
            let (from, to, answer) = (arrival.from, arrival.to, Arc::<Answer>::default());
            let (weak, heard) = (Arc::downgrade(&socket), Instant::now());
            self.sources.insert(from, Source { socket: weak, answer: answer.clone(), heard });
            let overlaps = to.ip().is_multicast();
            // Joining a running stream is usual for a group. Elsewhere, doubt counts as loss.
            let doubt = if overlaps { Duration::ZERO } else { Duration::from_secs(1) };
            let listened_for = Some(self.opened.elapsed() + doubt);
            let lead = Lead { datagrams: vec![arrival.data], listened_for, overlaps };
            if self.fresh.is_empty() {
                self.fresh_since = heard;
            }
            self.fresh.push(Inbound { socket, from, to, opening, lead, answer });
        }
        Ok(())
    }

    /// The new streams, once the port holds nothing more that they sent before they had sockets.
    pub fn take(&mut self, port_is_dry: bool) -> Vec<Inbound> {
        self.sweep();
        let ripe = port_is_dry || self.fresh_since.elapsed() > MAX_LEAD;
        if ripe { std::mem::take(&mut self.fresh) } else { Vec::new() }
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
        source.heard = Instant::now();
        if source.socket.strong_count() > 0 {
            return None;
        }
        let opening = Opening::decode(&arrival.data)?;
        match opening.prefix.id {
            DatagramId::Data(0 | 1) if source.answer.refused.get().is_none() => {
                return Some(opening);
            }
            DatagramId::Final(_) if source.answer.is_left() => {
                // The listening socket might answer from another address than the one dialled.
                dedicate(arrival).iter().for_each(|socket| source.answer.repeat(socket));
            }
            _ => {}
        }
        None
    }

    fn sweep(&mut self) {
        if self.swept.elapsed() > MEMORY / 8 {
            self.swept = Instant::now();
            self.sources.retain(|_, source| {
                if source.socket.strong_count() > 0 {
                    source.heard = Instant::now();
                }
                source.heard.elapsed() < MEMORY
            });
        }
    }
}
