//! Statistics, predictions, the capacity search and the rules of diagnosis: functions of runs.
//!
//! Internal to goodput: nothing here is a stable interface.

pub mod capacity;
pub mod diagnosis;
pub mod events;
pub mod mesh;
pub mod predict;
pub mod reading;
pub mod stats;
pub mod study;
pub mod symptoms;
pub mod warnings;
