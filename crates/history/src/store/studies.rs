//! Studies: what was asked for, and the runs made for it so far.

use super::{
    Store,
    read::Named,
    timestamp,
    write::{Origin, insert},
};
use crate::{Error, filter::nanoseconds};
use jiff::Timestamp;
use model::series::{Cell, Series};
use rusqlite::params;
use schemars::JsonSchema;
use serde::Serialize;

const STUDIES: Named = Named { table: "studies", kind: "study", listed_by: "studies" };

/// What an id names, with the whole id.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Stored {
    /// Or a diagnosis, which [`Store::diagnosis`] tells.
    Run(String),
    Study(String),
}

/// A study as a listing shows it.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct StudyEntry {
    pub id: String,
    #[schemars(with = "model::schema::DateTime")]
    pub time: Timestamp,
    pub runs: u32,
    pub targets: Vec<String>,
    /// The names of the settings that it varies.
    pub varied: Vec<String>,
}

impl Store {
    /// Keeps a study's design and cells, without runs or figures. Saving it again replaces them.
    pub fn save_study(&self, series: &Series) -> Result<(), Error> {
        let cells = series.cells.iter().map(|c| Cell::new(c.target.clone(), c.varied.clone()));
        let head =
            Series::new(series.id.clone(), series.time, series.design.clone(), cells.collect());
        self.write(|connection| {
            connection.execute(
                "INSERT INTO studies (id, time_ns, json) VALUES (?, ?, ?)
                 ON CONFLICT (id) DO UPDATE SET json = excluded.json",
                params![head.id, nanoseconds(head.time), serde_json::to_string(&head)?],
            )?;
            Ok(())
        })
    }

    /// Keeps a run as part of one cell of a study that was saved before.
    pub fn save_in_study(&self, run: &model::Run, study: &str, cell: usize) -> Result<(), Error> {
        self.write(|connection| {
            let id = &STUDIES.resolve(connection, study)?;
            insert(connection, run, Origin::Study { id, cell }).map(drop)
        })
    }

    /// The whole id of the study that a user named: by its id, the start of its id, or `last`.
    pub fn resolve_study(&self, id: &str) -> Result<String, Error> {
        self.read(|connection| STUDIES.resolve(connection, id))
    }

    /// The run or study that a user named. `last` is the newest run.
    pub fn identify(&self, id: &str) -> Result<Stored, Error> {
        match (self.resolve(id), self.resolve_study(id)) {
            (Ok(run), _) if run == id || id == "last" => Ok(Stored::Run(run)),
            (_, Ok(study)) if study == id => Ok(Stored::Study(study)),
            (Ok(one), Ok(other) | Err(Error::Ambiguous { other, .. })) => {
                Err(Error::Ambiguous { kind: "run or study", id: id.to_owned(), one, other })
            }
            (Err(Error::NotFound { id, listed_by, .. }), Err(Error::NotFound { .. })) => {
                Err(Error::NotFound { kind: "run or study", id, listed_by })
            }
            (Err(Error::NotFound { .. }), study) => study.map(Stored::Study),
            (run, _) => run.map(Stored::Run),
        }
    }

    /// The study that a user named, with each run in its cell, in the order saved. Its figures
    /// are left for the caller to work out.
    pub fn study(&self, id: &str) -> Result<Series, Error> {
        let id = self.resolve_study(id)?;
        let mut series = self.study_without_runs(&id)?;
        let members = self.read(|connection| {
            let members: Vec<(String, u32)> = connection
                .prepare("SELECT id, cell FROM runs WHERE study = ? ORDER BY run")?
                .query_map([&id], |row| row.try_into())?
                .collect::<Result<_, _>>()?;
            Ok(members)
        })?;
        for (id, cell) in members {
            if let Some(cell) = series.cells.get_mut(cell as usize) {
                cell.runs.extend(self.load(&id)?);
            }
        }
        Ok(series)
    }

    /// The design and the empty cells of the study with this whole id.
    pub fn study_without_runs(&self, id: &str) -> Result<Series, Error> {
        self.read(|connection| {
            let json: String =
                connection
                    .query_row("SELECT json FROM studies WHERE id = ?", [id], |row| row.get(0))?;
            Ok(serde_json::from_str(&json)?)
        })
    }

    /// Removes what a user named, runs or whole studies, and counts the runs. A mistyped id stops it
    /// before anything is gone.
    pub fn delete_named(&self, ids: &[String]) -> Result<usize, Error> {
        let named: Vec<_> = ids.iter().map(|id| self.identify(id)).collect::<Result<_, _>>()?;
        let deleted = named.into_iter().map(|stored| match stored {
            Stored::Run(id) => self.delete(&[id]),
            Stored::Study(id) => self.delete_study(&id),
        });
        deleted.sum()
    }

    /// Removes the study with this whole id and its runs, and counts the runs.
    fn delete_study(&self, id: &str) -> Result<usize, Error> {
        self.write(|connection| {
            let runs = connection.execute("DELETE FROM runs WHERE study = ?", [id])?;
            connection.execute("DELETE FROM studies WHERE id = ?", [id])?;
            super::pools::remove_empty(connection)?;
            Ok(runs)
        })
    }

    /// Every study in brief, newest first.
    pub fn studies(&self) -> Result<Vec<StudyEntry>, Error> {
        self.read(|connection| {
            let mut statement = connection.prepare(
                "SELECT id, time_ns, json, (SELECT count(*) FROM runs WHERE study = studies.id)
                 FROM studies ORDER BY time_ns DESC, rowid DESC",
            )?;
            let entries = statement.query_and_then([], |row| {
                let (id, time, json, runs): (_, _, String, _) = row.try_into()?;
                let design = serde_json::from_str::<Series>(&json)?.design;
                let targets = design.targets.iter().map(ToString::to_string).collect();
                let varied = design.vary.into_iter().map(|vary| vary.name).collect();
                Ok(StudyEntry { id, time: timestamp(time), runs, targets, varied })
            })?;
            entries.collect()
        })
    }
}
