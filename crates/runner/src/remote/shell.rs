//! The shell at the far end once its server runs: the heartbeat, and jobs with their output.
#![cfg_attr(not(feature = "history"), allow(dead_code, reason = "only a mesh runs jobs"))]

use super::PREFIX;
use engine::Cancel;
use os::Socket;
use session::{Error, ErrorCode};
use std::{
    collections::HashMap,
    io::{BufRead, BufReader, Read, Write},
    net::Shutdown,
    sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, mpsc},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};
use transfer::Ssh;

const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);
const STOP_TIMEOUT: Duration = Duration::from_secs(3);
/// The far end's own lines are under 500 bytes.
const MAX_LINE_BYTES: u64 = 4096;

pub enum JobEvent {
    /// goodput has begun to send or receive.
    Started,
    Output(String),
    Ended,
}

struct Shared {
    socket: Arc<Socket>,
    /// The last id, and the running jobs. Its lock also keeps commands apart.
    jobs: Mutex<(u64, HashMap<u64, mpsc::Sender<JobEvent>>)>,
    stopping: OnceLock<Instant>,
    lost: OnceLock<String>,
}

impl Shared {
    fn jobs(&self) -> MutexGuard<'_, (u64, HashMap<u64, mpsc::Sender<JobEvent>>)> {
        self.jobs.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A command that cannot be sent shows as a heartbeat that is not answered.
    fn send(&self, command: &str) {
        let _alone = self.jobs();
        let _ = (&*self.socket).write_all(format!("{command}\n").as_bytes());
    }

    fn dispatch(&self, line: &str) -> Option<()> {
        let (id, rest) = line.split_once(PREFIX)?.1.strip_prefix("job ")?.split_once(' ')?;
        let id = id.parse().ok()?;
        let event = match rest.split_once(' ').unwrap_or((rest.trim_end(), "")) {
            ("started", _) => JobEvent::Started,
            ("part", text) => JobEvent::Output(text.strip_suffix("|\n")?.into()),
            ("line", text) => JobEvent::Output(text.into()),
            _ => {
                let job = self.jobs().1.remove(&id)?;
                self.send(&format!("forget {id}"));
                return job.send(JobEvent::Ended).ok();
            }
        };
        self.jobs().1.get(&id)?.send(event).ok()
    }

    /// Reads until the far end closes. Once stopping, that says that its server has ended.
    fn follow(&self, ssh: &Ssh, timeout: Duration) {
        let (mut reader, mut line) = (BufReader::new(&*self.socket), Vec::new());
        let (mut heard, mut sent) = (Instant::now(), Instant::now());
        while self.stopping.get().is_none_or(|since| since.elapsed() < STOP_TIMEOUT) {
            match (&mut reader).take(MAX_LINE_BYTES).read_until(b'\n', &mut line) {
                Err(error) if os::is_retry(&error) => {}
                Ok(0) | Err(_) if self.stopping.get().is_some() => return,
                Ok(0) | Err(_) => return self.lose(&format!("ended. {}", ssh.stderr_tail())),
                Ok(_) => {
                    self.dispatch(&String::from_utf8_lossy(&std::mem::take(&mut line)));
                    heard = Instant::now();
                }
            }
            // The heartbeat goes on: a single test does not need the answers.
            if heard.elapsed() > timeout {
                self.lose(&format!("was silent for {} s", timeout.as_secs()));
            }
            if sent.elapsed() >= HEARTBEAT_INTERVAL {
                sent = Instant::now();
                self.send("");
            }
        }
    }

    fn lose(&self, how: &str) {
        self.lost.get_or_init(|| format!("its SSH session {}", how.trim_end_matches(['.', ' '])));
        self.jobs().1.clear();
    }
}

/// Dropping it has the far end stop its server and its jobs, and waits for that.
pub struct Shell {
    shared: Arc<Shared>,
    reader: Option<JoinHandle<()>>,
}

/// A command at the far end, which is killed when this is dropped.
pub struct Job {
    shared: Arc<Shared>,
    id: u64,
    events: mpsc::Receiver<JobEvent>,
}

impl Shell {
    pub(super) fn new(socket: Arc<Socket>, ssh: Ssh, timeout: Duration) -> Result<Self, Error> {
        let (jobs, stopping, lost) = Default::default();
        let shared = Arc::new(Shared { socket, jobs, stopping, lost });
        let own = shared.clone();
        let reader = thread::Builder::new().spawn(move || own.follow(&ssh, timeout));
        Ok(Self { shared, reader: Some(reader.map_err(Error::cannot("start a thread"))?) })
    }

    /// Whether the far end still answers.
    pub fn check(&self) -> Result<(), Error> {
        self.shared.lost.get().map_or(Ok(()), |how| Err(Error::new(ErrorCode::Lost, how)))
    }

    /// The far end splits `words` at spaces, and gives no other character a meaning.
    pub fn run(&self, words: &[String]) -> Result<Job, Error> {
        if let Some(word) = words.iter().find(|word| {
            word.is_empty() || word.contains(|c: char| c.is_whitespace() || c.is_control())
        }) {
            return Err(Error::unsupported(format!(
                "'{word}' cannot be passed over SSH, as it is not one word"
            )));
        }
        let (sender, events) = mpsc::channel();
        let mut jobs = self.shared.jobs();
        self.check()?;
        jobs.0 += 1;
        let id = jobs.0;
        jobs.1.insert(id, sender);
        drop(jobs);
        self.shared.send(&format!("run {id} {}", words.join(" ")));
        Ok(Job { shared: self.shared.clone(), id, events })
    }

    /// Has the far end stop, without waiting for it.
    pub fn stop(&self) {
        self.shared.stopping.get_or_init(Instant::now);
        let _ = self.shared.socket.shutdown(Shutdown::Write);
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        self.stop();
        self.reader.take().map(JoinHandle::join);
    }
}

impl Job {
    pub fn next(&self, cancel: &Cancel) -> Result<JobEvent, Error> {
        loop {
            match self.events.recv_timeout(Cancel::CHECK_EVERY) {
                _ if cancel.is_cancelled() => return Err(Error::interrupted()),
                Ok(event) => return Ok(event),
                Err(mpsc::RecvTimeoutError::Timeout) => {}
                Err(_) => return Err(Error::new(ErrorCode::Lost, "the SSH session was lost")),
            }
        }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        if self.shared.jobs().1.remove(&self.id).is_some() {
            self.shared.send(&format!("stop {}", self.id));
        }
    }
}
