//! Runs many lines side by side, and reports those that differ.

use super::{
    PROGRAMS, Program,
    difference::Pair,
    help,
    line::Line,
    options::{Options, USAGE},
    trial::Trial,
};
use crate::{Goodput, bench::Table, comparison::side_by_side};
use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, ExitCode},
    sync::Mutex,
    thread,
};
use tempfile::TempDir;

/// An original and its drop-in, ready to run lines.
struct Rivals<'a> {
    program: &'static Program,
    original: PathBuf,
    goodput: &'a Path,
    version: String,
    flags: Vec<help::Flag>,
    files: TempDir,
}

struct Verdict {
    seed: u64,
    /// Whether the original took the line.
    ran: bool,
    /// The listed differences that it showed.
    listed: Vec<&'static str>,
    /// The line and its unlisted differences, and then what was printed.
    failure: Option<(String, String)>,
}

impl<'a> Rivals<'a> {
    fn new(program: &'static Program, original: Option<PathBuf>, goodput: &'a Path) -> Self {
        let original = original.unwrap_or_else(|| crate::program(program.name));
        let printed = |path: &Path, args: &[&str]| {
            let output = crate::run(Command::new(path).args(args));
            output.stdout + &output.stderr
        };
        let flags = help::flags(&(printed(&original, &["-h"]) + program.more_help));
        assert!(flags.len() > 30, "the help of {} has only {flags:?}", original.display());
        let help = Vec::from_iter(
            printed(goodput, &[program.name, "-h"]).split_whitespace().map(String::from),
        )
        .join(" ");
        for listed in program.differences.iter().map(|difference| difference.listed) {
            assert!(help.contains(listed), "`goodput {} -h` does not list: {listed}", program.name);
        }
        let files = TempDir::new().expect("creating a temporary folder");
        fs::write(files.path().join("input"), "0123456789".repeat(30_000)).expect("writing a file");
        (program.prepare)(files.path());
        let version = printed(&original, &[program.version_flag]);
        let version = version.lines().next().unwrap_or_default().to_owned();
        Self { program, original, goodput, version, flags, files }
    }

    fn line(&self, seed: u64) -> Line {
        Line::draw(self.program, &self.flags, seed)
    }

    fn judge(&self, seed: u64) -> Verdict {
        let line = &self.line(seed);
        let run = |goodput| Trial::run(line, &self.original, goodput, self.files.path());
        let (original, drop_in) = thread::scope(|scope| {
            let original = scope.spawn(|| run(None));
            let drop_in = run(Some(self.goodput));
            (original.join().expect("running the original"), drop_in)
        });
        let ran = !original.failed();
        let mut pair = Pair { line, version: &self.version, original, drop_in };
        let mut listed = Vec::new();
        for difference in self.program.differences {
            let before = pair.differences().len();
            (difference.excuse)(&mut pair);
            listed.extend((pair.differences().len() < before).then_some(difference.listed));
        }
        let left = pair.differences();
        let failure = (!left.is_empty()).then(|| {
            let transcripts = [pair.original.transcript, pair.drop_in.transcript];
            (format!("{line}\n    {}", left.join("\n    ")), transcripts.join("\n"))
        });
        Verdict { seed, ran, listed, failure }
    }

    /// A busy machine, or a race in an original, can change what is printed. So a line that
    /// differs is run again, with fewer beside it. Also returns how many were.
    fn judge_all(&self, seeds: &[u64], jobs: usize) -> (Vec<Verdict>, usize) {
        let round = |seeds: &[u64], jobs| {
            let verdicts = Mutex::new(Vec::new());
            side_by_side(seeds, jobs, |seed| {
                let verdict = self.judge(*seed);
                verdicts.lock().unwrap().push(verdict);
            });
            verdicts.into_inner().unwrap()
        };
        let (mut verdicts, failed): (Vec<_>, Vec<_>) =
            round(seeds, jobs).into_iter().partition(|verdict| verdict.failure.is_none());
        let again = Vec::from_iter(failed.iter().map(|verdict| verdict.seed));
        verdicts.extend(round(&again, jobs.div_ceil(2)));
        verdicts.sort_by_key(|verdict| verdict.seed);
        (verdicts, again.len())
    }

    /// Prints the failures and the counts, and returns whether all passed.
    fn report(&self, options: &Options) -> bool {
        let (verdicts, reruns) = self.judge_all(&options.seeds, options.jobs);
        for verdict in &verdicts {
            let Some((differences, transcript)) = &verdict.failure else { continue };
            println!("{differences}");
            if let Some(folder) = &options.keep {
                let path = folder.join(format!("{}-{}.txt", self.program.name, verdict.seed));
                let write = |()| fs::write(path, format!("{differences}\n\n{transcript}"));
                fs::create_dir_all(folder).and_then(write).expect("keeping a failure");
            }
        }
        let count = |fits: &dyn Fn(&Verdict) -> bool| verdicts.iter().filter(|v| fits(v)).count();
        let failed = count(&|verdict| verdict.failure.is_some());
        let mut table = Table::new([self.version.as_str(), "Lines"]);
        let mut row = |title: &str, lines: usize| table.row([title.into(), lines.to_string()]);
        row("Drawn", verdicts.len());
        row("Taken by the original", count(&|verdict| verdict.ran));
        row("Run a second time", reruns);
        row("With an unlisted difference", failed);
        for listed in self.program.differences.iter().map(|difference| difference.listed) {
            row(&format!("\"{listed}\""), count(&|verdict| verdict.listed.contains(&listed)));
        }
        println!("\n{table}\n");
        failed == 0
    }
}

/// The command. `built` is the goodput to judge unless the arguments name another.
pub fn main(built: Option<PathBuf>) -> ExitCode {
    let options = Options::from_args(built).inspect_err(|error| eprintln!("{error}"));
    let Some(options) = options.as_ref().ok().filter(|options| !options.seeds.is_empty()) else {
        eprintln!("{USAGE}");
        return ExitCode::from(if options.is_ok() { 0 } else { 2 });
    };
    let mut passed = true;
    for (program, original) in PROGRAMS.into_iter().zip(options.originals.clone()) {
        if options.only.as_ref().is_some_and(|name| name != program.name) {
            continue;
        }
        let rivals = Rivals::new(program, original, &options.goodput);
        match options.list {
            true => options.seeds.iter().for_each(|seed| println!("{}", rivals.line(*seed))),
            false => passed &= rivals.report(options),
        }
    }
    if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// For tests: panics if one of these lines shows a difference from the installed original that
/// is not listed.
pub fn check(goodput: &Goodput, name: &str, seeds: impl IntoIterator<Item = u64>) {
    let program = PROGRAMS.into_iter().find(|program| program.name == name).expect("a drop-in");
    let seeds = Vec::from_iter(seeds);
    let (verdicts, _) = Rivals::new(program, None, goodput.binary()).judge_all(&seeds, 16);
    assert!(verdicts.iter().any(|verdict| verdict.ran), "{name} ran none of the lines");
    let failures = verdicts.into_iter().filter_map(|verdict| verdict.failure);
    let failures =
        Vec::from_iter(failures.map(|(differences, printed)| differences + "\n" + &printed));
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}
