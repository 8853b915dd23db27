//! The band, signal and link rate of a Wi-Fi interface.

pub(crate) use system::read;

/// Through nl80211, which needs no privileges for these. The numbers are from linux/nl80211.h
/// and linux/genetlink.h.
#[cfg(linux_kernel)]
mod system {
    use crate::{Socket, sys::u32_at};
    use model::Wifi;
    use std::{io::Read, path::Path, time::Duration};

    const CONTROLLER: u16 = 16;
    const GET_FAMILY: u8 = 3;
    const FAMILY_ID: u16 = 1;
    const FAMILY_NAME: u16 = 2;
    const GET_INTERFACE: u8 = 5;
    const GET_STATION: u8 = 17;
    const INTERFACE_INDEX: u16 = 3;
    const STATION_INFO: u16 = 21;
    const FREQUENCY: u16 = 38;
    const SIGNAL: u16 = 7;
    const SEND_RATE: u16 = 8;
    const RECEIVE_RATE: u16 = 14;
    const RATE_100_KBIT: u16 = 5;

    pub fn read(interface: &str, index: u32) -> Option<Wifi> {
        // Asking for a family that is not loaded would make the kernel look for its module.
        Path::new("/sys/class/net").join(interface).join("phy80211").exists().then_some(())?;
        let socket = open()?;
        let family = family(&socket, b"nl80211\0")?;
        let about = |command, all| {
            ask(&socket, family, command, all, INTERFACE_INDEX, &index.to_ne_bytes())
        };
        Some(parse(
            about(GET_INTERFACE, false)?.first()?,
            &about(GET_STATION, true).unwrap_or_default(),
        ))
    }

    fn open() -> Option<Socket> {
        let socket = Socket::new(
            libc::AF_NETLINK.into(),
            socket2::Type::RAW,
            Some(libc::NETLINK_GENERIC.into()),
        )
        .ok()?;
        socket.set_read_timeout(Some(Duration::from_millis(200))).ok().map(|()| socket)
    }

    fn family(socket: &Socket, name: &[u8]) -> Option<u16> {
        u16_at(
            attribute(
                ask(socket, CONTROLLER, GET_FAMILY, false, FAMILY_NAME, name)?.first()?,
                FAMILY_ID,
            )?,
            0,
        )
    }

    fn parse(interface: &[u8], stations: &[Vec<u8>]) -> Wifi {
        // An access point has many stations, and which one is the peer is not known here.
        let station = if let [only] = stations { attribute(only, STATION_INFO) } else { None };
        let rate = |kind| {
            Some(
                u64::from(u32_at(attribute(attribute(station?, kind)?, RATE_100_KBIT)?, 0)?)
                    * 100_000,
            )
        };
        Wifi {
            frequency_megahertz: attribute(interface, FREQUENCY).and_then(|value| u32_at(value, 0)),
            signal_dbm: station
                .and_then(|info| Some(i32::from(*attribute(info, SIGNAL)?.first()? as i8))),
            bits_per_second: rate(SEND_RATE),
            receive_bits_per_second: rate(RECEIVE_RATE),
        }
    }

    fn u16_at(bytes: &[u8], offset: usize) -> Option<u16> {
        Some(u16::from_ne_bytes(*bytes.get(offset..)?.first_chunk()?))
    }

    fn encode(kind: u16, value: &[u8]) -> Vec<u8> {
        let mut bytes =
            [&(4 + value.len() as u16).to_ne_bytes(), &kind.to_ne_bytes(), value].concat();
        bytes.resize(bytes.len().next_multiple_of(4), 0);
        bytes
    }

    fn attribute(mut attributes: &[u8], wanted: u16) -> Option<&[u8]> {
        const KIND_MASK: u16 = 0x3fff;
        loop {
            let length = usize::from(u16_at(attributes, 0)?);
            let value = attributes.get(4..length)?;
            if u16_at(attributes, 2)? & KIND_MASK == wanted {
                return Some(value);
            }
            attributes = attributes.get(length.next_multiple_of(4)..)?;
        }
    }

    /// Sends a command with one attribute, and returns the attributes of each answer.
    fn ask(
        mut socket: &Socket,
        family: u16,
        command: u8,
        all: bool,
        kind: u16,
        value: &[u8],
    ) -> Option<Vec<Vec<u8>>> {
        const HEADERS: usize = 20;
        let flags = (libc::NLM_F_REQUEST | if all { libc::NLM_F_DUMP } else { 0 }) as u16;
        let body = encode(kind, value);
        let length = ((HEADERS + body.len()) as u32).to_ne_bytes();
        socket
            .send(
                &[
                    &length[..],
                    &family.to_ne_bytes(),
                    &flags.to_ne_bytes(),
                    &[0; 8],
                    &[command, 1, 0, 0],
                    &body,
                ]
                .concat(),
            )
            .ok()?;
        let (mut answers, mut buffer) = (Vec::new(), vec![0; 32 * 1024]);
        loop {
            let filled = socket.read(&mut buffer).ok()?;
            let mut rest = &buffer[..filled];
            while let Some(length) = u32_at(rest, 0).map(|length| length as usize) {
                // Anything else is the end of the list, or an error.
                if u16_at(rest, 4)? != family {
                    return Some(answers);
                }
                answers.push(rest.get(HEADERS..length)?.to_vec());
                rest = rest.get(length.next_multiple_of(4)..).unwrap_or_default();
            }
            if !all {
                return Some(answers);
            }
        }
    }

    #[cfg(test)]
    mod tests {
        use super::*;

        #[test]
        fn the_kernel_answers_a_question_about_a_family() {
            assert_eq!(family(&open().unwrap(), b"nlctrl\0"), Some(CONTROLLER));
        }

        #[test]
        fn a_stations_signal_and_rate_are_found_in_nested_attributes() {
            let rate = encode(SEND_RATE | 0x8000, &encode(RATE_100_KBIT, &8667u32.to_ne_bytes()));
            let station = encode(STATION_INFO, &[encode(SIGNAL, &[-61i8 as u8]), rate].concat());
            let interface = encode(FREQUENCY, &5180u32.to_ne_bytes());
            let wifi = parse(&interface, std::slice::from_ref(&station));
            assert_eq!(
                (wifi.frequency_megahertz, wifi.signal_dbm, wifi.bits_per_second),
                (Some(5180), Some(-61), Some(866_700_000))
            );
            assert_eq!(parse(&interface, &[station.clone(), station]).signal_dbm, None);
        }
    }
}

#[cfg(not(linux_kernel))]
mod system {
    pub fn read(_: &str, _: u32) -> Option<model::Wifi> {
        None
    }
}
