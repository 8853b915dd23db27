//! `goodput sweep`.

use super::{
    Failure, Outcome, OutputArgs, PlanArgs,
    study::{self, RepeatArgs, StudyArgs},
};
use model::series::Vary;
use runner::study::vary;

const DEFAULT_REPEAT: u32 = 3;

const EXAMPLES: &str = "\
Examples:
  goodput sweep nas --vary window=8K..2M                  8K, 16K, 32K... 2M, three runs each
  goodput sweep nas --vary streams=1,2,4 --vary direction=up,down
  goodput sweep nas --udp --vary rate=50M..1G --max-loss 1%
  goodput sweep --resume last                             Go on after Ctrl-C";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct SweepArgs {
    /// What to measure; further targets run beside the first, under every setting
    #[arg(value_name = "TARGET", required_unless_present = "resume")]
    targets: Vec<String>,
    /// A setting and its values: a list (streams=1,2,4) or a doubling range (window=8K..2M).
    /// Several are crossed
    #[arg(long, value_name = "NAME=VALUES", value_parser = vary::parse, required_unless_present = "resume")]
    vary: Vec<Vary>,
    #[command(flatten)]
    repeat: RepeatArgs,
    #[command(flatten)]
    plan: PlanArgs,
    #[command(flatten)]
    output: OutputArgs,
}

impl SweepArgs {
    fn asked(&self) -> Result<StudyArgs, Failure> {
        let asked = StudyArgs::new(&self.targets, &self.plan, DEFAULT_REPEAT)?;
        Ok(StudyArgs { vary: self.vary.clone(), ..asked })
    }

    pub fn run(self) -> Outcome {
        study::run(self.asked(), &self.repeat, &self.output)
    }

    #[cfg(feature = "web")]
    pub fn design(&self) -> Result<model::series::Design, Failure> {
        self.repeat.design(self.asked()?).map_err(Failure::usage)
    }
}
