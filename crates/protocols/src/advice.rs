//! What to tell someone whose connection to a test server was refused.

use engine::Cancel;
use model::{Request, Scheme, Target};
use os::connect::{ConnectError, Dialer};
use std::{net::SocketAddr, time::Duration};

/// The error in words and, after a refusal, what to start at the far end or to type instead.
pub fn explain(error: &ConnectError, request: &Request, cancel: &Cancel) -> String {
    let ConnectError::Refused { address } = error else { return error.to_string() };
    let target = &request.target;
    let alternatives: Vec<_> = other_servers(*address, request, cancel)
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
    let (flag, original, its_flag) = match target.scheme {
        Scheme::Iperf2 => {
            ("--iperf2-port", if request.plan.is_udp() { "iperf -s -u" } else { "iperf -s" }, "-p")
        }
        Scheme::Nuttcp => ("--nuttcp-port", "nuttcp -S", "-P"),
        _ => ("--port", "iperf3 -s", "-p"),
    };
    let port = |flag: &str| match address.port() {
        port if port == target.scheme.default_port() => String::new(),
        port => format!(" {flag} {port}"),
    };
    format!(
        "{error}; start a server there with 'goodput serve{}' or '{original}{}'",
        port(flag),
        port(its_flag)
    )
}

/// For a bare host, the other protocols whose usual ports are open there.
fn other_servers(
    address: SocketAddr,
    request: &Request,
    cancel: &Cancel,
) -> impl Iterator<Item = Scheme> {
    let bare = request.target.scheme == Scheme::Iperf3 && request.target.port.is_none();
    let dialer = Dialer {
        timeout: request.plan.timeout.min(Duration::from_secs(1)),
        ..Dialer::for_control(&request.plan)
    };
    [Scheme::Iperf2, Scheme::Nuttcp].into_iter().filter(move |scheme| {
        let mut address = address;
        address.set_port(scheme.default_port());
        bare && dialer.connect(address, &|| cancel.is_cancelled()).is_ok()
    })
}
