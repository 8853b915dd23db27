//! Moving one stream's share over an FTP data connection.

use super::{Login, Session, control::Reply};
use crate::{
    Error,
    connection::{CLEANING_UP, CONFIRMING, Connection, TRANSFERRING},
    errors,
    job::Channel,
    share::Share,
    stream::TransferStream,
};
use os::Socket;
use std::{sync::Arc, time::Duration};

/// How long a server gets to say why its data connection broke.
const ERROR_REPLY_TIMEOUT: Duration = Duration::from_secs(2);

pub enum Task {
    Download { size: Option<u64> },
    Upload { name: String, created: bool },
}

pub struct FtpChannel {
    pub session: Session,
    pub data: Connection,
    pub share: Share,
    /// The path in the URL.
    pub path: String,
    pub task: Task,
    pub login: Arc<Login>,
}

impl Channel for FtpChannel {
    fn share(&self) -> Share {
        self.share
    }

    fn tcp(&self) -> Option<Arc<Socket>> {
        self.data.tcp()
    }

    /// FTP has no field for it, but most greetings are just that.
    fn server_program(&self) -> Option<String> {
        Some(model::text::printable(self.session.greeting.trim_matches(['(', ')']), 80))
    }

    fn transfer(&mut self, stream: &mut TransferStream) -> Result<(), Error> {
        match &self.task {
            Task::Download { size } => self.download(*size, stream),
            Task::Upload { name, .. } => self.upload(&name.clone(), stream),
        }
    }

    fn clean_up(&mut self) -> Result<(), Error> {
        self.data.shutdown();
        let Task::Upload { name, created: true } = &self.task else { return Ok(()) };
        let remove = |session: &mut Session| {
            session.control.connection.step = CLEANING_UP;
            let reply = session.control.command(&format!("DELE {name}"))?;
            if reply.is_done() { Ok(()) } else { Err(Error::protocol(reply.to_string())) }
        };
        // After a failure, replies on the old connection may be out of step with commands.
        let in_sync = self.session.control.connection.step == CLEANING_UP;
        let removed = if in_sync {
            remove(&mut self.session)
        } else {
            self.session.control.connection.shutdown();
            self.login.open(None).and_then(|mut session| {
                session.enter_folder(&self.path).and_then(|()| remove(&mut session))
            })
        };
        removed.map_err(|error| errors::refused(format!("remove {name}"), error))
    }
}

impl FtpChannel {
    fn secure_data(&mut self) -> Result<(), Error> {
        if let Some(tls_config) = &self.session.tls_config {
            self.data.start_tls(tls_config, &self.login.target.host)?;
        }
        self.data.step = TRANSFERRING;
        self.session.control.connection.step = TRANSFERRING;
        Ok(())
    }

    fn download(&mut self, size: Option<u64>, stream: &mut TransferStream) -> Result<(), Error> {
        let action = format!("read {}", self.path);
        let control = &mut self.session.control;
        if self.share.offset > 0 {
            let reply = control.command(&format!("REST {}", self.share.offset))?;
            if reply.code != 350 {
                return Err(errors::refused(action + " in parts; leave out --streams", reply));
            }
        }
        let reply = control.command(&format!("RETR {}", self.path))?;
        if !reply.is_preliminary() {
            // Servers say 550 for both, but tell the size only of a file that exists.
            let cause = match (reply.code, size) {
                (550, Some(_)) => "permission denied: ",
                (550, None) => "no such file, or no permission to see it: ",
                _ => "",
            };
            return Err(errors::refused(action, format!("{cause}{reply}")));
        }
        self.secure_data()?;
        let received = stream.receive(&mut self.data, self.share)?;
        // Or the server would go on sending while the other streams are still measured.
        self.data.shutdown();
        if self.share.left(received) == 0 || stream.should_stop() {
            return Ok(());
        }
        // The data connection has closed. Only the server's word can make that the file's end.
        let reply = self.session.control.reply()?;
        match reply.is_done() && size.is_none() {
            true => Ok(()),
            false => Err(errors::lost(
                TRANSFERRING,
                format!("the data stopped before the file's end, and {reply}"),
            )),
        }
    }

    fn upload(&mut self, name: &str, stream: &mut TransferStream) -> Result<(), Error> {
        let reply = self.session.control.command(&format!("STOR {name}"));
        let created = reply.as_ref().map_or(true, Reply::is_preliminary);
        self.task = Task::Upload { name: name.into(), created };
        let reply = reply?;
        if !reply.is_preliminary() {
            return Err(write_refusal(name, &reply));
        }
        self.secure_data()?;
        stream.begin();
        let mut sent = 0;
        let written = (|| {
            while self.share.left(sent) > 0 && !stream.should_stop() {
                sent += stream.send(&mut self.data, self.share.left(sent), false)?;
            }
            self.data.finish_sending()
        })();
        let control = &mut self.session.control;
        if let Err(error) = written {
            control.connection.set_timeout(ERROR_REPLY_TIMEOUT);
            let error_reply =
                control.reply().ok().filter(|reply| !reply.is_done() && reply.code != 426);
            return Err(error_reply.map_or(error, |reply| write_refusal(name, &reply)));
        }
        control.connection.step = CONFIRMING;
        control.connection.set_tcp(self.data.tcp());
        stream.await_answer(&mut control.connection)?;
        let reply = control.reply()?;
        if !reply.is_done() {
            return Err(write_refusal(name, &reply));
        }
        stream.confirm();
        // A server takes any end of the data for the file's end, also a cut in the path.
        control.connection.step = CLEANING_UP;
        match self.session.size(name)? {
            Some(stored) if stored > 0 && stored < sent => Err(errors::lost(
                TRANSFERRING,
                format!("the server stored only {stored} of {sent} bytes"),
            )),
            _ => Ok(()),
        }
    }
}

fn write_refusal(name: &str, reply: &Reply) -> Error {
    let cause = match reply.code {
        452 | 552 => "the far disk or quota is full: ",
        451 => "the far disk may be full: ",
        550 | 553 => "permission denied: ",
        _ => "",
    };
    errors::refused(format!("write {name}"), format!("{cause}{reply}"))
}
