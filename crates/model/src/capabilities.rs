//! The kinds of target, and the one table of what each can do.

use crate::Transport::{self, Mptcp, Rfcomm, Sctp, Tcp, Udp};
use Capability::*;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default)]
pub enum Scheme {
    #[default]
    Iperf3,
    Iperf2,
    Nuttcp,
    Sftp,
    Ftp,
    Ftps,
    Http,
    Https,
    Rfcomm,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Capability {
    /// The far end is a test server rather than a file server.
    TestServer,
    /// It is reached over IP, so it has a route, socket options and any number of streams.
    Ip,
    /// iperf3's session, with its login, its warm-up and a goodput server's queue.
    Iperf3Session,
    /// It answers requests, for `--rr`.
    Transactions,
    /// The data goes to ports of its own.
    DataPorts,
    /// Its datagrams need no control connection, so they can go to a group.
    Multicast,
    Ssh,
    /// It uses TLS, or may be redirected to it.
    Tls,
    /// Its URL may end in a query.
    Query,
}

/// How a protocol's server is started, by goodput and by the program that it comes from.
#[derive(Debug, Clone, Copy)]
pub struct ServerCommand {
    /// The flag of `goodput serve` that sets its port, without dashes.
    pub port_flag: &'static str,
    pub port_help: &'static str,
    pub program: &'static str,
    pub serve: &'static str,
    pub port: &'static str,
    /// What keeps it in the foreground, where it would detach.
    pub foreground: Option<&'static str>,
    /// What it needs to take UDP, in place of TCP.
    pub udp: Option<&'static str>,
    pub ipv6: Option<&'static str>,
}

struct Kind {
    scheme: Scheme,
    name: &'static str,
    port: u16,
    /// The first is the default.
    transports: &'static [Transport],
    can: &'static [Capability],
    server: Option<ServerCommand>,
}

const fn file_server(
    scheme: Scheme,
    name: &'static str,
    port: u16,
    can: &'static [Capability],
) -> Kind {
    Kind { scheme, name, port, transports: &[Tcp], can, server: None }
}

/// In the order of [`Scheme`].
const KINDS: &[Kind] = &[
    Kind {
        scheme: Scheme::Iperf3,
        name: "iperf3",
        port: 5201,
        transports: &[Tcp, Udp, Mptcp, Sctp],
        can: &[TestServer, Ip, Iperf3Session, Transactions],
        server: Some(ServerCommand {
            port_flag: "port",
            port_help: "Port for iperf3 and goodput; 0 takes any free one",
            program: "iperf3",
            serve: "-s",
            port: "-p",
            foreground: None,
            udp: None,
            ipv6: None,
        }),
    },
    Kind {
        scheme: Scheme::Iperf2,
        name: "iperf2",
        port: 5001,
        transports: &[Tcp, Udp],
        can: &[TestServer, Ip, Multicast, Transactions],
        server: Some(ServerCommand {
            port_flag: "iperf2-port",
            port_help: "Port for iperf2",
            program: "iperf",
            serve: "-s",
            port: "-p",
            foreground: None,
            udp: Some("-u"),
            ipv6: Some("-V"),
        }),
    },
    Kind {
        scheme: Scheme::Nuttcp,
        name: "nuttcp",
        port: 5000,
        transports: &[Tcp, Udp],
        can: &[TestServer, Ip, DataPorts],
        server: Some(ServerCommand {
            port_flag: "nuttcp-port",
            port_help: "Control port for nuttcp",
            program: "nuttcp",
            serve: "-S",
            port: "-P",
            foreground: Some("--nofork"),
            udp: None,
            ipv6: Some("-6"),
        }),
    },
    file_server(Scheme::Sftp, "sftp", 22, &[Ip, Ssh]),
    file_server(Scheme::Ftp, "ftp", 21, &[Ip]),
    file_server(Scheme::Ftps, "ftps", 21, &[Ip, Tls]),
    file_server(Scheme::Http, "http", 80, &[Ip, Tls, Query]),
    file_server(Scheme::Https, "https", 443, &[Ip, Tls, Query]),
    Kind {
        scheme: Scheme::Rfcomm,
        name: "rfcomm",
        port: 1,
        transports: &[Rfcomm],
        can: &[TestServer, Iperf3Session],
        server: None,
    },
];

impl Scheme {
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        KINDS.iter().map(|kind| kind.scheme)
    }

    /// The protocols that `goodput serve` gives a port, the default one first.
    pub fn served() -> impl Iterator<Item = (Self, ServerCommand)> + Clone {
        KINDS.iter().filter_map(|kind| Some((kind.scheme, kind.server?)))
    }

    /// In any letter case.
    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|scheme| scheme.name().eq_ignore_ascii_case(name))
    }

    fn kind(self) -> &'static Kind {
        &KINDS[self as usize]
    }

    pub fn name(self) -> &'static str {
        self.kind().name
    }

    pub fn default_port(self) -> u16 {
        self.kind().port
    }

    pub fn can(self, capability: Capability) -> bool {
        self.kind().can.contains(&capability)
    }

    pub fn is_peer(self) -> bool {
        self.can(TestServer)
    }

    pub fn carries(self, transport: Transport) -> bool {
        self.kind().transports.contains(&transport)
    }

    pub fn default_transport(self) -> Transport {
        self.kind().transports[0]
    }

    pub fn server_command(self) -> Option<ServerCommand> {
        self.kind().server
    }

    /// The first kind of target that `fits`, or else the default.
    pub fn first(fits: impl Fn(Self) -> bool) -> Self {
        Self::all().find(|scheme| fits(*scheme)).unwrap_or_default()
    }

    /// For a help text: the URL prefixes of the kinds that `fit`, apart from the default.
    pub fn prefixes(fit: impl Fn(Self) -> bool) -> String {
        let others = Self::all().filter(|scheme| *scheme != Self::default() && fit(*scheme));
        others.map(|scheme| format!("{}://", scheme.name())).collect::<Vec<_>>().join(", ")
    }
}

#[cfg(test)]
#[test]
fn the_scheme_table_follows_the_enum() {
    for (index, scheme) in Scheme::all().enumerate() {
        assert_eq!(scheme as usize, index);
    }
}
