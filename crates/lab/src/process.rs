//! Child processes that cannot outlive their test.

use crate::{TIMEOUT, Usage, check::poll, ports, sys};
use std::{
    fmt,
    fs::File,
    io::{self, Seek, Write},
    os::unix::{fs::FileExt, process::ExitStatusExt},
    process::{Child, Command, Stdio},
    sync::{LazyLock, mpsc},
    thread,
    time::{Duration, Instant},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(i32)]
pub enum Signal {
    Interrupt = libc::SIGINT,
    Terminate = libc::SIGTERM,
    HangUp = libc::SIGHUP,
    Kill = libc::SIGKILL,
    Stop = libc::SIGSTOP,
    Continue = libc::SIGCONT,
}

/// A running child. Dropping it kills the child and its process group.
///
/// Its output goes to unnamed files, so it never blocks on a full pipe.
pub struct Process {
    child: Child,
    name: String,
    stdout: File,
    stderr: File,
    started: Instant,
}

/// What a finished child left behind.
#[derive(Clone)]
pub struct Output {
    /// The exit code; as in a shell, 128 plus the number of a signal that ended it.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
    pub elapsed: Duration,
    /// User and system time, with that of the children it waited for.
    pub cpu_seconds: f64,
    name: String,
}

/// Runs a command to its end, which must come within [`TIMEOUT`].
#[track_caller]
pub fn run(command: &mut Command) -> Output {
    Process::spawn(command).wait()
}

#[track_caller]
pub fn run_within(command: &mut Command, limit: Duration) -> Output {
    Process::spawn(command).wait_within(limit)
}

impl Process {
    /// Starts the command with no input and no terminal.
    #[track_caller]
    pub fn spawn(command: &mut Command) -> Self {
        Self::spawn_with_stdin(command, Stdio::null())
    }

    #[track_caller]
    pub fn spawn_with_input(command: &mut Command, input: impl AsRef<[u8]>) -> Self {
        let mut file = unnamed_file();
        file.write_all(input.as_ref()).and_then(|()| file.rewind()).expect("writing the input");
        Self::spawn_with_stdin(command, file)
    }

    #[track_caller]
    pub fn spawn_with_stdin(command: &mut Command, stdin: impl Into<Stdio>) -> Self {
        match Self::start(command.stdin(stdin), None) {
            Ok(process) => process,
            Err(error) => panic!("cannot start `{}`: {error}", name_of(command)),
        }
    }

    pub(crate) fn try_spawn(command: &mut Command) -> io::Result<Self> {
        Self::start(command.stdin(Stdio::null()), None)
    }

    /// Its standard output goes there, and not to [`Self::stdout`].
    pub fn spawn_with_stdout(command: &mut Command, stdout: impl Into<Stdio>) -> Self {
        Self::start(command.stdin(Stdio::null()), Some(stdout.into())).expect("starting a child")
    }

    fn start(command: &mut Command, other_stdout: Option<Stdio>) -> io::Result<Self> {
        let (stdout, stderr) = (unnamed_file(), unnamed_file());
        command
            .stdout(other_stdout.unwrap_or(stdout.try_clone()?.into()))
            .stderr(stderr.try_clone()?);
        sys::tie_to_this_process(command);
        let started = Instant::now();
        let child = spawn_from_lasting_thread(command)?;
        Ok(Self { child, name: name_of(command), stdout, stderr, started })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Everything written so far.
    pub fn stdout(&self) -> String {
        contents(&self.stdout)
    }

    pub fn stderr(&self) -> String {
        contents(&self.stderr)
    }

    pub fn is_running(&self) -> bool {
        sys::peek_exit(self.id()).is_none()
    }

    pub fn signal(&self, signal: Signal) {
        sys::kill(self.id() as i32, signal as i32);
    }

    pub fn usage(&self) -> Usage {
        Usage::of(self.id())
    }

    /// Waits for a whole line, on either output, that contains `text`, and returns the first.
    #[track_caller]
    pub fn wait_for_line(&self, text: &str) -> String {
        self.wait_for_lines(text, 1).swap_remove(0)
    }

    /// Waits until at least `count` lines contain `text`, and returns them all.
    #[track_caller]
    pub fn wait_for_lines(&self, text: &str, count: usize) -> Vec<String> {
        self.wait_for(&format!("{count} line(s) with {text:?}"), || {
            let outputs = [self.stdout(), self.stderr()];
            let lines = outputs.iter().flat_map(|output| output.split_inclusive('\n'));
            let whole = lines.filter_map(|line| line.strip_suffix('\n'));
            let found: Vec<_> =
                whole.filter(|line| line.contains(text)).map(String::from).collect();
            (found.len() >= count).then_some(found)
        })
    }

    /// Waits, without connecting, until this port listens in the child's network namespace.
    #[track_caller]
    pub fn wait_for_tcp(&self, port: u16) {
        let listens = || ports::tcp_listens(self.id(), port).then_some(());
        self.wait_for(&format!("a listener on TCP port {port}"), listens);
    }

    #[track_caller]
    pub fn wait_for_udp(&self, port: u16) {
        let listens = || ports::udp_listens(self.id(), port).then_some(());
        self.wait_for(&format!("a listener on UDP port {port}"), listens);
    }

    /// Waits until `probe` gives a value; fails at once, with the output, if the child ends first.
    #[track_caller]
    pub fn wait_for<T>(&self, what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
        let outcome = poll(TIMEOUT, || {
            let ended = !self.is_running();
            probe().map(Some).or(ended.then_some(None))
        });
        match outcome {
            Some(Some(value)) => value,
            Some(None) => panic!("the process ended before {what}: {self:?}"),
            None => panic!("gave up waiting for {what}: {self:?}"),
        }
    }

    #[track_caller]
    pub fn wait(&self) -> Output {
        self.wait_within(TIMEOUT)
    }

    #[track_caller]
    pub fn wait_within(&self, limit: Duration) -> Output {
        match self.try_wait_within(limit) {
            Some(output) => output,
            None => panic!("still running after {limit:?}: {self:?}"),
        }
    }

    /// `None` if the child is still running after `limit`.
    pub fn try_wait_within(&self, limit: Duration) -> Option<Output> {
        let status = poll(limit, || sys::peek_exit(self.id()))?;
        Some(Output {
            code: status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default()),
            elapsed: self.started.elapsed(),
            stdout: self.stdout(),
            stderr: self.stderr(),
            cpu_seconds: self.usage().cpu_seconds(),
            name: self.name.clone(),
        })
    }

    /// Sends the signal and waits for the end.
    #[track_caller]
    pub fn stop(&self, signal: Signal) -> Output {
        self.signal(signal);
        self.wait()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if thread::panicking() && self.is_running() && !(self.stdout() + &self.stderr()).is_empty()
        {
            eprintln!("still running when the test failed: {self:?}");
        }
        sys::kill(-(self.id() as i32), libc::SIGKILL);
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl fmt::Debug for Process {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "`{}`", self.name)?;
        write_outputs(f, &self.stdout(), &self.stderr())
    }
}

impl Output {
    /// Asserts the exit code, showing both outputs if it is another.
    #[track_caller]
    pub fn expect_code(self, code: i32) -> Self {
        assert!(self.code == code, "expected exit code {code}: {self:?}");
        self
    }

    #[track_caller]
    pub fn success(self) -> Self {
        self.expect_code(0)
    }

    /// Standard output as exactly one JSON document.
    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        self.parse()
    }

    /// Standard output as exactly one JSON document of this type.
    #[track_caller]
    pub fn parse<T: serde::de::DeserializeOwned>(&self) -> T {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("the output is not the JSON expected ({error}): {self:?}"),
        }
    }

    /// Standard output as one JSON document to a line.
    #[track_caller]
    pub fn json_lines(&self) -> Vec<serde_json::Value> {
        match self.stdout.lines().map(serde_json::from_str).collect() {
            Ok(values) => values,
            Err(error) => panic!("a line of the output is not JSON ({error}): {self:?}"),
        }
    }
}

impl fmt::Debug for Output {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "`{}` exited with {} after {:.2?}", self.name, self.code, self.elapsed)?;
        write_outputs(f, &self.stdout, &self.stderr)
    }
}

fn write_outputs(f: &mut fmt::Formatter, stdout: &str, stderr: &str) -> fmt::Result {
    const SHOWN_LINES: usize = 200;
    for (title, text) in [("stdout", stdout), ("stderr", stderr)] {
        let left_out = text.lines().count().saturating_sub(SHOWN_LINES);
        match left_out {
            _ if text.is_empty() => continue,
            0 => write!(f, "\n--- {title}")?,
            _ => write!(f, "\n--- {title}, after {left_out} earlier lines")?,
        }
        text.lines().skip(left_out).try_for_each(|line| write!(f, "\n{line}"))?;
    }
    Ok(())
}

fn name_of(command: &Command) -> String {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ")
}

fn unnamed_file() -> File {
    let named = tempfile::Builder::new().append(true).tempfile();
    named.expect("creating a temporary file").into_file()
}

fn contents(file: &File) -> String {
    let mut bytes = vec![0; file.metadata().map_or(0, |data| data.len() as usize)];
    file.read_exact_at(&mut bytes, 0).expect("reading a child's output");
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The parent-death signal comes when the spawning *thread* ends, so a child that one test thread
/// starts and another uses must come from a thread that lasts as long as the process.
fn spawn_from_lasting_thread(command: &mut Command) -> io::Result<Child> {
    type Job = (Command, mpsc::Sender<(Command, io::Result<Child>)>);
    static JOBS: LazyLock<mpsc::Sender<Job>> = LazyLock::new(|| {
        let (jobs, queue) = mpsc::channel::<Job>();
        thread::spawn(move || {
            for (mut command, reply) in queue {
                let child = command.spawn();
                let _ = reply.send((command, child));
            }
        });
        jobs
    });
    let (reply, answer) = mpsc::channel();
    JOBS.send((std::mem::replace(command, Command::new("")), reply)).map_err(io::Error::other)?;
    let (returned, child) = answer.recv().map_err(io::Error::other)?;
    *command = returned;
    child
}
