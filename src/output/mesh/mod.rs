//! A mesh as a matrix and in words, for the terminal, reports and the dashboard alike.

mod comparison;
mod progress;
mod tables;
mod words;

pub use comparison::Comparison;
pub use progress::ProgressView;
#[cfg(feature = "web")]
pub use progress::progress_line;
pub use tables::{is_small, table, unit_of};
pub use words::{facts, findings, headline, suspect_lines, title};

use model::{mesh::Mesh, text::printable};

/// The figures, then the answer. A mesh may have been imported, so its text may come from anyone.
pub fn mesh_text(mesh: &Mesh) -> String {
    let mut blocks = vec![format!("{}\n{}", title(mesh), facts(mesh))];
    if mesh.has_figures() {
        blocks.push(if is_small(mesh) { table(mesh).text() } else { tables::map(mesh) });
    }
    blocks.extend(headline(mesh));
    for (number, suspect) in (1..).zip(&mesh.suspects).take(words::MAX_SUSPECTS) {
        blocks.push(format!("{number}. {}", suspect_lines(mesh, suspect).join("\n   ")));
    }
    blocks.extend(findings(mesh).into_iter().reduce(|all, line| format!("{all}\n{line}")));
    let lines = |block: &String| {
        Vec::from_iter(block.lines().map(|line| printable(line, usize::MAX))).join("\n")
    };
    blocks.iter().map(lines).collect::<Vec<_>>().join("\n\n")
}
