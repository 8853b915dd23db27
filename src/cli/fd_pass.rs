//! The helper that ssh runs to be handed goodput's socket.

use std::process::ExitCode;

pub fn run() -> ExitCode {
    if transfer::pass_socket().is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
