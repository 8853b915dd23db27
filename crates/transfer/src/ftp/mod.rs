//! FTP and FTPS in passive mode: logging in and opening the streams.

mod control;
mod stream;

use self::stream::{FtpChannel, Task};
use crate::{
    Error,
    connection::{Connection, REQUESTING},
    errors,
    job::{Channel, Dialer, Job, Stopwatch, open_connections, parallel_map},
    share::{folder_of, temporary_name},
    tls::TlsConfig,
};
use control::Control;
use model::{Credentials, Direction, Scheme, Secret, Target};
use std::{net::SocketAddr, sync::Arc, time::Instant};

/// Here TLS starts at once, and not upon `AUTH TLS`.
const IMPLICIT_TLS_PORT: u16 = 990;

pub struct Login {
    target: Target,
    credentials: Option<Credentials>,
    tls_config: Option<TlsConfig>,
    dialer: Dialer,
}

pub struct Session {
    control: Control,
    tls_config: Option<TlsConfig>,
    greeting: String,
}

impl Login {
    fn open(&self, mut stopwatch: Option<&mut Stopwatch>) -> Result<Session, Error> {
        let (host, port) = (&self.target.host, self.target.port_or_default());
        let connection = self.dialer.connect(host, port)?;
        stopwatch.as_deref_mut().map(Stopwatch::connected);
        let mut control = Control { connection, secret: None };
        let tls_config = self.tls_config.as_ref().map(TlsConfig::with_own_sessions);
        if let (Some(tls_config), IMPLICIT_TLS_PORT) = (&tls_config, port) {
            control.connection.start_tls(tls_config, host)?;
        }
        let greeting = control.reply()?;
        let greeting = if greeting.is_preliminary() { control.reply()? } else { greeting };
        if !greeting.is_done() {
            return Err(errors::refused("log in", greeting));
        }
        if let Some(tls_config) = tls_config.as_ref().filter(|_| port != IMPLICIT_TLS_PORT) {
            control.call_checked("AUTH TLS", "start TLS, which ftps:// requires")?;
            control.connection.start_tls(tls_config, host)?;
        }
        self.authenticate(&mut control)?;
        if tls_config.is_some() {
            control.call_checked("PBSZ 0", "encrypt the data")?;
            control.call_checked("PROT P", "encrypt the data")?;
        }
        stopwatch.map(Stopwatch::logged_in);
        control.connection.step = REQUESTING;
        control.call_checked("TYPE I", "switch to binary mode")?;
        Ok(Session { control, tls_config, greeting: greeting.text })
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
        Err(errors::login(format!("cannot log in as {user}: {reply}; {advice}")))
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
        let port =
            reply.passive_port().ok_or_else(|| errors::refused("use passive mode", reply))?;
        let peer = self.control.connection.tcp().as_deref().and_then(os::remote_address);
        let host = match peer.ok_or_else(|| self.control.connection.closed())? {
            SocketAddr::V6(peer) if peer.scope_id() != 0 => {
                format!("{}%{}", peer.ip(), peer.scope_id())
            }
            peer => peer.ip().to_string(),
        };
        let mut data = dialer.connect(&host, port).map_err(|error| {
            let Some(cause) = error.connect_error() else { return error };
            let advice = "a firewall may block the server's passive ports";
            errors::refused("open the data connection", format!("{cause}; {advice}"))
        })?;
        data.step = REQUESTING;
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
        self.control.call_checked(&format!("CWD {folder}"), &action)
    }
}

pub fn prepare(job: &mut Job) -> Result<Vec<Box<dyn Channel>>, Error> {
    let (target, direction) = (&job.request.target, job.direction);
    // RFC 1738: the path is relative to where the login lands, unless it begins with `//`.
    let path = target.decoded_path();
    let path = path.strip_prefix('/').unwrap_or(&path);
    if direction == Direction::Down && path == folder_of(path) {
        return Err(Error::unsupported(
            "an FTP download needs a file: write ftp://HOST/PATH, or use --up",
        ));
    }
    let secure = target.scheme == Scheme::Ftps;
    let login = Arc::new(Login {
        target: target.clone(),
        credentials: crate::credentials::of(job.request)?,
        tls_config: secure.then(|| TlsConfig::load(job.plan.ca_file.as_deref())).transpose()?,
        dialer: job.dialer(),
    });
    job.stopwatch.skip();
    let mut first = login.open(Some(&mut job.stopwatch))?;

    job.far_disk = Some(true);
    let size = if direction == Direction::Down { first.size(path)? } else { None };
    let shares = match direction {
        Direction::Down => {
            let ranges = job.plan.streams > 1 && first.control.command("REST 0")?.code == 350;
            job.file_shares(size, ranges)?
        }
        Direction::Up => job.unbounded_shares(true),
    };
    job.stopwatch.asked(Instant::now());
    let others = open_connections(shares.len() - 1, false, || login.open(None))?;
    job.stopwatch.logged_in();

    let sessions = std::iter::once(first).chain(others).zip(shares).collect();
    parallel_map(sessions, |(mut session, share)| {
        let task = match direction {
            Direction::Down => Task::Download { size },
            Direction::Up => {
                session.enter_folder(path)?;
                Task::Upload { name: temporary_name()?, created: false }
            }
        };
        let data = session.connect_data(&login.dialer)?;
        let (path, login) = (path.into(), login.clone());
        Ok(Box::new(FtpChannel { session, data, share, path, task, login }) as Box<dyn Channel>)
    })
}
