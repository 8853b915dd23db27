//! A study: runs repeated over targets and varied settings, and what they add up to.

use crate::{Check, Direction, Metric, Run, Target, Warning};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Series {
    pub schema: u32,
    pub id: String,
    /// When the study began.
    #[schemars(with = "crate::schema::DateTime")]
    pub time: Timestamp,
    pub design: Design,
    /// Why the study could not start, or why it lacks a result.
    pub error: Option<String>,
    pub error_code: Option<crate::ErrorCode>,
    /// Runs are still due.
    pub cut_short: bool,
    pub warnings: Vec<Warning>,
    /// One for each combination of varied values and target; targets change fastest.
    pub cells: Vec<Cell>,
    /// The best settings, for each target and direction of a sweep.
    pub choices: Vec<Choice>,
}

impl Series {
    pub const SCHEMA: u32 = 1;

    pub fn new(id: String, time: Timestamp, design: Design, cells: Vec<Cell>) -> Self {
        Self { schema: Self::SCHEMA, id, time, design, cells, ..Self::default() }
    }

    pub fn runs(&self) -> impl Iterator<Item = &Run> {
        self.cells.iter().flat_map(|cell| &cell.runs)
    }

    /// The directions in which anything was measured, up first.
    pub fn directions(&self) -> Vec<Direction> {
        let measured = |d: &Direction| self.cells.iter().any(|cell| cell.summary(*d).is_some());
        Direction::ALL.into_iter().filter(measured).collect()
    }

    pub fn checks_passed(&self) -> bool {
        self.cells.iter().flat_map(|cell| &cell.checks).all(|check| check.passed)
    }
}

/// What was asked for: all that is needed to resume a study, except passwords.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Design {
    pub targets: Vec<Target>,
    /// Whether a target came with a password or a query, which are never stored.
    pub has_secrets: bool,
    /// The settings that all cells share, by name, as typed.
    pub settings: Vec<(String, String)>,
    pub vary: Vec<Vary>,
    /// What the summaries are of.
    pub metric: Metric,
    /// Runs of each cell; with `until_percent`, the most.
    pub repeat: u32,
    /// Runs of each cell that come first and are not kept.
    pub warmup: u32,
    pub pause_seconds: f64,
    /// A cell is done once its 95% interval lies within this much of its mean.
    pub until_percent: Option<f64>,
}

/// One varied setting, with its values as the setting's flag takes them.
#[derive(Debug, Clone, PartialEq, Eq, Default, Serialize, Deserialize, JsonSchema)]
pub struct Vary {
    pub name: String,
    pub values: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Cell {
    pub target: Target,
    pub varied: BTreeMap<String, String>,
    /// In the order run, failed ones too.
    pub runs: Vec<Run>,
    /// How many of `runs` failed, and so are in no summary.
    pub failed: usize,
    pub up: Option<Summary>,
    pub down: Option<Summary>,
    /// The plan's checks, applied to the median of the runs.
    pub checks: Vec<Check>,
}

impl Cell {
    /// The warning on a run that the user stopped. It is neither a result nor a failure.
    pub const INTERRUPTED: &str = "study-interrupted";

    pub fn was_interrupted(run: &Run) -> bool {
        run.warnings.iter().any(|warning| warning.code == Self::INTERRUPTED)
    }

    pub fn new(target: Target, varied: BTreeMap<String, String>) -> Self {
        Self { target, varied, ..Self::default() }
    }

    pub fn summary(&self, direction: Direction) -> Option<&Summary> {
        match direction {
            Direction::Up => self.up.as_ref(),
            Direction::Down => self.down.as_ref(),
        }
    }

    pub fn summary_mut(&mut self, direction: Direction) -> &mut Option<Summary> {
        match direction {
            Direction::Up => &mut self.up,
            Direction::Down => &mut self.down,
        }
    }

    /// The runs that count towards the number asked for, whether they failed or not.
    pub fn attempts(&self) -> impl Iterator<Item = &Run> {
        self.runs.iter().filter(|run| !Self::was_interrupted(run))
    }

    /// The runs that join the statistics.
    pub fn complete_runs(&self) -> impl Iterator<Item = &Run> {
        self.runs.iter().filter(|run| run.is_complete())
    }

    pub fn has_estimated_latency(&self, direction: Direction) -> bool {
        self.complete_runs().any(|run| run.has_estimated_latency(direction))
    }

    /// Each complete run that measured `metric` in `direction`, with that figure.
    pub fn figures(
        &self,
        metric: Metric,
        direction: Direction,
    ) -> impl Iterator<Item = (&Run, f64)> {
        self.complete_runs().filter_map(move |run| Some((run, metric.of(run, direction)?)))
    }
}

/// The study's metric over a cell's complete runs in one direction.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Summary {
    pub n: usize,
    pub mean: f64,
    pub median: f64,
    pub min: f64,
    pub max: f64,
    /// Of the sample. One run has none, and no interval.
    pub stddev: Option<f64>,
    /// The 95% confidence interval of the mean.
    pub ci95: Option<[f64; 2]>,
    /// The ids of runs far from the rest. They stay in the figures.
    pub outliers: Vec<String>,
    /// The fitted change from the first run to the last, in percent of the mean, where it is
    /// more than noise.
    pub drift_percent: Option<f64>,
    /// From the first target, under the same varied values.
    pub difference: Option<Difference>,
}

impl Summary {
    /// Half the width of the interval, in percent of the mean.
    pub fn margin_percent(&self) -> Option<f64> {
        let [low, high] = self.ci95?;
        (self.mean > 0.0).then(|| 50.0 * (high - low) / self.mean)
    }
}

/// How one mean differs from another, in percent of that other.
#[derive(Debug, Clone, Copy, PartialEq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Difference {
    pub percent: f64,
    /// These three need two runs on each side.
    pub ci95_percent: Option<[f64; 2]>,
    pub p_value: Option<f64>,
    pub beyond_noise: Option<bool>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Choice {
    pub target: Target,
    pub direction: Direction,
    /// The cell with the best mean, as an index into [`Series::cells`].
    pub best: usize,
    /// The cell with the smallest settings that cannot be told from the best; maybe the best.
    pub cheapest: usize,
}
