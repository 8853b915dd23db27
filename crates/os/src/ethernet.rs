//! What an interface negotiated, its MTU, and how its card is set.

pub(crate) use system::read;

/// Asked through a socket, since /sys may show another network namespace.
#[cfg(linux_kernel)]
mod system {
    use crate::{Socket, sys::u32_at};
    use model::Link;
    use socket2::{Domain, Type};
    use std::os::fd::AsRawFd;

    const ETHTOOL_GSET: u32 = 1;
    const ETHTOOL_GDRVINFO: u32 = 3;
    const ETHTOOL_GRINGPARAM: u32 = 0x10;
    const OFFLOADS: [(&str, u32); 3] = [("tso", 0x1e), ("gso", 0x23), ("gro", 0x2b)];
    /// Room for the largest of the answers, `struct ethtool_drvinfo`.
    type Answer = [u8; 196];
    /// The megabits of each bit of `ethtool_cmd.supported` (linux/ethtool.h); 0 is no speed.
    const MODE_MEGABITS: [u64; 32] = [
        10, 10, 100, 100, 1000, 1000, 0, 0, 0, 0, 0, 0, 10_000, 0, 0, 2500, 0, 1000, 10_000,
        10_000, 0, 20_000, 20_000, 40_000, 40_000, 40_000, 40_000, 56_000, 56_000, 56_000, 56_000,
        25_000,
    ];
    /// The bits of 10, 100 and 1000 Mbit/s at half duplex.
    const HALF_DUPLEX_MODES: u32 = 0b1_0101;

    pub fn read(interface: &str) -> Link {
        let Ok(socket) = Socket::new(Domain::IPV4, Type::DGRAM, None) else {
            return Link::default();
        };
        let ask = |command| ethtool(&socket, interface, command);
        let offloads: Option<Vec<_>> = (OFFLOADS.iter())
            .map(|(name, command)| Some((*name, u32_at(&ask(*command)?, 4)? != 0)))
            .collect();
        let off = |(name, on): (&str, bool)| (!on).then(|| name.to_owned());
        let ring = ask(ETHTOOL_GRINGPARAM);
        let ring = |offset| u32_at(&ring?, offset).filter(|packets| *packets > 0);
        let node = |driver: Answer| {
            let bus = std::ffi::CStr::from_bytes_until_nul(&driver[100..132]).ok()?;
            crate::numa::node_of_interface("/".as_ref(), interface, bus.to_str().ok()?)
        };
        let mut request = named(interface);
        // SAFETY: the request is valid for the call, which fills the field that is then read.
        let mtu = unsafe {
            (libc::ioctl(socket.as_raw_fd(), libc::SIOCGIFMTU as _, &mut request) == 0)
                .then_some(request.ifr_ifru.ifru_mtu as u32)
        };
        Link {
            mtu,
            offloads_off: offloads.map(|all| all.into_iter().filter_map(off).collect()),
            receive_ring: ring(20),
            max_receive_ring: ring(4),
            numa_node: ask(ETHTOOL_GDRVINFO).and_then(node),
            ..ask(ETHTOOL_GSET).as_ref().map(parse).unwrap_or_default()
        }
    }

    fn named(interface: &str) -> libc::ifreq {
        // SAFETY: all zeroes is a valid ifreq.
        let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
        let name = &mut request.ifr_name[..libc::IFNAMSIZ - 1];
        name.iter_mut().zip(interface.bytes()).for_each(|(to, byte)| *to = byte as libc::c_char);
        request
    }

    fn ethtool(socket: &Socket, interface: &str, command: u32) -> Option<Answer> {
        let (mut request, mut answer): (_, Answer) = (named(interface), [0; 196]);
        answer[..4].copy_from_slice(&command.to_ne_bytes());
        request.ifr_ifru.ifru_data = answer.as_mut_ptr().cast();
        // SAFETY: the name is NUL-terminated, and `answer` holds what any of these commands writes.
        let result =
            unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCETHTOOL as _, &mut request) };
        (result == 0).then_some(answer)
    }

    fn parse(settings: &Answer) -> Link {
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
        Link {
            speed_bits_per_second: megabits.map(|speed| u64::from(speed) * 1_000_000),
            full_duplex: megabits.and(full_duplex),
            supported_bits_per_second: fastest
                .filter(|speed| *speed > 0)
                .map(|speed| speed * 1_000_000),
            ..Link::default()
        }
    }

    #[cfg(test)]
    #[test]
    fn a_gigabit_port_at_100_half_is_read_as_such_and_an_unknown_speed_is_absent() {
        let mut settings = [0; 196];
        settings[4..8].copy_from_slice(&0b110_1111u32.to_ne_bytes());
        settings[12..14].copy_from_slice(&100u16.to_ne_bytes());
        let link = parse(&settings);
        assert_eq!(
            (link.speed_bits_per_second, link.full_duplex),
            (Some(100_000_000), Some(false))
        );
        assert_eq!(link.supported_bits_per_second, Some(1_000_000_000));
        assert_eq!(parse(&[0xff; 196]).speed_bits_per_second, None);
    }

    #[cfg(test)]
    #[test]
    fn case_51_a_driver_that_lists_no_modes_leaves_the_duplex_unknown() {
        let mut settings = [0; 196];
        settings[12..14].copy_from_slice(&1000u16.to_ne_bytes());
        let link = parse(&settings);
        assert_eq!((link.speed_bits_per_second, link.full_duplex), (Some(1_000_000_000), None));
        settings[14] = 1;
        assert_eq!(parse(&settings).full_duplex, Some(true));
    }
}

#[cfg(not(linux_kernel))]
mod system {
    pub fn read(_: &str) -> model::Link {
        model::Link::default()
    }
}
