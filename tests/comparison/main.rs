//! Cases of the randomised comparison, checked on counts and completion. `docs/lab.md` has the
//! rules; their rates and times are left to the benchmark.
#![cfg(target_os = "linux")]

use lab::comparison::{Case, check_counts};
use std::fs;

/// Short cases on slow links, whose end does not hang on which packet is lost.
const SEEDS: &[u64] = &[
    1, 9, 11, 25, 31, 37, 40, 48, 63, 84, 87, 95, 96, 97, 110, 116, 118, 144, 145, 149, 151, 154,
    155, 164, 181, 184, 189, 191, 194, 203, 204, 210, 229, 230, 234, 235, 237, 245, 255,
];

#[test]
fn drawn_cases_finish_with_the_right_counts() {
    let cases = SEEDS.iter().map(|seed| (format!("seed {seed}"), Case::draw(*seed)));
    check_counts(&lab::goodput!(), &Vec::from_iter(cases));
}

#[test]
fn kept_scenarios_finish_with_the_right_counts() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/comparison/scenarios");
    let read = |entry: std::io::Result<fs::DirEntry>| {
        let path = entry.unwrap().path();
        let case = Case::parse(&fs::read_to_string(&path).unwrap());
        let name = path.display().to_string();
        (name.clone(), case.unwrap_or_else(|error| panic!("{name}: {error}")))
    };
    let cases: Vec<_> = fs::read_dir(folder).unwrap().map(read).collect();
    assert!(!cases.is_empty());
    check_counts(&lab::goodput!(), &cases);
}
