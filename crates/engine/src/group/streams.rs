//! Adding streams to a group, each with a thread of its own.

use super::Group;
use crate::{
    ByteStream, DatagramReader, DatagramWriter, IO_TIMEOUT, Work, Worker, receive_bytes,
    receive_datagrams,
    sampler::{Sampler, StreamKind},
    send_bytes, send_datagrams,
    source::Source,
    worker::ThreadReport,
};
use model::Basis;
use os::Socket;
use std::{
    fs::File,
    io,
    sync::{Arc, atomic::Ordering},
    thread,
    time::{Duration, Instant},
};

/// Enough for a custom loop that runs TLS. Untouched stack costs no memory.
const STACK_BYTES: usize = 512 * 1024;
/// In a shorter life, starting the thread may be most of its work.
const MIN_BUSY: Duration = Duration::from_millis(100);

impl Group {
    /// Adds a byte stream. A receiver counts from now; a sender waits for [`Self::start`].
    pub fn add_bytes(&mut self, id: u32, stream: Arc<dyn ByteStream>) -> io::Result<()> {
        stream.prepare()?;
        let file = self.open_file()?;
        let kind = StreamKind::Bytes(stream.clone());
        if self.job().work == Work::Receive {
            return self.spawn(id, kind, move |worker| receive_bytes::run(worker, &*stream, file));
        }
        // Here and not on the thread, so that making the payload is never in a test's time.
        let source = Source::new(self.job(), stream.tcp_socket(), file);
        self.spawn(id, kind, move |worker| send_bytes::run(worker, &*stream, source))
    }

    /// Adds a connected UDP socket that sends datagrams of the job's length.
    pub fn add_datagram_sender(
        &mut self,
        id: u32,
        socket: Arc<Socket>,
        writer: impl DatagramWriter,
    ) -> io::Result<()> {
        let length = self
            .job()
            .length_bytes
            .filter(|length| *length > 0)
            .ok_or(io::ErrorKind::InvalidInput)?;
        socket.set_write_timeout(Some(IO_TIMEOUT))?;
        self.spawn(id, StreamKind::Datagrams(socket.clone()), move |worker| {
            send_datagrams::run(worker, &socket, length as usize, writer)
        })
    }

    /// Adds a UDP socket that receives. `earlier` holds this stream's datagrams that arrived
    /// before it had a socket.
    pub fn add_datagram_receiver(
        &mut self,
        id: u32,
        socket: Arc<Socket>,
        reader: impl DatagramReader,
        earlier: Vec<Vec<u8>>,
    ) -> io::Result<()> {
        socket.set_read_timeout(Some(IO_TIMEOUT))?;
        if !self.job().fixed_window {
            os::udp_receive::enlarge_buffer(&socket);
        }
        let added = Instant::now();
        self.spawn(id, StreamKind::Datagrams(socket.clone()), move |worker| {
            receive_datagrams::run(worker, &socket, reader, earlier, added)
        })
    }

    /// Adds a stream with a loop of the caller's, which starts at once. It must call
    /// `Worker::count`, and look at `Worker::should_stop` often. `socket` supplies addresses and
    /// TCP counters; `basis` says what a sender's counted bytes are.
    pub fn add_custom(
        &mut self,
        id: u32,
        socket: Option<Arc<Socket>>,
        basis: Basis,
        run: impl FnOnce(&mut Worker) -> io::Result<()> + Send + 'static,
    ) -> io::Result<()> {
        self.spawn(id, StreamKind::Custom { socket, basis }, run)
    }

    /// Each sender reads the file from its start; receivers share one file.
    fn open_file(&mut self) -> io::Result<Option<File>> {
        let Some(path) = &self.shared.job.file else { return Ok(None) };
        let opened = match (self.shared.job.work, &self.output) {
            (Work::Send, _) => os::process::open_input(path),
            (Work::Receive, Some(output)) => output.try_clone(),
            (Work::Receive, None) => {
                File::create(path).and_then(|file| self.output.insert(file).try_clone())
            }
        };
        let named =
            |error: io::Error| format!("cannot open {}: {}", path.display(), os::describe(&error));
        opened.map(Some).map_err(|error| io::Error::new(error.kind(), named(error)))
    }

    fn spawn(
        &mut self,
        id: u32,
        kind: StreamKind,
        run: impl FnOnce(&mut Worker) -> io::Result<()> + Send + 'static,
    ) -> io::Result<()> {
        // Other threads move the data of a stream that has no socket, so this one's time says nothing.
        let timed = !matches!(&kind, StreamKind::Bytes(stream) if stream.socket().is_none());
        let is_free = self.job().affinity.is_empty();
        let node = self
            .node
            .get_or_init(|| kind.socket().filter(|_| is_free).and_then(os::numa::Node::of_card))
            .clone();
        let sampler = Sampler::new(id, self.job(), kind);
        let index = self.streams.len();
        let mut worker = Worker::new(self.shared.clone(), sampler.slot.clone(), index as u32);
        let cpu = self.job().affinity.iter().copied().cycle().nth(index);
        let notify = self.notify.clone();
        let body = move || {
            let began = Instant::now();
            let pinned = cpu.map_or(Ok(()), |cpu| {
                let refused = |_| {
                    io::Error::other(format!(
                        "cannot run on CPU {cpu}; choose one that this process may use"
                    ))
                };
                os::cpu::pin_thread(cpu).map_err(refused)
            });
            worker.report.numa_node = node.filter(os::numa::Node::enter).map(|node| node.number);
            let result = pinned.and_then(|()| run(&mut worker));
            if worker.job().work == Work::Send {
                worker.end_sending(None);
            }
            if let Err(error) = result {
                worker.slot.error.get_or_init(|| error);
            }
            worker.slot.done.store(true, Ordering::Release);
            notify.wake();
            // A loop that had a second thread has left that one's time in the report.
            let own = os::cpu::thread_time().filter(|_| timed);
            let is_busy = own.is_some_and(|own| 2 * own.total() > began.elapsed().max(MIN_BUSY));
            ThreadReport {
                core: is_busy.then(os::host::current_core).flatten(),
                cpu: own.map(|own| own + worker.report.cpu.unwrap_or_default()),
                waited: os::cpu::thread_waiting_time().filter(|_| timed),
                ..worker.into_report()
            }
        };
        self.threads.push(
            thread::Builder::new()
                .name(format!("stream {id}"))
                .stack_size(STACK_BYTES)
                .spawn(body)?,
        );
        self.streams.push(sampler);
        Ok(())
    }
}
