//! What the benchmarks share: their arguments, their tables, and one way to run every tool.

mod figures;
mod options;
mod report;
mod side_by_side;
mod trial;

pub(crate) use options::path_in;
pub use options::{Options, seeds};
pub use report::{Report, Table};
pub use side_by_side::side_by_side;
pub use trial::{Load, Protocol, Reading, Tool};
