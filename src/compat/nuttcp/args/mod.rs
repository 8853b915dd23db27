//! What a nuttcp command line asks for. No I/O.

mod c_numbers;
mod client;

pub use client::Client;

use super::{
    table::{Key, TABLE},
    values,
};
use crate::compat::flags::{Parsed, ParsedFlag, UsageError};
use model::{Role, Scheme, text::printable};
use std::{ffi::OsString, time::Duration};

#[derive(Debug)]
pub enum Command {
    Help,
    Version,
    Client(Box<Client>),
    Server(Server),
}

#[derive(Debug)]
pub struct Server {
    pub port: u16,
    pub ipv6: bool,
    pub ipv4_too: bool,
    pub one_shot: bool,
    pub foreground: bool,
    pub one_at_a_time: bool,
    pub idle_time: Option<Duration>,
    pub notices: Vec<String>,
}

fn refuse<T>(message: impl Into<String>) -> Result<T, UsageError> {
    Err(UsageError(message.into()))
}

fn unsupported<T>(flag: &str, reason: &str) -> Result<T, UsageError> {
    refuse(format!("{} is not supported: {reason}", printable(flag, 40)))
}

pub fn parse(args: &[OsString]) -> Result<Command, UsageError> {
    let mut parsed = TABLE.parse(&values::attach(args))?;
    if args.is_empty() || parsed.has(Key::Help) {
        return Ok(Command::Help);
    }
    if parsed.has(Key::Version) {
        return Ok(Command::Version);
    }
    let serves = parsed.has(Key::Serve) || parsed.has(Key::OneShot);
    let serves = serves || (parsed.has(Key::Receive) && parsed.operands.is_empty());
    parsed.ignore(|given| given.role == Some(if serves { Role::Client } else { Role::Server }));
    parsed.ignore(|given| given.key == Key::Window && given.text() == Ok("b"));
    for (key, start, reason) in [
        (Key::Extra, "P", "to set a priority, run goodput under nice"),
        (Key::Format, "debug", "goodput has none of nuttcp's debugging formats"),
        (Key::Brief, "r", "'goodput test' has each stream's retransmits"),
        (Key::Brief, "c", "'goodput test' has each stream's window"),
    ] {
        parsed.warn(reason, |given| {
            given.key == key && given.text().is_ok_and(|text| text.starts_with(start))
        });
    }
    parsed.flags.iter().try_for_each(check_suboption)?;
    c_numbers::rewrite(&mut parsed);
    match serves {
        true => server(&parsed).map(Command::Server),
        false => client::parse(&parsed).map(|client| Command::Client(Box::new(client))),
    }
}

/// Refuses, by its whole name, each option that shares its letter with a supported one.
fn check_suboption(given: &ParsedFlag<Key>) -> Result<(), UsageError> {
    let text = given.text()?;
    let starts = |letters| text.starts_with(letters);
    let (name, reason) = match given.key {
        Key::Rate if starts("is") => ("-Ris", "use -Ri"),
        Key::Jitter if !["", "x"].contains(&text) => (&*format!("-j{text}"), "use -j"),
        Key::Extra if starts("t") => ("-xt", "use 'goodput trace HOST'"),
        Key::Extra if starts("cs") || text.contains('/') => {
            ("-xcs", "run the server under taskset")
        }
        Key::DataPort if text.contains(':') => ("-p with a source port", "give one port"),
        Key::ControlPort if text.contains([':', '/']) => ("-P with two ports", "give one port"),
        _ => return Ok(()),
    };
    unsupported(name, reason)
}

fn port(parsed: &Parsed<Key>, key: Key, default: u16) -> Result<u16, UsageError> {
    parsed.last(key).map_or(Ok(default), |given| given.number(1024..=u16::MAX))
}

fn idle_time(parsed: &Parsed<Key>) -> Result<Option<Duration>, UsageError> {
    let middle = |text: &str| match text.split('/').collect::<Vec<_>>()[..] {
        [min, _, max] if values::time(min, Duration::ZERO) > values::time(max, Duration::ZERO) => {
            None
        }
        [time] | [_, time, _] => values::time(time, Duration::ZERO).filter(|time| !time.is_zero()),
        _ => None,
    };
    let given = parsed.last(Key::IdleTimeout);
    given.map(|given| given.read("SECONDS or MIN/DEFAULT/MAX", middle)).transpose()
}

/// Which of two opposite flags came last.
fn later(parsed: &Parsed<Key>, keys: [Key; 2]) -> Option<Key> {
    parsed.flags.iter().map(|given| given.key).rfind(|key| keys.contains(key))
}

fn server(parsed: &Parsed<Key>) -> Result<Server, UsageError> {
    parsed.check_no_operands()?;
    if parsed.has(Key::Extra) {
        return unsupported("-xc on the server", "run it under taskset");
    }
    let classic = !parsed.has(Key::Serve) && !parsed.has(Key::OneShot);
    let mut notices = parsed.warnings.clone();
    notices.extend(
        classic.then(|| "-r without a host is obsolete; serving one test, as -1 does".into()),
    );
    Ok(Server {
        port: port(parsed, Key::ControlPort, Scheme::Nuttcp.default_port())?,
        ipv6: later(parsed, [Key::Ipv4, Key::Ipv6]) == Some(Key::Ipv6),
        ipv4_too: later(parsed, [Key::MapIpv4, Key::DoNotMapIpv4]) == Some(Key::MapIpv4),
        one_shot: classic || parsed.has(Key::OneShot),
        foreground: parsed.has(Key::NoFork),
        one_at_a_time: parsed.has(Key::SingleThreaded),
        idle_time: idle_time(parsed)?,
        notices,
    })
}
