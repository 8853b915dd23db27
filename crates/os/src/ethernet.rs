//! What an interface negotiated, and its MTU.

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub(crate) struct Negotiated {
    pub speed_bits_per_second: Option<u64>,
    pub full_duplex: Option<bool>,
    pub supported_bits_per_second: Option<u64>,
    pub mtu: Option<u32>,
}

pub(crate) use system::read;

/// Asked through a socket, since /sys may show another network namespace.
#[cfg(linux_kernel)]
mod system {
    use super::Negotiated;
    use crate::{Socket, sys::u32_at};
    use socket2::{Domain, Type};
    use std::os::fd::AsRawFd;

    const ETHTOOL_GSET: u32 = 1;
    /// The megabits of each bit of `ethtool_cmd.supported` (linux/ethtool.h); 0 is no speed.
    const MODE_MEGABITS: [u64; 32] = [
        10, 10, 100, 100, 1000, 1000, 0, 0, 0, 0, 0, 0, 10_000, 0, 0, 2500, 0, 1000, 10_000,
        10_000, 0, 20_000, 20_000, 40_000, 40_000, 40_000, 40_000, 56_000, 56_000, 56_000, 56_000,
        25_000,
    ];
    /// The bits of 10, 100 and 1000 Mbit/s at half duplex.
    const HALF_DUPLEX_MODES: u32 = 0b1_0101;

    pub fn read(interface: &str) -> Negotiated {
        let Ok(socket) = Socket::new(Domain::IPV4, Type::DGRAM, None) else {
            return Negotiated::default();
        };
        let mut settings = [0u8; 44];
        settings[..4].copy_from_slice(&ETHTOOL_GSET.to_ne_bytes());
        // SAFETY: all zeroes is a valid ifreq, and the name stays NUL-terminated. `settings` has
        // the size of `struct ethtool_cmd`, and each union field is read after its own request.
        let (has_settings, mtu) = unsafe {
            let mut request: libc::ifreq = std::mem::zeroed();
            for (place, byte) in
                request.ifr_name[..libc::IFNAMSIZ - 1].iter_mut().zip(interface.bytes())
            {
                *place = byte as libc::c_char;
            }
            request.ifr_ifru.ifru_data = settings.as_mut_ptr().cast();
            let has_settings =
                libc::ioctl(socket.as_raw_fd(), libc::SIOCETHTOOL as _, &mut request) == 0;
            let has_mtu = libc::ioctl(socket.as_raw_fd(), libc::SIOCGIFMTU as _, &mut request) == 0;
            (has_settings, has_mtu.then_some(request.ifr_ifru.ifru_mtu as u32))
        };
        Negotiated { mtu, ..if has_settings { parse(&settings) } else { Negotiated::default() } }
    }

    fn parse(settings: &[u8; 44]) -> Negotiated {
        let half = |at: usize| u32::from(u16::from_ne_bytes([settings[at], settings[at + 1]]));
        let megabits =
            Some(half(28) << 16 | half(12)).filter(|speed| ![0, 0xffff, u32::MAX].contains(speed));
        let modes = u32_at(settings, 4).unwrap_or(0);
        let fastest =
            (0..32).filter(|bit| modes >> bit & 1 == 1).map(|bit| MODE_MEGABITS[bit]).max();
        // Half duplex is 0, which is also what a driver leaves there if it does not know, as
        // those of many USB adapters do.
        let full_duplex = match settings[14] {
            0 if modes & HALF_DUPLEX_MODES != 0 => Some(false),
            1 => Some(true),
            _ => None,
        };
        Negotiated {
            speed_bits_per_second: megabits.map(|speed| u64::from(speed) * 1_000_000),
            full_duplex: megabits.and(full_duplex),
            supported_bits_per_second: fastest
                .filter(|speed| *speed > 0)
                .map(|speed| speed * 1_000_000),
            mtu: None,
        }
    }

    #[cfg(test)]
    #[test]
    fn a_gigabit_port_at_100_half_is_read_as_such_and_an_unknown_speed_is_absent() {
        let mut settings = [0; 44];
        settings[4..8].copy_from_slice(&0b110_1111u32.to_ne_bytes());
        settings[12..14].copy_from_slice(&100u16.to_ne_bytes());
        let link = parse(&settings);
        assert_eq!(
            (link.speed_bits_per_second, link.full_duplex),
            (Some(100_000_000), Some(false))
        );
        assert_eq!(link.supported_bits_per_second, Some(1_000_000_000));
        assert_eq!(parse(&[0xff; 44]).speed_bits_per_second, None);
    }

    #[cfg(test)]
    #[test]
    fn case_51_a_driver_that_lists_no_modes_leaves_the_duplex_unknown() {
        let mut settings = [0; 44];
        settings[12..14].copy_from_slice(&1000u16.to_ne_bytes());
        let link = parse(&settings);
        assert_eq!((link.speed_bits_per_second, link.full_duplex), (Some(1_000_000_000), None));
        settings[14] = 1;
        assert_eq!(parse(&settings).full_duplex, Some(true));
    }
}

#[cfg(not(linux_kernel))]
mod system {
    pub fn read(_: &str) -> super::Negotiated {
        super::Negotiated::default()
    }
}
