//! Changes the label and tags of what is stored. The rest of a record stays as it is, also what a
//! later goodput wrote.

use super::{Store, Stored};
use crate::{Error, error::StoreError};
use model::{Target, series::Series, settings::Settings};
use rusqlite::{Connection, params};
use serde_json::{Value, json};
use std::collections::BTreeMap;

#[derive(Debug, Default)]
pub struct Edit {
    /// The inner `None` removes it.
    label: Option<Option<String>>,
    added: BTreeMap<String, String>,
    removed: Vec<String>,
}

impl Edit {
    /// By the rules of `--label` and `--tag`. An empty label removes it; `removed` are tags' names.
    pub fn new(label: Option<&str>, tags: &[String], removed: &[String]) -> Result<Self, String> {
        let mut settings = Settings::default();
        let given = label.filter(|label| !label.trim().is_empty()).map(|label| ("label", label));
        for (name, value) in given.into_iter().chain(tags.iter().map(|tag| ("tag", tag.as_str()))) {
            settings.set(name, value).map_err(|error| error.to_string())?;
        }
        let names = settings.request(Target::default()).map_err(|error| error.to_string())?;
        let removed =
            removed.iter().map(|name| name.split('=').next().unwrap_or_default().trim().into());
        Ok(Self {
            label: label.map(|_| names.label),
            added: names.tags,
            removed: removed.collect(),
        })
    }

    fn apply_to_run(&self, connection: &Connection, id: &str) -> Result<(), StoreError> {
        let sql = "SELECT run, json, label, tags FROM runs JOIN records USING (run) WHERE id = ?";
        let (key, record, label, tags): (i64, String, Option<String>, String) =
            connection.query_row(sql, [id], |row| row.try_into())?;
        let (label, mut tags) = (
            self.label.clone().unwrap_or(label),
            serde_json::from_str::<BTreeMap<String, String>>(&tags)?,
        );
        tags.retain(|name, _| !self.removed.contains(name));
        tags.extend(self.added.clone());
        let mut record: serde_json::Map<String, Value> =
            serde_json::from_str(&record).map_err(|error| StoreError::Record(id.into(), error))?;
        record.extend([("label".into(), json!(label)), ("tags".into(), json!(tags))]);
        connection.execute(
            "UPDATE records SET json = ? WHERE run = ?",
            params![serde_json::to_string(&record)?, key],
        )?;
        connection.execute(
            "UPDATE runs SET label = ?, tags = ? WHERE run = ?",
            params![label, serde_json::to_string(&tags)?, key],
        )?;
        connection.execute("DELETE FROM tags WHERE run = ?", [key])?;
        for (name, value) in &tags {
            connection.execute(
                "INSERT INTO tags (name, value, run) VALUES (?, ?, ?)",
                params![name, value, key],
            )?;
        }
        Ok(())
    }

    /// So that the runs of a resumed study are named like the others.
    fn apply_to_design(&self, series: &mut Series) {
        let is_changed = |(name, value): &(String, String)| {
            let tag = value.split('=').next().unwrap_or_default().trim().to_owned();
            (name == "label" && self.label.is_some())
                || (name == "tag" && (self.added.contains_key(&tag) || self.removed.contains(&tag)))
        };
        let settings = &mut series.design.settings;
        settings.retain(|setting| !is_changed(setting));
        settings.extend(self.label.clone().flatten().map(|label| ("label".into(), label)));
        settings.extend(
            self.added.iter().map(|(name, value)| ("tag".into(), format!("{name}={value}"))),
        );
    }
}

impl Store {
    /// Changes what a user named, or all runs of a study, and counts the runs.
    pub fn edit(&self, id: &str, edit: &Edit) -> Result<usize, Error> {
        let (ids, study) = match self.identify(id)? {
            Stored::Run(id) => (vec![id], None),
            Stored::Study(id) => {
                let mut series = self.study_without_runs(&id)?;
                edit.apply_to_design(&mut series);
                (self.ids(&crate::Filter { study: Some(id), ..Default::default() })?, Some(series))
            }
        };
        self.write(|connection| {
            ids.iter().try_for_each(|id| edit.apply_to_run(connection, id))?;
            if let Some(series) = &study {
                connection.execute(
                    "UPDATE studies SET json = ? WHERE id = ?",
                    [&serde_json::to_string(series)?, &series.id],
                )?;
            }
            Ok(ids.len())
        })
    }
}
