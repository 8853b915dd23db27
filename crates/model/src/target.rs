//! What to measure against, written as a URL.

use crate::{Capability, Scheme, Secret, bluetooth};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::{
    fmt,
    net::{IpAddr, Ipv6Addr},
    ops::RangeInclusive,
    str::FromStr,
};

#[derive(Debug, Clone, PartialEq, Eq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(into = "String", try_from = "String")]
#[schemars(with = "String", inline)]
pub struct Target {
    pub scheme: Scheme,
    pub user: Option<String>,
    /// Never displayed or stored.
    pub password: Option<Secret>,
    /// A name or an address, without brackets; an IPv6 address may end in `%zone`. For
    /// Bluetooth, a device's address or any part of it, which may be empty.
    pub host: String,
    /// `None` leaves the choice to the scheme, or to the user's SSH configuration. For Bluetooth,
    /// the channel.
    pub port: Option<u16>,
    /// The end of a range that begins at `port`: the first that will run the test is used. While
    /// one port of a range is tried, both are that port.
    pub last_port: Option<u16>,
    /// As typed, from its leading `/`, still percent-encoded. Empty if there is none.
    pub path: String,
    /// What follows `?` in an HTTP URL. Signed URLs keep their token here, so it is never
    /// displayed or stored.
    pub query: Option<Secret>,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum TargetError {
    #[error("unknown kind of target '{0}://'; use {names}", names = scheme_names())]
    Scheme(String),
    #[error("the target names no host; write it as HOST, HOST:PORT or a URL")]
    NoHost,
    #[error("'{0}' is not a host name or address")]
    Host(String),
    #[error("the target's port is not a number from 1 to 65535")]
    Port,
    #[error("a range of ports is written FIRST-LAST, the lower first, and holds up to {MAX_PORTS}")]
    Range,
    #[error("only a test server has a range of ports; give a file server or a multicast group one")]
    NoRange,
    #[error("the target's user name is empty, starts with '-' or holds a control character")]
    User,
    #[error("the target's path holds a control character")]
    Path,
    #[error(
        "a target of kind {0}:// takes no user or path; for a file, write sftp://USER@HOST/PATH"
    )]
    NotAFileServer(&'static str),
    #[error(
        "'{0}' is not a Bluetooth address or a part of one; write rfcomm://00:1A:7D:DA:71:13/CHANNEL"
    )]
    Device(String),
    #[error("{0}")]
    Channel(&'static str),
}

const MAX_PORTS: u16 = 1000;

fn scheme_names() -> String {
    let mut names: Vec<_> = Scheme::all().map(Scheme::name).collect();
    let last = names.pop().unwrap_or_default();
    format!("{} or {last}", names.join(", "))
}

impl Target {
    pub fn new(scheme: Scheme, host: impl Into<String>, port: u16) -> Self {
        Self { scheme, host: host.into(), port: Some(port), ..Self::default() }
    }

    pub fn port_or_default(&self) -> u16 {
        self.port.unwrap_or(self.scheme.default_port())
    }

    pub fn ports(&self) -> RangeInclusive<u16> {
        self.port_or_default()..=self.last_port.unwrap_or(self.port_or_default())
    }

    /// The host as it stands in a URL: an IPv6 address gets brackets.
    pub fn url_host(&self) -> String {
        match self.host.contains(':') {
            true => format!("[{}]", self.host),
            false => self.host.clone(),
        }
    }

    /// HOST, or HOST:PORT if a port was given.
    pub fn server_name(&self) -> String {
        self.port.map_or(self.host.clone(), |port| format!("{}:{port}", self.url_host()))
    }

    /// By their names alone, which are not resolved.
    pub fn is_same_server(&self, other: &Self) -> bool {
        self.host.eq_ignore_ascii_case(&other.host) && self.ports() == other.ports()
    }

    /// The path with its percent-escapes resolved.
    pub fn decoded_path(&self) -> String {
        decode(&self.path)
    }

    pub fn is_bluetooth(&self) -> bool {
        self.scheme == Scheme::Rfcomm
    }

    /// Whether it is a Bluetooth device that must be looked for among those nearby.
    pub fn needs_discovery(&self) -> bool {
        self.is_bluetooth() && self.host.parse::<bluetooth::DeviceAddress>().is_err()
    }

    pub fn is_multicast(&self) -> bool {
        let address = self.host.split('%').next().unwrap_or_default();
        address.parse().is_ok_and(|ip: IpAddr| ip.is_multicast())
    }
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

fn is_name(text: &str) -> bool {
    !text.is_empty()
        && !text.starts_with('-')
        && text.chars().all(|c| c.is_alphanumeric() || "-._".contains(c))
}

fn is_ipv6(host: &str) -> bool {
    let (address, zone) = host.split_once('%').unwrap_or((host, "none"));
    address.parse::<Ipv6Addr>().is_ok() && is_name(zone)
}

fn split_port(authority: &str) -> Result<(&str, Option<&str>), TargetError> {
    let bad_host = |host| TargetError::Host(crate::text::printable(host, 80));
    let (host, port) = if let Some(rest) = authority.strip_prefix('[') {
        match rest.split_once(']') {
            Some((host, "")) if is_ipv6(host) => (host, None),
            Some((host, port)) if is_ipv6(host) => {
                (host, Some(port.strip_prefix(':').ok_or(TargetError::Port)?))
            }
            _ => return Err(bad_host(authority)),
        }
    } else if is_ipv6(authority) {
        (authority, None)
    } else {
        let (host, port) = match authority.split_once(':') {
            Some((host, port)) => (host, Some(port)),
            None => (authority, None),
        };
        match host {
            "" => return Err(TargetError::NoHost),
            _ if !is_name(host) => return Err(bad_host(host)),
            _ => (host, port),
        }
    };
    Ok((host, port))
}

/// The port, and the last one if it is a range.
fn ports(text: &str) -> Result<(u16, Option<u16>), TargetError> {
    let number = |port: &str| port.parse().ok().filter(|port| *port != 0).ok_or(TargetError::Port);
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let (first, last): (u16, u16) = (number(first)?, number(last)?);
    match last.checked_sub(first) {
        Some(0) => Ok((first, None)),
        Some(1..MAX_PORTS) => Ok((first, Some(last))),
        _ => Err(TargetError::Range),
    }
}

/// `[address or part of one][/channel]`.
fn bluetooth_target(text: &str) -> Result<Target, TargetError> {
    let (device, channel) = text.split_once('/').unwrap_or((text, ""));
    let host = bluetooth::address_part(device)
        .ok_or_else(|| TargetError::Device(crate::text::printable(device, 40)))?;
    let channel = (!channel.is_empty()).then(|| bluetooth::parse_channel(channel));
    let port = channel.transpose().map_err(TargetError::Channel)?.map(u16::from);
    Ok(Target { scheme: Scheme::Rfcomm, host, port, ..Target::default() })
}

impl FromStr for Target {
    type Err = TargetError;

    fn from_str(text: &str) -> Result<Self, TargetError> {
        let text = text.trim();
        let (name, rest) = text.split_once("://").unwrap_or(("iperf3", text));
        let scheme = Scheme::named(name)
            .ok_or_else(|| TargetError::Scheme(crate::text::printable(name, 20)))?;
        let (rest, query) = match scheme {
            _ if scheme.can(Capability::Query) => {
                let rest = rest.split('#').next().unwrap_or_default();
                rest.split_once('?').map_or((rest, None), |(rest, query)| (rest, Some(query)))
            }
            Scheme::Rfcomm => return bluetooth_target(rest),
            _ => (rest, None),
        };
        // What is shown has no query, and must read back the same once trimmed.
        let rest = rest.trim_end();
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let (login, authority) = match authority.rsplit_once('@') {
            Some((login, authority)) => (Some(login), authority),
            None => (None, authority),
        };
        if scheme.is_peer() && (login.is_some() || path.len() > 1) {
            return Err(TargetError::NotAFileServer(scheme.name()));
        }
        let (host, port) = split_port(authority)?;
        let (port, last_port) = port.map(ports).transpose()?.unzip();
        let (user, password) = match login.map(|login| (login, login.split_once(':'))) {
            Some((_, Some((user, password)))) => (Some(decode(user)), Some(decode(password))),
            Some((user, None)) => (Some(decode(user)), None),
            None => (None, None),
        };
        let bad_user = |user: &String| {
            user.is_empty() || user.starts_with('-') || user.contains(char::is_control)
        };
        if user.as_ref().is_some_and(bad_user) {
            return Err(TargetError::User);
        }
        if decode(path).contains(char::is_control)
            || query.is_some_and(|q| q.contains(char::is_control))
        {
            return Err(TargetError::Path);
        }
        let mut target = Self {
            scheme,
            user,
            password: password.map(Secret::new),
            host: host.to_owned(),
            port,
            last_port: last_port.flatten(),
            path: if scheme.is_peer() { "" } else { path }.to_owned(),
            query: query.map(Secret::new),
        };
        if target.last_port.is_some() && (!scheme.is_peer() || target.is_multicast()) {
            return Err(TargetError::NoRange);
        }
        if target.is_multicast() && !text.contains("://") {
            target.scheme = Scheme::first(|scheme| scheme.can(Capability::Multicast));
        }
        Ok(target)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const USER: &AsciiSet =
            &CONTROLS.add(b' ').add(b'%').add(b'/').add(b':').add(b'@').add(b'?').add(b'#');
        write!(f, "{}://", self.scheme.name())?;
        if self.is_bluetooth() {
            f.write_str(&self.host)?;
            return self.port.map_or(Ok(()), |channel| write!(f, "/{channel}"));
        }
        if let Some(user) = &self.user {
            write!(f, "{}@", utf8_percent_encode(user, USER))?;
        }
        f.write_str(&self.url_host())?;
        if let Some(port) = self.port {
            write!(f, ":{port}")?;
        }
        if let Some(last) = self.last_port.filter(|_| self.last_port != self.port) {
            write!(f, "-{last}")?;
        }
        f.write_str(&self.path)
    }
}

impl From<Target> for String {
    fn from(target: Target) -> Self {
        target.to_string()
    }
}

impl TryFrom<String> for Target {
    type Error = TargetError;

    fn try_from(text: String) -> Result<Self, TargetError> {
        text.parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn targets_read_back_in_their_full_form() {
        for (typed, shown) in [
            ("nas", "iperf3://nas"),
            ("nas:5202", "iperf3://nas:5202"),
            ("nas:5201-5209", "iperf3://nas:5201-5209"),
            ("nuttcp://[::1]:9-9", "nuttcp://[::1]:9"),
            ("iperf2://[::1]:1-1000", "iperf2://[::1]:1-1000"),
            ("::1", "iperf3://[::1]"),
            ("239.1.1.1", "iperf2://239.1.1.1"),
            ("[fe80::1%eth0]:9", "iperf3://[fe80::1%eth0]:9"),
            ("rfcomm://", "rfcomm://"),
            ("rfcomm:///30", "rfcomm:///30"),
            ("rfcomm://6e:2f/", "rfcomm://6E:2F"),
            ("RFCOMM://00-1a-7d-da-6e-2f/5", "rfcomm://00:1A:7D:DA:6E:2F/5"),
            ("IPERF2://nas/", "iperf2://nas"),
            ("https://nas/big #top", "https://nas/big"),
            ("sftp://a%40b@nas:22/x%20y", "sftp://a%40b@nas:22/x%20y"),
        ] {
            let target: Target = typed.parse().unwrap();
            assert_eq!(target.to_string(), shown);
            assert_eq!(shown.parse(), Ok(target));
        }
    }

    #[test]
    fn passwords_and_tokens_are_kept_but_never_shown() {
        let target: Target = "https://me:hunter2@nas/big?sig=hunter3".parse().unwrap();
        assert_eq!(target.password.as_ref().unwrap().expose(), "hunter2");
        assert_eq!(target.query.as_ref().unwrap().expose(), "sig=hunter3");
        assert_eq!(target.to_string(), "https://me@nas/big");
        assert!(!format!("{target:?}").contains("hunter"));
    }

    #[test]
    fn what_could_become_an_option_or_a_second_command_is_refused() {
        for text in [
            "",
            "nas:0",
            "nas:99999",
            "nas:5209-5201",
            "nas:5201-",
            "nas:1-1001",
            "nas:1-2-3",
            "http://nas:80-81/",
            "239.1.1.1:5001-5002",
            "gopher://nas",
            "me@nas",
            "rfcomm://phone",
            "rfcomm://6e2f",
            "rfcomm://00:1a:7d:da:6e:2f:5",
            "rfcomm://6e:2f/0",
            "rfcomm://6e:2f/31",
            "[::1",
            "a b",
            "sftp://-oProxyCommand=x",
            "sftp://-oX@nas",
            "sftp://%2Dx@nas",
            "ftp://nas/a%0d%0aDELE",
        ] {
            assert!(text.parse::<Target>().is_err(), "{text}");
        }
    }
}
