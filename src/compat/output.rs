//! A drop-in's output, and what a failure to write it does to the exit code.

pub use crate::output::{LogQueue, Output, note as print_stderr};
use model::{Run, Warning};
use std::process::ExitCode;

/// Those about the figures themselves. Advice on the path is no part of the original's output.
pub fn warnings_of(run: &Run) -> impl Iterator<Item = &Warning> {
    run.warnings
        .iter()
        .filter(|warning| !analysis::symptoms::CODES.contains(&warning.code.as_str()))
}

/// `code`, unless results were lost to a full disk or the like, which is then reported.
pub fn finish(output: &Output, code: ExitCode) -> ExitCode {
    output.failure().map_or(code, |error| {
        print_stderr(format_args!("goodput: cannot write the results: {error}"));
        ExitCode::FAILURE
    })
}
