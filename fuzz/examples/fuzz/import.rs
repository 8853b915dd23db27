//! What a file given to `history import` can hold.

use crate::Target;
use history::import::{self, Found, Hints};
use jiff::{Timestamp, tz::TimeZone};
use model::{Flow, Request, Role, Run};
use std::fs;

pub const TARGETS: &[Target] = &[Target { name: "history-import", check, seeds }];

fn seeds() -> Vec<Vec<u8>> {
    let target = "nas".parse().expect("a target");
    let request = Request { target, ..Request::default() };
    let mut run = Run::new("a1".into(), Timestamp::UNIX_EPOCH, Role::Client, "pc".into(), &request);
    run.up = Some(Flow::default());
    let samples = concat!(env!("CARGO_MANIFEST_DIR"), "/../crates/history/tests/samples");
    let files = fs::read_dir(samples).into_iter().flatten().flatten();
    files.flat_map(|file| fs::read(file.path())).chain(serde_json::to_vec(&run)).collect()
}

/// Any run that is found can be stored and read again.
fn check(input: &[u8]) {
    let Ok(text) = import::read_text(input) else { return };
    let hints = Hints {
        separate: input.len().is_multiple_of(2),
        ..Hints::new(TimeZone::UTC, Timestamp::UNIX_EPOCH)
    };
    import::parse(&text, &hints, &mut |found| {
        if let Found::Run(run) = found {
            let stored = serde_json::to_string(&run).expect("a run is JSON");
            serde_json::from_str::<Run>(&stored).expect("a stored run can be read");
        }
    });
}
