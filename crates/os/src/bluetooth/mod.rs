//! Bluetooth Classic: adapters, the devices nearby, and RFCOMM sockets. Only the system's socket
//! interface is used, so that a static build needs no library and no daemon.

use crate::{
    Socket,
    connect::{EstablishError, STOP_POLL_INTERVAL, establish},
    describe,
};
use model::{
    bluetooth::{Device, DeviceAddress},
    text::printable,
    units::format_time,
};
use std::{
    io::{self, ErrorKind},
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

#[cfg_attr(linux_kernel, path = "linux.rs")]
#[cfg_attr(windows, path = "windows.rs")]
#[cfg_attr(not(any(linux_kernel, windows)), path = "portable.rs")]
mod system;

#[derive(Debug, thiserror::Error)]
pub enum BluetoothError {
    #[error("cannot use Bluetooth: {0}")]
    Unavailable(String),
    #[error("this host has no Bluetooth adapter")]
    NoAdapter,
    #[error("the Bluetooth adapter {0} is off; {how}", how = system::HOW_TO_POWER)]
    Off(String),
    #[error("there is no Bluetooth adapter '{asked}'; this host has {present}")]
    UnknownAdapter { asked: String, present: String },
    #[error(
        "{0} is this host's own Bluetooth adapter, which cannot reach itself; name the server's"
    )]
    Own(DeviceAddress),
    #[error("cannot search for Bluetooth devices: {}", describe(.0))]
    Search(io::Error),
    #[error("cannot listen on RFCOMM channel {channel}: {}{}", describe(source), if source.kind() == ErrorKind::AddrInUse { "; choose another" } else { "" })]
    Listen { channel: u8, source: io::Error },
    #[error(
        "{address} refused RFCOMM channel {channel}; start a server there with 'goodput serve --rfcomm {channel}', and pair the devices if either asks for it"
    )]
    Refused { address: DeviceAddress, channel: u8 },
    #[error("no answer from {address} in {}; it may be out of range, off, or not taking connections", format_time(waited.as_secs_f64()))]
    Silent { address: DeviceAddress, waited: Duration },
    #[error("{address} does not accept this host; pair the two devices first")]
    Unpaired { address: DeviceAddress },
    #[error(
        "RFCOMM channel {channel} to {address} is in use, and takes one connection; wait for the other test, or use another channel"
    )]
    Busy { address: DeviceAddress, channel: u8 },
    #[error("cannot connect to {address} on RFCOMM channel {channel}: {}", describe(source))]
    Failed { address: DeviceAddress, channel: u8, source: io::Error },
    #[error("interrupted while connecting")]
    Stopped,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Adapter {
    /// Such as `hci0`.
    pub name: String,
    pub address: DeviceAddress,
    /// Whether others can connect to it, and find it; `None` where the system does not say.
    pub connectable: Option<bool>,
    pub discoverable: Option<bool>,
    powered: bool,
    #[cfg(linux_kernel)]
    index: u16,
}

/// The adapters that are on, or of them the one `named`. Never empty.
pub fn adapters(named: Option<&str>) -> Result<Vec<Adapter>, BluetoothError> {
    usable(system::adapters()?, named)
}

fn usable(mut all: Vec<Adapter>, named: Option<&str>) -> Result<Vec<Adapter>, BluetoothError> {
    all.sort_by(|one, other| one.name.cmp(&other.name));
    let present = all.iter().map(|adapter| &*adapter.name).collect::<Vec<_>>().join(", ");
    all.retain(|adapter| named.is_none_or(|name| name == adapter.name));
    let (on, off): (Vec<_>, Vec<_>) = all.into_iter().partition(|adapter| adapter.powered);
    match (off.into_iter().next(), named) {
        _ if !on.is_empty() => Ok(on),
        (Some(adapter), _) => Err(BluetoothError::Off(adapter.name)),
        (None, Some(asked)) if !present.is_empty() => {
            Err(BluetoothError::UnknownAdapter { asked: printable(asked, 40), present })
        }
        (None, _) => Err(BluetoothError::NoAdapter),
    }
}

impl Adapter {
    /// The devices that answer an inquiry, which takes about ten seconds, in order of address.
    /// They may still lack their names.
    pub fn discover(&self, stop: &dyn Fn() -> bool) -> Result<Vec<Device>, BluetoothError> {
        const INQUIRY_TIMEOUT: Duration = Duration::from_secs(40);
        // The call cannot be interrupted, so it runs on a thread that can be left behind.
        let ((answer, answers), adapter) = (mpsc::channel(), self.clone());
        thread::Builder::new()
            .spawn(move || answer.send(system::inquire(&adapter)).is_ok())
            .map_err(BluetoothError::Search)?;
        let began = Instant::now();
        let mut devices = loop {
            match answers.recv_timeout(STOP_POLL_INTERVAL) {
                Ok(found) => break found.map_err(BluetoothError::Search)?,
                Err(_) if stop() => return Err(BluetoothError::Stopped),
                Err(RecvTimeoutError::Timeout) if began.elapsed() < INQUIRY_TIMEOUT => {}
                Err(_) => return Err(BluetoothError::Search(ErrorKind::TimedOut.into())),
            }
        };
        devices.sort_by_key(|device| device.address);
        devices.dedup_by_key(|device| device.address);
        Ok(devices)
    }

    /// Asks devices for their names, for as long as a user would wait for a list.
    pub fn add_names<'a>(
        &self,
        devices: impl Iterator<Item = &'a mut Device>,
        stop: &dyn Fn() -> bool,
    ) {
        const NAMES_TIMEOUT: Duration = Duration::from_secs(15);
        let began = Instant::now();
        let give_up = || stop() || began.elapsed() > NAMES_TIMEOUT;
        for device in devices.filter(|device| device.name.is_none()).take_while(|_| !give_up()) {
            device.name = system::request_name(self, device.address, &give_up);
        }
    }

    /// A blocking, connected RFCOMM socket.
    pub fn connect(
        &self,
        address: DeviceAddress,
        channel: u8,
        timeout: Duration,
        stop: &dyn Fn() -> bool,
    ) -> Result<Socket, BluetoothError> {
        let (socket, began) = (system::socket_on(self)?, Instant::now());
        let silent = || BluetoothError::Silent { address, waited: began.elapsed() };
        match establish(&socket, &system::socket_address(address, channel), timeout, stop) {
            Ok(()) => Ok(socket),
            Err(EstablishError::Stopped) => Err(BluetoothError::Stopped),
            Err(EstablishError::TimedOut) => Err(silent()),
            Err(EstablishError::Failed(source)) => Err(match source.kind() {
                _ if source.raw_os_error() == Some(system::HOST_DOWN) => silent(),
                ErrorKind::TimedOut | ErrorKind::HostUnreachable => silent(),
                ErrorKind::ConnectionRefused => BluetoothError::Refused { address, channel },
                ErrorKind::PermissionDenied => BluetoothError::Unpaired { address },
                ErrorKind::ResourceBusy | ErrorKind::AddrInUse => {
                    BluetoothError::Busy { address, channel }
                }
                _ => BluetoothError::Failed { address, channel, source },
            }),
        }
    }
}

/// A non-blocking RFCOMM listener on every adapter.
pub fn listen(channel: u8) -> Result<Socket, BluetoothError> {
    // A piconet has at most seven other devices.
    const BACKLOG: i32 = 7;
    let socket = system::socket()?;
    (socket.bind(&system::socket_address(DeviceAddress::default(), channel)))
        .and_then(|()| socket.listen(BACKLOG))
        .and_then(|()| socket.set_nonblocking(true))
        .map_err(|source| BluetoothError::Listen { channel, source })?;
    Ok(socket)
}

/// The next waiting connection, as a blocking socket, with this end's address and the other's.
pub fn accept(listener: &Socket) -> io::Result<Option<(Socket, [DeviceAddress; 2])>> {
    let (socket, remote) = match listener.accept() {
        Ok(accepted) => accepted,
        Err(error) if crate::is_retry(&error) || error.kind() == ErrorKind::ConnectionAborted => {
            return Ok(None);
        }
        Err(error) => return Err(error),
    };
    socket.set_nonblocking(false)?;
    let ends = [socket.local_addr()?, remote].map(system::device_address);
    Ok(Some((socket, ends)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choose(present: &[(&str, bool)], named: Option<&str>) -> String {
        let adapter = |&(name, powered): &(&str, bool)| Adapter {
            name: name.into(),
            address: DeviceAddress::default(),
            connectable: None,
            discoverable: None,
            powered,
            #[cfg(linux_kernel)]
            index: 0,
        };
        match usable(present.iter().map(adapter).collect(), named) {
            Ok(adapters) => adapters[0].name.clone(),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn the_first_adapter_that_is_on_is_used_and_each_lack_has_its_words() {
        let present = [("hci2", true), ("hci1", true), ("hci0", false)];
        assert_eq!(choose(&present, None), "hci1");
        assert_eq!(choose(&present, Some("hci2")), "hci2");
        assert!(choose(&present, Some("hci0")).contains("hci0 is off"));
        assert!(choose(&present[2..], None).contains("hci0 is off"));
        assert!(choose(&present, Some("eth0")).ends_with("this host has hci0, hci1, hci2"));
        assert!(choose(&[], Some("hci0")).contains("has no Bluetooth adapter"));
    }
}
