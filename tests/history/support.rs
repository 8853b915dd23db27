//! Constructed runs, and short ways to store and read them.

use history::Store;
use jiff::{SignedDuration, Timestamp};
use lab::{Goodput, Output};
use model::{Flow, Role, Run, settings::Settings};
use serde_json::Value;
use std::fs;

/// A ten-second upload from this host to 127.0.0.1, made `hours_ago`.
pub fn run(id: &str, hours_ago: i64, megabits: f64) -> Run {
    let request = Settings::default().request("127.0.0.1".parse().unwrap()).unwrap();
    let time = Timestamp::now() - SignedDuration::from_hours(hours_ago);
    let mut run = Run::new(id.into(), time, Role::Client, os::process::host_name(), &request);
    let server = "127.0.0.1:5201".parse().unwrap();
    run.client.link = os::link::toward(server);
    run.end_mut(Role::Server).address = Some(server);
    let total = &mut run.up.insert(Flow::default()).total;
    (total.bits_per_second, total.seconds) = (megabits * 1e6, 10.0);
    total.received_bytes = Some((megabits * 1e7 / 8.0) as u64);
    run
}

pub fn changed(mut run: Run, change: impl FnOnce(&mut Run)) -> Run {
    change(&mut run);
    run
}

pub fn with_runs(runs: &[Run]) -> Goodput {
    let goodput = lab::goodput!();
    let store = Store::open(&goodput.history()).unwrap();
    runs.iter().for_each(|run| assert!(store.save(run).unwrap()));
    goodput
}

/// The ids that `history list` gives with these flags.
#[track_caller]
pub fn listed(goodput: &Goodput, flags: &str) -> Vec<String> {
    let list: Vec<Value> = goodput.run(format!("history list --json {flags}")).success().parse();
    list.iter().map(|entry| entry["id"].as_str().unwrap().to_owned()).collect()
}

/// Every stored run, oldest first.
#[track_caller]
pub fn stored(goodput: &Goodput) -> Vec<Run> {
    let lines = goodput.run("history export").success().stdout;
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[track_caller]
pub fn import(goodput: &Goodput, content: impl AsRef<[u8]>, flags: &str) -> Output {
    let file = goodput.folder().join("input");
    fs::write(&file, content).unwrap();
    goodput.run(format!("history import {} {flags}", file.display()))
}

/// The runs of `content`, imported into an empty history.
#[track_caller]
pub fn imported(content: impl AsRef<[u8]>) -> Vec<Run> {
    let goodput = lab::goodput!();
    import(&goodput, content, "").success();
    stored(&goodput)
}

/// As PowerShell's `>` writes it.
pub fn utf16(text: &str) -> Vec<u8> {
    let text = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[track_caller]
pub fn assert_says(text: &str, words: &str) {
    assert!(text.contains(words), "no '{words}' in:\n{text}");
}
