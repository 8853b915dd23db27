//! What can go wrong with the history file.

use rusqlite::ErrorCode;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no data folder to keep the history in; set GOODPUT_HISTORY to a file")]
    NoLocation,
    #[error("cannot use the history {}: {reason}", .file.display())]
    File { file: PathBuf, reason: String },
    #[error(
        "the history {} is from a newer goodput (format {found}; this one reads up to {known}) \
         and was left untouched; upgrade goodput, or set GOODPUT_HISTORY to another file",
        .file.display()
    )]
    Newer { file: PathBuf, found: i64, known: i64 },
    #[error("no {kind} has the id '{id}'; 'goodput history {listed_by}' shows what is stored")]
    NotFound { kind: &'static str, id: String, listed_by: &'static str },
    #[error(
        "{0} is a diagnosis, a watch or a mesh, not a single run; 'goodput history show {0}' shows it"
    )]
    NotARun(String),
    #[error("'{id}' starts the id of more than one {kind}, such as {one} and {other}; type more")]
    Ambiguous { kind: &'static str, id: String, one: String, other: String },
}

/// A failure inside the store, before the file's name is put to it.
#[derive(Debug, thiserror::Error)]
pub(crate) enum StoreError {
    #[error("{}", explain(.0))]
    Sql(#[from] rusqlite::Error),
    #[error("{0}")]
    Io(#[from] std::io::Error),
    #[error("{0}")]
    Json(#[from] serde_json::Error),
    #[error("run {0} cannot be read ({1}); upgrade goodput, or delete that run")]
    Record(String, serde_json::Error),
    #[error("it is another program's database; {USE_ANOTHER_FILE}")]
    Foreign,
    #[error("its format is {found}")]
    Newer { found: i64, known: i64 },
    #[error(transparent)]
    Named(#[from] Error),
}

const USE_ANOTHER_FILE: &str = "set GOODPUT_HISTORY to another file";

fn explain(error: &rusqlite::Error) -> String {
    match error.sqlite_error_code() {
        Some(ErrorCode::NotADatabase) => format!("it is not a history file; {USE_ANOTHER_FILE}"),
        Some(ErrorCode::DatabaseCorrupt) => {
            format!("it is damaged; restore it, or {USE_ANOTHER_FILE}")
        }
        Some(ErrorCode::DatabaseBusy) => "another program keeps it locked; try again".into(),
        Some(ErrorCode::DiskFull) => {
            format!("the disk is full; free some space, or {USE_ANOTHER_FILE}")
        }
        Some(ErrorCode::ReadOnly) => format!("it or its folder is read-only; {USE_ANOTHER_FILE}"),
        Some(ErrorCode::CannotOpen) => {
            format!("it cannot be opened as a file; check its permissions, or {USE_ANOTHER_FILE}")
        }
        _ => error.to_string(),
    }
}

impl StoreError {
    pub(crate) fn in_file(self, file: &std::path::Path) -> Error {
        let file = file.to_owned();
        match self {
            Self::Named(error) => error,
            Self::Newer { found, known } => Error::Newer { file, found, known },
            other => Error::File { file, reason: other.to_string() },
        }
    }
}
