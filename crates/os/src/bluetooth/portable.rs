//! A system without Bluetooth sockets has no [`Adapter`], so only two of these are ever called.

use super::{Adapter, BluetoothError};
use crate::Socket;
use model::bluetooth::{Device, DeviceAddress};
use socket2::SockAddr;
use std::{
    io,
    net::{Ipv4Addr, SocketAddrV4},
};

pub const HOW_TO_POWER: &str = "turn it on";
pub const HOST_DOWN: i32 = 0;

fn unavailable<T>() -> Result<T, BluetoothError> {
    Err(BluetoothError::Unavailable("goodput has it on Linux and Windows only".into()))
}

pub fn adapters() -> Result<Vec<Adapter>, BluetoothError> {
    unavailable()
}

pub fn socket() -> Result<Socket, BluetoothError> {
    unavailable()
}

pub fn socket_on(_: &Adapter) -> Result<Socket, BluetoothError> {
    unavailable()
}

pub fn socket_address(_: DeviceAddress, _: u8) -> SockAddr {
    SocketAddrV4::new(Ipv4Addr::UNSPECIFIED, 0).into()
}

pub fn device_address(_: SockAddr) -> DeviceAddress {
    DeviceAddress::default()
}

pub fn inquire(_: &Adapter) -> io::Result<Vec<Device>> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn request_name(_: &Adapter, _: DeviceAddress, _: &dyn Fn() -> bool) -> Option<String> {
    None
}
