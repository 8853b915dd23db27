//! The current job and its event log, which any number of pages can follow.

use engine::Cancel;
use serde::Serialize;
use serde_json::json;
use std::{
    collections::VecDeque,
    fmt::Display,
    panic::{self, AssertUnwindSafe},
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    thread,
    time::Duration,
};

/// Beyond this the oldest are dropped, so that an endless test takes bounded memory.
const MAX_EVENTS: usize = 20_000;
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(10);

/// How a job ended.
#[derive(Default, Serialize)]
pub struct JobResult {
    /// Its result in the history.
    pub id: Option<String>,
    pub error: Option<String>,
}

#[derive(Default)]
struct State {
    running: Option<Cancel>,
    /// Numbered, and in the form of an event stream. The first is the job's own.
    events: VecDeque<(u64, String)>,
    last_number: u64,
}

impl State {
    fn push(&mut self, name: &str, data: &impl Serialize) {
        if self.events.len() >= MAX_EVENTS {
            self.events.remove(1);
        }
        self.last_number += 1;
        let event = format!("event: {name}\ndata: {}\n\n", crate::output::json_line(data));
        self.events.push_back((self.last_number, event));
    }
}

#[derive(Default)]
pub struct JobState {
    state: Mutex<State>,
    changed: Condvar,
}

impl JobState {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Starts `work` in place of the last job, unless that still runs: two tests at once would
    /// spoil each other's figures.
    pub fn start(
        self: &Arc<Self>,
        description: &impl Serialize,
        work: impl FnOnce(&Arc<Self>, &Cancel) -> JobResult + Send + 'static,
    ) -> Result<(), String> {
        let mut state = self.state();
        if state.running.is_some() {
            return Err("something is running already; stop it first".into());
        }
        let (jobs, cancel) = (self.clone(), Cancel::new());
        let running = cancel.clone();
        let run = move || {
            // A fault in one job must not leave the dashboard busy for ever.
            let JobResult { id, error } =
                panic::catch_unwind(AssertUnwindSafe(|| work(&jobs, &cancel)))
                    .unwrap_or(JobResult { id: None, error: Some("an internal error".into()) });
            error.iter().for_each(|error| jobs.log(format_args!("Failed: {error}")));
            let mut state = jobs.state();
            state.running = None;
            state
                .push("done", &json!({"id": id, "error": error, "stopped": cancel.is_cancelled()}));
            jobs.changed.notify_all();
        };
        thread::Builder::new().spawn(run).map_err(|error| os::describe(&error))?;
        state.running = Some(running);
        state.events.clear();
        state.push("job", description);
        self.changed.notify_all();
        Ok(())
    }

    pub fn stop(&self) {
        self.state().running.iter().for_each(Cancel::cancel);
    }

    /// Stops the job, and gives it time to save its result.
    pub fn close(&self) {
        self.stop();
        let is_running = |state: &mut State| state.running.is_some();
        drop(self.changed.wait_timeout_while(self.state(), SHUTDOWN_TIMEOUT, is_running));
    }

    pub fn publish(&self, name: &str, data: &impl Serialize) {
        self.state().push(name, data);
        self.changed.notify_all();
    }

    pub fn log(&self, text: impl Display) {
        self.publish("log", &json!({"text": text.to_string()}));
    }

    /// The events after number `seen`, which moves on; nothing if none comes within `timeout`.
    pub fn events_after(&self, seen: &mut u64, timeout: Duration) -> String {
        let is_quiet = |state: &mut State| state.last_number == *seen;
        let waited = self.changed.wait_timeout_while(self.state(), timeout, is_quiet);
        let (state, _) = waited.unwrap_or_else(PoisonError::into_inner);
        let first = state.events.partition_point(|(number, _)| number <= seen);
        *seen = state.last_number;
        state.events.range(first..).map(|(_, event)| event.as_str()).collect()
    }
}

#[cfg(test)]
#[test]
fn a_full_event_log_keeps_its_job_and_its_newest_events() {
    let jobs = JobState::default();
    jobs.publish("job", &0);
    (1..=MAX_EVENTS + 5).for_each(|number| jobs.publish("log", &number));
    let events = jobs.events_after(&mut 0, Duration::ZERO);
    assert!(events.starts_with("event: job\ndata: 0\n\nevent: log\ndata: 7\n\n"));
    assert_eq!(events.matches("event:").count(), MAX_EVENTS);
}
