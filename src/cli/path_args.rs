//! The plan flags that make sense where goodput chooses the tests.

use super::{Failure, PlanArgs};
use clap::{ArgMatches, Command};
use model::{
    Request, Target,
    settings::{Flags, SETTINGS, Settings},
};

#[derive(Debug, Clone)]
pub struct PathArgs<F> {
    pub settings: Settings,
    flags: std::marker::PhantomData<F>,
}

impl<F: Flags> PathArgs<F> {
    /// The other flags are known to the parser, so that they can be refused with a reason.
    pub fn check(&self) -> Result<(), Failure> {
        F::check(&self.settings).map_err(Failure::usage)
    }

    /// The request for `target`, without the settings in `left_out`.
    pub fn request(&self, target: Target, left_out: &[&str]) -> Result<Request, Failure> {
        self.settings.request_without(target, left_out).map_err(Failure::usage)
    }
}

impl<F: Flags> clap::Args for PathArgs<F> {
    fn augment_args(command: Command) -> Command {
        SETTINGS.iter().fold(PlanArgs::augment_args(command), |command, setting| {
            let help = F::OWN.iter().find(|(name, _)| *name == setting.name).and_then(|own| own.1);
            command.mut_arg(setting.name, |arg| {
                arg.hide(!F::applies(setting.name)).help(help.unwrap_or(setting.help))
            })
        })
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<F> clap::FromArgMatches for PathArgs<F> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let settings = PlanArgs::from_arg_matches(matches)?.settings;
        Ok(Self { settings, flags: std::marker::PhantomData })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|args| *self = args)
    }
}
