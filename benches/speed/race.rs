//! Interleaved runs of several contenders, and the ratios between them.

use crate::{
    Pair,
    ratio::{Ratio, Target},
};
use analysis::stats::{median, summarize};
use lab::bench::{Load, Options, Reading, Report, Table, Tool};
use model::units::three_digits;

/// What a race compares.
#[derive(Clone, Copy, PartialEq)]
pub enum Score {
    Gigabits,
    MillionDatagrams,
    /// CPU time of both ends for each byte. Less is better.
    Cost,
}

pub struct Race<'a> {
    score: Score,
    contenders: Vec<Contender<'a>>,
    comparisons: Vec<Comparison>,
}

struct Contender<'a> {
    name: String,
    /// The client, which sends, and the server.
    tools: [Tool; 2],
    load: Load,
    pair: &'a Pair,
    readings: Vec<Reading>,
}

#[derive(Clone, Copy)]
pub struct Entry(usize);

struct Comparison {
    ours: Entry,
    /// Only the best of them counts.
    theirs: Vec<Entry>,
    target: Option<Target>,
}

impl<'a> Race<'a> {
    pub fn new(score: Score) -> Self {
        Self { score, contenders: Vec::new(), comparisons: Vec::new() }
    }

    pub fn enter(&mut self, tool: Tool, load: Load, pair: &'a Pair) -> Entry {
        self.enter_both([tool.clone(), tool], load, pair)
    }

    pub fn enter_both(&mut self, tools: [Tool; 2], load: Load, pair: &'a Pair) -> Entry {
        let [mut name, server] = tools.each_ref().map(Tool::name);
        if server != name {
            name += &format!(" to {server}");
        }
        if !load.client_flags.is_empty() {
            name += &format!(" `{}`", load.client_flags);
        }
        if !load.server_flags.is_empty() && load.server_flags != load.client_flags {
            name += &format!(", server `{}`", load.server_flags);
        }
        if !pair.offloads {
            name += ", offloads off";
        }
        self.contenders.push(Contender { name, tools, load, pair, readings: Vec::new() });
        Entry(self.contenders.len() - 1)
    }

    /// Tells apart two builds of one tool.
    pub fn prefix_name(&mut self, entry: Entry, prefix: &str) {
        self.contenders[entry.0].name.insert_str(0, prefix);
    }

    /// Sets `ours` against whichever of `theirs` has the best median.
    pub fn compare(&mut self, ours: Entry, theirs: &[Entry], target: Option<Target>) {
        if !theirs.is_empty() {
            self.comparisons.push(Comparison { ours, theirs: theirs.to_vec(), target });
        }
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
        report.print(self.rates());
        let ratios = self.ratios(report);
        report.print(ratios);
    }

    fn rates(&self) -> Table {
        let in_datagrams = self.score == Score::MillionDatagrams;
        let unit = if in_datagrams { "Median, million/s" } else { "Median, Gbit/s" };
        let mut table = Table::new(["Tool", unit, "Range", "Sender CPU s/GB", "Receiver CPU s/GB"]);
        for contender in &self.contenders {
            let bits_in_unit = match contender.load.datagram_bytes {
                Some(bytes) if in_datagrams => 8e6 * f64::from(bytes),
                _ => 1e9,
            };
            let rates: Vec<_> = contender.rates().iter().map(|rate| rate / bits_in_unit).collect();
            let rates = summarize(&rates).expect("at least one round");
            let cost = |cpu_seconds| format!("{:.3}", median_of(&contender.costs(cpu_seconds)));
            table.row([
                contender.name.clone(),
                three_digits(rates.median),
                format!("{}-{}", three_digits(rates.min), three_digits(rates.max)),
                cost(|reading| reading.sender_cpu_seconds),
                cost(|reading| reading.receiver_cpu_seconds),
            ]);
        }
        table
    }

    fn scores(&self, entry: Entry) -> Vec<f64> {
        let contender = &self.contenders[entry.0];
        match self.score {
            Score::Cost => contender.costs(|r| r.sender_cpu_seconds + r.receiver_cpu_seconds),
            _ => contender.rates(),
        }
    }

    fn ratios(&self, report: &mut Report) -> Table {
        let mut table = Ratio::table();
        let better = if self.score == Score::Cost { -1.0 } else { 1.0 };
        let rank = |entry: &Entry| better * median_of(&self.scores(*entry));
        for Comparison { ours, theirs, target } in &self.comparisons {
            let best = theirs.iter().max_by(|a, b| rank(a).total_cmp(&rank(b))).expect("a peer");
            let names = [ours, best].map(|entry| self.contenders[entry.0].name.as_str());
            let ratio = Ratio::of(&self.scores(*ours), &self.scores(*best));
            table.row(ratio.row(names, *target, report));
        }
        table
    }
}

impl Contender<'_> {
    fn measure(&mut self, seconds: u32) {
        self.load.seconds = seconds;
        let [client, server] = &self.tools;
        match client.measure_against(server, &self.pair.client, &self.pair.server, &self.load) {
            Ok(reading) => self.readings.push(reading),
            Err(error) => panic!("{}: {error}", self.name),
        }
    }

    fn rates(&self) -> Vec<f64> {
        self.readings.iter().map(|reading| reading.bits_per_second).collect()
    }

    /// CPU seconds for each gigabyte delivered.
    fn costs(&self, cpu_seconds: fn(&Reading) -> f64) -> Vec<f64> {
        let gigabytes = |r: &Reading| r.bits_per_second * f64::from(self.load.seconds) / 8e9;
        self.readings.iter().map(|r| cpu_seconds(r) / gigabytes(r)).collect()
    }
}

fn median_of(values: &[f64]) -> f64 {
    median(values).expect("at least one round")
}
