//! Words, tables, plots and reports. Each sentence about a result is made here, for the terminal,
//! the dashboard and the reports alike.

pub mod capacity;
mod console;
mod destination;
pub mod diagnosis;
#[cfg(feature = "history")]
pub mod history;
pub mod live;
mod log_queue;
#[cfg(feature = "history")]
pub mod mesh;
mod progress_bar;
#[cfg(feature = "history")]
pub mod report;
#[cfg(feature = "agentless")]
pub mod route;
mod saved;
pub mod selftest;
pub mod study;
mod summary;
mod table;
mod unit;
#[cfg(feature = "history")]
pub mod watch;

pub use console::{
    has_failed, has_printed, hint_once, hints_once, json_line, note, print_json, say, warn,
    warn_all,
};
pub use destination::Output;
pub use live::Live;
pub use log_queue::LogQueue;
pub use saved::saved_line;
#[cfg(feature = "web")]
pub use summary::one_line;
pub use summary::{server_log_line, summary};
pub use table::Table;
pub use unit::Unit;
