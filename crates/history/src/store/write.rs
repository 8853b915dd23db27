//! Adding and removing runs.

use super::{Store, pools};
use crate::{
    Error,
    columns::CSV_FORMAT,
    error::Fault,
    filter::nanoseconds,
    path::{host_key, server_address},
};
use model::{Direction, Run};
use rusqlite::{Connection, OptionalExtension, params};

impl Store {
    /// Keeps a run that was measured here. False if its id is stored already.
    pub fn save(&self, run: &Run) -> Result<bool, Error> {
        self.write(|connection| insert(connection, run, Origin::Test))
    }

    /// Keeps runs that came from a file, all or none, and counts those that were new.
    pub fn import(&self, runs: &[Run]) -> Result<usize, Error> {
        self.write(|connection| {
            let mut added = 0;
            for run in runs {
                let format = run.imported_from.as_deref().unwrap_or("goodput");
                // A CSV row lacks the intervals, and gives way to a whole record of its run.
                if format != CSV_FORMAT {
                    connection
                        .prepare_cached("DELETE FROM runs WHERE id = ? AND imported = ?")?
                        .execute([&run.id, CSV_FORMAT])?;
                }
                added += usize::from(insert(connection, run, Origin::Import(format))?);
            }
            Ok(added)
        })
    }

    /// Removes the runs with these whole ids, all or none, and counts them. A study goes with
    /// its last run.
    pub fn delete(&self, ids: &[String]) -> Result<usize, Error> {
        self.write(|connection| {
            let mut deleted = 0;
            let mut study_of = connection.prepare("SELECT study FROM runs WHERE id = ?")?;
            let mut delete = connection.prepare("DELETE FROM runs WHERE id = ?")?;
            let mut delete_study = connection.prepare(
                "DELETE FROM studies WHERE id = ?1
                 AND NOT EXISTS (SELECT 1 FROM runs WHERE study = ?1)",
            )?;
            for id in ids {
                let study: Option<String> =
                    study_of.query_row([id], |row| row.get(0)).optional()?.flatten();
                deleted += delete.execute([id])?;
                delete_study.execute([study])?;
            }
            pools::remove_empty(connection)?;
            Ok(deleted)
        })
    }
}

fn outcome(run: &Run) -> &'static str {
    match run {
        _ if run.is_complete() => "complete",
        _ if run.cut_short => "cut-short",
        _ => "failed",
    }
}

pub(super) enum Origin<'a> {
    Test,
    Study { id: &'a str, cell: usize },
    Import(&'a str),
}

/// Stores `run` with its indexes. False if its id is taken.
pub(super) fn insert(connection: &Connection, run: &Run, origin: Origin) -> Result<bool, Fault> {
    let (imported, study, cell) = match origin {
        Origin::Test => (None, None, None),
        Origin::Study { id, cell } => (None, Some(id), Some(cell as i64)),
        Origin::Import(format) => (Some(format), None, None),
    };
    let rate = |direction| run.flow(direction).map(|flow| flow.total.bits_per_second);
    let added = connection
        .prepare_cached(
            "INSERT INTO runs (id, time_ns, role, source, target, scheme, host, port, file, address,
                 label, tags, transport, outcome, up_bits_per_second, down_bits_per_second,
                 imported, study, cell)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
             ON CONFLICT (id) DO NOTHING",
        )?
        .execute(params![
            run.id,
            nanoseconds(run.time),
            run.role.name(),
            run.source,
            run.target.to_string(),
            run.target.scheme.name(),
            host_key(&run.target.host),
            run.target.port_or_default(),
            run.target.decoded_path(),
            server_address(run),
            run.label,
            serde_json::to_string(&run.tags)?,
            run.plan.transport.name().to_lowercase(),
            outcome(run),
            rate(Direction::Up),
            rate(Direction::Down),
            imported,
            study,
            cell,
        ])?;
    if added == 0 {
        return Ok(false);
    }
    let key = connection.last_insert_rowid();
    connection
        .prepare_cached("INSERT INTO records (run, json) VALUES (?, ?)")?
        .execute(params![key, serde_json::to_string(run)?])?;
    for (name, value) in &run.tags {
        connection
            .prepare_cached("INSERT INTO tags (name, value, run) VALUES (?, ?, ?)")?
            .execute(params![name, value, key])?;
    }
    if run.is_complete() {
        pools::add(connection, key, run)?;
    }
    Ok(true)
}
