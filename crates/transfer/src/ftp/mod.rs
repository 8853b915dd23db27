//! FTP and FTPS in passive mode: logging in and opening the streams.

mod control;
mod stream;

use crate::{
    Error,
    connection::{ASKING, Connection},
    credentials::Credentials,
    job::{Dialer, Job, Stopwatch, Stream, each_at_once, open_more},
    share::{folder_of, temporary_name},
    tls::Trust,
};
use control::Control;
use model::{Direction, Scheme, Secret, Target};
use std::{net::SocketAddr, sync::Arc, time::Instant};
use stream::{FtpStream, Task};

/// Here TLS starts at once, and not upon `AUTH TLS`.
const IMPLICIT_TLS_PORT: u16 = 990;

pub struct Login {
    target: Target,
    credentials: Option<Credentials>,
    trust: Option<Trust>,
    dialer: Dialer,
}

pub struct Session {
    control: Control,
    trust: Option<Trust>,
    greeting: String,
}

impl Login {
    fn open(&self, mut watch: Option<&mut Stopwatch>) -> Result<Session, Error> {
        let (host, port) = (&self.target.host, self.target.port_or_default());
        let link = self.dialer.connect(host, port)?;
        watch.as_deref_mut().map(Stopwatch::connected);
        let mut control = Control { link, secret: None };
        let trust = self.trust.as_ref().map(Trust::with_own_sessions);
        if let (Some(trust), IMPLICIT_TLS_PORT) = (&trust, port) {
            control.link.start_tls(trust, host)?;
        }
        let greeting = control.reply()?;
        let greeting = if greeting.is_preliminary() { control.reply()? } else { greeting };
        if !greeting.is_done() {
            return Err(Error::refused("log in", greeting));
        }
        if let Some(trust) = trust.as_ref().filter(|_| port != IMPLICIT_TLS_PORT) {
            control.order("AUTH TLS", "start TLS, which ftps:// requires")?;
            control.link.start_tls(trust, host)?;
        }
        self.authenticate(&mut control)?;
        if trust.is_some() {
            control.order("PBSZ 0", "encrypt the data")?;
            control.order("PROT P", "encrypt the data")?;
        }
        watch.map(Stopwatch::logged_in);
        control.link.step = ASKING;
        control.order("TYPE I", "switch to binary mode")?;
        Ok(Session { control, trust, greeting: greeting.text })
    }

    fn authenticate(&self, control: &mut Control) -> Result<(), Error> {
        let anonymous = Credentials { user: "anonymous".into(), password: Secret::new("goodput@") };
        let Credentials { user, password } = self.credentials.as_ref().unwrap_or(&anonymous);
        let mut reply = control.command(&format!("USER {user}"))?;
        if reply.code == 331 {
            control.secret = Some(password.clone());
            reply = control.command(&format!("PASS {}", password.expose()))?;
            control.secret = None;
        }
        let advice = match self.credentials {
            _ if reply.is_done() => return Ok(()),
            Some(_) => "check the user name and password",
            None => "name an account, as in ftp://USER@HOST/PATH",
        };
        Err(Error::Login(format!("cannot log in as {user}: {reply}; {advice}")))
    }
}

impl Session {
    fn size(&mut self, path: &str) -> Result<Option<u64>, Error> {
        let reply = self.control.command(&format!("SIZE {path}"))?;
        Ok(reply.text.parse().ok().filter(|_| reply.code == 213))
    }

    /// Opens a data connection to the address that the control connection reached.
    fn connect_data(&mut self, dialer: &Dialer) -> Result<Connection, Error> {
        let mut reply = self.control.command("EPSV")?;
        if reply.passive_port().is_none() {
            reply = self.control.command("PASV")?;
        }
        let port = reply.passive_port().ok_or_else(|| Error::refused("use passive mode", reply))?;
        let peer = self.control.link.tcp().as_deref().and_then(os::remote_address);
        let host = match peer.ok_or_else(|| self.control.link.closed())? {
            SocketAddr::V6(peer) if peer.scope_id() != 0 => {
                format!("{}%{}", peer.ip(), peer.scope_id())
            }
            peer => peer.ip().to_string(),
        };
        let mut data = dialer.connect(&host, port).map_err(|error| {
            let Error::Connect(error) = error else { return error };
            let advice = "a firewall may block the server's passive ports";
            Error::refused("open the data connection", format!("{error}; {advice}"))
        })?;
        data.step = ASKING;
        Ok(data)
    }

    /// Enters the folder that `path` names, or else the one that it is in.
    fn enter_folder(&mut self, path: &str) -> Result<(), Error> {
        let folder = folder_of(path);
        let entered = path != folder && self.control.command(&format!("CWD {path}"))?.is_done();
        if entered || folder.is_empty() {
            return Ok(());
        }
        let action = format!("enter {folder}, which is missing or not permitted");
        self.control.order(&format!("CWD {folder}"), &action)
    }
}

pub fn prepare(job: &mut Job) -> Result<Vec<Box<dyn Stream>>, Error> {
    let (target, direction) = (&job.request.target, job.direction);
    // RFC 1738: the path is relative to where the login lands, unless it begins with `//`.
    let path = target.decoded_path();
    let path = path.strip_prefix('/').unwrap_or(&path);
    if direction == Direction::Down && path == folder_of(path) {
        return Err(Error::Unsupported(
            "an FTP download needs a file: write ftp://HOST/PATH, or use --up".into(),
        ));
    }
    let secure = target.scheme == Scheme::Ftps;
    let login = Arc::new(Login {
        target: target.clone(),
        credentials: Credentials::find(job.request)?,
        trust: secure.then(|| Trust::load(job.plan.ca_file.as_deref())).transpose()?,
        dialer: job.dialer(),
    });
    job.watch.skip();
    let mut first = login.open(Some(&mut job.watch))?;

    job.far_disk = Some(true);
    let size = if direction == Direction::Down { first.size(path)? } else { None };
    let shares = match direction {
        Direction::Down => {
            let ranges = job.plan.streams > 1 && first.control.command("REST 0")?.code == 350;
            job.file_shares(size, ranges)?
        }
        Direction::Up => job.endless_shares(true),
    };
    job.watch.asked(Instant::now());
    let others = open_more(shares.len() - 1, false, || login.open(None))?;
    job.watch.logged_in();

    let sessions = std::iter::once(first).chain(others).zip(shares).collect();
    each_at_once(sessions, |(mut session, share)| {
        let task = match direction {
            Direction::Down => Task::Download { size },
            Direction::Up => {
                session.enter_folder(path)?;
                Task::Upload { name: temporary_name()?, made: false }
            }
        };
        let data = session.connect_data(&login.dialer)?;
        let (path, login) = (path.into(), login.clone());
        Ok(Box::new(FtpStream { session, data, share, path, task, login }) as Box<dyn Stream>)
    })
}
