//! `goodput auth`: the keys and the users file of iperf3's login.

use super::{Exit, Failure, Outcome, terminal::read_password};
use crate::output;
use os::replace::Replacement;
use protocols::auth;
use std::{
    fs::{self, OpenOptions},
    io::{self, Write},
    path::{Path, PathBuf},
};

const EXAMPLES: &str = "\
Example:
  goodput auth keygen                 Writes server.pem and server.pub.pem
  goodput auth add-user ops           Asks for a password, and writes it hashed to users
  goodput serve --key server.pem --users users
  goodput test HOST --username ops --server-key server.pub.pem

The files work with iperf3 too.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct AuthArgs {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make a new RSA key pair; never replaces a file
    Keygen {
        /// The private key, which stays on the server
        #[arg(long, value_name = "FILE", default_value = "server.pem")]
        key: PathBuf,
        /// The public key, for the clients
        #[arg(long, value_name = "FILE", default_value = "server.pub.pem")]
        public_key: PathBuf,
    },
    /// Add a user or change a password, read from GOODPUT_PASSWORD or a prompt
    AddUser {
        /// The user's name
        name: String,
        /// The users file; a running server notices the change
        #[arg(long, value_name = "FILE", default_value = "users")]
        users: PathBuf,
    },
}

impl AuthArgs {
    pub fn run(self) -> Outcome {
        match self.action {
            Action::Keygen { key, public_key } => keygen(&key, &public_key),
            Action::AddUser { name, users } => add_user(&name, &users),
        }
        .map(|()| Exit::Measured)
    }
}

fn cannot_write(path: &Path) -> impl FnOnce(io::Error) -> Failure {
    move |error| {
        Failure::failed(format_args!("cannot write {}: {}", path.display(), os::describe(&error)))
    }
}

fn create(path: &Path, text: &str, secret: bool) -> io::Result<()> {
    let mut options = OpenOptions::new();
    if secret {
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    }
    let mut file = options.write(true).create_new(true).open(path)?;
    file.write_all(text.as_bytes())
        .and_then(|()| file.sync_all())
        .inspect_err(|_| drop(fs::remove_file(path)))
}

fn keygen(key: &Path, public_key: &Path) -> Result<(), Failure> {
    if let Some(taken) = [key, public_key].into_iter().find(|path| path.exists()) {
        return Err(Failure::failed(format_args!(
            "{} exists already; remove it or name another file",
            taken.display()
        )));
    }
    let (private, public) = auth::generate_keys().map_err(Failure::failed)?;
    create(key, private.expose(), true).map_err(cannot_write(key))?;
    create(public_key, &public, false)
        .inspect_err(|_| drop(fs::remove_file(key)))
        .map_err(cannot_write(public_key))?;
    output::say(format_args!(
        "Wrote {} (keep it on the server) and {} (give it to clients).",
        key.display(),
        public_key.display()
    ));
    Ok(())
}

fn add_user(name: &str, path: &Path) -> Result<(), Failure> {
    // Checked first, so that a wrong file is never rewritten.
    let old = path.exists().then(|| auth::read_users(path).and_then(|_| auth::read_text(path)));
    let old = old.transpose().map_err(Failure::failed)?.unwrap_or_default();
    let line = auth::user_line(name, &read_password(name)?).map_err(Failure::usage)?;
    let is_other = |line: &&str| {
        line.split(',').next().map(|user| user.trim().trim_matches('"')) != Some(name)
    };
    let text: String =
        old.lines().filter(is_other).chain([line.as_str()]).flat_map(|line| [line, "\n"]).collect();
    // Replaced in one step, so that a running server never reads half a file.
    Replacement::private(path)
        .and_then(|new| new.write(text.as_bytes()))
        .map_err(cannot_write(path))?;
    output::say(format_args!("Saved {name} in {}.", path.display()));
    Ok(())
}
