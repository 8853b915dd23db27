//! The history as the commands see it: saving runs, `goodput history` and `goodput predict`.

mod filter;
mod recorder;

pub use filter::FilterArgs;
pub use recorder::Recorder;

/// Opens the user's history for reading. A missing file is an empty history.
pub fn open() -> Result<history::Store, history::Error> {
    history::Store::open_existing(&history::location()?)
}
