//! Saves finished runs. A history that cannot be written costs a warning, never the measurement.

use analysis::predict::Standing;
use history::{Error, Store};
use model::{
    Direction, Run, Warning,
    diagnosis::Diagnosis,
    series::Series,
    text::counted,
    units::{format_percent, format_rate},
};

const NOT_SAVED: &str = "not-saved";

/// How many of a path's latest runs a new one is compared with.
const COMPARED_RUNS: u32 = 50;

/// Opens the file only to save, so it never delays a test's start, and holds nothing between
/// runs, so a server's threads can share it.
#[derive(Debug, Clone, Copy)]
pub struct Recorder {
    enabled: bool,
}

impl Recorder {
    pub fn new(enabled: bool) -> Self {
        Self { enabled }
    }

    /// Saves `run`, and gives the line on how it compares with its path's past. Call it before
    /// printing the result: a failure becomes a warning in `run`.
    pub fn record(&self, run: &mut Run) -> Option<String> {
        let store = self.save_with(run, |store, run| store.save(run).map(drop))?;
        // The run is safe; a past that cannot be read only costs the comparison.
        let comparison = against_past(&store, run).ok().flatten();
        Some(format!("Saved as {}.{}", run.id, comparison.unwrap_or_default()))
    }

    /// Saves `diagnosis`, and gives the line that says so. A failure becomes a warning in it.
    pub fn record_diagnosis(&self, diagnosis: &mut Diagnosis) -> Option<String> {
        if self.enabled
            && let Err(error) = open().and_then(|store| store.save_diagnosis(diagnosis))
        {
            let message = format!("this diagnosis was not saved: {error}");
            diagnosis.warnings.push(Warning { code: NOT_SAVED.into(), message });
            return None;
        }
        self.enabled.then(|| format!("Saved as {}.", diagnosis.id))
    }

    /// Keeps a study's head, ahead of its runs. After a failure, `series` has a warning and this
    /// recorder saves no more, so that the warning comes once.
    pub fn begin_study(&mut self, series: &mut Series) {
        if self.enabled
            && let Err(error) = open().and_then(|store| store.save_study(series))
        {
            let message = format!("this study is not saved and cannot be resumed: {error}");
            series.warnings.push(Warning { code: NOT_SAVED.into(), message });
            self.enabled = false;
        }
    }

    /// Saves one run of a study. A failure becomes a warning in `run`.
    pub fn record_in_study(&self, run: &mut Run, study: &str, cell: usize) {
        self.save_with(run, |store, run| store.save_in_study(run, study, cell));
    }

    /// Whether runs are being saved.
    pub fn is_enabled(&self) -> bool {
        self.enabled
    }

    fn save_with(
        &self,
        run: &mut Run,
        save: impl FnOnce(&Store, &Run) -> Result<(), Error>,
    ) -> Option<Store> {
        if !self.enabled {
            return None;
        }
        open()
            .and_then(|store| save(&store, run).map(|()| store))
            .map_err(|error| run.warn(NOT_SAVED, format!("this run was not saved: {error}")))
            .ok()
    }
}

fn open() -> Result<Store, Error> {
    Store::open(&history::location()?)
}

/// A sentence for each direction of a complete run, each with a space before it.
fn against_past(store: &Store, run: &Run) -> Result<Option<String>, Error> {
    if !run.is_complete() {
        return Ok(None);
    }
    let mut line = String::new();
    for (direction, flow) in run.flows() {
        let earlier = store.earlier_rates(run, direction, COMPARED_RUNS)?;
        if let Some(standing) = Standing::of(flow.total.bits_per_second, &earlier) {
            let name = if direction == Direction::Up { "Up" } else { "Down" };
            line += &format!(" {name}: {}.", describe(&standing));
        }
    }
    if line.is_empty() {
        line += " It is the first run of its kind on this path.";
    }
    Ok(Some(line))
}

fn describe(standing: &Standing) -> String {
    let past = match standing.runs {
        1 => "the one earlier run on this path".into(),
        runs => format!("the median of {} on this path", counted(runs as u64, "earlier run")),
    };
    let change = match standing.change_percent {
        percent if percent.abs() < 0.05 => "the same as".into(),
        percent if percent > 0.0 => format!("{} above", format_percent(percent)),
        percent => format!("{} below", format_percent(-percent)),
    };
    let verdict = match standing.unusual {
        Some(true) if standing.change_percent < 0.0 => "unusually slow, ",
        Some(true) => "unusually fast, ",
        Some(false) => "as usual, ",
        None => "",
    };
    format!("{verdict}{change} {past} ({})", format_rate(standing.median_bits_per_second))
}
