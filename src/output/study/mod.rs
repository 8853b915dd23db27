//! A series as tables and sentences, for the terminal and for reports alike.

mod grid;
mod notes;
mod table;
mod unit;

pub use grid::{Entry, Grid, cell_names};
pub use notes::{facts, findings, title, warnings};
pub use table::{difference_text, summary_table};
pub use unit::Unit;
#[cfg(feature = "history")]
pub use {grid::Dimension, table::Table};
