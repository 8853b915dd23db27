//! `goodput nuttcp`: nuttcp's flags and output over goodput's sessions.

mod args;
mod client;
mod render;
mod server;
mod table;
mod values;

pub use table::TABLE;

use super::{
    Environment,
    output::{Output, finish, print_stderr},
};
use args::Command;
use std::{ffi::OsString, process::ExitCode};
use wire::nuttcp::Version;

pub fn main(args: Vec<OsString>, environment: Environment) -> ExitCode {
    let output = Output::stdout();
    let print = |text: String| {
        output.write(&text);
        Ok(())
    };
    let outcome = match args::parse(&args) {
        Ok(Command::Help) => print(TABLE.help()),
        Ok(Command::Version) => {
            print(format!("nuttcp-{} ({})\n", Version::CLAIMED, model::PROGRAM))
        }
        Ok(Command::Client(client)) => {
            return finish(&output, client::run(&client, &output, environment));
        }
        Ok(Command::Server(server)) => server::run(&server, environment),
        Err(error) => Err(format!("{error}\nnuttcp: 'goodput nuttcp -h' lists the options")),
    };
    finish(
        &output,
        outcome.map_or_else(
            |message| {
                print_notice(&message);
                ExitCode::FAILURE
            },
            |()| ExitCode::SUCCESS,
        ),
    )
}

fn print_notice(message: &str) {
    print_stderr(format!("nuttcp: {message}"));
}

#[cfg(fuzzing)]
pub fn check_flags(args: &[OsString]) {
    if let Ok(Command::Client(client)) = args::parse(args) {
        client.request();
        wire::nuttcp::Params::parse(&client.params(Some(536)).line()).expect("a valid line");
    }
}
