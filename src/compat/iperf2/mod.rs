//! `goodput iperf`: iperf2's command line and output over goodput's client and server.

mod bluetooth;
mod client;
mod lines;
mod options;
#[cfg(test)]
mod options_tests;
mod printer;
mod server;
mod table;
mod values;

pub use table::TABLE;

use super::{
    Environment,
    output::{Output, finish, print_stderr},
};
use options::{Command, parse};
use std::{ffi::OsString, fmt::Display, path::Path, process::ExitCode};

pub fn main(args: Vec<OsString>, environment: Environment) -> ExitCode {
    let args = [options::presets(environment.variable), args].concat();
    let print = |text: String| {
        with_output(None, |output| {
            output.write(&text);
            Ok(ExitCode::SUCCESS)
        })
    };
    match parse(&args) {
        Ok(Command::Help) => print(TABLE.help()),
        Ok(Command::Version) => print(format!("iperf version 2.1.8 ({})\n", model::PROGRAM)),
        Ok(Command::Client(client)) => with_output(client.output.as_deref(), |output| {
            Ok(client::run(&client, output, environment))
        }),
        Ok(Command::Server(server)) => with_output(server.output.as_deref(), |output| {
            server::run(&server, output, environment)
        }),
        Err(error) => fail(format_args!("{error}; see --help")),
    }
}

/// Whatever command line is accepted must make a plan that the native commands accept too.
#[cfg(any(test, fuzzing))]
pub fn check_flags(args: &[OsString]) {
    if let Ok(Command::Client(client)) = parse(args) {
        let model::Request { target, plan, .. } = &client.request;
        assert_eq!(model::settings::validate(target, plan), Ok(()), "{args:?}");
    }
}

fn with_output(
    path: Option<&Path>,
    run: impl FnOnce(&Output) -> Result<ExitCode, String>,
) -> ExitCode {
    match Output::open(path) {
        Ok(output) => finish(&output, run(&output).unwrap_or_else(fail)),
        Err(error) => fail(os::describe(&error)),
    }
}

fn fail(reason: impl Display) -> ExitCode {
    print_stderr(format!("iperf: {reason}"));
    ExitCode::FAILURE
}
