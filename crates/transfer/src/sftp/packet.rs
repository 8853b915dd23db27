//! SFTP version 3 packets (draft-ietf-secsh-filexfer-02), as far as a transfer needs them.

use crate::Error;
use model::text::printable;

pub const VERSION: u32 = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Command {
    Init = 1,
    Open = 3,
    Close = 4,
    Read = 5,
    Write = 6,
    OpenDirectory = 11,
    ReadDirectory = 12,
    Remove = 13,
    Stat = 17,
    Extended = 200,
}

/// The types of replies.
pub mod reply {
    pub const VERSION: u8 = 2;
    pub const STATUS: u8 = 101;
    pub const HANDLE: u8 = 102;
    pub const DATA: u8 = 103;
    pub const NAME: u8 = 104;
    pub const ATTRIBUTES: u8 = 105;
    pub const EXTENDED: u8 = 201;
}

/// The flags of [`Command::Open`].
pub mod open {
    pub const READ: u32 = 0x01;
    pub const WRITE: u32 = 0x02;
    /// Create the file, and fail if it exists.
    pub const NEW: u32 = 0x08 | 0x20;
}

/// The flags that say which attributes follow.
pub mod has {
    pub const SIZE: u32 = 0x01;
    pub const OWNER: u32 = 0x02;
    pub const MODE: u32 = 0x04;
    pub const TIMES: u32 = 0x08;
    pub const EXTENSIONS: u32 = 0x8000_0000;
}

/// Appends one request to a buffer. Its length is filled in when it is dropped.
pub struct Packet<'a> {
    buffer: &'a mut Vec<u8>,
    start: usize,
    trailing_bytes: u32,
}

impl<'a> Packet<'a> {
    pub fn new(buffer: &'a mut Vec<u8>, command: Command, id: u32) -> Self {
        let start = buffer.len();
        buffer.extend([0, 0, 0, 0, command as u8]);
        Self { buffer, start, trailing_bytes: 0 }.u32(id)
    }

    pub fn u32(self, value: u32) -> Self {
        self.buffer.extend(value.to_be_bytes());
        self
    }

    pub fn u64(self, value: u64) -> Self {
        self.buffer.extend(value.to_be_bytes());
        self
    }

    pub fn string(self, bytes: impl AsRef<[u8]>) -> Self {
        let packet = self.u32(bytes.as_ref().len() as u32);
        packet.buffer.extend(bytes.as_ref());
        packet
    }

    /// Ends the packet with a string that the caller sends itself, which saves copying it.
    pub fn followed_by(mut self, bytes: u32) {
        self.trailing_bytes = bytes;
        self.u32(bytes);
    }
}

impl Drop for Packet<'_> {
    fn drop(&mut self) {
        let length = (self.buffer.len() - self.start - 4) as u32 + self.trailing_bytes;
        self.buffer[self.start..][..4].copy_from_slice(&length.to_be_bytes());
    }
}

/// The unread part of a reply.
pub struct Fields<'a>(pub &'a [u8]);

pub fn malformed() -> Error {
    Error::protocol("the server sent a malformed SFTP packet")
}

impl<'a> Fields<'a> {
    fn array<const N: usize>(&mut self) -> Result<[u8; N], Error> {
        let (array, rest) = self.0.split_first_chunk().ok_or_else(malformed)?;
        self.0 = rest;
        Ok(*array)
    }

    pub fn u32(&mut self) -> Result<u32, Error> {
        self.array().map(u32::from_be_bytes)
    }

    pub fn u64(&mut self) -> Result<u64, Error> {
        self.array().map(u64::from_be_bytes)
    }

    pub fn string(&mut self) -> Result<&'a [u8], Error> {
        let length = self.u32()? as usize;
        let (string, rest) = self.0.split_at_checked(length).ok_or_else(malformed)?;
        self.0 = rest;
        Ok(string)
    }

    pub fn status(&mut self) -> Result<Status, Error> {
        Ok(match self.u32()? {
            0 => Status::Ok,
            1 => Status::EndOfFile,
            2 => Status::NoSuchFile,
            3 => Status::PermissionDenied,
            // These two belong to later versions, but some servers send them in version 3.
            14 | 15 => Status::NoSpace,
            _ => {
                let text = String::from_utf8_lossy(self.string().unwrap_or(b"Failure"));
                Status::Other(printable(&text, 200))
            }
        })
    }

    pub fn attributes(&mut self) -> Result<Attributes, Error> {
        let flags = self.u32()?;
        let present = |flag| flags & flag != 0;
        let size = present(has::SIZE).then(|| self.u64()).transpose()?;
        present(has::OWNER).then(|| self.u64()).transpose()?;
        let mode = present(has::MODE).then(|| self.u32()).transpose()?;
        present(has::TIMES).then(|| self.u64()).transpose()?;
        let extensions = present(has::EXTENSIONS).then(|| self.u32()).transpose()?;
        for _ in 0..extensions.unwrap_or(0) {
            self.string().and(self.string())?;
        }
        let kind = match mode.unwrap_or(0) & 0o170_000 {
            0 | 0o100_000 => Kind::File,
            0o040_000 => Kind::Directory,
            0o020_000 => Kind::CharacterDevice,
            _ => Kind::Other,
        };
        Ok(Attributes { size, kind })
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Status {
    #[error("the server answered with a bare OK")]
    Ok,
    #[error("the file ended")]
    EndOfFile,
    #[error("no such file or directory")]
    NoSuchFile,
    #[error("permission denied")]
    PermissionDenied,
    #[error("no space left: the far disk is full")]
    NoSpace,
    #[error("the server says '{0}'")]
    Other(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    File,
    Directory,
    CharacterDevice,
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Attributes {
    pub size: Option<u64>,
    pub kind: Kind,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_counts_the_data_that_follows_and_keeps_a_binary_handle() {
        let mut buffer = vec![0xaa];
        Packet::new(&mut buffer, Command::Write, 7)
            .string([0xff, 0x80])
            .u64(1 << 32)
            .followed_by(5);
        let expected =
            b"\xaa\0\0\0\x1c\x06\0\0\0\x07\0\0\0\x02\xff\x80\0\0\0\x01\0\0\0\0\0\0\0\x05";
        assert_eq!(buffer, expected);
    }

    #[test]
    fn attributes_are_read_past_every_optional_field_and_never_past_their_end() {
        let mut buffer = Vec::new();
        (Packet::new(&mut buffer, Command::Stat, 0x8000_000f).u64(5 << 30).u64(0))
            .u32(0o040_755)
            .u64(0)
            .u32(1)
            .string("key")
            .string("value");
        let whole = &buffer[5..];
        let mut fields = Fields(whole);
        let expected = Attributes { size: Some(5 << 30), kind: Kind::Directory };
        assert_eq!((fields.attributes().unwrap(), fields.0.len()), (expected, 0));
        for length in 0..whole.len() {
            assert!(Fields(&whole[..length]).attributes().is_err(), "{length}");
        }
    }
}
