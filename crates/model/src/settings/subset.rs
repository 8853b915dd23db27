//! The settings that make sense where goodput chooses the tests.

use super::{SettingError, Settings};

/// Those that say how to reach the target and how its sockets are set.
const SHARED: [&str; 17] = [
    "up",
    "down",
    "timeout",
    "window",
    "congestion",
    "dscp",
    "data-port",
    "ipv4",
    "ipv6",
    "bind",
    "device",
    "affinity",
    "exclusive",
    "retry",
    "username",
    "server-key",
    "pkcs1-padding",
];

/// A command's choice of further plan flags, with the help that they have there.
pub trait Flags {
    const COMMAND: &str;
    const OWN: &[(&str, Option<&str>)];
    /// Those of the shared flags that it has no use for.
    const NOT_SHARED: &[&str] = &[];
    /// A flag that it refuses, and its own for the same purpose.
    const INSTEAD: &[(&str, &str)] = &[];

    fn applies(name: &str) -> bool {
        (SHARED.contains(&name) && !Self::NOT_SHARED.contains(&name))
            || Self::OWN.iter().any(|(own, _)| *own == name)
    }

    fn check(settings: &Settings) -> Result<(), SettingError> {
        let Some((name, _)) = settings.iter().find(|(name, _)| !Self::applies(name)) else {
            return Ok(());
        };
        let advice = match Self::INSTEAD.iter().find(|(refused, _)| *refused == name) {
            Some((_, own)) => format!("use {own}"),
            None => format!("'goodput {} --help' lists its flags", Self::COMMAND),
        };
        Err(SettingError::Conflict(format!(
            "--{name} does not apply to {}; {advice}",
            Self::COMMAND
        )))
    }
}
