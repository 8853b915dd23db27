//! The file of `--output`. It takes its name only once the download has succeeded.

use crate::{Error, errors};
use os::replace::Replacement;
use std::{
    fs::{File, OpenOptions},
    io::{self, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
};

pub struct Output {
    path: PathBuf,
    pub replacement: Replacement,
}

fn failed(path: &Path) -> impl Fn(io::Error) -> Error {
    |source| errors::file("write --output", path, source)
}

impl Output {
    pub fn create(path: &Path) -> Result<Self, Error> {
        Ok(Self { replacement: Replacement::new(path).map_err(failed(path))?, path: path.into() })
    }

    fn open(&self) -> io::Result<File> {
        OpenOptions::new().write(true).open(self.replacement.path())
    }

    /// A writer of its own for the stream whose part begins at `offset`.
    pub fn part(&self, offset: u64) -> Result<Part, Error> {
        let file = self.open().map_err(failed(&self.path))?;
        Ok(Part { file, path: self.path.clone(), position: 0, contiguous_until: offset })
    }

    /// Gives the file its name, cut to `length` if the download was stopped early.
    pub fn keep(self, length: Option<u64>) -> Result<(), Error> {
        let length = length.filter(|_| self.replacement.path().is_file());
        let cut = length.map_or(Ok(()), |length| self.open()?.set_len(length));
        cut.and_then(|()| self.replacement.commit()).map_err(failed(&self.path))
    }
}

pub struct Part {
    file: File,
    path: PathBuf,
    position: u64,
    /// From the part's start up to here, nothing is missing.
    pub contiguous_until: u64,
}

impl Part {
    pub fn write_at(&mut self, offset: u64, data: &[u8]) -> Result<(), Error> {
        if offset != self.position {
            self.file.seek(SeekFrom::Start(offset)).map_err(failed(&self.path))?;
        }
        self.file.write_all(data).map_err(failed(&self.path))?;
        self.position = offset + data.len() as u64;
        if offset == self.contiguous_until {
            self.contiguous_until = self.position;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs;

    #[test]
    fn an_old_file_is_replaced_only_by_a_download_that_is_kept() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("kept");
        fs::write(&path, "old").unwrap();
        let download = || {
            let output = Output::create(&path).unwrap();
            let mut part = output.part(0).unwrap();
            part.write_at(0, b"new").and(part.write_at(5, b"gap")).unwrap();
            (output, part.contiguous_until)
        };
        drop(download());
        assert_eq!(fs::read(&path).unwrap(), b"old");
        let (output, contiguous_until) = download();
        output.keep(Some(contiguous_until)).unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"new");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
