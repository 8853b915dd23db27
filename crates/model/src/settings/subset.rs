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
    /// Why the other flags do not apply.
    const REASON: &str = "chooses its own tests";

    fn applies(name: &str) -> bool {
        (SHARED.contains(&name) && !Self::NOT_SHARED.contains(&name))
            || Self::OWN.iter().any(|(own, _)| *own == name)
    }

    fn check(settings: &Settings) -> Result<(), SettingError> {
        match settings.iter().find(|(name, _)| !Self::applies(name)) {
            Some((name, _)) => Err(SettingError::Conflict(format!(
                "--{name} does not apply to {0}, which {1}; see 'goodput {0} --help'",
                Self::COMMAND,
                Self::REASON
            ))),
            None => Ok(()),
        }
    }
}
