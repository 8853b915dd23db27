//! The drawn command lines without a build of goodput: `--goodput` names the binary to judge.

use std::process::ExitCode;

fn main() -> ExitCode {
    #[cfg(target_os = "linux")]
    return goodput_lab::command_lines::main(None);
    #[cfg(not(target_os = "linux"))]
    ExitCode::SUCCESS
}
