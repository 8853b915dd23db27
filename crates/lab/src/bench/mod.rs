//! What the benchmarks share: their arguments, their tables, and one way to run every tool.

mod figures;
mod options;
mod report;
mod trial;

pub use options::Options;
pub(crate) use options::path_in;
pub use report::{Report, Table};
pub use trial::{Load, Protocol, Reading, Tool};
