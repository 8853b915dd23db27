//! Round trips on a connection of their own, before the load and beside it.
//!
//! It is TCP so that it passes wherever the test does and leaves a UDP test's counts alone. But an
//! exchange with a retransmit times a timer, and a full or growing queue causes them just when the
//! round trip matters. So once an exchange is overdue, datagrams take over, if they get through.

mod client;
mod datagrams;
mod one_way;
mod samples;
mod server;
mod stream;

pub(super) use client::Probe;
pub(super) use datagrams::token_of;
pub(super) use server::echo;

use engine::{ByteStream, Cancel};
use model::Plan;
use os::Socket;
use std::{
    io,
    sync::Arc,
    thread::{self, JoinHandle},
    time::Duration,
};

const STACK_BYTES: usize = 128 * 1024;

fn new_thread() -> thread::Builder {
    thread::Builder::new().name("probe".into()).stack_size(STACK_BYTES)
}

/// Very short tests are over before a probe could say anything, and should start at once.
pub(super) fn is_worthwhile(plan: &Plan) -> bool {
    let long_enough = plan.time.is_none_or(|time| time >= Duration::from_millis(200));
    let is_wanted = plan.max_latency.is_some()
        || (long_enough && plan.amount_bytes().is_none_or(|bytes| bytes >= 1 << 20));
    is_wanted && !plan.has_transactions()
}

/// A thread on the probe's socket, which ends when this is dropped.
pub(super) struct Running<T> {
    socket: Arc<Socket>,
    stop: Cancel,
    thread: Option<JoinHandle<T>>,
}

impl<T: Send + 'static> Running<T> {
    fn spawn(
        socket: Arc<Socket>,
        body: impl FnOnce(&Socket, &Cancel) -> T + Send + 'static,
    ) -> io::Result<Self> {
        let stop = Cancel::new();
        let shared = (socket.clone(), stop.clone());
        let thread = new_thread().spawn(move || body(&shared.0, &shared.1))?;
        Ok(Self { socket, stop, thread: Some(thread) })
    }
}

impl<T> Running<T> {
    fn join(&mut self) -> Option<T> {
        self.stop.cancel();
        self.socket.finish_receiving();
        self.thread.take().inspect(|thread| thread.thread().unpark())?.join().ok()
    }
}

impl<T> Drop for Running<T> {
    fn drop(&mut self) {
        self.join();
    }
}
