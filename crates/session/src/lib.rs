//! The data phase of every test, and the making of its `Run`.
//!
//! A protocol agrees on a test and opens its streams. The [`Driver`] then runs them, with the
//! protocol's [`wire::ending::Ending`] to decide and its [`Peer`] to talk. Nothing here prints: a
//! [`Watcher`] is told what happens.
//!
//! Internal to goodput: nothing here is a stable interface.

mod driver;
mod error;
mod limits;
mod peer;
mod run_builder;
mod stall;
mod streams;

pub use driver::{Driver, Next};
pub use error::{Error, ErrorCode};
pub use limits::{Limiter, Refusal};
pub use peer::Peer;
pub use run_builder::{RunBuilder, Watcher, new_id};
pub use streams::Streams;
