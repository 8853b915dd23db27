//! `diagnose` and `capacity` beside the known truth. `docs/benchmarks.md` gives the method.

mod capacity;
mod confusion;
mod draw;
mod gains;
#[path = "../../tests/diagnose/support/mod.rs"]
mod support;

use analysis::diagnosis::conclude;
use confusion::Trial;
use lab::bench::{Options, Report};
use model::diagnosis::Diagnosis;
use std::{env, fs, ops::Range, process::ExitCode, sync::Mutex, thread};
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
        mode => each(wanted, |case| case.alone, |case| run(case, &options, mode == Ok("write"))),
    };
    confusion::print(&trials, seeds.is_some(), &mut report);
    gains::print(&trials, &mut report);
    capacity::run(&links, &options, &mut report);
    report.finish()
}

/// The scenarios to draw, in place of the written ones.
fn seeds() -> Option<Range<u64>> {
    let text = env::var("GOODPUT_BENCH_SEEDS").ok()?;
    let range =
        text.split_once("..").and_then(|(from, to)| Some(from.parse().ok()?..to.parse().ok()?));
    Some(range.expect("GOODPUT_BENCH_SEEDS is a range such as 0..200"))
}

/// Works on several items at a time, and then on those that need the machine to themselves.
fn each<T: Send, R: Send>(
    items: Vec<T>,
    alone: fn(&T) -> bool,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let (last, shared): (Vec<_>, Vec<_>) =
        items.into_iter().enumerate().partition(|(_, i)| alone(i));
    let (queue, results) = (Mutex::new(shared.into_iter()), Mutex::new(Vec::new()));
    let take = || queue.lock().expect("the queue").next();
    let finish = |(index, item)| {
        let result = work(item);
        results.lock().expect("the results").push((index, result));
    };
    thread::scope(|scope| {
        for _ in 0..SIDE_BY_SIDE {
            scope.spawn(|| std::iter::from_fn(take).for_each(finish));
        }
    });
    last.into_iter().for_each(finish);
    let mut results: Vec<(usize, R)> = results.into_inner().expect("the results");
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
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
