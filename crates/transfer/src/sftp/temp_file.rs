//! A temporary file at the far end, which overwrites nothing and is never left behind.

use super::{
    packet::{Status, open},
    session::{Answer, Handle, Session},
};
use crate::{Error, connection::CLEANING_UP, errors, share::temporary_name};

/// How many of the home's folders are tried before giving up.
const MAX_FOLDERS: usize = 16;

pub struct TempFile {
    /// Empty for the home, or ending in `/`.
    pub folder: String,
    pub path: String,
    /// Whether the file still has a name to remove.
    pub named: bool,
}

impl TempFile {
    /// Makes an empty file, having proved that the account can remove it again.
    pub fn create(session: &mut Session, folder: &str) -> Answer<(Self, Handle)> {
        let path = format!("{folder}{}", temporary_name()?);
        let flags = open::READ | open::WRITE | open::NEW;
        let file = match session.open(&path, flags)? {
            Ok(file) => file,
            Err(status) => return Ok(Err(status)),
        };
        // On a POSIX file system an open file outlives its name, and then not even a cut
        // connection can leave it behind. Object stores may need the name until the file closes.
        let posix = session.has_extension("fsync@openssh.com")
            && session.has_extension("hardlink@openssh.com");
        if posix && session.remove(&path)?.is_ok() {
            return Ok(Ok((Self { folder: folder.into(), path, named: false }, file)));
        }
        let _ = session.close(&file)?;
        if let Err(status) = session.remove(&path)? {
            return Err(errors::refused(
                "use a temporary file",
                format!("the account may not remove files ({status}), so the empty {path} remains"),
            ));
        }
        let file = session.open(&path, flags)?;
        Ok(file.map(|file| (Self { folder: folder.into(), path, named: true }, file)))
    }

    /// Makes one wherever the account may write. A confined account's home is commonly
    /// read-only, with one writable folder in it.
    pub fn anywhere(session: &mut Session) -> Result<(Self, Handle), Error> {
        let refusal = match Self::create(session, "")? {
            Ok(created) => return Ok(created),
            Err(status) => status,
        };
        let inner = session.folders_in(".")?.into_iter().take(MAX_FOLDERS);
        for folder in inner.chain(["/tmp".into()]) {
            if let Ok(created) = Self::create(session, &format!("{folder}/"))? {
                return Ok(created);
            }
        }
        Err(errors::refused(
            "make a temporary file on the server, which offers no /dev/zero or /dev/null",
            format!("{refusal}; name a file to read, or a folder to write in, in the URL"),
        ))
    }

    /// Closes the file, if it is still open, and removes it.
    pub fn remove(&mut self, session: &mut Session, file: Option<&Handle>) -> Result<(), Error> {
        session.connection.step = CLEANING_UP;
        if let Some(file) = file {
            let _ = session.close(file)?;
        }
        match session.remove(&self.path)? {
            Ok(()) | Err(Status::NoSuchFile) => self.named = false,
            Err(status) => return Err(errors::refused(format!("remove {}", self.path), status)),
        }
        Ok(())
    }
}
