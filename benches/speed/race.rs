//! Trials that find the best peers, interleaved rounds against those, and the ratios.

use crate::{
    contender::{Contender, Sample, Samples},
    ratio::{Ratio, Target},
};
use analysis::stats::median;
use lab::bench::{Options, Report, Table};
use model::units::three_digits;
use std::{collections::BTreeMap, fs, path::PathBuf};

/// A folder that keeps every sample, so that a later sitting adds to the earlier ones.
const POOL: &str = "GOODPUT_BENCH_POOL";
/// So many peers are left once each has had so many trials.
const CUTS: [(usize, usize); 2] = [(5, 1), (2, 4)];

/// What a race compares.
#[derive(Clone, Copy, PartialEq)]
pub enum Score {
    Gigabits,
    /// Of so many bytes.
    Datagrams(u32),
    Transactions,
    /// CPU time of both ends for each byte. Less is better.
    Cost,
}

impl Score {
    fn of(self, sample: &Sample) -> f64 {
        match self {
            Self::Gigabits => sample.rate / 1e9,
            Self::Datagrams(bytes) => sample.rate / 8e6 / f64::from(bytes),
            Self::Transactions => sample.rate / 1e3,
            Self::Cost => sample.cpu_seconds.expect("CPU times").iter().sum(),
        }
    }

    fn unit(self) -> &'static str {
        match self {
            Self::Gigabits => "Gbit/s",
            Self::Datagrams(_) => "million/s",
            Self::Transactions => "thousand/s",
            Self::Cost => "CPU s/GB",
        }
    }
}

pub struct Race<'a> {
    score: Score,
    contenders: Vec<Contender<'a>>,
    comparisons: Vec<Comparison>,
}

#[derive(Clone, Copy)]
pub struct Entry(usize);

struct Comparison {
    ours: Entry,
    /// Only the best of them counts.
    theirs: Vec<Entry>,
    target: Option<Target>,
}

fn median_of(values: impl Iterator<Item = f64>) -> Option<f64> {
    median(&Vec::from_iter(values))
}

impl<'a> Race<'a> {
    pub fn new(score: Score) -> Self {
        Self { score, contenders: Vec::new(), comparisons: Vec::new() }
    }

    pub fn enter(&mut self, contender: Contender<'a>) -> Entry {
        self.contenders.push(contender);
        Entry(self.contenders.len() - 1)
    }

    /// Sets `ours` against whichever of `theirs` proves best.
    pub fn compare(
        &mut self,
        ours: Entry,
        theirs: impl IntoIterator<Item = Contender<'a>>,
        target: Option<Target>,
    ) {
        let theirs = theirs.into_iter().map(|contender| self.enter(contender)).collect();
        self.comparisons.push(Comparison { ours, theirs, target });
    }

    pub fn compare_entries(&mut self, ours: Entry, theirs: Entry, target: Target) {
        self.comparisons.push(Comparison { ours, theirs: vec![theirs], target: Some(target) });
    }

    pub fn run(mut self, case: &str, options: &Options, report: &mut Report) {
        let file =
            std::env::var_os(POOL).map(|folder| PathBuf::from(folder).join(format!("{case}.json")));
        let earlier = file.as_ref().and_then(|file| fs::read_to_string(file).ok());
        let mut pool: BTreeMap<String, Samples> = earlier.map_or_else(BTreeMap::new, |text| {
            serde_json::from_str(&text).expect("earlier sittings")
        });
        for contender in &mut self.contenders {
            contender.samples = pool.remove(&contender.name).unwrap_or_default();
        }
        for index in 0..self.comparisons.len() {
            self.comparisons[index].theirs =
                self.finalists(self.comparisons[index].theirs.clone(), options.seconds);
        }
        let entries = self.comparisons.iter().flat_map(|one| one.theirs.iter().chain([&one.ours]));
        let running =
            Vec::from_iter(std::collections::BTreeSet::from_iter(entries.map(|entry| entry.0)));
        for round in 0..options.rounds as usize {
            // Each round starts one further on, so that no place in the order favours anyone.
            for turn in 0..running.len() {
                let contender = &mut self.contenders[running[(round + turn) % running.len()]];
                let sample = (contender.measure)(options.seconds);
                contender
                    .samples
                    .rounds
                    .push(sample.unwrap_or_else(|error| panic!("{}: {error}", contender.name)));
            }
        }
        if let Some(file) = file {
            let pool =
                BTreeMap::from_iter(self.contenders.iter().map(|one| (&one.name, &one.samples)));
            fs::write(file, serde_json::to_string(&pool).expect("samples as JSON"))
                .expect("keeping the sitting");
        }
        report.print(self.figures());
        let ratios = self.ratios(report);
        report.print(ratios);
    }

    /// The best first.
    fn sort(&self, entries: &mut [Entry], samples: fn(&Samples) -> &[Sample]) {
        let worse = if self.score == Score::Cost { 1.0 } else { -1.0 };
        let rank = |entry: &Entry| {
            let scores = samples(&self.contenders[entry.0].samples)
                .iter()
                .map(|sample| self.score.of(sample));
            median_of(scores).map_or(f64::INFINITY, |score| worse * score)
        };
        entries.sort_by(|a, b| rank(a).total_cmp(&rank(b)));
    }

    fn finalists(&mut self, mut entries: Vec<Entry>, seconds: u32) -> Vec<Entry> {
        let has_raced = |entry: &Entry| !self.contenders[entry.0].samples.rounds.is_empty();
        if entries.iter().any(has_raced) {
            return entries.into_iter().filter(has_raced).collect();
        }
        for (left, trials) in CUTS {
            for trial in (0..trials).filter(|_| entries.len() > left) {
                for entry in &entries {
                    let Contender { measure, samples, .. } = &mut self.contenders[entry.0];
                    if samples.trials.len() == trial && samples.failure.is_none() {
                        match measure(seconds) {
                            Ok(sample) => samples.trials.push(sample),
                            Err(error) => samples.failure = Some(error),
                        }
                    }
                }
            }
            entries.retain(|entry| self.contenders[entry.0].samples.failure.is_none());
            self.sort(&mut entries, |samples| &samples.trials);
            entries.truncate(left);
        }
        entries
    }

    fn figures(&self) -> Table {
        let unit = self.score.unit();
        let mut table = Table::new([
            "Tool",
            "Runs",
            &format!("Median, {unit}"),
            "Sender CPU s/GB",
            "Receiver CPU s/GB",
        ]);
        for Contender { name, samples: Samples { trials, rounds, failure }, .. } in &self.contenders
        {
            let (runs, samples) = match (failure, rounds.len()) {
                (Some(_), _) => ("failed".into(), trials),
                (_, 0) => (format!("{}, as a trial", trials.len()), trials),
                (_, count) => (count.to_string(), rounds),
            };
            let cell = |pick: &dyn Fn(&Sample) -> Option<f64>| {
                median_of(samples.iter().filter_map(pick)).map_or("-".into(), three_digits)
            };
            let cpu = |end: usize| cell(&|sample| Some(sample.cpu_seconds?[end]));
            table.row([
                name.clone(),
                runs,
                cell(&|sample| Some(self.score.of(sample))),
                cpu(0),
                cpu(1),
            ]);
        }
        table
    }

    fn ratios(&self, report: &mut Report) -> Table {
        let mut table = Ratio::table();
        for Comparison { ours, theirs, target } in &self.comparisons {
            let mut theirs = theirs.clone();
            self.sort(&mut theirs, |samples| &samples.rounds);
            let both = [ours, theirs.first().expect("a peer that ran")]
                .map(|entry| &self.contenders[entry.0]);
            let [ours, best] = both.map(|one| {
                Vec::from_iter(one.samples.rounds.iter().map(|sample| self.score.of(sample)))
            });
            table.row(Ratio::of(&ours, &best).row(
                both.map(|one| one.name.as_str()),
                *target,
                report,
            ));
        }
        table
    }
}
