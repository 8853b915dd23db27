//! Diagnoses. Each is listed, filtered and deleted like a run, but its experiments overload the
//! path on purpose, so they are no part of its past.

use super::{
    Store,
    write::{Origin, Record, insert_record},
};
use crate::{Error, Filter, error::StoreError};
use model::{Request, Role, Run, diagnosis::Diagnosis};

impl Store {
    /// False if its id is stored already.
    pub fn save_diagnosis(&self, diagnosis: &Diagnosis) -> Result<bool, Error> {
        self.insert_diagnosis(diagnosis, Origin::Test)
    }

    pub fn import_diagnosis(&self, diagnosis: &Diagnosis) -> Result<bool, Error> {
        self.insert_diagnosis(diagnosis, Origin::Import("goodput"))
    }

    fn insert_diagnosis(&self, diagnosis: &Diagnosis, origin: Origin) -> Result<bool, Error> {
        let Diagnosis { id, time, source, target, label, tags, conclusion, .. } = diagnosis;
        let (target, label, tags) = (target.clone(), label.clone(), tags.clone());
        let request = Request { target, label, tags, ..Request::default() };
        let mut head = Run::new(id.clone(), *time, Role::Client, source.clone(), &request);
        let mut runs = diagnosis.experiments.iter().map(|experiment| &experiment.run);
        head.server = runs.find(|run| run.target == head.target).and_then(|run| run.server.clone());
        self.write(|connection| {
            let record = Record {
                kind: "diagnosis",
                json: serde_json::to_string(diagnosis)?,
                complete: diagnosis.error.is_none() && !diagnosis.cut_short,
                cut_short: diagnosis.cut_short,
                rates: [conclusion.up_bits_per_second, conclusion.down_bits_per_second],
                ..Record::default()
            };
            Ok(insert_record(connection, &head, record, origin)?.is_some())
        })
    }

    /// The diagnosis with this whole id. `None` if there is none, as when the id is a run's.
    pub fn diagnosis(&self, id: &str) -> Result<Option<Diagnosis>, Error> {
        let record = self.record(id, Some("diagnosis"))?;
        let parse = |json: String| serde_json::from_str(&json);
        self.read(|_| {
            record.map(parse).transpose().map_err(|error| StoreError::Record(id.into(), error))
        })
    }

    /// The matching diagnoses, oldest first.
    pub fn diagnoses(&self, filter: &Filter) -> Result<Vec<Diagnosis>, Error> {
        let ids = self.ids(&Filter { kinds: crate::Kinds::Diagnoses, ..filter.clone() })?;
        ids.iter().filter_map(|id| self.diagnosis(id).transpose()).collect()
    }
}
