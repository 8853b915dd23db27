//! The current job and its event log, which any number of pages can follow.

use super::form::Checked;
use crate::output::report::section::Section;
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

/// Drawn only when a page asks, so that a job spends no time on it.
type Findings = Arc<dyn Fn() -> Checked<Vec<Section>> + Send + Sync>;

#[derive(Default)]
struct State {
    running: Option<Cancel>,
    /// Each with its number, name and JSON. The first is the job's own.
    events: VecDeque<(u64, &'static str, String)>,
    last_number: u64,
    findings: Option<Findings>,
    /// Counts their changes.
    findings_number: u64,
}

impl State {
    fn push(&mut self, name: &'static str, data: &impl Serialize) {
        if self.events.len() >= MAX_EVENTS {
            self.events.remove(1);
        }
        self.last_number += 1;
        self.events.push_back((self.last_number, name, crate::output::json_line(data)));
    }

    fn after(&self, seen: u64) -> impl Iterator<Item = &(u64, &'static str, String)> {
        self.events.range(self.events.partition_point(|(number, ..)| *number <= seen)..)
    }
}

pub struct JobState {
    /// Tells a page that outlived the program that the numbers have begun again.
    instance: String,
    state: Mutex<State>,
    changed: Condvar,
}

impl Default for JobState {
    fn default() -> Self {
        Self { instance: session::new_id(), state: Mutex::default(), changed: Condvar::new() }
    }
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
        state.findings = None;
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

    pub fn publish(&self, name: &'static str, data: &impl Serialize) {
        self.state().push(name, data);
        self.changed.notify_all();
    }

    pub fn log(&self, text: impl Display) {
        self.publish("log", &json!({"text": text.to_string()}));
    }

    pub fn warn(&self, text: impl Display) {
        self.publish("warning", &json!({"text": text.to_string()}));
        self.log(format_args!("Warning: {text}"));
    }

    /// What the job has found so far, in place of what it had.
    pub fn show(&self, findings: impl Fn() -> Checked<Vec<Section>> + Send + Sync + 'static) {
        let mut state = self.state();
        state.findings = Some(Arc::new(findings));
        state.findings_number += 1;
    }

    pub fn findings(&self) -> Checked<Vec<Section>> {
        let findings = self.state().findings.clone();
        findings.map_or(Ok(Vec::new()), |findings| findings())
    }

    /// The events after number `seen`, as JSON and at once. A browser has only six connections for
    /// all its tabs, so none may hold one open.
    pub fn news(&self, seen: u64) -> String {
        let state = self.state();
        let events = Vec::from_iter(
            state.after(seen).map(|(_, name, data)| format!(r#"["{name}",{data}]"#)),
        );
        let (instance, last, events) = (&self.instance, state.last_number, events.join(","));
        let findings = if state.findings.is_some() { state.findings_number } else { 0 };
        format!(
            r#"{{"instance":"{instance}","last":{last},"findings":{findings},"events":[{events}]}}"#
        )
    }

    /// The events after number `seen`, which moves on; nothing if none comes within `timeout`.
    pub fn events_after(&self, seen: &mut u64, timeout: Duration) -> String {
        let is_quiet = |state: &mut State| state.last_number == *seen;
        let waited = self.changed.wait_timeout_while(self.state(), timeout, is_quiet);
        let (state, _) = waited.unwrap_or_else(PoisonError::into_inner);
        let events = state.after(std::mem::replace(seen, state.last_number));
        events.map(|(_, name, data)| format!("event: {name}\ndata: {data}\n\n")).collect()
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
