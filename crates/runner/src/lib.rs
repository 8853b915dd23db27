//! The one way to run a test: [`measure`], and the loops over it.
//!
//! Internal to goodput: nothing here is a stable interface.

mod capacity;
mod diagnose;
mod events;
mod load;
mod measure;
#[cfg(feature = "history")]
pub mod mesh;
mod progress;
#[cfg(feature = "transfer")]
mod remote;
mod retry;
mod serve;
pub mod storage;
pub mod study;
#[cfg(feature = "transfer")]
mod trace;
#[cfg(feature = "history")]
pub mod watch;

pub use capacity::find_capacity;
pub use diagnose::diagnose;
pub use load::{Load, measure_under_load};
pub use measure::{Measured, measure, measure_with};
pub use progress::Progress;
pub use serve::start_server;
#[cfg(feature = "transfer")]
pub use trace::{FlowRoute, TraceOptions, trace};
