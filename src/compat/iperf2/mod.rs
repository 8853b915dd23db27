//! `goodput iperf`: iperf2's command line and output over goodput's client and server.

mod banner;
mod bluetooth;
mod client;
mod histogram;
mod lines;
mod modes;
mod options;
#[cfg(test)]
mod options_tests;
mod presets;
mod printer;
mod rules;
mod server;
mod table;
mod values;

pub use table::TABLE;

use super::{
    Environment,
    output::{Output, finish, print_stderr},
};
use options::{Command, parse};
use std::{ffi::OsString, fmt::Display, io::IsTerminal, path::Path, process::ExitCode};

pub fn main(args: Vec<OsString>, environment: Environment) -> ExitCode {
    let args = [presets::presets(environment.variable), args].concat();
    let print = |text: String| {
        with_output(None, |output| {
            output.write(&text);
            Ok(ExitCode::SUCCESS)
        })
    };
    let mut warnings = Vec::new();
    let mut command = parse(&args, &mut warnings);
    if let Ok(Command::Client(client)) = &mut command {
        warnings.extend(drop_unreadable_input(&mut client.request.plan));
    }
    warnings.iter().for_each(|warning| print_stderr(format!("WARNING: {warning}")));
    match command {
        Ok(Command::Help) => {
            // Up to 2.1 iperf's help goes there, and flent 2.1 looks nowhere else for this flag.
            if !std::io::stderr().is_terminal() {
                print_stderr("Usage: iperf [-s|-c HOST] [--enhancedreports] [OPTIONS]");
            }
            print(TABLE.help())
        }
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

/// As iperf does, sends the usual payload in place of a file that is missing.
fn drop_unreadable_input(plan: &mut model::Plan) -> Option<String> {
    // Windows has no file of that name.
    let error =
        plan.input.as_ref().filter(|path| path.as_os_str() != "/dev/stdin")?.metadata().err()?;
    let (path, error) = (plan.input.take()?, os::describe(&error));
    Some(format!("cannot open {}: {error}; the usual payload is sent", path.display()))
}

/// Whatever command line is accepted must make a plan that the native commands accept too.
#[cfg(any(test, fuzzing))]
pub fn check_flags(args: &[OsString]) {
    if let Ok(Command::Client(client)) = parse(args, &mut Vec::new()) {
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
