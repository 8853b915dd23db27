//! Interleaved runs of several contenders, and the ratios between them.

use crate::Pair;
use analysis::stats::{median, summarize};
use lab::bench::{Load, Options, Reading, Report, Table, Tool};
use model::units::three_digits;

#[derive(Clone, Copy)]
pub enum Unit {
    Gigabits,
    MillionDatagrams,
}

pub struct Race<'a> {
    unit: Unit,
    contenders: Vec<Contender<'a>>,
    comparisons: Vec<Comparison>,
}

struct Contender<'a> {
    name: String,
    tool: Tool,
    load: Load,
    pair: &'a Pair,
    readings: Vec<Reading>,
}

#[derive(Clone, Copy)]
pub struct Entry(usize);

struct Comparison {
    ours: Entry,
    theirs: Entry,
    target: Option<f64>,
}

impl<'a> Race<'a> {
    pub fn new(unit: Unit) -> Self {
        Self { unit, contenders: Vec::new(), comparisons: Vec::new() }
    }

    pub fn enter(&mut self, tool: Tool, load: Load, pair: &'a Pair) -> Entry {
        let mut name = tool.name();
        if !load.client_flags.is_empty() {
            name += &format!(" `{}`", load.client_flags);
        }
        if !pair.offloads {
            name += ", offloads off";
        }
        self.contenders.push(Contender { name, tool, load, pair, readings: Vec::new() });
        Entry(self.contenders.len() - 1)
    }

    pub fn compare(&mut self, ours: Entry, theirs: Entry, target: Option<f64>) {
        self.comparisons.push(Comparison { ours, theirs, target });
    }

    pub fn run(mut self, options: &Options, report: &mut Report) {
        let count = self.contenders.len();
        for round in 0..options.rounds as usize {
            eprintln!("round {} of {}", round + 1, options.rounds);
            // Each round starts one further on, so that no place in the order favours anyone.
            for turn in 0..count {
                self.contenders[(round + turn) % count].measure(options.seconds);
            }
        }
        report.print(format!("Rounds: {}, of {} s each.", options.rounds, options.seconds));
        report.print(self.rates(options.seconds));
        let ratios = self.ratios(report);
        report.print(ratios);
    }

    fn rates(&self, seconds: u32) -> Table {
        let unit = match self.unit {
            Unit::Gigabits => "Median, Gbit/s",
            Unit::MillionDatagrams => "Median, million/s",
        };
        let mut table = Table::new(["Tool", unit, "Range", "Sender CPU s/GB", "Receiver CPU s/GB"]);
        for Contender { name, load, readings, .. } in &self.contenders {
            let bits_in_unit = match self.unit {
                Unit::Gigabits => 1e9,
                Unit::MillionDatagrams => 8e6 * f64::from(load.datagram_bytes.expect("UDP")),
            };
            let rates: Vec<_> = readings.iter().map(|r| r.bits_per_second / bits_in_unit).collect();
            let rates = summarize(&rates).expect("at least one round");
            let cost = |cpu_seconds: fn(&Reading) -> f64| {
                let gigabytes = |r: &Reading| r.bits_per_second * f64::from(seconds) / 8e9;
                let costs: Vec<_> =
                    readings.iter().map(|r| cpu_seconds(r) / gigabytes(r)).collect();
                three_digits(median(&costs).expect("at least one round"))
            };
            table.row([
                name.clone(),
                three_digits(rates.median),
                format!("{}-{}", three_digits(rates.min), three_digits(rates.max)),
                cost(|reading| reading.sender_cpu_seconds),
                cost(|reading| reading.receiver_cpu_seconds),
            ]);
        }
        table
    }

    fn ratios(&self, report: &mut Report) -> Table {
        let mut table = Table::new(["This", "Against", "Ratio", "95% interval", "Target"]);
        for Comparison { ours, theirs, target } in &self.comparisons {
            let (ours, theirs) = (&self.contenders[ours.0], &self.contenders[theirs.0]);
            let (ratio, interval) = ratio(&ours.readings, &theirs.readings);
            let is_level = interval.is_some_and(|[low, high]| low <= 1.0 && 1.0 <= high);
            let verdict = target.map(|target| {
                // Level is no miss where the target is only to keep up.
                let met = if is_level { target <= 1.0 } else { ratio >= target };
                let what = format!("{target}× for {} against {}", ours.name, theirs.name);
                format!("{target:.1}× {}", report.verdict(&what, met))
            });
            table.row([
                ours.name.clone(),
                theirs.name.clone(),
                format!("{ratio:.2}×{}", if is_level { ", level" } else { "" }),
                interval.map_or("-".into(), |[low, high]| format!("{low:.2}-{high:.2}")),
                verdict.unwrap_or("-".into()),
            ]);
        }
        table
    }
}

impl Contender<'_> {
    fn measure(&mut self, seconds: u32) {
        let load = Load { seconds, ..self.load };
        match self.tool.measure(&self.pair.client, &self.pair.server, &load) {
            Ok(reading) => self.readings.push(reading),
            Err(error) => panic!("{}: {error}", self.name),
        }
    }
}

/// The geometric mean of the ratios within each round, which cancels the machine's drift, and its
/// confidence interval. One round gives none.
fn ratio(ours: &[Reading], theirs: &[Reading]) -> (f64, Option<[f64; 2]>) {
    let pairs = ours.iter().zip(theirs);
    let logs: Vec<_> = pairs.map(|(a, b)| (a.bits_per_second / b.bits_per_second).ln()).collect();
    let summary = summarize(&logs).expect("at least one round");
    (summary.mean.exp(), summary.ci95.map(|interval| interval.map(f64::exp)))
}
