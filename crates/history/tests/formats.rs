//! A file of every released format must open whole in every later release.

use goodput_history::{Error, Filter, Store};
use model::Direction;
use rusqlite::Connection;
use serde_json::Value;
use std::{fs, path::PathBuf};
use tempfile::TempDir;

fn format_1() -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("history.db");
    Connection::open(&file).unwrap().execute_batch(include_str!("format-1.sql")).unwrap();
    (folder, file)
}

/// Later releases may add members, but must keep every one that was stored.
fn assert_holds(read: &Value, stored: &Value, place: &str) {
    match stored {
        Value::Object(members) => {
            for (name, member) in members {
                assert_holds(&read[name], member, &format!("{place}.{name}"));
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                assert_holds(&read[index], item, &format!("{place}[{index}]"));
            }
        }
        _ => assert_eq!(read, stored, "{place}"),
    }
}

#[test]
fn every_record_of_format_1_opens_whole() {
    let (_folder, file) = format_1();
    let records: Vec<String> = {
        let connection = Connection::open(&file).unwrap();
        let mut statement = connection.prepare("SELECT json FROM records").unwrap();
        statement.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    };
    let store = Store::open(&file).unwrap();
    assert_eq!((records.len(), store.count(&Filter::default()).unwrap()), (4, 4));
    for record in records {
        let stored: Value = serde_json::from_str(&record).unwrap();
        let run = store.run(stored["id"].as_str().unwrap()).unwrap();
        assert_holds(&serde_json::to_value(run).unwrap(), &stored, "run");
    }
}

#[test]
fn format_1_keeps_its_tags_its_study_and_its_paths_past() {
    let (_folder, file) = format_1();
    let store = Store::open(&file).unwrap();
    let tagged = Filter { tags: vec![("band".into(), Some("5GHz".into()))], ..Filter::default() };
    assert_eq!(store.list(&tagged).unwrap()[0].label.as_deref(), Some("Büro"));

    let study = store.study("last").unwrap();
    assert_eq!((study.design.repeat, study.cells[0].runs.len()), (2, 2));

    let mut new = study.cells[0].runs[1].clone();
    (new.id, new.time) = ("new".into(), jiff::Timestamp::MAX);
    assert!(store.save(&new).unwrap());
    assert_eq!(
        store.earlier_figures(&new, Direction::Up, model::Metric::Rate, 50).unwrap().len(),
        2
    );
}

#[test]
fn the_round_trips_of_earlier_formats_join_their_paths_past() {
    let (_folder, file) = format_1();
    let latency = r#"{"source": "probe", "idle": null,
        "loaded": {"median_seconds": 0.25, "p99_seconds": 0.3, "samples": 9}}"#;
    let sql = "UPDATE records SET json = json_set(json, '$.up.latency', json(?))";
    Connection::open(&file).unwrap().execute(sql, [latency]).unwrap();
    let store = Store::open(&file).unwrap();
    let mut new = store.study("last").unwrap().cells[0].runs[1].clone();
    new.time = jiff::Timestamp::MAX;
    assert_eq!(
        store.earlier_figures(&new, Direction::Up, model::Metric::Latency, 50).unwrap(),
        [0.25; 2]
    );
}

#[test]
fn a_newer_file_is_left_untouched_even_with_a_write_ahead_log() {
    let (folder, file) = format_1();
    let newer = Connection::open(&file).unwrap();
    newer.execute_batch("PRAGMA journal_mode = WAL; PRAGMA user_version = 1000").unwrap();
    // A copy made while the log is open is what a crash leaves.
    let copy = folder.path().join("copy.db");
    let parts = [("history.db", "copy.db"), ("history.db-wal", "copy.db-wal")];
    for (from, to) in parts {
        fs::copy(folder.path().join(from), folder.path().join(to)).unwrap();
    }
    let content = || parts.map(|(_, name)| fs::read(folder.path().join(name)).unwrap());
    let before = content();
    assert!(matches!(Store::open(&copy), Err(Error::Newer { found: 1000, .. })));
    assert!(content() == before);
}
