//! The history as the loops and the front ends use it.

#[cfg(feature = "history")]
pub mod basis;
#[cfg_attr(not(feature = "history"), path = "no_recorder.rs")]
mod recorder;

pub use recorder::Recorder;

use analysis::predict::Comparison;
use model::{Direction, Metric, Warning};
#[cfg(feature = "history")]
use {
    history::{Error, Store},
    std::path::PathBuf,
};

const NOT_SAVED: &str = "not-saved";

/// A result that is now in the history.
pub struct Saved {
    pub id: String,
    /// How each direction's figures compare with the path's earlier runs. `None` if it was not compared.
    pub comparisons: Option<Vec<(Direction, Metric, Comparison)>>,
}

pub fn has_failed_to_save(warnings: &[Warning]) -> bool {
    warnings.iter().any(|warning| warning.code == NOT_SAVED)
}

/// The history file. The caller says where it is, and is asked only when it is needed.
#[cfg(feature = "history")]
#[derive(Debug, Clone, Copy)]
pub struct History {
    pub locate: fn() -> Result<PathBuf, Error>,
}

#[cfg(feature = "history")]
impl History {
    pub fn path(self) -> Result<PathBuf, Error> {
        (self.locate)()
    }

    /// A missing file is an empty history.
    pub fn open(self) -> Result<Store, Error> {
        Store::open_existing(&self.path()?)
    }

    /// Makes the file if it is missing.
    pub fn create(self) -> Result<Store, Error> {
        Store::open(&self.path()?)
    }

    pub fn recorder(self, enabled: bool) -> Recorder {
        Recorder(enabled.then_some(self))
    }
}

/// A tag to filter by: a name, and the value if one is asked for.
pub fn parse_tag(text: &str) -> Result<(String, Option<String>), &'static str> {
    let (name, value) = match text.split_once('=') {
        Some((name, value)) => (name.trim(), Some(value.trim().to_owned())),
        None => (text.trim(), None),
    };
    match name {
        "" => Err("must be written KEY=VALUE or KEY"),
        _ => Ok((name.to_owned(), value)),
    }
}
