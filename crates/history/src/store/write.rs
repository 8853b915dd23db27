//! Adding and removing runs.

use super::{Store, pools};
use crate::{
    Error,
    columns::CSV_FORMAT,
    error::StoreError,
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

pub(super) enum Origin<'a> {
    Test,
    Study { id: &'a str, cell: usize },
    Import(&'a str),
}

/// What each kind of record says in its own way.
#[derive(Default)]
pub(super) struct Record {
    pub kind: &'static str,
    pub json: String,
    pub complete: bool,
    pub cut_short: bool,
    /// Up and down.
    pub rates: [Option<f64>; 2],
    pub hosts: Option<u32>,
    pub check_failed: bool,
}

/// Stores `run` with its indexes. False if its id is taken.
pub(super) fn insert(
    connection: &Connection,
    run: &Run,
    origin: Origin,
) -> Result<bool, StoreError> {
    let record = Record {
        kind: "run",
        json: serde_json::to_string(run)?,
        complete: run.is_complete(),
        cut_short: run.cut_short,
        rates: Direction::ALL.map(|way| run.flow(way).map(|flow| flow.total.bits_per_second)),
        hosts: None,
        check_failed: run.checks.iter().any(|check| !check.passed),
    };
    let key = insert_record(connection, run, record, origin)?;
    if let Some(key) = key.filter(|_| run.is_complete()) {
        pools::add(connection, key, run)?;
    }
    Ok(key.is_some())
}

/// Stores `record` under the id, target and names of `run`, and gives its key unless the id is taken.
pub(super) fn insert_record(
    connection: &Connection,
    run: &Run,
    record: Record,
    origin: Origin,
) -> Result<Option<i64>, StoreError> {
    let (imported, study, cell) = match origin {
        Origin::Test => (None, None, None),
        Origin::Study { id, cell } => (None, Some(id), Some(cell as i64)),
        Origin::Import(format) => (Some(format), None, None),
    };
    let unfinished = if record.cut_short { "cut-short" } else { "failed" };
    let added = connection
        .prepare_cached(
            "INSERT INTO runs (id, time_ns, role, source, target, scheme, host, port, file, address,
                 label, tags, transport, outcome, up_bits_per_second, down_bits_per_second,
                 imported, study, cell, kind, workload, transactions_per_second, relay, hosts,
                 check_failed)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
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
            if record.complete { "complete" } else { unfinished },
            record.rates[0],
            record.rates[1],
            imported,
            study,
            cell,
            record.kind,
            run.plan.has_transactions().then(|| run.plan.workload.name()),
            run.transactions.as_ref().map(|all| all.per_second),
            run.relay(),
            record.hosts,
            record.check_failed,
        ])?;
    if added == 0 {
        return Ok(None);
    }
    let key = connection.last_insert_rowid();
    connection
        .prepare_cached("INSERT INTO records (run, json) VALUES (?, ?)")?
        .execute(params![key, record.json])?;
    for (name, value) in &run.tags {
        connection
            .prepare_cached("INSERT INTO tags (name, value, run) VALUES (?, ?, ?)")?
            .execute(params![name, value, key])?;
    }
    Ok(Some(key))
}
