//! Studies: `test --repeat`, `sweep` and `compare`. All three are one design of targets and
//! varied settings, which `runner` measures and `present` puts into words.

mod args;
mod command;
mod keeping;
mod prepare;
pub mod present;
mod runner;
mod terminal;
mod vary;

pub use args::{CompareArgs, RepeatArgs, SweepArgs};
#[cfg(feature = "web")]
pub use runner::{Study, StudyEvent};
#[cfg(feature = "history")]
pub use {runner::conclude, terminal::series_text};
