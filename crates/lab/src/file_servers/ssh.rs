//! OpenSSH's server, and a client configuration that knows only it.

use super::{Site, USER, site::set_mode};
use crate::{Host, Process, command, free_port, program, run};
use std::{env, fs, ops::Deref, path::PathBuf, process::Command};

/// A listening `sshd`. It is also its [`Site`].
#[derive(Debug)]
pub struct Sshd {
    pub process: Process,
    pub port: u16,
    site: Site,
}

impl Deref for Sshd {
    type Target = Site;

    fn deref(&self) -> &Site {
        &self.site
    }
}

impl Sshd {
    /// `config` holds more lines of `sshd_config`, which override the usual ones.
    #[track_caller]
    pub fn start(host: &Host, config: &str) -> Self {
        Self::serve(Site::new(host), config)
    }

    /// An account confined to SFTP, in a root without devices where it may write only in
    /// `/upload`. `ChrootDirectory` would need real root, so a forced command does the same.
    #[track_caller]
    pub fn confined(host: &Host) -> Self {
        let site = Site::new(host);
        let root = site.root();
        for folder in ["upload", "usr", "etc", "dev"] {
            fs::create_dir(root.join(folder)).expect("creating a folder");
        }
        for folder in ["bin", "lib", "lib64"] {
            let link = std::os::unix::fs::symlink(format!("usr/{folder}"), root.join(folder));
            link.expect("making a link");
        }
        site.write("files/etc/passwd", format!("{USER}:x:0:0::/:/bin/false\n"));
        // sftp-server opens this as it starts, but does not mind what it is.
        site.write("files/dev/null", "");
        // Read-only mounts, unlike permissions, do not keep the folder from being cleaned up.
        let jail = site.write_script(
            "jail",
            &format!(
                "cd {} && mount --rbind . . && cd \"$PWD\" && mount --rbind /usr usr && \
                 mount -o remount,bind,ro usr && mount -o remount,bind,ro full && \
                 mount --bind upload upload && \
                 mount --bind dev/null dev/null && mount -o remount,bind,ro . && \
                 exec {} . setpriv --bounding-set=-all /usr/lib/openssh/sftp-server",
                root.display(),
                program("chroot").display()
            ),
        );

        Self::serve(site, &format!("ForceCommand unshare -rm {}", jail.display()))
    }

    #[track_caller]
    fn serve(site: Site, config: &str) -> Self {
        let port = free_port();
        for key in ["host_key", "user_key", "other_key"] {
            run(command("ssh-keygen -q -t ed25519 -N").args(["", "-f"]).arg(site.private(key)))
                .success();
        }
        let folder = site.private("").display().to_string();
        let listen = if site.is_local() { "ListenAddress 127.0.0.1" } else { "" };
        site.write(
            "sshd_config",
            format!(
                "{config}\n{listen}\nPort {port}\nHostKey {folder}host_key\nPidFile none\n\
                 AuthorizedKeysFile {folder}user_key.pub\nStrictModes no\nPermitUserRC no\n\
                 PasswordAuthentication no\nKbdInteractiveAuthentication no\nUsePAM no\n\
                 KexAlgorithms curve25519-sha256\nSubsystem sftp internal-sftp\n"
            ),
        );
        let host_key = fs::read_to_string(site.private("host_key.pub")).expect("the host key");
        site.write("known_hosts", format!("* {host_key}"));
        site.write(
            "ssh_config",
            format!(
                "Include {folder}more_config\nHost *\nUser {USER}\nPort {port}\nBatchMode yes\n\
                 IdentityFile {folder}user_key\nIdentitiesOnly yes\nIdentityAgent none\n\
                 UserKnownHostsFile {folder}known_hosts\nGlobalKnownHostsFile /dev/null\n\
                 UpdateHostKeys no\n"
            ),
        );
        // ssh finds ~/.ssh through the password database, so only -F keeps it away from there.
        let ssh = program("ssh");
        site.write_script(
            "bin/ssh",
            &format!("exec {} -F {folder}ssh_config \"$@\"", ssh.display()),
        );
        let process = site.start("sshd", &format!("-D -e -f {folder}sshd_config"), port);
        Self { process, port, site }
    }

    /// The target for a file or folder of the site; with `""`, the target without a path.
    pub fn url(&self, name: &str) -> String {
        let path = if name.is_empty() { PathBuf::new() } else { self.root().join(name) };
        format!("sftp://{USER}@{}:{}{}", self.address(), self.port, path.display())
    }

    /// Has every `ssh` that `command` starts use [`Self::client_config`], and never `~/.ssh`.
    pub fn client<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        let path = env::var("PATH").unwrap_or_default();
        command.env("PATH", format!("{}:{path}", self.site.private("bin").display()))
    }

    /// For `sftp -F`: the account, its key, the port and the host key.
    pub fn client_config(&self) -> PathBuf {
        self.site.private("ssh_config")
    }

    /// Sets lines of `ssh_config` that override the usual ones.
    pub fn configure_client(&self, config: &str) {
        set_mode(&self.site.write("more_config", config), 0o600);
    }

    /// The private key that the server accepts.
    pub fn key(&self) -> PathBuf {
        self.site.private("user_key")
    }

    /// A private key that the server has never seen; its public half ends in `.pub`.
    pub fn other_key(&self) -> PathBuf {
        self.site.private("other_key")
    }
}
