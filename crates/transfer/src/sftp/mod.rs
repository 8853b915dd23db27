//! SFTP over the system's `ssh`: choosing what to read or write, and opening the streams.

mod packet;
mod pipeline;
mod session;
mod temp_file;

mod stream;

use crate::{
    Error, errors,
    job::{Channel, Dialer, Job, Stopwatch, open_connections, parallel_map},
    share::{Share, folder_of},
    ssh::{Launcher, Remote},
};
use model::{Direction, Plan, Target};
use packet::{Kind, Status, open};
use pipeline::RequestSize;
use session::{Handle, MAX_REQUEST_BYTES, Session};
use temp_file::TempFile;

use self::stream::{RemoteFile, SftpChannel};
use std::{sync::Arc, time::Instant};

/// The request size that every server must accept.
const SAFE_REQUEST_BYTES: u32 = 32 * 1024;
/// The only existing files that are ever written to.
const SINKS: [&str; 2] = ["/dev/null", "/dev/full"];

/// The host that `target` stands for, to trace the route to.
pub fn direct_host(target: &Target, plan: &Plan) -> Result<String, Error> {
    let launcher = Launcher::new(target, plan, Remote::Sftp)?;
    match launcher.is_proxied() {
        true => Err(Error::unsupported("the route beyond an SSH proxy cannot be traced")),
        false => Ok(launcher.host_name().into()),
    }
}

pub struct Login {
    launcher: Launcher,
    dialer: Dialer,
}

impl Login {
    fn open(&self, mut stopwatch: Option<&mut Stopwatch>) -> Result<Session, Error> {
        let tcp = self.launcher.connect(&self.dialer)?;
        if let (Some(stopwatch), Some(_)) = (&mut stopwatch, &tcp) {
            stopwatch.connected();
        }
        let session = Session::log_in(&self.launcher, tcp, &self.dialer)?;
        stopwatch.map(Stopwatch::logged_in);
        Ok(session)
    }
}

/// What each stream opens.
enum Location {
    File {
        path: String,
        size: Option<u64>,
    },
    Device(String),
    /// A temporary file in this folder, or with `None` wherever there is room.
    Temporary(Option<String>),
}

pub fn prepare(job: &mut Job) -> Result<Vec<Box<dyn Channel>>, Error> {
    let target = &job.request.target;
    if target.password.is_some() {
        return Err(Error::unsupported(
            "ssh takes no password from a URL; leave it out to be asked, or use --identity",
        ));
    }
    let path = remote_path(target);
    if path.is_none() && job.plan.output.is_some() && job.direction == Direction::Down {
        return Err(Error::unsupported("--output needs the path of a file in the URL"));
    }
    let login = Arc::new(Login {
        launcher: Launcher::new(target, &job.plan, Remote::Sftp)?,
        dialer: job.dialer(),
    });
    if !login.launcher.takes_our_socket() {
        warn_ssh_owns_socket(job, login.launcher.is_proxied());
    }
    job.stopwatch.skip();
    let mut first = login.open(Some(&mut job.stopwatch))?;

    let request_size = request_size(job, &mut first)?;
    let location = match path {
        Some(path) => location_at(job, &mut first, path)?,
        None => diskless_location(job.direction, &mut first)?,
    };
    let shares = shares_of(job, &location)?;
    job.stopwatch.asked(Instant::now());
    let others =
        open_connections(shares.len() - 1, login.launcher.may_prompt(), || login.open(None))?;
    job.stopwatch.logged_in();

    let direction = job.direction;
    let sessions = std::iter::once(first).chain(others).zip(shares).collect();
    let streams = parallel_map(sessions, |(mut session, share)| {
        let file = open_location(&mut session, &location, direction)?;
        let login = login.clone();
        let mut stream =
            SftpChannel { session, file, share, direction, request_size, login, closed: false };
        if direction == Direction::Down && stream.file.temp_file.is_some() {
            fill(&mut stream.session, &stream.file, request_size.largest())?;
        }
        Ok(Box::new(stream) as Box<dyn Channel>)
    })?;
    if direction == Direction::Down && matches!(location, Location::Temporary(_)) {
        job.stopwatch.skip();
    }
    Ok(streams)
}

/// As in curl, the path is absolute unless it begins with `/~`, the home.
fn remote_path(target: &Target) -> Option<String> {
    let path = target.decoded_path();
    match path.as_str() {
        "" | "/" => None,
        "/~" | "/~/" => Some("./".into()),
        _ => Some(path.strip_prefix("/~/").unwrap_or(&path).into()),
    }
}

fn warn_ssh_owns_socket(job: &mut Job, proxied: bool) {
    let why = match proxied {
        true => "ssh goes through a proxy, jump host or shared connection",
        false => "ssh opens its own connection here",
    };
    let plan = &job.plan;
    let settings = [
        ("--window", plan.window_bytes.is_some()),
        ("--congestion", plan.congestion.is_some()),
        ("--mss", plan.mss_bytes.is_some()),
        ("--no-delay", plan.no_delay),
        ("--fq-rate", plan.fq_rate_bits_per_second.is_some()),
        ("--device", plan.device.is_some()),
        ("--dscp", proxied && plan.tos.is_some()),
        ("--bind", proxied && plan.bind.is_some()),
        ("-4 or -6", proxied && plan.ip_version.is_some()),
    ];
    let given: Vec<_> =
        settings.iter().filter(|(_, given)| *given).map(|(name, _)| *name).collect();
    let lost = if given.is_empty() { "socket options".into() } else { given.join(", ") };
    job.warn("ssh-owns-socket", format!("{why}, so {lost} and TCP's counters do not apply"));
}

fn request_size(job: &mut Job, session: &mut Session) -> Result<RequestSize, Error> {
    let limit = session.max_request_bytes()?;
    let Some(asked) = job.plan.length_bytes else {
        return Ok(RequestSize::AtMost(limit.unwrap_or(SAFE_REQUEST_BYTES)));
    };
    let limit = limit.unwrap_or(MAX_REQUEST_BYTES);
    if asked > limit {
        job.plan.length_bytes = Some(limit);
        let message = format!("--length was lowered to {limit} bytes, the largest SFTP request");
        job.warn("length-capped", message);
    }
    Ok(RequestSize::Exactly(asked.min(limit)))
}

fn diskless_location(direction: Direction, session: &mut Session) -> Result<Location, Error> {
    let (device, flags) = match direction {
        Direction::Down => ("/dev/zero", open::READ),
        Direction::Up => ("/dev/null", open::WRITE),
    };
    // In a confined account these may be missing, or plain files.
    if session.stat(device)?.is_ok_and(|found| found.kind == Kind::CharacterDevice)
        && let Ok(file) = session.open(device, flags)?
    {
        let _ = session.close(&file)?;
        return Ok(Location::Device(device.into()));
    }
    Ok(Location::Temporary(None))
}

fn location_at(job: &Job, session: &mut Session, path: String) -> Result<Location, Error> {
    let up = job.direction == Direction::Up;
    let refused = |reason: &dyn ToString| {
        errors::refused(
            format!("{} {path}", if up { "write to" } else { "read" }),
            reason.to_string(),
        )
    };
    let sibling = || Location::Temporary(Some(folder_of(&path).into()));
    let found = match session.stat(&path)? {
        Ok(found) => found,
        Err(Status::NoSuchFile) if up => return Ok(sibling()),
        Err(status) => return Err(refused(&status)),
    };
    match found.kind {
        Kind::Directory if up || (job.bidirectional && job.plan.output.is_none()) => {
            Ok(Location::Temporary(Some(format!("{}/", path.trim_end_matches('/')))))
        }
        Kind::Directory => Err(refused(&"it is a directory; name a file, or give no path at all")),
        Kind::File if up => Ok(sibling()),
        Kind::File => Ok(Location::File { path, size: found.size }),
        Kind::CharacterDevice if !up || SINKS.contains(&&*path) => Ok(Location::Device(path)),
        _ => Err(refused(&"it is neither a plain file nor a directory")),
    }
}

fn shares_of(job: &mut Job, location: &Location) -> Result<Vec<Share>, Error> {
    let up = job.direction == Direction::Up;
    job.far_disk = match location {
        Location::Device(_) => Some(false),
        Location::Temporary(_) if !up => None,
        _ => Some(true),
    };
    match location {
        Location::File { size, .. } => return job.file_shares(*size, true),
        Location::Temporary(_) if !up => job.warn(
            "temporary-file",
            "a small temporary file was read over and over, so the server's cache, \
             and not its disk, is likely to be in the figure",
        ),
        Location::Temporary(None) => job.warn(
            "temporary-file",
            "the server offers no /dev/null, so a temporary file was written \
             and the far disk is in the figure",
        ),
        _ => {}
    }
    Ok(job.unbounded_shares(job.far_disk == Some(true)))
}

fn open_location(
    session: &mut Session,
    location: &Location,
    way: Direction,
) -> Result<RemoteFile, Error> {
    let (verb, flags) =
        if way == Direction::Up { ("write", open::WRITE) } else { ("read", open::READ) };
    let temporary = |(temp_file, handle): (TempFile, Handle)| RemoteFile {
        handle,
        name: model::text::printable(&temp_file.path, 400),
        repeats: true,
        size: None,
        temp_file: Some(temp_file),
    };
    let (path, size) = match location {
        Location::File { path, size } => (path, *size),
        Location::Device(path) => (path, None),
        Location::Temporary(None) => return TempFile::anywhere(session).map(temporary),
        Location::Temporary(Some(folder)) => {
            let shown = if folder.is_empty() { "the home folder" } else { folder };
            let refused = |status| errors::refused(format!("create a file in {shown}"), status);
            return TempFile::create(session, folder)?.map(temporary).map_err(refused);
        }
    };
    let refused = |status| errors::refused(format!("{verb} {path}"), status);
    let handle = session.open(path, flags)?.map_err(refused)?;
    let repeats = matches!(location, Location::Device(_));
    Ok(RemoteFile { handle, name: path.clone(), repeats, size, temp_file: None })
}

/// Gives a stand-in for `/dev/zero` enough data for the largest read.
fn fill(session: &mut Session, file: &RemoteFile, bytes: u32) -> Result<(), Error> {
    let block = [0; SAFE_REQUEST_BYTES as usize];
    for offset in (0..bytes).step_by(block.len()) {
        let refused = |status| errors::refused(format!("write {}", file.name), status);
        session.write(&file.handle, offset.into(), &block)?.map_err(refused)?;
    }
    Ok(())
}
