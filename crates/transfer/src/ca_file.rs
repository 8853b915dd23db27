//! Trust in the certificates of `--ca-file`: as authorities, or as a server's own.

use rustls::{
    CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_name,
    },
    crypto::CryptoProvider,
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};
use std::{
    fs::File,
    io::{self, Read},
    path::Path,
    sync::Arc,
};

const MAX_BYTES: u64 = 16 * 1024 * 1024;
/// The identifier 2.5.4.3 in DER. A string's tag, length and text follow it.
const COMMON_NAME: [u8; 5] = [6, 3, 0x55, 4, 3];

#[derive(Debug)]
pub struct CaFile {
    certificates: Vec<CertificateDer<'static>>,
    standard: Arc<WebPkiServerVerifier>,
}

impl CaFile {
    pub fn read(path: &Path, provider: Arc<CryptoProvider>) -> io::Result<Self> {
        let mut bytes = Vec::new();
        File::open(path)?.take(MAX_BYTES).read_to_end(&mut bytes)?;
        let pem = model::text::decode(&bytes);
        let mut certificates: Vec<_> =
            CertificateDer::pem_slice_iter(pem.as_bytes()).flatten().collect();
        // Windows exports a bare DER certificate by default.
        if certificates.is_empty() {
            certificates.push(bytes.into());
        }
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates.iter().cloned());
        let standard = (WebPkiServerVerifier::builder_with_provider(roots.into(), provider)
            .build())
        .map_err(|_| io::Error::other("it holds no certificate in PEM or DER form"))?;
        Ok(Self { certificates, standard })
    }
}

/// `openssl req -x509` marks what it makes as an authority, which webpki allows no server to be.
pub fn is_authority_as_server(problem: &CertificateError) -> bool {
    let CertificateError::Other(other) = problem else { return false };
    matches!(other.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity))
}

fn has_common_name(certificate: &CertificateDer, name: &ServerName) -> bool {
    let name = name.to_str();
    let is_name = |field: &[u8]| match field.strip_prefix(&COMMON_NAME) {
        Some([_, length, text @ ..]) => {
            usize::from(*length) == name.len() && text.eq_ignore_ascii_case(name.as_bytes())
        }
        _ => false,
    };
    webpki::EndEntityCert::try_from(certificate).is_ok_and(|parsed| {
        parsed.subject().windows(COMMON_NAME.len() + 2 + name.len()).any(is_name)
    })
}

impl ServerCertVerifier for CaFile {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let verdict = self.standard.verify_server_cert(certificate, intermediates, name, ocsp, now);
        if !self.certificates.contains(certificate) {
            return verdict;
        }
        let named = match verdict {
            // webpki has checked the dates by then, but not the name.
            Err(Error::InvalidCertificate(problem)) if is_authority_as_server(&problem) => {
                verify_server_name(&ParsedCertificate::try_from(certificate)?, name)
            }
            other => other.map(drop),
        };
        match &named {
            // As in curl, the common name counts where there are no alternative names.
            Err(Error::InvalidCertificate(CertificateError::NotValidForNameContext {
                presented,
                ..
            })) if presented.is_empty() && has_common_name(certificate, name) => {}
            _ => named?,
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.standard.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.standard.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.standard.supported_verify_schemes()
    }
}
