//! The helper that ssh runs to be handed goodput's socket.

use std::{env, process::ExitCode};

pub fn run() -> ExitCode {
    if transfer::pass_socket().is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Lets ssh run this executable as its helper.
pub fn offer() {
    if let Ok(executable) = env::current_exe() {
        transfer::allow_socket_passing(executable, &env::var("SHELL").unwrap_or_default());
    }
}
