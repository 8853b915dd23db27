//! Who asks a server for a test.

use model::bluetooth::DeviceAddress;
use std::{
    fmt,
    net::{IpAddr, SocketAddr},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ClientIdentity {
    Network(SocketAddr),
    Bluetooth(DeviceAddress),
}

impl ClientIdentity {
    pub(super) fn address(self) -> Option<SocketAddr> {
        match self {
            Self::Network(address) => Some(address),
            Self::Bluetooth(_) => None,
        }
    }

    /// One IPv6 host can use any address of its /64.
    pub(super) fn is_same_host(self, other: Self) -> bool {
        let (Self::Network(one), Self::Network(other)) = (self, other) else {
            return self == other;
        };
        match (one.ip(), other.ip()) {
            (IpAddr::V6(one), IpAddr::V6(other)) => one.segments()[..4] == other.segments()[..4],
            (one, other) => one == other,
        }
    }
}

impl From<SocketAddr> for ClientIdentity {
    fn from(address: SocketAddr) -> Self {
        Self::Network(address)
    }
}

impl From<DeviceAddress> for ClientIdentity {
    fn from(address: DeviceAddress) -> Self {
        Self::Bluetooth(address)
    }
}

/// The host, without a port.
impl fmt::Display for ClientIdentity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Network(address) => address.ip().fmt(f),
            Self::Bluetooth(address) => address.fmt(f),
        }
    }
}
