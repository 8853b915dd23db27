//! Moving one stream's share with many requests in flight.

use super::{
    Login,
    packet::{Command, Fields, Status, malformed, reply},
    pipeline::{Block, Pipeline, RequestSize},
    session::{HEADER_BYTES, Handle, Session},
    temp_file::TempFile,
};
use crate::{
    Error,
    connection::{CONFIRMING, ReadOutcome, TRANSFERRING},
    errors,
    job::Channel,
    share::Share,
    stream::TransferStream,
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
    pub temp_file: Option<TempFile>,
}

pub struct SftpChannel {
    pub session: Session,
    pub file: RemoteFile,
    pub share: Share,
    pub direction: Direction,
    pub request_size: RequestSize,
    pub login: Arc<Login>,
    pub closed: bool,
}

impl Channel for SftpChannel {
    fn share(&self) -> Share {
        self.share
    }

    fn tcp(&self) -> Option<Arc<Socket>> {
        self.session.connection.tcp()
    }

    fn server_program(&self) -> Option<String> {
        self.session.ssh.banner.clone()
    }

    fn helper_cpu(&self) -> Option<Duration> {
        self.session.ssh.cpu_time()
    }

    fn transfer(&mut self, stream: &mut TransferStream) -> Result<(), Error> {
        let mut pipeline = Pipeline::new(self.request_size, self.session.min_rtt);
        self.session.connection.step = TRANSFERRING;
        match self.direction {
            Direction::Down => self.download(&mut pipeline, stream),
            Direction::Up => self.upload(&mut pipeline, stream),
        }
        .map_err(|error| self.session.ssh.explain(error))
    }

    fn clean_up(&mut self) -> Result<(), Error> {
        let Some(temp_file) = self.file.temp_file.as_mut().filter(|temp_file| temp_file.named)
        else {
            return Ok(());
        };
        let open = (!self.closed).then_some(&self.file.handle);
        (temp_file.remove(&mut self.session, open))
            .or_else(|_| temp_file.remove(&mut self.login.open(None)?, None))
            .map_err(|error| errors::refused(format!("remove {}", temp_file.path), error))
    }
}

/// A stream that fails while others are still being opened is never asked to clean up.
impl Drop for SftpChannel {
    fn drop(&mut self) {
        if let Some(temp_file) = self.file.temp_file.as_mut().filter(|temp_file| temp_file.named)
            && self.session.connection.step == crate::connection::REQUESTING
        {
            let _ = temp_file.remove(&mut self.session, Some(&self.file.handle));
        }
    }
}

impl SftpChannel {
    fn request_read(&mut self, block: Block, pipeline: &mut Pipeline) {
        let (id, packet) = self.session.request(Command::Read);
        let offset = if self.file.repeats { 0 } else { block.offset };
        packet.string(&self.file.handle.0).u64(offset).u32(block.bytes);
        pipeline.sent(id, block);
    }

    fn download(
        &mut self,
        pipeline: &mut Pipeline,
        stream: &mut TransferStream,
    ) -> Result<(), Error> {
        let (mut asked, mut ended) = (0, false);
        loop {
            while let Some(room) = pipeline.room().filter(|_| !ended && self.share.left(asked) > 0)
            {
                let bytes = self.share.left(asked).min(room.into()) as u32;
                self.request_read(Block { offset: self.share.offset + asked, bytes }, pipeline);
                asked += u64::from(bytes);
            }
            self.session.flush()?;
            if pipeline.is_empty() {
                return Ok(());
            } else if !stream.await_data(&mut self.session.connection)? {
                return self.stopped(stream);
            }
            let (kind, id, length) = self.session.peek_header()?;
            let block = pipeline.answered(id, Instant::now()).ok_or_else(malformed)?;
            if kind != reply::DATA {
                match self.take_status()?.1 {
                    Status::EndOfFile if self.file.size.is_none() => ended = true,
                    Status::EndOfFile => return Err(self.refusal("the file shrank meanwhile")),
                    status => return Err(self.refusal(status)),
                }
                continue;
            }
            let bytes =
                Fields(&self.session.connection.peek(HEADER_BYTES + 4)?[HEADER_BYTES..]).u32()?;
            if bytes == 0 || bytes > block.bytes || bytes as usize + 4 != length {
                return Err(malformed());
            }
            self.session.connection.consume(HEADER_BYTES + 4);
            if bytes < block.bytes {
                let offset = block.offset + u64::from(bytes);
                self.request_read(Block { offset, bytes: block.bytes - bytes }, pipeline);
            }
            let reply = Share { offset: block.offset, bytes: Some(bytes.into()) };
            let taken = stream.receive(&mut self.session.connection, reply)?;
            self.session.unread_bytes = reply.left(taken) as usize;
            if self.session.unread_bytes > 0 {
                return self.stopped(stream);
            }
        }
    }

    /// The end of a download that did not reach the end of its share.
    fn stopped(&self, stream: &TransferStream) -> Result<(), Error> {
        if stream.should_stop() { Ok(()) } else { Err(self.session.connection.closed()) }
    }

    fn upload(
        &mut self,
        pipeline: &mut Pipeline,
        stream: &mut TransferStream,
    ) -> Result<(), Error> {
        let mut sent = 0;
        stream.begin();
        while self.share.left(sent) > 0 && !stream.should_stop() {
            let Some(room) = pipeline.room() else {
                self.take_ack(pipeline, stream)?;
                continue;
            };
            let data = stream.next_block(self.share.left(sent).min(room.into()));
            if !data.is_empty() {
                let block = Block { offset: sent, bytes: data.len() as u32 };
                let (id, packet) = self.session.request(Command::Write);
                packet.string(&self.file.handle.0).u64(block.offset).followed_by(block.bytes);
                let Session { connection, send_buffer, .. } = &mut self.session;
                let written =
                    connection.send_parts(&mut [send_buffer, data].map(IoSlice::new), &mut || {});
                send_buffer.clear();
                written?;
                pipeline.sent(id, block);
                sent += u64::from(block.bytes);
            }
            if self.session.connection.receive_now()? == ReadOutcome::Data {
                while !self.session.connection.buffered().is_empty() {
                    self.take_ack(pipeline, stream)?;
                }
            }
        }
        self.session.connection.step = CONFIRMING;
        while !pipeline.is_empty() {
            self.take_ack(pipeline, stream)?;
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

    fn take_ack(
        &mut self,
        pipeline: &mut Pipeline,
        stream: &mut TransferStream,
    ) -> Result<(), Error> {
        let (id, status) = self.take_status()?;
        let block = pipeline.answered(id, Instant::now()).ok_or_else(malformed)?;
        if status != Status::Ok {
            return Err(self.write_refusal(status));
        }
        stream.count(block.bytes.into());
        Ok(())
    }

    fn refusal(&self, reason: impl std::fmt::Display) -> Error {
        let verb = if self.direction == Direction::Up { "write" } else { "read" };
        errors::refused(format!("{verb} {}", self.file.name), reason)
    }

    /// Version 3 has no status for a full disk, so the free space has to tell.
    fn write_refusal(&mut self, status: Status) -> Error {
        let Status::Other(_) = status else { return self.refusal(status) };
        let folder = self.file.temp_file.as_ref().map(|temp_file| format!("{}.", temp_file.folder));
        match folder.and_then(|folder| self.session.free_bytes(&folder).ok()?) {
            Some(..NEARLY_FULL_BYTES) => self.refusal(Status::NoSpace),
            _ => self.refusal(format!("{status}, which usually means a full disk or quota")),
        }
    }
}
