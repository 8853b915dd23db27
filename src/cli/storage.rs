//! The user's history, in builds with and without one.

use model::series::Series;
use runner::storage::Recorder;

#[cfg(feature = "history")]
pub const HISTORY: runner::storage::History =
    runner::storage::History { locate: super::history::location::location };

#[cfg(feature = "history")]
pub fn recorder(enabled: bool) -> Recorder {
    HISTORY.recorder(enabled)
}

/// The stored study that a user named, with its runs.
#[cfg(feature = "history")]
pub fn load_study(id: &str) -> Result<Series, String> {
    HISTORY.open().and_then(|store| store.study(id)).map_err(|error| error.to_string())
}

#[cfg(feature = "history")]
impl From<history::Error> for super::Failure {
    fn from(error: history::Error) -> Self {
        match error {
            history::Error::NotFound { .. } => {
                Self::failed(error).with_code(model::ErrorCode::NoData)
            }
            _ => Self::failed(error),
        }
    }
}

#[cfg(not(feature = "history"))]
pub fn recorder(_: bool) -> Recorder {
    Recorder::default()
}

#[cfg(not(feature = "history"))]
pub fn load_study(_: &str) -> Result<Series, String> {
    Err("this build of goodput keeps no history, so it has no study to resume".into())
}
