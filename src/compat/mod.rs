//! The drop-in command lines. Each exposes `main(args, environment)` and a `TABLE` of its flags.

mod flags;
mod format;
mod help;
pub mod iperf2;
pub mod iperf3;
pub mod nuttcp;
mod output;
#[cfg(test)]
mod page;
mod values;

use engine::Cancel;
use std::ffi::OsString;

/// What a drop-in takes from the person who runs it.
#[derive(Clone, Copy)]
pub struct Environment {
    pub variable: fn(&str) -> Option<OsString>,
    /// Shows the prompt and reads a password. `None` without a terminal.
    pub prompt_password: fn(&str) -> Option<String>,
    /// Starts to handle Ctrl-C. That takes a thread, so a daemon calls it after it has detached.
    pub interrupt: fn() -> Cancel,
}
