//! What a starting server says: where it listens, or why it cannot.

use crate::cli::Failure;
use model::{ErrorCode, Target};
use protocols::server::{ListenError, Listening};
use std::{io::ErrorKind, net::IpAddr};

/// Where a server listens.
#[derive(serde::Serialize, schemars::JsonSchema)]
pub struct ServerPorts {
    schema: u32,
    listening: Vec<ServerPort>,
    /// The ports that it could not open, and serves without.
    skipped: Vec<SkippedPort>,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
struct SkippedPort {
    protocol: &'static str,
    error: String,
    error_code: ErrorCode,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
struct ServerPort {
    /// As in a target's URL.
    protocol: &'static str,
    address: IpAddr,
    port: u16,
}

impl ServerPorts {
    pub fn of(listening: &[Listening], errors: &[ListenError]) -> Self {
        let port = |at: &Listening| ServerPort {
            protocol: at.scheme.name(),
            address: at.address.ip(),
            port: at.address.port(),
        };
        let skipped = |error: &ListenError| {
            let ListenError::Port { scheme, .. } = error else { return None };
            let failure = listen_failure(error);
            Some(SkippedPort {
                protocol: scheme.name(),
                error: failure.to_string(),
                error_code: failure.code,
            })
        };
        Self {
            schema: model::Run::SCHEMA,
            listening: listening.iter().map(port).collect(),
            skipped: errors.iter().filter_map(skipped).collect(),
        }
    }
}

pub fn listen_failure(error: &ListenError) -> Failure {
    let in_use =
        matches!(error, ListenError::Port { source, .. } if source.kind() == ErrorKind::AddrInUse);
    let code = if in_use { ErrorCode::PortInUse } else { ErrorCode::Local };
    Failure::failed(explain_listen_error(error)).with_code(code)
}

pub fn explain_listen_error(error: &ListenError) -> String {
    let (scheme, source) = match error {
        ListenError::Port { scheme, source, .. } => (scheme, source),
        ListenError::Group { .. } => return format!("{error}; --device chooses the interface"),
        ListenError::Other(_) => return error.to_string(),
    };
    let flag =
        scheme.server_command().map_or("web-port or --metrics-port", |command| command.port_flag);
    match source.kind() {
        ErrorKind::AddrInUse | ErrorKind::PermissionDenied => {
            format!("{error}; choose another with --{flag}")
        }
        ErrorKind::AddrNotAvailable => format!("{error}; --bind needs an address of this host"),
        _ => error.to_string(),
    }
}

/// An address at which others can probably reach a listener.
pub fn public_address(at: &Listening, ipv6_only: bool) -> Option<IpAddr> {
    let bound = at.address.ip();
    let suits =
        |ip: &IpAddr| if bound.is_ipv4() { ip.is_ipv4() } else { !ipv6_only || ip.is_ipv6() };
    if bound.is_unspecified() {
        os::link::reachable_addresses().into_iter().find(suits)
    } else {
        Some(bound)
    }
}

/// Where the test protocols listen, and what to type at the other end.
pub fn banner(listening: &[Listening], host: Option<IpAddr>, needs_login: bool) -> String {
    let peers = || listening.iter().filter(|at| at.scheme.is_peer());
    let mut lines: Vec<_> = peers()
        .map(|at| format!("Listening for {} on {} (TCP and UDP)", at.scheme.name(), at.address))
        .collect();
    if let Some(first) = peers().next() {
        let port = Some(first.address.port()).filter(|port| *port != first.scheme.default_port());
        let target = Target {
            scheme: first.scheme,
            host: host.map_or("localhost".into(), |ip| ip.to_string()),
            port,
            ..Target::default()
        };
        let login = if needs_login { " --username NAME --server-key PUBLIC.pem" } else { "" };
        lines.push(format!(
            "At the other end, run: goodput test {}{login}",
            target.to_string().trim_start_matches("iperf3://")
        ));
    }
    lines.join("\n")
}

/// The same for what is reached without IP.
pub fn endpoints_banner(endpoints: &[(Target, String)]) -> String {
    let listening = |(target, on): &(Target, String)| {
        format!("\nListening for {} on {on}", target.scheme.name())
    };
    let advice = endpoints
        .first()
        .map(|(target, _)| format!("\nOver Bluetooth, run: goodput test {target}"));
    endpoints.iter().map(listening).chain(advice).collect()
}
