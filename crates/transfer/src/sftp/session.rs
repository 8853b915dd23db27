//! One logged-in SFTP connection, and the requests that are made one at a time.

use super::packet::{
    self, Attributes, Command, Fields, Kind, Packet, Status, has, malformed, open, reply,
};
use crate::{
    Error,
    connection::{Connection, REQUESTING},
    job::Dialer,
    ssh::{Launcher, Ssh},
};
use os::Socket;
use std::time::{Duration, Instant};

/// OpenSSH's limit, beyond which it ends the session.
const MAX_PACKET_BYTES: usize = 256 * 1024;
pub const MAX_REQUEST_BYTES: u32 = 255 * 1024;

/// A reply's length, type and request id.
pub const HEADER_BYTES: usize = 9;

/// The server's answer: what was asked for, or why not.
pub type Answer<T> = Result<Result<T, Status>, Error>;

pub struct Handle(pub Vec<u8>);

pub struct Session {
    pub connection: Connection,
    pub ssh: Ssh,
    /// Requests that are built but not yet sent.
    pub send_buffer: Vec<u8>,
    /// What remains of a data reply that a download stopped in the middle of.
    pub unread_bytes: usize,
    /// The minimum RTT so far.
    pub min_rtt: Duration,
    last_id: u32,
    extensions: Vec<Vec<u8>>,
}

impl Session {
    pub fn log_in(
        launcher: &Launcher,
        tcp: Option<Socket>,
        dialer: &Dialer,
    ) -> Result<Self, Error> {
        let (ssh, connection) = launcher.launch(tcp, dialer)?;
        let mut session = Self {
            connection,
            ssh,
            send_buffer: Vec::new(),
            unread_bytes: 0,
            min_rtt: Duration::MAX,
            last_id: 0,
            extensions: Vec::new(),
        };

        session.handshake().map_err(|error| session.ssh.explain(error))?;
        session.connection.set_timeout(dialer.idle_timeout.timeout);
        session.connection.step = REQUESTING;
        Ok(session)
    }

    fn handshake(&mut self) -> Result<(), Error> {
        Packet::new(&mut self.send_buffer, Command::Init, packet::VERSION);
        self.flush()?;
        let start = self.connection.peek(5)?;
        if start[0] != 0 || start[4] != reply::VERSION {
            let text =
                model::text::printable(&String::from_utf8_lossy(self.connection.buffered()), 60);
            return Err(Error::protocol(format!(
                "the account printed text instead of starting SFTP ('{}'); \
                 its shell must be silent when it is not interactive",
                text.trim()
            )));
        }
        let (_, version, body) = self.read_packet()?;
        if version != packet::VERSION {
            return Err(Error::unsupported(format!("the server speaks SFTP {version}, not 3")));
        }
        let mut fields = Fields(&body);
        while let (Ok(name), Ok(_)) = (fields.string(), fields.string()) {
            self.extensions.push(name.into());
        }
        Ok(())
    }

    pub fn has_extension(&self, extension: &str) -> bool {
        self.extensions.iter().any(|name| name == extension.as_bytes())
    }

    /// Begins a request in the outbox.
    pub fn request(&mut self, command: Command) -> (u32, Packet<'_>) {
        self.last_id = self.last_id.wrapping_add(1);
        (self.last_id, Packet::new(&mut self.send_buffer, command, self.last_id))
    }

    pub fn flush(&mut self) -> Result<(), Error> {
        let sent = if self.send_buffer.is_empty() {
            Ok(())
        } else {
            self.connection.send(&self.send_buffer)
        };
        self.send_buffer.clear();
        sent
    }

    /// The next reply's type, request id and length after those, without taking it.
    pub fn peek_header(&mut self) -> Result<(u8, u32, usize), Error> {
        let header = self.connection.peek(HEADER_BYTES)?;
        let (length, id) = (Fields(header).u32()? as usize, Fields(&header[5..]).u32()?);
        match length {
            5..=MAX_PACKET_BYTES => Ok((header[4], id, length - 5)),
            _ => Err(malformed()),
        }
    }

    /// Takes the next reply, and gives `read` its type, request id and other fields.
    pub fn take_reply<T>(
        &mut self,
        read: impl FnOnce(u8, u32, Fields) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let (kind, id, length) = self.peek_header()?;
        let result =
            read(kind, id, Fields(&self.connection.peek(HEADER_BYTES + length)?[HEADER_BYTES..]));
        self.connection.consume(HEADER_BYTES + length);
        result
    }

    fn read_packet(&mut self) -> Result<(u8, u32, Vec<u8>), Error> {
        self.take_reply(|kind, id, fields| Ok((kind, id, fields.0.to_vec())))
    }

    /// Makes one request, passing over the answers to any that were abandoned.
    fn call(
        &mut self,
        command: Command,
        expected: u8,
        fill: impl FnOnce(Packet) -> Packet,
    ) -> Answer<Vec<u8>> {
        let (id, packet) = self.request(command);
        fill(packet);
        let asked = Instant::now();
        let (kind, body) = self.await_reply(id).map_err(|error| self.ssh.explain(error))?;
        self.min_rtt = self.min_rtt.min(asked.elapsed());
        match (kind == reply::STATUS).then(|| Fields(&body).status()).transpose()? {
            Some(Status::Ok) | None if kind == expected => Ok(Ok(body)),
            Some(status) => Ok(Err(status)),
            None => Err(malformed()),
        }
    }

    fn await_reply(&mut self, id: u32) -> Result<(u8, Vec<u8>), Error> {
        self.flush()?;
        self.connection.peek(self.unread_bytes)?;
        self.connection.consume(std::mem::take(&mut self.unread_bytes));
        for _ in 0..=super::pipeline::MAX_REQUESTS {
            let (kind, answered, body) = self.read_packet()?;
            if answered == id {
                return Ok((kind, body));
            }
        }
        Err(malformed())
    }

    fn call_and_read<T>(
        &mut self,
        (command, expected): (Command, u8),
        fill: impl FnOnce(Packet) -> Packet,
        read: impl FnOnce(Fields) -> Result<T, Error>,
    ) -> Answer<T> {
        match self.call(command, expected, fill)? {
            Ok(body) => read(Fields(&body)).map(Ok),
            Err(status) => Ok(Err(status)),
        }
    }

    fn call_checked(
        &mut self,
        command: Command,
        fill: impl FnOnce(Packet) -> Packet,
    ) -> Answer<()> {
        Ok(self.call(command, reply::STATUS, fill)?.map(drop))
    }

    pub fn stat(&mut self, path: &str) -> Answer<Attributes> {
        let kinds = (Command::Stat, reply::ATTRIBUTES);
        self.call_and_read(kinds, |packet| packet.string(path), |mut fields| fields.attributes())
    }

    pub fn open(&mut self, path: &str, flags: u32) -> Answer<Handle> {
        let attributes: &[u32] = if flags & open::NEW == 0 { &[0] } else { &[has::MODE, 0o600] };
        self.call_and_read(
            (Command::Open, reply::HANDLE),
            |packet| attributes.iter().copied().fold(packet.string(path).u32(flags), Packet::u32),
            read_handle,
        )
    }

    pub fn write(&mut self, file: &Handle, offset: u64, data: &[u8]) -> Answer<()> {
        self.call_checked(Command::Write, |packet| packet.string(&file.0).u64(offset).string(data))
    }

    pub fn close(&mut self, file: &Handle) -> Answer<()> {
        self.call_checked(Command::Close, |packet| packet.string(&file.0))
    }

    pub fn remove(&mut self, path: &str) -> Answer<()> {
        self.call_checked(Command::Remove, |packet| packet.string(path))
    }

    /// The folders among the first entries of a folder.
    pub fn folders_in(&mut self, path: &str) -> Result<Vec<String>, Error> {
        let kinds = (Command::OpenDirectory, reply::HANDLE);
        let Ok(folder) = self.call_and_read(kinds, |packet| packet.string(path), read_handle)?
        else {
            return Ok(Vec::new());
        };
        let read_names = |mut fields: Fields| {
            let mut names = Vec::new();
            for _ in 0..fields.u32()? {
                let (name, _listing) = (fields.string()?, fields.string()?);
                if fields.attributes()?.kind == Kind::Directory && !name.starts_with(b".") {
                    names.extend(String::from_utf8(name.into()));
                }
            }
            Ok(names)
        };
        let kinds = (Command::ReadDirectory, reply::NAME);
        let names = self.call_and_read(kinds, |packet| packet.string(&folder.0), read_names)?;
        let _ = self.close(&folder)?;
        Ok(names.unwrap_or_default())
    }

    /// The numbers that one of OpenSSH's extensions answers with, where the server has it.
    fn numbers<const N: usize>(
        &mut self,
        extension: &str,
        argument: Option<&str>,
    ) -> Result<Option<[u64; N]>, Error> {
        if !self.has_extension(extension) {
            return Ok(None);
        }
        let read = |mut fields: Fields| {
            let mut numbers = [0; N];
            numbers.iter_mut().try_for_each(|number| fields.u64().map(|read| *number = read))?;
            Ok(numbers)
        };
        let kinds = (Command::Extended, reply::EXTENDED);
        let words = std::iter::once(extension).chain(argument);
        Ok(self.call_and_read(kinds, |packet| words.fold(packet, Packet::string), read)?.ok())
    }

    /// The largest read and write that the server takes, where it says.
    pub fn max_request_bytes(&mut self) -> Result<Option<u32>, Error> {
        let limits = self.numbers::<3>("limits@openssh.com", None)?;
        let least = limits.and_then(|[_, read, write]| Some(read.min(write)).filter(|n| *n > 0));
        Ok(least.map(|bytes| bytes.min(MAX_REQUEST_BYTES.into()) as u32))
    }

    pub fn free_bytes(&mut self, folder: &str) -> Result<Option<u64>, Error> {
        let numbers = self.numbers::<5>("statvfs@openssh.com", Some(folder))?;
        Ok(numbers.map(|[_, block_bytes, _, _, available]| available.saturating_mul(block_bytes)))
    }
}

fn read_handle(mut fields: Fields) -> Result<Handle, Error> {
    Ok(Handle(fields.string()?.into()))
}
