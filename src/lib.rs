//! Tells how fast a network path really is, and why it isn't faster.

mod dialect;
#[cfg(fuzzing)]
pub mod fuzzing;
#[cfg(feature = "history")]
mod memory;
#[cfg(feature = "history")]
mod report;
mod study;
