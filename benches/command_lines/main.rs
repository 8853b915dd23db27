//! Drawn command lines, run by each original and by its drop-in. `docs/lab.md` gives the
//! method; `--help` lists the arguments.

use std::process::ExitCode;

fn main() -> ExitCode {
    #[cfg(target_os = "linux")]
    return lab::command_lines::main(Some(env!("CARGO_BIN_EXE_goodput").into()));
    #[cfg(not(target_os = "linux"))]
    ExitCode::SUCCESS
}
