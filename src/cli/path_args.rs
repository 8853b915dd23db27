//! The plan flags that make sense where goodput chooses the tests.

use super::{Failure, PlanArgs};
use clap::{ArgMatches, Command};
use model::{
    Request, Target,
    settings::{SETTINGS, Settings},
};

/// Those that say how to reach the target and how its sockets are set.
const SHARED: [&str; 17] = [
    "up",
    "down",
    "timeout",
    "window",
    "congestion",
    "dscp",
    "data-port",
    "ipv4",
    "ipv6",
    "bind",
    "device",
    "affinity",
    "exclusive",
    "retry",
    "username",
    "server-key",
    "pkcs1-padding",
];

/// A command's choice of further plan flags, with the help that they have there.
pub trait Flags {
    const COMMAND: &str;
    const OWN: &[(&str, Option<&str>)];
    /// Those of the shared flags that it has no use for.
    const NOT_SHARED: &[&str] = &[];
    /// Why the other flags do not apply.
    const REASON: &str = "chooses its own tests";
}

#[derive(Debug, Clone)]
pub struct PathArgs<F> {
    pub settings: Settings,
    flags: std::marker::PhantomData<F>,
}

impl<F: Flags> PathArgs<F> {
    fn applies(name: &str) -> bool {
        (SHARED.contains(&name) && !F::NOT_SHARED.contains(&name))
            || F::OWN.iter().any(|(own, _)| *own == name)
    }

    /// The other flags are known to the parser, so that they can be refused with a reason.
    pub fn check(&self) -> Result<(), Failure> {
        match self.settings.iter().find(|(name, _)| !Self::applies(name)) {
            Some((name, _)) => Err(Failure::usage(format_args!(
                "--{name} does not apply to {0}, which {1}; see 'goodput {0} --help'",
                F::COMMAND,
                F::REASON
            ))),
            None => Ok(()),
        }
    }

    /// The request for `target`, without the settings in `left_out`.
    pub fn request(&self, target: Target, left_out: &[&str]) -> Result<Request, Failure> {
        let mut settings = self.settings.clone();
        left_out.iter().for_each(|name| settings.remove(name));
        settings.request(target).map_err(Failure::usage)
    }
}

impl<F: Flags> clap::Args for PathArgs<F> {
    fn augment_args(command: Command) -> Command {
        SETTINGS.iter().fold(PlanArgs::augment_args(command), |command, setting| {
            let help = F::OWN.iter().find(|(name, _)| *name == setting.name).and_then(|own| own.1);
            command.mut_arg(setting.name, |arg| {
                arg.hide(!Self::applies(setting.name)).help(help.unwrap_or(setting.help))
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
