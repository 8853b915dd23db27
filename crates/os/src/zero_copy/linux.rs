use crate::{Socket, listen::as_uninit, sys};
use std::{
    io::{self, PipeReader, PipeWriter, Read, Write},
    ops::Range,
    os::{fd::AsRawFd, unix::net::UnixStream},
    ptr::null_mut,
};

/// The most that a Unix socket keeps in one run of pages (UNIX_SKB_FRAGS_SZ).
const RUN_BYTES: usize = 32 * 1024;

/// Bytes held in pipes, from which any number of [`Feed`]s take references to the pages.
///
/// A zero-copy send costs the same for a run of pages as for one page, and a file gives its
/// pages singly, even those of a huge page. Bytes that come out of a Unix socket stay in runs.
pub struct SendSource {
    parts: Vec<(Range<usize>, PipeReader)>,
}

impl SendSource {
    pub fn new(content: &[u8]) -> io::Result<Self> {
        let (mut entry, exit) = UnixStream::pair()?;
        entry.set_nonblocking(true)?;
        // A socket gives a pipe at most a page for each free slot, and so would cut the runs for one
        // that is half full. From pipe to pipe they move whole.
        let (relay_exit, relay_entry) = io::pipe()?;
        let (mut parts, mut written, mut relayed, mut held) = (Vec::new(), 0, 0, 0);
        while held < content.len() {
            let (start, (reader, writer)) = (held, io::pipe()?);
            while held < content.len() {
                if written == held {
                    written += entry.write(&content[held..content.len().min(held + RUN_BYTES)])?;
                }
                if relayed == held {
                    relayed +=
                        splice(&exit, &relay_entry, written - held, libc::SPLICE_F_NONBLOCK)?;
                }
                match splice(&relay_exit, &writer, relayed - held, libc::SPLICE_F_NONBLOCK) {
                    Ok(0) => return Err(io::ErrorKind::Unsupported.into()),
                    Ok(moved) => held += moved,
                    Err(full) if full.kind() == io::ErrorKind::WouldBlock && held > start => break,
                    Err(error) => return Err(error),
                }
            }
            parts.push((start..held, reader));
        }
        Ok(Self { parts })
    }

    pub fn feed(&self) -> io::Result<Feed<'_>> {
        let (exit, entry) = io::pipe()?;
        Ok(Feed { source: self, entry, exit, queued: 0..0 })
    }
}

/// One sender's way from a [`SendSource`] to its socket.
pub struct Feed<'a> {
    source: &'a SendSource,
    entry: PipeWriter,
    exit: PipeReader,
    /// The source's bytes that wait in the pipe.
    queued: Range<usize>,
}

impl Feed<'_> {
    /// Sends up to `length` bytes from `offset`, which is cheapest where the last call ended.
    /// Blocks as the socket's writes do.
    pub fn send(&mut self, socket: &Socket, offset: usize, length: usize) -> io::Result<usize> {
        if !self.queued.contains(&offset) {
            self.skip(self.queued.len())?;
            self.queue_part_with(offset)?;
        }
        self.skip(offset - self.queued.start)?;
        // Asking for more than the pipe holds would tell TCP to wait for the rest.
        let sent = splice(&self.exit, socket, length.min(self.queued.len()), 0)?;
        self.queued.start += sent;
        Ok(sent)
    }

    /// The most that one [`Self::send`] from `offset` can take.
    pub fn room(&self, offset: usize) -> usize {
        let part = self.source.parts.iter().find(|(range, _)| range.contains(&offset));
        part.map_or(0, |(range, _)| range.end - offset)
    }

    fn queue_part_with(&mut self, offset: usize) -> io::Result<()> {
        let part = self.source.parts.iter().find(|(range, _)| range.contains(&offset));
        let (range, pipe) = part.ok_or(io::ErrorKind::InvalidInput)?;
        let (from, to) = (pipe.as_raw_fd(), self.entry.as_raw_fd());
        // SAFETY: the call takes no pointers.
        let queued =
            sys::check(unsafe { libc::tee(from, to, range.len(), libc::SPLICE_F_NONBLOCK) })?;
        self.queued = range.start..range.start + queued;
        // A user past `fs.pipe-user-pages-soft` gets pipes too small for a part.
        if queued < range.len() { Err(io::ErrorKind::Unsupported.into()) } else { Ok(()) }
    }

    fn skip(&mut self, bytes: usize) -> io::Result<()> {
        if bytes > 0 {
            io::copy(&mut (&self.exit).take(bytes as u64), &mut io::sink())?;
            self.queued.start += bytes;
        }
        Ok(())
    }
}

fn splice(from: &impl AsRawFd, to: &impl AsRawFd, length: usize, flags: u32) -> io::Result<usize> {
    let (from, to) = (from.as_raw_fd(), to.as_raw_fd());
    // SAFETY: the offsets may be null, and there are no other pointers.
    sys::check(unsafe { libc::splice(from, null_mut(), to, null_mut(), length, flags) })
}

fn flags(wait: bool) -> libc::c_int {
    if wait { 0 } else { libc::MSG_DONTWAIT }
}

/// Drops up to `length` received bytes and says how many (tcp(7), MSG_TRUNC).
pub fn discard(socket: &Socket, length: usize, wait: bool) -> io::Result<usize> {
    // SAFETY: a socket that would write to the null buffer fails with EFAULT instead.
    sys::check(unsafe {
        libc::recv(socket.as_raw_fd(), null_mut(), length, libc::MSG_TRUNC | flags(wait))
    })
}

/// A plain read, which without `wait` takes only what has already arrived.
pub fn read_waiting(socket: &Socket, buffer: &mut [u8], wait: bool) -> io::Result<usize> {
    socket.recv_with_flags(as_uninit(buffer), flags(wait))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_feed_sends_the_bytes_asked_for_in_any_order() {
        let content: Vec<u8> = (0..1_100_000u32).map(|n| (n % 251) as u8).collect();
        let source = SendSource::new(&content).unwrap();
        let (near, mut far) = UnixStream::pair().unwrap();
        let (near, mut feed) = (Socket::from(near), source.feed().unwrap());
        for start in [0, 50_000, 60_000, 7, 500_000, 550_000, 1_050_000, 0] {
            let (mut offset, mut got) = (start, vec![0; 50_000]);
            while offset < start + got.len() {
                offset += feed.send(&near, offset, start + got.len() - offset).unwrap();
            }
            far.read_exact(&mut got).unwrap();
            assert!(got == content[start..offset], "from {start}");
        }
    }
}
