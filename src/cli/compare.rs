//! `goodput compare`.

use super::{
    Failure, Outcome, OutputArgs, PlanArgs,
    study::{self, RepeatArgs, StudyArgs},
};

const DEFAULT_REPEAT: u32 = 5;

const EXAMPLES: &str = "\
Examples:
  goodput compare ftp://nas/big iperf3://nas iperf2://nas --down --repeat 10
  goodput compare sftp://me@nas nas --bytes 500M --unit MB/s

All targets get the same plan, in the first one's direction unless one is given.";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct CompareArgs {
    /// Two or more targets; the others are compared with the first
    #[arg(value_name = "TARGET", required_unless_present = "resume")]
    targets: Vec<String>,
    #[command(flatten)]
    repeat: RepeatArgs,
    #[command(flatten)]
    plan: PlanArgs,
    #[command(flatten)]
    output: OutputArgs,
}

impl CompareArgs {
    fn asked(&self) -> Result<StudyArgs, Failure> {
        match self.targets.len() {
            1 => Err(Failure::usage("compare needs two targets; for one, use 'test --repeat N'")),
            _ => StudyArgs::new(&self.targets, &self.plan, DEFAULT_REPEAT),
        }
    }

    pub fn run(self) -> Outcome {
        study::run(self.asked(), &self.repeat, &self.output)
    }

    #[cfg(feature = "web")]
    pub fn design(&self) -> Result<model::series::Design, Failure> {
        self.repeat.design(self.asked()?).map_err(Failure::usage)
    }
}
