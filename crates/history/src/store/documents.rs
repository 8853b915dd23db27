//! What the kinds of record have in common.

use super::Store;
use crate::{Error, error::StoreError};
use model::{Run, diagnosis::Diagnosis, mesh::Mesh, watch::Watch};
use rusqlite::{Connection, OptionalExtension};
use schemars::JsonSchema;
use serde::Serialize;

/// Anything that is listed among the runs.
#[derive(Debug, Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(rename = "StoredRecord")]
pub enum Document {
    Run(Box<Run>),
    Diagnosis(Box<Diagnosis>),
    Watch(Box<Watch>),
    Mesh(Box<Mesh>),
}

pub(super) fn key_of(
    connection: &Connection,
    id: &str,
    kind: &str,
) -> Result<Option<i64>, StoreError> {
    let sql = "SELECT run FROM runs WHERE id = ? AND kind = ?";
    Ok(connection.query_row(sql, [id, kind], |row| row.get(0)).optional()?)
}

/// The JSON of a record, and then of each of its parts.
pub(super) fn record_and_parts(
    connection: &Connection,
    id: &str,
    kind: &str,
) -> Result<Vec<String>, StoreError> {
    let sql = "SELECT json, 0 FROM runs JOIN records USING (run) WHERE id = ?1 AND kind = ?2
               UNION ALL SELECT json, part FROM runs JOIN parts USING (run) WHERE id = ?1 AND kind = ?2
               ORDER BY 2";
    Ok(connection
        .prepare_cached(sql)?
        .query_map([id, kind], |row| row.get(0))?
        .collect::<Result<_, _>>()?)
}

impl Store {
    /// What a user named, as in [`Self::resolve`].
    pub fn document(&self, id: &str) -> Result<Document, Error> {
        let id = &self.resolve(id)?;
        Ok(match (self.diagnosis(id)?, self.watch(id)?, self.mesh(id)?) {
            (Some(diagnosis), ..) => Document::Diagnosis(diagnosis.into()),
            (_, Some(watch), _) => Document::Watch(watch.into()),
            (.., Some(mesh)) => Document::Mesh(mesh.into()),
            _ => Document::Run(self.run(id)?.into()),
        })
    }

    /// The JSON of the record with this whole id, with its parts.
    pub fn json(&self, id: &str) -> Result<Option<String>, Error> {
        let whole = match (self.watch(id)?, self.mesh(id)?) {
            (Some(watch), _) => Document::Watch(watch.into()),
            (_, Some(mesh)) => Document::Mesh(mesh.into()),
            _ => return self.record(id, None),
        };
        self.read(|_| Ok(Some(serde_json::to_string(&whole)?)))
    }
}
