//! Saves finished runs. A history that cannot be written costs a warning, never the measurement.

use super::{History, NOT_SAVED, Saved};
use analysis::predict::Comparison;
use history::{Error, Store};
use model::{
    Direction, Metric, Run, Warning, diagnosis::Diagnosis, mesh::Mesh, series::Series, watch::Watch,
};

/// How many of a path's latest runs a new one is compared with.
const COMPARED_RUNS: u32 = 50;

/// Opens the file only to save, so it never delays a test's start, and holds nothing between
/// runs, so a server's threads can share it. The default saves nothing.
#[derive(Debug, Clone, Copy, Default)]
pub struct Recorder(pub(super) Option<History>);

impl Recorder {
    /// Call it before printing the result: a failure becomes a warning in `run`.
    pub fn record(&self, run: &mut Run) -> Option<Saved> {
        let store = self.save_with(run, |store, run| store.save(run).map(drop))?;
        // The run is safe; a past that cannot be read only costs the comparison.
        let comparisons = run.is_complete().then(|| comparisons(&store, run).ok()).flatten();
        Some(Saved { id: run.id.clone(), comparisons })
    }

    /// A failure becomes a warning in `diagnosis`.
    pub fn record_diagnosis(&self, diagnosis: &mut Diagnosis) -> Option<Saved> {
        if let Err(error) = self.0?.create().and_then(|store| store.save_diagnosis(diagnosis)) {
            let message = format!("this diagnosis was not saved: {error}");
            diagnosis.warnings.push(Warning { code: NOT_SAVED.into(), message });
            return None;
        }
        Some(Saved { id: diagnosis.id.clone(), comparisons: None })
    }

    /// Keeps a study's head, ahead of its runs. After a failure, `series` has a warning and this
    /// recorder saves no more, so that the warning comes once.
    pub fn begin_study(&mut self, series: &mut Series) {
        if let Some(history) = self.0
            && let Err(error) = history.create().and_then(|store| store.save_study(series))
        {
            let message = format!("this study is not saved and cannot be resumed: {error}");
            series.warnings.push(Warning { code: NOT_SAVED.into(), message });
            self.0 = None;
        }
    }

    /// Saves one run of a study. A failure becomes a warning in `run`.
    pub fn record_in_study(&self, run: &mut Run, study: &str, cell: usize) {
        self.save_with(run, |store, run| store.save_in_study(run, study, cell));
    }

    /// Keeps a watch's state, with the events and samples that are new since the last call.
    pub fn record_watch(&self, watch: &Watch) -> Result<(), Warning> {
        let saved = self.0.map_or(Ok(()), |history| history.create()?.save_watch(watch));
        saved.map_err(|error| Warning {
            code: NOT_SAVED.into(),
            message: format!("this watch is not being saved: {error}"),
        })
    }

    /// Keeps a mesh: whole, or only the pairs at the places `changed`. After a failure, `mesh` has a
    /// warning, and the recorder that is given back saves no more.
    pub fn record_mesh(self, mesh: &mut Mesh, changed: Option<&[usize]>) -> Self {
        let save = |store: Store| match changed {
            Some(changed) => store.save_pairs(mesh, changed),
            None => store.save_mesh(mesh),
        };
        let Some(Err(error)) = self.0.map(|history| history.create().and_then(save)) else {
            return self;
        };
        let message = format!("this mesh is not saved and cannot be resumed: {error}");
        mesh.warnings.push(Warning { code: NOT_SAVED.into(), message });
        Self(None)
    }

    pub fn is_enabled(&self) -> bool {
        self.0.is_some()
    }

    fn save_with(
        &self,
        run: &mut Run,
        save: impl FnOnce(&Store, &Run) -> Result<(), Error>,
    ) -> Option<Store> {
        (self.0?.create())
            .and_then(|store| save(&store, run).map(|()| store))
            .map_err(|error| run.warn(NOT_SAVED, format!("this run was not saved: {error}")))
            .ok()
    }
}

fn comparisons(store: &Store, run: &Run) -> Result<Vec<(Direction, Metric, Comparison)>, Error> {
    let mut comparisons = Vec::new();
    let first = if run.plan.has_transactions() { Metric::Transactions } else { Metric::Rate };
    for direction in Direction::ALL {
        for metric in [first, Metric::Latency] {
            // A schedule sets the rate of transactions.
            let is_set = metric == Metric::Transactions && run.plan.per_second.is_some();
            let Some(value) = metric.of(run, direction).filter(|_| !is_set) else { continue };
            let earlier = store.earlier_figures(run, direction, metric, COMPARED_RUNS)?;
            comparisons.extend(Comparison::of(value, &earlier).map(|one| (direction, metric, one)));
        }
    }
    Ok(comparisons)
}
