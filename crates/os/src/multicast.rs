//! Sending to a multicast group, and receiving from one with a socket for each sender.

use crate::{Socket, describe, udp_port::Arrival};
use socket2::InterfaceIndexOrAddress;
use std::{
    fmt, io,
    net::{IpAddr, Ipv4Addr, SocketAddr, SocketAddrV6},
};

/// A group to receive.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Membership {
    pub group: IpAddr,
    /// The senders of a source-specific join; none takes any sender.
    pub sources: Vec<IpAddr>,
    /// `None` leaves the interface to the routing table.
    pub device: Option<String>,
}

impl fmt::Display for Membership {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}", self.group)?;
        for (index, source) in self.sources.iter().enumerate() {
            write!(out, "{} {source}", if index == 0 { " from" } else { "," })?;
        }
        self.device.iter().try_for_each(|device| write!(out, " on {device}"))
    }
}

fn invalid(reason: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, reason)
}

/// An interface's index and IPv4 address; zeros leave the choice to the system.
fn interface(device: Option<&str>) -> io::Result<(u32, Ipv4Addr)> {
    let Some(device) = device else { return Ok((0, Ipv4Addr::UNSPECIFIED)) };
    let mut entries = if_addrs::get_if_addrs()?;
    entries.retain(|entry| entry.name == device);
    let index = system::index_of(device).or_else(|| entries.iter().find_map(|entry| entry.index));
    let address = entries.iter().find_map(|entry| match entry.ip() {
        IpAddr::V4(address) => Some(address),
        IpAddr::V6(_) => None,
    });
    let index = index.ok_or_else(|| invalid(format!("there is no interface named '{device}'")))?;
    Ok((index, address.unwrap_or(Ipv4Addr::UNSPECIFIED)))
}

/// Connects a UDP socket to a group, so that its datagrams leave by `device` with `ttl` hops.
pub fn aim(socket: &Socket, group: SocketAddr, ttl: u8, device: Option<&str>) -> io::Result<()> {
    let (index, address) = interface(device)?;
    match group {
        SocketAddr::V4(_) => {
            socket.set_multicast_ttl_v4(ttl.into())?;
            socket.set_multicast_if_v4(&address)?;
        }
        SocketAddr::V6(_) => {
            socket.set_multicast_hops_v6(ttl.into())?;
            socket.set_multicast_if_v6(index)?;
        }
    }
    socket.connect(&group.into()).map_err(|error| with_advice(error, device))
}

fn with_advice(error: io::Error, device: Option<&str>) -> io::Error {
    match device {
        Some(_) => error,
        None if error.kind() == io::ErrorKind::AddrInUse => error,
        None => io::Error::new(error.kind(), format!("{}; name the interface", describe(&error))),
    }
}

/// A group's port. Several programs on one host may hold the same one, and each gets everything.
pub struct GroupPort(member::Member);

impl GroupPort {
    pub fn join(membership: &Membership, port: u16) -> io::Result<Self> {
        let group = membership.group;
        let unfit = |ip: &&IpAddr| {
            ip.is_ipv4() != group.is_ipv4() || ip.is_multicast() || ip.is_unspecified()
        };
        if !group.is_multicast() {
            return Err(invalid(format!("{group} is not a multicast address")));
        } else if let Some(source) = membership.sources.iter().find(unfit) {
            return Err(invalid(format!("{source} cannot be a source of {group}")));
        }
        let device = membership.device.as_deref();
        let (index, _) = interface(device)?;
        let address = match group {
            IpAddr::V4(_) => SocketAddr::new(group, port),
            IpAddr::V6(group) => SocketAddrV6::new(group, port, 0, index).into(),
        };
        member::Member::new(membership, address).map(Self).map_err(|e| with_advice(e, device))
    }

    /// The socket that receives from every sender, to wait on.
    pub fn socket(&self) -> &Socket {
        self.0.socket()
    }

    /// The next datagram, if one is waiting. Those of a sender with a socket of its own may
    /// still come here too.
    pub fn receive(&self, buffer: &mut [u8]) -> io::Result<Option<Arrival>> {
        self.0.receive(buffer)
    }

    /// A blocking socket that receives what `sender` sends to the group from now on.
    pub fn dedicate(&self, sender: SocketAddr) -> io::Result<Socket> {
        self.0.dedicate(sender)
    }
}

fn join(socket: &Socket, membership: &Membership) -> io::Result<()> {
    let (index, own_address) = interface(membership.device.as_deref())?;
    for source in &membership.sources {
        system::join_source(socket, membership.group, *source, index, own_address)?;
    }
    match membership.group {
        _ if !membership.sources.is_empty() => Ok(()),
        IpAddr::V4(group) => {
            socket.join_multicast_v4_n(&group, &InterfaceIndexOrAddress::Index(index))
        }
        IpAddr::V6(group) => socket.join_multicast_v6(&group, index),
    }
}

#[cfg_attr(windows, path = "multicast/windows.rs")]
#[cfg_attr(not(windows), path = "multicast/unix.rs")]
mod member;

#[cfg(linux_kernel)]
mod system {
    use super::*;
    use crate::sys;
    use socket2::SockAddr;

    /// Unlike the list of addresses, this knows an interface that has none.
    pub fn index_of(device: &str) -> Option<u32> {
        let name = std::ffi::CString::new(device).ok()?;
        // SAFETY: `name` is a C string that outlives the call.
        Some(unsafe { libc::if_nametoindex(name.as_ptr()) }).filter(|index| *index != 0)
    }

    pub fn join_source(
        socket: &Socket,
        group: IpAddr,
        source: IpAddr,
        index: u32,
        _own_address: Ipv4Addr,
    ) -> io::Result<()> {
        let storage = |ip: IpAddr| {
            let mut storage = SockAddr::from(SocketAddr::new(ip, 0)).as_storage();
            // SAFETY: socket2's storage is a transparent wrapper of this very type.
            unsafe { *storage.view_as::<libc::sockaddr_storage>() }
        };
        let request = libc::group_source_req {
            gsr_interface: index,
            gsr_group: storage(group),
            gsr_source: storage(source),
        };
        let level = if group.is_ipv4() { libc::IPPROTO_IP } else { libc::IPPROTO_IPV6 };
        sys::set_option(socket, level, libc::MCAST_JOIN_SOURCE_GROUP, request)
    }
}

#[cfg(not(linux_kernel))]
mod system {
    use super::*;

    pub fn index_of(_: &str) -> Option<u32> {
        None
    }

    pub fn join_source(
        socket: &Socket,
        group: IpAddr,
        source: IpAddr,
        _index: u32,
        own_address: Ipv4Addr,
    ) -> io::Result<()> {
        let (IpAddr::V4(group), IpAddr::V4(source)) = (group, source) else {
            let reason = "an IPv6 source-specific join is not available on this system";
            return Err(io::Error::new(io::ErrorKind::Unsupported, reason));
        };
        socket.join_ssm_v4(&source, &group, &own_address)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(group: &str, source: Option<&str>, device: Option<&str>) -> String {
        let membership = Membership {
            group: group.parse().unwrap(),
            sources: source.iter().map(|source| source.parse().unwrap()).collect(),
            device: device.map(String::from),
        };
        GroupPort::join(&membership, 0).err().unwrap().to_string()
    }

    #[test]
    fn a_join_that_cannot_work_names_its_fault() {
        assert_eq!(refusal("10.0.0.1", None, None), "10.0.0.1 is not a multicast address");
        assert_eq!(refusal("232.1.1.1", Some("::1"), None), "::1 cannot be a source of 232.1.1.1");
        assert_eq!(refusal("ff05::1", None, Some("no9")), "there is no interface named 'no9'");
    }
}
