//! The flags that every measuring command shares.

use clap::{Arg, ArgAction, ArgMatches, Command, error::ErrorKind};
use model::settings::{SETTINGS, Settings};

/// A flag for each entry of the model's table of settings.
#[derive(Debug, Clone, Default)]
pub struct PlanArgs {
    pub settings: Settings,
}

impl clap::Args for PlanArgs {
    fn augment_args(command: Command) -> Command {
        command.args(SETTINGS.iter().map(|setting| {
            let arg = Arg::new(setting.name)
                .long(setting.name)
                .short(setting.short)
                .help(setting.help)
                .help_heading(setting.heading);
            match setting.value {
                Some(name) if setting.optional => arg
                    .value_name(name)
                    .action(ArgAction::Append)
                    .num_args(0..=1)
                    .require_equals(true)
                    .default_missing_value(""),
                Some(name) => {
                    arg.value_name(name).action(ArgAction::Append).allow_negative_numbers(true)
                }
                None => arg.action(ArgAction::SetTrue).overrides_with(setting.name),
            }
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for PlanArgs {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut args = Self::default();
        args.update_from_arg_matches(matches).map(|()| args)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        for setting in SETTINGS {
            let values: Vec<&str> = match setting.value {
                Some(_) => matches
                    .get_many::<String>(setting.name)
                    .into_iter()
                    .flatten()
                    .map(String::as_str)
                    .collect(),
                None => matches.get_flag(setting.name).then_some("").into_iter().collect(),
            };
            for value in values {
                self.settings
                    .set(setting.name, value)
                    .map_err(|error| clap::Error::raw(ErrorKind::ValueValidation, error))?;
            }
        }
        Ok(())
    }
}

#[derive(Debug, Clone, Copy, Default, clap::Args)]
#[command(next_help_heading = "The result")]
pub struct OutputArgs {
    /// Print one JSON document at the end, also after a failure
    #[arg(long, short = 'J', conflicts_with = "json_stream")]
    pub json: bool,
    /// Print each event as a line of JSON as it happens
    #[arg(long)]
    pub json_stream: bool,
    /// Do not keep the result in the history
    #[arg(long)]
    pub no_save: bool,
}

impl OutputArgs {
    pub fn is_text(&self) -> bool {
        !self.json && !self.json_stream
    }
}
