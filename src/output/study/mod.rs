//! A series as tables and sentences, for the terminal and for reports alike.

mod grid;
mod notes;
mod progress;
mod table;

#[cfg(feature = "history")]
pub use grid::Dimension;
pub use grid::{Entry, Grid, cell_names};
pub use notes::{facts, findings, title, warnings};
pub use progress::ProgressView;
pub use table::{difference_text, summary_table};

use super::Unit;
use model::series::Series;

/// The table and findings of a study.
pub fn series_text(series: &Series) -> String {
    let grid = Grid::new(series);
    let unit = grid.unit();
    let mut blocks = vec![format!("{}\n{}\n", title(series), facts(series))];
    if !grid.entries.is_empty() {
        blocks.push(summary_table(&grid, unit).text());
    }
    blocks.extend(findings(&grid, unit).into_iter().map(|n| n + "\n").reduce(|a, b| a + &b));
    blocks.join("\n")
}
