//! Tells how fast a network path really is, and why it isn't faster.
//!
//! The library runs the same test as `goodput test`, with the same targets and settings:
//!
//! ```no_run
//! let result = goodput::Test::new("nas.local")?.set("time", "5s")?.switch("down")?.run()?;
//! println!("{:?} bit/s", result.down_bits_per_second());
//! # Ok::<(), goodput::InvalidTest>(())
//! ```
//!
//! What is exported here, and the JSON that it gives, keep working in later releases.

mod api;
mod commands;
#[cfg(not(router))]
mod diagnose;
mod dialect;
#[cfg(feature = "web")]
mod discover;
#[cfg(fuzzing)]
pub mod fuzzing;
#[cfg(feature = "history")]
mod memory;
mod render;
#[cfg(feature = "history")]
mod report;
#[cfg(feature = "web")]
mod site;
#[cfg(not(router))]
mod study;
#[cfg(feature = "web")]
mod ui;

pub use api::{InvalidTest, Test, TestResult};

/// Runs the `goodput` program with this process's arguments. It handles Ctrl-C and may end the
/// process, so call it only from `main`.
pub fn run_command_line() -> std::process::ExitCode {
    commands::main(std::env::args_os().collect())
}
