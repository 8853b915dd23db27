//! The real test servers, and goodput itself, started and ready.
//!
//! Arguments are lines of words, as for [`crate::command`]. On this machine a server binds to
//! 127.0.0.1 unless its arguments say otherwise; in a namespace, to every address.

use crate::{Host, Output, Process, free_port, free_ports};
use std::{
    ops::Deref,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};
use tempfile::TempDir;

/// A listening server. It is also its [`Process`].
#[derive(Debug)]
pub struct Server {
    pub process: Process,
    pub port: u16,
}

impl Deref for Server {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

fn has_word(args: &str, word: &str) -> bool {
    args.split_whitespace().any(|given| given == word)
}

impl Host {
    /// iperf3 closes its port for a moment after each test: use a server for one test, or
    /// `wait_for_lines("Server listening", n)` before the nth.
    #[track_caller]
    pub fn iperf3_server(&self, args: &str) -> Server {
        self.tcp_server(&format!("iperf3 -s --forceflush {} {args} -p", self.bind("-B", args)))
    }

    /// UDP if the arguments hold `-u`.
    #[track_caller]
    pub fn iperf2_server(&self, args: &str) -> Server {
        let line = format!("iperf -s {} {args} -p", self.bind("-B", args));
        if !has_word(args, "-u") {
            return self.tcp_server(&line);
        }
        let port = free_port();
        let process = self.spawn(format!("{line} {port}"));
        process.wait_for_udp(port);
        Server { process, port }
    }

    /// `port` is the control port (`-P`). The client chooses the data ports: give it
    /// `-p` from [`free_ports`]. nuttcp cannot bind to one address.
    #[track_caller]
    pub fn nuttcp_server(&self, args: &str) -> Server {
        self.tcp_server(&format!("nuttcp -S --nofork {args} -P"))
    }

    /// Starts a line that ends with its port option.
    #[track_caller]
    pub fn tcp_server(&self, line: &str) -> Server {
        let port = free_port();
        let process = self.spawn(format!("{line} {port}"));
        process.wait_for_tcp(port);
        Server { process, port }
    }

    fn bind(&self, option: &str, args: &str) -> String {
        match self.is_local() && !has_word(args, option) {
            true => format!("{option} 127.0.0.1"),
            false => String::new(),
        }
    }
}

/// The binary that Cargo built for this test or benchmark, as a [`Goodput`]; or the one that
/// `GOODPUT_BENCH_BINARY` names.
#[macro_export]
macro_rules! goodput {
    () => {
        $crate::Goodput::new(
            std::env::var_os("GOODPUT_BENCH_BINARY")
                .unwrap_or(env!("CARGO_BIN_EXE_goodput").into()),
        )
    };
}

/// Runs goodput with a history of its own, never the user's. Clones share that history.
#[derive(Debug, Clone)]
pub struct Goodput {
    binary: PathBuf,
    folder: Arc<TempDir>,
    host: Host,
}

/// `goodput serve`, listening on all three ports. It is also its [`Process`].
#[derive(Debug)]
pub struct GoodputServer {
    pub process: Process,
    pub port: u16,
    pub iperf2_port: u16,
    pub nuttcp_port: u16,
    _folder: Arc<TempDir>,
}

impl Deref for GoodputServer {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl Goodput {
    pub fn new(binary: impl Into<PathBuf>) -> Self {
        let folder = Arc::new(TempDir::new().expect("creating a temporary folder"));
        Self { binary: binary.into(), folder, host: Host::local() }
    }

    /// The same goodput on another host.
    pub fn on(&self, host: &Host) -> Self {
        Self { host: host.clone(), ..self.clone() }
    }

    pub fn binary(&self) -> &Path {
        &self.binary
    }

    /// A temporary folder for the test's files.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn history(&self) -> PathBuf {
        self.folder().join("history.sqlite")
    }

    pub fn command(&self, args: impl AsRef<str>) -> Command {
        let mut command = Command::new(&self.binary);
        command.args(args.as_ref().split_whitespace());
        command.env("GOODPUT_HISTORY", self.history()).env_remove("GOODPUT_PASSWORD");
        self.host.enter(&mut command);
        command
    }

    #[track_caller]
    pub fn run(&self, args: impl AsRef<str>) -> Output {
        self.spawn(args).wait()
    }

    #[track_caller]
    pub fn spawn(&self, args: impl AsRef<str>) -> Process {
        Process::spawn(&mut self.command(args))
    }

    /// Starts `goodput serve` on free ports and waits for it to listen.
    #[track_caller]
    pub fn serve(&self, args: &str) -> GoodputServer {
        let port = free_ports(3);
        let (iperf2_port, nuttcp_port) = (port + 1, port + 2);
        let process = self.spawn(format!(
            "serve {} --port {port} --iperf2-port {iperf2_port} --nuttcp-port {nuttcp_port} {args}",
            self.host.bind("--bind", args)
        ));
        // It binds every port before it prints any.
        process.wait_for_line(&port.to_string());
        GoodputServer { process, port, iperf2_port, nuttcp_port, _folder: self.folder.clone() }
    }
}
