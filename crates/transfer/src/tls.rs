//! Whom to trust, and why a handshake failed.

use crate::{
    Error,
    ca_file::{CaFile, is_authority_as_server},
    errors,
};
use rustls::{
    CertificateError, ClientConfig, ClientConnection, RootCertStore, client::Resumption,
    pki_types::ServerName,
};
use std::{path::Path, sync::Arc};

#[derive(Clone)]
pub struct TlsConfig(Arc<ClientConfig>);

impl TlsConfig {
    /// Trusts the certificates in `ca_file` alone, or without one, the system's.
    pub fn load(ca_file: Option<&Path>) -> Result<Self, Error> {
        #[expect(
            deprecated,
            reason = "ring lacks post-quantum keys, but is small and cross-builds"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let builder = ClientConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()
            .map_err(|error| Error::unsupported(format!("cannot set TLS up: {error}")))?;
        let builder = match ca_file {
            Some(path) => {
                let verifier = CaFile::read(path, provider)
                    .map_err(|source| errors::file("read --ca-file", path, source))?;
                builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier))
            }
            None => builder.with_root_certificates(system_roots()),
        };
        Ok(Self(Arc::new(builder.with_no_client_auth())))
    }

    /// The same trust with no sessions to resume. FTP servers insist that a data connection
    /// resumes the session of its own control connection.
    pub fn with_own_sessions(&self) -> Self {
        let mut config = ClientConfig::clone(&self.0);
        config.resumption = Resumption::default();
        Self(Arc::new(config))
    }

    pub fn client(&self, host: &str) -> Result<ClientConnection, Error> {
        let without_zone = host.split('%').next().unwrap_or(host).to_owned();
        let name = ServerName::try_from(without_zone)
            .map_err(|_| Error::unsupported(format!("no certificate can have the name {host}")))?;
        ClientConnection::new(self.0.clone(), name).map_err(|error| explain(&error, host))
    }
}

/// Outside Termux there is no bundle. From Android 14 the first folder replaces the second.
fn add_android_roots(roots: &mut RootCertStore) {
    let folders = ["/apex/com.android.conscrypt/cacerts", "/system/etc/security/cacerts"];
    let folder = folders.into_iter().map(Path::new).find(|folder| folder.is_dir());
    roots.add_parsable_certificates(rustls_native_certs::load_certs_from_paths(None, folder).certs);
}

fn system_roots() -> RootCertStore {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    if cfg!(target_os = "android") && roots.is_empty() {
        add_android_roots(&mut roots);
    }
    roots
}

pub fn explain(error: &rustls::Error, host: &str) -> Error {
    use CertificateError::*;
    errors::login(match error {
        rustls::Error::InvalidCertificate(problem)
            if matches!(problem, UnknownIssuer | BadSignature)
                || is_authority_as_server(problem) =>
        {
            format!(
                "the certificate of {host} is not signed by an authority that is trusted here; \
             to trust a private one, give its certificate with --ca-file"
            )
        }
        rustls::Error::InvalidCertificate(Expired | ExpiredContext { .. }) => {
            format!("the certificate of {host} has expired; renew it, or check this host's clock")
        }
        rustls::Error::InvalidCertificate(problem) => {
            format!("the certificate of {host} is not valid: {problem}")
        }
        rustls::Error::InvalidMessage(_) => {
            format!("{host} does not speak TLS on this port; check the URL's scheme and port")
        }
        other => format!("the TLS handshake with {host} failed: {other}"),
    })
}
