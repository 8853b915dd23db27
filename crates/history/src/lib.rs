//! Stored runs, their import and their export.
//!
//! Internal to goodput: nothing here is a stable interface, but the file's format is.

mod columns;
mod error;
pub mod export;
mod filter;
pub mod import;
mod path;
mod schema;
mod store;

pub use error::Error;
pub use filter::{Filter, Kinds, Moment, TargetFilter};
pub use path::{NetworkPath, Setup};
pub use store::{Document, Edit, Entry, Pool, Store, Stored, StudyEntry};
