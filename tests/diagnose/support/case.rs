//! A scenario with a planted fault, as data. `docs/contributing.md` lists the keys.

use model::diagnosis::{Cause, Conclusion, Verdict};
use serde::Deserialize;
use std::{fs, path::PathBuf};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Case {
    #[serde(skip)]
    pub name: String,
    /// The planted causes. One of them must come first.
    pub expect: Vec<Cause>,
    /// What must be among the notes.
    pub notes: Vec<Cause>,
    /// The segment that limits, counted from 0.
    pub bottleneck: Option<usize>,
    pub args: String,
    pub lab: toml::Table,
    /// Commands to run on each router in turn.
    pub routers: Vec<Vec<String>>,
    /// `iperf3`, `iperf2`, or `none` for a file server alone. Otherwise goodput.
    pub server: String,
    /// Flags of a second client's test through the same router.
    pub cross: Option<String>,
    /// A file server's scheme and settings.
    pub app: Option<(String, String)>,
    /// Whether each router runs a test server.
    pub via: bool,
    /// `client` or `server`: it gets what a busy loop leaves of a core.
    pub starve: String,
    /// Whether the server is stopped for a moment, again and again.
    pub pauses: bool,
    /// Whether it needs the machine to itself.
    pub alone: bool,
}

pub fn folder(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests", "diagnose", name].iter().collect()
}

pub fn all() -> Vec<Case> {
    let files = fs::read_dir(folder("scenarios")).expect("the scenarios");
    let mut files: Vec<_> = files.map(|entry| entry.expect("an entry").path()).collect();
    files.sort();
    let mut cases = Vec::new();
    for file in files {
        let group = file.file_stem().unwrap_or_default().to_string_lossy();
        let text = fs::read_to_string(&file).expect("a scenario file");
        let table: toml::Table = text.parse().unwrap_or_else(|error| panic!("{group}: {error}"));
        for (name, value) in table {
            let case: Case = value.try_into().unwrap_or_else(|error| panic!("{name}: {error}"));
            cases.push(Case { name: format!("{group}-{name}"), ..case });
        }
    }
    cases
}

impl Case {
    pub fn is_healthy(&self) -> bool {
        self.expect == [Cause::LinkRate]
    }

    /// Whether the first finding is a planted cause, and any segment is the right one.
    pub fn is_met_by(&self, conclusion: &Conclusion) -> bool {
        let first = conclusion.findings.first().map(|finding| finding.cause);
        let is_noted =
            |cause: &Cause| conclusion.findings.iter().any(|f| f.note && f.cause == *cause);
        first.is_some_and(|cause| self.expect.contains(&cause))
            && self.notes.iter().all(is_noted)
            && conclusion.segments.iter().position(|s| s.bottleneck) == self.bottleneck
            && !self.is_false_alarm(conclusion)
    }

    pub fn is_false_alarm(&self, conclusion: &Conclusion) -> bool {
        self.is_healthy() && matches!(conclusion.verdict, Verdict::Faulty | Verdict::Shared)
    }
}
