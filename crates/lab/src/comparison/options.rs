//! The comparison's arguments.

use super::{Case, commands::Programs};
use crate::{Goodput, bench::path_in};
use lexopt::prelude::*;
use std::{fs, path::PathBuf};

pub(super) const USAGE: &str = "\
Arguments: [--seeds A..B | --seeds A,B,C]... [--scenario FILE]... [OPTIONS]
  --seeds A..B     The cases of these seeds, from A up to but without B
  --scenario FILE  A case that was printed or kept
  --goodput PATH   The binary to judge [default: GOODPUT_BENCH_BINARY, or the one just built]
  --iperf3 PATH    The newest iperf3 [default: GOODPUT_BENCH_IPERF3]; also --iperf2 and --nuttcp
  --jobs N         The most cases at once [default: 8 for each core]
  --keep FOLDER    Write each failure's scenario, and what its programs printed, there
  --no-rerun       Count a disturbed case apart at once, without running it again alone
  --list           Print each case on a line, and run none";

pub(super) struct Options {
    /// With their names.
    pub cases: Vec<(String, Case)>,
    pub programs: Programs,
    pub jobs: usize,
    pub keep: Option<PathBuf>,
    pub rerun: bool,
    pub list: bool,
}

impl Options {
    pub fn from_args(built: Option<PathBuf>) -> Result<Self, lexopt::Error> {
        let mut goodput = path_in("GOODPUT_BENCH_BINARY").or(built);
        let mut newest =
            ["IPERF3", "IPERF2", "NUTTCP"].map(|name| path_in(&format!("GOODPUT_BENCH_{name}")));
        let mut jobs = 8 * super::cpu_budget::cores();
        let (mut cases, mut keep, mut rerun, mut list) = (Vec::new(), None, true, false);
        let mut parser = lexopt::Parser::from_env();
        while let Some(argument) = parser.next()? {
            match argument {
                Long("bench" | "help") | Short('h') => {}
                Long("seeds") => {
                    let seeds = parser.value()?.parse_with(seeds)?;
                    cases.extend(
                        seeds.into_iter().map(|seed| (format!("seed {seed}"), Case::draw(seed))),
                    );
                }
                Long("scenario") => {
                    let path = parser.value()?.string()?;
                    let text = fs::read_to_string(&path).map_err(|error| error.to_string());
                    let case = text.and_then(|text| Case::parse(&text));
                    cases.push((path.clone(), case.map_err(|error| format!("{path}: {error}"))?));
                }
                Long("goodput") => goodput = Some(parser.value()?.into()),
                Long("iperf3") => newest[0] = Some(parser.value()?.into()),
                Long("iperf2") => newest[1] = Some(parser.value()?.into()),
                Long("nuttcp") => newest[2] = Some(parser.value()?.into()),
                Long("jobs") => jobs = parser.value()?.parse::<std::num::NonZeroUsize>()?.get(),
                Long("keep") => keep = Some(parser.value()?.into()),
                Long("no-rerun") => rerun = false,
                Long("list") => list = true,
                other => return Err(other.unexpected()),
            }
        }
        if let Some(path) = newest.iter().chain([&goodput]).flatten().find(|path| !path.is_file()) {
            return Err(format!("there is no program at {}", path.display()).into());
        }
        if goodput.is_none() && !list && !cases.is_empty() {
            return Err("name the binary to judge with --goodput".into());
        }
        let programs = Programs { goodput: Goodput::new(goodput.unwrap_or_default()), newest };
        Ok(Self { cases, programs, jobs, keep, rerun, list })
    }
}

pub(crate) fn seeds(text: &str) -> Result<Vec<u64>, String> {
    let number = |text: &str| text.parse::<u64>().map_err(|_| format!("'{text}' is not a seed"));
    match text.split_once("..") {
        Some((first, end)) if number(first)? < number(end)? => {
            Ok((number(first)?..number(end)?).collect())
        }
        Some(_) => Err("the range is empty".into()),
        None => text.split(',').map(number).collect(),
    }
}
