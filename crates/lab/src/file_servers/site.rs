//! What the three servers share: a folder of files, a certificate and an account to run as.

use super::USER;
use crate::{Host, Process, command, program, run};
use std::{
    fs::{self, File},
    io::Write,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};
use tempfile::TempDir;

/// A server's files. Besides those added, it serves `full/`, a disk of 1 MiB that only the server
/// sees, `read-only/`, and the unreadable file `forbidden`.
#[derive(Debug)]
pub struct Site {
    folder: TempDir,
    host: Host,
}

impl Site {
    pub(super) fn new(host: &Host) -> Self {
        let site = Self { folder: TempDir::new().expect("a temporary folder"), host: host.clone() };
        for folder in ["files/full", "files/read-only"] {
            fs::create_dir_all(site.private(folder)).expect("creating a folder");
        }
        set_mode(&site.root().join("read-only"), 0o555);
        set_mode(&site.add_file("forbidden", 10), 0);
        let account = |name, id| format!("{name}:x:{id}:{id}::{}:/bin/sh\n", site.root().display());
        let accounts = [(USER, 1000), ("ftp", 1001), ("sshd", 1002), ("nobody", 1003)];
        site.write("passwd", accounts.map(|(name, id)| account(name, id)).concat());
        site
    }

    /// The folder that is served, which is also the account's home.
    pub fn root(&self) -> PathBuf {
        self.private("files")
    }

    /// The address that clients reach the server at.
    pub fn address(&self) -> String {
        if self.is_local() { "127.0.0.1".into() } else { self.host.ipv4().to_string() }
    }

    /// Adds an incompressible file, in which every block differs from every other.
    pub fn add_file(&self, name: &str, bytes: u64) -> PathBuf {
        const BLOCK_BYTES: usize = 64 * 1024 + 7;
        let mut state = 0x9e37_79b9_7f4a_7c15_u64;
        let mut next = || {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 56) as u8
        };
        let mut block: Vec<u8> = (0..BLOCK_BYTES).map(|_| next()).collect();
        let path = self.root().join(name);
        let mut file = File::create(&path).expect("creating a file");
        for offset in (0..bytes).step_by(BLOCK_BYTES) {
            block[..8].copy_from_slice(&offset.to_le_bytes());
            let length = (bytes - offset).min(BLOCK_BYTES as u64) as usize;
            file.write_all(&block[..length]).expect("writing a file");
        }
        path
    }

    /// Adds a file of zeros that takes no room, however large.
    pub fn add_sparse_file(&self, name: &str, bytes: u64) -> PathBuf {
        let path = self.root().join(name);
        File::create(&path).and_then(|file| file.set_len(bytes)).expect("creating a file");
        path
    }

    /// Every file and folder that is served, sorted: compare it before and after an upload.
    pub fn listing(&self) -> Vec<PathBuf> {
        let mut paths = vec![self.root()];
        let mut next = 0;
        while let Some(path) = paths.get(next).cloned() {
            paths.extend(fs::read_dir(path).into_iter().flatten().flatten().map(|e| e.path()));
            next += 1;
        }
        paths.sort();
        paths
    }

    /// The authority that signed the certificate of a server that speaks TLS.
    pub fn ca_file(&self) -> PathBuf {
        self.private("ca.pem")
    }

    pub(super) fn is_local(&self) -> bool {
        self.host.is_local()
    }

    /// A path beside the served folder.
    pub(super) fn private(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(super) fn write(&self, name: &str, text: impl AsRef<[u8]>) -> PathBuf {
        let path = self.private(name);
        fs::write(&path, text).expect("writing a server's file");
        path
    }

    /// Written by a child: a descriptor of ours could leak into another thread's fork, and a file
    /// that is open for writing cannot be run.
    pub(super) fn write_script(&self, name: &str, body: &str) -> PathBuf {
        let (text, path) =
            (self.write("script", format!("#!/bin/sh\n{body}\n")), self.private(name));
        run(command("install -D").arg(text).arg(&path)).success();
        path
    }

    /// Runs a line of words in the private folder.
    pub(super) fn run(&self, line: &str) {
        run(command(line).current_dir(self.folder.path())).success();
    }

    /// Makes `server.pem` and `server.key`, good for [`Self::address`] and `::1` but for no name.
    pub(super) fn make_certificate(&self) {
        let new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
        self.run(&format!("{new} -subj /CN=lab-ca -keyout ca.key -out ca.pem"));
        self.run(&format!(
            "{new} -subj /CN=lab -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \
             -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:{},IP:::1",
            self.address()
        ));
    }

    /// Starts a server in the private folder and waits until it listens.
    #[track_caller]
    pub(super) fn start(&self, server: &str, args: &str, port: u16) -> Process {
        let script = format!(
            "mount --bind passwd /etc/passwd &&  \
             mount -t tmpfs -o size=1m full files/full && \
             exec unshare --map-user=1000 --map-group=1000 {} {args}",
            program(server).display()
        );
        let mut command = self.host.command("unshare --map-root-user --mount sh -c");
        let process = Process::spawn(command.arg(script).current_dir(self.folder.path()));
        process.wait_for_tcp(port);
        process
    }
}

pub(super) fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).expect("setting permissions");
}
