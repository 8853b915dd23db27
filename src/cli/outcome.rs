//! How a command ends: its exit code, and the one line that says what went wrong.

use crate::output;
use clap::error::{ContextKind, ErrorKind};
use model::{Check, ErrorCode, Run};
use std::{fmt::Display, process::ExitCode};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Measured = 0,
    Failed = 1,
    Usage = 2,
    CheckFailed = 3,
}

impl Exit {
    pub fn of_checks(checks: &[Check]) -> Self {
        if checks.iter().all(|check| check.passed) { Self::Measured } else { Self::CheckFailed }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub code: ErrorCode,
    message: String,
}

impl Failure {
    /// The command line is wrong.
    pub fn usage(message: impl Display) -> Self {
        Self { code: ErrorCode::Usage, message: message.to_string() }
    }

    /// The command line is right, but the work failed on this host.
    pub fn failed(message: impl Display) -> Self {
        Self { code: ErrorCode::Local, message: message.to_string() }
    }

    pub fn with_code(self, code: ErrorCode) -> Self {
        Self { code, ..self }
    }

    pub fn document(&self) -> FailureDocument {
        FailureDocument { schema: Run::SCHEMA, error: self.message.clone(), error_code: self.code }
    }
}

/// What any command prints if it fails before it has a document of its own.
#[derive(serde::Serialize, schemars::JsonSchema)]
#[schemars(rename = "Failure")]
pub struct FailureDocument {
    schema: u32,
    error: String,
    error_code: ErrorCode,
}

pub type Outcome = Result<Exit, Failure>;

pub fn of_run(run: &Run) -> Outcome {
    run.error.as_ref().map_or(Ok(Exit::of_checks(&run.checks)), |error| Err(Failure::failed(error)))
}

/// Prints help or the version, or folds clap's paragraphs about an error into one line.
pub(super) fn of_clap_error(error: &clap::Error, command: &str) -> Outcome {
    if !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
        // Nothing more can be done if even help cannot be printed.
        let _ = error.print();
        return Ok(if error.use_stderr() { Exit::Usage } else { Exit::Measured });
    }
    let unknown =
        error.get(ContextKind::InvalidArg).filter(|_| error.kind() == ErrorKind::UnknownArgument);
    if let Some(advice) =
        unknown.and_then(|flag| super::iperf3_flags::advice(&flag.to_string(), command))
    {
        return Err(Failure::usage(advice));
    }
    if unknown.is_some_and(|flag| flag.to_string() == "--vary") {
        return Err(Failure::usage("--vary is a flag of 'goodput sweep'"));
    }
    let text = error.to_string();
    let is_footer =
        |line: &&str| line.starts_with("Usage:") || line.starts_with("For more information");
    let lines = text.lines().map(str::trim).take_while(|line| !is_footer(line));
    let lines: Vec<_> =
        lines.filter(|line| !line.is_empty() && !line.starts_with("tip: to pass")).collect();
    let message = lines.join(" ").trim_start_matches("error: ").replace(" tip: ", "; ");
    let known = <super::Command as clap::Subcommand>::has_subcommand(command);
    let help = if known { format!("goodput {command} --help") } else { "goodput --help".into() };
    let message = model::text::printable(&message, 600);
    Err(Failure::usage(format_args!("{message}; see '{help}'")))
}

pub(super) fn report(outcome: Outcome) -> ExitCode {
    let outcome = match output::Output::stdout().failure() {
        Some(error) => outcome.and(Err(Failure::failed(format_args!(
            "cannot write the output: {}",
            os::describe(error)
        )))),
        None => outcome,
    };
    let exit = outcome.unwrap_or_else(|failure| {
        output::note(format_args!("goodput: {}", output::hint_once(&failure.message)));
        if failure.code == ErrorCode::Usage { Exit::Usage } else { Exit::Failed }
    });
    ExitCode::from(exit as u8)
}
