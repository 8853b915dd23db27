//! Fetches the studies and runs that a report is about.

use history::{Document, Entry, Error, Filter, Store, Stored};
use model::{Metric, Run, diagnosis::Diagnosis, mesh::Mesh, series::Series, watch::Watch};
use std::collections::HashSet;

/// Each brings a table and several plots.
const MAX_STUDIES: usize = 20;
const MAX_DIAGNOSES: u64 = 20;
const MAX_WATCHES: u64 = 5;
const MAX_MESHES: u64 = 5;

#[derive(Default)]
pub struct Selection {
    pub diagnoses: Vec<Diagnosis>,
    pub watches: Vec<Watch>,
    pub meshes: Vec<Mesh>,
    pub studies: Vec<Series>,
    /// The chosen runs that are not shown as part of a study, oldest first.
    pub runs: Vec<Run>,
    /// What was left out, in words.
    pub omissions: Vec<String>,
}

impl Selection {
    fn add_study(&mut self, store: &Store, id: &str) -> Result<(), Error> {
        if self.studies.iter().all(|study| study.id != id) {
            let mut series = store.study(id)?;
            runner::study::conclude(&mut series);
            self.studies.push(series);
        }
        Ok(())
    }

    /// `last` is the newest run, or its study if it has one.
    pub fn of_ids(store: &Store, ids: &[String]) -> Result<Self, Error> {
        let mut selection = Self::default();
        let newest = store.list(&Filter { limit: Some(1), ..Filter::default() })?.pop();
        for typed in ids {
            match (store.identify(typed)?, &newest) {
                (Stored::Study(id), _) => selection.add_study(store, &id)?,
                (Stored::Run(id), Some(Entry { id: last, study: Some(study), .. }))
                    if typed == "last" && id == *last =>
                {
                    selection.add_study(store, study)?;
                }
                (Stored::Run(id), _) => match store.document(&id)? {
                    Document::Diagnosis(diagnosis) => selection.diagnoses.push(*diagnosis),
                    Document::Watch(watch) => selection.watches.push(*watch),
                    Document::Mesh(mesh) => selection.meshes.push(runner::mesh::concluded(*mesh)),
                    Document::Run(run) => selection.runs.push(*run),
                },
            }
        }
        let in_studies = selection.studies.iter().flat_map(Series::runs);
        let mut seen: HashSet<_> = in_studies.map(|run| run.id.clone()).collect();
        selection.runs.retain(|run| seen.insert(run.id.clone()));
        selection.runs.sort_by_key(|run| run.time);
        Ok(selection)
    }

    /// The matching runs, each on its own.
    pub fn of_runs(store: &Store, filter: &Filter) -> Result<Self, Error> {
        let (runs, all) = (store.runs(filter)?, store.count(filter)?);
        let omission = (all > runs.len() as u64).then(|| {
            format!("only the newest {} of {all} runs are used; raise --limit", runs.len())
        });
        Ok(Self { runs, omissions: omission.into_iter().collect(), ..Self::default() })
    }

    /// The matching runs, with the newest studies among them as wholes, and the newest diagnoses,
    /// watches and meshes.
    pub fn of_filter(store: &Store, filter: &Filter) -> Result<Self, Error> {
        let mut selection = Self::of_runs(store, filter)?;
        let newest = Filter { limit: Some(MAX_DIAGNOSES), ..filter.clone() };
        selection.diagnoses = store.diagnoses(&newest)?.into_iter().rev().collect();
        let newest = Filter { limit: Some(MAX_WATCHES), ..filter.clone() };
        selection.watches = store.watches(&newest)?.into_iter().rev().collect();
        let newest = Filter { limit: Some(MAX_MESHES), ..filter.clone() };
        selection.meshes =
            store.meshes(&newest)?.into_iter().rev().map(runner::mesh::concluded).collect();
        let mut seen = HashSet::new();
        let mut studies: Vec<_> = store.list(filter)?.into_iter().filter_map(|e| e.study).collect();
        studies.retain(|id| seen.insert(id.clone()));
        for id in studies.iter().take(MAX_STUDIES) {
            selection.add_study(store, id)?;
        }
        if studies.len() > MAX_STUDIES {
            let all = studies.len();
            let omission =
                format!("only the newest {MAX_STUDIES} of {all} studies are shown as studies");
            selection.omissions.push(omission);
        }
        let shown: HashSet<_> =
            selection.studies.iter().flat_map(Series::runs).map(|r| &r.id).collect();
        selection.runs.retain(|run| !shown.contains(&run.id));
        Ok(selection)
    }

    /// Works the studies out again, by `metric`.
    pub fn use_metric(&mut self, metric: Metric) {
        for mesh in self.meshes.iter_mut().filter(|mesh| mesh.metric != metric) {
            if metric.missing_from(&mesh.plan).is_none() {
                mesh.metric = metric;
                analysis::mesh::conclude(mesh);
            }
        }
        for study in self.studies.iter_mut().filter(|study| study.design.metric != metric) {
            (study.design.metric, study.design.until_percent) = (metric, None);
            let cut_short = study.cut_short;
            study.warnings.clear();
            runner::study::conclude(study);
            study.cut_short = cut_short;
        }
    }

    /// The metric that everything was measured for, or else the rate.
    pub fn shared_metric(&self) -> Metric {
        let of_runs = self.runs.iter().map(|run| Metric::main(&run.plan));
        let mut each = self.studies.iter().map(|study| study.design.metric).chain(of_runs);
        each.next().filter(|first| each.all(|other| other == *first)).unwrap_or_default()
    }

    pub fn measures(&self, metric: Metric) -> bool {
        let mut runs = self.studies.iter().flat_map(Series::runs).chain(&self.runs);
        runs.any(|run| model::Direction::ALL.into_iter().any(|way| metric.of(run, way).is_some()))
    }

    pub fn has_runs(&self) -> bool {
        !self.studies.is_empty() || !self.runs.is_empty()
    }

    pub fn into_runs(self) -> Vec<Run> {
        let in_studies =
            self.studies.into_iter().flat_map(|study| study.cells).flat_map(|c| c.runs);
        in_studies.chain(self.runs).collect()
    }
}
