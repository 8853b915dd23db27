//! Finding runs by id and by filter.

use super::{Store, timestamp};
use crate::{Error, Filter, error::StoreError};
use jiff::Timestamp;
use model::{Run, text::printable};
use rusqlite::{Connection, OptionalExtension, Row, params_from_iter};
use schemars::JsonSchema;
use serde::Serialize;
use std::collections::BTreeMap;

/// A run as a listing shows it.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[schemars(rename = "HistoryEntry")]
pub struct Entry {
    pub id: String,
    #[schemars(with = "model::schema::DateTime")]
    pub time: Timestamp,
    pub target: String,
    pub label: Option<String>,
    pub tags: BTreeMap<String, String>,
    pub study: Option<String>,
    /// "run", "diagnosis", "watch" or "mesh".
    pub kind: String,
    pub role: String,
    pub source: String,
    pub transport: String,
    /// "complete", "cut-short" or "failed".
    pub outcome: String,
    pub up_bits_per_second: Option<f64>,
    pub down_bits_per_second: Option<f64>,
    /// "rr" or "crr". The rates are then those of its load.
    pub workload: Option<String>,
    pub transactions_per_second: Option<f64>,
    /// The server that ran the test, for `--from`.
    pub from: Option<String>,
    /// Of a mesh, whose `target` is its hub or first host.
    pub hosts: Option<u32>,
    pub check_failed: bool,
}

const ENTRY_COLUMNS: &str = "id, time_ns, target, label, tags, role, source, transport, outcome, \
                             up_bits_per_second, down_bits_per_second, study, kind, workload, \
                             transactions_per_second, relay, hosts, check_failed";

fn entry(row: &Row) -> Result<Entry, StoreError> {
    let tags = row.get_ref(4)?.as_str().map_err(rusqlite::Error::from)?;
    Ok(Entry {
        id: row.get(0)?,
        time: timestamp(row.get(1)?),
        target: row.get(2)?,
        label: row.get(3)?,
        tags: serde_json::from_str(tags)?,
        role: row.get(5)?,
        source: row.get(6)?,
        transport: row.get(7)?,
        outcome: row.get(8)?,
        up_bits_per_second: row.get(9)?,
        down_bits_per_second: row.get(10)?,
        study: row.get(11)?,
        kind: row.get(12)?,
        workload: row.get(13)?,
        transactions_per_second: row.get(14)?,
        from: row.get(15)?,
        hosts: row.get(16)?,
        check_failed: row.get(17)?,
    })
}

/// A table whose rows a user names by id.
pub(super) struct Named {
    pub table: &'static str,
    pub kind: &'static str,
    pub listed_by: &'static str,
}

const RUNS: Named = Named { table: "runs", kind: "run", listed_by: "list" };

impl Named {
    /// The whole id that `typed` stands for: itself, the only one that starts so, or with
    /// `last` the newest.
    pub fn resolve(&self, connection: &Connection, typed: &str) -> Result<String, StoreError> {
        let Self { table, kind, listed_by } = *self;
        let typed = typed.trim();
        let (sql, values) = match typed {
            "" => return Err(Error::NotFound { kind, id: String::new(), listed_by }.into()),
            "last" => ("ORDER BY time_ns DESC, rowid DESC LIMIT 1", None),
            _ => ("WHERE id >= ?1 AND id < ?1 || char(1114111) ORDER BY id LIMIT 2", Some(typed)),
        };
        let found: Vec<String> = connection
            .prepare_cached(&format!("SELECT id FROM {table} {sql}"))?
            .query_map(params_from_iter(values), |row| row.get(0))?
            .collect::<Result<_, _>>()?;
        let id = printable(typed, 64);
        match &found[..] {
            [] => Err(Error::NotFound { kind, id, listed_by }.into()),
            [one, other] if one != typed => {
                Err(Error::Ambiguous { kind, id, one: one.clone(), other: other.clone() }.into())
            }
            [one, ..] => Ok(one.clone()),
        }
    }
}

pub(super) fn parse_record(id: &str, json: &str) -> Result<Run, StoreError> {
    serde_json::from_str(json).map_err(|error| StoreError::Record(id.to_owned(), error))
}

impl Store {
    /// The whole id of the run or diagnosis that a user named: by its id, the start of its id, or `last`.
    pub fn resolve(&self, id: &str) -> Result<String, Error> {
        self.read(|connection| RUNS.resolve(connection, id))
    }

    /// The run that a user named, as in [`Self::resolve`].
    pub fn run(&self, id: &str) -> Result<Run, Error> {
        let id = self.resolve(id)?;
        self.load(&id)?.ok_or(Error::NotARun(id))
    }

    /// The run with this whole id. `None` if there is none, as when it was just deleted.
    pub fn load(&self, id: &str) -> Result<Option<Run>, Error> {
        let record = self.record(id, Some("run"))?;
        self.read(|_| record.map(|json| parse_record(id, &json)).transpose())
    }

    /// The JSON with this whole id, exactly as it was stored, if it is of `kind` where one is given.
    pub fn record(&self, id: &str, kind: Option<&str>) -> Result<Option<String>, Error> {
        self.read(|connection| {
            let sql = "SELECT json FROM runs JOIN records USING (run)
                       WHERE id = ? AND kind = coalesce(?, kind)";
            Ok(connection
                .prepare_cached(sql)?
                .query_row((id, kind), |row| row.get(0))
                .optional()?)
        })
    }

    /// Whether the run with this whole id came from a file, and so perhaps from someone else.
    pub fn was_imported(&self, id: &str) -> Result<bool, Error> {
        self.read(|connection| {
            let sql = "SELECT 1 FROM runs WHERE id = ? AND imported IS NOT NULL";
            Ok(connection.prepare(sql)?.exists([id])?)
        })
    }

    /// The matching runs in brief, newest first.
    pub fn list(&self, filter: &Filter) -> Result<Vec<Entry>, Error> {
        self.select(ENTRY_COLUMNS, filter, entry)
    }

    /// The run with this whole id in brief.
    pub fn entry(&self, id: &str) -> Result<Entry, Error> {
        let sql = format!("SELECT {ENTRY_COLUMNS} FROM runs WHERE id = ?");
        self.read(|connection| connection.query_row_and_then(&sql, [id], entry))
    }

    /// The ids of the matching runs, oldest first.
    pub fn ids(&self, filter: &Filter) -> Result<Vec<String>, Error> {
        let mut ids = self.select("id", filter, |row| Ok(row.get(0)?))?;
        ids.reverse();
        Ok(ids)
    }

    /// The matching runs, oldest first.
    pub fn runs(&self, filter: &Filter) -> Result<Vec<Run>, Error> {
        self.ids(filter)?.iter().filter_map(|id| self.load(id).transpose()).collect()
    }

    /// How many runs match, whatever the filter's limit.
    pub fn count(&self, filter: &Filter) -> Result<u64, Error> {
        let (condition, values) = filter.condition();
        let sql = format!("SELECT count(*) FROM runs WHERE {condition}");
        self.read(|connection| {
            let count: i64 = connection.query_row(&sql, params_from_iter(values), |r| r.get(0))?;
            Ok(count.unsigned_abs())
        })
    }

    fn select<T>(
        &self,
        columns: &str,
        filter: &Filter,
        convert: impl Fn(&Row) -> Result<T, StoreError>,
    ) -> Result<Vec<T>, Error> {
        let (condition, mut values) = filter.condition();
        values.push(filter.limit.and_then(|limit| limit.try_into().ok()).unwrap_or(-1i64).into());
        values.push(i64::try_from(filter.skip).unwrap_or(i64::MAX).into());
        let sql = format!(
            "SELECT {columns} FROM runs WHERE {condition} ORDER BY time_ns DESC, run DESC LIMIT ? OFFSET ?"
        );
        self.read(|connection| {
            connection.prepare(&sql)?.query_and_then(params_from_iter(values), convert)?.collect()
        })
    }
}
