//! SFTP over the system's `ssh`: choosing what to read or write, and opening the streams.

mod packet;
mod pipeline;
mod scratch;
mod session;

mod stream;

use crate::{
    Error,
    job::{Dialer, Job, Stopwatch, Stream, each_at_once, open_more},
    share::{Share, folder_of},
    ssh::{Launcher, Remote},
};
use model::{Direction, Plan, Target};
use packet::{Kind, Status, open};
use pipeline::RequestSize;
use scratch::Scratch;
use session::{Handle, LARGEST_REQUEST_BYTES, Session};

use std::{sync::Arc, time::Instant};
use stream::{RemoteFile, SftpStream};

/// The request size that every server must accept.
const SAFE_REQUEST_BYTES: u32 = 32 * 1024;
/// The only existing files that are ever written to.
const SINKS: [&str; 2] = ["/dev/null", "/dev/full"];

/// The host that `target` stands for, to trace the route to.
pub fn direct_host(target: &Target, plan: &Plan) -> Result<String, Error> {
    let launcher = Launcher::new(target, plan, Remote::Sftp)?;
    match launcher.is_proxied() {
        true => Err(Error::Unsupported("the route beyond an SSH proxy cannot be traced".into())),
        false => Ok(launcher.host_name().into()),
    }
}

pub struct Login {
    launcher: Launcher,
    dialer: Dialer,
}

impl Login {
    fn open(&self, mut watch: Option<&mut Stopwatch>) -> Result<Session, Error> {
        let tcp = self.launcher.connect(&self.dialer)?;
        if let (Some(watch), Some(_)) = (&mut watch, &tcp) {
            watch.connected();
        }
        let session = Session::log_in(&self.launcher, tcp, &self.dialer)?;
        watch.map(Stopwatch::logged_in);
        Ok(session)
    }
}

/// What each stream opens.
enum Place {
    File {
        path: String,
        size: Option<u64>,
    },
    Device(String),
    /// A temporary file in this folder, or with `None` wherever there is room.
    Temporary(Option<String>),
}

pub fn prepare(job: &mut Job) -> Result<Vec<Box<dyn Stream>>, Error> {
    let target = &job.request.target;
    if target.password.is_some() {
        return Err(Error::Unsupported(
            "ssh takes no password from a URL; leave it out to be asked, or use --identity".into(),
        ));
    }
    let path = remote_path(target);
    if path.is_none() && job.plan.output.is_some() && job.direction == Direction::Down {
        return Err(Error::Unsupported("--output needs the path of a file in the URL".into()));
    }
    let login = Arc::new(Login {
        launcher: Launcher::new(target, &job.plan, Remote::Sftp)?,
        dialer: job.dialer(),
    });
    if !login.launcher.takes_our_socket() {
        warn_of_foreign_socket(job, login.launcher.is_proxied());
    }
    job.watch.skip();
    let mut first = login.open(Some(&mut job.watch))?;

    let request_size = request_size(job, &mut first)?;
    let place = match path {
        Some(path) => place_at(job, &mut first, path)?,
        None => place_without_disk(job.direction, &mut first)?,
    };
    let shares = shares_of(job, &place)?;
    job.watch.asked(Instant::now());
    let others = open_more(shares.len() - 1, login.launcher.may_prompt(), || login.open(None))?;
    job.watch.logged_in();

    let direction = job.direction;
    let sessions = std::iter::once(first).chain(others).zip(shares).collect();
    let streams = each_at_once(sessions, |(mut session, share)| {
        let file = open_place(&mut session, &place, direction)?;
        let login = login.clone();
        let mut stream =
            SftpStream { session, file, share, direction, request_size, login, closed: false };
        if direction == Direction::Down && stream.file.scratch.is_some() {
            fill(&mut stream.session, &stream.file, request_size.largest())?;
        }
        Ok(Box::new(stream) as Box<dyn Stream>)
    })?;
    if direction == Direction::Down && matches!(place, Place::Temporary(_)) {
        job.watch.skip();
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

fn warn_of_foreign_socket(job: &mut Job, proxied: bool) {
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
    let limit = session.largest_request_bytes()?;
    let Some(asked) = job.plan.length_bytes else {
        return Ok(RequestSize::AtMost(limit.unwrap_or(SAFE_REQUEST_BYTES)));
    };
    let limit = limit.unwrap_or(LARGEST_REQUEST_BYTES);
    if asked > limit {
        job.plan.length_bytes = Some(limit);
        let message = format!("--length was lowered to {limit} bytes, the largest SFTP request");
        job.warn("length-capped", message);
    }
    Ok(RequestSize::Exactly(asked.min(limit)))
}

fn place_without_disk(direction: Direction, session: &mut Session) -> Result<Place, Error> {
    let (device, flags) = match direction {
        Direction::Down => ("/dev/zero", open::READ),
        Direction::Up => ("/dev/null", open::WRITE),
    };
    // In a confined account these may be missing, or plain files.
    if session.stat(device)?.is_ok_and(|found| found.kind == Kind::CharacterDevice)
        && let Ok(file) = session.open(device, flags)?
    {
        let _ = session.close(&file)?;
        return Ok(Place::Device(device.into()));
    }
    Ok(Place::Temporary(None))
}

fn place_at(job: &Job, session: &mut Session, path: String) -> Result<Place, Error> {
    let up = job.direction == Direction::Up;
    let refused = |reason: &dyn ToString| {
        Error::refused(
            format!("{} {path}", if up { "write to" } else { "read" }),
            reason.to_string(),
        )
    };
    let beside = || Place::Temporary(Some(folder_of(&path).into()));
    let found = match session.stat(&path)? {
        Ok(found) => found,
        Err(Status::NoSuchFile) if up => return Ok(beside()),
        Err(status) => return Err(refused(&status)),
    };
    match found.kind {
        Kind::Directory if up || (job.both_ways && job.plan.output.is_none()) => {
            Ok(Place::Temporary(Some(format!("{}/", path.trim_end_matches('/')))))
        }
        Kind::Directory => Err(refused(&"it is a directory; name a file, or give no path at all")),
        Kind::File if up => Ok(beside()),
        Kind::File => Ok(Place::File { path, size: found.size }),
        Kind::CharacterDevice if !up || SINKS.contains(&&*path) => Ok(Place::Device(path)),
        _ => Err(refused(&"it is neither a plain file nor a directory")),
    }
}

fn shares_of(job: &mut Job, place: &Place) -> Result<Vec<Share>, Error> {
    let up = job.direction == Direction::Up;
    job.far_disk = match place {
        Place::Device(_) => Some(false),
        Place::Temporary(_) if !up => None,
        _ => Some(true),
    };
    match place {
        Place::File { size, .. } => return job.file_shares(*size, true),
        Place::Temporary(_) if !up => job.warn(
            "temporary-file",
            "a small temporary file was read over and over, so the server's cache, \
             and not its disk, is likely to be in the figure",
        ),
        Place::Temporary(None) => job.warn(
            "temporary-file",
            "the server offers no /dev/null, so a temporary file was written \
             and the far disk is in the figure",
        ),
        _ => {}
    }
    Ok(job.endless_shares(job.far_disk == Some(true)))
}

fn open_place(session: &mut Session, place: &Place, way: Direction) -> Result<RemoteFile, Error> {
    let (verb, flags) =
        if way == Direction::Up { ("write", open::WRITE) } else { ("read", open::READ) };
    let temporary = |(scratch, handle): (Scratch, Handle)| RemoteFile {
        handle,
        name: model::text::printable(&scratch.path, 400),
        repeats: true,
        size: None,
        scratch: Some(scratch),
    };
    let (path, size) = match place {
        Place::File { path, size } => (path, *size),
        Place::Device(path) => (path, None),
        Place::Temporary(None) => return Scratch::anywhere(session).map(temporary),
        Place::Temporary(Some(folder)) => {
            let shown = if folder.is_empty() { "the home folder" } else { folder };
            let refused = |status| Error::refused(format!("create a file in {shown}"), status);
            return Scratch::create(session, folder)?.map(temporary).map_err(refused);
        }
    };
    let refused = |status| Error::refused(format!("{verb} {path}"), status);
    let handle = session.open(path, flags)?.map_err(refused)?;
    let repeats = matches!(place, Place::Device(_));
    Ok(RemoteFile { handle, name: path.clone(), repeats, size, scratch: None })
}

/// Gives a stand-in for `/dev/zero` enough data for the largest read.
fn fill(session: &mut Session, file: &RemoteFile, bytes: u32) -> Result<(), Error> {
    let block = [0; SAFE_REQUEST_BYTES as usize];
    for offset in (0..bytes).step_by(block.len()) {
        let refused = |status| Error::refused(format!("write {}", file.name), status);
        session.write(&file.handle, offset.into(), &block)?.map_err(refused)?;
    }
    Ok(())
}
