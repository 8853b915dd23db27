//! The flags that give each protocol its port, made from the table of targets.

use clap::{Arg, ArgMatches, Command, value_parser};
use model::Scheme;

pub struct PortArgs(pub Vec<(Scheme, u16)>);

impl clap::Args for PortArgs {
    fn augment_args(command: Command) -> Command {
        let ports = Scheme::served().map(|(scheme, server)| {
            Arg::new(server.port_flag)
                .long(server.port_flag)
                .short((scheme == Scheme::default()).then_some('p'))
                .value_name("N")
                .value_parser(value_parser!(u16))
                .help(format!("{} [default: {}]", server.port_help, scheme.default_port()))
        });
        let channel = Arg::new(Scheme::Rfcomm.name())
            .long(Scheme::Rfcomm.name())
            .value_name("CHANNEL")
            .value_parser(model::bluetooth::parse_channel)
            .help("Also listen on this Bluetooth RFCOMM channel, from 1 to 30");
        command.args(ports).arg(channel)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for PortArgs {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let ports = Scheme::served().map(|(scheme, server)| {
            (scheme, matches.get_one(server.port_flag).copied().unwrap_or(scheme.default_port()))
        });
        let channel = matches.get_one::<u8>(Scheme::Rfcomm.name());
        Ok(Self(ports.chain(channel.map(|channel| (Scheme::Rfcomm, (*channel).into()))).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|parsed| *self = parsed)
    }
}
