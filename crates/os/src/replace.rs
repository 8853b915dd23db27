//! Writing a file so that a failure leaves the old one whole, and success keeps its mode and owner.

use model::Warning;
use std::{
    fs::{self, File, Metadata},
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
};
use tempfile::{Builder, NamedTempFile};

/// Linux's own limit.
const MAX_LINKS: usize = 40;
/// Names for a descriptor that is open already, and must stay the one that is written.
const DESCRIPTORS: [&str; 4] = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"];

/// The coming content of a file. It takes the file's name at [`Self::commit`], and is removed if
/// it is dropped before.
pub struct Replacement {
    target: PathBuf,
    old: Option<Metadata>,
    /// `None` for a device or a pipe, which is written directly.
    temporary: Option<NamedTempFile>,
}

impl Replacement {
    /// Fails for a file that the user may not write.
    pub fn new(path: &Path) -> io::Result<Self> {
        let replacement = Self::with_mode(path, 0o666)?;
        if replacement.old.is_some() {
            File::options().write(true).open(path)?;
        }
        Ok(replacement)
    }

    /// For secrets: a new file is for its owner alone, and an old one may be read-only.
    pub fn private(path: &Path) -> io::Result<Self> {
        Self::with_mode(path, 0o600)
    }

    fn with_mode(path: &Path, new_mode: u32) -> io::Result<Self> {
        let is_descriptor = DESCRIPTORS.iter().any(|name| path.starts_with(name));
        let old = match fs::metadata(path) {
            Ok(old) if old.is_dir() => return Err(ErrorKind::IsADirectory.into()),
            Ok(old) if old.is_file() && !is_descriptor => Some(old),
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            _ => return Ok(Self { target: path.into(), old: None, temporary: None }),
        };
        let target = std::path::absolute(behind_links(path))?;
        let folder = target.parent().unwrap_or(&target);
        let temporary = match old {
            None => temporary_in(folder, new_mode)?,
            // A file may be writable in a folder that is not.
            Some(_) => temporary_in(folder, 0o600).or_else(|error| match error.kind() {
                ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => {
                    temporary_in(&std::env::temp_dir(), 0o600)
                }
                _ => Err(error),
            })?,
        };
        Ok(Self { target, old, temporary: Some(temporary) })
    }

    /// Where to write the content.
    pub fn path(&self) -> &Path {
        self.temporary.as_ref().map_or(&self.target, NamedTempFile::path)
    }

    /// If a part of a download would cost an old file: the warning to give in place of committing.
    pub fn refuses_fragment(&self) -> Option<Warning> {
        self.old.as_ref().filter(|old| old.len() > 0).map(|_| Warning {
            code: "output-not-replaced".into(),
            message: "the download was stopped early, so --output's old file was kept".into(),
        })
    }

    /// Writes all of the content, and commits it.
    pub fn write(self, content: &[u8]) -> io::Result<()> {
        File::create(self.path())?.write_all(content)?;
        self.commit()
    }

    pub fn commit(self) -> io::Result<()> {
        let Some(mut temporary) = self.temporary else { return Ok(()) };
        let Some(old) = self.old else { return Ok(temporary.persist(&self.target).map(drop)?) };
        // Or a crash could leave the name to a file whose data was never stored.
        temporary.as_file().sync_all()?;
        if copy_access(&old, temporary.as_file()).is_ok() {
            use ErrorKind::{CrossesDevices, PermissionDenied, ReadOnlyFilesystem, ResourceBusy};
            let Err(failed) = temporary.persist(&self.target) else { return Ok(()) };
            match failed.error.kind() {
                CrossesDevices | PermissionDenied | ReadOnlyFilesystem | ResourceBusy => {}
                _ => return Err(failed.error),
            }
            temporary = failed.file;
        }
        // Another user's file, or one that is a mount point, can only be overwritten.
        io::copy(temporary.as_file_mut(), &mut File::create(&self.target)?).map(drop)
    }
}

/// The file is replaced and not a link to it, even if the file is not there yet.
fn behind_links(path: &Path) -> PathBuf {
    let next = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    std::iter::successors(Some(path.into()), next).take(MAX_LINKS).last().unwrap_or_default()
}

#[cfg_attr(not(unix), expect(unused_variables))]
fn temporary_in(folder: &Path, mode: u32) -> io::Result<NamedTempFile> {
    let mut builder = Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(mode));
    builder.prefix("goodput-").suffix(".tmp").tempfile_in(folder)
}

fn copy_access(old: &Metadata, new: &File) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
        fchown(new, Some(old.uid()), Some(old.gid()))?;
        // New content does not inherit set-user-id.
        new.set_permissions(PermissionsExt::from_mode(old.mode() & 0o777))
    }
    #[cfg(not(unix))]
    new.set_permissions(old.permissions())
}
