//! The server for a URL scheme, for what should hold over every protocol.

use super::{Nginx, Site, Sshd, Vsftpd};
use crate::{Goodput, Host, Process};
use model::Scheme;
use std::{ops::Deref, process::Command};

pub const SCHEMES: [Scheme; 5] =
    [Scheme::Sftp, Scheme::Ftp, Scheme::Ftps, Scheme::Http, Scheme::Https];

/// A listening server. It is also its [`Site`].
#[derive(Debug)]
pub enum FileServer {
    Ssh(Sshd),
    Ftp { server: Vsftpd, tls: bool },
    Http { server: Nginx, tls: bool },
}

impl Deref for FileServer {
    type Target = Site;

    fn deref(&self) -> &Site {
        match self {
            Self::Ssh(server) => server,
            Self::Ftp { server, .. } => server,
            Self::Http { server, .. } => server,
        }
    }
}

impl FileServer {
    /// `config` is in the language of the scheme's server.
    #[track_caller]
    pub fn start(scheme: Scheme, host: &Host, config: &str) -> Self {
        let tls = matches!(scheme, Scheme::Ftps | Scheme::Https);
        match scheme {
            Scheme::Sftp => Self::Ssh(Sshd::start(host, config)),
            Scheme::Ftp | Scheme::Ftps => Self::Ftp { server: Vsftpd::start(host, config), tls },
            Scheme::Http | Scheme::Https => Self::Http { server: Nginx::start(host, config), tls },
            other => panic!("{other:?} is not a kind of file server"),
        }
    }

    pub fn process(&self) -> &Process {
        match self {
            Self::Ssh(server) => &server.process,
            Self::Ftp { server, .. } => &server.process,
            Self::Http { server, .. } => &server.process,
        }
    }

    pub fn uses_tls(&self) -> bool {
        matches!(self, Self::Ftp { tls: true, .. } | Self::Http { tls: true, .. })
    }

    /// The target for a file or folder of the site; `"./"` is the site's own folder.
    pub fn url(&self, name: &str) -> String {
        match self {
            Self::Ssh(server) => server.url(name),
            Self::Ftp { server, tls: false } => server.url(name),
            Self::Ftp { server, tls: true } => server.tls_url(name),
            Self::Http { server, tls: false } => server.url(name),
            Self::Http { server, tls: true } => server.tls_url(name),
        }
    }

    /// `goodput` with these arguments, trusting this server and reading none of the user's files.
    pub fn client(&self, goodput: &Goodput, args: impl AsRef<str>) -> Command {
        let mut command = goodput.command(args);
        command.env("NETRC", "/dev/null");
        if let Self::Ssh(server) = self {
            server.client(&mut command);
        } else if self.uses_tls() {
            command.arg("--ca-file").arg(self.ca_file());
        }
        command
    }
}
