//! The numbers and layouts are those of the kernel's include/net/bluetooth: hci.h, hci_sock.h and
//! rfcomm.h. None of these calls needs a privilege.

use super::{Adapter, BluetoothError};
use crate::{Socket, connect::STOP_POLL_INTERVAL, describe, sys};
use libc::{AF_BLUETOOTH, c_int, sa_family_t};
use model::bluetooth::{Device, DeviceAddress};
use socket2::{Domain, Protocol, SockAddr, SockAddrStorage, Type};
use std::{
    io::{self, Read},
    os::fd::AsRawFd,
    time::{Duration, Instant},
};

pub const HOW_TO_POWER: &str = "turn it on with 'bluetoothctl power on', and see 'rfkill list'";
pub const HOST_DOWN: i32 = libc::EHOSTDOWN;

const BTPROTO_HCI: c_int = 1;
const BTPROTO_RFCOMM: c_int = 3;
const HCIGETDEVLIST: u32 = 210;
const HCIGETDEVINFO: u32 = 211;
const HCIINQUIRY: u32 = 240;

/// `bdaddr_t`, which has its last byte first.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct BdAddr([u8; 6]);

impl From<DeviceAddress> for BdAddr {
    fn from(DeviceAddress(mut bytes): DeviceAddress) -> Self {
        bytes.reverse();
        Self(bytes)
    }
}

impl From<BdAddr> for DeviceAddress {
    fn from(BdAddr(mut bytes): BdAddr) -> Self {
        bytes.reverse();
        Self(bytes)
    }
}

/// `sockaddr_rc`.
#[repr(C)]
struct RfcommAddress {
    family: sa_family_t,
    device: BdAddr,
    channel: u8,
}

/// `sockaddr_hci`.
#[repr(C)]
struct HciAddress {
    family: sa_family_t,
    index: u16,
    channel: u16,
}

/// `hci_dev_list_req`, with room for its `hci_dev_req`s.
#[derive(Default)]
#[repr(C)]
struct AdapterList {
    count: u16,
    entries: [AdapterEntry; 32],
}

#[derive(Default)]
#[repr(C)]
struct AdapterEntry {
    index: u16,
    flags: u32,
}

/// `hci_dev_info`.
#[derive(Default)]
#[repr(C)]
struct AdapterInfo {
    index: u16,
    name: [u8; 8],
    address: BdAddr,
    flags: u32,
    rest: [u32; 18],
}

/// `hci_inquiry_req`, and the `inquiry_info`s that the kernel writes after it.
#[repr(C)]
struct Inquiry {
    index: u16,
    flags: u16,
    access_code: [u8; 3],
    length: u8,
    count: u8,
    padding: u8,
    found: [InquiryAnswer; u8::MAX as usize],
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
struct InquiryAnswer {
    address: BdAddr,
    rest: [u8; 8],
}

const _: () = assert!(size_of::<RfcommAddress>() == 10 && size_of::<AdapterInfo>() == 92);
const _: () = assert!(size_of::<Inquiry>() == 10 + 255 * 14);

fn open(kind: Type, protocol: c_int) -> io::Result<Socket> {
    Socket::new(Domain::from(AF_BLUETOOTH), kind, Some(Protocol::from(protocol)))
}

fn unavailable(error: io::Error) -> BluetoothError {
    BluetoothError::Unavailable(match error.raw_os_error() {
        _ if cfg!(target_os = "android") => "Android keeps it from programs of this kind".into(),
        // The kernel gives the same answer outside the first network namespace.
        Some(libc::EAFNOSUPPORT) => "the kernel has none; load it with 'modprobe bluetooth', and \
                                     give a container the host's network"
            .into(),
        Some(libc::EPROTONOSUPPORT) => {
            "the kernel has no RFCOMM; load it with 'modprobe rfcomm'".into()
        }
        _ => describe(&error),
    })
}

/// # Safety
/// `T` is the structure that the request of this number reads and writes.
unsafe fn control<T>(socket: &Socket, number: u32, argument: &mut T) -> io::Result<()> {
    let request = libc::_IOR::<c_int>(b'H'.into(), number);
    // SAFETY: the caller vouches for the layout, and `argument` outlives the call.
    let result = unsafe { libc::ioctl(socket.as_raw_fd(), request, std::ptr::from_mut(argument)) };
    sys::check(result as isize).map(drop)
}

/// # Safety
/// `T` is a `sockaddr` structure.
unsafe fn to_socket_address<T>(address: T) -> SockAddr {
    let mut storage = SockAddrStorage::zeroed();
    // SAFETY: the storage holds any socket address, and the length is that of the one written.
    unsafe {
        *storage.view_as() = address;
        SockAddr::new(storage, size_of::<T>() as _)
    }
}

pub fn socket_address(device: DeviceAddress, channel: u8) -> SockAddr {
    let address = RfcommAddress { family: AF_BLUETOOTH as _, device: device.into(), channel };
    // SAFETY: it is a sockaddr_rc.
    unsafe { to_socket_address(address) }
}

/// Of an RFCOMM socket's address.
pub fn device_address(address: SockAddr) -> DeviceAddress {
    // SAFETY: the storage is initialised throughout, and any bytes are a valid sockaddr_rc.
    unsafe { address.as_storage().view_as::<RfcommAddress>().device.into() }
}

pub fn socket() -> Result<Socket, BluetoothError> {
    open(Type::STREAM, BTPROTO_RFCOMM).map_err(unavailable)
}

/// A socket that will connect through `adapter`.
pub fn socket_on(adapter: &Adapter) -> Result<Socket, BluetoothError> {
    let socket = socket()?;
    socket.bind(&socket_address(adapter.address, 0)).map_err(unavailable)?;
    Ok(socket)
}

pub fn adapters() -> Result<Vec<Adapter>, BluetoothError> {
    const UP: u32 = 1;
    const PAGE_SCAN: u32 = 1 << 3;
    const INQUIRY_SCAN: u32 = 1 << 4;
    let socket = open(Type::RAW, BTPROTO_HCI).map_err(unavailable)?;
    let mut list = AdapterList::default();
    list.count = list.entries.len() as u16;
    // SAFETY: the kernel writes at most `count` entries.
    unsafe { control(&socket, HCIGETDEVLIST, &mut list) }.map_err(unavailable)?;
    let read = |entry: &AdapterEntry| {
        let mut info = AdapterInfo { index: entry.index, ..AdapterInfo::default() };
        // SAFETY: it is a whole hci_dev_info. The call fails if the adapter has just gone.
        unsafe { control(&socket, HCIGETDEVINFO, &mut info) }.ok()?;
        Some(Adapter {
            name: format!("hci{}", info.index),
            address: info.address.into(),
            connectable: Some(info.flags & PAGE_SCAN != 0),
            discoverable: Some(info.flags & INQUIRY_SCAN != 0),
            powered: info.flags & UP != 0,
            index: info.index,
        })
    };
    Ok(list.entries.iter().take(list.count.into()).filter_map(read).collect())
}

pub fn inquire(adapter: &Adapter) -> io::Result<Vec<Device>> {
    const FLUSH_CACHE: u16 = 1;
    const GENERAL_ACCESS_CODE: [u8; 3] = [0x33, 0x8b, 0x9e];
    // In units of 1.28 s: the time in which the specification has every device answer.
    const LENGTH: u8 = 8;
    let mut inquiry = Inquiry {
        index: adapter.index,
        flags: FLUSH_CACHE,
        access_code: GENERAL_ACCESS_CODE,
        length: LENGTH,
        count: u8::MAX,
        padding: 0,
        found: [InquiryAnswer::default(); u8::MAX as usize],
    };
    let socket = open(Type::RAW, BTPROTO_HCI)?;
    // SAFETY: the kernel writes the request back, and at most `count` answers after it.
    unsafe { control(&socket, HCIINQUIRY, &mut inquiry) }.map_err(|error| {
        match error.raw_os_error() {
            Some(libc::EOPNOTSUPP) => {
                io::Error::other("the adapter has only Bluetooth Low Energy, or Classic is off")
            }
            _ => error,
        }
    })?;
    let found = inquiry.found.iter().take(inquiry.count.into());
    Ok(found.map(|answer| Device { address: answer.address.into(), name: None }).collect())
}

const COMMAND_PACKET: u8 = 1;
const EVENT_PACKET: u8 = 4;
const REMOTE_NAME_REQUEST: [u8; 2] = 0x0419u16.to_le_bytes();
const REMOTE_NAME_EVENT: u8 = 0x07;
const COMMAND_STATUS_EVENT: u8 = 0x0f;

/// Pages `device` and asks its name.
pub fn request_name(
    adapter: &Adapter,
    device: DeviceAddress,
    stop: &dyn Fn() -> bool,
) -> Option<String> {
    // A controller gives up paging after 5.12 s, and says so.
    const NAME_TIMEOUT: Duration = Duration::from_secs(6);
    const SOL_HCI: c_int = 0;
    const HCI_FILTER: c_int = 2;
    const SLOWEST_PAGE_SCAN: u8 = 2;
    let mut socket = open(Type::RAW, BTPROTO_HCI).ok()?;
    let raw_channel = HciAddress { family: AF_BLUETOOTH as _, index: adapter.index, channel: 0 };
    // SAFETY: it is a sockaddr_hci.
    socket.bind(&unsafe { to_socket_address(raw_channel) }).ok()?;
    // struct hci_ufilter: a mask of packet types, two of events, and no opcode.
    let events = 1 << REMOTE_NAME_EVENT | 1 << COMMAND_STATUS_EVENT;
    sys::set_option(&socket, SOL_HCI, HCI_FILTER, [1u32 << EVENT_PACKET, events, 0, 0]).ok()?;
    socket.set_read_timeout(Some(STOP_POLL_INTERVAL)).ok()?;
    let address = BdAddr::from(device).0;
    let parameters = [&address[..], &[SLOWEST_PAGE_SCAN, 0, 0, 0]].concat();
    let header = [&[COMMAND_PACKET][..], &REMOTE_NAME_REQUEST, &[parameters.len() as u8]].concat();
    socket.send(&[header, parameters].concat()).ok()?;
    let (began, mut packet) = (Instant::now(), [0; 260]);
    while began.elapsed() < NAME_TIMEOUT && !stop() {
        match socket.read(&mut packet).map(|length| name_in(&packet[..length], address)) {
            Ok(Some(answer)) => return answer,
            Err(error) if !crate::is_retry(&error) => break,
            _ => {}
        }
    }
    None
}

/// The outcome of asking `address` for its name, if `packet` tells it.
fn name_in(packet: &[u8], address: [u8; 6]) -> Option<Option<String>> {
    match packet {
        [EVENT_PACKET, COMMAND_STATUS_EVENT, _, 1..=u8::MAX, _, opcode @ ..] => {
            (opcode == REMOTE_NAME_REQUEST).then_some(None)
        }
        [EVENT_PACKET, REMOTE_NAME_EVENT, _, status, rest @ ..] => {
            let name = rest.strip_prefix(&address)?.split(|byte| *byte == 0).next()?;
            Some((*status == 0).then(|| String::from_utf8_lossy(name).into_owned()))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_socket_address_has_the_last_byte_first_and_reads_back() {
        let device = DeviceAddress([1, 2, 3, 4, 5, 6]);
        let address = socket_address(device, 22);
        // SAFETY: the storage is initialised, and longer than this.
        let bytes = unsafe { *address.as_ptr().cast::<[u8; 9]>() };
        assert_eq!((address.family(), &bytes[2..]), (31, &[6, 5, 4, 3, 2, 1, 22][..]));
        assert_eq!(device_address(address), device);
    }

    #[test]
    fn only_the_answer_of_the_device_that_was_asked_is_its_name() {
        let asked = [1; 6];
        let event =
            |status, from: [u8; 6]| [&[4, 7, 255, status][..], &from, b"ph\xffne\0junk"].concat();
        assert_eq!(name_in(&event(0, asked), asked), Some(Some("ph\u{fffd}ne".into())));
        assert_eq!(name_in(&event(4, asked), asked), Some(None));
        assert_eq!(name_in(&event(0, [2; 6]), asked), None);
        assert_eq!(name_in(&event(0, asked)[..7], asked), None);
        assert_eq!(name_in(&[4, 0x0f, 4, 0x0c, 1, 0x19, 0x04], asked), Some(None));
        assert_eq!(name_in(&[4, 0x0f, 4, 0, 1, 0x19, 0x04], asked), None);
    }
}
