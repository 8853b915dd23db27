//! `vsftpd`, for anonymous users and for one account, with and without TLS.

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
    /// `config` holds more lines of `vsftpd.conf`, which override the usual ones. Everyone may
    /// read, write and delete.
    #[track_caller]
    pub fn start(host: &Host, config: &str) -> Self {
        let (site, port) = (Site::new(host), free_port());
        site.make_certificate();
        let check = site.write_script("check", &format!("[ \"$(tr -d '\\0')\" = {PASSWORD} ]"));
        site.write(
            "pam.d/lab",
            format!(
                "auth required pam_exec.so expose_authtok quiet {}\n\
                 account required pam_permit.so\n",
                check.display()
            ),
        );
        let folder = site.private("").display().to_string();
        let listen = if site.is_local() { "127.0.0.1" } else { "0.0.0.0" };
        let usual = format!(
            "listen=YES listen_address={listen} listen_port={port} run_as_launching_user=YES \
             seccomp_sandbox=NO isolate=NO isolate_network=NO delay_failed_login=0 \
             anonymous_enable=YES anon_root={folder}files local_enable=YES pam_service_name=lab \
             write_enable=YES anon_upload_enable=YES anon_other_write_enable=YES \
             anon_world_readable_only=NO max_per_ip=0 ssl_enable=YES allow_anon_ssl=YES \
             force_local_data_ssl=NO force_local_logins_ssl=NO ssl_ciphers=HIGH \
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
