//! The one way to run a test: [`measure`], and the loops over it.
//!
//! Internal to goodput: nothing here is a stable interface.

mod measure;

pub use measure::{measure, measure_for};
