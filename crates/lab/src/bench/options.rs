//! The arguments of a benchmark, so that it can be run in pieces.

use super::Tool;
use lexopt::prelude::*;
use std::{env, path::PathBuf, process::exit};

#[derive(Debug, Clone)]
pub struct Options {
    pub rounds: u32,
    /// Whole seconds, since iperf3 takes no others.
    pub seconds: u32,
    cases: Vec<String>,
}

impl Options {
    /// Reads `[CASE]... [--rounds N] [--seconds N]`, given the defaults. Exits on wrong usage, and
    /// also when there are no arguments at all: `cargo bench` passes `--bench`, `cargo test` nothing.
    pub fn from_args(cases: &[&str], rounds: u32, seconds: u32) -> Self {
        let usage = format!(
            "Arguments: [CASE]... [--rounds N] [--seconds N]; --bench alone runs every case\n\
             Defaults: {rounds} rounds of {seconds} s\nCases: {}\n\
             A case's first words stand for all the cases that begin with them.",
            cases.join(", ")
        );
        let mut options = Self { rounds, seconds, cases: Vec::new() };
        match options.read(cases) {
            Ok(true) => options,
            Ok(false) => {
                eprintln!("{usage}");
                exit(0)
            }
            Err(error) => {
                eprintln!("{error}\n{usage}");
                exit(2)
            }
        }
    }

    /// Whether there is anything to run.
    fn read(&mut self, cases: &[&str]) -> Result<bool, lexopt::Error> {
        let mut parser = lexopt::Parser::from_env();
        let positive = |text: std::ffi::OsString| text.parse::<std::num::NonZeroU32>();
        while let Some(argument) = parser.next()? {
            match argument {
                Long("bench") => {}
                Long("help") | Short('h') => return Ok(false),
                Long("rounds") => self.rounds = positive(parser.value()?)?.get(),
                Long("seconds") => self.seconds = positive(parser.value()?)?.get(),
                Value(name) => {
                    let name = name.string()?;
                    if !cases.iter().any(|case| selects(&name, case)) {
                        return Err(format!("there is no case '{name}'").into());
                    }
                    self.cases.push(name);
                }
                other => return Err(other.unexpected()),
            }
        }
        Ok(env::args_os().len() > 1)
    }

    pub fn wants(&self, case: &str) -> bool {
        self.cases.is_empty() || self.cases.iter().any(|name| selects(name, case))
    }

    /// A newer iperf3 to measure as well, if `GOODPUT_BENCH_IPERF3` names one.
    pub fn newer_iperf3(&self) -> Option<Tool> {
        path_in("GOODPUT_BENCH_IPERF3").map(Tool::Iperf3)
    }

    pub fn newer_iperf2(&self) -> Option<Tool> {
        path_in("GOODPUT_BENCH_IPERF2").map(Tool::Iperf2)
    }

    pub fn newer_nuttcp(&self) -> Option<Tool> {
        path_in("GOODPUT_BENCH_NUTTCP").map(Tool::Nuttcp)
    }

    pub fn riperf3(&self) -> Option<Tool> {
        path_in("GOODPUT_BENCH_RIPERF3").map(Tool::Iperf3)
    }

    pub fn xfr(&self) -> Option<Tool> {
        path_in("GOODPUT_BENCH_XFR").map(Tool::Xfr)
    }
}

/// The cases to draw, if `GOODPUT_BENCH_SEEDS` names them.
pub fn seeds() -> Option<std::ops::Range<u64>> {
    let text = env::var("GOODPUT_BENCH_SEEDS").ok()?;
    let range =
        text.split_once("..").and_then(|(from, to)| Some(from.parse().ok()?..to.parse().ok()?));
    Some(range.expect("GOODPUT_BENCH_SEEDS is a range such as 0..200"))
}

pub(crate) fn path_in(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from)
}

fn selects(name: &str, case: &str) -> bool {
    case.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
}

#[cfg(test)]
mod tests {
    use super::selects;

    #[test]
    fn a_name_selects_whole_words_only() {
        assert!(selects("udp", "udp-64") && selects("udp-64", "udp-64"));
        assert!(!selects("rate-10", "rate-100M") && !selects("udp-64", "udp"));
    }
}
