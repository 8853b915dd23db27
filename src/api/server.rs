//! A server in the caller's process.

use super::TestResult;
use engine::Cancel;
use model::{Event, Scheme};
use os::listen::ListenOn;
use protocols::server::{Config, ListenError, Observer};
use std::{
    io,
    net::{SocketAddr, ToSocketAddrs},
    sync::Arc,
    thread::{self, JoinHandle},
};

/// Answers iperf3, iperf2 and nuttcp clients on one port, with TCP and UDP, until it is dropped.
///
/// It has the default limits of `goodput serve`, and no login: bind it to an address that only
/// its clients reach. Dropping it ends the running tests, and waits up to 5 s for their results.
///
/// ```
/// let (results, served) = std::sync::mpsc::channel();
/// let server = goodput::Server::start_with("127.0.0.1:0", move |result| drop(results.send(result)))?;
/// goodput::Test::new(&format!("iperf2://{}", server.address()))?.bytes(100_000).run()?;
/// assert!(served.recv()?.up_bits_per_second().is_some());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Server {
    address: SocketAddr,
    cancel: Cancel,
    thread: Option<JoinHandle<io::Result<()>>>,
}

struct Results(Arc<dyn Fn(TestResult) + Send + Sync>);

impl Observer for Results {
    fn watch(&self) -> Box<dyn session::Watcher + Send> {
        let on_result = self.0.clone();
        Box::new(move |event: &Event| {
            if let Event::Finished(run) = event {
                on_result(TestResult((**run).clone()));
            }
        })
    }

    fn notice(&self, _: &str) {}
}

fn to_io_error(error: ListenError) -> io::Error {
    match &error {
        ListenError::Port { source, .. } => io::Error::new(source.kind(), error.to_string()),
        _ => io::Error::other(error.to_string()),
    }
}

impl Server {
    /// Listens on `address`, and serves on threads of its own. Port 0 takes any free one.
    pub fn start(address: impl ToSocketAddrs) -> io::Result<Self> {
        Self::start_with(address, drop)
    }

    /// Like [`Self::start`], passing the result of each test to `on_result`, on that test's thread.
    pub fn start_with(
        address: impl ToSocketAddrs,
        on_result: impl Fn(TestResult) + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let asked = address.to_socket_addrs()?.next().ok_or(io::ErrorKind::AddrNotAvailable)?;
        let mut server = runner::start_server(Config {
            on: ListenOn { address: Some(asked), ..ListenOn::default() },
            ports: Scheme::served().map(|(scheme, _)| (scheme, asked.port())).collect(),
            shares_free_port: true,
            ..Config::default()
        })
        .map_err(to_io_error)?;
        server.skipped.pop().map_or(Ok(()), |error| Err(to_io_error(error)))?;
        let (address, cancel) = (server.listening()[0].address, Cancel::new());
        let (results, stop) = (Arc::new(Results(Arc::new(on_result))), cancel.clone());
        let thread = thread::Builder::new().spawn(move || server.run(results, &stop))?;
        Ok(Self { address, cancel, thread: Some(thread) })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.cancel.cancel();
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
