//! Runs a study, saves each run as it ends, and tells a listener. It prints nothing.

mod cells;
pub mod vary;

pub use cells::{MAX_RUNS, is_login_setting};

use crate::storage::Recorder;
use analysis::study::{analyse, has_converged, runs_due, summarize_cell};
use engine::Cancel;
use model::{
    ErrorCode, Event, Request, Run, Warning,
    series::{Cell, Design, Series},
    text::counted,
    units::time_from_seconds,
};
use schemars::JsonSchema;
use serde::Serialize;
use std::time::{Duration, Instant};

/// iperf3 closes its port for a moment after each test, so a run that follows at once is refused.
const MIN_PAUSE_FOR_PEER: Duration = Duration::from_millis(200);

/// Serialised, each is one line of `--json-stream`.
#[derive(Debug, Serialize, JsonSchema)]
#[serde(tag = "event", content = "data", rename_all = "lowercase")]
pub enum StudyEvent<'a> {
    /// Always first: the cells, with the runs that a resumed study already has.
    Study(&'a Series),
    /// A run is about to begin.
    Progress(Progress),
    /// Always last.
    Series(&'a Series),
    /// A run has ended, as it goes into its cell.
    #[serde(skip)]
    Recorded { progress: Progress, run: &'a Run },
    /// From the current run.
    #[serde(untagged)]
    Test(&'a Event),
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[schemars(rename = "StudyProgress")]
pub struct Progress {
    /// An index into the cells of the series.
    pub cell: usize,
    pub warmup: bool,
    /// Runs over the whole study, warm-ups too. With `--until`, `total` is the most.
    pub done: usize,
    pub total: usize,
    pub seconds_left: Option<f64>,
}

/// The step that a study repeats: [`crate::measure`].
pub type Measure<'a> = dyn FnMut(&Request, &Cancel, &mut dyn FnMut(&Event)) -> Run + 'a;

struct Slot {
    request: Request,
    warmups_due: usize,
    /// How long each of its runs took, with set-up.
    seconds: Vec<f64>,
}

pub struct Study {
    series: Series,
    slots: Vec<Slot>,
    warmups_done: usize,
    recorder: Recorder,
}

impl Study {
    /// Checks the whole design, so that a bad last cell is refused before the first is run.
    pub fn new(id: String, design: Design, recorder: Recorder) -> Result<Self, String> {
        let warmups_due = design.warmup as usize;
        let (cells, slots) = cells::of(&design)?
            .into_iter()
            .map(|(cell, request)| (cell, Slot { request, warmups_due, seconds: Vec::new() }))
            .unzip();
        let series = Series::new(id, jiff::Timestamp::now(), design, cells);
        Ok(Self { series, slots, warmups_done: 0, recorder })
    }

    /// Goes on from the runs in `earlier`. Cells with runs still due warm up again.
    pub fn resume(earlier: Series, recorder: Recorder) -> Result<Self, String> {
        let mut study = Self::new(earlier.id, earlier.design, recorder)?;
        study.series.time = earlier.time;
        for (cell, earlier) in study.series.cells.iter_mut().zip(earlier.cells) {
            cell.runs = earlier.runs;
        }
        Ok(study)
    }

    pub fn series(&self) -> &Series {
        &self.series
    }

    pub fn requests_mut(&mut self) -> impl Iterator<Item = &mut Request> {
        self.slots.iter_mut().map(|slot| &mut slot.request)
    }

    pub fn run(
        mut self,
        measure: &mut Measure,
        cancel: &Cancel,
        listen: &mut dyn FnMut(&StudyEvent),
    ) -> Series {
        self.recorder.begin_study(&mut self.series);
        analyse(&mut self.series);
        listen(&StudyEvent::Study(&self.series));
        let mut first = true;
        while let Some(cell) = self.next_cell() {
            if !cancel.sleep(if first { Duration::ZERO } else { self.pause_before(cell) }) {
                break;
            }
            self.run_once(cell, measure, cancel, listen);
            first = false;
        }
        conclude(&mut self.series);
        listen(&StudyEvent::Series(&self.series));
        self.series
    }

    fn pause_before(&self, cell: usize) -> Duration {
        let asked = time_from_seconds(self.series.design.pause_seconds).unwrap_or_default();
        match self.slots[cell].request.target.scheme.is_peer() {
            true => asked.max(MIN_PAUSE_FOR_PEER),
            false => asked,
        }
    }

    /// The runs that a cell may still need, with its warm-ups.
    fn due(&self, cell: usize) -> usize {
        match runs_due(&self.series.design, &self.series.cells[cell]) {
            0 => 0,
            runs => runs + self.slots[cell].warmups_due,
        }
    }

    /// Every cell gets one run in a round, and rounds go forwards and backwards by turns: under
    /// a steady drift, each pair of rounds then gives all cells the same conditions on average.
    /// The order follows from the runs so far, so a resumed study continues where it stopped.
    fn next_cell(&self) -> Option<usize> {
        (0..self.slots.len()).filter(|cell| self.due(*cell) > 0).min_by_key(|&cell| {
            let round = match self.slots[cell].warmups_due {
                0 => self.series.cells[cell].attempts().count() as isize,
                warmups => -(warmups as isize),
            };
            (round, if round > 0 && round % 2 == 1 { usize::MAX - cell } else { cell })
        })
    }

    fn seconds_left(&self) -> Option<f64> {
        let mean = analysis::stats::mean;
        let timed: Vec<_> = self.slots.iter().filter_map(|slot| mean(&slot.seconds)).collect();
        let usual = mean(&timed);
        let of_cell = |(cell, slot): (usize, &Slot)| {
            let (plan, pause) = (&slot.request.plan, self.pause_before(cell).as_secs_f64());
            let turns = if plan.direction == model::Directions::Both { 2.0 } else { 1.0 };
            let planned = plan.time.map(|time| turns * (time + plan.omit).as_secs_f64());
            match self.due(cell) {
                0 => Some(0.0),
                due => Some(due as f64 * (mean(&slot.seconds).or(planned).or(usual)? + pause)),
            }
        };
        self.slots.iter().enumerate().map(of_cell).sum()
    }

    fn progress(&self, cell: usize, warmup: bool) -> Progress {
        let kept: usize = self.series.cells.iter().map(|cell| cell.attempts().count()).sum();
        let done = kept + self.warmups_done;
        let total = done + (0..self.slots.len()).map(|cell| self.due(cell)).sum::<usize>();
        Progress { cell, warmup, done, total, seconds_left: self.seconds_left() }
    }

    fn run_once(
        &mut self,
        cell: usize,
        measure: &mut Measure,
        cancel: &Cancel,
        listen: &mut dyn FnMut(&StudyEvent),
    ) {
        let warmup = self.slots[cell].warmups_due > 0;
        listen(&StudyEvent::Progress(self.progress(cell, warmup)));
        let (slot, began) = (&mut self.slots[cell], Instant::now());
        let mut run = measure(&slot.request, cancel, &mut |event| listen(&StudyEvent::Test(event)));
        slot.seconds.push(began.elapsed().as_secs_f64());
        // A study stays with the device that its first search found.
        let asked = slot.request.target.clone();
        for request in
            self.requests_mut().filter(|one| asked.needs_discovery() && one.target == asked)
        {
            request.target = run.target.clone();
        }
        if cancel.is_cancelled() && !run.is_complete() {
            run.warn(Cell::INTERRUPTED, "the study was stopped during this run");
        }
        if warmup {
            self.slots[cell].warmups_due -= 1;
            self.warmups_done += 1;
        } else {
            self.recorder.record_in_study(&mut run, &self.series.id, cell);
            self.series.cells[cell].runs.push(run.clone());
            summarize_cell(&mut self.series.cells[cell], self.series.design.metric);
        }
        listen(&StudyEvent::Recorded { progress: self.progress(cell, warmup), run: &run });
    }
}

/// Works out the results of a study that has stopped, and what is wrong with it.
pub fn conclude(series: &mut Series) {
    analyse(series);
    let finished = |cell: &&Cell| runs_due(&series.design, cell) == 0;
    let (measured, empty): (Vec<_>, Vec<_>) =
        series.cells.iter().filter(finished).partition(|c| c.complete_runs().next().is_some());
    let cause = empty.iter().flat_map(|cell| &cell.runs).find(|run| run.error.is_some());
    let code = cause.map_or(Some(ErrorCode::Terminated), |run| run.error_code);
    let cause = cause.and_then(|run| run.error.as_deref()).unwrap_or("cut short");
    series.error_code = code.filter(|_| !empty.is_empty());
    series.error = match empty.len() {
        0 => None,
        all if all == series.cells.len() => Some(format!("every run failed: {cause}")),
        some => {
            let cells = series.cells.len();
            Some(format!("{some} of {cells} combinations failed in every run: {cause}"))
        }
    };
    let metric = series.design.metric;
    if measured.iter().any(|cell| cell.up.is_none() && cell.down.is_none()) {
        let message = format!(
            "some runs did not measure {}: their far end does not report it",
            metric.name()
        );
        series.warnings.push(Warning { code: "metric-not-measured".into(), message });
    }
    if let Some(percent) = series.design.until_percent
        && measured.iter().any(|cell| !has_converged(cell, percent))
    {
        let message = format!(
            "the 95% interval was still wider than ±{percent}% at the limit of {}; raise --repeat \
             or --time",
            counted(series.design.repeat.into(), "run")
        );
        series.warnings.push(Warning { code: "until-not-reached".into(), message });
    }
}

#[cfg(test)]
mod tests;
