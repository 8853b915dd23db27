//! Watches. Each is listed, filtered and deleted like a run, under its first target, and grows by
//! small parts while it runs.

use super::{
    Store,
    documents::{key_of, record_and_parts},
    write::{Origin, Record, insert_record},
};
use crate::{Error, Filter, Kinds, error::StoreError};
use model::{
    Request, Role, Run,
    watch::{Watch, WatchEvent, WatchSample},
};
use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct Part {
    events: Vec<WatchEvent>,
    timeline: Vec<Row>,
}

/// A sample without its names, which would be most of a day's size.
#[derive(Serialize, Deserialize)]
struct Row(usize, [u32; 4], [Option<f32>; 4]);

impl From<&WatchSample> for Row {
    fn from(one: &WatchSample) -> Self {
        let figures =
            [one.median_seconds, one.max_seconds, one.up_bits_per_second, one.down_bits_per_second];
        Self(one.path, [one.start, one.end, one.probes, one.lost], figures)
    }
}

impl From<Row> for WatchSample {
    fn from(Row(path, [start, end, probes, lost], figures): Row) -> Self {
        let [median_seconds, max_seconds, up_bits_per_second, down_bits_per_second] = figures;
        Self {
            path,
            start,
            end,
            probes,
            lost,
            median_seconds,
            max_seconds,
            up_bits_per_second,
            down_bits_per_second,
        }
    }
}

/// False if its id is another record's.
fn add(connection: &Connection, watch: &Watch, origin: Origin) -> Result<bool, StoreError> {
    let (ongoing, events) = watch.events.iter().cloned().partition(|event| event.ongoing);
    let json =
        serde_json::to_string(&Watch { events: ongoing, timeline: Vec::new(), ..watch.clone() })?;
    let key = match key_of(connection, &watch.id, "watch")? {
        Some(key) => {
            connection.execute("UPDATE records SET json = ? WHERE run = ?", params![json, key])?;
            let sql = "UPDATE runs SET outcome = 'complete' WHERE run = ? AND ?";
            connection.execute(sql, params![key, watch.finished]).map(|_| Some(key))?
        }
        None => {
            let target = watch.targets.first().cloned().unwrap_or_default();
            let (label, tags) = (watch.label.clone(), watch.tags.clone());
            let request = Request { target, label, tags, ..Request::default() };
            let head = Run::new(
                watch.id.clone(),
                watch.time,
                Role::Client,
                watch.source.clone(),
                &request,
            );
            let record = Record {
                kind: "watch",
                json,
                complete: watch.finished,
                cut_short: true,
                rates: [None; 2],
                ..Record::default()
            };
            insert_record(connection, &head, record, origin)?
        }
    };
    let part = Part { events, timeline: watch.timeline.iter().map(Row::from).collect() };
    if key.is_some() && !(part.events.is_empty() && part.timeline.is_empty()) {
        let sql = "INSERT INTO parts (run, json) VALUES (?, ?)";
        connection.execute(sql, params![key, serde_json::to_string(&part)?])?;
    }
    Ok(key.is_some())
}

impl Store {
    /// Replaces the watch's state and its ongoing events, and adds the other events and the timeline
    /// to those saved before.
    pub fn save_watch(&self, watch: &Watch) -> Result<(), Error> {
        self.write(|connection| add(connection, watch, Origin::Test).map(drop))
    }

    /// False if its id is stored already.
    pub fn import_watch(&self, watch: &Watch) -> Result<bool, Error> {
        self.write(|connection| {
            Ok(key_of(connection, &watch.id, "watch")?.is_none()
                && add(connection, watch, Origin::Import("goodput"))?)
        })
    }

    /// The watch with this whole id, its events in order of their start.
    pub fn watch(&self, id: &str) -> Result<Option<Watch>, Error> {
        self.read(|connection| {
            let rows = record_and_parts(connection, id, "watch")?;
            let Some((head, parts)) = rows.split_first() else { return Ok(None) };
            let damaged = |error| StoreError::Record(id.into(), error);
            let mut watch: Watch = serde_json::from_str(head).map_err(damaged)?;
            for part in parts {
                let part: Part = serde_json::from_str(part).map_err(damaged)?;
                watch.events.extend(part.events);
                watch.timeline.extend(part.timeline.into_iter().map(WatchSample::from));
            }
            watch.events.sort_by_key(|event| event.time);
            Ok(Some(watch))
        })
    }

    /// The matching watches, oldest first.
    pub fn watches(&self, filter: &Filter) -> Result<Vec<Watch>, Error> {
        let ids = self.ids(&Filter { kinds: Kinds::Watches, ..filter.clone() })?;
        ids.iter().filter_map(|id| self.watch(id).transpose()).collect()
    }
}

#[cfg(test)]
#[test]
fn a_day_saved_every_ten_seconds_is_whole_and_under_five_megabytes() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(&folder.path().join("history.db")).unwrap();
    store.connection.pragma_update(None, "synchronous", "off").unwrap();
    let target: model::Target = "nas.example.org".parse().unwrap();
    let event = || WatchEvent { target: target.clone(), ..Default::default() };
    let mut watch =
        Watch { id: "day".into(), targets: vec![target.clone(); 2], ..Watch::default() };
    for start in (0..86_400).step_by(10) {
        let (time, rate) = (Some(0.012_345_678), Some(123_456_790.0));
        let sample = |path| WatchSample {
            path,
            start,
            end: start + 10,
            probes: 1000,
            lost: 10,
            median_seconds: time,
            max_seconds: time,
            up_bits_per_second: rate,
            down_bits_per_second: rate,
        };
        watch.timeline = vec![sample(0), sample(1)];
        // The ongoing one replaces itself.
        watch.events = vec![WatchEvent { ongoing: true, ..event() }];
        watch.events.extend((start % 300 == 0).then(event));
        store.save_watch(&watch).unwrap();
    }
    let kept = store.watch("day").unwrap().unwrap();
    assert_eq!((kept.timeline.len(), kept.events.len()), (17_280, 289));
    let bytes = std::fs::metadata(store.file()).unwrap().len();
    assert!(bytes < 5_000_000, "{bytes}");
}
