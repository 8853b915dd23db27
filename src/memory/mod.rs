//! The history as the commands see it: saving runs, `goodput history` and `goodput predict`.

mod command;
mod diff;
mod export;
mod filter;
mod import;
mod list;
mod predict;
mod recorder;
mod show;
mod words;

pub use command::{HistoryArgs, run_history};
pub use filter::FilterArgs;
pub use predict::{PredictArgs, run_predict};
pub use recorder::Recorder;
#[cfg(feature = "web")]
pub use {command::request_of, filter::parse_tag};

use crate::commands::Failure;

/// Opens the user's history for reading. A missing file is an empty history.
pub fn open() -> Result<history::Store, history::Error> {
    history::Store::open_existing(&history::location()?)
}

impl From<history::Error> for Failure {
    fn from(error: history::Error) -> Self {
        Self::failed(error)
    }
}
