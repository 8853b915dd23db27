//! Winsock's AF_BTH and its Bluetooth name space. bluetoothapis.dll is left alone: importing it
//! would keep the whole program from starting on an edition of Windows that lacks it.

use super::{Adapter, BluetoothError};
use crate::{Socket, describe};
use model::bluetooth::{Device, DeviceAddress};
use socket2::{Domain, Protocol, SockAddr, SockAddrStorage, Type};
use std::{io, ptr};
use windows_sys::Win32::{
    Devices::Bluetooth::{AF_BTH, BTHPROTO_RFCOMM, NS_BTH, SOCKADDR_BTH},
    Foundation::HANDLE,
    Networking::WinSock::{
        LUP_CONTAINERS, LUP_FLUSHCACHE, LUP_RETURN_ADDR, LUP_RETURN_NAME, WSA_E_NO_MORE,
        WSAEADDRNOTAVAIL, WSAEAFNOSUPPORT, WSAEHOSTDOWN, WSAENETDOWN, WSAENOMORE,
        WSAEPROTONOSUPPORT, WSALookupServiceBeginW, WSALookupServiceEnd, WSALookupServiceNextW,
        WSAQUERYSETW, WSASERVICE_NOT_FOUND,
    },
};

pub const HOW_TO_POWER: &str = "turn it on in Settings, under Bluetooth & devices";
pub const HOST_DOWN: i32 = WSAEHOSTDOWN;

/// Windows drives one adapter at a time.
const ADAPTER_NAME: &str = "radio";

fn with_port(device: DeviceAddress, port: u32) -> SockAddr {
    let number = device.0.iter().fold(0, |number, byte| number << 8 | u64::from(*byte));
    let address =
        SOCKADDR_BTH { addressFamily: AF_BTH, btAddr: number, port, ..Default::default() };
    let mut storage = SockAddrStorage::zeroed();
    // SAFETY: the storage holds any socket address, and the length is that of the one written.
    unsafe {
        *storage.view_as() = address;
        SockAddr::new(storage, size_of::<SOCKADDR_BTH>() as _)
    }
}

pub fn socket_address(device: DeviceAddress, channel: u8) -> SockAddr {
    with_port(device, channel.into())
}

fn from_number(number: u64) -> DeviceAddress {
    let [_, _, bytes @ ..] = number.to_be_bytes();
    DeviceAddress(bytes)
}

/// Of an RFCOMM socket's address.
pub fn device_address(address: SockAddr) -> DeviceAddress {
    // SAFETY: the storage is initialised throughout, and any bytes are a valid SOCKADDR_BTH.
    unsafe { from_number(address.as_storage().view_as::<SOCKADDR_BTH>().btAddr) }
}

fn unavailable(error: io::Error) -> BluetoothError {
    match error.raw_os_error() {
        // Turning Bluetooth off removes the radio, so Winsock cannot tell the two apart.
        Some(WSAEAFNOSUPPORT | WSAEPROTONOSUPPORT | WSAENETDOWN | WSAEADDRNOTAVAIL) => {
            let reason = "this host has no Bluetooth adapter, or it is off";
            BluetoothError::Unavailable(format!("{reason}; {HOW_TO_POWER}"))
        }
        _ => BluetoothError::Unavailable(describe(&error)),
    }
}

pub fn socket() -> Result<Socket, BluetoothError> {
    let protocol = Protocol::from(BTHPROTO_RFCOMM as i32);
    Socket::new(Domain::from(i32::from(AF_BTH)), Type::STREAM, Some(protocol)).map_err(unavailable)
}

pub fn socket_on(_: &Adapter) -> Result<Socket, BluetoothError> {
    socket()
}

/// Binding succeeds only with a radio that is on, and gives its address.
pub fn adapters() -> Result<Vec<Adapter>, BluetoothError> {
    const BT_PORT_ANY: u32 = u32::MAX;
    let socket = socket()?;
    socket.bind(&with_port(DeviceAddress::default(), BT_PORT_ANY)).map_err(unavailable)?;
    Ok(vec![Adapter {
        name: ADAPTER_NAME.into(),
        address: device_address(socket.local_addr().map_err(unavailable)?),
        connectable: None,
        discoverable: None,
        powered: true,
    }])
}

/// Windows lists paired devices too, in range or not. Winsock was started by [`adapters`].
pub fn inquire(_: &Adapter) -> io::Result<Vec<Device>> {
    const MAX_DEVICES: usize = 255;
    let flags = LUP_CONTAINERS | LUP_RETURN_NAME | LUP_RETURN_ADDR;
    let (size, mut lookup) = (size_of::<WSAQUERYSETW>() as u32, ptr::null_mut());
    let query = WSAQUERYSETW { dwSize: size, dwNameSpace: NS_BTH, ..Default::default() };
    // SAFETY: both pointers are to live values of the types that the call takes.
    if unsafe { WSALookupServiceBeginW(&query, flags | LUP_FLUSHCACHE, &mut lookup) } != 0 {
        let error = io::Error::last_os_error();
        let found_none = error.raw_os_error() == Some(WSASERVICE_NOT_FOUND);
        return if found_none { Ok(Vec::new()) } else { Err(error) };
    }
    let found = (0..MAX_DEVICES).map_while(|_| next_device(lookup, flags).transpose()).collect();
    // SAFETY: the lookup is open, and is not used again.
    unsafe { WSALookupServiceEnd(lookup) };
    found
}

fn next_device(lookup: HANDLE, flags: u32) -> io::Result<Option<Device>> {
    const MAX_NAME_UNITS: usize = 248;
    // A result, followed by the name and addresses that it points to.
    let mut buffer = [0u64; 512];
    let (mut length, result) = (size_of_val(&buffer) as u32, buffer.as_mut_ptr().cast());
    // SAFETY: the lookup is open, and the buffer is aligned for a WSAQUERYSETW and `length` long.
    if unsafe { WSALookupServiceNextW(lookup, flags, &mut length, result) } != 0 {
        let error = io::Error::last_os_error();
        let at_end = matches!(error.raw_os_error(), Some(WSA_E_NO_MORE | WSAENOMORE));
        return if at_end { Ok(None) } else { Err(error) };
    }
    // SAFETY: the call filled in a result whose pointers are null or lead into `buffer`. The
    // name ends with a NUL, and the length of the address is checked.
    unsafe {
        let result: &WSAQUERYSETW = &*result;
        let remote = (result.lpcsaBuffer.as_ref().map(|addresses| addresses.RemoteAddr))
            .filter(|remote| remote.iSockaddrLength >= size_of::<SOCKADDR_BTH>() as i32)
            .and_then(|remote| remote.lpSockaddr.cast::<SOCKADDR_BTH>().as_ref())
            .ok_or_else(|| io::Error::other("Windows listed a device without its address"))?;
        let text = result.lpszServiceInstanceName;
        let name = (!text.is_null()).then(|| {
            let units = (0..MAX_NAME_UNITS).map(|index| text.add(index).read_unaligned());
            String::from_utf16_lossy(&units.take_while(|unit| *unit != 0).collect::<Vec<_>>())
        });
        Ok(Some(Device { address: from_number(remote.btAddr), name }))
    }
}

/// The inquiry has asked already.
pub fn request_name(_: &Adapter, _: DeviceAddress, _: &dyn Fn() -> bool) -> Option<String> {
    None
}
