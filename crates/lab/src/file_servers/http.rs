//! `nginx`, taking GET, PUT and DELETE, with and without TLS.

use super::{PASSWORD, Site, USER};
use crate::{Host, Process, free_ports};
use std::{fs, ops::Deref};

/// A listening `nginx`. It is also its [`Site`].
#[derive(Debug)]
pub struct Nginx {
    pub process: Process,
    pub port: u16,
    pub tls_port: u16,
    site: Site,
}

impl Deref for Nginx {
    type Target = Site;

    fn deref(&self) -> &Site {
        &self.site
    }
}

impl Nginx {
    /// `config` holds more directives for the `server` block. `/private/` serves the same files
    /// as `/`, to the account alone.
    #[track_caller]
    pub fn start(host: &Host, config: &str) -> Self {
        let (site, port) = (Site::new(host), free_ports(2));
        site.make_certificate();
        site.write("htpasswd", format!("{USER}:{{PLAIN}}{PASSWORD}\n"));
        let folder = site.private("").display().to_string();
        let (address, tls_port) = (site.address(), port + 1);
        let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path {folder}{kind};"))
            .concat();
        site.write(
            "nginx.conf",
            format!(
                "daemon off; master_process off; pid {folder}pid; error_log stderr; events {{}}
                 http {{
                   {temporary} sendfile on; client_max_body_size 0;
                   log_format short '$request_method $uri $status $content_length $http_range';
                   access_log {folder}access.log short;
                   server {{
                     listen {address}:{port}; listen {address}:{tls_port} ssl;
                     ssl_certificate server.pem; ssl_certificate_key server.key;
                     ssl_protocols TLSv1.2 TLSv1.3;
                     root files; dav_methods PUT DELETE;
                     location /full/ {{ client_body_temp_path files/full; }}
                     location /private/ {{
                       alias files/; auth_basic lab; auth_basic_user_file htpasswd;
                     }}
                     {config}
                   }}
                 }}"
            ),
        );
        let process = site.start("nginx", &format!("-e stderr -p {folder} -c nginx.conf"), port);
        process.wait_for_tcp(tls_port);
        Self { process, port, tls_port, site }
    }

    pub fn url(&self, name: &str) -> String {
        format!("http://{}:{}/{name}", self.address(), self.port)
    }

    /// The same over TLS, which needs [`Site::ca_file`].
    pub fn tls_url(&self, name: &str) -> String {
        format!("https://{}:{}/{name}", self.address(), self.tls_port)
    }

    /// A line for each request so far: method, path, status, content length and range.
    pub fn access_log(&self) -> String {
        fs::read_to_string(self.site.private("access.log")).unwrap_or_default()
    }
}
