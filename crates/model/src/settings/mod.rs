//! Builds a [`Request`] from named settings as a user typed them.
//!
//! The command line, sweeps and the library all go through [`SETTINGS`], so a setting has one
//! name, one help text and one parser.

mod of_plan;
mod rules;
mod subset;
mod table;
mod warnings;

use crate::{Directions, Plan, Request, Target, Transport};
pub use of_plan::{flags, of_plan};
pub use rules::validate;
pub use subset::Flags;
pub use table::SETTINGS;

pub struct Setting {
    /// The long flag, without dashes.
    pub name: &'static str,
    pub short: Option<char>,
    /// What help calls the value. `None` for a switch.
    pub value: Option<&'static str>,
    /// Whether the value may be left out; it must then be attached with `=`.
    pub optional: bool,
    pub heading: &'static str,
    pub help: &'static str,
    /// Whether each use adds to the earlier ones rather than replacing them.
    pub repeats: bool,
    apply: table::Apply,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum SettingError {
    #[error("there is no setting named '{0}'")]
    Unknown(String),
    #[error("--{name}: {reason}")]
    Value { name: &'static str, reason: String },
    #[error("{0}")]
    Conflict(String),
}

/// Switches of which only one may be given.
const EXCLUSIVE: [&[&str]; 5] = [
    &["rr", "crr"],
    &["up", "down", "both", "duplex"],
    &["udp", "mptcp", "sctp"],
    &["ipv4", "ipv6"],
    &["bytes", "blocks"],
];

/// The values that turn a switch off.
const OFF: [&str; 4] = ["false", "no", "off", "0"];

/// Settings in the order given. A later one replaces an earlier one of the same name.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Settings {
    given: Vec<(&'static str, String)>,
    /// Those whose earlier, different value was replaced.
    replaced: Vec<&'static str>,
}

fn find(name: &str) -> Result<&'static Setting, SettingError> {
    let unknown = || SettingError::Unknown(crate::text::printable(name, 40));
    SETTINGS.iter().find(|setting| setting.name == name).ok_or_else(unknown)
}

fn apply(setting: &Setting, request: &mut Request, value: &str) -> Result<(), SettingError> {
    (setting.apply)(request, value)
        .map_err(|reason| SettingError::Value { name: setting.name, reason: reason.to_string() })
}

impl Settings {
    /// Adds a setting, checking its value. A switch is on unless `value` is one of [`OFF`].
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), SettingError> {
        let setting = find(name)?;
        apply(setting, &mut Request::default(), value)?;
        let is_switch = setting.value.is_none();
        if !setting.repeats {
            let differs = self.value(name).is_some_and(|earlier| earlier != value);
            if differs && !is_switch && !self.replaced.contains(&setting.name) {
                self.replaced.push(setting.name);
            }
            self.remove(name);
        }
        if !(is_switch && OFF.iter().any(|off| off.eq_ignore_ascii_case(value.trim()))) {
            self.given.push((setting.name, value.to_owned()));
        }
        Ok(())
    }

    pub fn remove(&mut self, name: &str) {
        self.given.retain(|(given, _)| *given != name);
    }

    pub fn has(&self, name: &str) -> bool {
        self.value(name).is_some()
    }

    fn value(&self, name: &str) -> Option<&str> {
        self.iter().find(|(given, _)| *given == name).map(|(_, value)| value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&'static str, &str)> {
        self.given.iter().map(|(name, value)| (*name, value.as_str()))
    }

    pub fn request_without(
        &self,
        target: Target,
        left_out: &[&str],
    ) -> Result<Request, SettingError> {
        let mut settings = self.clone();
        left_out.iter().for_each(|name| settings.remove(name));
        settings.request(target)
    }

    /// Applies the settings over the defaults that suit `target`, and checks the whole.
    pub fn request(&self, target: Target) -> Result<Request, SettingError> {
        for group in EXCLUSIVE {
            let mut given = group.iter().filter(|name| self.has(name));
            if let (Some(one), Some(other)) = (given.next(), given.next()) {
                let message = format!("--{one} and --{other} cannot be used together; choose one");
                return Err(SettingError::Conflict(message));
            }
        }
        let mut request = Request::new(target, Plan::default());
        if !request.target.scheme.is_peer() {
            request.plan.direction = Directions::Down;
        }
        request.plan.transport = match request.target.is_multicast() {
            true => Transport::Udp,
            false => request.target.scheme.default_transport(),
        };
        for (name, value) in self.iter() {
            apply(find(name)?, &mut request, value)?;
        }
        let plan = &mut request.plan;
        if request.target.scheme.is_peer() && !self.has("time") && plan.amount_bytes().is_none() {
            plan.time = Some(Plan::DEFAULT_TIME);
        }
        if plan.is_udp() && !plan.has_transactions() && !self.has("rate") {
            plan.rate_bits_per_second = Some(Plan::DEFAULT_UDP_RATE);
        }
        if request.target.scheme.is_peer() && !plan.omit.is_zero() && plan.amount_bytes().is_some()
        {
            return Err(SettingError::Conflict(rules::OMIT_WITH_AMOUNT.into()));
        }
        validate(&request.target, plan)?;
        request.warnings = self.warnings();
        request.warnings.extend(warnings::of_request(&request));
        Ok(request)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::Duration;

    fn plan(target: &str, settings: &[(&str, &str)]) -> Result<Plan, SettingError> {
        let mut all = Settings::default();
        for (name, value) in settings {
            all.set(name, value)?;
        }
        Ok(all.request(target.parse().unwrap())?.plan)
    }

    #[test]
    fn defaults_follow_the_target() {
        let peer = plan("nas", &[]).unwrap();
        assert_eq!((peer.direction, peer.time), (Directions::Up, Some(Duration::from_secs(10))));
        let file = plan("ftp://nas/big", &[]).unwrap();
        assert_eq!((file.direction, file.time), (Directions::Down, None));
    }

    #[test]
    fn unlimited_udp_must_be_asked_for() {
        let rate = |settings| plan("nas", settings).unwrap().rate_bits_per_second;
        assert_eq!(rate(&[("udp", "")]), Some(1_000_000));
        assert_eq!(rate(&[("udp", ""), ("rate", "0")]), None);
        assert_eq!(rate(&[]), None);
    }

    #[test]
    fn case_47_a_switch_that_is_set_to_false_is_off() {
        for setting in SETTINGS.iter().filter(|setting| setting.value.is_none()) {
            for off in ["false", "No", " off", "0"] {
                let turned_off = plan("nas", &[(setting.name, ""), (setting.name, off)]);
                assert_eq!(turned_off, plan("nas", &[]), "{}={off}", setting.name);
            }
        }
        assert!(["", "true", "1"].iter().all(|on| plan("nas", &[("udp", on)]).unwrap().is_udp()));
    }

    #[test]
    fn an_amount_replaces_the_default_time() {
        let plan = plan("nas", &[("blocks", "3"), ("length", "1K")]).unwrap();
        assert_eq!((plan.time, plan.amount_bytes()), (None, Some(3072)));
    }

    #[test]
    fn conflicts_and_ranges_name_the_flag() {
        for (target, settings, words) in [
            ("nas", &[("up", ""), ("down", "")][..], "--up and --down"),
            ("nas", &[("time", "1"), ("bytes", "1M")], "--time"),
            ("nas", &[("streams", "0")], "--streams"),
            ("nas", &[("omit", "1"), ("bytes", "1M")], "--omit"),
            ("nas", &[("interval", "10ms")], "--interval"),
            ("nas", &[("udp", ""), ("length", "8")], "--length"),
            ("nas", &[("udp", ""), ("congestion", "bbr")], "--congestion"),
            ("nas", &[("identity", "key")], "--identity"),
            ("nas", &[("udp", ""), ("sctp", "")], "--udp and --sctp"),
            ("nas", &[("sctp", ""), ("congestion", "bbr")], "--congestion applies to TCP"),
            ("nas", &[("sctp", ""), ("mss", "100")], "--mss"),
            ("iperf2://nas", &[("sctp", "")], "--sctp needs"),
            ("nas", &[("rr", ""), ("crr", "")], "--rr and --crr"),
            ("nas", &[("request", "1K")], "--request needs --rr or --crr"),
            ("nas", &[("crr", ""), ("udp", "")], "--crr opens TCP connections"),
            ("nas", &[("rr", ""), ("down", "")], "--load"),
            ("nas", &[("rr", ""), ("rate", "1M")], "--per-second"),
            ("nas", &[("rr", ""), ("udp", ""), ("response", "64K")], "65507"),
            ("nas", &[("rr", ""), ("per-second", "0")], "--per-second"),
            ("nas", &[("rr", ""), ("load", "both")], "up, down or duplex"),
            ("nuttcp://nas", &[("rr", "")], "--rr needs"),
            ("iperf2://nas", &[("crr", "")], "--crr needs a goodput server"),
            ("iperf2://nas", &[("rr", ""), ("request", "1")], "64 bytes"),
            ("rfcomm://", &[("udp", "")], "--udp does not apply over Bluetooth"),
            ("rfcomm://", &[("streams", "2")], "--streams does not apply"),
            ("rfcomm://", &[("window", "1M")], "--window does not apply"),
            ("rfcomm://", &[("from", "nas")], "--from does not apply"),
            ("http://nas/", &[("udp", "")], "--udp"),
            ("sftp://nas", &[("congestion", "bbr")], "sender"),
        ] {
            let error = plan(target, settings).unwrap_err().to_string();
            assert!(error.contains(words), "{error}");
        }
    }
}
