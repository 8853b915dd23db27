//! A drop-in's output, and what a failure to write it does to the exit code.

pub use crate::output::{LogQueue, Output, note as print_stderr};
use std::process::ExitCode;

/// `code`, unless results were lost to a full disk or the like, which is then reported.
pub fn finish(output: &Output, code: ExitCode) -> ExitCode {
    output.failure().map_or(code, |error| {
        print_stderr(format_args!("goodput: cannot write the results: {error}"));
        ExitCode::FAILURE
    })
}
