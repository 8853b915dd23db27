//! Watches paths: threads probe each target, and this one gathers, tells and saves what they see.

mod connects;
mod observer;
mod path;
mod pending;
mod pings;
mod route;
mod session;
mod trains;

use crate::storage::Recorder;
use ::session::{Error, ErrorCode};
use analysis::events::Subject;
use engine::Cancel;
use model::{
    Request, Warning,
    watch::{Watch, WatchEvent, WatchSample, WatchedPath},
};
use observer::{Clock, Observer};
use schemars::JsonSchema;
use serde::Serialize;
use std::{
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

/// Of each target, both ways together.
pub const MIN_BUDGET_BITS_PER_SECOND: u64 = 20_000;
const SAVE_EVERY: Duration = Duration::from_secs(10);
const FOLLOWED_SECONDS: f64 = 600.0;
/// The history has all of them.
const MAX_EVENTS_IN_MEMORY: usize = 2000;
/// An event gets its line when it ends. One that lasts this long is told before too.
const ANNOUNCE_AFTER_SECONDS: f64 = 7.0;

#[derive(Debug, Clone, Copy, Default)]
pub struct Options {
    pub time: Option<Duration>,
    /// Over all targets and both directions.
    pub budget_bits_per_second: Option<u64>,
    /// Someone watches the timeline grow, so at first it is saved more often.
    pub is_followed: bool,
}

/// Serialised, each is one line of `--json-stream`.
#[derive(Debug, Serialize, JsonSchema)]
#[serde(tag = "event", content = "data", rename_all = "lowercase")]
#[schemars(rename = "WatchUpdate")]
pub enum Progress<'a> {
    /// What is normal for a path is known for the first time.
    #[serde(rename = "normal")]
    Learned(&'a WatchedPath),
    /// An event that has lasted long, and goes on.
    Ongoing(&'a WatchEvent),
    Event(&'a WatchEvent),
    /// Always last.
    Watch(&'a Watch),
    #[serde(skip)]
    Warning(&'a Warning),
    /// The history has the watch with this id up to now.
    #[serde(skip)]
    Saved(&'a str),
}

/// From a target's threads.
enum Update {
    State {
        path: WatchedPath,
        open: Vec<WatchEvent>,
        has_learned: bool,
    },
    /// Sent and received.
    Bytes([u64; 2]),
    Event(WatchEvent),
    Sample(WatchSample),
    Warning(Warning),
    /// It has never been reached. It is still tried, unless that is so of every target.
    Unreached(Error),
}

struct Gatherer<'a> {
    watch: Watch,
    /// By path.
    open: Vec<Vec<WatchEvent>>,
    learned: Vec<bool>,
    unreached: Vec<Option<Error>>,
    /// What the history does not have yet.
    unsaved_events: Vec<WatchEvent>,
    unsaved_samples: Vec<WatchSample>,
    recorder: Recorder,
    on_progress: &'a mut dyn FnMut(Progress),
}

impl Gatherer<'_> {
    fn warn(&mut self, warning: Warning) {
        if !self.watch.warnings.contains(&warning) && self.watch.warnings.len() < 100 {
            (self.on_progress)(Progress::Warning(&warning));
            self.watch.warnings.push(warning);
        }
    }

    fn add_event(&mut self, event: WatchEvent) {
        (self.on_progress)(Progress::Event(&event));
        if self.watch.events.len() >= MAX_EVENTS_IN_MEMORY {
            self.watch.events.remove(0);
            self.watch.omitted_events += 1;
        }
        self.watch.events.push(event.clone());
        self.unsaved_events.push(event);
    }

    fn take(&mut self, index: usize, update: Update) {
        match update {
            Update::State { path, open, has_learned } => {
                if has_learned && !std::mem::replace(&mut self.learned[index], true) {
                    (self.on_progress)(Progress::Learned(&path));
                }
                let is_long = |event: &&WatchEvent| event.seconds >= ANNOUNCE_AFTER_SECONDS;
                for event in open.iter().filter(is_long) {
                    let mut earlier = self.open[index].iter().filter(is_long);
                    if !earlier.any(|old| (old.kind, old.time) == (event.kind, event.time)) {
                        (self.on_progress)(Progress::Ongoing(&WatchEvent {
                            ongoing: true,
                            ..event.clone()
                        }));
                    }
                }
                (self.watch.paths[index], self.open[index]) = (path, open);
            }
            Update::Bytes([sent, received]) => {
                self.watch.sent_bytes += sent;
                self.watch.received_bytes += received;
            }
            Update::Event(event) => {
                self.open[index]
                    .retain(|open| (open.kind, open.direction) != (event.kind, event.direction));
                self.add_event(event);
            }
            Update::Sample(sample) => {
                self.unsaved_samples.push(WatchSample { path: index, ..sample })
            }
            Update::Warning(warning) => self.warn(warning),
            Update::Unreached(error) => {
                if self.unreached.len() > 1 {
                    let message = format!(
                        "{} is not watched until it answers: {error}",
                        self.watch.targets[index]
                    );
                    self.warn(Warning { code: "target-unreached".into(), message });
                }
                self.unreached[index] = Some(error);
            }
        }
    }

    fn has_reached(&self) -> bool {
        self.watch.paths.iter().any(|path| path.method.is_some())
    }

    /// What could not be saved is kept for the next time, up to a limit.
    fn save(&mut self) {
        let open =
            self.open.iter().flatten().map(|event| WatchEvent { ongoing: true, ..event.clone() });
        let events = self.unsaved_events.iter().cloned().chain(open).collect();
        let kept = std::mem::take(&mut self.watch.events);
        let part = Watch {
            events,
            omitted_events: 0,
            timeline: self.unsaved_samples.clone(),
            ..self.watch.clone()
        };
        self.watch.events = kept;
        let saved = self.recorder.record_watch(&part);
        if saved.is_ok()
            || self.unsaved_events.len() + self.unsaved_samples.len() > MAX_EVENTS_IN_MEMORY
        {
            (self.unsaved_events, self.unsaved_samples) = Default::default();
        }
        match saved {
            Ok(()) => (self.on_progress)(Progress::Saved(&self.watch.id)),
            Err(warning) => self.warn(warning),
        }
    }
}

/// Runs until the time is up or it is cancelled. It fails only if no target can be reached at first.
pub fn watch(
    requests: &[Request],
    options: Options,
    recorder: Recorder,
    cancel: &Cancel,
    on_progress: &mut dyn FnMut(Progress),
) -> Watch {
    let (mut clock, count) = (Clock::start(), requests.len());
    let targets = Vec::from_iter(requests.iter().map(|request| request.target.clone()));
    let unwatched =
        |target: &model::Target| WatchedPath { target: target.clone(), ..Default::default() };
    let watch = Watch {
        schema: Watch::SCHEMA,
        id: ::session::new_id(),
        time: clock.began,
        asked_seconds: options.time.map(|time| time.as_secs_f64()),
        budget_bits_per_second: options.budget_bits_per_second,
        source: os::process::host_name(),
        label: requests.first().and_then(|request| request.label.clone()),
        tags: requests.first().map(|request| request.tags.clone()).unwrap_or_default(),
        paths: targets.iter().map(unwatched).collect(),
        targets,
        ..Watch::default()
    };
    let mut gatherer = Gatherer {
        watch,
        open: vec![Vec::new(); count],
        learned: vec![false; count],
        unreached: requests.iter().map(|_| None).collect(),
        unsaved_events: Vec::new(),
        unsaved_samples: Vec::new(),
        recorder,
        on_progress,
    };
    let (stop, (sender, updates)) = (&cancel.child(), mpsc::sync_channel(1024));
    let each_way = options.budget_bits_per_second.map(|budget| budget as f64 / 2.0 / count as f64);
    thread::scope(|scope| {
        for (index, request) in requests.iter().enumerate() {
            let subject = Subject { target: request.target.clone(), began: clock.began };
            let observer = Observer::new(subject, (index, count), clock, sender.clone());
            let run = move || path::watch(request, each_way, observer, stop);
            if let Err(error) = thread::Builder::new().spawn_scoped(scope, run) {
                gatherer.take(index, Update::Unreached(Error::cannot("start a thread")(error)));
            }
        }
        drop(sender);
        let mut saved: Option<Instant> = None;
        loop {
            match updates.recv_timeout(Cancel::CHECK_EVERY) {
                Ok((index, update)) => gatherer.take(index, update),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
            gatherer.watch.seconds = clock.now();
            let is_up =
                options.time.is_some_and(|time| gatherer.watch.seconds >= time.as_secs_f64());
            if is_up || (!gatherer.has_reached() && gatherer.unreached.iter().all(Option::is_some))
            {
                stop.cancel();
            }
            let is_urgent = !gatherer.unsaved_events.is_empty()
                || (options.is_followed && gatherer.watch.seconds < FOLLOWED_SECONDS);
            let gap = if is_urgent { SAVE_EVERY / 5 } else { SAVE_EVERY };
            if gatherer.has_reached() && saved.is_none_or(|at| at.elapsed() >= gap) {
                gatherer.save();
                saved = Some(Instant::now());
            }
        }
    });
    std::mem::take(&mut gatherer.open)
        .into_iter()
        .flatten()
        .for_each(|event| gatherer.add_event(event));
    gatherer.watch.finished = true;
    gatherer.watch.events.sort_by_key(|event| event.time);
    if gatherer.has_reached() {
        gatherer.save();
    } else {
        let none =
            || Error::new(ErrorCode::NoData, "the watch ended before any target had answered");
        let error = gatherer.unreached.into_iter().flatten().next().unwrap_or_else(none);
        (gatherer.watch.error, gatherer.watch.error_code) =
            (Some(error.to_string()), Some(error.code()));
    }
    gatherer.watch
}
