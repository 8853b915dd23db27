//! Where studies are kept: the history, or nowhere in a build without it.

use model::series::Series;

#[cfg(feature = "history")]
pub use crate::memory::Recorder;

/// The stored study that a user named, with its runs.
#[cfg(feature = "history")]
pub fn load(id: &str) -> Result<Series, String> {
    crate::memory::open().and_then(|store| store.study(id)).map_err(|error| error.to_string())
}

#[cfg(not(feature = "history"))]
pub fn load(_: &str) -> Result<Series, String> {
    Err("this build of goodput keeps no history, so it has no study to resume".into())
}

#[cfg(not(feature = "history"))]
#[derive(Clone, Copy)]
pub struct Recorder;

#[cfg(not(feature = "history"))]
impl Recorder {
    pub fn new(_: bool) -> Self {
        Self
    }

    pub fn begin_study(&mut self, _: &mut Series) {}

    pub fn record_in_study(&self, _: &mut model::Run, _: &str, _: usize) {}

    pub fn is_enabled(&self) -> bool {
        false
    }
}
