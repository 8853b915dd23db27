//! `diagnose` and `capacity` beside the known truth. `docs/benchmarks.md` gives the method.

mod capacity;
mod confusion;
mod draw;
mod gains;
#[path = "../../tests/diagnose/support/mod.rs"]
mod support;

use analysis::diagnosis::conclude;
use confusion::Trial;
use lab::bench::{Options, Report, seeds, side_by_side};
use model::diagnosis::Diagnosis;
use std::{env, fs, process::ExitCode};
use support::{case::Case, recording, rig::Rig};

/// Most scenarios are slow links that leave the machine nearly idle.
const SIDE_BY_SIDE: usize = 6;

fn main() -> ExitCode {
    let seeds = seeds();
    let (cases, links) = match seeds.clone() {
        Some(seeds) => (seeds.map(draw::case).collect(), Vec::new()),
        None => (support::case::all(), capacity::links()),
    };
    let names = cases.iter().chain(links.iter().map(|link| &link.case)).map(|c| c.name.as_str());
    let options = Options::from_args(&names.collect::<Vec<_>>(), 1, 4);
    let mut report = Report::start();
    let wanted = cases.iter().filter(|case| options.wants(&case.name));
    let wanted: Vec<_> = wanted.flat_map(|case| (0..options.rounds).map(move |_| case)).collect();
    let trials = match env::var("GOODPUT_BENCH_RECORDINGS").as_deref() {
        Ok("read") => wanted.into_iter().filter_map(replay).collect(),
        mode => side_by_side(
            wanted,
            SIDE_BY_SIDE,
            |case| case.alone,
            |case| run(case, &options, mode == Ok("write")),
        ),
    };
    confusion::print(&trials, seeds.is_some(), &mut report);
    gains::print(&trials, &mut report);
    capacity::run(&links, &options, &mut report);
    report.finish()
}

fn replay(case: &Case) -> Option<Trial<'_>> {
    let experiments = recording::load(case)?;
    Some(Trial::new(case, conclude(&experiments), &experiments))
}

fn run<'a>(case: &'a Case, options: &Options, record: bool) -> Trial<'a> {
    let rig = Rig::new(case);
    let output = rig.diagnose("--json --no-save");
    let Diagnosis { conclusion, experiments, .. } = output.parse();
    if record {
        fs::write(recording::path(case), recording::text(&experiments)).expect("recording");
    }
    let mut trial = Trial::new(case, conclusion, &experiments);
    eprintln!(
        "{}: {}{}",
        case.name,
        trial.found(),
        if trial.is_right() { "" } else { "  NOT RIGHT" }
    );
    // Beside a second fault, the first one's promise cannot be kept.
    let is_alone = case.expect.len() == 1 || !case.name.starts_with("drawn-");
    trial.gain = is_alone.then(|| gains::check(&rig, &trial.conclusion, options.seconds)).flatten();
    trial
}
