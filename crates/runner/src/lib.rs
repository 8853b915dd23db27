//! The one way to run a test: [`measure`], and the loops over it.
//!
//! Internal to goodput: nothing here is a stable interface.

mod measure;
#[cfg(feature = "transfer")]
mod remote;
#[cfg(feature = "transfer")]
mod trace;

pub use measure::{measure, measure_for};
#[cfg(feature = "transfer")]
pub use trace::{TraceOptions, trace};
