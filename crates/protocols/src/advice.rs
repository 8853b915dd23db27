//! What to tell someone whose connection to a test server was refused.

use engine::Cancel;
use model::{Request, Scheme, Target};
use os::connect::{ConnectError, Dialer};
use session::Error;
use std::{net::SocketAddr, time::Duration};

/// After a refused connection, adds what to start at the far end or to type instead.
pub fn add(error: Error, request: &Request, cancel: &Cancel) -> Error {
    match error.connect_error() {
        Some(&ConnectError::Refused { address }) => {
            error.map(|error| explain(error, address, request, cancel))
        }
        _ => error,
    }
}

fn explain(error: &str, address: SocketAddr, request: &Request, cancel: &Cancel) -> String {
    let target = &request.target;
    let alternatives: Vec<_> = other_servers(address, request, cancel)
        .map(|scheme| {
            let other = Target { scheme, ..target.clone() };
            format!(
                "{}'s port {} answers: try 'goodput test {other}'",
                scheme.name(),
                scheme.default_port()
            )
        })
        .collect();
    if !alternatives.is_empty() {
        return format!("{error}, but {}", alternatives.join("; "));
    }
    let Some(command) = target.scheme.server_command() else { return error.into() };
    let udp = command.udp.filter(|_| request.plan.is_udp());
    let original: Vec<_> = [command.program, command.serve].into_iter().chain(udp).collect();
    let port = |flag: &str| match address.port() {
        port if port == target.scheme.default_port() => String::new(),
        port => format!(" {flag} {port}"),
    };
    format!(
        "{error}; start a server there with 'goodput serve{}' or '{}{}'",
        port(&format!("--{}", command.port_flag)),
        original.join(" "),
        port(command.port)
    )
}

/// For a bare host, the other protocols whose usual ports are open there.
fn other_servers(
    address: SocketAddr,
    request: &Request,
    cancel: &Cancel,
) -> impl Iterator<Item = Scheme> {
    let bare = request.target.scheme == Scheme::default() && request.target.port.is_none();
    let dialer = Dialer {
        timeout: request.plan.timeout.min(Duration::from_secs(1)),
        ..Dialer::for_control(&request.plan)
    };
    Scheme::served().skip(1).map(|(scheme, _)| scheme).filter(move |scheme| {
        let mut address = address;
        address.set_port(scheme.default_port());
        bare && dialer.connect(address, &|| cancel.is_cancelled()).is_ok()
    })
}
