//! One direction at one end: an engine group, and what iperf2 adds to each of its streams.

use super::{
    Detail, Fault, Row, StreamInfo, Tally,
    counts::{self, Ended},
    datagrams::{Lead, Reader, Writer},
    parting::Parting,
    tap::{Tap, TappedTcp},
};
use crate::lock;
use engine::{ByteStream, Group, Job, Notify, Work, Worker};
use model::{Basis, IntervalEvent, Plan, Role, StreamEnds, TcpSample};
use os::Socket;
use std::{
    io,
    sync::Arc,
    time::{Duration, Instant},
};
use wire::iperf2::Reply;

/// How long a datagram receiver whose time is up waits for a final datagram that may be lost.
const FINAL_WAIT: Duration = Duration::from_secs(1);

/// A connected socket, about to become a stream.
pub(super) struct Link {
    pub socket: Arc<Socket>,
    pub info: StreamInfo,
    /// Header bytes that went through it before the engine took over. They are part of the count.
    pub preface_bytes: u64,
}

impl Link {
    /// The same socket, for the other direction.
    pub fn twin(&self) -> Self {
        Self { socket: self.socket.clone(), info: self.info.clone(), preface_bytes: 0 }
    }
}

pub(super) struct Stream {
    pub socket: Arc<Socket>,
    pub info: Arc<StreamInfo>,
    pub tap: Arc<Tap>,
    pub parting: Parting,
    pub preface_bytes: u64,
    /// Of the intervals so far.
    pub tally: Tally,
    /// At the end of the last interval.
    pub tcp: Option<TcpSample>,
}

pub(super) struct Half {
    group: Group,
    pub streams: Vec<Stream>,
    /// Whether more streams are still to come.
    pub expecting: bool,
    /// What the sender is to send, where a receiver does not hold it to that.
    pub agreed_bytes: Option<u64>,
    role: Role,
    detailed: bool,
    pub rows: Rows,
    started: Option<Instant>,
    /// The most bytes seen delivered, and when.
    moved: (u64, Instant),
    /// How long the measured period had run when the last stream ended.
    ended_after: Option<Duration>,
    /// The measured time when the data was found to have stopped, silence included.
    stalled_after: Option<Duration>,
}

impl Half {
    /// `detailed` counts calls and delays.
    pub fn new(mut job: Job, role: Role, notify: Notify, detailed: bool) -> Self {
        job.split_amount = true;
        job.settle = true;
        Self {
            agreed_bytes: job.amount_bytes,
            group: Group::new(job, notify),
            streams: Vec::new(),
            expecting: true,
            role,
            detailed,
            rows: Rows::default(),
            started: None,
            moved: (0, Instant::now()),
            ended_after: None,
            stalled_after: None,
        }
    }

    pub fn job(&self) -> &Job {
        self.group.job()
    }

    fn add(
        &mut self,
        link: Link,
        parting: Parting,
        spawn: impl FnOnce(&mut Group, u32, Arc<Socket>, Arc<Tap>) -> io::Result<()>,
    ) -> Result<(), Fault> {
        let Link { socket, mut info, preface_bytes } = link;
        let (tap, id) = (Arc::<Tap>::default(), self.streams.len() as u32 + 1);
        spawn(&mut self.group, id, socket.clone(), tap.clone())?;
        (info.direction, info.sends) = (self.job().direction, self.job().work == Work::Send);
        let buffer = if info.sends { socket.send_buffer_size() } else { socket.recv_buffer_size() };
        info.buffer_bytes = buffer.ok().map(|bytes| bytes as u64);
        let (info, tally) = (Arc::new(info), Tally::default());
        self.rows.details.push(Detail::Opened(info.clone()));
        self.streams.push(Stream { socket, info, tap, parting, preface_bytes, tally, tcp: None });
        self.ended_after = None;
        Ok(())
    }

    pub fn add_tcp(&mut self, link: Link, parting: Parting) -> Result<(), Fault> {
        let (trip_times, detailed) = (link.info.trip_times, self.detailed);
        let block = self.job().length_bytes.unwrap_or(Plan::DEFAULT_BLOCK_BYTES) as usize;
        self.add(link, parting, |group, id, socket, tap| match detailed {
            true => group.add_bytes(id, Arc::new(TappedTcp::new(socket, tap, block, trip_times))),
            false => group.add_bytes(id, socket),
        })
    }

    pub fn add_udp_sender(
        &mut self,
        link: Link,
        writer: Writer,
        awaits_report: bool,
    ) -> Result<(), Fault> {
        let length = self.job().length_bytes.unwrap_or(0) as usize;
        let parting = Parting::udp(writer.clone(), length, awaits_report);
        self.add(link, parting, |group, id, socket, _| {
            group.add_datagram_sender(id, socket, writer)
        })
    }

    pub fn add_udp_receiver(&mut self, link: Link, lead: Lead) -> Result<(), Fault> {
        let measures_delay = self.detailed || link.info.trip_times;
        self.add(link, Parting::default(), |group, id, socket, tap| {
            let reader = Reader::new(tap, &lead, measures_delay);
            group.add_datagram_receiver(id, socket, reader, lead.datagrams)
        })
    }

    pub fn add_bounceback(
        &mut self,
        mut link: Link,
        exchange: impl FnOnce(&mut Worker, &Socket, &Tap) -> io::Result<()> + Send + 'static,
    ) -> Result<(), Fault> {
        link.info.bounceback = true;
        link.socket.prepare()?;
        link.socket.set_tcp_nodelay(true)?;
        self.add(link, Parting::default(), |group, id, socket, tap| {
            let counters = Some(socket.clone());
            group.add_custom(id, counters, Basis::Acknowledged, move |w| exchange(w, &socket, &tap))
        })
    }

    pub fn start(&mut self) {
        if self.started.is_none() {
            self.group.start();
            self.started = Some(Instant::now());
            self.moved.1 = Instant::now();
        }
    }

    pub fn stream_ends(&self) -> impl Iterator<Item = StreamEnds> {
        self.group.stream_ends()
    }

    fn is_udp(&self) -> bool {
        self.streams.first().is_some_and(|stream| stream.info.udp)
    }

    fn sends(&self) -> bool {
        self.job().work == Work::Send
    }

    /// Whether every stream so far has ended, with nothing more to hear.
    pub fn is_idle(&self) -> bool {
        self.group.is_done() && self.streams.iter().all(|stream| stream.parting.is_over())
    }

    pub fn bytes(&self) -> u64 {
        self.group.progress().bytes
    }

    /// Does what is due, and says when to call again.
    pub fn poll(&mut self) -> Result<Option<Instant>, Fault> {
        if self.streams.is_empty() {
            return Ok(None);
        }
        self.start();
        let dropped: Vec<_> = self.group.stream_progress().map(|stream| stream.dropped).collect();
        let (rows, streams) = (&mut self.rows, &mut self.streams);
        let wake = self.group.poll(&mut |event| rows.report(event, streams, &dropped));
        let failure =
            self.group.error().map(|error| io::Error::new(error.kind(), error.to_string()));
        // A refusal explains the broken connection that follows it.
        self.hear()?;
        if let Some(error) = failure {
            return Err(self.broken(error));
        }
        let parting = self.part()?;
        if self.group.is_done() {
            self.ended_after = self.ended_after.or(self.group.progress().measured);
        } else {
            self.watch_progress()?;
        }
        Ok(if parting { Some(Instant::now() + Duration::from_millis(2)) } else { wake })
    }

    fn broken(&self, source: io::Error) -> Fault {
        let peer = self.role.other().name();
        match (source.kind(), self.streams.first()) {
            (io::ErrorKind::ConnectionRefused, Some(stream)) if self.is_fresh_upload() => {
                Fault::UdpPortClosed(stream.info.remote)
            }
            (io::ErrorKind::TimedOut, _) => {
                Fault::Stalled { step: "was acknowledged", peer, waited: self.job().timeout }
            }
            (
                io::ErrorKind::Other | io::ErrorKind::IsADirectory | io::ErrorKind::StorageFull,
                _,
            ) => Fault::Local(source),
            _ => Fault::Broken { peer, source },
        }
    }

    /// A port that closes later belonged to a server that has gone.
    fn is_fresh_upload(&self) -> bool {
        let answer_time = self.job().refusal_grace + Duration::from_millis(250);
        let young = self.started.is_some_and(|at| at.elapsed() < answer_time);
        let hardly_begun = self.group.progress().datagrams <= 3 * self.streams.len() as u64;
        self.role == Role::Client && (young || hardly_begun)
    }

    fn hear(&mut self) -> Result<(), Fault> {
        let in_grace = self.started.is_some_and(|at| at.elapsed() < self.job().refusal_grace);
        let udp = self.is_udp();
        for index in 0..self.streams.len() {
            let stream = &mut self.streams[index];
            if let Some(Reply::Refusal(reason)) = stream.tap.reply.get() {
                return Err(Fault::Refused(reason.clone()));
            }
            match stream.parting.listen(&stream.socket) {
                Err(Fault::Local(error)) => {
                    let closed = error.kind() == io::ErrorKind::ConnectionRefused && !in_grace;
                    // Any other ICMP error is about one datagram.
                    if closed || !udp {
                        return Err(self.broken(error));
                    }
                }
                other => other?,
            }
        }
        Ok(())
    }

    /// Takes the streams that have ended through their parting. Returns whether any is not through.
    fn part(&mut self) -> Result<bool, Fault> {
        let (timeout, mut parting) = (self.job().timeout, false);
        for (stream, progress) in self.streams.iter_mut().zip(self.group.stream_progress()) {
            if progress.done && !stream.parting.is_over() {
                parting = true;
                if stream.parting.advance(&stream.socket, progress.datagrams) > timeout {
                    return Err(match stream.parting.awaits_report() {
                        true => Fault::NoReport(timeout),
                        false => Fault::Silent { step: "close the connection", waited: timeout },
                    });
                }
            }
        }
        Ok(parting)
    }

    /// The pause between two blocks of one stream.
    fn gap(&self) -> Duration {
        let job = self.job();
        let bits = 8.0 * f64::from(job.length_bytes.unwrap_or(Plan::DEFAULT_BLOCK_BYTES));
        let rate = job.rate_bits_per_second.map_or(f64::INFINITY, |rate| rate.max(1) as f64);
        Duration::from_secs_f64((bits * f64::from(job.streams) / rate).min(60.0))
    }

    fn watch_progress(&mut self) -> Result<(), Fault> {
        let (progress, job) = (self.group.progress(), self.group.job());
        if progress.delivered_bytes > self.moved.0 {
            self.moved = (progress.delivered_bytes, Instant::now());
        }
        let quiet = self.moved.1.elapsed().saturating_sub(self.gap());
        let ran = self.started.map_or(Duration::ZERO, |at| at.elapsed());
        let planned = job.time.map(|time| job.omit + time);
        if !self.sends() {
            // 2.0.5 takes an amount for a time, and no sender may go on for ever.
            let has_all =
                job.amount_bytes.is_some_and(|all| !self.is_udp() && progress.bytes >= all);
            let overdue =
                self.role == Role::Client && planned.is_some_and(|t| ran > 2 * t + job.timeout);
            let by_amount = self.agreed_bytes.zip(job.rate_bits_per_second);
            let planned = planned
                .or(by_amount
                    .map(|(n, rate)| Duration::from_secs(n.saturating_mul(8) / rate.max(1))));
            let near_end = planned.is_some_and(|time| ran + FINAL_WAIT > time + quiet);
            let final_lost = self.is_udp() && progress.bytes > 0 && near_end && quiet > FINAL_WAIT;
            if has_all || overdue || final_lost {
                self.group.stop();
                return Ok(());
            }
        }
        let waits_for_input = self.sends() && progress.delivered_bytes == progress.bytes;
        if quiet > job.timeout && !waits_for_input {
            self.stalled_after =
                progress.measured.map(|time| time.min(job.time.unwrap_or(Duration::MAX)));
            let step = if self.sends() { "was acknowledged" } else { "arrived" };
            return Err(Fault::Stalled {
                step,
                peer: self.role.other().name(),
                waited: job.timeout,
            });
        }
        Ok(())
    }

    /// The reports that are due: each datagram receiver's, once its final datagram is in.
    pub fn reports(&self) -> impl Iterator<Item = (usize, &Stream, wire::iperf2::Report)> {
        let streams = self.streams.iter().zip(self.group.stream_progress()).enumerate();
        streams.filter(|(_, (_, progress))| progress.done).filter_map(
            |(index, (stream, progress))| Some((index, stream, counts::report(stream, &progress)?)),
        )
    }

    fn stop(&self) {
        self.group.stop();
        // The engine cannot wake a loop that is not its own.
        for stream in self.streams.iter().filter(|stream| stream.info.bounceback) {
            stream.socket.finish_receiving();
        }
    }

    /// Stops the streams, and lets a UDP sender's parting run for a moment, so that the receiver
    /// learns of the end and its report covers what was sent.
    pub fn break_off(&mut self) {
        let deadline = Instant::now() + FINAL_WAIT;
        self.stop();
        while self.is_udp() && !self.is_idle() && Instant::now() < deadline {
            if self.part().is_err() || self.hear().is_err() {
                break;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    pub fn finish(mut self) -> (Ended, Rows) {
        let job = Job { amount_bytes: self.agreed_bytes, ..self.job().clone() };
        self.stop();
        // The pause after a paced sender's last block is part of its time, and ends with its close.
        let sent_for = match (self.is_udp(), job.amount_bytes) {
            (true, _) => counts::datagram_span(&self.streams).map(|t| t.saturating_sub(job.omit)),
            (false, None) => self.ended_after,
            (false, Some(_)) => None,
        };
        let dropped: Vec<_> = self.group.stream_progress().map(|stream| stream.dropped).collect();
        let (rows, streams) = (&mut self.rows, &mut self.streams);
        let outcome =
            self.group.finish(sent_for.max(self.stalled_after).unwrap_or_default(), &mut |event| {
                rows.report(event, streams, &dropped)
            });
        (counts::conclude(&job, outcome, self.streams, &mut self.rows.details), self.rows)
    }
}

/// Turns the engine's intervals into rows, and holds what the session has yet to pass on.
#[derive(Default)]
pub(super) struct Rows {
    pub details: Vec<Detail>,
    pub events: Vec<IntervalEvent>,
    /// For each stream that has had a row, the datagrams that it had dropped by then.
    dropped: Vec<u64>,
}

impl Rows {
    fn report(&mut self, mut event: IntervalEvent, streams: &mut [Stream], dropped: &[u64]) {
        let mut rows = Vec::new();
        for (index, (stream, interval)) in streams.iter_mut().zip(&mut event.streams).enumerate() {
            if index == self.dropped.len() {
                self.dropped.push(0);
                counts::add_bytes(interval, stream.preface_bytes);
                counts::add_bytes(&mut event.total, stream.preface_bytes);
            }
            let mut tally = std::mem::take(&mut *lock(&stream.tap.tally));
            tally.refused +=
                dropped[index] - std::mem::replace(&mut self.dropped[index], dropped[index]);
            stream.tally.merge(&tally);
            stream.tcp = interval.tcp;
            rows.push(Row { stream: stream.info.clone(), interval: interval.clone(), tally });
        }
        self.details.push(Detail::Interval(rows));
        self.events.push(event);
    }
}
