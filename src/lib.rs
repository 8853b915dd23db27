//! Tells how fast a network path really is, and why it isn't faster.
//!
//! The library runs the same tests as `goodput test`, with the same targets and settings. It
//! also [diagnoses](Test::diagnose) a path, and [serves](Server) in the caller's process.
//!
//! ```
//! use goodput::{Direction, Server, Test};
//!
//! let server = Server::start("127.0.0.1:0")?;
//! let test = Test::new(&server.address().to_string())?.direction(Direction::Down);
//! let result = test.bytes(1_000_000).set("window", "256K")?.run()?;
//! let flow = result.flow(Direction::Down).ok_or("nothing was measured")?;
//! println!("{:.0} bit/s", flow.bits_per_second);
//! assert_eq!(flow.received_bytes, Some(1_000_000));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! What is exported here, and the JSON that it gives, keep working in later releases.

#![cfg_attr(not(fuzzing), warn(missing_docs))]

mod api;
mod cli;
mod compat;
#[cfg(fuzzing)]
#[doc(hidden)]
pub mod fuzzing;
mod output;
#[cfg(feature = "web")]
mod web;

pub use api::{
    Cancel, Diagnosis, Direction, ErrorCode, Event, Finding, Flow, Interval, InvalidTest, Server,
    Test, TestResult, Transactions, Verdict, Warning,
};

#[cfg(doctest)]
#[doc = include_str!("../docs/rust.md")]
struct ManualExamples;

/// Runs the `goodput` program with this process's arguments. It handles Ctrl-C and may end the
/// process, so call it only from `main`.
pub fn run_command_line() -> std::process::ExitCode {
    cli::main()
}
