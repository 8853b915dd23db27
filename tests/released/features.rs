//! The crate's Cargo features, and which of its others each turns on.

use crate::{ROOT, facts::Facts};
use std::path::Path;

fn observe(manifest: &str) -> Facts {
    let (manifest, mut facts) = (manifest.parse::<toml::Table>().unwrap(), Facts::default());
    let features = manifest["features"].as_table().unwrap();
    for (name, enabled) in features {
        facts.add("features", "names", name);
        let enabled = enabled.as_array().unwrap().iter().filter_map(toml::Value::as_str);
        for other in enabled.filter(|other| features.contains_key(*other)) {
            facts.add("enabled by", name, other);
        }
    }
    facts
}

pub fn record(commit: &str, folder: &Path) {
    let manifest =
        lab::run(lab::command(format!("git show {commit}:Cargo.toml")).current_dir(ROOT));
    observe(&manifest.success().stdout).write(folder, "features.txt");
}

#[test]
fn cargo_features_only_grow() {
    observe(include_str!("../../Cargo.toml")).assert_covers("features.txt");
}
