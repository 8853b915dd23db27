//! The lines between dashes with which an iperf2 client or server starts.

use crate::import::{
    ip_address,
    log::{
        context::{Draft, Line},
        rounded::Rounded,
        time::{self, Stamp},
    },
};
use jiff::tz::TimeZone;
use model::{Role, Transport};
use std::{
    net::{IpAddr, SocketAddr},
    ops::RangeInclusive,
};

/// How many servers, each on its own port, may share a log.
const MAX_LISTENERS: usize = 256;

#[derive(Default, Clone, Copy)]
struct Settings {
    is_udp: bool,
    buffer_bytes: Option<u64>,
    window_bytes: Option<u32>,
    length_bytes: Option<u32>,
    time: Option<Stamp>,
}

#[derive(Default)]
pub(super) struct Banners {
    pub connecting: Option<(String, u16)>,
    listening: Vec<RangeInclusive<u16>>,
    /// Whose banner came last.
    pub latest: Option<Role>,
    /// A client has started, and has no connection yet.
    pub is_new_client: bool,
    client: Settings,
    server: Settings,
}

impl Banners {
    /// `None` for any other line, and `Some(None)` for a banner's later lines.
    pub fn read(&mut self, line: Line, zone: &TimeZone) -> Option<Option<Role>> {
        fn words(text: &str) -> Vec<&str> {
            text.split([' ', ',', ')']).filter(|word| !word.is_empty()).collect()
        }
        let (role, protocol) = if let Some((line, rest)) = line.at("Client connecting to ") {
            let [host, protocol, "port", port, ..] = words(rest)[..] else { return None };
            self.connecting = Some((host.into(), port.parse().ok()?));
            self.client =
                Settings { time: time::of_prefix(line.prefix, zone), ..Settings::default() };
            (Role::Client, protocol)
        } else if let Some((_, rest)) = line.at("Server listening on ") {
            let [protocol, "port" | "ports", ports, ..] = words(rest)[..] else { return None };
            let (first, last) = ports.split_once('-').unwrap_or((ports, ports));
            self.listening.insert(0, first.parse().ok()?..=last.parse().ok()?);
            self.listening.truncate(MAX_LISTENERS);
            self.server = Settings::default();
            (Role::Server, protocol)
        } else {
            let settings = self.settings_mut(self.latest?);
            let size = |number, unit| Rounded::bytes(number, unit).map(|size| size.value as u64);
            let openings = ["TCP window size:", "UDP buffer size:", "Sending ", "Receiving "];
            let (_, rest) = openings.iter().find_map(|words| line.at(words))?;
            match words(rest)[..] {
                [bytes, "byte", "datagrams", ..] => settings.length_bytes = bytes.parse().ok(),
                [number, unit, ref remark @ ..] => {
                    settings.buffer_bytes = Some(size(number, unit)?);
                    let asked = match remark {
                        [] => settings.buffer_bytes,
                        [_, "requested", number, unit] => size(number, unit),
                        _ => None,
                    };
                    settings.window_bytes = asked.and_then(|bytes| bytes.try_into().ok());
                }
                _ => return None,
            }
            return Some(None);
        };
        self.settings_mut(role).is_udp = protocol == "UDP";
        self.latest = Some(role);
        Some(self.latest)
    }

    fn settings_mut(&mut self, role: Role) -> &mut Settings {
        if role == Role::Client { &mut self.client } else { &mut self.server }
    }

    /// Whether the end that wrote the log accepted the connection, if a banner tells.
    pub fn is_accepted(&self, [own, far]: [SocketAddr; 2]) -> Option<bool> {
        let listens = self.listening.iter().any(|ports| ports.contains(&own.port()));
        let connects = self.connecting.as_ref().is_some_and(|(_, port)| *port == far.port());
        match (listens, connects) {
            (true, true) => Some(!self.is_new_client),
            (false, false) => None,
            _ => Some(listens),
        }
    }

    pub fn is_new_client_of(&self, server: IpAddr) -> bool {
        let names = |(host, _): &(String, u16)| ip_address(host).is_none_or(|ip| ip == server);
        self.is_new_client && self.connecting.as_ref().is_some_and(names)
    }

    pub fn describe(&mut self, draft: &mut Draft) {
        let role = draft.test.role;
        let settings = *self.settings_mut(role);
        if let Some(stamp) = self.client.time.take().filter(|_| draft.test.time.is_none()) {
            draft.set_time(stamp);
        }
        let test = &mut draft.test;
        test.plan.transport = if settings.is_udp { Transport::Udp } else { Transport::Tcp };
        test.plan.window_bytes = settings.window_bytes;
        // A server names the size of its buffer, not that of the datagrams.
        test.plan.length_bytes = settings.length_bytes.filter(|_| role == Role::Client);
        test.buffer_bytes = Vec::from_iter(settings.buffer_bytes.map(|bytes| (role, bytes)));
        (test.host, test.port) = match role {
            Role::Client => self.connecting.clone().unzip(),
            Role::Server => (None, self.listening.first().map(|ports| *ports.start())),
        };
    }
}
