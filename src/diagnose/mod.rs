//! `goodput capacity` and `goodput diagnose`. The `analysis` crate decides what to try and what it
//! means; `running` tries it and prints nothing, so that any front end can use it.

mod capacity_command;
mod capacity_text;
mod command;
mod path_args;
mod running;
mod text;

pub use capacity_command::CapacityArgs;
pub use command::DiagnoseArgs;
#[cfg(feature = "history")]
pub use text::describe;
#[cfg(feature = "web")]
pub use {
    running::{Progress, diagnose},
    text::experiment,
};
