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
mod cli;
mod compat;
#[cfg(fuzzing)]
pub mod fuzzing;
mod output;
#[cfg(feature = "web")]
mod web;

pub use api::{InvalidTest, Test, TestResult};

/// Runs the `goodput` program with this process's arguments. It handles Ctrl-C and may end the
/// process, so call it only from `main`.
pub fn run_command_line() -> std::process::ExitCode {
    cli::main()
}
