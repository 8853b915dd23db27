//! A series as tables and sentences, for the terminal and for reports alike.

mod grid;
mod notes;
mod table;
mod unit;

pub use grid::{Dimension, Entry, Grid, cell_names};
pub use notes::{facts, findings, title, warnings};
pub use table::{Table, difference_text, summary_table};
pub use unit::Unit;
