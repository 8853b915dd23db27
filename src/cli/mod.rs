//! The native command line, with a module for each command. Only here is the environment read,
//! and only here are prompts shown.

mod auth;
mod capacity;
mod compare;
mod diagnose;
#[cfg(feature = "web")]
mod discover;
#[cfg(feature = "agentless")]
mod fd_pass;
mod help;
#[cfg(feature = "history")]
mod history;
mod iperf3_flags;
mod manual;
#[cfg(feature = "history")]
mod mesh;
mod outcome;
mod path_args;
mod plan_args;
#[cfg(feature = "history")]
mod predict;
mod progress;
mod rate_unit;
#[cfg(feature = "history")]
mod report;
#[cfg(feature = "history")]
mod schema;
mod selftest;
mod serve;
mod storage;
mod study;
mod sweep;
mod terminal;
mod test;
#[cfg(feature = "agentless")]
mod trace;
#[cfg(feature = "web")]
mod ui;
#[cfg(feature = "history")]
mod watch;

use outcome::{Exit, Failure, Outcome};
use plan_args::{OutputArgs, PlanArgs};
use rate_unit::UnitFlag;
use terminal::{add_credentials, interrupt, token_from_environment};

use crate::{
    compat::{self, Environment},
    output,
};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use std::{ffi::OsString, path::Path, process::ExitCode};

/// Tells how fast a network path really is, and why it isn't faster
#[derive(Parser)]
#[command(name = "goodput", bin_name = "goodput", version, after_help = help::EXAMPLES, max_term_width = 100)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

// Deferred, so that a start builds only the flags of the command that it runs.
#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Answer iperf3, iperf2 and nuttcp clients, many at once
    Serve(Box<serve::ServeArgs>),
    /// Measure the path to a test server or a file server
    Test(Box<test::TestArgs>),
    /// Say why a path is slow, and where
    Diagnose(Box<diagnose::DiagnoseArgs>),
    /// Find the highest UDP rate without loss, and how much of it is free
    Capacity(Box<capacity::CapacityArgs>),
    /// Watch paths for outages, loss, delay and slowdowns, without filling them
    #[cfg(feature = "history")]
    Watch(Box<watch::WatchArgs>),
    /// Test every pair of a cluster's hosts, and name the bad host, pair or link
    #[cfg(feature = "history")]
    Mesh(Box<mesh::MeshArgs>),
    /// Vary settings, and name the best and the cheapest
    Sweep(Box<sweep::SweepArgs>),
    /// Measure several targets in turn, and tell real differences from noise
    Compare(Box<compare::CompareArgs>),
    /// Write stored results as an HTML page, SVG plots, Markdown or CSV
    #[cfg(feature = "history")]
    Report(Box<report::ReportArgs>),
    /// Find what this machine can measure at most, with no second host
    Selftest(selftest::SelftestArgs),
    /// Show each hop on the way to a host, and the path MTU
    #[cfg(feature = "agentless")]
    Trace(trace::TraceArgs),
    /// List, compare, repeat, import and export stored runs
    #[cfg(feature = "history")]
    History(Box<history::HistoryArgs>),
    /// Say how long a transfer will take, from the runs stored for its path
    #[cfg(feature = "history")]
    Predict(Box<predict::PredictArgs>),
    /// Serve a page on which to run and watch tests and browse the history
    #[cfg(feature = "web")]
    Ui(ui::UiArgs),
    /// List the servers that announce themselves on the local network
    #[cfg(feature = "web")]
    Discover(discover::DiscoverArgs),
    /// Make the keys and the users file for a server that requires a login
    Auth(auth::AuthArgs),
    /// Act as iperf3, with its flags and output
    #[command(disable_help_flag = true)]
    Iperf3(DropInArgs),
    /// Act as iperf2, with its flags and output
    #[command(disable_help_flag = true)]
    Iperf(DropInArgs),
    /// Act as nuttcp, with its flags and output
    #[command(disable_help_flag = true)]
    Nuttcp(DropInArgs),
    /// Print the JSON Schema of what --json and --json-stream give
    #[cfg(feature = "history")]
    Schema(schema::SchemaArgs),
    /// Print a completion script for a shell
    Completions(manual::CompletionsArgs),
    /// Print the man page, or write one for each command
    Man(manual::ManArgs),
}

// Listed for the help alone: `main` hands these arguments over before clap sees them.
#[derive(clap::Args)]
struct DropInArgs {
    /// That tool's own flags; its --help lists them
    #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
    flags: Vec<OsString>,
}

impl Command {
    fn run(self) -> Outcome {
        match self {
            Self::Serve(args) => args.run(),
            Self::Test(args) => args.run(),
            Self::Diagnose(args) => args.run(),
            Self::Capacity(args) => args.run(),
            #[cfg(feature = "history")]
            Self::Watch(args) => args.run(),
            #[cfg(feature = "history")]
            Self::Mesh(args) => args.run(),
            Self::Sweep(args) => args.run(),
            Self::Compare(args) => args.run(),
            #[cfg(feature = "history")]
            Self::Report(args) => args.run(),
            Self::Selftest(args) => args.run(),
            #[cfg(feature = "agentless")]
            Self::Trace(args) => args.run(),
            #[cfg(feature = "history")]
            Self::History(args) => history::run(*args),
            #[cfg(feature = "history")]
            Self::Predict(args) => predict::run(*args),
            #[cfg(feature = "web")]
            Self::Ui(args) => args.run(),
            #[cfg(feature = "web")]
            Self::Discover(args) => args.run(),
            Self::Auth(args) => args.run(),
            #[cfg(feature = "history")]
            Self::Schema(args) => args.run(),
            Self::Completions(args) => args.run(),
            Self::Man(args) => args.run(),
            Self::Iperf3(_) | Self::Iperf(_) | Self::Nuttcp(_) => {
                Err(Failure::usage("the tool's name must come first"))
            }
        }
    }
}

type DropIn = fn(Vec<OsString>) -> ExitCode;

fn drop_in(name: &str) -> Option<DropIn> {
    const ENVIRONMENT: Environment = Environment {
        variable: |name| std::env::var_os(name),
        prompt_password: terminal::prompt_on_stdin,
        interrupt,
    };
    // It has a pid file to remove, so no signal may end it at once.
    const IPERF3: Environment =
        Environment { interrupt: terminal::interrupt_without_exit, ..ENVIRONMENT };
    match name {
        "iperf3" => Some(|args| compat::iperf3::main(args, IPERF3)),
        "nuttcp" => Some(|args| compat::nuttcp::main(args, ENVIRONMENT)),
        "iperf" | "iperf2" => Some(|args| compat::iperf2::main(args, ENVIRONMENT)),
        _ => None,
    }
}

/// Whether arguments that start with a flag name iperf3's server or client role.
fn is_iperf3_line(args: &[OsString]) -> bool {
    let names_role = |arg: &str| match arg.strip_prefix("--") {
        Some(long) => long == "server" || long.split('=').next() == Some("client"),
        None => arg.starts_with('-') && arg.contains(['s', 'c']),
    };
    let mut args = args.iter().map(|arg| arg.to_string_lossy()).peekable();
    args.peek().is_some_and(|first| first.starts_with('-')) && args.any(|arg| names_role(&arg))
}

/// `-J` may follow other switches, as in `-uJ`.
fn asks_for_json(arg: &str) -> bool {
    let letters = arg.strip_prefix('-').unwrap_or_default();
    matches!(arg, "--json" | "--json-stream")
        || (letters.contains('J') && letters.chars().all(|c| "uRJ146".contains(c)))
}

pub fn main() -> ExitCode {
    let mut args: Vec<OsString> = std::env::args_os().collect();
    os::process::raise_descriptor_limit();
    let word = |index: usize| {
        args.get(index).map(|arg| arg.to_string_lossy().into_owned()).unwrap_or_default()
    };
    let program =
        Path::new(&word(0)).file_stem().unwrap_or_default().to_string_lossy().into_owned();
    // Windows runs IPERF3.EXE for iperf3.exe, and passes on the name as it was typed.
    let program = if cfg!(windows) { program.to_lowercase() } else { program };
    let chosen = (drop_in(&program).map(|run| (run, 1)))
        .or(drop_in(&word(1)).map(|run| (run, 2)))
        .or(drop_in("iperf3")
            .filter(|_| is_iperf3_line(args.get(1..).unwrap_or_default()))
            .map(|run| (run, 1)));
    if let Some((run, skipped)) = chosen {
        return run(args.split_off(skipped));
    }
    #[cfg(feature = "agentless")]
    match word(1).as_str() {
        // Run by ssh, not by people, so it is in no help or completion.
        "fd-pass" => return fd_pass::run(),
        _ => fd_pass::offer(),
    }
    let parsed = help::grouped(Cli::command()).try_get_matches_from(&args);
    let outcome =
        match parsed.inspect(rate_unit::choose).and_then(|matches| Cli::from_arg_matches(&matches))
        {
            Ok(cli) => cli.command.run(),
            Err(error) => outcome::of_clap_error(&error, &word(1)),
        };
    if let Err(failure) = &outcome
        && !output::has_printed()
        && args.iter().any(|arg| asks_for_json(&arg.to_string_lossy()))
    {
        output::say(output::json_line(&failure.document()));
    }
    outcome::report(outcome)
}

/// The help of a target argument that takes the kinds which `fit`.
fn target_help(fit: impl Fn(model::Scheme) -> bool) -> String {
    format!("HOST[:PORT[-LAST]] for goodput or iperf3, or a URL: {}", model::Scheme::prefixes(fit))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_flag_definitions_are_consistent() {
        Cli::command().debug_assert();
    }

    #[test]
    fn a_flag_has_the_same_letter_in_every_command() {
        let mut root = Cli::command();
        root.build();
        for long in ["json", "time", "streams", "udp", "ipv4", "ipv6"] {
            let letters = root.get_subcommands().filter_map(|command| {
                let flag = command.get_arguments().find(|flag| flag.get_long() == Some(long))?;
                Some((command.get_name(), flag.get_short()))
            });
            let letters: Vec<_> = letters.collect();
            assert!(letters.iter().all(|(_, letter)| *letter == letters[0].1), "{letters:?}");
        }
    }

    #[test]
    fn each_command_keeps_its_summary_once_its_flags_are_built() {
        let (listed, mut built) = (Cli::command(), Cli::command());
        built.build();
        for (listed, built) in listed.get_subcommands().zip(built.get_subcommands()) {
            assert_eq!(listed.get_about(), built.get_about());
            assert_eq!(listed.get_long_about(), built.get_long_about());
        }
    }

    #[test]
    fn only_a_line_with_iperf3s_role_flags_goes_to_its_drop_in() {
        let is_iperf3 =
            |line: &str| is_iperf3_line(&line.split(' ').map(Into::into).collect::<Vec<_>>());
        assert!(["-s", "-c nas", "-p 9 -sD", "-uc nas", "--client=nas"].into_iter().all(is_iperf3));
        assert!(!["--version", "-h", "test -c", "--json"].into_iter().any(is_iperf3));
    }
}
