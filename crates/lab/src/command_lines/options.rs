//! The command's arguments.

use super::PROGRAMS;
use crate::{bench::path_in, comparison::seeds};
use lexopt::prelude::*;
use std::{num::NonZeroUsize, path::PathBuf};

pub(super) const USAGE: &str = "\
Arguments: --seeds A..B | --seeds A,B,C [OPTIONS]
  --seeds A..B     The lines of these seeds, from A up to but without B, for each program
  --only NAME      Only this program: iperf3, iperf or nuttcp
  --goodput PATH   The binary to judge [default: GOODPUT_BENCH_BINARY, or the one just built]
  --iperf3 PATH    The original [default: GOODPUT_BENCH_IPERF3, or the installed one]; also
                   --iperf2 and --nuttcp
  --jobs N         The most lines at once [default: 12]
  --keep FOLDER    Write there what the programs printed for each line that fails
  --list           Print each line, and run none";

#[derive(Default)]
pub(super) struct Options {
    pub seeds: Vec<u64>,
    pub only: Option<String>,
    pub goodput: PathBuf,
    /// In the order of `PROGRAMS`.
    pub originals: [Option<PathBuf>; 3],
    pub jobs: usize,
    pub keep: Option<PathBuf>,
    pub list: bool,
}

impl Options {
    pub fn from_args(built: Option<PathBuf>) -> Result<Self, lexopt::Error> {
        const ORIGINALS: [&str; 3] = ["iperf3", "iperf2", "nuttcp"];
        let variable = |name: &str| path_in(&format!("GOODPUT_BENCH_{}", name.to_uppercase()));
        let mut goodput = variable("binary").or(built);
        let mut options = Self { originals: ORIGINALS.map(variable), jobs: 12, ..Self::default() };
        let mut parser = lexopt::Parser::from_env();
        while let Some(argument) = parser.next()? {
            let original = ORIGINALS.iter().position(|name| argument == Long(name));
            match (argument, original) {
                (_, Some(index)) => options.originals[index] = Some(parser.value()?.into()),
                (Long("bench" | "help") | Short('h'), _) => {}
                (Long("seeds"), _) => options.seeds.extend(parser.value()?.parse_with(seeds)?),
                (Long("only"), _) => options.only = Some(parser.value()?.string()?),
                (Long("goodput"), _) => goodput = Some(parser.value()?.into()),
                (Long("jobs"), _) => options.jobs = parser.value()?.parse::<NonZeroUsize>()?.get(),
                (Long("keep"), _) => options.keep = Some(parser.value()?.into()),
                (Long("list"), _) => options.list = true,
                (other, _) => return Err(other.unexpected()),
            }
        }
        if options.only.as_ref().is_some_and(|name| PROGRAMS.iter().all(|p| p.name != name)) {
            return Err("--only takes iperf3, iperf or nuttcp".into());
        }
        options.goodput = goodput.ok_or("name the binary to judge with --goodput")?;
        // The programs run in folders of their own.
        for path in options.originals.iter_mut().flatten().chain([&mut options.goodput]) {
            let missing = format!("there is no program at {}", path.display());
            *path = path.canonicalize().map_err(|_| missing)?;
        }
        Ok(options)
    }
}
