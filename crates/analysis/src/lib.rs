//! Statistics and predictions over runs.
//!
//! Internal to goodput: nothing here is a stable interface.

pub mod predict;
pub mod stats;
pub mod study;
pub mod warnings;
