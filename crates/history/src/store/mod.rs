//! The history file.
//!
//! It uses SQLite's rollback journal rather than its write-ahead log: the history stays one file
//! that can be copied, read from a read-only folder and kept in a home folder on NFS. In return a
//! reader holds up writers, so no statement stays open while a caller works or prints.

mod diagnoses;
mod documents;
mod edit;
mod meshes;
mod pools;
mod read;
mod studies;
mod watches;
mod write;

pub use documents::Document;
pub use edit::Edit;
pub use pools::Pool;
pub use read::Entry;
pub use studies::{Stored, StudyEntry};

use crate::{Error, error::StoreError, schema};
use jiff::Timestamp;
use rusqlite::{
    Connection, OpenFlags, Transaction, TransactionBehavior, config::DbConfig,
    functions::FunctionFlags,
};
use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

/// How long to wait for another process's lock.
const BUSY_TIMEOUT: Duration = Duration::from_secs(15);

pub struct Store {
    connection: Connection,
    file: PathBuf,
}

impl Store {
    /// Opens `file`, making it and its folder if they are missing.
    pub fn open(file: &Path) -> Result<Self, Error> {
        let connect = || {
            // An absolute path is never one of SQLite's special names, such as ":memory:".
            let file = std::path::absolute(file)?;
            if let Some(folder) = file.parent() {
                fs::create_dir_all(folder)?;
            }
            let flags = OpenFlags::default() - OpenFlags::SQLITE_OPEN_URI;
            prepare(Connection::open_with_flags(file, flags)?)
        };
        Self::over(connect(), file)
    }

    /// Opens `file` if it is there. A missing file reads as an empty history and is not made.
    pub fn open_existing(file: &Path) -> Result<Self, Error> {
        match file.try_exists() {
            Ok(false) => Self::over(
                Connection::open_in_memory().map_err(StoreError::from).and_then(prepare),
                file,
            ),
            _ => Self::open(file),
        }
    }

    fn over(connection: Result<Connection, StoreError>, file: &Path) -> Result<Self, Error> {
        let connection = connection.map_err(|fault| fault.in_file(file))?;
        Ok(Self { connection, file: file.to_owned() })
    }

    pub fn file(&self) -> &Path {
        &self.file
    }

    fn read<T>(&self, work: impl FnOnce(&Connection) -> Result<T, StoreError>) -> Result<T, Error> {
        work(&self.connection).map_err(|fault| fault.in_file(&self.file))
    }

    /// Runs `work` as one transaction, which is on the disk when this returns.
    fn write<T>(
        &self,
        work: impl FnOnce(&Connection) -> Result<T, StoreError>,
    ) -> Result<T, Error> {
        self.read(|connection| {
            let behavior = TransactionBehavior::Immediate;
            let transaction = Transaction::new_unchecked(connection, behavior)?;
            let result = work(&transaction)?;
            transaction.commit()?;
            Ok(result)
        })
    }
}

fn prepare(connection: Connection) -> Result<Connection, StoreError> {
    connection.busy_timeout(BUSY_TIMEOUT)?;
    // Should a newer release use a write-ahead log, closing must not fold it into the file.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    connection.pragma_update(None, "foreign_keys", true)?;
    let pure = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC;
    connection.create_scalar_function("lowercase", 1, pure, |call| {
        Ok(call.get::<String>(0)?.to_lowercase())
    })?;
    schema::migrate(&connection, schema::STEPS)?;
    Ok(connection)
}

fn timestamp(nanoseconds: i64) -> Timestamp {
    // Every 64-bit count of nanoseconds is within a timestamp's range.
    Timestamp::from_nanosecond(nanoseconds.into()).unwrap_or_default()
}
