//! `vsftpd`, with and without TLS.

use super::{PASSWORD, Site};
use crate::{Host, Process, free_port};
use std::ops::Deref;

/// A listening `vsftpd`. It is also its [`Site`].
#[derive(Debug)]
pub struct Vsftpd {
    pub process: Process,
    pub port: u16,
    site: Site,
}

impl Deref for Vsftpd {
    type Target = Site;

    fn deref(&self) -> &Site {
        &self.site
    }
}

impl Vsftpd {
    /// The lines that make the user `ftp` need [`PASSWORD`]. Without root, vsftpd has no others.
    pub const NEEDS_PASSWORD: &str = "secure_email_list_enable=YES";

    /// `config` holds more lines of `vsftpd.conf`, which override the usual ones. Everyone may
    /// read, write and delete.
    #[track_caller]
    pub fn start(host: &Host, config: &str) -> Self {
        let (site, port) = (Site::new(host), free_port());
        site.make_certificate();
        site.write("passwords", format!("{PASSWORD}\n"));
        let folder = site.private("").display().to_string();
        let listen = if site.is_local() { "127.0.0.1" } else { "0.0.0.0" };
        let usual = format!(
            "listen=YES listen_address={listen} listen_port={port} run_as_launching_user=YES \
             seccomp_sandbox=NO isolate=NO isolate_network=NO delay_failed_login=0 \
             anonymous_enable=YES anon_root={folder}files email_password_file={folder}passwords \
             write_enable=YES anon_upload_enable=YES anon_other_write_enable=YES \
             anon_world_readable_only=NO max_per_ip=0 ssl_enable=YES allow_anon_ssl=YES \
             ssl_ciphers=HIGH \
             rsa_cert_file={folder}server.pem rsa_private_key_file={folder}server.key"
        );
        site.write("vsftpd.conf", format!("{}\n{config}\n", usual.replace(' ', "\n")));
        let process = site.start("vsftpd", &format!("{folder}vsftpd.conf"), port);
        Self { process, port, site }
    }

    /// The anonymous target for a file or folder of the site.
    pub fn url(&self, name: &str) -> String {
        format!("ftp://{}:{}/{name}", self.address(), self.port)
    }

    /// The same over TLS, which needs [`Site::ca_file`].
    pub fn tls_url(&self, name: &str) -> String {
        self.url(name).replacen("ftp", "ftps", 1)
    }
}
