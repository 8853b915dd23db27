//! Where a byte sender's data comes from, and how it reaches the stream.

use crate::{ByteStream, Job, payload};
use model::{Payload, Plan};
use os::{Socket, zero_copy};
use std::{
    fs::File,
    io::{self, Read},
};

pub(crate) enum Source {
    Payload {
        opening: &'static [u8],
        bytes: &'static [u8],
        offset: usize,
        feed: Option<zero_copy::Feed<'static>>,
        /// Whether it has no pattern that leaving bytes out would break.
        may_skip: bool,
    },
    File {
        file: File,
        buffer: Vec<u8>,
        unsent: std::ops::Range<usize>,
    },
}

/// Less than one packet stays as it is.
pub(crate) fn round_down(bytes: usize, packet_bytes: usize) -> usize {
    if bytes < packet_bytes { bytes } else { bytes - bytes % packet_bytes }
}

impl Source {
    pub fn new(job: &Job, socket: Option<&Socket>, file: Option<File>) -> Self {
        // Below a few pages, pinning them costs more than copying them.
        const MIN_ZERO_COPY_BYTES: u64 = 8 * 1024;
        if let Some(file) = file {
            let length = job.length_bytes.unwrap_or(Plan::DEFAULT_BLOCK_BYTES);
            return Self::File { file, buffer: vec![0; length as usize], unsent: 0..0 };
        }
        let large = [job.length_bytes.map(u64::from), job.amount_bytes]
            .iter()
            .flatten()
            .all(|n| *n >= MIN_ZERO_COPY_BYTES);
        let feed =
            (socket.is_some() && !job.copy && large).then(|| payload::feed(job.payload)).flatten();
        let bytes =
            payload::bytes_for(job.payload, job.amount_bytes.filter(|_| job.omit.is_zero()));
        Self::Payload {
            opening: job.opening,
            bytes,
            offset: 0,
            feed,
            may_skip: job.payload == Payload::Random,
        }
    }

    pub fn method(&self) -> &'static str {
        match self {
            Self::Payload { feed: Some(_), .. } => "sendfile",
            Self::Payload { .. } => "copy",
            Self::File { .. } => "file",
        }
    }

    /// How much of `length` to send next so that it is whole packets. It leaves out filler that
    /// would make a short one.
    pub fn whole_packets(&mut self, length: usize, packet_bytes: usize) -> usize {
        let Self::Payload { bytes, offset, feed: Some(feed), may_skip: true, .. } = self else {
            return length;
        };
        if length >= packet_bytes && feed.room(*offset) < packet_bytes {
            *offset = (*offset + feed.room(*offset)) % bytes.len();
        }
        round_down(length.min(feed.room(*offset)), packet_bytes)
    }

    /// Sends up to `length` bytes; 0 means that the file has ended.
    pub fn send(&mut self, stream: &dyn ByteStream, length: usize) -> io::Result<usize> {
        match self {
            Self::Payload { opening, .. } if !opening.is_empty() => {
                let sent = stream.send(&opening[..length.min(opening.len())])?;
                *opening = &opening[sent..];
                Ok(sent)
            }
            Self::Payload { bytes, offset, feed, .. } => {
                let length = length.min(bytes.len() - *offset);
                let fast = (feed.as_mut().zip(stream.tcp_socket()))
                    .map(|(feed, socket)| feed.send(socket, *offset, length));
                let sent = match fast {
                    Some(Ok(sent)) => sent,
                    Some(Err(error)) if !zero_copy::is_unsupported(&error) => return Err(error),
                    _ => {
                        *feed = None;
                        stream.send(&bytes[*offset..][..length])?
                    }
                };
                *offset = (*offset + sent) % bytes.len();
                Ok(sent)
            }
            Self::File { file, buffer, unsent } => {
                if unsent.start == unsent.end {
                    *unsent = 0..file.read(buffer)?;
                }
                let sent = match &buffer[unsent.clone()] {
                    [] => 0,
                    data => stream.send(&data[..length.min(data.len())])?,
                };
                unsent.start += sent;
                Ok(sent)
            }
        }
    }
}

#[cfg(all(test, target_os = "linux"))]
#[test]
fn each_write_is_whole_packets_and_nearly_all_the_filler_is_used() {
    let (bytes, feed) = (payload::bytes(Payload::Random), payload::feed(Payload::Random));
    let mut source = Source::Payload { opening: &[], bytes, offset: 0, feed, may_skip: true };
    let (packet, mut sent) = (45 * 1448, 0);
    loop {
        let length = source.whole_packets(16 * packet, packet);
        let Source::Payload { offset, .. } = &mut source else { unreachable!() };
        if *offset == 0 && sent > 0 {
            break;
        }
        assert!(length.is_multiple_of(packet) || length < packet, "{length}");
        (*offset, sent) = ((*offset + length) % bytes.len(), sent + length);
    }
    assert!(sent > bytes.len() / 2, "{sent}");
}
