//! Bluetooth devices: their addresses and names, and which of those nearby a user means.

use std::{fmt, ops::RangeInclusive, str::FromStr};

/// The server channels that RFCOMM has.
pub const CHANNELS: RangeInclusive<u16> = 1..=30;

pub fn parse_channel(text: &str) -> Result<u8, &'static str> {
    let channel = text.parse().ok().filter(|channel: &u8| CHANNELS.contains(&(*channel).into()));
    channel.ok_or("an RFCOMM channel is a number from 1 to 30")
}

/// In the order in which it is written.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Default)]
pub struct DeviceAddress(pub [u8; 6]);

impl fmt::Display for DeviceAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.map(|byte| format!("{byte:02X}")).join(":"))
    }
}

impl FromStr for DeviceAddress {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let text = address_part(text).ok_or(())?;
        let byte = |pair: &str| u8::from_str_radix(pair, 16).ok().filter(|_| pair.len() == 2);
        let bytes: Option<Vec<_>> = text.split(':').map(byte).collect();
        bytes.and_then(|bytes| bytes.try_into().ok()).map(Self).ok_or(())
    }
}

/// `text` as addresses are shown, if an address could contain it.
pub fn address_part(text: &str) -> Option<String> {
    let part = text.to_ascii_uppercase().replace('-', ":");
    let shape = part.replace(|c: char| c.is_ascii_hexdigit(), "0");
    DeviceAddress::default().to_string().contains(&shape).then_some(part)
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Device {
    pub address: DeviceAddress,
    /// As the device gave it: anyone in range can choose this text.
    pub name: Option<String>,
}

impl Device {
    pub fn matches(&self, part: &str) -> bool {
        self.address.to_string().contains(part)
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const NAME_CHARS: usize = 40;
        let name: String =
            self.name.iter().flat_map(|name| name.chars()).take(NAME_CHARS).collect();
        match name.trim() {
            "" => write!(f, "{} (no name)", self.address),
            // Quoted and escaped, a name can neither drive a terminal nor pose as another entry.
            name => write!(f, "{} {name:?}", self.address),
        }
    }
}

/// The one device whose address contains `part`, which may be empty.
pub fn only_match(nearby: &[Device], part: &str) -> Option<DeviceAddress> {
    let mut matching = nearby.iter().filter(|device| device.matches(part));
    matching.next().filter(|_| matching.next().is_none()).map(|device| device.address)
}

/// Why [`only_match`] found none, with the devices to choose from.
pub fn no_single_match(nearby: &[Device], part: &str) -> String {
    const MAX_LISTED: usize = 20;
    const CHOOSE: &str = "name one by its address, or by a part that only it has";
    let list = |devices: &[&Device]| {
        let mut shown: Vec<_> = devices.iter().take(MAX_LISTED).map(ToString::to_string).collect();
        let more = devices.len() - shown.len();
        shown.extend((more > 0).then(|| format!("and {more} more")));
        shown.join(", ")
    };
    let (matching, others): (Vec<_>, Vec<_>) = nearby.iter().partition(|one| one.matches(part));
    match matching.len() {
        _ if nearby.is_empty() => "found no Bluetooth device nearby; make the server's adapter \
                                   discoverable, or give its whole address"
            .into(),
        0 => {
            format!("no Bluetooth device nearby has {part} in its address; found {}", list(&others))
        }
        count if part.is_empty() => {
            format!("found {count} Bluetooth devices: {}; {CHOOSE}", list(&matching))
        }
        count => format!("{count} Bluetooth devices match {part}: {}; {CHOOSE}", list(&matching)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn device(address: &str, name: Option<&str>) -> Device {
        Device { address: address.parse().unwrap(), name: name.map(Into::into) }
    }

    #[test]
    fn only_six_whole_bytes_are_an_address() {
        assert_eq!(
            "00-1a-7d-da-6e-2f".parse(),
            Ok(DeviceAddress([0, 0x1a, 0x7d, 0xda, 0x6e, 0x2f]))
        );
        for text in ["", "6e:2f", "0:1a:7d:da:6e:2f", "00:1a:7d:da:6e:2", "00:1a:7d:da:6e:+f"] {
            assert_eq!(text.parse::<DeviceAddress>(), Err(()), "{text}");
        }
    }

    #[test]
    fn a_part_picks_one_device_or_lists_the_candidates() {
        let nearby =
            [device("00:1A:7D:DA:6E:2F", Some("phone")), device("00:1A:7D:00:00:01", None)];
        assert_eq!(only_match(&nearby, "6E:2F"), Some(nearby[0].address));
        assert_eq!(only_match(&nearby[1..], ""), Some(nearby[1].address));
        let both = r#"00:1A:7D:DA:6E:2F "phone", 00:1A:7D:00:00:01 (no name)"#;
        for (part, words) in
            [("", "found 2"), ("1A:7D", "2 Bluetooth devices match"), ("FF", "has FF")]
        {
            assert_eq!(only_match(&nearby, part), None);
            let message = no_single_match(&nearby, part);
            assert!(message.contains(words) && message.contains(both), "{message}");
        }
        assert!(no_single_match(&[], "").contains("discoverable"));
    }

    #[test]
    fn a_name_cannot_drive_a_terminal_or_forge_an_entry() {
        let name = format!("é\x1b[2J\n\u{202e}\", x{}", "y".repeat(300));
        let shown = device("00:00:00:00:00:01", Some(&name)).to_string();
        assert!(shown.starts_with(r#"00:00:00:00:00:01 "é\u{1b}[2J\n\u{202e}\", xy"#), "{shown}");
        assert!(shown.len() < 80);
    }
}
