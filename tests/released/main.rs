//! What each release offered still works. A folder here holds the recording of one release:
//!
//! ```sh
//! GOODPUT_RELEASE=COMMIT GOODPUT_RELEASED=BINARY cargo test --test released -- --ignored record
//! ```
//!
//! A recording is never edited, and its `library.rs` is written by hand and listed below.
#![cfg(target_os = "linux")]

mod documents;
mod facts;
mod features;
mod flags;
mod history;
mod messages;
mod proxy;
mod routes;
mod schema;

#[path = "ad30315/library.rs"]
mod library_ad30315;

use lab::Goodput;
use std::{
    env, fs,
    path::{Path, PathBuf},
};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released");

/// The folder of every release.
fn releases() -> Vec<PathBuf> {
    let entries = fs::read_dir(ROOT).unwrap().map(|entry| entry.unwrap().path());
    let folders: Vec<_> = entries.filter(|path| path.is_dir()).collect();
    assert!(!folders.is_empty(), "no release is recorded in {ROOT}");
    folders
}

fn read(release: &Path, file: &str) -> String {
    let path = release.join(file);
    fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

#[test]
fn every_release_has_a_program_that_uses_its_library() {
    for release in releases() {
        let name = release.file_name().unwrap().display();
        let module = format!("#[path = \"{name}/library.rs\"]");
        assert!(include_str!("main.rs").contains(&module), "main.rs lacks {module}");
    }
}

#[test]
#[ignore = "writes the recording of a release"]
fn record() {
    let variable = |name| env::var(name).unwrap_or_else(|_| panic!("set {name}"));
    let commit = variable("GOODPUT_RELEASE");
    let binary = fs::canonicalize(variable("GOODPUT_RELEASED")).unwrap();
    let (folder, goodput) = (Path::new(ROOT).join(&commit), || Goodput::new(&binary));
    fs::create_dir_all(&folder).unwrap();
    features::record(&commit, &folder);
    std::thread::scope(|scope| {
        scope.spawn(|| schema::record(&goodput(), &folder));
        scope.spawn(|| flags::record(&goodput(), &folder));
        scope.spawn(|| history::record(&goodput(), &folder));
        scope.spawn(|| messages::record(&goodput(), &folder));
        scope.spawn(|| facts::record(&folder, "documents.txt", || documents::observe(&goodput())));
        scope.spawn(|| facts::record(&folder, "routes.txt", || routes::observe(&goodput())));
    });
}
