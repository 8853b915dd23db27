//! The file of `-I`.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

/// Removed when dropped. Its lock, not the number in it, says whether its owner still runs, so a
/// file left by a crash or a reboot is never in the way.
pub struct PidFile {
    path: PathBuf,
    file: File,
}

impl PidFile {
    pub fn create(path: &Path) -> Result<Self, String> {
        let failed = |error: io::Error| {
            format!("unable to write PID file {}: {}", path.display(), os::describe(&error))
        };
        let Some(file) = open_locked(path).map_err(failed)? else {
            return Err(format!("another instance is running: it holds {}", path.display()));
        };
        // Fails for a device such as /dev/null, which must not be removed later.
        file.set_len(0).map_err(failed)?;
        let own = Self { path: path.into(), file };
        own.write(std::process::id()).map_err(failed)?;
        Ok(own)
    }

    /// A daemon inherits the lock, and its parent writes its id.
    pub fn write(&self, process: u32) -> io::Result<()> {
        self.file.set_len(0)?;
        (&self.file).write_all(process.to_string().as_bytes())
    }
}

/// `None` if another process holds it.
#[cfg(not(windows))]
fn open_locked(path: &Path) -> io::Result<Option<File>> {
    let file = File::options().create(true).append(true).open(path)?;
    // A file system without locks still gets its file.
    Ok((!matches!(file.try_lock(), Err(fs::TryLockError::WouldBlock))).then_some(file))
}

/// A lock would keep readers out too, so the file is opened without sharing the right to write.
#[cfg(windows)]
fn open_locked(path: &Path) -> io::Result<Option<File>> {
    use std::os::windows::fs::OpenOptionsExt;
    const SHARE_READ_AND_DELETE: u32 = 1 | 4;
    const SHARING_VIOLATION: i32 = 32;
    let mut options = File::options();
    match options.create(true).write(true).share_mode(SHARE_READ_AND_DELETE).open(path) {
        Err(error) if error.raw_os_error() == Some(SHARING_VIOLATION) => Ok(None),
        opened => opened.map(Some),
    }
}

impl Drop for PidFile {
    fn drop(&mut self) {
        // Someone else may have removed it already.
        let _ = fs::remove_file(&self.path);
    }
}
