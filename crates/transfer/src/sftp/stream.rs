//! Moving one stream's share with many requests in flight.

use super::{
    Login,
    packet::{Command, Fields, Status, malformed, reply},
    pipeline::{Piece, Pipeline, RequestSize},
    scratch::Scratch,
    session::{HEADER_BYTES, Handle, Session},
};
use crate::{
    Error,
    connection::{Arrival, CONFIRMING, TRANSFERRING},
    job::Stream,
    lane::Lane,
    share::Share,
};
use model::Direction;
use os::Socket;
use std::{
    io::IoSlice,
    sync::Arc,
    time::{Duration, Instant},
};

/// A disk with less room than this is what refused a write.
const NEARLY_FULL_BYTES: u64 = 1024 * 1024;

/// An open file at the far end.
pub struct RemoteFile {
    pub handle: Handle,
    /// For messages.
    pub name: String,
    /// Whether every read starts at 0, because the source is a device or a small stand-in.
    pub repeats: bool,
    pub size: Option<u64>,
    pub scratch: Option<Scratch>,
}

pub struct SftpStream {
    pub session: Session,
    pub file: RemoteFile,
    pub share: Share,
    pub direction: Direction,
    pub request_size: RequestSize,
    pub login: Arc<Login>,
    pub closed: bool,
}

impl Stream for SftpStream {
    fn share(&self) -> Share {
        self.share
    }

    fn tcp(&self) -> Option<Arc<Socket>> {
        self.session.link.tcp()
    }

    fn server_program(&self) -> Option<String> {
        self.session.ssh.banner.clone()
    }

    fn helper_cpu(&self) -> Option<Duration> {
        self.session.ssh.cpu_time()
    }

    fn transfer(&mut self, lane: &mut Lane) -> Result<(), Error> {
        let mut pipeline = Pipeline::new(self.request_size, self.session.round_trip);
        self.session.link.step = TRANSFERRING;
        match self.direction {
            Direction::Down => self.download(&mut pipeline, lane),
            Direction::Up => self.upload(&mut pipeline, lane),
        }
        .map_err(|error| self.session.ssh.explain(error))
    }

    fn clean_up(&mut self) -> Result<(), Error> {
        let Some(scratch) = self.file.scratch.as_mut().filter(|scratch| scratch.named) else {
            return Ok(());
        };
        let open = (!self.closed).then_some(&self.file.handle);
        (scratch.remove(&mut self.session, open))
            .or_else(|_| scratch.remove(&mut self.login.open(None)?, None))
            .map_err(|error| Error::refused(format!("remove {}", scratch.path), error))
    }
}

/// A stream that fails while others are still being opened is never asked to clean up.
impl Drop for SftpStream {
    fn drop(&mut self) {
        if let Some(scratch) = self.file.scratch.as_mut().filter(|scratch| scratch.named)
            && self.session.link.step == crate::connection::ASKING
        {
            let _ = scratch.remove(&mut self.session, Some(&self.file.handle));
        }
    }
}

impl SftpStream {
    fn ask_for(&mut self, piece: Piece, pipeline: &mut Pipeline) {
        let (id, packet) = self.session.request(Command::Read);
        let offset = if self.file.repeats { 0 } else { piece.offset };
        packet.string(&self.file.handle.0).u64(offset).u32(piece.bytes);
        pipeline.sent(id, piece);
    }

    fn download(&mut self, pipeline: &mut Pipeline, lane: &mut Lane) -> Result<(), Error> {
        let (mut asked, mut ended) = (0, false);
        loop {
            while let Some(room) = pipeline.room().filter(|_| !ended && self.share.left(asked) > 0)
            {
                let bytes = self.share.left(asked).min(room.into()) as u32;
                self.ask_for(Piece { offset: self.share.offset + asked, bytes }, pipeline);
                asked += u64::from(bytes);
            }
            self.session.flush()?;
            if pipeline.is_empty() {
                return Ok(());
            } else if !lane.await_data(&mut self.session.link)? {
                return self.stopped(lane);
            }
            let (kind, id, length) = self.session.peek_header()?;
            let piece = pipeline.answered(id, Instant::now()).ok_or_else(malformed)?;
            if kind != reply::DATA {
                match self.take_status()?.1 {
                    Status::EndOfFile if self.file.size.is_none() => ended = true,
                    Status::EndOfFile => return Err(self.refusal("the file shrank meanwhile")),
                    status => return Err(self.refusal(status)),
                }
                continue;
            }
            let bytes = Fields(&self.session.link.peek(HEADER_BYTES + 4)?[HEADER_BYTES..]).u32()?;
            if bytes == 0 || bytes > piece.bytes || bytes as usize + 4 != length {
                return Err(malformed());
            }
            self.session.link.consume(HEADER_BYTES + 4);
            if bytes < piece.bytes {
                let offset = piece.offset + u64::from(bytes);
                self.ask_for(Piece { offset, bytes: piece.bytes - bytes }, pipeline);
            }
            let reply = Share { offset: piece.offset, bytes: Some(bytes.into()) };
            let taken = lane.receive(&mut self.session.link, reply)?;
            self.session.unread_bytes = reply.left(taken) as usize;
            if self.session.unread_bytes > 0 {
                return self.stopped(lane);
            }
        }
    }

    /// The end of a download that did not reach the end of its share.
    fn stopped(&self, lane: &Lane) -> Result<(), Error> {
        if lane.is_over() { Ok(()) } else { Err(self.session.link.closed()) }
    }

    fn upload(&mut self, pipeline: &mut Pipeline, lane: &mut Lane) -> Result<(), Error> {
        let mut sent = 0;
        lane.begin();
        while self.share.left(sent) > 0 && !lane.is_over() {
            let Some(room) = pipeline.room() else {
                self.take_confirmation(pipeline, lane)?;
                continue;
            };
            let data = lane.next_block(self.share.left(sent).min(room.into()));
            if !data.is_empty() {
                let piece = Piece { offset: sent, bytes: data.len() as u32 };
                let (id, packet) = self.session.request(Command::Write);
                packet.string(&self.file.handle.0).u64(piece.offset).followed_by(piece.bytes);
                let Session { link, outbox, .. } = &mut self.session;
                let written = link.send_parts(&mut [outbox, data].map(IoSlice::new), &mut || {});
                outbox.clear();
                written?;
                pipeline.sent(id, piece);
                sent += u64::from(piece.bytes);
            }
            if self.session.link.receive_now()? == Arrival::Data {
                while !self.session.link.buffered().is_empty() {
                    self.take_confirmation(pipeline, lane)?;
                }
            }
        }
        self.session.link.step = CONFIRMING;
        while !pipeline.is_empty() {
            self.take_confirmation(pipeline, lane)?;
        }
        // A network file system may report a full disk only now.
        self.closed = true;
        self.session.close(&self.file.handle)?.map_err(|status| self.write_refusal(status))
    }

    fn take_status(&mut self) -> Result<(u32, Status), Error> {
        self.session.take_reply(|kind, id, mut fields| match kind {
            reply::STATUS => Ok((id, fields.status()?)),
            _ => Err(malformed()),
        })
    }

    fn take_confirmation(&mut self, pipeline: &mut Pipeline, lane: &mut Lane) -> Result<(), Error> {
        let (id, status) = self.take_status()?;
        let piece = pipeline.answered(id, Instant::now()).ok_or_else(malformed)?;
        if status != Status::Ok {
            return Err(self.write_refusal(status));
        }
        lane.count(piece.bytes.into());
        Ok(())
    }

    fn refusal(&self, reason: impl ToString) -> Error {
        let verb = if self.direction == Direction::Up { "write" } else { "read" };
        Error::refused(format!("{verb} {}", self.file.name), reason)
    }

    /// Version 3 has no status for a full disk, so the free space has to tell.
    fn write_refusal(&mut self, status: Status) -> Error {
        let Status::Other(_) = status else { return self.refusal(status) };
        let folder = self.file.scratch.as_ref().map(|scratch| format!("{}.", scratch.folder));
        match folder.and_then(|folder| self.session.free_bytes(&folder).ok()?) {
            Some(..NEARLY_FULL_BYTES) => self.refusal(Status::NoSpace),
            _ => self.refusal(format!("{status}, which usually means a full disk or quota")),
        }
    }
}
