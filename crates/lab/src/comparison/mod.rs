//! The randomised comparison: a seed draws a case, goodput and the real programs each run it, and
//! six rules judge them by what the kernel saw. `docs/lab.md` gives the method.

mod batch;
mod case;
mod commands;
mod cpu_budget;
mod draw;
mod frame;
mod idle_server;
mod mishap;
mod options;
mod output;
mod recorder;
mod rules;
mod summary;
mod traffic;
mod trial;
mod truth;

pub use batch::{check_counts, main};
pub use case::Case;
pub(crate) use {batch::side_by_side, options::seeds};
