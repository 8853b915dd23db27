//! Stored runs, and the predictions that rest on them, for a terminal.

pub mod diff;
pub mod format;
pub mod list;
pub mod prediction;
pub mod show;
