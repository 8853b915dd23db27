//! Keeps tests going while nothing reads their output. A thread of its own does the writing. When
//! too much has piled up, a server drops and counts the rest, and a client waits.

use super::Output;
use engine::Cancel;
use std::{
    collections::VecDeque,
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, mpsc},
    thread,
    time::{Duration, Instant},
};

const MAX_QUEUED_BYTES: usize = 4 << 20;
/// How long a server that was told to stop waits for its log to be read.
const EXIT_WAIT: Duration = Duration::from_secs(1);

/// One for all outputs, which keeps their order.
static QUEUE: Mutex<Option<Arc<Queue>>> = Mutex::new(None);

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Returns false if no queue has been started, and the caller must write the text itself.
pub(super) fn enqueue(output: &Output, text: &str) -> bool {
    let queue = lock(&QUEUE).clone();
    queue.inspect(|queue| queue.push(output, text)).is_some()
}

/// Once it has started, no write to any [`Output`] blocks. Dropping it waits for the log.
pub struct LogQueue {
    queue: Arc<Queue>,
    signal: Cancel,
}

impl LogQueue {
    /// It starts threads, so a daemon calls it after it has detached. `signal` bounds the last wait.
    pub fn start(signal: &Cancel) -> Self {
        Self::install(Queue::new(Some(Output::stderr())), signal)
    }

    /// For a client, whose results are its purpose: it drops nothing, and waits until all is read.
    pub fn lossless() -> Self {
        Self::install(Queue::new(None), &Cancel::new())
    }

    fn install(queue: Arc<Queue>, signal: &Cancel) -> Self {
        *lock(&QUEUE) = Some(queue.clone());
        Self { queue, signal: signal.clone() }
    }
}

impl Drop for LogQueue {
    fn drop(&mut self) {
        let unwritten = self.queue.drain(&self.signal);
        if unwritten == 0 {
            return *lock(&QUEUE) = None;
        }
        // Standard error may be the very pipe that is full.
        let (running, ended) = mpsc::channel::<()>();
        let _ = thread::Builder::new().spawn(move || {
            Output::stderr().write_now(&dropped_notice(unwritten));
            drop(running);
        });
        let _ = ended.recv_timeout(EXIT_WAIT);
    }
}

fn dropped_notice(lines: u64) -> String {
    let lines = model::text::counted(lines, "line");
    format!("warning: dropped {lines} of the log, because nothing was reading it\n")
}

fn count_lines(text: &str) -> u64 {
    text.lines().count() as u64
}

struct Queue {
    state: Mutex<State>,
    emptied: Condvar,
    /// Where dropped lines are reported. Without it none are dropped.
    notices: Option<Output>,
}

#[derive(Default)]
struct State {
    /// A writer runs for as long as there are any. The first stays while it is being written.
    entries: VecDeque<(Output, Arc<str>)>,
    bytes: usize,
    dropped_lines: u64,
}

impl State {
    fn add(&mut self, output: &Output, text: &str) {
        self.bytes += text.len();
        self.entries.push_back((output.clone(), text.into()));
    }
}

impl Queue {
    fn new(notices: Option<Output>) -> Arc<Self> {
        Arc::new(Self { state: Mutex::default(), emptied: Condvar::new(), notices })
    }

    fn push(self: &Arc<Self>, output: &Output, text: &str) {
        let mut state = lock(&self.state);
        if self.notices.is_none() {
            let waited = self.emptied.wait_while(state, |state| state.bytes >= MAX_QUEUED_BYTES);
            state = waited.unwrap_or_else(PoisonError::into_inner);
        } else if state.bytes >= MAX_QUEUED_BYTES {
            state.dropped_lines += count_lines(text);
            return;
        }
        let (has_writer, queue) = (!state.entries.is_empty(), self.clone());
        state.add(output, text);
        drop(state);
        // A server that is out of threads must still be able to say so.
        if !has_writer && thread::Builder::new().spawn(move || queue.write_all()).is_err() {
            self.write_all();
        }
    }

    fn write_all(&self) {
        let mut state = lock(&self.state);
        while let Some((output, text)) = state.entries.front().cloned() {
            drop(state);
            output.write_now(&text);
            state = lock(&self.state);
            state.entries.pop_front();
            state.bytes -= text.len();
            let has_room = state.dropped_lines > 0 && state.bytes < MAX_QUEUED_BYTES / 2;
            if let Some(notices) = self.notices.as_ref().filter(|_| has_room) {
                let notice = dropped_notice(std::mem::take(&mut state.dropped_lines));
                state.add(notices, &notice);
            }
        }
        self.emptied.notify_all();
    }

    /// Waits until all is written, or for a moment after `signal`. Returns the lines that are not.
    fn drain(&self, signal: &Cancel) -> u64 {
        let (mut state, mut signalled) = (lock(&self.state), None);
        let mut is_overdue = || {
            signal.is_cancelled()
                && signalled.get_or_insert_with(Instant::now).elapsed() > EXIT_WAIT
        };
        while !state.entries.is_empty() && !is_overdue() {
            let waited = self.emptied.wait_timeout(state, Cancel::CHECK_EVERY);
            state = waited.unwrap_or_else(PoisonError::into_inner).0;
        }
        state.dropped_lines + state.entries.iter().map(|(_, text)| count_lines(text)).sum::<u64>()
    }
}

#[cfg(test)]
#[test]
fn case_43_each_line_is_written_or_counted_once_the_pipe_is_read_again() {
    use std::io::{self, BufRead};
    let (reader, writer) = io::pipe().unwrap();
    let output = Output::new(writer);
    let queue = Queue::new(Some(output.clone()));
    let (line, count) = ("x".repeat(999) + "\n", 6000);
    (0..count).for_each(|_| queue.push(&output, &line));
    assert!(lock(&queue.state).bytes < MAX_QUEUED_BYTES + line.len());

    let mut lines = io::BufReader::new(reader).lines().map(Result::unwrap).zip(0..);
    let (notice, written) = lines.find(|(read, _)| read != line.trim_end()).unwrap();
    assert_eq!(notice + "\n", dropped_notice(count - written));
    assert_eq!(queue.drain(&Cancel::new()), 0);
}
